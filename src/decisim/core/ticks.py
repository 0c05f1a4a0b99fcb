"""What a world declares about time: its turns, its events and its measures."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from decisim.core.chance import Chance
from decisim.errors import InputError, unknown
from decisim.native import number_from, takes_lists
from decisim.native.markers import marks

Mode = Literal["simultaneous", "sequential", "synchronous"]


@dataclass(frozen=True)
class Turns:
    """How a world's agents take turns. Assign one in its class or in `setup`, under any name.

    Args:
        mode: "simultaneous": all choose, and then each steps. "sequential": each chooses and steps
            in its turn. "synchronous": all choose, and each steps on the others' old states.
        by_kind: Whether all of one kind step before the next, in the order that they are listed.
    """

    mode: Mode = "simultaneous"
    by_kind: bool = False

    def __post_init__(self) -> None:
        if self.mode not in get_args(Mode):
            raise unknown("mode of turns", str(self.mode), get_args(Mode))


@dataclass(frozen=True)
class Scheduled:
    """A method that is called at tick `first`, and then `every` so many, unless that is 0."""

    role: Literal["event", "measure", "stop"]
    first: int
    every: int
    in_python: bool = False


def is_due(tick: int, first: int, every: int) -> bool:
    return tick == first or (every > 0 and tick > first and (tick - first) % every == 0)


def _marking(method: Any, schedule: Scheduled, arguments: Sequence[str]) -> Callable[..., Any]:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        if len(inspect.signature(function).parameters) != len(arguments):
            raise InputError(f"`{function.__name__}` must take ({', '.join(arguments)}).")
        vars(function)["_decisim_schedule"] = schedule
        return takes_lists(function)

    if not (method is None or inspect.isfunction(method)):
        raise InputError(f"Give @ds.{schedule.role} its options by name, as in every={method!r}.")
    return decorate(method) if method else decorate


def _ticks(name: str, value: int | None, least: int) -> int:
    if value is not None and not (isinstance(value, int) and least <= value < 2**62):
        raise InputError(f"`{name}` must be a whole number of ticks, {least} or more, not {value}.")
    return value or 0


def event(
    method: Any = None, /, *, at: int | None = None, every: int | None = None
) -> Callable[..., Any]:
    """Mark a method `(self, chance)` of a world, to be called at the start of each tick.

    Args:
        method: The method, if no options are given.
        at: The only tick, or with `every` the first. At 0 it follows the founders' `start`.
        every: Ticks between calls.
    """
    period = _ticks("every", 1 if at is None and every is None else every, 1)
    first = period if at is None else _ticks("at", at, 0)
    return _marking(method, Scheduled("event", first, period), ("self", "chance"))


def measure(method: Any = None, /, *, every: int | None = 1) -> Callable[..., Any]:
    """Mark a method `(self)` of a world whose number becomes a series, and a metric at the end.

    Args:
        method: The method, if no options are given.
        every: Ticks between its values. If none, it is taken only at the end.
    """
    period = _ticks("every", every, 1)
    return _marking(method, Scheduled("measure", 0 if period else -1, period), ("self",))


def stop_when(method: Any) -> Callable[..., Any]:
    """Mark a method `(self)` of a world. A run ends after the first tick at which it is true.

    Args:
        method: The method.
    """
    return _marking(method, Scheduled("stop", 1, 1), ("self",))


def schedules_of(cls: type) -> dict[str, Scheduled]:
    """By name, in the order of their definition. An override keeps the schedule of its base."""
    found: dict[str, Scheduled] = {}
    for base in reversed(cls.__mro__):
        for name, member in vars(base).items():
            if schedule := getattr(member, "_decisim_schedule", None) or found.get(name):
                in_python = "python_only" in marks(member) or found.get(name, schedule).in_python
                found[name] = replace(schedule, in_python=in_python)
    if names := [n for n, each in found.items() if each.in_python and each.role == "event"]:
        raise InputError(f"The event `{names[0]}` cannot be plain Python, since planners run it.")
    return {name: each for name, each in found.items() if callable(getattr(cls, name))}


def all_events(cls: type, schedules: Mapping[str, Scheduled]) -> Callable[[Any, Chance], None]:
    """One function that calls the events that are due."""

    def none(world: Any, chance: Chance) -> None:
        pass

    def chained(earlier: Any, method: Any, first: int, every: int) -> Any:
        def events(world: Any, chance: Chance) -> None:
            earlier(world, chance)
            if is_due(int(world.sim_clock.now), first, every):
                method(world, chance)

        return events

    found = none
    for name, each in schedules.items():
        if each.role == "event":
            found = chained(found, getattr(cls, name), each.first, each.every)
    return found


def all_measures(cls: type, schedules: Mapping[str, Scheduled]) -> Callable[[Any, int], float]:
    """One function that takes a compiled measure, by its place among all that are not events."""

    def none(world: Any, number: int) -> float:
        return 0.0

    def chained(earlier: Any, method: Any, own_number: int) -> Any:
        def measures(world: Any, number: int) -> float:
            if number == own_number:
                return float(number_from(method(world), method))
            return float(earlier(world, number))

        return measures

    found = none
    for number, (name, each) in enumerate(measures_in(schedules).items()):
        if not each.in_python:
            found = chained(found, getattr(cls, name), number)
    return found


def measures_in(schedules: Mapping[str, Scheduled]) -> dict[str, Scheduled]:
    return {name: each for name, each in schedules.items() if each.role != "event"}
