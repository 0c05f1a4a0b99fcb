"""Q-learning (Watkins 1989)."""

from typing import Any, Literal

from decisim.core import needs
from decisim.core.chance import Chance
from decisim.mechanisms.learners.initial_values import InitialValue
from decisim.mechanisms.learners.learner import Learner


class QLearning(Learner):
    """Learns action values from real steps alone."""

    name = "q-learning"
    needs = (needs.FEATURES,)

    exploration: float = 0.3

    def update(
        self, agent: Any, seen: int, action: int, reward: float, after: int, chance: Chance
    ) -> None:
        self.learn_directly(agent, seen, action, reward, after)


class QLearning2020(QLearning):
    """The pricing algorithm of Calvano et al. (2020), which explores ever less."""

    name = "q-learning-2020"
    always_legal = True

    learning_rate: float = 0.15
    exploration: float = 1.0
    exploration_decay: float = 4e-6
    ties: Literal["random", "first"] = "first"
    initial_value: InitialValue = "values_against_random"
