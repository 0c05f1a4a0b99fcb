"""A planner's private views of the layers in `changing_layer.py`."""

from typing import Any

import numpy as np

from decisim.core.changing_layer import LazyLayer
from decisim.core.layer import Overlay
from decisim.core.scope import Scope
from decisim.native import outlined, records, unchecked

MAX_FORECAST_CELLS = 250_000
_TOO_MANY_CELLS = (
    f"a decision's plans depend on over {MAX_FORECAST_CELLS:,} cells of a diffusing layer. Read "
    "fewer cells in a step, or lower the layer's `foresight`"
)
_NO_CELL = 0  # The slot of what is impassable or off the map. Its level is always 0.


class LocalOverlay(Overlay, LazyLayer):
    """Each cell changes by itself, from the level that was perceived or that the plan left.

    Its regrowth and the changes in its capacity are those of the real cell `like`. That is the
    cell itself or, if it is out of sight, the nearest one in sight.
    """

    _entry_fields = {"like": np.uint64, "first_level": float, "level": float, "written_at": int}

    def __init__(self, real: LazyLayer, scope: Scope) -> None:
        super().__init__(real, scope)
        self.written_at = real.written_at.view(np.ndarray)  # type: ignore[assignment]
        self.written_at.flags.writeable = False
        for name in ("lines", "neighbours"):  # Only the real layer is swept.
            vars(self).pop(name, None)

    @unchecked
    def _entry(self, row: int, column: int) -> Any:
        entry = self.entries[self._index(row, column)]
        if entry.decision != self.scope.decision:
            self._perceive(row, column)
        return entry

    @unchecked
    def _perceive(self, row: int, column: int) -> None:
        index, scope, senses = self._index(row, column), self.scope, self.senses
        entry = self.entries[index]
        entry.decision, entry.like = scope.decision, index
        if not self.blurred:
            entry.capacity = self._real_capacity(index, scope.decided_at)
            entry.first_level = self._real_level(index, scope.decided_at)
            return
        entry.capacity, entry.first_level = self._believed(row, column)
        if not senses.sees(row, column):
            row = min(max(row, senses.row - senses.sight), senses.row + senses.sight)
            column = min(max(column, senses.column - senses.sight), senses.column + senses.sight)
            if self.passable(row, column):
                entry.like = self._index(row, column)
            elif self.passable(senses.row, senses.column):
                entry.like = self._index(senses.row, senses.column)

    @unchecked
    def _level(self, row: int, column: int) -> float:
        entry, scope = self._entry(row, column), self.scope
        if entry.plan == scope.plan:
            return self._carried(entry, entry.level, entry.written_at)
        if self.still:
            return float(entry.first_level)
        return self._carried(entry, entry.first_level, int(scope.decided_at))

    def _carried(self, entry: Any, level: float, since: int) -> float:
        """What a level that the cell had at step `since` has become by now, without diffusion."""
        now = int(self.clock.now)
        if self.lazy:
            return float(min(entry.capacity, self._grown(entry.like, level, since, now)))
        for step in range(since + 1, now + 1):
            level = self._regrown(entry, level, step)
        return float(level)

    def _regrown(self, entry: Any, level: float, step: int) -> float:
        regrowth = self.growth.at(self.growth.period(step), entry.like)
        return self._stepped(level, regrowth, self._capacity_at(entry, step))

    def _capacity_at(self, entry: Any, step: int) -> float:
        if not self.limits.varies:
            return float(entry.capacity)
        error = entry.capacity - self._real_capacity(entry.like, self.scope.decided_at)
        return float(max(0.0, self._real_capacity(entry.like, float(step)) + error))

    @unchecked
    def _capacity(self, index: Any) -> float:
        return self._capacity_at(self.entries[index], int(self.clock.now))

    @unchecked
    def _store_level(self, index: Any, level: float) -> None:
        self._remember(index, level)

    @unchecked
    def _remember(self, index: Any, level: float) -> None:
        entry = self.entries[index]
        if entry.decision != self.scope.decision:
            row, column = divmod(int(np.int64(index)), self.columns)
            self._perceive(row, column)
        entry.level = min(level, self._capacity(index))
        entry.plan, entry.written_at = self.scope.plan, int(self.clock.now)

    def suppose_taken(self, row: int, column: int, share: float) -> None:
        """As in a plain layer. The loss is taken to have stayed in this cell until now."""
        if self.passable(row, column) and self._entry(row, column).plan != self.scope.plan:
            entry, then = self._entry(row, column), int(self.scope.decided_at)
            level = self._carried(entry, entry.first_level * (1 - share), then)
            if not self.still:
                level += self._level(row, column) - self._carried(entry, entry.first_level, then)
            self._store_level(self._index(row, column), max(0.0, level))


class DiffusingOverlay(LocalOverlay):
    """Works out a level from the nine around it a step earlier, and so on back to the decision.

    Each cell that a decision needs gets a slot, and `points[depth, slot]` keeps its level `depth`
    steps on. Changes spread by one cell a step. What they cannot have reached is a `forecast`,
    which all plans of the decision share.
    """

    _entry_fields = LocalOverlay._entry_fields | {"slot": int, "slot_decision": int}

    def __init__(self, real: LazyLayer, scope: Scope) -> None:
        super().__init__(real, scope)
        count = 1 + min(len(real.cells), MAX_FORECAST_CELLS)
        self.slots = records(count, row=int, column=int, neighbours=int)  # −1 until it is linked
        self.links = np.zeros((count, 9), dtype=np.uint32)  # to the slots around each, and its own
        self.points = records(
            (real.foresight + 1, count), plan=int, level=float, decision=int, forecast=float
        )
        self.stack = records(9 * real.foresight + 1, depth=np.uint64, slot=np.uint64)
        self.slot_count = self.counted_in = 0
        # At any depth, the changes of plan `changed_in` lie within `radius` + depth of this cell.
        self.changed_in = self.centre_row = self.centre_column = self.radius = 0

    @unchecked
    def _level(self, row: int, column: int) -> float:
        entry, start = self._entry(row, column), int(self.scope.decided_at)
        depth = min(int(self.clock.now) - start, self.foresight)
        if entry.plan == self.scope.plan and entry.written_at >= start + depth:
            return self._carried(entry, entry.level, entry.written_at)
        return self._carried(entry, self._level_at(depth, self._slot(row, column)), start + depth)

    @outlined
    @unchecked
    def _store_level(self, index: Any, level: float) -> None:
        self._remember(index, level)
        depth = int(self.clock.now - self.scope.decided_at)
        if depth > self.foresight:
            return
        row, column = divmod(int(np.int64(index)), self.columns)
        point = self.points[depth, self._slot(row, column)]
        point.plan, point.level = self.scope.plan, self.entries[index].level
        if self.changed_in != self.scope.plan:
            self.changed_in, self.radius = self.scope.plan, -depth
            self.centre_row, self.centre_column = row, column
        self.radius = max(self.radius, self._distance(row, column) - depth)

    def _distance(self, row: int, column: int) -> int:
        down, across = abs(row - self.centre_row), abs(column - self.centre_column)
        if self.wrap:
            down, across = min(down, self.rows - down), min(across, self.columns - across)
        return max(down, across)

    @outlined
    @unchecked
    def _slot(self, row: int, column: int) -> int:
        entry, decision = self._entry(row, column), self.scope.decision
        if entry.slot_decision != decision:
            if self.counted_in != decision:
                self.counted_in, self.slot_count = decision, 1
            if self.slot_count == len(self.slots):
                raise ValueError(_TOO_MANY_CELLS)
            entry.slot_decision, entry.slot = decision, self.slot_count
            self.slot_count += 1
            cell, first = self.slots[entry.slot], self.points[0, entry.slot]
            cell.row, cell.column, cell.neighbours = row, column, -1
            first.decision, first.forecast = decision, entry.first_level
        return int(entry.slot)

    @outlined
    @unchecked
    def _link(self, slot: Any) -> None:
        cell, count = self.slots[slot], 0
        for number in range(9):
            other = self._neighbour(cell.row, cell.column, number)
            self.links[slot, number] = _NO_CELL
            if other >= 0:
                self.links[slot, number] = self._slot(other // self.columns, other % self.columns)
                count += 1
        cell.neighbours = count - 1

    @unchecked
    def _is_reached(self, depth: Any, slot: Any) -> bool:
        """Whether the plan's changes may have spread to this cell."""
        if self.changed_in != self.scope.plan:
            return False
        cell = self.slots[slot]
        return bool(self._distance(cell.row, cell.column) <= self.radius + np.int64(depth))

    @unchecked
    def _is_known(self, depth: Any, slot: Any) -> bool:
        """If so, the point's `level` holds for this plan."""
        point, scope = self.points[depth, slot], self.scope
        if point.plan == scope.plan or slot == _NO_CELL:
            return True
        if point.decision != scope.decision or (depth > 0 and self._is_reached(depth, slot)):
            return False
        point.plan, point.level = scope.plan, point.forecast
        return True

    @outlined
    @unchecked
    def _level_at(self, last_depth: int, last_slot: int) -> float:
        """A point waits on the stack until the nine points before it are known."""
        self.stack[0].depth, self.stack[0].slot, waiting = last_depth, last_slot, 1
        while waiting > 0:
            top = self.stack[np.uint64(waiting - 1)]
            depth, slot, height = top.depth, top.slot, waiting
            if self._is_known(depth, slot):
                waiting -= 1
                continue
            if self.slots[slot].neighbours < 0:
                self._link(slot)
            before, around = depth - np.uint64(1), 0.0
            for number in range(9):
                other = self.links[slot, number]
                if not self._is_known(before, other):
                    pushed = self.stack[np.uint64(waiting)]
                    pushed.depth, pushed.slot, waiting = before, other, waiting + 1
                elif number != 4:
                    around += self.points[before, other].level
            if waiting == height:
                self._work_out(depth, slot, around)
                waiting -= 1
        return float(self.points[last_depth, last_slot].level)

    @unchecked
    def _work_out(self, depth: Any, slot: Any, around: float) -> None:
        cell, point, scope = self.slots[slot], self.points[depth, slot], self.scope
        entry = self.entries[self._index(cell.row, cell.column)]
        level = self.points[depth - np.uint64(1), slot].level
        level = self._diffused(level, around, cell.neighbours)
        point.level = self._regrown(entry, level, int(scope.decided_at) + int(np.int64(depth)))
        point.plan = scope.plan
        if not self._is_reached(depth, slot):
            point.decision, point.forecast = scope.decision, point.level
