"""Memory for searches. Nothing lasts in it, so read-only code and planners share the real one."""

from typing import Any, Self

import numpy as np

from decisim.core.agents.rows import Rows
from decisim.core.chance import scramble
from decisim.core.fields import NOBODY
from decisim.core.scope import Scope
from decisim.core.shared import SharedState
from decisim.native import (
    kernel,
    outlined,
    python_only,
    resized,
    scale_down,
    tag,
    unchecked,
    word_at,
)
from decisim.native.struct_type import WORD

_FULL_LISTS = 8  # that may be in use at once. Pages that no list reaches take no memory.


class Scratch(SharedState):
    _transient = ("rows", "marks", "slots")
    _scratch = ("is_indexed", "top")
    _fixed, _unkept = ("end",), ("marks", "slots")

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.top = self.end = 0  # addresses in the stack of lists
        self._stack = np.zeros(0, dtype=np.int64)
        self.marks = np.zeros(0, dtype=bool)  # the rows that a search has seen, until it ends
        self.slots, self.is_indexed = np.zeros(0, dtype=np.int32), False  # rows, hashed by id

    @python_only
    def reserve(self, rows: int) -> None:
        if _FULL_LISTS * (rows + 1) > len(self._stack):
            self._stack = np.empty(_FULL_LISTS * (rows + 1), dtype=np.int64)
            self.marks = resized(self.marks, rows)
            self.slots = np.zeros(2 << rows.bit_length(), dtype=np.int32)
        self.top, self.is_indexed = self._stack.ctypes.data, False
        self.end = self.top + self._stack.nbytes

    def attributes(self) -> dict[str, Any]:
        return vars(Scratch(self.rows))

    def private_view(self, scope: Scope) -> Self:
        return self

    def continue_from(self, before: Self) -> None:
        pass

    def open_list(self, most: int) -> Any:
        """Where a search writes up to `most` candidates, and one more that it does not keep."""
        if self.top + WORD * (most + 1) > self.end:
            raise MemoryError("too many long lists of agents are in use at once")
        return word_at(self.top)

    @kernel
    @unchecked
    def row_with(self, number: int, count: int) -> int:
        """Which of the first `count` real rows has this id, or `NOBODY`."""
        if number < count and self._id(number) == number:  # as it is until someone dies
            return number
        if not self.is_indexed:
            self._index(count)
        slot = self._first_slot(number)
        while self.slots[slot] != 0 and self._id(self.slots[slot] - 1) != number:
            slot = (slot + 1) & (len(self.slots) - 1)
        return int(self.slots[slot] + NOBODY)

    @outlined
    @unchecked
    def _index(self, count: int) -> None:
        for slot in range(len(self.slots)):
            self.slots[slot] = 0
        for row in range(count):
            slot = self._first_slot(self._id(row))
            while self.slots[slot] != 0:
                slot = (slot + 1) & (len(self.slots) - 1)
            self.slots[slot] = row + 1
        self.is_indexed = True

    def _id(self, row: int) -> int:
        return int(word_at(self.rows.address(row))[tag.ID])

    def _first_slot(self, number: int) -> int:
        return scale_down(scramble(np.uint64(number)), len(self.slots))
