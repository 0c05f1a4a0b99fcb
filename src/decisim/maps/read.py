"""Map files: from a path to capacities, remembered for as long as the file stays the same."""

import dataclasses
import os
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.maps.grid import MAX_CAPACITY, Map, check_map_max, drop_nodata_codes, rescale
from decisim.maps.text import read_csv
from decisim.memo import Memo

# File times move in ticks of up to two seconds, so a younger file could change unnoticed.
_SETTLED_NS = 2_000_000_000

Stamp = tuple[int, int, int, int] | None  # times of change, size and inode; None if absent
_remembered: Memo[tuple[Map, dict[str, Stamp]]] = Memo(64_000_000, 3200)


def read_map(
    path: str | os.PathLike[str], map_max: int | None = None, *, band: int | None = None
) -> Map:
    """The capacities in a raster or a CSV grid, with NaN where it has no data.

    Whole numbers are taken as they are. With `map_max`, any values are rescaled so that the lowest
    is 0 and the highest `map_max`, and rounded. `band` chooses among a raster's bands, from 1.
    """
    if map_max is not None:
        check_map_max(map_max)
    file = Path(path).expanduser().absolute()
    key = file, map_max, band
    known = _remembered.get(key)
    if known and all(_stamp(name) == stamp for name, stamp in known[1].items()):
        return known[0]
    began = time.time_ns()
    try:
        stored, sources = _read(file, band)
        grid = dataclasses.replace(stored, values=_capacities(stored.values.copy(), map_max))
    except (InputError, OSError) as error:
        reason = f"{error.strerror or error}." if isinstance(error, OSError) else error
        raise InputError(f"Cannot use the map {path}: {reason}") from None
    stamps = {str(source): _stamp(str(source)) for source in (file, *sources)}
    settled = all(max(stamp[:2]) < began - _SETTLED_NS for stamp in stamps.values() if stamp)
    if settled and file.is_file():  # A folder's times do not show a change deep inside it.
        _remembered.put(key, (grid, stamps), grid.values.nbytes)
    return grid


def _stamp(name: str) -> Stamp:
    try:
        status = os.stat(name)  # noqa: PTH116  (twice as quick, and every run calls it)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _read(file: Path, band: int | None) -> tuple[Map, list[Path]]:
    """The cells as stored, and the other files whose change or arrival could alter the map."""
    if not (file.is_file() or file.is_dir()):  # Some formats are folders.
        raise InputError(f"there is no file {file}. A map must be a file on this computer.")
    if _is_csv(file):
        if band not in (None, 1):
            raise InputError("a CSV grid has no bands. Leave map_band out.")
        return Map(read_csv(file)), []
    from decisim.maps.raster import read_raster  # Rasterio is slow to import.

    grid, sources = read_raster(file, band)
    sources += [file.with_name(file.name + ending) for ending in (".aux.xml", ".msk")]
    return grid, sources + [file.with_suffix(ending) for ending in (".prj", ".tfw", ".wld")]


def _is_csv(file: Path) -> bool:
    if file.suffix.lower() != ".txt":
        return file.suffix.lower() in (".csv", ".tsv")
    with file.open("rb") as text:  # ArcGIS names its ASCII grids *.txt too.
        return b"ncols" not in text.read(1000).lower()


def _capacities(values: NDArray[np.float64], map_max: int | None) -> NDArray[np.float64]:
    drop_nodata_codes(values)
    if np.isnan(values).all():
        raise InputError("none of its cells has data, so there is nowhere to stand.")
    _refuse(values, np.isinf(values), "is infinite. Mark it as no data")
    if map_max is not None:
        rescale(values, map_max)
        return values
    rescaled = "set map_max, such as map_max=10, to rescale the map from 0 to that"
    _refuse(values, values < 0, f"is negative. Mark it as no data, or {rescaled}")
    _refuse(values, values > MAX_CAPACITY, f"is too large. Mark it as no data, or {rescaled}")
    _refuse(values, values > np.floor(values), f"is fractional, so its unit is unclear: {rescaled}")
    return values


def _refuse(values: NDArray[np.float64], wrong: NDArray[np.bool_], problem: str) -> None:
    if wrong.any():
        row, column = divmod(int(wrong.argmax()), wrong.shape[1])
        raise InputError(
            f"the value {values[row, column]:.10g} at column {column}, row {row} (from 0 at the "
            f"top left) {problem}."
        )
