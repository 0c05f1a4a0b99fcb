"""`Map`: a grid of values, and where it lies on Earth."""

import operator
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.core.layer_rules import MAX_CELLS
from decisim.core.series import MAX_VALUES
from decisim.errors import InputError

MAX_CAPACITY = 1_000_000_000


@dataclass(frozen=True, eq=False)
class Map:
    """Row 0 is the top. NaN marks impassable cells. NumPy and `Layer` take a map as its values.

    Args:
        values: The cells, by row and column. Runs share maps, so they are read-only.
        crs: The coordinate reference system, as WKT or as a code such as "EPSG:32631".
        transform: The six numbers of a Rasterio `Affine`, from (column, row) to (x, y).
    """

    values: NDArray[np.float64]
    crs: str | None = None
    transform: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        values = np.ma.filled(np.asanyarray(self.values, dtype=float), np.nan).view()
        if values.ndim != 2 or values.size == 0:
            raise InputError(f"A map needs rows and columns, but this has shape {values.shape}.")
        values.flags.writeable = False
        object.__setattr__(self, "values", values)
        if self.transform is not None:
            object.__setattr__(self, "transform", tuple(self.transform)[:6])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype=dtype, copy=copy)

    def coordinates(self, row: ArrayLike, column: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        """The x and y of the centres of cells, in the map's CRS.

        Args:
            row: The row of each cell.
            column: The column of each cell.
        """
        if self.transform is None:
            raise InputError("This map has no transform, so its cells have no coordinates.")
        a, b, c, d, e, f = self.transform
        across, down = np.add(column, 0.5), np.add(row, 0.5)
        return a * across + b * down + c, d * across + e * down + f


def read_pair(value: Any, form: str) -> tuple[int, int]:
    """Two whole numbers, given as a pair or as text such as `50x50` or `3,40`."""
    if isinstance(value, str):
        if match := re.fullmatch(r"[\s(\[]*(-?\d+)\s*[x×X,;]\s*(-?\d+)[\s)\]]*", value):
            return int(match[1]), int(match[2])
        raise ValueError(f"write it as {form}")
    try:
        first, second = map(operator.index, value)
    except (TypeError, ValueError):
        raise ValueError(f"write it as {form}") from None
    return first, second


def check_size(columns: int, rows: int) -> None:
    if columns * rows > MAX_CELLS:
        raise InputError(
            f"{columns:,} columns by {rows:,} rows is over the limit of {MAX_CELLS:,} cells. "
            "Use a smaller or coarser map."
        )


def check_stack_size(cells: int) -> None:
    if cells > MAX_VALUES:
        raise InputError(
            f"a stack of maps may have {MAX_VALUES:,} cells in all, not {cells:,}. Use fewer or "
            "coarser maps."
        )


def check_map_max(map_max: float) -> None:
    if not (1 <= map_max <= MAX_CAPACITY and map_max == int(map_max)):
        raise InputError(
            f"The fullest cell (map_max) must be a whole number from 1 to {MAX_CAPACITY:,}, "
            f"not {map_max}."
        )


def rescale(values: NDArray[np.float64], map_max: float) -> None:
    """Stretch `values`, in place, to whole numbers from 0 to `map_max`. A flat map becomes full."""
    lowest, highest = np.nanmin(values), np.nanmax(values)
    values -= lowest
    if highest == lowest:
        values += map_max
    else:
        values *= map_max / (highest - lowest)
        np.rint(values, out=values)
