"""Remembered steps, and the units in which networks see them."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from decisim.neural.networks import Array, Floats

_FARTHEST = 10.0  # standard deviations; a feature that has hardly varied yet must not swamp others


class Transitions(NamedTuple):
    """A row for each step. An action is its components from −1 to 1, or else one-hot.

    With real actions, `legal` and `next_legal` have no columns.
    """

    observations: Array
    legal: Array
    actions: Array
    rewards: Array
    next_observations: Array
    next_legal: Array
    terminated: Array

    @classmethod
    def of(cls, records: NDArray[np.void]) -> Self:
        return cls(*(np.ascontiguousarray(records[name]) for name in cls._fields))

    def rows(self, chosen: Array) -> Self:
        return type(self)(*(column[chosen] for column in self))


def replay_records(features: int, actions: int, is_listed: bool) -> NDArray[np.void]:
    """An empty table of `Transitions`, each with the id of the agent that made it."""
    legal = np.bool_, (actions * is_listed,)
    fields: list[tuple[Any, ...]] = [
        ("agent", np.int64),
        ("observations", np.float32, (features,)),
        ("legal", *legal),
        ("actions", np.float32, (actions,)),
        ("rewards", np.float32),
        ("next_observations", np.float32, (features,)),
        ("next_legal", *legal),
        ("terminated", np.bool_),
    ]
    return np.zeros(0, dtype=fields)


def units_of(values: Floats) -> Floats:
    """The mean and the standard deviation of each column; 1 for one that is constant."""
    mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    return np.array([mean, np.where(deviation > 1e-6 * abs(mean), deviation, 1)], dtype=np.float32)


def standardised(values: Floats, units: Floats) -> Floats:
    return np.asarray(np.clip((values - units[0]) / units[1], -_FARTHEST, _FARTHEST))
