"""`Lattice`: the solver's grid over a model's fields, and values between its points."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.axes import Axes
from decisim.core.fields import Integer
from decisim.core.model import Model
from decisim.native import State, python_only, raw_fields, raw_reals, records, unchecked

Floats = NDArray[np.float64]
_ROUNDING = 1e-9  # of a cell


class Lattice(Axes):
    """Points are numbered as states are, with the last field changing fastest.

    A state between them is a lottery over the corners of its cell, whose mean is that state on
    each field's own scale. One outside the range counts as the nearest inside.

    Args:
        model: A prepared model.
        points: How many each real field has.
    """

    def __init__(self, model: Model, points: Mapping[str, int]) -> None:
        fields = model.space.fields
        super().__init__(fields, list(range(len(fields))))
        self._points = dict(points)
        self._shape = [points.get(name) or getattr(f, "size", 0) for name, f in fields.items()]
        self.size = math.prod(self._shape)
        self.sides = records(len(fields), points=int, stride=int, low=int, first=int)
        self.cell = records(len(points), axis=int, share=float, beyond=float)  # by real field
        steps, stride = [np.zeros(0)], self.size
        for axis, (field, count) in enumerate(zip(fields.values(), self._shape, strict=True)):
            stride //= count
            is_whole = isinstance(field, Integer)
            self.sides[axis] = count, stride, field.low if is_whole else 0, sum(map(len, steps))
            steps.append(np.zeros(0) if is_whole else self.steps(axis, count))
        self.grid = np.concatenate(steps)
        self.cell["axis"] = np.flatnonzero(self.axes["is_real"])
        self.corners = records(2 ** len(points), point=int, weight=float)
        self.is_outside = False

    @python_only
    def points(self) -> dict[str, int]:
        return self._points

    @python_only
    def columns(self) -> dict[str, NDArray[Any]]:
        """The value of each field at every point."""
        places = np.indices(self._shape).reshape(len(self._shape), -1)
        return {
            name: self.grid[side["first"] + place] if name in self._points else side["low"] + place
            for name, side, place in zip(self.fields(), self.sides, places, strict=True)
        }

    @unchecked
    def move_to(self, model: Model, state: State, point: int) -> None:
        for axis in range(len(self.sides)):
            side = self.sides[axis]
            place = point // side.stride % side.points
            if self.axes[axis].is_real:
                raw_reals(state)[axis] = self.grid[side.first + place]
            else:
                raw_fields(state)[axis] = side.low + place

    @unchecked
    def spread(self, model: Model, state: State) -> int:
        """Find the cell of a valid state, and return how many corners it has."""
        return self._weigh(self._locate(state), False)

    @unchecked
    def corner(self, number: int) -> tuple[int, float]:
        each = self.corners[np.uint64(number)]
        return each.point, each.weight

    @unchecked
    def _locate(self, state: State) -> int:
        point, real, self.is_outside = 0, 0, False
        for axis in range(len(self.sides)):
            side = self.sides[np.uint64(axis)]
            if not self.axes[np.uint64(axis)].is_real:
                point += (raw_fields(state)[axis] - side.low) * side.stride
                continue
            exact = self.share(axis, raw_reals(state)[axis]) * (side.points - 1)
            within = min(max(exact, 0.0), side.points - 1.0)
            below, cell = min(int(within), side.points - 2), self.cell[np.uint64(real)]
            cell.share, cell.beyond = within - below, exact - within
            self.is_outside |= abs(cell.beyond) > _ROUNDING
            point, real = point + below * side.stride, real + 1
        return int(point)

    @unchecked
    def _weigh(self, point: int, extrapolates: bool) -> int:
        first, count = self.corners[0], 1
        first.point, first.weight = point, 1.0
        for real in range(len(self.cell)):
            cell = self.cell[np.uint64(real)]
            share, stride = cell.share + extrapolates * cell.beyond, self.sides[cell.axis].stride
            for number in range(count):
                low, high = self.corners[np.uint64(number)], self.corners[np.uint64(count + number)]
                high.point, high.weight = low.point + stride, low.weight * share
                low.weight -= high.weight
            count *= 2
        return count

    @unchecked
    def interpolate(self, table: Floats, state: State, extrapolates: bool) -> float:
        """The value of a valid state, from a table that `with_curvature` has made."""
        total = 0.0
        for number in range(self._weigh(self._locate(state), extrapolates)):
            point, weight = self.corner(number)
            value = table[np.uint64(point), 0]
            for real in range(len(self.cell)):
                share = self.cell[np.uint64(real)].share
                value -= 0.5 * share * (1 - share) * table[np.uint64(point), np.uint64(real + 1)]
            total += weight * value
        return total

    @python_only
    def with_curvature(self, values: Floats, is_curved: bool = True) -> Floats:
        """By point: its value, and its second difference along each real field.

        Of three neighbouring second differences it takes the smallest, or 0 if their signs differ.
        So a parabola is interpolated exactly, and a kink or a jump causes no ripples.
        """
        table = np.zeros((self.size, 1 + len(self.cell)))
        table[:, 0] = values
        for real, axis in enumerate(self.cell["axis"] if is_curved else (), 1):
            count, stride = self.sides[axis]["points"], self.sides[axis]["stride"]
            if count > 3:
                second = np.diff(values.reshape(-1, count, stride), 2, axis=1)
                around = np.clip(np.arange(count) + np.array([[-2], [-1], [0]]), 0, count - 3)
                near = second[:, around]
                least = np.maximum(near.min(axis=1), 0) + np.minimum(near.max(axis=1), 0)
                table[:, real] = least.ravel()
        return table
