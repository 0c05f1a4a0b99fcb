"""Makes a plan pay only for the items of a shared array that it uses.

Reading a planner's view of a shared array brings all of it up to date, which is always right. Where
the array is only indexed, this does so for just those items instead.
"""

from typing import Any

from numba.core import cgutils, ir
from numba.core import types as kinds

from decisim.native.struct_type import StructType, array_view, call_method, load_field
from decisim.native.users.rewrites import index_of, operation, read_by, statements
from decisim.native.users.scalars import callee_of


class Touching:
    def __init__(self, lower: Any) -> None:
        self._lower, self._typemap = lower, lower.fndesc.typemap
        self._body = list(statements(lower.func_ir))
        self._views: dict[str, tuple[StructType, Any]] = {}  # by variable: its view's type and slot
        for statement in self._body:
            view = self._view_read_by(statement)
            if view and (names := self._only_indexed(statement.target.name)):
                slot = cgutils.alloca_once(lower.builder, cgutils.voidptr_t)
                self._views |= dict.fromkeys(names, (view, slot))

    def _view_read_by(self, statement: Any) -> StructType | None:
        value = statement.value if isinstance(statement, ir.Assign) else None
        owner = self._typemap[value.value.name] if value and operation(value) == "getattr" else None
        field = owner.fields.get(value.attr) if value and isinstance(owner, StructType) else None
        return array_view(field.kind) if field else None

    def _only_indexed(self, first: str) -> list[str] | None:
        """The variable and its copies, if none is ever used as a whole."""
        names, assignments = [first], [each for each in self._body if isinstance(each, ir.Assign)]
        for name in names:
            if sum(each.target.name == name for each in assignments) > 1:
                return None
            for statement in self._body:
                if name not in [variable.name for variable in read_by(statement)]:
                    continue
                if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Var):
                    names.append(statement.target.name)
                elif not (self._indexed(statement)[0] == name or self._asks_size(statement)):
                    return None
        return names

    def _asks_size(self, statement: Any) -> bool:
        value: Any = getattr(statement, "value", None)
        if operation(value) == "getattr":
            return value.attr in ("shape", "size", "ndim")
        return operation(value) == "call" and callee_of(self._typemap, value) is len

    def _indexed(self, statement: Any) -> tuple[str | None, Any]:
        """The array and the index, if the statement indexes with whole numbers."""
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            array, access = statement.target, statement
            if statement.value.name == array.name:
                return None, None
        elif operation(getattr(statement, "value", None)) in ("getitem", "static_getitem"):
            array, access = statement.value.value, statement.value
        else:
            return None, None
        index = index_of(access)
        kind = index and self._typemap[index.name]
        items = kind if isinstance(kind, kinds.BaseTuple) else [kind]
        whole = all(isinstance(item, kinds.Integer) for item in items)
        return (array.name, index) if whole else (None, None)

    def lower(self, statement: Any) -> bool:
        """Emit what must come before the statement. True if that replaces it."""
        if not self._views:
            return False
        lower, builder, context = self._lower, self._lower.builder, self._lower.context
        if self._view_read_by(statement) and statement.target.name in self._views:
            (view, slot), read = self._views[statement.target.name], statement.value
            field = self._typemap[read.value.name].fields[read.attr]
            struct = load_field(context, builder, lower.loadvar(read.value.name), field, True)
            builder.store(struct, slot)
            values = load_field(context, builder, struct, view.fields["values"], True)
            lower.storevar(values, statement.target.name)
            return True
        name, index = self._indexed(statement)
        if name in self._views:
            view, slot = self._views[name]
            call_method(
                context, builder, view, "touch", builder.load(slot), *self._span(name, index)
            )
        return False

    def _span(self, name: str, index: Any) -> tuple[Any, Any]:
        """The first item that an index reaches in the flattened array, and how many."""
        lower, builder, context = self._lower, self._lower.builder, self._lower.context
        array = context.make_array(self._typemap[name])(context, builder, lower.loadvar(name))
        kind, value = self._typemap[index.name], lower.loadvar(index.name)
        is_tuple = isinstance(kind, kinds.BaseTuple)
        given = (
            list(zip(cgutils.unpack_tuple(builder, value), kind, strict=True))
            if is_tuple
            else [(value, kind)]
        )
        first, count = cgutils.intp_t(0), cgutils.intp_t(1)
        for axis, length in enumerate(cgutils.unpack_tuple(builder, array.shape)):
            first = builder.mul(first, length)
            if axis < len(given):
                place = context.cast(builder, *given[axis], kinds.intp)
                from_end = builder.icmp_signed("<", place, place.type(0))
                first = builder.add(
                    first, builder.select(from_end, builder.add(place, length), place)
                )
            else:
                count = builder.mul(count, length)
        return first, count
