"""`lazy`: the forager of Francès et al. that is content with enough."""

from typing import Any

from decisim.core import needs
from decisim.core.actions import random_action
from decisim.core.chance import Chance
from decisim.core.mechanism import Rule, Task
from decisim.core.settings import setting
from decisim.mechanisms.rules import Shortlist
from decisim.native import State

_TIE_TOLERANCE = 1e-12


class Lazy(Rule):
    """Stays while its cell is enough, else moves to a random one that is, else at random."""

    name = "lazy"
    always_legal = True
    needs = (needs.APPEAL, needs.member("consumption", "a daily need to satisfy"))

    slack: float = setting(0.8, "Share of a cell's level that it counts on (α)", gt=0, le=1)

    def setup(self, task: Task) -> None:
        self.enough = Shortlist(task.model)

    def satisfies(self, model: Any, state: State, action: Any) -> bool:
        meal = model.consumption * (1 - _TIE_TOLERANCE)
        return bool(model.legal(state, action) and self.slack * model.appeal(state, action) >= meal)

    def choose(self, model: Any, state: State, chance: Chance) -> Any:
        stay = model.option(0)
        if self.satisfies(model, state, stay):
            return stay
        count = 0
        for index in range(1, model.action_count):
            count = self.enough.offer(
                count, index, self.satisfies(model, state, model.option(index))
            )
        if count == 0:
            return random_action(model, state, chance)
        return model.option(self.enough.draw(count, chance))
