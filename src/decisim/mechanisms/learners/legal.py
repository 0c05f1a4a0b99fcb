"""Which actions are legal: as a learner has found them, and in every state of a model."""

import numpy as np

from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.core.shared import has_shared_arrays
from decisim.native import Compiled, State, explained, kernel, outlined, python_only, state_at


class LegalActions(Compiled):
    """The actions that were legal when each observation was last made.

    Args:
        model: The running model.
    """

    _state_keys = {"actions": "lists", "counts": "counts", "varies": "varies"}

    def __init__(self, model: Model) -> None:
        self.lists = np.zeros((model.observations or 1, model.action_count), dtype=np.int64)
        self.counts = np.zeros(len(self.lists), dtype=np.int64)  # 0 until it is observed
        hidden = model.defines("observe") or model.defines("aggregate") or has_shared_arrays(model)
        hidden |= model.space.header is not None or model.observations == 0
        # Whether one observation can come with different legal actions.
        self.varies = model.defines("legal") and (hidden or not model.replayable)

    @outlined
    def look(self, model: Model, state: State, seen: int) -> None:
        count, found = 0, self.lists[seen]
        for action in range(len(found)):
            found[np.uint64(count)] = action
            count += model.allows(state, model.options[action])
        if count == 0:
            raise ValueError("an agent is in a state with no legal action")
        self.counts[seen] = count

    def count(self, seen: int) -> int:
        return int(self.counts[np.uint64(seen)])

    def is_always_all(self, seen: int) -> bool:
        return not self.varies and self.count(seen) == self.lists.shape[1]

    def action(self, seen: int, place: int) -> int:
        """The legal action at a `place` below `count(seen)`."""
        return int(self.lists[np.uint64(seen), np.uint64(place)])

    def draw(self, seen: int, chance: Chance) -> int:
        return self.action(seen, chance.integer(0, self.count(seen) - 1))


class StateTable(Compiled):
    """What is observed and what is legal in each state. For reading off a policy, not learning."""

    def __init__(self, model: Model, states: np.ndarray) -> None:
        self.model, self.states = model, states
        self.seen = np.zeros(len(states), dtype=np.int64)
        self.legal = np.zeros((len(states), model.action_count), dtype=bool)
        with explained():
            self.pack(model.binding)._fill()

    @python_only
    def best(self, preferences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In each state, which legal actions are preferred most, and by what number."""
        scores = np.where(self.legal, preferences[self.seen], -np.inf)
        highest = scores.max(axis=1)
        return self.legal & (scores == highest[:, None]), highest

    @kernel
    def _fill(self) -> None:
        for row in range(len(self.states)):
            state = state_at(self.states, row)
            self.seen[row] = self.model.percept(state) if self.model.observations > 0 else 0
            for action in range(self.model.action_count):
                self.legal[row, action] = self.model.allows(state, self.model.options[action])
