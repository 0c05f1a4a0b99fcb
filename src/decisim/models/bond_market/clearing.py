"""The price at which rational savers clear the market."""

import math
from typing import Any

import numpy as np

from decisim.exact.equilibrium import NoEquilibrium, Trials, equilibrium_of
from decisim.exact.remembered import remembered
from decisim.exact.solution import Solution
from decisim.exact.tables import Floats, NotSolvable
from decisim.models.bond_market.verdict import annual_rate

_UNKNOWN = "fixed_price"
_BINDING_SHARE = 1e-9  # of savers at the cap; less is rounding
# Demand changes fastest at prices near the discount, so prices are spaced by asinh(gap / this).
_FINE_GAP, _GRID_STEP = 3e-4, 0.25
_HALVINGS = 6  # of that step, towards the clearing price
_FIRST_GAP = 0.005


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


def best_actions(market: Any) -> Floats:
    return remembered(market, _best_actions, lambda table: table.nbytes)


def _best_actions(market: Any) -> Floats:
    trials = Trials(market, _UNKNOWN, market.binding.interpreted)
    return np.array([market.options[trials.at(p).policy] for p in refined_grid(market).tolist()])


def _clear(market: Any) -> Solution:
    ends, debug = (market.min_price, market.max_price), market.binding.interpreted
    guess = market.within_range(market.discount + _FIRST_GAP)
    try:
        return equilibrium_of(market, _UNKNOWN, lambda s: s.mean("assets"), ends, guess, debug)
    except NoEquilibrium as error:
        fix = "Raise max_price." if error.sign > 0 else "Lower credit_limit, or raise max_assets."
        raise NotSolvable(
            f"{market.name} has no clearing price from {ends[0]:.6g} to {ends[1]:g}: mean assets "
            f"are always {'above' if error.sign > 0 else 'below'} 0. {fix}"
        ) from None


def equilibrium(market: Any) -> Solution:
    """With a `fixed_price`, the savers' answer to it: no equilibrium, and so no `price`."""
    if market.fixed_price is None:
        savers = _clear(market)
        price = savers.metrics[_UNKNOWN]
        metrics = {"price": price, "annual_rate": annual_rate(price)}
    else:
        savers = Trials(market, _UNKNOWN, market.binding.interpreted).at(market.fixed_price)
        metrics = {"fixed_price": market.fixed_price}
    shares, demand = savers._long_run, savers.mean("assets")
    wealth = shares.reshape(2, -1).sum(axis=0)
    metrics |= {
        "cap_binds": bool(wealth[-1] > _BINDING_SHARE),
        "excess_demand": demand,
        "assets_sd": math.sqrt(wealth @ (market.assets - demand) ** 2),
        "share_in_debt": float(wealth[market.assets < -market.spacing / 2].sum()),
        "value": savers.value,
        "error_bound": savers.error_bound,
    }
    return Solution(savers.model, metrics, savers.found, {"share": shares})


def price_if_any(market: Any) -> float:
    try:
        return remembered(market, _clearing_price, lambda _: 0)
    except NotSolvable:
        return math.nan


def _clearing_price(market: Any) -> float:
    return float(_clear(market).metrics[_UNKNOWN])
