"""Lays out a world in which agents meet: its kinds, their states, and its population."""

from collections.abc import Mapping, Sequence
from typing import Any

from decisim.core.agents.population import Population
from decisim.core.agents.roster import Roster
from decisim.core.agents.space import Space
from decisim.core.fields import Header, Integer, Interval, Real, StateSpace, check_fields
from decisim.core.ticks import Turns
from decisim.errors import InputError
from decisim.native import tag

MAX_KINDS = 32


def state_spaces(
    name: str, kinds: Sequence[Any], spaces: Sequence[Space]
) -> tuple[list[StateSpace], StateSpace]:
    """That of each kind, and that of any agent. Fields that all kinds have come first in each."""
    placing = [fields for space in spaces if (fields := space._fields())]
    if len(placing) > 1:
        raise InputError(f"{name} may have one grid or plane, and any number of networks.")
    place = placing[0] if placing else {}
    for kind in kinds:
        check_fields(kind.state, may_be_empty=True)
        if taken := kind.state.keys() & {*place, *tag.HEADER, "alive"}:
            raise InputError(
                f"{kind.name}: each agent already has `{min(taken)}`. Leave it out of `self.state`."
            )
    common = {
        field: shared
        for field in kinds[0].state
        if (shared := _covering([kind.state.get(field) for kind in kinds]))
    }
    width = len(place) + max(len(kind.state) for kind in kinds)
    actions = [float if isinstance(kind.actions, Interval) else int for kind in kinds]
    own = [
        StateSpace(place | common | dict(kind.state), Header(tuple(place), action, width))
        for kind, action in zip(kinds, actions, strict=True)
    ]
    action = actions[0] if len(set(actions)) == 1 else None
    return own, StateSpace(place | common, Header(tuple(place), action, width))


def _covering(fields: Sequence[Any]) -> Integer | Real | None:
    if all(isinstance(field, Integer) for field in fields):
        return Integer(min(field.low for field in fields), max(field.high for field in fields))
    return Real() if all(isinstance(field, Real) for field in fields) else None


def population_of(
    kinds: Mapping[type, StateSpace],
    common: StateSpace,
    spaces: Sequence[Space],
    turns: Turns,
    founders: int,
) -> Population:
    roster = Roster(kinds, common, turns.mode == "synchronous")
    for space in spaces:
        space._join(roster, founders)
    return Population(roster, spaces, list(kinds.values()), common)


def check_kinds(world: Any, kinds: Sequence[Any]) -> None:
    if len(kinds) > MAX_KINDS:
        raise InputError(f"{world.name} may have up to {MAX_KINDS} kinds.")
    for names in ([kind.name for kind in kinds], [type(kind).__name__ for kind in kinds]):
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"{world.name}: '{twice}' is listed twice. Give each kind a class.")
    hooks = "step", "start", "legal", "rule", "perceive", "observe", "appeal", "fertile", "bear"
    for name in (*filter(world.defines, hooks), *vars(world).keys() & {"state", "actions"}):
        raise InputError(f"{world.name} has kinds, so `{name}` belongs on each kind.")
    if "agents" in world.given() and not world._declares("agents"):
        raise InputError(
            f"{world.name} counts each kind apart, so it has no use for `agents`. Give counts for "
            f"one kind at a time, as in {kinds[0].name}=rule*5+uct*5."
        )
