"""The cells of a text file, each row with the number of its line."""

import codecs
import csv
import io
import itertools
import re
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.data.cells import Cells, check_rows, first
from decisim.data.header import NO_SEPARATOR, Header, find_header
from decisim.errors import InputError, counted
from decisim.maps import text

MAX_BYTES = 2_000_000_000
_SAMPLE = 200  # lines
_PADDING = ' \t\n\xa0\u200b\ufeff"'  # Polars keeps the quotes of a cell that starts with a space.


def read_delimited(file: Path) -> Cells:
    content = _utf8(file)
    sample = _sample(content)
    header = find_header(sample)
    names = [""] * header.has_row_names + header.names
    start = sum(map(len, itertools.islice(io.BytesIO(content), header.line)))
    content = content[start:]
    count = content.count(b"\n")
    check_rows(count)
    titles = [n for n, line in sample if n < header.line and "sep=" not in line[:5].lower()]
    notes = [f"Left out: {counted(len(titles), 'line')} above the header."] if titles else []
    if header.separator == " ":
        content = _single_spaces(content)
    frame = _parsed(content, header, len(names))
    lines = _lines(frame, content, count, header, notes)
    signs = (sign.encode() for sign in ' \t"' if sign != header.separator)
    if not content.isascii() or any(sign in content for sign in signs):
        frame = frame.select(pl.all().str.strip_chars(_PADDING))
    is_empty = frame.select(pl.all_horizontal(pl.all().fill_null("") == "")).to_series()
    if is_empty.any():
        frame, lines = frame.filter(~is_empty), lines[~is_empty.to_numpy()]
    _check_short_rows(frame, content, lines, header, notes)
    return Cells(names, frame.get_columns(), lines, header.separator, notes)


def _utf8(file: Path) -> bytes:
    """The file as UTF-8, with a line feed after each line."""
    too_large = file.stat().st_size > MAX_BYTES
    content = b"" if too_large else text.read_bytes(file, MAX_BYTES + 1)
    if too_large or len(content) > MAX_BYTES:
        raise InputError(f"a text file may have {MAX_BYTES // 10**9} GB. Save it as Parquet.")
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        if not content.isascii():
            content = content.decode("utf-16" if is_wide else "utf-8-sig").encode()
    except UnicodeDecodeError:
        content = b"\0"
    if b"\0" in content:
        raise InputError("it is not UTF-8 text. Save it as UTF-8 (in Excel, CSV UTF-8).")
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content if content.endswith(b"\n") else content + b"\n"


def _sample(content: bytes) -> list[text.Line]:
    lines = enumerate((line.decode().rstrip("\n") for line in io.BytesIO(content)), 1)
    filled = (line for line in lines if re.search(r'[^\s,;|"]', line[1]))
    if sample := list(itertools.islice(filled, _SAMPLE)):
        return sample
    raise InputError("it is empty.")


def _single_spaces(content: bytes) -> bytes:
    if content.startswith(b" ") or any(s in content for s in (b"  ", b"\t", b"\n ", b" \n")):
        whole = pl.Series([content]).cast(pl.String)
        whole = whole.str.replace_all("(?m)^[ \t]+|[ \t]+$", "").str.replace_all("[ \t]+", " ")
        return bytes(whole.cast(pl.Binary)[0])
    return content


def _parsed(content: bytes, header: Header, width: int) -> pl.DataFrame:
    # A header of our own fixes the width, whatever the first row has.
    whole = header.separator.join(map(str, range(width))).encode() + b"\n" + content

    def read(truncate: bool) -> pl.DataFrame:
        return pl.read_csv(
            whole, separator=header.separator, infer_schema=False, truncate_ragged_lines=truncate
        )

    try:
        return read(truncate=False)
    except pl.exceptions.PolarsError:
        _check_rows_slowly(content, header, width)
    try:
        return read(truncate=True)  # The extra cells are empty.
    except pl.exceptions.PolarsError:
        raise _stray_quote(content, header) from None


def _check_rows_slowly(content: bytes, header: Header, width: int) -> None:
    """Polars does not say which line it could not read."""
    lines = map(bytes.decode, io.BytesIO(content))
    rows = csv.reader(lines, delimiter=header.separator)
    try:
        for cells in rows:
            if len(cells) > width and "".join(cells[width:]).strip():
                raise InputError(
                    f"line {header.line + rows.line_num} has {len(cells)} cells, but the header "
                    f"has {width}. Name every column (in R, write with row.names = FALSE), and "
                    f"quote a cell that contains {header.separator!r}."
                )
    except csv.Error:
        raise _stray_quote(content, header) from None


def _stray_quote(content: bytes, header: Header) -> InputError:
    sign = re.escape(header.separator)
    cell = f'(?:"(?:[^"]|"")*"|[^"{sign}]*)'
    row = first(~_split(content).str.contains(f"^{cell}(?:{sign}{cell})*$")) or 0
    return InputError(
        f"line {header.line + 1 + row} has a quote that is not closed or does not enclose a whole "
        "cell. Remove it, or save the file again from a spreadsheet."
    )


def _split(content: bytes) -> pl.Series:
    lines: pl.Series = pl.Series([content]).cast(pl.String).str.split("\n")[0]
    return lines


def _lines(
    frame: pl.DataFrame, content: bytes, count: int, header: Header, notes: list[str]
) -> NDArray[np.int64]:
    lines = np.arange(len(frame), dtype=np.int64) + header.line + 1
    if len(frame) == count:
        return lines
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
    inner = frame.select(breaks).to_series().to_numpy().astype(np.int64)
    if len(frame) + inner.sum() != count or content.count(b'"') % 2:
        raise _stray_quote(content, header)
    lines += np.cumsum(inner) - inner
    notes.append(f"A quoted cell spans several lines, first at line {lines[inner > 0][0]}.")
    return lines


def _check_short_rows(
    frame: pl.DataFrame, content: bytes, lines: NDArray[np.int64], header: Header, notes: list[str]
) -> None:
    """Spreadsheets may leave out a row's last cells. Between spaces, any cell may be the one."""
    named = header.has_row_names + max(p for p, name in enumerate(header.names, 1) if name)
    open_ended = lines[frame.to_series(named - 1).is_null().to_numpy()]
    if header.separator == NO_SEPARATOR or not len(open_ended):
        return
    texts = _split(content).gather(open_ended - header.line - 1)
    signs = texts.str.count_matches(header.separator, literal=True).to_numpy()
    short = open_ended if header.separator == " " else open_ended[signs < named - 1]
    if len(short) and header.separator == " ":
        raise InputError(f"line {short[0]} has fewer cells than the header. Write NA in a gap.")
    if len(short):
        notes.append(
            f"The last cells are taken as missing in {counted(len(short), 'row')} shorter than "
            f"the header, first at line {short[0]}."
        )
