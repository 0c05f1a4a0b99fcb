"""The cells of a DataFrame, a dict of columns, or a Parquet or Stata file."""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from decisim.data.cells import Cells, check_rows
from decisim.errors import InputError


def read_parquet(file: Path) -> Cells:
    try:
        check_rows(pl.scan_parquet(file, glob=False).select(pl.len()).collect().item())
        return read_frame(pl.read_parquet(file, glob=False))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"it is not a whole Parquet file ({error}).") from None


def read_stata(file: Path) -> Cells:
    try:
        import pandas
    except ImportError:
        raise InputError("Stata's files need pandas. Install it, or export CSV.") from None
    try:
        frame = pandas.read_stata(file)
    except (ValueError, struct.error, StopIteration) as error:
        raise InputError(f"pandas cannot read it ({error}). Export it as CSV.") from None
    return read_frame(frame)


def read_frame(source: Any) -> Cells:
    pairs = _named_columns(source)
    if not pairs:
        raise InputError("it has no columns.")
    for name, values in pairs:
        if isinstance(values, str) or not hasattr(values, "__len__") or _has_axes(values):
            raise InputError(f"its column {name!r} must be a list with a value for each row.")
        if len(values) != len(pairs[0][1]):
            raise InputError(
                f"its column {name!r} has {len(values):,} values, but {pairs[0][0]!r} has "
                f"{len(pairs[0][1]):,}."
            )
    check_rows(count := len(pairs[0][1]))
    columns = [_plain(_series(values)) for _, values in pairs]
    return Cells([str(name) for name, _ in pairs], columns, np.arange(count, dtype=np.int64) + 1)


def _has_axes(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.ndim != 1


def _named_columns(source: Any) -> list[tuple[Any, Any]]:
    if isinstance(source, pl.DataFrame):
        return list(source.to_dict().items())
    if isinstance(source, Mapping):
        return list(source.items())
    if hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas, which is optional
        levels = [name for name in source.index.names if name and name not in source.columns]
        return [*((n, source.index.get_level_values(n)) for n in levels), *source.items()]
    raise InputError(
        f"it must be a path, a DataFrame or a dict of columns, not {type(source).__name__}."
    )


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    dtype = getattr(values, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufU":
        return pl.Series(np.asarray(values))
    if hasattr(values, "isna"):
        values = values.astype("string").to_numpy(dtype=object, na_value=None).tolist()
        return pl.Series(values, dtype=pl.String)
    # As text, a list of mixed types is read just as a file's column is.
    return pl.Series([None if cell is None else str(cell) for cell in values], dtype=pl.String)


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Float32:  # Stata's usual type, whose 0.1 would become 0.10000000149
        column = column.cast(pl.String).cast(pl.Float64)
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype.is_integer():
        return column
    try:
        return column.cast(pl.String).str.strip_chars()
    except pl.exceptions.PolarsError:  # lists and the like, which may well go unused
        return _series(column.to_list())
