import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds

UNSTABLE = {"intercept": 2.296, "slope": 0.0168}


def one_run(mechanism, **options):
    return ds.run("cobweb", mechanism, **options).runs.row(0, named=True)


def prices(mechanism, **options):
    return ds.run("cobweb", mechanism, **options).series["price"].to_numpy()


@pytest.mark.parametrize("case", [{}, UNSTABLE])
def test_rational_firms_bring_the_rational_price_at_once(case):
    assert prices("rational", steps=5, **case)[1:] == pytest.approx(1.12)


@given(st.floats(1, 10), st.floats(0, 0.1), st.floats(0, 0.9), st.floats(0.001, 0.1))
def test_rational_price_and_profit_follow_the_formulas(intercept, slope, unit_cost, curvature):
    market = {"intercept": intercept, "slope": slope, "unit_cost": unit_cost}
    row = one_run("rational", steps=50, agents=7, curvature=curvature, **market)
    price = (intercept * curvature + slope * unit_cost) / (slope + curvature)
    assert row["mean_price"] == pytest.approx(price)
    assert row["rational_price"] == pytest.approx(price)
    assert row["mean_profit"] == pytest.approx((price - unit_cost) ** 2 / (2 * curvature * 7))
    assert row["converged"]


def test_a_swing_around_the_rational_price_is_no_equilibrium():
    row = one_run("adaptive:gain=1", slope=0.016, intercept=2.24, first_price=1.125)
    assert row["mean_price"] == pytest.approx(1.12)
    assert row["price_sd"] == pytest.approx(0.005)
    assert not row["converged"]


def test_a_steady_price_in_the_wrong_place_is_no_equilibrium():
    row = one_run("genetic:bit_flip=0,crossover=0", agents=1)
    assert row["price_sd"] < 1e-12
    assert not row["converged"]


def test_a_few_prices_are_too_few_to_tell():
    assert not one_run("rational", steps=5)["converged"]


def test_noise_is_not_held_against_rational_firms_but_an_ignored_shock_is():
    shocks = {"shock_sd": 0.1, "noise_sd": 0.05, "steps": 20_000}
    rational = one_run("rational", **shocks)
    passed_on = 0.1 * 0.016 / (0.016 + 0.0152)
    # The standard error of an sd from 4,000 normal draws is 1.1%.
    assert rational["price_sd"] == pytest.approx(np.hypot(passed_on, 0.05), rel=0.04)
    assert rational["converged"]
    assert not one_run("adaptive", **shocks)["converged"]


def test_rational_price_stays_right_when_shocks_close_the_firms():
    series = ds.run("cobweb", "rational", steps=300, shock_sd=3.0).series[1:]
    assert (series["mean_quantity"] == 0).any()
    assert series["price"].to_numpy() == pytest.approx(series["rational_price"].to_numpy())


def test_every_mechanism_meets_the_same_shocks():
    series = ds.run("cobweb", ["adaptive", "genetic"], steps=20, noise_sd=0.1, shock_sd=0.1).series
    first, second = series.partition_by("mechanism")
    assert first["rational_price"].n_unique() > 10
    assert first.select("noise", "rational_price").equals(second.select("noise", "rational_price"))


def test_a_shift_moves_the_rational_price_and_firms_keep_their_forecasts():
    shift = {"steps": 200, "shifts": {100: {"intercept": 3.0}}}
    new = 3 * 0.016 / 0.0312
    assert prices("rational", **shift)[100:102] == pytest.approx([1.12, new])
    path = prices("adaptive", **shift)
    assert path[101] == pytest.approx(1.12 + 3 - 2.184)
    assert path[-1] == pytest.approx(new)


def test_shocks_can_begin_mid_run_and_shifts_can_follow_each_other():
    path = prices("rational", steps=60, shifts={20: {"shock_sd": 0.1}, 40: {"shock_sd": 0.0}})
    assert path[22:41].std() > 0.01
    assert path[42:] == pytest.approx(1.12)


def test_rational_firms_damp_the_swings_of_naive_ones():
    assert not one_run("adaptive:gain=1", **UNSTABLE)["converged"]
    row = one_run("adaptive:gain=1*20+rational*10", **UNSTABLE)
    assert row["converged"]
    assert row["mean_profit.rational"] == pytest.approx(row["mean_profit.adaptive:gain=1"])


def test_learners_see_the_shock_in_equally_likely_levels():
    simulation = ds.Simulation("cobweb", "rational", shock_sd=0.2, agents=1)
    seen = []
    for _ in range(1000):
        simulation.advance()
        seen.append(simulation.model.observe(None))
    assert np.bincount(seen) == pytest.approx([200] * 5, abs=4 * np.sqrt(1000 * 0.2 * 0.8))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unit_cost": 3}, "Lower unit_cost"),
        ({"curvature": 0}, "curvature=0"),
        ({"max_quantity": 1}, "Raise max_quantity"),
        ({"shifts": {5: {"intercept": 50}}}, "Raise max_quantity"),
        ({"shifts": {5: {"quantity_points": 5}}}, "needs a new run"),
    ],
)
def test_bad_parameters_are_refused(options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.run("cobweb", "adaptive", **options)


def test_solve_gives_what_rational_firms_reach():
    found = ds.solve("cobweb", unit_cost=0.3).metrics
    row = one_run("rational", unit_cost=0.3)
    for name in ("price", "quantity", "profit"):
        assert found[name] == pytest.approx(row[f"mean_{name}"])
    assert ds.solve("cobweb", **UNSTABLE).metrics["stable_below_gain"] == pytest.approx(2 / 2.05)


@pytest.mark.parametrize("learners", ["q-learning", "dyna-q", "dyna-q-plus*15+genetic*15"])
def test_learners_bring_the_price_from_half_the_rational_one_to_near_it(learners):
    assert one_run("random")["mean_price"] < 0.6 * 1.12
    assert one_run(learners, steps=2000)["mean_price"] == pytest.approx(1.12, rel=0.1)


def test_the_wildest_firms_rank_last_though_their_mean_price_is_near():
    result = ds.run(
        "cobweb", ["adaptive:gain=1", "rational"], steps=200, intercept=2.296, slope=0.0168
    )
    assert result.answer().startswith("On price gap (lower is better), rational did best")


def test_greedy_firms_are_naive_ones_and_settle_in_the_stable_market():
    result = ds.run("cobweb", ["greedy", "adaptive:gain=1"], steps=300)
    greedy, naive = (part["price"].to_list() for part in result.series.partition_by("mechanism"))
    assert greedy == pytest.approx(naive)
    assert result.runs["converged"].to_list() == [1, 1]
