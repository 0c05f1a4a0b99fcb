"""`Roster`: finds agents by kind and by id, and hands them out with their named fields."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from decisim.core.agents.column import Column
from decisim.core.agents.header import row_of
from decisim.core.agents.rows import Rows
from decisim.core.agents.scratch import Scratch
from decisim.core.chance import Chance
from decisim.core.fields import NOBODY, StateSpace
from decisim.core.shared import SharedState
from decisim.native import (
    State,
    as_agent,
    as_agents,
    kernel,
    kind_example,
    kind_mask,
    outlined,
    python_only,
    tag,
    takes_lists,
    word_at,
)
from decisim.native.agents import ANY_KIND

_BLIND_TRIES = 16


class Counts(SharedState):
    """The numbers that the loop reads and writes too. It has one type for all worlds."""

    _sealed = True
    _state_keys = {name: name for name in ("rows", "next_id", "old_rows", "alive", "awaited")}

    def __init__(self, kinds: int = 1) -> None:
        self.rows = self.next_id = 0  # The removed keep their rows until the end of the tick.
        self.old_rows = 0  # those that were there when the tick began
        self.capacity = 0
        self.is_short = False  # of rows or links, so that Python must allocate before the next turn
        self.alive, self.awaited = Column(kinds, np.int64), Column(kinds, np.int64)  # by kind
        self.parents = Column(0)  # the row of each new row's parent

    def _assigned_numbers(self) -> list[str]:
        return [name for name in super()._assigned_numbers() if name in self._state_keys]


class Roster(SharedState):
    """For each class that names kinds, it has a mask of those and an example of their fields."""

    _sealed = True
    _state_keys = {"counts": "counts"}

    def __init__(self, kinds: Mapping[type, StateSpace], common: StateSpace, freezes: bool) -> None:
        self.kinds, self.has_header = len(kinds), common.header is not None
        self.counts = Counts(self.kinds)
        self.rows = Rows(common.words, freezes)
        self.scratch = Scratch(self.rows)
        classes = {base for cls in kinds for base in cls.__mro__ if hasattr(base, "_lender")}
        named = {cls.__name__: cls for cls in classes} | {ANY_KIND: object}
        self._masks = {}
        for name, cls in sorted(named.items()):
            members = [number for number, each in enumerate(kinds) if issubclass(each, cls)]
            space = list(kinds.values())[members[0]] if len(members) == 1 else common
            self._masks[f"mask_{name}"] = sum(1 << number for number in members)
            setattr(self, f"like_{name}", space.state_class())
        vars(self).update(self._masks)

    def _constants(self) -> dict[str, int]:
        return {"kinds": self.kinds, "has_header": self.has_header} | self._masks

    @python_only
    def attach(self, table: Any) -> None:
        self.rows.attach(table)
        self.scratch.reserve(len(table))
        self.counts.parents.reserve(len(table))
        self.counts.capacity = len(table)

    def at(self, row: int) -> State:
        """The state that may be changed, with the fields that all kinds share."""
        return as_agent(self.rows.address(row), kind_example(self, None))

    def is_of(self, row: int, mask: int) -> bool:
        """Whether the agent is alive, and of one of these kinds."""
        word = word_at(self.rows.to_read(row))[tag.TAG]
        return bool(mask >> (word >> tag.KIND_SHIFT & tag.BYTE) & ~word & tag.REMOVED)

    def open_list(self) -> Any:
        return self.scratch.open_list(self.counts.rows)

    def close_list(self, count: int) -> int:
        self.rows.finish(self.scratch.top, count)
        return count

    @takes_lists
    def listed(self, count: int, kind: Any) -> Any:
        """The agents that a search has just found."""
        return as_agents(self.scratch, count, kind_example(self, kind))

    @takes_lists
    def everyone(self, kind: Any) -> Any:
        return self.listed(self._find_all(kind_mask(self, kind)), kind)

    @kernel
    def _find_all(self, mask: int) -> int:
        if self.counts.rows < 0:  # Where agents do not meet, only measures may list them.
            raise ValueError(tag.NEEDS_MEETING)
        found, count = self.open_list(), 0
        for row in range(self.rows.listed(self.counts.rows)):
            found[count] = self.rows.candidate(row)
            count += not self.has_header or self.is_of(row, mask)
        return self.close_list(count)

    def count(self, kind: Any) -> int:
        if not self.has_header:
            return len(self.everyone(kind))
        total = 0
        for number in range(self.kinds):
            total += self.counts.alive.get(number) * (kind_mask(self, kind) >> number & 1)
        return total

    def with_id(self, number: int, kind: Any) -> Any:
        self.require_header()
        counts, row = self.counts, NOBODY
        first_new = counts.next_id - (counts.rows - counts.old_rows)
        if first_new <= number < counts.next_id:
            row = counts.old_rows + number - first_new
        elif 0 <= number < first_new:
            row = self.scratch.row_with(number, counts.old_rows)
        if row == NOBODY or not self.is_of(row, kind_mask(self, kind)):
            return None
        return as_agent(self.rows.visible(row), kind_example(self, kind))

    def random_other(self, state: State, chance: Chance, kind: Any) -> Any:
        self.require_header()
        mask, rows, own = kind_mask(self, kind), self.rows.listed(self.counts.rows), row_of(state)
        # Blind tries are quicker than counting, but would multiply the outcomes to list.
        for _ in range(0 if chance.listing else _BLIND_TRIES):
            row = chance.integer(0, rows - 1)
            if row != own and self.is_of(row, mask):
                return as_agent(self.rows.visible(row), kind_example(self, kind))
        row = self._counted_other(own, mask, chance)
        return None if row == NOBODY else as_agent(self.rows.visible(row), kind_example(self, kind))

    def require_header(self) -> None:
        if not self.has_header:
            raise ValueError(tag.NEEDS_MEETING)

    @outlined
    def _counted_other(self, own: int, mask: int, chance: Chance) -> int:
        count = 0
        for row in range(self.rows.listed(self.counts.rows)):
            count += row != own and self.is_of(row, mask)
        skip, row = chance.integer(0, count - 1) if count else -1, NOBODY
        while skip >= 0:
            row += 1
            skip -= row != own and self.is_of(row, mask)
        return row
