"""`Turnover`: the end of a tick among agents that meet. Arrivals, rewards, and deaths."""

from enum import IntEnum
from typing import cast

import numpy as np

from decisim.core.agents.header import (
    group_of,
    is_removed,
    kind_of,
    set_tag,
    take_income,
)
from decisim.core.chance import Chance
from decisim.core.mechanism import NO_PARENT
from decisim.core.model import Model
from decisim.core.needs import turns_of
from decisim.core.world import World
from decisim.native import (
    State,
    address_of,
    outlined,
    raw_fields,
    raw_reals,
    state_at,
    tag,
    unchecked,
)
from decisim.native.lanes import lowest_bit
from decisim.simulation.group import Group
from decisim.simulation.loop import NOBODY, Loop
from decisim.simulation.streams import Purpose

_BITS = 62  # rows that are read at a time
_NO_STEP = np.nan  # as an agent's credit: it has no step to learn from


class Phase(IntEnum):
    BETWEEN = 0
    STEPS = 1
    ARRIVALS = 2


class Turnover(Loop):
    _state_keys = {"credits": "credits", "published": "published"}

    def setup(self) -> None:
        self.is_sequential = turns_of(self.model).mode == "sequential"
        self.kinds, self.phase = len(self.model._kind_models()), Phase.BETWEEN.value
        self.grouping = Chance(self.model._seed, Purpose.GROUPS)
        self.published = 0  # the tick that the crowd's records are of
        self.any_learns = any(group.learns for group in self.groups)
        self.acting = NOBODY  # a row, for error messages
        self.credits = np.zeros(0)  # what each learner has earned since its last choice
        self.earlier = np.zeros(0)  # what has gone into its credit in this tick
        self.found_rows = np.zeros(0, dtype=np.int64)

    def run_on(self, model: Model) -> None:
        super().run_on(model)
        self.population = cast(World, model).sim_agents
        self.counts = self.population.counts

    def _state(self, row: int) -> State:
        return state_at(self.crowd.states, row)

    def _is_alive(self, row: int) -> bool:
        return not is_removed(self._state(row))

    def _model_of(self, row: int) -> Model:
        return self._group(group_of(self._state(row))).model

    @outlined
    @unchecked
    def _find_rows(self, end: int, mask: int, wanted: int) -> int:
        """List the rows whose tags match. It reads many, so that no read awaits a write."""
        count = 0
        for start in range(0, end, _BITS):
            bits = 0
            for row in range(min(end, start + _BITS) - 1, start - 1, -1):
                bits += bits + (raw_fields(self._state(row))[tag.TAG] & mask == wanted)
            while bits != 0:
                self.found_rows[np.uint64(count)] = start + lowest_bit(bits)
                count, bits = count + 1, bits & bits - 1
        return count

    @unchecked
    def _collect(self, row: int) -> None:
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
            agent.slot, agent.effort = group.allocate_slot(parent_slot, self.births), 0
            agent.age = self.published - self.step  # 0, once it is published
            agent.reward = crowd.actions[row] = np.nan
            self.credits[row], self.earlier[row] = _NO_STEP, 0.0
            if parent_slot == NO_PARENT and not are_founders:
                group.draw_traits(agent.slot, self.births)
            mechanism = group.mechanism_for(agent.slot, 0)
            mechanism.welcome(group.model, agent.slot, parent_slot, self.births)
            group.arrivals = 0
            if not is_removed(state):
                self._check_written(row)
        crowd.count = self.counts.rows

    @outlined
    @unchecked
    def _close(self) -> None:
        """Pay out the tick's rewards, let the dead leave, and record."""
        if self.any_learns:
            self._teach_all()
        flags = 0
        for start in range(0, self.group_count, 2):  # Two sums at a time stay in registers.
            first = second = 0.0
            for row in range(self.crowd.count):
                word, income = (
                    raw_fields(self._state(row))[tag.TAG],
                    raw_reals(self._state(row))[tag.INCOME],
                )
                group = (word >> tag.GROUP_SHIFT & tag.BYTE) - start
                first, second = first + income * (group == 0), second + income * (group == 1)
                flags |= word & ~((word & tag.REMOVED) * tag.WRITTEN)  # The dead need no check.
                if start + 2 >= self.group_count:
                    raw_reals(self._state(row))[tag.LAST_REWARD] = take_income(self._state(row))
            self._group(start).reward += first
            self._group(min(start + 1, self.group_count - 1)).reward += second
        if flags & tag.WRITTEN:
            for place in range(self._find_rows(self.crowd.count, tag.BYTE, tag.WRITTEN)):
                self._check_written(self.found_rows[place])
        rows = self.crowd.count if flags & tag.REMOVED else 0
        self._remove_dead(self._find_rows(rows, tag.REMOVED, tag.REMOVED))
        if self.step > 0:
            self._reflect()
        self.recorder.take(self.crowd, self.groups)
        self.phase, self.is_mid_tick = Phase.BETWEEN.value, False

    @unchecked
    def _teach_all(self) -> None:
        for row in range(self.crowd.count):
            state, group = self._state(row), self._group(group_of(self._state(row)))
            if group.learns:
                self._collect(row)
                income = raw_reals(state)[tag.LAST_REWARD] = self.earlier[np.uint64(row)]
                raw_reals(state)[tag.INCOME] = income
                self.earlier[np.uint64(row)] = 0.0
                if is_removed(state) or not self.is_sequential:
                    self._teach(row, group, is_removed(state))

    @unchecked
    def _check_written(self, row: int) -> None:
        """For an agent that is new, or has been changed since its own step."""
        self._check(row)
        raw_fields(self._state(row))[tag.TAG] &= ~tag.WRITTEN

    @unchecked
    def _remove_dead(self, deaths: int) -> None:
        """Fill each dead agent's row with the last one, starting from the end."""
        crowd = self.crowd
        for death in range(deaths - 1, -1, -1):
            row, last = np.uint64(self.found_rows[death]), np.uint64(crowd.count - 1)
            self._group(crowd.agents[row].group).free_slot(crowd.agents[row].slot)
            crowd.agents[row], self.credits[row] = crowd.agents[last], self.credits[last]
            crowd.count -= 1
        self.population.fill_rows(address_of(state_at(self.found_rows, 0)), deaths)

    @outlined
    @unchecked
    def _publish(self) -> None:
        """Bring the crowd's records up to date with the states."""
        for row in range(self.crowd.count if self.published < self.step else 0):
            agent = self.crowd.agents[np.uint64(row)]
            agent.age += self.step - self.published
            agent.reward = raw_reals(self._state(row))[tag.LAST_REWARD] if agent.age else np.nan
            self._publish_action(row)
        self.published = self.step

    @unchecked
    def _publish_action(self, row: int) -> None:
        action = raw_reals(self._state(row))[tag.LAST_ACTION]
        if not self._model_of(row).real_actions:
            whole = raw_fields(self._state(row))[tag.LAST_ACTION]
            action = whole if whole != NOBODY else np.nan
        self.crowd.actions[np.uint64(row)] = action
