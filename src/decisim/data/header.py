"""Which line of a text file is its header, and which sign separates its cells."""

import csv
import functools
import re
import statistics
from dataclasses import dataclass

from decisim.data.cells import MISSING
from decisim.errors import InputError
from decisim.maps import text
from decisim.maps.table import is_number

NO_SEPARATOR = "\x1f"  # for a file of one column
_MOST_TITLES = 50  # lines


@dataclass(frozen=True)
class Header:
    line: int
    separator: str  # A space stands for any run of white space.
    names: list[str]
    has_row_names: bool  # before the named cells, as from R's write.table


def find_header(lines: list[text.Line]) -> Header:
    """From the first lines of a file, none of them empty."""
    declared = re.match('"?sep=(.)', lines[0][1], re.IGNORECASE)
    lines = lines[bool(declared) :]
    signs = declared[1] if declared else "\t;|, "

    @functools.cache
    def rows_by(sign: str) -> list[list[str]]:
        return [_cells(line, sign) for line in lines]

    written = "".join(line for _, line in lines)
    signs = "".join(sign for sign in signs if sign in written or sign == " ") + NO_SEPARATOR
    # Observations have a column `step`, which tells their header from any title.
    for needs_step in (True, False):
        for sign in signs:
            rows = rows_by(sign)
            row = _row_with_step(rows, sign) if needs_step else _row_of_names(rows, lines, sign)
            if row is not None:
                has_row_names = _has_row_names(rows[row:], lines[row:], sign)
                return Header(lines[row][0], sign, rows[row], has_row_names)
    raise InputError("it has no header. Give it a first line with the name of each column.")


def _cells(line: text.Line, sign: str) -> list[str]:
    row = line[1].replace("\t", " ").strip() if sign == " " else line[1]
    try:
        cells = next(csv.reader([row], delimiter=sign, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"line {line[0]} is not a row of a table ({error}).") from None
    return [cell.strip() for cell in cells]


def _filled(cells: list[str]) -> int:
    """How many cells a row has, without the empty ones at its end."""
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def _is_separated(rows: list[list[str]]) -> bool:
    return 2 * sum(len(cells) > 1 for cells in rows) >= len(rows)


def _row_with_step(rows: list[list[str]], sign: str) -> int | None:
    found = None
    for row, cells in enumerate(rows[:_MOST_TITLES]):
        has_values = any(map(is_number, cells))
        if found is not None and has_values:
            break
        has_step = "step" in map(str.lower, cells) and _filled(cells) > 1 + has_values
        # Between spaces, a title may have that word too, and the header then follows it.
        is_better = found is None or (sign == " " and cells != rows[found])
        if has_step and is_better and _is_separated(rows[row + 1 :]):
            found = row
    return found


def _row_of_names(rows: list[list[str]], lines: list[text.Line], sign: str) -> int | None:
    later = rows[len(rows) // 2 :]
    if not later or not (sign == NO_SEPARATOR or _is_separated(later)):
        return None
    width = statistics.median_low(map(_filled, later))
    for row, cells in enumerate(rows[:_MOST_TITLES]):
        has_values = any(is_number(cell) or cell.lower() in MISSING - {""} for cell in cells)
        if has_values or lines[row][1].startswith("#"):
            continue
        if sign == NO_SEPARATOR and re.search("[\t;|,]", cells[0]):
            continue
        if _filled(cells) >= max(width, 1 + (sign != NO_SEPARATOR)):
            return row
        if _has_row_names(rows[row:], lines[row:], sign):
            return row
    return None


def _has_row_names(rows: list[list[str]], lines: list[text.Line], sign: str) -> bool:
    header, *body = rows
    if not body or any(len(cells) != len(header) + 1 for cells in body):
        return False
    if len({cells[0] for cells in body}) < len(body) or not any(cells[-1] for cells in body):
        return False
    if all(line.startswith('"') for _, line in lines):
        return True
    # Without R's quotes, the extra cell could come from a decimal comma or a nameless last column.
    counts_up = all(cells[0] == str(row) for row, cells in enumerate(body, 1))
    return sign != "," and counts_up and header[0].lower() != "step" and len(header) > 1
