"""Tells whether a model that is newly set up can run in the memory of an earlier one."""

import dataclasses
import functools
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.core.needs import kinds_of
from decisim.native import Compiled
from decisim.native.frozen import names_in
from decisim.native.layout import function_in
from decisim.native.origin import is_library_module, is_ours

_PLAIN = {int, float, bool, str, bytes, type(None), range}
_HOLD_DATA = {"decisim", "numpy", "pathlib", "polars", "pandas", "networkx"}
_LEFT_OUT = {"_values", "_given", "_seed", "_sim_kinds", "world"}
# The attributes that lead to a part, from one of the model and its kinds; and one of its own.
Place = tuple[tuple[Any, ...], str]


class Outline:
    """All that `setup` has stored, but for the contents of arrays and of Python's other objects."""

    def __init__(self, model: Model) -> None:
        self.arrays: dict[Place, NDArray[Any]] = {}
        self.objects: dict[Place, Any] = {}  # that only plain Python can use, or change
        self._seen: dict[int, int] = {}
        self.facts = [self._of_part(each, (number,)) for number, each in enumerate(_roots(model))]

    def _of_part(self, part: Compiled, path: tuple[Any, ...]) -> Any:
        if id(part) in self._seen:
            return self._seen[id(part)]
        self._seen[id(part)] = len(self._seen)
        facts: list[Any] = [type(part)]
        for name, value in vars(part).items():
            cls = type(value)
            if name in _LEFT_OUT and isinstance(part, Model):
                continue
            if cls in _PLAIN:
                facts += name, cls, value
            elif isinstance(value, np.ndarray):
                self.arrays[path, name] = value
                twin = self._seen.setdefault(id(value), len(self._seen))
                facts += name, cls, value.shape, value.dtype, twin
            elif isinstance(value, Compiled):
                facts += name, self._of_part(value, (*path, name))
            elif cls in (list, tuple) and value and isinstance(value[0], Compiled):
                facts += name, [self._of_part(v, (*path, name, n)) for n, v in enumerate(value)]
            else:
                self.objects[path, name] = value
                # What may lead back to this model would do so in the memory of the other.
                facts += name, _of_value(value) if _is_data(value) else object()
        return facts


def _roots(model: Model) -> list[Model]:
    return [model, *kinds_of(model).values()]


def part_at(model: Model, path: tuple[Any, ...]) -> Any:
    part: Any = _roots(model)[path[0]]
    for step in path[1:]:
        part = part[step] if isinstance(step, int) else vars(part)[step]
    return part


def _is_data(value: Any) -> bool:
    cls = type(value)
    if cls in _PLAIN:
        return True
    if isinstance(value, dict):
        return all(map(_is_data, value)) and all(map(_is_data, value.values()))
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(_is_data, value))
    if isinstance(value, Compiled) or (isinstance(value, np.ndarray) and value.dtype.hasobject):
        return False
    is_shared_code = isinstance(value, type | types.FunctionType)  # It is compared by identity.
    return is_shared_code or cls.__module__.partition(".")[0] in _HOLD_DATA


def _of_value(value: Any) -> Any:
    cls = type(value)
    if cls in _PLAIN or isinstance(value, np.generic):
        return cls, value
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if isinstance(value, list | tuple):
        return cls, [_of_value(item) for item in value]
    if isinstance(value, dict):
        return [(key, _of_value(item)) for key, item in value.items()]
    if isinstance(value, types.MethodType):
        return value.__func__
    if isinstance(value, Compiled):
        return cls, _of_value(vars(value))
    if hasattr(cls, "_digest_parts"):
        return cls, _of_value(value._digest_parts())
    is_declaration = dataclasses.is_dataclass(value) and cls.__module__.startswith("decisim.core.")
    return value if is_declaration or callable(value) or cls is types.ModuleType else cls


class Globals:
    """What users' compiled code reads from outside its objects. A `setup` may change any of it."""

    def __init__(self, parts: list[Compiled]) -> None:
        self._places: list[tuple[Mapping[str, Any], str]] = []
        self._cells: list[types.CellType] = []
        self._seen: set[Any] = set()
        for part in parts:
            if not is_ours(type(part)):
                self._add_owner(type(part), None)
            for method in () if part._numba_type_.ours else part._numba_type_.methods.values():
                self._add(method.body.function, [])
        self._first = self._now()

    def are_as_they_were(self) -> bool:
        return not (self._places or self._cells) or bool(self._now() == self._first)

    def _now(self) -> list[Any]:
        found = [_of_value(scope.get(name)) for scope, name in self._places]
        return found + [_of_value(cell.cell_contents) for cell in self._cells]

    def _add(self, value: Any, names: list[str]) -> None:
        if isinstance(value, type | types.ModuleType):
            module = value.__module__ if isinstance(value, type) else value.__name__
            if not is_library_module(module):
                self._add_owner(value, names)
        elif isinstance(value, list | tuple) and value and callable(value[0]):
            for item in value:
                self._add(item, names)
        elif (function := function_in(value)) and function not in self._seen:
            self._seen.add(function)
            names = names_in(function.__code__)
            for cell in function.__closure__ or ():
                self._cells.append(cell)
                self._add(cell.cell_contents, names)
            if not is_ours(function):
                self._add_scope(function.__globals__, names)

    def _add_owner(self, owner: Any, names: list[str] | None) -> None:
        for scope in _scopes(owner):
            self._add_scope(scope, [n for n in scope if n[0] != "_"] if names is None else names)

    def _add_scope(self, scope: Mapping[str, Any], names: list[str]) -> None:
        for name in names:
            key = scope.get("__module__"), scope.get("__name__"), id(scope.get(name)), name
            if name in scope and key not in self._seen:
                self._seen.add(key)
                self._places.append((scope, name))
                self._add(scope[name], names)


def _scopes(owner: Any) -> Iterator[Mapping[str, Any]]:
    for each in owner.__mro__[:-1] if isinstance(owner, type) else (owner,):
        if not (isinstance(each, type) and is_ours(each)):
            yield vars(each)


def has_memos(part: Compiled) -> bool:
    """Whether a user's class caches answers, which would outlive their run."""
    members = (member for scope in _scopes(type(part)) for member in scope.values())
    return any(
        isinstance(each, functools.cached_property)
        or hasattr(each.fget if isinstance(each, property) else each, "cache_clear")
        for each in members
    )
