"""`Sweeps`: Bellman's equation at every point of a grid, or in any rows of states."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.core.quadrature import quadrature
from decisim.errors import RunError
from decisim.exact.chain import Chain
from decisim.exact.lattice import Floats, Lattice
from decisim.exact.lookahead import Lookahead
from decisim.exact.maximise import Maximiser
from decisim.exact.tables import refusal, situation, tabulate_policy
from decisim.native import Compiled, explained, kernel, python_only, records, state_at

_OUTCOMES_AT_A_TIME = 2_000_000  # about 100 ms, after which Ctrl-C is heard
_CLEARLY_BETTER = 1e-12  # of a value, so that rounding cannot cause cycles
# What a sweep does with each row's action: values it, climbs from it, or also tries the whole list.
KEEP, CLIMB, SEARCH = range(3)
_WARM_REACH = 1 / 32


def words_of(model: Model, columns: dict[str, Any]) -> NDArray[np.int64]:
    """Rows of states, from the values of each field."""
    rows = np.zeros(np.broadcast(*columns.values()).size, dtype=model.space.dtype)
    for name, values in zip(columns, np.broadcast_arrays(*columns.values()), strict=True):
        rows[name] = values.ravel()
    return rows.view(np.int64).reshape(len(rows), -1)


class Sweeps(Compiled):
    """`use` gives it the values of the next step. Results have a `value` and an `action` by row."""

    def __init__(self, twin: Model, grid: Lattice, nodes: int) -> None:
        self.lookahead = Lookahead(twin, grid, nodes, np.zeros((0, 0, 0)))
        self.maximiser = Maximiser(self.lookahead)
        self.row = 0
        self._twin, self._grid, self._nodes = twin, grid, nodes
        self._states = words_of(twin, grid.columns())
        self._last: tuple[Floats, Chain] | None = None
        self.pack(twin.binding)

    @python_only
    def use(self, values: Floats | None, is_smooth: bool = True) -> None:
        """Without `is_smooth`, values are linear between points and level outside the range."""
        table = np.zeros((0, 0)) if values is None else self._grid.with_curvature(values, is_smooth)
        self.lookahead.tables = table[np.newaxis][: int(values is not None)]
        self.lookahead.extrapolates = is_smooth

    @python_only
    def sweep(
        self, actions: Any, effort: int, nodes: int = 0, states: NDArray[np.int64] | None = None
    ) -> NDArray[Any]:
        """An action that is NaN counts as illegal. `states` are the grid's unless given."""
        states = self._states if states is None else states
        found = records(len(states), action=float, value=float, reward=float, outside=float)
        found["action"], self.row = actions, 0
        self.lookahead.chance.nodes = quadrature(nodes or self._nodes)
        while self.row < len(states):
            self._explained(lambda: self._sweep(states, found, effort), states)
        return found

    @kernel
    def _sweep(self, states: NDArray[np.int64], found: Any, effort: int) -> None:
        lookahead, maximiser = self.lookahead, self.maximiser
        until = lookahead.outcomes + _OUTCOMES_AT_A_TIME
        while self.row < len(states) and lookahead.outcomes < until:
            state, each, value = state_at(states, self.row), found[self.row], -math.inf
            if effort != KEEP and each.action == each.action:
                value = maximiser.near(state, each.action, _WARM_REACH)
                each.action = maximiser.found
            if effort == SEARCH or (effort == CLIMB and value == -math.inf):
                highest = maximiser.best(state)
                if highest - _CLEARLY_BETTER * abs(highest) > value:
                    each.action = maximiser.found
            each.value = lookahead.action_value(state, each.action)
            each.reward, each.outside = lookahead.reward, lookahead.outside
            self.row += 1

    @python_only
    def start_value(self, nodes: int = 0) -> tuple[float, float]:
        """The mean of the values in use over the start, and its chance of lying outside."""
        self.lookahead.chance.nodes = quadrature(nodes or self._nodes)
        return self._explained(self._start_value, None), self.lookahead.outside

    @kernel
    def _start_value(self) -> float:
        return self.lookahead.start_value()

    @python_only
    def values_at(self, states: NDArray[np.int64]) -> Floats:
        """The values in use, interpolated."""
        found = np.zeros(len(states))
        self._interpolate(states, found)
        return found

    @kernel
    def _interpolate(self, states: NDArray[np.int64], found: Floats) -> None:
        for row in range(len(found)):
            found[row] = self.lookahead.value(state_at(states, row), 0)

    @python_only
    def chain(self, actions: Floats) -> Chain:
        """Between the points, under one action for each."""
        if not (self._last and np.array_equal(self._last[0], actions)):
            tables = tabulate_policy(self._twin, self._grid, self._nodes, actions)
            self._last = np.array(actions), Chain.of_pairs(tables, np.arange(tables.states))
        return self._last[1]

    @python_only
    def _explained(self, call: Callable[[], Any], states: NDArray[np.int64] | None) -> Any:
        twin = self._twin
        code = (type(twin).start if states is None else type(twin).step).__code__
        try:
            with explained(lambda _message: code):
                return call()
        except RunError as error:
            fault = "declared range" in str(error) and twin.space.fault(self.lookahead.trial[0])
            place = "at the start"
            if states is not None:
                place = situation(twin, states[self.row], self.lookahead.action)
            raise refusal(twin.name, f"{place}, {f'{fault}.' if fault else error}") from error
