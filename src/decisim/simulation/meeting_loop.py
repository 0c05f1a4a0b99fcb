"""`MeetingLoop`: the ticks of a world in which agents meet.

Any step may create agents or links, so the loop can return to Python for memory between two turns,
and then go on where it was.
"""

from enum import IntEnum
from typing import cast

import numpy as np
from numpy.typing import NDArray

from decisim.core.agents.header import (
    group_of,
    is_removed,
    kind_of,
    set_last_action,
    set_tag,
    take_income,
)
from decisim.core.agents.population import MAX_AGENTS, SPARE_ROWS
from decisim.core.chance import Chance
from decisim.core.mechanism import NO_PARENT
from decisim.core.model import Model
from decisim.core.outcome import Fate, StepResult
from decisim.core.world import World
from decisim.errors import RunError
from decisim.native import (
    State,
    kernel,
    outlined,
    prefetch,
    raw_fields,
    raw_reals,
    resized,
    state_at,
    tag,
    unchecked,
)
from decisim.simulation.group import Group
from decisim.simulation.loop import LARGE_CROWD, NOBODY, TRANSITIONS_AT_A_TIME, Loop
from decisim.simulation.recorder import PAGE
from decisim.simulation.streams import Purpose

_TURNS_AHEAD = 8
_LARGE_WORLD = 4 * LARGE_CROWD
_NO_STEP = np.nan  # as an agent's credit: it has no step to learn from


class Phase(IntEnum):
    BETWEEN = 0
    STEPS = 1
    ARRIVALS = 2


class MeetingLoop(Loop):
    _fixed = (*Loop._fixed, "is_sequential", "is_synchronous", "kinds", "stages")
    _state_keys = {"credits": "credits"}

    def setup(self) -> None:
        world = cast(World, self.model)
        turns, kinds = world._sim_turns, world._kind_models()
        assert turns
        self.is_sequential = turns.mode == "sequential"
        self.is_synchronous = turns.mode == "synchronous"
        self.kinds, self.stages = len(kinds), len(kinds) if turns.by_kind else 1
        self.perceives = any(kind.defines("perceive") for kind in kinds)
        self.has_events = any(each.role == "event" for each in world._sim_schedules.values())
        self.phase, self.stage, self.turn, self.turns_end = Phase.BETWEEN.value, 0, 0, 0
        self.acting = NOBODY  # a row, for error messages
        self.credits = np.zeros(0)  # what each learner has earned since its last choice
        self.earlier = np.zeros(0)  # what has gone into its credit in this tick
        self.dead = np.zeros(0, dtype=np.int32)  # rows; before the steps, those of one kind
        self.perceiving = Chance(world._seed, Purpose.PERCEIVE)
        self.events = Chance(world._seed, Purpose.EVENTS)
        self.grouping = Chance(world._seed, Purpose.GROUPS)

    def run_on(self, model: Model) -> None:
        super().run_on(model)
        self.population = cast(World, model).sim_agents
        self.counts = self.population.counts

    def reserve(self, counts: list[int], ticks: int) -> tuple[int, int]:
        total = max(sum(counts), self.counts.rows)
        awaited = int(self.counts.awaited.values.sum())
        if total + awaited > MAX_AGENTS:
            raise RunError(f"The population has passed the limit of {MAX_AGENTS:,} agents.")
        generosity = self._generosity()
        self._reserve_rows(self._rows_wanted(total) + awaited + SPARE_ROWS)
        self.credits = resized(self.credits, len(self.order))
        self.earlier = resized(self.earlier, len(self.order))
        self.dead = resized(self.dead, len(self.order))
        transitions = max(
            2 * total, min(generosity * TRANSITIONS_AT_A_TIME, ticks * len(self.order))
        )
        ticks = min(ticks, PAGE)
        for group, count in zip(self.groups, counts, strict=True):
            slots = count + group.arrivals
            spare = slots // 4 if group.arrivals else 0
            slots = slots + spare if group.learns else len(self.order)
            group.reserve(max(slots, 1), ticks + 1, transitions + total)
        return ticks, transitions

    def is_consistent(self) -> bool:
        count, counts = self.crowd.count, self.counts
        agents, tags = self.crowd.agents[:count], self.crowd.states[:count, tag.TAG]
        kinds = np.array([group.kind for group in self.groups])[agents["group"]]
        whose = kinds << tag.KIND_SHIFT | agents["group"] << tag.GROUP_SHIFT
        return (
            count == counts.rows == counts.old_rows
            and np.array_equal(tags, np.arange(count) << tag.ROW_SHIFT | whose)
            and np.array_equal(counts.alive.values, np.bincount(kinds, minlength=self.kinds))
            and np.array_equal(counts.awaited.values, np.zeros(self.kinds))
            and all(space._is_consistent() for space in self.population.all_spaces())
        )

    def _rows_wanted(self, count: int) -> int:
        """An event may give every agent a child."""
        return count * (2 if self.has_events else 1) + SPARE_ROWS

    @unchecked
    def _has_capacity(self, most_steps: int) -> bool:
        fits = self._rows_wanted(self.crowd.count) <= len(self.order) and not self.counts.is_short
        is_in_budget = self.agent_steps + self.crowd.count <= most_steps
        return fits and is_in_budget and self.recorder.filled < PAGE

    def _state(self, row: int) -> State:
        return state_at(self.crowd.states, row)

    def _model_of(self, row: int) -> Model:
        return self._group(group_of(self._state(row))).model

    @kernel
    def found(self, counts: NDArray[np.int64]) -> None:
        """Founders come kind by kind, and are dealt to their groups at random."""
        for index in range(self.group_count):
            self._group(index).arrivals = counts[index]
        for index in range(self.group_count):
            for _ in range(counts[index]):
                self.grouping.restart(self.counts.next_id, 0)
                kind = self._group(index).kind
                dealt = self._draw_group(kind, True)
                self._group(dealt).arrivals -= 1
                self.population.enrol(kind, dealt)
        for row in range(self.counts.rows):
            self._start(row)
        self._welcome(True)
        self.events.restart(0, 0)
        self.model._sim_events(self.events)
        self.population.thaw()
        self.phase, self.is_mid_tick = Phase.ARRIVALS.value, True

    @kernel
    def advance(self, until: int, transitions: int) -> None:
        most = self.agent_steps + transitions
        while self.is_mid_tick or self._goes_on(until, most):
            if self.phase == Phase.BETWEEN:
                self._open()
            if self.phase == Phase.STEPS and not self._take_turns():
                return
            if not self._take_arrivals():
                return
            self._close()

    # Before the steps.

    @kernel
    def preview(self) -> None:
        """Start a tick, and let all perceive. Only for a copy of a run, which cannot go on."""
        self._start_tick()
        self._perceive_together(self.stepping if self.is_sequential else self.perceiving)

    def _start_tick(self) -> None:
        self.step += 1
        self.model.sim_clock.now = self.step
        self.layer_updates.advance()
        self.events.restart(0, self.step)
        self.model._sim_events(self.events)
        self.last = self.crowd.count

    @unchecked
    def _perceive_together(self, chance: Chance) -> None:
        for row in range(self.last):
            if not is_removed(self._state(row)):
                self.acting = row
                chance.restart(raw_fields(self._state(row))[tag.ID], self.step)
                self._model_of(row)._sim_perceive(self._state(row), chance)

    @outlined
    @unchecked
    def _open(self) -> None:
        self._start_tick()
        self.phase, self.is_mid_tick = Phase.STEPS.value, True
        self.stage = self.turn = self.turns_end = 0
        if not self.is_sequential and self.perceives:
            self._perceive_together(self.perceiving)
        self._survey()
        if not self.is_sequential:
            self._choose_together()

    @unchecked
    def _choose_together(self) -> None:
        """Nobody sees another's choice until all have chosen."""
        for row in range(self.last):
            group = self._group(group_of(self._state(row)))
            if not (group.in_turn or is_removed(self._state(row)) or self.stop[0] != 0):
                self.acting = row
                self._ask(row, group, 0)
        if self.any_in_turn:
            self._shuffle(self.turns)
            for turn in range(self.last):
                row = self.acting = self.order[turn]
                group = self._group(group_of(self._state(row)))
                if group.in_turn and not (is_removed(self._state(row)) or self.stop[0] != 0):
                    self._ask(row, group, 0)
        for row in range(self.last if self.stop[0] == 0 else 0):
            if not is_removed(self._state(row)):
                self._commit(row)
        self._aggregate()
        if self.is_synchronous:
            self.population.freeze()

    @unchecked
    def _commit(self, row: int) -> None:
        group = self._group(group_of(self._state(row)))
        action = self.crowd.actions[np.uint64(row)]
        set_last_action(self._state(row), action, group.model.real_actions)
        if group.learns:
            self.credits[np.uint64(row)] = 0.0

    def _aggregate(self) -> None:
        self.market.restart(0, self.step)
        if self.stop[0] == 0:
            self.model.settle(self.crowd, self.market)

    # The steps.

    @outlined
    @unchecked
    def _take_turns(self) -> bool:
        """False if it must return to Python first."""
        while self.turn < self.turns_end or self.stage < self.stages:
            if self.turn == self.turns_end:
                self._order_stage()
            end, is_large = self.turns_end, self.turns_end >= _LARGE_WORLD
            for turn in range(self.turn, end):
                if self.counts.is_short or self.stop[0] != 0:
                    self.turn = turn
                    return False
                if is_large and turn + 3 * _TURNS_AHEAD < end:
                    self._prefetch(turn)
                row = self.acting = self.order[np.uint64(turn)]
                if not is_removed(self._state(row)):
                    self._take_turn(row)
            self.turn = end
        self.acting = NOBODY
        if self.is_sequential:
            self._aggregate()
        self.population.thaw()
        self.phase = Phase.ARRIVALS.value
        return True

    @unchecked
    def _order_stage(self) -> None:
        """Shuffle the rows of the next kind, or of all."""
        order, count = self.order, self.last
        if self.stages > 1:
            count = 0
            for row in range(self.last):
                self.dead[np.uint64(count)] = row
                count += kind_of(self._state(row)) == self.stage
        self.ordering.restart(self.stage, self.step)
        for placed in range(count):
            place = np.uint64(self.ordering.integer(0, placed))
            order[np.uint64(placed)] = order[place]
            order[place] = self.dead[np.uint64(placed)] if self.stages > 1 else placed
        self.stage, self.turn, self.turns_end = self.stage + 1, 0, count

    @unchecked
    def _prefetch(self, turn: int) -> None:
        order, ahead = self.order, _TURNS_AHEAD
        self.population.prefetch(
            order[turn + ahead], order[turn + 2 * ahead], order[turn + 3 * ahead]
        )
        prefetch(self.crowd.actions, order[turn + ahead])

    @unchecked
    def _take_turn(self, row: int) -> None:
        state = self._state(row)
        group, number = self._group(group_of(state)), raw_fields(state)[tag.ID]
        self.stepping.restart(number, self.step)
        if self.is_sequential and group.follows_rule:
            self.deciding[0].restart(number, self.step)
            reward, fate = group.model._sim_turn(state, self.deciding[0], self.stepping)
        elif self.is_sequential:
            reward, fate = self._choose_and_step(row, group)
        else:
            effort = 0 if group.follows_rule else self.crowd.agents[np.uint64(row)].effort
            action = self.crowd.actions[np.uint64(row)]
            reward, fate = group.model.live(state, action, effort, self.stepping)
        if fate != Fate.GOES_ON:
            self._meet_fate(row, reward, fate)
        raw_reals(state)[tag.INCOME] += reward
        raw_fields(state)[tag.TAG] &= ~tag.WRITTEN
        self.agent_steps += 1

    @outlined
    @unchecked
    def _choose_and_step(self, row: int, group: Group) -> StepResult:
        state = self._state(row)
        if group.learns:
            self._collect(row, group)
            self._teach(row, group, False)
        group.model._sim_perceive(state, self.stepping)
        if is_removed(state):
            return StepResult(0.0, Fate.GOES_ON.value)
        self._ask(row, group, 0)
        self._commit(row)
        action, effort = (
            self.crowd.actions[np.uint64(row)],
            self.crowd.agents[np.uint64(row)].effort,
        )
        return group.model.live(state, action, effort, self.stepping)

    @unchecked
    def _meet_fate(self, row: int, reward: float, fate: int) -> None:
        if fate == Fate.ILLEGAL:
            self.crowd.actions[row], self.faulty_action = reward, row
            raise ValueError("an agent chose an action that is not legal")
        if is_removed(self._state(row)):
            return
        if fate == Fate.FINISHED:
            self.population.bury(row)
        else:
            if fate == Fate.FERTILE:
                child = self._state(self.population.give_birth(row))
                self._model_of(row).deliver(self._state(row), child, self.stepping)
            if not is_removed(self._state(row)):
                self._check(row)

    @unchecked
    def _collect(self, row: int, group: Group) -> None:
        """Move what a learner has been paid to its credit, and to its total for this tick."""
        income = take_income(self._state(row))
        self.credits[np.uint64(row)] += income
        self.earlier[np.uint64(row)] += income

    @unchecked
    def _teach(self, row: int, group: Group, finished: bool) -> None:
        agent, credit = self.crowd.agents[np.uint64(row)], self.credits[np.uint64(row)]
        mechanism = group.mechanism_for(agent.slot, 0)
        if credit == credit:
            self.learning.restart(agent.id, self.step)
            state = self._state(row)
            mechanism.learn(group.model, agent.slot, state, credit, finished, False, self.learning)
        elif finished:
            mechanism._release(agent.slot)
        self.credits[np.uint64(row)] = _NO_STEP

    # After the steps.

    @outlined
    def _take_arrivals(self) -> bool:
        """Give each new agent a group and a slot. False if Python must first make room."""
        counts = self.counts
        for kind in range(self.kinds):
            while counts.awaited.get(kind) > 0:
                if counts.is_short:
                    return False
                counts.awaited.set(kind, counts.awaited.get(kind) - 1)
                self.grouping.restart(counts.next_id, self.step)
                self._start(self.population.enrol(kind, self._draw_group(kind, False)))
        for kind in range(self.kinds):
            if counts.awaited.get(kind) > 0:  # `start` has asked for more.
                return False
        for index in range(self.group_count):
            self._group(index).arrivals = 0
        for row in range(self.crowd.count, counts.rows):
            state = self._state(row)
            if group_of(state) == tag.NO_GROUP:
                self.grouping.restart(raw_fields(state)[tag.ID], self.step)
                flags = raw_fields(state)[tag.TAG] & tag.BYTE
                set_tag(state, row, kind_of(state), self._draw_group(kind_of(state), False), flags)
            self._group(group_of(state)).arrivals += 1
        for index in range(self.group_count):
            group = self._group(index)
            if group.count + group.arrivals > len(group.free_slots):
                return False
        self.population.thaw()
        self._welcome(False)
        return True

    def _draw_group(self, kind: int, is_founder: bool) -> int:
        """By the founders that each group of this kind still lacks, or by those that it had."""
        total = chosen = 0
        for index in range(self.group_count):
            group = self._group(index)
            if group.kind == kind:
                share = group.arrivals if is_founder else max(group.founders, 1)
                total += share
                if share == total or self.grouping.integer(1, total) <= share:
                    chosen = index
        return chosen

    def _start(self, row: int) -> None:
        self.acting = row
        self.starting.restart(raw_fields(self._state(row))[tag.ID], self.step)
        self.population.place(row, self.starting)
        self._model_of(row).begin(self._state(row), self.starting)
        self._check(row)

    @outlined
    @unchecked
    def _welcome(self, are_founders: bool) -> None:
        crowd = self.crowd
        for row in range(crowd.count, self.counts.rows):
            state, agent, parent = self._state(row), crowd.agents[row], self.counts.parents.get(row)
            group, parent_slot = self._group(group_of(state)), NO_PARENT
            agent.id, agent.group, agent.parent = raw_fields(state)[tag.ID], group_of(state), NOBODY
            if parent != NOBODY:
                agent.parent = crowd.agents[parent].id
                if crowd.agents[parent].group == agent.group:
                    parent_slot = crowd.agents[parent].slot
            self.births.restart(agent.id, self.step)
            agent.slot, agent.age, agent.effort = (
                group.allocate_slot(parent_slot, self.births),
                0,
                0,
            )
            agent.reward = crowd.actions[row] = np.nan
            self.credits[row], self.earlier[row] = _NO_STEP, 0.0
            if parent_slot == NO_PARENT and not are_founders:
                group.draw_traits(agent.slot, self.births)
            mechanism = group.mechanism_for(agent.slot, 0)
            mechanism.welcome(group.model, agent.slot, parent_slot, self.births)
            group.arrivals = 0
        crowd.count = self.counts.rows

    @outlined
    @unchecked
    def _close(self) -> None:
        """Pay out the tick's rewards, let the dead leave, and record."""
        crowd, deaths = self.crowd, 0
        for row in range(crowd.count):
            state = self._state(row)
            group, agent = self._group(group_of(state)), crowd.agents[np.uint64(row)]
            if group.learns:
                self._collect(row, group)
                income, self.earlier[np.uint64(row)] = self.earlier[np.uint64(row)], 0.0
            else:
                income = take_income(state)
            group.reward += income
            raw_reals(state)[tag.LAST_REWARD] = income
            if row < self.last:
                agent.reward, agent.age = income, agent.age + 1
                action = raw_reals(state)[tag.LAST_ACTION]
                whole = float(raw_fields(state)[tag.LAST_ACTION])
                crowd.actions[np.uint64(row)] = action if group.model.real_actions else whole
            if group.learns and (is_removed(state) or not self.is_sequential):
                self._teach(row, group, is_removed(state))
            if raw_fields(state)[tag.TAG] & (tag.WRITTEN | tag.REMOVED) == tag.WRITTEN:
                self._check(row)
                raw_fields(state)[tag.TAG] &= ~tag.WRITTEN
            self.dead[np.uint64(deaths)] = row
            deaths += is_removed(state)
        self._remove_dead(deaths)
        if self.step > 0:
            self._reflect()
        self.recorder.take(crowd, self.groups)
        self.phase, self.is_mid_tick = Phase.BETWEEN.value, False

    @unchecked
    def _remove_dead(self, deaths: int) -> None:
        """Fill each dead agent's row with the last one, starting from the end."""
        crowd = self.crowd
        for death in range(deaths - 1, -1, -1):
            row, last = np.uint64(self.dead[death]), np.uint64(crowd.count - 1)
            self._group(crowd.agents[row].group).free_slot(crowd.agents[row].slot)
            crowd.count -= 1
            if row != last:
                crowd.agents[row], crowd.actions[row] = crowd.agents[last], crowd.actions[last]
                self.credits[row] = self.credits[last]
                self.population.renumber(crowd.count, self.dead[death])
        self.counts.rows = self.counts.old_rows = crowd.count
        self.population.thaw()
