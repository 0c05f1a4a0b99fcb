"""`uct-rivals` and `uct-announce`: planners that expect others to harvest too.

Both work from where the others stand and what the cells hold, and see no random draw.
"""

from typing import Any

import numpy as np

from decisim.core import needs
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.mechanism import Mechanism, Task
from decisim.core.outcome import Outcome
from decisim.core.settings import setting
from decisim.mechanisms.uct.imagination import Imagination
from decisim.mechanisms.uct.planner import UCT
from decisim.models.forage.needs import FORAGING
from decisim.native import State, records, state_at

_EMPTY_CELL_APPEAL = 0.01  # Gives a rival among empty cells somewhere to go.
_KEENNESS = 4  # A rival picks a cell with odds in proportion to its level to this power.


class SharedHarvests(Imagination):
    """Counts on only a share of each cell, by how many others are likely to come."""

    def __init__(self, task: Task, planner: "UCTRivals") -> None:
        super().__init__(task, planner)
        self.caution, self.crowding = planner.caution, planner.crowding
        self.announces = planner.in_turn
        self.tick = 0
        shape = self.real.food.rows, self.real.food.columns
        # How many others can reach a cell, are expected in it, and have said that they will come.
        self.cells = records(
            shape,
            tick=int,
            near=float,
            expected=float,
            announced=float,
            guessed_in=int,
            guess=float,
        )
        self.odds = np.zeros(task.model.action_count)

    def notice(self, crowd: Crowd) -> None:
        self.tick += 1
        for row in range(crowd.count):
            self.real.copy(state_at(crowd.states, row), self.state)
            self._count_in(self.state, 1.0)

    def prepare_plan(self) -> None:
        self._count_in(self.root, -1.0)  # A planner is not its own rival.

    def commit(self, action: float) -> None:
        if self.announces:
            row, column = self.real.destination(self.root, self.real.as_action(action))
            self._cell(row, column).announced += 1
        else:
            self._count_in(self.root, 1.0)

    def imagine(self, action: Any, chance: Chance) -> Outcome:
        row, column = self.model.destination(self.state, action)
        food, others = self.model.food, self._cell(row, column)
        if others.near + others.announced > 0 and self.scope.senses.sees(row, column):
            if self.depth == 0:
                sharers = others.announced + self.caution * self._guess(others, chance)
            else:
                visitors = others.announced + others.expected
                food.suppose_taken(row, column, visitors / (1 + visitors))
                sharers = self.crowding * others.near
            level = food.level(row, column)
            food.set_level(row, column, min(level, chance.round(level / (1 + sharers))))
        return self.model.imagine(self.state, action, chance)  # type: ignore[no-any-return]

    def _guess(self, others: Any, chance: Chance) -> float:
        """Each planner makes its own guess, or all who stand together would move together."""
        if others.guessed_in != self.scope.decision:
            others.guessed_in = self.scope.decision
            others.guess = others.expected * chance.uniform(0.0, 2.0)
        return float(others.guess)

    def _cell(self, row: int, column: int) -> Any:
        cell = self.cells[row, column]
        if cell.tick != self.tick:
            cell.tick, cell.near, cell.expected, cell.announced = self.tick, 0.0, 0.0, 0.0
        return cell

    def _count_in(self, state: State, weight: float) -> None:
        """Spread one agent over the cells that it can reach, or with weight −1 take it back."""
        model, total = self.real, 0.0
        for index in range(model.action_count):
            action, self.odds[index] = model.option(index), 0.0
            if model.legal(state, action):
                self.odds[index] = (model.appeal(state, action) + _EMPTY_CELL_APPEAL) ** _KEENNESS
                total += self.odds[index]
        for index in range(model.action_count):
            if self.odds[index] > 0:
                row, column = model.destination(state, model.option(index))
                cell = self._cell(row, column)
                cell.near += weight
                # Whole multiples of 2⁻³⁰ add up exactly, whichever agents one thread takes back.
                cell.expected += weight * round(self.odds[index] / total * 2.0**30) * 2.0**-30


class UCTRivals(UCT):
    """Plans like `uct`, but expects less from cells that others can reach."""

    name = "uct-rivals"
    needs = (
        *UCT.needs,
        FORAGING,
        needs.member("destination", "the cell that a move leads to"),
    )
    imagination = SharedHarvests

    horizon: int = 2
    width: int = 100
    others: Mechanism | None = None
    caution: float = setting(1.0, "Weight of a rival that is expected in a cell next step", ge=0)
    crowding: float = setting(0.1, "Weight of a rival near a cell, in later steps", ge=0)


class UCTAnnounce(UCTRivals):
    """Plans in turn, knowing where those before it have said that they will go."""

    name = "uct-announce"
    in_turn = True

    caution: float = 0.2
