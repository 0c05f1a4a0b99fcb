"""`State`: one agent's fields, as a row of 64-bit words that Python and compiled code share."""

import ctypes
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from numba.core import types as kinds
from numba.extending import typeof_impl

from decisim.native.faults import STATE_READ_ONLY
from decisim.native.struct_type import SCALARS, ReadOnlyState, StructType, struct_type

OVERFLOW = "a whole number overflows 64 bits. Use a real number, such as 2.0 for 2"


class State(ctypes.Structure):
    """One agent's state: the fields that its model declares, read and written by name."""

    _numba_type_: ClassVar[StructType]
    _read_only: ClassVar[type["State"]]
    __slots__ = ()

    @property
    def _address(self) -> int:
        return ctypes.addressof(self)

    def _digest_parts(self) -> bytes:
        return bytes(self)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={getattr(self, name)}" for name, *_ in self._fields_)
        return f"State({shown})"

    def __setattr__(self, name: str, value: Any) -> None:
        store_number(self, name, value)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


def store_number(memory: ctypes.Structure, name: str, value: Any) -> None:
    ctypes.Structure.__setattr__(memory, name, value)
    # ctypes drops the high bits of a whole number, and does not say so.
    is_huge = type(value) is int and not -(2**63) <= value < 2**63
    if is_huge and type(kept := getattr(memory, name)) is int and kept != value:
        raise OverflowError(OVERFLOW)


State._numba_type_, State._read_only = struct_type(State, {}, {}), State
typeof_impl.register(State)(lambda state, _context: state._numba_type_)


@cache
def state_class(fields: tuple[tuple[str, type], ...]) -> type[State]:
    """The `State` with these `int` and `float` fields."""
    layout = {name: kinds.int64 if kind is int else kinds.float64 for name, kind in fields}
    members = {"__slots__": (), "_fields_": [(n, SCALARS[kind]) for n, kind in layout.items()]}
    made: Any = type("State", (State,), members | {"_numba_type_": struct_type(State, layout, {})})
    locked = {"__slots__": (), "_numba_type_": struct_type(ReadOnlyState, layout, {})}
    made._read_only = type("State", (made,), locked | {"__setattr__": _refuse_assignment})
    return made  # type: ignore[no-any-return]


def _refuse_assignment(state: State, name: str, value: Any) -> None:
    raise TypeError(STATE_READ_ONLY)
