"""A mechanism's regret, from episodes in which each of its decisions is priced."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.exact.approximation import Approximation
from decisim.exact.behaviour import Decisions
from decisim.exact.lattice import Floats, Lattice
from decisim.exact.lookahead import Lookahead
from decisim.exact.tables import Indices, twin_of
from decisim.native import Compiled, kernel, python_only, records, state_at

_FEWEST_EPISODES, _MOST_EPISODES = 30, 1000
_LONGEST_EPISODE = 100_000
_LOWEST_WEIGHT, _SHORT_FUTURE = 0.1, 100  # See `Episodes`; the second is in steps.


@dataclass(frozen=True)
class Estimate:
    mean: float
    standard_error: float


class Episodes(Compiled):
    """Adds up what each decision gives away: v(s) − Q(s, a).

    The mean of that sum is v at the start less the policy's true value, whatever the error of v
    and wherever the states go. Luck adds little noise to it.

    Steps are discounted down to a lowest weight, after which an episode instead goes on with the
    probability `discount`. Where that would take too long, the lowest weight is 1.
    """

    def __init__(self, model: Model, found: Approximation, length: float, chance: Chance) -> None:
        grid, self.chance = Lattice(model, found.points), chance
        self.lookahead = Lookahead(twin_of(model), grid, found.nodes, found.tables_of_values(grid))
        self.horizon, is_weighted = model.horizon or 0, found.nodes and length <= _SHORT_FUTURE
        self.lowest_weight = _LOWEST_WEIGHT if is_weighted else 1.0
        self.states = np.zeros((0, model.state_words), dtype=np.int64)
        self.each = records(0, regret=float, weight=float, counter=np.uint64)
        self._length = length * (1 - math.log(self.lowest_weight))
        self.pack(model.binding)

    @python_only
    def regret(self, decisions: Decisions, budget: int, together: bool) -> Estimate | None:
        """From about `budget` decisions, each episode with the same luck at every call.

        A mechanism that may remember its last decision cannot play episodes `together`.
        """
        count = min(max(round(budget / self._length), _FEWEST_EPISODES), _MOST_EPISODES)
        self.states = np.zeros((count, self.states.shape[1]), dtype=np.int64)
        self.each = np.zeros(count, self.each.dtype)
        self._begin()
        for rows in np.arange(count).reshape(1 if together else count, -1):
            for step in range(self.horizon or _LONGEST_EPISODE):
                if (actions := decisions.of(self.states, rows, step)) is None:
                    return None
                if len(rows := rows[: self._step(rows, np.array(actions, float), step)]) == 0:
                    break
            else:
                return None
        regrets = self.each["regret"]
        if not np.isfinite(regrets).all():  # An action was not legal.
            return None
        return Estimate(float(regrets.mean()), float(regrets.std(ddof=1) / math.sqrt(count)))

    @kernel
    def _begin(self) -> None:
        for row in range(len(self.each)):
            self.chance.restart(row, 0)
            self.lookahead.model.begin(state_at(self.states, row), self.chance)
            self.each[row].weight, self.each[row].counter = 1.0, self.chance.counter

    @kernel
    def _step(self, rows: Indices, actions: Floats, step: int) -> int:
        """Returns how many go on, and moves those to the front of `rows`."""
        lookahead, chance, going = self.lookahead, self.chance, 0
        lookahead.line = step + 1 if self.horizon else 0
        for place in range(len(rows)):
            episode: Any = self.each[rows[place]]
            state, action = state_at(self.states, rows[place]), actions[place]
            value = lookahead.value(state, step if self.horizon else 0)
            episode.regret += episode.weight * (value - lookahead.action_value(state, action))
            if not math.isfinite(episode.regret):
                continue
            chance.counter = episode.counter
            ended = lookahead.model.transition(state, action, chance).imag != 0
            weight = episode.weight * lookahead.discount
            episode.weight = max(weight, self.lowest_weight)
            if not ended and step + 1 != self.horizon and chance.flip(weight / episode.weight):
                rows[going], going = rows[place], going + 1
            episode.counter = chance.counter
        return going
