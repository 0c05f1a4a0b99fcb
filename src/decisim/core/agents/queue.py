"""`Queue`: the agents whose turns are due, in their order."""

import numpy as np

from decisim.core.chance import Chance
from decisim.native import Compiled


class Queue(Compiled):
    """The loop hands it to a model, which takes many turns in one call."""

    _transient = _unkept = ("rows", "actions")

    def __init__(self, deciding: Chance | None = None, stepping: Chance | None = None) -> None:
        self.rows = np.zeros(0, dtype=np.int32)
        self.actions = np.zeros(0)  # by row, where all choose before any steps
        self.turn = self.end = 0  # places in `rows`: the next turn, and where a call must stop
        self.length = 0
        self.tick = self.steps = 0  # `steps` counts the turns that were taken
        self.is_large = False  # too large for the processor's cache
        self.deciding, self.stepping = deciding or Chance(), stepping or Chance()
