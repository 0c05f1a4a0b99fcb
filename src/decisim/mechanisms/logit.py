"""`logit`: a noisy best response. What it responds to depends on what the model lets it know."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core import needs
from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, Rule, Task
from decisim.core.model import Model
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.exact.approximation import Approximation
from decisim.exact.lattice import Floats
from decisim.exact.logit import logit_plan, logit_values, plan_value
from decisim.exact.remembered import best_of, is_continuous, optimum_of
from decisim.exact.sweeps import KEEP
from decisim.exact.tables import world_obstacle
from decisim.mechanisms.learners.ewa import EWA
from decisim.mechanisms.learners.exploration import draw_place
from decisim.mechanisms.rational import Rational
from decisim.mechanisms.rules import judge_for
from decisim.native import State
from decisim.spaces.game import Game


class Logit(Rule):
    """Takes each action with odds exp(its value / temperature)."""

    name = "logit"
    always_legal = True
    needs = (needs.REPLAY,)

    temperature: float = setting(1.0, "The scale of its errors, or of shocks to its tastes", gt=0)
    present_bias: float = setting(1.0, "Extra weight on all later rewards (β)", ge=0, le=1)
    naive: bool = setting(False, "Whether it expects its later selves to have no bias")
    recency: float = setting(0.0, "In a game, the share of its beliefs lost each step", ge=0, le=1)

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        for name in self.spreads().keys() - {"temperature"}:
            raise InputError(f"logit: `{name}` cannot differ between agents. Mix several groups.")

    def suited_to(self, model: Model) -> Mechanism:
        if type(self) is not Logit:
            return self
        if self.recency > 0 and not _is_strategic(model):
            return self  # It refuses.
        if not world_obstacle(model):
            return (RealLogit if is_continuous(model) else SolvedLogit)(**self.given())
        if _is_strategic(model) and self.present_bias == 1:
            temperature = self.given().get("temperature", self.temperature)
            return LogitPlayer(temperature=temperature, retention=1 - self.recency)
        return self

    def refusal(self, model: Model) -> str | None:
        if self.present_bias != 1:
            return (
                f"logit: `present_bias` needs a model that can be solved, but in {model.name} "
                f"{world_obstacle(model)}"
            )
        if self.recency > 0:
            return f"logit: `recency` is for beliefs about others, and it has none in {model.name}."
        return super().refusal(model)

    def setup(self, task: Task) -> None:
        self.odds = np.zeros(task.model.action_count)
        self.judge = judge_for(task.model, can_list=False)

    def choose(self, model: Any, state: State, chance: Chance) -> Any:
        highest = -math.inf
        self.judge.start(chance)
        for index in range(model.action_count):
            action, self.odds[index] = model.option(index), math.nan
            if model.legal(state, action):
                self.odds[index] = self.judge.score(model, state, action)
                highest = max(highest, self.odds[index])
        total = 0.0
        for index in range(model.action_count):
            gap = 0.0 if self.odds[index] == highest else self.odds[index] - highest
            self.odds[index] = math.exp(gap / self.temperature) if gap == gap else 0.0
            total += self.odds[index]
        if total == 0:
            raise ValueError("an agent is in a state with no legal action")
        return model.option(draw_place(self.odds, chance))


def _is_strategic(model: Model) -> bool:
    """Whether an action's reward turns on choices that the agent cannot yet see."""
    interacts = needs.agents_meet(model) or model.defines("aggregate")
    is_at_once = interacts and needs.turns_of(model).mode != "sequential"
    is_blind = isinstance(model, Game) or not model.defines("appeal")
    return is_at_once and is_blind


class LogitPlayer(EWA):
    """Responds to the mean of what each action would have paid: smooth fictitious play."""

    name = "logit"

    forgone: float = 1.0
    experience: float = 0.0


class SolvedLogit(Rational):
    """Knows the model, and expects shocks to its tastes in future too."""

    name = "logit"

    temperature: float = 1.0
    present_bias: float = 1.0
    naive: bool = False
    recency: float = 0.0

    def suited_to(self, model: Model) -> Mechanism:
        return self

    def refusal(self, model: Model) -> str | None:
        for name in self.spreads():
            return f"logit: `{name}` cannot differ between agents here. Mix several groups."
        return super().refusal(model)

    def setup(self, task: Task) -> None:
        tables = optimum_of(task.model).tables
        plan = logit_plan(tables, self.temperature, self.present_bias, self.naive)
        self._value = plan_value(tables, plan) if tables.horizon else None
        self.odds = np.array([tables.by_state(step) for step in plan])  # (step, state, action)
        self.odds.flags.writeable = False
        self.steps_taken = np.zeros(task.agents, dtype=np.int64)

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        step = min(self.steps_taken[agent], len(self.odds) - 1)
        return float(model.options[draw_place(self.odds[step, model.index(state)], chance)])

    def policy(self, model: Model) -> NDArray[np.float64]:
        return np.array(self.odds[0])

    def plan_value(self) -> float | None:  # type: ignore[override]
        return self._value


class RealLogit(SolvedLogit):
    """In a continuous model it prices each listed action in its own state, and not at a point."""

    name = "logit"

    def setup(self, task: Task) -> None:
        model = task.model
        found = Approximation.of(best_of(model), model)
        sweeps, tables = found.sweeps(model), found.listed(model)
        states, actions = sweeps._states[tables.pair_state], model.options[tables.pair_action]

        def future(values: Floats) -> Floats:
            sweeps.use(values, found.is_smooth)
            return np.asarray(
                sweeps.sweep(actions, KEEP, states=states)["value"] - tables.pair_reward
            )

        bias = 1.0 if self.naive else self.present_bias
        lines = logit_values(tables, self.temperature, bias, future)
        self.lookahead = sweeps.lookahead
        self.lookahead.tables = np.array(
            [sweeps._grid.with_curvature(v, found.is_smooth) for v in lines]
        )
        self.lookahead.discount = model.discount * self.present_bias
        self.weights = np.zeros(model.action_count)
        self.steps_taken = np.zeros(task.agents, dtype=np.int64)

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        step = self.steps_taken[agent]
        lookahead, weights, highest = self.lookahead, self.weights, -math.inf
        lookahead.line, options = min(step, len(lookahead.tables) - 1), lookahead.model.options
        for index in range(len(weights)):
            weights[index] = lookahead.action_value(state, options[index])
            highest = max(highest, weights[index])
        if highest == -math.inf:
            raise ValueError("an agent is in a state with no legal action")
        for index in range(len(weights)):
            weights[index] = math.exp((weights[index] - highest) / self.temperature)
        return float(options[draw_place(weights, chance)])

    def policy(self, model: Model) -> None:  # type: ignore[override]
        return None

    def plan_value(self) -> None:  # type: ignore[override]
        return None
