"""`EpisodeLoop`: a tick is one transition of a single-agent model. Several ants take turns."""

import numpy as np

from decisim.core.outcome import Fate
from decisim.native import records, resized, unchecked
from decisim.simulation.loop import TRANSITIONS_AT_A_TIME, Loop


class EpisodeLoop(Loop):
    _state_keys = {
        "last_actor": "last",
        "episodes": "episodes",
        "returns": "returns",
        "current_episodes": "current",
    }

    def setup(self) -> None:
        self.current = records(0, gain=float, weight=float)  # each agent's discounted return

    def reserve(self, counts: list[int], ticks: int) -> tuple[int, int]:
        (agents,) = counts
        transitions = max(agents, min(self._generosity() * TRANSITIONS_AT_A_TIME, ticks))
        ticks = min(ticks, transitions)
        if agents > len(self.order):
            self._reserve_rows(agents)
            self.current = resized(self.current, len(self.order))
        self.groups[0].reserve(agents, ticks, transitions)
        return ticks, transitions

    def is_consistent(self) -> bool:
        return 0 <= self.last <= self.crowd.count > 0 and len(self.current) >= self.crowd.count

    def _has_capacity(self, most_steps: int) -> bool:
        return self.agent_steps < most_steps

    def _end_founding(self) -> None:
        for episode in self.current:
            episode.weight = 1.0

    def _pick_actors(self) -> None:
        self.first = 0 if self.last == self.crowd.count else self.last
        self.last = self.first + 1

    @unchecked
    def _step_actors(self) -> None:
        reward, fate = self._step(self.first)
        episode = self.current[np.uint64(self.first)]
        episode.gain += episode.weight * reward
        episode.weight *= self.model.discount
        if fate == Fate.FINISHED or fate == Fate.CUT_SHORT:
            self.episodes += 1
            self.returns += episode.gain
            episode.gain, episode.weight = 0.0, 1.0
            self._begin(self.first)
        self.agent_steps += 1
        if self.last == self.crowd.count:
            self._reflect()
