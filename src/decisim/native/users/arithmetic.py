"""Machine code for arithmetic that follows Python where Numba does not."""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir as llvm
from numba.core import cgutils
from numba.core import types as kinds

from decisim.native.state import OVERFLOW
from decisim.native.users.scalars import Types

_INT, _WIDE, _REAL = llvm.IntType(64), llvm.IntType(128), llvm.DoubleType()
_CHECKED = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
WHOLE_OPERATORS = (*_CHECKED, operator.floordiv, operator.pow, operator.lshift, operator.rshift)
_EXACT = 2.0**53


def numpy_integer(types: Types) -> Any:
    """The one type of NumPy whole number that a value surely has, if there is one."""
    (only,) = types if len(types) == 1 else (object,)
    return only if issubclass(only, np.integer) else None


class Arithmetic:
    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def raise_if(self, condition: Any, error: type[Exception], message: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            self.context.call_conv.return_user_exc(self.builder, error, (message,))

    def _function(self, name: str, *values: Any) -> Any:
        signature = llvm.FunctionType(_REAL, [_REAL] * len(values))
        declared = cgutils.get_or_insert_function(
            self.builder.module, signature, f"llvm.{name}.f64"
        )
        return self.builder.call(declared, values)

    def real(self, value: Any, kind: Any) -> Any:
        return self.context.cast(self.builder, value, kind, kinds.float64)

    def _is_finite(self, value: Any) -> Any:
        return self.builder.fcmp_ordered("<", self._function("fabs", value), _REAL(math.inf))

    # Whole numbers are exact until they are checked against the type that they must fit.

    def exact(self, value: Any, kind: Any) -> Any:
        if kind == kinds.uint64:
            return self.builder.zext(value, _WIDE)
        return self.context.cast(self.builder, value, kind, kinds.int64)

    def _alike(self, first: Any, second: Any) -> list[Any]:
        wide = _WIDE in (first.type, second.type)
        return [self.builder.sext(each, _WIDE) if wide else each for each in (first, second)]

    def fit(self, value: Any, cls: Any, is_stored: bool = False) -> Any:
        """`value` in 64 bits, once it is known to fit the NumPy type `cls`."""
        limits, builder = np.iinfo(cls), self.builder
        if cls is np.int64 and value.type == _INT:
            return value
        wide = builder.sext(value, _WIDE)
        outside = builder.or_(
            builder.icmp_signed("<", wide, _WIDE(limits.min)),
            builder.icmp_signed(">", wide, _WIDE(limits.max)),
        )
        problem = f"a number overflows NumPy's {limits.dtype}. Convert it with int() first"
        problem = f"this number does not fit in {limits.dtype}" if is_stored else problem
        self.raise_if(outside, OverflowError, OVERFLOW if cls is np.int64 else problem)
        return builder.trunc(value, _INT)

    def wrap(self, value: Any, cls: Any) -> Any:
        """The low bits of `value`, which NumPy keeps without a warning in bit operations."""
        limits, builder = np.iinfo(cls), self.builder
        low = builder.trunc(value, llvm.IntType(limits.bits))
        return builder.sext(low, _WIDE) if limits.min else builder.zext(low, _WIDE)

    def _checked(self, name: str, first: Any, second: Any) -> Any:
        first, second = self._alike(first, second)
        if first.type == _WIDE:
            return getattr(self.builder, name)(first, second)
        both = getattr(self.builder, f"s{name}_with_overflow")(first, second)
        self.raise_if(self.builder.extract_value(both, 1), OverflowError, OVERFLOW)
        return self.builder.extract_value(both, 0)

    def negative(self, value: Any) -> Any:
        return self._checked("sub", _INT(0), value)

    def absolute(self, value: Any) -> Any:
        below = self.builder.icmp_signed("<", value, value.type(0))
        sign = self.builder.select(below, _INT(-1), _INT(1))
        return self._checked("mul", value, sign)

    def whole(self, function: Any, first: Any, second: Any, cls: Any) -> Any:
        """An exact result, or None where Numba's is right. `cls` is its NumPy type, if any."""
        builder = self.builder
        if function in _CHECKED:
            return self._checked(_CHECKED[function], first, second)
        if function is operator.floordiv:
            with cgutils.if_unlikely(builder, builder.icmp_signed("==", second, second.type(-1))):
                self.fit(self.negative(first), cls or np.int64)
            return None
        count = self.fit(second, np.int64)
        is_negative = builder.icmp_signed("<", count, _INT(0))
        if function is operator.pow:
            problem = "a whole number to a negative power is a fraction. Make the base a float"
            self.raise_if(is_negative, ValueError, problem)
            return self._power(first, count)
        self.raise_if(is_negative, ValueError, "negative shift count")
        capped = builder.select(builder.icmp_signed("<", count, _INT(64)), count, _INT(64))
        value, count = builder.sext(first, _WIDE), builder.zext(capped, _WIDE)
        if function is operator.rshift:
            return builder.ashr(value, count)
        return self.wrap(builder.shl(value, count), cls) if cls else builder.shl(value, count)

    def _power(self, base: Any, exponent: Any) -> Any:
        builder, base = self.builder, self.fit(base, np.int64)
        # Beyond 64 factors, only -1, 0 and 1 do not overflow, and only the parity matters.
        many = builder.add(_INT(64), builder.and_(exponent, _INT(1)))
        factors = builder.select(builder.icmp_signed("<", exponent, many), exponent, many)
        product = cgutils.alloca_once_value(builder, _INT(1))
        with cgutils.for_range(builder, factors):
            builder.store(self._checked("mul", builder.load(product), base), product)
        return builder.load(product)

    # Real numbers.

    def check_whole(self, value: Any, cls: Any) -> None:
        """Before a real number is cut to a whole one."""
        builder, limits = self.builder, np.iinfo(cls)
        whole = self._function("trunc", value)
        fits = builder.and_(
            builder.fcmp_ordered(">=", whole, _REAL(float(limits.min))),
            builder.fcmp_ordered("<", whole, _REAL(float(limits.max + 1))),
        )
        with cgutils.if_unlikely(builder, builder.not_(fits)):
            is_nan = builder.fcmp_unordered("uno", value, value)
            self.raise_if(is_nan, ValueError, "cannot convert float NaN to integer")
            problem = f"this number is too large for a whole number of type {limits.dtype}"
            self.raise_if(cgutils.true_bit, OverflowError, problem)

    def check_result(self, result: Any, arguments: list[Any], name: str) -> None:
        """As CPython does: NaN from numbers, or infinity from finite ones, is an error."""
        builder = self.builder
        with cgutils.if_unlikely(builder, builder.not_(self._is_finite(result))):
            numbers = finite = cgutils.true_bit
            for each in arguments:
                numbers = builder.and_(numbers, builder.fcmp_ordered("ord", each, each))
                finite = builder.and_(finite, self._is_finite(each))
            is_nan = builder.and_(numbers, builder.fcmp_unordered("uno", result, result))
            complex_power = "a negative number to a fractional power is not a real number"
            self.raise_if(
                is_nan, ValueError, complex_power if name == "**" else "math domain error"
            )
            at_zero = builder.and_(finite, builder.fcmp_ordered("==", arguments[0], _REAL(0)))
            if name == "**":
                self.raise_if(at_zero, ZeroDivisionError, "zero to a negative power")
            is_pole = finite if name.startswith(("log", "atanh")) else at_zero
            self.raise_if(is_pole, ValueError, "math domain error")
            self.raise_if(finite, OverflowError, "math range error")

    def check_exact(self, power: Any) -> None:
        """A power of whole numbers that is held as a real number."""
        rounded = self.builder.fcmp_ordered(">", self._function("fabs", power), _REAL(_EXACT))
        self.raise_if(rounded, OverflowError, "this power is too large. Make the base a float")

    def extreme(self, sign: str, values: list[Any]) -> Any:
        """Python's `min` and `max` keep the first of two that do not compare, as with NaN."""
        found = values[0]
        for value in values[1:]:
            found = self.builder.select(self.builder.fcmp_ordered(sign, value, found), value, found)
        return found

    def rounded(self, value: Any, digits: Any) -> Any:
        """Python rounds the exact value: 2.675 lies below the tie, though 2.675 * 100 does not."""
        builder, call = self.builder, self._function
        digits = builder.sitofp(digits, _REAL)
        scale = call("pow", _REAL(10), call("fabs", digits))
        grows = builder.fcmp_ordered(">=", digits, _REAL(0))
        scaled = builder.select(grows, builder.fmul(value, scale), builder.fdiv(value, scale))
        error = builder.select(
            grows,
            call("fma", value, scale, builder.fneg(scaled)),
            call("fma", builder.fneg(scaled), scale, value),
        )
        is_tie = builder.fcmp_ordered("==", builder.fsub(scaled, call("floor", scaled)), _REAL(0.5))
        leans = builder.and_(is_tie, builder.fcmp_ordered("!=", error, _REAL(0)))
        nearest = builder.fadd(scaled, call("copysign", _REAL(0.5), error))
        whole = builder.select(leans, nearest, call("rint", scaled))
        result = builder.select(grows, builder.fdiv(whole, scale), builder.fmul(whole, scale))
        has_fraction = builder.fcmp_ordered("<", call("fabs", scaled), _REAL(_EXACT))
        return builder.select(has_fraction, result, value)
