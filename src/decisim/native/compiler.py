"""From a frozen function to a Numba dispatcher."""

import contextlib
import functools
import threading
import time
import types
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numba.core import config, registry

from decisim.errors import CompileError, InputError
from decisim.native import faults
from decisim.native.cache import DiskCache
from decisim.native.digest import digest_of
from decisim.native.frozen import Frozen, Namespace, freeze
from decisim.native.markers import F, mark
from decisim.native.origin import is_ours
from decisim.native.passes import OurPipeline
from decisim.native.users.pipeline import UsersPipeline


class _CompileClock(threading.local):
    """How long this thread has spent compiling or loading code, to leave out of timings."""

    seconds = 0.0

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        origin = time.perf_counter() - self.seconds  # Nested uses are counted once.
        try:
            yield
        finally:
            self.seconds = time.perf_counter() - origin


compile_clock = _CompileClock()


class _Dispatcher(registry.CPUDispatcher):  # type: ignore[misc]
    frozen: Frozen

    def compile(self, signature: Any) -> Any:
        code = self.py_func.__code__
        if config.DISABLE_JIT:
            raise InputError(
                "decisim cannot run with NUMBA_DISABLE_JIT set. Unset it, and use --debug or "
                "debug=True to run your model as plain Python."
            )
        if self.frozen.is_unseeded:
            problem = (
                f"`{code.co_name}` uses a random generator of its own, so its runs could not be "
                "repeated. Draw from `chance`, or from `self.rng` inside `setup`."
            )
            raise CompileError(faults.at_line(code.co_filename, code.co_firstlineno, problem))
        try:
            with compile_clock.running():
                return super().compile(signature)
        except Exception as error:  # Numba fails in many ways on code that it does not expect.
            if self.frozen.ours or isinstance(error, InputError):
                raise
            raise faults.compile_error(error, code.co_filename, code.co_firstlineno) from None


_DISPATCHERS: dict[tuple[str, bool, str], _Dispatcher] = {}
_LOCK = threading.RLock()


def dispatcher(frozen: Frozen, *, from_python: bool = False, result: Any = None) -> Any:
    """The compiled form of `frozen`. Only a `from_python` one has the wrapper that Python calls.

    One whose `result` type is fixed is kept apart, since Numba tells versions by arguments alone.
    """
    with _LOCK:
        key = frozen.digest, from_python, str(result)
        if key not in _DISPATCHERS:
            _register(frozen, key)
        return _DISPATCHERS[key]


def _register(frozen: Frozen, key: tuple[str, bool, str]) -> None:
    from_python = key[1]
    digest, function = digest_of(key), frozen.function
    scope: dict[str, Any] = {"__name__": __name__}
    cells = tuple(types.CellType() for _ in frozen.closure)
    clone = types.FunctionType(function.__code__, scope, None, frozen.defaults, cells)
    clone.__kwdefaults__ = frozen.keyword_defaults or None
    # Symbols are named after the function, and two versions of one must never share a name.
    clone.__qualname__ = f"{function.__name__}_{digest}"
    # A recursive function is found by its address.
    is_inner = vars(clone)["_is_inner"] = not (
        from_python or key[2] != "None" or frozen.is_recursive
    )
    checked = "unchecked" not in frozen.marks
    options = {
        "nopython": True,
        "nogil": from_python,
        "no_cpython_wrapper": not from_python,
        "no_cfunc_wrapper": True,
        "forceinline": "outlined" not in frozen.marks,
        "boundscheck": checked,
        "error_model": "python" if checked else "numpy",
        # Ours never allocate, and so need no reference counts.
        "_nrt": not frozen.ours or "takes_lists" in frozen.marks,
    }
    trusted = frozen.ours or "modular" in frozen.marks
    pipeline = OurPipeline if trusted else UsersPipeline
    made = _DISPATCHERS[key] = _Dispatcher(clone, targetoptions=options, pipeline_class=pipeline)
    made.frozen, made._cache = frozen, DiskCache(digest, is_inner)
    scope.update({name: _thaw(value) for name, value in frozen.globals.items()})
    for cell, value in zip(cells, frozen.closure, strict=True):
        cell.cell_contents = _thaw(value)


def _thaw(value: Any) -> Any:
    if isinstance(value, Frozen):
        return dispatcher(value)
    if isinstance(value, Namespace):
        module = types.ModuleType(f"namespace_{id(value)}")
        vars(module).update({name: _thaw(item) for name, item in value.items()})
        return module
    return value


def compiled_for(frozen: Frozen, arguments: tuple[Any, ...], result: Any = None) -> Any:
    """Numba's record of `frozen` compiled for exactly these types."""
    made = dispatcher(frozen, result=result)
    if arguments not in made.overloads:
        made.compile(arguments if result is None else result(*arguments))
    return made.overloads[arguments]


def kernel(function: F) -> F:
    """Run a function or method compiled, and without the GIL, even when Python calls it."""

    def find() -> Any:
        return dispatcher(freeze(function), from_python=True)

    never_changes = is_ours(cast(Any, function)) and not function.__closure__
    compiled = functools.cache(find) if never_changes else find

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled()(*arguments)

    return cast(F, mark(call, "wrapper"))


def modular(function: F) -> F:
    """Its `np.uint64` arithmetic is meant to wrap around, as in a hash."""

    @functools.wraps(mark(function, "modular"))
    def call(*arguments: Any) -> Any:
        with np.errstate(over="ignore"):
            return function(*arguments)

    return cast(F, mark(call, "wrapper"))
