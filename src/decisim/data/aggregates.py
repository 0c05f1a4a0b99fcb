"""Observed series: a row for each step, and a column for each series."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.data.cells import first, listed
from decisim.data.table import Table, read_table
from decisim.errors import InputError


@dataclass(frozen=True)
class Aggregates:
    steps: NDArray[np.int64]  # in order
    columns: dict[str, NDArray[np.float64]]  # by the model's names, with NaN in gaps
    source: str
    notes: list[str]


def read_aggregates(source: Any, known: Collection[str]) -> Aggregates:
    """`known` has the names of the model's series."""
    table = source if isinstance(source, Table) else read_table(source)
    step = table.require("step", "Give it one that counts the model's steps.")
    steps = table.whole_numbers(step)
    table.refuse(steps < 0, step, "but a step cannot be negative")
    order = np.argsort(steps, kind="stable")
    if (row := first(np.diff(steps[order]) == 0)) is not None:
        problem = f"as in {table.position(order[row])}. Give each step one row"
        table.refuse(np.arange(len(table)) == order[row + 1], step, problem)
    matched = _matched(table, [name for name in known if name != "step"])
    series = {name: table.numbers(column)[order] for column, name in matched.items()}
    empty = [name for name, values in series.items() if np.isnan(values).all()]
    if len(empty) == len(series):
        raise InputError(f"{table.source} has no values of {listed(empty)}.")
    notes = table.notes + table.unused({step, *matched})
    if empty:
        notes.append(f"Columns without any value are not used: {listed(empty)}.")
    columns = {name: values for name, values in series.items() if name not in empty}
    return Aggregates(steps[order], columns, table.source, notes)


def _matched(table: Table, known: list[str]) -> dict[str, str]:
    """The series that each column holds."""
    matched: dict[str, str] = {}
    for name in known:
        column = table.find(name)
        if column is None or (column != name and column in known):
            continue
        if matched.setdefault(column, name) != name:
            raise InputError(
                f"{table.source}: the column {column!r} could be `{matched[column]}` or `{name}`. "
                "Spell it as the model does."
            )
    if not matched:
        raise InputError(
            f"{table.source}: none of its columns ({listed(table.names)}) is a series of the "
            f"model. Name them from: {', '.join(sorted(known))}."
        )
    return matched
