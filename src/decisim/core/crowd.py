"""`Crowd`: the agents that are alive in a run, as flat arrays."""

import numpy as np

from decisim.native import Compiled, State, address_of, python_only, records, resized, state_at


class Crowd(Compiled):
    """Rows 0 to `count` − 1 are alive. An agent's row changes as others die; its `id` never does.

    `slot` numbers an agent within its group for as long as it lives, and is then used again.

    Args:
        state_words: How many fields a state has.
    """

    _unkept = ("states", "actions", "agents")
    _state_keys = {"count": "count", "states": "states", "actions": "actions", "agents": "agents"}

    def __init__(self, state_words: int = 1) -> None:
        self.count = 0
        self.states = np.zeros((0, state_words), dtype=np.int64)
        self.actions = np.zeros(0)
        self.stepped_in = np.zeros(0, dtype=np.int64)  # the tick, for planners in sequential turns
        self.agents = records(
            0,
            id=int,
            parent=int,
            group=np.int32,
            slot=np.int32,
            age=np.int32,  # steps since birth, or since the episode began
            effort=np.int32,  # simulations spent on the last decision
            reward=float,
        )

    @python_only
    def reserve(self, rows: int) -> None:
        if rows > len(self.agents):
            self.states = resized(self.states, rows)
            self.actions = resized(self.actions, rows)
            self.agents = resized(self.agents, rows)
        self.stepped_in = resized(self.stepped_in, len(self.agents))

    def row_of(self, state: State) -> int:
        """The row of a state that the loop has handed to a hook.

        Args:
            state: A living agent's own state, and not a copy.
        """
        start = address_of(state_at(self.states, 0))
        row = (address_of(state) - start) // (self.states.shape[1] * self.states.itemsize)
        if not 0 <= row < len(self.states):
            raise ValueError("this mechanism needs a living agent of a run")
        return int(row)
