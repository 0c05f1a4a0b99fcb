"""Backups: how one remembered pair changes its value."""

from typing import Any

from decisim.core.chance import Chance
from decisim.native import Compiled


class SampledBackup(Compiled):
    """Moves the value towards the mean reward plus the value of one drawn successor.

    Args:
        values: The learner's action values.
        memory: The learner's memory.
        learning_rate: The share of the way that it moves.
    """

    def __init__(self, values: Any, memory: Any, learning_rate: float) -> None:
        self.values, self.memory, self.learning_rate = values, memory, learning_rate

    def apply(
        self, agent: Any, seen: int, action: int, bonus: float, patience: float, chance: Chance
    ) -> None:
        after = self.memory.draw(agent.memory, seen, action, chance)
        reward = self.memory.reward(agent.memory, seen, action) + bonus
        target = reward + patience * self.values.best(agent.table, after)
        self.values.move(agent.table, seen, action, target, self.learning_rate)

    def cost(self, successors: int) -> int:
        return 1


class ExpectedBackup(Compiled):
    """Sets the value to the mean reward plus the mean value of all successors.

    Args:
        values: The learner's action values.
        memory: The learner's memory.
    """

    def __init__(self, values: Any, memory: Any) -> None:
        self.values, self.memory = values, memory

    def apply(
        self, agent: Any, seen: int, action: int, bonus: float, patience: float, chance: Chance
    ) -> None:
        future = self.memory.future(agent.memory, seen, action, self.values, agent.table)
        reward = self.memory.reward(agent.memory, seen, action) + bonus
        self.values.move(agent.table, seen, action, reward + patience * future, 1.0)

    def cost(self, successors: int) -> int:
        """The work of a backup, in successors read."""
        return successors
