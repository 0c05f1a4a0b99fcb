"""`Observer`: what the agents of one kind see of themselves, their world and its layers."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.controls import ActionFilter, field_limits
from decisim.core import needs
from decisim.core.agents.header import is_removed
from decisim.core.axes import Features, feature_fields
from decisim.core.declaration import has_features
from decisim.core.layer import Layer
from decisim.core.model import Model
from decisim.native import Compiled, kernel, python_only, state_at
from decisim.spaces.plane import Plane

BLOCKED = -1.0  # what an agent sees off the map and in impassable cells


class Observer(Compiled):
    """`kind` is the world itself, unless that lists kinds."""

    def __init__(self, world: Model, kind: Model, sight: float | None) -> None:
        self.kind, self.action_filter = kind, ActionFilter(kind, False)
        self.has_header = needs.agents_meet(world)
        place = next((each for each in needs.spaces_of(world) if each._fields()), None)
        self.wrap = bool(getattr(place, "wrap", False))
        # On a plane, sight is a distance.
        self._sides = (place.width, place.height) if isinstance(place, Plane) else None
        self.sight = 1 if sight is None or self._sides else int(sight)
        self._indicators = getattr(world, "indicators", ())
        self._layers = world.layers() if needs.MAP.met_by(world) else {}
        self._limits = field_limits(kind.space.fields)
        self._limits |= dict.fromkeys(self._indicators, (-np.inf, np.inf))
        self.features, self.features_at = Features(kind), len(self._limits)
        for name in feature_fields(kind) if has_features(kind) else ():
            self._limits[f"features().{name}"] = -np.inf, np.inf
        self.percept_at = len(self._limits) if kind.defines("observe") else -1
        if self.percept_at >= 0:
            self._limits["observe()"] = 0, kind.observations - 1
        self._layers_at = len(self._limits)
        around = range(-self.sight, self.sight + 1)
        for name, down, across in itertools.product(self._layers, around, around):
            self._limits[f"{name}[{down},{across}]"] = BLOCKED, np.inf

    @python_only
    def limits(self) -> dict[str, tuple[float, float]]:
        """The name and range of each number in an observation."""
        return self._limits

    @python_only
    def observe(
        self, world: Model, table: NDArray[np.int64], rows: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
        """A row of observations and a row of legal actions for each of these rows of states."""
        kind = self.kind
        observed = np.zeros((len(rows), len(self._limits)))
        masks = np.ones((len(rows), kind.action_count), dtype=np.int8)
        states = table[rows].view(kind.space.dtype)[:, 0]
        numbers = [states[name] for name in kind.space.fields]
        for place, values in enumerate(numbers + [getattr(world, n) for n in self._indicators]):
            observed[:, place] = values
        self._ask_kind(table, rows, observed, masks)
        for number, layer in enumerate(self._layers.values()):
            first = self._layers_at + number * (2 * self.sight + 1) ** 2
            down, across = self._cells(layer, states)
            self._read_layer(layer, down, across, observed, first)
        return observed, masks

    @python_only
    def _cells(self, layer: Layer, states: NDArray[np.void]) -> tuple[NDArray[np.int64], ...]:
        if self._sides is None:
            return states["row"].copy(), states["column"].copy()
        across = (states["x"] * layer.columns / self._sides[0]).astype(np.int64)
        up = (states["y"] * layer.rows / self._sides[1]).astype(np.int64)
        return np.maximum(layer.rows - 1 - up, 0), np.minimum(across, layer.columns - 1)

    @kernel
    def _ask_kind(
        self,
        table: NDArray[np.int64],
        rows: NDArray[np.int64],
        observed: NDArray[np.float64],
        masks: NDArray[np.int8],
    ) -> None:
        for agent in range(len(rows)):
            state = state_at(table, rows[agent])
            if self.has_header and is_removed(state):  # An event is about to remove it.
                continue
            self.action_filter.mark_legal(self.kind, state, masks[agent])
            if self.features.has_hook:
                self.features.read(self.kind, state)
                for place, value in enumerate(self.features.values):
                    observed[agent, self.features_at + place] = value
            if self.percept_at >= 0:
                observed[agent, self.percept_at] = self.kind.percept(state)

    @kernel
    def _read_layer(
        self,
        layer: Layer,
        rows: NDArray[np.int64],
        columns: NDArray[np.int64],
        observed: NDArray[np.float64],
        first: int,
    ) -> None:
        for agent in range(len(observed)):
            place = first
            for down in range(-self.sight, self.sight + 1):
                for across in range(-self.sight, self.sight + 1):
                    row, column = rows[agent] + down, columns[agent] + across
                    if self.wrap:
                        row, column = row % layer.rows, column % layer.columns
                    open_cell = layer.passable(row, column)
                    observed[agent, place] = layer.level(row, column) if open_cell else BLOCKED
                    place += 1


class SoloObserver(Compiled):
    """What the one agent of a `Model` sees: the number of its observation, or else a vector."""

    def __init__(self, model: Model, is_numbered: bool) -> None:
        self.model, self.action_filter = model, ActionFilter(model, False)
        self.features, self.is_numbered = Features(model), is_numbered

    @python_only
    def observe(self, states: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[np.int8]]:
        """An observation and a row of legal actions for each row of `states`."""
        observed = np.zeros((len(states), 1 if self.is_numbered else len(self.features.values)))
        masks = np.ones((len(states), self.model.action_count), dtype=np.int8)
        self._read(states, observed, masks)
        return observed[:, 0].astype(np.int64) if self.is_numbered else observed, masks

    @kernel
    def _read(
        self, states: NDArray[np.int64], observed: NDArray[np.float64], masks: NDArray[np.int8]
    ) -> None:
        for row in range(len(states)):
            state = state_at(states, row)
            self.action_filter.mark_legal(self.model, state, masks[row])
            if self.is_numbered:
                observed[row, 0] = self.model.percept(state)
                continue
            self.features.read(self.model, state)
            for place, value in enumerate(self.features.values):
                observed[row, place] = value


def is_numbered(model: Model) -> bool:
    return model.observations > 0 and not has_features(model)
