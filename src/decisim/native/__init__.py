"""Runs plain Python classes as machine code. The only package that touches Numba's internals.

A `Compiled` object lives in a C struct, so compiled code passes it as one pointer. Its methods
are compiled when first called, and stay callable as plain Python on the same memory.
"""

from decisim.native.agents import (
    Agents,
    as_agent,
    as_agents,
    field_of,
    kind_example,
    kind_mask,
    word_of,
)
from decisim.native.answers import as_reals, number_from, one_number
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
    address_of,
    as_float,
    bytes_at,
    changing,
    copy_numbers,
    prefetch,
    prefetch_at,
    raw_fields,
    raw_reals,
    read_only,
    real_at,
    scale_down,
    state_at,
    word_at,
)
from decisim.native.state import State, state_class
from decisim.native.table import Binding

__all__ = [
    "Agents",
    "Binding",
    "Compiled",
    "Shared",
    "State",
    "address_of",
    "as_agent",
    "as_agents",
    "as_float",
    "as_reals",
    "bytes_at",
    "changing",
    "copy_numbers",
    "explained",
    "field_of",
    "kernel",
    "kind_example",
    "kind_mask",
    "modular",
    "must_use",
    "number_from",
    "offered",
    "one_number",
    "optional",
    "outlined",
    "prefetch",
    "prefetch_at",
    "python_only",
    "raw_fields",
    "raw_reals",
    "read_only",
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
    "word_of",
]
