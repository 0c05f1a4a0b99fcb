"""A snapshot of a function with everything it refers to, and a digest of that snapshot.

Compiled code is keyed by this digest and built from this snapshot, so it cannot go stale: an
edit to the function, to a helper in any file or to a global constant gives another digest.
"""

import enum
import random
import types
import uuid
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numba.core.dispatcher import Dispatcher

from decisim.native.arrays import constant, numbers_in
from decisim.native.digest import Digests, digest_of, nested_code
from decisim.native.markers import marks
from decisim.native.origin import is_general, is_library, is_library_module, is_ours

_THIS_PROCESS = uuid.uuid4().hex


class Namespace(dict[str, Any]):
    """The attributes that a function reads from a module or class of the user's."""


class Frozen:
    """One function, with the current values of its globals and closure."""

    def __init__(self, function: types.FunctionType, seen: dict[object, "Frozen"]) -> None:
        seen[function] = self
        self.function = function
        self.marks = marks(function)
        self.ours = is_ours(function)
        self.callees: list[Frozen] = []
        self.is_unseeded = False  # whether it reaches a random generator other than `chance`
        self._seen = seen
        code, scope = function.__code__, function.__globals__
        self._names = names_in(code)
        self._facts: list[object] = [function.__qualname__, sorted(self.marks), code.co_varnames]
        if not self.ours:  # Errors quote the file and line.
            self._facts += [code.co_filename, code.co_firstlineno, code.co_linetable]
        self.globals = {name: self._copy(scope[name]) for name in self._names if name in scope}
        self.closure = [self._copy(cell.cell_contents) for cell in function.__closure__ or ()]
        self.defaults = self._copy(function.__defaults__)
        self.keyword_defaults = {
            k: self._copy(v) for k, v in (function.__kwdefaults__ or {}).items()
        }
        copied = self.globals, self.closure, self.defaults, self.keyword_defaults
        self._own_digest = Digests().of((repr(self._facts), code, copied))

    def _digest_parts(self) -> str:
        """As a callee. Its own code is counted by `digest`."""
        return self.function.__qualname__

    @cached_property
    def digest(self) -> str:
        return digest_of([frozen._own_digest for frozen in self._reached()])

    @property
    def is_recursive(self) -> bool:
        return any(self in frozen.callees for frozen in self._reached())

    def _reached(self) -> list["Frozen"]:
        reached = [self]
        for frozen in reached:
            reached.extend(callee for callee in frozen.callees if callee not in reached)
        return reached

    def _copy(self, value: Any, inside: tuple[object, ...] = ()) -> Any:
        """`value` as compiled code will see it."""
        self.is_unseeded |= _is_generator(value)
        if "wrapper" in marks(value):
            value = value.__wrapped__
        if isinstance(value, Dispatcher) and not is_general(value.py_func.__module__):
            return self._call(value.py_func)
        if isinstance(value, types.FunctionType) and self._is_source(value):
            return self._call(value)
        if isinstance(value, list):  # Numba takes no global list, though users often write one.
            numbers = numbers_in(value)
            value = tuple(value) if numbers is None else constant(numbers, is_list=True)
        elif isinstance(value, np.ndarray):
            value = constant(value)
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)([self._copy(item) for item in value])
        if isinstance(value, types.ModuleType) or _is_namespace(value):
            return self._copy_namespace(value, inside)
        if type(value).__module__.startswith(("numba", "ctypes")) and not is_general(
            getattr(value, "__module__", "")
        ):
            self._facts.append((_THIS_PROCESS, id(value)))  # Its source cannot be seen.
        # Compiled code cannot use other objects, and they may be large.
        return value if _is_usable(value) else _Unusable(type(value).__name__)

    def _call(self, function: types.FunctionType) -> "Frozen":
        self.callees.append(self._seen.get(function) or freeze(function, self._seen))
        return self.callees[-1]

    def _copy_namespace(self, owner: Any, inside: tuple[object, ...]) -> Any:
        if owner in inside:
            return None
        is_module = isinstance(owner, types.ModuleType)
        if is_module and is_general(owner.__name__):
            self.is_unseeded |= any(_is_generator(vars(owner).get(name)) for name in self._names)
            return owner
        # A library may import more of itself when it is asked for a name that it lacks.
        foreign = is_module and not self._is_source(owner)
        names = [n for n in self._names if (n in vars(owner) if foreign else hasattr(owner, n))]
        found = Namespace({n: self._copy(getattr(owner, n), (*inside, owner)) for n in names})
        if is_kind(owner):
            found["__kind__"] = owner.__name__
        return found

    def _is_source(self, item: types.FunctionType | types.ModuleType) -> bool:
        """Whether we compile `item` ourselves, as against leaving a library to Numba."""
        if isinstance(item, types.ModuleType):
            file, module = getattr(item, "__file__", None), item.__name__
        else:
            file, module = item.__code__.co_filename, item.__module__ or ""
        if "primitive" in marks(item) or file is None:
            return False
        own_package = (self.function.__module__ or "").partition(".")[0]
        return module.partition(".")[0] in ("decisim", own_package) or not is_library(file)


class _Unusable:
    """Stands for a global that compiled code cannot use, and names its type in the error."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    @property
    def _numba_type_(self) -> None:
        raise ValueError(f"compiled code cannot use a global {self.kind}")


@lru_cache(maxsize=4096)
def names_in(code: types.CodeType) -> list[str]:
    return sorted({name for each in nested_code(code) for name in each.co_names})


def _is_usable(value: Any) -> bool:
    kinds = int, float, complex, str, bytes, np.generic, np.ndarray, np.dtype, enum.Enum, slice
    return value is None or isinstance(value, kinds) or callable(value)


def is_kind(value: Any) -> bool:
    """Whether `value` is a class of agents."""
    return isinstance(value, type) and hasattr(value, "_lender")


def _is_namespace(value: Any) -> bool:
    """Whether `value` is a class that only holds functions and constants, for compiled code."""
    if not isinstance(value, type) or issubclass(value, tuple | enum.Enum | BaseException):
        return False
    return hasattr(value, "_is_compiled_class") or not is_library_module(value.__module__)


def _is_generator(value: object) -> bool:
    owner = getattr(value, "__self__", value) if callable(value) else value
    generators = (random.Random, np.random.RandomState, np.random.Generator)
    return owner is random or owner is np.random or isinstance(owner, generators)


_OUR_FUNCTIONS: dict[types.FunctionType, Frozen] = {}


def freeze(function: Any, seen: dict[object, Frozen] | None = None) -> Frozen:
    """Snapshot `function`. Users' functions are read anew, since a notebook can change them."""
    if "wrapper" in marks(function):
        function = function.__wrapped__
    if function in _OUR_FUNCTIONS:
        return _OUR_FUNCTIONS[function]
    frozen = Frozen(function, {} if seen is None else seen)
    if frozen.ours and not function.__closure__:
        _OUR_FUNCTIONS[function] = frozen
    return frozen
