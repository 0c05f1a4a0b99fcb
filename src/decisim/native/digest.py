"""Digests of code, data and files, which are equal only where results would be.

A user's code counts by what it does, with every function and constant that it reaches. Its
comments, its place on the disk and the rest of its file do not count, so a script can define a
model and also extend its own study.
"""

import dataclasses
import dis
import enum
import functools
import hashlib
import inspect
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic.fields import FieldInfo

from decisim.errors import InputError
from decisim.native.origin import PACKAGE, is_general, is_library_module, is_ours

_PLAIN = (int, float, complex, str, bytes, range, type(None), np.generic, np.dtype, enum.Enum)
_WRAPPED = ("__func__", "fget", "func", "py_func", "__wrapped__")
_ROUGH_BITS = 36  # about 11 digits


def digest_of(*parts: object) -> str:
    """The digest of plain values, by their `repr`."""
    return hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()


def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def nested_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested_code(constant)


class Digests:
    """Digests any value. An object with `_digest_parts()` counts by what that returns.

    It notes the files, and the user's classes and modules, that it came across. If `rough`, the
    last digits of real numbers are ignored, since processors may differ in them.
    """

    def __init__(self, rough: bool = False) -> None:
        self.rough = rough
        self.files: dict[Path, str] = {}
        self.paths: set[Path] = set()  # folders too
        self.classes: set[type] = set()
        self.modules: set[str] = set()

    def of(self, value: Any) -> str:
        self._seen: dict[int, tuple[int, Any]] = {}
        return digest_of(self._facts(value, ()))

    def _facts(self, value: Any, names: tuple[str, ...]) -> object:
        """`names` are those that the function being read uses, perhaps as attributes."""
        if isinstance(value, _PLAIN):
            return repr(
                float(_rounded(value)) if self.rough and isinstance(value, float) else value
            )
        if isinstance(value, np.ndarray) and value.dtype != object:
            return self._array_facts(value)
        if isinstance(value, tuple | np.ndarray):
            return getattr(value, "_fields", None), [self._facts(item, names) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self._facts(item, names)) for item in value)
        if isinstance(value, Path):
            self.paths.add(value)
            if value.is_file() and value not in self.files:
                self.files[value] = file_digest(value)
            return self.files.get(value, value.name)
        if isinstance(value, types.ModuleType):
            return self._module_facts(value, names)
        if id(value) in self._seen:
            return "again", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return self._object_facts(value, names)

    def _array_facts(self, array: np.ndarray) -> object:
        if array.dtype.names:  # Field by field, since the padding between them may hold anything.
            return [(name, self._array_facts(array[name])) for name in array.dtype.names]
        kept = _rounded(array) if self.rough and array.dtype.kind == "f" else array
        # `_numba_type_` tells a list of numbers from an array of them.
        kind = array.dtype.str, array.shape, str(getattr(array, "_numba_type_", ""))
        return kind, hashlib.sha256(kept.tobytes()).hexdigest()

    def _object_facts(self, value: Any, names: tuple[str, ...]) -> object:
        if hasattr(type(value), "_digest_parts"):
            return self._facts(value._digest_parts(), names)
        if isinstance(value, list):
            return [self._facts(item, names) for item in value]
        if isinstance(value, Mapping):
            return self._facts(tuple(value.items()), names)
        if isinstance(value, FieldInfo):
            return self._facts(value.default, names)
        if isinstance(value, types.CodeType):
            return _code_digest(value)
        if isinstance(value, enum.EnumType):
            return repr(dict(value.__members__))
        if inspect.isfunction(value) and is_ours(value):
            value = inspect.unwrap(value)  # Our wrappers keep caches, which change with use.
        if isinstance(value, type | types.FunctionType):
            if is_library_module(value.__module__) and "<locals>" not in value.__qualname__:
                return value.__module__, value.__qualname__, _installed_source(value.__module__)
            self.modules.add(value.__module__)
            return self._class_facts(value) if isinstance(value, type) else self._code_facts(value)
        if isinstance(value, functools.partial):
            return self._facts((value.func, value.args, value.keywords), names)
        for wrapper in _WRAPPED:
            if inspect.isfunction(inner := getattr(value, wrapper, None)):
                return self._facts(inner, names)
        if hasattr(value, "to_numpy"):  # a table of Polars or pandas
            labels = [str(name) for name in getattr(value, "columns", ())]
            return self._facts((labels, value.to_numpy()), names)
        if hasattr(type(value), "detach"):  # a tensor of PyTorch
            return self._facts(np.asarray(value.detach().cpu()), names)
        for getter in ("state_dict", "get_parameters"):  # networks of PyTorch and Stable-Baselines3
            if callable(getattr(type(value), getter, None)):
                return self._facts((type(value), getattr(value, getter)()), names)
        is_data = dataclasses.is_dataclass(value) or isinstance(value, types.SimpleNamespace)
        opaque = is_library_module(type(value).__module__) and not is_data
        own = None if opaque else getattr(value, "__dict__", None)
        return self._facts((type(value), getattr(value, "__name__", None), own), names)

    def _module_facts(self, module: types.ModuleType, names: tuple[str, ...]) -> object:
        if is_general(module.__name__) or module.__name__.partition(".")[0] == "decisim":
            return module.__name__
        self.modules.add(module.__name__)
        # Without its own name, a module that imports itself is not read for ever.
        return [
            self._facts(vars(module)[name], tuple(other for other in names if other != name))
            for name in names
            if name in vars(module)
        ]

    def _class_facts(self, cls: type) -> object:
        self.classes.add(cls)
        members = {
            name: member
            for name, member in vars(cls).items()
            # From Python 3.14, annotations are a function that reaches the class's line number.
            if not name.startswith("__") or (inspect.isfunction(member) and "annotate" not in name)
        }
        return self._facts((cls.__bases__, sorted(members.items())), ())

    def _code_facts(self, function: types.FunctionType) -> object:
        codes = nested_code(function.__code__)
        steps = [step for code in codes for step in dis.get_instructions(code)]
        names = tuple(sorted({step.argval for step in steps if step.opcode in dis.hasname}))
        loaded = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
        reached = [function.__globals__.get(name) for name in loaded]
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        return self._facts((function.__code__, reached, closure, defaults), names)


@functools.lru_cache(maxsize=4096)
def _code_digest(code: types.CodeType) -> str:
    parts = code.co_code, code.co_exceptiontable, code.co_names, code.co_consts, code.co_argcount
    return Digests().of(parts)


def _rounded(values: Any) -> Any:
    fraction, exponent = np.frexp(np.asarray(values, dtype=float))
    return np.ldexp(np.rint(np.ldexp(fraction, _ROUGH_BITS)), exponent - _ROUGH_BITS)


def _installed_source(module: str) -> str | None:
    """Code from a package of the user's own counts by its whole file."""
    file = getattr(sys.modules.get(module), "__file__", None)
    skipped = file is None or file.startswith(PACKAGE) or is_general(module)
    return None if skipped or not Path(str(file)).is_file() else file_digest(Path(str(file)))
