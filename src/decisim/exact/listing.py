"""The kernel that replays a model's `step` for every state, action and outcome."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.core.quadrature import quadrature
from decisim.native import (
    Compiled,
    State,
    kernel,
    outlined,
    python_only,
    raw_fields,
    records,
    resized,
    state_at,
    unchecked,
    word_at,
)

MAX_OUTCOMES_OF_A_STEP = 10_000_000
# Why listing stopped early.
FINE, OUT_OF_RANGE, NO_ACTION, TOO_MANY_OUTCOMES, CHANGED = range(5)
_MOST_BUCKETS = 2**22
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)


@unchecked
def first_state(model: Model, state: State) -> None:
    for word in range(model.state_words):
        raw_fields(state)[word] = model.ranges[word].low


@unchecked
def next_state(model: Model, state: State) -> None:
    """Move to the state with the next number."""
    for word in range(model.state_words - 1, -1, -1):
        if raw_fields(state)[word] < model.ranges[word].high:
            raw_fields(state)[word] += 1
            return
        raw_fields(state)[word] = model.ranges[word].low


class Numbering(Compiled):
    """What a `Lattice` is to a `Lister`, where each state has a number of its own."""

    def __init__(self, model: Model) -> None:
        self.size, self.number = model.space.size, 0

    def move_to(self, model: Model, state: State, point: int) -> None:
        """From the state before it."""
        if point == 0:
            first_state(model, state)
        else:
            next_state(model, state)

    def spread(self, model: Model, state: State) -> int:
        self.number = model.index(state)
        return 1

    def corner(self, number: int) -> tuple[int, float]:
        return self.number, 1.0


class Lister(Compiled):
    """Fills the arrays of `Tables`, a stretch at a time. The end counts as one more state."""

    def __init__(self, model: Model, grid: Any, nodes: int, choices: int = 0) -> None:
        self.choices = choices or model.action_count  # in each state
        states, most_pairs = grid.size, grid.size * self.choices
        self.model, self.grid, self.chance = model, grid, Chance()
        self.chance.nodes = quadrature(nodes)
        self.origin = np.zeros((1, model.state_words), dtype=np.int64)
        self.trial = self.origin.copy()
        self.end = states
        self.state = self.action = self.pairs = self.rows = self.outcomes = 0
        self.fault = FINE
        self.watched = records(0, address=int, first=int)  # numbers that no step may change
        self.first_pair = np.zeros(states + 1, dtype=np.int64)
        # Pages that no legal pair reaches take no memory.
        self.pair_action = np.empty(most_pairs, dtype=np.int32)
        self.pair_row = np.empty(most_pairs, dtype=np.uint32)
        self.pair_reward = np.empty(most_pairs)
        self.first_entry = np.zeros(2, dtype=np.uint64)
        self.successor = np.zeros(0, dtype=np.uint32)
        self.probability = np.zeros(0)
        self.start = np.zeros(states)
        self.entry_of = np.zeros(states + 1, dtype=np.uint64)  # where a successor was last written
        # Two guesses at an equal row. A miss only stores a row twice.
        self.row_by_action = np.zeros(self.choices, dtype=np.uint32)
        buckets = min(_MOST_BUCKETS, 1 << (64 * (states + self.choices)).bit_length())
        self.row_by_hash = np.zeros(buckets, dtype=np.uint32)

    @python_only
    def reserve(self) -> None:
        """Allocate some more rows, however long."""
        entries = int(self.first_entry[self.rows]) + 2 * (self.end + 1) + 4096
        self.successor = resized(self.successor, entries)
        self.probability = resized(self.probability, entries)
        self.first_entry = resized(self.first_entry, self.rows + 1024)

    @kernel
    def restart(self) -> None:
        self.state = self.action = self.pairs = self.rows = self.outcomes = 0
        self.fault = FINE
        for state in range(len(self.start)):
            self.start[state] = 0.0

    @unchecked
    def option(self, action: int) -> float:
        return float(self.model.options[np.uint64(action)])

    def _origin(self) -> State:
        return state_at(self.origin, 0)

    def _trial(self) -> State:
        return state_at(self.trial, 0)

    @kernel
    def list_start(self) -> None:
        model, chance, trial = self.model, self.chance, self._trial()
        self.grid.move_to(model, self._origin(), 0)
        chance.start_listing()
        for _ in range(MAX_OUTCOMES_OF_A_STEP):
            model.begin(trial, chance)
            if not model.is_valid(trial):
                self.fault = OUT_OF_RANGE
                return
            if self._has_changed():
                self.fault = CHANGED
                return
            for corner in range(self.grid.spread(model, trial)):
                point, weight = self.grid.corner(corner)
                self.start[point] += chance.probability * weight
            if not chance.next_outcome():
                return
        self.fault = TOO_MANY_OUTCOMES

    @kernel
    @unchecked
    def list_pairs(self, until: int) -> None:
        """Go on until `until` outcomes have been listed, or the arrays are full."""
        model, origin = self.model, self._origin()
        last_entry = np.uint64(len(self.successor) - self.end - 1)
        while self.state < self.end:
            for action in range(self.action, self.choices):
                if model.allows(origin, self.option(action)):
                    self.action = action
                    full = self.first_entry[np.uint64(self.rows)] > last_entry
                    if full or self.rows + 2 > len(self.first_entry) or self.outcomes >= until:
                        return
                    self._list_pair(np.uint64(action))
                    if self.fault != FINE:
                        return
            if self.pairs == self.first_pair[self.state]:
                self.fault = NO_ACTION
                return
            self.state += 1
            self.first_pair[self.state], self.action = self.pairs, 0
            self.grid.move_to(model, origin, self.state)

    @unchecked
    def _list_pair(self, action: np.uint64) -> None:
        model, chance, trial = self.model, self.chance, self._trial()
        first = last = self.first_entry[np.uint64(self.rows)]
        reward, outcomes, more = 0.0, 0, True
        chance.start_listing()
        while more:
            model.copy(self._origin(), trial)
            outcome = model.transition(trial, self.option(int(np.int64(action))), chance)
            outcomes += 1
            if outcomes > MAX_OUTCOMES_OF_A_STEP:
                self.fault = TOO_MANY_OUTCOMES
                return
            if outcome.imag == 0 and not model.is_valid(trial):
                self.fault = OUT_OF_RANGE
                return
            if len(self.watched) > 0 and self._has_changed():
                self.fault = CHANGED
                return
            reward += chance.probability * outcome.real
            if outcome.imag != 0:
                last = self._add_outcome(first, last, np.uint64(self.end), chance.probability)
            for corner in range(self.grid.spread(model, trial) if outcome.imag == 0 else 0):
                point, weight = self.grid.corner(corner)
                if weight > 0:
                    last = self._add_outcome(
                        first, last, np.uint64(point), chance.probability * weight
                    )
            more = chance.next_outcome()
        if not self._equals(self.row_by_action[action], first, last):
            self.row_by_action[action] = self._find_or_keep(first, last)
        pair = np.uint64(self.pairs)
        self.pair_action[pair], self.pair_reward[pair] = action, reward
        self.pair_row[pair] = self.row_by_action[action]
        self.pairs += 1
        self.outcomes += outcomes

    @outlined
    def _has_changed(self) -> bool:
        changed = False
        for number in self.watched:
            changed |= word_at(number.address)[0] != number.first
        return changed

    @unchecked
    def _add_outcome(
        self, first: np.uint64, last: np.uint64, successor: np.uint64, probability: float
    ) -> np.uint64:
        """Add to the row that is being written from `first` to `last`, and return its new end."""
        entry = self.entry_of[successor]
        if first <= entry < last and self.successor[entry] == successor:
            self.probability[entry] += probability
            return last
        self.entry_of[successor] = last
        self.successor[last], self.probability[last] = successor, probability
        return last + _ONE

    @unchecked
    def _equals(self, row: np.uint32, first: np.uint64, last: np.uint64) -> bool:
        known = self.first_entry[row]
        if row >= self.rows or self.first_entry[row + _ONE] - known != last - first:
            return False
        while first < last:
            if self.successor[first] != self.successor[known]:
                return False
            if self.probability[first] != self.probability[known]:
                return False
            first, known = first + _ONE, known + _ONE
        return True

    @outlined
    @unchecked
    def _find_or_keep(self, first: np.uint64, last: np.uint64) -> int:
        code = np.uint64(0)
        for entry in range(first, last):
            code = (code + self.successor[entry] + _ONE) * _HASH_FACTOR
            code = (code + np.uint64(self.probability[entry] * 2.0**52)) * _HASH_FACTOR
        bucket = (code >> np.uint64(40)) & np.uint64(len(self.row_by_hash) - 1)
        if not self._equals(self.row_by_hash[bucket], first, last):
            self.row_by_hash[bucket] = self.rows
            self.rows += 1
            self.first_entry[self.rows] = last
        return int(self.row_by_hash[bucket])


class InlinedLister(Lister):
    """Faster, but compiled anew for each model."""

    _inlined = ("model",)

    def __init__(self, model: Model, grid: Any, nodes: int) -> None:
        super().__init__(model, grid, nodes)
        self.named_origin = model.space.state_class.from_buffer(self.origin.data)
        self.named_trial = model.space.state_class.from_buffer(self.trial.data)

    def _origin(self) -> State:
        return self.named_origin

    def _trial(self) -> State:
        return self.named_trial


class PolicyLister(Lister):
    """Lists one given action in each state, which need not be in the model's list."""

    def __init__(self, model: Model, grid: Any, nodes: int, actions: NDArray[np.float64]) -> None:
        super().__init__(model, grid, nodes, 1)
        self.actions = np.array(actions)

    @unchecked
    def option(self, action: int) -> float:
        return float(self.actions[self.state])
