"""`Table`: named columns of observations, whose faults are told with their place in the file."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.data import frames
from decisim.data.cells import Cells, first, is_missing, listed
from decisim.data.delimited import read_delimited
from decisim.errors import InputError
from decisim.maps import text
from decisim.maps.table import parsed

NAMELESS = "the table"
_READERS = {".parquet": frames.read_parquet, ".dta": frames.read_stata}
_OTHER_FORMATS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers", ".rds", ".rda", ".rdata", ".sav")
_EXACT = 2**53  # Above it, a float cannot hold every whole number.


def read_table(source: Any) -> "Table":
    """From a path, a Polars or pandas DataFrame, or a dict of columns."""
    file = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    name = file.name if file else NAMELESS
    try:
        cells = _read_file(file) if file else frames.read_frame(source)
        if not len(cells.lines):
            raise InputError("it has no rows.")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror or error}.") from None
    return Table(name, cells)


def _read_file(file: Path) -> Cells:
    if file.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{file.suffix} files cannot be read. Export it as CSV.")
    return _READERS.get(file.suffix.lower(), read_delimited)(file)


def position(source: str, line: int) -> str:
    """A text file has lines, and any other table has rows."""
    has_rows = source == NAMELESS or Path(source).suffix.lower() in _READERS
    return f"{'row' if has_rows else 'line'} {line}"


def _key(name: str) -> str:
    return re.sub(r"[\s._-]+", "_", name.strip().casefold())


class Table:
    """Methods that take a column's name match it as `find` does."""

    def __init__(self, source: str, cells: Cells) -> None:
        self.source, self.lines, self.notes = source, cells.lines, list(cells.notes)
        self.names = [name for name in cells.names if name]
        self._separator = cells.separator
        self._columns = dict(zip(cells.names, cells.columns, strict=True))
        self._spellings: dict[str, list[str]] = {}
        for name in self.names:
            self._spellings.setdefault(_key(name), []).append(name)
        # A first column without a name holds the row names of R or pandas.
        for place, name in enumerate(cells.names[1:], 1):
            if not name and not is_missing(cells.columns[place]).all():
                self.notes.append(f"Column {place + 1} has no name, and is not used.")

    def __len__(self) -> int:
        return len(self.lines)

    def position(self, row: int) -> str:
        return position(self.source, self.lines[row])

    def where(self, row: int) -> str:
        return f"{self.source}, {self.position(row)}"

    def find(self, name: str) -> str | None:
        """The table's spelling of a name, whatever its letter case and the signs between words."""
        alike = self._spellings.get(_key(name), [])
        matches = [each for each in alike if each == name] or alike
        if len(matches) > 1:
            raise InputError(
                f"{self.source}: the columns {' and '.join(map(repr, matches))} could each be "
                f"`{name}`. Rename or remove all but one."
            )
        return matches[0] if matches else None

    def require(self, name: str, advice: str = "") -> str:
        if (found := self.find(name)) is None:
            raise self.lacks(name, advice)
        return found

    def lacks(self, name: str, advice: str) -> InputError:
        return InputError(
            f"{self.source} has no column `{name}`. Its columns are {listed(self.names)}. "
            f"{advice}".rstrip()
        )

    def column(self, name: str) -> pl.Series:
        return self._columns[self.require(name)]

    def refuse(self, wrong: pl.Series | NDArray[np.bool_], name: str, problem: str) -> None:
        """Raise an error for the first row that is marked, if any is."""
        if (row := first(wrong)) is not None:
            cell = self.column(name)[row]
            shown = "empty" if cell in (None, "") else repr(str(cell)[:40])
            raise InputError(f"{self.where(row)}: `{self.require(name)}` is {shown}, {problem}.")

    def numbers(self, name: str) -> NDArray[np.float64]:
        """With NaN where one is missing."""
        return self.coded(name, {}, "which is not a number. Leave a missing value empty")

    def coded(self, name: str, words: Mapping[str, int], problem: str) -> NDArray[np.float64]:
        """Numbers, for which these words may stand in any letter case."""
        cells = self.column(name)
        values = self._parsed(name)
        is_odd = ~values.is_finite().fill_null(False)
        numbers = values.to_numpy(writable=True)
        if not is_odd.any():
            return numbers
        odd = cells.filter(is_odd).cast(pl.String)
        distinct = odd.unique().drop_nulls()
        codes = _codes(distinct, words)
        gaps = distinct.filter(is_missing(distinct)).to_list()
        if not words:
            gaps.append("None")
        codes = dict.fromkeys(gaps, np.nan) | codes
        found = odd.replace_strict(codes, default=np.inf, return_dtype=pl.Float64).to_numpy()
        numbers[is_odd.to_numpy()] = np.where(odd.is_null().to_numpy(), np.nan, found)
        self.refuse(np.isinf(numbers), name, problem)
        return numbers

    def has_numbers(self, name: str) -> NDArray[np.bool_]:
        """Whether each cell is written as a number."""
        return self._parsed(name).is_finite().fill_null(False).to_numpy()

    def whole_numbers(self, name: str) -> NDArray[np.int64]:
        """For a column in which no value may be missing."""
        numbers = self.numbers(name)
        self.refuse(np.isnan(numbers), name, "but every row needs one. Fill it, or remove the row")
        self.check_whole(numbers, name)
        return numbers.astype(np.int64)

    def check_whole(self, numbers: NDArray[np.float64], name: str) -> None:
        self.refuse(np.floor(numbers) < numbers, name, "which is not a whole number")
        self.refuse(np.abs(numbers) >= _EXACT, name, "which is too large")

    def values(self, name: str) -> list[Any]:
        """Each cell as an int, a float, text or None."""
        cells = self.column(name)
        if cells.dtype != pl.String:
            return cells.to_list()
        forms = is_missing(cells), cells.cast(pl.Int64, strict=False), self._parsed(name), cells
        return [
            None if is_gap else next(form for form in others if form is not None)
            for is_gap, *others in zip(*forms, strict=True)
        ]

    def unused(self, used: Collection[str | None]) -> list[str]:
        """A note on the other columns, if there are any."""
        others = [name for name in self.names if name not in used]
        return [f"Columns that are not used: {listed(others)}."] if others else []

    def _parsed(self, name: str) -> pl.Series:
        """The number in each cell, or null."""
        cells = self.column(name)
        values = cells.cast(pl.Float64, strict=False)
        if cells.dtype != pl.String:
            return values
        has_commas = values.has_nulls() and cells.str.contains(",", literal=True).any()
        for sign in ",." if has_commas else "." * (self._separator == ";"):
            marked = cells.str.contains(rf"\d[{sign}]\d")
            if marked.any() and cells.filter(marked).str.contains(f"^{text.GROUPED}$").all():
                problem = "which may be a fraction or thousands. Save the file with commas between"
                self.refuse(marked, name, f"{problem} cells, decimal points and no digit grouping")
        has_minus = values.has_nulls() and cells.str.contains("−", literal=True).any()
        return parsed(cells) if has_commas or has_minus else values


def _codes(cells: pl.Series, words: Mapping[str, int]) -> dict[str, float]:
    """A word's own spelling wins. Another one counts only if it fits a single word."""
    alike: dict[str, list[int]] = {}
    for word, code in words.items():
        alike.setdefault(_key(word), []).append(code)
    codes = {}
    for cell in cells if words else ():
        matches = [words[cell]] if cell in words else alike.get(_key(cell), [])
        if len(matches) == 1:
            codes[cell] = float(matches[0])
    return codes
