"""`Forgone`: what each action would have earned in this tick, given what the others have chosen."""

import math
from typing import Any

import numpy as np

from decisim.core import needs
from decisim.core.assignments import are_steps_independent
from decisim.core.chance import Chance
from decisim.core.fields import NOBODY
from decisim.core.mechanism import Task
from decisim.core.model import Model
from decisim.core.scope import Scope
from decisim.mechanisms.others.actor import actor_for
from decisim.mechanisms.others.cast import Cast, Company
from decisim.mechanisms.others.neighbourhood import (
    EVERYONE,
    REACH_OF_A_STEP,
    has_neighbours,
    neighbourhood,
)
from decisim.native import State, real_at
from decisim.spaces.game import Game, is_one_shot

_MOST_AGGREGATED = 2_000_000_000  # actions in one tick


def _can_others_matter(world: Model) -> bool:
    """Whether another agent's step in this tick can change what one earns by a choice now."""
    if needs.EPISODES.met_by(world) or needs.turns_of(world).mode == "sequential":
        return False
    return not (is_one_shot(world) if needs.agents_meet(world) else are_steps_independent(world))


class Forgone(Cast):
    """Each replay has the real luck. It is asked for after the choice, so nobody can use that."""

    def __init__(self, task: Task) -> None:
        world, scope = needs.world_of(task.model), Scope()
        actors = [actor_for(task.of(kind), scope) for kind in world._kind_models()]
        others_matter = _can_others_matter(world)
        near = neighbourhood(task, None, EVERYONE, REACH_OF_A_STEP)
        super().__init__(task, scope, actors, [others_matter] * len(actors), near)
        self.options: Any = task.model.options
        self.ordering = Chance()

    def survey(self, chance: Chance) -> None:
        self.near.refresh()

    def payoffs(self, state: State, stepping: Chance, market: Chance, found: int) -> None:
        own_luck, market_luck = stepping.counter, market.counter
        self.ordering.counter = own_luck ^ market_luck
        self._enlist(self.crowd.row_of(state), self.ordering)
        self.scope.start_decision(self.real_clock.now, self.ordering)
        self._place_all(0)
        self._shuffle(self.near_matters, self.ordering)
        self.everyone.count = self.crowd.count * (self.aggregates and not self.is_sequential)
        for row in range(self.everyone.count):
            self.everyone.actions[row], self.stand_ins[row] = self.crowd.actions[row], NOBODY
        for index in range(len(self.options)):
            market.counter = market_luck
            real_at(found)[index] = self._payoff(self.options[index], stepping, own_luck, market)
        stepping.counter, market.counter = own_luck, market_luck

    def _payoff(self, action: float, stepping: Chance, luck: np.uint64, market: Chance) -> float:
        """NaN if the action is not legal."""
        self.scope.start_plan()
        self._place_all(0)
        if not self._allows(0, action):
            return math.nan
        self.earned = -self._income()
        for number in range(self.members.count):
            chosen = self.crowd.actions[self.members.each[number].row] if number else action
            if not self.members.each[number].is_done:
                self._commit(number, chosen, stepping)
        if self.everyone.count > 0:
            self.stand_ins[self.members.each[0].row] = 0
            self._aggregate(market)
        for number in self.order[: self.turns]:
            stepping.restart(
                self.crowd.agents[self.members.each[number].row].id, int(self.real_clock.now)
            )
            stepping.counter = stepping.counter if number else luck
            if self._is_alive(number):
                self._step(number, stepping)
        return self.earned + self._income()


class _FromPayoff(Company):
    """A game's `appeal` is its payoff against the others' choices, so it needs no private view."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.model = task.model

    def payoffs(self, state: State, stepping: Chance, market: Chance, found: int) -> None:
        for index, action in enumerate(self.model.options):
            is_legal = self.model.allows(state, action)
            real_at(found)[index] = self.model.appraise(state, action) if is_legal else math.nan


def forgone_payoffs(task: Task) -> Company:
    is_plain = is_one_shot(task.model) and type(task.model).appeal is Game.appeal
    return _FromPayoff(task) if is_plain else Forgone(task)


def problem(model: Model) -> str | None:
    """Why the forgone payoffs of a prepared model cannot be had."""
    world: Any = needs.world_of(model)
    if not model.replayable:
        return "its steps cannot be replayed"
    is_spaceless = needs.agents_meet(world) and not (has_neighbours(world) or is_one_shot(world))
    involves_all = world.defines("aggregate") or (is_spaceless and _can_others_matter(world))
    if involves_all and world.agents**2 * model.action_count > _MOST_AGGREGATED:
        return (
            f"each of {world.agents:,} agents would replay the whole tick for each of "
            f"{model.action_count:,} actions. Use fewer of either"
        )
    return None
