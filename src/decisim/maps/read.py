"""Map files: from a path to capacities, remembered for as long as the file stays the same."""

import contextlib
import dataclasses
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.maps.ascii_grid import is_ascii_grid, read_ascii_grid
from decisim.maps.csv_grid import read_csv
from decisim.maps.grid import MAX_CAPACITY, Map, check_map_max, rescale
from decisim.maps.remembered import FileMemo
from decisim.maps.sidecars import sidecars, uncompressed

_CSV = (".csv", ".tsv", ".txt")
_ARCHIVES = (".gz", ".zip", ".7z", ".bz2", ".xz", ".tar", ".tgz", ".rar")
# A value this many times further from all other cells than they are from each other is suspect.
_OUTLIER_GAP = 500

_maps: FileMemo[Map] = FileMemo("map", 64_000_000)
_stacks: FileMemo[NDArray[np.float64]] = FileMemo("map", 256_000_000)


def read_map(
    path: str | os.PathLike[str], map_max: int | None = None, *, band: int | None = None
) -> Map:
    """The capacities in a raster or a CSV grid, with NaN where it has no data.

    Args:
        path: The file, or the folder of a format such as Zarr.
        map_max: Rescale the values so that the lowest is 0 and the highest this, and round them.
            Without it they must be whole numbers, and are taken as they are.
        band: Which of a raster's bands to read, from 1.
    """
    if map_max is not None:
        check_map_max(map_max)

    def load(file: Path) -> tuple[Map, int, list[Path]]:
        stored, sources = _read(file, band)
        grid = dataclasses.replace(stored, values=_capacities(stored.values.copy(), map_max))
        return grid, grid.values.nbytes, sources

    return _maps.read(path, (map_max, band), load)


def read_stack(path: str | os.PathLike[str]) -> NDArray[np.float64]:
    """The values in every band of a map file, by band, row and column. They may be fractions."""
    return _stacks.read(path, (), _load_stack)


def _load_stack(file: Path) -> tuple[NDArray[np.float64], int, list[Path]]:
    if _is_raster(file):
        from decisim.maps.raster import read_bands  # Rasterio is slow to import.

        stack, sources = read_bands(file)
        sources += _beside(file)
    else:
        grid, sources = _read(file, None)
        stack = grid.values[None]
    stack.flags.writeable = False
    return stack, stack.nbytes, sources


def _is_raster(file: Path) -> bool:
    """Whether it is for Rasterio, and not a grid in a text file."""
    if not (file.is_file() or file.is_dir()):  # Some formats are folders.
        raise InputError(f"there is no file {file}. A map must be a file on this computer.")
    if file.is_file() and not file.stat().st_size:
        raise InputError("it is empty.")
    if is_table(file) or (file.is_file() and is_ascii_grid(file)):
        return False
    if file.suffix.lower() in _ARCHIVES:
        raise InputError("it is an archive. Unpack it, and give the name of the raster inside.")
    return True


def is_table(file: Path) -> bool:
    return uncompressed(file).suffix.lower() in _CSV


def _read(file: Path, band: int | None) -> tuple[Map, list[Path]]:
    """The cells as stored, and the other files whose change or arrival could alter the map."""
    if _is_raster(file):
        from decisim.maps.raster import read_raster  # Rasterio is slow to import.

        grid, sources = read_raster(file, band)
        return grid, sources + _beside(file)
    if band not in (None, 1):
        raise InputError("a grid in a text file has no bands. Leave map_band out.")
    if is_ascii_grid(file):
        return read_ascii_grid(file), sidecars(file, ascii_grid=True)
    return Map(read_csv(file)), []


def _beside(raster: Path) -> list[Path]:
    shared = [raster.with_suffix(ending) for ending in (".prj", ".wld")]  # by several formats
    return [*sidecars(raster, ascii_grid=False), *shared]


def source_files(path: Path) -> list[Path]:
    """`path` if it is a file, and if it is a raster, all the files that it is read from."""
    found = [path]
    with contextlib.suppress(InputError, OSError):  # It need not be a raster.
        if path.is_file() and is_ascii_grid(path):
            found += sidecars(path, ascii_grid=True)
        elif not is_table(path):
            from decisim.maps.raster import raster_files

            found += raster_files(path)
            found += sorted(path.rglob("*"))  # GDAL does not list the chunks of a Zarr folder.
    return [file for file in dict.fromkeys(found) if file.is_file()]


def _capacities(values: NDArray[np.float64], map_max: int | None) -> NDArray[np.float64]:
    if np.isnan(values).all():
        raise InputError("none of its cells has data, so there is nowhere to stand.")
    _refuse(values, np.isinf(values), "is infinite. Mark it as no data")
    if map_max is not None:
        _refuse_outlier(values, map_max)
        rescale(values, map_max)
        return values
    rescaled = "set map_max, such as map_max=10, to rescale the map from 0 to that"
    _refuse(values, values < 0, f"is negative. Mark it as no data, or {rescaled}")
    _refuse(values, values > MAX_CAPACITY, f"is too large. Mark it as no data, or {rescaled}")
    _refuse(values, values > np.floor(values), f"is fractional, so its unit is unclear: {rescaled}")
    return values


def _refuse_outlier(values: NDArray[np.float64], map_max: int) -> None:
    """An undeclared code for "no data" would squeeze all real cells into one level."""
    lowest, highest = np.nanmin(values), np.nanmax(values)
    for end in (lowest, highest):
        rest = values != end
        low = np.fmin.reduce(values, axis=None, where=rest, initial=highest)
        high = np.fmax.reduce(values, axis=None, where=rest, initial=lowest)
        if 0 < (high - low) * max(_OUTLIER_GAP, 2 * map_max) < highest - lowest:
            problem = (
                f"is so far from the rest ({low:g} to {high:g}) that rescaling would make them all "
                "alike. Mark it as no data, or scale the values yourself"
            )
            _refuse(values, ~rest, problem)


def _refuse(values: NDArray[np.float64], wrong: NDArray[np.bool_], problem: str) -> None:
    if wrong.any():
        row, column = divmod(int(wrong.argmax()), wrong.shape[1])
        raise InputError(
            f"the value {values[row, column]:.10g} at column {column}, row {row} (from 0 at the "
            f"top left) {problem}."
        )
