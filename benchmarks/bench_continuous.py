"""The solver on continuous models, beside programs written by hand for one model each."""

import itertools
import math
from pathlib import Path

import numba
import numpy as np
from scipy.optimize import brentq
from timing import Row, best_of, show

import decisim as ds
from decisim.catalog.names import as_model

ALPHA, BETA, SD, TRUE_VALUE = 0.4, 0.96, 0.1, -27.02875038
AIYAGARI = f"{Path(__file__).parents[1] / 'examples' / 'aiyagari.py'}:Aiyagari"
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
_fresh = itertools.count(1)


@numba.njit
def worth(share, log_output, values, first, density, shocks, weights):
    """Linear in log output, as suits this model, with the cell found by arithmetic."""
    total, log_capital = 0.0, math.log(share) + log_output
    for shock, weight in zip(shocks, weights):  # noqa: B905
        place = (ALPHA * log_capital + shock - first) * density
        below = min(max(int(place), 0), len(values) - 2)
        total += weight * (values[below] + (place - below) * (values[below + 1] - values[below]))
    return math.log(1 - share) + log_output + BETA * total


@numba.njit
def value_iteration(logs, shocks, weights, accuracy):
    """Golden sections no finer than the value needs, since a miss costs its square."""
    values, golden = np.zeros(len(logs)), (math.sqrt(5) - 1) / 2
    rest = logs[0], 1 / (logs[1] - logs[0]), shocks, weights
    while True:
        new = np.empty_like(values)
        for point, log_output in enumerate(logs):
            low, high = 0.01, 0.99
            left, right = high - golden * (high - low), low + golden * (high - low)
            at_left, at_right = (
                worth(left, log_output, values, *rest),
                worth(right, log_output, values, *rest),
            )
            while high - low > math.sqrt(accuracy / 1000):
                if at_left > at_right:
                    high, right, at_right = right, left, at_left
                    left = high - golden * (high - low)
                    at_left = worth(left, log_output, values, *rest)
                else:
                    low, left, at_left = left, right, at_right
                    right = low + golden * (high - low)
                    at_right = worth(right, log_output, values, *rest)
            new[point] = max(at_left, at_right)
        change, values = np.abs(new - values).max(), new
        if change * BETA / (1 - BETA) < accuracy:
            return values


@numba.njit
def capital_supply(interest, wage, assets):
    """The endogenous grid method, and then the long run of its lotteries."""
    stays, labour, count = np.array([[0.9, 0.1], [0.1, 0.9]]), np.array([0.1, 1.0]), len(assets)
    cash = (1 + interest) * assets + wage * labour.reshape(2, 1)
    consumption, saved, change = cash.copy(), np.zeros((2, count)), 1.0
    while change > 1e-8:
        wanted = 1 / (BETA * (1 + interest) * (stays @ (1 / consumption)))
        for skill in range(2):
            saved[skill] = np.interp(cash[skill], wanted[skill] + assets, assets)
        change, consumption = np.abs(cash - saved - consumption).max(), cash - saved
    below = np.minimum(np.searchsorted(assets, saved, side="right") - 1, count - 2)
    shares, change = np.full((2, count), 0.5 / count), 1.0
    while change > 1e-10:
        moved = np.zeros((2, count))
        for skill in range(2):
            for point in range(count):
                low = below[skill, point]
                part = (saved[skill, point] - assets[low]) / (assets[low + 1] - assets[low])
                moved[skill, low] += (1 - part) * shares[skill, point]
                moved[skill, low + 1] += part * shares[skill, point]
        moved = stays @ moved
        change, shares = np.abs(moved - shares).sum(), moved
    return (shares * assets).sum()


def aiyagari_by_endogenous_grid():
    assets = np.geomspace(0.6, 60.6, 300) - 0.6

    def excess(interest):
        capital = (0.33 / (interest + 0.05)) ** (1 / 0.67)
        return capital_supply(interest, 0.67 * capital**0.33, assets) - capital

    return brentq(excess, 0.0, 0.04, xtol=4e-8)


def measure():
    def ours():  # A new parameter each time, so that no answer is remembered.
        return ds.solve("growth", shock_sd=SD + 1e-9 * next(_fresh))

    logs = np.log(ours().table()["output"].to_numpy())

    for accuracy, name in (1e-3, "10⁻³"), (3e-6, "3 × 10⁻⁶, our stated error"):

        def by_hand(accuracy=accuracy):
            return value_iteration(logs, SD * NODES, WEIGHTS / WEIGHTS.sum(), accuracy)

        assert abs(ours().value - TRUE_VALUE) < accuracy
        assert abs(np.interp(0, logs, by_hand()) - TRUE_VALUE) < accuracy
        work, peer = f"`growth` on 201 points, to {name}", "Value iteration in Numba"
        yield Row(work, best_of(ours, 5), "s", peer, best_of(by_hand, 5))

    model = as_model(AIYAGARI)
    assert abs(ds.solve(model).metrics["first_interest"] - aiyagari_by_endogenous_grid()) < 5e-5
    yield Row(
        "Aiyagari's equilibrium, on 300 × 2 points",
        best_of(lambda: ds.solve(model)),
        "s",
        "The endogenous grid method in Numba",
        best_of(aiyagari_by_endogenous_grid),
    )
    for mechanism, steps in ("rational", 1_000_000), ("uct", 2000):
        seconds = min(ds.run("growth", mechanism, steps=steps, runs=3, jobs=1).runs["seconds"])
        yield Row(f"A step of `growth` under `{mechanism}`", seconds / steps, "s")


if __name__ == "__main__":
    show(measure())
