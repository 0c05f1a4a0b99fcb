"""Decorators that tell the compiler how to treat a function. None changes what it computes."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def marks(function: object) -> frozenset[str]:
    found: frozenset[str] = getattr(function, "_decisim_marks", frozenset())
    return found


def mark(function: F, name: str) -> F:
    function.__dict__["_decisim_marks"] = marks(function) | {name}
    return function


def unchecked(function: F) -> F:
    """Leave out the checks on indices and on division by zero. Only for proven hot loops."""
    return mark(function, "unchecked")


def outlined(function: F) -> F:
    """Keep a rare or large function out of its callers, where everything else is inlined."""
    return mark(function, "outlined")


def takes_lists(function: F) -> F:
    """Count references in a function of ours, so that it may take, make or return a list."""
    return mark(function, "takes_lists")


def must_use(function: F) -> F:
    """It is a mistake to call this function and drop its result."""
    return mark(function, "must_use")


def python_only(function: F) -> F:
    """Mark a method that is never compiled, and so may use any library. Overrides inherit this.

    Args:
        function: The method.
    """
    return mark(function, "python_only")


def virtual(function: F) -> F:
    """Code that knows only the interface calls this method through a pointer.

    Its annotations fix the signature: `int`, `float`, `bool`, `complex`, `None`, `State` and
    `Compiled` classes. Its result may also be a named tuple of `int` and `float`.
    """
    return mark(function, "virtual")


def optional(hook: str) -> Callable[[F], F]:
    """A virtual method that is skipped, giving zero, unless a subclass overrides `hook`."""

    def decorate(function: F) -> F:
        function.__dict__["_decisim_hook"] = hook
        return virtual(function)

    return decorate


def offered(function: F) -> F:
    """An optional hook whose name a subclass may also use for a number or a parameter."""
    return mark(function, "offered")
