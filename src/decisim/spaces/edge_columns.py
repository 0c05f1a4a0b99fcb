"""Tells the title and the header of an edge list from its links."""

import re
from collections import Counter
from statistics import multimode
from typing import NamedTuple

from decisim.errors import InputError
from decisim.maps.table import Row, Table, is_number, simplified

_SOURCE, _TARGET = (
    re.compile(rf"(node)?({words})(node|vertex)?(id|name)?")
    for words in (
        "source|src|from|origin|sender|ego",
        "target|tgt|dst|dest|destination|to|receiver|recipient|alter",
    )
)
# These could also be the names of nodes.
_SHORT_PAIRS = ({"u", "v"}, {"i", "j"}, {"head", "tail"}, {"start", "end"}, {"parent", "child"})
_ROW_NUMBERS = ("", "id", "index", "edge", "edgeid", "link", "linkid")
_MOST_TITLES = 10  # rows


class Columns(NamedTuple):
    header: list[str]  # empty if there is none
    width: int
    source: int
    target: int


def take_columns(table: Table) -> Columns:
    """Leave only the links in `table`, and say where their nodes stand."""
    rows = table.head()
    width = max(multimode(len(cells) for _, cells in rows[len(rows) // 2 :]))
    header, start = _known_header(table, rows, width)
    if not header:
        start = _count_titles(table, rows, width)
        if _is_header(table, rows, start):
            header, start = rows[start][1], start + 1
    table.skip(start)
    if table.rows.is_empty():
        raise InputError("it has no links.")
    rows = rows[start:]
    if table.separator == " " and header and _has_row_names(rows, len(header)):
        header = ["", *header]
    width = len(header) or width
    model = next((f"line {line}" for line, cells in rows if len(cells) == width), "")
    may_be_short = bool(header) and table.separator != " "
    table.check_width(width, "the header" if header else model, may_be_short)
    ends = _named_ends(header) or _first_two(table, rows, header, width)
    return Columns(header, width, *ends)


def _named_ends(cells: list[str]) -> tuple[int, int] | None:
    sources, targets = (
        [place for place, cell in enumerate(cells) if pattern.fullmatch(simplified(cell))]
        for pattern in (_SOURCE, _TARGET)
    )
    return (sources[0], targets[0]) if sources and targets else None


def _known_header(table: Table, rows: list[Row], width: int) -> tuple[list[str], int]:
    """A header with the usual names, and the row after it."""
    for row, (_, cells) in enumerate(rows[:_MOST_TITLES]):
        if cells and is_number(cells[0]) and len(cells) >= width:
            break
        is_sentence = table.separator == " " and len(cells) > width  # as "Links from A to B"
        if _named_ends(cells) and not is_sentence:
            return cells, row + 1
    # NumPy and SNAP write the header as a comment.
    above = table.comments.filter(table.comments["line"] < rows[0][0])["text"].tail(1)
    for comment in above:
        cells = [
            cell.strip() for cell in comment[1:].strip().split(table.separator.strip() or None)
        ]
        if _named_ends(cells) and len(cells) == width:
            return cells, 0
    return [], 0


def _are_numbered(rows: list[Row]) -> bool:
    """Whether the nodes in these rows are numbers."""
    return bool(rows) and all(is_number(cell) for _, cells in rows for cell in cells[:2] if cell)


def _count_titles(table: Table, rows: list[Row], width: int) -> int:
    """A title has another number of cells than the links, and cannot be a damaged link."""
    later = rows[max(1, len(rows) // 2) :]
    for row, (_, cells) in enumerate(rows[: min(_MOST_TITLES, len(rows) - 1)]):
        filled = [cell for cell in cells if cell]
        if len(cells) == width or not filled or is_number(filled[0]):
            return row
        is_text = len(filled) == 1 and " " in filled[0]
        is_text |= table.separator == " " and len(cells) > width + 1
        known = {cell for _, others in rows[row + 1 :] for cell in others[:2]}
        if filled[0] in known or not (is_text or _are_numbered(later)):
            return row
    return min(_MOST_TITLES, len(rows) - 1)


def _is_header(table: Table, rows: list[Row], start: int) -> bool:
    """Whether this row, which has none of the usual names, is unlike the links below it."""
    (line, cells), below = rows[start], rows[start + 1 :]
    if not below or len(cells) < 2 or any(map(is_number, cells)):
        return False
    first, second = (table.column(place).slice(start + 1) for place in (0, 1))
    if first.is_in(cells[:2]).any() or second.is_in(cells[:2]).any():
        return not cells[0] and (first != "").all()
    if not cells[0] or any(
        all(len(others) > place and is_number(others[place]) for _, others in below)
        for place in range(len(cells))
    ):
        return True
    one, other = map(simplified, cells[:2])
    stem = one[:-1]
    if stem and stem == other[:-1] and one[-1] + other[-1] in ("01", "12", "ab"):  # node1, node2
        return not any(simplified(cell).startswith(stem) for _, each in below for cell in each[:2])
    if {one, other} in _SHORT_PAIRS and any(len(each[0]) > 1 for _, each in below if each):
        return True
    ends = Counter(first.append(second)) if len(first) < 1000 else None
    has_other_pairs = ends and any(all(ends[cell] == 1 for cell in each[:2]) for _, each in below)
    if len(below) >= 3 and not has_other_pairs:
        raise InputError(
            f"line {line} has {cells[0]!r} and {cells[1]!r}, which occur nowhere else, so it may "
            "be a header or a link. Head the columns `source` and `target`."
        )
    return False


def _has_row_names(rows: list[Row], names: int) -> bool:
    """R's `write.table` numbers the rows, in a column without a name."""
    return all(
        len(cells) == names + 1 and cells[0] == str(n) for n, (_, cells) in enumerate(rows, 1)
    )


def _first_two(table: Table, rows: list[Row], header: list[str], width: int) -> tuple[int, int]:
    line, cells = rows[0]
    count = len(table.rows)
    is_square = width > 3 and width - count in (0, 1)
    is_square = is_square and all(is_number(cell) for _, each in rows for cell in each[1:])
    has_names = [each[0] for _, each in rows] == header[1 : len(rows) + 1]
    if is_square and (has_names or width == count):
        raise InputError(
            "it looks like an adjacency matrix. Give each link a line, under the header "
            "source,target."
        )
    first = next((place for place in range(width) if any(any(c[: place + 1]) for _, c in rows)), 0)
    if header and width - first > 2 and simplified(header[first]) in _ROW_NUMBERS:
        first += 1
    if width - first < 2:
        raise InputError(f"line {line} has one cell, but a link needs two nodes.")
    if "weight" in map(simplified, header[first : first + 2]):
        raise InputError("it is unclear which columns hold nodes. Head them `source` and `target`.")
    if table.separator == " " and not header and width > 2 and not is_number(cells[-1]):
        raise InputError(
            f"line {line} has {width} words, so it is unclear which are its nodes. Quote names "
            "that contain spaces, or add a header."
        )
    return first, first + 1
