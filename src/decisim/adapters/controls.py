"""What both of our environments share: actions that come from outside, and their spaces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.extra import gym_extra
from decisim.core.fields import Integer
from decisim.core.model import Model
from decisim.native import Compiled, State, outlined, unchecked

with gym_extra():
    from gymnasium import spaces


class ActionFilter(Compiled):
    """Agents that ignore masks must still be able to play, so an illegal action is replaced.

    A quantity becomes the nearest legal one. A named action becomes the first legal one.
    """

    def __init__(self, model: Model, strict: bool) -> None:
        self.strict = strict
        self.named = isinstance(model.labels()[0], str)
        self.restricted = model.defines("legal")

    def legal_action(self, model: Model, state: State, action: float) -> float:
        return action if model.allows(state, action) else self._substitute(model, state, action)

    @outlined
    def _substitute(self, model: Model, state: State, action: float) -> float:
        if self.strict:
            raise ValueError("the action is not legal in this state; see info['action_mask']")
        wanted, best, least = 0.0 if self.named else action, 0.0, np.inf
        for option in model.options:
            if abs(option - wanted) < least and model.allows(state, option):
                best, least = option, abs(option - wanted)
        if least == np.inf:
            raise ValueError("an agent is in a state with no legal action")
        return best

    @unchecked
    def mark_legal(self, model: Model, state: State, mask: NDArray[np.int8]) -> None:
        for index in range(model.action_count):
            mask[index] = not self.restricted or model.allows(state, model.options[index])


def action_space(model: Model) -> spaces.Space[Any]:
    if model.real_actions:
        return spaces.Box(model.lowest, model.highest, (1,), np.float64)
    return spaces.Discrete(model.action_count)


def state_limits(model: Model) -> dict[str, tuple[float, float]]:
    return {
        name: (field.low, field.high) if isinstance(field, Integer) else (-np.inf, np.inf)
        for name, field in model.space.fields.items()
    }


def box(limits: dict[str, tuple[float, float]]) -> spaces.Box:
    low, high = np.array(list(limits.values()), dtype=float).reshape(-1, 2).T
    return spaces.Box(low, high, dtype=np.float64)
