"""`Composition`: who lives in a run. One mechanism for all, or a mixed population with counts."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from decisim.catalog.names import MechanismLike, as_mechanism
from decisim.catalog.text import split_outside_brackets
from decisim.core.mechanism import Mechanism
from decisim.core.model import Model
from decisim.core.world import World
from decisim.errors import InputError

MAX_GROUPS = 64


@dataclass(frozen=True)
class GroupSpec:
    """One group. Without a count, it has all of the world's `agents`."""

    label: str
    mechanism: Mechanism
    count: int | None = None


@dataclass(frozen=True)
class Composition:
    label: str
    groups: tuple[GroupSpec, ...]

    def names(self) -> list[str]:
        """Each group's label, numbered where two are alike."""
        labels = [member.label for member in self.groups]
        repeats = Counter(labels)
        return [
            f"{label}#{labels[: index + 1].count(label)}" if repeats[label] > 1 else label
            for index, label in enumerate(labels)
        ]

    def applied_to(self, model: Model) -> Model:
        """`model` with as many agents as the counts ask for."""
        total = sum(member.count or 0 for member in self.groups)
        if total and not isinstance(model, World):
            raise InputError(f"'{self.label}' has counts, but {model.name} has a single agent.")
        return model.replace({"agents": total}) if total else model

    def counts(self, model: Model, mechanisms: Sequence[Mechanism]) -> list[int]:
        pairs = zip(self.groups, mechanisms, strict=True)
        return [group.count or mechanism.founders(model) for group, mechanism in pairs]

    def check(self, model: Model) -> None:
        """Raise the reason why a member cannot run on a prepared model, if there is one."""
        for member in self.groups:
            if reason := member.mechanism.suited_to(model).refusal(model):
                raise InputError(reason)


CompositionLike = MechanismLike | Mapping[Any, int] | Composition


def as_composition(composition: CompositionLike) -> Composition:
    """Read `greedy`, `greedy*5+uct:width=100*5` or `{"greedy": 5, ds.UCT(width=100): 5}`."""
    if isinstance(composition, Composition):
        return composition
    if isinstance(composition, Mapping):
        members = [_member(mechanism, count) for mechanism, count in composition.items()]
        return _mixed("+".join(f"{member.label}*{member.count}" for member in members), members)
    if isinstance(composition, str) and (
        "*" in composition
        or (re.fullmatch(r"[\w\s-]+\+.*", composition) and ".py" not in composition)
    ):
        parts = [part.rpartition("*") for part in split_outside_brackets(composition, _PLUS)]
        if not all(name and re.fullmatch(r"\s*\d+\s*", count) for name, _, count in parts):
            raise InputError(
                f"Cannot read '{composition}'. Give each a count, as in greedy*5+uct*5."
            )
        return _mixed(composition, [_member(name.strip(), int(count)) for name, _, count in parts])
    member = _member(composition, None)
    return Composition(member.label, (member,))


_PLUS = r"(?<!\de)\+"  # Not the one in 1e+3.


def _member(given: MechanismLike, count: int | None) -> GroupSpec:
    mechanism = as_mechanism(given)
    return GroupSpec(given if isinstance(given, str) else mechanism.label(), mechanism, count)


def _mixed(label: str, members: list[GroupSpec]) -> Composition:
    if not 1 <= len(members) <= MAX_GROUPS:
        raise InputError(f"A mixed population needs 1 to {MAX_GROUPS} groups.")
    if not all(isinstance(member.count, int) and member.count >= 1 for member in members):
        raise InputError(f"Each count in '{label}' must be a whole number, 1 or more.")
    return Composition(label, tuple(members))
