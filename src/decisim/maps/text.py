"""Lines and numbers of the text files that hold grids and tables."""

import csv
import gzip
import itertools
import re
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError

MAX_BYTES = 500_000_000
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "nodata"})
GROUPED = r"-?[1-9]\d{0,2}([.,]\d{3})+"
_NOT_CELLS = re.compile(r"\s*(#+\s|#*$)|sep=.$")  # comments (not #REF!), blanks, Excel's hint

Line = tuple[int, str]  # its number in the file, and its text


def read_bytes(file: Path, most: int) -> bytes:
    """The start of a file, unpacked if it is named *.gz."""
    try:
        if file.suffix.lower() == ".gz":
            with gzip.open(file) as packed:
                return packed.read(most)
        with file.open("rb") as plain:
            return plain.read(min(most, file.stat().st_size))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is not a whole gzip file ({error}). Fetch it again.") from None


def read_whole(file: Path, kind: str = "file", fix: str = "Pass its numbers as an array") -> bytes:
    too_large = file.stat().st_size > MAX_BYTES
    content = b"" if too_large else read_bytes(file, MAX_BYTES + 1)
    if too_large or len(content) > MAX_BYTES:
        raise InputError(f"a text {kind} may have {MAX_BYTES // 10**6} MB. {fix}.")
    return content


def read_lines(file: Path) -> list[Line]:
    """The lines that are neither blank nor comments."""
    content = read_whole(file, "map", "Save it as a GeoTIFF")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it as UTF-8 (in Excel, CSV UTF-8).") from None
    lines = [line for line in enumerate(text.splitlines(), 1) if not _NOT_CELLS.match(line[1])]
    if not lines:
        raise InputError("it is empty.")
    return lines


def plain_grid(lines: list[Line], separator: str) -> NDArray[np.float64] | None:
    """The quick way, if every cell is a plain number and no line is ragged."""
    texts = [text for _, text in lines]
    try:
        return np.loadtxt(texts, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
    except ValueError:
        return None


def split(line: Line, separator: str) -> list[str]:
    number, text = line
    if separator == " ":
        return [cell.strip('"') for cell in text.split()]
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"line {number} is not a row of numbers ({error}).") from None


def numbers(cells: list[str], line: int, decimal_comma: bool) -> NDArray[np.float64]:
    if decimal_comma:
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        return np.array(cells, dtype=float)
    except ValueError:
        return np.array([_number(cell, line) for cell in cells])


def _number(cell: str, line: int) -> float:
    try:
        return np.nan if cell.strip().lower() in MISSING else float(cell.replace("−", "-"))
    except ValueError:
        raise InputError(
            f"line {line} has {cell.strip()[:40]!r}, which is not a number. A map is a plain grid "
            "of numbers, one line a row, with NaN in impassable cells. Remove any other text."
        ) from None


def ragged(line: int, count: int, expected: str) -> InputError:
    return InputError(
        f"it is ragged: line {line} has {count} cells, but {expected}. Give every row the same "
        "number of cells, with NaN in impassable ones."
    )


def has_decimal_comma(lines: list[Line], separator: str) -> bool:
    """Whether commas inside cells are decimal signs. 1,234 could be either, so it is refused."""
    marked: dict[str, list[Line]] = {",": [], ".": []}
    for line in lines:
        comma_in_cell = "," in line[1] and (separator != "," or '"' in line[1])
        if comma_in_cell or (separator == ";" and "." in line[1]):
            for cell, sign in itertools.product(split(line, separator), marked):
                if sign in cell:
                    marked[sign].append((line[0], cell.strip()))
    for cells in filter(None, marked.values()):
        if all(re.fullmatch(GROUPED, cell) for _, cell in cells):
            raise maybe_thousands(*cells[0])
    return bool(marked[","])


def maybe_thousands(line: int, cell: str) -> InputError:
    return InputError(
        f"line {line} has {cell!r}, which may be a fraction or thousands. "
        "Save the file with commas between cells, decimal points and no digit grouping."
    )
