"""`Recorder`: the totals that are taken after every tick of a world."""

import numpy as np

from decisim.core.crowd import Crowd
from decisim.core.model import Model
from decisim.core.ticks import Scheduled, is_due, measures_in
from decisim.native import (
    Compiled,
    as_float,
    kernel,
    outlined,
    python_only,
    real_at,
    records,
    resized,
    unchecked,
    word_at,
)
from decisim.simulation.group import Group

PAGE = 16_384  # the most ticks held before Python collects them
_NEVER = HIDDEN = -1


def measures_of(model: Model) -> dict[str, Scheduled]:
    """Its measures, and its conditions for stopping."""
    return measures_in(getattr(model, "_sim_schedules", {}))


class Recorder(Compiled):
    """Its `readings` are the indicators, and then the measures, which are NaN when not due."""

    _unkept = ("totals", "field_sums", "trait_sums", "readings")
    _state_keys = {"visits": "visits"}

    def __init__(self, model: Model, groups: list[Group], count_visits: bool) -> None:
        tracked = getattr(model, "tracked", ())
        self.fields = records((len(groups), len(tracked)), word=int, whole=bool)
        for index, space in enumerate(group.model.space for group in groups):
            self.fields[index] = [
                (space.word_of(name) if name in space.fields else 0, name in space.integers)
                for name in tracked
            ]
        measures = measures_of(model).values()
        self.measures = records(len(measures), first=int, every=int, stops=bool)
        self.measures[:] = [
            (_NEVER, 0, False) if each.in_python else (each.first, each.every, each.role == "stop")
            for each in measures
        ]
        self.has_ended = False
        traits = max(len(group.limits) for group in groups)
        self.filled = 0
        self.totals = records((0, len(groups)), population=float, reward=float)
        self.field_sums = np.zeros((0, len(groups), len(tracked)))
        self.trait_sums = np.zeros((0, len(groups), traits))
        self.readings = np.zeros((0, len(getattr(model, "indicators", ())) + len(measures)))
        self.visits = np.zeros((0, 0), dtype=np.int64)
        self.row_word, self.column_word = model.space.place_words()
        if count_visits:
            rows, columns = (model.space.integers[name].high + 1 for name in ("row", "column"))
            if not (model.space.header and model.space.header.places):  # It has no grid.
                layer = next(iter(model.layers().values()))
                rows, columns = layer.rows, layer.columns
            self.visits = np.zeros((rows, columns), dtype=np.int64)

    @python_only
    def reserve(self, ticks: int) -> None:
        """For these ticks, and one before them."""
        if ticks >= len(self.totals):
            for name in self._unkept:
                setattr(self, name, resized(getattr(self, name), ticks + 1))

    def has_room(self) -> bool:
        return self.filled < len(self.totals)

    @python_only
    def watch(self, model: Model) -> None:
        names = getattr(model, "indicators", ())
        indicators = records(len(names), address=int, whole=bool)
        indicators[:] = [(model.address_of(n), isinstance(getattr(model, n), int)) for n in names]
        self.model, self.indicators = model, indicators
        is_listed = "sim_agents" in vars(model) and not model.space.header
        self.count_address = vars(model)["sim_agents"].counts.address_of("rows") if is_listed else 0
        self.show_agents(HIDDEN)

    def show_agents(self, count: int) -> None:
        """Where agents do not meet, only measures and `aggregate` may list them."""
        if self.count_address != 0:
            word_at(self.count_address)[0] = count

    @kernel
    def measure(self, number: int, count: int) -> float:
        self.show_agents(count)
        value = self.model._sim_measure(number)
        self.show_agents(HIDDEN)
        return value

    @outlined
    @unchecked
    def take(self, crowd: Crowd, groups: list[Group]) -> None:
        if not self.has_room():
            raise IndexError("no memory was reserved for this tick")
        line = self.filled
        self.filled += 1
        for index in range(self.totals.shape[1]):
            group, totals = groups[index], self.totals[line, index]
            totals.population, totals.reward = group.count, group.reward
            group.reward = 0.0
            for trait in range(len(group.limits)):
                self.trait_sums[line, index, trait] = _trait_sum(crowd, group, index, trait)
        for field in range(self.fields.shape[1]):
            self._sum_field(crowd, line, field)
        for index in range(len(self.indicators)):
            address, whole = self.indicators[index].address, self.indicators[index].whole
            self.readings[line, index] = word_at(address)[0] if whole else real_at(address)[0]
        for number in range(len(self.measures)):
            schedule, value = self.measures[number], np.nan
            if is_due(int(self.model.sim_clock.now), schedule.first, schedule.every):
                value = self.measure(number, crowd.count)
                self.has_ended |= schedule.stops and value != 0
            self.readings[line, len(self.indicators) + number] = value
        if self.visits.size > 0:
            self._count_visits(crowd)

    @unchecked
    def _sum_field(self, crowd: Crowd, line: int, field: int) -> None:
        """A group that lacks the field sums word 0, which nobody reads."""
        sums = self.field_sums[line]
        if len(sums) == 1:
            word, whole, total = self.fields[0, field].word, self.fields[0, field].whole, 0.0
            for row in range(crowd.count):
                value = crowd.states[np.uint64(row), np.uint64(word)]
                total += value if whole else as_float(value)
            sums[0, field] = total
            return
        for each in range(len(sums)):
            sums[each, field] = 0.0
        for row in range(crowd.count):
            group = np.uint64(crowd.agents[np.uint64(row)].group)
            place = self.fields[group, np.uint64(field)]
            value = crowd.states[np.uint64(row), np.uint64(place.word)]
            sums[group, np.uint64(field)] += value if place.whole else as_float(value)

    def _count_visits(self, crowd: Crowd) -> None:
        for row in range(crowd.count):
            self.visits[crowd.states[row, self.row_word], crowd.states[row, self.column_word]] += 1


def _trait_sum(crowd: Crowd, group: Group, index: int, trait: int) -> float:
    total = 0.0
    for row in range(crowd.count):
        if crowd.agents[row].group == index:
            total += group.traits[crowd.agents[row].slot, trait]
    return total
