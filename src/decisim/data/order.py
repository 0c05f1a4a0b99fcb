"""The order of observed choices: by agent, and then by time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.data.cells import first, is_missing
from decisim.data.table import Table
from decisim.errors import InputError, counted


@dataclass(frozen=True)
class Order:
    rows: NDArray[np.int64]  # of the table. The other arrays are in this order.
    agents: list[Any]
    first_row: NDArray[np.int64]
    steps: NDArray[np.int64]
    starts: NDArray[np.bool_]


def order_of(table: Table, notes: list[str]) -> Order:
    names, agents = _ranked(table, "agent", notes)
    steps = table.whole_numbers("step")
    rows, repeat = _sorted(agents, steps)
    episodes = None
    if table.find("episode"):
        labels, episodes = _ranked(table, "episode", notes)
        if repeat:  # Steps restart, so only the episodes can tell the order.
            rows, repeat = _sorted(agents, episodes, steps)
            if not repeat and labels.cast(pl.String).str.replace_all(r"[-\d]", "").n_unique() > 1:
                raise InputError(
                    f"{table.source}: steps restart in each episode, and names such as "
                    f"{labels[0]!r} and {labels[-1]!r} do not tell their order. Number them."
                )
    if repeat:
        earlier, later = repeat
        advice = "" if episodes is not None else " If steps restart, add a column `episode`."
        raise InputError(
            f"{table.where(later)}: agent {names[int(agents[later])]} has step {steps[later]} "
            f"already in {table.position(earlier)}. Give each choice one row.{advice}"
        )
    steps, starts = steps[rows], _changes(agents[rows])
    first_row = np.append(np.flatnonzero(starts), len(rows))
    if episodes is not None:
        falls = rows[1:][(np.diff(episodes[rows]) < 0) & ~starts[1:]]
        if len(falls) and labels.dtype.is_integer():
            notes.append(
                "No step repeats, so rows are in the order of their steps, though the episode "
                f"falls at {table.position(falls.min())}."
            )
        starts |= _changes(episodes[rows])
    if len(skips := rows[1:][(np.diff(steps) > 1) & ~starts[1:]]):
        notes.append(
            f"Steps are skipped before {counted(len(skips), 'row')}, first at "
            f"{table.position(skips.min())}."
        )
    return Order(rows, names.to_list(), first_row, steps, starts)


def _changes(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.append(True, values[1:] != values[:-1])


def _sorted(*keys: NDArray[Any]) -> tuple[NDArray[np.int64], tuple[int, int] | None]:
    """The rows in order, and the first two that have the same keys."""
    frame = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    order = frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)).to_series()
    rows = order.to_numpy().astype(np.int64)
    repeats = np.flatnonzero(~np.logical_or.reduce([_changes(key[rows]) for key in keys]))
    if not len(repeats):
        return rows, None
    later = repeats[rows[repeats].argmin()]
    return rows, (int(rows[later - 1]), int(rows[later]))


def _ranked(table: Table, name: str, notes: list[str]) -> tuple[pl.Series, NDArray[np.int64]]:
    """A column's distinct names or numbers in order, and each row's place among them."""
    cells = table.column(name)
    distinct = cells.unique()
    if is_missing(distinct).any():
        table.refuse(is_missing(cells), name, "but every row needs one. Fill it, or remove the row")
    labels = _labels(distinct).alias("label")
    ordered = labels.unique().sort()
    if ordered.dtype == pl.String:
        lower = ordered.str.to_lowercase()
        if (twin := first(lower.is_duplicated())) is not None:
            one, other = ordered.filter(lower == lower[twin])[:2]
            notes.append(f"{one!r} and {other!r} differ only in letter case, but are two {name}s.")
        # With their numbers padded, bus2 comes before bus10.
        padded = lower.str.replace_all("([0-9]+)", "0" * 20 + "${1}")
        keys = pl.DataFrame({"key": padded.str.replace_all("0*([0-9]{20})", "${1}"), "is": ordered})
        ordered = keys.sort("key", "is")["is"]
    places = labels.replace_strict(ordered, pl.Series(np.arange(len(ordered))))
    return ordered, cells.replace_strict(distinct, places).to_numpy()


def _labels(distinct: pl.Series) -> pl.Series:
    """Whole numbers if all are, and else text. Codes such as 007 keep their zeros."""
    if distinct.dtype.is_integer():
        return distinct
    words = distinct.cast(pl.String)
    if words.str.contains(r"^0\d").any():
        return words
    whole = words.str.replace(r"[.,](0|00|0{4,})$", "").cast(pl.Int64, strict=False)
    # R writes 100000 as 1e+05, but a spreadsheet's 1.23457E+17 has lost digits.
    powers = words.str.extract(r"^(\d(?:\.\d+)?[eE]\+(?:0\d|1[0-4]))$").cast(pl.Float64)
    whole = whole.fill_null(powers.set(powers != powers.round(), None).cast(pl.Int64))
    return words.str.normalize("NFC") if whole.has_nulls() else whole
