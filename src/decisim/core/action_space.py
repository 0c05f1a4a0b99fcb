"""A model's list of actions, and how one number stands for an action with several components.

Kernels carry an action as one float. A single real action is that float. Several components are
the digits of a whole number below 2⁵², among which its bits are shared equally.
"""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.fields import Actions, Interval
from decisim.errors import InputError
from decisim.native import Compiled, python_only, records, unchecked

MAX_ACTIONS = 100_000
MAX_COMPONENTS = 8
_BITS = 52
_USUAL_POINTS = 21, 9, 5, 3  # for each of 1, 2, 3 and more components


def intervals_of(actions: Actions) -> list[Interval]:
    """The components of a real action, each with its points. There are none in any other."""
    given = list(actions) if isinstance(actions, list | tuple) else [actions]
    intervals = [each for each in given if isinstance(each, Interval)]
    if not intervals or len(intervals) < len(given):
        return []
    usual = _USUAL_POINTS[min(len(given), len(_USUAL_POINTS)) - 1]
    return [Interval(each.low, each.high, each.points or usual) for each in intervals]


def has_components(actions: Actions) -> bool:
    """Whether `step` receives a tuple."""
    return not isinstance(actions, Interval) and bool(intervals_of(actions))


def action_labels(actions: Actions) -> Sequence[Any]:
    """The name or value of each action that a mechanism may pick from a list."""
    if intervals := intervals_of(actions):
        count = math.prod(each.points or 0 for each in intervals)
    elif isinstance(actions, int | np.integer):
        count = int(actions)
    elif isinstance(actions, list | tuple) and all(isinstance(name, str) for name in actions):
        count = len(actions)
    else:
        raise InputError(
            "`self.actions` must be a count, a list of names, a ds.Interval or a list of those."
        )
    if len(intervals) > MAX_COMPONENTS:
        raise InputError(f"An action may have {MAX_COMPONENTS} components, not {len(intervals)}.")
    if not 1 <= count <= MAX_ACTIONS:
        raise InputError(f"A model needs 1 to {MAX_ACTIONS:,} actions, not {count:,}.")
    if not intervals:
        return actions if isinstance(actions, Sequence) else range(count)
    steps = [np.linspace(each.low, each.high, each.points or 0).tolist() for each in intervals]
    return list(itertools.product(*steps)) if has_components(actions) else steps[0]


class RealActions(Compiled):
    """Between the components of a real action and its number. Other actions have no `axes`.

    In the model's list, the last component changes fastest.
    """

    def __init__(self, actions: Actions) -> None:
        intervals, self.is_tuple = intervals_of(actions), has_components(actions)
        self.axes = records(
            len(intervals), low=float, high=float, points=int, levels=int, stride=int
        )
        stride = 1
        for axis, each in reversed(list(enumerate(intervals))):
            gaps, most = (each.points or 0) - 1, int(2 ** (_BITS / len(intervals)))
            if gaps >= most:
                raise InputError(f"Each of {len(intervals)} components may have {most} points.")
            levels = (most - 1) // gaps * gaps + 1  # so that each listed point is a level
            self.axes[axis] = each.low, each.high, gaps + 1, levels, stride
            stride *= levels
        self.axes.flags.writeable = False

    @unchecked
    def component(self, number: float, axis: int) -> float:
        if not self.is_tuple:
            return number
        each = self.axes[axis]
        share = (int(number) // each.stride % each.levels) / (each.levels - 1)
        return float(each.high if share == 1 else each.low + share * (each.high - each.low))

    @unchecked
    def term(self, axis: int, value: float) -> float:
        """What one component adds to the action's number; NaN if it is out of its range."""
        each = self.axes[axis]
        if not each.low <= value <= each.high:
            return math.nan
        if not self.is_tuple:
            return value
        share = (value - each.low) / (each.high - each.low)
        return float(int(share * (each.levels - 1) + 0.5) * each.stride)

    def moved(self, number: float, axis: int, value: float) -> float:
        """The action with one component changed, to the nearest value within its range."""
        value = min(max(value, self.axes[axis].low), self.axes[axis].high)
        return number - self.term(axis, self.component(number, axis)) + self.term(axis, value)

    def spacing(self, axis: int) -> float:
        """Between two listed values of a component."""
        each = self.axes[axis]
        return float((each.high - each.low) / (each.points - 1))

    @python_only
    def numbers(self, components: NDArray[np.float64]) -> NDArray[np.float64]:
        """For an array (actions, components) of values within their ranges."""
        if not self.is_tuple:
            return components[:, 0]
        axes = self.axes
        shares = (components - axes["low"]) / (axes["high"] - axes["low"])
        return np.asarray(np.rint(shares * (axes["levels"] - 1)) @ axes["stride"])

    @python_only
    def components(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        """The reverse of `numbers`."""
        if not self.is_tuple:
            return numbers[:, np.newaxis]
        axes = self.axes
        shares = numbers[:, np.newaxis] // axes["stride"] % axes["levels"] / (axes["levels"] - 1)
        return np.asarray(
            np.minimum(axes["low"] + shares * (axes["high"] - axes["low"]), axes["high"])
        )


class Components(Compiled):
    """The last component, as a tuple. Its length is part of its type, so parts are chained."""

    def __init__(self, actions: RealActions, axis: int) -> None:
        self.actions, self.axis = actions, axis

    def decode(self, number: float) -> tuple[float, ...]:
        return (self.actions.component(number, self.axis),)

    def encode(self, action: Any) -> float:
        if len(action) != len(self.actions.axes):
            raise ValueError("an action needs one number for each ds.Interval in `self.actions`")
        number = 0.0
        for axis in range(len(action)):
            number += self.actions.term(axis, action[axis])
        return number


class _MoreComponents(Components):
    def __init__(self, actions: RealActions, axis: int) -> None:
        super().__init__(actions, axis)
        self.rest = _from_axis(actions, axis + 1)

    def decode(self, number: float) -> tuple[float, ...]:
        return Components.decode(self, number) + self.rest.decode(number)


def _from_axis(actions: RealActions, axis: int) -> Components:
    return (Components if axis + 1 == len(actions.axes) else _MoreComponents)(actions, axis)


def example_action(actions: Actions) -> Any:
    """Its type tells compiled code what `step` receives."""
    if has_components(actions):
        return _from_axis(RealActions(actions), 0)
    return 0.0 if isinstance(actions, Interval) else 0


def listed_numbers(actions: Actions, labels: Sequence[Any]) -> NDArray[np.float64]:
    if has_components(actions):
        return RealActions(actions).numbers(np.array(labels))
    return np.array(labels if isinstance(actions, Interval) else range(len(labels)), float)


def action_columns(model: Any, numbers: NDArray[np.float64]) -> dict[str, NDArray[Any]]:
    """For a table: `action`, or else `action_0`, `action_1` and so on."""
    if has_components(model.actions):
        found = real_actions_of(model).components(numbers)
        return {f"action_{axis}": values for axis, values in enumerate(found.T)}
    return {
        "action": numbers if model.real_actions else np.array(model.labels())[numbers.astype(int)]
    }


def real_actions_of(model: Any) -> RealActions:
    """For Python alone to use, since it is shared."""
    actions = model.actions
    return _shared(actions if isinstance(actions, Interval) else tuple(intervals_of(actions)))


_shared = lru_cache(maxsize=64)(RealActions)


def nearest_listed(model: Any, numbers: NDArray[np.float64]) -> NDArray[np.int64]:
    """The place in the model's list of the action that is nearest to each of these."""
    if not model.real_actions:
        return numbers.astype(np.int64)
    real = real_actions_of(model)
    axes = real.axes
    shares = (real.components(numbers) - axes["low"]) / (axes["high"] - axes["low"])
    places = np.rint(shares * (axes["points"] - 1)).astype(np.int64)
    return np.asarray(np.ravel_multi_index(tuple(places.T), tuple(axes["points"])))
