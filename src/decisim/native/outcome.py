"""The outcome of a step: a complex number whose imaginary part marks an ending.

Plain Python also makes a complex number of `(-7) ** 0.5`, which must not pass for an ending.
"""

from typing import Any

import numpy as np
from numba.core import types as kinds

from decisim.native.callbacks import running
from decisim.native.primitives import primitive


class Ending(complex):
    """What `finish` returns in plain Python. Arithmetic keeps it an ending."""


def _keeping(name: str) -> Any:
    def apply(ending: Ending, *other: Any) -> Any:
        result = getattr(complex, name)(ending, *(complex(each) for each in other))
        return Ending(result)

    return apply


for _name in ("add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "neg"):
    setattr(Ending, f"__{_name}__", _keeping(f"__{_name}__"))
Ending.__array_ufunc__ = None  # type: ignore[attr-defined]  # NumPy's numbers then defer to it.


def _emit_outcome(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    if isinstance(kind, kinds.Boolean | kinds.IntEnumMember):
        values, kind = [context.cast(builder, values[0], kind, kinds.int64)], kinds.int64
    return context.cast(builder, values[0], kind, kinds.complex128)


@primitive(kinds.complex128, _emit_outcome)
def as_ending(outcome: complex) -> complex:
    return Ending(outcome)


@primitive(kinds.complex128, _emit_outcome)
def as_outcome(value: Any) -> complex:
    """A plain number or an ending, as a complex number."""
    is_stray = isinstance(value, complex | np.complexfloating) and not isinstance(value, Ending)
    if is_stray and value.imag and not running.is_compared:
        raise ValueError(
            "`step` returned a reward that is not a real number, as a negative number to a "
            "fractional power is. To end an episode, return ds.finish(reward)"
        )
    return value if isinstance(value, Ending) else complex(value.real, value.imag)
