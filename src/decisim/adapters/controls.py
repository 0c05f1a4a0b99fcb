"""Actions that come from outside, and the limits of what is shown there."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.action_space import real_actions_of
from decisim.core.fields import Integer, Real
from decisim.core.model import Model
from decisim.native import Compiled, State, outlined, unchecked

Limits = dict[str, tuple[float, float]]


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
            raise ValueError("the action is not legal in this state")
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


def field_limits(fields: Mapping[str, Integer | Real], ranges: bool = False) -> Limits:
    """A real field may leave its range, so that counts only with `ranges`."""
    found: dict[str, Any] = dict.fromkeys(fields, (-np.inf, np.inf))
    for name, field in fields.items():
        if isinstance(field, Integer) or (ranges and field.has_range):
            found[name] = field.low, field.high
    return found


def given_numbers(model: Model, actions: Any, count: int) -> NDArray[np.float64]:
    """The numbers of `count` actions from outside, clipped if they are real; NaN for a wrong one.

    Raises `ValueError` or `TypeError` unless they are so many numbers, or rows of components.
    """
    given = np.asarray(actions, dtype=float)
    if not model.real_actions:
        given = given.reshape(count)
        is_listed = (np.rint(given) == given) & (given >= 0) & (given < model.action_count)
        return np.where(is_listed, given, np.nan)
    real = real_actions_of(model)
    if given.ndim > 1 and len(given) != count:
        raise ValueError
    given = given.reshape(count, len(real.axes))
    return real.numbers(np.clip(given, real.axes["low"], real.axes["high"]))
