"""`Rehearsal`: plays out a planner's simulations, with the agents near it acting too."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from decisim.core import needs
from decisim.core.chance import Chance
from decisim.core.fields import NOBODY
from decisim.core.mechanism import Task
from decisim.core.outcome import finish
from decisim.core.plans import Alone
from decisim.core.scope import Scope
from decisim.mechanisms.others.actor import Act, Actor
from decisim.mechanisms.others.cast import NOT_BORROWED, Cast, Company
from decisim.mechanisms.others.neighbourhood import Neighbourhood, matching_of
from decisim.native import Compiled, State, address_of, outlined, records, resized, unchecked
from decisim.spaces.game import is_one_shot


class Rehearsal(Cast):
    """`inner` has, for each kind, the company of the planner that its agents are taken to be.

    `ticks` is the most that a plan and those around it can last together.
    """

    def __init__(
        self,
        task: Task,
        scope: Scope,
        actors: Sequence[Actor],
        take_part: Sequence[bool],
        near: Neighbourhood,
        ticks: int,
        plans_rollouts: bool,
    ) -> None:
        super().__init__(task, scope, actors, take_part, near)
        planners = [actor.planner for actor in actors]
        self.inner = [Company() if each is None else each.company for each in planners]
        self.plans = np.array([each is not None for each in planners])
        self.is_logging, self.plans_rollouts, self.ticks = any(self.plans), plans_rollouts, ticks
        matching = matching_of(task.model)
        self.most_partners = matching.size * (ticks + 2) if matching else 0
        # In one round of a game, what the others earn cannot matter.
        self.others_step = self.near_matters and not (ticks == 1 and is_one_shot(task.model))
        self.has_whole_turns = self.is_sequential and not (self.is_logging or self.aggregates)
        self.is_sampled = type(near) is Neighbourhood and self.near_matters
        self.options = [_Options(kind) for kind in needs.world_of(task.model)._kind_models()]
        self.last_actions, self.choices = np.zeros(0), np.zeros(0)
        self.decided = records(0, key=int, action=float)  # by row, what a planner does in this tick
        self.key, self.luck = 0, Chance()

    def reserve(self, members: int = 0) -> None:
        super().reserve(max(members, self.most_partners))
        rows, members = len(self.crowd.states), len(self.members.each)
        self.choices = resized(self.choices, members)
        self.last_actions = resized(self.last_actions, rows * self.aggregates)
        self.decided = resized(self.decided, rows * self.is_logging)
        self.log = resized(self.log, (3 * members + 2) * (self.ticks + 2))
        for actor in self.actors:
            if actor.planner is not None:
                actor.planner.company.reserve(members)

    def survey(self, chance: Chance) -> None:
        self.near.refresh()
        for row in range(self.crowd.count * self.aggregates):  # before this tick's replace them
            action, options = self.crowd.actions[row], self.options[self._kind_of(row)].values
            if action != action:
                action = options[chance.integer(0, len(options) - 1)]
            self.last_actions[row] = action
        self.key = chance.integer(1, 2**62)
        for kind in range(len(self.actors)):
            if self.plans[kind]:
                self.actors[kind].survey(chance)

    def gather(self, state: State, chance: Chance) -> None:
        if self.borrowed == NOT_BORROWED:
            self._enlist(self.crowd.row_of(state), chance)
        self.members.count = self.gathered
        if self.aggregates:
            self._find_stand_ins()

    def _find_stand_ins(self) -> None:
        """Where the members are a sample, all others do as one of them does."""
        self.everyone.count, number = self.crowd.count, 0
        for row in range(self.crowd.count):
            self.everyone.actions[row], self.stand_ins[row] = self.last_actions[row], NOBODY
            for _ in range(self.members.count * self.is_sampled):
                number = number + 1 if number + 1 < self.members.count else 0
                if number != self.focus and self.members.each[number].kind == self._kind_of(row):
                    self.stand_ins[row] = number
                    break
        for number in range(self.members.count):
            if self.members.each[number].row < self.crowd.count:
                self.stand_ins[self.members.each[number].row] = number

    def begin(self, address: int) -> None:
        self._place_all(address)
        for number in range(self.members.count * self.aggregates):
            member = self.members.each[number]
            member.action = self.last_actions[min(member.row, self.crowd.count - 1)]
        if self.borrowed > 0:
            self._replay(self.borrowed, self.luck)
        self._member(self.focus).has_seen, self.is_rolling = True, False
        self.earned = -self._income()

    @unchecked
    def before(self, action: float, chance: Chance) -> bool:
        if self.is_sequential:
            self._commit(self.focus, action, chance)
        else:
            self._choose_together(action, chance)
            self._shuffle(self.others_step, chance)
            self._play(chance)
        self._note(Act.STEP.value, self.focus, action, chance)
        return self._is_alive(self.focus)

    def after(self, reward: float, finished: bool, chance: Chance) -> complex:
        focus, outcome = self._member(self.focus), complex(reward, float(finished))
        if self.meets:
            self._actor(self.focus).act(Act.SETTLE.value, self.focus, focus.address, reward, chance)
        self._end_turn(self.focus, outcome)
        if self._is_alive(self.focus):
            self._play_to_next_choice(chance)
        total = self.earned + self._income()
        self.earned = -self._income()
        return complex(total) if self._is_alive(self.focus) else finish(total)

    def _play_to_next_choice(self, chance: Chance) -> None:
        if self.is_sequential:
            self._shuffle(self.near_matters, chance)
        self._play(chance)
        if self.is_sequential and self.aggregates:
            self._aggregate(chance)
        self._end_tick(self.focus, chance)
        if self.is_sequential:
            self._shuffle(self.near_matters, chance)
            self._play(chance)
        if self._is_alive(self.focus):
            self._perceive(self.focus, chance)

    @unchecked
    def _choose_together(self, action: float, chance: Chance) -> None:
        for number in range(self.members.count * self.meets):
            if self._acts(number):
                self._perceive(number, chance)
        for number in range(self.members.count):
            self.choices[number] = self._choice(number, chance) if self._acts(number) else action
        for number in range(self.members.count):
            if number == self.focus or self._acts(number):
                self._commit(number, self.choices[number], chance)
        if self.aggregates:
            self._aggregate(chance)

    def _acts(self, number: int) -> bool:
        is_other = number != self.focus and self.take_part[np.uint64(self._member(number).kind)]
        return bool(is_other and not self._member(number).is_done and self._is_alive(number))

    @outlined
    @unchecked
    def _play(self, chance: Chance) -> None:
        """The turns in `order`, up to that of the focus or to the end."""
        while self.turn < self.turns:
            number = self.order[np.uint64(self.turn)]
            self.turn += 1
            if number == self.focus:
                return
            if self.has_whole_turns:
                if self._acts(number):
                    address = self._member(number).address
                    self._end_turn(number, self._actor(number).turn(address, chance))
                continue
            if self.is_sequential and self._acts(number):
                self._perceive(number, chance)
                if self._is_alive(number):
                    self._commit(number, self._choice(number, chance), chance)
            if self._acts(number):
                self._step(number, chance)

    @unchecked
    def _choice(self, number: int, chance: Chance) -> float:
        member = self._member(number)
        is_in_time = self.plans_rollouts or not self.is_rolling
        if self.is_logging and is_in_time and self.plans[member.kind]:
            return self._planned(number, chance)
        return self._actor(number).choose(member.address, chance)

    @outlined
    def _planned(self, number: int, chance: Chance) -> float:
        member, actor = self._member(number), self._actor(number)
        inner = self.inner[member.kind]
        if number >= self.gathered:  # It has joined in this plan, so no replay starts with it.
            return actor.choose(member.address, chance)
        if self.length == 0 and not self.plans_rollouts:
            # It chooses in the real world, whoever asks and whatever their plan.
            known = self.decided[member.row]
            if known.key != self.key:
                self.luck.restart(self.key, member.row)
                inner.borrowed = NOT_BORROWED
                known.key, known.action = self.key, actor.plan(member.row, self.luck)
            return float(known.action)
        inner.gathered, inner.focus, inner.borrowed = self.gathered, number, self.length
        for place in range(self.gathered):
            inner.members.each[place] = self.members.each[place]
        for place in range(self.length):
            inner.log[place] = self.log[place]
        action = actor.plan(member.row, chance)
        return action if self._allows(number, action) else actor.choose(member.address, chance)


class _Options(Compiled):
    def __init__(self, kind: Any) -> None:
        self.values = kind.options


class InCompany(Alone):
    """A plan's steps, with all else left to a company."""

    def __init__(self, company: Company, meets: bool) -> None:
        self.company, self.own_row = company, _Adopting() if meets else Alone()

    def begin(self, model: Any, state: State) -> None:
        self.own_row.begin(model, state)
        self.company.begin(address_of(state))

    def leave_tree(self) -> None:
        self.company.is_rolling = True

    def before(self, model: Any, state: State, action: Any, chance: Chance) -> bool:
        return self.company.before(float(action), chance)

    def after(self, model: Any, state: State, outcome: complex, chance: Chance) -> complex:
        return self.company.after(outcome.real, outcome.imag != 0, chance)


class _Adopting(Alone):
    def begin(self, model: Any, state: State) -> None:
        model.sim_agents.roster.rows.adopt(state)
