"""`Market`: a world whose agents' actions make a price."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.core.needs import Need, member
from decisim.core.presentation import Presentation
from decisim.core.world import World, known_mean, last_fifth, quick_mean
from decisim.native import State, offered, python_only

# As shares of the price: how far it may stand from the rational one, and how much it may move.
LARGEST_GAP = 0.01
LARGEST_SWING = 0.001
FEWEST_PRICES = 10


class Market(World):
    """Subclass it, set `self.price` in `setup`, and let `aggregate` set it from all actions.

    If `indicators` also names `rational_price`, a run reports whether the price came to rest
    there. An indicator `noise` is the part of the price that nobody could have foreseen.

    The other members here are optional. Each opens the market to more mechanisms.
    """

    indicators: ClassVar[tuple[str, ...]] = ("price",)
    _presentation: ClassVar[Presentation] = Presentation(
        headline={"price_gap": "lower", "mean_profit": "higher"},
        scales={"price_gap": "rational_price", "price_sd": "mean_price"},
        checks={"converged": "Its price did not come to rest at the rational one."},
        series=("price",),
        minor=("reward", "rational_price", "noise"),
        paths={"price": "rational_price"},
        mechanisms=("random", "greedy", "adaptive", "least-squares", "genetic", "rational"),
    )

    discount: float = 0.0

    @python_only
    def setup(self) -> None:
        """As in any model. A market may also store these."""
        self.price: float  # of the last trade
        self.signal: float  # what agents see before they choose; 0 unless set
        self.rational_price: float  # what the price is if all agents expect it
        self.quote: float  # the price of the coming trade, if that is posted beforehand
        self.price_grid: NDArray[np.float64]  # the ascending prices of `best_actions`

    @offered
    def supply(self, state: State, expected_price: float) -> float:
        """The best legal action of an agent that expects a price.

        Args:
            state: The agent's fields.
            expected_price: Its forecast for the coming trade.
        """
        raise NotImplementedError

    @offered
    def profit(self, quantity: float) -> float:
        """What an action earns at the last price.

        Args:
            quantity: The action.
        """
        raise NotImplementedError

    @offered
    def rational_forecast(self) -> float:
        """The mean of the coming price, if all agents expect just that."""
        return self.rational_price

    @offered
    @python_only
    def best_actions(self) -> NDArray[np.float64]:
        """The optimal action if a posted price were to last: (`price_grid`, states)."""
        raise NotImplementedError

    @offered
    @python_only
    def solved_prices(self) -> NDArray[np.float64]:
        """The prices of `best_actions`, for a market that adds to `price_grid` after `setup`."""
        return np.array(self.price_grid)

    @offered
    @python_only
    def equilibrium_price(self) -> float:
        """The rational price at these parameters, or NaN if there is none."""
        return getattr(self, "rational_price", math.nan)

    def _declare(self) -> None:
        if not hasattr(self, "signal"):
            self.signal = 0.0
        super()._declare()

    def metrics(self, series: Mapping[str, NDArray[np.float64]]) -> dict[str, float]:
        late = {name: last_fifth(values) for name, values in series.items()}
        found = {
            "mean_price": quick_mean(late["price"]),
            "price_sd": _sd(late["price"]),
            "mean_profit": known_mean(late["reward"]),
        }
        found |= {f"mean_{field}": known_mean(late[f"mean_{field}"]) for field in self.tracked}
        found |= {f"mean_{n}": quick_mean(late[n]) for n in self.indicators if n not in _COMPARED}
        if self.defines("fertile") or len(set(series["population"].tolist())) > 1:
            found["final_population"] = series["population"][-1]
        if "rational_price" in late:
            found |= _against_rational(late["price"] - late.get("noise", 0), late["rational_price"])
        return found


def offers(name: str, what: str) -> Need:
    """The need for one of the members that `Market` declares."""
    found, is_hook = member(name, f"a ds.Market that {what}"), hasattr(Market, name)

    def met_by(model: Model) -> bool:
        return isinstance(model, Market) and (
            model.defines(name) if is_hook else found.met_by(model)
        )

    return Need(found.what, met_by)


_COMPARED = ("price", "rational_price", "noise")


def _sd(values: NDArray[np.float64]) -> float:
    return math.sqrt(quick_mean((values - quick_mean(values)) ** 2))


def _against_rational(
    price: NDArray[np.float64], rational: NDArray[np.float64]
) -> dict[str, float]:
    """A swing around the right mean is no equilibrium, so each price is judged, not their mean."""
    gap, level = price - rational, quick_mean(np.abs(rational))
    near = np.abs(gap).max() <= LARGEST_GAP * level
    still = len(gap) >= FEWEST_PRICES and _sd(gap) <= LARGEST_SWING * level
    return {
        "rational_price": quick_mean(rational),
        "price_gap": math.sqrt(quick_mean(gap**2)),
        "converged": float(near and still),
    }
