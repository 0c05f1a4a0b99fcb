"""`Job`: everything that determines one run, and the check made before any run starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from decisim.catalog.composition import Composition
from decisim.core import needs
from decisim.core.model import Model
from decisim.core.world import World
from decisim.errors import InputError
from decisim.simulation.layer_updates import check_series


class Limits(NamedTuple):
    steps: int
    records: int  # in a series, unless `record_every` is given


_IN_A_WORLD, _IN_EPISODES = Limits(10_000_000, 10_000), Limits(1_000_000_000_000, 50)


@dataclass(frozen=True)
class Recording:
    """What a run keeps besides its summary row. None of it changes the run.

    `every` is the interval of the series. `agents` and `maps` are the intervals of per-agent
    records and of snapshots of the layers; none are kept by default. Step 0 and the last step
    are always among those recorded.
    """

    every: int | None = None
    agents: int | None = None
    maps: int | None = None

    def __post_init__(self) -> None:
        for name, interval in vars(self).items():
            if interval is not None and not (isinstance(interval, int) and interval >= 1):
                raise InputError(f"The recording interval `{name}` must be 1 or more steps.")


@dataclass(frozen=True)
class Job:
    model: Model
    composition: Composition
    steps: int
    run: int = 0
    seed: int = 0
    # Each shift applies once that many steps have been made.
    shifts: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    recording: Recording = Recording()
    # The swept parameters, already applied to `model` and `composition`. They label the run's rows.
    varied: Mapping[str, Any] = field(default_factory=dict)
    debug: bool = False
    # Work to do in place of a run, such as a fit. It fills the record's row and tables.
    task: Callable[[Any, Any], None] | None = None
    # The model as `check` prepared it, until a lone run takes it and so need not set it up again.
    prepared: list[Model] = field(default_factory=list, init=False, compare=False)

    def __post_init__(self) -> None:
        if self.shifts:
            now, ahead = (self.model.fixed_over(each) for each in ([], list(self.shifts.values())))
            if wider := {name: value for name, value in ahead.items() if value != now.get(name)}:
                object.__setattr__(self, "model", self.model.replace(wider))

    def is_thread_safe(self) -> bool:
        return all(group.mechanism._is_thread_safe() for group in self.composition.groups)

    def replicate(self, run: int, seed: int) -> "Job":
        twin = object.__new__(Job)  # quicker than `replace`, which would check it all again
        vars(twin).update(vars(self), run=run, seed=seed)
        return twin

    def labels(self) -> dict[str, Any]:
        """The columns that identify this run in every table."""
        return {"mechanism": self.composition.label, **self.varied, "run": self.run}

    def _limits(self) -> Limits:
        return _IN_A_WORLD if isinstance(self.model, World) else _IN_EPISODES

    def series_interval(self) -> int:
        most = self._limits().records
        return self.recording.every or max(1, -(-self.steps // most))

    def check(self) -> Model:
        """Raise `InputError` for what is wrong before any run. Returns the prepared last model."""
        limit = self._limits().steps
        if not (isinstance(self.steps, int) and 0 <= self.steps <= limit):
            raise InputError(f"steps must be a whole number from 0 to {limit:,}, not {self.steps}.")
        model = self.composition.applied_to(self.model).prepare(self.seed)
        self.composition.check(model)
        if self.recording.maps and not needs.MAP.met_by(model):
            raise InputError(f"{model.name} has no map to record.")
        for step, changes in sorted(self.shifts.items()):
            if not (isinstance(step, int) and 0 <= step < self.steps):
                raise InputError(f"A shift at step {step} is not within {self.steps:,} steps.")
            check_series(model, step)
            model = model.prepare_shift(changes)
            self.composition.check(model)
        check_series(model, self.steps)
        return model
