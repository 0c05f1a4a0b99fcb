"""The text of `decisim list`."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

_NARROWEST = 30


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> str:
    """The last column wraps."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)][:-1]
    lines = []
    for *cells, last in (header, *rows):
        start = "".join(cell.ljust(size + 2) for cell, size in zip(cells, widths, strict=True))
        wrapped = textwrap.wrap(last, max(_NARROWEST, width - len(start)), break_on_hyphens=False)
        lines.append((start + f"\n{' ' * len(start)}".join(wrapped)).rstrip())
    return "\n".join(lines)


def _in_blocks(header: Sequence[str], rows: Sequence[Sequence[str]], width: int) -> list[str]:
    """Columns that do not fit go on in another table, beside the first column again."""
    sizes = [max(map(len, column)) + 2 for column in zip(header, *rows, strict=True)]
    blocks = [[0]]
    for index in range(1, len(header)):
        if blocks[-1][1:] and sum(sizes[each] for each in (*blocks[-1], index)) - 2 > width:
            blocks.append([0])
        blocks[-1].append(index)
    tables = ([[row[index] for index in block] for row in (header, *rows)] for block in blocks)
    return [_table(first, rest, width) for first, *rest in tables]


def overview(everything: Mapping[str, Sequence[Mapping[str, Any]]], width: int) -> str:
    models, mechanisms = everything["models"], everything["mechanisms"]
    names = [model["name"] for model in models]
    agents = {"world": "many", "model": "one"}
    pairs = [
        [each["name"], *("yes" if name in each["runs_with"] else "-" for name in names)]
        for each in mechanisms
    ]
    model_rows = [[each["name"], agents[each["kind"]], each["about"]] for each in models]
    return "\n\n".join(
        [
            _table(["MODEL", "AGENTS", ""], model_rows, width),
            _table(["MECHANISM", ""], [[m["name"], m["about"]] for m in mechanisms], width),
            *_in_blocks(["RUNS ON", *names], pairs, width),
            "`decisim list NAME` shows its settings, and the reason for each pair that cannot run.",
        ]
    )


def details(entry: Mapping[str, Any], width: int) -> str:
    is_mechanism = entry["kind"] == "mechanism"
    settings = [
        [each["name"], _typed(each["default"]), each["limits"], each["about"]]
        for each in entry["settings"]
    ]
    header = ["SETTING" if is_mechanism else "PARAMETER", "DEFAULT", "LIMITS", ""]
    partners = ", ".join(entry["runs_with"]) or "nothing built in"
    notes = [f"Runs {'on' if is_mechanism else 'with'}: {partners}.", *entry["refusals"].values()]
    if measures := entry.get("measures"):
        notes.insert(0, f"Measures: {', '.join(measures)}.")
    kinds = [[each["name"], each["about"]] for each in entry.get("kinds", ())]
    if kinds:
        notes.insert(0, f"Give one kind its own mechanism as in -m {kinds[-1][0]}=uct.")
        for each in entry["kinds"]:
            if more := [name for name in each["runs_with"] if name not in entry["runs_with"]]:
                notes.insert(1, f"{each['name']} alone also runs with: {', '.join(more)}.")
    return "\n\n".join(
        [
            textwrap.fill(f"{entry['name']}: {entry['about']}", width),
            _table(header, settings, width),
            *([_table(["KIND", ""], kinds, width)] if kinds else []),
            "\n".join(textwrap.fill(note, width, subsequent_indent="  ") for note in notes),
        ]
    )


def _typed(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_typed, value))
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)
