"""Digests of code, data and files, which are equal only where results would be.

A user's code counts by what it does, with every function and constant that it reaches. Its
comments, its place on the disk and the rest of its file do not count, so a script can define a
model and also extend its own study.
"""

import dis
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic.fields import FieldInfo

from decisim.core.settings import Settings
from decisim.errors import InputError
from decisim.native import frozen
from decisim.native.frozen import PACKAGE, digest_of

_BOOKKEEPING = ("analysis", "catalog", "cli", "explorer", "results", "studies", "views")
_PLAIN = (bool, int, float, complex, str, bytes, range, type(None), np.generic, np.dtype)
_WRAPPED = ("__func__", "fget", "py_func", "__wrapped__")


@functools.cache
def package_digest() -> str:
    """Of the parts of decisim that can change a run's numbers."""
    names = sorted(path.relative_to(PACKAGE).parts for path in Path(PACKAGE).glob("*/**/*.py"))
    files = [Path(PACKAGE, *name) for name in names if name[0] not in _BOOKKEEPING]
    return digest_of([path.read_text(encoding="utf-8") for path in files])


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def is_library(module: str | None) -> bool:
    """Whether a module is installed, as against a user's file, script or notebook."""
    found = sys.modules.get(module or "builtins")
    file = getattr(found, "__file__", None)
    if file is None:
        return found is not None and module != "__main__"
    return module != "__main__" and frozen.is_library(file)


class Fingerprints:
    """Also notes the files, and the user's classes and modules, that it came across."""

    def __init__(self) -> None:
        self.files: dict[Path, str] = {}
        self.classes: set[type] = set()
        self.modules: set[str] = set()

    def of(self, value: Any) -> str:
        self._seen: dict[int, Any] = {}
        return f"#{digest_of(self._facts(value, ()))}"

    def _facts(self, value: Any, names: tuple[str, ...]) -> object:
        """`names` are those that the function being read uses, perhaps as attributes."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, Path):
            if value.is_file() and value not in self.files:
                self.files[value] = file_digest(value)
            return self.files.get(value, value.name)
        if isinstance(value, np.ndarray) and value.dtype != object:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, np.ndarray | list | tuple):
            return [self._facts(item, names) for item in list(value)]
        if isinstance(value, set | frozenset):
            return sorted(repr(self._facts(item, names)) for item in value)
        if isinstance(value, types.ModuleType):
            return self._module_facts(value, names)
        if id(value) in self._seen:
            return "again"
        self._seen[id(value)] = value
        return self._object_facts(value, names)

    def _object_facts(self, value: Any, names: tuple[str, ...]) -> object:
        if isinstance(value, Mapping):
            return self._facts(list(value.items()), names)
        if isinstance(value, Settings):
            return self._facts((type(value), value.settings(), value.given()), names)
        if isinstance(value, FieldInfo):
            return self._facts(value.default, names)
        if isinstance(value, pl.DataFrame | pl.Series):
            return pl.DataFrame(value).write_json()
        if isinstance(value, types.CodeType):
            return self._facts((value.co_code, value.co_names, value.co_consts), names)
        if inspect.isfunction(value) and value.__code__.co_filename.startswith(PACKAGE):
            value = inspect.unwrap(value)  # Our wrappers keep caches, which change with use.
        if isinstance(value, type | types.FunctionType):
            if is_library(value.__module__) and "<locals>" not in value.__qualname__:
                return value.__module__, value.__qualname__, _installed_source(value)
            self.modules.add(value.__module__)
            return self._class_facts(value) if isinstance(value, type) else self._code_facts(value)
        if isinstance(value, functools.partial):
            return self._facts((value.func, value.args, value.keywords), names)
        for wrapper in _WRAPPED:
            if inspect.isfunction(inner := getattr(value, wrapper, None)):
                return self._facts(inner, names)
        if hasattr(value, "to_numpy"):  # a pandas table
            return self._facts(value.to_numpy(), names)
        own = None if is_library(type(value).__module__) else getattr(value, "__dict__", None)
        return self._facts((type(value), getattr(value, "__name__", None), own), names)

    def _module_facts(self, module: types.ModuleType, names: tuple[str, ...]) -> object:
        if is_library(module.__name__):
            return module.__name__
        self.modules.add(module.__name__)
        used = [name for name in names if name in vars(module)]
        # Without its own name, a module that imports itself is not read for ever.
        return [
            self._facts(vars(module)[name], tuple(other for other in names if other != name))
            for name in used
        ]

    def _class_facts(self, cls: type) -> object:
        self.classes.add(cls)
        members = {
            name: member
            for name, member in vars(cls).items()
            if not name.startswith("__") or inspect.isfunction(member)
        }
        return self._facts((cls.__bases__, sorted(members.items())), ())

    def _code_facts(self, function: types.FunctionType) -> object:
        steps = [step for code in _nested(function.__code__) for step in dis.get_instructions(code)]
        names = tuple(sorted({step.argval for step in steps if step.opcode in dis.hasname}))
        loaded = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
        reached = [function.__globals__.get(name) for name in loaded]
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        return self._facts((function.__code__, reached, closure, defaults), names)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _installed_source(value: type | types.FunctionType) -> str | None:
    """A model or mechanism from another installed package counts by its whole file."""
    if isinstance(value, type) and issubclass(value, Settings):
        file = inspect.getfile(value)
        return None if file.startswith(PACKAGE) else file_digest(Path(file))
    return None
