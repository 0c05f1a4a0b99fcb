"""`Grid`: agents in square cells."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator

from decisim.core.agents.column import Column
from decisim.core.agents.header import kind_of, require_changeable, row_of
from decisim.core.agents.roster import Roster
from decisim.core.chance import Chance
from decisim.core.fields import Integer, Real, StateSpace
from decisim.core.layer import Layer
from decisim.errors import InputError
from decisim.maps.generate import SIZE_FORM
from decisim.maps.grid import read_pair
from decisim.native import (
    State,
    changing,
    outlined,
    raw_fields,
    tag,
    unchecked,
)
from decisim.spaces.cell_codes import MOST_VALUES, CellCodes
from decisim.spaces.cells import MAX_CELLS, CellSpace
from decisim.spaces.chains import END, Chains
from decisim.spaces.grid_search import GridSearch

_MOVES = {"N": (-1, 0), "NE": (-1, 1), "E": (0, 1), "SE": (1, 1)}
_MOVES |= {"S": (1, 0), "SW": (1, -1), "W": (0, -1), "NW": (-1, -1), "stay": (0, 0)}
_UNLIMITED = 2**31
_OUTSIDE = -1
_FEWEST_TRIES = 32
_SMALL_GRID, _CELLS_AN_AGENT = (
    100_000,
    64,
)  # Beyond these, a copy of a field by cell costs too much.


class _Size(NamedTuple):
    columns: int
    rows: int


# The type of a parameter that is written 40x30 or (40, 30): columns, and then rows.
Size = Annotated[_Size, BeforeValidator(lambda value: read_pair(value, SIZE_FORM))]


class Grid(GridSearch):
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
        return {name: getattr(self, name) for name in (*names, "has_codes")}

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
            self._move_code(self.chains.preceding.get(node), head, state)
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
        is_dense = self.lists <= _SMALL_GRID + _CELLS_AN_AGENT * founders
        self.has_codes, self.codes = self.is_exclusive and self.kinds == 1 and is_dense, CellCodes()

    def _copy_fields(self, names: Sequence[str], space: StateSpace) -> None:
        for name in names if self.has_codes else ():
            if name in space.integers and space.integers[name].size <= MOST_VALUES:
                self.codes.copy_field(space.word_of(name), space.integers[name], self.first_node)
                return

    def _reserve(self, rows: int) -> None:
        self.chains.reserve(self.first_node + rows)
        self.codes.distrust()

    def _is_consistent(self) -> bool:
        linked, rows = self.chains.linked_nodes(), np.arange(self.roster.counts.rows)
        return linked is not None and np.array_equal(linked, self.first_node + rows)

    def continue_from(self, before: Self) -> None:
        super().continue_from(before)
        self.chains.continue_from(before.chains)

    def _link(self, state: State) -> None:
        head = self._head(self._cell_of(state), kind_of(state))
        self.chains.insert(head, self.first_node + row_of(state))
        self._move_code(END, head, state)

    def _remove(self, state: State) -> None:
        node = self.first_node + row_of(state)
        self._move_code(self.chains.preceding.get(node), END, state)
        self.chains.unlink(node)

    def _move_code(self, old: int, new: int, state: State) -> None:
        if self.has_codes:
            self.codes.clear(old)
            self.codes.note(new, state)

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
        if self.has_codes and self.codes.is_in_use() and not self.codes.is_complete:
            self.codes.clear_all()  # A loaded run was founded in other cells.
            for row in range(self.roster.counts.rows):
                head = self.chains.preceding.get(self.first_node + row)
                self.codes.note(head, self.roster.at(row))
            self.codes.is_complete = True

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
        if self.has_codes:  # `start` has yet to give it its fields.
            self.codes.is_complete = False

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


def _shape_of(given: Any) -> tuple[Any, Any]:
    if not (hasattr(given, "rows") and hasattr(given, "columns")):
        raise InputError("Give a grid its rows and its columns, as in ds.Grid(30, 40), or a layer.")
    return given.rows, given.columns
