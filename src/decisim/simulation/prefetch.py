"""`Prefetcher`: asks for an agent's memory a few turns before it is needed.

On a large map each agent's cells are far from the last one's, and waiting for them would cost
several times the step itself.
"""

import numpy as np

from decisim.core import needs
from decisim.core.crowd import Crowd
from decisim.core.layer import Layer
from decisim.core.model import Model
from decisim.native import Compiled, prefetch, unchecked

TURNS_AHEAD = 20
_LARGE_MAP = 50_000  # cells; smaller maps stay in the processor's cache


class _Grid(Compiled):
    """Has one type for every layer, so that the loop is compiled once."""

    def __init__(self, layer: Layer) -> None:
        self.cells, self.columns = layer.cells, layer.columns


class Prefetcher(Compiled):
    def __init__(self, model: Model) -> None:
        layers = list(model.layers().values()) if needs.PLACES.met_by(model) else []
        large = [layer for layer in layers if len(layer.cells) >= _LARGE_MAP]
        self.count = len(large)
        self.grids = [_Grid(layer) for layer in large] or [_NO_GRID]
        self.row_word, self.column_word = model.space.place_words()

    def agent(self, crowd: Crowd, row: int) -> None:
        prefetch(crowd.agents, row)
        prefetch(crowd.states, row)
        prefetch(crowd.actions, row)

    @unchecked
    def surroundings(self, crowd: Crowd, row: int) -> None:
        for index in range(self.count):
            layer = self.grids[np.uint64(index)]
            here = crowd.states[row, self.row_word] * layer.columns
            here += crowd.states[row, self.column_word]
            for down in (-layer.columns, 0, layer.columns):  # A prefetch off the map is harmless.
                prefetch(layer.cells, here + down - 1)
                prefetch(layer.cells, here + down + 1)


_NO_GRID = _Grid(Layer([[0.0]])).pack()  # A list needs an item to have a type.
