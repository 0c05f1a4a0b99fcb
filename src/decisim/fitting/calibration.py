"""The values at which a mechanism's simulations come nearest to observed series or targets."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from decisim.exact.tables import Floats
from decisim.fitting.estimation import with_interval
from decisim.fitting.free import Free
from decisim.fitting.maximum import CONVERGED, ON_BOUND, UNIDENTIFIED, UNSETTLED

# From points, a count of runs and a set of seeds, to (points, runs, numbers); NaN if it fails.
Simulate = Callable[[Floats, int, int], Floats]
_SEARCH_SEEDS, _CHECK_SEEDS = 0, 1  # Each local step takes two more sets.
_LOCAL_STEPS = 6
_FIRST_REACH, _LEAST_REACH, _MOST_REACH = 0.05, 1e-4, 0.25  # of the range, each way
_LEAST_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class Target:
    """The distance is √Σ `weights` · (simulated mean − `observed`)².

    Without `observed`, each run gives the user's own distance, and their mean counts.
    """

    observed: Floats | None
    weights: Floats = field(default_factory=lambda: np.ones(1))

    def distance(self, runs: Floats) -> Any:
        """Over the last two axes: runs and numbers. It is ∞ where no run gives some number."""
        known = np.isfinite(runs)
        with np.errstate(invalid="ignore"):
            means = np.where(known, runs, 0).sum(axis=-2) / known.sum(axis=-2)
        found = (
            means[..., 0]
            if self.observed is None
            else np.sqrt((means - self.observed) ** 2 @ self.weights)
        )
        return np.where(np.isnan(found), np.inf, found)


class _Local(NamedTuple):
    step: Floats
    errors: Floats
    freedom: Floats  # the degrees, of each error


class _Unidentified(Exception):
    """Its argument says of which parameters."""


class Calibration:
    """Differential evolution on common random numbers, and then local steps on fresh ones."""

    def __init__(self, simulate: Simulate, target: Target, free: Sequence[Free], runs: int) -> None:
        self._simulate, self._target, self._free, self._runs = simulate, target, free, runs
        self._low, self._high = np.array([(e.low, e.high) for e in free]).reshape(-1, 2).T
        self._real = [axis for axis, each in enumerate(free) if not each.is_whole]
        self.tried: list[tuple[Floats, float]] = []  # by the search
        self.fresh: Floats  # the runs of the check

    def fit(self, seed: int) -> dict[str, Any]:
        from scipy.special import stdtrit

        point = self._search(seed) if self._free else np.zeros(0)
        errors, freedom = np.full((2, len(point)), np.nan)
        status, culprits = CONVERGED, list[int]()
        try:
            if self._real:
                point, found, status = self._refine(point)
                errors[self._real], freedom[self._real] = found.errors, found.freedom
        except _Unidentified as failure:
            status, culprits = UNIDENTIFIED, np.array(self._real)[failure.args[0]].tolist()
        room = np.minimum(point - self._low, self._high - point) / (self._high - self._low)
        if status != UNIDENTIFIED and (room <= _LEAST_REACH).any():
            status, culprits = ON_BOUND, np.flatnonzero(room <= _LEAST_REACH).tolist()
        row: dict[str, Any] = {"converged": status != UNSETTLED, "status": status}
        row["culprits"] = ", ".join(self._free[axis].key for axis in culprits)
        for axis, each in enumerate(self._free):
            error = float(errors[axis]) if status == CONVERGED else math.nan
            row |= with_interval(
                each, float(point[axis]), error, float(stdtrit(freedom[axis], 0.975))
            )
        self.fresh = self._simulate(point[np.newaxis], self._runs, _CHECK_SEEDS)[0]
        row["distance"] = float(self._target.distance(self.fresh))
        if self._target.observed is not None:
            own = self._own_distances(self.fresh)
            row["own_distance"] = float(np.median(own))
            row["p_value"] = float((1 + (own >= row["distance"]).sum()) / (len(own) + 1))
        return row

    def _own_distances(self, runs: Floats) -> Floats:
        """Of each run from the mean of the others, as if it were the data."""
        gaps = _deviations(runs) * len(runs) / (len(runs) - 1)
        return np.asarray(np.sqrt(gaps**2 @ self._target.weights))

    def _search(self, seed: int) -> Floats:
        from scipy.optimize import differential_evolution

        def distances(columns: Floats) -> Floats:
            runs = self._simulate(columns.T, max(2, self._runs // 10), _SEARCH_SEEDS)
            found = self._target.distance(runs)
            self.tried += zip(columns.T.copy(), found.tolist(), strict=True)
            return np.asarray(np.minimum(found, 1e100))

        found = differential_evolution(
            distances,  # type: ignore[arg-type]
            list(zip(self._low, self._high, strict=True)),
            popsize=8,
            maxiter=5 * len(self._free) - 2,
            init="sobol",
            tol=0,
            polish=False,
            vectorized=True,
            updating="deferred",
            integrality=[each.is_whole for each in self._free],
            rng=seed,
        )
        return np.array(found.x, float)

    def _refine(self, point: Floats) -> tuple[Floats, _Local, str]:
        """Step until a step is within its own noise, with slopes taken over about that distance."""
        real, widths = self._real, (self._high - self._low)[self._real]
        reach = _FIRST_REACH * widths
        for number in range(_LOCAL_STEPS):
            find = self._by_gradient if self._target.observed is None else self._by_moments
            try:
                found = find(point, reach, 2 * number + 2)
            except _Unidentified:
                if (reach >= _MOST_REACH * widths).all() or number + 1 == _LOCAL_STEPS:
                    raise
                reach = np.minimum(3 * reach, _MOST_REACH * widths)
                continue
            before, point = point, point.copy()
            point[real] += np.clip(found.step, -3 * reach, 3 * reach)
            point, least = np.clip(point, self._low, self._high), _LEAST_REACH * widths
            step = np.abs(point - before)[real]
            wanted = np.clip(2 * np.maximum(found.errors, step), least, _MOST_REACH * widths)
            is_fitting = (reach <= 5 * wanted) & (reach >= wanted / 3)
            if (is_fitting & (step <= np.maximum(2 * found.errors, least / 10))).all():
                return point, found, CONVERGED
            reach = wanted
        return point, found, UNSETTLED

    def _by_moments(self, point: Floats, reach: Floats, seeds: int) -> _Local:
        """Gauss–Newton, with the sandwich of the simulated method of moments."""
        weights, observed, count = (
            self._target.weights,
            self._target.observed,
            max(3, self._runs // 3),
        )
        moves = np.eye(len(point))[self._real] * reach[:, np.newaxis]
        up, down = (np.clip(point + side * moves, self._low, self._high) for side in (1, -1))
        ends = self._simulate(np.vstack([up, down]), count, seeds)
        spans = (up - down).sum(axis=1)[:, np.newaxis, np.newaxis]
        each_run = np.nan_to_num((ends[: len(up)] - ends[len(up) :]) / spans)
        slopes = each_run.mean(axis=1)
        scores = slopes * weights
        # Noise in the slopes would pass for information, so its share is taken out.
        noise = each_run - slopes[:, np.newaxis]
        bend = scores @ slopes.T - np.einsum("arm,brm->ab", noise * weights, noise) / count / (
            count - 1
        )
        doubt = np.einsum("arm,am->ar", noise, scores).std(axis=1, ddof=1) / math.sqrt(count)
        inverse = _inverse(bend, doubt)
        runs = self._simulate(point[np.newaxis], self._runs, seeds + 1)[0]
        deviations = _deviations(runs)
        residuals = np.nan_to_num(observed - _known_mean(runs))
        step = inverse @ scores @ residuals
        spread = np.atleast_2d(np.cov(scores @ deviations.T)) * (1 + 1 / len(runs))
        left = (residuals - step @ slopes) * np.sqrt(weights)
        if len(left) > len(step) and left @ left > self._own_distances(runs).max() ** 2:
            # The data vary more than the model does, so the excess counts as error in them.
            excess = (left @ left - deviations.var(axis=0) @ weights) / (len(left) - len(step))
            likeness = max(left[1:] @ left[:-1] / (left @ left), 0)
            spread = (
                spread
                + excess * min((1 + likeness) / (1 - likeness), len(left)) * scores @ slopes.T
            )
        freedom = 1 / (1 / (len(runs) - 1) + 2 * (doubt / np.diag(bend)) ** 2)
        return _Local(step, np.sqrt(np.diag(inverse @ spread @ inverse)), freedom)

    def _by_gradient(self, point: Floats, reach: Floats, seeds: int) -> _Local:
        """Newton's method on the user's distance. The data are taken to vary as one run does."""
        moves, count = np.eye(len(point))[self._real] * reach[:, np.newaxis], len(reach)
        middle = np.clip(point, self._low + moves.sum(axis=0), self._high - moves.sum(axis=0))
        pairs = list(itertools.combinations(range(count), 2))
        arms = np.array([*moves, *(moves[one] + moves[other] for one, other in pairs)])
        runs = self._simulate(np.vstack([middle, middle + arms, middle - arms]), self._runs, seeds)[
            ..., 0
        ]
        up, down = np.split(runs[1:], 2)
        rises = up + down - 2 * runs[0]
        bend = np.diag(rises[:count].mean(axis=1))
        for (one, other), rise in zip(pairs, rises[count:].mean(axis=1), strict=True):
            bend[one, other] = bend[other, one] = (rise - bend[one, one] - bend[other, other]) / 2
        doubt = rises[:count].std(axis=1, ddof=1) / math.sqrt(self._runs)
        steps = -reach[:, np.newaxis] * (_inverse(bend, doubt) @ (up - down)[:count] / 2)
        errors = steps.std(axis=1, ddof=1) * math.sqrt(1 + 1 / self._runs)
        freedom = 1 / (1 / (self._runs - 1) + 2 * (doubt / np.diag(bend)) ** 2)
        return _Local(steps.mean(axis=1) + (middle - point)[self._real], errors, freedom)


def _inverse(bend: Floats, doubt: Floats) -> Floats:
    """`doubt` is the standard error of each number on the diagonal."""
    if (flat := ~(np.diag(bend) > 3 * doubt)).any():
        raise _Unidentified(flat)
    units = 1 / np.sqrt(np.diag(bend))
    eigenvalues, vectors = np.linalg.eigh(bend * np.outer(units, units))
    if eigenvalues[0] < max(_LEAST_EIGENVALUE, ((doubt * units**2) ** 2).max()):
        raise _Unidentified(np.abs(vectors[:, 0]) > 0.05)
    return np.asarray(np.linalg.inv(bend), float)


def _known_mean(runs: Floats) -> Floats:
    known = np.isfinite(runs)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(known, runs, 0).sum(axis=0) / known.sum(axis=0))


def _deviations(runs: Floats) -> Floats:
    return np.asarray(np.nan_to_num(runs - _known_mean(runs)))
