"""Columns before they are given a meaning, and what all their readers share."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.maps import text

MAX_ROWS = 50_000_000
# Stata writes . and .a to .z. "none" may be a name, so only a column of numbers takes it as a gap.
MISSING = (text.MISSING - {"none"}) | {"<na>", "#na", "."} | {f".{chr(97 + k)}" for k in range(26)}


@dataclass(frozen=True)
class Cells:
    """Each column holds whole numbers, real numbers or text without spaces around it."""

    names: list[str]  # "" for a column that has none
    columns: list[pl.Series]
    lines: NDArray[np.int64]
    separator: str = ""
    notes: list[str] = field(default_factory=list)


def check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(
            f"it has {count:,} rows, and a table may have {MAX_ROWS:,}. Use a sample of the agents."
        )


def is_missing(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.is_null()
    short = column.filter(column.str.len_bytes() <= max(map(len, MISSING))).unique()
    marks = short.filter(short.str.to_lowercase().is_in(MISSING))
    return column.is_in(marks.to_list()).fill_null(True)


def first(wrong: pl.Series | NDArray[np.bool_]) -> int | None:
    """The first row that is marked, if any is."""
    marks = wrong.fill_null(False).to_numpy() if isinstance(wrong, pl.Series) else wrong
    return int(marks.argmax()) if marks.any() else None


def listed(names: list[str], most: int = 20) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
