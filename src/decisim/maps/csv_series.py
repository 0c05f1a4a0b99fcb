"""One column of numbers from a table with a row for each period."""

import re
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.maps import text
from decisim.maps.table import Table, is_number, parsed, place_of, simplified

_TIME = re.compile(
    r"(year|yr|quarter|season|month|week|day|hour|date|datetime|timestamp|time|timestep|step|tick"
    r"|period|t|index|id)s?"
)
_MOST_TITLES = 30  # rows
_FEWEST_COUNTED = 4  # rows; a shorter count under an unknown name could well be values


def read_column(file: Path, column: str | int | None) -> NDArray[np.float64]:
    table = Table(file)
    table.split(_separator(table, column))
    header = _take_header(table, column)
    width = len(header) or max(len(cells) for _, cells in table.head(1))
    table.check_width(width, "the header" if header else f"line {table.line(0)}", bool(header))
    columns = {place: table.column(place) for place in range(width)}
    columns = {place: cells for place, cells in columns.items() if (cells != "").any()}
    times = _time_columns(columns, header)
    place = _chosen(column, header, width, {p: columns[p] for p in columns if p not in times})
    if times and place not in times:
        _check_order(table, columns[times[0]], is_alone=len(times) == 1)
    return np.array(table.numbers(table.column(place), "a value"))


def _separator(table: Table, column: str | int | None) -> str:
    """In a file of lines such as `3,5`, the comma may be a decimal sign."""
    separator, sample = table.find_separator(keys=1), table.sample()
    first = next((row for row, line in enumerate(sample) if line[0] in "-0123456789"), len(sample))
    body = sample[first:]
    if separator != "," or not body or not all(map(is_number, body)):
        return separator
    if (first and "," in sample[first - 1]) or column == 2:
        return separator
    counts = _counts_up(pl.Series([line.partition(",")[0] for line in body]))
    if column == 1 or not (counts or (not first and all("," in line for line in body))):
        return ""
    if counts and len(body[0].partition(",")[0]) == 4:  # years
        return separator
    raise InputError(
        f"line {table.line(first)} has {body[0]!r}, which may be one number or two. Give column=1 "
        "if it has a decimal comma, or column=2 if it is a step and a value."
    )


def _take_header(table: Table, column: str | int | None) -> list[str]:
    """Drop the rows before the values, and return the columns' names if it has any."""
    rows = [cells for _, cells in table.head(_MOST_TITLES)]
    first = next((row for row, cells in enumerate(rows) if any(map(_is_value, cells))), None)
    for row, cells in enumerate(rows[:-1]):  # A title may hold numbers, as in `Station,1234`.
        is_named = any(
            _is_time(cell) or cell.casefold() == str(column).casefold() for cell in cells
        )
        if is_named and len(cells) > 1 and not any(map(_is_value, cells)):
            if not any(is_number(each[0]) for each in rows[:row] if each):
                first = row + 1
            break
    if first is None:
        raise InputError("it has no numbers in its first rows. Give it a row for each period.")
    # In one column, `about 3` or an empty cell below the header is a damaged value.
    while (
        first > 1
        and len(rows[first]) == 1
        and re.search(r"^$|\d[.,]\d| \d{1,3}$", "".join(rows[first - 1]))
    ):
        first -= 1
    table.skip(first)
    header = rows[first - 1] if first else []
    width = len(rows[first])
    is_title = len(header) != width if table.separator == " " else len(header) == 1 < width
    return [] if is_title else header


def _is_value(cell: str) -> bool:
    """Also a damaged or missing one, which must not be dropped as if it were a title."""
    if cell and (
        cell.casefold() in text.MISSING or re.fullmatch(r"(?i)-?inf(inity)?|#.*[!?]", cell)
    ):
        return True
    return bool(re.match(r"\W{0,2}\d", cell) and not re.search(r"[^\W\d]{3}", cell))


def _is_time(name: str) -> bool:
    return bool(_TIME.fullmatch(simplified(name)))


def _counts_up(cells: pl.Series) -> bool:
    steps = cells.cast(pl.Int64, strict=False).diff().slice(1)
    return not steps.has_nulls() and steps.n_unique() == 1 and steps[0] > 0


def _time_columns(columns: dict[int, pl.Series], header: list[str]) -> list[int]:
    """The columns that label the rows."""
    named = [place for place in columns if header and _is_time(header[place])]
    if len(columns) < 2:
        return named
    first = min(columns)
    if header and not header[first]:  # the row numbers of R and pandas
        return [*named, first]
    long_enough = not header or len(columns[first]) >= _FEWEST_COUNTED
    return named or ([first] if long_enough and _counts_up(columns[first]) else [])


def _chosen(
    column: str | int | None, header: list[str], width: int, others: dict[int, pl.Series]
) -> int:
    if isinstance(column, str):
        return place_of(column, header)
    if column is not None:
        if column not in range(1, width + 1):
            raise InputError(f"it has {width} column(s), so `column` cannot be {column!r}.")
        return int(column) - 1
    places = [place for place, cells in others.items() if parsed(cells).is_not_null().any()]
    if len(places := places or list(others)) == 1:
        return places[0]
    if not places:
        raise InputError("all its columns look like steps or dates. Choose one with `column`.")
    names = ", ".join(repr(header[place] if header else place + 1) for place in places[:12])
    raise InputError(
        f"it has several columns of values ({names}). Choose one with `column`. If it is a map, "
        "give its name in a list."
    )


def _check_order(table: Table, cells: pl.Series, is_alone: bool) -> None:
    """Rows are used as they stand, so one that is missing or misplaced would shift the rest."""
    is_date = cells.str.contains(r"^\d{4}-\d\d(-\d\d)?$").all()
    times = parsed(cells.str.replace_all("-", "") if is_date else cells)
    if times.has_nulls():
        if 2 * times.null_count() < len(times) and is_alone:
            table.refuse(times.is_null(), cells, "where a step or a date should be")
        return
    values = times.to_numpy()
    steps = np.diff(values)
    # Months and days start again.
    restarts = (values[1:] == values.min()) & (values[1:] <= 1) & (steps < -1)
    wrong = (steps <= 0 if is_alone else steps < 0) & ~restarts
    fix = "Give each period one row, from the earliest to the latest"
    table.refuse(pl.Series(np.r_[False, wrong]), cells, f"which is out of order. {fix}")
    if is_alone and (steps > 0).any() and values.max() < 100_000:  # Dates such as 199912 jump.
        skips = steps > 1.5 * steps[steps > 0].min()
        table.refuse(pl.Series(np.r_[False, skips]), cells, f"which comes after a gap. {fix}")
