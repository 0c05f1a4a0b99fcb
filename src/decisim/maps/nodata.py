"""Cells that hold a code for "no data" which their file does not declare."""

import numpy as np
from numpy.typing import NDArray

from decisim.maps.grid import MAX_CAPACITY

_CODES = (-999, -9999, -99999, -32767, -(2**15), 1 - 2**31, -(2**31), 2**31 - 1, 2**31, 2**32 - 1)
# These could be real values, so they are codes only where they stand far above all the rest.
_SHORT_CODES = (2**15 - 1, 2**16 - 1)
# Floating-point fill values start here: 1e20 in climate data, 9.97e36 in NetCDF, 3.4e38 in ArcGIS.
_LEAST_FILL = 1e20


def drop_codes(values: NDArray[np.float64], declared: bool) -> None:
    """Put NaN, in place, where a cell holds a usual code for "no data".

    If the file has `declared` its own, only fill values go, which are too large to be measurements.
    """
    highest = np.fmax.reduce(values, axis=None)
    if highest > MAX_CAPACITY or np.fmin.reduce(values, axis=None) < 0:
        odd = (values < 0) | (values > MAX_CAPACITY)
        cells = values[odd]
        missing = np.isfinite(cells) & (np.abs(cells) >= _LEAST_FILL)
        if not declared:
            missing |= np.isin(cells, _CODES)
        values[odd] = np.where(missing, np.nan, cells)
    if not declared and highest in _SHORT_CODES:
        top = values == highest
        if ((values > highest / 2) == top).all():
            values[top] = np.nan
