"""The one loop behind every run. A tick is: choose, aggregate, step, learn.

In a world, all agents act in each tick. In a single-agent model, a tick is one transition, and
the agents (several, for ants) take turns, each in an episode of its own.
"""

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.mechanism import NO_PARENT
from decisim.core.model import Fate, Model
from decisim.core.world import World
from decisim.native import (
    Compiled,
    kernel,
    outlined,
    python_only,
    records,
    resized,
    state_at,
    unchecked,
)
from decisim.simulation.group import Group
from decisim.simulation.prefetch import TURNS_AHEAD, Prefetcher
from decisim.simulation.recorder import PAGE, Recorder
from decisim.simulation.streams import Purpose

NOBODY = -1
_LARGE_CROWD = 5000  # agents; fewer stay in the processor's cache, with their cells


class Loop(Compiled):
    _fixed = ("group_count", "episode_length")

    def __init__(
        self,
        model: Model,
        groups: list[Group],
        recorder: Recorder,
        seed: int,
        stop: NDArray[np.int64],
    ) -> None:
        self.groups, self.recorder, self.stop = groups, recorder, stop
        self.run_on(model)
        self.group_count = len(groups)
        self.lanes = max(group.lanes for group in groups)
        self.any_in_turn = any(group.in_turn for group in groups)
        self.solo = not isinstance(model, World)
        self.growth = 2 if model.defines("fertile") else 1  # the most that one tick can multiply
        self.crowd = Crowd(model.state_words)
        self.order = np.zeros(0, dtype=np.int32)
        self.dead = np.zeros(0, dtype=np.int32)
        self.step = self.agent_steps = self.next_id = self.deaths = 0
        self.first = self.last = 0  # the rows that act in this tick
        self.faulty_state = self.faulty_action = NOBODY  # rows, for the error message
        self.episodes, self.returns = 0, 0.0  # of the episodes that have ended
        self.lives = records(0, gain=float, weight=float)  # discounted, in the current episodes
        self.starting, self.stepping = Chance(seed, Purpose.START), Chance(seed, Purpose.STEP)
        self.ordering, self.turns = Chance(seed, Purpose.ORDER), Chance(seed, Purpose.TURNS)
        self.market, self.births = Chance(seed, Purpose.MARKET), Chance(seed, Purpose.BIRTH)
        self.learning, self.surveying = Chance(seed, Purpose.LEARN), Chance(seed, Purpose.SURVEY)
        self.deciding = [Chance(seed, Purpose.DECIDE) for _ in range(self.lanes)]

    @python_only
    def run_on(self, model: Model) -> None:
        self.model = model
        self.episode_length = model.horizon or model.episode_length
        self.prefetcher = Prefetcher(model).pack()
        self.recorder.watch(model)

    @python_only
    def reserve(self, rows: int) -> None:
        self.crowd.reserve(rows)
        if len(self.order) < len(self.crowd.agents):
            self.order = resized(self.order, len(self.crowd.agents))
            self.dead = resized(self.dead, len(self.crowd.agents))
            self.lives = resized(self.lives, len(self.crowd.agents) * self.solo)

    @kernel
    def found(self, counts: NDArray[np.int64]) -> None:
        """Create each group's founders."""
        for group in range(len(counts)):
            for _ in range(counts[group]):
                self._begin_episode(self._add_agent(group, NOBODY, NO_PARENT))
        if not self.solo:
            self.recorder.take(self.crowd, self.groups)

    @kernel
    def advance(self, until: int, transitions: int) -> None:
        """Tick up to step `until`, or until the room that Python has reserved may run out."""
        most = self.agent_steps + transitions
        while self.step < until and self.stop[0] == 0 and self._has_room(most):
            self.open_tick()
            self.decide(0, False)
            self.close_tick()

    @unchecked
    def _has_room(self, most_steps: int) -> bool:
        if self.solo:
            return self.agent_steps < most_steps
        count = self.crowd.count
        for index in range(self.group_count):
            if self.growth * self.groups[index].count > len(self.groups[index].free_slots):
                return False
        fits = self.growth * count <= len(self.order) and self.recorder.filled < PAGE
        return fits and self.agent_steps + count <= most_steps

    @kernel
    @unchecked
    def open_tick(self) -> None:
        self.step += 1
        self.model.lens.now = self.step
        if self.solo:
            self.first = 0 if self.last == self.crowd.count else self.last
            self.last = self.first + 1
        else:
            self.last = self.crowd.count
        for index in range(self.group_count):
            group = self.groups[index]
            for lane in range(group.lanes):
                self.surveying.restart(index, self.step)
                group.mechanisms[lane].survey(self.model, self.crowd, self.surveying)

    @kernel
    @unchecked
    def decide(self, lane: int, shared: bool) -> None:
        """Ask this lane's share of the agents that decide all at once."""
        for row in range(self.first, self.last):
            if row + TURNS_AHEAD < self.last and self.last >= _LARGE_CROWD:
                self.prefetcher.surroundings(self.crowd, row + TURNS_AHEAD)
            group = self.groups[self.crowd.agents[np.uint64(row)].group]
            owner = row % group.lanes if shared else 0
            if owner == lane and not group.in_turn:
                self._ask(row, group, lane)
                if self.stop[0] != 0:
                    return

    @outlined
    @unchecked
    def _decide_in_turn(self) -> None:
        self._shuffle(self.turns)
        for turn in range(self.last - self.first):
            group = self.groups[self.crowd.agents[self.order[turn]].group]
            if group.in_turn and self.stop[0] == 0:
                self._ask(self.order[turn], group, 0)

    @unchecked
    def _ask(self, row: int, group: Group, lane: int) -> None:
        agent, state = self.crowd.agents[np.uint64(row)], state_at(self.crowd.states, row)
        mechanism, chance = group.mechanism_for(agent.slot, lane), self.deciding[lane]
        chance.restart(agent.id, self.step)
        action = mechanism.decide(self.model, agent.slot, state, chance)
        self.crowd.actions[np.uint64(row)], agent.effort = action, mechanism.effort
        if not (mechanism.always_legal or self.model.allows(state, action)):
            self.faulty_action = row
            raise ValueError("an agent chose an action that is not legal")

    @kernel
    @unchecked
    def close_tick(self) -> None:
        if self.any_in_turn:
            self._decide_in_turn()
        if self.stop[0] != 0:
            return
        acting = self.last - self.first
        self.market.restart(0, self.step)
        self.model.settle(self.crowd, self.market)
        self._shuffle(self.ordering)
        for turn in range(acting):
            if turn + 2 * TURNS_AHEAD < acting and acting >= _LARGE_CROWD:
                self.prefetcher.agent(self.crowd, self.order[np.uint64(turn + 2 * TURNS_AHEAD)])
                self.prefetcher.surroundings(self.crowd, self.order[np.uint64(turn + TURNS_AHEAD)])
            self._resolve(self.order[np.uint64(turn)])
        self.agent_steps += acting
        if self.deaths > 0:
            self._bury()
        if not self.solo or self.last == self.crowd.count:
            self._reflect()
        if not self.solo:
            self.recorder.take(self.crowd, self.groups)

    @unchecked
    def _shuffle(self, chance: Chance) -> None:
        self.order[0] = self.first
        if self.last - self.first > 1:
            self._shuffle_in_the_rest(chance)

    @outlined
    @unchecked
    def _shuffle_in_the_rest(self, chance: Chance) -> None:
        chance.restart(0, self.step)
        for placed in range(1, self.last - self.first):
            place = np.uint64(chance.integer(0, placed))
            self.order[np.uint64(placed)] = self.order[place]
            self.order[place] = self.first + placed

    @unchecked
    def _resolve(self, row: int) -> None:
        model, state = self.model, state_at(self.crowd.states, row)
        agent = self.crowd.agents[np.uint64(row)]
        self.stepping.restart(agent.id, self.step)
        outcome = model.live(state, self.crowd.actions[np.uint64(row)], agent.effort, self.stepping)
        reward, fate = outcome.real, int(outcome.imag)
        finished = fate == Fate.FINISHED
        if fate == Fate.OUT_OF_RANGE:
            self._check(row)
        group = self.groups[agent.group]
        group.reward += reward
        agent.reward = reward
        agent.age += 1
        cut_short = (agent.age == self.episode_length and not finished) or fate == Fate.CUT_SHORT
        if group.learns:
            self.learning.restart(agent.id, self.step)
            mechanism = group.mechanism_for(agent.slot, 0)
            mechanism.learn(model, agent.slot, state, reward, finished, cut_short, self.learning)
        if self.solo:
            self._add_to_episode(row, reward, finished or cut_short)
        elif finished:
            self.dead[self.deaths] = row
            self.deaths += 1
        elif fate == Fate.FERTILE:
            self._give_birth(row)

    @unchecked
    def _check(self, row: int) -> None:
        if not self.model.is_valid(state_at(self.crowd.states, row)):
            self.faulty_state = row
            raise ValueError("a state left its declared range")

    @unchecked
    def _add_to_episode(self, row: int, reward: float, ends: bool) -> None:
        life = self.lives[np.uint64(row)]
        life.gain += life.weight * reward
        life.weight *= self.model.discount
        if ends:
            self.episodes += 1
            self.returns += life.gain
            self._begin_episode(row)

    @unchecked
    def _begin_episode(self, row: int) -> None:
        agent = self.crowd.agents[np.uint64(row)]
        agent.age = 0
        self.starting.restart(agent.id, self.step)
        self.model.begin(state_at(self.crowd.states, row), self.starting)
        self._check(row)
        if self.solo:
            self.lives[np.uint64(row)].gain, self.lives[np.uint64(row)].weight = 0.0, 1.0

    @outlined
    def _add_agent(self, index: int, parent_id: int, parent_slot: int) -> int:
        group, row = self.groups[index], self.crowd.count
        agent = self.crowd.agents[row]
        self.births.restart(self.next_id, self.step)
        agent.id, agent.parent, agent.group = self.next_id, parent_id, index
        agent.slot, agent.age, agent.effort = group.admit(parent_slot, self.births), 0, 0
        agent.reward = self.crowd.actions[row] = np.nan
        self.crowd.count += 1
        self.next_id += 1
        group.mechanism_for(agent.slot, 0).welcome(self.model, agent.slot, parent_slot, self.births)
        return row

    @outlined
    def _give_birth(self, row: int) -> None:
        agent = self.crowd.agents[row]
        born = self._add_agent(int(agent.group), agent.id, int(agent.slot))
        parent, child = state_at(self.crowd.states, row), state_at(self.crowd.states, born)
        self.model.copy(parent, child)
        self.model.deliver(parent, child, self.stepping)
        self._check(row)
        self._check(born)

    @outlined
    def _bury(self) -> None:
        """Fill each dead agent's row with the last living agent."""
        crowd = self.crowd
        for death in range(self.deaths):
            agent = crowd.agents[self.dead[death]]
            self.groups[agent.group].release(agent.slot)
            agent.slot = NOBODY
        for death in range(self.deaths):
            while crowd.count > 0 and crowd.agents[crowd.count - 1].slot == NOBODY:
                crowd.count -= 1
            row = self.dead[death]
            if row < crowd.count:
                crowd.count -= 1
                crowd.agents[row] = crowd.agents[crowd.count]
                crowd.actions[row] = crowd.actions[crowd.count]
                self.model.copy(state_at(crowd.states, crowd.count), state_at(crowd.states, row))
        self.deaths = 0

    @unchecked
    def _reflect(self) -> None:
        for index in range(self.group_count):
            self.learning.restart(NOBODY - index, self.step)
            self.groups[index].mechanisms[0].reflect(self.model, self.learning)
