"""Observers: between a model's states and actions, and the numbers that a learner's hooks see."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.mechanisms.learners.sightings import ASKED, NO_ACTION
from decisim.native import Compiled, State, explained, kernel, outlined, state_at, unchecked


class TableObserver(Compiled):
    """For a model whose observations have numbers."""

    def __init__(self, legal: Any, values: Any) -> None:
        self.legal, self.values = legal, values

    @unchecked
    def observe(self, model: Model, agent: Any, state: State) -> int:
        seen = model.percept(state) if model.observations > 0 else 0
        if self.legal.varies or self.legal.counts[np.uint64(seen)] == 0:
            self.legal.look(model, state, seen)
            self.values.refresh(agent.table, seen)
        return seen

    def take(self, model: Model, state: State, table: int, seen: int, action: int) -> float:
        """The number that the model knows an action by."""
        return float(model.options[np.uint64(action)])


class GridObserver(TableObserver):
    """For one that is seen through real-valued features."""

    @outlined
    def observe(self, model: Model, agent: Any, state: State) -> int:
        seen = self.legal.observe(model, state, agent.number)
        self.values.refresh(agent.table, seen)
        return int(seen)

    @outlined
    def take(self, model: Model, state: State, table: int, seen: int, action: int) -> float:
        if not 0 <= action < self.legal.action_count:
            raise IndexError("a learner's `choose` must return a place in the list of actions")
        self.values.refine(table, seen, action)
        return float(self.legal.take(model, state, seen, action))


class GreedyChoices(Compiled):
    """The best action in each state by a table's averaged weights; NaN where none is legal."""

    def __init__(
        self, model: Model, observer: GridObserver, table: int, states: NDArray[np.int64]
    ) -> None:
        self.model, self.observer, self.table = model, observer, int(table)
        self.states, self.places = states, np.full(len(states), NO_ACTION)
        self.actions, self.values = np.full((2, len(states)), math.nan)
        with explained():
            self.pack(model.binding)._fill()

    @kernel
    def _fill(self) -> None:
        model, legal, values = self.model, self.observer.legal, self.observer.values
        for row in range(len(self.states)):
            state = state_at(self.states, row)
            legal.read(model, state)
            legal.place(ASKED, legal.features.values)
            if legal.varies:
                legal.look(model, state, ASKED)
            values.average(self.table, ASKED)
            for place in range(legal.count(ASKED)):
                action = legal.action(ASKED, place)
                if not (value := values.get(self.table, ASKED, action)) <= self.values[row]:
                    self.places[row], self.values[row] = action, value
            if (best := self.places[row]) != NO_ACTION:
                self.actions[row] = self.observer.take(model, state, self.table, ASKED, best)
            values.refresh(self.table, ASKED)
