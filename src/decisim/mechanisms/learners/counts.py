"""`Counts`: a memory of what followed each action. Its size grows with what has been seen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.alias import alias_columns, fill_aliases
from decisim.core.chance import Chance
from decisim.mechanisms.learners.growth import grown
from decisim.native import Compiled, outlined, python_only, records

# A pair's successors lie in one block, which moves to one of twice the size when it is full.
# With the blocks left behind, that takes less than this many places a successor.
_PLACES_EACH = 4


class Counts(Compiled):
    """Visits, summed rewards and successor counts for each observation and action.

    `owner` numbers the memories: one for all, one a channel or one an agent. The successor
    `observations` is the end of an episode.

    Args:
        observations: How many observations the model has.
        actions: How many actions it has.
    """

    _state_keys = {
        "pairs": "pairs",
        "successors": "successors",
        "visited": "visited",
        "tried": "tried",
        "listed": "listed",
        "tried_counts": "tried_counts",
        "sizes": "sizes",
    }

    def __init__(self, observations: int, actions: int) -> None:
        shape = 0, observations, actions
        self.pairs = records(
            shape, visits=float, rewards=float, tried_at=int, first=np.int32, count=np.int32
        )
        self.successors = records((0, 0), seen=int, weight=float)
        self.visited = np.zeros((0, observations), dtype=np.int64)  # in the order of first visits
        self.tried = np.zeros(shape, dtype=np.int32)  # likewise, for each observation's actions
        # All pairs, likewise.
        self.listed = records((0, observations * actions), seen=np.int32, action=np.int32)
        self.tried_counts = np.zeros((0, observations), dtype=np.int32)
        self.sizes = records(0, visited=int, listed=int, successors=int, places=int)

    @python_only
    def reserve(self, owners: int, additions: int) -> None:
        """Allocate for `additions` more calls of `add` for each owner."""
        if owners > len(self.sizes):
            for name in ("pairs", "visited", "tried", "listed", "tried_counts", "sizes"):
                setattr(self, name, grown(getattr(self, name), owners))
        _, observations, actions = self.pairs.shape
        most = min(
            int(self.sizes["successors"].max()) + additions,
            observations * actions * (observations + 1),
        )
        if len(self.sizes) > len(self.successors) or _PLACES_EACH * most > self.successors.shape[1]:
            self.successors = grown(self.successors, len(self.sizes), _PLACES_EACH * most)

    # What a learner writes.

    @outlined
    def add(
        self, owner: int, seen: int, action: int, reward: float, after: int, weight: float, now: int
    ) -> None:
        """Count one step, with a `weight` above 0."""
        self.add_successor(owner, seen, action, after, weight)
        pair = self.pair(owner, seen, action)
        pair.visits += weight
        pair.rewards += weight * reward
        pair.tried_at = now
        self.changed(owner, seen, action)

    def changed(self, owner: int, seen: int, action: int) -> None:
        """Follows each `add`, for subclasses."""

    def add_successor(self, owner: int, seen: int, action: int, after: int, weight: float) -> None:
        for place in self.places(owner, seen, action):
            successor = self.successor(owner, place)
            if successor.seen == after:
                successor.weight += weight
                return
        self._append(owner, seen, action, after, weight)

    @outlined
    def _append(self, owner: int, seen: int, action: int, after: int, weight: float) -> None:
        pair, size, pool = self.pair(owner, seen, action), self.sizes[owner], self.successors[owner]
        if pair.count == 0:
            if self.tried_counts[owner, seen] == 0:
                self.visited[owner, size.visited] = seen
                size.visited += 1
            self.tried[owner, seen, self.tried_counts[owner, seen]] = action
            self.tried_counts[owner, seen] += 1
            entry = self.listed[owner, size.listed]
            entry.seen, entry.action = seen, action
            size.listed += 1
        if pair.count & (pair.count - 1) == 0:
            for place in range(pair.count):
                pool[size.places + place] = pool[pair.first + place]
            pair.first = size.places
            size.places += max(1, 2 * pair.count)
        successor = pool[pair.first + pair.count]
        successor.seen, successor.weight = after, weight
        pair.count += 1
        size.successors += 1

    def fade(self, owner: int, seen: int, action: int, kept: float) -> None:
        """Multiply all that is known of a pair by `kept`."""
        pair = self.pair(owner, seen, action)
        pair.visits *= kept
        pair.rewards *= kept
        for place in self.places(owner, seen, action):
            successor = self.successor(owner, place)
            successor.weight *= kept

    @outlined
    def wipe(self, owner: int) -> None:
        size = self.sizes[owner]
        for rank in range(size.listed):
            seen, action = self.pair_at(owner, rank)
            pair = self.pair(owner, seen, action)
            pair.visits = pair.rewards = 0.0
            pair.tried_at = pair.count = self.tried_counts[owner, seen] = 0
        size.visited = size.listed = size.successors = size.places = 0

    @outlined
    def copy(self, source: int, owner: int) -> None:
        self.wipe(owner)
        for rank in range(self.pair_count(source)):
            seen, action = self.pair_at(source, rank)
            for place in self.places(source, seen, action):
                successor = self.successor(source, place)
                self._append(owner, seen, action, successor.seen, successor.weight)
            known, copied = self.pair(source, seen, action), self.pair(owner, seen, action)
            copied.visits, copied.rewards = known.visits, known.rewards
            copied.tried_at = known.tried_at
            self.changed(owner, seen, action)

    # What planning reads.

    def any_state(self, owner: int, chance: Chance) -> int:
        """One of the observations in which something has been tried."""
        place = chance.integer(0, self.sizes[np.uint64(owner)].visited - 1)
        return int(self.visited[np.uint64(owner), np.uint64(place)])

    def any_action(self, owner: int, seen: int, chance: Chance) -> int:
        """One of the actions that have been tried there."""
        place = chance.integer(0, self.tried_counts[np.uint64(owner), np.uint64(seen)] - 1)
        return int(np.int64(self.tried[np.uint64(owner), np.uint64(seen), np.uint64(place)]))

    def is_new(self, owner: int, seen: int) -> bool:
        """Whether nothing has been tried there."""
        return bool(self.tried_counts[owner, seen] == 0)

    def pair_count(self, owner: int) -> int:
        return int(self.sizes[np.uint64(owner)].listed)

    def pair_at(self, owner: int, rank: int) -> tuple[int, int]:
        """The observation and action of a tried pair, with a `rank` below `pair_count`."""
        entry = self.listed[np.uint64(owner), np.uint64(rank)]
        return int(np.int64(entry.seen)), int(np.int64(entry.action))

    def pair(self, owner: int, seen: int, action: int) -> Any:
        return self.pairs[np.uint64(owner), np.uint64(seen), np.uint64(action)]

    def places(self, owner: int, seen: int, action: int) -> range:
        """Where a pair's successors lie."""
        pair = self.pair(owner, seen, action)
        return range(pair.first, pair.first + pair.count)

    def successor(self, owner: int, place: int) -> Any:
        return self.successors[np.uint64(owner), np.uint64(place)]

    def weight(self, owner: int, seen: int, action: int, after: int) -> float:
        """The count of one successor."""
        for place in self.places(owner, seen, action):
            if self.successor(owner, place).seen == after:
                return float(self.successor(owner, place).weight)
        return 0.0

    def reward(self, owner: int, seen: int, action: int) -> float:
        """The mean reward of a tried pair."""
        pair = self.pair(owner, seen, action)
        return float(pair.rewards / pair.visits)

    def draw(self, owner: int, seen: int, action: int, chance: Chance) -> int:
        """One of a tried pair's successors, with the odds that they have had."""
        left, after = chance.uniform(0.0, self.pair(owner, seen, action).visits), 0
        for place in self.places(owner, seen, action):
            successor = self.successor(owner, place)
            left, after = left - successor.weight, successor.seen
            if left < 0:
                break
        return int(after)

    def future(self, owner: int, seen: int, action: int, values: Any, table: int) -> float:
        """The mean, over a tried pair's successors, of their best value."""
        total = self.future_sum(owner, seen, action, values, table)
        return float(total / self.pair(owner, seen, action).visits)

    def future_sum(self, owner: int, seen: int, action: int, values: Any, table: int) -> float:
        total = other = 0.0  # Two sums in turn, so that no addition waits for the last one.
        for place in self.places(owner, seen, action):
            successor = self.successor(owner, place)
            total, other = other, total + successor.weight * values.best(table, successor.seen)
        return total + other

    @python_only
    def successor_counts(self, owner: int) -> tuple[NDArray[Any], ...]:
        """Four columns: each observation, action and successor that has a count, and the count."""
        seen, action = np.nonzero(self.pairs["count"][owner])
        first, count = (self.pairs[name][owner, seen, action] for name in ("first", "count"))
        places = np.arange(count.sum()) + np.repeat(first - (np.cumsum(count) - count), count)
        found = self.successors[owner, places]
        return np.repeat(seen, count), np.repeat(action, count), found["seen"], found["weight"]


class DrawnCounts(Counts):
    """`Counts` for a planner that draws far more often than it adds: a draw takes constant time.

    Each pair has Walker's alias table: a column for each successor, which it shares with one other.

    Args:
        observations: How many observations the model has.
        actions: How many actions it has.
    """

    _state_keys = {"aliases": "columns"}

    def __init__(self, observations: int, actions: int) -> None:
        super().__init__(observations, actions)
        self.columns = alias_columns((0, 0))

    def reserve(self, owners: int, additions: int) -> None:
        super().reserve(owners, additions)
        if np.less(self.columns.shape, self.successors.shape).any():
            self.columns = grown(self.columns, *self.successors.shape)

    def draw(self, owner: int, seen: int, action: int, chance: Chance) -> int:
        pair = self.pair(owner, seen, action)
        spot = chance.uniform() * pair.count
        column = self.columns[np.uint64(owner), np.uint64(pair.first + int(spot))]
        return int(column.own + (spot - int(spot) >= column.share) * (column.other - column.own))

    @outlined
    def changed(self, owner: int, seen: int, action: int) -> None:
        pair, columns = self.pair(owner, seen, action), self.columns[owner]
        scale = pair.count / pair.visits
        for place in self.places(owner, seen, action):
            successor, column = self.successor(owner, place), columns[place]
            column.share, column.own = successor.weight * scale, successor.seen
        fill_aliases(columns[pair.first : pair.first + pair.count], False)
