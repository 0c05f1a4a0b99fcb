"""`History`: a world's series at every step so far, in total and by group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.simulation.group import Group
from decisim.simulation.recorder import Recorder, measures_of

Series = dict[str, NDArray[np.float64]]


class History:
    def __init__(self, model: Model, names: list[str], groups: list[Group]) -> None:
        self.group_names = names
        self._tracked: tuple[str, ...] = getattr(model, "tracked", ())
        measures = measures_of(model)
        self._readings: list[str] = [*getattr(model, "indicators", ()), *measures]
        self._unlisted = {name for name, each in measures.items() if each.role == "stop"}
        self._has_field = {
            name: [name in group.model.space.fields for group in groups] for name in self._tracked
        }
        self._traits = [list(group.spreads) for group in groups]
        self._pages: list[list[NDArray[Any]]] = []

    def collect(self, recorder: Recorder) -> None:
        if recorder.filled:
            tables = recorder.totals, recorder.field_sums, recorder.trait_sums, recorder.readings
            self._pages.append([table[: recorder.filled].copy() for table in tables])
            recorder.filled = 0

    def amend(self, readings: Mapping[str, float]) -> None:
        """Fill in measures of the last step."""
        for name, value in readings.items():
            self._pages[-1][-1][-1, self._readings.index(name)] = value

    def last_reading(self, name: str) -> float:
        return float(self._pages[-1][-1][-1, self._readings.index(name)])

    def series(self, group: int | Sequence[int] | None = None) -> Series:
        """Values at steps 0 to now, of some groups or of all agents. Means over nobody are NaN."""
        if len(self._pages) > 1:
            self._pages = [[np.concatenate(pages) for pages in zip(*self._pages, strict=True)]]
        totals, field_sums, trait_sums, readings = self._pages[0]
        every = range(len(self._traits))
        chosen = [group] if isinstance(group, int) else list(every if group is None else group)
        population = _total(totals["population"], chosen)
        alive = _or_nan(population)
        acted = np.concatenate([[np.nan], alive[:-1]])
        found = {"population": population, "reward": _total(totals["reward"], chosen) / acted}
        for index, name in enumerate(self._tracked):
            having = [each for each in chosen if self._has_field[name][each]]
            counted = alive if having == chosen else _or_nan(_total(totals["population"], having))
            found[f"mean_{name}"] = _total(field_sums[:, :, index], having) / counted
        for index, name in enumerate(self._readings):
            if name not in self._unlisted:
                found[name] = readings[:, index]
        if len(chosen) == 1:
            for index, name in enumerate(self._traits[chosen[0]]):
                found[f"own_{name}"] = trait_sums[:, chosen[0], index] / alive
        return found

    def lacking(self, groups: Sequence[int]) -> set[str]:
        """The series that say nothing about these groups in particular."""
        absent = (n for n, has in self._has_field.items() if not any(has[each] for each in groups))
        return {*self._readings, *(f"mean_{name}" for name in absent)}


def _total(by_group: NDArray[np.float64], groups: list[int]) -> NDArray[np.float64]:
    return np.asarray(
        by_group[:, groups[0]].copy() if len(groups) == 1 else by_group[:, groups].sum(1)
    )


def _or_nan(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(counts > 0, counts, np.nan)
