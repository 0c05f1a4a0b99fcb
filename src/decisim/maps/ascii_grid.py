"""The ASCII grids of ArcGIS and GRASS.

GDAL reads text in a cell as 0 and shifts the cells after a gap. So the cells are read here, and
GDAL is given the header and the sidecars.
"""

import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.maps import text
from decisim.maps.grid import Map, check_size
from decisim.maps.nodata import drop_codes
from decisim.maps.text import Line

_MARK = re.compile(rb"(?:^|[\r\n])\W*(?:n(?:cols|rows)[\s,;]|cols:)[\s,;]*\d")
_ENTRY = re.compile(
    r"\s*(n(?:cols|rows)|[xy]ll(?:corner|center)|cellsize|d[xy]|nodata_value"
    r"|(?:north|south|east|west|rows|cols|null|type|multiplier)(?=:))[:\s]+(.*?)\s*$",
    re.IGNORECASE,
)
_DEGREES = re.compile(r"(\d+(?::[\d.]+){0,2})([NESW])")  # as GRASS writes them: 45:30:15N


def is_ascii_grid(file: Path) -> bool:
    """By content, since they are named *.asc, *.txt, *.grd and more."""
    start = text.read_bytes(file, 1000).replace(b"\0", b"").lower()
    return (b"cols" in start or b"rows" in start) and bool(_MARK.search(start))


def read_ascii_grid(file: Path) -> Map:
    from decisim.maps.raster import place_cells  # Rasterio is slow to import.

    header, body = _split(text.read_lines(file))
    grass = "cols" in header
    nodata = header.pop("null" if grass else "nodata_value", None)
    header.pop("type", None)
    numbers = {key: _header_number(key, line) for key, line in header.items()}
    _check_header(numbers, grass)
    columns, rows = (int(numbers[key if grass else f"n{key}"]) for key in ("cols", "rows"))
    check_size(columns, rows)
    code = nodata[1] if nodata else "*"
    try:
        number = float(code.replace(",", "."))
    except ValueError:
        number = math.nan
        word = re.compile(rf"(?<!\S){re.escape(code)}(?!\S)")
        body = [(at, word.sub("nan", row) if code in row else row) for at, row in body]
    values = _cells(body, rows, columns)
    # Programs write a fractional code with more digits in the header than in the cells.
    missing = np.isclose(values, number, rtol=1e-7, atol=0) if number % 1 else values == number
    values[missing] = np.nan
    drop_codes(values, declared=grass or nodata is not None)
    values *= numbers.pop("multiplier", 1)
    first = ("north", "south", "east", "west", "rows", "cols") if grass else ("ncols", "nrows")
    sign = ":" if grass else ""
    entries = [f"{key}{sign} {numbers[key]:.17g}\n" for key in dict.fromkeys((*first, *numbers))]
    return place_cells(values, "".join(entries), file)


def _split(lines: list[Line]) -> tuple[dict[str, Line], list[Line]]:
    """The header's values by key, and the lines of cells."""
    header: dict[str, Line] = {}
    for at, line in lines:
        if not (entry := _ENTRY.match(line)):
            break
        if (key := entry[1].lower()) in header:
            raise InputError(f"line {at} gives {key} a second time. Give it once.")
        header[key] = at, entry[2]
    body = lines[len(header) :]
    if body and not _is_whole_header(header):
        raise InputError(
            f"line {body[0][0]} has {body[0][1].strip()[:40]!r}, where the header of an ASCII "
            "grid should be. It needs ncols, nrows and cellsize, each on a line with its number."
        )
    return header, body


def _is_whole_header(header: dict[str, Line]) -> bool:
    forms = ("ncols nrows cellsize", "ncols nrows dx dy", "north south east west rows cols")
    return any(set(form.split()) <= set(header) for form in forms)


def _header_number(key: str, line: Line) -> float:
    if degrees := _DEGREES.fullmatch(line[1]):
        size = sum(float(part) / 60.0**place for place, part in enumerate(degrees[1].split(":")))
        return -size if degrees[2] in "SW" else size
    try:
        number = float(line[1].replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"line {line[0]} gives {key} as {line[1][:40]!r}, which is not a number.")
    return number


def _check_header(numbers: dict[str, float], grass: bool) -> None:
    for key in ("cols", "rows") if grass else ("ncols", "nrows"):
        if numbers.get(key, 0) < 1 or numbers[key] % 1:
            raise InputError(f"its header must give {key} as a whole number, 1 or more.")
    for key in ("cellsize", "dx", "dy"):
        if numbers.get(key, 1) <= 0:
            raise InputError(f"its header must give {key} as a number above 0.")
    origin = {key for key in numbers if key[1:3] == "ll"}
    if origin not in (set(), {"xllcorner", "yllcorner"}, {"xllcenter", "yllcenter"}):
        raise InputError("its header needs xllcorner and yllcorner, or xllcenter and yllcenter.")


def _cells(body: list[Line], rows: int, columns: int) -> NDArray[np.float64]:
    plain = text.plain_grid(body, " ") if body else None
    if plain is not None and plain.shape == (rows, columns):
        return plain
    decimal_comma = text.has_decimal_comma(body, " ")
    parts = [text.numbers(line.split(), at, decimal_comma) for at, line in body]
    if len(parts) == rows:  # The format also lets a row run over several lines.
        for (at, _), part in zip(body, parts, strict=True):
            if len(part) != columns:
                raise text.ragged(at, len(part), f"the header says ncols {columns}")
    if (count := sum(map(len, parts))) != rows * columns:
        raise InputError(
            f"it holds {count:,} cells, but its header says {columns} columns by {rows} rows. "
            "Correct the header, or export the grid again."
        )
    return np.concatenate(parts).reshape(rows, columns)
