"""`Store`: saves runs to a folder as they finish, so that a killed process loses next to none."""

import contextlib
import dataclasses
import itertools
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from decisim.errors import InputError
from decisim.storage import tables
from decisim.storage.folder import MANIFEST, Manifest, locked, table_path, write_table
from decisim.storage.index import MAIN, RunIndex
from decisim.storage.tables import DETAILS, HELD_ROWS, TABLES, Finished, Key, Piece

# Quick runs share a file. They wait for a share of the time spent so far, within these limits,
# so that a kill costs little and a long study does not leave countless files.
_WAIT_SHARE, _SHORTEST_WAIT, _LONGEST_WAIT = 0.01, 0.25, 30.0


class Part:
    """Files that count only once `commit` has written the rows of their runs."""

    def __init__(self, index: RunIndex) -> None:
        self._index, self._name, self._numbers = index, uuid.uuid4().hex, itertools.count()

    def write(self, table: str, pieces: Sequence[Piece]) -> None:
        for stretch in tables.stretches(pieces):
            path = self._index.part_path(table, self._name, next(self._numbers))
            extents = [(key, tables.length(columns)) for key, columns in stretch]
            self._index.put(path, tables.detail_table(self._index.schema, stretch), extents)

    def commit(self, finished: Sequence[Finished]) -> None:
        for table in DETAILS:
            self.write(table, tables.pieces_of(finished, table))
        runs = tables.runs_table(self._index.schema, finished)
        self._index.put(
            self._index.part_path("runs", self._name), runs, [(r.key, 1) for r in finished]
        )
        for run in finished:
            self._index.note(run.key, self._name, "error" in run.row)


class Store:
    """`wanted` gives the place of each run in the tables. `verify` may raise to prevent a save."""

    def __init__(
        self,
        index: RunIndex,
        manifest: Manifest,
        wanted: Mapping[Key, int],
        verify: Callable[[], None],
    ) -> None:
        self.index, self._manifest, self._wanted, self._verify = index, manifest, wanted, verify
        self._held: list[Finished] = []
        self._held_rows = 0
        self._began = self._saved_at = time.monotonic()

    def add(self, run: Finished, part: Part | None = None) -> None:
        """`part` holds the rows that a large run wrote as it went."""
        if part and "error" not in run.row:
            self._verify()
            part.commit([run])
            return
        self._held.append(run)
        self._held_rows += sum(tables.length(c) for pieces in run.tables.values() for c in pieces)
        self.save_if_due()

    def save_if_due(self) -> None:
        wait = min(max(_WAIT_SHARE * (self._saved_at - self._began), _SHORTEST_WAIT), _LONGEST_WAIT)
        if self._held_rows >= HELD_ROWS or time.monotonic() - self._saved_at >= wait:
            self.save()

    def save(self) -> None:
        held, self._held, self._held_rows = self._held, [], 0
        if held:
            self._verify()
            Part(self.index).commit(sorted(held, key=lambda run: self._wanted[run.key]))
            self._saved_at = time.monotonic()

    def finish(self) -> None:
        """Merge the parts into one file for each table."""
        self.save()
        index = self.index
        for table in TABLES:
            write_table(table_path(index.folder, table), index.gather(table, self._wanted))
        self._manifest.write(index.folder)
        index.clear_parts({index.part_of[key] for key in index.done() if key not in self._wanted})


@contextlib.contextmanager
def opened(
    folder: Path,
    manifest: Manifest,
    schema: pl.Schema,
    wanted: Mapping[Key, int],
    verify: Callable[[], None],
) -> Iterator[Store]:
    """Lock a folder for these runs, unless that would mix them with others or replace others."""
    with locked(folder):
        index = RunIndex(folder, schema)
        if (folder / MANIFEST).exists():
            earlier = Manifest.read(folder)
            earlier.check_tables(folder)
            index.find_runs()
            if index.done():
                manifest = _continued(index, earlier, manifest, wanted)
            else:
                index = _emptied(index, earlier)
        dataclasses.replace(manifest, complete=False).write(folder)
        store = Store(index, manifest, wanted, verify)
        try:
            yield store
        finally:
            store.save()


def _emptied(index: RunIndex, earlier: Manifest) -> RunIndex:
    """Forget a folder in which no run succeeded, so that a corrected command can use it."""
    dataclasses.replace(earlier, complete=False).write(index.folder, tables=())
    index.clear_parts(())
    for table in TABLES:
        table_path(index.folder, table).unlink(missing_ok=True)
    return RunIndex(index.folder, index.schema)


def _continued(
    index: RunIndex, earlier: Manifest, now: Manifest, wanted: Mapping[Key, int]
) -> Manifest:
    def refusal(why: str) -> InputError:
        return InputError(f"{index.folder} holds other results: {why}. Give another folder.")

    if earlier.identity is None or now.identity is None:
        raise refusal("they were put there by `save`")
    for fact, value in now.identity.items():
        before = earlier.identity.get(fact, value)
        if before != value:
            change = "has changed" if "#" in before + value else f"was {before}, and is now {value}"
            raise refusal(f"{fact} {change}")
    for key in index.done():
        if key not in wanted and index.part_of[key] == MAIN:
            run = tables.named(zip(index.schema, key, strict=True))
            raise refusal(f"its tables would lose runs, such as {run}")
    return dataclasses.replace(now, identity=earlier.identity | now.identity)
