"""Tables as CSV, and as text in blocks that fit a page. Users' text stays text."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
import polars.selectors as cs
from rich.cells import cell_len

from decisim.analysis import digits

_DIGITS = 4
_EXACT_DIGITS = 7  # A column that needs no more, such as a swept parameter, is shown in full.
# A spreadsheet runs a cell that starts with one of these as a formula, unless it is a number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NEGATIVE = r"^-([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_GAP = 2  # characters between columns
_NARROWEST_TEXT = 13
_MOST_LABELS = 0.55  # of the width, for the columns that are repeated in every block


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]
    numeric: bool

    @cached_property
    def widest(self) -> int:
        return max(map(cell_len, [self.name, *self.cells]))

    @cached_property
    def narrowest(self) -> int:
        """Text wraps, and so does a heading after each underscore. A number does not."""
        if not self.numeric:
            return min(self.widest, _NARROWEST_TEXT)
        words = (min(cell_len(word) + 1, _NARROWEST_TEXT) for word in re.split("[_ .]", self.name))
        return min(self.widest, max([*words, *map(len, self.cells)]))


def cell_text(value: Any) -> str:
    """A real number gets four significant digits, or all its whole ones."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if (value.is_integer() and abs(value) < 1e15) or 10**_DIGITS <= abs(value) + 0.5 < 1e15:
        return f"{round(value):,}".replace("-", "−")
    return f"{value:#,.{_DIGITS}g}".rstrip(".").replace("-", "−")


def text_columns(table: pl.DataFrame) -> list[Column]:
    """Columns `low` and `high`, or `X_low` and `X_high`, set the digits of the one before them."""
    cells = {column.name: _texts(column) for column in table}
    for names in zip(table.columns, table.columns[1:], table.columns[2:], strict=False):
        stem = names[1].removesuffix("low")
        floats = all(table[name].dtype.is_float() for name in names)
        if floats and names[1:] == (f"{stem}low", f"{stem}high"):
            for row, values in enumerate(zip(*(table[name] for name in names), strict=True)):
                if None not in values and math.isfinite(margin := (values[2] - values[1]) / 2):
                    for name, value in zip(names, values, strict=True):
                        cells[name][row] = digits.beside_margin(value, margin).replace("-", "−")
    return [Column(name, cells[name], kind.is_numeric()) for name, kind in table.schema.items()]


def _texts(column: pl.Series) -> list[str]:
    values = column.to_list()
    if column.dtype.is_float():
        values = column.fill_nan(None).to_list()
        if column.name in ("p_value", "p_corrected"):
            return ["" if value is None else digits.p_value(value) for value in values]
        if column.name == "mean":  # Where it has an interval, that sets its digits later.
            return ["" if v is None else digits.number(v).replace("-", "−") for v in values]
        if all(value is None or float(f"{value:.{_EXACT_DIGITS}g}") == value for value in values):
            return ["" if v is None else f"{v:z,.15g}".replace("-", "−") for v in values]
    return list(map(cell_text, values))


def blocks(columns: list[Column], width: int) -> list[list[Column]]:
    """The columns in as few blocks as fit `width` characters, each with the rows' labels.

    The labels are the first columns, if a few tell the rows apart, or else a number for each row.
    """
    if _needed(columns) <= width:
        return [columns]
    rows = len(columns[0].cells)
    fitting = [columns[:n] for n in range(1, len(columns))]
    fitting = [first for first in fitting if _needed(first) <= _MOST_LABELS * width]
    unique = [f for f in fitting if len(set(zip(*(c.cells for c in f), strict=True))) == rows]
    if unique:
        labels = next((first for first in reversed(unique) if not first[-1].numeric), unique[0])
        rest = columns[len(labels) :]
    else:
        labels, rest = [Column("row", [str(row + 1) for row in range(rows)], True)], columns
    found = [list(labels)]
    for index, column in enumerate(rest):
        # A mean stays with its interval.
        following = [each.name.rpartition("_")[2] for each in rest[index + 1 : index + 3]]
        together = rest[index : index + (3 if following == ["low", "high"] else 1)]
        if _needed([*found[-1], *together]) > width and len(found[-1]) > len(labels):
            found.append(list(labels))
        found[-1].append(column)
    return found


def _needed(columns: list[Column]) -> int:
    return sum(column.narrowest + _GAP for column in columns)


def widths(columns: list[Column], width: int) -> list[float]:
    """Each column's characters. Spare room goes to those that would wrap most."""
    spare = max(0, width - _needed(columns))
    wanted = [column.widest - column.narrowest for column in columns]
    given = [0.0] * len(columns)
    for left, index in enumerate(sorted(range(len(columns)), key=wanted.__getitem__)):
        given[index] = min(wanted[index], (spare - sum(given)) / (len(columns) - left))
    return [column.narrowest + more for column, more in zip(columns, given, strict=True)]


def csv_text(table: pl.DataFrame) -> str:
    """Numbers in full. Text that a spreadsheet would run gets an apostrophe in front."""

    def harmless(text: pl.Expr) -> pl.Expr:
        quoted = text.str.replace(_FORMULA, "'${1}")
        return pl.when(text.str.contains(_NEGATIVE)).then(text).otherwise(quoted)

    nested = [name for name, kind in table.schema.items() if kind.is_nested()]
    flat = table.with_columns(pl.Series(name, map(str, table[name].to_list())) for name in nested)
    safe = flat.with_columns(harmless(cs.string()))
    names = pl.DataFrame({"name": table.columns}, {"name": pl.String})
    safe.columns = names.select(harmless(pl.col("name"))).to_series().to_list()
    return safe.write_csv()
