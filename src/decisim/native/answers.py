"""Refuses a user's rule or measure that returns no number, at its own line."""

from typing import Any

from numba.core import types as kinds

from decisim.native.members import require_number
from decisim.native.primitives import primitive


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
