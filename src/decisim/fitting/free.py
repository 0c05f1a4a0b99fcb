"""The parameters and settings that a fit may change, and their ranges."""

import dataclasses
import math
import typing
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic.fields import FieldInfo

from decisim.batch.provenance import setting_key
from decisim.catalog.composition import Composition
from decisim.core.model import Model
from decisim.errors import InputError, unknown

MAX_FREE = 20
_INSIDE = 1e-6  # how far within a limit that is itself not allowed
_WIDEST_LIMITS = 20  # Wider ones only guard the machine, and say nothing of the value.
FreeLike = str | Iterable[str] | Mapping[str, Sequence[float] | None]


@dataclass(frozen=True)
class Free:
    key: str
    low: float
    high: float
    start: float
    is_whole: bool = False
    is_given: bool = False  # whether the user gave its range

    @property
    def is_bounded(self) -> bool:
        return self.is_given or self.high - self.low <= _WIDEST_LIMITS

    @property
    def scale(self) -> float:
        """About how far it may have to move."""
        size = max(abs(self.start), 1.0 if self.start == 0 or self.is_whole else 0.0)
        return (self.high - self.low) / 2 if self.is_bounded else size

    def typed(self, value: float) -> float:
        within = float(min(max(value, self.low), self.high))
        return round(within) if self.is_whole else within


def read_free(given: FreeLike) -> dict[str, tuple[float, float] | None]:
    """From `KEY` or `KEY=LOW:HIGH` texts, or from a dict of ranges."""
    items: Iterable[tuple[str, Any]]
    if isinstance(given, Mapping):
        items = given.items()
    else:
        texts = (
            str(text).partition("=") for text in ([given] if isinstance(given, str) else given)
        )
        items = [(key, ends.split(":") if equals else None) for key, equals, ends in texts]
    found: dict[str, tuple[float, float] | None] = {}
    for typed, ends in items:
        owner, dot, name = typed.strip().rpartition(".")
        if (key := owner + dot + name.replace("-", "_")) in found:
            raise InputError(f"{key} is free twice. Give it once.")
        try:
            low, high = (0.0, 1.0) if ends is None else map(float, ends)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise InputError(f"The range of {key} needs numbers low < high, as in {key}=1:4.")
        found[key] = None if ends is None else (low, high)
    if len(found) > MAX_FREE:
        raise InputError(f"A fit may have {MAX_FREE} free parameters, not {len(found)}.")
    return found


def _declared(model: Model, composition: Composition) -> dict[str, tuple[FieldInfo, Any]]:
    values = model.settings()
    found = {name: (field, values[name]) for name, field in model.declared().items()}
    for each in (group.mechanism for group in composition.groups):
        for name, field in each.declared().items():
            found[setting_key(each, name)] = field, each.settings()[name]
    return found


def free_of_each(
    ranges: Mapping[str, tuple[float, float] | None],
    model: Model,
    compositions: Sequence[Composition],
) -> list[list[Free]]:
    """For each mechanism, the model's free parameters and its own free settings."""
    declared = [_declared(model, each) for each in compositions]
    known = {key for each in declared for key in each}
    for key in ranges.keys() - known:
        if meant := sorted(each for each in known if each.endswith(f".{key}")):
            raise InputError(f"{key} is a mechanism's setting. Write it as {meant[0]}.")
        raise unknown("free parameter", key, sorted(known))
    return [
        [_free(key, ranges[key], *own[key]) for key in ranges if key in own] for own in declared
    ]


def _free(key: str, ends: tuple[float, float] | None, field: FieldInfo, value: Any) -> Free:
    kinds = {field.annotation, *typing.get_args(field.annotation)}
    if not kinds & {int, float}:
        raise InputError(f"{key} is not a number, so it cannot be free. Fit each value apart.")
    is_whole, low, high = float not in kinds, -math.inf, math.inf
    for limit in field.metadata:
        inside = 1 if is_whole else _INSIDE
        low = max(low, getattr(limit, "ge", low), getattr(limit, "gt", -math.inf) + inside)
        high = min(high, getattr(limit, "le", high), getattr(limit, "lt", math.inf) - inside)
    if ends:
        if ends[0] < low - _INSIDE or ends[1] > high + _INSIDE:
            raise InputError(f"{key} can only be from {low:g} to {high:g}. Narrow its range.")
        low, high = max(low, ends[0]), min(high, ends[1])
    middle = (
        (low + high) / 2 if high - low <= _WIDEST_LIMITS or ends else max(low + 1, min(high - 1, 1))
    )
    is_inside = isinstance(value, int | float) and low < value < high
    return Free(key, low, high, float(value if is_inside else middle), is_whole, bool(ends))


def applied(
    values: Mapping[str, float], model: Model, composition: Composition
) -> tuple[Model, Composition]:
    own = {key: value for key, value in values.items() if key in model.settings()}
    groups = []
    for group in composition.groups:
        prefix = setting_key(group.mechanism, "")
        changes = {k.removeprefix(prefix): v for k, v in values.items() if k.startswith(prefix)}
        mechanism = group.mechanism.replace(changes) if changes else group.mechanism
        groups.append(dataclasses.replace(group, mechanism=mechanism))
    return model.replace(own) if own else model, Composition(composition.label, tuple(groups))
