"""`Layer`: a grid of some resource that agents share, and a planner's private view of it."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.core.chance import Chance
from decisim.core.clock import Clock
from decisim.core.layer_rules import MAX_FORESIGHT, LayerRules, plain_grid, share
from decisim.core.scope import Scope
from decisim.core.series import SeriesValues
from decisim.core.shared import SharedState
from decisim.errors import InputError
from decisim.native import Shared, outlined, python_only, records, unchecked

_IMPASSABLE = -1.0
# Regrowth is rounded up to a multiple of this, which keeps sums of it exact: ten steps of 0.1
# give a whole unit, and equal levels compare as equal.
_QUANTUM = 2.0**-28


class Layer(SharedState):
    """Cells that hold some resource. Each step they diffuse, decay, and regrow up to `capacity`.

    Cells whose capacity is NaN are impassable. Rows count from the top.

    Args:
        capacity: The most that each cell can hold: a map, a 2-D array, a `Series` or a 3-D array
            with a map for each step. A number will do if another argument is a map. `math.inf`
            sets no limit.
        regrowth: What a cell regains in a step: a number, or any of those.
        start: The first levels, as a number or a map. By default cells are full, or empty if they
            have no limit.
        diffusion: The share of its level that a cell hands out each step, an eighth to each
            neighbour. It keeps the eighths of neighbours that are impassable or off the map.
        decay: The share of its level that a cell loses each step.
        wrap: Whether diffusion passes from each edge of the map to the opposite one.
        foresight: For how many steps ahead planners work out diffusion. After that, the cells
            of their plans only decay and regrow.
    """

    # This class is the plain layer, with fixed capacities and one regrowth number. A cell stores
    # its level less all the regrowth so far, so a step costs nothing per cell. With any other
    # arguments, the object takes a class from `changing_layer.py`.

    _sealed = True
    _state_keys = {"levels_less_regrowth": "_bases"}
    _fixed: ClassVar[tuple[str, ...]] = (
        *("rows", "columns", "capacity", "regrowth"),
        *("diffusion", "decay", "wrap", "foresight"),
    )
    _endings: Sequence[tuple[int, str]] = ()  # as `LayerRules.endings` gives them

    def __init__(
        self,
        capacity: ArrayLike | SeriesValues,
        regrowth: ArrayLike | SeriesValues = 0.0,
        *,
        start: ArrayLike | None = None,
        diffusion: float = 0.0,
        decay: float = 0.0,
        wrap: bool = False,
        foresight: int = 20,
    ) -> None:
        diffusion, decay = share(diffusion, "diffusion"), share(decay, "decay")
        if not (isinstance(foresight, int | np.integer) and 0 <= foresight <= MAX_FORESIGHT):
            raise InputError(
                f"A layer's foresight must be a whole number from 0 to {MAX_FORESIGHT}, "
                f"not {foresight!r}."
            )
        self.clock = Clock()
        grid = plain_grid(capacity, regrowth)
        if grid is not None and start is None and not (diffusion or decay):
            self._fill(grid, grid, cast(float, regrowth))
            return
        rules = LayerRules(capacity, regrowth, start, diffusion, decay)
        grid = rules.first_capacities()
        if rules.is_plain():
            self._fill(grid, rules.first_levels(grid), rules.one_regrowth())
            return
        self._fill(grid, rules.first_levels(grid), None)
        if type(self) is not Layer:
            raise InputError(
                f"{type(self).__name__} is a subclass of ds.Layer, so it can only have fixed "
                "capacities and one regrowth number. Keep a ds.Layer in a ds.Compiled part instead."
            )
        from decisim.core.changing_layer import EagerLayer, LazyLayer  # They subclass this.

        self.__class__ = LazyLayer if rules.is_lazy() else EagerLayer
        cast(LazyLayer, self)._follow(rules, bool(wrap), int(foresight))

    @python_only
    def _fill(
        self, capacities: NDArray[np.float64], levels: NDArray[np.float64], regrowth: float | None
    ) -> None:
        """Both grids have NaN in impassable cells. Only a plain layer has a `regrowth`."""
        self.rows, self.columns = capacities.shape
        self.cells = Shared(records(capacities.size, capacity=float, base=float))
        self.cells["capacity"] = np.fmax(capacities, _IMPASSABLE).ravel()
        self.cells["base"] = np.fmax(levels, _IMPASSABLE).ravel()
        self.has_gaps = bool(np.isnan(capacities).any())
        if regrowth is not None:
            self.regrowth = math.ceil(regrowth / _QUANTUM) * _QUANTUM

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

    def add(self, row: int, column: int, amount: float) -> float:
        """Put in up to `amount`, as far as the capacity allows, and return what was put in.

        Args:
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
            amount: The most to put in.
        """
        if not amount >= 0:
            raise ValueError("`add` needs an amount of 0 or more. To remove some, use `take`")
        level = self.level(row, column)
        self.set_level(row, column, level + amount)
        return min(float(amount), self._capacity(self._index(row, column)) - level)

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
        self._store_level(self._index(row, column), float(level))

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

    def _capacity(self, index: Any) -> float:
        return self._real_capacity(index, self.clock.now)

    @unchecked
    def _real_capacity(self, index: Any, now: float) -> float:
        return float(self.cells[index].capacity)

    @unchecked
    def _store_level(self, index: Any, level: float) -> None:
        self.cells[index].base = level - self.regrowth * self.clock.now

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

    @python_only
    def highest_level(self) -> float:
        """The top of a colour scale: the highest capacity, or level where there is no limit."""
        capacities = self.capacities()
        return float(np.nanmax(np.where(np.isinf(capacities), self.levels(), capacities)))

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
        self.clock.now = before.clock.now
        if not np.array_equal(np.isnan(self.capacities()), np.isnan(before.capacities())):
            raise InputError("A shift cannot change the size of a map or its impassable cells.")
        self._store_levels(np.nan_to_num(np.minimum(before.levels(), self.capacities()).ravel()))

    @python_only
    def _store_levels(self, levels: NDArray[np.float64]) -> None:
        self.cells["base"] = levels - self.regrowth * self.clock.now


class Overlay(Layer):
    """Reads the real cells, as far as the planner's senses allow, and writes only to itself.

    Nothing is copied or cleared: an entry counts only if it bears the current decision's number,
    and a change to it only if it bears the current plan's.
    """

    _sealed = False
    _entry_fields: ClassVar[dict[str, type]] = {"first_base": float, "base": float}

    def __init__(self, real: Layer, scope: Scope) -> None:
        vars(self).update(real.attributes(), _sealed=False)
        self.cells = real.cells.view(np.ndarray)  # type: ignore[assignment]
        self.cells.flags.writeable = False
        self.scope, self.clock, self.senses = scope, scope.clock, scope.senses
        self.blurred, self.still = scope.senses.limited, not scope.regrows
        # Pages of this that no plan reaches take no memory.
        self.entries = records(
            len(real.cells), decision=int, plan=int, capacity=float, **self._entry_fields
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
    def _capacity(self, index: Any) -> float:
        return float(self.entries[index].capacity)

    @unchecked
    def _store_level(self, index: Any, level: float) -> None:
        entry = self.entries[index]
        entry.base, entry.plan = level - self.regrowth * self.clock.now, self.scope.plan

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
                entry.base, entry.plan = entry.first_base - share * held, self.scope.plan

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
        capacity = self._real_capacity(index, scope.decided_at)
        level = self._real_level(index, scope.decided_at)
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
