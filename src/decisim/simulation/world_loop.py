"""`WorldLoop`: all agents act in each tick, in a random order, and may die or bear a child."""

import numpy as np

from decisim.core.agents.population import MAX_AGENTS
from decisim.core.assignments import are_steps_independent
from decisim.core.batches import FATES
from decisim.core.model import Model
from decisim.core.outcome import Fate
from decisim.errors import RunError
from decisim.native import outlined, resized, state_at, unchecked
from decisim.simulation.loop import LARGE_CROWD, NOBODY, SINGLE_STEPS, TRANSITIONS_AT_A_TIME, Loop
from decisim.simulation.prefetch import TURNS_AHEAD
from decisim.simulation.recorder import PAGE

_SPARE_ROWS = 64
_DEAD = -1  # as an agent's effort


class WorldLoop(Loop):
    def setup(self) -> None:
        self.growth = 2 if self.model.defines("fertile") else 1  # the most that a tick multiplies
        self.dead, self.deaths = np.zeros(0, dtype=np.int32), 0

    def run_on(self, model: Model) -> None:
        super().run_on(model)
        apart = all(group.learns_apart for group in self.groups)
        self.in_any_order = self.decides_in_batches and apart and are_steps_independent(model)

    def reserve(self, counts: list[int], ticks: int) -> tuple[int, int]:
        total, growth, generosity = sum(counts), self.growth, self._generosity()
        if total > MAX_AGENTS:
            raise RunError(f"The population has passed the limit of {MAX_AGENTS:,} agents.")
        spare = generosity * _SPARE_ROWS if growth > 1 else 0
        rows = growth * total + spare
        transitions = max(total, min(generosity * TRANSITIONS_AT_A_TIME, ticks * rows))
        ticks = min(ticks, PAGE, transitions // max(1, total))
        self._reserve_rows(rows)
        self.recorder.reserve(ticks)
        self.dead = resized(self.dead, len(self.order))
        for group, count in zip(self.groups, counts, strict=True):
            group.reserve(growth * count + spare, ticks, transitions)
        return ticks, transitions

    @unchecked
    def _has_capacity(self, most_steps: int) -> bool:
        count = self.crowd.count
        for index in range(self.group_count):
            if self.growth * self._group(index).count > len(self._group(index).free_slots):
                return False
        fits = self.growth * count <= len(self.order) and self.recorder.has_room()
        return fits and self.agent_steps + count <= most_steps

    def _end_founding(self) -> None:
        self.recorder.take(self.crowd, self.groups)

    def _pick_actors(self) -> None:
        self.last = self.crowd.count

    @unchecked
    def _step_actors(self) -> None:
        if self.in_any_order and self.agent_steps >= SINGLE_STEPS:
            self._step_in_rows()
        else:
            self._step_in_random_order()
        self.agent_steps += self.last
        if self.deaths > 0:
            self._remove_dead()
        self._reflect()
        self.recorder.take(self.crowd, self.groups)

    @outlined
    def _step_in_rows(self) -> None:
        crowd, example = self.crowd, state_at(self.crowd.states, 0)
        for index in range(self.group_count):
            row = 0
            while True:
                reward, stop = self.model._sim_step_all(index, row, crowd, example, self.stepping)
                self._group(index).reward += reward
                if stop == NOBODY:
                    break
                row = stop // FATES + 1
                if stop % FATES == Fate.OUT_OF_RANGE:
                    self._check(row - 1)
                self.dead[self.deaths] = row - 1
                self.deaths += 1
        if self.deaths > 0:
            self._teach_and_order_dead()
            return
        for index in range(self.group_count):
            mechanism = self._group(index).mechanisms[0]
            mechanism._learn_all(self.model, index, crowd, example, self.learning)

    def _teach_and_order_dead(self) -> None:
        """The dead leave in the order of a shuffle, so that rows end up as they otherwise would."""
        crowd = self.crowd
        for death in range(self.deaths):
            crowd.agents[self.dead[death]].effort = _DEAD
        self.deaths = 0
        self._shuffle(self.ordering)
        for row in self.order[: self.last]:
            agent = crowd.agents[row]
            if agent.effort == _DEAD:
                self.dead[self.deaths] = row
                self.deaths += 1
            self.learning.restart(agent.id, self.step)
            self._group(agent.group).mechanisms[0].learn(
                self.model,
                agent.slot,
                state_at(crowd.states, row),
                agent.reward,
                agent.effort == _DEAD,
                False,
                self.learning,
            )

    @unchecked
    def _step_in_random_order(self) -> None:
        acting = self.last
        self._shuffle(self.ordering)
        for turn in range(acting):
            if turn + 2 * TURNS_AHEAD < acting and acting >= LARGE_CROWD:
                self.prefetcher.agent(self.crowd, self.order[np.uint64(turn + 2 * TURNS_AHEAD)])
                self.prefetcher.surroundings(self.crowd, self.order[np.uint64(turn + TURNS_AHEAD)])
            row = self.order[np.uint64(turn)]
            fate = self._step(row).fate
            if fate == Fate.FINISHED:
                self.dead[self.deaths] = row
                self.deaths += 1
            elif fate == Fate.FERTILE:
                self._give_birth(row)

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
    def _remove_dead(self) -> None:
        """Fill each dead agent's row with the last living agent."""
        crowd = self.crowd
        for death in range(self.deaths):
            agent = crowd.agents[self.dead[death]]
            self.groups[agent.group].free_slot(agent.slot)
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
