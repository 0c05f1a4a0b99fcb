"""`GridSearch`: finds and counts the agents around a cell."""

from typing import Any

from decisim.core.agents.header import row_of
from decisim.core.fields import NOBODY
from decisim.native import (
    State,
    as_agent,
    field_of,
    kernel,
    kind_example,
    kind_mask,
    outlined,
    raw_fields,
    tag,
    takes_lists,
    unchecked,
    word_of,
)
from decisim.spaces.cell_codes import CellCodes
from decisim.spaces.cells import MAX_CELLS, CellSpace
from decisim.spaces.chains import END, Chains


class GridSearch(CellSpace):
    """A cell's lists start at `_head`, and an agent's node is `first_node` + its row."""

    rows: int
    columns: int
    first_node: int
    wrap: bool
    diagonal: bool
    is_exclusive: bool
    has_codes: bool
    chains: Chains
    codes: CellCodes

    def wrapped(self, row: int, column: int) -> tuple[int, int]:
        raise NotImplementedError

    def contains(self, row: int, column: int) -> bool:
        raise NotImplementedError

    @takes_lists
    def near(self, state: State, radius: int = 1, kind: Any = None) -> Any:
        """A list of the other agents within `radius` moves. At 0, those in the same cell.

        Args:
            state: The agent in the middle.
            radius: How many moves away they may be.
            kind: The class of those to list.
        """
        row, column = raw_fields(state)[tag.PLACE], raw_fields(state)[tag.PLACE + 1]
        mask = kind_mask(self.roster, kind)
        return self.roster.listed(self._find(row, column, radius | 0, mask, row_of(state)), kind)

    @takes_lists
    def at(self, row: int, column: int, kind: Any = None) -> Any:
        """A list of the agents in a cell. It is empty off the grid.

        Args:
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
            kind: The class of those to list.
        """
        row, column = self.wrapped(row, column)
        mask = kind_mask(self.roster, kind)
        found = self._find(row, column, 0, mask, NOBODY) if self.contains(row, column) else 0
        return self.roster.listed(found, kind)

    def count_near(
        self, state: State, radius: Any, field: str, value: float, kind: Any = None
    ) -> int:
        row, column = raw_fields(state)[tag.PLACE], raw_fields(state)[tag.PLACE + 1]
        middle, own = row * self.columns + column, self.first_node + row_of(state)
        is_plain = self.is_exclusive and 0 <= radius | 0 < MAX_CELLS
        if not (is_plain and self._occupant(middle, kind_mask(self.roster, kind)) == own):
            return self._count_listed(state, radius, field, value, kind)
        if self.has_codes and (not self.wrap or radius <= self._margin(row, column)):
            code = self.codes.code_of(word_of(kind_example(self.roster, kind), field), value)
            if code != 0:
                return self._count_codes(row, column, radius, code)
        return self._count_occupants(row, column, radius, field, value, kind)

    @outlined
    def _count_listed(self, state: State, radius: Any, field: str, value: float, kind: Any) -> int:
        return CellSpace.count_near(self, state, radius, field, value, kind)

    def _count_codes(self, row: int, column: int, radius: int, code: int) -> int:
        middle = self._head(row * self.columns + column, 0)
        count = -self.codes.count(middle, 1, code)
        left, right = self._span(column, radius, self.columns)
        if self.diagonal and radius == 1 and 0 < row < self.rows - 1:  # Constants unroll.
            return count + self._count_rows(middle + left - column, right - left, 1, code)
        if self.diagonal and radius == 2 and 1 < row < self.rows - 2:
            return count + self._count_rows(middle + left - column, right - left, 2, code)
        return count + self._count_codes_slowly(row, column, radius, code)

    def _count_rows(self, start: int, width: int, radius: int, code: int) -> int:
        count = 0
        for down in range(-radius, radius + 1):
            count += self.codes.count(start + down * self.columns, width, code)
        return count

    @outlined
    def _count_codes_slowly(self, row: int, column: int, radius: int, code: int) -> int:
        count, (top, bottom) = 0, self._span(row, radius, self.rows)
        for each_row in range(top, bottom):
            line, left, right = self._stretch(each_row, row, column, radius)
            while left < right:
                count += self.codes.count(self._head(line + left, 0), min(right - left, 8), code)
                left += 8
        return count

    @outlined
    def _count_occupants(
        self, row: int, column: int, radius: int, field: str, value: float, kind: Any
    ) -> int:
        middle = row * self.columns + column
        count = -self._matches(middle, field, value, kind)
        if self.diagonal and radius == 1 and self._margin(row, column) >= 1:  # It unrolls.
            for down in range(-1, 2):
                for across in range(-1, 2):
                    cell = middle + down * self.columns + across
                    count += self._matches(cell, field, value, kind)
            return count
        top, bottom = self._span(row, radius, self.rows)
        for each_row in range(top, bottom):
            line, left, right = self._stretch(each_row, row, column, radius)
            for each_column in range(left, right):
                cell = line + self._around(each_column, self.columns)
                count += self._matches(cell, field, value, kind)
        return count

    def _stretch(self, each_row: int, row: int, column: int, radius: int) -> tuple[int, int, int]:
        """The first cell of a row, and the start and end of its columns in reach."""
        reach = radius if self.diagonal else radius - abs(each_row - row)
        left, right = self._span(column, reach, self.columns)
        return self._around(each_row, self.rows) * self.columns, left, right

    def _head(self, cell: int, kind: int) -> int:
        return 1 + self._list_of(cell, kind)

    def _span(self, middle: int, radius: int, length: int) -> tuple[int, int]:
        """The start and end of the rows or columns in reach, each once, perhaps past an edge."""
        if not self.wrap:
            return max(0, middle - radius), min(length, middle + radius + 1)
        count = min(2 * radius + 1, length)
        return middle - count // 2, middle - count // 2 + count

    def _around(self, index: int, length: int) -> int:
        return index + length * ((index < 0) - (index >= length)) if self.wrap else index

    @kernel
    @unchecked
    def _find(self, row: int, column: int, radius: int, mask: int, own: int) -> int:
        """List the agents in reach, but for the one in row `own`. Returns their number."""
        if radius < 0:
            raise ValueError("a radius cannot be negative")
        found, radius, own = self.roster.open_list(), min(radius, MAX_CELLS), own + self.first_node
        if radius == 0:
            count = self._add_cell(found, 0, row * self.columns + column, mask, own)
            return self.roster.close_list(count)
        if self.is_exclusive and radius == 1 and self._margin(row, column) >= 1:  # It unrolls.
            count, middle = 0, row * self.columns + column
            for down in range(-1, 2):
                for across in range(-1, 2):
                    if self.diagonal or down == 0 or across == 0:
                        cell = middle + down * self.columns + across
                        count = self._add_cell(found, count, cell, mask, own)
            return self.roster.close_list(count)
        count, (top, bottom) = 0, self._span(row, radius, self.rows)
        for each_row in range(top, bottom):
            line, left, right = self._stretch(each_row, row, column, radius)
            for each_column in range(left, right):
                cell = line + self._around(each_column, self.columns)
                count = self._add_cell(found, count, cell, mask, own)
        return self.roster.close_list(count)

    def _margin(self, row: int, column: int) -> int:
        return min(row, column, self.rows - 1 - row, self.columns - 1 - column)

    def _matches(self, cell: int, field: str, value: float, kind: Any) -> int:
        """With no branch: for an empty cell it reads row 0, and does not count it."""
        node = self._occupant(cell, kind_mask(self.roster, kind))
        address = self.roster.rows.to_read(max(node - self.first_node, 0))
        other = as_agent(address, kind_example(self.roster, kind))
        return int((node != END) & (field_of(other, field) == value))

    def _occupant(self, cell: int, mask: int) -> int:
        node = END
        for kind in range(self.kinds):
            node |= self.chains.after(self._head(cell, kind)) if mask >> kind & 1 else END
        return node

    def _add_cell(self, found: Any, count: int, cell: int, mask: int, own: int) -> int:
        if self.is_exclusive:  # With no branch, since occupants are hard to predict.
            node = self._occupant(cell, mask)
            found[count] = self.roster.rows.candidate(node - self.first_node)
            return count + ((node != END) & (node != own))
        for kind in range(self.kinds):
            node = self.chains.after(self._head(cell, kind)) if mask >> kind & 1 else END
            while node != END:
                found[count] = self.roster.rows.candidate(node - self.first_node)
                count, node = count + (node != own), self.chains.after(node)
        return count

    def _prefetch(self, sooner: int, later: int) -> None:
        here = self._cell_of(self.roster.at(later))
        if self.has_codes and self.codes.is_in_use():
            self.chains.following.prefetch(self._head(here, 0))
            for down in (-self.columns, 0, self.columns):
                self.codes.bytes.prefetch(self._head(here + down, 0) >> 3)
            return
        for down in (-self.columns, 0, self.columns):
            self.chains.following.prefetch(self._head(here + down - 1, 0))
            self.chains.following.prefetch(self._head(here + down + 2, 0) - 1)
        here = self._cell_of(self.roster.at(sooner))
        if self.columns < here < (self.rows - 1) * self.columns - 1:
            for down in (-self.columns, 0, self.columns):
                for across in range(-1, 2):
                    node = self.chains.after(self._head(here + down + across, 0))
                    self.roster.rows.prefetch(max(node - self.first_node, 0))
