"""Raw memory for kernels that know no model: to them a state is a row of 64-bit words.

Each primitive has a Python body, for debugging, beside its machine code.
"""

import ctypes
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir as llvm
from numba.core import cgutils, errors
from numba.core import types as kinds
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from decisim.native.callbacks import Access, running
from decisim.native.faults import READ_ONLY, refusal
from decisim.native.markers import F, mark
from decisim.native.state import State
from decisim.native.struct_type import WORD, StructType, load_field, part_in, pointer_to

T = TypeVar("T")


def primitive(result: Any, emit: Callable[..., Any]) -> Callable[[F], F]:
    """`result` is a type, or a function from the types of the arguments to one."""

    def typed(*arguments: Any) -> Any:
        return result if isinstance(result, kinds.Type) else result(*arguments)

    def register(function: F) -> F:
        typer = (
            lambda first: typed(first),
            lambda first, second: typed(first, second),
            lambda first, second, third: typed(first, second, third),
        )[function.__code__.co_argcount - 1]
        type_callable(function)(lambda _context: typer)
        lower_builtin(function, kinds.VarArg(kinds.Any))(emit)
        return mark(function, "primitive")

    return register


def _emit_raw_fields(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], cgutils.intp_t.as_pointer())


@primitive(kinds.CPointer(kinds.int64), _emit_raw_fields)
def raw_fields(state: State) -> Any:
    """The state's fields by their place. Real numbers appear as their bit patterns."""
    return ctypes.cast(state._address, ctypes.POINTER(ctypes.c_int64))


def _emit_raw_reals(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], llvm.DoubleType().as_pointer())


@primitive(kinds.CPointer(kinds.float64), _emit_raw_reals)
def raw_reals(state: State) -> Any:
    """As `raw_fields`, for the fields that hold real numbers."""
    return ctypes.cast(state._address, ctypes.POINTER(ctypes.c_double))


def _emit_address(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return builder.ptrtoint(values[0], cgutils.intp_t)


@primitive(kinds.int64, _emit_address)
def address_of(state: State) -> int:
    return state._address


@primitive(lambda struct: struct.read_only, lambda *given: given[-1][0])
def read_only(struct: T) -> T:
    """A model or an agent, in the type through which nothing can be changed."""
    return struct


def _require_writable(struct: StructType) -> Any:
    if not struct.writable:
        raise errors.TypingError(refusal(READ_ONLY))
    return kinds.none


@primitive(_require_writable, lambda context, *_: context.get_dummy_value())
def changing(part: Any) -> None:
    """Refuse the caller where this part of a model may only be read."""
    if running.access is Access.READ and not part._private:
        raise TypeError(READ_ONLY)


def _emit_word_at(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return builder.inttoptr(values[0], cgutils.intp_t.as_pointer())


@primitive(kinds.CPointer(kinds.int64), _emit_word_at)
def word_at(address: int) -> Any:
    """The words from `address` on, as given by `Compiled.address_of`."""
    return ctypes.cast(int(address), ctypes.POINTER(ctypes.c_int64))


def _emit_bytes_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    first = builder.gep(builder.bitcast(data, cgutils.voidptr_t), [values[1]])
    start = builder.bitcast(first, cgutils.intp_t.as_pointer())
    return builder.load(start, align=1)


@primitive(kinds.uint64, _emit_bytes_at)
def bytes_at(array: NDArray[np.int64], first: int) -> np.uint64:
    """The eight bytes from this one on as one word, the first lowest."""
    return np.uint64(array.view(np.uint8)[first : first + WORD].view(np.uint64)[0])


def _emit_real_at(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return builder.inttoptr(values[0], llvm.DoubleType().as_pointer())


@primitive(kinds.CPointer(kinds.float64), _emit_real_at)
def real_at(address: int) -> Any:
    """As `word_at`, for real numbers."""
    return ctypes.cast(int(address), ctypes.POINTER(ctypes.c_double))


def _emit_state_at(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows = context.make_array(signature.args[0])(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], kinds.intp)
    offset = builder.mul(row, builder.extract_value(rows.strides, 0))
    return builder.gep(builder.bitcast(rows.data, cgutils.voidptr_t), [offset])


@primitive(State._numba_type_, _emit_state_at)
def state_at(rows: NDArray[Any], row: int) -> State:
    """Row `row` as a state with no named fields. The row is not checked."""
    return State.from_address(rows.ctypes.data + int(row) * rows.strides[0])


def _emit_prefetch_at(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    int32 = llvm.IntType(32)
    declared = llvm.FunctionType(llvm.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
    hint = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
    for_writing, keep_close, as_data = int32(1), int32(3), int32(1)
    pointer = builder.inttoptr(values[0], cgutils.voidptr_t)
    builder.call(hint, [pointer, for_writing, keep_close, as_data])
    return context.get_dummy_value()


@primitive(kinds.none, _emit_prefetch_at)
def prefetch_at(address: int) -> None:
    """Ask the processor to start loading what is needed soon. Any address is harmless."""


def _emit_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = builder.ptrtoint(_emit_state_at(context, builder, signature, values), cgutils.intp_t)
    return _emit_prefetch_at(context, builder, signature, [row])


@primitive(kinds.none, _emit_prefetch)
def prefetch(rows: NDArray[Any], row: int) -> None:
    """As `prefetch_at`, for a row of an array."""


def _emit_move_bytes(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    target, source = (builder.inttoptr(each, cgutils.voidptr_t) for each in values[:2])
    cgutils.raw_memcpy(builder, target, source, values[2], 1)
    return context.get_dummy_value()


@primitive(kinds.none, _emit_move_bytes)
def move_bytes(target: int, source: int, length: int) -> None:
    ctypes.memmove(target, source, length)


def _emit_as_float(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return builder.bitcast(values[0], llvm.DoubleType())


@primitive(kinds.float64, _emit_as_float)
def as_float(word: int) -> float:
    """The real number whose bit pattern is `word`."""
    return float(struct.unpack("d", struct.pack("q", word))[0])


def _emit_scale_down(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    wide = llvm.IntType(128)
    count = context.cast(builder, values[1], signature.args[1], kinds.int64)
    product = builder.mul(builder.zext(values[0], wide), builder.zext(count, wide))
    return builder.trunc(builder.lshr(product, wide(64)), cgutils.intp_t)


@primitive(kinds.int64, _emit_scale_down)
def scale_down(bits: np.uint64, count: int) -> int:
    """Map 64 random bits onto 0 … count − 1, without a division."""
    return int(bits) * int(count) >> 64


def _copy_numbers(context: Any, builder: Any, types: Any, structs: Any) -> None:
    source, target = types
    if source.numbers != target.numbers:
        raise TypeError(f"cannot copy {source} to {target}")
    for name in source.numbers:
        read, written = (
            pointer_to(builder, struct, kind.fields[name].offset, cgutils.intp_t)
            for kind, struct in zip(types, structs, strict=True)
        )
        builder.store(builder.load(read), written)
    for name in _parts_with_numbers(target):
        fields = [kind.fields[name] for kind in types]
        held = [
            load_field(context, builder, *each, True) for each in zip(structs, fields, strict=True)
        ]
        inner = [part_in(field.kind) for field in fields]
        if inner[0] is fields[0].kind:
            _copy_numbers(context, builder, inner, held)
            continue
        lists = [context.make_array(fields[0].kind)(context, builder, each) for each in held]
        with cgutils.for_range(builder, lists[0].nitems) as loop:
            items = [builder.load(builder.gep(each.data, [loop.index])) for each in lists]
            _copy_numbers(context, builder, inner, items)


@cache
def _parts_with_numbers(kind: StructType) -> list[str]:
    parts = {name: part_in(field.kind) for name, field in kind.own_fields.items()}
    return [
        name
        for name, part in parts.items()
        if part and part.sealed and (part.numbers or _parts_with_numbers(part))
    ]


def _emit_copy_numbers(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    _copy_numbers(context, builder, signature.args, values)
    return context.get_dummy_value()


@primitive(kinds.none, _emit_copy_numbers)
def copy_numbers(source: Any, target: Any) -> None:
    """Copy every number from a state to another, or from a model and its parts to their view."""
    read, written = source._numba_type_, target._numba_type_
    for name in read.numbers:
        offsets = written.fields[name].offset, read.fields[name].offset
        ctypes.memmove(target._address + offsets[0], source._address + offsets[1], WORD)
    for name in _parts_with_numbers(written):
        held = getattr(source, name), getattr(target, name)
        for pair in zip(*held, strict=True) if isinstance(held[0], list | tuple) else [held]:
            copy_numbers(*pair)
