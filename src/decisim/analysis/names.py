"""The names of columns, as tables hold them and as people read them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

# What a thinned series keeps of the steps between two rows.
INTERVAL_STATISTICS = ("mean", "min", "max")
_FOLDERS = re.compile(r"^.*[/\\](?=[^/\\]+\.[A-Za-z]\w*(:|$))")  # not the 1/ of 1/2


def interval_column(statistic: str, series: str) -> str:
    return f"interval_{statistic}_{series}"


def usable(name: str) -> str:
    """Polars reads `*` and `^…$` as patterns for many columns, so such a name gets a suffix."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return f"{name}_recorded" if is_pattern else name


def spoken(column: str) -> str:
    """`carrying_capacity` as an axis says it."""
    words = in_sentence(column)
    return words if "." in words else words[:1].upper() + words[1:]


def in_sentence(column: str) -> str:
    """`carrying_capacity` as a sentence says it, and `carrying_capacity.wolf` likewise."""
    words = column.replace("own_", "mean drawn ", 1) if column.startswith("own_") else column
    if part := re.fullmatch(r"([\w ]+)\.([A-Za-z][\w-]*)", words):
        return f"{part[1].replace('_', ' ')} of {part[2]}"
    return words if "." in words else words.replace("_", " ")


def listed(items: Sequence[str], most: int = 6) -> str:
    """`a, b and c`, or the first few and how many more there are."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def describe(point: Mapping[str, Any], between: str = ", ", short: bool = False) -> str:
    return between.join(f"{key} = {value_text(value, short)}" for key, value in point.items())


def value_text(value: Any, short: bool = False) -> str:
    """A parameter's value. The short form rounds a number, and drops the folders of a path."""
    if isinstance(value, float):
        return f"{value:.4g}" if short else f"{value:.15g}"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return _FOLDERS.sub("", str(value)) if short else str(value)
