"""Machine code on disk, one file per function and signature, named by a digest of its sources.

Numba's own cache watches only the file that defines a function, and so goes stale when a helper
changes. Set DECISIM_CACHE to move the folder; deleting it is always safe.
"""

import contextlib
import hashlib
import os
import pickle
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize, sigutils

from decisim.files import atomic_write
from decisim.native.digest import digest_of
from decisim.native.libraries import InnerContext
from decisim.native.origin import PACKAGE

_KEEP_SECONDS = 30 * 24 * 3600
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _folder() -> Path:
    return Path(os.environ.get("DECISIM_CACHE") or platformdirs.user_cache_dir("decisim"))


@cache
def _toolchain() -> str:
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    options = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    return digest_of(sources, options, versions, PACKAGE)  # Errors carry the paths of their files.


@cache
def _drop_old_files() -> None:
    for path in _folder().glob("*.code"):
        if time.time() - path.stat().st_atime > _KEEP_SECONDS:
            path.unlink()


def _path(key: object) -> Path:
    return _folder() / f"{digest_of(_toolchain(), key)}.code"


def read(key: object) -> bytes | None:
    """What was stored under `key`, unless it is missing or damaged."""
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write(key: object, content: bytes) -> None:
    with contextlib.suppress(OSError):  # Without a cache we are only slower.
        _folder().mkdir(parents=True, exist_ok=True, mode=0o700)
        with atomic_write(_path(key), durable=False) as draft:
            draft.write_bytes(hashlib.sha256(content).digest() + content)
        _drop_old_files()


class DiskCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, digest: str, is_inner: bool) -> None:
        self._digest, self._is_inner = digest, is_inner

    def _key(self, signature: Any, codegen: Any) -> object:
        arguments, result = sigutils.normalize_signature(signature)
        return codegen.magic_tuple(), self._digest, [str(kind) for kind in (*arguments, result)]

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        content = read(self._key(signature, context.codegen()))
        if content is None:
            return None
        loader = InnerContext(context) if self._is_inner else context
        found = compiler.CompileResult._rebuild(loader, *pickle.loads(content))
        return found._replace(target_context=context)

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._is_inner:
            # What takes a user's object is soon out of date, and is stored inside its caller.
            if not all(getattr(kind, "ours", True) for kind in result.signature.args):
                return
            result.library.absorb_callees()
        if not result.library.has_dynamic_globals:  # Those are addresses in this process.
            write(self._key(signature, result.codegen), serialize.dumps(result._reduce()))
