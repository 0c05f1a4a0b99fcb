"""Grids of numbers as spreadsheets, R, pandas and NumPy save them."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.maps import text
from decisim.maps.grid import check_size
from decisim.maps.nodata import drop_codes
from decisim.maps.text import Line

_MARK = "# plain grid"
# By their first number. Shorter counts, shorter lines and shorter lists could well be cells.
_FEWEST_LABELS = {0: 4, 1: 8}
_SHORTEST_FLATTENED = 100
_FEWEST_POINTS = 9


def read_csv(path: Path) -> NDArray[np.float64]:
    """One line a row. Labels that R and pandas put around a grid are left out."""
    lines = text.read_lines(path)
    separator = next((sign for sign in ";\t," if sign in lines[0][1]), " ")
    first = text.split(lines[0], separator)
    check_size(len(first), len(lines))
    has_row_names = _has_row_names(first, lines, separator)
    has_header = has_row_names or (len(lines) > 1 and _are_column_names(first))
    decimal_comma = text.has_decimal_comma(lines[has_header:], separator)
    values = None if has_header else text.plain_grid(lines, separator)
    if values is None:
        values = np.empty((len(lines) - has_header, len(first) - has_row_names))
        filled_rows = filled_columns = 0
        for row, line in enumerate(lines[has_header:]):
            cells = text.split(line, separator)
            if len(cells) != len(first):
                raise text.ragged(line[0], len(cells), f"line {lines[0][0]} has {len(first)}")
            values[row] = text.numbers(cells := cells[has_row_names:], line[0], decimal_comma)
            while cells and not cells[-1].strip():  # Spreadsheets pad a grid with empty cells.
                cells.pop()
            if cells:
                filled_rows, filled_columns = row + 1, max(filled_columns, len(cells))
        if not filled_rows:
            raise InputError("it holds no numbers.")
        values = values[:filled_rows, :filled_columns]
    if (doubt := _doubt(values, has_header, has_row_names)) and not _is_marked(path):
        raise InputError(f"{doubt} If it is a map as it stands, make '{_MARK}' its first line.")
    drop_codes(values, declared=False)
    return values


def write_csv(values: NDArray[np.float64], path: Path) -> None:
    mark = _MARK if _doubt(values) else ""
    np.savetxt(path, values, fmt="%.17g", delimiter=",", header=mark, comments="")


def _is_marked(path: Path) -> bool:
    return _MARK.encode() in text.read_bytes(path, 100)


def _counts_up(labels: list[str]) -> bool:
    """Whether these are 0, 1, 2, … or 1, 2, 3, …"""
    numbers = [str(number) for number in range(len(labels) + 1)]
    return [label.strip() for label in labels] in (numbers[:-1], numbers[1:])


def _are_column_names(cells: list[str]) -> bool:
    """V1, V2, … or col_0, col_1, …. Other names head a table, such as x, y, value."""
    stem = re.match(r"\s*([^\W\d]+[ .]?)[01]\s*$", cells[0])
    return bool(stem and _counts_up([cell.strip().removeprefix(stem[1]) for cell in cells]))


def _has_row_names(first: list[str], lines: list[Line], separator: str) -> bool:
    """An empty corner, with numbered columns beside it and numbered rows below it."""
    if first[0].strip() or min(len(first), len(lines)) < 2:
        return False
    names = [line.partition(separator)[0].strip('" ') for _, line in lines[1:]]
    return (_counts_up(first[1:]) or _are_column_names(first[1:])) and _counts_up(names)


def _doubt(
    values: NDArray[np.float64], has_header: bool = False, has_row_names: bool = False
) -> str | None:
    """Why these numbers may be something other than the cells of a map."""
    for labelled, grid, side, in_pandas in (
        (has_header, values, "row", "header=False"),
        (has_row_names, values.T, "column", "index=False"),
    ):
        if len(grid) == 1 and grid.size >= _SHORTEST_FLATTENED:
            return f"it has one {side} of {grid.size:,} cells. Put each row of the map on a line."
        if not labelled and _starts_with_labels(grid):
            return (
                f"its first {side} counts from {grid[0, 0]:g} to {grid[0, -1]:g}, like labels. "
                f"Remove that {side} (in pandas, {in_pandas})."
            )
    if _lists_points(values):
        return "its lines look like x, y and a value. Name it *.xyz, or save it as a grid."
    return None


def _starts_with_labels(grid: NDArray[np.float64]) -> bool:
    """Whether the first row counts up, unless most of the map does too, as a slope would."""
    edge, rest = grid[0], grid[1:]
    if not rest.size or len(edge) < _FEWEST_LABELS.get(edge[0], np.inf):
        return False
    with np.errstate(invalid="ignore"):
        return bool((np.diff(edge) == 1).all() and (np.diff(rest) == 1).mean() <= 0.5)


def _lists_points(values: NDArray[np.float64]) -> bool:
    """Whether the first two of three columns give most points of a lattice, each once."""
    if values.shape[1] != 3 or len(values) < _FEWEST_POINTS:
        return False
    across, down = (len(np.unique(column)) for column in values.T[:2])
    points = len(np.unique(values[:, :2], axis=0))
    return min(across, down) > 1 and points == len(values) > across * down / 2
