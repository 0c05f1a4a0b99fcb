"""`MeetingLoop`: the ticks of a world in which agents meet.

Any step may create agents or links, so the loop can return to Python for memory between two turns,
and then go on where it was.
"""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from decisim.core.agents.header import (
    group_of,
    is_removed,
    set_last_action,
)
from decisim.core.agents.population import MAX_AGENTS, SPARE_ROWS
from decisim.core.agents.queue import Queue
from decisim.core.assignments import counted_constants
from decisim.core.chance import Chance, nth_place
from decisim.core.mechanism import Mechanism
from decisim.core.model import Model
from decisim.core.needs import has_events, kinds_of, spaces_of
from decisim.core.outcome import Fate
from decisim.core.world import World
from decisim.errors import RunError
from decisim.native import (
    kernel,
    outlined,
    prefetch,
    raw_fields,
    raw_reals,
    resized,
    tag,
    unchecked,
)
from decisim.simulation.group import Group
from decisim.simulation.loop import NOBODY, SINGLE_STEPS, TRANSITIONS_AT_A_TIME, Loop
from decisim.simulation.recorder import PAGE
from decisim.simulation.streams import Purpose
from decisim.simulation.turnover import Phase, Turnover
from decisim.spaces.game import is_one_shot
from decisim.spaces.matching import Matching

_LARGE_WORLD = 20_000  # agents; fewer stay in the processor's cache
_FEWEST_TICKS = 16  # to reserve for, since a population may shrink
_MOST_TURNS = 4096  # in one call, between two looks at whether to stop
_AHEAD = 8  # turns, for prefetching
_KIND = tag.BYTE << tag.KIND_SHIFT


class MeetingLoop(Turnover):
    _fixed = (*Loop._fixed, "is_sequential", "is_synchronous", "kinds", "stages")

    def setup(self) -> None:
        world = cast(World, self.model)
        turns, kinds = world._sim_turns, world._kind_models()
        assert turns
        super().setup()
        self.is_synchronous = turns.mode == "synchronous"
        self.stages = len(kinds) if turns.by_kind else 1
        self.perceives = any(kind.defines("perceive") for kind in kinds)
        self.has_events = has_events(world)
        self.is_matched = any(isinstance(each, Matching) for each in spaces_of(world))
        changes = self.has_events or any(map(world.defines, ("perceive", "fertile", "pay")))
        self.is_one_shot = is_one_shot(world) and not (changes or self.is_synchronous)
        self.stage = 0
        self.queue = Queue(self.deciding[0], self.stepping)
        # Hooks that see the crowd need its records at every tick. Python needs them at the end.
        surveys = (type(g.mechanisms[0]).survey is not Mechanism.survey for g in self.groups)
        self.is_watched = world.defines("aggregate") or any(surveys)
        self.perceiving = Chance(world._seed, Purpose.PERCEIVE)
        self.events = Chance(world._seed, Purpose.EVENTS)

    def run_on(self, model: Model) -> None:
        super().run_on(model)
        if not (model.binding.interpreted or kinds_of(model)):
            for space in self.population.all_spaces():
                space._copy_fields(counted_constants(model._numba_type_), model.space)

    def stand_in(self, group: Group, mechanism: Mechanism) -> None:
        super().stand_in(group, mechanism)
        self.is_watched = self.any_learns = True

    def reserve(self, counts: list[int], ticks: int) -> tuple[int, int]:
        total = max(sum(counts), self.counts.rows)
        awaited = int(self.counts.awaited.values.sum())
        if total + awaited > MAX_AGENTS:
            raise RunError(f"The population has passed the limit of {MAX_AGENTS:,} agents.")
        generosity = self._generosity()
        self._reserve_rows(self._rows_wanted(total) + awaited + SPARE_ROWS)
        self.credits = resized(self.credits, len(self.order))
        self.earlier = resized(self.earlier, len(self.order))
        self.found_rows = resized(self.found_rows, len(self.order))
        self.queue.rows, self.queue.actions = self.order, self.crowd.actions
        transitions = max(
            2 * total, min(generosity * TRANSITIONS_AT_A_TIME, ticks * len(self.order))
        )
        ticks = min(ticks, PAGE, max(_FEWEST_TICKS, transitions // max(1, total)))
        self.recorder.reserve(max(ticks, 1))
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
        return fits and is_in_budget and self.recorder.has_room()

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
        if self._take_arrivals():
            self._close()

    @kernel
    def advance(self, until: int, transitions: int) -> None:
        most = self.agent_steps + transitions
        if not self.is_mid_tick:
            self.population.thaw()  # The spaces catch up with what Python has changed.
        while self.is_mid_tick or self._goes_on(until, most):
            if self.is_one_shot and self.agent_steps >= SINGLE_STEPS and not self.is_mid_tick:
                self._play_round()
                continue
            if self.phase == Phase.BETWEEN:
                self._open()
            if self.phase == Phase.STEPS and not self._take_turns():
                return
            if not self._take_arrivals():
                return
            self._close()
        self._publish()

    @unchecked
    def _play_round(self) -> None:
        """A whole tick of a game in which nothing changes but the choices, so no order matters."""
        self._start_tick()
        if self.is_watched:
            self._survey()
        self._choose_together()
        if self.stop[0] != 0:
            return
        self.acting = NOBODY
        self.model._sim_pay_all()
        for row in range(self.last):
            state, agent = self._state(row), self.crowd.agents[np.uint64(row)]
            group, reward = self._group(agent.group), raw_reals(state)[tag.LAST_REWARD]
            group.reward += reward
            if group.learns:
                self.credits[np.uint64(row)] = reward
                self._teach(row, group, False)
        self.agent_steps += self.last
        self._reflect()
        self.recorder.take(self.crowd, self.groups)

    # Before the steps.

    @kernel
    def preview(self, surveys: bool) -> None:
        """Start a tick, and let all perceive. Only for a copy of a run, which cannot go on."""
        self._start_tick()
        self._perceive_together(self.stepping if self.is_sequential else self.perceiving)
        if surveys:
            self._survey()

    def _start_tick(self) -> None:
        if self.is_watched:
            self._publish()
        self.step += 1
        self.model.sim_clock.now = self.step
        self.layer_updates.advance()
        self.events.restart(0, self.step)
        if self.is_matched:
            self.population.start_tick(self.events)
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
        self.stage = self.queue.turn = self.queue.length = 0
        self.queue.tick = self.step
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
        if self.any_reviews and self.stop[0] == 0:
            self._review_all()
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
        queue = self.queue
        while queue.turn < queue.length or self.stage < self.stages:
            if self.counts.is_short or self.stop[0] != 0:
                return False
            if queue.turn == queue.length:
                self._order_stage()
            elif is_removed(self._state(queue.rows[np.uint64(queue.turn)])):
                queue.turn += 1
            else:
                self._take_turns_of_group()
        self.acting = NOBODY
        if self.is_sequential:
            for row in range(self.last if self.is_watched else 0):
                self._publish_action(row)
            self._aggregate()
        self.population.thaw()
        self.phase = Phase.ARRIVALS.value
        return True

    @unchecked
    def _order_stage(self) -> None:
        """Shuffle the rows of the next kind, or of all."""
        order, chosen, count = self.order, self.found_rows, 0
        if self.stages > 1:
            count = self._find_rows(self.last, _KIND, self.stage << tag.KIND_SHIFT)
        else:
            count = self.last
        self.ordering.restart(self.stage, self.step)
        bits = self.ordering.counter
        for placed in range(count):
            place = np.uint64(nth_place(bits, placed))
            order[np.uint64(placed)] = order[place]
            order[place] = chosen[np.uint64(placed)] if self.stages > 1 else placed
        self.stage += 1
        self.queue.turn, self.queue.length, self.queue.is_large = 0, count, count >= _LARGE_WORLD

    @unchecked
    def _take_turns_of_group(self) -> None:
        """The next turn, and as many more as the same group can take in one call."""
        queue, action, first = self.queue, 0.0, self.queue.turn
        row = self.acting = queue.rows[np.uint64(queue.turn)]
        state, group = self._state(row), self._group(group_of(self._state(row)))
        most = 1 if self.agent_steps < SINGLE_STEPS else _MOST_TURNS
        queue.end, queue.steps = min(queue.length, queue.turn + most), 0
        if self.is_sequential and group.follows_rule:
            action, fate = group.model._sim_follow_rule(state, queue)
        elif self.is_sequential or group.pays:
            queue.turn, queue.steps = queue.turn + 1, 1
            fate = self._take_turn(row, group)
        else:
            fate = group.model._sim_carry_out(state, queue)
        self.agent_steps += queue.steps
        for turn in range(first, queue.turn if self.is_sequential and self.is_watched else 0):
            self.crowd.stepped_in[queue.rows[turn]] = self.step
        if fate != Fate.GOES_ON:
            row = queue.rows[queue.turn - 1]
            if fate == Fate.ILLEGAL:
                self.crowd.actions[row], self.faulty_action = action, row
                raise ValueError("an agent chose an action that is not legal")
            self._check(row)

    @unchecked
    def _take_turn(self, row: int, group: Group) -> int:
        state, agent = self._state(row), self.crowd.agents[np.uint64(row)]
        if self.queue.turn + _AHEAD < self.queue.length:
            prefetch(self.crowd.states, self.order[np.uint64(self.queue.turn + _AHEAD)])
            prefetch(self.crowd.agents, self.order[np.uint64(self.queue.turn + _AHEAD)])
        self.stepping.restart(agent.id, self.step)
        if self.is_sequential:
            if group.learns:
                self._collect(row)
                self._teach(row, group, False)
            group.model._sim_perceive(state, self.stepping)
            if is_removed(state):
                return Fate.GOES_ON.value
            self._ask(row, group, 0)
            self._commit(row)
            if group.reviews:
                self._review(row)
        action = self.crowd.actions[np.uint64(row)]
        return group.model._sim_live(state, action, agent.effort, self.stepping)
