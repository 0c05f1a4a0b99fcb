"""`Space`: what the loop asks of a grid, a plane or a network."""

from collections.abc import Mapping, Sequence
from typing import Any

from decisim.core.agents.roster import Roster
from decisim.core.chance import Chance
from decisim.core.fields import Integer, Real, StateSpace
from decisim.core.shared import SharedState
from decisim.native import State, field_of, python_only


class Space(SharedState):
    """An index of where agents are. It knows them by their rows."""

    _sealed = _has_neighbours = True

    def near(self, state: State, radius: Any, kind: Any = None) -> Any:
        raise NotImplementedError

    def count_near(
        self, state: State, radius: Any, field: str, value: float, kind: Any = None
    ) -> int:
        """How many of the agents that `near` would list have a value in a field.

        Args:
            state: The agent in the middle.
            radius: As for `near`.
            field: The field's name, written out, such as "colour".
            value: The value to count.
            kind: The class of those to count.
        """
        count = 0
        for other in self.near(state, radius, kind):
            count += field_of(other, field) == value
        return count

    @python_only
    def _fields(self) -> dict[str, Integer | Real]:
        """The two fields that say where an agent is, or none."""
        return {}

    @python_only
    def _join(self, roster: Roster, founders: int) -> None:
        """Become a space of the world that has this roster."""
        self.roster = roster

    @python_only
    def _founders(self) -> int | None:
        """How many agents it must start with, if it says so."""
        return None

    @python_only
    def _check_founders(self, count: int) -> None:
        """Raise `InputError` if it cannot start with this many agents."""

    @python_only
    def _check_layers(self, layers: Mapping[str, Any]) -> None:
        """Raise `InputError` if the world's layers cannot be meant to lie on it."""

    @python_only
    def _copy_fields(self, names: Sequence[str], space: StateSpace) -> None:
        """These fields are counted with `count_near`, and only `start` assigns them."""

    @python_only
    def _reserve(self, rows: int) -> None:
        """Allocate for this many agents."""

    @python_only
    def _is_consistent(self) -> bool:
        """Whether its index, as loaded from a file, can be trusted."""
        return True

    def _place(self, state: State, chance: Chance) -> None:
        """Take in an agent that has no parent."""

    def _insert(self, state: State) -> None:
        """Take in a child, which has its parent's place."""

    def _remove(self, state: State) -> None:
        pass

    def _renumber(self, old: int, new: int) -> None:
        """An agent moves to another row, which is empty."""

    def _start_tick(self, planner: int, chance: Chance) -> None:
        """In a plan, `planner` is its row. In the real world it is `NOBODY`."""

    def _update(self) -> None:
        """Make the changes that had to wait for the end of the tick."""

    def _prefetch(self, sooner: int, later: int) -> None:
        """Start to load the surroundings of two agents whose turns are coming."""


class Spaces(Space):
    """Several spaces as one, since a compiled list holds only one type."""

    _state_keys = {"first": "first", "rest": "rest"}

    def __init__(self, first: Space, rest: Space) -> None:
        self.first, self.rest = first, rest

    def _place(self, state: State, chance: Chance) -> None:
        self.first._place(state, chance)
        self.rest._place(state, chance)

    def _insert(self, state: State) -> None:
        self.first._insert(state)
        self.rest._insert(state)

    def _remove(self, state: State) -> None:
        self.first._remove(state)
        self.rest._remove(state)

    def _renumber(self, old: int, new: int) -> None:
        self.first._renumber(old, new)
        self.rest._renumber(old, new)

    def _start_tick(self, planner: int, chance: Chance) -> None:
        self.first._start_tick(planner, chance)
        self.rest._start_tick(planner, chance)

    def _update(self) -> None:
        self.first._update()
        self.rest._update()

    def _prefetch(self, sooner: int, later: int) -> None:
        self.first._prefetch(sooner, later)
        self.rest._prefetch(sooner, later)


def each_space(space: Any) -> list[Space]:
    if isinstance(space, Spaces):
        return each_space(space.first) + each_space(space.rest)
    return [] if type(space) is Space else [space]
