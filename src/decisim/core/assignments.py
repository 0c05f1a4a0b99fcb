"""Reads from a model's code what it may assign. It goes by names, and so errs towards yes."""

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

from decisim.core.model import Model
from decisim.core.needs import world_of
from decisim.core.shared import has_shared_arrays
from decisim.native.digest import nested_code
from decisim.native.frozen import Frozen, names_in
from decisim.native.struct_type import Method, StructType, part_in


def are_steps_independent(model: Model) -> bool:
    """Whether no step can change anything but its own agent's state."""
    if model.binding.interpreted or model.defines("fertile") or has_shared_arrays(model):
        return False
    return not _assigns_numbers(model._numba_type_)


@lru_cache(maxsize=256)
def _assigns_numbers(model: StructType) -> bool:
    numbers = {name for struct in _with_parts(model) for name in struct.numbers}
    return any(not numbers.isdisjoint(_assigned_in(code)) for code in _reached(model, "live"))


def changes_layers(model: Model) -> bool:
    """Whether the `aggregate` of a built model's world may change a layer."""
    world = world_of(model)
    return world.defines("aggregate") and bool(world.layers()) and _sets_levels(world._numba_type_)


@lru_cache(maxsize=256)
def _sets_levels(world: StructType) -> bool:
    return any("set_level" in names_in(code) for code in _reached(world, "aggregate"))


def _reached(model: StructType, hook: str) -> list[CodeType]:
    structs, reached = _with_parts(model), [model.methods[hook].body]
    for function in reached:
        names = names_in(function.function.__code__)
        methods = [s.methods[name] for s in structs for name in names if name in s.methods]
        bodies = [body for each in methods for body in _bodies(each)]
        reached += [
            each for each in dict.fromkeys(bodies + function.callees) if each not in reached
        ]
    return [function.function.__code__ for function in reached]


@lru_cache(maxsize=256)
def counted_constants(model: StructType) -> list[str]:
    """The fields that may be named in a call of `count_near`, and that only `start` assigns."""
    reached = [
        body
        for struct in _with_parts(model)
        for name, method in struct.methods.items()
        for body in _bodies(method)
        if not (struct is model and name == "start") and _is_authors(body)
    ]
    for function in reached:
        reached += [each for each in dict.fromkeys(function.callees) if each not in reached]
    codes = [function.function.__code__ for function in reached]
    if any({"start", "begin", "setattr"} & set(names_in(code)) for code in codes):
        return []
    counting = (each for c in codes if "count_near" in names_in(c) for each in nested_code(c))
    texts = {text for code in counting for text in code.co_consts if isinstance(text, str)}
    return sorted(texts.difference(*map(_assigned_in, codes)))


def _is_authors(body: Frozen) -> bool:
    """Events and measures are reached through closures of ours."""
    is_machinery = body.function.__module__.startswith(("decisim.core.", "decisim.spaces."))
    return not (is_machinery and body.ours) or bool(body.closure)


def _with_parts(model: StructType) -> list[StructType]:
    structs = [model]
    for struct in structs:
        parts = (part_in(field.kind) for field in struct.fields.values())
        structs += {part for part in parts if part} - set(structs)
    return structs


def _bodies(method: Method) -> list[Frozen]:
    return [method.body, *dict(method.variants).values()]


def _assigned_in(code: CodeType) -> Iterator[str]:
    steps = (step for each in nested_code(code) for step in dis.get_instructions(each))
    return (step.argval for step in steps if step.opname == "STORE_ATTR")
