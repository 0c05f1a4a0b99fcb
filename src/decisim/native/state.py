"""`State`: one agent's fields, as a row of 64-bit words that Python and compiled code share."""

import ctypes
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from numba.core import types as kinds
from numba.extending import typeof_impl

from decisim.native import tag
from decisim.native.faults import STATE_READ_ONLY
from decisim.native.frozen import freeze
from decisim.native.struct_type import SCALARS, Method, ReadOnlyState, StructType, struct_type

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
        names = (name for name, *_ in self._fields_ if name[0] != "_")
        return f"State({', '.join(f'{name}={getattr(self, name)}' for name in names)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _copied, (self._declared, bytes(self))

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


def _is_alive(state: Any) -> bool:
    return bool(state._tag & tag.REMOVED == 0)


def _is_same_agent(state: Any, other: Any) -> bool:
    return isinstance(other, State) and bool(state.id == getattr(other, "id", None))


@cache
def state_class(
    fields: tuple[tuple[str, type], ...], locked: tuple[tuple[str, str], ...] = ()
) -> type[State]:
    """The `State` with these `int` and `float` fields. `locked` says why some are read-only."""
    layout = {name: kinds.int64 if kind is int else kinds.float64 for name, kind in fields}
    members: dict[str, Any] = {"__slots__": (), "_declared": (fields, locked)}
    members["_fields_"] = [(name, SCALARS[kind]) for name, kind in layout.items()]
    methods = {}
    if "_tag" in layout:
        members |= {"__setattr__": _assign_to_agent, "alive": property(_is_alive)}
        members |= {"__eq__": _is_same_agent, "__hash__": lambda state: hash(state.id)}
        methods["alive"] = Method(freeze(_is_alive), is_property=True)
    writable = struct_type(State, layout, methods, locked=dict(locked))
    read_only = struct_type(ReadOnlyState, layout, methods)
    made: Any = type("State", (State,), members | {"_numba_type_": writable})
    refusing = {"__slots__": (), "_numba_type_": read_only, "__setattr__": _refuse_assignment}
    made._read_only = type("State", (made,), refusing)
    if writable.is_agent:  # Read-only code finds other agents through an example of each kind.
        writable.read_only = read_only
    return made  # type: ignore[no-any-return]


def _copied(declared: Any, content: bytes) -> State:
    return state_class(*declared).from_buffer_copy(content)


def _assign_to_agent(state: Any, name: str, value: Any) -> None:
    if problem := state._numba_type_.locked.get(name):
        raise TypeError(problem)
    if state._tag & (tag.REMOVED | tag.FROZEN):
        raise ValueError(tag.IS_REMOVED if state._tag & tag.REMOVED else tag.IS_FROZEN)
    store_number(state, name, value)
    store_number(state, "_tag", state._tag | tag.WRITTEN)


def _refuse_assignment(state: State, name: str, value: Any) -> None:
    raise TypeError(STATE_READ_ONLY)
