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
def atomic_write(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yield a draft to write. It replaces `path` once all of it is on the disk.

    Files that are written beside the draft, such as a raster's projection, move with it. Unless
    it is `durable`, a power cut may leave it damaged.
    """
    with draft_folder(path) as folder:
        yield Path(folder, path.name)
        # macOS moves the `._*` files that it makes on some disks by itself.
        drafts = [draft for draft in Path(folder).iterdir() if not draft.name.startswith("._")]
        for draft in drafts if durable else ():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        for draft in drafts:
            draft.replace(path.with_name(draft.name))
    if durable:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Put a folder's list of names on the disk, so that a power cut cannot undo a rename."""
    with contextlib.suppress(OSError):  # Windows and some network disks cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Make a folder and its parents if need be, so that they too survive a power cut."""
    if not folder.is_dir():
        new = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        for each in new:
            sync_folder(each.parent)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically, making its folder if need be."""
    try:
        make_folder(path.parent)
        with atomic_write(path) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from None
