"""Gives a model its own copy of what `setup` stored, and makes all but shared state read-only."""

import copy
from collections import deque
from functools import cache
from typing import Any

import numpy as np

from decisim.core.clock import Clock
from decisim.core.series import NumberSeries, SeriesValues
from decisim.core.shared import SharedState
from decisim.errors import InputError
from decisim.native import Compiled, Shared, faults
from decisim.native.arrays import ListView, numbers_in
from decisim.native.callbacks import running
from decisim.native.compiled import class_constants
from decisim.native.origin import is_library_module

_SIMPLE = {int, float, bool, str, type(None)}
_CHANGING = (
    *("__setitem__", "__delitem__", "__iadd__", "__imul__", "__ior__", "__iand__", "__isub__"),
    *("append", "appendleft", "extend", "insert", "pop", "popleft", "popitem", "remove", "clear"),
    *("sort", "reverse", "rotate", "update", "setdefault", "add", "discard"),
)


class Sealer:
    """With `in_python`, it also guards the dicts and objects that only plain Python can reach."""

    def __init__(self, model: Any, in_python: bool = False) -> None:
        self._model, self._in_python = model, in_python
        self._done: dict[int, tuple[Any, Any]] = {id(model): (model, model)}
        self._fill(model)

    def _fill(self, part: Any) -> None:
        own = vars(part)
        for name, value in (class_constants(type(part)) | own).items():
            if type(value) not in _SIMPLE and name not in ("_values", "_assigned"):
                own[name] = self._sealed(name, value)
        own["_sealed"] = True

    def _sealed(self, name: str, value: Any) -> Any:
        if id(value) not in self._done:
            self._done[id(value)] = value, value  # for what refers back to itself
            self._done[id(value)] = value, self._copy(name, value)
        return self._done[id(value)][1]

    def _copy(self, name: str, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._array(name, value)
        if isinstance(value, SeriesValues) and value.values.ndim == 1 and not value.scale.ndim:
            value = NumberSeries(value)
        if isinstance(value, Clock):
            return value
        if isinstance(value, SharedState):
            if value.is_packed():
                raise InputError(
                    f"{self._model.name}: make `{name}` in `setup`, anew for each run."
                )
            return value
        if isinstance(value, Compiled):
            twin = value.unpacked()
            self._done[id(value)] = value, twin
            self._fill(twin)
            return twin
        if isinstance(value, list) and (numbers := numbers_in(value)) is not None:
            numbers.flags.writeable = False
            return ListView(numbers)
        if type(value) in (list, tuple):
            items = type(value)(self._sealed(name, item) for item in value)
            return _guarded(list)(items) if self._in_python and type(value) is list else items
        return self._guard(name, value) if self._in_python else value

    def _array(self, name: str, array: np.ndarray) -> np.ndarray:
        if isinstance(array.base, Shared):
            raise InputError(
                f"{self._model.name}: `{name}` is a part of a shared array. Index that array where "
                "you need it, or store a copy."
            )
        if isinstance(array, Shared):
            return Shared(array)
        # Anything that can be written may also be on the class, in a global or in another run.
        if array.flags.writeable or not array.flags.c_contiguous:
            array = array.copy(order="C")
            array.flags.writeable = False
        return array

    def _guard(self, name: str, value: Any) -> Any:
        cls: Any = type(value)
        if isinstance(value, dict | set | deque):
            twin = _guarded(cls)()
            items: Any = value
            if isinstance(value, dict):
                items = {key: self._sealed(name, item) for key, item in value.items()}
            (twin.extend if isinstance(value, deque) else twin.update)(items)
            if hasattr(value, "default_factory"):
                twin.default_factory = value.default_factory
            return twin
        if is_library_module(cls.__module__) or not isinstance(getattr(value, "__dict__", 0), dict):
            return value
        twin = copy.copy(value)
        if twin is not value:  # An enum, for one, is its own copy.
            vars(twin).update({key: self._sealed(name, item) for key, item in vars(value).items()})
            object.__setattr__(twin, "__class__", _guarded(cls))
        return twin


@cache
def _guarded(cls: Any) -> Any:
    """A subclass that cannot be changed while a hook runs."""
    if hasattr(cls, "_unguarded"):
        return cls

    def guard(name: str) -> Any:
        def change(self: Any, *arguments: Any, **options: Any) -> Any:
            if running.access:
                raise TypeError(faults.READ_ONLY)
            return getattr(cls, name)(self, *arguments, **options)

        return change

    def reduce(self: Any, protocol: int) -> Any:
        make, arguments, *rest = cls.__reduce_ex__(self, protocol)
        if make is type(self):
            return cls, arguments, *rest
        return _blank, (cls,), *rest

    is_container = issubclass(cls, list | dict | set | deque)
    names = [name for name in _CHANGING if hasattr(cls, name)] if is_container else ["__setattr__"]
    members = {"__slots__": (), "__reduce_ex__": reduce, "_unguarded": cls}
    return type(cls.__name__, (cls,), members | {name: guard(name) for name in names})


def _blank(cls: Any) -> Any:
    return cls.__new__(cls)
