"""`Scene`: what there is to see on a map at one step, cut down to what a screen can show."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from decisim.simulation.simulation import Simulation

MOST_CELLS = 300  # along one side
MOST_AGENTS = 10_000


class Window(NamedTuple):
    """A rectangular part of a map."""

    rows: range
    columns: range


@dataclass(frozen=True)
class Scene:
    shape: tuple[int, ...]  # of the whole map: rows, columns
    levels: NDArray[np.float32]  # every `stride`-th row and column of the window
    stride: int
    places: list[NDArray[np.int32]]  # for each group: (agent, [column, row])
    agents: list[NDArray[np.int64]]  # for each group: the numbers of the agents in `places`
    population: int


def scene_of(simulation: Simulation, layer: str, window: Window | None = None) -> Scene:
    """The whole map or, in more detail, a window of it."""
    levels, agents = simulation.model.layers()[layer].levels(), simulation.agent_columns()
    rows, columns = window or map(range, levels.shape)
    stride = math.ceil(max(len(rows), len(columns)) / MOST_CELLS)
    coarse = levels[rows.start : rows.stop : stride, columns.start : columns.stop : stride]
    inside = np.flatnonzero(_within(agents["row"], rows) & _within(agents["column"], columns))
    shown = inside[:: max(1, math.ceil(len(inside) / MOST_AGENTS))]
    groups = [shown[agents["group"][shown] == name] for name in simulation.composition.names()]
    places = [np.column_stack([agents["column"][each], agents["row"][each]]) for each in groups]
    return Scene(
        levels.shape,
        coarse.astype(np.float32),
        stride,
        [each.astype(np.int32) for each in places],
        [agents["agent"][each] for each in groups],
        simulation.population,
    )


def _within(values: NDArray[np.int64], limits: range) -> NDArray[np.bool_]:
    return (limits.start <= values) & (values < limits.stop)


def highest_level(simulation: Simulation, layer: str) -> float:
    return simulation.model.layers()[layer].highest_level()
