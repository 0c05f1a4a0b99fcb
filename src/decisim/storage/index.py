"""`RunIndex`: finds each finished run in a folder, and gathers runs into whole tables.

A run lies in the folder's main tables or in a *part*: `parts/runs/NAME.parquet`, with its other
rows in `parts/TABLE/NAME-NUMBER.parquet`. A crash can leave a run in both, and either copy serves.
"""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from decisim.errors import InputError
from decisim.storage.folder import reading, scan, table_path, write_whole
from decisim.storage.tables import HELD_ROWS, TABLES, Key, tidied

MAIN = ""
_SPANS_IN_A_CHUNK = 200
# Other programs leave files beside ours, such as `._NAME.parquet` and `NAME (copy).parquet`.
_PART_NAME = re.compile(r"([0-9a-f]{32})(-\d{9})?\.parquet")


# The runs in a file, in order, with their numbers of rows. A run's rows are always together.
Extents = list[tuple[Key, int]]


@dataclass(frozen=True)
class _Contents:
    columns: pl.Schema
    extents: Extents
    as_written: bool  # by this process, and so with today's key columns


@dataclass
class _Span:
    path: Path
    start: int
    rows: int


def files_of(folder: Path, table: str) -> list[tuple[str, Path]]:
    """The files that hold a table's rows, each with the name of its part."""
    main, parts = table_path(folder, table), sorted((folder / "parts" / table).glob("*"))
    found = [(name[1], path) for path in parts if (name := _PART_NAME.fullmatch(path.name))]
    return [(MAIN, main), *found] if main.exists() else found


class RunIndex:
    def __init__(self, folder: Path, schema: pl.Schema) -> None:
        self.folder, self.schema = folder, schema
        self.part_of: dict[Key, str] = {}  # the part that holds each run
        self.failed: set[Key] = set()
        self._contents: dict[Path, _Contents] = {}

    def part_path(self, table: str, part: str, number: int = 0) -> Path:
        name = part if table == "runs" else f"{part}-{number:09}"
        return table_path(self.folder / "parts" / table, name)

    def find_runs(self) -> None:
        """Find the runs that earlier processes stored."""
        for part, path in files_of(self.folder, "runs"):
            with reading(path):
                runs = self._keyed(scan(path)).collect()
            errors = runs.get_column("error", default=pl.Series([None] * len(runs)))
            for key, error in zip(runs.select(*self.schema).iter_rows(), errors, strict=True):
                self.note(self._as_today(key), part, error is not None)

    def note(self, key: Key, part: str, failed: bool) -> None:
        if not self.is_done(key):
            self.part_of[key] = part
            (self.failed.add if failed else self.failed.discard)(key)

    def is_done(self, key: Key) -> bool:
        return key in self.part_of and key not in self.failed

    def done(self) -> list[Key]:
        return [key for key in self.part_of if key not in self.failed]

    def _keyed(self, table: pl.LazyFrame) -> pl.LazyFrame:
        """Key columns first. One that was added to the study later is null."""
        present = table.collect_schema()
        keys = [
            pl.col(name) if name in present else pl.lit(None, kind).alias(name)
            for name, kind in self.schema.items()
        ]
        others = [pl.nth(index) for index, name in enumerate(present) if name not in self.schema]
        return table.select(*keys, *others)

    def _as_today(self, key: Key) -> Key:
        """A stored key as today's study would give it. A value is never rounded to fit."""
        return tuple(map(_as_kind, key, self.schema.values()))

    def _with_todays_types(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For rows whose keys today's study has, so that no cast loses anything."""
        return rows.with_columns(
            _as_text(rows[name]) if kind == pl.String else rows[name].cast(kind)
            for name, kind in self.schema.items()
            if rows.schema[name] != kind
        )

    def put(self, path: Path, rows: pl.DataFrame, extents: Extents) -> None:
        """Write a file of a part. It is soon merged, so speed counts for more than size."""
        write_whole(path, functools.partial(rows.write_parquet, compression="lz4"))
        self._contents[path] = _Contents(rows.schema, extents, as_written=True)

    def _contents_of(self, path: Path) -> _Contents:
        if path not in self._contents:
            with reading(path):
                rows = self._keyed(scan(path))
                keys = rows.select(*self.schema).with_row_index(" row")
                found = keys.group_by(*self.schema).agg(pl.min(" row"), pl.len().alias(" rows"))
                lines = found.collect(engine="streaming").sort(" row")
                if (lines[" row"] != lines[" rows"].cum_sum() - lines[" rows"]).any():
                    raise InputError(f"The rows of {path} were reordered. Restore it from a copy.")
                extents = [(self._as_today(line[:-2]), line[-1]) for line in lines.iter_rows()]
                columns = pl.Schema({**rows.collect_schema(), **self.schema})
                self._contents[path] = _Contents(columns, extents, as_written=False)
        return self._contents[path]

    def _spans(self, table: str) -> dict[Key, list[_Span]]:
        spans = defaultdict(list)
        for part, path in files_of(self.folder, table):
            start = 0
            for key, rows in self._contents_of(path).extents:
                if rows and self.part_of.get(key) == part:
                    spans[key].append(_Span(path, start, rows))
                start += rows
        return spans

    def gather(self, table: str, keys: Iterable[Key]) -> Iterator[pl.DataFrame]:
        """These runs' rows in this order, in chunks that all have the same columns."""
        spans = self._spans(table)
        ordered = [span for key in keys for span in spans.get(key, ())]
        if not ordered:
            return
        paths = dict.fromkeys(span.path for span in ordered)
        shapes = dict.fromkeys(tuple(self._contents_of(path).columns.items()) for path in paths)
        empty = pl.concat([pl.DataFrame(schema=shape) for shape in shapes], how="diagonal_relaxed")
        chunks = (
            pl.concat([empty, *map(self._read, chunk)], how="diagonal_relaxed")
            for chunk in _chunks(ordered)
        )
        yield from [tidied(pl.concat(chunks), self.schema)] if table == "runs" else chunks

    def _read(self, span: _Span) -> pl.DataFrame:
        with reading(span.path):
            rows = scan(span.path).slice(span.start, span.rows)
            if self._contents_of(span.path).as_written:
                return rows.collect()
            return self._with_todays_types(self._keyed(rows).collect())

    def clear_parts(self, keep: Collection[str]) -> None:
        for table in reversed(TABLES):  # A part is gone as soon as its runs are.
            for part, path in files_of(self.folder, table):
                if part != MAIN and part not in keep:
                    path.unlink()
        for folder in (*(f"parts/{table}" for table in TABLES), "parts"):
            with contextlib.suppress(OSError):  # It is absent, or holds parts that are kept.
                (self.folder / folder).rmdir()


def _as_kind(value: Any, kind: pl.DataType) -> Any:
    """Numbers compare exactly across types. Any other mismatch becomes text, as in a label."""
    fits = kind == pl.Boolean if isinstance(value, bool) else kind.is_numeric()
    return value if fits or value is None else str(value)


def _as_text(column: pl.Series) -> pl.Series:
    """Polars spells some numbers differently from Python."""
    spelt = {value: str(value) for value in column.drop_nulls().unique()}
    return column.replace_strict(spelt, return_dtype=pl.String) if spelt else column.cast(pl.String)


def _chunks(spans: Iterable[_Span]) -> Iterator[list[_Span]]:
    """Spans that fit in memory together, with neighbours in a file joined into one read."""
    chunk: list[_Span] = []
    rows = 0
    for span in spans:
        if chunk and chunk[-1].path == span.path and chunk[-1].start + chunk[-1].rows == span.start:
            chunk[-1].rows += span.rows
        else:
            chunk.append(span)
        rows += span.rows
        if rows >= HELD_ROWS or len(chunk) >= _SPANS_IN_A_CHUNK:
            yield chunk
            chunk, rows = [], 0
    if chunk:
        yield chunk
