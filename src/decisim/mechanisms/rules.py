"""`random`, `greedy` and `rule`, the rules that suit any model."""

import math
from functools import singledispatchmethod
from typing import Any

import numpy as np

from decisim.core import needs
from decisim.core.action_space import Components
from decisim.core.actions import random_action
from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, Rule, Task
from decisim.core.model import Model
from decisim.core.outcome import checked
from decisim.core.plans import plan_steps
from decisim.core.quadrature import quadrature
from decisim.core.scope import Scope
from decisim.mechanisms.expectations import PRICE, SUPPLY
from decisim.native import Compiled, State, copy_numbers, number_from, unchecked

_TIE_TOLERANCE = 1e-12
_SAMPLES = 16
_NODES, _MOST_REAL_DRAWS = 7, 3  # for each continuous draw in a list of outcomes


class Shortlist(Compiled):
    """Collects actions without a branch, and then draws one."""

    def __init__(self, model: Model) -> None:
        self.indices = np.zeros(model.action_count + 1, dtype=np.int64)

    @unchecked
    def offer(self, count: int, index: int, wanted: bool) -> int:
        """Put `index` after the first `count` if it is wanted, and return the new count."""
        self.indices[np.uint64(count)] = index
        return count + wanted

    @unchecked
    def draw(self, count: int, chance: Chance) -> int:
        if count == 0:
            raise ValueError("an agent is in a state with no legal action")
        return int(self.indices[np.uint64(chance.integer(0, count - 1))])


class Random(Rule):
    """Any legal action, all equally likely."""

    name = "random"
    always_legal = True

    def choose(self, model: Any, state: State, chance: Chance) -> Any:
        return random_action(model, state, chance)


class OwnRule(Rule):
    """The behaviour that the model's author wrote as its `rule`."""

    name = "rule"
    needs = (needs.RULE,)
    _compiles_lazily = True  # In sequential turns, the loop calls the model's rule directly.

    def choose(self, model: Any, state: State, chance: Chance) -> Any:
        return self._checked(model.example_action, model, model.rule(state, chance))

    @singledispatchmethod
    def _checked(self, example: Any, model: Any, action: Any) -> Any:
        return number_from(action, model.rule)

    @_checked.register(Components)
    def _checked_later(self, example: Components, model: Any, action: Any) -> Any:
        return action


class _Appeal(Compiled):
    def start(self, chance: Chance) -> None:
        """A decision begins."""

    def score(self, model: Any, state: State, action: Any) -> float:
        appeal = float(model.appeal(state, action))
        if appeal != appeal:
            raise ValueError("`appeal` returned NaN")
        return appeal


class _ExpectedReward(_Appeal):
    """The mean reward of an action, from a list of its outcomes."""

    _inlined = ("imagined",)

    def __init__(self, model: Model) -> None:
        self.scope = Scope()
        self.imagined = model.private_view(self.scope)
        self.trial = model.new_state()
        self.draws, self.luck = Chance(), 0
        self.draws.nodes = quadrature(_NODES)
        self.steps = plan_steps(model)

    def start(self, chance: Chance) -> None:
        self.luck = int(np.int64(chance.counter >> np.uint64(1)))  # A draw would be listed.

    def score(self, model: Any, state: State, action: Any) -> float:
        self.scope.start_decision(model.sim_clock.now, self.draws)
        # Sums that are equal but for rounding must tie.
        fraction, exponent = math.frexp(self._mean(model, state, action))
        return math.ldexp(round(fraction / _TIE_TOLERANCE) * _TIE_TOLERANCE, exponent)

    def _mean(self, model: Any, state: State, action: Any) -> float:
        mean, more = 0.0, True
        self.draws.start_listing()
        self.draws.most_real_draws = 0
        while more:
            reward = self._try(model, state, action)
            if self.draws.most_real_draws > _MOST_REAL_DRAWS:
                self.draws.listing = False
                return self._sampled_mean(model, state, action)
            mean += self.draws.probability * reward
            more = self.draws.next_outcome()
        return mean

    def _sampled_mean(self, model: Any, state: State, action: Any) -> float:
        """All actions get the same luck."""
        total = 0.0
        for sample in range(_SAMPLES):
            self.draws.restart(self.luck, sample)
            before = self.draws.counter
            total += self._try(model, state, action)
            if sample == 0 and self.draws.counter == before:  # The step leaves nothing to chance.
                return total
        return total / _SAMPLES

    def _try(self, model: Any, state: State, action: Any) -> float:
        copy_numbers(model, self.imagined)
        copy_numbers(state, self.trial)
        self.scope.start_plan()
        self.steps.begin(self.imagined, self.trial)
        self.steps.before(self.imagined, self.trial, action, self.draws)
        outcome = checked(self.imagined.step(self.trial, action, self.draws))
        return self.steps.whole_outcome(self.trial, outcome).real


class _SampledReward(_ExpectedReward):
    """Where agents meet, outcomes are too many to list."""

    def start(self, chance: Chance) -> None:
        self.luck = chance.integer(0, 2**62)

    def _mean(self, model: Any, state: State, action: Any) -> float:
        return self._sampled_mean(model, state, action)


def judge_for(model: Model, can_list: bool) -> _Appeal:
    """What scores an action at a glance: the model's `appeal`, or else its mean reward."""
    if model.defines("appeal"):
        return _Appeal()
    return _ExpectedReward(model) if can_list else _SampledReward(model)


class BestReply(Rule):
    """The best action at the last price. Rounding it to a grid could keep a cycle going."""

    name = "greedy"
    needs = (SUPPLY, PRICE)

    def choose(self, model: Any, state: State, chance: Chance) -> float:
        return float(model.supply(state, model.price))


class Greedy(Rule):
    """The action that looks best now: the fullest cell, or the best expected reward."""

    name = "greedy"
    always_legal = True
    needs = (needs.REPLAY,)

    def suited_to(self, model: Model) -> Mechanism:
        exact = SUPPLY.met_by(model) and model.real_actions and not model.defines("appeal")
        return BestReply() if exact and type(self) is Greedy else self

    def setup(self, task: Task) -> None:
        self.best = Shortlist(task.model)
        self.scores = np.zeros(task.model.action_count)
        self.judge = judge_for(task.model, can_list=not task.model.space.header)

    @unchecked
    def choose(self, model: Any, state: State, chance: Chance) -> Any:
        count, highest = 0, -math.inf
        self.judge.start(chance)
        for index in range(model.action_count):
            action, score = model.option(index), math.nan
            if model.legal(state, action):
                score = self.judge.score(model, state, action)
                highest = max(highest, score)
            self.scores[np.uint64(index)] = score
        for index in range(model.action_count):
            count = self.best.offer(count, index, self.scores[np.uint64(index)] == highest)
        return model.option(self.best.draw(count, chance))
