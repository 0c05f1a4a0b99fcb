"""The best action in a state: the best listed one, and then the best real one near it."""

import math
from typing import Any

from decisim.core.action_space import RealActions
from decisim.exact.lookahead import Lookahead
from decisim.native import Compiled, State, outlined, unchecked

_GOLDEN = (3 - math.sqrt(5)) / 2
# As shares of a component's range. The finer one is for a peak that is a kink or a cliff.
_SMOOTH_STEP, _FINEST_STEP = 1e-6, 1e-10
_FLAT = 1e-11  # of a value
_MOST_TRIES = 120


class _Fixed(Compiled):
    """Ends a chain of `_Component`s: nothing is left to choose."""

    def __init__(self, lookahead: Lookahead) -> None:
        self.lookahead, self.found = lookahead, 0.0

    def climb(self, state: State, action: float, reach: float) -> float:
        self.found = action
        return self.lookahead.action_value(state, action)


class _Component(Compiled):
    """Maximises over one component, with the later ones at their best for each of its values.

    Unlike turns of one component at a time, that cannot stall on a shared budget.
    """

    def __init__(self, actions: RealActions, axis: int, rest: Any) -> None:
        self.actions, self.axis, self.rest = actions, axis, rest
        self.low, self.high = float(actions.axes[axis]["low"]), float(actions.axes[axis]["high"])
        self.found = self.highest = self.reach = 0.0

    @outlined
    def _try(self, state: State, value: float) -> float:
        action = self.actions.moved(self.found, self.axis, value)
        worth = float(self.rest.climb(state, action, self.reach))
        if worth > self.highest:
            self.found, self.highest = self.rest.found, worth
        return worth

    @outlined
    @unchecked
    def climb(self, state: State, action: float, reach: float) -> float:
        """The highest value near `action`, looking first `reach` listed steps each way."""
        self.found, self.highest, self.reach = action, -math.inf, reach
        x, spacing = self.actions.component(action, self.axis), self.actions.spacing(self.axis)
        at_x = self._try(state, x)
        if at_x == -math.inf:  # An earlier component has moved, and made this value illegal.
            for point in range(self.actions.axes[self.axis].points):
                self._try(state, self.low + point * spacing)
            x, at_x = self.actions.component(self.found, self.axis), self.highest
            if at_x == -math.inf:
                return at_x
        step, low, high = reach * spacing, x, x
        at_low = at_high = at_x
        while low > self.low and low == x:
            low = max(x - step, self.low)
            if (at_low := self._try(state, low)) > at_x:
                high, at_high, x, at_x, step = x, at_x, low, at_low, 3 * step
        while high < self.high and high == x:
            high = min(x + step, self.high)
            if (at_high := self._try(state, high)) > at_x:
                low, at_low, x, at_x, step = x, at_x, high, at_high, 3 * step
        self._narrow(state, (low, at_low), (x, at_x), (high, at_high))
        return self.highest

    @unchecked
    def _narrow(self, state: State, below: Any, best: Any, above: Any) -> None:
        """Brent's idea: a parabola through the best three points if it helps, else golden sections.

        Each point is a component and its value.
        """
        second, third = (below, above) if below[1] > above[1] else (above, below)
        least, last_move = _SMOOTH_STEP * (self.high - self.low), math.inf
        earlier_move = math.inf
        for _ in range(_MOST_TRIES):
            left, right = best[0] - below[0], above[0] - best[0]
            if max(left, right) < 2 * least:
                is_flat = best[1] - min(below[1], above[1]) <= _FLAT * abs(best[1])
                if (
                    is_flat
                    or min(left, right) == 0
                    or least < 2 * _FINEST_STEP * (self.high - self.low)
                ):
                    return
                least = _FINEST_STEP * (self.high - self.low)
            wider = right if right > left else -left
            move = 0.0 if min(left, right) == 0 else _vertex(best, second, third)
            if not (-left < move < right and abs(move) < earlier_move / 2) and move != 0:
                move = _GOLDEN * wider
            if abs(move) < least:
                move = math.copysign(least, wider)
            earlier_move, last_move = last_move, abs(move)
            new = best[0] + move, self._try(state, best[0] + move)
            if new[1] > best[1]:
                below, above = (best, above) if move > 0 else (below, best)
                best, second, third = new, best, second
            else:
                below, above = (below, new) if move > 0 else (new, above)
                if new[1] > second[1]:
                    second, third = new, second
                elif new[1] > third[1]:
                    third = new


@unchecked
def _vertex(best: Any, second: Any, third: Any) -> float:
    """How far the peak of their parabola lies from `best`; NaN if it has none."""
    near, far = second[0] - best[0], third[0] - best[0]
    slope, other_slope = (second[1] - best[1]) / near, (third[1] - best[1]) / far
    bend = (slope - other_slope) / (near - far)
    return float((near - slope / bend) / 2) if bend < 0 else math.nan


class Maximiser(Compiled):
    """`best` returns the highest value, and leaves its action in `found`."""

    def __init__(self, lookahead: Lookahead) -> None:
        actions, self.lookahead = RealActions(lookahead.model.actions), lookahead
        # A model that is solved exactly is solved for its listed actions.
        self.is_real = len(actions.axes) > 0 and lookahead.chance.nodes.size > 0
        self.search: Any = _Fixed(lookahead)
        for axis in reversed(range(len(actions.axes) * self.is_real)):
            self.search = _Component(actions, axis, self.search)
        self.found = 0.0

    def near(self, state: State, action: float, reach: float) -> float:
        """The best that a climb from `action` reaches."""
        value = float(self.search.climb(state, action, reach))
        self.found = self.search.found
        return value

    @outlined
    def best(self, state: State) -> float:
        highest, options = -math.inf, self.lookahead.model.options
        for option in options:
            if (value := self.lookahead.action_value(state, option)) > highest:
                highest, self.found = value, option
        if highest == -math.inf:
            raise ValueError("none of the listed actions is legal. Let `legal` allow one there")
        return self.near(state, self.found, 1.0) if self.is_real else highest
