"""Reads version 1 of saved learners, whose keys were paths of attributes."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

_RUN = {
    "loop.last": "last_actor",
    "loop.lives": "current_episodes",
    **{f"loop.{name}": name for name in ("step", "agent_steps", "next_id", "episodes", "returns")},
}
_HISTORY = "totals", "field_sums", "trait_sums", "indicators"
# A part was stored under the first path that led to it, so only the end of a path tells which.
_PARTS = {
    "pheromone": "memory.pheromone.",
    "belief": "memory.belief.",
    "sweeper": "sweeps.",
    "planner": "backup.",
    **{name: f"{name}." for name in ("legal", "values", "explorer", "memory", "backup", "society")},
}
_RENAMED = {
    "now": "step",
    "steps": "steps_in_generation",
    "walked_in": "last_used",
    "legal.lists": "actions",
    "values.entries": "table",
    "memory.columns": "aliases",
    "sweeps.rounds": "progress",
}


def upgraded(manifest: dict[str, Any], arrays: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The manifest and the arrays in version 2."""
    values: dict[str, Any] = {"run/recorder.visits": np.zeros((0, 0), dtype=np.int64)}
    for key, value in (manifest["numbers"] | arrays).items():
        values |= dict.fromkeys(_keys(key, manifest["mechanism"]["built_in"]), value)
        if key.startswith("layer."):
            values[f"model/{key.removeprefix('layer.')}.levels_less_regrowth"] = value
    changed = {f"model/own.{name}": value for name, value in manifest["changed"].items()}
    no_objects: dict[str, Any] = {"rules": {}, "objects": []}
    fields, *others = manifest["spaces"]
    found = re.findall(r"'(\w+)': \w+\((.*?)\)(?=, '|}$)", fields)
    limits = [
        [name, [float(n) for n in re.findall(r"[=(](-?[\d.]+)[,)]", f"{text},")]]
        for name, text in found
    ]
    return manifest | {
        "options": {"explain": False, "count_visits": False, "debug": False},
        "model": manifest["model"] | no_objects,
        "groups": [
            manifest["mechanism"] | no_objects | {"label": manifest["label"], "count": None}
        ],
        "spaces": [limits, *others],
        "numbers": changed,
        "assigned": list(changed),
    }, values


def _keys(key: str, is_built_in: bool) -> Iterator[str]:
    owner, *path, name = key.split(".")
    if key in _RUN:
        yield f"run/{_RUN[key]}"
    elif owner in ("group", "crowd"):
        yield f"run/{'group.0' if owner == 'group' else 'agents'}.{name}"
    elif owner == "lens":
        yield "model/sim_clock.now"
    elif owner == "history":
        yield f"history/{_HISTORY[int(name)]}"
    elif owner == "learner":
        prefix = ""
        for part in path:
            prefix = _PARTS.get(part, f"{prefix}own.{part}.")
        yield f"mechanism0/{prefix}{_RENAMED.get(prefix + name, name)}"
        if not is_built_in:  # The user's own code may have made or changed any of them.
            yield f"mechanism0/{prefix}own.{name}"
