"""Runs plain Python classes as machine code. The only package that touches Numba's internals.

A `Compiled` object lives in a C struct, so compiled code passes it as one pointer. Its methods
are compiled when first called, and stay callable as plain Python on the same memory.
"""

from decisim.native.arrays import Shared, records, resized
from decisim.native.compiled import Compiled
from decisim.native.compiler import kernel, modular
from decisim.native.faults import explained
from decisim.native.markers import (
    must_use,
    offered,
    optional,
    outlined,
    python_only,
    takes_lists,
    unchecked,
    virtual,
)
from decisim.native.primitives import (
    as_float,
    copy_numbers,
    prefetch,
    raw_fields,
    real_at,
    scale_down,
    state_at,
    word_at,
)
from decisim.native.state import State, state_class
from decisim.native.table import Binding

__all__ = [
    "Binding",
    "Compiled",
    "Shared",
    "State",
    "as_float",
    "copy_numbers",
    "explained",
    "kernel",
    "modular",
    "must_use",
    "offered",
    "optional",
    "outlined",
    "prefetch",
    "python_only",
    "raw_fields",
    "real_at",
    "records",
    "resized",
    "scale_down",
    "state_at",
    "state_class",
    "takes_lists",
    "unchecked",
    "virtual",
    "word_at",
]
