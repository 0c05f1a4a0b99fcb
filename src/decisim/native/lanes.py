"""Tests eight points at once, which Numba would not do by itself."""

from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils
from numba.core import types as kinds

from decisim.native.primitives import primitive, real_at

LANES = 8
# The centre's x and y, the width and height at which distances wrap, and the squared radius.
Circle = tuple[float, float, float, float, float]


def is_within(x: float, y: float, circle: Circle) -> bool:
    right, up = abs(x - circle[0]), abs(y - circle[1])
    right, up = min(right, circle[2] - right), min(up, circle[3] - up)
    return right * right + up * up <= circle[4]


def _emit_within(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    vector = llvm.VectorType(llvm.DoubleType(), LANES)
    start, int32 = builder.inttoptr(values[0], vector.as_pointer()), cgutils.int32_t

    def spread(place: int) -> Any:
        one = builder.insert_element(
            vector(None), builder.extract_value(values[1], place), int32(0)
        )
        return builder.shuffle_vector(one, one, llvm.VectorType(int32, LANES)(None))

    def squared(axis: int) -> Any:
        gap = builder.fsub(builder.load(builder.gep(start, [int32(axis)]), align=8), spread(axis))
        declared = llvm.FunctionType(vector, [vector])
        size = cgutils.get_or_insert_function(builder.module, declared, f"llvm.fabs.v{LANES}f64")
        direct = builder.call(size, [gap])
        around = builder.fsub(spread(2 + axis), direct)
        gap = builder.select(builder.fcmp_ordered("<", around, direct), around, direct)
        return builder.fmul(gap, gap)

    inside = builder.fcmp_ordered("<=", builder.fadd(squared(0), squared(1)), spread(4))
    return builder.zext(builder.bitcast(inside, llvm.IntType(LANES)), cgutils.intp_t)


@primitive(kinds.int64, _emit_within)
def lanes_within(address: int, circle: Circle) -> int:
    """A bit for each point that `is_within`. At `address` lie eight x, and then eight y."""
    points = real_at(address)
    return sum(is_within(points[n], points[LANES + n], circle) << n for n in range(LANES))


@primitive(kinds.int64, lambda _, builder, __, given: builder.cttz(given[0], cgutils.true_bit))
def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set. One must be."""
    return (bits & -bits).bit_length() - 1
