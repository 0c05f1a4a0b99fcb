"""The values at which a mechanism's simulations come nearest to observed series or targets."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from decisim.errors import InputError
from decisim.exact.tables import Floats
from decisim.fitting import local_step
from decisim.fitting.estimation import with_interval
from decisim.fitting.free import Free
from decisim.fitting.local_step import Local, Target
from decisim.fitting.maximum import CONVERGED, ON_BOUND, UNIDENTIFIED, UNSETTLED

# From points, a count of runs and a set of seeds, to (points, runs, numbers); NaN if it fails.
Simulate = Callable[[Floats, int, int], Floats]
_SEARCH_SEEDS, _CHECK_SEEDS, _RIVAL_SEEDS, _LOCAL_SEEDS = range(4)  # Each step takes two sets.
_WHOLE_SEEDS = 99
_LOCAL_STEPS, _LONGEST_STEP = 10, 2  # The second is in arms.
_FIRST_REACH, _LEAST_REACH, _MOST_REACH = 0.04, 1e-4, 0.3  # of the ranges, each way
_LEAST_BEND = 1e-6  # in any direction, as a share of the most
_RIVALS = 4  # for each parameter


class _Refined(NamedTuple):
    status: str
    point: Floats
    errors: Floats  # by real parameter
    quantile: float = math.nan  # of Student's t
    culprits: Any = ()


class Calibration:
    """Differential evolution on common random numbers, and then local steps on fresh ones."""

    def __init__(self, simulate: Simulate, target: Target, free: Sequence[Free], runs: int) -> None:
        self._simulate, self._target, self._free, self._runs = simulate, target, free, runs
        self._low, self._high = np.array([(e.low, e.high) for e in free]).reshape(-1, 2).T
        self._real = np.flatnonzero([not each.is_whole for each in free])
        self._widths = self._high - self._low
        self.tried: list[tuple[Floats, float]] = []  # by the search
        self.fresh: Floats  # the runs of the check

    def fit(self, seed: int) -> dict[str, Any]:
        point = self._search(seed) if self._free else np.zeros(0)
        found = self._climb(point) if len(self._real) < len(point) else self._refine(point)
        point, status, culprits = found.point, found.status, found.culprits
        room = np.minimum(point - self._low, self._high - point) / self._widths
        if status != UNIDENTIFIED and (room <= _LEAST_REACH).any():
            status, culprits = ON_BOUND, np.flatnonzero(room <= _LEAST_REACH)
        errors = np.full(len(point), np.nan)
        errors[self._real] = found.errors if status == CONVERGED else np.nan
        row: dict[str, Any] = {"converged": status != UNSETTLED, "status": status}
        row["culprits"] = ", ".join(self._free[axis].key for axis in culprits)
        for each, value, error in zip(self._free, point.tolist(), errors.tolist(), strict=True):
            row |= with_interval(each, value, error, found.quantile)
        self.fresh = self._simulate(point[np.newaxis], self._runs, _CHECK_SEEDS)[0]
        row["distance"] = float(self._target.distance(self.fresh))
        if self._target.observed is not None:
            own = self._target.own_distances(self.fresh)
            row["own_distance"] = float(np.median(own))
            row["p_value"] = float((1 + (own >= row["distance"]).sum()) / (len(own) + 1))
            if np.isfinite(errors).any():
                self._take_in_rivals(
                    row, point, errors, found.quantile, row["distance"] + 2 * own.max()
                )
        return row

    def _search(self, seed: int) -> Floats:
        from scipy.optimize import Bounds, differential_evolution

        def distances(columns: Floats) -> Floats:
            runs = self._simulate(columns.T, max(2, self._runs // 10), _SEARCH_SEEDS)
            found = self._target.distance(runs)
            self.tried += zip(columns.T.copy(), found.tolist(), strict=True)
            return np.asarray(np.minimum(found, 1e100))

        options: Any = {"init": "sobol", "tol": 0, "polish": False, "rng": seed}
        options |= {"popsize": 8, "maxiter": 5 * len(self._free) - 2}
        options |= {"vectorized": True, "updating": "deferred"}
        options["integrality"] = [each.is_whole for each in self._free]
        try:
            found = differential_evolution(distances, Bounds(self._low, self._high), **options)  # type: ignore[arg-type]
        except RuntimeError as error:  # SciPy wraps any ValueError.
            raise (error.__cause__ if isinstance(error.__cause__, InputError) else error) from None
        return np.array(found.x, float)

    def _climb(self, point: Floats) -> _Refined:
        """A pattern search over the whole numbers, with the real ones refined at each trial."""
        whole = np.flatnonzero([each.is_whole for each in self._free])
        known: dict[bytes, tuple[float, _Refined]] = {}

        def judged(trial: Floats) -> tuple[float, _Refined]:
            if (key := trial[whole].tobytes()) not in known:
                found = self._refine(trial)
                runs = self._simulate(found.point[np.newaxis], self._runs, _WHOLE_SEEDS)[0]
                known[key] = float(self._target.distance(runs)), found
            return known[key]

        best, strides = judged(point), np.ceil(self._widths * _FIRST_REACH)
        while True:
            moves = np.vstack([side * np.diag(strides)[whole] for side in (1, -1)])
            trials = map(judged, np.clip(best[1].point + moves, self._low, self._high))
            if better := next((trial for trial in trials if trial[0] < best[0]), None):
                best = better
            elif strides[whole].max() <= 1:
                return best[1]
            else:
                strides = np.ceil(strides / 2)

    def _refine(self, point: Floats) -> _Refined:
        """Step until a step is within its own noise.

        Slopes are taken along the axes of the last step's errors, and over about those errors, so
        that neither noise nor curvature spoils them along a narrow ridge.
        """
        from scipy.special import stdtrit

        real, widths = self._real, self._widths[self._real]
        if not len(real):
            return _Refined(CONVERGED, point, np.zeros(0))
        axes, reach = np.eye(len(real)), np.full(len(real), _FIRST_REACH)
        for number in range(_LOCAL_STEPS):
            middle, arms, local = self._local(point, axes * reach[:, np.newaxis], number)
            to_units = np.linalg.inv(arms)
            bends, directions = np.linalg.eigh(to_units @ local.bend @ to_units.T)
            units = 1 / np.sqrt(np.maximum(np.diag(local.bend), 1e-300))
            least = np.linalg.eigvalsh(local.bend * np.outer(units, units))[0]
            if not (
                least > 3 * (local.doubt * units**2).max() and bends[0] > _LEAST_BEND * bends[-1]
            ):
                lengths = np.linalg.norm(directions.T @ axes.T * reach, axis=1)
                if lengths[0] >= 0.99 * _MOST_REACH:
                    weak = np.abs(directions[:, bends <= max(bends[0], 0)]).max(axis=1) > 0.1
                    return _Refined(UNIDENTIFIED, point, np.zeros(0), culprits=real[weak])
                axes, reach = directions.T, lengths
                reach[bends < bends[0] + 0.1 * np.abs(bends).max()] *= 3
                reach = np.minimum(reach, _MOST_REACH)
                continue
            inverse = np.linalg.inv(local.bend)
            step, covariance = (
                inverse @ local.pull,
                arms.T @ inverse @ local.spread @ inverse @ arms,
            )
            before, point = point, middle.copy()
            point[real] += widths * ((step / max(1, np.abs(step).max() / _LONGEST_STEP)) @ arms)
            point = np.clip(point, self._low, self._high)
            variances, new_axes = np.linalg.eigh(covariance)
            errors = np.sqrt(np.maximum(variances, 0))
            moved = np.abs(((point - before)[real] / widths) @ new_axes)
            # Without noise, the arms shrink with the steps. They never grow with them.
            shrunk = np.minimum(moved, np.linalg.norm(arms @ new_axes, axis=0))
            wanted = np.clip(np.maximum(errors, shrunk / 2), _LEAST_REACH, _MOST_REACH)
            fit = np.linalg.svd(axes * reach[:, np.newaxis] @ new_axes / wanted, compute_uv=False)
            is_settled = (moved <= np.maximum(errors, _LEAST_REACH / 10)).all()
            if is_settled and fit.max() <= 3 and fit.min() >= 0.4:
                freedom = 1 / (1 / (self._runs - 1) + 2 * ((local.doubt * units**2) ** 2).mean())
                own = widths * np.sqrt(np.diag(covariance))
                if (loose := own > widths / 2).any():
                    return _Refined(UNIDENTIFIED, point, own, culprits=real[loose])
                return _Refined(CONVERGED, point, own, float(stdtrit(freedom, 0.975)))
            axes, reach = new_axes.T, wanted
        return _Refined(UNSETTLED, point, np.zeros(0))

    def _local(self, point: Floats, arms: Floats, number: int) -> tuple[Floats, Floats, Local]:
        """The middle and the arms, which keep within the ranges, and what the runs there say."""
        seeds, moves = _LOCAL_SEEDS + 2 * number, np.zeros((len(arms), len(point)))
        moves[:, self._real] = arms * self._widths[self._real]
        margin = np.abs(moves).max(axis=0) / 3
        middle = np.clip(point, self._low + margin, self._high - margin)
        room = np.minimum(middle - self._low, self._high - middle)
        shares = 1 / np.maximum(
            (np.abs(moves) / np.maximum(room, 1e-300)).max(axis=1, keepdims=True), 1
        )
        moves, arms = moves * shares, arms * shares
        if self._target.observed is None:
            moves = local_step.with_pairs(moves)
            runs = self._simulate(
                np.vstack([middle, middle + moves, middle - moves]), self._runs, seeds
            )
            runs = np.nan_to_num(runs[..., 0], nan=1e100)
            up, down = np.split(runs[1:], 2)
            return middle, arms, local_step.by_gradient(runs[0], up, down, len(arms))
        count = max(3, 2 * self._runs // 3)
        up, down = np.split(
            self._simulate(np.vstack([middle + moves, middle - moves]), count, seeds), 2
        )
        runs = self._simulate(middle[np.newaxis], self._runs, seeds + 1)[0]
        return middle, arms, local_step.by_moments(self._target, np.nan_to_num(up - down) / 2, runs)

    def _take_in_rivals(
        self, row: dict[str, Any], point: Floats, errors: Floats, quantile: float, furthest: float
    ) -> None:
        """Widen the intervals over other points of the search that the data do not reject.

        Thresholds in a rule can make a far-off value look the same, which no slope would show.
        """
        target, margins = self._target, np.where(np.isnan(errors), np.inf, quantile * errors)
        rivals = [
            other
            for other, distance in sorted(self.tried, key=lambda each: each[1])
            if distance <= furthest and (np.abs(other - point) > 1.25 * margins).any()
        ][: _RIVALS * len(point)]
        if not rivals:
            return
        ours, kept = local_step.known_mean(self.fresh), []
        for other, runs in zip(
            rivals, self._simulate(np.array(rivals), self._runs, _RIVAL_SEEDS), strict=True
        ):
            theirs = local_step.known_mean(runs)
            direction = target.weights * (ours - theirs)
            noise = (local_step.deviations(runs) @ direction).std(ddof=1)
            if abs((np.asarray(target.observed) - theirs) @ direction) <= quantile * noise:
                kept.append(other)
        for axis in self._real.tolist() if kept else ():
            each, values = self._free[axis], [other[axis] for other in kept]
            low, high = f"{each.key}_low", f"{each.key}_high"
            row[low] = min(row[low], each.typed(min(values) - errors[axis]))
            row[high] = max(row[high], each.typed(max(values) + errors[axis]))
        if kept:
            far = max(kept, key=lambda other: np.abs((other - point) / self._widths).max())
            values_there = ", ".join(
                f"{e.key}={x:.3g}" for e, x in zip(self._free, far, strict=True)
            )
            row["notes"] = f"the data also fit {values_there}, and its intervals take that in."
