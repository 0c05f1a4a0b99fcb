"""Lowers functions that hold lists of agents, and frees each list after its last use.

Each variable that may hold a list notes where that list ends on the stack. Whenever one of them
dies, the top falls to the highest end that is left, but never below where this call found it.
"""

from functools import cached_property
from typing import Any

from numba.core import cgutils, lowering
from numba.core import types as kinds
from numba.np import arrayobj

from decisim.native.struct_type import WORD, load_field

PREFIX = "agent_list("  # in the name of any type that holds one, such as its iterator's
_UNKNOWN = 2**63 - 1


def holds_agents(kind: Any) -> bool:
    return PREFIX in str(kind)


def is_agent_list(kind: Any) -> bool:
    return str(kind).startswith(PREFIX)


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
        """Numba would treat these two as it does for an array."""
        if expression.op == "getattr" and is_agent_list(self.typeof(expression.value.name)):
            return self._column(kind, expression.value, expression.attr)
        if expression.op == "call" and len(expression.args) == 1:
            callee = getattr(self.typeof(expression.func.name), "typing_key", None)
            if callee is bool and is_agent_list(self.typeof(expression.args[0].name)):
                return cgutils.is_not_null(self.builder, self._array(expression.args[0]).nitems)
        return super().lower_expr(kind, expression)

    def _array(self, variable: Any) -> Any:
        make = self.context.make_array(self.typeof(variable.name))
        return make(self.context, self.builder, self.loadvar(variable.name))

    def _column(self, kind: kinds.Array, variable: Any, name: str) -> Any:
        context, builder, listed = self.context, self.builder, self.typeof(variable.name)
        agents = self._array(variable)
        column = arrayobj._empty_nd_impl(context, builder, kind, [agents.nitems])
        with cgutils.for_range(builder, agents.nitems) as loop:
            item = cgutils.get_item_pointer(context, builder, listed, agents, [loop.index])
            value = load_field(
                context, builder, builder.load(item), listed.dtype.fields[name], False
            )
            builder.store(value, builder.gep(column.data, [loop.index]))
        return column._getvalue()
