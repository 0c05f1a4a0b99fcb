import math
from pathlib import Path

import pytest

import decisim as ds

AIYAGARI = f"{Path(__file__).parents[2] / 'examples' / 'aiyagari.py'}:Aiyagari"
RATE, CAPITAL = 0.031060, 8.1285  # by the endogenous grid method, with 3,000 points


def test_aiyagari_has_the_reference_rate_within_its_stated_error():
    steady = ds.solve(AIYAGARI)
    assert steady.metrics["first_interest"] == pytest.approx(RATE, abs=5e-5)
    assert (
        abs(steady.metrics["first_interest"] - RATE) < steady.metrics["first_interest_error"] < 1e-4
    )
    assert steady.mean("assets") == pytest.approx(CAPITAL, abs=0.01)


def test_rational_households_bring_the_economy_to_that_rate():
    runs = ds.run(AIYAGARI, "rational", steps=600, runs=8, agents=400, first_interest=0.02).runs
    assert abs(runs["interest"].mean() - RATE) < 4 * runs["interest"].std() / 8**0.5 < 0.002


def log_output_above(target):
    def condition(solution):
        return solution.stationary() @ solution.table()["output"].log().to_numpy() - target

    return condition


def test_any_parameter_can_be_the_unknown():
    """Mean log output is α ln(αβ) / (1 − α)."""
    found = ds.find_equilibrium("growth", "discount", log_output_above(-0.8), (0.3, 0.99))
    assert found.metrics["discount"] == pytest.approx(math.exp(-0.8 * 1.5) / 0.4, abs=1e-5)
    assert found.model.discount == found.metrics["discount"]


@pytest.mark.parametrize(
    ("unknown", "between", "message"),
    [
        (
            "discount",
            (0.3, 0.5),
            "no equilibrium with discount from 0.3 to 0.5.*nearest to 0 at 0.5",
        ),
        ("discout", (0.3, 0.5), "Did you mean 'discount'"),
        ("discount", (0.5, 0.3), r"must be \(low, high\)"),
        ("step", (0.3, 0.5), "must be a parameter"),
    ],
)
def test_refusals(unknown, between, message):
    with pytest.raises(ds.InputError, match=message):
        ds.find_equilibrium("growth", unknown, log_output_above(-0.8), between)
