"""`Scene`: what there is to see of a world at one step, cut down to what a screen can show.

The explorer, GIFs and reports all draw scenes, so they agree on where everything is.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.views.area import GRID, NETWORK, PLANE, Area, Window
from decisim.views.colouring import Colouring
from decisim.views.network_layout import MOST_LINKS, NetworkLayout, Points, link_ends

MOST_CELLS = 300  # along one side
MOST_AGENTS = 10_000
_MOST_ARROWS = 3000  # More would be too small to have a direction.
_ARROW = np.array([1.9, -1.3 + 1.1j, -0.7, -1.3 - 1.1j])  # in radii, pointing right
_SMALLEST, _FEW, _LARGEST = 1 / 250, 1 / 85, 1 / 35  # radii, as shares of the window
_LINK_INK = 150  # Links are fainter where they are longer in all, so that agents still show.
_IN_A_CELL, _SHARING, _OFF_CENTRE = 0.42, 0.62, 0.24

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Subject:
    """What a scene is made from, whether it comes from a live run or from stored tables."""

    area: Area
    agents: Mapping[str, Any]  # the columns of the agents' table, in the order of their ids
    levels: Floats | None = None
    links: Mapping[str, Any] | None = None  # None if they are too many to list
    layout: NetworkLayout | None = None
    heading: Sequence[str] = ()

    def points(self) -> Points:
        if self.layout:
            return self.layout.points(self.agents["agent"], self.links)
        if self.area.space == PLANE:
            return np.asarray(self.agents["x"] + 1j * (self.area.height - self.agents["y"]))
        return np.asarray(self.agents["column"] + 1j * self.agents["row"])


@dataclass(frozen=True)
class Scene:
    area: Area
    levels: NDArray[np.float32] | None  # every nth row and column
    covered: Window  # by `levels`
    agents: NDArray[np.int64]  # the ids of those that are drawn
    points: Points
    radii: Floats
    numbers: Floats  # for their `Colouring`
    headings: Points | None  # of length 1, or 0 at rest
    links: NDArray[np.complex64]  # (link, end)
    link_opacity: float
    notes: list[str]  # on what is left out

    def arrows(self) -> Points:
        """The corners of each agent's arrow. One at rest is a diamond."""
        assert self.headings is not None
        headings = self.headings[:, None]
        shapes = np.where(headings == 0, 1j ** np.arange(4), headings * _ARROW)
        return np.asarray(self.points[:, None] + self.radii[:, None] * shapes)


def scene_of(subject: Subject, colouring: Colouring, window: Window | None = None) -> Scene:
    """The whole area or, in more detail, a window of it."""
    area, agents, points = subject.area, subject.agents, subject.points()
    window = window or area.whole
    inside = np.flatnonzero(_within(points, window))
    shown, notes = _sample(inside, agents["agent"]), []
    if len(shown) < len(inside):
        notes.append(f"A sample of about {MOST_AGENTS:,} agents is drawn.")
    links = np.zeros((0, 2), np.complex64)
    if subject.links is not None and len(subject.links["source"]) <= MOST_LINKS:
        links = points[link_ends(agents["agent"], subject.links).T].astype(np.complex64)
    elif subject.layout:
        aimless = "" if subject.layout.follows_links else ", so the agents' places mean nothing"
        notes.append(f"The network is too large for its links to be drawn{aimless}.")
    places, radii = _spaced(area, points[shown], window.side)
    levels, covered = _land(subject, window)
    return Scene(
        area,
        levels,
        covered,
        agents["agent"][shown],
        places,
        radii,
        colouring.numbers(agents, shown),
        _headings(subject, shown),
        links,
        min(0.8, _LINK_INK / (float(np.abs(np.diff(links)).sum()) * window.side + 1)),
        notes,
    )


def _within(points: Points, window: Window) -> NDArray[np.bool_]:
    across = (window.left <= points.real) & (points.real <= window.right)
    return across & (window.top <= points.imag) & (points.imag <= window.bottom)


def _sample(places: NDArray[np.intp], ids: NDArray[np.int64]) -> NDArray[np.intp]:
    """By a hash of the id: it lasts from frame to frame, and does not follow `id % 2`."""
    if len(places) <= MOST_AGENTS:
        return places
    hashes = ids[places].astype(np.uint64)
    for _ in range(2):
        hashes = (hashes ^ hashes >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return places[hashes / 2**64 < MOST_AGENTS / len(places)]


def _spaced(area: Area, points: Points, side: float) -> tuple[Points, Floats]:
    """Each agent's centre and radius. Those who share a cell stand in a ring, and are smaller."""
    room = 0.2 * side * math.sqrt(min(area[1:]) / max(area[1:]) / max(len(points), 1))
    if area.space == NETWORK:  # Smaller than there is room for, so that short links show.
        return points, np.full(
            len(points), side * max(0.035 / (len(points) + 1) ** 0.25, _SMALLEST)
        )
    least = np.clip(room, _SMALLEST * side, _FEW * side)  # A few agents must show on a large map.
    if area.space == PLANE:
        return points, np.full(len(points), least)
    _, cells, counts = np.unique(points, return_inverse=True, return_counts=True)
    ranks = np.empty(len(points))
    ranks[np.argsort(cells, kind="stable")] = np.arange(len(points))
    turns = (ranks - (np.cumsum(counts) - counts)[cells]) / counts[cells]
    shares = counts[cells] > 1
    radii = np.clip(_IN_A_CELL * np.where(shares, _SHARING, 1), least, _LARGEST * side)
    return points + shares * _OFF_CENTRE * np.exp(2j * np.pi * (turns + 1 / 8)), radii


def _headings(subject: Subject, shown: NDArray[np.intp]) -> Points | None:
    if not subject.heading or len(shown) > _MOST_ARROWS or subject.area.space == NETWORK:
        return None
    right, up = (np.nan_to_num(subject.agents[name][shown] * 1.0) for name in subject.heading)
    lengths = np.hypot(right, up)
    return np.asarray((right - 1j * up) / np.where(lengths > 0, lengths, 1))


def _land(subject: Subject, window: Window) -> tuple[NDArray[np.float32] | None, Window]:
    """A layer has a grid's own cells, and is stretched to cover a plane."""
    if (levels := subject.levels) is None:
        return None, window
    area, (rows, columns) = subject.area, levels.shape
    start = area.whole.left
    width, height = (1, 1) if area.space == GRID else (area.width / columns, area.height / rows)

    def cells(low: float, high: float, size: float, count: int) -> range:
        first = min(max(0, math.floor((low - start) / size)), count - 1)
        return range(first, min(max(first + 1, math.ceil((high - start) / size)), count))

    across = cells(window.left, window.right, width, columns)
    down = cells(window.top, window.bottom, height, rows)
    stride = math.ceil(max(len(across), len(down)) / MOST_CELLS)
    coarse = levels[down.start : down.stop : stride, across.start : across.stop : stride]
    left, top = start + across.start * width, start + down.start * height
    right, bottom = left + coarse.shape[1] * stride * width, top + len(coarse) * stride * height
    return coarse.astype(np.float32), Window(left, right, top, bottom)
