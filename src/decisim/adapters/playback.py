"""`Playback`: the mechanism of agents whose actions come from outside."""

from decisim.adapters.controls import ActionFilter
from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model
from decisim.core.needs import agents_meet
from decisim.core.settings import setting
from decisim.native import State, raw_reals, records, resized, state_at, tag


class Playback(Mechanism):
    """Takes the actions that Python left in `turns`, and leaves the outcomes there."""

    name = "playback"
    generic = True
    always_legal = True
    _state_keys = {"turns": "turns"}

    strict: bool = setting(False, "Whether an illegal action raises, instead of being replaced")

    def setup(self, task: Task) -> None:
        self.action_filter = ActionFilter(task.model, self.strict)
        self.turns = records(0, action=float, row=int, reward=float, replaced=bool)
        self.meets = agents_meet(task.model)
        self.crowd = task.crowd

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        if agents > len(self.turns):
            self.turns = resized(self.turns, agents)

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        turn = self.turns[agent]
        taken = self.action_filter.legal_action(model, state, turn.action)
        turn.replaced = taken != turn.action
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
        self.turns[agent].reward = raw_reals(state)[tag.LAST_REWARD] if self.meets else reward

    def _release(self, agent: int) -> None:
        """It was removed before its first turn, and may have been paid for that."""
        turn = self.turns[agent]
        turn.reward = raw_reals(state_at(self.crowd.states, turn.row))[tag.LAST_REWARD]
