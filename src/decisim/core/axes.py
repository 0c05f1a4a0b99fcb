"""Fields as the axes of a box: for the solver's grid, and for what a learner sees."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from decisim.core.declaration import has_features
from decisim.core.fields import Id, Integer, Real
from decisim.core.model import Model
from decisim.native import (
    Compiled,
    State,
    address_of,
    kernel,
    python_only,
    raw_fields,
    raw_reals,
    records,
    state_at,
    unchecked,
)

_LOG_OFFSET = 0.01  # of the range; a log scale that reaches 0 starts this far below its lower end
_TINY = 1e-300


class Axes(Compiled):
    """Each field's range becomes 0 to 1, on the field's own scale. One with no range stays as is.

    Args:
        fields: By name.
        words: Where a state keeps each.
    """

    def __init__(self, fields: Mapping[str, Integer | Real], words: list[int]) -> None:
        self._fields = dict(fields)
        self.axes = records(
            len(fields), word=int, is_real=bool, is_log=bool, shift=float, start=float, scale=float
        )
        for axis, (word, field) in enumerate(zip(words, fields.values(), strict=True)):
            low, high = field.low or 0.0, 1.0 if field.high is None else field.high
            is_log, shift = getattr(field, "scale", "") == "log", 0.0
            if is_log:
                shift = 0.0 if low > 0 else _LOG_OFFSET * (high - low) - low
                low, high = math.log(low + shift), math.log(high + shift)
            is_real = isinstance(field, Real)
            self.axes[axis] = word, is_real, is_log, shift, low, 1 / ((high - low) or 1)
        self.axes.flags.writeable = False

    @python_only
    def fields(self) -> dict[str, Integer | Real]:
        return self._fields

    @unchecked
    def value(self, axis: int, state: State) -> float:
        each = self.axes[np.uint64(axis)]
        return float(raw_reals(state)[each.word] if each.is_real else raw_fields(state)[each.word])

    @unchecked
    def share(self, axis: int, value: float) -> float:
        """How far along its range a value lies. Outside the range it is below 0 or above 1."""
        each = self.axes[np.uint64(axis)]
        if each.is_log:
            value = math.log(max(value + each.shift, _TINY))
        return float((value - each.start) * each.scale)

    @python_only
    def steps(self, axis: int, points: int) -> NDArray[np.float64]:
        """Values that are evenly spaced on an axis's scale, both ends included."""
        each, field = self.axes[axis], list(self._fields.values())[axis]
        values = each["start"] + np.linspace(0, 1, points) / each["scale"]
        values = np.exp(values) - each["shift"] if each["is_log"] else values
        values[0], values[-1] = field.low, field.high
        return np.asarray(values)


def feature_fields(model: Model) -> dict[str, Integer | Real]:
    """What `features` gives, or else the state's fields, without those that name other agents."""
    if has_features(model):
        return dict(model.feature_ranges)
    return {name: field for name, field in model.space.fields.items() if not isinstance(field, Id)}


def unranged(fields: Mapping[str, Integer | Real]) -> str | None:
    """The name of the first real field that has no range."""
    return next((n for n, f in fields.items() if isinstance(f, Real) and not f.has_range), None)


class Features(Axes):
    """Reads what a learner sees of a state into `values`: its `features`, or else its fields.

    Args:
        model: The running model.
    """

    def __init__(self, model: Model) -> None:
        fields, self.has_hook = feature_fields(model), has_features(model)
        super().__init__(fields, [0 if self.has_hook else model.space.word_of(n) for n in fields])
        self.values = np.zeros(len(fields))

    @unchecked
    def read(self, model: Model, state: State) -> None:
        if not self.has_hook:
            for axis in range(len(self.values)):
                self.values[axis] = self.value(axis, state)
            return
        model._sim_features(state, address_of(state_at(self.values, 0)), len(self.values))
        for value in self.values:
            if not math.isfinite(value):
                raise ValueError("`features` gave a number that is NaN or infinite")

    @kernel
    def read_rows(
        self, model: Model, states: NDArray[np.int64], found: NDArray[np.float64]
    ) -> None:
        """A row of `found` for each row of `states`."""
        for row in range(len(found)):
            self.read(model, state_at(states, row))
            for axis in range(len(self.values)):
                found[row, axis] = self.values[axis]
