"""`ewa`: experience-weighted attraction (Camerer and Ho 1999)."""

from typing import Any, ClassVar

import numpy as np

from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.mechanism import NO_PARENT, Task
from decisim.core.model import Model
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.mechanisms.learners.exploration import EpsilonGreedy, Softmax
from decisim.mechanisms.learners.growth import grown
from decisim.mechanisms.learners.myopic import MyopicLearner
from decisim.mechanisms.learners.values import copy_items
from decisim.mechanisms.others.cast import Company
from decisim.mechanisms.others.forgone import forgone_payoffs, problem
from decisim.native import State, address_of, real_at, state_at


class EWA(MyopicLearner):
    """Is drawn to the actions that have paid, and to those that would have."""

    name = "ewa"
    personal: ClassVar[tuple[str, ...]] = ("exploration", "temperature", "forgone")
    personal_with_table: ClassVar[tuple[str, ...]] = ("retention", "cumulation", "experience")
    _state_keys = {"experiences": "experiences", "payoffs": "payoffs"}

    forgone: float = setting(0.5, "Weight of what other actions would have paid (δ)", ge=0, le=1)
    retention: float = setting(0.9, "Share of an attraction that outlasts a step (φ)", ge=0, le=1)
    cumulation: float = setting(0.0, "0 averages payoffs, and 1 adds them up (κ)", ge=0, le=1)
    experience: float = setting(1.0, "Steps that the initial values count for (N₀)", ge=0)
    temperature: float = setting(0.1, "Noise in its choices (1/λ); the best at 0", ge=0)
    exploration: float = setting(0.0, "Chance of a random action, at temperature 0", ge=0, le=1)
    learning_rate: ClassVar[float] = 1.0  # type: ignore[misc]

    def check(self) -> None:
        super().check()
        if self.exploration > 0 and self.temperature > 0:
            raise InputError(f"{self.name}: `exploration` needs temperature=0.")

    def refusal(self, model: Model) -> str | None:
        if reason := self.forgone > 0 and problem(model):
            return f"{self.name} cannot run on {model.name}: for forgone payoffs, {reason}."
        return super().refusal(model)

    def setup(self, task: Task) -> None:
        super().setup(task)
        model, self.replays = task.model, forgone_payoffs(task) if self.forgone else Company()
        self.experiences = np.zeros((0, self.end))
        self.payoffs = np.zeros((0, model.action_count))  # by agent; NaN if not legal

    def make_explorer(self, model: Model) -> Any:
        if self.temperature == 0:
            return EpsilonGreedy(self.values, self.exploration)
        return Softmax(self.values, self.temperature)

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        super().reserve(agents, ticks, transitions)
        self.experiences = grown(self.experiences, self.owners(agents)[0])
        self.payoffs = grown(self.payoffs, agents)
        self.replays.reserve()

    def admit(self, agent: Any, parent: int) -> None:
        if self.own_table and self.inherit and parent != NO_PARENT:
            copy_items(self.experiences[parent], self.experiences[agent.table])
        elif self.own_table or self.now == 0:
            self.experiences[agent.table] = self.experience

    def survey(self, model: Model, crowd: Crowd, chance: Chance) -> None:
        self.replays.survey(chance)

    def _review(
        self, model: Model, agent: int, state: State, stepping: Chance, market: Chance
    ) -> None:
        self.replays.payoffs(state, stepping, market, address_of(state_at(self.payoffs, agent)))

    def _impose(self, model: Model, agent: int, state: State, action: int, payoffs: int) -> None:
        MyopicLearner._impose(self, model, agent, state, action, payoffs)
        for each in range(self.payoffs.shape[1]):
            self.payoffs[agent, each] = real_at(payoffs)[each]

    def update(
        self, agent: Any, seen: int, action: int, reward: float, after: int, chance: Chance
    ) -> None:
        """A ← (φ N A + w · payoff) / N′, with N′ = φ (1 − κ) N + 1, and w = δ, or 1 if chosen."""
        kept = self.retention * self.experiences[agent.table, seen]
        experience = self.experiences[agent.table, seen] = kept * (1 - self.cumulation) + 1
        attractions = self.values.entries[agent.table, seen]
        for each in range(len(attractions)):
            paid = reward if each == action else self.forgone * self.payoffs[agent.number, each]
            if paid == paid:
                attractions[each] = (kept * attractions[each] + paid) / experience
        self.values.refresh(agent.table, seen)
