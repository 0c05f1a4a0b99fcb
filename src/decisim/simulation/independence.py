"""Tells whether the order of a world's steps can matter."""

import dis
from functools import lru_cache

from decisim.core.model import Model
from decisim.core.shared import has_shared_arrays
from decisim.native.digest import nested_code
from decisim.native.frozen import Frozen, names_in
from decisim.native.struct_type import StructType, part_in


def are_steps_independent(model: Model) -> bool:
    """Whether no step can change anything but its own agent's state."""
    if model.binding.interpreted or model.defines("fertile") or has_shared_arrays(model):
        return False
    return not _assigns_numbers(model._numba_type_)


@lru_cache(maxsize=256)
def _assigns_numbers(model: StructType) -> bool:
    """It goes by names alone, and so errs towards yes."""
    structs = [model]
    for struct in structs:
        parts = (part_in(field.kind) for field in struct.fields.values())
        structs += {part for part in parts if part} - set(structs)
    numbers = {name for struct in structs for name in struct.numbers}
    reached: list[Frozen] = [model.methods["live"].body]
    for function in reached:
        code = function.function.__code__
        steps = (step for each in nested_code(code) for step in dis.get_instructions(each))
        if any(step.opname == "STORE_ATTR" and step.argval in numbers for step in steps):
            return True
        methods = [s.methods[name] for s in structs for name in names_in(code) if name in s.methods]
        bodies = [body for each in methods for body in (each.body, *dict(each.variants).values())]
        reached += [
            each for each in dict.fromkeys(bodies + function.callees) if each not in reached
        ]
    return False
