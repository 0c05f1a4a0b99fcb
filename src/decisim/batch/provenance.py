"""What is recorded about a set of runs: settings for people, and an identity for resuming."""

import functools
import importlib
import platform
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from decisim.batch.job import Job
from decisim.catalog.plain import plain
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model
from decisim.core.presentation import Presentation
from decisim.errors import RunError
from decisim.maps.read import source_files
from decisim.native.digest import Digests, digest_of
from decisim.native.origin import PACKAGE, is_ours

_VARIED = "varied"
# Setting a model up takes time. A built-in one reads only the files that its parameters name.
_BUILT_INS_SET_UP = 8
_BOOKKEEPING = (
    "analysis",
    "catalog",
    "cli",
    "data",
    "explorer",
    "results",
    "storage",
    "studies",
    "views",
)


@functools.cache
def package_digest() -> str:
    """Of the parts of decisim that can change a run's numbers."""
    names = sorted(path.relative_to(PACKAGE).parts for path in Path(PACKAGE).glob("*/**/*.py"))
    files = [Path(PACKAGE, *name) for name in names if name[0] not in _BOOKKEEPING]
    return digest_of([path.read_text(encoding="utf-8") for path in files])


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
    rest["presentation"] = vars(Presentation.of(type(first.model)))
    return dict(plain(shared | rest))


class Identity:
    """The facts that, with a run's key, determine its results. A digest starts with `#`.

    Two sets of runs may share a folder if they agree on every fact that both have.
    """

    def __init__(self, cells: Sequence[Job], seed: int) -> None:
        self.reached = Digests()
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
        self.facts.update(_data_facts(cells, seed))
        for path in list(self.reached.paths):  # A raster may have its data in other files.
            if others := [file for file in source_files(path) if file != path]:
                digest = self.reached.of(others)
                self.facts[f"a file that belongs to {path.name} ({self.reached.of(path)})"] = (
                    f"#{digest}"
                )
        self.facts["decisim itself"] = f"#{package_digest()}"
        self._stamps = self._stamps_now()

    def _shown(self, value: Any) -> str:
        simple = value is None or isinstance(value, bool | int | float | str)
        return str(value) if simple else f"#{self.reached.of(value)}"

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


def _data_facts(cells: Sequence[Job], seed: int) -> Iterator[tuple[str, str]]:
    """Digests of all that `setup` stores, since it may have read any of it from a file."""
    digests, done = Digests(rough=True), set[int]()
    for cell in cells:
        own, is_built_in = cell.model.settings(), is_ours(type(cell.model))
        if id(cell.model) not in done and not (is_built_in and len(done) >= _BUILT_INS_SET_UP):
            done.add(id(cell.model))
            stages = [cell.model.prepare(seed)]
            for _, changes in sorted(cell.shifts.items()):
                stages.append(stages[-1].prepare_shift(changes))
            where = "".join(f", {k}={cell.varied[k]}" for k in sorted(cell.varied) if k in own)
            data: object = [_stored(model) for model in stages]
            yield f"the data that {cell.model.name} sets up{where}", f"#{digests.of(data)}"
        if not all(
            is_ours(type(g.mechanism)) or hasattr(g.mechanism, "source")
            for g in cell.composition.groups
        ):
            model = cell.composition.applied_to(cell.model).build(seed, cell.debug)
            resolved = cell.composition.resolved(model)
            groups = zip(
                resolved.groups, resolved.models(model), resolved.counts(model), strict=True
            )
            for index, (group, kind, count) in enumerate(groups):
                if is_ours(type(group.mechanism)) or hasattr(group.mechanism, "source"):
                    continue
                task = Task(kind, count, seed, index)
                where = "".join(
                    f", {k}={value}"
                    for k, value in sorted(cell.varied.items())
                    if value is not None
                )
                data = _stored(group.mechanism.suited_to(kind).prepare(task))
                who = resolved.names()[index]
                label = f"the data that {who} sets up in {cell.composition.label}{where}"
                yield label, f"#{digests.of(data)}"


def _stored(item: Model | Mechanism) -> list[tuple[str, Any]]:
    """Not which settings were typed, since a default may be given or left out."""
    stored, left_out = vars(item), {"_values", "_given", "_model", "rng"}
    return [(name, stored[name]) for name in sorted(stored.keys() - left_out)]
