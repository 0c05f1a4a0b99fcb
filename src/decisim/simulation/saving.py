"""Saves a learner with its run, so that it can act or go on learning in another process.

The file is a NumPy `.npz` archive of plain arrays, with a JSON manifest. Loading runs no code from
it, and imports only built-in models and mechanisms.
"""

import json
import os
import pkgutil
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import decisim
from decisim.catalog import builtin
from decisim.catalog.composition import Composition, GroupSpec
from decisim.catalog.names import MechanismLike, ModelLike, as_mechanism, as_model
from decisim.catalog.plain import plain
from decisim.core.mechanism import Mechanism
from decisim.core.model import Model, changed_numbers
from decisim.errors import DecisimError, InputError
from decisim.files import atomic_write
from decisim.mechanisms.learners.learner import Learner
from decisim.native import Compiled
from decisim.simulation.simulation import Simulation

FORMAT, VERSION = "decisim-learner", 1
# What a cut or altered archive raises, and then what a wrong manifest does.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError, tokenize.TokenError),
    *(ValueError, LookupError, TypeError, AttributeError, SyntaxError),
)

Place = tuple[str, Any, str]  # a key in the file, and the object and attribute that it fills


def save_learner(simulation: Simulation, path: str | os.PathLike[str]) -> Path:
    """Write the learner of `simulation`, and all that the run needs to continue."""
    mechanisms = simulation.mechanisms if isinstance(simulation, Simulation) else []
    if not (len(mechanisms) == 1 and isinstance(mechanisms[0], Learner)):
        raise InputError(
            "save_learner needs a ds.Simulation with one learner, such as "
            "ds.Simulation('mccall', 'aco')."
        )
    model, member = simulation.model, simulation.composition.groups[0]
    values = {key: getattr(owner, name) for key, owner, name in _places(simulation)}
    arrays = {key: value for key, value in values.items() if isinstance(value, np.ndarray)}
    if simulation.is_world:
        pages = zip(*simulation.history._pages, strict=True)
        arrays |= {f"history.{index}": np.concatenate(each) for index, each in enumerate(pages)}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "decisim": decisim.__version__,
        "seed": model._seed,
        "label": member.label,
        "model": _described(model, builtin.MODELS),
        "mechanism": _described(member.mechanism, builtin.MECHANISMS),
        "spaces": _spaces(model),
        "numbers": {key: value for key, value in values.items() if key not in arrays},
        "changed": changed_numbers(model, model._initial),
    }
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), dtype=np.uint8)
    return _write(Path(path), arrays)


def _write(path: Path, arrays: Mapping[str, Any]) -> Path:
    try:
        with atomic_write(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **arrays)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def load_learner(
    path: str | os.PathLike[str],
    *,
    model: ModelLike | None = None,
    mechanism: MechanismLike | None = None,
) -> Simulation:
    """The saved run, at the step where it stopped. Its learner is `mechanisms[0]`.

    Give `model` or `mechanism` if it is not built in. Parameters set on `model` replace the saved
    ones, as in a shift.
    """
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
            arrays = {key: saved[key] for key in saved.files}
        manifest = json.loads(arrays["manifest"].tobytes())
        if (manifest["format"], manifest["version"]) != (FORMAT, VERSION):
            raise InputError(
                f"{path} has version {manifest['version']} of the format, and this decisim reads "
                f"version {VERSION}. Load it with decisim {manifest['decisim']}."
            )
        return _resumed(manifest, arrays, model, mechanism)
    except DecisimError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a saved learner: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def _described(item: Model | Mechanism, table: Mapping[str, str]) -> dict[str, Any]:
    given = {k: v.resolve() if isinstance(v, Path) else v for k, v in item.given().items()}
    built_in = item.name in table and pkgutil.resolve_name(table[item.name]) is type(item)
    return {"name": item.name, "built_in": built_in, "settings": plain(given)}


def _spaces(model: Model) -> list[Any]:
    return [repr(model.space.fields), plain(model.labels()), int(model.observations)]


def _named(kind: str, saved: Mapping[str, Any], given: Any, table: Mapping[str, str]) -> Any:
    if given is None and not (saved["built_in"] and saved["name"] in table):
        raise InputError(
            f"The {kind} {saved['name']} is not built in, and loading runs no code. "
            f"Pass it: load_learner(path, {kind}=...)."
        )
    return saved["name"] if given is None else given


def _resumed(
    manifest: Mapping[str, Any], arrays: Mapping[str, Any], model: Any, mechanism: Any
) -> Simulation:
    world = as_model(_named("model", manifest["model"], model, builtin.MODELS))
    mechanism = as_mechanism(
        _named("mechanism", manifest["mechanism"], mechanism, builtin.MECHANISMS)
    )
    if mechanism.name != manifest["mechanism"]["name"] or not isinstance(mechanism, Learner):
        raise InputError(f"This file holds {manifest['mechanism']['name']}, not {mechanism.name}.")
    changes = world.given()
    mechanism = type(mechanism)(**manifest["mechanism"]["settings"])
    composition = Composition(manifest["label"], (GroupSpec(manifest["label"], mechanism),))
    world = type(world)(**manifest["model"]["settings"] | changes)
    simulation = Simulation(world, composition, seed=manifest["seed"])
    if _spaces(simulation.model) != manifest["spaces"]:
        raise InputError(f"{world.name} has other states or actions than the learner was saved in.")

    values = {**manifest["numbers"], **arrays}
    for key, owner, name in _places(simulation):
        setattr(owner, name, _fitted(key, values[key], getattr(owner, name)))
    for name in simulation.model._initial.keys() - Model._header() - changes.keys():
        if name in manifest["changed"]:
            setattr(simulation.model, name, manifest["changed"][name])
    if simulation.is_world:
        page = simulation.history._pages[0]
        page[:] = [_fitted("history", arrays[f"history.{i}"], old) for i, old in enumerate(page)]
    _check_population(simulation)
    if changes:
        simulation.shift({})
    return simulation


def _places(simulation: Simulation) -> Iterator[Place]:
    """All that a run changes. Random streams need no place: they follow from seed and step."""
    loop, model = simulation._loop, simulation.model
    owners = [
        ("loop", loop, "step agent_steps next_id first last episodes returns"),
        ("group", loop.groups[0], "count reward slots_used free_count free_slots traits limits"),
        ("lens", model.lens, "now"),
    ]
    if model.replayable:  # An outside simulator's state is lost, so its episodes start anew.
        owners += [("loop", loop, "lives"), ("crowd", loop.crowd, "count states actions agents")]
    for key, owner, names in owners:
        yield from ((f"{key}.{name}", owner, name) for name in names.split())
    for key, layer in model.layers().items():
        yield f"layer.{key}", _Levels(layer), "base"
    yield from _fields("learner", simulation.mechanisms[0], set())


class _Levels:
    """A layer's levels without its capacities, which come from the model."""

    def __init__(self, layer: Any) -> None:
        self._cells: NDArray[Any] = layer.cells

    @property
    def base(self) -> NDArray[np.float64]:
        return self._cells["base"]

    @base.setter
    def base(self, values: NDArray[np.float64]) -> None:
        self._cells["base"] = values


def _fields(key: str, part: Compiled, seen: set[int]) -> Iterator[Place]:
    """Every number and array that compiled code sees in a part, and in its parts."""
    seen.add(id(part))
    for name in part._numba_type_.fields:
        value = None if name[0] == "_" else getattr(part, name)
        if isinstance(value, int | float | np.ndarray):
            yield f"{key}.{name}", part, name
        for index, inner in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(inner, Compiled) and not (isinstance(inner, Model) or id(inner) in seen):
                yield from _fields(f"{key}.{name}{index or ''}", inner, seen)


def _fitted(key: str, saved: Any, fresh: Any) -> Any:
    """`saved` with the type of `fresh`."""
    if not isinstance(fresh, np.ndarray):
        return saved
    if (saved.ndim, saved.dtype.names) != (fresh.ndim, fresh.dtype.names):
        raise ValueError(f"{key} has the wrong layout")
    if saved.shape == fresh.shape and fresh.flags.writeable:
        fresh[...] = saved  # In place, since two parts may share the array.
        return fresh
    return saved.astype(fresh.dtype)


def _check_population(simulation: Simulation) -> None:
    """The loop trusts these numbers as indices."""
    loop, model = simulation._loop, simulation.model
    crowd, group = loop.crowd, loop.groups[0]
    agents, rows = crowd.agents[: crowd.count], len(crowd.agents)
    slots = np.concatenate([agents["slot"], group.free_slots[: group.free_count]])
    fits = (
        0 <= crowd.count == group.count <= rows == len(crowd.actions)
        and crowd.states.shape == (rows, len(model.space.fields))
        and 0 <= group.free_count == group.slots_used - group.count
        and group.slots_used <= len(group.free_slots) <= len(group.traits)
        and group.traits.shape[1] == len(group.limits) == len(group.spreads)
        and np.array_equal(np.sort(slots), np.arange(group.slots_used))
        and not agents["group"].any()
        and not any(map(model.space.fault, crowd.states[: crowd.count]))
        and (loop.first == 0 if simulation.is_world else 0 <= loop.last <= crowd.count > 0)
        and (simulation.is_world or len(loop.lives) >= rows)
    )
    if not fits:
        raise ValueError("its agents do not add up")
