"""Text files with a link on each line."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.errors import InputError
from decisim.maps import text
from decisim.maps.table import Table, is_number, parsed, place_of, simplified
from decisim.spaces.edge_columns import Columns, take_columns
from decisim.spaces.graph import check_size
from decisim.spaces.links import Links, numbered

_WEIGHTS = ("weights", "w", "wt", "strength", "value", "count", "cost", "distance", "length")
_OTHER_FORMATS = {
    "Matrix Market": r"%%MatrixMarket",
    "Pajek": r"\*(vertices|network)\b",
    "GML": r'graph\s*(\[|$)|Creator "',
    "DOT": r"(strict )?(di)?graph\b.*\{",
    "JSON": r'[\[{]\s*($|["\[{])',
}


def read_edge_list(file: Path, weight: str | bool | None) -> Links:
    table = Table(file)
    _refuse_other_formats(table)
    _cut_endings(table)
    table.split(table.find_separator(keys=2) or " ")
    columns = take_columns(table)
    check_size(0, len(table.rows))
    names, ends = _nodes(table, columns)
    count, weights = len(table.rows), _weights(table, columns, weight)
    directed = _declared_direction(table, columns)
    return Links(
        names,
        ends[:count],
        ends[count:],
        weights,
        directed,
        place=lambda k: f"line {table.line(int(k))}",
    )


def _refuse_other_formats(table: Table) -> None:
    for line in (*table.comments["text"].head(1), table.rows["text"][0]):
        for name, start in _OTHER_FORMATS.items():
            if re.match(start, line, re.IGNORECASE):
                raise InputError(
                    f"it looks like {name}, and not an edge list or GraphML. Read it with "
                    "NetworkX, and pass the graph."
                )


def _cut_endings(table: Table) -> None:
    """Drop the comments after links, and move NetworkX's `{'weight': 2}` to the column `data`."""
    line = pl.col("text")
    if table.rows["text"].str.contains("#", literal=True).any():
        ending = r'^([^",;\t]+\s[^\s",;]+|[^"]*[,;\s][-\d.]+|.*\})\s+#(?:\s.*)?$'
        table.rows = table.rows.with_columns(line.str.replace(ending, "$1"))
    if table.rows["text"].str.ends_with("}").any():
        data = r"[\s,;|](\{(?:'.*)?\})$"
        table.rows = table.rows.with_columns(
            line.str.replace(data, ""), data=line.str.extract(data).fill_null("{}")
        )


def _nodes(table: Table, columns: Columns) -> tuple[Sequence[Any], NDArray[np.integer[Any]]]:
    """The names in order, and the number of each source and then of each target."""
    sides = [table.column(columns.source), table.column(columns.target)]
    if not table.is_ascii:  # Names that look the same are the same.
        sides = [cells.str.normalize("NFC").str.replace_all("\xa0", " ") for cells in sides]
    for cells in sides:
        table.refuse(cells == "", cells, "where a node should be")
    ends = pl.concat(sides)
    whole = ends.cast(pl.Int64, strict=False)
    # Codes such as 007 keep their zeros.
    if not whole.has_nulls() and not ends.str.contains(r"^0\d").any():
        return numbered(whole.to_numpy())
    names = ends.unique().sort()
    check_size(len(names), 0)
    values = names.cast(pl.Float64, strict=False)
    is_whole = ((values == values.round()) & (values.abs() < 2**53)).fill_null(False)
    if is_whole.all() and not names.str.contains(r"^0\d|^\d+[eE]\d").any():  # as NumPy writes them
        return numbered(ends.cast(pl.Float64).to_numpy().astype(np.int64))
    _check_names(table, columns, sides, names, names.filter(~is_whole))
    return tuple(names), ends.cast(pl.Enum(names)).to_physical().to_numpy()


def _check_names(
    table: Table, columns: Columns, sides: list[pl.Series], names: pl.Series, words: pl.Series
) -> None:
    """`words` are the names that are not whole numbers."""

    def refuse(wrong: Sequence[str], problem: str) -> None:
        for cells in sides if wrong else ():
            table.refuse(cells.is_in(wrong), cells, problem)

    if 0 < len(words) <= 2 < len(names) - len(words):
        missing = [word for word in words if word.casefold() in text.MISSING or word[0] == "#"]
        refuse(missing, "where a node should be")
    if not columns.header and parsed(words).is_not_null().all():
        refuse(words.to_list(), "where a node should be. If it is a name, add a header")
    if columns.header:
        source, target = (columns.header[place] for place in (columns.source, columns.target))
        again = (sides[0] == source) & (sides[1] == target)
        table.refuse(again, sides[0], "which repeats the header. Remove that line")
    if names.str.contains("^[#%]").any():
        for line, comment in table.comments.filter(pl.col("text").str.contains(r"^[#%]\w")).rows():
            raise InputError(
                f"line {line} has {comment[:40]!r}, which may be a comment or a link. Quote a "
                "name that starts with # or %, or put a space after the sign."
            )


def _weights(
    table: Table, columns: Columns, weight: str | bool | None
) -> NDArray[np.float64] | None:
    if weight is False:
        return None
    if "data" in table.rows.columns:
        key = weight if isinstance(weight, str) else "weight"
        cells = table.rows["data"].str.extract(rf"(?i)'{re.escape(key)}': (?:np\.\w+\()?([^,}})]*)")
        if cells.is_not_null().any():
            return table.numbers(cells.fill_null("1").str.strip_chars("' "), "a weight")
    if isinstance(weight, str):
        place: int | None = place_of(weight, columns.header)
    else:
        place = _named_weight(columns) if columns.header else _third_column(table, columns)
    if place is None:
        if weight:
            raise InputError("it has no weights. Name their column, as in weight='distance'.")
        return None
    return table.numbers(table.column(place), "a weight")


def _named_weight(columns: Columns) -> int | None:
    names = [simplified(name) for name in columns.header]
    places = [place for place, name in enumerate(names) if name == "weight"]
    places = places or [place for place, name in enumerate(names) if name in _WEIGHTS]
    if len(places) > 1:
        choices = " or ".join(repr(columns.header[place]) for place in places)
        raise InputError(f"its weights may be {choices}. Name one with `weight`, or pass False.")
    return places[0] if places else None


def _third_column(table: Table, columns: Columns) -> int | None:
    if columns.width <= columns.target + 1:
        return None
    third, (line, first) = table.column(columns.target + 1), table.head(1)[0]
    if not parsed(third).is_not_null().any() and not third.str.contains(r"^\W?\d[^-/:]*$").all():
        return None
    rest = first[columns.target + 1 :]
    if table.separator == "," and len(rest) == 2 and is_number(joined := ",".join(rest)):
        raise InputError(
            f"line {line} ends in {joined!r}, which may be one number or two. Add a header, or "
            "save it with decimal points."
        )
    return columns.target + 1


def _declared_direction(table: Table, columns: Columns) -> bool | None:
    """From a column `Type`, as Gephi writes it, or a comment, as SNAP and KONECT do."""
    for place, name in enumerate(columns.header):
        if simplified(name) == "type":
            kinds = table.column(place).str.to_lowercase()
            if kinds.is_in(["directed", "undirected"]).all():
                problem = "unlike the first link. Make all links directed, or all undirected"
                table.refuse(kinds != kinds[0], kinds, problem)
                return bool(kinds[0] == "directed")
    for comment in table.comments.filter(pl.col("line") < table.line(0))["text"]:
        if found := re.match(r"[#%]\s*(directed|undirected|asym|sym)\b", comment.lower()):
            return found[1] in ("directed", "asym")
    return None
