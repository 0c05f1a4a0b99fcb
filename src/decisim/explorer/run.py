"""`Run`: one mechanism's simulation, with its series so far."""

import copy
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from decisim.catalog.composition import Composition
from decisim.core.market import Market
from decisim.core.model import Model
from decisim.explorer.scenario import Changes
from decisim.simulation.scoring import Scorekeeper
from decisim.simulation.simulation import Simulation

Floats = NDArray[np.float64]
Series = tuple[Floats, Floats]  # steps, values


class Run:
    def __init__(self, model: Model, composition: Composition, seed: int) -> None:
        self.simulation = Simulation(model, composition, seed=seed, explain=True)
        self.can_copy = _can_copy(self.simulation.model)
        self._history: dict[str, Floats] = {}  # of a world, at every step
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
        if simulation.is_world:
            self._history = simulation.history.series() | self._rational_series()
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
        return [*self._history, *self._samples]

    def series(self, name: str) -> Series:
        if name in self._history:
            return np.arange(len(self._history[name]), dtype=float), self._history[name]
        steps, values = np.array(self._samples.get(name, ()), dtype=float).reshape(-1, 2).T
        return steps, values

    def latest(self, name: str) -> float:
        if name in self._history:
            return float(self._history[name][-1])
        return float(self._samples[name][-1][1]) if name in self._samples else np.nan


def _can_copy(model: Model) -> bool:
    try:
        return model.replayable and bool(copy.deepcopy(model))
    except TypeError:  # It holds an open file, a lock or the like.
        return False
