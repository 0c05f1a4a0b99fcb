"""Applies a study's values to its model and mechanisms, and labels each combination."""

import dataclasses
import os
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic.fields import FieldInfo

from decisim.batch.job import Job
from decisim.batch.provenance import setting_key
from decisim.catalog.composition import Composition, GroupSpec
from decisim.catalog.names import with_settings
from decisim.catalog.plain import plain
from decisim.core.model import Model
from decisim.core.settings import Settings
from decisim.errors import InputError, unknown
from decisim.storage.tables import RUN_COLUMNS

_COLUMNS = ("mechanism", "run", "step", *RUN_COLUMNS)
_Configured = TypeVar("_Configured", bound=Settings)


class Targets:
    """Everything that a study can set: the model's parameters, and `mechanism.setting`."""

    def __init__(self, model: Model, compositions: Sequence[Composition]) -> None:
        self._model, self._compositions = model, compositions
        self._members = [member for composition in compositions for member in composition.groups]
        self._fields: dict[str, FieldInfo] = model.declared() | {
            setting_key(member.mechanism, name): field
            for member in self._members
            for name, field in member.mechanism.declared().items()
        }

    def check(self, fixed: Mapping[str, Any], varied: Sequence[str]) -> None:
        for key in [*fixed, *varied]:
            if key not in self._fields:
                raise self._unknown(key, "set" if key in fixed else "vary")
            for member in self._members:
                if set(_own(member, {key: None})) & set(member.mechanism.given()):
                    raise InputError(f"{key} is also given in '{member.label}'. Give it once.")
        for key in varied:
            if key in fixed:
                raise InputError(f"{key} is in both `set` and `vary`. Give it once.")
            if key in _COLUMNS:
                raise InputError(f"Results have a column '{key}'. Rename the parameter to vary it.")
        if "agents" in varied and all(map(_has_counts, self._compositions)):
            raise InputError(
                "The counts of a mixed population replace `agents`, so it cannot vary."
            )

    def names(self) -> list[str]:
        return list(self._fields)

    def unknown_column(self, name: str) -> InputError:
        return self._unknown(name, "points")

    def _unknown(self, key: str, section: str) -> InputError:
        if key in ("steps", "runs", "seed", "world", "mechanisms"):
            return InputError(f"`{key}` belongs at the top of the study, not in `{section}`.")
        for known in self._fields:
            if known.endswith(f".{key}"):
                return InputError(f'{key} is a mechanism\'s setting. Write it as "{known}".')
        owner = key.rpartition(".")[0]
        if owner and owner not in (names := {member.mechanism.name for member in self._members}):
            return InputError(
                f"{key} has no effect: none of the mechanisms is {owner}. "
                f"They are: {', '.join(sorted(names))}."
            )
        alike = [known for known in self._fields if ("." in known) == ("." in key)]
        return unknown(f"key in `{section}`,", key, alike)

    def is_whole(self, key: str) -> bool:
        kind = self._fields[key].annotation
        kinds = {kind, *typing.get_args(kind)}
        return int in kinds and float not in kinds

    def takes_numbers(self, key: str) -> bool:
        return _takes_numbers(self._fields[key].annotation)

    def cells(
        self, example: Job, fixed: Mapping[str, Any], points: Iterable[Mapping[str, Any]]
    ) -> list[Job]:
        """A mechanism to which a varied setting does not apply runs once, with null for it."""
        found: dict[tuple[Any, ...], Job] = {}
        declared = self._model.declared()
        for point in points:
            values = {**fixed, **point}
            own = {key: value for key, value in values.items() if key in declared}
            model = anchored(self._model.replace(own))
            for composition in self._compositions:
                members = tuple(_changed(member, values) for member in composition.groups)
                changed = Composition(composition.label, members)
                labels = _labels(model, changed, point)
                cell = dataclasses.replace(example, model=model, composition=changed, varied=labels)
                found.setdefault((composition.label, *labels.values()), cell)
        return _with_one_type_a_column(list(found.values()))


def anchored(configured: _Configured) -> _Configured:
    """With paths that stay right when the working folder changes."""
    paths = {
        name: value.expanduser().absolute()
        for name, value in configured.settings().items()
        if isinstance(value, Path) and not value.is_absolute()
    }
    return configured.replace(paths) if paths else configured


def _takes_numbers(kind: Any) -> bool:
    if typing.get_origin(kind) in (typing.Union, types.UnionType, typing.Annotated):
        return any(map(_takes_numbers, typing.get_args(kind)))
    return kind in (int, float, Any)


def _has_counts(composition: Composition) -> bool:
    """Counts within a kind replace its own founders, and not the world's `agents`."""
    return any(member.count and not member.kind for member in composition.groups)


def _own(member: GroupSpec, values: Mapping[str, Any]) -> dict[str, Any]:
    prefix = setting_key(member.mechanism, "")
    return {k.removeprefix(prefix): value for k, value in values.items() if k.startswith(prefix)}


def _changed(member: GroupSpec, values: Mapping[str, Any]) -> GroupSpec:
    own = _own(member, values)
    mechanism = with_settings(member.mechanism, own) if own else member.mechanism
    return dataclasses.replace(member, mechanism=anchored(mechanism))


def _labels(model: Model, composition: Composition, point: Mapping[str, Any]) -> dict[str, Any]:
    checked = model.settings()
    if _has_counts(composition):
        checked.pop("agents", None)
    for member in composition.groups:
        given = member.mechanism.given()
        checked |= {setting_key(member.mechanism, name): value for name, value in given.items()}
    return {key: _label(typed, checked.get(key)) for key, typed in point.items()}


def _label(typed: Any, checked: Any) -> Any:
    """Numbers as the model took them, so that 2 and 2.0 are one value; the rest as typed."""
    if checked is None or isinstance(checked, bool | int | float):
        return checked
    if isinstance(typed, os.PathLike):
        return Path(typed).as_posix()
    return str(plain(typed))


def _with_one_type_a_column(cells: list[Job]) -> list[Job]:
    """A setting that is a number here and a distribution there is text in all its labels."""
    texts = {key for cell in cells for key, label in cell.varied.items() if isinstance(label, str)}
    if not texts:
        return cells
    return [
        dataclasses.replace(
            cell,
            varied={
                key: str(label) if key in texts and label is not None else label
                for key, label in cell.varied.items()
            },
        )
        for cell in cells
    ]
