"""Loads `path/to/file.py:name`."""

import re
import sys
import threading
import types
from pathlib import Path
from typing import Any

from decisim.errors import InputError, RunError, unknown
from decisim.native.digest import digest_of
from decisim.native.faults import at_line, explained

# Lazy, so that a colon in a later setting, or after a Windows drive, is not taken for the name's.
REFERENCE = re.compile(r"(?P<file>.+?\.py):(?P<name>[^:]*)(?::(?P<settings>.*))?", re.DOTALL)
_LOCK = threading.RLock()


def load_file(file: str | Path) -> types.ModuleType:
    """Run a user's file, and the files beside it that it imports, unless none has changed."""
    path = Path(file).expanduser().resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    name = f"decisim_user_{digest_of(str(path), source)}"
    with _LOCK:
        known = sys.modules.get(name)
        if known is None or known.__neighbours__ != _contents(known.__neighbours__):
            _execute(name, path, source)
        return sys.modules[name]


class _Loader:
    """Unpickling it loads the file, so that another process finds the classes in it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return load_file, (self._path,)

    def __deepcopy__(self, memo: object) -> None:
        return None


def _contents(paths: Any) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.exists() else None for path in paths}


def _execute(name: str, path: Path, source: bytes) -> None:
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(path)
    vars(module)["__decisim_loader__"] = _Loader(path)
    before, wrote_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(path.parent))
    # Python dates its bytecode to the second, and would miss a quick edit of a neighbour.
    sys.dont_write_bytecode = True
    try:
        code = compile(source, path, "exec", dont_inherit=True)
        with explained():
            exec(code, vars(module))
    except (SyntaxError, RunError, InputError) as error:
        del sys.modules[name]
        if isinstance(error, SyntaxError):
            raise InputError(at_line(str(path), error.lineno or 1, error.msg)) from None
        raise InputError(str(error)) from error
    finally:
        sys.path.remove(str(path.parent))
        sys.dont_write_bytecode = wrote_bytecode
        neighbours = _forget_neighbours(path.parent, set(sys.modules) - before)
    vars(module)["__neighbours__"] = _contents(neighbours)


def _forget_neighbours(folder: Path, imported: set[str]) -> list[Path]:
    """Unload the modules that came from `folder`, so that the next load reads them again."""
    files = []
    for name in imported:
        file = getattr(sys.modules[name], "__file__", None)
        top = folder / name.partition(".")[0]
        if file and (Path(file) == top.with_suffix(".py") or Path(file).is_relative_to(top)):
            files.append(Path(file))
            del sys.modules[name]
    return files


def load_object(file: str, name: str) -> Any:
    module = load_file(file)
    if not hasattr(module, name):
        own = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise unknown(f"name in {file},", name, own)
    return getattr(module, name)
