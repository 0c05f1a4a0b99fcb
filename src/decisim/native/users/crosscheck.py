"""Compares the first calls of newly compiled hooks with plain Python.

Each such call is first made as plain Python, and undone. The compiled call that follows is the real
one, so the check changes no result, and no rounding builds up between the two. A hook that has
passed is noted in the compile cache, and is from then on called directly.
"""

import contextlib
import io
import sys
import threading
import time
import traceback
import types
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from decisim.errors import CompileError
from decisim.native import cache, faults
from decisim.native.callbacks import OK, Access, Hook, fail, raising_on_overflow, running
from decisim.native.compiler import compile_clock
from decisim.native.frozen import freeze
from decisim.native.origin import PACKAGE, is_library
from decisim.native.state import State
from decisim.native.users import rounding
from decisim.native.users.journal import GaveUp, Journal, differences

_CALLS = 300
# Processor time for each hook, and for those that make a step or a decision.
_SECONDS, _MAIN_SECONDS = 0.008, 0.04
_THOROUGH = 10  # times as much, for `check`
_MAIN_HOOKS = ("live", "transition", "decide", "_sim_follow_rule", "_sim_carry_out", "_sim_live")
_NATIVE = f"{PACKAGE}native"
_LOCK = threading.RLock()


@dataclass
class _Verdict:
    key: str
    seconds: float
    calls: int = _CALLS
    has_passed: bool = False  # one call or more
    problem: str | None = None

    @property
    def is_open(self) -> bool:
        return self.calls > 0 and self.seconds > 0


_verdicts: dict[str, _Verdict] = {}


class _Checking(threading.local):
    is_thorough = False


_checking = _Checking()


def cross_checked(
    instance: Any, key: str, hook: Hook, address: int, step: Callable[[], int]
) -> int:
    """`address`, or that of a check in its place if the hook has not passed one yet."""
    verdict = _verdict(f"{key} {hook.name}", hook.name in _MAIN_HOOKS)
    if verdict.problem:
        raise CompileError(verdict.problem)
    if not verdict.is_open:
        return address
    return hook.address_of(_Check(instance, hook, address, verdict, step), instance)


@contextlib.contextmanager
def thoroughly() -> Iterator[None]:
    """Check what is built inside for longer, whether or not it has passed before."""
    _checking.is_thorough = True
    try:
        yield
    finally:
        _checking.is_thorough = False


def _verdict(key: str, is_main: bool) -> _Verdict:
    if _checking.is_thorough:
        return _Verdict(
            key, _THOROUGH * (_MAIN_SECONDS if is_main else _SECONDS), _THOROUGH * _CALLS
        )
    if key not in _verdicts:
        seconds = 0 if cache.read(key) else _MAIN_SECONDS if is_main else _SECONDS
        _verdicts.setdefault(key, _Verdict(key, seconds))
    return _verdicts[key]


class _Check:
    def __init__(
        self, instance: Any, hook: Hook, address: int, verdict: _Verdict, step: Callable[[], int]
    ) -> None:
        self._instance, self._hook, self._verdict = weakref.ref(instance), hook, verdict
        self._address, self._compiled, self._step = address, hook.c_type(address), step

    def __call__(self, *values: Any) -> int:
        if running.is_compared:  # One checked hook has called another.
            return int(self._compiled(*values))
        try:
            with _LOCK, compile_clock.running():
                if self._verdict.problem:
                    raise CompileError(self._verdict.problem)
                if self._verdict.is_open:
                    return self._timed(values)
            setattr(vars(self._instance())["_memory"], f"_call_{self._hook.name}", self._address)
            return int(self._compiled(*values))
        except BaseException as error:
            return fail(error)

    def _timed(self, values: Sequence[Any]) -> int:
        verdict, running.is_compared = self._verdict, True
        began = time.thread_time()
        try:
            status, is_conclusive = self._compare(values, began + verdict.seconds)
        finally:
            running.is_compared = False
        verdict.calls -= is_conclusive
        verdict.has_passed |= is_conclusive
        verdict.seconds -= time.thread_time() - began
        if not verdict.is_open and verdict.has_passed:
            cache.write(verdict.key, b"passed")
        return status

    def _compare(self, values: Sequence[Any], deadline: float) -> tuple[int, bool]:
        """Make the call. Returns its status, and whether plain Python could vouch for it."""
        hook, instance, out = self._hook, self._instance(), values[0]
        arguments = dict(zip(hook.parameters, hook.arguments(values[3:]), strict=True))
        given = ", ".join(f"{name}={v}" for name, v in arguments.items() if _is_shown(name, v))
        roots = [(n, v) for n, v in arguments.items() if not isinstance(v, int | float)]
        roots.insert(sum(isinstance(v, State) for _, v in roots), ("self", instance))
        try:
            journal = Journal(roots, hook.access is Access.WRITE, deadline)
        except GaveUp:
            return int(self._compiled(*values)), False
        watch, raised, result = _Watch(deadline), None, ()
        try:
            with journal, _quietly(), watch, np.errstate(all="ignore"), raising_on_overflow():
                result = hook.call(instance, list(arguments.values()))
        except (GaveUp, Exception) as error:
            raised = error
        finally:
            plain = journal.values()
            journal.restore()
        with rounding.first_inexact() as inexact:
            status = int(self._compiled(*values))
        # A stand-in for a large array may itself be the cause of such an error.
        is_ours = isinstance(raised, TypeError | AttributeError) and not journal.is_complete
        if status != OK or isinstance(raised, GaveUp) or is_ours:
            return status, False
        answer, compiled = [slot.value for slot in hook.slots(out)], journal.values()
        if raised:
            problem = f"only plain Python raises {type(raised).__name__} ({raised})"
        elif difference := self._difference(journal, (answer, compiled), (result, plain)):
            problem = "{} is {} when compiled, but {} in plain Python".format(*difference)
        else:
            return status, True
        if _is_outdated(journal.types):
            return status, False
        if inexact and (not journal.is_complete or self._is_rounding(journal, values, answer)):
            return status, False
        self._verdict.problem = self._message(watch.place(raised), given, problem)
        raise CompileError(self._verdict.problem)

    def _difference(self, journal: Journal, first: Any, second: Any) -> Any:
        found = list(journal.differences(first[1], second[1]))
        in_state = [each for each in found if each[0].startswith(("state.", "parent.", "child."))]
        results = zip(self._hook.results, first[0], second[0], strict=True)
        for name, *pair in results:
            in_state += differences(name, *map(np.asarray, pair))
        return next(iter(in_state + found), None)

    def _is_rounding(self, journal: Journal, values: Sequence[Any], answer: list[Any]) -> bool:
        """Whether the compiled outcome itself turns on the last digits of an inexact result."""
        real, slots = journal.values(), self._hook.slots(values[0])
        try:
            for nudge in rounding.nudges():
                journal.restore()
                with _quietly(), rounding.nudged(nudge):
                    failed = self._compiled(*values) != OK
                other = [slot.value for slot in slots], journal.values()
                if failed or self._difference(journal, (answer, real), other):
                    return True
            return False
        finally:
            faults.pending.place = None
            journal.restore(real)
            for slot, number in zip(slots, answer, strict=True):
                slot.value = number

    def _message(self, place: tuple[str, int] | None, given: str, problem: str) -> str:
        text = (
            f"at step {self._step()}{f', with {given}' if given else ''}, {problem}. Write this "
            "another way, or set `interpreted = True` on the model, and please report it."
        )
        return (
            faults.at_line(*place, text) if place else f"{type(self._instance()).__name__}: {text}"
        )


def _is_outdated(structs: list[Any]) -> bool:
    """Whether a global has changed since compilation, as another run's `setup` may do."""
    bodies = (method.body for struct in structs for method in struct.methods.values())
    return any(freeze(body.function).digest != body.digest for body in bodies)


def _is_shown(name: str, value: Any) -> bool:
    return isinstance(value, State) or name in ("action", "agent")


class _Watch:
    """Ends plain Python at a deadline, and notes the first function of the user's that it ran."""

    def __init__(self, deadline: float) -> None:
        self._deadline, self._events = deadline, 0
        self._code: types.CodeType | None = None

    def __enter__(self) -> None:
        self._outer = sys.gettrace()
        sys.settrace(self._trace)

    def __exit__(self, *_: object) -> None:
        sys.settrace(self._outer)

    def _trace(self, frame: types.FrameType, event: str, _argument: Any) -> Any:
        if event == "call":
            file = frame.f_code.co_filename
            if not is_library(file):
                self._code = self._code or frame.f_code
            elif not file.startswith(PACKAGE) or file.startswith(
                _NATIVE
            ):  # It may have to clean up.
                return None
        self._events += 1
        if self._events % 1024 == 0 and time.thread_time() > self._deadline:
            raise GaveUp
        return self._trace

    def place(self, error: BaseException | None) -> tuple[str, int] | None:
        frames = traceback.extract_tb(error.__traceback__) if error else []
        lines = [(f.filename, f.lineno or 0) for f in frames if not is_library(f.filename)]
        code = self._code
        return lines[-1] if lines else code and (code.co_filename, code.co_firstlineno)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Drop what this thread prints, since the real call prints it again."""
    thread, real = threading.get_ident(), sys.stdout

    class Others(io.TextIOBase):
        def write(self, text: str) -> int:
            return len(text) if threading.get_ident() == thread else real.write(text)

    with contextlib.redirect_stdout(Others()):
        yield
