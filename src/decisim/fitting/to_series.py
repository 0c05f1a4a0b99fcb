"""Ranks mechanisms by how near their simulations come to series, targets or a user's distance."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from decisim.batch.job import Job, Recording
from decisim.catalog.composition import Composition
from decisim.core.model import Model
from decisim.data.aggregates import Aggregates
from decisim.errors import InputError, RunError, unknown
from decisim.exact.tables import Floats
from decisim.fitting.calibration import Calibration
from decisim.fitting.free import Free, applied
from decisim.fitting.local_step import Target
from decisim.fitting.result import DRAWS, Fit, confusion_table, notes_on, ranked, shares_best
from decisim.fitting.stages import Stages
from decisim.native import explained
from decisim.results.result import Result
from decisim.simulation.streams import run_seed
from decisim.storage.tables import RUN_COLUMNS

if TYPE_CHECKING:
    from decisim.views.canvas import Picture

MAX_NUMBERS = 200_000_000  # simulated in one stage: points × runs × recorded steps
_EXACT = 1e-4  # a distance that the tolerance of the search explains
_SEED_SETS, _RECOVERY_SEEDS = 1_000_000, 100  # Seeds of sets lie apart from those of runs.


@dataclass(frozen=True)
class Question:
    """What is read from each run, and what it is compared with."""

    steps: int
    every: int | None
    names: Sequence[str]  # of series or of metrics
    at: Mapping[str, Any] | None = None  # for series, the steps at which each is known
    observed: Floats | None = None
    distance: Callable[[pl.DataFrame], float] | None = None

    @classmethod
    def of_series(cls, data: Aggregates) -> "Question":
        known = {name: np.isfinite(values) for name, values in data.columns.items()}
        at = {name: data.steps[rows] for name, rows in known.items() if rows.any()}
        if not at or data.steps.max() == 0:
            raise InputError(f"{data.source} has no numbers to fit after step 0.")
        observed = np.concatenate([data.columns[name][known[name]] for name in at])
        steps = np.concatenate(list(at.values()))
        # One agent's `reward` is a mean since the last record, which gaps must not lengthen.
        every = 1 if "reward" in at else int(np.gcd.reduce(steps)) or 1
        return cls(int(steps.max()), every, list(at), at, observed)

    def parts(self, numbers: Floats) -> list[Floats]:
        """Each name's, along the last axis."""
        sizes = [len(self.at[name]) if self.at else 1 for name in self.names]
        return np.split(numbers, np.cumsum(sizes)[:-1], axis=-1)

    def target(self, observed: Floats | None) -> Target:
        """Each series counts equally, with its gaps as shares of the size of the data."""
        if observed is None or self.observed is None:
            return Target(None)
        parts = self.parts(self.observed)
        weights = [np.full(len(p), 1 / ((p @ p or len(p)) * len(parts))) for p in parts]
        return Target(observed, np.concatenate(weights))

    def read(self, result: Result, points: int, runs: int) -> Floats:
        """By point, run and number. A run that ended early stays at its last values."""
        found = np.full((points * runs, 1 if self.observed is None else len(self.observed)), np.nan)
        number = pl.col("point") * runs + pl.col("run")
        if self.at is None and self.distance is None:
            for name in self.names:
                if name not in result.runs:
                    metrics = set(result.runs.columns) - {*result.keys, "run", *RUN_COLUMNS}
                    raise unknown("metric", name, sorted(metrics))
            table = result.runs.select(number, *(pl.col(n).cast(pl.Float64) for n in self.names))
            found[table[:, 0].to_numpy()] = table[:, 1:].to_numpy()
        elif self.distance:
            for (point, run), series in result.series.partition_by(
                "point", "run", as_dict=True
            ).items():
                with explained():
                    found[point * runs + run] = float(
                        self.distance(series.drop("mechanism", "point", "run"))
                    )
        else:
            series, columns = result.series, []
            keys = series.select(number * (self.steps + 1) + pl.col("step")).to_series().to_numpy()
            made = np.unique(keys // (self.steps + 1))
            for name in self.names:
                if name not in series:
                    raise InputError(f"{result.runs['mechanism'][0]} has no series `{name}`.")
                wanted = made[:, np.newaxis] * (self.steps + 1) + (self.at or {})[name]
                rows = np.searchsorted(keys, wanted, side="right") - 1
                columns.append(series[name].cast(pl.Float64).to_numpy()[rows])
            found[made] = np.hstack(columns)
        return found.reshape(points, runs, -1)


class SeriesFit:
    def __init__(
        self,
        model: Model,
        candidates: Sequence[tuple[Composition, Sequence[Free]]],
        question: Question,
        stages: Stages,
        runs: int,
        seed: int,
    ) -> None:
        self._model, self._question, self._stages = model, question, stages
        self._candidates = {
            composition.label: (composition, free) for composition, free in candidates
        }
        self._runs, self._seed = runs, seed
        self._refused: dict[str, str] = {}  # by mechanism, why the first point that failed did
        for composition, free in candidates:
            for each in (each for each in free if not each.is_given and not each.is_bounded):
                raise InputError(f"A search needs a range for {each.key}, as in {each.key}=1:4.")
            self._job(composition, free, np.array([each.start for each in free]), 0).check()

    def _job(
        self, composition: Composition, free: Sequence[Free], point: Floats, number: int
    ) -> Job:
        values = {each.key: each.typed(x) for each, x in zip(free, point.tolist(), strict=True)}
        model, composition = applied(values, self._model, composition)
        question = self._question
        recording = Recording(question.every)
        return Job(
            model, composition, question.steps, 0, self._seed, {}, recording, {"point": number}
        )

    def _simulate(self, label: str, points: Floats, runs: int, seeds: int) -> Floats:
        (composition, free), question = self._candidates[label], self._question
        if (
            count := len(points) * runs * question.steps // (question.every or question.steps or 1)
        ) > MAX_NUMBERS:
            raise InputError(
                f"A stage of this fit would record {count:,} steps, over the limit of "
                f"{MAX_NUMBERS:,}. Use fewer runs, or data at fewer steps."
            )
        cells, seed = [], run_seed(self._seed, _SEED_SETS + seeds)
        for number, point in enumerate(points):
            try:
                cell = self._job(composition, free, point, number)
                if self._stages.folder:  # To save a stage, every one of its models is set up.
                    cell.model.prepare(seed)
                cells.append(cell)
            except (InputError, RunError) as error:
                self._refused.setdefault(label, str(error))
        found = np.full(
            (len(points), runs, 1 if question.observed is None else len(question.observed)), np.nan
        )
        if cells:
            result = self._stages.run(cells, runs, seed, (label, points.tolist()))
            if len(result.failed) < len(result.runs):
                found = question.read(result, len(points), runs)
            if len(result.failed):  # A point with a failed run would be judged on its lucky ones.
                self._refused.setdefault(label, result.failed["error"][0])
                found[result.failed["point"].to_numpy()] = np.nan
        return found

    def _calibrate(self, label: str, observed: Floats | None) -> tuple[dict[str, Any], Calibration]:
        simulate, target = functools.partial(self._simulate, label), self._question.target(observed)
        calibration = Calibration(simulate, target, self._candidates[label][1], self._runs)
        return {"mechanism": label} | calibration.fit(self._seed), calibration

    def run(self, keys: list[str], title: str, notes: list[str], recover: int) -> Fit:
        labels, question = list(self._candidates), self._question
        if recover and question.observed is None:
            raise InputError("`recover` needs series or targets, and not your own distance.")
        each_one = sum(_runs_needed(len(free), self._runs) for _, free in self._candidates.values())
        self._stages.expected = each_one * (1 + recover * len(labels))
        found = sorted(
            (self._calibrate(label, question.observed) for label in labels),
            key=lambda f: f[0]["distance"],
        )
        rows, calibrations = (
            [row for row, _ in found],
            {row["mechanism"]: each for row, each in found},
        )
        if math.isinf(rows[0]["distance"]):
            cause = next(
                iter(self._refused.values()), "Its numbers are NaN where the data have values."
            )
            raise RunError(f"No mechanism could be simulated at any point that was tried. {cause}")
        for row, share in zip(rows, shares_best(self._resampled(calibrations)), strict=True):
            row["share_best"] = float(share)
            notes += notes_on(row)
        notes += [
            f"{label} failed at some points, which count as infinitely far: {why}"
            for label, why in self._refused.items()
        ]
        if rows[0].get("p_value", 1) <= 1 / (self._runs + 1) and rows[0]["distance"] > _EXACT:
            notes.append(
                f"The data are further from {rows[0]['mechanism']} than any of its own "
                f"{self._runs} runs is. Unless they have errors of measurement, even the best "
                "mechanism misses something."
            )
        fit = Fit(ranked(rows, keys, ["mechanism"]), keys, title, notes, folder=self._stages.folder)
        if question.observed is not None:
            fit.figures = {"data": lambda: self._data_figure(calibrations)}
        if any(each.tried for each in calibrations.values()):
            fit.figures = {**fit.figures, "profiles": lambda: self._profile_figure(calibrations)}
        if recover:
            again = []
            for row in rows:
                truth = row["mechanism"]
                point = np.array([[row[each.key] for each in self._candidates[truth][1]]])
                for run, data in enumerate(
                    self._simulate(truth, point, recover, _RECOVERY_SEEDS)[0]
                ):
                    known = np.where(np.isfinite(data), data, np.asarray(question.observed))
                    again += [
                        self._calibrate(label, known)[0] | {"truth": truth, "run": run}
                        for label in labels
                    ]
            fit.confusion = confusion_table(again, list(calibrations), "distance")
        return fit

    def _resampled(self, calibrations: Mapping[str, Calibration]) -> Floats:
        """Distances with the runs resampled, and the data moved as a run of the best one strays."""
        rng, observed = np.random.default_rng(self._seed), self._question.observed
        runs = [each.fresh for each in calibrations.values()]
        shares = rng.multinomial(self._runs, np.full(self._runs, 1 / self._runs), DRAWS).astype(
            float
        )
        strays = np.nan_to_num(runs[0] - runs[0].mean(axis=0))[rng.integers(self._runs, size=DRAWS)]
        target, found = self._question.target(observed), []
        for own in runs:
            with np.errstate(invalid="ignore"):
                means = shares @ np.nan_to_num(own) / (shares @ np.isfinite(own))
            found.append(
                target.distance((means if observed is None else means - strays)[:, np.newaxis])
            )
        return np.array(found)

    def _data_figure(self, calibrations: Mapping[str, Calibration]) -> "Picture":
        from decisim.fitting.figures import Panel, data_figure

        question, bands = self._question, {}
        assert question.observed is not None
        for label, each in calibrations.items():
            if np.isfinite(each.fresh).any(axis=0).all():
                lines = [
                    np.nanmean(each.fresh, axis=0),
                    *np.nanquantile(each.fresh, [0.05, 0.95], axis=0),
                ]
                bands[label] = question.parts(np.array(lines))
        parts = [
            Panel(
                "step" if question.at else "",
                name,
                question.at[name] if question.at else np.zeros(1),
                observed,
                None,
                {label: each[place] for label, each in bands.items()},
            )
            for place, (name, observed) in enumerate(
                zip(question.names, question.parts(question.observed), strict=True)
            )
        ]
        return data_figure(
            parts,
            f"The mean of {self._runs} fresh runs at each fit, and their middle 90%.",
        )

    def _profile_figure(self, calibrations: Mapping[str, Calibration]) -> "Picture":
        from decisim.fitting.figures import profile_figure

        curves: dict[str, dict[str, tuple[Floats, Floats]]] = {}
        for label, calibration in calibrations.items():
            with contextlib.suppress(
                ValueError
            ):  # It has no free parameter, or every point failed.
                finite = [each for each in calibration.tried if math.isfinite(each[1])]
                points, distances = map(np.array, zip(*finite, strict=True))
                for axis, each in enumerate(self._candidates[label][1]):
                    curves.setdefault(each.key, {})[label] = points[:, axis], distances
        return profile_figure(curves, False)


def _runs_needed(free: int, runs: int) -> int:
    """Roughly, for the progress bar."""
    search = 8 * free * (5 * free - 1) * max(2, runs // 10)
    return search + 2 * (4 * free * runs // 3 + runs) * (free > 0) + 2 * free * runs + runs
