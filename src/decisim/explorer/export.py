"""The study file that repeats what was watched."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from decisim.catalog.composition import Composition
from decisim.catalog.plain import plain
from decisim.catalog.user_files import REFERENCE
from decisim.explorer.labels import value_text
from decisim.explorer.scenario import Scenario

_STEPS, _RUNS = 1000, 10


def study_file(scenario: Scenario, step: int) -> tuple[str, str]:
    """A study whose run 0 is `scenario` up to `step`, and a note on any shifts that it leaves out.

    At step 0 there is nothing to repeat, so the study runs on past the last shift.
    """
    steps = step or max(scenario.shifts, default=0) + _STEPS
    study = {
        "world": _with_full_path(scenario.offer.name),
        "mechanisms": list(dict.fromkeys(map(_in_study, scenario.compositions()))),
        "steps": steps,
        "runs": _RUNS,
        "seed": scenario.seed,
        "set": _in_toml(scenario.starting_model().given()),
        "shifts": {str(at): _in_toml(each) for at, each in scenario.shifts.items() if at < steps},
    }
    note = f"The study ends at step {steps:,}, so it leaves out the changes from that step on."
    text = tomli_w.dumps({key: value for key, value in study.items() if value != {}})
    return text, note if max(scenario.shifts, default=0) >= steps else ""


def _with_full_path(name: str) -> str:
    """`file.py:name` with the file's whole path, since a browser may save a study anywhere."""
    reference = REFERENCE.fullmatch(name)
    if not reference or "=" in reference["file"]:
        return name
    return Path(reference["file"]).expanduser().resolve().as_posix() + name[reference.end("file") :]


def _in_study(composition: Composition) -> str:
    groups = composition.groups
    firsts = {group.kind: group for group in reversed(groups) if group.kind}
    return "+".join(
        (f"{group.kind}=" if group.kind and firsts[group.kind] is group else "")
        + _with_full_path(group.label)
        + (f"*{group.count}" if group.count else "")
        for group in groups
    )


def _in_toml(values: Mapping[str, Any]) -> dict[str, Any]:
    def written(value: Any) -> Any:
        if isinstance(value, Path):
            return value.expanduser().resolve().as_posix()
        return value_text(value) if isinstance(value, tuple | None) else plain(value)

    return {key: written(value) for key, value in values.items()}
