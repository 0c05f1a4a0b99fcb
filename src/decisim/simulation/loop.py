"""The one loop behind every run. A tick is: choose, aggregate, step, learn."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.mechanism import NO_PARENT, Mechanism
from decisim.core.model import Model
from decisim.core.outcome import Fate, StepResult
from decisim.core.world import World
from decisim.native import (
    Compiled,
    kernel,
    outlined,
    python_only,
    resized,
    state_at,
    unchecked,
)
from decisim.simulation.group import Group
from decisim.simulation.layer_updates import LayerUpdates
from decisim.simulation.prefetch import TURNS_AHEAD, Prefetcher
from decisim.simulation.recorder import HIDDEN, Recorder
from decisim.simulation.streams import Purpose

NOBODY = -1
TRANSITIONS_AT_A_TIME = 32_768  # that a learner reserves memory for
_GENEROUS = 32
BATCH_AGENTS = 1000  # Fewer do not repay the compiling of batches.
_BATCH_GROUPS = 4  # Each batch looks at every row.
SINGLE_STEPS = 400  # at the start of a run, since the cross-check needs short calls
LARGE_CROWD = 5000  # agents; fewer stay in the processor's cache, with their cells


class Loop(Compiled):
    """What `WorldLoop` and `EpisodeLoop` share. They say who acts, and what follows a step."""

    _fixed: ClassVar[tuple[str, ...]] = ("group_count", "episode_length")
    _unkept: ClassVar[tuple[str, ...]] = (
        "order",
        "stop",
        "dead",
        "found_rows",
        "credits",
        "earlier",
    )
    _state_keys = {
        "step": "step",
        "agent_steps": "agent_steps",
        "next_id": "next_id",
        "agents": "crowd",
        "group": "groups",
        "recorder": "recorder",
    }

    def __init__(
        self,
        model: Model,
        groups: list[Group],
        crowd: Crowd,
        recorder: Recorder,
        stop: NDArray[np.int64],
    ) -> None:
        self.groups, self.recorder, self.stop = groups, recorder, stop
        self.run_on(model)
        self.group_count = len(groups)
        self.lanes = max(group.lanes for group in groups)
        self.any_in_turn = any(group.in_turn for group in groups)
        self.any_reviews = any(group.reviews for group in groups)
        self.crowd, seed = crowd, model._seed
        self.order = np.zeros(0, dtype=np.int32)
        self.step = self.agent_steps = self.next_id = 0
        self.first = self.last = 0  # the rows that act in this tick
        self.faulty_state = self.faulty_action = NOBODY  # rows, for the error message
        self.is_mid_tick = False  # It has returned to Python for more memory.
        self.episodes, self.returns = 0, 0.0  # of the episodes that have ended
        self.starting, self.stepping = Chance(seed, Purpose.START), Chance(seed, Purpose.STEP)
        self.ordering, self.turns = Chance(seed, Purpose.ORDER), Chance(seed, Purpose.TURNS)
        self.market, self.births = Chance(seed, Purpose.MARKET), Chance(seed, Purpose.BIRTH)
        self.learning, self.surveying = Chance(seed, Purpose.LEARN), Chance(seed, Purpose.SURVEY)
        self.deciding = [Chance(seed, Purpose.DECIDE) for _ in range(self.lanes)]
        self.setup()

    # What each kind of loop defines.

    @python_only
    def setup(self) -> None:
        raise NotImplementedError

    @python_only
    def reserve(self, counts: list[int], ticks: int) -> tuple[int, int]:
        """Allocate for some of the next `ticks`. Returns how many, and how many transitions."""
        raise NotImplementedError

    def _has_capacity(self, most_steps: int) -> bool:
        raise NotImplementedError

    def _pick_actors(self) -> None:
        raise NotImplementedError

    def _step_actors(self) -> None:
        raise NotImplementedError

    def _end_founding(self) -> None:
        raise NotImplementedError

    @python_only
    def is_consistent(self) -> bool:
        """Whether its own numbers, as loaded from a file, fit its agents."""
        return True

    # What they share.

    @python_only
    def run_on(self, model: Model) -> None:
        self.model = model
        self.episode_length = model.horizon or model.episode_length
        self.prefetcher = Prefetcher(model).pack()
        self.decides_in_batches = (
            isinstance(model, World)
            and sum(group.founders for group in self.groups) >= BATCH_AGENTS
            and all(group.is_quick for group in self.groups)
            and not (
                model.binding.interpreted
                or self.prefetcher.count
                or len(self.groups) > _BATCH_GROUPS
            )
        )
        self.layer_updates = LayerUpdates(model).pack()
        self.recorder.watch(model)

    @python_only
    def stand_in(self, group: Group, mechanism: Mechanism) -> None:
        """Give a group's calls to a mechanism that has every hook."""
        group.mechanisms, group.learns = [mechanism], True
        group.follows_rule = group.is_quick = False
        self.run_on(self.model)

    @python_only
    def _reserve_rows(self, rows: int) -> None:
        self.crowd.reserve(rows)
        self.share_agents()
        self.order = resized(self.order, len(self.crowd.agents))

    @python_only
    def streams(self) -> list[Chance]:
        """All that depend on the run's seed."""
        return [each for each in vars(self).values() if isinstance(each, Chance)] + self.deciding

    @python_only
    def share_agents(self) -> None:
        """Tell the model where the agents' states now are, if it can reach them."""
        if population := vars(self.model).get("sim_agents"):
            population.attach(self.crowd.states)

    @python_only
    def _generosity(self) -> int:
        """Each return to Python takes the GIL from other runs. Only learners' memory is dear."""
        return 1 if any(group.learns for group in self.groups) else _GENEROUS

    @kernel
    def found(self, counts: NDArray[np.int64]) -> None:
        """Create each group's founders."""
        for group in range(len(counts)):
            for _ in range(counts[group]):
                self._begin(self._add_agent(group, NOBODY, NO_PARENT))
        self._end_founding()

    @kernel
    def advance(self, until: int, transitions: int) -> None:
        """Tick up to step `until`, or until the arrays that Python has reserved may be full."""
        most = self.agent_steps + transitions
        while self._goes_on(until, most):
            self.open_tick()
            self.decide(0, False)
            self.close_tick()

    @unchecked
    def _goes_on(self, until: int, most_steps: int) -> bool:
        is_over = self.step >= until or self.stop[0] != 0 or self.recorder.has_ended
        return not is_over and self._has_capacity(most_steps)

    @unchecked
    def _group(self, index: int) -> Group:
        return self.groups[np.uint64(index)]

    @kernel
    @unchecked
    def open_tick(self) -> None:
        self.step += 1
        self.model.sim_clock.now = self.step
        self.layer_updates.advance()
        self._pick_actors()
        self._survey()

    @unchecked
    def _survey(self) -> None:
        for index in range(self.group_count):
            group = self._group(index)
            for lane in range(group.lanes):
                self.surveying.restart(index, self.step)
                group.mechanisms[np.uint64(lane)].survey(group.model, self.crowd, self.surveying)

    @kernel
    @unchecked
    def decide(self, lane: int, shared: bool) -> None:
        """Ask this lane's share of the agents that decide all at once."""
        if self.decides_in_batches and self.agent_steps >= SINGLE_STEPS:
            self._decide_in_batches()
            return
        for row in range(self.first, self.last):
            if row + TURNS_AHEAD < self.last and self.last >= LARGE_CROWD:
                self.prefetcher.surroundings(self.crowd, row + TURNS_AHEAD)
            group = self._group(self.crowd.agents[np.uint64(row)].group)
            owner = row % group.lanes if shared else 0
            if owner == lane and not group.in_turn:
                self._ask(row, group, lane)
                if self.stop[0] != 0:
                    return

    @outlined
    def _decide_in_batches(self) -> None:
        for index in range(self.group_count):
            group, example = self._group(index), state_at(self.crowd.states, 0)
            self.faulty_action = group.mechanisms[0]._decide_all(
                group.model, index, self.crowd, example, self.deciding[0]
            )
            if self.faulty_action != NOBODY:
                raise ValueError("an agent chose an action that is not legal")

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
        mechanism, chance = group.mechanism_for(agent.slot, lane), self.deciding[np.uint64(lane)]
        chance.restart(agent.id, self.step)
        action = mechanism.decide(group.model, agent.slot, state, chance)
        self.crowd.actions[np.uint64(row)], agent.effort = action, mechanism.effort
        if not (mechanism.always_legal or group.model.allows(state, action)):
            self.faulty_action = row
            raise ValueError("an agent chose an action that is not legal")

    @kernel
    @unchecked
    def close_tick(self) -> None:
        if self.any_in_turn:
            self._decide_in_turn()
        if self.stop[0] != 0:
            return
        if self.any_reviews:
            self._review_all()
        self.market.restart(0, self.step)
        self.recorder.show_agents(self.crowd.count)
        self.model.settle(self.crowd, self.market)
        self.recorder.show_agents(HIDDEN)
        self._step_actors()

    @outlined
    def _review_all(self) -> None:
        for row in range(self.first, self.last):
            self.stepping.restart(self.crowd.agents[row].id, self.step)
            if self._is_alive(row):
                self._review(row)

    def _is_alive(self, row: int) -> bool:
        return True

    def _review(self, row: int) -> None:
        agent, state = self.crowd.agents[row], state_at(self.crowd.states, row)
        self.market.restart(0, self.step)
        group = self._group(agent.group)
        group.mechanism_for(agent.slot, 0)._review(
            group.model, agent.slot, state, self.stepping, self.market
        )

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
    def _step(self, row: int) -> StepResult:
        """One agent's step, and what it learns from it."""
        model, state = self.model, state_at(self.crowd.states, row)
        agent, action = self.crowd.agents[np.uint64(row)], self.crowd.actions[np.uint64(row)]
        self.stepping.restart(agent.id, self.step)
        reward, fate = model.live(state, action, agent.effort, self.stepping)
        if fate == Fate.OUT_OF_RANGE:
            self._check(row)
        group = self._group(agent.group)
        group.reward += reward
        agent.reward = reward
        agent.age += 1
        if agent.age == self.episode_length and fate != Fate.FINISHED:
            fate = Fate.CUT_SHORT.value
        if group.learns:
            self.learning.restart(agent.id, self.step)
            finished, cut_short = fate == Fate.FINISHED, fate == Fate.CUT_SHORT
            mechanism = group.mechanism_for(agent.slot, 0)
            mechanism.learn(model, agent.slot, state, reward, finished, cut_short, self.learning)
        return StepResult(reward, fate)

    def _model_of(self, row: int) -> Model:
        return self.model

    @unchecked
    def _check(self, row: int) -> None:
        if not self._model_of(row).is_valid(state_at(self.crowd.states, row)):
            self.faulty_state = row
            raise ValueError("a state left its declared range")

    @unchecked
    def _begin(self, row: int) -> None:
        agent = self.crowd.agents[np.uint64(row)]
        agent.age = 0
        self.starting.restart(agent.id, self.step)
        self._model_of(row).begin(state_at(self.crowd.states, row), self.starting)
        self._check(row)

    @outlined
    def _add_agent(self, index: int, parent_id: int, parent_slot: int) -> int:
        group, row = self.groups[index], self.crowd.count
        agent = self.crowd.agents[row]
        self.births.restart(self.next_id, self.step)
        agent.id, agent.parent, agent.group = self.next_id, parent_id, index
        agent.slot, agent.age, agent.effort = group.allocate_slot(parent_slot, self.births), 0, 0
        agent.reward = self.crowd.actions[row] = np.nan
        self.crowd.count += 1
        self.next_id += 1
        group.mechanism_for(agent.slot, 0).welcome(self.model, agent.slot, parent_slot, self.births)
        return row

    @unchecked
    def _reflect(self) -> None:
        for index in range(self.group_count):
            self.learning.restart(NOBODY - index, self.step)
            self._group(index).mechanisms[0].reflect(self._group(index).model, self.learning)
