"""What the panels and the curves draw."""

import numpy as np
import pytest
from explorer.tab import Tab
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds
from decisim.explorer.curves import thinned
from decisim.explorer.panels.policy import shares_of_steps


def test_a_learner_shows_its_policy_and_beliefs():
    tab = Tab("mccall", {}, ["q-learning", "greedy"])
    tab.advance(20)
    learner = tab.runs[0].simulation.mechanisms[0]
    (optimal,), (believed,) = tab.data("optimal"), tab.data("beliefs")
    assert optimal["x"][optimal["y"] == 0].min() == 40
    np.testing.assert_array_equal(believed["y"], np.asarray(learner.q_table()).max(axis=1))
    assert believed["y"].max() > 0
    assert tab["series"].value == "regret"

    tab.shift("benefit", "40")
    (optimal,) = tab.data("optimal")
    accepted = ds.solve("mccall", benefit=40).table().filter(action="accept")
    assert optimal["x"][optimal["y"] == 0].min() == accepted["wage"].min() > 40


@pytest.mark.parametrize("steps", [1, 3, 10**6])
def test_the_shares_of_steps_are_those_of_an_episode(steps):
    solution = ds.solve("huggett")
    tables = solution.optimum.tables
    policy = 1.0 * (tables.pair_action == solution.policy[tables.pair_state])
    shares = shares_of_steps(tables, policy, steps)
    if steps > 3:
        assert shares == pytest.approx(solution.stationary(), abs=1e-4)
        return
    counts, runs = np.zeros(tables.states), 4000
    simulation = ds.Simulation("huggett", "rational", episode_length=steps)
    for _ in range(runs * steps // 3):
        counts[simulation.agent_columns()["cash"][0] + 5] += 1
        simulation.advance()
    episodes = counts.sum() / steps  # They are independent, and the steps of one are not.
    errors = np.sqrt(shares * (1 - shares) / episodes)
    assert (np.abs(counts / counts.sum() - shares) <= 4 * errors).all()


def test_a_market_shows_its_prices():
    tab = Tab("cobweb", {}, ["adaptive:gain=1", "rational"])
    tab.advance(3)
    assert tab.data("price", 1)[0]["y"][1:] == pytest.approx([1.12] * 3)
    assert tab.data("rational_price", 1)[0]["y"] == pytest.approx([1.12] * 4)
    assert tab["headings"].text.count("rational price <b>1.120</b>") == 2


def test_the_rational_price_follows_a_shift():
    tab = Tab("bond-market", {"agents": 10, "asset_points": 200}, ["random", "random"])
    tab.advance(2)
    tab.shift("credit_limit", "4")
    assert "start with max_assets=10 and max_debt=4" in tab["message"].text
    tab.shift("risk_aversion", "3")
    tab.advance(2)
    before, after = (
        ds.solve("bond-market", asset_points=200, risk_aversion=each).metrics["price"]
        for each in (1.5, 3)
    )
    assert tab.data("rational_price")[0]["y"] == pytest.approx([before] * 3 + [after] * 2)


@given(st.integers(1, 50_000), st.integers(2, 40))
def test_a_thinned_curve_keeps_its_ends_and_its_swings(length, period):
    steps = np.arange(float(length))
    values = np.where(steps == 0, np.nan, steps % period)
    kept, drawn = thinned(steps, values)
    assert len(kept) <= 2002
    assert (kept[0], kept[-1]) == (0, length - 1)
    np.testing.assert_array_equal(drawn, values[kept.astype(int)])
    assert np.sum(drawn == 0) >= min(np.sum(values == 0), 500)
    assert np.sum(drawn == period - 1) >= min(np.sum(values == period - 1), 500)
