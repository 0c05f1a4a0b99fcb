"""Derives the struct type of a `Compiled` object from its class and its attributes."""

import functools
import operator
import types
import typing
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numba.core import types as kinds
from numba.core.dispatcher import Dispatcher

from decisim.native.arrays import ListType, array_kind
from decisim.native.frozen import freeze, is_kind
from decisim.native.markers import marks
from decisim.native.origin import is_library, is_ours
from decisim.native.state import State
from decisim.native.struct_type import KindName, Method, Slot, StructType, struct_type

T = TypeVar("T")
PLAIN_KINDS: dict[Any, Any] = {
    bool: kinds.boolean,
    np.bool_: kinds.boolean,
    int: kinds.int64,
    np.uint64: kinds.uint64,
    float: kinds.float64,
}
_SIGNATURE_KINDS = PLAIN_KINDS | {complex: kinds.complex128, type(None): kinds.none}


def kind_of(value: Any, *, concrete: bool = False) -> Any:
    """The type that compiled code sees, or None for what it cannot see."""
    if (kind := PLAIN_KINDS.get(type(value))) is not None:
        return kind
    if isinstance(value, np.ndarray):
        usable = value.ndim > 0 and value.dtype.kind in "biufV" and value.dtype != np.float16
        return array_kind(value.dtype, value.ndim, value.flags.writeable) if usable else None
    if isinstance(value, int | np.integer):
        return kinds.int64
    if isinstance(value, float | np.floating):
        return kinds.float64
    if isinstance(value, State):
        return value._numba_type_
    if is_kind(value):
        return KindName(value.__name__)
    if hasattr(type(value), "_is_compiled_class"):
        interface = None if concrete else value._interface
        return interface_type(interface) if interface else value._numba_type_
    if isinstance(value, list | tuple) and value and hasattr(type(value[0]), "_is_compiled_class"):
        first, *others = {kind_of(item) for item in value}
        return None if others else ListType(first, 1, "C", True)
    return None


def cached_if_ours(function: Callable[[type], T]) -> Callable[[type], T]:
    """A notebook may change a user's class at any time, so only ours are remembered."""
    remembered = cache(function)
    return lambda cls: (remembered if is_ours(cls) or cls is object else function)(cls)


def function_in(member: Any) -> types.FunctionType | None:
    """The function behind a method, a property or a jitted function."""
    for wrapper in ("__func__", "fget"):
        member = getattr(member, wrapper, member)
    if isinstance(member, functools.cached_property | functools.singledispatchmethod):
        member = member.func
    function = member.py_func if isinstance(member, Dispatcher) else member
    return function if isinstance(function, types.FunctionType) else None


@cached_if_ours
def _functions_on(cls: type) -> dict[str, Any]:
    """The function behind each name in one class's own body, or None."""
    return {name: function_in(each) for name, each in vars(cls).items() if name[:2] != "__"}


@cached_if_ours
def _plain_hooks(cls: type) -> frozenset[str]:
    own = (name for name, each in _functions_on(cls).items() if "python_only" in marks(each))
    return frozenset(own).union(*map(_plain_hooks, cls.__bases__))


@cached_if_ours
def _answering_hooks(cls: type) -> frozenset[str]:
    """Our hooks that must return a number."""
    results = {
        n: each.__annotations__.get("return") for n, each in _functions_on(cls).items() if each
    }
    own = (
        name for name in results if results[name] in (bool, int, float, complex) and is_ours(cls)
    )
    return frozenset(own).union(*map(_answering_hooks, cls.__bases__))


@cached_if_ours
def _members(cls: type) -> dict[str, Any]:
    """The methods and properties that may be compiled, as Python would look them up on `cls`."""
    owners = {
        name: (base, each)
        for base in cls.__mro__[-2::-1]
        for name, each in _functions_on(base).items()
    }
    plain = _plain_hooks(cls)
    return {
        name: vars(base)[name]
        for name, (base, each) in owners.items()
        if each and name not in plain
    }


def _members_of(instance: Any) -> dict[str, Any]:
    """As `_members`, after the attributes of `instance` have replaced or joined them."""
    own, members = vars(instance), _members(type(instance))
    if members.keys().isdisjoint(own) and not any(map(callable, own.values())):
        return members
    found = {name: member for name, member in members.items() if name not in own}
    for name, value in own.items():
        function = function_in(value) if callable(value) else None
        if function and (is_ours(function) or not is_library(function.__code__.co_filename)):
            if not isinstance(value, types.MethodType):
                found[name] = staticmethod(function)
            elif value.__self__ is instance:
                found[name] = function
    return members if found == members else found


_OUR_METHODS: dict[tuple[Any, bool], Method] = {}


def _method(member: Any, seen: dict[object, Any], answers: bool = False) -> Method:
    if (member, answers) in _OUR_METHODS:
        return _OUR_METHODS[member, answers]
    made = _new_method(member, seen, answers)
    if made.body.ours and not (made.body.closure or made.is_static):
        _OUR_METHODS[member, answers] = made
    return made


def _new_method(member: Any, seen: dict[object, Any], answers: bool) -> Method:
    if isinstance(member, functools.singledispatchmethod):
        choices = member.dispatcher.registry.items()
        variants = tuple((cls, freeze(body, seen)) for cls, body in choices if cls is not object)
        return Method(freeze(member.func, seen), variants)
    return Method(
        freeze(function_in(member), seen),
        is_property=isinstance(member, property | functools.cached_property),
        is_static=isinstance(member, staticmethod),
        answers=answers,
    )


@cache
def virtuals(interface: type) -> dict[str, Any]:
    return {n: member for n, member in _members(interface).items() if "virtual" in marks(member)}


@cache
def header_fields(interface: Any) -> dict[str, Any]:
    """What every implementation of an interface starts with: its virtual table and header."""
    table = {f"_call_{name}": kinds.uint64 for name in virtuals(interface)}
    return table | {name: kind_of(value) for name, value in interface._header().items()}


@cache
def annotated_classes(function: Any) -> tuple[tuple[type, ...], type]:
    """The classes of a virtual method's arguments after `self`, and of its result."""
    hints = typing.get_type_hints(function)
    result = hints.pop("return")
    return tuple(hints.values()), result


def opaque_kind(cls: Any) -> Any:
    if cls in _SIGNATURE_KINDS:
        return _SIGNATURE_KINDS[cls]
    if issubclass(cls, tuple):
        items = [PLAIN_KINDS[item] for item in cls.__annotations__.values()]
        return kinds.BaseTuple.from_types(items, cls)
    if cls is State:
        return State._numba_type_
    return interface_type(cls) if cls._interface else _example(cls)._numba_type_


@cache
def _example(cls: Any) -> Any:
    return cls().pack()


@cache
def interface_type(interface: type) -> StructType:
    """All that a kernel knows of an implementation: its header and its virtual methods."""
    methods = {name: _method(member, {}) for name, member in _members(interface).items()}
    made = struct_type(interface, header_fields(interface) | {"_opaque": kinds.int64}, methods)
    for name, function in virtuals(interface).items():
        arguments, result = annotated_classes(function)
        made.slots[name] = Slot(
            made.fields[f"_call_{name}"].offset,
            tuple(_SIGNATURE_KINDS.get(cls, State._numba_type_) for cls in arguments),
            opaque_kind(result),
            optional=hasattr(function, "_decisim_hook"),
        )
    return made


_code_of = operator.attrgetter("_code")
_OUR_TYPES: dict[Hashable, StructType] = {}


def concrete_type(instance: Any, fields: dict[str, Any]) -> StructType:
    cls, constants, sealed = type(instance), instance._constants(), instance._sealed
    members = _members_of(instance)
    kinds_ = tuple(map(_code_of, fields.values()))
    key: Any = cls, tuple(fields), tuple(constants.items()), kinds_, sealed
    usual = is_ours(cls) and members is _members(cls)
    if usual and key in _OUR_TYPES:
        return _OUR_TYPES[key]
    seen: dict[object, Any] = {}
    answering = _answering_hooks(cls)
    methods = vars(instance).get("_methods") or {
        name: _method(member, seen, name in answering) for name, member in members.items()
    }
    made = struct_type(cls, fields, methods, constants, sealed)
    if not made.hidden:
        made.hidden.update(
            {n: f"holds a {type(each).__name__}" for n, each in vars(instance).items()}
        )
        made.hidden.update(dict.fromkeys(_plain_hooks(cls), "is for plain Python only"))
    if usual and all(method.body.ours for method in methods.values()):
        _OUR_TYPES[key] = made
    return made
