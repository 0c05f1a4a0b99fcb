"""Explorers: how a learner turns its values into an action while it is still learning."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.clock import Clock
from decisim.mechanisms.learners.values import UNKNOWN
from decisim.native import Compiled, outlined, unchecked

_COLDEST = 1e-300
_BLOCK = 256  # steps that share one call of `exp`


class Decay(Compiled):
    """The share of its exploration that a learner has left: exp(−`rate` · steps so far)."""

    _fixed = ("rate",)

    def __init__(self, rate: float = 0.0, clock: Clock | None = None) -> None:
        self.rate, self.clock = float(rate), clock or Clock()
        self.block, self.at_block = 0, 1.0
        self.within = np.exp(-self.rate * np.arange(_BLOCK if rate else 0))

    @unchecked
    def share(self) -> float:
        if self.rate == 0:
            return 1.0
        steps = max(int(self.clock.now) - 1, 0)
        if steps // _BLOCK != self.block:
            self.block = steps // _BLOCK
            self.at_block = math.exp(-self.rate * _BLOCK * self.block)
        return float(self.at_block * self.within[np.uint64(steps % _BLOCK)])


class EpsilonGreedy(Compiled):
    """A random legal action with probability `exploration`, else one of the best.

    Args:
        values: The learner's action values.
        exploration: The probability of a random action.
    """

    def __init__(self, values: Any, exploration: float) -> None:
        self.values, self.legal, self.exploration = values, values.legal, exploration
        self.decay, self.takes_first = Decay(), False
        self.tied = np.zeros(self.legal.lists.shape[1] + 1, dtype=np.int64)

    def score(self, agent: Any, seen: int, action: int) -> float:
        return float(self.values.get(agent.table, seen, action))

    def choose(self, agent: Any, seen: int, chance: Chance) -> int:
        if chance.flip(self.exploration * self.decay.share()):
            return int(self.legal.draw(seen, chance))
        return self.best_action(agent, seen, chance)

    @unchecked
    def spread(self, agent: Any, seen: int, odds: Any) -> None:
        """Add the probability that `choose` gives each action."""
        exploring, count = self.exploration * self.decay.share(), self.legal.count(seen)
        for place in range(count):
            odds[self.legal.action(seen, place)] += exploring / count
        ties = self._find_best(agent, seen)
        ties = 1 if self.takes_first else ties
        for place in range(ties):
            odds[self.tied[np.uint64(place)]] += (1 - exploring) / ties

    def best_action(self, agent: Any, seen: int, chance: Chance) -> int:
        count = self._find_best(agent, seen)
        return int(self.tied[0 if count < 2 or self.takes_first else chance.integer(0, count - 1)])

    def _find_best(self, agent: Any, seen: int) -> int:
        """Put the best actions in `tied`, and return their number."""
        count, highest = 0, -math.inf
        for place in range(self.legal.count(seen)):  # No branches, which would be mispredicted.
            action = self.legal.action(seen, place)
            score = self.score(agent, seen, action)
            count *= score <= highest
            self.tied[np.uint64(count)] = action
            count += score >= highest
            highest = max(highest, score)
        return count


class TableGreedy(EpsilonGreedy):
    """For a `ValueTable`, which knows the highest value already."""

    @unchecked
    def best_action(self, agent: Any, seen: int, chance: Chance) -> int:
        if (leader := self.values.leader(agent.table, seen)) != UNKNOWN:
            return int(leader)
        count, highest = 0, self.values.best(agent.table, seen)
        for place in range(self.legal.count(seen)):
            action = self.tied[np.uint64(count)] = self.legal.action(seen, place)
            count += self.values.get(agent.table, seen, action) == highest
        if count == 0:  # Another table has changed what is known to be legal.
            return self._searched(agent, seen, chance)
        if count > 1 and not self.takes_first:
            return int(self.tied[chance.integer(0, count - 1)])
        self.values.set_leader(agent.table, seen, self.tied[0])
        return int(self.tied[0])

    @outlined
    def _searched(self, agent: Any, seen: int, chance: Chance) -> int:
        return EpsilonGreedy.best_action(self, agent, seen, chance)


class Optimistic(EpsilonGreedy):
    """Judges each action as if it had also been tried `optimism` times with the best result.

    The best result is the highest value in the agent's table, so no reward scale is assumed.

    Args:
        sweeper: The planner that knows that highest value.
        exploration: The probability of a random action.
        optimism: How many such tries it imagines.
    """

    def __init__(self, sweeper: Any, exploration: float, optimism: float) -> None:
        super().__init__(sweeper.values, exploration)
        self.sweeper, self.memory, self.optimism = sweeper, sweeper.memory, optimism

    def score(self, agent: Any, seen: int, action: int) -> float:
        value = float(self.values.get(agent.table, seen, action))
        if self.optimism == 0:
            return value
        visits = self.memory.visits(agent.memory, seen, action)
        if visits == 0:
            return math.inf
        shortfall = max(self.sweeper.best_value(agent.table) - value, 0.0)
        return float(value + shortfall * self.optimism / (visits + self.optimism))


class Softmax(Compiled):
    """Each legal action with odds exp(value / `temperature`).

    Args:
        values: The learner's action values.
        temperature: The higher it is, the more even are the odds.
    """

    def __init__(self, values: Any, temperature: float) -> None:
        self.values, self.legal, self.temperature = values, values.legal, temperature
        self.odds, self.decay = np.zeros(self.legal.lists.shape[1]), Decay()

    def choose(self, agent: Any, seen: int, chance: Chance) -> int:
        count = self._weigh(agent, seen)
        return int(self.legal.action(seen, draw_place(self.odds[:count], chance)))

    @unchecked
    def spread(self, agent: Any, seen: int, odds: Any) -> None:
        """Add the probability that `choose` gives each action."""
        count = self._weigh(agent, seen)
        scale = 1 / self.odds[:count].sum()
        for place in range(count):
            odds[self.legal.action(seen, place)] += scale * self.odds[np.uint64(place)]

    def _weigh(self, agent: Any, seen: int) -> int:
        count, highest = self.legal.count(seen), self.values.best(agent.table, seen)
        temperature = max(self.temperature * self.decay.share(), _COLDEST)
        for place in range(count):
            value = self.values.get(agent.table, seen, self.legal.action(seen, place))
            self.odds[place] = math.exp((value - highest) / temperature)
        return int(count)


def draw_place(odds: np.ndarray, chance: Chance) -> int:
    """An index, drawn in proportion to `odds`."""
    if chance.listing:
        chance.probability /= odds.sum()
        return chance._list_index(odds)
    left, last = chance.uniform(0.0, odds.sum()), 0
    for place in range(len(odds)):
        if odds[place] > 0:
            left, last = left - odds[place], place
            if left < 0:
                break
    return last


def with_cautious_guesses(
    values: NDArray[np.float64], tried: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """An untried pair gets the lower of its action's values at the nearest tried observations.

    Those are the one numbered below and the one above. An action tried nowhere gets −∞.
    """
    count, actions = values.shape
    rows, columns = np.arange(count)[:, None], np.arange(actions)
    below = np.maximum.accumulate(np.where(tried, rows, -1))
    above = np.minimum.accumulate(np.where(tried, rows, count)[::-1])[::-1]
    padded = np.vstack([values, np.full(actions, np.inf)])  # for both -1 and `count`
    guesses = np.minimum(padded[below, columns], padded[above, columns])
    return np.where(guesses == np.inf, -np.inf, guesses)
