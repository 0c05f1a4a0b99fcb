"""The cobweb market: firms produce before they see the price."""

from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.fields import Interval, Real
from decisim.core.market import Market
from decisim.core.outcome import Outcome
from decisim.core.presentation import Presentation
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.native import State, python_only

# Quantities drawn at random must not average the rational one, as they would with 2.
_RATIONAL_QUANTITIES_IN_RANGE = 3
_SHOCK_SDS_IN_RANGE = 4
_SIGNAL_LEVELS = 5
_LARGEST = 1e12


class Cobweb(Market):
    """Firms choose how much to make, and only then learn the price that their total brings.

    Each of n firms pays x·q + ½·y·n·q² to make q, and sells at P = A − B·Σq + w + ε. The shock w
    is seen before producing, as `signal`; the noise ε is not.
    """

    name = "cobweb"
    tracked: ClassVar[tuple[str, ...]] = ("quantity",)
    indicators: ClassVar[tuple[str, ...]] = ("price", "rational_price", "noise")
    _presentation: ClassVar[Presentation] = Presentation(
        checks={
            "converged": "Its price did not come to rest at the rational one. Learners keep "
            "exploring. They and planners also choose from quantity_points quantities, and too "
            "few can keep a cycle going."
        },
        minor=("reward", "rational_price", "noise", "mean_quantity"),
        mechanisms=("adaptive:gain=1", "least-squares", "genetic", "q-learning", "rational"),
    )

    agents: int = 30
    intercept: float = setting(2.184, "The price if nothing is made (A)", gt=0, le=_LARGEST)
    slope: float = setting(0.0152, "Fall in price for each unit made (B)", ge=0, le=_LARGEST)
    unit_cost: float = setting(0.0, "Cost of the first unit (x)", ge=0, le=_LARGEST)
    curvature: float = setting(0.016, "How fast costs rise (y)", ge=1 / _LARGEST, le=_LARGEST)
    shock_sd: float = setting(0.0, "Size of the demand shock that firms see", ge=0, le=_LARGEST)
    noise_sd: float = setting(0.0, "Size of the demand shock that they do not", ge=0, le=_LARGEST)
    first_price: float | None = setting(
        None, "The price at step 0; midway from unit_cost to the rational price if none", ge=0
    )
    max_quantity: float | None = setting(
        None, "The most that a firm can make; at least 3 times the rational quantity if none", gt=0
    )
    quantity_points: int = setting(31, "Quantities that a learner picks from", ge=2, le=100_000)
    signal_levels: int | None = setting(
        None, "Sizes of shock that a learner tells apart; 5 if none and there is one", ge=1, le=1000
    )

    def check(self) -> None:
        if self.unit_cost >= self.intercept:
            raise InputError(
                f"cobweb: nobody pays more than intercept={self.intercept:g}, so at "
                f"unit_cost={self.unit_cost:g} nothing is made. Lower unit_cost."
            )

    def setup(self) -> None:
        self.steepness = self.curvature * self.agents
        self.capacity = self._capacity()
        if (needed := self.rational_quantity(0.0)) > self.capacity:
            raise InputError(
                f"cobweb: the rational quantity is {needed:.4g}, but a firm can make only "
                f"{self.capacity:.4g}. Raise max_quantity."
            )
        self.state = {"quantity": Real()}
        self.actions = Interval(0.0, self.capacity, self.quantity_points)
        self.observations = self._signal_levels()
        shares = np.arange(1, self.observations) / self.observations
        self.signal_edges = self.shock_sd * np.array([NormalDist().inv_cdf(s) for s in shares])
        self.signal = self.noise = 0.0
        self.rational_price = self.rational_forecast()
        midway = (self.unit_cost + self.rational_price) / 2
        self.price = midway if self.first_price is None else self.first_price

    @python_only
    def _capacity(self) -> float:
        highest_price = self.intercept + _SHOCK_SDS_IN_RANGE * self.shock_sd
        return self.max_quantity or max(
            _RATIONAL_QUANTITIES_IN_RANGE * self.rational_quantity(0.0),
            (highest_price - self.unit_cost) / (self.curvature * self.agents),
        )

    @python_only
    def _signal_levels(self) -> int:
        return self.signal_levels or (_SIGNAL_LEVELS if self.shock_sd else 1)

    def fixed_over(self, shifts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """What firms have learned refers to these quantities and signals."""
        return {"max_quantity": self._capacity(), "signal_levels": self._signal_levels()}

    @python_only
    def equilibrium(self) -> dict[str, float]:
        """For `solve`: the rational equilibrium, and the gain below which `adaptive` finds it."""
        quantity = self.rational_quantity(0.0)
        return {
            "price": self.rational_price,
            "quantity": quantity,
            "profit": self.steepness * quantity**2 / 2,
            "stable_below_gain": 2 / (1 + self.slope / self.curvature),
        }

    def aggregate(self, actions: NDArray[np.float64], chance: Chance) -> None:
        self.rational_price = self.rational_forecast()
        self.noise = chance.normal(0.0, self.noise_sd)
        self.price = self.intercept + self.signal - self.slope * actions.sum() + self.noise
        self.signal = chance.normal(0.0, self.shock_sd)

    def step(self, state: State, action: float, chance: Chance) -> Outcome:
        state.quantity = action
        return self.profit(action)

    def profit(self, quantity: float) -> float:
        """What `quantity` earns at the last price."""
        return quantity * (self.price - self.unit_cost - self.steepness * quantity / 2)

    def supply(self, state: State, expected_price: float) -> float:
        """What a firm makes if it expects this price."""
        return self.feasible((expected_price - self.unit_cost) / self.steepness)

    def feasible(self, quantity: float) -> float:
        return min(max(quantity, 0.0), self.capacity)

    def rational_quantity(self, signal: float) -> float:
        margin = self.intercept + signal - self.unit_cost
        return margin / (self.agents * (self.slope + self.curvature))

    def rational_forecast(self) -> float:
        """The mean of the coming price, if all firms expect just that."""
        total = self.agents * self.feasible(self.rational_quantity(self.signal))
        return self.intercept + self.signal - self.slope * total

    def observe(self, state: State) -> int:
        return int(np.searchsorted(self.signal_edges, self.signal))
