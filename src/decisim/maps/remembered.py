"""`FileMemo`: what was read from a file, kept for as long as the file stays the same."""

import os
import time
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Generic, TypeVar

from decisim.errors import InputError
from decisim.memo import Memo

T = TypeVar("T")
Stamp = tuple[int, int, int, int] | None  # times of change, size and inode; None if absent
# File times move in ticks of up to two seconds, so a younger file could change unnoticed.
_SETTLED_NS = 2_000_000_000


class FileMemo(Generic[T]):
    """`kind` says in messages what the files hold."""

    def __init__(self, kind: str, most_bytes: int) -> None:
        self._kind = kind
        self._memo: Memo[tuple[T, dict[str, Stamp]]] = Memo(most_bytes, 3200)

    def read(
        self,
        path: str | os.PathLike[str],
        options: Hashable,
        load: Callable[[Path], tuple[T, int, list[Path]]],
    ) -> T:
        """`load` gives the content, its size in bytes, and other files that could alter it."""
        file = Path(path).expanduser().absolute()
        known = self._memo.get((file, options))
        if known and all(_stamp(name) == stamp for name, stamp in known[1].items()):
            return known[0]
        began = time.time_ns()
        try:
            content, size, sources = load(file)
        except (InputError, OSError) as error:
            reason = f"{error.strerror or error}." if isinstance(error, OSError) else error
            raise InputError(f"Cannot use the {self._kind} {path}: {reason}") from None
        stamps = {str(source): _stamp(str(source)) for source in (file, *sources)}
        settled = all(max(stamp[:2]) < began - _SETTLED_NS for stamp in stamps.values() if stamp)
        if settled and file.is_file():  # A folder's times do not show a change deep inside it.
            self._memo.put((file, options), (content, stamps), size)
        return content


def _stamp(name: str) -> Stamp:
    try:
        status = os.stat(name)  # noqa: PTH116  (twice as quick, and every run calls it)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
