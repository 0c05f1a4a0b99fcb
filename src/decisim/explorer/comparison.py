"""`Comparison`: several mechanisms on one seed, kept in step. It knows nothing of the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from numpy.typing import NDArray

from decisim.catalog.composition import Composition, as_composition
from decisim.catalog.plain import plain
from decisim.core.model import Model
from decisim.core.world import World
from decisim.errors import RunError
from decisim.explorer.menu import from_anywhere
from decisim.simulation.scoring import Scorekeeper
from decisim.simulation.simulation import Simulation

MAX_TICKS = 1_000_000  # A world keeps its whole history.
_STUDY_STEPS, _STUDY_RUNS = 1000, 10

Track = tuple[NDArray[np.float64], NDArray[np.float64]]  # steps, values


class Contender:
    """One mechanism's run, and its series so far."""

    def __init__(self, model: Model, label: str, seed: int) -> None:
        self.simulation = Simulation(model, label, seed=seed, explain=True)
        self.scores = None if self.simulation.is_world else Scorekeeper(self.simulation)
        self.history: dict[str, NDArray[np.float64]] = {}  # of a world, at every step
        self._samples: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._rewards = 0.0
        self._record(0)

    def advance(self, steps: int) -> None:
        self.simulation.advance(steps)
        self._record(steps)

    def _record(self, steps: int) -> None:
        simulation, found = self.simulation, {}
        if self.scores is None:
            self.history = simulation.history.series()
        else:
            before, self._rewards = self._rewards, simulation.episode_totals()[0]
            found = self.scores.now()
            found["reward"] = (self._rewards - before) / steps if steps else np.nan
        if len(simulation.mechanisms) == 1:
            found |= simulation.mechanisms[0].measure(simulation.model)
        for name, value in found.items():
            self._samples[name].append((simulation.step, value))

    def series_names(self) -> list[str]:
        return [*self.history, *self._samples]

    def track(self, name: str, after: int = -1) -> Track:
        """A series from just after a step until now."""
        if name in self.history:
            values = self.history[name][after + 1 :]
            return np.arange(after + 1.0, after + 1 + len(values)), values
        recent = [sample for sample in self._samples.get(name, ()) if sample[0] > after]
        steps, values = np.array(recent, dtype=float).reshape(-1, 2).T
        return steps, np.where(np.isfinite(values), values, np.nan)


class Comparison:
    def __init__(self, world: str, model: Model, labels: Sequence[str], seed: int) -> None:
        self.world, self.model, self.labels, self.seed = world, model, list(labels), seed
        self.is_world = isinstance(model, World)
        self.contenders = [Contender(model, label, seed) for label in labels]
        self.shifts: dict[int, dict[str, Any]] = {}
        self.step = 0
        self._failure: str | None = None

    def advance(self, steps: int) -> None:
        if self._failure:  # Those before the one that failed are ahead of the rest.
            raise RunError(self._failure)
        if self.is_world and self.step + steps > MAX_TICKS:
            raise RunError(f"The explorer stops at {MAX_TICKS:,} steps. Run a study to go further.")
        for label, contender in zip(self.labels, self.contenders, strict=True):
            try:
                contender.advance(steps)
            except RunError as error:
                self._failure = f"{label} failed: {error}\nPress Reset to start again."
                raise RunError(self._failure) from error
        self.step += steps

    def shift(self, changes: Mapping[str, Any]) -> None:
        """Change parameters from the next step on, in all runs or in none."""
        simulations = [contender.simulation for contender in self.contenders]
        for simulation in simulations:
            simulation.composition.check(simulation.model.prepare_shift(changes))
        for simulation in simulations:
            simulation.shift(changes)
        self.shifts.setdefault(self.step, {}).update(changes)

    def study_file(self) -> str:
        """A study whose run 0 is this comparison, up to the present step."""
        study = {
            "world": from_anywhere(self.world),
            "mechanisms": [
                _in_study(as_composition(label)) for label in dict.fromkeys(self.labels)
            ],
            "steps": max(self.step or _STUDY_STEPS, max(self.shifts, default=0) + 1),
            "runs": _STUDY_RUNS,
            "seed": self.seed,
            "set": _in_toml(self.model.given()),
            "shifts": {str(step): _in_toml(changes) for step, changes in self.shifts.items()},
        }
        return tomli_w.dumps({key: value for key, value in study.items() if value != {}})


def _in_study(composition: Composition) -> str:
    return "+".join(
        from_anywhere(member.label) + (f"*{member.count}" if member.count else "")
        for member in composition.groups
    )


def _in_toml(values: Mapping[str, Any]) -> dict[str, Any]:
    def written(value: Any) -> Any:
        if isinstance(value, Path):
            return value.expanduser().resolve().as_posix()
        if isinstance(value, tuple):
            return ",".join(map(str, value))
        return "none" if value is None else plain(value)

    return {key: written(value) for key, value in values.items()}
