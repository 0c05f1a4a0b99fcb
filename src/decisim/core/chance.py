"""`Chance`: the only source of randomness in a model or a mechanism.

It either samples, or lists: the exact solver replays `step` once for every combination of draws.
"""

import math
from functools import lru_cache, singledispatchmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from decisim.core.alias import alias_columns, fill_aliases
from decisim.core.quadrature import NORMAL, UNIFORM, quadrature
from decisim.core.seeding import seed_key
from decisim.errors import InputError
from decisim.native import (
    Compiled,
    modular,
    outlined,
    records,
    scale_down,
    takes_lists,
    unchecked,
)

MAX_LISTED_DRAWS = 32
ODDS_TOLERANCE = 1e-9
# Odd constants with well-spread bits. The first and the last two are SplitMix64's.
_PER_DRAW = np.uint64(0x9E3779B97F4A7C15)
_PER_AGENT = np.uint64(0xD1B54A32D192ED03)
_PER_STEP = np.uint64(0xAEF17502108EF2D9)
_FIRST_MIX, _SECOND_MIX = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


@modular
def scramble(bits: np.uint64) -> np.uint64:
    """SplitMix64's output function: each input bit affects every output bit."""
    bits = np.uint64(bits)
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST_MIX
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX
    return bits ^ (bits >> np.uint64(31))


@modular
def nth_place(counter: np.uint64, placed: int) -> int:
    """For a shuffle: a place from 0 to `placed`. Each depends on no other, which is quicker."""
    return scale_down(scramble(counter + np.uint64(placed) * _PER_DRAW), placed + 1)


@lru_cache(maxsize=64)  # Most are for parts that have no seed of their own.
def _key(seed: int, purpose: int) -> np.uint64:
    if not (0 <= seed < 2**63 and 0 <= purpose < 2**32):
        return np.uint64(np.random.SeedSequence([seed, purpose]).generate_state(1, np.uint64)[0])
    return np.uint64(seed_key(int(seed), int(purpose)))


class Odds(Compiled):
    """Probabilities for `chance.pick`, checked once and then drawn in constant time.

    Args:
        probabilities: One for each outcome. They must sum to 1.
    """

    def __init__(self, probabilities: ArrayLike) -> None:
        given = np.array(probabilities, dtype=float)
        if given.ndim != 1 or not (given >= 0).all():
            raise InputError("Probabilities must be one list of numbers, none of them negative.")
        if abs(given.sum() - 1) > ODDS_TOLERANCE:
            raise InputError(f"Probabilities must sum to 1, but these sum to {given.sum():.10g}.")
        self.probabilities = given / given.sum()
        self.columns = alias_columns(len(given))
        self.columns["share"] = self.probabilities * len(given)
        self.columns["own"] = range(len(given))
        fill_aliases(self.columns, True)


class Chance(Compiled):
    """Random draws from a counter, so that a stream depends on its key and on nothing else.

    Args:
        seed: The seed of the run.
        purpose: Numbers the streams that one seed gives.
    """

    _fixed = ("key",)

    def __init__(self, seed: int = 0, purpose: int = 0) -> None:
        self.key = self.counter = _key(seed, purpose)
        self._purpose = purpose
        self.listing = False
        self.probability = 1.0  # of the outcome being listed
        self.draws = self.known_draws = 0
        self.nodes = quadrature(0)  # what it lists for a continuous draw; with none, it refuses
        self.real_draws = self.most_real_draws = 0
        self.path = records(MAX_LISTED_DRAWS, choice=int, options=int)

    # What models and mechanisms call.

    def integer(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, both included, all equally likely.

        Args:
            low: The lowest possible result.
            high: The highest possible result.
        """
        count = (high - low + 1) | 0  # As plain Python, `|` refuses fractions.
        if count < 1:
            raise ValueError("chance.integer(low, high) needs low <= high")
        if self.listing:
            return low + self._list_evenly(count)
        return low + scale_down(self._bits(), count)

    def flip(self, probability: float) -> bool:
        """True with the given probability.

        Args:
            probability: From 0 to 1.
        """
        if not 0 <= probability <= 1:
            raise ValueError("chance.flip needs a probability from 0 to 1")
        if not self.listing:
            return self._unit() < probability
        if probability == 0 or probability == 1:
            return probability == 1
        happens = self._branch(2) == 1
        self.probability *= probability if happens else 1 - probability
        return happens

    def round(self, value: float) -> int:
        """One of the two whole numbers around `value`, by a lottery whose mean is `value`.

        Args:
            value: Any finite number.
        """
        below = math.floor(value)
        return below + self.flip(value - below)

    @singledispatchmethod
    @takes_lists
    def pick(self, odds: Any) -> int:
        """An index, drawn with the probabilities in `odds`.

        Args:
            odds: An `Odds`, or an array or a list of probabilities that sum to 1.
        """
        total = 0.0
        for probability in odds:
            total += probability if probability >= 0 else math.nan
        if not abs(total - 1) <= ODDS_TOLERANCE:
            raise ValueError("the probabilities given to chance.pick must be >= 0 and sum to 1")
        if self.listing:
            return self._list_index(odds)
        left, last = self._unit(), 0
        for index in range(len(odds)):
            if odds[index] > 0:
                left, last = left - odds[index], index
                if left < 0:
                    break
        return last

    @pick.register(Odds)
    @unchecked
    def _pick_quickly(self, odds: Odds) -> int:
        if self.listing:
            return self._list_index(odds.probabilities)
        place = self._unit() * len(odds.columns)
        index = int(place)
        column = odds.columns[index]
        return index if place - index < column.share else int(column.other)

    @takes_lists
    def one_of(self, items: Any) -> Any:
        """One of the items, all equally likely.

        Args:
            items: A list of agents, or any list, tuple or array.
        """
        if len(items) == 0:
            raise IndexError("chance.one_of needs at least one item")
        return items[self.integer(0, len(items) - 1)]

    @takes_lists
    def sample(self, items: Any, count: int) -> Any:
        """A list of `count` of the items, each at most once, in a random order.

        Args:
            items: A list of agents, or any list, tuple or array.
            count: How many. With `len(items)`, this shuffles them.
        """
        if not 0 <= count <= len(items):
            raise ValueError("chance.sample needs a count from 0 to the number of items")
        pool = [item for item in items]  # noqa: C416  (Numba's `list` takes no agents)
        for place in range(count):
            other = self.integer(place, len(pool) - 1)
            pool[place], pool[other] = pool[other], pool[place]
        return pool[:count]

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        """A real number from `low` up to `high`.

        Args:
            low: The lower end, which is included.
            high: The upper end, which is not.
        """
        if self.listing:
            return low + (high - low) * self._list_node(UNIFORM)
        return low + (high - low) * self._unit()

    def normal(self, mean: float = 0.0, sd: float = 1.0) -> float:
        """A normal draw.

        Args:
            mean: The mean of the distribution.
            sd: Its standard deviation.
        """
        if self.listing:
            return mean + sd * (self._list_node(NORMAL) if sd != 0 else 0.0)
        radius = math.sqrt(-2 * math.log(1 - self._unit()))
        return mean + sd * radius * math.cos(2 * math.pi * self._unit())

    # What kernels call.

    @modular
    def restart(self, agent: int, step: int) -> None:
        """Move to the stream of this agent at this step.

        Args:
            agent: The agent's id.
            step: The step of the run.
        """
        self.counter = (
            self.key + np.uint64(np.int64(agent)) * _PER_AGENT + np.uint64(step) * _PER_STEP
        )

    def start_listing(self) -> None:
        """Make the next replay of a function take its first outcome."""
        self.listing = True
        self.probability = 1.0
        self.draws = self.known_draws = self.real_draws = 0

    @unchecked
    def next_outcome(self) -> bool:
        """Set up the next replay. False once all outcomes have been listed."""
        depth = self.draws
        while depth > 0 and self.path[depth - 1].choice + 1 >= self.path[depth - 1].options:
            depth -= 1
        if depth > 0:
            self.path[depth - 1].choice += 1
        self.probability, self.draws, self.real_draws, self.known_draws = 1.0, 0, 0, depth
        return depth > 0

    @modular
    def _bits(self) -> np.uint64:
        self.counter += _PER_DRAW
        return scramble(self.counter)

    @modular
    def _unit(self) -> float:
        return float(np.int64(self._bits() >> np.uint64(11))) * 2.0**-53

    @unchecked
    def _branch(self, options: int) -> int:
        if self.draws == MAX_LISTED_DRAWS:
            raise ValueError("a step with more than 32 draws has too many outcomes to list")
        draw = self.path[self.draws]
        if self.draws >= self.known_draws:
            draw.choice, draw.options = 0, options
        self.draws += 1
        return int(draw.choice)

    @outlined
    @unchecked
    def _list_node(self, distribution: int) -> float:
        self.real_draws += 1
        self.most_real_draws = max(self.most_real_draws, self.real_draws)
        if self.nodes.shape[1] == 0:
            raise ValueError("a draw from a continuous distribution has no exact list of outcomes")
        node = self.nodes[distribution, self._branch(self.nodes.shape[1])]
        self.probability *= node.probability
        return float(node.value)

    @outlined
    def _list_evenly(self, count: int) -> int:
        self.probability /= count
        return self._branch(count)

    @outlined
    @takes_lists
    def _list_index(self, probabilities: Any) -> int:
        """Impossible outcomes are passed over, since a model need not cope with them."""
        options = len(probabilities)
        while probabilities[options - 1] == 0:
            options -= 1
        index = self._branch(options)
        while probabilities[index] == 0:
            index += 1
        self.path[self.draws - 1].choice = index
        self.probability *= probabilities[index]
        return index
