"""`History`: a world's series at every step so far, in total and by group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.native import kernel, unchecked
from decisim.simulation.group import Group
from decisim.simulation.recorder import Recorder, measures_of

_SHORT_PAGE = 1000  # ticks; shorter pages are joined, so that a stepped run stays quick
Series = dict[str, NDArray[np.float64]]


class History:
    def __init__(self, model: Model, names: list[str], groups: list[Group]) -> None:
        self.group_names = names
        tracked: tuple[str, ...] = getattr(model, "tracked", ())
        measures = measures_of(model)
        self._readings: list[str] = [*getattr(model, "indicators", ()), *measures]
        self._names = ["population", "reward", *(f"mean_{n}" for n in tracked), *self._readings]
        self._unlisted = [name for name, each in measures.items() if each.role == "stop"]
        self._has_field = np.array(
            [[name in group.model.space.fields for name in tracked] for group in groups], dtype=bool
        )
        self._traits = [[f"own_{name}" for name in group.spreads] for group in groups]
        self._masks: dict[Any, NDArray[np.bool_]] = {}
        self._pages: list[list[NDArray[Any]]] = []

    def clear(self) -> None:
        self._pages = []

    def collect(self, recorder: Recorder) -> bool:
        """False if there was nothing new."""
        if filled := recorder.filled:
            tables = recorder.totals, recorder.field_sums, recorder.trait_sums, recorder.readings
            self._pages.append([table[:filled].copy() for table in tables])
            recorder.filled = 0
        return filled > 0

    def amend(self, readings: Mapping[str, float]) -> None:
        """Fill in measures of the last step."""
        for name, value in readings.items():
            self._pages[-1][-1][-1, self._readings.index(name)] = value

    def last_reading(self, name: str) -> float:
        return float(self._pages[-1][-1][-1, self._readings.index(name)])

    def series(self, group: int | Sequence[int] | None = None) -> Series:
        """Values at steps 0 to now, of some groups or of all agents. Means over nobody are NaN."""
        length = sum(len(page[0]) for page in self._pages)
        if len(self._pages) > 1 + length // _SHORT_PAGE:
            self._pages = [[np.concatenate(pages) for pages in zip(*self._pages, strict=True)]]
        every = range(len(self._traits))
        chosen = (group,) if isinstance(group, int) else tuple(every if group is None else group)
        if chosen not in self._masks:
            self._masks[chosen] = np.array([each in chosen for each in every])
        names = self._names + self._traits[chosen[0]] if len(chosen) == 1 else self._names
        table, start, acted = np.empty((len(names), length)), 0, np.nan
        for totals, *others in self._pages:
            whose = self._masks[chosen], self._has_field
            acted = _fill(table, start, acted, *whose, totals.view(float), *others)
            start += len(totals)
        found = dict(zip(names, table, strict=True))
        for name in self._unlisted:
            del found[name]
        return found

    def lacking(self, groups: Sequence[int]) -> set[str]:
        """The series that say nothing about these groups in particular."""
        absent = np.flatnonzero(~self._has_field[list(groups)].any(axis=0))
        return {*self._readings, *(self._names[2 + field] for field in absent)}


@kernel
@unchecked
def _fill(
    table: Any,
    start: int,
    acted: float,
    chosen: Any,
    has_field: Any,
    totals: Any,
    sums: Any,
    traits: Any,
    readings: Any,
) -> float:
    """`totals` has each group's population, and then its reward. `acted` is the last population."""
    steps, fields, last = len(totals), sums.shape[2], 0
    population, reward = table[0, start : start + steps], table[1, start : start + steps]
    for step in range(steps):  # One series at a time, in loops that vectorise.
        population[step] = reward[step] = 0.0
    for group in range(len(chosen)):
        last = group if chosen[group] else last
        for step in range(steps * chosen[group]):
            population[step] += totals[step, 2 * group]
            reward[step] += totals[step, 2 * group + 1]
    reward[0] /= acted
    for step in range(1, steps):
        reward[step] /= _known(population[step - 1])
    for field in range(fields):
        for step in range(steps):
            total = count = 0.0
            for group in range(len(chosen)):
                if chosen[group] and has_field[group, field]:
                    total, count = total + sums[step, group, field], count + totals[step, 2 * group]
            table[2 + field, start + step] = total / _known(count)
    for reading in range(readings.shape[1]):
        values = table[2 + fields + reading, start : start + steps]
        for step in range(steps):
            values[step] = readings[step, reading]
    for row in range(2 + fields + readings.shape[1], len(table)):
        for step in range(steps):
            total = traits[step, last, row - 2 - fields - readings.shape[1]]
            table[row, start + step] = total / _known(population[step])
    return _known(population[steps - 1])


def _known(count: float) -> float:
    """A mean over nobody is NaN."""
    return count if count > 0 else np.nan
