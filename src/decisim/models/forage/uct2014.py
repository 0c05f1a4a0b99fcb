"""`uct-2014`: the planner as Francès et al. ran it."""

from typing import Any, ClassVar

from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, Task
from decisim.core.outcome import Outcome, finish
from decisim.core.settings import setting
from decisim.mechanisms.uct.imagination import Imagination
from decisim.mechanisms.uct.planner import UCT
from decisim.models.forage.needs import FORAGING

COST_OF_A_MISSING_UNIT = 10
MEALS_WANTED = 20
COST_OF_HUNGER_PER_UNIT = 2000
COST_OF_DEATH = 1000


class AuthorsCosts(Imagination):
    """Counts the whole level of the destination as if it were harvested."""

    untouched_cells_regrow = False

    def imagine(self, action: Any, chance: Chance) -> Outcome:
        meal = self.model.consumption
        in_reach = self.state.stock + self.model.appeal(self.state, action)
        cost = COST_OF_A_MISSING_UNIT * (MEALS_WANTED * meal - in_reach)
        if in_reach <= meal:
            cost = COST_OF_HUNGER_PER_UNIT * meal
        if self.model.step(self.state, action, chance).imag:
            return finish(-cost - COST_OF_DEATH)
        return -float(cost)


class UCT2014(UCT):
    """The paper's planner, with its authors' costs and habits."""

    name = "uct-2014"
    needs = (*UCT.needs, FORAGING)
    imagination = AuthorsCosts

    others: Mechanism | None = None
    widening: ClassVar[float] = 0.0  # type: ignore[misc]
    exploration: float = setting(10.0, "Exploration, on the scale of the authors' costs", ge=0)

    def setup(self, task: Task) -> None:
        super().setup(task)
        self.tree.adaptive = self.tree.shuffles = False
        self.tree.passes_means = True
        self.simulator.discount = 1.0
