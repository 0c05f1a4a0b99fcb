"""Which outcomes of an action share a node of the tree."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from decisim.core.chance import scramble
from decisim.core.model import Model
from decisim.native import Compiled, State, as_float, modular, raw_fields

_SALT_OFFSET = 1000  # `scramble` leaves 0 as it is.


@modular
def hashed(word: int, salt: int) -> np.uint64:
    """One term of a key. Terms with different salts add up, so none has to wait for another."""
    bits = np.uint64(np.int64(word))
    multiplier = scramble(np.uint64(salt + _SALT_OFFSET)) | np.uint64(1)
    return (bits ^ (bits >> np.uint64(32))) * multiplier


@modular
def add_term(key: np.uint64, word: int, salt: int) -> np.uint64:
    return np.uint64(key) + hashed(word, salt)


class EachState(Compiled):
    """Separate outcomes get separate nodes."""

    def key(self, model: Any, state: State) -> np.uint64:
        key = np.uint64(0)
        for word in range(model.sim_first_word, model.state_words):
            key = add_term(key, raw_fields(state)[word], word)
        return key


class Grouping(Compiled):
    """Outcomes share a node if they are in the same group and allow the same actions."""

    def key(self, model: Any, state: State) -> np.uint64:
        key = self.group(model, state)
        for index in range(model.action_count):
            if not model.legal(state, model.option(index)):
                key = add_term(key, 1, model.state_words + index)
        return key

    def group(self, model: Any, state: State) -> np.uint64:
        raise NotImplementedError


class Rounding(Grouping):
    """Groups states whose real fields fall in the same multiples of `resolution`."""

    def __init__(self, model: Model, resolution: float) -> None:
        self.resolution = resolution
        self.is_real = np.array(
            [model.space.dtype[n].kind == "f" for n in range(model.state_words)]
        )

    def group(self, model: Any, state: State) -> np.uint64:
        key = np.uint64(0)
        for word in range(model.sim_first_word, model.state_words):
            value = raw_fields(state)[word]
            if self.is_real[word]:
                value = math.floor(as_float(value) / self.resolution)
            key = add_term(key, value, word)
        return key


def outcomes_for(
    model: Model, resolution: float | None, function: Callable[[Any, State], int] | None
) -> Compiled:
    if function is None:
        return EachState() if resolution is None else Rounding(model, resolution)
    group_of = function

    class ByFunction(Grouping):
        def group(self, model: Any, state: State) -> np.uint64:
            return hashed(int(group_of(model, state)), 0)

    return ByFunction()
