"""Where a learner keeps its action values: in a table, or as weights on features.

`table` numbers the owners of a set of values: one for all, one a channel or one an agent. The
observation after the last one stands for the end of an episode, and is worth 0.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.errors import InputError
from decisim.mechanisms.learners.growth import grown
from decisim.mechanisms.learners.legal import LegalActions
from decisim.native import Compiled, outlined, python_only, unchecked

UNKNOWN = -1
_SHORT_ROW = 4  # actions; a scan of so few beats a branch
_PRIOR_VARIANCE = 1e6  # so wide that the first observations decide the weights


class ValueTable(Compiled):
    """One value for each observation and action.

    Args:
        legal: The learner's `legal`.
        initial: What the values start at: a number, one for each action, or a whole table.
    """

    _state_keys = {"table": "entries", "maxima": "maxima"}

    def __init__(self, legal: LegalActions, initial: ArrayLike = 0.0) -> None:
        observations, actions = legal.lists.shape
        self.legal, self.initial_rows = legal, np.array(initial, dtype=float, ndmin=2)
        self.initial = float(self.initial_rows[0, 0])
        self.initial_rows.flags.writeable = False
        self.entries = np.zeros((0, observations, actions))
        self.maxima = np.zeros((0, observations + 1))
        self.leaders = np.zeros((0, observations), dtype=np.int32)  # the best action + 1, if known

    @python_only
    def reserve(self, tables: int) -> None:
        if tables > len(self.entries):
            self.entries, self.maxima = grown(self.entries, tables), grown(self.maxima, tables)
        self.leaders = grown(self.leaders, len(self.entries))

    def get(self, table: int, seen: int, action: int) -> float:
        return float(self.entries[np.uint64(table), np.uint64(seen), np.uint64(action)])

    def best(self, table: int, seen: int) -> float:
        """The highest value among the legal actions."""
        return float(self.maxima[np.uint64(table), np.uint64(seen)])

    @unchecked  # `get` checks the indices.
    def move(self, table: int, seen: int, action: int, target: float, rate: float) -> None:
        """Take a value the share `rate` of the way to `target`."""
        old, highest = self.get(table, seen, action), self.best(table, seen)
        new = old + rate * (target - old)
        self.entries[np.uint64(table), np.uint64(seen), np.uint64(action)] = new
        if self.entries.shape[2] <= _SHORT_ROW or max(old, new) >= highest:
            if (
                self.entries.shape[2] > _SHORT_ROW
                and new >= highest
                and self.legal.is_always_all(seen)
            ):
                self.maxima[np.uint64(table), np.uint64(seen)] = new
                if new > highest or self.leader(table, seen) != action:
                    self.set_leader(table, seen, action if new > highest else UNKNOWN)
            else:
                self.refresh(table, seen)

    def leader(self, table: int, seen: int) -> int:
        """The best action, if an explorer has noted it and it still is, or else `UNKNOWN`."""
        return int(self.leaders[np.uint64(table), np.uint64(seen)] - 1)

    @unchecked
    def set_leader(self, table: int, seen: int, action: int) -> None:
        self.leaders[np.uint64(table), np.uint64(seen)] = action + 1

    def refresh(self, table: int, seen: int) -> None:
        """Note that the values or the legal actions of an observation have changed."""
        highest, row = -math.inf, self.entries[np.uint64(table), np.uint64(seen)]
        if self.legal.is_always_all(seen) and len(row) > _SHORT_ROW:
            self._find_leader(table, seen, row)
            return
        if self.legal.count(seen) == 0:
            highest = self._best_unobserved(row)
        other = highest  # Two maxima in turn, so that no comparison waits for the last one.
        for place in range(self.legal.count(seen)):
            highest, other = other, max(highest, row[np.uint64(self.legal.action(seen, place))])
        highest = max(highest, other)
        self.maxima[np.uint64(table), np.uint64(seen)] = highest
        self.set_leader(table, seen, UNKNOWN)

    @unchecked
    def _find_leader(self, table: int, seen: int, row: NDArray[np.float64]) -> None:
        """One pass with no branch, which spares the explorer its own."""
        highest, second, leader = -math.inf, -math.inf, 0
        for action in range(len(row)):
            value = row[action]
            leader, second = action if value > highest else leader, max(second, min(value, highest))
            highest = max(highest, value)
        self.maxima[np.uint64(table), np.uint64(seen)] = highest
        self.set_leader(table, seen, leader if second < highest else UNKNOWN)

    @outlined
    def _best_unobserved(self, row: NDArray[np.float64]) -> float:
        """Until an observation is made, all actions count. Each agent must then look again."""
        self.legal.varies = True
        return _highest(row)

    @outlined
    def wipe(self, table: int) -> None:
        self.leaders[table] = 0
        if self.initial_rows.size == 1:
            self.entries[table] = self.maxima[table, :-1] = self.initial
            return
        for seen in range(self.entries.shape[1]):
            row = self.initial_rows[min(seen, len(self.initial_rows) - 1)]
            copy_items(row, self.entries[table, seen])
            self.maxima[table, seen] = _highest(row)
            if self.legal.count(seen) > 0:
                self.refresh(table, seen)

    @outlined
    def copy(self, source: int, table: int) -> None:
        copy_items(self.entries[source], self.entries[table])
        copy_items(self.maxima[source], self.maxima[table])
        self.leaders[table] = 0

    @python_only
    def array(self, table: int) -> NDArray[np.float64]:
        """The values by observation and action."""
        return np.array(self.entries[table])


class LeastSquaresValues(Compiled):
    """Each action's value is linear in `features`, a matrix with a row for each observation.

    The weights follow recursive least squares, in which a target counts for the share
    `forgetting` less with each later one, because early targets rest on poor values.

    Args:
        legal: The learner's `legal`.
        features: A matrix with a row for each observation.
        forgetting: How fast old targets lose their weight.
    """

    _state_keys = {"weights": "weights", "covariances": "covariances"}

    def __init__(self, legal: LegalActions, features: ArrayLike, forgetting: float = 0.001) -> None:
        observations, actions = legal.lists.shape
        self.legal, self.features = legal, np.array(features, dtype=float, order="C", ndmin=2)
        shape = self.features.shape
        if len(shape) != 2 or shape[0] != observations or not np.isfinite(self.features).all():
            raise InputError(
                f"Features need finite numbers in {observations:,} rows, one for each observation, "
                f"but these have the shape {shape}."
            )
        self.forgetting = float(forgetting)
        self.weights = np.zeros((0, actions, shape[1]))
        self.covariances = np.zeros((0, actions, shape[1], shape[1]))
        self.gain = np.zeros(shape[1])

    @python_only
    def reserve(self, tables: int) -> None:
        self.weights = grown(self.weights, tables)
        self.covariances = grown(self.covariances, tables)

    def get(self, table: int, seen: int, action: int) -> float:
        return _dot(self.weights[table, action], self.features[seen])

    @outlined
    def best(self, table: int, seen: int) -> float:
        if seen == len(self.features):
            return 0.0
        highest = -math.inf if self.legal.counts[seen] else 0.0
        for place in range(self.legal.count(seen)):
            highest = max(highest, self.get(table, seen, self.legal.action(seen, place)))
        return highest

    @outlined
    def move(self, table: int, seen: int, action: int, target: float, rate: float) -> None:
        """Least squares sets its own rate."""
        features, covariance, gain = self.features[seen], self.covariances[table, action], self.gain
        error, widest = target - self.get(table, seen, action), 0.0
        if not math.isfinite(error):
            raise ValueError("least-squares values have diverged: use other features or a table")
        for row in range(len(gain)):
            gain[row] = _dot(covariance[row], features)
            widest = max(widest, covariance[row, row])
        # Where the features never vary, forgetting would let the variance grow without bound.
        kept = 1 - self.forgetting if widest < _PRIOR_VARIANCE else 1.0
        scale = kept + _dot(gain, features)
        for row in range(len(gain)):
            self.weights[table, action, row] += gain[row] * error / scale
            for column in range(len(gain)):
                narrowed = covariance[row, column] - gain[row] * gain[column] / scale
                covariance[row, column] = narrowed / kept

    def refresh(self, table: int, seen: int) -> None:
        pass

    @outlined
    def wipe(self, table: int) -> None:
        self.weights[table] = 0.0
        self.covariances[table] = 0.0
        for feature in range(len(self.gain)):
            self.covariances[table, :, feature, feature] = _PRIOR_VARIANCE

    @outlined
    def copy(self, source: int, table: int) -> None:
        copy_items(self.weights[source], self.weights[table])
        copy_items(self.covariances[source], self.covariances[table])

    @python_only
    def array(self, table: int) -> NDArray[np.float64]:
        return np.asarray(self.features @ self.weights[table].T)


def _highest(values: NDArray[np.float64]) -> float:
    highest = -math.inf
    for value in values:
        highest = max(highest, value)
    return highest


def _dot(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@unchecked
def copy_items(source: np.ndarray, target: np.ndarray) -> None:
    """`target[:] = source` for contiguous arrays of one shape, without allocating."""
    read, written = source.flat, target.flat
    for index in range(source.size):
        written[index] = read[index]
