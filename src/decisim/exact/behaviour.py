"""What a mechanism without a table does: listed if it is a rule, and otherwise sampled."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from decisim.core.actions import nearest_option
from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism
from decisim.core.model import Model
from decisim.errors import RunError
from decisim.exact.chain import Chain
from decisim.exact.listing import first_state, next_state
from decisim.exact.optimum import Optimum
from decisim.exact.tables import Floats, Indices
from decisim.native import Compiled, State, explained, kernel, python_only, state_at

_OUTCOMES_OF_A_CHOICE = 100_000
_DECISIONS = 2000  # about how many a sampled score may take
_FEWEST_EPISODES, _MOST_EPISODES = 30, 1000
_LONGEST_EPISODE = 100_000


@dataclass(frozen=True)
class Estimate:
    mean: float
    standard_error: float


def list_choice(
    model: Model, mechanism: Mechanism, agent: int, state: State, listing: Chance, odds: Floats
) -> bool:
    """Add each action's probability to `odds`. False if a choice is no listed legal action."""
    listing.start_listing()
    more, outcomes = True, 0
    while more:
        action = mechanism.decide(model, agent, state, listing)
        outcomes += 1
        if outcomes > _OUTCOMES_OF_A_CHOICE or not model.allows(state, action):
            return False
        index = nearest_option(model, action)
        if abs(model.options[index] - action) > 1e-12 * abs(action):
            return False
        odds[index] += listing.probability
        more = listing.next_outcome()
    return True


class Decisions(Compiled):
    """What a mechanism does in many states at once, without exploring if it is a learner."""

    def __init__(self, model: Model, mechanism: Mechanism, chance: Chance) -> None:
        self.model, self.mechanism, self.chance = model, mechanism, chance

    @python_only
    def of(self, states: NDArray[np.int64], rows: Indices) -> Floats | None:
        """The actions in some rows of `states`. None for a learner that cannot tell."""
        kind = type(self.mechanism)
        if kind.greedy_actions is not Mechanism.greedy_actions:
            return self.mechanism.greedy_actions(self.model, states[rows])
        if kind.learn is not Mechanism.learn or kind.reflect is not Mechanism.reflect:
            return None
        actions = np.zeros(len(rows))
        self._decide(states, rows, actions)
        return actions

    @kernel
    def _decide(self, states: NDArray[np.int64], rows: Indices, actions: Floats) -> None:
        for place in range(len(rows)):
            state = state_at(states, rows[place])
            actions[place] = self.mechanism.decide(self.model, 0, state, self.chance)


class _Probe(Compiled):
    def __init__(self, model: Model, mechanism: Mechanism, chance: Chance) -> None:
        self.model, self.mechanism, self.chance, self.listing = model, mechanism, chance, Chance()
        self.states = np.zeros((2, model.state_words), dtype=np.int64)

    @kernel
    def list_choices(self, policy: Floats) -> bool:
        """Fill in `policy`. False if some choice is not one of the listed legal actions."""
        model, state = self.model, state_at(self.states, 0)
        first_state(model, state)
        for number in range(len(policy)):
            if not list_choice(model, self.mechanism, 0, state, self.listing, policy[number]):
                return False
            next_state(model, state)
        return True

    @kernel
    def episode_regret(self, episode: int, values: Floats, horizon: int) -> float:
        """The sum of what each decision gives up against the best one. NaN if it cannot be had.

        Instead of being discounted, the episode goes on with the probability `discount`.
        """
        model, chance, state = self.model, self.chance, state_at(self.states, 0)
        chance.restart(episode, 0)
        model.begin(state, chance)
        regret = 0.0
        for step in range(horizon or _LONGEST_EPISODE):
            action = self.mechanism.decide(model, 0, state, chance)
            if not model.allows(state, action):
                return math.nan
            now, then = (step, step + 1) if horizon else (0, 0)
            regret += values[now, model.index(state)] - self._worth(state, action, values, then)
            ended = model.transition(state, action, chance).imag != 0
            if ended or step + 1 == horizon or not chance.flip(model.discount):
                return float(regret)
        return math.nan

    def _worth(self, state: State, action: float, values: Floats, line: int) -> float:
        model, listing, trial = self.model, self.listing, state_at(self.states, 1)
        worth, more = 0.0, True
        listing.start_listing()
        while more:
            model.copy(state, trial)
            outcome = model.transition(trial, action, listing)
            later = 0.0
            if outcome.imag == 0 and line < len(values):
                later = values[line, model.index(trial)] if model.is_valid(trial) else math.nan
            worth += listing.probability * (outcome.real + model.discount * later)
            more = listing.next_outcome()
        return worth


def listed_policy(model: Model, rule: Mechanism) -> Floats | None:
    """The probability of each action in each state, or None if the choices cannot be listed."""
    policy = np.zeros((model.space.size, model.action_count))
    try:
        with explained():
            listed = _Probe(model, rule, Chance()).pack(model.binding).list_choices(policy)
    except RunError:  # A continuous draw, or a fault in a state that the run may never meet.
        return None
    return policy if listed else None


def sampled_regret(
    model: Model, mechanism: Mechanism, optimum: Optimum, chance: Chance
) -> Estimate | None:
    """An unbiased estimate. Luck adds little noise to it, since each decision is priced exactly."""
    tables = optimum.tables
    chain, ones = Chain.of_pairs(tables, optimum.planned_pairs[0]), np.ones(tables.states)
    if tables.horizon is None:
        lengths = chain.endless_total(ones, tables.discount)
    else:
        lengths = chain.total(ones, tables.discount, tables.horizon)
    episodes = round(_DECISIONS / optimum.from_start(lengths))
    regrets = np.zeros(min(max(episodes, _FEWEST_EPISODES), _MOST_EPISODES))
    probe = _Probe(model, mechanism, chance).pack(model.binding)
    for episode in range(len(regrets)):
        with explained():
            regret = probe.episode_regret(episode, optimum.planned_values, tables.horizon or 0)
        if math.isnan(regret):
            return None
        regrets[episode] = regret
    return Estimate(float(regrets.mean()), float(regrets.std(ddof=1) / math.sqrt(len(regrets))))
