"""Errors that point into the user's file, from the compiler and from running machine code."""

import ctypes
import linecache
import re
import threading
import traceback
import types
from collections.abc import Callable
from pathlib import Path

import llvmlite.binding

from decisim.errors import CompileError, DecisimError, RunError
from decisim.native.origin import is_library

NOTE_LINE = "decisim_note_line"
READ_ONLY = (
    "this is read-only here. What steps change must be in `state`, a number on `self`, a ds.Layer "
    "or a ds.Shared array. Rules, `legal`, `appeal` and `observe` may only read those"
)
STATE_READ_ONLY = (
    "an agent's state is read-only here. Rules, measures, `legal`, `appeal` and `observe` only "
    "look; store what they need in `perceive` or `step`. A mechanism can try out a step with "
    "`model.copy(state, self.trial)`, and `self.trial = task.model.new_state()` in its `setup`"
)
NO_MEMORY = "a rule has no memory. To keep one, subclass ds.Mechanism and write `decide`"


def fixed(name: str) -> str:
    return (
        f"`{name}` cannot be assigned once a run has begun. To change a parameter, use a shift, "
        "as in `simulation.shift({...})`"
    )


def refusal(reason: str) -> str:
    """Marks a reason of ours, so that it can be found again in Numba's report."""
    return f"«{reason}»"


class _Pending(threading.local):
    place: tuple[str, int] | None = None
    error: BaseException | None = None


pending = _Pending()


@ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_int64)  # type: ignore[untyped-decorator]
def _note_line(file: bytes, line: int) -> None:
    """Each user function calls this as an error leaves it. The innermost comes first."""
    pending.place = pending.place or (file.decode(), line)


llvmlite.binding.add_symbol(NOTE_LINE, ctypes.cast(_note_line, ctypes.c_void_p).value)


def at_line(file: str, line: int, message: str) -> str:
    linecache.checkcache(file)
    source = linecache.getline(file, line).strip()
    return f"{file}:{line}: {message}" + (f"\n    {source}" if source else "")


class explained:
    """Turn any failure inside into a `RunError` that quotes the user's line.

    If the failure was noticed outside the user's code, `culprit` finds its function by the message.
    `better` may give an error to raise instead.
    """

    def __init__(
        self,
        culprit: Callable[[str], types.CodeType] | None = None,
        better: Callable[[], RunError | None] | None = None,
    ) -> None:
        self._culprit, self._better = culprit, better

    def __enter__(self) -> None:
        pending.place = pending.error = None

    def __exit__(self, _cls: object, raised: BaseException | None, _traceback: object) -> None:
        if not isinstance(raised, Exception | SystemExit):  # A model that exits has failed.
            return
        error = pending.error or raised
        is_explained = isinstance(error, DecisimError) and pending.place is None
        is_explained |= isinstance(error, CompileError | KeyboardInterrupt)
        found = error if is_explained else self._at_its_line(error)
        if isinstance(found, RunError) and self._better:
            found = self._better() or found
        raise found from None if is_explained else error

    def _at_its_line(self, error: BaseException) -> RunError:
        frames = traceback.extract_tb(error.__traceback__)
        places = [(f.filename, f.lineno or 0) for f in frames if not is_library(f.filename)]
        place = pending.place or (places[-1] if places else None)
        if place is None and self._culprit:
            code = self._culprit(str(error))
            place = code.co_filename, code.co_firstlineno
        is_write = isinstance(error, ValueError) and "read-only" in str(error)  # NumPy's
        message = f"{READ_ONLY}." if is_write else f"{type(error).__name__}: {error}"
        return RunError(at_line(*place, message) if place else message)


_CAUSES = re.compile(
    r"(No implementation of function .*? found for signature:\s+>>> .*?\n"
    r"|Untyped global name .*?\n|Unknown attribute .*?\n|Cannot unify .*?\n|NameError: .*?\n"
    r"|No conversion from .*?\n|Use of .*?\n)",
    re.DOTALL,
)
_PLACES = re.compile(r'File "(.+?)", line (\d+):')


def compile_error(error: Exception, file: str, first_line: int) -> CompileError:
    """The gist of one of Numba's long reports."""
    report = re.sub(r"\x1b\[\d+m", "", str(error)) + "\n"
    lines = [line for line in report.splitlines() if line and not line.startswith("Failed in")]
    match = _CAUSES.search(report)
    cause = " ".join((match.group() if match else lines[0]).split())
    cause = re.sub(r"_[0-9a-f]{24}\b", "", cause)  # The digests in type names.
    if ours := re.search("«(.*?)»", report):
        cause = ours[1]
    elif re.search(r"[gs]etitem\(\w*(Layer|Overlay)", cause):
        cause = "a layer has no [row, column]. Use its `level`, `take` and `set_level`"
    elif re.search(r"(setitem|fill)\(readonly", cause):
        cause = READ_ONLY
    elif "getiter with parameters (int64)" in report:
        cause = "a number cannot be looped over. Use `range`, or for agents `self.everyone()`"
    elif "'super'" in cause:
        cause = "`super()` cannot be compiled. Name the class, as in `Forage.step(self, ...)`"
    elif cause.startswith("Untyped global name"):
        cause = (
            cause.partition(":")[0]
            + ". Outside `setup`, use numbers, arrays, `math`, and what `setup` stored on `self`"
        )
    elif match := re.search(r">>> (.*)", cause):
        cause = f"compiled code has no {match.group(1)}"
    line = getattr(getattr(error, "loc", None), "line", None)
    if line is None or getattr(error, "loc").filename != file:  # noqa: B009
        line = next(
            (int(n) for path, n in _PLACES.findall(report) if Path(path).name == Path(file).name),
            first_line,
        )
    return CompileError(
        at_line(file, line, f"cannot compile this: {cause.rstrip('.')}.".replace("?.", "?"))
    )
