"""`Rows`: where the agents' states are, for the real world and for a planner."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.agents.column import Followed
from decisim.core.agents.header import row_of
from decisim.core.fields import NOBODY
from decisim.core.scope import Scope
from decisim.native import (
    Compiled,
    State,
    address_of,
    kernel,
    prefetch_at,
    python_only,
    resized,
    state_at,
    tag,
    unchecked,
    word_at,
)
from decisim.native.struct_type import WORD


class Rows(Followed):
    """The loop owns the table. If it `freezes`, others see a copy of it while the agents step."""

    _fixed = ("start", "frozen_start")

    def __init__(self, words: int, freezes: bool) -> None:
        self.words, self.freezes = words, freezes
        self.start = self.frozen_start = 0  # addresses
        self.frozen = 0  # how many rows the copy has, while it is in use
        self._table = self._copy = np.zeros((0, words), dtype=np.int64)

    def _constants(self) -> dict[str, int]:
        return {"words": self.words, "freezes": self.freezes}

    @python_only
    def attach(self, table: NDArray[np.int64]) -> None:
        self._table, self.start = table, table.ctypes.data
        if self.freezes:
            self._copy = resized(self._copy, len(table))
            self.frozen_start = self._copy.ctypes.data
        for view in vars(self).get("_followers", ()):
            view.reserve(len(table))

    def attributes(self) -> dict[str, Any]:
        return vars(Rows(self.words, self.freezes))

    def private_view(self, scope: Scope) -> "PrivateRows":
        self._views().add(view := PrivateRows(self, scope))
        return view

    def continue_from(self, before: "Rows") -> None:
        pass

    def address(self, row: int) -> int:
        """That of the state which may be changed."""
        return int(self.start + row * self.words * WORD)

    def visible(self, row: int) -> int:
        """That of the state which other agents see."""
        start = self.frozen_start if self.freezes and row < self.frozen else self.start
        return int(start + row * self.words * WORD)

    def to_read(self, row: int) -> int:
        """As `visible`, for a look that keeps and changes nothing."""
        return self.visible(row)

    def candidate(self, row: int) -> int:
        """What a search notes for a row that it may not keep. `finish` makes it an address."""
        return self.visible(row)

    def finish(self, start: int, count: int) -> None:
        pass

    def is_private(self) -> bool:
        return False

    def is_frozen(self) -> bool:
        return self.freezes and self.frozen > 0

    def listed(self, count: int) -> int:
        """How many of `count` rows other agents can see."""
        return self.frozen if self.is_frozen() else count

    def freeze(self, count: int) -> None:
        source, target = word_at(self.start), word_at(self.frozen_start)
        for row in range(count):
            for word in range(self.words):
                target[row * self.words + word] = source[row * self.words + word]
            target[row * self.words + tag.TAG] |= tag.FROZEN
        self.frozen = count

    def prefetch_own(self, row: int) -> None:
        prefetch_at(self.address(row))
        prefetch_at(self.address(row + 1) - 1)

    def prefetch(self, row: int) -> None:
        """The fields after its place, which are what its neighbours mostly read."""
        prefetch_at(self.visible(row) + min(tag.PLACE + 2, self.words - 1) * WORD)
        prefetch_at(self.visible(row) + (self.words - 1) * WORD)


class PrivateRows(Compiled):
    """A row is copied when a plan first reaches it. The planner's own state stands for its row."""

    _transient = ("real", "copies", "copied_in")

    def __init__(self, real: Rows, scope: Scope) -> None:
        self.real, self.scope, self.words = real, scope, real.words
        self.own_row, self.own_address = NOBODY, 0
        self.copies = np.zeros((len(real._table), real.words), dtype=np.int64)
        self.copied_in = np.zeros(len(self.copies), dtype=np.int64)

    def _constants(self) -> dict[str, int]:
        return {"words": self.words}

    @python_only
    def reserve(self, rows: int) -> None:
        self.copies, self.copied_in = resized(self.copies, rows), resized(self.copied_in, rows)

    def adopt(self, state: State) -> None:
        self.own_row, self.own_address = row_of(state), address_of(state)

    @kernel
    @unchecked
    def address(self, row: int) -> int:
        if row == self.own_row:
            return self.own_address
        if self.copied_in[np.uint64(row)] != self.scope.plan:
            self.copied_in[np.uint64(row)] = self.scope.plan
            for word in range(self.words):
                self.copies[np.uint64(row), word] = word_at(self.real.address(row))[word]
        return address_of(state_at(self.copies, row))

    def visible(self, row: int) -> int:
        return self.address(row)

    @unchecked
    def to_read(self, row: int) -> int:
        if row == self.own_row:
            return self.own_address
        is_copied = self.copied_in[np.uint64(row)] == self.scope.plan
        return address_of(state_at(self.copies, row)) if is_copied else self.real.address(row)

    def candidate(self, row: int) -> int:
        return row

    def finish(self, start: int, count: int) -> None:
        for place in range(count):
            word_at(start)[place] = self.address(word_at(start)[place])

    def is_private(self) -> bool:
        return True

    def is_frozen(self) -> bool:
        return False

    def listed(self, count: int) -> int:
        return count
