"""`Table`: the rows and cells of a text file, as spreadsheets, programs and people write them."""

import codecs
import re
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.maps import text

Row = tuple[int, list[str]]  # its line's number, and its cells
_SAMPLE = 200  # rows
_QUOTED = r'"(?:[^"]|"")*"'
_DECIMAL = re.compile(r"[-+−]?\d+,\d+([eE][-+]?\d+)?")


class Table:
    """`rows` has the `line` and `text` of each line that is neither empty nor a comment."""

    def __init__(self, file: Path) -> None:
        content = _decoded(file)
        self.has_quotes, self.is_ascii = '"' in content, content.isascii()
        lines = pl.Series("text", [content]).str.split("\n")[0].alias("text").str.strip_chars(" ")
        every = lines.to_frame().with_row_index("line", 1)
        is_comment = pl.col("text").str.contains(r'^(?:[#%]|"# |"?sep=.)')
        is_comment &= ~pl.col("text").str.contains(r"^#(?:N/A|[A-Z/0]+[!?])")  # Excel's errors
        self.comments = every.filter(is_comment)
        self.rows = every.filter(~is_comment & pl.col("text").str.contains(r'[^\s,;|"]|^""$'))
        self.separator = ","
        if self.rows.is_empty():
            raise InputError("it is empty.")

    def sample(self) -> list[str]:
        return list(self.rows["text"].head(_SAMPLE))

    def find_separator(self, keys: int) -> str:
        """The sign that most rows have, or "" if they have one cell each.

        In a row with spaces between its cells, `keys` cells come before any decimal comma.
        """
        for comment in self.comments["text"].head(1):
            if declared := re.match('"?sep=(.)', comment):
                return declared[1]
        # The later rows, since the first ones may be titles.
        sample = [re.sub(_QUOTED, "q", line) for line in self.sample()]
        sample = sample[len(sample) // 2 :]
        for sign in "\t;|, ":
            having = [line for line in sample if sign in line]
            if 2 * len(having) < len(sample) + (sign == " "):
                continue
            if sign != "," or not all(_has_spaces_and_decimals(line, keys) for line in having):
                return sign
        return ""

    def split(self, separator: str) -> None:
        """Add each row's `cells`. A space stands for any run of white space."""
        self.separator, line = separator, pl.col("text")
        sign = re.escape(separator)
        if separator == " ":
            cells = line.str.extract_all(rf"{_QUOTED}|\S+" if self.has_quotes else r"\S+")
        elif not separator:
            cells = pl.concat_list(line)
        elif self.has_quotes:
            cells = (line + separator).str.extract_all(rf" *{_QUOTED} *{sign}|[^{sign}]*{sign}")
            cells = cells.list.eval(pl.element().str.strip_suffix(separator))
        else:
            cells = line.str.split(separator)
        self.rows = self.rows.with_columns(cells=cells)

    def head(self, count: int = _SAMPLE) -> list[Row]:
        """The first rows, without the empty cells at their ends."""
        found = []
        for line, raw in self.rows.head(count).select("line", "cells").iter_rows():
            cells = [cell.strip().removeprefix('"').removesuffix('"').strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            found.append((line, cells))
        return found

    def skip(self, count: int) -> None:
        self.rows = self.rows.slice(count)

    def line(self, row: int) -> int:
        return int(self.rows["line"][row])

    def column(self, place: int) -> pl.Series:
        """The text in one cell of each row, which is empty if the row is too short."""
        cells: pl.Series = self.rows["cells"].list.get(place, null_on_oob=True)
        cells = cells.fill_null("").str.strip_chars()
        if not self.has_quotes:
            return cells
        quoted = cells.str.starts_with('"')
        self.refuse(
            quoted & ~cells.str.contains(f"^{_QUOTED}$"), cells, "whose quote is not closed"
        )
        inner = cells.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"')
        return inner.str.strip_chars().zip_with(quoted, cells)

    def check_width(self, width: int, model: str, may_be_short: bool = False) -> None:
        """Refuse a row that does not have `width` cells, as `model` has, besides empty ones."""
        lengths = pl.col("cells").list.len()
        odd = self.rows.filter(lengths > width if may_be_short else lengths != width)
        rest = pl.col("cells").list.slice(width).list.join("")
        for line, cells in (
            odd.filter((lengths < width) | rest.str.contains(r'[^\s"]'))
            .select("line", "cells")
            .head(1)
            .iter_rows()
        ):
            raise InputError(
                f"line {line} has {len(cells)} cell(s), but {model} has {width}. Give every row "
                "the same cells, quote those that contain the separator, and start a comment "
                "with #."
            )

    def refuse(self, wrong: pl.Series, cells: pl.Series, problem: str) -> None:
        if wrong.any():
            row = int(wrong.arg_true()[0])
            shown = repr(cells[row][:40]) if cells[row] else "an empty cell"
            raise InputError(f"line {self.line(row)} has {shown}, {problem}.")

    def numbers(self, cells: pl.Series, what: str) -> NDArray[np.float64]:
        """A column of finite numbers, with decimal points or commas."""
        for sign in ",." if self.separator == ";" else ",":
            marked = cells.str.contains(sign, literal=True)
            if marked.any() and cells.filter(marked).str.contains(f"^{text.GROUPED}$").all():
                row = int(marked.arg_true()[0])
                raise text.maybe_thousands(self.line(row), cells[row])
        values = parsed(cells)
        self.refuse(~values.is_finite().fill_null(False), cells, f"where {what} should be a number")
        return values.to_numpy()


def parsed(cells: pl.Series) -> pl.Series:
    """The number in each cell, or null."""
    values = cells.cast(pl.Float64, strict=False)
    if values.has_nulls():
        values = cells.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False)
    return values


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", cell))


def simplified(name: str) -> str:
    """A column's name without case, spaces, punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold())


def place_of(name: str, header: list[str]) -> int:
    """The column that the user has named."""
    for form in (str, str.casefold, simplified):
        places = [place for place, each in enumerate(header) if form(each) == form(name.strip())]
        if len(places) > 1:
            raise InputError(f"it has {len(places)} columns named {name!r}. Rename all but one.")
        if places:
            return places[0]
    known = f"Its columns are {', '.join(filter(None, header))}" if header else "It has no header"
    raise InputError(f"it has no column {name!r}. {known}.")


def _has_spaces_and_decimals(line: str, keys: int) -> bool:
    cells = enumerate(line.split())
    return all(place >= keys and _DECIMAL.fullmatch(cell) for place, cell in cells if "," in cell)


def _decoded(file: Path) -> str:
    content = text.read_whole(file)
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        decoded = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        decoded = "\0"
    if "\0" in decoded:
        raise InputError("it is not UTF-8 text. Save it as UTF-8 (in Excel, CSV UTF-8).")
    return decoded.replace("\r\n", "\n").replace("\r", "\n")
