"""Writes files whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from decisim.errors import RunError

DRAFT_PREFIX = ".draft-"


def draft_folder(path: Path) -> tempfile.TemporaryDirectory[str]:
    """A hidden folder beside `path`, for temporary files on the same disk."""
    return tempfile.TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX)


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It replaces `path` once all of it is on the disk.

    Files that are written beside the draft, such as a raster's projection, move with it.
    """
    with draft_folder(path) as folder:
        yield Path(folder, path.name)
        drafts = list(Path(folder).iterdir())
        for draft in drafts:
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        for draft in drafts:
            draft.replace(path.with_name(draft.name))


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically, making its folder if need be."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from None
