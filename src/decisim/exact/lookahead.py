"""`Lookahead`: the value of an action in any state, from its outcomes and a table of values."""

import math

import numpy as np

from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.core.quadrature import quadrature
from decisim.exact.lattice import Floats, Lattice
from decisim.exact.listing import MAX_OUTCOMES_OF_A_STEP
from decisim.native import Compiled, State, outlined, state_at, unchecked


class Lookahead(Compiled):
    """Q(s, a) = E[r + `discount` · v(s′)], where v is interpolated in `tables[line]`.

    Args:
        twin: A view of the model in which steps leave no trace.
        grid: The points of the tables.
        nodes: How many stand for a continuous draw.
        tables: One from `Lattice.with_curvature` for each step. After the last, values are 0.
    """

    def __init__(self, twin: Model, grid: Lattice, nodes: int, tables: Floats) -> None:
        self.model, self.grid, self.chance = twin, grid, Chance()
        self.chance.nodes = quadrature(nodes)
        self.tables, self.line, self.discount = tables, 0, float(twin.discount)
        self.extrapolates = True  # Otherwise a state outside the range counts as at its end.
        self.trial = np.zeros((1, twin.state_words), dtype=np.int64)
        self.action = 0.0  # the last one tried, for messages
        self.outside = self.reward = 0.0  # its chance of leaving the range, and its mean reward
        self.outcomes = 0

    @unchecked
    def value(self, state: State, line: int) -> float:
        if not self.model.is_valid(state):
            raise ValueError("a state left its declared range")
        if line >= len(self.tables):
            self.grid.is_outside = False
            return 0.0
        return self.grid.interpolate(self.tables[np.uint64(line)], state, self.extrapolates)

    @outlined
    @unchecked
    def action_value(self, state: State, action: float) -> float:
        """−∞ if it is not legal."""
        model, chance, trial = self.model, self.chance, state_at(self.trial, 0)
        self.action = action
        if not model.allows(state, action):
            return -math.inf
        reward = future = outside = 0.0
        chance.start_listing()
        for count in range(MAX_OUTCOMES_OF_A_STEP):
            model.copy(state, trial)
            outcome = model.transition(trial, action, chance)
            reward += chance.probability * outcome.real
            if outcome.imag == 0:
                future += chance.probability * self.value(trial, self.line)
                outside += chance.probability * self.grid.is_outside
            if not chance.next_outcome():
                self.outside, self.reward, self.outcomes = (
                    outside,
                    reward,
                    self.outcomes + count + 1,
                )
                return reward + self.discount * future
        raise ValueError("a step has too many outcomes to list")

    @outlined
    def start_value(self) -> float:
        chance, trial = self.chance, state_at(self.trial, 0)
        total, self.outside, more = 0.0, 0.0, True
        chance.start_listing()
        while more:
            self.model.begin(trial, chance)
            total += chance.probability * self.value(trial, 0)
            self.outside += chance.probability * self.grid.is_outside
            more = chance.next_outcome()
        return total
