"""Lowers functions that hold lists of agents, and frees each list after its last use.

Each variable that may hold a list notes where that list ends on the stack. Whenever one of them
dies, the top falls to the highest end that is left, but never below where this call found it.
"""

import contextlib
import operator
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from numba.core import cgutils, lowering
from numba.core import types as kinds
from numba.np import arrayobj

from decisim.native.struct_type import WORD, load_field, without_none

PREFIX = "agent_list("  # in the name of any type that holds one, such as its iterator's
_UNKNOWN = 2**63 - 1
_NONE = -1  # as an id
_SIGNS = {operator.eq: "==", operator.ne: "!="}


def holds_agents(kind: Any) -> bool:
    return PREFIX in str(kind)


def is_agent_list(kind: Any) -> bool:
    return str(kind).startswith(PREFIX)


def is_agent(kind: Any) -> bool:
    """Whether it is the type of an agent that has an id, or of one or None."""
    return bool(getattr(without_none(kind), "is_agent", False))


class StackLower(lowering.Lower):  # type: ignore[misc]
    @cached_property
    def _ends(self) -> dict[str, Any]:
        # Lists inside an argument lie anywhere in the caller's part of the stack.
        if any(holds_agents(kind) and not is_agent_list(kind) for kind in self.fndesc.argtypes):
            return {}
        typemap = self.fndesc.typemap
        return {name: self._word() for name in sorted(typemap) if holds_agents(typemap[name])}

    @cached_property
    def _top_at(self) -> Any:
        """Holds the address of the stack's top, or 0 until this call has seen a list."""
        return self._word()

    @cached_property
    def _floor(self) -> Any:
        return self._word()

    def _word(self) -> Any:
        with self.builder.goto_entry_block():
            slot = self.builder.alloca(cgutils.intp_t)
            self.builder.store(cgutils.intp_t(0), slot)
        return slot

    def _top(self) -> Any:
        return self.builder.inttoptr(self.builder.load(self._top_at), cgutils.intp_t.as_pointer())

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        super().storevar(value, name, argidx)
        if name not in self._ends:
            return
        builder, kind, end = self.builder, self.typeof(name), self._ends[name]
        builder.store(cgutils.intp_t(_UNKNOWN), end)
        if is_agent_list(kind):
            array = self.context.make_array(kind)(self.context, builder, value)
            start, top_at = (
                builder.ptrtoint(p, cgutils.intp_t) for p in (array.data, array.parent)
            )
            with builder.if_then(cgutils.is_not_null(builder, top_at)):  # A copy is on the heap.
                with builder.if_then(cgutils.is_null(builder, builder.load(self._top_at))):
                    builder.store(top_at, self._top_at)
                    builder.store(
                        start if argidx is None else builder.load(self._top()), self._floor
                    )
                if kind.layout == "C":
                    size = builder.mul(array.nitems, cgutils.intp_t(WORD))
                    builder.store(builder.add(start, size), end)
        if not is_agent_list(kind) or kind.layout != "C":
            with builder.if_then(cgutils.is_not_null(builder, builder.load(self._top_at))):
                builder.store(builder.load(self._top()), end)

    def delvar(self, name: str) -> None:
        super().delvar(name)
        if name not in self._ends:
            return
        builder = self.builder
        builder.store(cgutils.intp_t(0), self._ends[name])
        with builder.if_then(cgutils.is_not_null(builder, builder.load(self._top_at))):
            highest = builder.load(self._floor)
            for end in map(builder.load, self._ends.values()):
                highest = builder.select(builder.icmp_signed(">", end, highest), end, highest)
            top = builder.load(self._top())
            lower = builder.icmp_signed("<", highest, top)
            builder.store(builder.select(lower, highest, top), self._top())

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        """What means something else for agents than Numba would make of it."""
        if expression.op == "getattr" and is_agent_list(self.typeof(expression.value.name)):
            return self._column(kind, expression.value, expression.attr)
        if expression.op == "call" and len(expression.args) == 1:
            given = expression.args[0]
            if getattr(self.typeof(expression.func.name), "typing_key", None) is bool:
                if is_agent_list(self.typeof(given.name)):
                    return cgutils.is_not_null(self.builder, self._array(given).nitems)
                if is_agent(self.typeof(given.name)):
                    return self.builder.icmp_signed("!=", self._id(given), cgutils.intp_t(_NONE))
        if expression.op == "binop" and is_agent(self.typeof(expression.rhs.name)):
            if expression.fn is operator.contains and is_agent_list(
                self.typeof(expression.lhs.name)
            ):
                return self._contains(expression.lhs, self._id(expression.rhs))
            if expression.fn in _SIGNS and is_agent(self.typeof(expression.lhs.name)):
                ids = self._id(expression.lhs), self._id(expression.rhs)
                return self.builder.icmp_signed(_SIGNS[expression.fn], *ids)
        return super().lower_expr(kind, expression)

    def _id(self, variable: Any) -> Any:
        builder, kind, value = self.builder, self.typeof(variable.name), self.loadvar(variable.name)
        if not isinstance(kind, kinds.Optional):
            return load_field(self.context, builder, value, kind.fields["id"], False)
        optional = self.context.make_helper(builder, kind, value)
        found = cgutils.alloca_once(builder, cgutils.intp_t)
        builder.store(cgutils.intp_t(_NONE), found)
        with builder.if_then(cgutils.as_bool_bit(builder, optional.valid)):
            field = kind.type.fields["id"]
            builder.store(load_field(self.context, builder, optional.data, field, False), found)
        return builder.load(found)

    def _contains(self, variable: Any, number: Any) -> Any:
        builder, found = self.builder, cgutils.alloca_once(self.builder, cgutils.bool_t)
        builder.store(cgutils.false_bit, found)
        with self._each(variable, "id") as (_, value):
            builder.store(
                builder.or_(builder.load(found), builder.icmp_signed("==", value, number)), found
            )
        return builder.load(found)

    @contextlib.contextmanager
    def _each(self, variable: Any, name: str) -> Iterator[tuple[Any, Any]]:
        """A loop over a list, with each agent's place and one of its fields."""
        context, builder, listed = self.context, self.builder, self.typeof(variable.name)
        agents, field = self._array(variable), listed.dtype.fields[name]
        with cgutils.for_range(builder, agents.nitems) as loop:
            item = cgutils.get_item_pointer(context, builder, listed, agents, [loop.index])
            yield loop.index, load_field(context, builder, builder.load(item), field, False)

    def _array(self, variable: Any) -> Any:
        make = self.context.make_array(self.typeof(variable.name))
        return make(self.context, self.builder, self.loadvar(variable.name))

    def _column(self, kind: kinds.Array, variable: Any, name: str) -> Any:
        shape = [self._array(variable).nitems]
        column = arrayobj._empty_nd_impl(self.context, self.builder, kind, shape)
        with self._each(variable, name) as (place, value):
            self.builder.store(value, self.builder.gep(column.data, [place]))
        return column._getvalue()
