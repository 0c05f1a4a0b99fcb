"""`Scene`: what there is to see on a map at one step, cut down to what a screen can show."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from decisim.simulation.simulation import Simulation

MOST_CELLS = 300  # along one side
MOST_AGENTS = 10_000


@dataclass(frozen=True)
class Scene:
    shape: tuple[int, ...]  # of the whole map: rows, columns
    levels: NDArray[np.float32]  # every `stride`-th row and column
    stride: int
    places: list[NDArray[np.int32]]  # for each group: (agent, [column, row])
    population: int


def scene_of(simulation: Simulation, layer: str) -> Scene:
    levels, agents = simulation.model.layers()[layer].levels(), simulation.agent_columns()
    stride = math.ceil(max(levels.shape) / MOST_CELLS)
    shown = slice(None, None, max(1, math.ceil(simulation.population / MOST_AGENTS)))
    places = np.column_stack([agents["column"][shown], agents["row"][shown]]).astype(np.int32)
    by_group = [places[agents["group"][shown] == name] for name in simulation.composition.names()]
    coarse = levels[::stride, ::stride].astype(np.float32)
    return Scene(levels.shape, coarse, stride, by_group, simulation.population)


def highest_level(simulation: Simulation, layer: str) -> float:
    return float(np.nanmax(simulation.model.layers()[layer].capacities()))
