"""The errors that decisim raises on purpose. Each message names a cause and, if it can, a fix."""

import difflib
from collections.abc import Iterable


class DecisimError(Exception):
    """Base of every error below."""

    def _render_traceback_(self) -> list[str]:
        """In a notebook, show the message without our own stack."""
        return [f"{type(self).__name__}: {self}"]


class InputError(DecisimError, ValueError):
    """A name, value or file cannot be used. The command line exits with status 2."""


class CompileError(InputError):
    """A model or mechanism uses Python that cannot be compiled."""


class RunError(DecisimError, RuntimeError):
    """A run failed part-way. The command line exits with status 1."""


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    choices = f" Choose from: {', '.join(names)}." if names else " There are none."
    return InputError(f"Unknown {kind} '{name}'.{hint}{choices}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
