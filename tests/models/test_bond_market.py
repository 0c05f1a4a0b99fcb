import numpy as np
import polars as pl
import pytest
from scipy import stats

import decisim as ds
from decisim.models.bond_market.verdict import judge

KIRKBY = {1.5: (1.0128, 0.9981, 0.9950, 0.9938), 3: (1.0459, 1.0075, 0.9987, 0.9955)}
CASES = [(sigma, 2 + 2 * k, price) for sigma in KIRKBY for k, price in enumerate(KIRKBY[sigma])]
SMALL = {"asset_points": 121}


@pytest.mark.parametrize(
    ("risk_aversion", "credit_limit", "price", "points"),
    [(*case, 500) for case in CASES] + [(*CASES[0], 1000), (*CASES[-1], 1000)],
)
def test_kirkbys_prices(risk_aversion, credit_limit, price, points):
    settings = {"risk_aversion": risk_aversion, "credit_limit": credit_limit}
    found = ds.solve("bond-market", max_assets=4, asset_points=points, **settings).metrics
    assert found["price"] == pytest.approx(price, abs=3e-4)
    assert found["annual_rate"] == pytest.approx(found["price"] ** -6 - 1)
    assert found["cap_binds"] == (credit_limit >= 6)


def test_the_default_cap_does_not_bind():
    solution = ds.solve("bond-market", credit_limit=8)
    assert solution.metrics["price"] == pytest.approx(0.9941, abs=1e-4)
    assert not solution.metrics["cap_binds"]
    wealth = solution.columns()
    assert wealth["share"] @ wealth["assets"] == pytest.approx(0, abs=0.01)
    assert wealth["share"] @ (wealth["income"] == 1) == pytest.approx(0.5 / 0.575)


def test_demand_changes_sign_at_the_price_and_a_fixed_price_is_no_equilibrium():
    price = ds.solve("bond-market", **SMALL).metrics["price"]
    cheap, dear = (ds.solve("bond-market", fixed_price=price + d, **SMALL) for d in (-2e-6, 2e-6))
    assert cheap.metrics["excess_demand"] > 0 > dear.metrics["excess_demand"]
    assert "price" not in cheap.metrics
    row = ds.run("bond-market", "rational", fixed_price=price, **SMALL).runs.row(0, named=True)
    assert (row["converged"], row["mean_price"]) == (0, pytest.approx(price))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_price": 1.001}, "no clearing price.*Raise max_price"),
        ({"discount": 0.5}, "no clearing price.*Lower credit_limit"),
        ({"asset_points": 5}, "Set asset_points to 15"),
        ({"fixed_price": 0.5}, "pay the interest"),
        ({"max_debt": 1}, "Set max_debt=2"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ds.InputError, match=message):
        ds.solve("bond-market", **SMALL | settings)


@pytest.mark.parametrize("settings", [{}, {"credit_limit": 8, "max_assets": 12}])
def test_two_standard_errors_cover_the_exact_price(settings):
    runs = ds.run("bond-market", "rational", runs=24, steps=1500, agents=400, **settings).runs
    assert runs["converged"].min() == 1
    errors = (runs["price"] - runs["rational_price"]) / runs["price_se"]
    assert stats.binomtest((errors.abs() > 2).sum(), 24, 0.05, "greater").pvalue > 0.01
    assert (errors**2).mean() > 0.4**2  # The error is not merely made wide.


def test_spendthrifts_lower_the_price_and_alone_never_clear():
    compositions = ["rational*360+random*40", "random"]
    mixed, alone = ds.run("bond-market", compositions, steps=1500, **SMALL).runs.to_dicts()
    assert mixed["price"] < mixed["rational_price"] - 4 * mixed["price_se"]
    assert (alone["converged"], alone["price_at_limit"]) == (0, 1)
    assert not any(np.isfinite(np.array([alone["price"], alone["annual_rate"]], dtype=float)))


def test_real_and_imagined_steps_keep_to_the_budget_at_the_posted_price():
    simulation = ds.Simulation("bond-market", "uct:width=10,horizon=2", agents=20, **SMALL)
    for _ in range(30):
        before, quote = simulation.agent_columns(), simulation.model.quote
        simulation.advance()
        after = simulation.agent_columns()
        eaten = before["assets"] + before["income"] - quote * after["assets"]
        utility = after["last_reward"] + simulation.model.insured_utility
        np.testing.assert_allclose(utility, -2 / np.sqrt(eaten))


def test_a_credit_crunch_is_paid_down_and_raises_the_price():
    result = ds.run(
        "bond-market",
        "rational",
        steps=2500,
        agents=400,
        shifts={500: {"credit_limit": 1}},
        **SMALL,
    )
    row = result.runs.row(0, named=True)
    tight = ds.solve("bond-market", credit_limit=1, max_debt=2, max_assets=4, **SMALL)
    assert row["rational_price"] == tight.metrics["price"]
    assert row["price"] == pytest.approx(row["rational_price"], abs=2e-3)
    assert result.series.filter(pl.col("step") == 500)["price"][0] < 1.02 < row["price"]
    assert result.agents["assets"].min() == pytest.approx(-1)


@pytest.mark.parametrize(
    ("price", "excess", "converged"),
    [
        (np.ones(200), 0.0, 1),
        (np.ones(50), 0.0, 0),
        (np.ones(200), 0.1, 0),
        (1 + 0.01 * (-1.0) ** np.arange(200), 0.0, 0),
        (np.linspace(1, 1.004, 200), 0.0, 0),
        (np.full(200, 2.0), 0.0, 0),
    ],
    ids=["still", "short", "uncleared", "swinging", "drifting", "at the limit"],
)
def test_only_a_price_at_rest_is_an_equilibrium(price, excess, converged):
    late = {"price": price, "excess_demand": np.array([excess]), "share_at_cap": np.zeros(1)}
    found = judge(late, (0.9, 2.0), floats=True)
    assert found["converged"] == np.isfinite(found["price"]) == converged


def test_the_grid_is_made_ready_for_a_looser_limit():
    market = ds.BondMarket(**SMALL)
    assert market.fixed_over([{"credit_limit": 1}, {"discount": 0.99}]) == market.fixed_over([])
    ready = market.replace(market.fixed_over([{"credit_limit": 4}, {"credit_limit": 3}])).prepare()
    assert (ready.credit_limit, ready.bottom, ready.top) == (2, -4, 10)
    assert ready.prepare_shift({"credit_limit": 4}).credit_limit == 4


def test_a_run_may_loosen_the_limit():
    shifts = {5: {"credit_limit": 3}}
    runs = ds.run("bond-market", "random", steps=10, agents=5, shifts=shifts, **SMALL).runs
    loose = ds.solve("bond-market", credit_limit=3, **SMALL)
    assert runs["rational_price"][0] == pytest.approx(loose.metrics["price"])
