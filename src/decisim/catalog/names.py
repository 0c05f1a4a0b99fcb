"""Finds the model or mechanism that a name, a class or a function stands for."""

import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from decisim.catalog import builtin
from decisim.catalog.text import read_assignments, split_outside_brackets
from decisim.catalog.user_files import REFERENCE, load_object
from decisim.core.mechanism import Mechanism, Rule, rule_from
from decisim.core.model import Model
from decisim.errors import InputError, unknown

F = TypeVar("F", bound=Callable[..., Any])
ModelLike = str | Model | type[Model]
MechanismLike = str | Mechanism | type[Mechanism] | Callable[..., Any]


def _builtin(kind: str, name: str, table: Mapping[str, str]) -> Any:
    key = name.strip().lower().replace("_", "-")
    if key.endswith(".py"):
        raise InputError(f"Say which name in the file to use, as in {name}:MyName.")
    if key not in table:
        raise unknown(kind, name, table)
    return pkgutil.resolve_name(table[key])


def as_model(model: ModelLike, parameters: Mapping[str, Any] | None = None) -> Model:
    """The model that `model` names, with `parameters` set."""
    found: Any = model
    if isinstance(model, str):
        family, _, rest = model.partition(":")
        if rest and family in builtin.MODEL_FAMILIES:
            found = pkgutil.resolve_name(builtin.MODEL_FAMILIES[family])(rest)
        elif reference := REFERENCE.fullmatch(model):
            if reference["settings"] is not None:
                raise InputError(f"Give a model's parameters with --set, not in '{model}'.")
            found = load_object(reference["file"], reference["name"])
        else:
            found = _builtin("model", model, builtin.MODELS)
    if isinstance(found, type) and issubclass(found, Model):
        found = found(**parameters or {})
        found.settings()  # Fails if an `__init__` of the author's has replaced ours.
        return cast(Model, found)
    if isinstance(found, Model):
        return found.replace(parameters) if parameters else found
    raise InputError(f"{model} is not a model. A model is a subclass of ds.Model or ds.World.")


def takes_parameters(function: F) -> F:
    """For a function whose other keywords set parameters: refuse a name that could mean either."""
    signature = inspect.signature(function).parameters
    own = {name for name, each in signature.items() if each.kind is each.KEYWORD_ONLY}
    place = int("self" in signature)

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        given = arguments[place] if len(arguments) > place else None
        if (names := own & keywords.keys()) and isinstance(given, str | type):
            reference = isinstance(given, str) and REFERENCE.fullmatch(given)
            cls: Any = load_object(reference["file"], reference["name"]) if reference else given
            for name in names & getattr(cls, "declared", dict)().keys():
                raise InputError(
                    f"`{name}` is both an option here and a parameter of {cls.name}. Give the "
                    f"model as an object, such as {cls.__name__}({name}=…)."
                )
        return function(*arguments, **keywords)

    return cast(F, checked)


def as_mechanism(mechanism: MechanismLike) -> Mechanism:
    """The mechanism that `name:key=value,…`, a class or a plain function stands for."""
    found: Any = mechanism
    typed = ""
    if isinstance(mechanism, str):
        name, _, typed = mechanism.strip().partition(":")
        reference = REFERENCE.fullmatch(mechanism.strip())
        if reference and "=" not in reference["file"]:
            found, typed = load_object(reference["file"], reference["name"]), reference["settings"]
        else:
            found = _builtin("mechanism", name, builtin.MECHANISMS)
    if inspect.isfunction(found):
        parameters = list(inspect.signature(found).parameters)
        if parameters[1:2] == ["legal"]:
            found = _builtin("mechanism", "policy", builtin.MECHANISMS)(function=found)
        elif len(parameters) == len(("model", "state", "chance")):
            found = rule_from(found)
        else:
            raise InputError(
                f"The rule {found.__name__} must take (model, state, chance), or as a policy in "
                "plain Python (observations, legal)."
            )
    if isinstance(found, type) and issubclass(found, Mechanism):
        found = found()
    if not isinstance(found, Mechanism):
        raise InputError(
            f"{mechanism} is not a mechanism. Write a function of (model, state, chance), or a "
            "subclass of ds.Rule or ds.Mechanism."
        )
    if not typed:
        return found
    return with_settings(found, read_assignments(split_outside_brackets(typed, ",")))


def with_settings(mechanism: Mechanism, values: Mapping[str, Any]) -> Mechanism:
    """Change settings, some of which may name a rule or an object in a file."""
    declared = mechanism.declared()
    changes = dict(values)
    for key, value in values.items():
        if key in declared and value and declared[key].annotation in (Rule, Mechanism | None):
            bracketed = isinstance(value, str) and value.startswith("(") and value.endswith(")")
            changes[key] = as_mechanism(value[1:-1] if bracketed else value)
        elif isinstance(value, str) and (reference := REFERENCE.fullmatch(value)):
            changes[key] = load_object(reference["file"], reference["name"])
    return mechanism.replace(changes)
