"""Describes models and mechanisms, and which runs on which, from the needs that they declare."""

import inspect
from typing import Any

from pydantic.fields import FieldInfo

from decisim.catalog import builtin
from decisim.catalog.composition import CompositionLike, as_composition
from decisim.catalog.names import as_mechanism, as_model
from decisim.catalog.plain import plain
from decisim.catalog.user_files import REFERENCE, load_object
from decisim.core import needs
from decisim.core.mechanism import Mechanism
from decisim.core.model import Model
from decisim.core.presentation import Presentation
from decisim.core.world import World
from decisim.errors import unknown

Entry = dict[str, Any]
_LIMITS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}


def refusal(mechanism: CompositionLike, model: Model) -> str | None:
    """Why `mechanism` cannot run on a prepared model, or None if it can."""
    return as_composition(mechanism).refusal(model)


def describe_all() -> dict[str, list[Entry]]:
    models = _prepared_models()
    return {
        "models": [_model_entry(name, model) for name, model in models.items()],
        "mechanisms": [_mechanism_entry(name, models) for name in builtin.MECHANISMS],
    }


def describe(name: str) -> Entry:
    """A built-in model or mechanism, or one in a file."""
    head, _, rest = name.strip().lower().replace("_", "-").partition(":")
    if reference := REFERENCE.fullmatch(name):
        found = load_object(reference["file"], reference["name"])
        is_model = issubclass(found if isinstance(found, type) else type(found), Model)
    elif head in builtin.MECHANISMS or head.endswith(".py"):
        is_model = False
    elif head in builtin.MODELS or (rest and head in builtin.MODEL_FAMILIES):
        is_model = True
    else:
        raise unknown("name", name, [*builtin.MODELS, *builtin.MECHANISMS])
    if is_model:
        return _model_entry(name, as_model(name).prepare())
    return _mechanism_entry(name, _prepared_models())


def _prepared_models() -> dict[str, Model]:
    return {name: as_model(name).prepare() for name in builtin.MODELS}


def _model_entry(name: str, model: Model) -> Entry:
    refusals = {each: refusal(each, model) for each in builtin.MECHANISMS}
    entry = _entry(name, "world" if isinstance(model, World) else "model", model, refusals)
    if not isinstance(model, World):
        return entry
    if kinds := needs.kinds_of(model):
        entry["kinds"] = [_kind_entry(each, kind, model) for each, kind in kinds.items()]
        if not model._declares("agents"):  # Each kind counts its own.
            entry["settings"] = [each for each in entry["settings"] if each["name"] != "agents"]
    if measures := [n for n, each in model._sim_schedules.items() if each.role == "measure"]:
        entry["measures"] = measures
    return entry


def _kind_entry(name: str, kind: Model, world: Model) -> Entry:
    suitable = [each for each in builtin.MECHANISMS if not refusal(f"{name}={each}", world)]
    return {"name": name, "about": _about(kind), "runs_with": suitable}


def _about(item: Model | Mechanism) -> str:
    return " ".join(inspect.cleandoc(type(item).__doc__ or "").partition("\n\n")[0].split())


def _mechanism_entry(name: str, models: dict[str, Model]) -> Entry:
    mechanism = as_mechanism(name)
    refusals = {each: refusal(mechanism, model) for each, model in models.items()}
    return _entry(name, "mechanism", mechanism, refusals)


def _entry(name: str, kind: str, item: Model | Mechanism, refusals: dict[str, str | None]) -> Entry:
    values = item.settings()
    return {
        "name": name,
        "kind": kind,
        "about": _about(item),
        "settings": [_setting(key, values[key], field) for key, field in item.declared().items()],
        "runs_with": [each for each, reason in refusals.items() if not reason],
        "refusals": {each: reason for each, reason in refusals.items() if reason},
    }


def _setting(name: str, value: Any, field: FieldInfo) -> Entry:
    limits = [
        f"{sign} {getattr(limit, kind):.10g}"
        for limit in field.metadata
        for kind, sign in _LIMITS.items()
        if hasattr(limit, kind)
    ]
    about = field.description or ""
    return {"name": name, "default": plain(value), "limits": ", ".join(limits), "about": about}


def usual_mechanisms(model: Model) -> list[str]:
    """Those that the model names for a command that is given none, as far as they suit it."""
    prepared = model.prepare()
    return [each for each in Presentation.of(type(model)).mechanisms if not refusal(each, prepared)]
