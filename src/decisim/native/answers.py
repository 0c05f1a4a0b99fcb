"""Checks and converts what a user's rule, measure or `features` returns."""

from typing import Any

from numba.core import cgutils, errors
from numba.core import types as kinds

from decisim.native.faults import refusal
from decisim.native.members import require_number
from decisim.native.primitives import primitive

_NOT_A_TUPLE = (
    "`features`, and a rule whose action has several components, must return a tuple of numbers"
)
_NOT_ONE = "this model's action is one number, but a rule has returned a tuple"


def _typed(value: Any, source: Any) -> Any:
    is_method = hasattr(source, "member")
    body = source.owner.methods[source.member].body if is_method else source.dispatcher.frozen
    require_number(body, value)
    return kinds.float64 if isinstance(value, kinds.Float) else kinds.int64


def _emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.cast(builder, values[0], signature.args[0], signature.return_type)


@primitive(_typed, _emit)
def number_from(value: Any, source: Any) -> Any:
    """`value`, which the function or method `source` has returned, as an `int` or a `float`."""
    try:
        return value + 0 if isinstance(value, int) else float(value + 0)
    except TypeError:
        raise TypeError(f"`{source.__name__}` must return a number, not {value!r:.60}") from None


def _typed_reals(values: Any) -> Any:
    numbers = kinds.Integer | kinds.Float | kinds.Boolean
    if not (isinstance(values, kinds.BaseTuple) and all(isinstance(v, numbers) for v in values)):
        raise errors.TypingError(refusal(_NOT_A_TUPLE))
    return kinds.UniTuple(kinds.float64, len(values))


def _emit_reals(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    items = zip(cgutils.unpack_tuple(builder, values[0]), signature.args[0], strict=True)
    reals = [context.cast(builder, item, kind, kinds.float64) for item, kind in items]
    return context.make_tuple(builder, signature.return_type, reals)


@primitive(_typed_reals, _emit_reals)
def as_reals(values: Any) -> tuple[float, ...]:
    """A tuple of any numbers as one of floats, which compiled code can loop over."""
    if not isinstance(values, tuple):
        raise TypeError(_NOT_A_TUPLE)
    return tuple(float(value + 0) for value in values)


def _typed_one(value: Any) -> Any:
    if isinstance(value, kinds.BaseTuple):
        raise errors.TypingError(refusal(_NOT_ONE))
    return value


@primitive(_typed_one, lambda *given: given[-1][0])
def one_number(action: Any) -> Any:
    if isinstance(action, tuple):
        raise TypeError(_NOT_ONE)
    return action
