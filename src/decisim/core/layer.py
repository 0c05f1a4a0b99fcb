"""`Layer`: a grid of some resource that agents share, and a planner's private view of it."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.core.chance import Chance
from decisim.core.clock import Clock
from decisim.core.scope import Scope
from decisim.core.shared import SharedState
from decisim.errors import InputError
from decisim.native import Shared, outlined, python_only, records, unchecked

MAX_CELLS = 100_000_000
_IMPASSABLE = -1.0
# Regrowth is rounded up to a multiple of this, which keeps sums of it exact: ten steps of 0.1
# give a whole unit, and equal levels compare as equal.
_QUANTUM = 2.0**-28


class Layer(SharedState):
    """Cells that start full and regrow by `regrowth` a step, up to their `capacity`.

    Cells whose capacity is NaN are impassable. Rows count from the top. Regrowth is lazy: a cell
    stores its level less all the regrowth so far, so a step costs nothing per cell.

    Args:
        capacity: A map or a 2-D array, with the most that each cell can hold.
        regrowth: What every cell regains in a step.
    """

    _sealed = True
    _state_keys = {"levels_less_regrowth": "_bases"}
    _fixed = ("rows", "columns", "regrowth")

    def __init__(self, capacity: ArrayLike, regrowth: float = 0.0) -> None:
        grid = np.asarray(capacity, dtype=float)
        if grid.ndim != 2 or not 0 < grid.size <= MAX_CELLS:
            raise InputError(f"A layer needs a 2-D grid of 1 to {MAX_CELLS:,} cells.")
        if np.ndim(regrowth) > 0:
            raise InputError("A layer's regrowth must be one number, the same for all cells.")
        if (grid < 0).any() or np.isinf(grid).any() or not 0 <= regrowth < math.inf:
            raise InputError("A layer's capacities and regrowth must be finite and not negative.")
        self.rows, self.columns = grid.shape
        self.regrowth = math.ceil(regrowth / _QUANTUM) * _QUANTUM
        self.cells = Shared(records(grid.size, capacity=float, base=float))
        self.cells["base"] = self.cells["capacity"] = np.where(grid >= 0, grid, _IMPASSABLE).ravel()
        self.has_gaps = bool(np.isnan(grid).any())
        self.clock = Clock()

    def _constants(self) -> dict[str, int]:
        return {"has_gaps": self.has_gaps}

    @unchecked
    def passable(self, row: int, column: int) -> bool:
        """Whether the cell is on the map and can be entered.

        Args:
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
        """
        if not self._contains(row, column):
            return False
        return not self.has_gaps or bool(self.cells[self._index(row, column)].capacity >= 0)

    def level(self, row: int, column: int) -> float:
        """How much the cell holds now; 0 off the map and in impassable cells.

        Args:
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
        """
        return self._level(row, column) if self.passable(row, column) else 0.0

    def take(self, row: int, column: int, amount: float) -> float:
        """Remove up to `amount`, and return what was removed.

        Args:
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
            amount: The most to remove. A negative amount adds.
        """
        level = self.level(row, column)
        taken = level if amount > level else float(amount)
        self.set_level(row, column, level - taken)
        return taken

    def set_level(self, row: int, column: int, level: float) -> None:
        """Leave this much in the cell. Anything above its capacity is lost.

        Args:
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
            level: What the cell is to hold.
        """
        if not self.passable(row, column):
            raise IndexError("this cell is off the map or impassable")
        if not level >= 0:
            raise ValueError("a cell's level cannot be negative or NaN")
        self._store_base(self._index(row, column), level - self.regrowth * self.clock.now)

    def _contains(self, row: int, column: int) -> bool:
        # A negative number becomes a huge unsigned one, so one comparison checks both ends.
        # As plain Python, `|` refuses fractions.
        return bool(
            np.uint64(np.int64(row | 0)) < np.uint64(self.rows)
            and np.uint64(np.int64(column | 0)) < np.uint64(self.columns)
        )

    def _index(self, row: int, column: int) -> Any:
        return np.uint64(row * self.columns + column)  # Unsigned, so that it needs no wrapping.

    def _level(self, row: int, column: int) -> float:
        return self._real_level(self._index(row, column), self.clock.now)

    @unchecked
    def _real_level(self, index: Any, now: float) -> float:
        cell = self.cells[index]
        return float(min(cell.capacity, cell.base + self.regrowth * now))

    @unchecked
    def _store_base(self, index: Any, base: float) -> None:
        self.cells[index].base = base

    @python_only
    def capacities(self) -> NDArray[np.float64]:
        """The capacity of every cell, with NaN where it is impassable."""
        capacity = self.cells["capacity"].reshape(self.rows, self.columns)
        return np.where(capacity == _IMPASSABLE, np.nan, capacity)

    @python_only
    def levels(self) -> NDArray[np.float64]:
        """A snapshot of the level of every cell, with NaN where it is impassable."""
        grown = self.cells["base"].reshape(self.rows, self.columns) + self.regrowth * self.clock.now
        return np.asarray(np.minimum(self.capacities(), grown))

    @property
    @python_only
    def _bases(self) -> NDArray[np.float64]:
        return np.asarray(self.cells["base"])

    def _digest_parts(self) -> Any:
        return self.rows, self.regrowth, self.cells

    def private_view(self, scope: Scope) -> "Overlay":
        return Overlay(self, scope)

    def continue_from(self, before: "Layer") -> None:
        """Keep the levels that `before` has reached, under this layer's capacity and regrowth.

        Args:
            before: The layer that this one replaces.
        """
        if not np.array_equal(np.isnan(self.capacities()), np.isnan(before.capacities())):
            raise InputError("A shift cannot change the size of a map or its impassable cells.")
        levels = np.minimum(before.levels(), self.capacities()).ravel()
        self.cells["base"] = np.nan_to_num(levels) - self.regrowth * before.clock.now


class Overlay(Layer):
    """Reads the real cells, as far as the planner's senses allow, and writes only to itself.

    Nothing is copied or cleared: an entry counts only if it bears the current decision's number,
    and a change to it only if it bears the current plan's.
    """

    _sealed = False

    def __init__(self, real: Layer, scope: Scope) -> None:
        vars(self).update(real.attributes(), _sealed=False)
        self.cells = real.cells.view(np.ndarray)  # type: ignore[assignment]
        self.cells.flags.writeable = False
        self.scope, self.clock, self.senses = scope, scope.clock, scope.senses
        self.blurred, self.still = scope.senses.limited, not scope.regrows
        # Pages of this that no plan reaches take no memory.
        self.entries = records(
            len(real.cells), decision=int, plan=int, capacity=float, first_base=float, base=float
        )
        self.errors = Chance(scope._layers)
        scope._layers += 1
        self.guessed_in = 0
        self.guessed_capacity = self.guessed_level = 0.0

    def _constants(self) -> dict[str, int]:
        return super()._constants() | {"blurred": self.blurred, "still": self.still}

    @unchecked
    def _level(self, row: int, column: int) -> float:
        entry, scope = self.entries[self._index(row, column)], self.scope
        if entry.decision != scope.decision:
            self._perceive(row, column)
        touched = entry.plan == scope.plan
        base = entry.base if touched else entry.first_base
        now = scope.decided_at if self.still and not touched else self.clock.now
        return float(min(entry.capacity, base + self.regrowth * now))

    @unchecked
    def _store_base(self, index: Any, base: float) -> None:
        self.entries[index].base, self.entries[index].plan = base, self.scope.plan

    @unchecked
    def suppose_taken(self, row: int, column: int, share: float) -> None:
        """Suppose that others took this share at the time of the decision, and it regrew since.

        A cell that this plan has already changed is left as it is.
        """
        if self.passable(row, column):
            self._level(row, column)
            entry = self.entries[self._index(row, column)]
            if entry.plan != self.scope.plan:
                held = entry.first_base + self.regrowth * self.scope.decided_at
                self._store_base(self._index(row, column), entry.first_base - share * held)

    @unchecked
    def _perceive(self, row: int, column: int) -> None:
        """Fix what the planner believes about a cell, for the rest of this decision."""
        index, scope = self._index(row, column), self.scope
        if self.blurred:
            capacity, level = self._believed(row, column)
        else:
            capacity, level = self.cells[index].capacity, self._real_level(index, scope.decided_at)
        entry = self.entries[index]
        entry.decision, entry.capacity = scope.decision, capacity
        entry.first_base = level - self.regrowth * scope.decided_at

    @outlined
    def _believed(self, row: int, column: int) -> tuple[float, float]:
        if self.senses.sees(row, column):
            return self._sense(row, column)
        self._guess_beyond_sight()
        return self.guessed_capacity, self.guessed_level

    @unchecked
    def _sense(self, row: int, column: int) -> tuple[float, float]:
        """A cell's capacity and level, both off by one error, so that neither betrays the other."""
        index, scope = self._index(row, column), self.scope
        capacity, level = self.cells[index].capacity, self._real_level(index, scope.decided_at)
        if self.senses.noise == 0:
            return capacity, level
        self.errors.restart(self.senses.noise_key, row * self.columns + column)
        error = self.errors.normal(0.0, self.senses.noise)
        return max(0.0, capacity + error), max(0.0, level + error)

    def _guess_beyond_sight(self) -> None:
        """What lies out of sight is taken to be like the average of what lies within it."""
        scope, senses = self.scope, self.senses
        if self.guessed_in == scope.decision:
            return
        count, capacities, levels = 0, 0.0, 0.0
        for row in range(senses.row - senses.sight, senses.row + senses.sight + 1):
            for column in range(senses.column - senses.sight, senses.column + senses.sight + 1):
                if self.passable(row, column):
                    capacity, level = self._sense(row, column)
                    count, capacities, levels = count + 1, capacities + capacity, levels + level
        self.guessed_in, count = scope.decision, max(count, 1)
        self.guessed_capacity, self.guessed_level = capacities / count, levels / count
