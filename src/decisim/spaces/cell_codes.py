"""`CellCodes`: a copy of one field by cell, in which a search counts eight cells at a time.

It is kept only for a field that no step can change, such as a colour, so it need only follow moves.
"""

import numpy as np

from decisim.core.agents.column import Column, PrivateColumn
from decisim.core.fields import Integer
from decisim.core.scope import Scope
from decisim.core.shared import SharedState
from decisim.native import State, bytes_at, modular, python_only, raw_fields

MOST_VALUES = 127  # A code leaves its byte's top bit clear, and 0 is an empty cell.
_NO_WORD = -2
_ONES, _LOW_BITS = np.uint64(0x0101010101010101), np.uint64(0x7F7F7F7F7F7F7F7F)


class _Bytes(Column):
    """Its entries are words, so that a planner's view copies eight cells at a time."""

    def eight(self, first: int) -> np.uint64:
        return bytes_at(self.values, first)

    def private_view(self, scope: Scope) -> "_PrivateBytes":
        self._views().add(view := _PrivateBytes(self, scope))
        return view


class _PrivateBytes(PrivateColumn):
    @modular
    def eight(self, first: int) -> np.uint64:
        low, high = np.uint64(self.get(first >> 3)), np.uint64(self.get((first >> 3) + 1))
        shift = np.uint64(8 * (first & 7))
        return low >> shift | high << np.uint64(1) << np.uint64(63) - shift


class CellCodes(SharedState):
    """A cell is known by the head of its list. Byte 0 takes the writes for agents in no list."""

    _sealed = True

    def __init__(self) -> None:
        self.bytes = _Bytes(0, np.int64)
        self.word, self.below = _NO_WORD, 0  # A code is the value in this word, less `below`.
        self.is_complete = False

    @python_only
    def copy_field(self, word: int, field: Integer, heads: int) -> None:
        self.bytes.reserve(heads // 8 + 2)
        for name, value in ("word", word), ("below", int(field.low) - 1), ("is_complete", False):
            self._store(name, value, assigned=False)

    @python_only
    def distrust(self) -> None:
        """Python may have changed any field."""
        self._store("is_complete", False, assigned=False)

    def _assigned_numbers(self) -> list[str]:
        return []

    def is_in_use(self) -> bool:
        return self.word != _NO_WORD

    def note(self, head: int, state: State) -> None:
        if self.is_in_use():
            self._set(head, (raw_fields(state)[self.word] - self.below) & MOST_VALUES)

    def clear(self, head: int) -> None:
        if self.is_in_use():
            self._set(head, 0)

    def clear_all(self) -> None:
        for word in range(len(self.bytes.values)):
            self.bytes.set(word, 0)

    def _set(self, head: int, code: int) -> None:
        shift, word = 8 * (head & 7), self.bytes.get(head >> 3)
        self.bytes.set(head >> 3, word & ~(MOST_VALUES << shift) | code << shift)

    def code_of(self, word: int, value: float) -> int:
        """0 if the codes cannot answer for this value in this word."""
        is_known = self.is_complete and word == self.word
        if is_known and self.below < value <= self.below + MOST_VALUES and value == int(value):
            return int(value) - self.below
        return 0

    @modular
    def count(self, first: int, width: int, code: int) -> int:
        """How many of 1 to 8 neighbouring cells have the code."""
        differences = self.bytes.eight(first) ^ np.uint64(code) * _ONES
        alike = ~(differences + _LOW_BITS) >> np.uint64(7) & _ONES
        return int(np.int64((alike << np.uint64(64 - 8 * width)) * _ONES >> np.uint64(56)))
