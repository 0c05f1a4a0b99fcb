"""Other agents as compiled code and plain Python see them: typed states, and lists of those.

A list is an array of addresses in a scratch stack. `stack.py` frees it after its last use.
"""

import ctypes
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numba.core import cgutils, errors
from numba.core import types as kinds
from numba.core.typing import templates
from numba.extending import models, register_model
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

from decisim.native.arrays import ListType
from decisim.native.callbacks import Access, running
from decisim.native.compiler import kernel
from decisim.native.faults import refusal
from decisim.native.primitives import primitive, word_at
from decisim.native.stack import PREFIX, is_agent
from decisim.native.state import State
from decisim.native.struct_type import WORD, FieldName, KindName, load_field, pointer_to

ANY_KIND = "Kind"


class AgentListType(ListType):
    """Its `parent` points to the top of the stack, since it is never handed to Python."""

    def __init__(self, dtype: Any, ndim: int = 1, layout: str = "C", readonly: bool = True) -> None:
        kinds.Array.__init__(self, dtype, ndim, layout, True, f"{PREFIX}{dtype}, {layout})")


register_model(AgentListType)(models.ArrayModel)


@templates.infer_getattr
class _Columns(templates.AttributeTemplate):  # type: ignore[misc]
    key = AgentListType

    def generic_resolve(self, agents: AgentListType, name: str) -> Any:
        if name not in agents.dtype.fields:
            raise errors.TypingError(refusal(_no_column(name, agents.dtype.fields)))
        return kinds.Array(agents.dtype.fields[name].kind, 1, "C", readonly=True)


@templates.infer_global(bool)
class _Truth(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, _keywords: Any) -> Any:
        is_ours = arguments and (isinstance(arguments[0], AgentListType) or is_agent(arguments[0]))
        return kinds.boolean(*arguments) if is_ours else None


class _Comparison(templates.AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: Any, _keywords: Any) -> Any:
        if len(arguments) != 2 or not is_agent(arguments[1]):
            return None
        first = arguments[0]
        fits = (
            isinstance(first, AgentListType) if self.key is operator.contains else is_agent(first)
        )
        return kinds.boolean(*arguments) if fits else None


for _operator in (operator.eq, operator.ne, operator.contains):
    templates.infer_global(_operator)(_Comparison)


def _no_column(name: str, fields: Any) -> str:
    shown = ", ".join(each for each in fields if each[0] != "_")
    return f"a list of agents has no `{name}`. Loop over it, index it, or take a field: {shown}"


class Agents(Sequence[State]):
    """A list of agents, as it was when it was asked for. `agents.energy` is an array of a field."""

    def __init__(self, addresses: NDArray[np.int64], example: State) -> None:
        self._addresses, self._example = addresses, example

    def __len__(self) -> int:
        return len(self._addresses)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Agents(self._addresses[index], self._example)
        return as_agent(self._addresses[operator.index(index)], self._example)

    def __iter__(self) -> Iterator[State]:
        return (as_agent(address, self._example) for address in self._addresses.tolist())

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name[0] == "_":
            raise AttributeError(name)
        if name not in (fields := self._example._numba_type_.fields):
            raise AttributeError(_no_column(name, fields))
        words = self._addresses + fields[name].offset
        _load(words)
        words.flags.writeable = False  # It is a copy, so a write would be lost.
        return words.view(str(fields[name].kind))

    def __repr__(self) -> str:
        return repr(list(self))


@kernel
def _load(addresses: NDArray[np.int64]) -> None:
    for place in range(len(addresses)):
        addresses[place] = word_at(addresses[place])[0]


def _emit_agent(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = context.cast(builder, values[0], signature.args[0], kinds.int64)
    return builder.inttoptr(address, cgutils.voidptr_t)


@primitive(lambda _address, example: example, _emit_agent)
def as_agent(address: int, example: State) -> State:
    """The state at `address`, with the fields of `example`."""
    state = type(example).from_address(int(address))
    if running.journal:
        running.journal.keep_agent(state)
    return state


def _emit_agents(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    top = pointer_to(builder, values[0], signature.args[0].fields["top"].offset, cgutils.intp_t)
    start, size = builder.load(top), cgutils.intp_t(WORD)
    builder.store(builder.add(start, builder.mul(values[1], size)), top)
    array = context.make_array(signature.return_type)(context, builder)
    data, parent = builder.inttoptr(start, array.data.type), builder.bitcast(top, array.parent.type)
    populate_array(array, data, [values[1]], [size], size, meminfo=None, parent=parent)
    return array._getvalue()


@primitive(lambda _stack, _count, example: AgentListType(example), _emit_agents)
def as_agents(stack: Any, count: int, example: State) -> Agents:
    """The list of the `count` addresses that have been written at the top of the stack."""
    return Agents(np.array((ctypes.c_int64 * count).from_address(stack.top), np.int64), example)


def _field_for(prefix: str, roster: Any, kind: Any) -> Any:
    is_any = isinstance(kind, kinds.NoneType | kinds.Omitted)
    if not (is_any or isinstance(kind, KindName)):
        raise errors.TypingError(refusal("name a kind by its class, as in `Sheep`"))
    name = ANY_KIND if is_any else kind.class_name
    if prefix + name not in roster.fields:
        raise errors.TypingError(refusal(_unknown_kind(name)))
    return roster.fields[prefix + name]


def _attribute_for(prefix: str, roster: Any, kind: Any) -> Any:
    name = ANY_KIND if kind is None else getattr(kind, "__name__", repr(kind))
    if not hasattr(roster, prefix + name):
        raise ValueError(_unknown_kind(name))
    return getattr(roster, prefix + name)


def _unknown_kind(name: str) -> str:
    return f"this world has no kind {name}. List it in the world's `setup`"


def _emit_mask(context: Any, _builder: Any, signature: Any, _values: Any) -> Any:
    return context.get_constant(kinds.int64, _field_for("mask_", *signature.args).constant)


@primitive(lambda *given: _field_for("mask_", *given).kind, _emit_mask)
def kind_mask(roster: Any, kind: Any) -> int:
    """A bit for each kind that is of this class; for all if it is None."""
    return int(_attribute_for("mask_", roster, kind))


@primitive(
    lambda *given: _field_for("like_", *given).kind, lambda context, *_: context.get_dummy_value()
)
def kind_example(roster: Any, kind: Any) -> State:
    """Stands for the fields that agents of this class have. It must not be read."""
    example: State = _attribute_for("like_", roster, kind)
    is_read_only = running.access is Access.READ and not roster._private
    return example._read_only() if is_read_only else example


def _named(state: Any, name: Any) -> Any:
    if not isinstance(name, FieldName):
        raise errors.TypingError(refusal('write the field\'s name out, as in "colour"'))
    if name.field not in state.fields:
        raise errors.TypingError(refusal(_no_column(name.field, state.fields)))
    return state.fields[name.field]


def _emit_field(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return load_field(context, builder, values[0], _named(*signature.args), False)


@primitive(lambda state, name: _named(state, name).kind, _emit_field)
def field_of(state: State, name: str) -> Any:
    return getattr(state, name)


def _emit_word(context: Any, _builder: Any, signature: Any, _values: Any) -> Any:
    return context.get_constant(kinds.int64, _named(*signature.args).offset // WORD)


@primitive(kinds.int64, _emit_word)
def word_of(state: State, name: str) -> int:
    """The place of a field. Plain Python gets −1, and so checks compiled code's shortcuts."""
    return -1
