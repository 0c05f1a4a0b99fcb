"""Saving a `Dataset` to a folder, and loading it again."""

import dataclasses
import os
import warnings
from pathlib import Path
from typing import Any

import polars as pl

from decisim.errors import InputError
from decisim.storage.dataset import Dataset
from decisim.storage.folder import (
    MANIFEST,
    Manifest,
    locked,
    reading,
    scan,
    table_path,
    write_whole,
)
from decisim.storage.index import RunIndex, files_of
from decisim.storage.tables import DETAILS, HELD_ROWS, TABLES


def save(result: Dataset, folder: str | os.PathLike[str]) -> Path:
    path = Path(folder).expanduser()
    with locked(path):
        if (path / MANIFEST).exists() and not _is_interrupted_save(Manifest.read(path)):
            raise InputError(f"{path} already holds results. Give a new or empty folder.")
        manifest = Manifest(result.keys, result.settings)
        dataclasses.replace(manifest, complete=False).write(path, tables=())
        for table in reversed(TABLES):
            table_path(path, table).unlink(missing_ok=True)
        for table in TABLES:
            if (rows := result.scan(table)).collect_schema():
                write_whole(table_path(path, table), rows.sink_parquet)
        manifest.write(path)
    return path


def _is_interrupted_save(manifest: Manifest) -> bool:
    return manifest.identity is None and not manifest.complete


def read(folder: str | os.PathLike[str]) -> dict[str, Any]:
    """The arguments of the `Dataset` in a folder."""
    path = Path(folder).expanduser().absolute()
    manifest = Manifest.read(path)
    manifest.check_tables(path)
    with reading(path):
        found = _finished(path) if manifest.complete else _so_far(path, manifest)
    settings = manifest.settings | ({} if manifest.complete else {"unfinished": True})
    return found | {"keys": manifest.keys, "settings": settings, "folder": path}


def _finished(folder: Path) -> dict[str, Any]:
    found: dict[str, Any] = {"runs": scan(table_path(folder, "runs")).collect()}
    for table in DETAILS:
        if (path := table_path(folder, table)).exists():
            rows = scan(path).select(pl.len()).collect().item()
            found[table] = scan(path).collect() if rows <= HELD_ROWS else _OnDisk(path)
    return found


class _OnDisk:
    """A table that is left in its file, and must still be the one that the runs came with."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = self._stamp_now()

    def _stamp_now(self) -> tuple[int, int]:
        with reading(self._path):
            status = self._path.stat()
        return status.st_size, status.st_mtime_ns

    def lazy(self) -> pl.LazyFrame:
        if self._stamp_now() != self._stamp:
            raise InputError(f"{self._path} has changed since it was loaded. Load it again.")
        return scan(self._path)


def _so_far(folder: Path, manifest: Manifest) -> dict[str, Any]:
    files = [path for _, path in files_of(folder, "runs")]
    if not files:
        raise InputError(f"No run in {folder} is stored yet. Repeat the command that made it.")
    names = [*manifest.keys, "run"]
    # A study that was extended may have stored a key as whole numbers and then as fractions.
    shapes = dict.fromkeys(tuple(scan(file).collect_schema().items()) for file in files)
    empty = pl.concat([pl.DataFrame(schema=shape) for shape in shapes], how="diagonal_relaxed")
    index = RunIndex(folder, pl.Schema({name: empty.schema.get(name, pl.Null) for name in names}))
    index.find_runs()
    warnings.warn(
        f"{folder} is unfinished, with {len(index.part_of):,} of its runs so far. Repeat the "
        "command that made it to finish it.",
        stacklevel=4,
    )
    order = pl.DataFrame(list(index.part_of), index.schema, orient="row").sort(names).rows()
    gathered = {table: list(index.gather(table, order)) for table in TABLES}
    return {table: pl.concat(chunks) for table, chunks in gathered.items() if chunks}
