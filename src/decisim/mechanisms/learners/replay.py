"""`Replay`: a memory of whole steps, for states that never come twice, and planning with it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.errors import RunError
from decisim.mechanisms.learners.growth import grown
from decisim.mechanisms.learners.memory_limit import excess
from decisim.mechanisms.learners.sightings import AFTER, BEFORE, END, Sightings
from decisim.mechanisms.learners.sweeper import Sweeper
from decisim.mechanisms.learners.values import copy_items
from decisim.native import Compiled, outlined, python_only, records, unchecked

_NONE = -1
_ROUNDING = 1e-9


class Replay(Compiled):
    """Keeps the latest steps for each pair of a bin of states and a listed action.

    So rare states stay in the memory, however many steps are made elsewhere. The steps since the
    last `evaporate` are the pheromone, and the others are the belief.

    Args:
        legal: The learner's `legal`.
        evaporation: A pair keeps 1 / this many steps, and all of them at 0.
        trust: The weight of the pheromone.
    """

    _state_keys = {
        "pairs": "pairs",
        "steps": "steps",
        "numbers": "numbers",
        "allowed": "allowed",
        "sizes": "sizes",
        "paid": "paid",
    }

    def __init__(self, legal: Sightings, evaporation: float = 1 / 32, trust: float = 0.5) -> None:
        self.legal, self.trust = legal, trust
        self.depth = round(1 / max(evaporation, 1e-9))
        self.pairs = records(
            (0, legal.grids.bins * legal.action_count),
            visits=float,
            rewards=float,
            recent=float,  # of the visits, those in the generation `generation`
            recent_rewards=float,
            generation=int,
            tried_at=int,
            count=np.int32,
            newest=np.int32,
        )
        self.steps = records(
            (0, 0),
            reward=float,
            weight=float,
            generation=int,
            pair=np.int32,
            action=np.int32,
            next=np.int32,  # A pair's steps form a ring, from the oldest to the newest.
            earlier=np.int32,  # in the pheromone
            finished=np.int32,
        )
        # The features before and after each step, and its action's offsets.
        self.numbers = np.zeros((0, 0, 2 * legal.shares.shape[1] + legal.offsets.shape[1]))
        self.allowed = np.zeros((0, 0, legal.action_count * legal.varies), dtype=bool)  # after it
        self.sizes = records(0, steps=int, generation=int, news=int, latest=int)
        self.paid = np.zeros(0, dtype=bool)  # whether any reward but 0 has been reported
        self.recalled = 0  # the step that the slots `BEFORE` and `AFTER` hold

    @python_only
    def reserve(self, owners: int, additions: int) -> None:
        for name in ("pairs", "sizes", "paid"):
            setattr(self, name, grown(getattr(self, name), owners))
        most = min(int(self.sizes["steps"].max()) + additions, self.pairs.shape[1] * self.depth)
        each = self.steps.itemsize + 8 * self.numbers.shape[2] + self.allowed.shape[2]
        if too_much := excess(int(self.sizes["steps"].sum()) * each):
            raise RunError(
                f"The steps that learners remember {too_much}. Use shared=all, fewer agents or, "
                "for aco, more `evaporation`."
            )
        for name in ("steps", "numbers", "allowed"):
            setattr(self, name, grown(getattr(self, name), len(self.sizes), most))

    @python_only
    def bytes_each(self) -> int:
        """Before any step is remembered."""
        return int(self.pairs.shape[1] * self.pairs.itemsize)

    # What a learner writes.

    @outlined
    def add(
        self, owner: int, seen: int, action: int, reward: float, after: int, weight: float, now: int
    ) -> None:
        """Keep one step, with a `weight` above 0."""
        number, size = self.pair_number(seen, action), self.sizes[owner]
        pair = self.pairs[owner, number]
        if pair.generation != size.generation:
            pair.generation, pair.recent, pair.recent_rewards = size.generation, 0.0, 0.0
        place = self._make_room(owner, pair)
        step = self.steps[owner, place]
        if step.generation != size.generation:
            step.generation, step.earlier = size.generation, size.latest
            size.latest, size.news = place, size.news + 1
        step.reward, step.weight, step.pair, step.action = reward, weight, number, action
        step.finished = after == END
        pair.visits += weight
        pair.recent += weight
        pair.rewards += weight * reward
        pair.recent_rewards += weight * reward
        pair.newest, pair.tried_at = place, now
        self.paid[owner] |= reward != 0
        self._keep_states(owner, place, seen, action, after)

    def _make_room(self, owner: int, pair: Any) -> int:
        """A new place in the pair's ring, or else that of its oldest step."""
        steps = self.steps[owner]
        if pair.count == self.depth:
            place = int(np.int64(steps[pair.newest].next))
            oldest = steps[place]
            pair.visits -= oldest.weight
            pair.rewards -= oldest.weight * oldest.reward
            if oldest.generation == pair.generation:
                pair.recent -= oldest.weight
                pair.recent_rewards -= oldest.weight * oldest.reward
            return place
        place = self.sizes[owner].steps
        self.sizes[owner].steps += 1
        steps[place].generation, steps[place].next = _NONE, place
        if pair.count > 0:
            steps[place].next = steps[pair.newest].next
            steps[pair.newest].next = place
        pair.count += 1
        return int(place)

    def _keep_states(self, owner: int, place: int, seen: int, action: int, after: int) -> None:
        legal, numbers, count = self.legal, self.numbers[owner, place], self.legal.shares.shape[1]
        for axis in range(count):
            numbers[axis] = legal.shares[seen, axis]
            numbers[count + axis] = legal.shares[after, axis]
        was_taken = legal.slots[seen].taken == action
        for axis in range(legal.offsets.shape[1]):
            numbers[2 * count + axis] = legal.offsets[seen, axis] * was_taken
        if legal.varies:
            for each in range(legal.action_count):
                self.allowed[owner, place, each] = False
            for rank in range(legal.count(after)):
                self.allowed[owner, place, legal.action(after, rank)] = True

    def evaporate(self, owner: int) -> None:
        """The pheromone becomes belief. Old steps go as news of their own pair displaces them."""
        self.sizes[owner].generation += 1
        self.sizes[owner].news = 0

    @outlined
    def wipe(self, owner: int) -> None:
        size = self.sizes[owner]
        for place in range(size.steps):
            pair = self.pairs[owner, self.steps[owner, place].pair]
            pair.visits = pair.rewards = pair.recent = pair.recent_rewards = 0.0
            pair.count = pair.tried_at = 0
        size.steps = size.news = 0
        self.paid[owner] = False

    @outlined
    def copy(self, source: int, owner: int) -> None:
        self.wipe(owner)
        self.sizes[owner], self.paid[owner] = self.sizes[source], self.paid[source]
        for place in range(self.sizes[source].steps):
            step = self.steps[owner, place] = self.steps[source, place]
            self.pairs[owner, step.pair] = self.pairs[source, step.pair]
            copy_items(self.numbers[source, place], self.numbers[owner, place])
            copy_items(self.allowed[source, place], self.allowed[owner, place])

    # What a learner reads.

    def pair_number(self, seen: int, action: int) -> int:
        return int(self.legal.slots[seen].bin * self.legal.action_count + action)

    def pair(self, owner: int, seen: int, action: int) -> Any:
        return self.pairs[np.uint64(owner), np.uint64(self.pair_number(seen, action))]

    def visits(self, owner: int, seen: int, action: int) -> float:
        return float(self.pair(owner, seen, action).visits)

    def is_new(self, owner: int, seen: int) -> bool:
        """Whether nothing has been tried in the state's bin."""
        tried = 0
        for action in range(self.legal.action_count):
            tried += self.pair(owner, seen, action).count
        return tried == 0

    def believed_reward(self, owner: int, seen: int, action: int, otherwise: float) -> float:
        """The mean over the pair's belief, without its pheromone."""
        pair = self.pair(owner, seen, action)
        has_news = pair.generation == self.sizes[owner].generation
        old = pair.visits - has_news * pair.recent
        if old <= _ROUNDING * pair.visits:
            return otherwise
        return float((pair.rewards - has_news * pair.recent_rewards) / old)

    @python_only
    def believed_rewards(self, owner: int, steps: NDArray[Any]) -> NDArray[np.float64]:
        """`believed_reward` for each of many steps, or else NaN."""
        bins = self.legal.slots["bin"][steps["seen"]]
        pairs = self.pairs[owner, bins * self.legal.action_count + steps["action"]]
        has_news = pairs["generation"] == self.sizes["generation"][owner]
        old = pairs["visits"] - has_news * pairs["recent"]
        old[old <= _ROUNDING * pairs["visits"]] = np.nan
        return np.asarray((pairs["rewards"] - has_news * pairs["recent_rewards"]) / old)

    # What planning reads.

    def any_state(self, owner: int, chance: Chance) -> int:
        """Recall a random step."""
        self.recall(owner, chance.integer(0, self.sizes[owner].steps - 1))
        return BEFORE

    def any_action(self, owner: int, seen: int, chance: Chance) -> int:
        """That of the recalled step, since no other has been tried in the very same state."""
        return int(self.legal.slots[seen].taken)

    @outlined
    @unchecked
    def recall(self, owner: int, place: int) -> None:
        legal, numbers, count = self.legal, self.numbers[owner, place], self.legal.shares.shape[1]
        self.recalled = place
        legal.place(BEFORE, numbers[:count])
        legal.place(AFTER, numbers[count : 2 * count])
        legal.slots[BEFORE].taken = self.steps[owner, place].action
        for axis in range(legal.offsets.shape[1]):
            legal.offsets[BEFORE, axis] = numbers[2 * count + axis]
        if legal.varies:
            legal.counts[AFTER] = 0
            for action in range(legal.action_count):
                legal.lists[AFTER, legal.counts[AFTER]] = action
                legal.counts[AFTER] += self.allowed[owner, place, action]

    def weight_of(self, owner: int, step: Any) -> float:
        """Where a pair has both pheromone and belief, `trust` shifts weight between their steps."""
        pair, generation = self.pairs[owner, step.pair], self.sizes[owner].generation
        old = pair.visits - pair.recent
        if pair.generation != generation or old <= _ROUNDING * pair.visits:
            return float(step.weight)
        own = self.trust if step.generation == generation else 1 - self.trust
        mean = (self.trust * pair.recent + (1 - self.trust) * old) / pair.visits
        return float(step.weight * own / mean)


class ReplayBackup(Compiled):
    """Makes the Q-learning update from the recalled step.

    Args:
        values: The learner's action values.
        memory: The learner's memory.
        learning_rate: The share of the way that a step of weight 1 moves its value.
    """

    def __init__(self, values: Any, memory: Any, learning_rate: float) -> None:
        self.values, self.memory, self.learning_rate = values, memory, learning_rate

    @outlined
    def apply(
        self, agent: Any, seen: int, action: int, bonus: float, patience: float, chance: Chance
    ) -> None:
        step = self.memory.steps[agent.memory, self.memory.recalled]
        self.values.refresh(agent.table, AFTER)
        future = self.values.best(agent.table, END if step.finished else AFTER)
        rate = min(self.learning_rate * self.memory.weight_of(agent.memory, step), 1.0)
        self.values.move(agent.table, seen, action, step.reward + bonus + patience * future, rate)


class ReplaySweeper(Sweeper):
    """A backup costs 1. The belief's steps are drawn at random, since their order would bias."""

    @outlined
    def plan(
        self, agent: Any, credit: int, news: bool, patience: float, now: int, chance: Chance
    ) -> None:
        memory, size, at = self.memory, self.memory.sizes[agent.memory], self.rounds[agent.table]
        self.review(agent, size.steps)
        latest = size.latest
        for spent in range(credit * (size.steps > 0)):
            if news and spent < size.news:
                memory.recall(agent.memory, latest)
                latest = memory.steps[agent.memory, latest].earlier
            else:
                memory.any_state(agent.memory, chance)
            step = memory.steps[agent.memory, memory.recalled]
            pair = memory.pairs[agent.memory, step.pair]
            bonus = self.curiosity * math.sqrt(now - pair.tried_at)
            if at.seeking:
                bonus = 1 / pair.visits
            self.backup.apply(agent, BEFORE, step.action, bonus, patience, chance)
            at.highest, at.rank = max(at.highest, self.values.moved), at.rank + 1
            if at.rank >= size.steps:
                at.rank, at.hope, at.highest = 0, at.highest, -math.inf
        at.hope = max(at.hope, at.highest)
