"""`CellSpace`: what a grid and a plane share. Each lists its agents by cell and by kind."""

from typing import Any, Self

import numpy as np

from decisim.core.agents.header import is_removed, kind_of, row_of
from decisim.core.agents.roster import Roster
from decisim.core.agents.space import Space
from decisim.errors import InputError
from decisim.native import State, outlined, python_only
from decisim.spaces.chains import END, MAX_NODES, Chains

MAX_CELLS = 100_000_000


class CellSpace(Space):
    _state_keys = {"chains": "chains", "is_stale": "is_stale"}

    def _join(self, roster: Roster, founders: int) -> None:
        self.roster, self.kinds = roster, roster.kinds
        self.first_node = 1 + self._cell_count(founders) * self.kinds  # that of row 0
        if self.first_node > MAX_NODES // 2:
            raise InputError(f"A space of this size cannot hold {self.kinds} kinds.")
        self.chains = Chains(self.first_node)
        self.is_stale = False  # Some agent is not in the list of its cell.

    @python_only
    def _cell_count(self, founders: int) -> int:
        raise NotImplementedError

    @python_only
    def _shape(self) -> Any:
        """What a shift may not change."""
        raise NotImplementedError

    def _reserve(self, rows: int) -> None:
        self.chains.reserve(self.first_node + rows)

    def _is_consistent(self) -> bool:
        rows = np.arange(self.roster.counts.rows)
        linked = self.chains.linked_nodes()
        return linked is not None and np.array_equal(linked, self.first_node + rows)

    def continue_from(self, before: Self) -> None:
        if self._shape() != before._shape():
            raise InputError(f"A shift cannot change a {type(self).__name__.lower()}.")
        self.chains.continue_from(before.chains)

    def _cell_of(self, state: State) -> int:
        raise NotImplementedError

    def _has_room_for(self, state: State) -> bool:
        return True

    def _head(self, cell: int, kind: int) -> int:
        return 1 + cell * self.kinds + (kind if self.kinds > 1 else 0)

    def _link(self, state: State) -> None:
        head = self._head(self._cell_of(state), kind_of(state))
        self.chains.insert(head, self.first_node + row_of(state))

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

    def _remove(self, state: State) -> None:
        self.chains.unlink(self.first_node + row_of(state))

    def _renumber(self, old: int, new: int) -> None:
        self.chains.replace(self.first_node + old, self.first_node + new)

    def _update(self) -> None:
        if self.is_stale:
            self._link_all()

    @outlined
    def _link_all(self) -> None:
        for row in range(self.roster.counts.rows):
            self.chains.unlink(self.first_node + row)
        for row in range(self.roster.counts.rows):
            if not is_removed(self.roster.at(row)):
                if not self._has_room_for(self.roster.at(row)):
                    raise ValueError(
                        "a child is in a full cell at the end of the tick. Move it or its parent"
                    )
                self._link(self.roster.at(row))
        self.is_stale = False

    def _prefetch_first(self, cell: int) -> None:
        """The first agent of each kind in a cell."""
        for kind in range(self.kinds):
            node = self.chains.after(self._head(cell, kind))
            self.roster.rows.prefetch(node - self.first_node if node != END else 0)
