"""`Playback`: the mechanism of agents whose actions come from outside."""

import numpy as np

from decisim.adapters.controls import ActionFilter
from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model
from decisim.core.needs import EPISODES, agents_meet
from decisim.core.outcome import Fate
from decisim.core.settings import setting
from decisim.native import State, raw_reals, records, resized, state_at, tag


class Playback(Mechanism):
    """Takes the actions that Python left in `turns`, and leaves the outcomes there."""

    name = "playback"
    generic = True
    always_legal = True
    _state_keys = {"turns": "turns", "last_states": "last_states"}

    strict: bool = setting(False, "Whether an illegal action raises, instead of being replaced")

    def setup(self, task: Task) -> None:
        self.action_filter = ActionFilter(task.model, self.strict)
        self.turns = records(0, action=float, row=int, reward=float, replaced=bool, fate=int)
        self.meets = agents_meet(task.model)
        self.crowd, self.in_episodes = task.crowd, EPISODES.met_by(task.model)
        # Of episodes that were cut short, whose agents have started over since.
        self.last_states = np.zeros((0, task.model.state_words), dtype=np.int64)

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        if agents > len(self.turns):
            self.turns = resized(self.turns, agents)
        self.last_states = resized(self.last_states, agents * self.in_episodes)

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        turn = self.turns[agent]
        taken = self.action_filter.legal_action(model, state, turn.action)
        turn.replaced, turn.action = taken != turn.action, taken
        return taken

    def learn(
        self,
        model: Model,
        agent: int,
        state: State,
        reward: float,
        finished: bool,
        cut_short: bool,
        chance: Chance,
    ) -> None:
        # Where agents meet, `reward` runs from one choice to the next, and not over one tick.
        turn = self.turns[agent]
        turn.reward = raw_reals(state)[tag.LAST_REWARD] if self.meets else reward
        fate = Fate.FINISHED if finished else Fate.CUT_SHORT if cut_short else Fate.GOES_ON
        turn.fate = fate.value
        if cut_short and len(self.last_states) > 0:
            model.copy(state, state_at(self.last_states, agent))

    def _release(self, agent: int) -> None:
        """It was removed before its first turn, and may have been paid for that."""
        turn = self.turns[agent]
        turn.reward = raw_reals(state_at(self.crowd.states, turn.row))[tag.LAST_REWARD]
