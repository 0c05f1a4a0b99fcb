"""`LayerRules`: the arguments of a layer, checked and brought to one form."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.series import SeriesValues, as_numbers
from decisim.errors import InputError

MAX_CELLS = 100_000_000
MAX_FORESIGHT = 100


class LayerRules:
    """Capacity and regrowth become series. One that never changes has one period, and repeats."""

    def __init__(
        self, capacity: Any, regrowth: Any, start: Any, diffusion: float, decay: float
    ) -> None:
        self.capacity, self.regrowth = _series(capacity, "capacity"), _series(regrowth, "regrowth")
        self.start = None if start is None else as_numbers(start, "A layer's start")
        self.diffusion, self.decay = diffusion, decay
        if self.start is not None and self.start.ndim not in (0, 2):
            raise InputError("A layer's start must be a number or a map.")
        parts = [
            (name, array)
            for name, series in (("capacity", self.capacity), ("regrowth", self.regrowth))
            for array in (series.scale, series.values)
        ] + ([] if self.start is None else [("start", self.start)])
        maps = [array for _, array in parts if array.ndim > 1]
        if not maps or not 0 < math.prod(maps[0].shape[-2:]) <= MAX_CELLS:
            raise InputError(
                f"A layer needs a 2-D grid of 1 to {MAX_CELLS:,} cells, as its capacity, its "
                "regrowth or its start."
            )
        # The first of the maps says which cells are impassable, with any stack that it scales.
        self.gaps = _always_nan(maps[0])
        if self.capacity.values.shape[1:] == self.gaps.shape:
            self.gaps |= _always_nan(self.capacity.values)
        for name, array in parts:
            may_be_infinite = array is self.capacity.scale and not _is_timed(capacity)
            self._check(name, array, may_be_infinite)

    def _check(self, name: str, array: NDArray[np.float64], may_be_infinite: bool) -> None:
        if array.ndim > 1 and array.shape[-2:] != self.gaps.shape:
            raise InputError(
                f"A layer's maps must have one size, but its {name} has {array.shape[-2:]} rows "
                f"and columns, and another has {self.gaps.shape}."
            )
        fine = array >= 0 if may_be_infinite else (array >= 0) & (array < math.inf)
        if array.ndim > 1:
            fine |= self.gaps
        if not fine.all():
            place = np.unravel_index(fine.argmin(), fine.shape)
            where = f" in period {place[0] + 1}" if array.ndim % 2 else ""
            where += f" at column {place[-1]}, row {place[-2]}" if array.ndim > 1 else ""
            gap = " Only a cell that is always impassable may be NaN." * math.isnan(array[place])
            raise InputError(
                f"A layer's {name} must {'not be' if may_be_infinite else 'be finite and not'} "
                f"negative, but it is {array[place]:g}{where}.{gap}"
            )

    def is_lazy(self) -> bool:
        """Whether a formula gives a cell's level from the last one that was left in it."""
        if self.diffusion or len(self.capacity) > 1:
            return False
        return not (self.decay and len(self.regrowth) > 1)

    def is_plain(self) -> bool:
        """Whether it has one regrowth number and fixed capacities, and nothing else."""
        one_number = self.regrowth.values.size == 1 and self.regrowth.scale.ndim == 0
        return self.is_lazy() and one_number and not self.decay and not self.endings()

    def endings(self) -> list[tuple[int, str]]:
        """The last step of each series that does not repeat, with a description of it."""
        return [
            (len(series) * series.every, f"its {name} follows {series.name}")
            for name, series in (("regrowth", self.regrowth), ("capacity", self.capacity))
            if not series.repeat
        ]

    def first_capacities(self) -> NDArray[np.float64]:
        return np.where(self.gaps, np.nan, self.capacity.values[0] * self.capacity.scale)

    def first_levels(self, capacities: NDArray[np.float64]) -> NDArray[np.float64]:
        start = (
            np.where(capacities == math.inf, 0, capacities) if self.start is None else self.start
        )
        return np.asarray(np.minimum(start, capacities))

    def one_regrowth(self) -> float:
        return float(self.regrowth.values.item() * self.regrowth.scale)


def plain_grid(capacity: Any, regrowth: Any) -> NDArray[np.float64] | None:
    """The capacities, if these are a valid grid and one number. It saves short runs the rest."""
    if not (isinstance(regrowth, int | float) and 0 <= regrowth < math.inf):
        return None
    if not hasattr(capacity, "__array__"):
        return None
    grid = as_numbers(capacity, "A layer's capacity")
    if grid.ndim != 2 or not 0 < grid.size <= MAX_CELLS:
        return None
    return None if (grid < 0).any() or np.isinf(grid).any() else grid


def _always_nan(maps: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray(np.isnan(maps).all(axis=0) if maps.ndim == 3 else np.isnan(maps))


def _is_timed(value: Any) -> bool:
    return isinstance(value, SeriesValues) or np.ndim(value) == 3


def _series(value: Any, name: str) -> SeriesValues:
    if isinstance(value, SeriesValues):
        return value
    if isinstance(value, str | os.PathLike):
        raise InputError(
            f"A layer's {name} cannot be a file name. Read it with ds.read_map or ds.Series."
        )
    array = as_numbers(value, f"A layer's {name}")
    if array.ndim == 3:
        return SeriesValues(array, name="a stack of maps")
    if array.ndim not in (0, 2):
        raise InputError(
            f"A layer's {name} must be a number, a 2-D grid or a stack of grids. For a value at "
            "each step, use ds.Series."
        )
    return SeriesValues([1.0], repeat=True) * array


def share(value: Any, name: str) -> float:
    if not (isinstance(value, int | float | np.floating | np.integer) and 0 <= float(value) <= 1):
        raise InputError(f"A layer's {name} must be one number from 0 to 1, not {value!r:.60}.")
    return float(value)
