"""What an agent that is played from outside sees of the other agents."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from decisim.adapters.controls import Limits
from decisim.core import needs
from decisim.core.model import Model
from decisim.native import tag
from decisim.spaces.grid import Grid
from decisim.spaces.network import Network
from decisim.spaces.plane import Plane

_ANY = -np.inf, np.inf
_COUNT = 0.0, np.inf
_PLANE_SIGHT = 0.1  # of the shorter side, if the plane has no usual radius

Floats = NDArray[np.float64]


class _Pairs(NamedTuple):
    """Who sees whom, as rows of the table of states."""

    seers: NDArray[np.intp]
    seen: NDArray[np.intp]
    offsets: Floats  # (pair, axis), on a grid or a plane


class Others:
    """For each space and each kind: how many are in sight, where, and the means of their fields."""

    def __init__(self, world: Model, sight: float | None) -> None:
        self._kinds = dict(needs.kinds_of(world) or {"agent": world})
        self._sight = sight
        self._places = world.space.header.places if world.space.header else ()
        self.limits: Limits = {}
        for name, space, _ in _relations(world):
            for kind, model in self._kinds.items():
                own = self._limits(space, model).items()
                self.limits |= {f"{name}.{kind}{part}": limits for part, limits in own}

    def _fields(self, kind: Model) -> list[str]:
        return [name for name in kind.space.fields if name not in self._places]

    def _reach(self, space: Any) -> float:
        if not isinstance(space, Plane):
            is_given = self._sight is not None and self._places != ("x", "y")
            return int(self._sight or 0) if is_given else 1
        usual = space._radius or _PLANE_SIGHT * min(space.width, space.height)
        return float(usual if self._sight is None else self._sight)

    def _limits(self, space: Any, kind: Model) -> Limits:
        found: Limits = {".count": _COUNT}
        if isinstance(space, Grid):
            around = range(-int(self._reach(space)), int(self._reach(space)) + 1)
            found |= {f"[{down},{across}]": _COUNT for down in around for across in around}
        elif isinstance(space, Plane):
            parts = itertools.product(("nearest", "centre"), ("dx", "dy"))
            found |= {f".{which}_{axis}": _ANY for which, axis in parts}
        return found | {f".mean_{name}": _ANY for name in self._fields(kind)}

    def observe(self, world: Model, states: NDArray[np.int64]) -> Floats:
        """A row for each row of `states`. Where nobody is in sight, all is 0."""
        columns = [np.zeros((len(states), 0))]
        tags = states[:, tag.TAG]
        is_alive = tags & tag.REMOVED == 0
        for _, space, is_reversed in _relations(world):
            if isinstance(space, Network):
                pairs = self._linked(space, states[:, tag.ID], is_reversed)
            else:
                pairs = self._near(space, states.view(world.space.dtype)[:, 0])
            for number, kind in enumerate(self._kinds.values()):
                is_of_kind = is_alive & (tags >> tag.KIND_SHIFT & tag.BYTE == number)
                own = _Pairs(*(part[is_of_kind[pairs.seen]] for part in pairs))
                fields = states.view(kind.space.dtype)[:, 0]
                columns += self._summary(
                    space, own, {n: fields[n] for n in self._fields(kind)}, len(states)
                )
        return np.column_stack(columns)

    def _summary(
        self, space: Any, pairs: _Pairs, fields: Mapping[str, Any], rows: int
    ) -> Iterator[NDArray[Any]]:
        counts = np.bincount(pairs.seers, minlength=rows)

        def mean(values: NDArray[Any]) -> Floats:
            return np.bincount(pairs.seers, values, rows) / np.maximum(counts, 1)

        yield counts
        if isinstance(space, Grid):
            side = 2 * int(self._reach(space)) + 1
            down, across = pairs.offsets.astype(int).T + side // 2
            cells = (pairs.seers * side + down) * side + across
            yield np.bincount(cells, minlength=rows * side**2).reshape(rows, side**2)
        elif isinstance(space, Plane):
            by_distance = np.argsort(np.hypot(*pairs.offsets.T), kind="stable")
            seers, firsts = np.unique(pairs.seers[by_distance], return_index=True)
            nearest = np.zeros((rows, 2))
            nearest[seers] = pairs.offsets[by_distance[firsts]]
            yield nearest
            yield from map(mean, pairs.offsets.T)
        yield from (mean(values[pairs.seen]) for values in fields.values())

    def _near(self, space: Any, agents: NDArray[Any]) -> _Pairs:
        is_grid = isinstance(space, Grid)
        sides = np.array((space.rows, space.columns) if is_grid else (space.width, space.height))
        points = np.column_stack([agents[name] for name in self._places]).astype(float)
        tree = KDTree(points % sides, boxsize=sides) if space.wrap else KDTree(points)
        found = tree.query_pairs(
            self._reach(space), np.inf if is_grid else 2, output_type="ndarray"
        )
        seers, seen = np.vstack([found, found[:, ::-1]]).T
        offsets = points[seen] - points[seers]
        if space.wrap:
            offsets -= sides * np.rint(offsets / sides)
        return _Pairs(seers, seen, offsets)

    def _linked(self, network: Network, ids: NDArray[np.int64], is_reversed: bool) -> _Pairs:
        links, by_id = network.links(), np.argsort(ids)
        ends = by_id[np.searchsorted(ids, [links["source"], links["target"]], sorter=by_id)]
        ends = ends[::-1] if is_reversed else ends
        if not network.directed:
            ends = np.hstack([ends, ends[::-1]])
        one_link = sparse.csr_array((np.ones(ends.shape[1], bool), tuple(ends)), (len(ids),) * 2)
        reached = sparse.csr_array(sparse.identity(len(ids), bool))
        for _ in range(int(self._reach(network))):
            reached = reached + reached @ one_link
        seers, seen = reached.nonzero()
        seers, seen = seers[seers != seen], seen[seers != seen]
        return _Pairs(seers, seen, np.zeros((len(seers), 0)))


def _relations(world: Model) -> Iterator[tuple[str, Any, bool]]:
    """The name of each way to be in sight, its space, and whether it goes against the links."""
    numbers = itertools.chain([""], map(str, itertools.count(2)))
    for space in needs.spaces_of(world):
        if isinstance(space, Grid | Plane):
            yield "near", space, False
        elif isinstance(space, Network):
            yield f"linked{(number := next(numbers))}", space, False
            if space.directed:
                yield f"incoming{number}", space, True
