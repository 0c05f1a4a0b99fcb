"""`Neighbourhood`: which agents are near one agent, in any world."""

import math
from typing import Any, cast

import numpy as np

from decisim.core import needs
from decisim.core.agents.header import is_removed, row_of
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.mechanism import Task
from decisim.core.model import Model
from decisim.native import Compiled, optional, python_only, records, resized, state_at, virtual
from decisim.spaces.cells import MAX_CELLS
from decisim.spaces.game import Game
from decisim.spaces.grid import Grid
from decisim.spaces.matching import Matching
from decisim.spaces.network import Network
from decisim.spaces.plane import Plane

EVERYONE = 2**31
REACH_OF_A_STEP = 2  # cells; two agents this far apart can move to one cell
_NEAREST, _WITHOUT_SPACE = 12, 100
_AGENTS_IN_REACH = 8  # on average, on a plane that names no radius


class Neighbourhood(Compiled, interface=True):
    """This class is for a world with no space, where any agent is as near as another."""

    generic = _compiles_lazily = True
    _transient = ("crowd",)

    def __init__(self, task: Task, most: int) -> None:
        self.crowd: Crowd = task.crowd
        self.most, self.meets = most, needs.agents_meet(task.model)
        self.rows, self.distances = np.zeros(0, dtype=np.int64), np.zeros(0)

    @classmethod
    def _header(cls) -> dict[str, Any]:
        return {"rows": np.zeros(0, dtype=np.int64), "crowd": Crowd().pack()}

    @python_only
    def reserve(self) -> None:
        rows = len(self.crowd.states) + 1
        self.rows, self.distances = resized(self.rows, rows), resized(self.distances, rows)

    @optional("refresh")
    def refresh(self) -> None:
        """A tick begins."""

    @virtual
    def gather(self, row: int, chance: Chance) -> int:
        """Put the rows of up to `most` other agents in `rows`, and return their number."""
        others = self.crowd.count - 1
        count, wanted = 0, min(self.most, others)
        for share in range(wanted):  # One from each share of the rows, so that none comes twice.
            first, last = share * others // wanted, (share + 1) * others // wanted - 1
            other = chance.integer(first, last) if first < last else first
            self.rows[count] = other = other + (other >= row)
            count += not (self.meets and is_removed(state_at(self.crowd.states, other)))
        return count

    def _nearest(self, count: int, are_alike: bool, chance: Chance) -> int:
        """Keep the `most` nearest, and of equally near ones any."""
        if count <= self.most:
            return count
        for place in range(self.most if are_alike else count):
            self._swap(place, chance.integer(place, count - 1))
        for place in range(0 if are_alike else self.most):
            nearest = place
            for other in range(place + 1, count):
                nearest = other if self.distances[other] < self.distances[nearest] else nearest
            self._swap(place, nearest)
        return self.most

    def _swap(self, one: int, other: int) -> None:
        self.rows[one], self.rows[other] = self.rows[other], self.rows[one]
        self.distances[one], self.distances[other] = self.distances[other], self.distances[one]


class _AlongLinks(Neighbourhood):
    def __init__(self, task: Task, most: int, space: Any, reach: float) -> None:
        super().__init__(task, most)
        self.space, self.reach = space, reach

    def gather(self, row: int, chance: Chance) -> int:
        count = 0
        for other in self.space.near(self.space.roster.at(row), self.reach):
            self.rows[count], count = row_of(other), count + 1
        return self._nearest(count, True, chance)


class _ByDistance(_AlongLinks):
    def gather(self, row: int, chance: Chance) -> int:
        count, state = 0, self.space.roster.at(row)
        near = self.space.near(state, self.reach)
        for other in near:
            self.rows[count] = row_of(other)
            self.distances[count] = (
                self.space.distance(state, other) if len(near) > self.most else 0
            )
            count += 1
        return self._nearest(count, False, chance)


class _Opponents(Neighbourhood):
    _inlined = ("game",)

    def __init__(self, task: Task, most: int) -> None:
        super().__init__(task, most)
        self.game: Any = task.model

    def gather(self, row: int, chance: Chance) -> int:
        count = 0
        for other in self.game.opponents(self.game.sim_agents.roster.at(row)):
            self.rows[count] = row_of(other)
            count += row_of(other) != row and count + 1 < len(self.rows)
        return self._nearest(count, True, chance)


class _OnMap(Neighbourhood):
    """Agents that do not meet have a `row` and a `column`, but no index until this makes one."""

    def __init__(self, task: Task, most: int, reach: int) -> None:
        super().__init__(task, most)
        space = task.model.space
        down, across = space.integers["row"], space.integers["column"]
        self.reach, self.top, self.left, self.tick = reach, int(down.low), int(across.low), 0
        self.row_word, self.column_word = space.place_words()
        self.cells = records((down.size, across.size), tick=int, first=int)  # stale at other ticks
        self.following = np.zeros(0, dtype=np.int64)

    def reserve(self) -> None:
        super().reserve()
        self.following = resized(self.following, len(self.rows))

    def _place(self, row: int) -> tuple[int, int]:
        state = self.crowd.states[row]
        return state[self.row_word] - self.top, state[self.column_word] - self.left

    def refresh(self) -> None:
        self.tick += 1
        for row in range(self.crowd.count):
            cell = self.cells[self._place(row)]
            self.following[row] = cell.first if cell.tick == self.tick else -1
            cell.tick, cell.first = self.tick, row

    def gather(self, row: int, chance: Chance) -> int:
        count, (y, x), (height, width) = 0, self._place(row), self.cells.shape
        for down in range(max(0, y - self.reach), min(height, y + self.reach + 1)):
            for across in range(max(0, x - self.reach), min(width, x + self.reach + 1)):
                cell = self.cells[down, across]
                other = cell.first if cell.tick == self.tick else -1
                while other >= 0:
                    self.rows[count] = other
                    self.distances[count] = max(abs(down - y), abs(across - x))
                    count, other = count + (other != row), self.following[other]
        return self._nearest(count, False, chance)


def space_of(model: Model) -> Any:
    """The space in which agents are neighbours: a grid or a plane, or else the first other one."""
    spaces = [each for each in needs.spaces_of(needs.world_of(model)) if each._has_neighbours]
    return next((each for each in spaces if each._fields()), spaces[0] if spaces else None)


def has_neighbours(model: Model) -> bool:
    return space_of(model) is not None or _has_places(model)


def matching_of(model: Model) -> Matching | None:
    return space if isinstance(space := space_of(model), Matching) else None


def usual_company(model: Model) -> int:
    """The most agents that a planner imagines. It leaves out no opponent, partner or link."""
    space = space_of(model)
    if isinstance(model, Game) or (space is not None and not space._fields()):
        return EVERYONE
    return _NEAREST if has_neighbours(model) else _WITHOUT_SPACE


def usual_count(model: Model) -> float:
    """About how many are near an agent, at most, for estimates of cost."""
    space, agents = space_of(model), cast(Any, needs.world_of(model)).agents
    if isinstance(space, Network):
        return max(1.0, 2 * len(space._graph.sources) / max(1, space.nodes))
    if isinstance(space, Matching):
        return space.size - 1
    return min(_NEAREST, agents - 1) if has_neighbours(model) else max(1, agents - 1)


def _has_places(model: Model) -> bool:
    sizes = [
        field.size for name, field in model.space.integers.items() if name in ("row", "column")
    ]
    is_plain_world = not (needs.agents_meet(model) or needs.EPISODES.met_by(model))
    return is_plain_world and len(sizes) == 2 and math.prod(sizes) <= MAX_CELLS


NEIGHBOURS = needs.Need("agents in a space, or on a map", has_neighbours)


def neighbourhood(task: Task, reach: float | None, most: int, cells: int = 1) -> Neighbourhood:
    """The default `reach` is a game's opponents, `cells`, a plane's own radius, or one link."""
    space = space_of(task.model)
    if isinstance(task.model, Game) and reach is None:
        return _Opponents(task, most)
    if isinstance(space, Plane):
        area = space.width * space.height / max(1, cast(Any, needs.world_of(task.model)).agents)
        usual = space._radius or math.sqrt(area * _AGENTS_IN_REACH / math.pi)
        return _ByDistance(task, most, space, float(usual if reach is None else reach))
    if isinstance(space, Grid):
        return _ByDistance(task, most, space, int(cells if reach is None else reach))
    if space is not None:
        return _AlongLinks(task, most, space, int(1 if reach is None else reach))
    if _has_places(task.model):
        return _OnMap(task, most, int(cells if reach is None else reach))
    return Neighbourhood(task, most)
