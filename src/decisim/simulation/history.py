"""`History`: a world's series at every step so far, in total and by group."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.simulation.group import Group
from decisim.simulation.recorder import Recorder

Series = dict[str, NDArray[np.float64]]


class History:
    def __init__(self, model: Model, names: list[str], groups: list[Group]) -> None:
        self.group_names = names
        self._tracked: tuple[str, ...] = getattr(model, "tracked", ())
        self._indicators: tuple[str, ...] = getattr(model, "indicators", ())
        self._traits = [list(group.spreads) for group in groups]
        self._pages: list[list[NDArray[Any]]] = []

    def collect(self, recorder: Recorder) -> None:
        if recorder.filled:
            tables = recorder.totals, recorder.field_sums, recorder.trait_sums, recorder.readings
            self._pages.append([table[: recorder.filled].copy() for table in tables])
            recorder.filled = 0

    def series(self, group: int | None = None) -> Series:
        """Values at steps 0 to now, of one group or of all agents. Means over nobody are NaN."""
        if len(self._pages) > 1:
            self._pages = [[np.concatenate(pages) for pages in zip(*self._pages, strict=True)]]
        totals, field_sums, trait_sums, readings = self._pages[0]
        chosen = slice(None) if group is None else slice(group, group + 1)
        population = totals["population"][:, chosen].sum(axis=1)
        alive = np.where(population > 0, population, np.nan)
        acted = np.concatenate([[np.nan], alive[:-1]])
        found = {
            "population": population,
            "reward": totals["reward"][:, chosen].sum(axis=1) / acted,
        }
        for index, name in enumerate(self._tracked):
            found[f"mean_{name}"] = field_sums[:, chosen, index].sum(axis=1) / alive
        found |= {name: readings[:, index] for index, name in enumerate(self._indicators)}
        if group is not None or len(self._traits) == 1:
            for index, name in enumerate(self._traits[group or 0]):
                found[f"own_{name}"] = trait_sums[:, group or 0, index] / alive
        return found
