"""`Cast`: the few agents that take part in an imagined tick, and what can be done to them.

All that is done can be logged. A planner within a plan replays that log in a view of its own, to
reach the same point, so views never need to be nested.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from decisim.core import needs
from decisim.core.agents.header import kind_of
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.fields import NOBODY
from decisim.core.mechanism import Task
from decisim.core.scope import Scope
from decisim.mechanisms.others.actor import Act, Actor, Members
from decisim.mechanisms.others.neighbourhood import Neighbourhood, matching_of
from decisim.native import (
    Compiled,
    State,
    optional,
    outlined,
    python_only,
    real_at,
    records,
    resized,
    state_at,
    tag,
    unchecked,
    word_at,
)

NOT_BORROWED = -1


def _log(length: int) -> Any:
    return records(length, act=int, member=int, value=float, luck=np.uint64)


class Company(Compiled, interface=True):
    """What a planner asks of the agents that it imagines. This class imagines none."""

    generic = _compiles_lazily = True

    def __init__(self) -> None:
        self.members, self.focus = Members().pack(), 0  # `focus` is the one that plans.
        self.log, self.borrowed = _log(0), NOT_BORROWED  # the length of another planner's log
        self.gathered, self.is_rolling = 0, False  # `gathered` counts the members at the start.

    @classmethod
    def _header(cls) -> dict[str, Any]:
        return vars(Company())

    @python_only
    def reserve(self, members: int = 0) -> None:
        """Allocate for the population, and for this many members of another planner's cast."""

    @optional("survey")
    def survey(self, chance: Chance) -> None:
        """A real tick begins."""

    @optional("gather")
    def gather(self, state: State, chance: Chance) -> None:
        """A decision begins."""

    @optional("begin")
    def begin(self, address: int) -> None:
        """A plan begins, with the planner's state at this address."""

    @optional("before")
    def before(self, action: float, chance: Chance) -> bool:
        """Play on until the planner's own step. False if it does not live to make it."""
        return True

    @optional("after")
    def after(self, reward: float, finished: bool, chance: Chance) -> complex:
        """Play on until its next choice, and return all that it has been paid since the last."""
        return complex(reward)

    @optional("payoffs")
    def payoffs(self, state: State, stepping: Chance, market: Chance, found: int) -> None:
        """Write what each action would earn in this tick to the address `found`."""


class Cast(Company):
    """`actors` has one for each kind. Only agents of the kinds that `take_part` are members."""

    _transient = ("crowd",)

    def __init__(
        self,
        task: Task,
        scope: Scope,
        actors: Sequence[Actor],
        take_part: Sequence[bool],
        near: Neighbourhood,
    ) -> None:
        super().__init__()
        world, turns = needs.world_of(task.model), needs.turns_of(task.model)
        self.crowd, self.scope, self.near, self.actors = task.crowd, scope, near, list(actors)
        self.real_clock, self.take_part = task.model.sim_clock, np.array(take_part, dtype=bool)
        self.meets, self.aggregates = needs.agents_meet(world), world.defines("aggregate")
        self.perceives = np.array([kind.defines("perceive") for kind in world._kind_models()])
        self.is_sequential, self.by_kind = turns.mode == "sequential", turns.by_kind
        self.order, self.turn, self.turns = np.zeros(0, dtype=np.int64), 0, 0
        self.is_matched = matching_of(world) is not None
        self.earned = 0.0  # by the focus since its last choice, less its income so far
        self.is_logging, self.length = False, 0
        self.near_matters = any(take_part)
        self.everyone = Crowd()  # only for its `actions`, which `aggregate` gets
        self.stand_ins = np.zeros(0, dtype=np.int64)  # by row, the member whose action it takes

    def reserve(self, members: int = 0) -> None:
        rows = len(self.crowd.states)
        members = max(members, 1 + min(self.near.most, rows))
        self.members.each = resized(self.members.each, members)
        self.order = resized(self.order, members)
        self.near.reserve()
        for actor in self.actors:
            actor.reserve(len(self.members.each))
        if self.aggregates:
            self.everyone.actions = resized(self.everyone.actions, rows)
            self.stand_ins = resized(self.stand_ins, rows)

    def _kind_of(self, row: int) -> int:
        return kind_of(state_at(self.crowd.states, row)) if self.meets else 0

    def _enlist(self, row: int, chance: Chance) -> None:
        self.members.count = self.focus = 0
        self._add(row)
        for place in range(self.near.gather(row, chance) if self.near_matters else 0):
            if self.take_part[self._kind_of(self.near.rows[place])]:
                self._add(self.near.rows[place])
        self.gathered = self.members.count

    def _add(self, row: int) -> None:
        member = self.members.each[self.members.count]
        member.row, member.kind = row, self._kind_of(row)
        is_newborn = row >= self.crowd.count
        has_stepped = self.is_sequential and self.crowd.stepped_in[row] == self.real_clock.now
        member.was_done = is_newborn or has_stepped
        self.members.count += 1

    @unchecked
    def _place_all(self, address: int) -> None:
        """Start a plan. Without an `address`, the focus gets a copy of its state as others do."""
        for actor in self.actors:
            actor.reset()
        self.members.count = self.gathered
        for number in range(self.members.count):
            member = self._member(number)
            member.address = address
            if number != self.focus or address == 0:
                member.address = self._actor(number).place(member.row, number)
            member.is_done, member.has_seen = member.was_done, not self.is_sequential
            member.has_finished = member.is_gone = False
        self.length, self.earned = 0, 0.0

    @unchecked
    def _member(self, number: int) -> Any:
        return self.members.each[np.uint64(number)]

    @unchecked
    def _actor(self, number: int) -> Actor:
        return self.actors[np.uint64(self._member(number).kind)]

    def _is_alive(self, number: int) -> bool:
        member = self._member(number)
        is_removed = self.meets and word_at(member.address)[tag.TAG] & tag.REMOVED != 0
        return not (member.has_finished or is_removed)

    def _income(self) -> float:
        address = self._member(self.focus).address
        return float(real_at(address)[tag.INCOME]) if self.meets else 0.0

    @unchecked
    def _note(self, act: int, number: int, value: float, chance: Chance) -> None:
        if self.is_logging:
            entry = self.log[self.length]
            entry.act, entry.member, entry.value, entry.luck = act, number, value, chance.counter
            self.length += 1

    def _perceive(self, number: int, chance: Chance) -> None:
        member = self._member(number)
        if self.perceives[member.kind] and not member.has_seen:
            self._note(Act.PERCEIVE.value, number, 0.0, chance)
            self._actor(number).act(Act.PERCEIVE.value, number, member.address, 0.0, chance)
        member.has_seen = True

    def _commit(self, number: int, action: float, chance: Chance) -> None:
        self._note(Act.COMMIT.value, number, action, chance)
        member = self._member(number)
        member.action = action
        if self.meets:
            self._actor(number).act(Act.COMMIT.value, number, member.address, action, chance)

    def _step(self, number: int, chance: Chance) -> None:
        member = self._member(number)
        self._note(Act.STEP.value, number, member.action, chance)
        actor = self._actor(number)
        self._end_turn(
            number, actor.act(Act.STEP.value, number, member.address, member.action, chance)
        )

    def _end_turn(self, number: int, outcome: complex) -> None:
        member = self._member(number)
        member.is_done, member.has_finished = True, outcome.imag != 0
        if number == self.focus and not self.meets:
            self.earned += outcome.real

    @outlined
    @unchecked
    def _aggregate(self, chance: Chance) -> None:
        self._note(Act.AGGREGATE.value, 0, 0.0, chance)
        for row in range(self.everyone.count):
            if self.stand_ins[row] != NOBODY:
                self.everyone.actions[row] = self._member(self.stand_ins[row]).action
        self._actor(self.focus).aggregate(self.everyone, chance)

    @outlined
    def _end_tick(self, planner: int, chance: Chance) -> None:
        self._note(Act.END_TICK.value, planner, 0.0, chance)
        self.earned += self._income()
        for kind in range(len(self.actors) * self.meets):
            self.actors[kind].pay(kind, self.members)
        for number in range(self.members.count):
            member = self._member(number)
            member.is_done = member.has_seen = False
            member.is_gone = not self._is_alive(number)
        self.scope.clock.now += 1
        if self.meets and self._is_alive(planner):
            address = self._member(planner).address
            self._actor(planner).act(Act.START_TICK.value, planner, address, 0.0, chance)
            if self.is_matched:
                self._add_partners(planner)

    def _add_partners(self, planner: int) -> None:
        """A new matching brings the planner agents that the plan has not met."""
        members, actor, place = self.members, self._actor(planner), 0
        while (row := actor.partner(self._member(planner).address, place)) != NOBODY:
            is_new, place = row < self.crowd.count and members.count < len(members.each), place + 1
            for number in range(members.count):
                is_new &= self._member(number).row != row
            if is_new and self.take_part[self._kind_of(row)]:
                self._add(row)
                new = self._member(members.count - 1)
                new.address = self._actor(members.count - 1).place(row, members.count - 1)
                new.is_done = new.has_seen = new.has_finished = new.is_gone = False

    @outlined
    @unchecked
    def _shuffle(self, with_others: bool, chance: Chance) -> None:
        """Order those who have yet to step in this tick."""
        self.turn = self.turns = 0
        for stage in range(len(self.actors) if self.by_kind else 1):
            first = self.turns
            for number in range(self.members.count):
                member = self._member(number)
                is_due = not member.is_done and (with_others or number == self.focus)
                if is_due and (member.kind == stage or not self.by_kind):
                    place = np.uint64(chance.integer(first, self.turns))
                    self.order[np.uint64(self.turns)] = self.order[place]
                    self.order[place] = number
                    self.turns += 1

    @outlined
    def _replay(self, length: int, luck: Chance) -> None:
        """Another planner's own steps may have gone otherwise here, so each is checked again."""
        logs, self.is_logging = self.is_logging, False
        for place in range(length):
            entry = self.log[place]
            luck.counter, number = entry.luck, entry.member
            if entry.act == Act.AGGREGATE:
                self._aggregate(luck)
            elif number >= self.members.count:
                continue
            elif entry.act == Act.END_TICK:
                self._end_tick(number, luck)
            elif not self._is_alive(number):
                continue
            elif entry.act == Act.PERCEIVE:
                self._perceive(number, luck)
            elif entry.act == Act.COMMIT:
                self._commit(number, entry.value, luck)
            elif not self.is_sequential or self._allows(number, entry.value):
                self._step(number, luck)
        self.is_logging, self.length = logs, length

    def _allows(self, number: int, action: float) -> bool:
        return self._actor(number).allows(self._member(number).address, action)
