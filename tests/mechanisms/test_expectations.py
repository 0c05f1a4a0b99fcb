import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds

CASES = [{}, {"intercept": 2.296, "slope": 0.0168}]


def test_adaptive_follows_equation_1():
    series = ds.run("cobweb", "adaptive:gain=0.3", steps=20, first_price=0.7).series
    expected = 0.7
    for price in series["price"][1:]:
        assert price == pytest.approx(2.184 - 0.0152 * expected / 0.016)
        expected += 0.3 * (price - expected)


@given(
    st.floats(1, 10),
    st.floats(0.05, 20),
    st.floats(0, 0.9),
    st.floats(0.001, 1),
    st.integers(1, 40),
)
def test_adaptive_is_stable_just_below_the_boundary_and_not_above(
    intercept, ratio, unit_cost, curvature, agents
):
    market = ds.Cobweb(
        intercept=intercept,
        slope=ratio * curvature,
        unit_cost=unit_cost * intercept / (1 + ratio),
        curvature=curvature,
        agents=agents,
    )
    boundary = 2 / (1 + ratio)
    sides = [ds.Adaptive(gain=0.995 * boundary), ds.Adaptive(gain=1.005 * boundary)]
    runs = ds.run(market, sides, steps=2000, jobs=1).runs
    assert runs["converged"].to_list() == [1, 0]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("gain", [0, 0.1])
def test_least_squares_converges(case, gain):
    late = ds.run("cobweb", ds.LeastSquares(gain=gain), steps=200, **case).series["price"][-40:]
    assert late.to_numpy() == pytest.approx(1.12, rel=0.001)


@pytest.mark.parametrize("gain", [0, 0.05])
def test_least_squares_forecasts_with_the_weighted_regression_line(gain):
    simulation = ds.Simulation(
        "cobweb", ds.LeastSquares(gain=gain), shock_sd=0.1, noise_sd=0.05, agents=1
    )
    signals, prices, weights = [], [], np.zeros(0)
    for count in range(1, 61):
        signals.append(simulation.model.signal)
        simulation.advance()
        prices.append(simulation.model.price)
        newest = max(gain, 1 / count)
        weights = np.append(weights * (1 - newest), newest)
    line = np.polyfit(signals, prices, 1, w=np.sqrt(weights))
    forecast = np.polyval(line, simulation.model.signal)
    simulation.advance()
    assert simulation.agents()["quantity"][0] == pytest.approx(forecast / 0.016)


@pytest.mark.parametrize("case", CASES)
def test_least_squares_learns_the_effect_of_the_shock(case):
    runs = ds.run(
        "cobweb", "least-squares", steps=20_000, runs=3, shock_sd=0.1, noise_sd=0.02, **case
    ).runs
    assert runs["converged"].to_list() == [1, 1, 1]


def test_each_firm_can_have_its_own_gain():
    simulation = ds.Simulation("cobweb", "adaptive:gain=uniform(0.1,0.9)", first_price=0.5)
    simulation.advance()
    error = simulation.model.price - 0.5
    simulation.advance()
    firms = simulation.agents()
    assert firms["own_gain"].n_unique() == 30
    forecasts = 0.5 + firms["own_gain"].to_numpy() * error
    assert firms["quantity"].to_numpy() == pytest.approx(forecasts / 0.48)


@pytest.mark.parametrize("name", ["adaptive", "least-squares"])
def test_a_world_without_a_price_is_refused(name):
    with pytest.raises(ds.InputError, match=r"needs a ds\.Market"):
        ds.run("mccall", name)
