"""Runs one job, and records its summary row and its tables."""

import heapq
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from decisim.analysis.names import INTERVAL_STATISTICS, interval_column, usable
from decisim.batch.job import Job
from decisim.batch.pictures import snapshots
from decisim.core.model import building
from decisim.core.world import World
from decisim.errors import RunError
from decisim.native import kernel, unchecked
from decisim.native.compiler import compile_clock
from decisim.simulation.replicates import Replicates, is_repeatable
from decisim.simulation.scoring import Scorekeeper
from decisim.simulation.simulation import Simulation, Stopped
from decisim.storage.tables import RUN_COLUMNS, Columns, beside_key

_OWN_MEASURES = 50


@dataclass
class Record:
    """What one run produced. Its row and tables lack the job's labels, which never change.

    The tables are those of `storage.tables.DETAILS`.
    """

    job: Job
    row: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, list[Columns]] = field(default_factory=dict)
    simulation: Simulation | None = None  # only while it runs

    def add(self, table: str, columns: Columns) -> None:
        self.tables.setdefault(table, []).append(columns)

    def share_done(self) -> float:
        simulation = self.simulation
        return simulation.step / max(1, self.job.steps) if simulation else float(bool(self.row))


class Starter:
    """Starts one thread's runs. Those of one cell reuse each other's memory.

    Unless it `expects_replicates`, it prepares for that only when it meets a cell's second run.
    """

    def __init__(
        self,
        lanes: int = 1,
        stop: NDArray[np.int64] | None = None,
        expects_replicates: bool = False,
    ) -> None:
        self._lanes, self._stop, self._expects_replicates = lanes, stop, expects_replicates
        self._last: Job | None = None
        self._replicates: Replicates | None = None

    def start(self, job: Job) -> Simulation:
        last, self._last, cell = self._last, job, (job.model, job.composition)
        is_again = last and last.model is job.model and last.composition is job.composition
        self._replicates = self._replicates if is_again else None
        is_worth_it = (is_again or self._expects_replicates) and not (job.shifts or job.debug)
        if is_worth_it and not self._replicates and is_repeatable(*cell):
            self._replicates = Replicates(*cell, job.steps, self._lanes, self._stop)
        if self._replicates:
            return self._replicates.start(job.seed)
        if job.prepared:
            model, options = job.prepared.pop(), (self._lanes, self._stop, job.steps, 0)
            with building(model, *(group.mechanism for group in job.composition.groups)):
                simulation = Simulation._unfounded(model, job.composition, *options)
            simulation._found()
            return simulation
        given: Any = {"lanes": self._lanes, "debug": job.debug, "stop": self._stop}
        return Simulation(job.model, job.composition, seed=job.seed, **given)

    def forget(self) -> None:
        """A run has failed, perhaps in the middle of anything."""
        self._replicates = None


def execute(record: Record, starter: Starter) -> Record:
    """Fill in `record`. A failure is recorded in its row, under `error`, and not raised."""
    job, began = record.job, time.perf_counter() - compile_clock.seconds
    steps, agent_steps = job.steps, 0
    try:
        if job.task:
            job.task(record, starter._stop)
            metrics = record.row
        else:
            simulation = record.simulation = starter.start(job)
            measured = (_run_world if simulation.is_world else _run_solo)(record, simulation)
            names = _column_names(tuple(measured), tuple(job.labels()))
            metrics = dict(zip(names, measured.values(), strict=True))
            steps, agent_steps = simulation.step, simulation.agent_steps
    except Stopped:
        raise
    except RunError as error:
        metrics = {"error": str(error)}
        record.tables.clear()
        starter.forget()
    seconds = time.perf_counter() - compile_clock.seconds - began
    counts = {"seed": job.seed, "steps": steps, "agent_steps": agent_steps, "seconds": seconds}
    record.row, record.simulation = counts | metrics, None
    return record


@lru_cache(maxsize=64)
def _column_names(metrics: tuple[str, ...], labels: tuple[str, ...]) -> list[str]:
    return [usable(beside_key(name, {*labels, *RUN_COLUMNS})) for name in metrics]


def _every(interval: int | None, steps: int) -> Iterator[int]:
    return itertools.chain(range(0, steps, interval), [steps]) if interval else iter(())


def _is_due(interval: int | None, step: int, steps: int) -> bool:
    return interval is not None and (step % interval == 0 or step == steps)


def _stops(
    record: Record, simulation: Simulation, interval: int | None, also: int | None = None
) -> Iterator[int]:
    """Run to the end, making shifts and snapshots. Pause every `interval` steps, and at `also`."""
    job, wanted = record.job, record.job.recording
    schedules = [_every(n, job.steps) for n in (interval, wanted.agents, wanted.maps) if n]
    single = sorted({*job.shifts, also or job.steps, job.steps})
    for step, _ in itertools.groupby(heapq.merge(*schedules, single) if schedules else single):
        simulation.advance(step - simulation.step)
        step, last = simulation.step, simulation.step if simulation.has_ended else job.steps
        pictured = step == last and job.run == 0 and simulation.is_world
        due = _is_due(wanted.agents, step, last), _is_due(wanted.maps, step, last)
        for table, columns in snapshots(simulation, *due, pictured):
            record.add(table, columns)
        if _is_due(interval, step, last) or step == also:
            yield step
        if simulation.has_ended:
            return
        if step in job.shifts:
            simulation.shift(job.shifts[step])


def _own_measures(simulation: Simulation) -> dict[str, float]:
    names = simulation.history.group_names
    return {
        name if len(names) == 1 else f"{name}.{group}": float(value)
        for group, each in zip(names, simulation._groups, strict=True)
        for name, value in each.mechanisms[0].measure(each.model).items()
    }


def _run_world(record: Record, simulation: Simulation) -> dict[str, Any]:
    job, every = record.job, record.job.series_interval()
    # A mechanism's own measures cost too much to take at every step.
    seldom = (
        every * max(1, job.steps // every // _OWN_MEASURES) if _own_measures(simulation) else None
    )
    measured = {step: _own_measures(simulation) for step in _stops(record, simulation, seldom)}
    model, history, last = cast(World, simulation.model), simulation.history, simulation.step
    history.amend(measures := simulation.measures())
    series = history.series()
    metrics = model.metrics(series)
    metrics |= {name: value for name, value in measures.items() if name not in metrics}
    for name, schedule in simulation._measures.items():
        if schedule.role == "stop":
            metrics |= {"final_step": last, "stopped": float(simulation.has_ended)}
        elif not schedule.every:
            del series[name]
    for part, groups, lacking in simulation.selections:
        own = history.series(groups)
        for name, value in model.metrics(own).items():
            if name not in lacking or name in model.indicators:
                metrics[f"{name}.{part}"] = value
        series |= {f"{name}.{part}": own[name] for name in own if name not in lacking}
    metrics |= {name: values[-1] for name, values in series.items() if name.startswith("own_")}
    steps = np.arange(last + 1) if every == 1 else np.fromiter(_every(every, last), dtype=np.int64)
    columns = {"step": steps} | (series if every == 1 else {n: v[steps] for n, v in series.items()})
    for name in measured.get(last, ()):
        columns[name] = np.full(len(steps), np.nan)
        values = [each.get(name, np.nan) for each in measured.values()]
        columns[name][np.searchsorted(steps, list(measured))] = values
    if every > 1:
        taken = job.labels()
        columns |= _intervals({beside_key(name, taken): series[name] for name in series}, steps)
    record.add("series", columns)
    plain = {
        n: float(v) if isinstance(v, float) else np.asarray(v).item() for n, v in metrics.items()
    }
    return plain | (measured.get(last) or _own_measures(simulation))


def _intervals(series: Columns, steps: NDArray[np.int64]) -> Columns:
    """Each series' mean, lowest and highest value over the steps since the row before."""
    found = {}
    for name, values in series.items():
        parts = np.empty((len(INTERVAL_STATISTICS), len(steps)))
        _summarise(values, steps, parts)
        for statistic, part in zip(INTERVAL_STATISTICS, parts, strict=True):
            found[interval_column(statistic, name)] = part
    return found


@kernel
@unchecked
def _summarise(values: NDArray[np.float64], ends: NDArray[np.int64], found: Any) -> None:
    """NaN does not count."""
    for line in range(len(ends)):
        total, count, lowest, highest = 0.0, 0, np.inf, -np.inf
        for value in values[ends[line - 1] + 1 if line else 0 : ends[line] + 1]:
            if value == value:
                total, count = total + value, count + 1
                lowest, highest = min(lowest, value), max(highest, value)
        found[0, line] = total / count if count else np.nan
        found[1, line], found[2, line] = (lowest, highest) if count else (np.nan, np.nan)


def _run_solo(record: Record, simulation: Simulation) -> dict[str, Any]:
    job, scores, lines = record.job, Scorekeeper(simulation), []
    every, late = job.series_interval(), job.steps - job.steps // 5
    for step in _stops(record, simulation, every, also=late):
        totals = (step, *simulation.episode_totals())
        if step == late:
            _, _, early_episodes, early_returns = totals
        if _is_due(every, step, job.steps):
            lines.append((totals, scores.now() | _own_measures(simulation)))
    table = np.array([(0, 0, 0, 0), *(totals for totals, _ in lines)], float).T
    (steps, rewards, episodes, returns), gained = table[:, 1:], table[:, 1:] - table[:, :-1]
    with np.errstate(invalid="ignore"):  # Step 0, and a stretch in which no episode ends, are NaN.
        series = {
            "step": steps.astype(np.int64),
            "reward": gained[1] / gained[0],
            "episode_return": gained[3] / gained[2],
        }
        if early_episodes == episodes[-1]:  # None ended in the last fifth, so all of them count.
            early_episodes, early_returns = 0, 0.0
        metrics = {
            "episode_return": float(
                (returns[-1] - early_returns) / (episodes[-1] - early_episodes)
            ),
            "mean_reward": float(rewards[-1] / steps[-1]),
            "episodes": int(episodes[-1]),
        }
    last = lines[-1][1]
    record.add("series", series | {n: np.array([s.get(n, np.nan) for _, s in lines]) for n in last})
    if job.run == 0 and (policy := scores.policy_columns()):
        record.add("policies", policy)
    return metrics | last | scores.final()
