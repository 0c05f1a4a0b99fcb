"""What is recorded about a set of runs: settings for people, and an identity for resuming."""

import functools
import importlib
import platform
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from decisim.batch.fingerprint import Fingerprints, package_digest
from decisim.batch.job import Job
from decisim.catalog.plain import plain
from decisim.core.mechanism import Mechanism
from decisim.core.model import Model
from decisim.errors import RunError

_VARIED = "varied"
# Setting a model up takes time, and a few are enough to notice that its data have changed.
_MODELS_SET_UP = 8


@functools.cache
def versions() -> dict[str, str]:
    names = "decisim", "numpy", "numba", "scipy", "polars"
    libraries = {name: importlib.import_module(name).__version__ for name in names}
    return libraries | {"python": platform.python_version()}


def setting_key(mechanism: Mechanism, setting: str) -> str:
    return f"{mechanism.name}.{setting}"


def _values(mechanism: Mechanism) -> dict[str, Any]:
    return mechanism.settings() | mechanism.spreads()


def _firsts(cells: Sequence[Job]) -> list[Job]:
    """The first cell of each mechanism."""
    firsts: dict[str, Job] = {}
    for cell in cells:
        firsts.setdefault(cell.composition.label, cell)
    return list(firsts.values())


def settings_of(cells: Sequence[Job]) -> dict[str, Any]:
    """The full settings that the cells share. Those that vary are in the tables."""
    first = cells[0]
    mechanisms = {
        cell.composition.label: [
            {
                "name": member.mechanism.name,
                "count": member.count,
                "settings": {
                    name: value
                    for name, value in _values(member.mechanism).items()
                    if setting_key(member.mechanism, name) not in cell.varied
                },
            }
            for member in cell.composition.groups
        ]
        for cell in _firsts(cells)
    }
    fixed = {k: value for k, value in first.model.settings().items() if k not in first.varied}
    shared = {"world": first.model.name, "set": fixed, "steps": first.steps, "shifts": first.shifts}
    rest = {"mechanisms": mechanisms, "recording": vars(first.recording), "versions": versions()}
    return dict(plain(shared | rest))


class Identity:
    """The facts that, with a run's key, determine its results. A digest starts with `#`.

    Two sets of runs may share a folder if they agree on every fact that both have.
    """

    def __init__(self, cells: Sequence[Job], seed: int) -> None:
        self.reached = Fingerprints()
        first = cells[0]
        facts: dict[str, Any] = {"the model": first.model.name, "steps": first.steps, "seed": seed}
        facts |= {f"record_{name}": every for name, every in vars(first.recording).items()}
        facts |= {"the list of shifts": sorted(self._shifts(first))}
        for name, value in first.model.settings().items():
            facts[f"`{name}`"] = _VARIED if name in first.varied else value
        facts[f"the code of {first.model.name}"] = type(first.model)
        for cell in _firsts(cells):
            facts |= self._mechanism_facts(cell)
        for cell in cells:
            facts |= self._varied_objects(cell)
        self.facts = {name: self._shown(value) for name, value in facts.items()}
        for cell in list({id(cell.model): cell for cell in cells}.values())[:_MODELS_SET_UP]:
            own = cell.model.settings()
            where = "".join(f", {k}={cell.varied[k]}" for k in sorted(cell.varied) if k in own)
            data = _arrays(cell.model.prepare(seed))
            self.facts[f"the data that {cell.model.name} sets up{where}"] = self.reached.of(data)
        self.facts["decisim itself"] = f"#{package_digest()}"
        self._stamps = self._stamps_now()

    def _shown(self, value: Any) -> str:
        simple = value is None or isinstance(value, bool | int | float | str)
        return str(value) if simple else self.reached.of(value)

    def _shifts(self, cell: Job) -> Iterator[tuple[int, str, str]]:
        for step, changes in cell.shifts.items():
            for name in changes:
                yield step, name, self._shown(cell.model.replace(changes).settings()[name])

    def _mechanism_facts(self, cell: Job) -> Iterator[tuple[str, Any]]:
        for group, member in zip(cell.composition.names(), cell.composition.groups, strict=True):
            who = (
                group if group == cell.composition.label else f"{group} in {cell.composition.label}"
            )
            yield f"the code of {who}", type(member.mechanism)
            for name, value in _values(member.mechanism).items():
                varied = setting_key(member.mechanism, name) in cell.varied
                yield (
                    f"`{name}` of {who}",
                    _VARIED if varied else _spelled(member.mechanism, name, value),
                )

    def _varied_objects(self, cell: Job) -> Iterator[tuple[str, Any]]:
        """Files, rules and functions, whose labels do not say what they hold."""
        values = cell.model.settings() | {
            setting_key(member.mechanism, name): _spelled(member.mechanism, name, value)
            for member in cell.composition.groups
            for name, value in _values(member.mechanism).items()
        }
        for key, label in cell.varied.items():
            if isinstance(label, str):
                yield f"the content of {key}={label}", values[key]

    def _stamps_now(self) -> dict[Path, tuple[int, int] | None]:
        found = {path: path.stat() if path.exists() else None for path in self.reached.files}
        return {
            path: status and (status.st_size, status.st_mtime_ns) for path, status in found.items()
        }

    def verify(self) -> None:
        """Each run reads its files anew, so they must not change under way."""
        for path, stamp in self._stamps_now().items():
            if stamp != self._stamps[path]:
                raise RunError(
                    f"{path} changed while the runs were under way. Those saved before are kept. "
                    "Restore the file and repeat the command, or give another folder."
                )


def _spelled(mechanism: Mechanism, name: str, value: Any) -> Any:
    return str(value) if name in mechanism.spreads() else value


def _arrays(model: Model) -> dict[str, Any]:
    """Whatever `setup` read from files, roughly: processors may differ in the last digits."""
    found = vars(model) | {name: layer.capacities() for name, layer in model.layers().items()}
    numbers = {
        name: np.asarray(value)
        for name, value in sorted(found.items())
        if isinstance(value, np.ndarray | int | float) and name[0] != "_"
    }
    with np.errstate(over="ignore"):
        return {n: v.astype(np.float32) for n, v in numbers.items() if v.dtype.kind in "biuf"}
