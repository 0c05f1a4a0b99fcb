"""Layers that do more than regrow by one number. `Layer` picks the class from its arguments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.layer import Layer, Overlay
from decisim.core.layer_rules import LayerRules
from decisim.core.schedule import Schedule
from decisim.core.scope import Scope
from decisim.native import Shared, outlined, python_only, unchecked

# Decay would never reach 0, and would end among the denormal numbers, whose arithmetic is slow.
_NEGLIGIBLE = 1e-200
_REGROWTH_BITS = 36


def _rounded_up(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """With spare bits, sums of regrowth are exact, and ten steps of 0.1 give a whole unit."""
    fraction, exponent = np.frexp(np.nan_to_num(values, posinf=0, neginf=0))
    return np.asarray(np.ldexp(np.ceil(fraction * 2.0**_REGROWTH_BITS), exponent - _REGROWTH_BITS))


class LazyLayer(Layer):
    """A cell stores the level that was last left in it, and when. A step costs nothing per cell."""

    _state_keys = {"written_at": "written_at"}
    _fixed = (*Layer._fixed, "retained")

    @python_only
    def _follow(self, rules: LayerRules, wrap: bool, foresight: int) -> None:
        self.lazy, self._endings = rules.is_lazy(), rules.endings()
        self.diffusion, self.decay, self.retained = rules.diffusion, rules.decay, 1 - rules.decay
        self.wrap, self.foresight = wrap, foresight
        growth, limits = rules.regrowth, rules.capacity
        values, scale = _rounded_up(growth.values), _rounded_up(growth.scale)
        self.growth = Schedule(values, scale, growth.every, growth.repeat, summed=self.lazy)
        # Capacities that never change are in `cells`, beside the levels.
        values, scale = (limits.values, limits.scale) if len(limits) > 1 else np.ones((2, 1))
        self.limits = Schedule(
            np.nan_to_num(values), np.nan_to_num(scale), limits.every, limits.repeat
        )
        self.written_at = Shared(np.zeros(len(self.cells) if self.lazy else 1, dtype=np.int64))
        self.cells["base"] = np.maximum(self.cells["base"], 0)

    def _constants(self) -> dict[str, int]:
        return super()._constants() | {"lazy": self.lazy}

    @unchecked
    def _real_capacity(self, index: Any, now: float) -> float:
        if self.limits.varies:
            return float(self.limits.at(self.limits.period(int(now)), index))
        return float(self.cells[index].capacity)

    @unchecked
    def _real_level(self, index: Any, now: float) -> float:
        cell = self.cells[index]
        if not self.lazy:
            return float(cell.base)
        level = self._grown(index, cell.base, self.written_at[index], int(now))
        return float(min(cell.capacity, level))

    @unchecked
    def _grown(self, index: Any, level: Any, since: Any, step: int) -> Any:
        """What `level` becomes, capacity aside. In plain Python it also takes arrays of cells."""
        if self.retained == 1:
            return level + self.growth.total(index, since, step)
        left = self.retained ** (1.0 * (step - since))
        return level * left + self.growth.at(0, index) * ((1 - left) / (1 - self.retained))

    def _diffused(self, level: float, around: float, neighbours: int) -> float:
        """`around` is the sum of the levels of the passable `neighbours`."""
        return level + self.diffusion / 8 * (around - neighbours * level)

    def _stepped(self, level: float, regrowth: float, capacity: float) -> float:
        level = level * self.retained + regrowth
        level = level if level < capacity else capacity
        return level if level > _NEGLIGIBLE else 0.0

    @unchecked
    def _neighbour(self, row: int, column: int, number: int) -> int:
        """The index of one of the nine cells from the top left of this one, or −1."""
        row, column = row + number // 3 - 1, column + number % 3 - 1
        if self.wrap:
            row, column = row % self.rows, column % self.columns
        return row * self.columns + column if self.passable(row, column) else -1

    @unchecked
    def _store_level(self, index: Any, level: float) -> None:
        self.cells[index].base = min(level, self._capacity(index))
        if self.lazy:
            self.written_at[index] = int(self.clock.now)

    def _store_levels(self, levels: NDArray[np.float64]) -> None:
        self.cells["base"], self.written_at[:] = levels, int(self.clock.now)

    def capacities(self) -> NDArray[np.float64]:
        """The capacity of every cell now, with NaN where it is impassable."""
        first = super().capacities()
        if not self.limits.varies:
            return first
        now = self.limits.at(self.limits.period(int(self.clock.now)), slice(None))
        return np.where(np.isnan(first), np.nan, np.resize(now, first.shape))

    def levels(self) -> NDArray[np.float64]:
        """A snapshot of the level of every cell, with NaN where it is impassable."""
        levels = self._bases
        if self.lazy:
            since = np.asarray(self.written_at)
            levels = self._grown(np.arange(len(levels)), levels, since, int(self.clock.now))
        return np.asarray(np.minimum(self.capacities(), levels.reshape(self.rows, self.columns)))

    def highest_level(self) -> float:
        if self.limits.varies:
            return float((self.limits.values.max(axis=0) * self.limits.scale).max())
        return super().highest_level()

    def _digest_parts(self) -> Any:
        rules = self.growth, self.limits, self.diffusion, self.decay, self.wrap, self.foresight
        return self.rows, rules, self.cells, self.written_at

    def private_view(self, scope: Scope) -> Overlay:
        from decisim.core.layer_forecast import DiffusingOverlay, LocalOverlay  # Subclasses.

        diffuses = self.diffusion > 0 and scope.regrows
        return (DiffusingOverlay if diffuses else LocalOverlay)(self, scope)


class EagerLayer(LazyLayer):
    """No formula skips steps, so `advance` updates every cell. All were written at one step."""

    _scratch = ("lines",)

    def _follow(self, rules: LayerRules, wrap: bool, foresight: int) -> None:
        super()._follow(rules, wrap, foresight)
        # The last step's levels in three rows and in the top one, with a margin at each end.
        self.lines = np.zeros((4, self.columns + 2))
        is_open = np.pad(~rules.gaps, 1, "wrap" if wrap else "constant").view(np.uint8)
        across = is_open[:, :-2] + is_open[:, 1:-1] + is_open[:, 2:]
        self.neighbours = (across[:-2] + across[1:-1] + across[2:] - is_open[1:-1, 1:-1]).ravel()

    @unchecked
    def _level(self, row: int, column: int) -> float:
        if self.clock.now > self.written_at[0]:
            return self._next_level(row, column)
        return float(self.cells[self._index(row, column)].base)

    @outlined
    @unchecked
    def _next_level(self, row: int, column: int) -> float:
        """For code that moves the clock on by one step, to look without changing anything."""
        index, around = self._index(row, column), 0.0
        for number in range(9):
            other = self._neighbour(row, column, number)
            if number != 4 and other >= 0:
                around += self.cells[other].base
        level = self._diffused(self.cells[index].base, around, self.neighbours[index])
        regrowth = self.growth.at(self.growth.period(int(self.clock.now)), index)
        return float(self._stepped(level, regrowth, self._capacity(index)))

    @unchecked
    def advance(self) -> None:
        """Bring every cell up to the clock."""
        while self.written_at[0] < self.clock.now:
            self.written_at[0] += 1
            self._sweep(self.written_at[0])

    @unchecked
    def _sweep(self, step: int) -> None:
        growing, limiting = self.growth.period(step), self.limits.period(step)
        for row in range(-1, 1):
            self._copy_row(row, (row + 3) % 3)
        self._copy_row(self.rows, 3)
        one, two = np.uint64(1), np.uint64(2)
        for row in range(self.rows):
            last = row == self.rows - 1
            if not last:
                self._copy_row(row + 1, (row + 1) % 3)
            above, here = self.lines[(row + 2) % 3], self.lines[row % 3]
            below = self.lines[3 if last else (row + 1) % 3]
            for column in range(self.columns):
                left, index = np.uint64(column), self._index(row, column)
                # Planners add in the same order, and so get the same last digits.
                around = above[left] + above[left + one] + above[left + two]
                around = around + here[left] + here[left + two]
                around = around + below[left] + below[left + one] + below[left + two]
                level = self._diffused(here[left + one], around, self.neighbours[index])
                capacity = self.cells[index].capacity  # It is negative in an impassable cell.
                if self.limits.varies and capacity >= 0:
                    capacity = self.limits.at(limiting, index)
                regrowth = self.growth.at(growing, index)
                self.cells[index].base = self._stepped(level, regrowth, capacity)

    @outlined
    @unchecked
    def _copy_row(self, row: int, place: int) -> None:
        line, present = self.lines[place], self.wrap or 0 <= row < self.rows
        row %= self.rows
        for column in range(self.columns):
            level = self.cells[self._index(row, column)].base
            line[np.uint64(column + 1)] = level if present else 0.0
        if self.wrap:
            line[0], line[self.columns + 1] = line[self.columns], line[1]
