"""A folder of results: its manifest, its lock, and writing that a crash cannot leave half done."""

import contextlib
import errno
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl
import pydantic

from decisim.errors import InputError, RunError
from decisim.files import DRAFT_PREFIX, atomic_write, draft_folder, make_folder
from decisim.storage.tables import TABLES

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 1
MANIFEST = "decisim.json"
_LEFT_BY_WINDOWS = ("desktop.ini", "Thumbs.db")
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)


@dataclass(frozen=True)
class Manifest:
    """`identity` holds the facts that may not change while the folder holds runs."""

    keys: list[str]
    settings: dict[str, Any]
    identity: dict[str, str] | None = None
    complete: bool = True
    tables: list[str] = field(default_factory=list)  # those that have a file of their own

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST
        if not path.is_file():
            raise InputError(
                f"{folder} holds no results: it has no {MANIFEST}. Give the folder that `--out` "
                "or `save` wrote."
            )
        with reading(path):
            try:
                fields = json.loads(path.read_bytes())
                version = fields.pop("format")
                if version == FORMAT:
                    return pydantic.TypeAdapter(cls).validate_python(fields)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(
                    f"{path} is damaged ({_reason(error)}). Restore it from a copy."
                ) from None
        raise InputError(
            f"{folder} is in format {version}, and this decisim reads format {FORMAT}. "
            "Upgrade decisim."
        )

    def check_tables(self, folder: Path) -> None:
        """A table that has gone missing must not pass for an empty one."""
        for path in (table_path(folder, table) for table in self.tables):
            with reading(path):
                path.stat()

    def write(self, folder: Path, tables: Iterable[str] = TABLES) -> None:
        present = [table for table in tables if table_path(folder, table).exists()]
        text = json.dumps({"format": FORMAT, **asdict(replace(self, tables=present))}, indent=1)
        write_whole(folder / MANIFEST, lambda draft: draft.write_text(text, encoding="utf-8"))


def table_path(folder: Path, table: str) -> Path:
    return folder / f"{table}.parquet"


def scan(path: Path | list[Path]) -> pl.LazyFrame:
    """Brackets, stars and equals signs in a folder's name mean nothing special."""
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def write_whole(path: Path, write: Callable[[Path], object]) -> None:
    """Let `write` make the file, atomically."""
    with _writing(path), atomic_write(path) as draft:
        write(draft)


def write_table(path: Path, chunks: Iterable[pl.DataFrame]) -> None:
    """Write chunks with the same columns as one file, without holding them all in memory."""
    with _writing(path), draft_folder(path) as folder:
        drafts: list[Path] = []
        last = None
        for chunk in chunks:
            if last is not None:
                drafts.append(Path(folder, str(len(drafts))))
                # Polars reads ahead by row groups, so small ones keep the merge's memory low.
                last.write_parquet(drafts[-1], compression="lz4", row_group_size=20_000)
            last = chunk
        if last is not None:
            whole = pl.concat([scan(drafts), last.lazy()]) if drafts else last.lazy()
            write_whole(path, whole.sink_parquet)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        make_folder(path.parent)
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        raise RunError(
            f"Cannot write {path}: {_reason(error)}. The runs saved so far are kept. Free some "
            "space or fix the folder, and repeat the command to go on."
        ) from error


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"Cannot read {path}: {_reason(error)}. Restore it from a copy, or use another folder."
        ) from error


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer of a folder that is new, empty or ours."""
    try:
        make_folder(folder)
        names = sorted(
            path.name
            for path in folder.iterdir()
            if not path.name.startswith(".") and path.name not in _LEFT_BY_WINDOWS
        )
        if names and MANIFEST not in names:
            raise InputError(
                f"{folder} already holds other files, such as {names[0]}. Give a new or empty "
                "folder."
            )
        lock = _acquire(folder)
    except OSError as error:
        raise InputError(
            f"Cannot use {folder} as a folder for results: {_reason(error)}. Give another."
        ) from None
    try:
        for draft in list(folder.rglob(f"{DRAFT_PREFIX}*")):
            shutil.rmtree(draft, ignore_errors=True)
        yield
    finally:
        lock.release()


def _acquire(folder: Path) -> "BaseFileLock":
    """The system's lock, which ends with its process, or else a file whose presence is the lock."""
    import filelock

    lock: BaseFileLock = filelock.FileLock(folder / ".lock", blocking=False, fallback_to_soft=False)
    advice = ""
    try:
        try:
            lock.acquire()
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            lock = filelock.SoftFileLock(folder / ".writer", blocking=False)
            advice = f" If that process has ended, delete {lock.lock_file}."
            lock.acquire(blocking=True, timeout=0.2)  # A retry finds a dead writer's file removed.
    except filelock.Timeout:
        raise InputError(
            f"Another process is writing to {folder}. Wait for it, or give another folder.{advice}"
        ) from None
    return lock
