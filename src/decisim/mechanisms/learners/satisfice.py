"""`satisfice`: keeps to what is good enough (Simon 1955; Karandikar et al. 1998)."""

import math
from typing import Any, ClassVar

import numpy as np

from decisim.core.chance import Chance
from decisim.core.mechanism import NO_PARENT, Task
from decisim.core.settings import setting
from decisim.core.world import known_mean
from decisim.mechanisms.learners.myopic import MyopicLearner
from decisim.native import resized

_ROUNDING = 1e-12


class Satisfice(MyopicLearner):
    """Repeats an action that met its aspiration, and otherwise tries another."""

    name = "satisfice"
    personal: ClassVar[tuple[str, ...]] = ("exploration", "learning_rate", "aspiration")
    _state_keys = {"aspirations": "aspirations"}

    aspiration: float | None = setting(None, "What it first hopes for; its first reward if none")
    learning_rate: float = setting(
        0.1, "Share of the way to each reward that the aspiration moves", ge=0, le=1
    )
    exploration: float = 0.02
    temperature: ClassVar[None] = None  # type: ignore[misc]

    def setup(self, task: Task) -> None:
        super().setup(task)
        self.aspiration = math.nan if self.aspiration is None else self.aspiration
        self.aspirations = np.zeros(0)

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        super().reserve(agents, ticks, transitions)
        self.aspirations = resized(self.aspirations, agents)

    def admit(self, agent: Any, parent: int) -> None:
        inherits = self.inherit and parent != NO_PARENT
        self.aspirations[agent.number] = self.aspirations[parent] if inherits else self.aspiration

    def update(
        self, agent: Any, seen: int, action: int, reward: float, after: int, chance: Chance
    ) -> None:
        """The actions that it would take next time get the value 1, and the others 0."""
        hoped = self.aspirations[agent.number]
        hoped = reward if hoped != hoped else hoped
        is_satisfied = reward >= hoped - _ROUNDING * abs(hoped)
        self.aspirations[agent.number] = hoped + self.learning_rate * (reward - hoped)
        values = self.values.entries[agent.table, seen]
        for each in range(len(values)):
            values[each] = (each == action) == is_satisfied
        self.values.refresh(agent.table, seen)

    def measure(self, model: Any) -> dict[str, float]:
        hopes = self.aspirations[: len(self.agents)][self.agents["alive"][: len(self.aspirations)]]
        return {"mean_aspiration": known_mean(hopes) if len(hopes) else math.nan}
