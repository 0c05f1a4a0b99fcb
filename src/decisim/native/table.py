"""Fills an object's virtual table with machine code or, for debugging, with calls to Python."""

import ctypes
import inspect
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from numba.core import errors
from numba.core.compiler_lock import global_compiler_lock

from decisim.errors import CompileError, InputError
from decisim.native import faults
from decisim.native.callbacks import Hook
from decisim.native.compiler import compile_clock, compiled_for
from decisim.native.layout import annotated_classes, opaque_kind, virtuals
from decisim.native.state import State
from decisim.native.struct_type import StructType
from decisim.native.users.crosscheck import cross_checked


@dataclass(frozen=True)
class Binding:
    """What the interfaces in virtual signatures stand for in one run."""

    state: type[State] = State
    interpreted: bool = False
    known: dict[type, StructType] = field(default_factory=dict)
    step: Callable[[], int] = int  # gives the run's current step, for messages


def fill_table(instance: Any, binding: Binding) -> list[int]:
    """The address of each virtual method of `instance`, or 0 for one that it leaves out."""
    kind, interface = instance._numba_type_, instance._interface
    if replaced := vars(instance).keys() & virtuals(interface).keys():
        raise InputError(f"`{min(replaced)}` cannot be assigned in `setup`. Write it as a method.")
    if instance.generic and kind.ours:
        return _compiled_table(kind, interface, State, ())
    known = tuple(binding.known.items())
    is_users = not (kind.ours and all(each.ours for _, each in known))
    if binding.interpreted:
        callbacks = vars(instance)["_callbacks"] = [
            _hook(interface, function, binding.state).callback(weakref.ref(instance), is_users)
            if _is_used(type(instance), interface, function)
            else None
            for function in virtuals(interface).values()
        ]
        return [ctypes.cast(call or 0, ctypes.c_void_p).value or 0 for call in callbacks]
    table = _compiled_table(kind, interface, binding.state, known)
    if not is_users:
        return table
    hooks = [_hook(interface, function, binding.state) for function in virtuals(interface).values()]
    key = f"{kind} {binding.state._numba_type_} {[str(each) for _, each in known]}"
    return cross_checked(instance, key, hooks, table, binding.step)


_hook = cache(Hook)


def _is_used(cls: type, interface: type, function: Any) -> bool:
    hook = getattr(function, "_decisim_hook", None)
    return hook is None or getattr(cls, hook) is not getattr(interface, hook)


@cache
def _compiled_table(
    kind: StructType, interface: Any, state: type[State], known: tuple[Any, ...]
) -> list[int]:
    def address(name: str, function: Any) -> int:
        changes = name in interface._changing_hooks
        concrete = dict(known) | {State: (state if changes else state._read_only)._numba_type_}
        classes, result = annotated_classes(function)
        passed = (concrete.get(cls) or opaque_kind(cls) for cls in classes)
        arguments = (kind if changes else kind.read_only, *passed)
        body = kind.methods[name].body
        code = body.function.__code__
        if code.co_argcount != len(arguments):
            wanted = f"`{name}` must take ({', '.join(inspect.signature(function).parameters)})."
            raise CompileError(faults.at_line(code.co_filename, code.co_firstlineno, wanted))
        try:
            compiled = compiled_for(body, arguments, opaque_kind(result))
        except errors.NumbaError as error:  # Our code, on a model that lacks what it expects.
            raise faults.compile_error(error, code.co_filename, code.co_firstlineno) from error
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))

    with compile_clock.running(), global_compiler_lock:
        return [
            address(name, function) if _is_used(kind.owner, interface, function) else 0
            for name, function in virtuals(interface).items()
        ]
