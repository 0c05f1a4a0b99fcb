"""`Series`: numbers or maps over time, from Python or from files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.core.series import SeriesValues
from decisim.errors import InputError
from decisim.maps.ascii_grid import is_ascii_grid
from decisim.maps.grid import check_stack_size
from decisim.maps.read import is_table, read_stack
from decisim.maps.remembered import FileMemo

File = str | os.PathLike[str]
_columns: FileMemo[NDArray[np.float64]] = FileMemo("series", 64_000_000)


class Series(SeriesValues):
    """A number or a map for each period, as a layer's `regrowth` or `capacity`.

    Multiply it by a number or by a map to scale it. `values` holds what was given or read.

    Args:
        source: Numbers; maps, as a list or a 3-D array; a CSV file with a row for each period; a
            raster with a band for each; or a list of map files.
        column: The column of a CSV file, by its name or its number from 1. It is needed if the
            file has several columns of values.
        every: The steps in a period. The first period starts with step 1.
        repeat: Whether to start again after the last period, as seasons do.
    """

    def __init__(
        self,
        source: ArrayLike | File | Sequence[File],
        *,
        column: str | int | None = None,
        every: int = 1,
        repeat: bool = False,
    ) -> None:
        values: Any = source
        name = "a series"
        if isinstance(source, str | os.PathLike):
            name = Path(source).name
            if _holds_numbers(Path(source).expanduser()):
                values = _columns.read(source, column, lambda file: _load_column(file, column))
                super().__init__(values, every, repeat, name)
                return
            values = read_stack(source)
        elif isinstance(source, list | tuple) and _are_files(source):
            values, name = _joined(source), "a list of map files"
        if column is not None:
            raise InputError("`column` applies only to a series in a .csv, .tsv or .txt file.")
        super().__init__(values, every, repeat, name)


def _holds_numbers(file: Path) -> bool:
    try:
        return is_table(file) and not is_ascii_grid(file)
    except (InputError, OSError):  # Reading it will say what is wrong.
        return True


def _load_column(
    file: Path, column: str | int | None
) -> tuple[NDArray[np.float64], int, list[Path]]:
    from decisim.maps.csv_series import read_column  # Polars is slow to import.

    values = read_column(file, column)
    values.flags.writeable = False
    return values, values.nbytes, []


def _are_files(items: Sequence[Any]) -> bool:
    return len(items) > 0 and all(isinstance(item, str | os.PathLike) for item in items)


def _joined(files: Sequence[Any]) -> NDArray[np.float64]:
    stacks, cells = [], 0
    for file in files:
        stacks.append(stack := read_stack(file))
        if stack.shape[1:] != stacks[0].shape[1:]:
            raise InputError(
                f"The maps of a series must have one size, but {file} has {stack.shape[1:]} rows "
                f"and columns, and {files[0]} has {stacks[0].shape[1:]}."
            )
        check_stack_size(cells := cells + stack.size)
    return np.concatenate(stacks)
