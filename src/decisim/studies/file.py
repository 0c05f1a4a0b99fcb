"""Reads a study's TOML file."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from decisim.errors import InputError
from decisim.studies.schema import StudyFile

MAX_BYTES = 10_000_000
# A table with one of these is meant as a range, even if it is misspelt.
_BOUNDS = {"low", "high", "min", "max", "from", "to"}
_NAMES_A_FILE = re.compile(r"\.[a-z]\w*($|[:,*])", re.IGNORECASE)
_SLASHES = " Write paths with / instead of \\."


def read_study(path: Path) -> dict[str, Any]:
    """The arguments of `Study`."""
    try:
        return _arguments(_parsed(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parsed(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read it: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"It is over {MAX_BYTES:,} bytes, which is too large for a study.")
    lines = re.split(r"\r\n?|\n", content.decode(json.detect_encoding(content), "replace"))
    try:
        return dict(_portable(tomllib.loads("\n".join(lines))))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        # In quotes, a space or a sign that only looks right shows itself.
        at = re.search(r"at line (\d+)", str(error))
        line = lines[int(at[1]) - 1 if at else -1]
        hint = _SLASHES if "\\" in line else ""
        raise InputError(f"It is not valid TOML: {error}: {line[:80]!r}.{hint}") from None


def _portable(value: Any) -> Any:
    """Paths from Windows work anywhere, and only comments may be in a local code page."""
    if isinstance(value, dict):
        return {_portable(key): _portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    if not isinstance(value, str):
        return value
    if "\N{REPLACEMENT CHARACTER}" in value:
        raise InputError(f"{value!r} is not Unicode text. Save the file as UTF-8.")
    if not _NAMES_A_FILE.search(value):
        return value
    if re.search(r"[\b\t\n\f\r]", value):  # TOML took the \t of "maps\terrain.tif" for a tab.
        raise InputError(f"The backslash in {value!r} is read as an escape.{_SLASHES}")
    return value.replace("\\", "/")


def _arguments(found: dict[str, Any]) -> dict[str, Any]:
    study = StudyFile.read(found)
    shifts = {int(step): _flat(changes) for step, changes in study.shifts.items()}
    if len(shifts) < len(study.shifts):
        raise InputError("A step is given twice in `shifts`. Give it once.")
    return found | {"set": _flat(study.set), "vary": _flat(study.vary), "shifts": shifts}


def _flat(section: Mapping[str, Any]) -> dict[str, Any]:
    """TOML reads `uct.horizon` without quotes as a table within a table."""
    flat: dict[str, Any] = {}
    for key, value in section.items():
        dotted = isinstance(value, dict) and value and "." not in key and not _BOUNDS & set(value)
        items = {f"{key}.{name}": item for name, item in value.items()} if dotted else {key: value}
        if twice := set(items) & set(flat):
            raise InputError(f"{twice.pop()} is given twice. Give it once.")
        flat |= {name: _with_none(item) for name, item in items.items()}
    return flat


def _with_none(value: Any) -> Any:
    """TOML has no word for nothing."""
    if isinstance(value, list):
        return [_with_none(item) for item in value]
    return None if isinstance(value, str) and value.lower() == "none" else value
