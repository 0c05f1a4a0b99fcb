"""`Recorder`: the totals that are taken after every tick of a world."""

import numpy as np

from decisim.core.crowd import Crowd
from decisim.core.model import Model
from decisim.native import (
    Compiled,
    as_float,
    outlined,
    python_only,
    real_at,
    records,
    unchecked,
    word_at,
)
from decisim.simulation.group import Group

PAGE = 1024  # ticks held before Python collects them


class Recorder(Compiled):
    _state_keys = {"visits": "visits"}

    def __init__(self, model: Model, groups: list[Group], count_visits: bool) -> None:
        fields = list(model.space.fields)
        tracked = getattr(model, "tracked", ())
        self.fields = records(len(tracked), word=int, whole=bool)
        self.fields[:] = [(fields.index(name), name in model.space.integers) for name in tracked]
        traits = max(len(group.limits) for group in groups)
        self.filled = 0
        self.totals = records((PAGE, len(groups)), population=float, reward=float)
        self.field_sums = np.zeros((PAGE, len(groups), len(tracked)))
        self.trait_sums = np.zeros((PAGE, len(groups), traits))
        self.readings = np.zeros((PAGE, len(getattr(model, "indicators", ()))))
        self.visits = np.zeros((0, 0), dtype=np.int64)
        self.row_word, self.column_word = model.space.place_words()
        if count_visits:
            layer = next(iter(model.layers().values()))
            self.visits = np.zeros((layer.rows, layer.columns), dtype=np.int64)

    @python_only
    def watch(self, model: Model) -> None:
        names = getattr(model, "indicators", ())
        indicators = records(len(names), address=int, whole=bool)
        indicators[:] = [(model.address_of(n), isinstance(getattr(model, n), int)) for n in names]
        self.indicators = indicators

    @outlined
    @unchecked
    def take(self, crowd: Crowd, groups: list[Group]) -> None:
        line = self.filled
        self.filled += 1
        for index in range(self.totals.shape[1]):
            group, totals = groups[index], self.totals[line, index]
            totals.population, totals.reward = group.count, group.reward
            group.reward = 0.0
            for field in range(len(self.fields)):
                self.field_sums[line, index, field] = self._field_sum(crowd, index, field)
            for trait in range(len(group.limits)):
                self.trait_sums[line, index, trait] = _trait_sum(crowd, group, index, trait)
        for index in range(len(self.indicators)):
            address, whole = self.indicators[index].address, self.indicators[index].whole
            self.readings[line, index] = word_at(address)[0] if whole else real_at(address)[0]
        if self.visits.size > 0:
            self._count_visits(crowd)

    @unchecked
    def _field_sum(self, crowd: Crowd, group: int, field: int) -> float:
        word, whole, total = self.fields[field].word, self.fields[field].whole, 0.0
        alone = self.totals.shape[1] == 1
        for row in range(crowd.count):
            if alone or crowd.agents[row].group == group:
                value = crowd.states[row, word]
                total += value if whole else as_float(value)
        return total

    def _count_visits(self, crowd: Crowd) -> None:
        for row in range(crowd.count):
            self.visits[crowd.states[row, self.row_word], crowd.states[row, self.column_word]] += 1


def _trait_sum(crowd: Crowd, group: Group, index: int, trait: int) -> float:
    total = 0.0
    for row in range(crowd.count):
        if crowd.agents[row].group == index:
            total += group.traits[crowd.agents[row].slot, trait]
    return total
