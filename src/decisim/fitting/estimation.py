"""Maximum likelihood for one mechanism, as a task that the machinery of studies can run."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from decisim.batch.execute import Record
from decisim.catalog.composition import Composition
from decisim.core.model import Model
from decisim.data.choices import Choices
from decisim.exact.tables import Floats
from decisim.fitting.free import Free, applied
from decisim.fitting.likelihood import LAPSES, Likelihood
from decisim.fitting.maximum import UNSETTLED, Function, Maximum, has_effect, maximise
from decisim.fitting.synthetic import simulate
from decisim.simulation.simulation import Stopped

_LAPSES = Free(LAPSES, 0.0, 1.0, 0.2)
_NORMAL_QUANTILE = 1.959963984540054  # for 95%
_PROFILE_POINTS, _PROFILE_ERRORS = 4, 3  # on each side, and how far in standard errors


def with_interval(each: Free, value: float, error: float, quantile: float) -> dict[str, float]:
    """NaN stands for none."""
    low, high = np.clip(value + quantile * error * np.array([-1, 1]), each.low, each.high).tolist()
    return {
        each.key: value,
        f"{each.key}_se": error,
        f"{each.key}_low": low,
        f"{each.key}_high": high,
    }


class Estimator:
    def __init__(
        self,
        model: Model,
        composition: Composition,
        free: Sequence[Free],
        choices: Choices,
        searches: int,
        seed: int,
        stop: Any = None,
    ) -> None:
        self._start, self._stop = {each.key: each.typed(each.start) for each in free}, stop
        self.likelihood = Likelihood(model, composition, self._start, choices, searches, seed)
        self._count, self._agents = int(choices.is_known.sum()), len(choices.agents)
        self.free = [*free, _LAPSES] if self.likelihood.needs_lapses else list(free)
        function = self._function(self.free)
        self.idle = [e for n, e in enumerate(self.free) if not has_effect(function, self.free, n)]
        self.free = [each for each in self.free if each not in self.idle]

    def values(self, free: Sequence[Free], point: Floats) -> dict[str, float]:
        return self._start | {e.key: e.typed(x) for e, x in zip(free, point.tolist(), strict=True)}

    def _function(
        self, free: Sequence[Free], kept: Any = slice(None), held: Mapping[str, float] | None = None
    ) -> Function:
        def log_likelihood(point: Floats) -> float:
            if self._stop is not None and self._stop[0]:
                raise Stopped("The fit was stopped.")
            values = self.values(free, point) | dict(held or {})
            return float(self.likelihood.by_cluster(values)[kept].sum())

        return log_likelihood

    def fit(self, folds: int) -> tuple[dict[str, Any], Floats]:
        """A row of results, and the log-likelihood of each cluster."""
        found = maximise(self._function(self.free), self.free)
        errors = np.full(len(self.free), np.nan)
        if found.covariance is not None:
            errors = np.sqrt(np.diag(found.covariance))
        row: dict[str, Any] = {"converged": found.status != UNSETTLED, "status": found.status}
        row["culprits"] = ", ".join(found.culprits)
        for each, value, error in zip(self.free, found.point, errors, strict=True):
            row |= with_interval(each, float(value), float(error), _NORMAL_QUANTILE)
        row |= {"idle": ", ".join(each.key for each in self.idle), "log_likelihood": found.value}
        row["bic"] = len(self.free) * math.log(self._count) - 2 * found.value
        row["held_out"] = self._held_out(found, min(folds, self._agents))
        row["notes"] = " ".join(self.likelihood.notes)
        return row, self.likelihood.by_cluster(self.values(self.free, found.point))

    def _held_out(self, found: Maximum, folds: int) -> float:
        """Each agent's log-likelihood under the fit to the agents in the other folds."""
        total = 0.0 if folds > 1 else math.nan
        for fold in range(folds * (folds > 1)):
            is_out = self.likelihood.agent_of_cluster % folds == fold
            point = maximise(self._function(self.free, ~is_out), self.free, found).point
            total += self._function(self.free, is_out)(point)
        return total

    def profile(self, row: Mapping[str, Any], key: str) -> tuple[Floats, Floats]:
        """Values of one parameter, and the highest log-likelihood that each allows."""
        (own,), others = (
            [e for e in self.free if (e.key == key) == is_own] for is_own in (True, False)
        )
        error = row[f"{key}_se"] or math.nan
        reach = _PROFILE_ERRORS * error if error > 0 else max(own.scale, abs(row[key])) / 2
        status, found = row["status"], {row[key]: row["log_likelihood"]}
        for side in (-1, 1):
            near = Maximum(np.array([row[each.key] for each in others], float), 0.0, status)
            for share in np.linspace(0, 1, _PROFILE_POINTS + 1)[1:]:
                if (value := own.typed(row[key] + side * share * reach)) not in found:
                    near = maximise(self._function(others, held={key: value}), others, near)
                    found[value] = near.value
        return np.array(sorted(found)), np.array([found[value] for value in sorted(found)])


@dataclass(frozen=True, eq=False)
class Estimation:
    """With a `truth`, it fits choices that are simulated from that, with the run's seed."""

    free: Sequence[Free]
    choices: Choices
    searches: int
    folds: int
    truth: tuple[Composition, Mapping[str, float]] | None = None

    def __call__(self, record: Record, stop: Any) -> None:
        job, choices = record.job, self.choices
        if self.truth:
            values = dict(self.truth[1])
            lapses = values.pop(LAPSES, 0.0)
            model, composition = applied(values, job.model, self.truth[0])
            mechanism = composition.groups[0].mechanism
            choices = simulate(model.build(job.seed), mechanism, lapses, choices, job.seed)
        arguments = self.free, choices, self.searches, job.seed, stop
        record.row, parts = Estimator(job.model, job.composition, *arguments).fit(self.folds)
        record.add("series", {"step": np.arange(len(parts)), "log_likelihood": parts})


def of_agent(choices: Choices, agent: int) -> Choices:
    first, last = choices.first_row[agent : agent + 2]
    by_row: dict[str, Any] = {
        name: values[first:last]
        for name, values in vars(choices).items()
        if isinstance(values, np.ndarray) and name != "first_row"
    }
    return dataclasses.replace(
        choices, **by_row, agents=[choices.agents[agent]], first_row=np.array([0, last - first])
    )
