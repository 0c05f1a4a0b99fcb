"""`rational`: the optimal policy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.market import Market
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model
from decisim.exact.remembered import is_continuous, optimum_of
from decisim.exact.tables import world_obstacle
from decisim.mechanisms.expectations import RATIONAL_PRICE, RationalExpectations
from decisim.mechanisms.looking_ahead import LookingAhead, Solved
from decisim.mechanisms.price_taker import PriceTaker
from decisim.native import State


class Rational(Solved):
    """Knows the model, and follows its optimal policy."""

    name = "rational"
    generic = True

    def suited_to(self, model: Model) -> Mechanism:
        if RATIONAL_PRICE.met_by(model):
            return RationalExpectations()
        if isinstance(model, Market) and model.defines("best_actions"):
            return PriceTaker()
        if type(self) is Rational and not LookingAhead().refusal(model):
            return LookingAhead() if model.defines("aggregate") or is_continuous(model) else self
        return self

    def refusal(self, model: Model) -> str | None:
        reason = world_obstacle(model)
        return reason and f"{self.name} cannot run on {model.name}: {reason}"

    def setup(self, task: Task) -> None:
        self._optimum = optimum = optimum_of(task.model)
        self.plan = optimum.tables.pair_action[optimum.planned_pairs]  # (step, state)
        self.steps_taken = np.zeros(task.agents, dtype=np.int64)  # in each agent's episode

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        step = min(self.steps_taken[agent], len(self.plan) - 1)
        return float(model.options[self.plan[step, model.index(state)]])

    def policy(self, model: Model) -> NDArray[np.float64]:
        """By state, whatever the model lets learners observe; with a horizon, at the first step."""
        table: NDArray[Any] = np.zeros((self.plan.shape[1], model.action_count))
        table[np.arange(len(table)), self.plan[0]] = 1.0
        return table

    def plan_value(self) -> float:
        return self._optimum.value
