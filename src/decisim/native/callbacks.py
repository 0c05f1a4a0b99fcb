"""Lets machine code call an object's virtual methods as plain Python."""

import contextlib
import ctypes
import enum
import inspect
import re
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numba.core import callconv

from decisim.native import faults
from decisim.native.layout import annotated_classes
from decisim.native.state import State

by_address: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
FAILED, OK = int(callconv.RETCODE_EXC.constant), int(callconv.RETCODE_OK.constant)
_C_TYPES: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}


class Access(enum.Enum):
    """What a hook may do to the real model's shared state."""

    READ = enum.auto()
    WRITE = enum.auto()


class _Running(threading.local):
    access: Access | None = None  # outside any hook
    is_compared = False  # whether a cross-check is under way
    journal: Any = None  # to undo its call of plain Python


running = _Running()


@contextlib.contextmanager
def reading() -> Iterator[None]:
    """Hold plain Python to what a hook that only looks may do."""
    outer, running.access = running.access, Access.READ
    try:
        yield
    finally:
        running.access = outer


class _Overflows:
    """NumPy only warns when one of its whole numbers wraps around."""

    def write(self, message: str) -> None:
        if re.search("scalar (add|subtract|multiply|negative|absolute|floor_divide)", message):
            raise OverflowError("a NumPy number overflows its type. Convert it with int() first")


def raising_on_overflow() -> np.errstate:
    return np.errstate(over="log", call=_Overflows())


class Hook:
    """One virtual method, in Numba's calling convention: result, exception, self, arguments."""

    def __init__(self, interface: Any, function: Any, state: type[State]) -> None:
        self.name: str = function.__name__
        self.classes, self.result = annotated_classes(function)
        changes = self.name in interface._changing_hooks
        self.access = Access.WRITE if changes else Access.READ
        state_at = (state if changes else state._read_only).from_address
        self._objects = [
            (place, state_at if cls is State else by_address.__getitem__)
            for place, cls in enumerate(self.classes)
            if cls not in _C_TYPES
        ]
        passed = [_C_TYPES.get(cls, ctypes.c_void_p) for cls in self.classes]
        self.c_type = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3, *passed)
        parts = {} if self.result is type(None) else {"the result": self.result}
        if self.result is complex:
            parts = {"the reward": float, "the ending": float}
        elif issubclass(self.result, tuple):
            parts = {f"the {name}": cls for name, cls in self.result.__annotations__.items()}
        self.parameters = list(inspect.signature(function).parameters)[1:]
        self.results, self._parts = list(parts), [_C_TYPES[cls] for cls in parts.values()]

    def arguments(self, values: Sequence[Any]) -> list[Any]:
        """The Python objects that the C values stand for."""
        found = list(values)
        for place, convert in self._objects:
            found[place] = convert(values[place])
        return found

    def call(self, instance: Any, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """Run it as plain Python, and return the numbers in its result."""
        outer, running.access = running.access, self.access
        try:
            value = getattr(instance, self.name)(*arguments)
        finally:
            running.access = outer
        if self.result is complex:
            return value.real, value.imag
        return tuple(value) if len(self._parts) > 1 else (value,) * len(self._parts)

    def slots(self, address: int) -> list[Any]:
        """The numbers of a result at `address`."""
        return [kind.from_address(address + 8 * place) for place, kind in enumerate(self._parts)]

    def address_of(self, function: Callable[..., int], owner: Any) -> int:
        """The address of `function` as a C function, which lasts as long as `owner`."""
        vars(owner).setdefault("_callbacks", []).append(made := self.c_type(function))
        return ctypes.cast(made, ctypes.c_void_p).value or 0

    def callback(self, instance: Callable[[], Any], is_users: bool) -> Callable[..., int]:
        """A function that machine code can call to run it as plain Python."""
        run = raising_on_overflow()(self.call) if is_users else self.call
        parts = [(kind.from_address, 8 * place) for place, kind in enumerate(self._parts)]

        def call(out: int, _exception: int, _self: int, *values: Any) -> int:
            try:
                numbers = run(instance(), self.arguments(values))
                for (at, offset), number in zip(parts, numbers):  # noqa: B905  (for speed)
                    at(out + offset).value = number
            except BaseException as error:
                return fail(error)
            return OK

        return call


def fail(error: BaseException) -> int:
    """An exception cannot cross machine code, so it is kept for `explained` to raise."""
    faults.pending.error = faults.pending.error or error
    return FAILED
