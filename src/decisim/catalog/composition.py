"""`Composition`: who lives in a run. One mechanism for all, or a mixed population with counts."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any, cast

from decisim.catalog import builtin
from decisim.catalog.names import MechanismLike, as_mechanism
from decisim.catalog.text import split_outside_brackets
from decisim.core.agents.population import MAX_AGENTS
from decisim.core.mechanism import Mechanism
from decisim.core.model import Model
from decisim.core.needs import kinds_of
from decisim.core.world import World
from decisim.errors import InputError, unknown

MAX_GROUPS = 64


@dataclass(frozen=True)
class GroupSpec:
    """One group. Without a count, it has all founders; without a kind, it stands for every kind."""

    label: str
    mechanism: Mechanism
    count: int | None = None
    kind: str | None = None


@dataclass(frozen=True)
class Composition:
    label: str
    groups: tuple[GroupSpec, ...]

    def names(self) -> list[str]:
        """Each group's label. Where two are alike, with its kind, or else numbered."""
        labels = [member.label for member in self.groups]
        if len({member.kind for member in self.groups}) > 1:
            pairs = zip(self.groups, labels, strict=True)
            labels = [f"{g.kind}={n}" if labels.count(n) > 1 else n for g, n in pairs]
        repeats = Counter(labels)
        return [
            f"{label}#{labels[: index + 1].count(label)}" if repeats[label] > 1 else label
            for index, label in enumerate(labels)
        ]

    def applied_to(self, model: Model) -> Model:
        """`model` with as many agents as the counts ask for."""
        total = sum(member.count or 0 for member in self.groups if member.kind is None)
        if total and not isinstance(model, World):
            raise InputError(f"'{self.label}' has counts, but {model.name} has a single agent.")
        return model.replace({"agents": total}) if total else model

    def resolved(self, model: Model) -> "Composition":
        """With groups for each kind of a prepared model, in its order. Others follow their rule."""
        kinds = list(kinds_of(model))
        if not kinds:
            if named := next((member.kind for member in self.groups if member.kind), None):
                raise InputError(f"{model.name} has no kinds, so leave out '{named}='.")
            return self
        if self.groups[0].kind is None:
            if self.groups[0].count:
                raise InputError(
                    f"Give counts for one kind at a time, as in {kinds[0]}={self.label}."
                )
            return replace(self, groups=tuple(replace(self.groups[0], kind=k) for k in kinds))
        by_kind: dict[str, list[GroupSpec]] = {_plain(kind): [] for kind in kinds}
        for member in self.groups:
            if _plain(member.kind) not in by_kind:
                raise unknown(f"{model.name} kind", str(member.kind), kinds)
            by_kind[_plain(member.kind)].append(member)
        groups = [
            replace(member, kind=kind)
            for kind in kinds
            for member in by_kind[_plain(kind)] or [_member("rule", None)]
        ]
        return replace(self, groups=tuple(groups))

    def models(self, model: Model) -> list[Model]:
        """What each group of a resolved composition follows: its kind, or else the model."""
        kinds = kinds_of(model)
        return [kinds.get(member.kind or "", model) for member in self.groups]

    def counts(self, model: Model) -> list[int]:
        pairs = zip(self.groups, self.models(model), strict=True)
        return [g.count or g.mechanism.suited_to(own).founders(own) for g, own in pairs]

    def refusal(self, model: Model) -> str | None:
        """Why a member cannot run on a prepared model, or None if all can."""
        resolved = self.resolved(model)
        pairs = zip(resolved.groups, resolved.models(model), strict=True)
        return next(
            filter(None, (g.mechanism.suited_to(own).refusal(own) for g, own in pairs)), None
        )

    def check(self, model: Model) -> None:
        if reason := self.refusal(model):
            raise InputError(reason)
        self.resolved(model).check_founders(model)

    def check_founders(self, model: Model) -> None:
        if model.space.header:
            total = sum(self.counts(model))
            if total > MAX_AGENTS:
                raise InputError(f"A run may have up to {MAX_AGENTS:,} agents, not {total:,}.")
            for space in cast(World, model).sim_agents.all_spaces():
                space._check_founders(total)


CompositionLike = MechanismLike | Mapping[Any, Any] | Composition


def as_composition(composition: CompositionLike) -> Composition:
    """Read `greedy`, `greedy*5+uct:width=100*5`, `wolf=uct+sheep=rule*5+aco*5`, or a dict.

    A dict has mechanisms and their counts, or kinds and their mechanisms.
    """
    if isinstance(composition, Composition):
        return composition
    if isinstance(composition, Mapping):
        has_counts = any(isinstance(each, Number) for each in composition.values())
        if composition and not has_counts and builtin.MECHANISMS.keys().isdisjoint(composition):
            return _by_kind([(kind, as_composition(each)) for kind, each in composition.items()])
        members = [_member(mechanism, count) for mechanism, count in composition.items()]
        return _mixed("+".join(f"{member.label}*{member.count}" for member in members), members)
    if isinstance(composition, str) and re.search(rf"(^|\+){_KIND}", composition):
        parts = [part.partition("=") for part in split_outside_brackets(composition, _NEXT_KIND)]
        if not all(re.match(_KIND, kind + equals) and rest.strip() for kind, equals, rest in parts):
            raise InputError(f"Cannot read '{composition}'. Write as in sheep=aco+wolf=uct.")
        found = _by_kind([(kind.strip(), as_composition(rest.strip())) for kind, _, rest in parts])
        return replace(found, label=composition)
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
_KIND = r"\s*[A-Za-z_][\w-]*\s*="
_NEXT_KIND = rf"\+(?={_KIND})"


def _plain(kind: str | None) -> str:
    return str(kind).lower().replace("-", "_")


def _member(given: MechanismLike, count: int | None) -> GroupSpec:
    mechanism = as_mechanism(given)
    return GroupSpec(given if isinstance(given, str) else mechanism.label(), mechanism, count)


def _mixed(label: str, members: list[GroupSpec]) -> Composition:
    if not 1 <= len(members) <= MAX_GROUPS:
        raise InputError(f"A mixed population needs 1 to {MAX_GROUPS} groups.")
    if not all(isinstance(member.count, int) and member.count >= 1 for member in members):
        raise InputError(f"Each count in '{label}' must be a whole number, 1 or more.")
    return Composition(label, tuple(members))


def _by_kind(given: Sequence[tuple[Any, Composition]]) -> Composition:
    """A kind is its name, or its class."""
    parts = [(str(getattr(kind, "name", kind)), each) for kind, each in given]
    label = "+".join(f"{kind}={each.label}" for kind, each in parts)
    members = [replace(member, kind=kind) for kind, each in parts for member in each.groups]
    if len({_plain(kind) for kind, _ in parts}) < len(parts) or parts[0][1].groups[0].kind:
        raise InputError(f"'{label}' names a kind twice. Mix as in wolf=rule*30+uct*10.")
    if len(members) > MAX_GROUPS:
        raise InputError(f"A mixed population needs 1 to {MAX_GROUPS} groups.")
    return Composition(label, tuple(members))
