"""`Comparison`: the runs of a scenario, kept at one step. It knows nothing of the page."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeGuard

from decisim.core import needs
from decisim.core.model import Model
from decisim.core.world import World
from decisim.errors import InputError, RunError
from decisim.explorer.labels import value_text
from decisim.explorer.run import Run
from decisim.explorer.scenario import Scenario
from decisim.simulation.simulation import Stopped


class Pace(NamedTuple):
    steps_a_second: int  # at first
    most_steps: int


# A world keeps its whole history.
_IN_A_WORLD, _IN_EPISODES = Pace(30, 1_000_000), Pace(300, 10**12)
_ADVANCE_SECONDS, _BATCH_SECONDS, _SLOW_SECONDS = 0.15, 0.03, 0.4


class Comparison:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.step = scenario, 0
        self._start = scenario.starting_model()
        self.runs = [
            Run(self._start, composition, scenario.seed) for composition in scenario.compositions()
        ]
        try:
            scenario.check_shifts()
        except InputError as error:
            raise InputError(f"One of the changes mid-run would then fail. {error}") from None
        self.pace = _IN_A_WORLD if self.runs[0].simulation.is_world else _IN_EPISODES
        self._unshifted = self.runs  # as they reached this step
        self._step_seconds = math.inf
        self._failure: str | None = None

    def parameters(self) -> list[dict[str, Any]]:
        """Each run's parameters for the next step. A network's size replaces `agents`."""
        models = [run.simulation.model for run in self.runs]
        return [
            model.settings() | ({"agents": model.agents} if _has_one_kind(model) else {})
            for model in models
        ]

    def changes(self) -> list[tuple[int, str]]:
        """The step of each change mid-run, and its parameter with the values before and after."""
        values, found = self._start.settings(), []
        for step, changes in self.scenario.shifts.items():
            for key, value in changes.items():
                found.append((step, f"{key} {value_text(values[key])} → {value_text(value)}"))
            values |= changes
        return found

    @property
    def has_ended(self) -> bool:
        """Whether the world has ended every run. One that ends sooner stays as it was."""
        return all(run.simulation.has_ended for run in self.runs)

    @property
    def can_stop(self) -> bool:
        """Whether the next `advance` may be stopped. Quick steps are left to finish."""
        return self._step_seconds > _SLOW_SECONDS and self.runs[0].can_copy

    def set_stop(self, stop: bool) -> None:
        for run in self.runs:
            run.set_stop(stop)

    def advance(self, steps: int) -> bool:
        """Make at least one step, and up to `steps` if they are quick. False if it was stopped."""
        self._refuse_after_failure()
        if self.has_ended:
            return True
        if self.step >= self.pace.most_steps:
            raise RunError(f"The explorer stops at {self.step:,} steps. Run a study to go further.")
        later = [step for step in self.scenario.shifts if step > self.step]
        until = min([self.step + steps, *later, self.pace.most_steps])
        if self.can_stop:
            saved = [run.copy() for run in self.runs]  # A stop leaves a run in mid-step.
            try:
                self._advance_by(1)
            except Stopped:
                self.runs = saved
                if self.step not in self.scenario.shifts:
                    self._unshifted = saved
                return False
        else:
            self._advance_towards(until)
        for run in self.runs:
            with self._blaming(run):
                run.record()
        self._unshifted = self.runs
        if changes := self.scenario.shifts.get(self.step):
            self.runs, self._step_seconds = list(self.runs), math.inf
            for index, run in enumerate(self._unshifted):
                with self._blaming(run):
                    self.runs[index] = run.shifted(changes)
        return True

    def _advance_towards(self, until: int) -> None:
        deadline = time.perf_counter() + _ADVANCE_SECONDS
        while True:
            # A growing population makes each step slower, so a batch at most doubles the run.
            affordable = min(int(_BATCH_SECONDS / self._step_seconds), self.step)
            self._advance_by(min(until - self.step, max(1, affordable)))
            if self.step == until or self.has_ended or time.perf_counter() > deadline:
                return

    def _advance_by(self, steps: int) -> None:
        began = time.perf_counter()
        for run in self.runs:
            with self._blaming(run):
                run.simulation.advance(steps)
        self.step = max(run.simulation.step for run in self.runs)
        self._step_seconds = (time.perf_counter() - began + 1e-9) / steps

    @contextlib.contextmanager
    def _blaming(self, run: Run) -> Iterator[None]:
        """After a failure the runs are no longer at one step, so none may go on."""
        try:
            yield
        except Stopped:
            raise
        except Exception as error:
            label = run.simulation.composition.label
            self._failure = f"{label} failed: {error}\nPress Reset to start again."
            raise RunError(self._failure) from error

    def _refuse_after_failure(self) -> None:
        if self._failure:
            raise RunError(self._failure)

    def shift(self, key: str, value: Any) -> None:
        """Change a parameter from the next step on, in all runs or in none.

        All changes at one step are made as one shift, as a replay or a study will make them.
        """
        self._refuse_after_failure()
        if self.has_ended:
            raise InputError("Every run has ended, so there is no next step to change.")
        if _has(self.runs, key, value):
            return
        changes = {**self.scenario.shifts.get(self.step, {}), key: value}
        if _has(self._unshifted, key, value):
            del changes[key]
        scenario = self.scenario.with_shift(self.step, changes)
        scenario.check_shifts()
        started, needed = self._start.settings(), scenario.starting_model().settings()
        if wider := [name for name in needed if repr(needed[name]) != repr(started[name])]:
            values = " and ".join(f"{name}={value_text(needed[name])}" for name in wider)
            raise InputError(f"For {key}={value_text(value)} mid-run, start with {values}.")
        self.runs = [run.shifted(changes) if changes else run for run in self._unshifted]
        self.scenario, self._step_seconds = scenario, math.inf


def _has_one_kind(model: Model) -> TypeGuard[World]:
    return needs.agents_meet(model) and not needs.kinds_of(model)


def _has(runs: list[Run], key: str, value: Any) -> bool:
    return all(run.simulation.model.settings().get(key) == value for run in runs)
