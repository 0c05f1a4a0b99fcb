"""`Bins`: lists of points in blocks of eight, which a search can test at once."""

from typing import Any

import numpy as np

from decisim.core.agents.column import Column
from decisim.core.scope import Scope
from decisim.core.shared import SharedState
from decisim.native import Compiled, address_of, python_only, resized, state_at, unchecked
from decisim.native.lanes import LANES, Circle, lanes_within

_BLOCK = 2 * LANES  # numbers
NO_BLOCK = 0  # It is always empty, so a search need not tell it from the others.


class _Points(Column):
    """Each block's values of x, and then of y."""

    def within(self, block: int, circle: Circle) -> int:
        return lanes_within(address_of(state_at(self.values, 2 * LANES * block)), circle)

    def private_view(self, scope: Scope) -> Any:
        self._views().add(view := _PrivatePoints(self, scope))
        return view


class _PrivatePoints(Compiled):
    """A block is copied whole when a plan first writes to it, so it can still be tested at once."""

    def __init__(self, real: _Points, scope: Scope) -> None:
        self.real, self.scope = real, scope
        self.values, self.copied_in = np.zeros(0), np.zeros(0, dtype=np.int64)
        self.reserve(len(real.values))

    @python_only
    def reserve(self, length: int) -> None:
        self.values = resized(self.values, length)
        self.copied_in = resized(self.copied_in, length // _BLOCK + 1)

    @unchecked
    def _is_copied(self, index: int) -> bool:
        return bool(self.copied_in[np.uint64(index // _BLOCK)] == self.scope.plan)

    @unchecked
    def get(self, index: int) -> float:
        return float(
            self.values[np.uint64(index)] if self._is_copied(index) else self.real.get(index)
        )

    @unchecked
    def set(self, index: int, value: float) -> None:
        if not self._is_copied(index):
            first, self.copied_in[np.uint64(index // _BLOCK)] = index & -_BLOCK, self.scope.plan
            for each in range(first, first + _BLOCK):
                self.values[np.uint64(each)] = self.real.get(each)
        self.values[np.uint64(index)] = value

    def within(self, block: int, circle: Circle) -> int:
        own, real = (
            state_at(self.values, _BLOCK * block),
            state_at(self.real.values, _BLOCK * block),
        )
        start = address_of(own) if self._is_copied(_BLOCK * block) else address_of(real)
        return lanes_within(start, circle)


class Bins(SharedState):
    """Each list is a chain of blocks, of which only the first may have free lanes."""

    _sealed = True
    _state_keys = {
        name: name
        for name in (
            "first",
            "following",
            "filled",
            "points",
            "members",
            "slots",
            "homes",
            "used",
            "free",
        )
    }

    def __init__(self, lists: int) -> None:
        self.first = Column(lists)  # block
        self.following, self.filled = Column(1), Column(1)  # by block
        self.points, self.members = _Points(2 * LANES, float), Column(LANES)  # by block and lane
        self.slots, self.homes = Column(0), Column(0)  # by row: its block and lane, and its list
        self.used, self.free = 1, NO_BLOCK  # how many blocks have been used, and one that is free
        for column in (self.points, self.members, self.homes):
            vars(column)["_unkept"] = ("values",)

    @python_only
    def reserve(self, rows: int) -> None:
        """At worst, each row has a block to itself. Those never used take no memory."""
        for column in (self.following, self.filled, self.slots, self.homes):
            column.reserve(rows + 1)
        self.points.reserve(2 * LANES * (rows + 1))
        self.members.reserve(LANES * (rows + 1))

    @python_only
    def holds(self, rows: int) -> bool:
        """Whether it has just these rows, each once, and all its numbers are in range."""
        blocks, slots = np.arange(self.used), self.slots.values[:rows]
        links = np.concatenate([self.first.values, self.following.values[blocks], [self.free]])
        filled, homes = self.filled.values[blocks], self.homes.values[:rows]
        return bool(
            ((links >= 0) & (links < self.used)).all()
            and np.array_equal(np.sort(links[links > 0]), blocks[1:])
            and ((filled >= 0) & (filled <= LANES)).all()
            and filled.sum() == filled[1:].sum() == rows
            and (slots % LANES < filled[slots // LANES]).all()
            and np.array_equal(self.members.values[slots], np.arange(rows))
            and ((homes >= 0) & (homes < len(self.first.values))).all()
        )

    def within(self, block: int, circle: Circle) -> int:
        return int(self.points.within(block, circle) & (1 << self.filled.get(block)) - 1)

    def insert(self, home: int, row: int, x: float, y: float) -> None:
        block = self.first.get(home)
        if block == NO_BLOCK or self.filled.get(block) == LANES:
            block, following = self._new_block(), block
            self.following.set(block, following)
            self.first.set(home, block)
        lane = self.filled.get(block)
        self.filled.set(block, lane + 1)
        self.homes.set(row, home)
        self._seat(row, block * LANES + lane)
        self.move(row, x, y)

    def move(self, row: int, x: float, y: float) -> None:
        """Within its list."""
        place = _place_of_x(self.slots.get(row))
        self.points.set(place, x)
        self.points.set(place + LANES, y)

    def is_in(self, row: int, home: int) -> bool:
        return bool(self.slots.get(row) != 0 and self.homes.get(row) == home)

    def remove(self, row: int) -> None:
        """The last of its list takes its slot. It need not be in one."""
        slot = self.slots.get(row)
        if slot == 0:
            return
        home = self.homes.get(row)
        block = self.first.get(home)
        lane = self.filled.get(block) - 1
        last = block * LANES + lane
        other, place = self.members.get(last), _place_of_x(last)
        self._seat(other, slot)
        self.move(other, self.points.get(place), self.points.get(place + LANES))
        self.slots.set(row, 0)
        self.filled.set(block, lane)
        if lane == 0:
            self.first.set(home, self.following.get(block))
            self.following.set(block, self.free)
            self.free = block

    def renumber(self, old: int, new: int) -> None:
        self._seat(new, self.slots.get(old))
        self.homes.set(new, self.homes.get(old))
        self.slots.set(old, 0)

    def _seat(self, row: int, slot: int) -> None:
        self.members.set(slot, row)
        self.slots.set(row, slot)

    def _new_block(self) -> Any:
        block = self.free
        if block == NO_BLOCK:
            block, self.used = self.used, self.used + 1
        else:
            self.free = self.following.get(block)
        return block


def _place_of_x(slot: int) -> int:
    return 2 * slot - (slot & LANES - 1)
