"""`NetworkLayout`: where a picture puts the nodes of a network."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_NODES, MOST_LINKS = 10_000, 25_000  # With more, links are neither laid out nor drawn.
_PIVOTS, _ROUNDS, _PULL = 20, 120, 8.0
_MOST_EXACT_NODES, _MESH = 300, 96
_MARGIN, _BESIDE = 0.03, 0.07  # as shares of the picture
_CENTRE = 0.5 + 0.5j
_PLASTIC = 1.324717957244746  # Multiples of its inverse powers fill a square evenly.

Ids = NDArray[np.int64]
Points = NDArray[np.complex128]  # x + iy


class NetworkLayout:
    """It is computed once, so a node never moves. A new node goes beside those that it links to.

    Args:
        ids: The agents, in rising order.
        links: The ids of each link's `source` and `target`, or None if they are too many to list.
    """

    def __init__(self, ids: Ids, links: Mapping[str, Any] | None) -> None:
        self._ids, self._points = ids, _scattered(ids)
        self.follows_links = False
        if links is not None and len(ids) <= MOST_NODES and len(links["source"]) <= MOST_LINKS:
            self.follows_links = True
            if len(links["source"]):
                self._points = _laid_out(len(ids), link_ends(ids, links).tobytes())

    def points(self, ids: Ids, links: Mapping[str, Any] | None) -> Points:
        """Within the unit square, for the agents that are now alive."""
        points, is_old = _scattered(ids), np.isin(ids, self._ids)
        points[is_old] = self._points[np.searchsorted(self._ids, ids[is_old])]
        if links is not None and not is_old.all():
            ends = link_ends(ids, links)
            new, old = np.hstack([ends, ends[::-1]])
            joins = ~is_old[new] & is_old[old]
            counts, sums = np.bincount(new[joins], minlength=len(ids)), np.zeros_like(points)
            np.add.at(sums, new[joins], points[old[joins]])
            linked = np.flatnonzero(counts)
            aside = _BESIDE * (points[linked] - _CENTRE) / np.abs(points[linked] - _CENTRE)
            near = (sums[linked] / counts[linked] + aside).view(float)
            points[linked] = near.clip(_MARGIN, 1 - _MARGIN).view(complex)
        self._ids, self._points = ids, points
        return points


def link_ends(ids: Ids, links: Mapping[str, Any]) -> NDArray[np.int64]:
    """The places in `ids` of all sources, and of all targets."""
    return np.searchsorted(ids, np.array([links["source"], links["target"]])).astype(np.int64)


def _scattered(ids: Ids) -> Points:
    """Evenly over a disc. A point depends on the id alone."""
    radii = (0.5 - _MARGIN) * np.sqrt((ids + 1) / _PLASTIC % 1)
    return np.asarray(_CENTRE + radii * np.exp(2j * np.pi * ids / _PLASTIC**2))


@lru_cache(maxsize=4)  # The runs of a comparison start on one network.
def _laid_out(count: int, packed_ends: bytes) -> Points:
    """Links pull their ends together, all nodes repel, and the centre attracts."""
    from scipy import sparse

    pairs = np.sort(np.frombuffer(packed_ends, np.int64).reshape(2, -1), axis=0)
    ends = tuple(np.hstack([pairs, pairs[::-1]]))
    linked = (sparse.csr_array((np.ones(len(ends[0])), ends), (count, count)) > 0).astype(float)
    degrees = linked.sum(axis=1)
    pull = _PULL / degrees[degrees > 0].mean()
    points = _by_distances(linked) + 0.1 * (_scattered(np.arange(count)) - _CENTRE)
    repulsion = _exact_repulsion if count <= _MOST_EXACT_NODES else _mesh_repulsion
    for longest in np.geomspace(0.3, 0.003, _ROUNDS):
        force = repulsion(points) - points + pull * (linked @ points - degrees * points)
        move = force / (2 + pull * degrees)
        points += move * np.minimum(1, longest / (np.abs(move) + 1e-12))
    return _filling_the_square(points)


def _by_distances(linked: Any) -> Points:
    """A start without tangles: pivot MDS (Brandes and Pich 2006) of the largest component."""
    from scipy.sparse import csgraph

    components = csgraph.connected_components(linked, directed=False)[1]
    members = np.flatnonzero(components == np.bincount(components).argmax())
    pivots = members[np.linspace(0, len(members) - 1, _PIVOTS).astype(int)]
    squares = csgraph.dijkstra(linked, indices=pivots, unweighted=True)[:, members] ** 2
    centred = squares - squares.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    across, down = np.linalg.eigh(centred @ centred.T)[1][:, [-1, -2]].T @ centred
    points = 2 * (_scattered(np.arange(len(components))) - _CENTRE)
    points[members] = (across + 1j * down) / (2 * np.hypot(across, down).max())
    return points


def _exact_repulsion(points: Points) -> Points:
    """The mean of forces that fall as 1 / distance."""
    gaps = points[:, None] - points
    return np.asarray((gaps / (gaps.real**2 + gaps.imag**2 + 1e-9)).mean(axis=1))


def _mesh_repulsion(points: Points) -> Points:
    """Likewise, as a convolution on a mesh. Each node is shared among its four nearest corners."""
    from scipy import fft

    spacing = 2.001 * np.abs(points.view(float)).max() / (_MESH - 1)
    places = points / spacing + (_MESH - 1) / 2 * (1 + 1j)
    (rows, down), (columns, across) = divmod(places.imag, 1), divmod(places.real, 1)
    corners = (2 * _MESH * rows + columns).astype(int) + np.c_[[0, 1, 2 * _MESH, 2 * _MESH + 1]]
    shares = np.array([a * b for a in (1 - down, down) for b in (1 - across, across)])
    density = np.bincount(corners.ravel(), shares.ravel(), 4 * _MESH**2).reshape(2 * _MESH, -1)
    forces = fft.ifft2(fft.fft2(density) * _mesh_kernel()).ravel()
    return np.asarray((forces[corners] * shares).sum(axis=0) / (spacing * len(points)))


@lru_cache(maxsize=1)
def _mesh_kernel() -> Points:
    offsets = np.fft.fftfreq(2 * _MESH, 1 / (2 * _MESH))
    gaps = offsets + 1j * offsets[:, None]
    return np.fft.fft2(gaps / np.maximum(np.abs(gaps) ** 2, 1))


def _filling_the_square(points: Points) -> Points:
    """Stray nodes are drawn in, so that they leave the room to the rest."""
    points = points - points.mean()
    radii = np.abs(points) + 1e-12
    edge = np.quantile(radii, 0.9)
    points *= np.minimum(1, (edge + 0.3 * (radii - edge)) / radii)
    pairs = points.view(float).reshape(-1, 2)
    pairs -= (pairs.min(axis=0) + pairs.max(axis=0)) / 2
    return np.asarray(_CENTRE + points * (0.5 - _MARGIN) / np.abs(pairs).max())
