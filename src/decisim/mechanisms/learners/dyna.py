"""Dyna-Q and Dyna-Q+ (Sutton 1991)."""

import math
from typing import Any

from decisim.core import needs
from decisim.core.chance import Chance
from decisim.core.settings import setting
from decisim.mechanisms.learners.planning import PlanningLearner
from decisim.native import outlined


class DynaQ(PlanningLearner):
    """Q-learning that also replays remembered steps."""

    name = "dyna-q"
    needs = (needs.FEATURES,)

    def update(
        self, agent: Any, seen: int, action: int, reward: float, after: int, chance: Chance
    ) -> None:
        self.learn_directly(agent, seen, action, reward, after)
        self.remember(agent, seen, action, reward, after)
        self._plan_all(agent, chance)

    @outlined
    def _plan_all(self, agent: Any, chance: Chance) -> None:
        for _ in range(self.planning):
            self.plan(agent, self.memory.any_state(agent.memory, chance), chance)

    def remember(self, agent: Any, seen: int, action: int, reward: float, after: int) -> None:
        self.memory.add(agent.memory, seen, action, reward, after, 1.0, self.now)

    def plan(self, agent: Any, seen: int, chance: Chance) -> None:
        action = self.memory.any_action(agent.memory, seen, chance)
        self.planner.apply(agent, seen, action, 0.0, self.patience, chance)


class DynaQPlus(DynaQ):
    """Dyna-Q with a bonus for actions that have not been tried for long."""

    name = "dyna-q-plus"

    curiosity: float = setting(1e-4, "Bonus for each √step since an action was tried (κ)", ge=0)
    keep_placeholder: bool = setting(
        False, "Count the guess about an untried action as a visit, as Zimmermann's program does"
    )

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        each = 1 + self.keep_placeholder * self.legal.lists.shape[1]
        super().reserve(agents, ticks * each, transitions * each)

    def remember(self, agent: Any, seen: int, action: int, reward: float, after: int) -> None:
        if self.keep_placeholder and self.memory.is_new(agent.memory, seen):
            for place in range(self.legal.count(seen)):
                other = self.legal.action(seen, place)
                if other != action:
                    self.memory.add(agent.memory, seen, other, 0.0, seen, 1.0, 0)
        self.memory.add(agent.memory, seen, action, reward, after, 1.0, self.now)

    def plan(self, agent: Any, seen: int, chance: Chance) -> None:
        if self.sim_on_grids:  # Untried actions take their values from tried ones.
            action = self.memory.any_action(agent.memory, seen, chance)
        else:
            action = self.legal.draw(seen, chance)
        pair = self.memory.pair(agent.memory, seen, action)
        bonus = self.curiosity * math.sqrt(self.now - pair.tried_at)
        if pair.visits > 0:
            self.planner.apply(agent, seen, action, bonus, self.patience, chance)
        else:  # It is taken to pay nothing and to change nothing.
            self.learn_directly(agent, seen, action, bonus, seen)
