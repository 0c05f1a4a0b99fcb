"""Fills an object's virtual table with machine code or, for debugging, with calls to Python."""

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
from decisim.native.callbacks import Hook, fail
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
        binding = Binding()
    table = _table(kind, interface, binding.state, tuple(binding.known.items()))
    if binding.interpreted:
        return [table.interpreted(instance, name) for name in virtuals(interface)]
    return [table.entry(instance, name, binding.step) for name in virtuals(interface)]


class _Table:
    """The virtual methods of one struct type, for one model."""

    def __init__(
        self, kind: StructType, interface: Any, state: type[State], known: tuple[Any, ...]
    ) -> None:
        self._kind, self._interface, self._state, self._known = kind, interface, state, dict(known)
        self._is_users = not (kind.ours and all(each.ours for _, each in known))
        self._key = f"{kind} {state._numba_type_} {[str(each) for _, each in known]}"
        self._unused = {n for n, each in virtuals(interface).items() if not self._is_used(each)}
        self._addresses: dict[str, int] = {}

    def _is_used(self, function: Any) -> bool:
        if (hook := getattr(function, "_decisim_hook", None)) is None:
            return True
        return getattr(self._kind.owner, hook, None) is not getattr(self._interface, hook, None)

    def _hook(self, name: str) -> Hook:
        return _hook(self._interface, virtuals(self._interface)[name], self._state)

    def interpreted(self, instance: Any, name: str) -> int:
        if name in self._unused:
            return 0
        hook = self._hook(name)
        return hook.address_of(hook.callback(weakref.ref(instance), self._is_users), instance)

    def entry(self, instance: Any, name: str, step: Callable[[], int], now: bool = False) -> int:
        if name in self._unused:
            return 0
        if name not in self._addresses:
            if not now and (instance._compiles_lazily or name[0] == "_"):
                return self._stub(instance, name, step)
            with compile_clock.running(), global_compiler_lock:
                self._addresses[name] = self._compile(name)
        if not self._is_users or name.endswith("_all"):  # Its parts have been checked one by one.
            return self._addresses[name]
        return cross_checked(instance, self._key, self._hook(name), self._addresses[name], step)

    def _stub(self, instance: Any, name: str, step: Callable[[], int]) -> int:
        """A function that compiles the method, and puts it in its own place."""
        hook, owner = self._hook(name), weakref.ref(instance)

        def call(*values: Any) -> int:
            try:
                address = self.entry(owner(), name, step, now=True)
            except BaseException as error:
                return fail(error)
            setattr(vars(owner())["_memory"], f"_call_{name}", address)
            return int(hook.c_type(address)(*values))

        return hook.address_of(call, instance)

    def _compile(self, name: str) -> int:
        kind, state, function = self._kind, self._state, virtuals(self._interface)[name]
        changes = name in self._interface._changing_hooks
        concrete = self._known | {State: (state if changes else state._read_only)._numba_type_}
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


_hook, _table = cache(Hook), cache(_Table)
