"""The price at which rational savers clear the market."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from decisim.exact.chain import Chain
from decisim.exact.optimum import Optimum, optimise
from decisim.exact.remembered import remembered
from decisim.exact.solution import Solution
from decisim.exact.tables import Floats, NotSolvable, tabulate
from decisim.models.bond_market.verdict import annual_rate

PRICE_TOLERANCE = 1e-6
_BINDING_SHARE = 1e-9  # of savers at the cap; less is rounding
# Demand changes fastest at prices near the discount, so prices are spaced by asinh(gap / this).
_FINE_GAP, _GRID_STEP = 3e-4, 0.25
_HALVINGS = 6  # of that step, towards the clearing price
_FIRST_GAP, _SEARCH_STEP = 0.005, 1.5


def _level(market: Any, price: float) -> float:
    return math.asinh((price - market.discount) / _FINE_GAP)


def _price(market: Any, level: float) -> float:
    return float(market.within_range(market.discount + _FINE_GAP * math.sinh(level)))


def grid_of_prices(market: Any) -> Floats:
    if market.fixed_price is not None:
        return np.array([market.fixed_price])
    low, high = _level(market, market.min_price), _level(market, market.max_price)
    levels = np.linspace(low, high, math.ceil((high - low) / _GRID_STEP) + 1)
    return np.array([_price(market, level) for level in levels])


def refined_grid(market: Any) -> Floats:
    """The grid, with ever closer prices around the one that clears.

    Demand is curved, so a lottery between distant prices would clear at a price a little off.
    """
    if market.fixed_price is not None or math.isnan(price := price_if_any(market)):
        return np.array(market.price_grid)
    steps = _GRID_STEP / 2 ** np.arange(1, _HALVINGS + 1)
    near = [_price(market, _level(market, price) + step) for step in (*-steps, 0, *steps)]
    return np.union1d(market.price_grid, near)


def _optimum_at(market: Any, price: float, guess: Floats | None) -> Optimum:
    return optimise(tabulate(market, {"quote": price}), guess)


def best_actions(market: Any) -> Floats:
    return remembered(market, _best_actions, lambda table: table.nbytes)


def _best_actions(market: Any) -> Floats:
    lines, guess = [], None
    for price in refined_grid(market):
        optimum = _optimum_at(market, float(price), guess)
        lines.append(market.options[optimum.actions])
        guess = optimum.values
    return np.array(lines)


@dataclass(frozen=True)
class _Trial:
    price: float
    optimum: Optimum
    shares: Floats
    excess_demand: float


def _try(market: Any, price: float, guess: Floats | None = None) -> _Trial:
    optimum = _optimum_at(market, price, guess)
    shares = Chain.of_pairs(optimum.tables, optimum.planned_pairs[0]).stationary()
    return _Trial(price, optimum, shares, float(shares.reshape(2, -1).sum(0) @ market.assets))


def _clear(market: Any) -> _Trial:
    from scipy.optimize import brentq

    known: dict[float, tuple[float, Floats]] = {}  # Tables are large, so only the last are kept.
    last: list[_Trial] = []

    def excess(level: float) -> float:
        if level not in known:
            nearest = min(known, key=lambda other: abs(other - level), default=None)
            last.clear()
            guess = None if nearest is None else known[nearest][1]
            last.append(_try(market, _price(market, level), guess))
            known[level] = last[0].excess_demand, last[0].optimum.values
        return known[level][0]

    far = near = _level(market, market.within_range(market.discount + _FIRST_GAP))
    rising = excess(near) > 0
    end = market.max_price if rising else market.min_price
    while (excess(far) > 0) == rising:
        if _price(market, far) == end:
            raise NotSolvable(
                f"{market.name} has no clearing price from {market.min_price:.6g} to "
                f"{market.max_price:g}: at {end:.6g}, mean assets are still {excess(far):.3g}. "
                + ("Raise max_price." if rising else "Lower credit_limit, or raise max_assets.")
            )
        near, far = far, far + (_SEARCH_STEP if rising else -_SEARCH_STEP)
    steepest = _FINE_GAP * math.cosh(max(abs(near), abs(far)))
    root = brentq(excess, near, far, xtol=PRICE_TOLERANCE / steepest)
    if last[0].price == _price(market, root):
        return last[0]
    last.clear()
    return _try(market, _price(market, root), known[root][1])


def equilibrium(market: Any) -> Solution:
    """With a `fixed_price`, the savers' answer to it: no equilibrium, and so no `price`."""
    if market.fixed_price is None:
        trial = _clear(market)
        metrics = {"price": trial.price, "annual_rate": annual_rate(trial.price)}
    else:
        trial = _try(market, market.fixed_price)
        metrics = {"fixed_price": trial.price}
    wealth = trial.shares.reshape(2, -1).sum(axis=0)
    metrics |= {
        "cap_binds": bool(wealth[-1] > _BINDING_SHARE),
        "excess_demand": trial.excess_demand,
        "assets_sd": math.sqrt(wealth @ (market.assets - trial.excess_demand) ** 2),
        "share_in_debt": float(wealth[market.assets < -market.spacing / 2].sum()),
        "value": trial.optimum.value,
        "error_bound": trial.optimum.error_bound,
    }
    return Solution(market, metrics, trial.optimum, {"share": trial.shares})


def price_if_any(market: Any) -> float:
    try:
        return remembered(market, _clearing_price, lambda _: 0)
    except NotSolvable:
        return math.nan


def _clearing_price(market: Any) -> float:
    return _clear(market).price
