"""`Matching`: agents in small sets that are drawn afresh at each tick."""

from typing import Any, Self

import numpy as np

from decisim.core.agents.column import Column
from decisim.core.agents.header import row_of
from decisim.core.agents.space import Space
from decisim.core.chance import Chance
from decisim.core.fields import NOBODY
from decisim.errors import InputError
from decisim.native import State, kind_mask, outlined, raw_fields, tag, takes_lists

MAX_SIZE = 1000


class Matching(Space):
    """Random pairs, or larger sets, drawn at the start of each tick. Those left over are alone.

    Args:
        size: How many agents each set has.
        roles: Whether each set has one agent of each role. An agent's role is its `id` % `size`.
    """

    _state_keys = {name: name for name in ("seated", "seats", "filled")}
    _fixed = ("size",)

    def __init__(self, size: int = 2, *, roles: bool = False) -> None:
        if not (isinstance(size, int | np.integer) and 2 <= size <= MAX_SIZE):
            raise InputError(f"A matching needs a size from 2 to {MAX_SIZE:,}, not {size}.")
        self.size, self.roles = int(size), int(size) if roles else 1
        self.seated, self.seats = Column(0), Column(0)  # the row in each seat, and each row's seat
        self.queued = Column(self.roles)  # how many of each role have a seat
        self.filled = 0  # seats in whole sets

    @takes_lists
    def near(self, state: State, radius: int = 1, kind: Any = None) -> Any:
        """A list of the other agents in its set, in the order of their roles.

        Args:
            state: The agent.
            radius: At 0, the list is empty.
            kind: The class of those to list.
        """
        roster, own, count = self.roster, row_of(state), 0
        found, seat = roster.open_list(), self.seats.get(own)
        first = seat - seat % self.size
        for other in range(first, first + self.size * (radius > 0 and 0 <= seat < self.filled)):
            row = self.seated.get(other)
            if row != own and row != NOBODY and roster.is_of(row, kind_mask(roster, kind)):
                found[count], count = roster.rows.candidate(row), count + 1
        return roster.listed(roster.close_list(count), kind)

    def _check_founders(self, count: int) -> None:
        if 0 < count < self.size:
            raise InputError(f"{count} agents cannot fill a matching's set of {self.size}.")

    def _reserve(self, rows: int) -> None:
        self.seats.reserve(rows)
        self.seated.reserve(rows * self.roles)

    def _is_consistent(self) -> bool:
        rows, seated = self.roster.counts.rows, self.seated.values[: self.filled]
        fits = 0 <= self.filled <= len(self.seated.values) and self.filled % self.size == 0
        return fits and len(self.seats.values) >= rows > seated.max(initial=-1) >= -1 <= seated.min(
            initial=0
        )

    def continue_from(self, before: Self) -> None:
        if (self.size, self.roles) != (before.size, before.roles):
            raise InputError("A shift cannot change a matching.")
        super().continue_from(before)

    def _place(self, state: State, chance: Chance) -> None:
        self._insert(state)

    def _insert(self, state: State) -> None:
        self.seats.set(row_of(state), NOBODY)

    def _remove(self, state: State) -> None:
        if self.seats.get(row_of(state)) != NOBODY:
            self.seated.set(self.seats.get(row_of(state)), NOBODY)

    def _renumber(self, old: int, new: int) -> None:
        self._seat(new, self.seats.get(old))

    def _seat(self, row: int, seat: int) -> None:
        if row != NOBODY:
            self.seats.set(row, seat)
        if seat != NOBODY:
            self.seated.set(seat, row)

    @outlined
    def _start_tick(self, planner: int, chance: Chance) -> None:
        if planner != NOBODY:
            self._reseat(planner, chance)
            return
        for role in range(self.roles):
            self.queued.set(role, 0)
        for row in range(self.roster.counts.rows):
            role = raw_fields(self.roster.at(row))[tag.ID] % self.roles if self.roles > 1 else 0
            last = self.queued.get(role)
            drawn = chance.integer(0, last) * self.roles + role
            if drawn != last * self.roles + role:
                self._seat(self.seated.get(drawn), last * self.roles + role)
            self._seat(row, drawn)
            self.queued.set(role, last + 1)
        fewest = self.queued.get(0)
        for role in range(self.roles):
            fewest = min(fewest, self.queued.get(role))
        self.filled = fewest * self.roles // self.size * self.size

    def _reseat(self, row: int, chance: Chance) -> None:
        """A plan moves only the planner, so that it costs the same in any population."""
        seat = self.seats.get(row)
        if seat != NOBODY:
            role = seat % self.roles
            drawn = chance.integer(0, self.queued.get(role) - 1) * self.roles + role
            self._seat(self.seated.get(drawn), seat)
            self._seat(row, drawn)
