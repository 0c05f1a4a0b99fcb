"""`Run`: one mechanism's simulation, with its series so far."""

import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from decisim.catalog.composition import Composition
from decisim.core import needs
from decisim.core.market import Market
from decisim.core.model import Model
from decisim.explorer.scenario import Changes
from decisim.simulation.recorder import measures_of
from decisim.simulation.scoring import Scorekeeper
from decisim.simulation.simulation import Simulation
from decisim.views.live import Watcher

Floats = NDArray[np.float64]
Series = tuple[Floats, Floats]  # steps, values


class Run:
    def __init__(self, model: Model, composition: Composition, seed: int) -> None:
        self.simulation = Simulation(model, composition, seed=seed, explain=True)
        self.can_copy = _can_copy(self.simulation.model)
        self._history: dict[str, Floats] = {}  # of a world, at every step
        self._parts: dict[str, dict[str, Floats]] = {}  # of kinds and groups, once asked for
        self._recorded = -1  # the step
        self.watcher = Watcher()
        schedules = measures_of(self.simulation.model).items()
        # The steps between the values of each measure, or 0 if a run takes it only at its end.
        self.measures = {name: each.every for name, each in schedules if each.role == "measure"}
        self._samples: dict[str, list[tuple[int, float]]] = {}  # at the steps that were recorded
        self._totals: dict[str, tuple[float, int]] = {}  # sum and count, at the last sample
        self._rational_prices: dict[int, float] = {}  # by the first step at which each holds
        self._solve_market(0)
        self.record()

    @cached_property
    def scores(self) -> Scorekeeper:
        return Scorekeeper(self.simulation)

    def copy(self) -> Self:
        """An independent run at the same step."""
        twin = copy.copy(self)
        vars(twin).pop("scores", None)
        twin.simulation = copy.deepcopy(self.simulation)
        twin._samples = {name: list(samples) for name, samples in self._samples.items()}
        twin._totals, twin._rational_prices = dict(self._totals), dict(self._rational_prices)
        return twin

    def set_stop(self, stop: bool) -> None:
        """From another thread, make `advance` raise `Stopped` in mid-step."""
        self.simulation.stop[0] = stop

    def shifted(self, changes: Changes) -> Self:
        """The run with other parameters from the next step on: a copy, if it can be copied."""
        twin = self.copy() if self.can_copy else self
        twin.simulation.shift(changes)
        twin._solve_market(twin.simulation.step + 1)
        if not twin.simulation.is_world:
            twin.scores.now()  # Raises now, and not a step later, if the model cannot be scored.
        return twin

    def _solve_market(self, step: int) -> None:
        model = self.simulation.model
        if isinstance(model, Market) and "rational_price" not in model.indicators:
            self._rational_prices[step] = model.equilibrium_price()

    def record(self) -> None:
        """Bring the series up to the present step."""
        simulation, found = self.simulation, {}
        if simulation.step == self._recorded:  # It has ended.
            return
        self._recorded, self._parts = simulation.step, {}
        if simulation.is_world:
            self._history = simulation.history.series() | self._rational_series()
            if final := [name for name, every in self.measures.items() if not every]:
                now = simulation.measures()  # Once a frame, since it may cost as much as a tick.
                found = {name: now[name] for name in final}
                self._history = {n: each for n, each in self._history.items() if n not in final}
        else:
            rewards, episodes, returns = simulation.episode_totals()
            found = self.scores.now() | self._mean("episode_return", returns, episodes)
            found |= self._mean("reward", rewards, simulation.step)
        if len(simulation.mechanisms) == 1:
            found |= simulation.mechanisms[0].measure(simulation.model)
        for name, value in found.items():
            self._samples.setdefault(name, []).append((simulation.step, value))

    def _rational_series(self) -> dict[str, Floats]:
        prices = np.array(list(self._rational_prices.values()))
        if np.isnan(prices).all():
            return {}
        lengths = np.diff([*self._rational_prices, self.simulation.step + 1])
        return {"rational_price": np.repeat(prices, lengths)}

    def _mean(self, name: str, total: float, count: int) -> dict[str, float]:
        """The mean since the last sample. Without new values there is no new sample."""
        if name not in self._totals:
            self._totals[name] = total, count
            return {name: np.nan}
        total_before, count_before = self._totals[name]
        self._totals[name] = total, count
        new = count - count_before
        return {name: (total - total_before) / new} if new else {}

    def series_names(self) -> list[str]:
        """Those of a kind or a group are written `population.wolf`."""
        names = [*self._history, *self._samples]
        is_mix = any(group.count for group in self.simulation.composition.groups)
        for part, _, lacking in self.simulation.selections:
            if is_mix or part in needs.kinds_of(self.simulation.model):
                shared = {*lacking, "rational_price"}
                names += [f"{name}.{part}" for name in self._history if name not in shared]
        return names

    def _at_every_step(self, name: str) -> Floats | None:
        stem, _, part = name.partition(".")
        for each in self.simulation.selections:
            if each.name == part and part not in self._parts:
                self._parts[part] = self.simulation.history.series(each.groups)
        return self._history.get(name, self._parts.get(part, {}).get(stem))

    def series(self, name: str) -> Series:
        if (found := self._at_every_step(name)) is not None:
            every = self.measures.get(name, 1)
            return np.arange(0, len(found), every, dtype=float), found[::every]
        steps, values = np.array(self._samples.get(name, ()), dtype=float).reshape(-1, 2).T
        return steps, values

    def latest(self, name: str) -> float:
        if (found := self._at_every_step(name)) is not None:
            return float(found[:: self.measures.get(name, 1)][-1])
        return float(self._samples[name][-1][1]) if name in self._samples else np.nan


def _can_copy(model: Model) -> bool:
    try:
        return model.replayable and bool(copy.deepcopy(model))
    except TypeError:  # It holds an open file, a lock or the like.
        return False
