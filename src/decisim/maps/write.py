"""Writes maps to files."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from decisim.errors import InputError
from decisim.files import atomic_write, make_folder
from decisim.maps.csv_grid import write_csv
from decisim.maps.grid import Map
from decisim.maps.sidecars import derived_files, sidecars

_DRIVERS = {".tif": "GTiff", ".tiff": "GTiff", ".asc": "AAIGrid", ".csv": None}


def check_destination(path: Path, overwrite: bool = False) -> None:
    if path.suffix.lower() not in _DRIVERS:
        raise InputError(f"Cannot tell the format of {path}. End its name in .tif, .asc or .csv.")
    for file in (path, *_sidecars(path)):
        if not os.path.lexists(file):
            continue
        if not overwrite:
            raise InputError(f"{file} already exists. Choose another name, or remove it first.")
        if file.suffix.lower() == ".prj" and file.with_suffix(".shp").exists():
            raise InputError(f"{file} belongs to a shapefile. Choose another name for the map.")


def _sidecars(path: Path) -> list[Path]:
    driver = _DRIVERS[path.suffix.lower()]
    return [*sidecars(path, driver == "AAIGrid"), *derived_files(path)] if driver else []


def write_map(
    grid: Map | ArrayLike, path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Save a map or an array as a GeoTIFF (.tif), an ASCII grid (.asc) or CSV (.csv).

    The first two keep the CRS and the transform. NaN becomes the format's "no data".

    Args:
        grid: A `Map`, or an array by row and column.
        path: The file to write. Its ending chooses the format.
        overwrite: Replace an existing map, and remove its mask, overviews and other sidecars.
    """
    grid = grid if isinstance(grid, Map) else Map(np.asanyarray(grid))
    file = Path(path).expanduser().absolute()
    check_destination(file, overwrite)
    try:
        make_folder(file.parent)
        with atomic_write(file) as draft:
            _write(grid, draft)
            for stale in _sidecars(file):  # The old map's would apply to the new one.
                stale.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def _write(grid: Map, path: Path) -> None:
    driver = _DRIVERS[path.suffix.lower()]
    if driver is None:
        write_csv(grid.values, path)
        return
    if driver == "AAIGrid" and grid.transform and (grid.transform[1] or grid.transform[3]):
        raise InputError("An ASCII grid cannot hold a rotated map. Save it as a .tif.")
    from decisim.maps.raster import write_raster  # Rasterio is slow to import.

    write_raster(grid, path, driver)
