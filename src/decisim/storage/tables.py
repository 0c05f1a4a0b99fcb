"""Turns what many runs recorded into a few tidy tables."""

import itertools
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

DETAILS = ("series", "agents", "maps", "policies", "links", "spaces")
# `runs` is written last, because a run's row there says that all its other rows are stored.
TABLES = (*DETAILS, "runs")
RUN_COLUMNS = ("seed", "steps", "agent_steps", "seconds", "error")

# No more rows than about this are held in memory on their way to the disk.
HELD_ROWS = 200_000

Columns = Mapping[str, NDArray[Any]]
# What names a run in every table: its mechanism, its varied parameters and its number.
Key = tuple[Any, ...]
Piece = tuple[Key, Columns]


@dataclass(frozen=True)
class Finished:
    """A run's summary row and its other tables, both without the key."""

    key: Key
    row: Mapping[str, Any]
    tables: Mapping[str, Sequence[Columns]]


def named(labels: Iterable[tuple[str, Any]]) -> str:
    """A run, for a message."""
    return ", ".join(f"{name}={value}" for name, value in labels if value is not None)


def length(columns: Columns) -> int:
    return len(next(iter(columns.values())))


def beside_key(name: str, taken: Container[str]) -> str:
    """A column's name, changed if a varied parameter or one of our own columns has it."""
    return f"{name}_recorded" if name in taken else name


def runs_table(schema: pl.Schema, finished: Sequence[Finished]) -> pl.DataFrame:
    keys = pl.DataFrame([run.key for run in finished], schema, orient="row")
    return keys.hstack(pl.DataFrame([run.row for run in finished], infer_schema_length=None))


def pieces_of(finished: Sequence[Finished], table: str) -> list[Piece]:
    return [(run.key, columns) for run in finished for columns in run.tables.get(table, ())]


def stretches(pieces: Sequence[Piece]) -> Iterator[list[Piece]]:
    """Neighbouring pieces that have the same columns."""
    return (list(alike) for _, alike in itertools.groupby(pieces, lambda piece: tuple(piece[1])))


def detail_table(schema: pl.Schema, stretch: Sequence[Piece]) -> pl.DataFrame:
    """Joining arrays first is far quicker than making a table for each small run."""
    keys, parts = zip(*stretch, strict=True)
    rows = np.repeat(np.arange(len(keys), dtype=np.uint32), [length(part) for part in parts])
    values = {
        beside_key(name, schema): np.concatenate([part[name] for part in parts])
        for name in parts[0]
    }
    labels = pl.DataFrame(keys, schema, orient="row")[rows]
    return labels.hstack([pl.Series(name, column) for name, column in values.items()])


class Joined:
    """A table of what runs have recorded, which is put together when it is first used."""

    def __init__(self, schema: pl.Schema, pieces: Sequence[Piece]) -> None:
        self._schema, self._pieces = schema, pieces
        self._table: pl.DataFrame | None = None

    def table(self) -> pl.DataFrame:
        if self._table is None:
            parts = [detail_table(self._schema, each) for each in stretches(self._pieces)]
            self._table, self._pieces = pl.concat(parts, how="diagonal_relaxed"), ()
        return self._table

    def lazy(self) -> pl.LazyFrame:
        return self.table().lazy()


def tidied(runs: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Metrics in the order of the first run that has each, whatever order runs finished in."""
    if "error" not in runs and not any(column.has_nulls() for column in runs.get_columns()):
        return runs
    used = [column for column in runs.drop(*schema) if column.null_count() < len(runs)]
    used.sort(key=lambda column: (column.name == "error", column.is_not_null().arg_max()))
    return runs.select(*schema).hstack(used)
