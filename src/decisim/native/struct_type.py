"""The Numba type of a `Compiled` object: a pointer to a C struct with named fields."""

import ctypes
import threading
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils
from numba.core import types as kinds
from numba.extending import NativeValue, models, register_model, unbox
from numba.np.arrayobj import populate_array

from decisim.native.arrays import ListType, read_only
from decisim.native.digest import digest_of
from decisim.native.faults import READ_ONLY, STATE_READ_ONLY, fixed
from decisim.native.frozen import Frozen

WORD = 8
SCALARS = {
    kinds.boolean: ctypes.c_bool,
    kinds.int64: ctypes.c_int64,
    kinds.uint64: ctypes.c_uint64,
    kinds.float64: ctypes.c_double,
}
_KNOWN: dict[str, "StructType"] = {}
_LOCK = threading.Lock()


@dataclass(frozen=True)
class Field:
    kind: Any
    offset: int
    constant: int | None = None  # Its value, if that is part of the type.
    via: int | None = None  # If it is borrowed, the offset of the pointer to its lender.


@dataclass(frozen=True)
class Method:
    """A method's code. `variants` replace it for first arguments of certain classes."""

    body: Frozen
    variants: tuple[tuple[type, Frozen], ...] = ()
    is_property: bool = False
    is_static: bool = False
    answers: bool = False  # It overrides a hook of ours that must return a number.

    @cached_property
    def digest(self) -> str:
        variants = [body.digest for _, body in self.variants]
        return digest_of(self.body.digest, variants, self.is_property, self.is_static)


@dataclass(frozen=True)
class Slot:
    """Where a struct keeps the address of a virtual method, and how to call it."""

    offset: int
    arguments: tuple[Any, ...]
    result: Any
    optional: bool


class StructType(kinds.Type):  # type: ignore[misc]
    """Fields lie in order, each on a word boundary. An array is its address, then its shape.

    The bytes before the struct, one for each word and counting backwards, mark the numbers that
    have been assigned. A `sealed` struct is a model or a part of one. If the owner names a
    `_lender`, the members of that part count as the struct's own.
    """

    def __init__(
        self,
        owner: type,
        fields: dict[str, Any],
        methods: dict[str, Method],
        constants: dict[str, int],
        name: str,
        sealed: bool = False,
        writable: bool = True,
    ) -> None:
        super().__init__(name)
        self.owner, self.methods, self.sealed, self.writable = owner, methods, sealed, writable
        self.slots: dict[str, Slot] = {}
        self.fields: dict[str, Field] = {}
        self.hidden: dict[str, str] = {}  # why compiled code cannot see these attributes
        self.size = 0
        for field, kind in fields.items():
            self.fields[field] = Field(kind, self.size, constants.get(field))
            self.size += WORD * (1 + kind.ndim if isinstance(kind, kinds.Array) else 1)
        self.is_agent = "_tag" in fields
        seen = {name: kind for name, kind in fields.items() if name[0] != "_" or self.is_agent}
        self.numbers = tuple(name for name, kind in seen.items() if kind in SCALARS)
        classes = {name for name, kind in seen.items() if isinstance(kind, KindName)}
        self.references = frozenset(seen) - frozenset(self.numbers) - classes
        self.fixed = frozenset((*constants, *getattr(owner, "_fixed", ())))
        self.locked: dict[str, str] = {}  # why users' code cannot assign these
        self.own_fields = dict(self.fields)
        self.lender = self.fields.get(getattr(owner, "_lender", ""))
        if self.lender:
            self._borrow(self.lender)
        parts = [part for kind in fields.values() if (part := part_in(kind))]
        self.ours: bool = all(method.body.ours for method in methods.values()) and all(
            part.ours for part in parts
        )
        self._constants = constants
        _KNOWN[name] = self
        if sealed and writable:  # Made now, since the cache may name it.
            self.read_only  # noqa: B018

    def _borrow(self, lender: Field) -> None:
        for name, field in lender.kind.fields.items():
            is_hidden = name in self.methods and "offered" not in self.methods[name].body.marks
            if name[0] != "_" and name not in self.fields and not is_hidden:
                self.fields[name] = replace(field, via=lender.offset)
                self.fixed |= lender.kind.fixed & {name}

    @cached_property
    def read_only(self) -> "StructType":
        """The same memory, for code that may change none of the model's shared state."""
        if not (self.sealed and self.writable):
            return self
        fields = {name: _read_only(field.kind) for name, field in self.own_fields.items()}
        made = StructType(
            self.owner, fields, self.methods, self._constants, f"readonly_{self}", True, False
        )
        made.hidden = self.hidden
        return made

    def mark_offset(self, name: str) -> int:
        return -1 - self.fields[name].offset // WORD

    def __reduce__(self) -> tuple[Any, ...]:
        return _known_type, (self.name,)

    def __str__(self) -> str:
        return str(self.name)


class KindName(kinds.Dummy):  # type: ignore[misc]
    """The type of a class of agents, as compiled code names it. It has no value."""

    def __init__(self, class_name: str) -> None:
        super().__init__(f"kind({class_name})")
        self.class_name = class_name


class FieldName(kinds.Dummy):  # type: ignore[misc]
    """The type of a field's name, written out as text. It has no value."""

    def __init__(self, field: str) -> None:
        super().__init__(f"field({field})")
        self.field = field


register_model(KindName)(models.OpaqueModel)
register_model(FieldName)(models.OpaqueModel)


def part_in(kind: Any) -> StructType | None:
    """The type of the part, or of the parts in the list, that a field of this type holds."""
    held = kind.dtype if isinstance(kind, ListType) else kind
    return held if isinstance(held, StructType) else None


def without_none(kind: Any) -> Any:
    """The type of an agent, for that of an agent or None."""
    is_agent = isinstance(kind, kinds.Optional) and isinstance(kind.type, StructType)
    return kind.type if is_agent else kind


def array_view(kind: Any) -> StructType | None:
    """`kind`, if it is a part that stands for an array: a private view of a shared one."""
    return kind if isinstance(kind, StructType) and hasattr(kind.owner, "as_array") else None


class ReadOnlyState:
    """Owns the type of a real agent's state, where it may only be looked at."""


def assignment_problem(struct: StructType, name: str) -> str | None:
    if struct.owner is ReadOnlyState:
        return STATE_READ_ONLY
    if not struct.writable:
        return READ_ONLY
    return fixed(name) if name in struct.fixed else struct.locked.get(name)


def _read_only(kind: Any) -> Any:
    if part := part_in(kind):
        return part.read_only if part is kind else kind.copy(dtype=part.read_only)
    return read_only(kind) if isinstance(kind, kinds.Array) else kind


def _known_type(name: str) -> StructType:
    return _KNOWN[name]


def struct_type(
    owner: type,
    fields: dict[str, Any],
    methods: dict[str, Method],
    constants: dict[str, int] | None = None,
    sealed: bool = False,
    locked: dict[str, str] | None = None,
) -> StructType:
    """The one type with this layout and this code. Its name is a digest of both."""
    layout = [(name, str(kind)) for name, kind in fields.items()]
    code = sorted((name, method.digest) for name, method in methods.items())
    rules = sealed, getattr(owner, "_fixed", ()), hasattr(owner, "_memoryless"), locked
    name = f"{owner.__name__}_{digest_of(layout, code, constants, rules)}"
    with _LOCK:
        if name not in _KNOWN:
            StructType(owner, fields, methods, constants or {}, name, sealed).locked = locked or {}
        return _KNOWN[name]


register_model(StructType)(models.OpaqueModel)


@unbox(StructType)  # type: ignore[untyped-decorator]
def _unbox(_kind: StructType, instance: Any, boxer: Any) -> Any:
    address = boxer.pyapi.object_getattr_string(instance, "_address")
    pointer = boxer.pyapi.long_as_voidptr(address)
    boxer.pyapi.decref(address)
    return NativeValue(pointer)


def pointer_to(builder: Any, struct: Any, offset: int, held: Any) -> Any:
    return builder.bitcast(builder.gep(struct, [cgutils.intp_t(offset)]), held.as_pointer())


def holder_of(builder: Any, struct: Any, field: Field) -> Any:
    if field.via is None:
        return struct
    return load_constant(builder, struct, field.via, cgutils.voidptr_t)


def mark_assigned(builder: Any, struct: Any, kind: StructType, name: str) -> None:
    struct = holder_of(builder, struct, kind.fields[name])
    builder.store(cgutils.int8_t(1), builder.gep(struct, [cgutils.intp_t(kind.mark_offset(name))]))


def load_constant(builder: Any, struct: Any, offset: int, held: Any) -> Any:
    """Read what only Python changes, between calls, so that LLVM may keep it in a register."""
    value = builder.load(pointer_to(builder, struct, offset, held))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def load_field(context: Any, builder: Any, struct: Any, field: Field, is_fixed: bool) -> Any:
    if field.constant is not None:
        return context.get_constant(field.kind, field.constant)
    struct = holder_of(builder, struct, field)
    if field.kind in SCALARS and not is_fixed:
        pointer = pointer_to(builder, struct, field.offset, context.get_data_type(field.kind))
        return context.unpack_value(builder, field.kind, pointer)
    if not isinstance(field.kind, kinds.Array):
        return load_constant(builder, struct, field.offset, context.get_value_type(field.kind))
    item = context.get_data_type(field.kind.dtype)
    shape = [
        load_constant(builder, struct, field.offset + WORD * (1 + axis), cgutils.intp_t)
        for axis in range(field.kind.ndim)
    ]
    strides: list[llvm.Value] = [cgutils.intp_t(context.get_abi_sizeof(item))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(field.kind)(context, builder)
    data = load_constant(builder, struct, field.offset, item.as_pointer())
    populate_array(array, data, shape, strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def call_method(context: Any, builder: Any, struct: StructType, name: str, *values: Any) -> Any:
    """Call a method that takes only whole numbers."""
    method = context.typing_context.resolve_getattr(struct, name)
    signature = method.get_call_type(context, (kinds.int64,) * (len(values) - 1), {})
    return context.get_function(method, signature)(builder, values)
