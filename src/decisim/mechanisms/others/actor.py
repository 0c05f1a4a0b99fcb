"""`Actor`: does, in a private view, all that the loop does to the agents of one kind."""

from enum import IntEnum
from typing import Any

import numpy as np

from decisim.core import needs
from decisim.core.agents.header import is_removed, row_of, set_last_action, take_income
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.fields import NOBODY
from decisim.core.mechanism import Mechanism, Task
from decisim.core.outcome import checked
from decisim.core.scope import Scope
from decisim.core.shared import view_of
from decisim.mechanisms.others.neighbourhood import matching_of
from decisim.mechanisms.rules import Random
from decisim.native import (
    Compiled,
    State,
    address_of,
    as_agent,
    copy_numbers,
    python_only,
    raw_fields,
    raw_reals,
    records,
    resized,
    state_at,
    tag,
    unchecked,
    virtual,
)


class Act(IntEnum):
    PERCEIVE = 0
    COMMIT = 1  # Others can now see its choice.
    STEP = 2
    SETTLE = 3  # what follows a step that the planner has made itself
    AGGREGATE = 4
    END_TICK = 5
    START_TICK = 6


class Members(Compiled):
    """The first `count` of `each` take part in an imagined tick."""

    def __init__(self) -> None:
        self.count = 0
        self.each = records(
            0,
            row=int,
            kind=int,
            address=int,
            action=float,
            was_done=bool,  # It had had its turn in the real tick.
            is_done=bool,
            has_seen=bool,
            has_finished=bool,  # Its own step has ended its life.
            is_gone=bool,
        )


class Actor(Compiled, interface=True):
    """It is compiled against the kind. This class is for worlds whose agents do not meet.

    A `policy` is a prepared rule, and a `planner` a prepared mechanism that decides in its place.
    """

    _compiles_lazily = True
    _inlined = ("real", "model", "world", "policy")
    _transient = ("crowd",)

    def __init__(
        self, task: Task, scope: Scope, policy: Mechanism, planner: Mechanism | None
    ) -> None:
        self.real: Any = task.model
        self.crowd = task.crowd
        self.model: Any = view_of(task.model, scope)
        self.world: Any = view_of(needs.world_of(task.model), scope)
        self.policy: Any = policy
        self.planner: Any = planner
        self.matching = view_of(matching_of(task.model), scope)
        self.example = task.model.new_state()
        self.states = np.zeros((0, task.model.state_words), dtype=np.int64)  # by member

    @python_only
    def reserve(self, members: int) -> None:
        self.states = resized(self.states, members)

    @virtual
    def reset(self) -> None:
        copy_numbers(self.real, self.model)

    @virtual
    def place(self, row: int, member: int) -> int:
        """The address of an agent's state in this plan."""
        copy = self._at(address_of(state_at(self.states, member)))
        copy_numbers(self._real(row), copy)
        return address_of(copy)

    @virtual
    def choose(self, address: int, chance: Chance) -> float:
        state = self._at(address)
        action = float(self.policy.choose(self.model, state, chance))
        if not (self.policy.always_legal or self.model.allows(state, action)):
            raise ValueError("the rule of `others` chose an action that is not legal")
        return action

    @virtual
    def allows(self, address: int, action: float) -> bool:
        return bool(self.model.allows(self._at(address), action))

    @virtual
    def plan(self, row: int, chance: Chance) -> float:
        return float(self.planner.decide(self.real, 0, self._real(row), chance))

    @virtual
    def survey(self, chance: Chance) -> None:
        self.planner.survey(self.real, self.crowd, chance)

    @virtual
    def aggregate(self, crowd: Crowd, chance: Chance) -> None:
        self.world.settle(crowd, chance)

    @virtual
    def act(self, act: int, member: int, address: int, value: float, chance: Chance) -> complex:
        """`value` is the action, or what `SETTLE` pays. Returns the outcome of a step."""
        return self._step(self._at(address), value, chance) if act == Act.STEP else complex(0.0)

    @virtual
    def turn(self, address: int, chance: Chance) -> complex:
        """A whole sequential turn under `policy`, in one call."""
        return complex(0.0)

    @virtual
    def pay(self, kind: int, members: Members) -> None:
        """End the tick of the members that are of this kind."""

    @virtual
    def partner(self, address: int, place: int) -> int:
        """The row of one of an agent's partners in a matching, or `NOBODY` past the last."""
        partners = self.matching.near(self._at(address), 1)
        return row_of(partners[place]) if place < len(partners) else NOBODY

    def _step(self, state: State, action: float, chance: Chance) -> complex:
        return checked(self.model.step(state, self.model.as_action(action), chance))

    def _at(self, address: int) -> State:
        return as_agent(address, self.example)

    def _real(self, row: int) -> State:
        return self._at(address_of(state_at(self.crowd.states, row)))


class MeetingActor(Actor):
    """In synchronous turns, an agent's new fields wait in `states` until the tick ends."""

    def __init__(self, task: Task, *others: Any) -> None:
        super().__init__(task, *others)
        self.waits = needs.turns_of(task.model).mode == "synchronous"

    def _constants(self) -> dict[str, int]:
        return {"waits": self.waits}

    def place(self, row: int, member: int) -> int:
        return int(self.model.sim_agents.roster.rows.address(row))

    def act(self, act: int, member: int, address: int, value: float, chance: Chance) -> complex:
        state, outcome = self._at(address), complex(value)
        if act == Act.STEP or act == Act.SETTLE:
            if act == Act.STEP:
                outcome = self._step(state, value, chance)
            self._settle(member, state, outcome)
        elif act == Act.COMMIT:
            set_last_action(state, value, self.model.real_actions)
            self._swap(member, state, False)
        elif act == Act.PERCEIVE:
            self.model.perceive(state, chance)
        elif act == Act.START_TICK:
            self.model.sim_agents.spaces._start_tick(row_of(state), chance)
            self.model._all_events(chance)
        return outcome

    def turn(self, address: int, chance: Chance) -> complex:
        state, outcome = self._at(address), complex(0.0)
        self.model.perceive(state, chance)
        if not is_removed(state):
            action = self.choose(address, chance)
            set_last_action(state, action, self.model.real_actions)
            outcome = self._step(state, action, chance)
            self._settle(0, state, outcome)
        return outcome

    @unchecked
    def pay(self, kind: int, members: Members) -> None:
        for number in range(members.count):
            member = members.each[np.uint64(number)]
            if member.kind == kind and not member.is_gone:
                state = self._at(member.address)
                raw_reals(state)[tag.LAST_REWARD] = take_income(state)
                if self.waits and member.is_done:
                    self._swap(number, state, True)
                    if member.has_finished and not is_removed(state):
                        self.model.sim_agents.remove(state)

    def _settle(self, member: int, state: State, outcome: complex) -> None:
        raw_reals(state)[tag.INCOME] += outcome.real
        self._swap(member, state, True)
        if outcome.imag != 0 and not (self.waits or is_removed(state)):
            self.model.sim_agents.remove(state)

    @unchecked
    def _swap(self, member: int, state: State, both_ways: bool) -> None:
        if self.waits:
            for word in range(self.model.sim_first_own_word, self.model.state_words):
                kept = self.states[np.uint64(member), word]
                self.states[np.uint64(member), word] = raw_fields(state)[word]
                if both_ways:
                    raw_fields(state)[word] = kept


def actor_for(
    task: Task, scope: Scope, rule: Mechanism | None = None, planner: Mechanism | None = None
) -> Actor:
    made = MeetingActor if needs.agents_meet(task.model) else Actor
    return made(task, scope, (rule or Random()).prepare(task), planner).pack(task.model.binding)
