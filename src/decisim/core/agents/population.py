"""`Population`: creates, rewards and removes agents, and keeps the spaces up to date."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.agents.header import group_of, has_flag, kind_of, require_alive, row_of, set_tag
from decisim.core.agents.roster import Counts, Roster
from decisim.core.agents.space import Space, Spaces, each_space
from decisim.core.chance import Chance
from decisim.core.fields import NOBODY, StateSpace
from decisim.core.shared import SharedState
from decisim.native import (
    State,
    as_agent,
    changing,
    kind_example,
    kind_mask,
    outlined,
    python_only,
    raw_fields,
    raw_reals,
    tag,
    unchecked,
    virtual,
    word_at,
)

MAX_AGENTS = 20_000_000
SPARE_ROWS = 1000  # at the start of each turn


class Population(SharedState, interface=True):
    """A world calls it directly. The loop, which is compiled once, uses its virtual methods."""

    generic = _sealed = _compiles_lazily = True
    _state_keys = {"roster": "roster", "spaces": "spaces"}
    _changing_hooks = ("enrol", "place", "fill_rows", "freeze", "thaw", "start_tick")

    def __init__(
        self,
        roster: Roster,
        spaces: Sequence[Space],
        kinds: Sequence[StateSpace],
        common: StateSpace,
    ) -> None:
        self.roster, self.counts = roster, roster.counts  # `counts` is for the loop
        self.spaces: Any = functools.reduce(Spaces, spaces) if spaces else Space()
        self.shared_words = common.first_word + len(common.fields)
        self.blanks = np.array([_blank(space) for space in kinds])  # a new state of each kind
        self.blanks.flags.writeable = False

    @classmethod
    def _header(cls) -> dict[str, Any]:
        return {"counts": Counts().pack()}

    @python_only
    def all_spaces(self) -> list[Space]:
        return each_space(self.spaces)

    @python_only
    def attach(self, table: NDArray[np.int64]) -> None:
        """Use the loop's table of states, and allocate as much."""
        self.roster.attach(table)
        self.roster.counts.is_short = False
        for space in self.all_spaces():
            space._reserve(len(table))

    # What a world calls.

    def create(self, parent: State, kind: Any) -> Any:
        self._changing()
        number = kind_of(parent) if kind is None else self._number(kind_mask(self.roster, kind))
        address = self.roster.rows.address(self._child_of(parent, number))
        if kind is None:
            return as_agent(address, parent)
        return as_agent(address, kind_example(self.roster, kind))

    def introduce(self, count: int, kind: Any) -> None:
        self._changing()
        number = self._number(kind_mask(self.roster, kind))
        if not 0 <= count <= MAX_AGENTS:
            raise ValueError("`introduce` needs a count from 0 to 20,000,000")
        self.roster.counts.awaited.set(number, self.roster.counts.awaited.get(number) + count)

    def reward(self, state: State, amount: float) -> None:
        self._changing()
        require_alive(state)
        if not math.isfinite(amount):
            raise ValueError("a reward cannot be NaN or infinite")
        raw_reals(self._real(state))[tag.INCOME] += amount

    def remove(self, state: State) -> None:
        self._changing()
        require_alive(state)
        real = self._real(state)
        raw_fields(real)[tag.TAG] |= tag.REMOVED
        if not self.roster.rows.is_frozen():
            self._take_out(real)
        elif has_flag(state, tag.FROZEN):  # Nobody is removed twice, so this shows at once.
            raw_fields(state)[tag.TAG] |= tag.REMOVED
            self._take_out(real)
        else:
            raw_fields(real)[tag.TAG] |= tag.LEAVING

    def _take_out(self, state: State) -> None:
        alive = self.roster.counts.alive
        self.spaces._remove(state)
        alive.set(kind_of(state), alive.get(kind_of(state)) - 1)
        raw_fields(state)[tag.TAG] &= ~tag.LEAVING

    def _changing(self) -> None:
        changing(self)
        self.roster.require_header()

    def _real(self, state: State) -> State:
        if self.roster.rows.is_frozen():
            return as_agent(self.roster.rows.address(row_of(state)), state)
        return state

    def _number(self, mask: int) -> int:
        if mask & (mask - 1) != 0:
            raise ValueError("this could be any of several kinds. Name one")
        number = 0
        while mask >> number > 1:
            number += 1
        return number

    @unchecked
    def _child_of(self, parent: State, kind: int) -> int:
        """The parent may just have been removed, as when one agent turns into another."""
        is_alike = kind == kind_of(parent)
        row = self._add_row(kind, group_of(parent) if is_alike else tag.NO_GROUP)
        child = self.roster.at(row)
        for word in range(tag.PLACE, self.roster.rows.words):
            if is_alike or word < self.shared_words:
                raw_fields(child)[word] = raw_fields(parent)[word]
        self.roster.counts.parents.set(row, row_of(parent))
        self.spaces._insert(child)
        return row

    @unchecked
    def _add_row(self, kind: int, group: int) -> int:
        counts, row = self.roster.counts, self.roster.counts.rows
        if row >= counts.capacity:
            raise ValueError("one step or plan may create 1,000 agents. For more, use `introduce`")
        if row + SPARE_ROWS >= counts.capacity:
            counts.is_short = True
        state = self.roster.at(row)
        for word in range(self.roster.rows.words):
            raw_fields(state)[word] = self.blanks[np.uint64(kind), word]
        raw_fields(state)[tag.ID] = counts.next_id
        set_tag(state, row, kind, group, tag.WRITTEN)
        counts.rows, counts.next_id = row + 1, counts.next_id + 1
        counts.alive.set(kind, counts.alive.get(kind) + 1)
        return row

    # What the loop calls.

    @virtual
    def enrol(self, kind: int, group: int) -> int:
        """Give an agent that has no parent a row, which `place` must then be called for."""
        row = self._add_row(kind, group)
        self.roster.counts.parents.set(row, NOBODY)
        return row

    @virtual
    def place(self, row: int, chance: Chance) -> None:
        self.spaces._place(self.roster.at(row), chance)

    @virtual
    @unchecked
    def fill_rows(self, dead: int, count: int) -> None:
        """Fill the `count` ascending rows at the address `dead`, each with the last one left."""
        counts = self.roster.counts
        for death in range(count - 1, -1, -1):
            row, last = word_at(dead)[death], counts.rows - 1
            counts.rows = last
            if row != last:
                source, target = self.roster.at(last), self.roster.at(row)
                for word in range(self.roster.rows.words):
                    raw_fields(target)[word] = raw_fields(source)[word]
                raw_fields(target)[tag.TAG] += row - last << tag.ROW_SHIFT
                self.spaces._renumber(last, row)
        counts.old_rows = counts.rows
        self.roster.scratch.is_indexed = False

    @virtual
    def start_tick(self, chance: Chance) -> None:
        self.spaces._start_tick(NOBODY, chance)

    @virtual
    def freeze(self) -> None:
        self.roster.rows.freeze(self.roster.counts.rows)

    @virtual
    def thaw(self) -> None:
        """The steps of a tick are over."""
        for row in range(self.roster.counts.rows if self.roster.rows.is_frozen() else 0):
            if has_flag(self.roster.at(row), tag.LEAVING):
                self._take_out(self.roster.at(row))
        self.roster.rows.frozen = 0
        self.spaces._update()

    @outlined
    def prefetch(self, sooner: int, later: int) -> None:
        self.spaces._prefetch(int(sooner), int(later))


def _blank(space: StateSpace) -> NDArray[np.int64]:
    words = np.array(space.ranges()["first"])
    if space.header:
        is_real = space.header.action is float
        words.view(space.dtype)["last_action"] = math.nan if is_real else NOBODY
    return words
