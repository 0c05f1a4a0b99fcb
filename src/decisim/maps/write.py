"""Writes maps to files."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from decisim.errors import InputError
from decisim.files import atomic_write
from decisim.maps.grid import Map

_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".asc": "AAIGrid", ".csv": None}


def check_destination(path: Path, overwrite: bool = False) -> None:
    if path.suffix.lower() not in _DRIVERS:
        raise InputError(f"Cannot tell the format of {path}. End its name in .tif, .asc or .csv.")
    _refuse_existing(path, overwrite)


def write_map(
    grid: Map | ArrayLike, path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Save a map or an array as a GeoTIFF (.tif), an ASCII grid (.asc) or CSV (.csv).

    The first two keep the CRS and the transform. NaN becomes the format's "no data".
    """
    grid = grid if isinstance(grid, Map) else Map(np.asanyarray(grid))
    file = Path(path).expanduser().absolute()
    check_destination(file, overwrite)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(file) as draft:
            _write(grid, draft)
            for part in draft.parent.iterdir():
                _refuse_existing(file.with_name(part.name), overwrite)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def _refuse_existing(path: Path, overwrite: bool) -> None:
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or remove it first.")


def _write(grid: Map, path: Path) -> None:
    driver = _DRIVERS[path.suffix.lower()]
    if driver is None:
        np.savetxt(path, grid.values, fmt="%.17g", delimiter=",")
        return
    if driver == "AAIGrid" and grid.transform and (grid.transform[1] or grid.transform[3]):
        raise InputError("An ASCII grid cannot hold a rotated map. Save it as a .tif.")
    from decisim.maps.raster import write_raster  # Rasterio is slow to import.

    write_raster(grid, path, driver)
