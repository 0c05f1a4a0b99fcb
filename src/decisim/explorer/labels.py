"""Values and mechanisms as they would be typed on the command line."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from decisim.catalog.composition import Composition, as_composition
from decisim.catalog.text import read_assignments, split_outside_brackets
from decisim.errors import InputError

_NAME_AND_SETTINGS = re.compile(r"(.*?)(?::\s*([\w-]+\s*=.*))?", re.DOTALL)
_FILE = re.compile(r"[^+=(]*?\.py:")


def value_text(value: Any) -> str:
    if isinstance(value, tuple):
        return ",".join(map(value_text, value))
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def shortened(labels: Sequence[str]) -> list[str]:
    """Labels without their files' names, unless only those tell two of them apart."""
    short = [_FILE.sub("", label) for label in labels]
    return short if len(set(short)) == len(set(labels)) else list(labels)


def relabelled(label: str, changes: Mapping[str, Any]) -> str:
    """`uct:width=10` with other settings."""
    if not changes:
        return label
    match = _NAME_AND_SETTINGS.fullmatch(label)
    assert match
    typed = read_assignments(split_outside_brackets(match[2], ",")) if match[2] else {}
    items = [f"{key}={value_text(value)}" for key, value in (typed | dict(changes)).items()]
    return f"{match[1]}:{','.join(items)}"


def with_settings(label: str, settings: Mapping[str, Any]) -> Composition:
    """One mechanism with these settings. Its label gains only the plain values that differ."""
    before = as_composition(label).groups[0].mechanism.settings()
    changes = {
        key: value
        for key, value in settings.items()
        if isinstance(value, int | float | str | None) and value != before.get(key)
    }
    return as_composition(relabelled(label, changes))


def with_agents(label: str, agents: int) -> Composition:
    """A mix with this many agents in all, in as nearly the same shares as leaves no group empty."""
    groups = as_composition(label).groups
    if agents < len(groups):
        raise InputError(f"{label} needs at least {len(groups)} agents, one for each group.")
    given = np.array([group.count for group in groups])
    exact = agents * given / given.sum()
    counts = np.maximum(1, exact.astype(int) - len(groups))
    while counts.sum() < agents:
        counts[np.argmax(exact - counts)] += 1
    return as_composition("+".join(f"{g.label}*{n}" for g, n in zip(groups, counts, strict=True)))
