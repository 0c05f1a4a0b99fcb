"""`Grid`: agents in square cells."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator

from decisim.core.agents.column import Column
from decisim.core.agents.header import kind_of, require_changeable, row_of
from decisim.core.agents.roster import Roster
from decisim.core.chance import Chance
from decisim.core.fields import NOBODY, Integer, Real
from decisim.core.layer import Layer
from decisim.errors import InputError
from decisim.maps.generate import SIZE_FORM
from decisim.maps.grid import read_pair
from decisim.native import (
    State,
    as_agent,
    changing,
    field_of,
    kernel,
    kind_example,
    kind_mask,
    outlined,
    raw_fields,
    tag,
    takes_lists,
    unchecked,
)
from decisim.spaces.cells import MAX_CELLS, CellSpace
from decisim.spaces.chains import END, Chains

_MOVES = {"N": (-1, 0), "NE": (-1, 1), "E": (0, 1), "SE": (1, 1)}
_MOVES |= {"S": (1, 0), "SW": (1, -1), "W": (0, -1), "NW": (-1, -1), "stay": (0, 0)}
_UNLIMITED = 2**31
_OUTSIDE = -1
_FEWEST_TRIES = 32


class _Size(NamedTuple):
    columns: int
    rows: int


# The type of a parameter that is written 40x30 or (40, 30): columns, and then rows.
Size = Annotated[_Size, BeforeValidator(lambda value: read_pair(value, SIZE_FORM))]


class Grid(CellSpace):
    """Square cells, which give each agent a `row` and a `column`. Founders start at random.

    Args:
        rows: How many. Or a `Size`, or a `Layer`, whose impassable cells nobody can enter.
        columns: How many, if `rows` is a number.
        wrap: Whether each edge joins the opposite one.
        capacity: The most agents in a cell; no limit if none.
        diagonal: Whether a cell has 8 neighbours, and distances count king's moves. Otherwise, 4.
    """

    _state_keys = {"chains": "chains"}
    _fixed = ("rows", "columns", "first_node", "capacity")

    def __init__(
        self,
        rows: Any,
        columns: int | None = None,
        *,
        wrap: bool = False,
        capacity: int | None = None,
        diagonal: bool = True,
    ) -> None:
        shape = (rows, columns) if columns is not None else _shape_of(rows)
        if not (all(isinstance(n, int | np.integer) and n >= 1 for n in shape)):
            raise InputError(f"A grid needs whole numbers of rows and columns, not {shape}.")
        self.rows, self.columns = map(int, shape)
        if self.rows * self.columns > MAX_CELLS:
            raise InputError(f"A grid may have up to {MAX_CELLS:,} cells.")
        if not (capacity is None or (isinstance(capacity, int | np.integer) and capacity >= 1)):
            raise InputError(f"A grid's capacity must be None or 1 or more, not {capacity}.")
        self.wrap, self.diagonal = bool(wrap), bool(diagonal)
        self.capacity = min(int(capacity or _UNLIMITED), _UNLIMITED)
        self.is_exclusive, self.is_limited = capacity == 1, capacity is not None
        gaps = np.isnan(rows.capacities()).ravel() if isinstance(rows, Layer) else np.zeros(0, bool)
        self.has_gaps = bool(gaps.any())
        self.gaps = gaps if self.has_gaps else np.zeros(0, bool)
        self.moves = tuple(name for name in _MOVES if diagonal or len(name) != 2)
        self.directions = self.moves[:-1]
        self.offsets = np.array([_MOVES[name] for name in self.moves])
        self.gaps.flags.writeable = self.offsets.flags.writeable = False

    def _constants(self) -> dict[str, int]:
        names = "wrap", "diagonal", "is_exclusive", "is_limited", "has_gaps", "kinds", "has_claims"
        return {name: getattr(self, name) for name in names}

    # Finding agents.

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
        if not (self.is_exclusive and 0 <= radius | 0 < MAX_CELLS):
            return CellSpace.count_near(self, state, radius, field, value, kind)
        middle = row * self.columns + column
        count, own = 0, self.first_node + row_of(state)
        if self._occupant(middle, kind_mask(self.roster, kind)) != own:  # as for a trial state
            count += self._matches(middle, field, value, kind)
        if self.diagonal and 0 < radius <= min(2, self._margin(row, column)):  # Constants unroll.
            if radius == 1:
                return count + self._count_square(middle, 1, field, value, kind)
            return count + self._count_square(middle, 2, field, value, kind)
        top, bottom = self._span(row, radius, self.rows)
        for each_row in range(top, bottom):
            reach = radius if self.diagonal else radius - abs(each_row - row)
            left, right = self._span(column, reach, self.columns)
            line = self._around(each_row, self.rows) * self.columns
            for each_column in range(left, right):
                cell = line + self._around(each_column, self.columns)
                count += (cell != middle) & self._matches(cell, field, value, kind)
        return count

    def distance(self, state: State, other: State) -> int:
        """How many moves apart two agents are, whatever lies between them.

        Args:
            state: One agent.
            other: Another.
        """
        down = abs(raw_fields(state)[tag.PLACE] - raw_fields(other)[tag.PLACE])
        across = abs(raw_fields(state)[tag.PLACE + 1] - raw_fields(other)[tag.PLACE + 1])
        if self.wrap:
            down, across = min(down, self.rows - down), min(across, self.columns - across)
        return int(max(down, across) if self.diagonal else down + across)

    # Cells. On a grid that wraps, any row and column name one.

    def wrapped(self, row: int, column: int) -> tuple[int, int]:
        """The cell's own row and column, as a layer needs them.

        Args:
            row: A row that may lie past an edge.
            column: Likewise.
        """
        if self.wrap and not self._is_inside(row, column):
            return row % self.rows, column % self.columns
        return row, column

    def contains(self, row: int, column: int) -> bool:
        """Whether the cell is on the grid, and passable.

        Args:
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
        """
        return self._cell(row, column) != _OUTSIDE

    def is_empty(self, row: int, column: int) -> bool:
        """Whether the grid contains the cell, and nobody is in it.

        Args:
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
        """
        cell = self._cell(row, column)
        return cell != _OUTSIDE and self._has_fewer(cell, 1)

    def has_room(self, row: int, column: int) -> bool:
        """Whether the grid contains the cell, and one more agent fits in it.

        Args:
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
        """
        cell = self._cell(row, column)
        return cell != _OUTSIDE and self._has_room(cell)

    def random_empty(self, chance: Chance) -> tuple[int, int]:
        """The row and column of an empty cell, all equally likely.

        Args:
            chance: The source of all random draws.
        """
        return self._random_cell(1, chance)

    # Moving.

    def destination(self, state: State, move: int) -> tuple[int, int]:
        """The row and column that a move leads to.

        Args:
            state: The agent.
            move: Its place in `moves`: the `directions` clockwise from north, and then "stay".
        """
        if not 0 <= move < (9 if self.diagonal else 5):
            raise IndexError("a move is a place in the grid's `moves`")
        down, across = self._offset(move)
        return self.wrapped(
            raw_fields(state)[tag.PLACE] + down, raw_fields(state)[tag.PLACE + 1] + across
        )

    def can_move(self, state: State, move: int) -> bool:
        """Whether a move leads to a cell that has room, or to the agent's own.

        Args:
            state: The agent.
            move: Its place in `moves`.
        """
        row, column = self.destination(state, move)
        cell = self._cell(row, column)
        return cell != _OUTSIDE and (self._has_room(cell) or cell == self._cell_of(state))

    def move(self, state: State, move: int) -> None:
        """Make one move.

        Args:
            state: The agent.
            move: Its place in `moves`.
        """
        row, column = self.destination(state, move)
        self.move_to(state, row, column)

    def move_to(self, state: State, row: int, column: int) -> None:
        """Put an agent in a cell.

        Args:
            state: The agent.
            row: The cell's row, from 0 at the top.
            column: Its column, from 0 at the left.
        """
        changing(self)
        require_changeable(state)
        row, column = self.wrapped(row, column)
        cell = self._cell(row, column)
        if cell == _OUTSIDE:
            raise IndexError("this cell is outside the grid, or impassable")
        if self.is_limited and cell == self._cell_of(state):
            return
        if not self._has_room(cell):
            raise ValueError("this cell is full. Test it in `step`, with `has_room` or `can_move`")
        self._claim(cell)
        node, head = self.first_node + row_of(state), self._head(cell, kind_of(state))
        raw_fields(state)[tag.PLACE], raw_fields(state)[tag.PLACE + 1] = row, column
        if self.roster.rows.is_frozen():
            self._relink(state)
        else:
            self.chains.move(node, head)

    def move_to_empty(self, state: State, chance: Chance) -> None:
        """Put an agent in an empty cell, all equally likely.

        Args:
            state: The agent.
            chance: The source of all random draws.
        """
        row, column = self.random_empty(chance)
        self.move_to(state, row, column)

    # As a space.

    def _fields(self) -> dict[str, Integer | Real]:
        return {"row": Integer(0, self.rows - 1), "column": Integer(0, self.columns - 1)}

    def _join(self, roster: Roster, founders: int) -> None:
        super()._join(roster, founders)
        self.first_node = 1 + self.lists  # that of row 0, after the heads of the lists
        self.chains = Chains(self.first_node)
        # In synchronous turns, a cell that someone enters has less room for the rest of the tick.
        self.has_claims = self.is_limited and roster.rows.freezes
        self.claims = Column(self.rows * self.columns * self.has_claims)

    def _reserve(self, rows: int) -> None:
        self.chains.reserve(self.first_node + rows)

    def _is_consistent(self) -> bool:
        linked, rows = self.chains.linked_nodes(), np.arange(self.roster.counts.rows)
        return linked is not None and np.array_equal(linked, self.first_node + rows)

    def continue_from(self, before: Self) -> None:
        super().continue_from(before)
        self.chains.continue_from(before.chains)

    def _head(self, cell: int, kind: int) -> int:
        return 1 + self._list_of(cell, kind)

    def _link(self, state: State) -> None:
        head = self._head(self._cell_of(state), kind_of(state))
        self.chains.insert(head, self.first_node + row_of(state))

    def _remove(self, state: State) -> None:
        self.chains.unlink(self.first_node + row_of(state))

    def _renumber(self, old: int, new: int) -> None:
        self.chains.replace(self.first_node + old, self.first_node + new)

    def _check_layers(self, layers: Mapping[str, Any]) -> None:
        for name, layer in layers.items():
            if (
                (layer.columns, layer.rows)
                == (self.rows, self.columns)
                != (layer.rows, layer.columns)
            ):
                raise InputError(
                    f"`{name}` has {layer.rows} rows and {layer.columns} columns, and the grid has "
                    "them the other way round. Use ds.Grid(layer)."
                )

    def _insert(self, state: State) -> None:
        CellSpace._insert(self, state)
        if self._has_room_for(state):
            self._claim(self._cell_of(state))

    def _claim(self, cell: int) -> None:
        if self.has_claims and self.roster.rows.is_frozen():
            self.claims.set(cell, self.claims.get(cell) + 1)

    def _update(self) -> None:
        if self.has_claims and self.is_stale:
            for cell in range(self.rows * self.columns):
                self.claims.set(cell, 0)
        CellSpace._update(self)

    def _cell_count(self, founders: int) -> int:
        return self.rows * self.columns

    def _shape(self) -> Any:
        return self.rows, self.columns, self.wrap, self.capacity, self.diagonal, self.gaps.tobytes()

    def _check_founders(self, count: int) -> None:
        cells = self.rows * self.columns - int(self.gaps.sum())
        if count > cells * self.capacity:
            raise InputError(
                f"{count:,} agents do not fit on a grid of {cells:,} cells that hold "
                f"{self.capacity} each. Use fewer agents or a larger grid."
            )

    def _place(self, state: State, chance: Chance) -> None:
        row, column = self._random_cell(self.capacity, chance)
        raw_fields(state)[tag.PLACE], raw_fields(state)[tag.PLACE + 1] = row, column
        self._link(state)

    def _prefetch(self, sooner: int, later: int) -> None:
        here = self._cell_of(self.roster.at(later))
        for down in (-self.columns, 0, self.columns):
            self.chains.following.prefetch(self._head(here + down - 1, 0))
            self.chains.following.prefetch(self._head(here + down + 2, 0) - 1)
        here = self._cell_of(self.roster.at(sooner))
        if self.columns < here < (self.rows - 1) * self.columns - 1:
            for down in (-self.columns, 0, self.columns):
                for across in range(-1, 2):
                    node = self.chains.after(self._head(here + down + across, 0))
                    self.roster.rows.prefetch(max(node - self.first_node, 0))

    def _cell_of(self, state: State) -> int:
        return int(raw_fields(state)[tag.PLACE] * self.columns + raw_fields(state)[tag.PLACE + 1])

    def _has_room_for(self, state: State) -> bool:
        return self._has_room(self._cell_of(state))

    def _is_inside(self, row: int, column: int) -> bool:
        # A negative number becomes a huge unsigned one. As plain Python, `|` refuses fractions.
        fits_down = np.uint64(np.int64(row | 0)) < np.uint64(self.rows)
        return bool(fits_down & (np.uint64(np.int64(column | 0)) < np.uint64(self.columns)))

    @unchecked
    def _offset(self, move: int) -> tuple[int, int]:
        return int(self.offsets[np.uint64(move | 0), 0]), int(self.offsets[np.uint64(move), 1])

    @unchecked
    def _cell(self, row: int, column: int) -> int:
        row, column = self.wrapped(row, column)
        cell = row * self.columns + column
        if not self._is_inside(row, column) or (self.has_gaps and self.gaps[np.uint64(cell)]):
            return _OUTSIDE
        return cell

    def _has_room(self, cell: int) -> bool:
        return not self.is_limited or self._has_fewer(cell, self.capacity - self._claimed(cell))

    def _claimed(self, cell: int) -> int:
        return int(self.claims.get(cell)) if self.has_claims else 0

    def _has_fewer(self, cell: int, limit: int) -> bool:
        count = 0
        for kind in range(self.kinds):
            node = self.chains.after(self._head(cell, kind))
            count += node != END
            while not self.is_exclusive and node != END and count < limit:
                node = self.chains.after(node)
                count += node != END
        return count < limit

    @unchecked
    def _suits(self, cell: int, limit: int) -> bool:
        if self.has_gaps and self.gaps[np.uint64(cell)]:
            return False
        return limit == _UNLIMITED or self._has_fewer(cell, limit - self._claimed(cell))

    @outlined
    def _random_cell(self, limit: int, chance: Chance) -> tuple[int, int]:
        """One of those that have fewer than `limit` agents."""
        cells = self.rows * self.columns
        # Blind tries are quicker than counting, but would multiply the outcomes to list.
        for _ in range(0 if chance.listing else max(_FEWEST_TRIES, cells // 4)):
            row, column = chance.integer(0, self.rows - 1), chance.integer(0, self.columns - 1)
            if self._suits(row * self.columns + column, limit):
                return row, column
        count = 0
        for cell in range(cells):
            count += self._suits(cell, limit)
        if count == 0:
            raise ValueError("the grid has no empty cell left")
        skip, cell = chance.integer(0, count - 1), -1
        while skip >= 0:
            cell += 1
            skip -= self._suits(cell, limit)
        return divmod(cell, self.columns)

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
            reach = radius if self.diagonal else radius - abs(each_row - row)
            left, right = self._span(column, reach, self.columns)
            line = self._around(each_row, self.rows) * self.columns
            for each_column in range(left, right):
                cell = line + self._around(each_column, self.columns)
                count = self._add_cell(found, count, cell, mask, own)
        return self.roster.close_list(count)

    def _margin(self, row: int, column: int) -> int:
        return min(row, column, self.rows - 1 - row, self.columns - 1 - column)

    def _count_square(self, middle: int, radius: int, field: str, value: float, kind: Any) -> int:
        count = 0
        for down in range(-radius, radius + 1):
            for across in range(-radius, radius + 1):
                if down != 0 or across != 0:
                    cell = middle + down * self.columns + across
                    count += self._matches(cell, field, value, kind)
        return count

    def _matches(self, cell: int, field: str, value: float, kind: Any) -> bool:
        """With no branch: for an empty cell it reads row 0, and does not count it."""
        node = self._occupant(cell, kind_mask(self.roster, kind))
        address = self.roster.rows.visible(max(node - self.first_node, 0))
        other = as_agent(address, kind_example(self.roster, kind))
        return bool((node != END) & (field_of(other, field) == value))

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


def _shape_of(given: Any) -> tuple[Any, Any]:
    if not (hasattr(given, "rows") and hasattr(given, "columns")):
        raise InputError("Give a grid its rows and its columns, as in ds.Grid(30, 40), or a layer.")
    return given.rows, given.columns
