"""`CellSpace`: what a grid and a plane share. Each lists its agents by cell and by kind."""

from typing import Any, Self

from decisim.core.agents.header import is_removed
from decisim.core.agents.roster import Roster
from decisim.core.agents.space import Space
from decisim.errors import InputError
from decisim.native import State, outlined, python_only

MAX_CELLS = 100_000_000
_MOST_LISTS = 2**30


class CellSpace(Space):
    _state_keys = {"is_stale": "is_stale"}

    def _join(self, roster: Roster, founders: int) -> None:
        self.roster, self.kinds = roster, roster.kinds
        self.lists = self._cell_count(founders) * self.kinds
        if self.lists > _MOST_LISTS:
            raise InputError(f"A space of this size cannot hold {self.kinds} kinds.")
        self.is_stale = False  # Some agent is not in the list of its cell.

    @python_only
    def _cell_count(self, founders: int) -> int:
        raise NotImplementedError

    @python_only
    def _shape(self) -> Any:
        """What a shift may not change."""
        raise NotImplementedError

    def continue_from(self, before: Self) -> None:
        if self._shape() != before._shape():
            raise InputError(f"A shift cannot change a {type(self).__name__.lower()}.")

    def _cell_of(self, state: State) -> int:
        raise NotImplementedError

    def _has_room_for(self, state: State) -> bool:
        return True

    def _list_of(self, cell: int, kind: int) -> int:
        return cell * self.kinds + (kind if self.kinds > 1 else 0)

    def _link(self, state: State) -> None:
        raise NotImplementedError

    def _relink(self, state: State) -> None:
        """Follow a change of its place. In synchronous turns, others see that only afterwards."""
        if self.roster.rows.is_frozen():
            self.is_stale = True
        else:
            self._remove(state)
            self._link(state)

    def _insert(self, state: State) -> None:
        if self.roster.rows.is_frozen() or not self._has_room_for(state):
            self.is_stale = True
        else:
            self._link(state)

    def _update(self) -> None:
        if self.is_stale:
            self._link_all()

    @outlined
    def _link_all(self) -> None:
        for row in range(self.roster.counts.rows):
            self._remove(self.roster.at(row))
        for row in range(self.roster.counts.rows):
            if not is_removed(self.roster.at(row)):
                if not self._has_room_for(self.roster.at(row)):
                    raise ValueError(
                        "a child is in a full cell at the end of the tick. Move it or its parent"
                    )
                self._link(self.roster.at(row))
        self.is_stale = False
