"""Ranks mechanisms by how well they explain a table of individual choices."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from decisim.batch.job import Job
from decisim.catalog.composition import Composition
from decisim.core.action_space import has_components
from decisim.core.model import Model
from decisim.data.choices import Choices
from decisim.errors import InputError, RunError, counted
from decisim.exact.tables import Floats
from decisim.fitting.episodes import with_ages
from decisim.fitting.estimation import Estimation, Estimator, of_agent
from decisim.fitting.free import Free
from decisim.fitting.likelihood import LAPSES, Likelihood
from decisim.fitting.result import (
    DRAWS,
    Fit,
    confusion_table,
    notes_on,
    ranked,
    shares_best,
    status_of_all,
)
from decisim.fitting.situations import check_legal
from decisim.fitting.stages import Stages

if TYPE_CHECKING:
    from decisim.views.canvas import Picture

MAX_AGENTS_APART = 10_000
_BINS, _MOST_SHARES, _MOST_FIELDS = 20, 4, 2


class ChoiceFit:
    def __init__(
        self,
        model: Model,
        candidates: Sequence[tuple[Composition, Sequence[Free]]],
        choices: Choices,
        searches: int,
        seed: int,
    ) -> None:
        self._model, self._choices, self._options = model, choices, (searches, seed)
        self._candidates = {
            composition.label: (composition, free) for composition, free in candidates
        }
        self._rows: list[dict[str, Any]] = []
        if not choices.is_known.any():
            raise InputError(f"{choices.source} has no row with both a state and an action.")
        self._built = model.build(seed)
        check_legal(self._built, choices)
        self._choices = choices = with_ages(self._built, choices)
        for composition, _ in candidates:
            mechanism = composition.groups[0].mechanism
            if len(composition.groups) > 1 or mechanism.spreads():
                raise InputError(
                    "Choices are fitted to one mechanism at a time, and not to "
                    f"'{composition.label}'. Use `each` to fit every agent apart."
                )
        # What one mechanism lacks should be said before another's long fit, and one agent shows it.
        first = of_agent(
            choices, int(np.searchsorted(choices.first_row, choices.is_known.argmax(), "right")) - 1
        )
        for composition, free in candidates[1:]:
            start = {each.key: each.typed(each.start) for each in free}
            Likelihood(model, composition, start, first, 1, seed)

    def _cell(
        self, label: str, choices: Choices, folds: int, source: Any = None, **varied: Any
    ) -> Job:
        composition, free = self._candidates[label]
        task = Estimation(free, choices, self._options[0], folds, source)
        return Job(self._model, composition, 0, seed=self._options[1], varied=varied, task=task)

    def _stage(self, stages: Stages, cells: Sequence[Job], runs: int, name: Any) -> Any:
        result = stages.run(cells, runs, self._options[1], name)
        if len(result.failed):
            raise RunError(
                f"{result.failed['mechanism'][0]} cannot be fitted: {result.failed['error'][0]}"
            )
        return result

    def run(self, stages: Stages, keys: list[str], each: bool, folds: int, recover: int) -> Fit:
        choices, labels = self._choices, list(self._candidates)
        agents = range(len(choices.agents)) if each else ()
        if len(agents) > MAX_AGENTS_APART or (each and recover):
            raise InputError(f"`each` takes up to {MAX_AGENTS_APART:,} agents, and no `recover`.")
        apart = {n: own for n in agents if (own := of_agent(choices, n)).is_known.any()}
        cells = [self._cell(label, own, 0, agent=n) for label in labels for n, own in apart.items()]
        cells = cells or [self._cell(label, choices, folds) for label in labels]
        stages.expected = len(cells) + recover * len(labels) ** 2
        result = self._stage(stages, cells, 1, ("choices", each, folds))
        found = result.runs.to_dicts()
        keys = keys + [LAPSES] * (LAPSES in result.runs)
        fit = Fit(result.runs, keys, self._title(), list(choices.notes), folder=stages.folder)
        if each:
            named = [row | {"agent": choices.agents[row["agent"]]} for row in found]
            fit.agents = ranked(named, keys, ["mechanism", "agent"])
            by_mechanism = [[row for row in found if row["mechanism"] == label] for label in labels]
            rows = [_summed(own, keys) for own in by_mechanism]
            parts = np.array([[row["bic"] for row in own] for own in by_mechanism])
            fit.notes.append("Each agent was fitted apart. The table gives the median estimates.")
        else:
            rows, series = (
                found,
                result.series["log_likelihood"].to_numpy().reshape(len(labels), -1),
            )
            penalties = np.array([row["bic"] + 2 * row["log_likelihood"] for row in rows])
            parts = penalties[:, np.newaxis] / series.shape[1] - 2 * series
            fit.notes += [note for row in rows for note in notes_on(row)]
            fit.figures = {"data": self._data_figure}
            if any(row.get(key) is not None for row in rows for key in keys):
                fit.figures |= {"profiles": lambda: self._profile_figure(keys)}
        count, rng = parts.shape[1], np.random.default_rng(self._options[1])
        draws = DRAWS if len(parts) > 1 else 1
        resampled = parts @ rng.multinomial(count, np.full(count, 1 / count), draws).T
        for row, share in zip(rows, shares_best(resampled), strict=True):
            row["share_best"] = float(share)
        self._rows = rows = sorted(rows, key=lambda row: row["bic"])
        fit.table = ranked(rows, keys, ["mechanism"])
        if recover:
            truths = {row["mechanism"]: self._estimates(row) for row in rows}
            cells = [
                self._cell(label, choices, 0, (self._candidates[name][0], values), truth=rank)
                for rank, (name, values) in enumerate(truths.items())
                for label in labels
            ]
            again = self._stage(stages, cells, recover, "recovery").runs.to_dicts()
            again = [row | {"truth": list(truths)[row["truth"]]} for row in again]
            fit.confusion = confusion_table(again, list(truths), "bic")
        return fit

    def _title(self) -> str:
        choices = self._choices
        counts = (
            counted(int(choices.is_known.sum()), "choice"),
            counted(len(choices.agents), "agent"),
        )
        return f"{self._model.name}: {counts[0]} by {counts[1]}, from {choices.source}"

    def _estimates(self, row: Mapping[str, Any]) -> dict[str, float]:
        free = self._candidates[row["mechanism"]][1]
        values = {
            each.key: each.typed(each.start if row.get(each.key) is None else row[each.key])
            for each in free
        }
        return values | ({} if row.get(LAPSES) is None else {LAPSES: row[LAPSES]})

    def _estimator(self, label: str) -> Estimator:
        return Estimator(self._model, *self._candidates[label], self._choices, *self._options)

    def _data_figure(self) -> "Picture":
        from decisim.fitting.figures import Panel, data_figure

        model, choices, known = self._built, self._choices, self._choices.is_known
        labels = [str(label) for label in model.labels()]
        if (
            len(labels) <= _MOST_SHARES
            or has_components(model.actions)
            or isinstance(model.labels()[0], str)
        ):
            usual = np.argsort(
                -np.bincount(choices.actions[known], minlength=len(labels)), kind="stable"
            )
            shown = sorted(usual[len(labels) == 2 :][:_MOST_SHARES])
            names, weights = [f"share of {labels[n]}" for n in shown], np.eye(len(labels))[:, shown]
        else:
            names, weights = ["mean action"], np.array(model.options)[:, np.newaxis]
        fitted = {
            row["mechanism"]: self._estimator(row["mechanism"]).likelihood.expected(
                self._estimates(row), weights
            )[known]
            for row in self._rows
        }
        states, observed = (
            choices.states.view(model.space.dtype)[known, 0],
            weights[choices.actions[known]],
        )
        varying = [name for name in model.space.fields if np.ptp(states[name]) > 0][:_MOST_FIELDS]
        parts = []
        for column, up in enumerate(names):
            for across, x in (
                {name: states[name] for name in varying} | {"step": choices.steps[known]}
            ).items():
                bins = np.unique(
                    np.minimum((x - x.min()) * _BINS // (np.ptp(x) or 1), _BINS - 1),
                    return_inverse=True,
                )[1]
                sizes = np.bincount(bins)

                def mean(values: Any, bins: Any = bins, sizes: Any = sizes) -> Floats:
                    return np.asarray(np.bincount(bins, values) / sizes)

                own = mean(observed[:, column])
                errors = 1.96 * np.sqrt(
                    np.maximum(mean(observed[:, column] ** 2) - own**2, 0) / sizes
                )
                ends = np.clip(
                    own + np.outer([-1, 1], errors), *np.sort(weights[:, column])[[0, -1]]
                )
                errors = np.abs(ends - own)
                lines = {name: mean(each[:, column])[np.newaxis] for name, each in fitted.items()}
                parts.append(Panel(across, up, mean(x), own, errors, lines))
        return data_figure(
            parts,
            f"The choices in up to {_BINS} bins, with rough 95% intervals, and what each fitted "
            "mechanism expects of those same rows.",
        )

    def _profile_figure(self, keys: Sequence[str]) -> "Picture":
        from decisim.fitting.figures import profile_figure

        curves: dict[str, dict[str, tuple[Floats, Floats]]] = {key: {} for key in keys}
        for row in self._rows:
            estimator = self._estimator(row["mechanism"])
            for each in estimator.free:
                curves[each.key][row["mechanism"]] = estimator.profile(row, each.key)
        return profile_figure({key: each for key, each in curves.items() if each}, True)


def _summed(rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> dict[str, Any]:
    found = {"mechanism": rows[0]["mechanism"], "converged": all(row["converged"] for row in rows)}
    found["status"] = status_of_all([row["status"] for row in rows])
    for key in keys:
        values = [row[key] for row in rows if row.get(key) is not None]
        found[key] = float(np.median(values)) if values else math.nan
    return found | {name: sum(row[name] for row in rows) for name in ("log_likelihood", "bic")}
