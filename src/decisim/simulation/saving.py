"""Saves a live run, so that its mechanisms can act or go on in another process.

The file is a NumPy `.npz` archive of plain arrays, with a JSON manifest. Loading runs no code from
it, and imports only built-in models and mechanisms.
"""

import enum
import json
import os
import pkgutil
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import decisim
from decisim.catalog import builtin
from decisim.catalog.composition import Composition, CompositionLike, GroupSpec, as_composition
from decisim.catalog.names import ModelLike, as_model
from decisim.catalog.plain import plain
from decisim.core.fields import Integer, Real
from decisim.core.mechanism import Mechanism
from decisim.core.model import Model
from decisim.core.snapshot import Snapshot
from decisim.core.spread import Spread
from decisim.errors import DecisimError, InputError
from decisim.files import atomic_write
from decisim.simulation.format1 import upgraded
from decisim.simulation.simulation import Simulation

FORMAT, VERSION = "decisim-learner", 2
# What a cut or altered archive raises, and then what a wrong manifest does.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError, tokenize.TokenError),
    *(ValueError, LookupError, TypeError, AttributeError, SyntaxError, OverflowError),
)
_TABLES = {"model": builtin.MODELS, "mechanism": builtin.MECHANISMS}


def save_learner(simulation: Simulation, path: str | os.PathLike[str]) -> Path:
    """Write all that a run needs to continue, whatever its mechanisms.

    Args:
        simulation: The run. It is left as it is.
        path: The file to write. An earlier one stays until the new one is complete.
    """
    if not isinstance(simulation, Simulation):
        raise InputError(
            "save_learner needs a ds.Simulation, such as ds.Simulation('mccall', 'aco')."
        )
    model, composition = simulation.model, simulation.composition
    arrays: dict[str, Any] = {}
    numbers, assigned = {}, []
    for section, snapshot in simulation.snapshots().items():
        assigned += [f"{section}/{key}" for key in sorted(snapshot.assigned)]
        for key, value in snapshot.values.items():
            if isinstance(value, np.ndarray) and value.dtype != object:
                arrays[f"{section}/{key}"] = np.asarray(value)
            elif _is_json(value):
                numbers[f"{section}/{key}"] = plain(value)
            else:
                raise InputError(
                    f"`{key.rpartition('.')[2]}` holds a {type(value).__name__} that cannot be "
                    "stored as plain data. Keep that memory in arrays, or pickle the run."
                )
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "decisim": decisim.__version__,
        "seed": model._seed,
        "label": composition.label,
        "options": dict(zip(("explain", "count_visits"), simulation._options[1:], strict=True)),
        "model": _described(model, "model"),
        "groups": [
            {"label": group.label, "count": group.count, "kind": group.kind}
            | _described(group.mechanism, "mechanism")
            for group in composition.groups
        ],
        "spaces": _spaces(model),
        "numbers": numbers,
        "assigned": assigned,
    }
    manifest["options"]["debug"] = model.binding.interpreted  # type: ignore[index]
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), dtype=np.uint8)
    try:
        with atomic_write(Path(path)) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **arrays)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return Path(path)


def load_learner(
    path: str | os.PathLike[str],
    *,
    model: ModelLike | None = None,
    mechanism: CompositionLike | None = None,
) -> Simulation:
    """The saved run, at the step where it stopped.

    Args:
        path: A file from `save_learner`.
        model: Needed if the model is not built in. Its parameters replace the saved ones, as in a
            shift.
        mechanism: Needed if the mechanism, or one in a mixed population, is not built in.
    """
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
            arrays = {key: saved[key] for key in saved.files}
        manifest = json.loads(arrays.pop("manifest").tobytes())
        if (manifest["format"], manifest["version"]) == (FORMAT, 1):
            manifest, arrays = upgraded(manifest, arrays)
        elif (manifest["format"], manifest["version"]) != (FORMAT, VERSION):
            raise InputError(
                f"{path} has version {manifest['version']} of the format, and this decisim reads "
                f"up to version {VERSION}. Load it with decisim {manifest['decisim']}."
            )
        return _resumed(manifest, arrays, model, mechanism)
    except DecisimError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a saved learner: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def _is_json(value: Any, sequences: tuple[type, ...] = (list,)) -> bool:
    if type(value) is dict:
        return all(
            isinstance(key, str) and _is_json(item, sequences) for key, item in value.items()
        )
    if isinstance(value, sequences):
        return all(_is_json(item, sequences) for item in value)  # type: ignore[attr-defined]
    is_plain = isinstance(value, int | float | str | np.number | np.bool_ | None)
    return is_plain and not isinstance(value, enum.Enum)


def _described(item: Model | Mechanism, kind: str) -> dict[str, Any]:
    """Settings that are code or other objects are only named, and must be given again."""
    table = _TABLES[kind]
    found: dict[str, Any] = {"name": item.name, "settings": {}, "rules": {}, "objects": []}
    for key, value in item.given().items():
        if isinstance(value, Path | Spread):
            found["settings"][key] = str(value.resolve() if isinstance(value, Path) else value)
        elif _is_json(value, (list, tuple)):
            found["settings"][key] = plain(value)
        elif isinstance(value, Mechanism) and (rule := _described(value, "mechanism"))["built_in"]:
            found["rules"][key] = rule
        else:
            found["objects"].append(key)
    is_ours = item.name in table and pkgutil.resolve_name(table[item.name]) is type(item)
    return found | {"built_in": is_ours and not found["objects"]}


def _rebuilt(saved: Mapping[str, Any], kind: str, given: Any = None) -> Any:
    """The saved model or mechanism, with its class and its objects taken from `given`."""
    if given is None and not (saved["built_in"] and saved["name"] in _TABLES[kind]):
        raise InputError(
            f"The {kind} {saved['name']} is not built in, or has a setting that is not, and "
            f"loading runs no code. Pass it: load_learner(path, {kind}=...)."
        )
    if given is None:
        given = pkgutil.resolve_name(_TABLES[kind][saved["name"]])()
    if kind == "mechanism" and given.name != saved["name"]:
        raise InputError(f"This file holds {saved['name']}, not {given.name}.")
    if missing := set(saved["objects"]) - given.given().keys():
        raise InputError(f"The file does not hold `{min(missing)}` of {given.name}. Set it again.")
    # A file may have moved since.
    objects = {
        k: v for k, v in given.given().items() if k in saved["objects"] or isinstance(v, Path)
    }
    rules = {key: _rebuilt(rule, "mechanism") for key, rule in saved["rules"].items()}
    return type(given)(**saved["settings"] | rules | objects)


def _limits(field: Integer | Real) -> list[Any]:
    return [] if field == Real() else list(vars(field).values())


def _spaces(model: Model) -> list[Any]:
    found = []
    for kind in model._kind_models():
        fields = {name: _limits(field) for name, field in kind.space.fields.items()}
        found += [plain(list(fields.items())), plain(kind.labels()), int(kind.observations)]
    return found


def _resumed(
    manifest: Mapping[str, Any], arrays: Mapping[str, Any], model: Any, mechanism: Any
) -> Simulation:
    given = None if model is None else as_model(model)
    world, groups = _rebuilt(manifest["model"], "model", given), manifest["groups"]
    passed = (
        [None] * len(groups)
        if mechanism is None
        else [
            group.mechanism
            for group in as_composition(mechanism).resolved(world.prepare(manifest["seed"])).groups
        ]
    )
    if len(passed) != len(groups):
        raise InputError(f"This file holds {manifest['label']}. Give a mechanism for each group.")
    specs = tuple(
        GroupSpec(
            saved["label"], _rebuilt(saved, "mechanism", each), saved["count"], saved.get("kind")
        )
        for saved, each in zip(groups, passed, strict=True)
    )
    changes = {
        key: value
        for key, value in (given.given() if given else {}).items()
        if key not in manifest["model"]["objects"] and value != world.settings()[key]
    }
    if (
        _spaces(world.replace(world.fixed_over([]) | changes).prepare(manifest["seed"]))
        != manifest["spaces"]
    ):
        raise InputError(f"{world.name} has other states or actions than the learner was saved in.")
    options: Any = {
        name: bool(manifest["options"][name]) for name in ("explain", "count_visits", "debug")
    }
    simulation = Simulation(
        world, Composition(manifest["label"], specs), seed=manifest["seed"], **options
    )

    snapshots = simulation.snapshots()
    fresh = snapshots["run"].values
    snapshots = {section: Snapshot() for section in snapshots}
    for path, value in {**manifest["numbers"], **arrays}.items():
        section, _, key = path.partition("/")
        snapshots[section].values[key] = value
        if path in manifest["assigned"]:
            snapshots[section].assigned.add(key)
    if not simulation.model.replayable:  # An outside simulator's state is lost: start new episodes.
        snapshots["run"].values |= {
            k: v for k, v in fresh.items() if k.startswith(("agents.", "current_"))
        }
    simulation._restore(snapshots)
    _check_population(simulation)
    if changes:
        simulation.shift(changes)
    return simulation


def _check_population(simulation: Simulation) -> None:
    """The loop trusts these numbers as indices."""
    loop, model = simulation._loop, simulation.model
    crowd = loop.crowd
    agents, rows = crowd.agents[: crowd.count], len(crowd.agents)
    fits = (
        0 <= crowd.count == sum(group.count for group in loop.groups) <= rows == len(crowd.actions)
        and crowd.states.shape == (rows, model.state_words)
        and ((agents["group"] >= 0) & (agents["group"] < len(loop.groups))).all()
        and loop.is_consistent()
    )
    for index, group in enumerate(loop.groups):
        used = agents["slot"][agents["group"] == index]
        slots = np.concatenate([used, group.free_slots[: group.free_count]])
        fits = fits and (
            not any(
                map(group.model.space.fault, crowd.states[: crowd.count][agents["group"] == index])
            )
            and 0 <= group.free_count == group.slots_used - group.count
            and group.slots_used <= len(group.free_slots) <= len(group.traits)
            and group.traits.shape[1] == len(group.spreads)
            and np.array_equal(np.sort(slots), np.arange(group.slots_used))
        )
    if not fits:
        raise ValueError("its agents do not add up")
