"""Tells a difference that comes from rounding from a real one.

Compiled and plain Python may round a sum or a power differently, and a comparison can turn that
into another branch. So, only during a cross-check, each such result passes through Python, which
can move it a little to see whether the outcome depends on that.
"""

import contextlib
import ctypes
import math
import random
import threading
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding
from llvmlite import ir as llvm
from numba.core import cgutils

Nudge = Callable[[float], float]
_active = ctypes.c_int8()


class _Current(threading.local):
    nudge: Nudge = float


_current = _Current()
_nudge = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda value: _current.nudge(value))
llvmlite.binding.add_symbol("decisim_nudging", ctypes.addressof(_active))
llvmlite.binding.add_symbol("decisim_nudge", ctypes.cast(_nudge, ctypes.c_void_p).value)


def emit_inexact(builder: Any, value: Any) -> Any:
    """`value`, a real number whose last digits may differ from Python's."""
    module, real = builder.module, llvm.DoubleType()
    name = "decisim_nudging"
    active = module.globals.get(name) or llvm.GlobalVariable(module, cgutils.int8_t, name)
    nudge = cgutils.get_or_insert_function(module, llvm.FunctionType(real, [real]), "decisim_nudge")
    nudge.attributes.add("cold")
    result = cgutils.alloca_once_value(builder, value)
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, builder.load(active))):
        moved = builder.call(nudge, [builder.fpext(value, real)])
        builder.store(builder.fptrunc(moved, value.type), result)
    return builder.load(result)


@contextlib.contextmanager
def nudged(nudge: Nudge) -> Iterator[None]:
    """Pass this thread's inexact results through `nudge`. One thread at a time may do so."""
    _current.nudge, _active.value = nudge, 1
    try:
        yield
    finally:
        _current.nudge, _active.value = float, 0


def nudges() -> Iterator[Nudge]:
    """Moves within the rounding of single and of double precision."""
    yield lambda value: float(f"{value:.12g}")  # to the round number that Python may have hit
    yield lambda value: math.nextafter(value, math.inf)
    yield lambda value: math.nextafter(value, -math.inf)
    for size in (3e-7, -3e-7):
        yield lambda value, size=size: value + size * abs(value) + size**2  # type: ignore[misc]
    rng = random.Random(0)
    for _ in range(4):
        yield lambda value: value * (1 + rng.choice((-3e-7, 3e-7)))


@contextlib.contextmanager
def first_inexact() -> Iterator[list[float]]:
    """A list that gets this thread's first inexact result, if it has any."""
    found: list[float] = []

    def note(value: float) -> float:
        found.append(value)
        _active.value = 0  # There may be millions more.
        return value

    with nudged(note):
        yield found
