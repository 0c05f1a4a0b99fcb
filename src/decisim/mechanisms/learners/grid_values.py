"""`GridValues`: action values that carry over to nearby states and nearby real actions."""

import math

import numpy as np
from numpy.typing import NDArray

from decisim.core.action_space import RealActions
from decisim.mechanisms.learners.grids import CELLS
from decisim.mechanisms.learners.growth import grown
from decisim.mechanisms.learners.sightings import END, Sightings
from decisim.mechanisms.learners.values import copy_items
from decisim.native import Compiled, outlined, python_only, records, unchecked

MAX_ACTIONS = 1024
_BLOCK = 4  # A row of weights is a multiple of this long, for vector instructions.
_NARROW, _WIDE = 0.04, 0.1  # widths of the bells over a real action, as shares of its range
_LARGEST_ERROR = 1e100


def _spreads(actions: RealActions, count: int) -> NDArray[np.float64]:
    """By grid, how much of a correction to the row's action goes to the column's.

    Half goes to all actions, as the state's value. The finer the grid, the less goes to the action
    itself, and the wider it spreads. So the shape across actions is learnt from many states.
    """
    squares = np.where(np.eye(count, dtype=bool), 0.0, np.inf)
    if len(actions.axes):
        points = actions.axes["points"]
        places = np.indices(points.tolist()).reshape(len(points), -1) / (points[:, None] - 1)
        squares = ((places[:, :, None] - places[:, None]) ** 2).sum(axis=0)
    cells = np.array(CELLS)[:, None, None]
    narrow, wide = (np.exp(-squares / (2 * width**2)) for width in (_NARROW, _WIDE * cells))
    own = narrow / (2 * cells) + wide * (1 - 1 / (2 * cells))
    return np.asarray(1 + (own / np.sqrt(cells) if len(actions.axes) else own))


class GridValues(Compiled):
    """A value is the sum, over all grids, of the weights at the points around the state.

    Beside each weight lies the sum of its changes, each times the fourth power of its number.
    That gives an average over the weight's past, at no cost for the weights that did not change.

    Args:
        legal: The learner's `legal`.
        initial: What the values start at.
    """

    _state_keys = {"weights": "weights", "moves": "moves"}

    def __init__(self, legal: Sightings, initial: float = 0.0) -> None:
        count = legal.action_count
        self.legal, self.initial, self.width = legal, initial, -(-count // _BLOCK) * _BLOCK
        self.spreads = np.zeros((len(CELLS), count, self.width))
        self.spreads[..., :count] = _spreads(legal.actions, count)
        self.weights = np.zeros((0, legal.grids.points, 2 * self.width))
        self.moves = np.zeros(0, dtype=np.int64)
        self.change, self.row = np.zeros(2 * self.width), np.zeros(self.width)
        self.row_table = self.row_seen = END  # whose values `row` holds
        self.moved = 0.0  # the value that `move` last changed, as it left it
        points = legal.actions.axes["points"].tolist()
        self.components = records(len(points), points=int, stride=int)
        for axis, each in enumerate(points):
            self.components[axis] = each, math.prod(points[axis + 1 :])

    def _constants(self) -> dict[str, int]:
        """A short row's loops should unroll. A long row's would then no longer vectorise."""
        return {"width": self.width} if self.width == _BLOCK else {}

    @python_only
    def reserve(self, tables: int) -> None:
        self.weights, self.moves = grown(self.weights, tables), grown(self.moves, tables)

    @python_only
    def bytes_each(self) -> int:
        return 8 * math.prod(self.weights.shape[1:])

    def get(self, table: int, seen: int, action: int) -> float:
        self._fill_row(table, seen)
        return float(self.row[action])

    def best(self, table: int, seen: int) -> float:
        """The highest value among the legal listed actions."""
        if seen == END:
            return 0.0
        self._fill_row(table, seen)
        highest, row = -math.inf, self.row
        for place in range(self.legal.count(seen)):
            highest = max(highest, row[np.uint64(self.legal.action(seen, place))])
        return highest

    def refresh(self, table: int, seen: int) -> None:
        """Note that the values have changed, or that a slot holds another state."""
        self.row_seen = END

    def _fill_row(self, table: int, seen: int) -> None:
        if seen != self.row_seen or table != self.row_table:
            self._sum(self.weights[table], self.legal.points[seen], self.legal.weights[seen])
            self.row_table, self.row_seen = table, seen

    @outlined
    @unchecked
    def _sum(
        self, weights: NDArray[np.float64], points: NDArray[np.int64], shares: NDArray[np.float64]
    ) -> None:
        row = self.row
        for column in range(self.width):
            row[column] = self.initial
        half = len(points) // 2  # Two points at a time, which halves the writes.
        for corner in range(half):
            coarse, fine = (
                weights[np.uint64(points[corner])],
                weights[np.uint64(points[half + corner])],
            )
            on_coarse, on_fine = shares[corner], shares[half + corner]
            for column in range(self.width):
                row[column] += on_coarse * coarse[column] + on_fine * fine[column]

    @outlined
    @unchecked
    def _column(self, table: int, seen: int, column: int) -> float:
        total, weights = 0.0, self.weights[table]
        points, shares = self.legal.points[seen], self.legal.weights[seen]
        for corner in range(len(points)):
            total += shares[corner] * weights[np.uint64(points[corner]), np.uint64(column)]
        return float(total)

    def average(self, table: int, seen: int) -> None:
        """Until `refresh`, make `get` and `best` give the slot's values averaged over the past."""
        self._fill_row(table, seen)
        row, total = self.row, max(float(self.moves[table]) ** 4, 1.0)
        for action in range(self.legal.action_count):
            row[action] -= self._column(table, seen, self.width + action) / total

    def refine(self, table: int, seen: int, action: int) -> None:
        """Point the slot's offsets at the top of a parabola, if that lies by this action."""
        for axis in range(len(self.components)):
            points, stride = self.components[axis].points, self.components[axis].stride
            self.legal.offsets[seen, axis], shift = 0.0, self._from_middle(action, axis)
            middle, is_known = action - shift * stride, points > 2
            for other in (middle - stride, middle, middle + stride):
                is_known = is_known and self.legal.is_legal(seen, other)
            if is_known:
                self._fill_row(table, seen)
                below, above = self.row[middle - stride], self.row[middle + stride]
                if (bend := 2 * self.row[middle] - below - above) > 0:
                    top = (above - below) / (2 * bend)
                    if abs(top - shift) <= 0.5 and abs(top) < 1:
                        self.legal.offsets[seen, axis] = top - shift

    def _from_middle(self, action: int, axis: int) -> int:
        """An action at an end of its range is −1 or 1 steps from the middle of three neighbours."""
        each = self.components[axis]
        place = action // each.stride % each.points
        return int(place == each.points - 1) - int(place == 0)

    def _as_taken(self, table: int, seen: int, action: int) -> float:
        """The value of the action with the offsets that it was taken with."""
        value = listed = self._column(table, seen, action)
        taken = self.legal.slots[seen].taken
        for axis in range(len(self.components) if taken == action else 0):
            if (offset := self.legal.offsets[seen, axis]) != 0:
                stride, shift = self.components[axis].stride, self._from_middle(action, axis)
                middle, place = action - shift * stride, shift + offset
                value += self._column(table, seen, middle - stride) * place * (place - 1) / 2
                value += self._column(table, seen, middle + stride) * place * (place + 1) / 2
                centre = self._column(table, seen, middle) if shift else listed
                value += centre * (1 - place * place) - listed
        return float(self.initial + value)

    @outlined
    def move(self, table: int, seen: int, action: int, target: float, rate: float) -> None:
        """Take a value the share `rate` of the way to `target`, and nearby values part of that."""
        spreads, weights = self.spreads[:, action], self.weights[table]
        points, shares = self.legal.points[seen], self.legal.weights[seen]
        error = target - self._as_taken(table, seen, action)
        if not abs(error) < _LARGEST_ERROR:
            raise ValueError(
                "a learner's values have diverged. Lower its `learning_rate` or `patience`, or "
                "give the model's rewards a bound"
            )
        self._add(weights, points, shares, spreads, action, rate * error, self.moves[table])
        self.moves[table] += 1
        self.moved = target - (1 - rate) * error
        self.refresh(table, seen)

    @unchecked
    def _add(
        self,
        weights: NDArray[np.float64],
        points: NDArray[np.int64],
        shares: NDArray[np.float64],
        spreads: NDArray[np.float64],
        action: int,
        amount: float,
        number: int,
    ) -> None:
        corners, width, change = self.legal.grids.count + 1, np.uint64(self.width), self.change
        effect, square = 0.0, float(number) * number
        for grid in range(len(spreads)):
            squares = 0.0
            for corner in range(np.uint64(grid * corners), np.uint64((grid + 1) * corners)):
                squares += shares[corner] * shares[corner]
            effect += squares * spreads[grid, action]
        step, lateness = amount / effect, square * square
        for grid in range(len(spreads)):
            for column in range(width):
                own = change[column] = step * spreads[grid, column]
                change[width + column] = own * lateness
            for corner in range(np.uint64(grid * corners), np.uint64((grid + 1) * corners)):
                row, share = weights[np.uint64(points[corner])], shares[corner]
                for column in range(width + width):
                    row[column] += share * change[column]

    @outlined
    def wipe(self, table: int) -> None:
        if self.moves[table] > 0:  # Pages that are never written take no memory.
            self.weights[table] = 0.0
        self.moves[table] = 0
        self.refresh(table, END)

    @outlined
    def copy(self, source: int, table: int) -> None:
        copy_items(self.weights[source], self.weights[table])
        self.moves[table] = self.moves[source]
        self.refresh(table, END)
