"""Firms that forecast the price, and make what is best at that price (Zimmermann, section II.A).

They run in any market with a number `price` and a method `supply(state, expected_price)`.
"""

from typing import Any, ClassVar

from decisim.core.chance import Chance
from decisim.core.market import offers
from decisim.core.mechanism import NO_PARENT, Mechanism, Rule, Task
from decisim.core.needs import Need
from decisim.core.settings import setting
from decisim.native import State, records, resized

SUPPLY = offers("supply", "says what to make at an expected price")
PRICE = offers("price", "keeps its last price")
RATIONAL_PRICE = offers("rational_price", "knows its rational price")


class _Forecaster(Mechanism):
    """Each firm has a record of its own in `beliefs`, which a child inherits."""

    needs: ClassVar[tuple[Need, ...]] = (SUPPLY, PRICE)
    _state_keys = {"beliefs": "beliefs"}

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        self.beliefs: Any = resized(self.beliefs, agents)

    def welcome(self, model: Any, agent: int, parent: int, chance: Chance) -> None:
        if parent == NO_PARENT:
            self.beliefs[agent].price = model.price
        else:
            self.beliefs[agent] = self.beliefs[parent]


class Adaptive(_Forecaster):
    """Corrects its price forecast by a fixed share of its last error.

    Equation 1: Pᵉ ← Pᵉ + gain·(P − Pᵉ).
    """

    name = "adaptive"
    learns_apart = True

    gain: float = setting(0.5, "Share of the error that it corrects (λ); 1 is naive", gt=0, le=2)

    def setup(self, task: Task) -> None:
        self.beliefs = records(0, price=float)

    def decide(self, model: Any, agent: int, state: State, chance: Chance) -> float:
        return float(model.supply(state, self.beliefs[agent].price))

    def learn(
        self,
        model: Any,
        agent: int,
        state: State,
        reward: float,
        finished: bool,
        cut_short: bool,
        chance: Chance,
    ) -> None:
        belief = self.beliefs[agent]
        belief.price += self.gain * (model.price - belief.price)


class LeastSquares(_Forecaster):
    """Forecasts by regressing past prices on a constant and the market's `signal`, if any.

    Equation 3: Pᵉ = α + β·w. The recursion updates means and moments about them, which gives the
    least-squares line without a matrix that a constant signal would make singular.
    """

    name = "least-squares"
    learns_apart = True

    gain: float = setting(
        0.0, "The least weight of the newest price; 0 weighs all prices alike", ge=0, lt=1
    )

    def setup(self, task: Task) -> None:
        self.beliefs = records(
            0, count=int, price=float, signal=float, variance=float, covariance=float, seen=float
        )

    def decide(self, model: Any, agent: int, state: State, chance: Chance) -> float:
        belief = self.beliefs[agent]
        belief.seen = model.signal
        slope = belief.covariance / belief.variance if belief.variance > 0 else 0.0
        return float(model.supply(state, belief.price + slope * (belief.seen - belief.signal)))

    def learn(
        self,
        model: Any,
        agent: int,
        state: State,
        reward: float,
        finished: bool,
        cut_short: bool,
        chance: Chance,
    ) -> None:
        belief = self.beliefs[agent]
        belief.count += 1
        weight = max(self.gain, 1 / belief.count)
        news, surprise = belief.seen - belief.signal, model.price - belief.price
        belief.signal += weight * news
        belief.price += weight * surprise
        belief.variance = (1 - weight) * (belief.variance + weight * news * news)
        belief.covariance = (1 - weight) * (belief.covariance + weight * news * surprise)


class RationalExpectations(Rule):
    """Expects the price that comes about if every firm expects it.

    Equation 2: Pᵉ = E[P]. That is the market's `rational_price` or, where it changes from step to
    step, what its method `rational_forecast()` gives for the coming step.
    """

    name = "rational"
    needs = (SUPPLY, RATIONAL_PRICE)

    def choose(self, model: Any, state: State, chance: Chance) -> float:
        return float(model.supply(state, model.rational_forecast()))
