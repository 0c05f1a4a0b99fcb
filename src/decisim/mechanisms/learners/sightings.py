"""`Sightings`: the states that agents have just been in, where observations have no numbers.

A learner's `seen` is then a slot here. Each agent goes round a few slots of its own.
"""

import numpy as np
from numpy.typing import NDArray

from decisim.core.action_space import RealActions
from decisim.core.axes import Features
from decisim.core.declaration import has_features
from decisim.core.model import Model
from decisim.mechanisms.learners.grids import Grids
from decisim.mechanisms.learners.growth import grown
from decisim.mechanisms.learners.legal import LegalActions
from decisim.native import State, outlined, python_only, records, unchecked

# The end of an episode, a remembered step's two states, and a state that Python asks about.
END, BEFORE, AFTER, ASKED = range(4)
NO_ACTION = -1
_RESERVED = 4
_HALVINGS = 20
_FINER = 64  # times as many actions are tried, where none of the listed ones is legal


def is_stretched(model: Model) -> bool:
    """Whether the listed actions are spread over the legal part of their interval."""
    actions = RealActions(model.actions)
    return model.defines("legal") and model.real_actions and not actions.is_tuple


class _Fields(Features):
    """Code that names `features` cannot be compiled for a model that has none."""

    @unchecked
    def read(self, model: Model, state: State) -> None:
        for axis in range(len(self.values)):
            self.values[axis] = self.value(axis, state)


class Sightings(LegalActions):
    """Each slot has a state's features, its place on the grids, and what was legal and done there.

    Args:
        model: The running model.
        grids: The grids over its features.
        depth: How many slots each agent has.
    """

    _state_keys = {
        "slots": "slots",
        "shares": "shares",
        "points": "points",
        "weights": "weights",
        "offsets": "offsets",
        "turns": "turns",
    }

    def __init__(self, model: Model, grids: Grids, depth: int) -> None:
        self.features = Features(model) if has_features(model) else _Fields(model)
        self.grids, self.depth = grids, depth
        self.actions, self.stretches = RealActions(model.actions), is_stretched(model)
        self.varies, self.action_count = model.defines("legal"), model.action_count
        self.lists = np.zeros((0, model.action_count), dtype=np.int64)  # only if `varies`
        self.counts = np.zeros(0, dtype=np.int64)
        self.slots = records(0, taken=int, bin=int, low=float, high=float)
        self.shares = np.zeros((0, len(self.features.values)))
        self.points = np.zeros((0, grids.corners), dtype=np.int64)
        self.weights = np.zeros((0, grids.corners))
        # How far each component of the action was from the listed one, in listed steps.
        self.offsets = np.zeros((0, len(self.actions.axes)))
        self.turns = np.zeros(0, dtype=np.int64)  # each agent's latest slot, among its own

    @python_only
    def reserve(self, agents: int) -> None:
        self.turns = grown(self.turns, agents)
        names = "slots", "shares", "points", "weights", "offsets", "counts"
        for name in (*names, "lists") if self.varies else names:
            setattr(self, name, grown(getattr(self, name), _RESERVED + agents * self.depth))

    @python_only
    def bytes_each(self) -> int:
        """For one agent."""
        words = 5 + self.shares.shape[1] + 2 * self.grids.corners + self.offsets.shape[1]
        return int(8 * self.depth * (words + self.varies * self.action_count))

    def count(self, seen: int) -> int:
        return int(self.counts[np.uint64(seen)] if self.varies else self.action_count)

    def action(self, seen: int, place: int) -> int:
        return int(self.lists[np.uint64(seen), np.uint64(place)] if self.varies else place)

    def is_legal(self, seen: int, action: int) -> bool:
        if not self.varies:
            return True
        for place in range(self.count(seen)):  # noqa: SIM110
            if self.action(seen, place) == action:
                return True
        return False

    @unchecked
    def observe(self, model: Model, state: State, agent: int) -> int:
        """A slot for the state. One that was just seen and not yet acted in keeps its slot."""
        self.read(model, state)
        shares, first = self.features.values, _RESERVED + agent * self.depth
        seen = first + self.turns[agent]
        is_known = self.slots[seen].taken == NO_ACTION
        for axis in range(len(shares)):
            is_known &= shares[axis] == self.shares[seen, axis]
        if not is_known:
            self.turns[agent] = 0 if self.turns[agent] + 1 == self.depth else self.turns[agent] + 1
            seen = first + self.turns[agent]
            self.place(seen, shares)
        if self.varies:
            self.look(model, state, seen)
            if self.counts[seen] == 0:
                raise ValueError("an agent is in a state with no legal action")
        return int(seen)

    @unchecked
    def read(self, model: Model, state: State) -> None:
        """Make `features.values` shares of their ranges. Beyond a range, all is as at its end."""
        self.features.read(model, state)
        values = self.features.values
        for axis in range(len(values)):
            values[axis] = min(1.0, max(0.0, self.features.share(axis, values[axis])))

    @unchecked
    def place(self, seen: int, shares: NDArray[np.float64]) -> None:
        for axis in range(len(shares)):
            self.shares[seen, axis] = shares[axis]
        self.slots[seen].taken, self.slots[seen].bin = NO_ACTION, self.grids.bin_of(shares)
        self.grids.locate(shares, self.points[seen], self.weights[seen])

    @outlined
    def look(self, model: Model, state: State, seen: int) -> None:
        slot, last = self.slots[seen], self.action_count - 1
        slot.low, slot.high = model.options[0], model.options[last]
        self._list_legal(model, state, seen)
        if self.stretches and self.counts[seen] <= last:
            self._stretch(model, state, seen)

    @outlined
    def _list_legal(self, model: Model, state: State, seen: int) -> None:
        count, found = 0, self.lists[seen]
        for action in range(len(found)):
            found[count] = action
            count += model.allows(state, self.listed(model, seen, action))
        self.counts[seen] = count

    def _stretch(self, model: Model, state: State, seen: int) -> None:
        """Spread the listed actions from the lowest legal action to the highest."""
        slot, count, gap = self.slots[seen], self.counts[seen], self.actions.spacing(0)
        if count > 0:
            low = self.listed(model, seen, self.lists[seen, 0])
            high = self.listed(model, seen, self.lists[seen, count - 1])
        else:
            low = slot.low
            while not model.allows(state, low):
                low += gap / _FINER
                if low > slot.high:
                    return
            high = low
        known = low
        if low > slot.low:
            low = _edge(model, state, low, low - gap)
        if high < slot.high:
            high = _edge(model, state, high, high + gap)
        # Rewards often fall without bound at the edge of the legal, as when nothing is consumed.
        margin = (high - low) / (2 * self.action_count)
        slot.low, slot.high = low + margin * (low > slot.low), high - margin * (high < slot.high)
        self._list_legal(model, state, seen)
        if self.counts[seen] == 0:  # They all fell into gaps.
            slot.low = slot.high = known
            self._list_legal(model, state, seen)

    def listed(self, model: Model, seen: int, action: int) -> float:
        """The number of the action with this place in the list."""
        if self.stretches:
            return self._along(seen, action)
        return float(model.options[np.uint64(action)])

    def _along(self, seen: int, place: float) -> float:
        slot = self.slots[seen]
        share = place / (self.action_count - 1)
        return float(slot.high if share == 1 else slot.low + (slot.high - slot.low) * share)

    def take(self, model: Model, state: State, seen: int, action: int) -> float:
        """The number of a listed action, moved by the slot's offsets if that is legal."""
        number = listed = self.listed(model, seen, action)
        offsets, actions = self.offsets[seen], self.actions
        self.slots[seen].taken = action
        for axis in range(len(offsets)):
            if self.stretches:
                number = self._along(seen, action + offsets[axis])
            elif offsets[axis] != 0:
                value = actions.component(listed, axis) + offsets[axis] * actions.spacing(axis)
                number = actions.moved(number, axis, value) if actions.is_tuple else value
        if number == listed or not self.varies or model.allows(state, number):
            return number
        for axis in range(len(offsets)):
            offsets[axis] = 0.0
        return listed


@outlined
def _edge(model: Model, state: State, legal: float, illegal: float) -> float:
    for _ in range(_HALVINGS):
        middle = (legal + illegal) / 2
        if model.allows(state, middle):
            legal = middle
        else:
            illegal = middle
    return legal
