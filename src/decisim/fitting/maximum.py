"""The maximum of a log-likelihood, its standard errors, and whether they can be trusted."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from decisim.exact.tables import Floats
from decisim.fitting.free import Free

Function = Callable[[Floats], float]
CONVERGED, UNSETTLED = "converged", "did not converge"
ON_BOUND, UNIDENTIFIED, ROUGH = "on a bound", "not identified", "not smooth"
_PROBES = 0.37, -0.37, 1.9, -1.9, 20, -20, 400, -400  # in scales
_STARTS = 8  # for each bounded parameter
_LOOSE, _TIGHT = 2e-2, 1e-6  # tolerances of a simplex, in log-likelihood and in scales
_RESTARTS, _NEWTON_STEPS = 5, 8
# In standard errors, with the other parameters held: the steps for derivatives, and for a check.
_SMALL_STEP, _CHECK_STEP = 0.02, 0.3
_LEAST_EIGENVALUE = 1e-4  # of the Hessian as a matrix of correlations


@dataclass(frozen=True)
class Maximum:
    point: Floats
    value: float
    status: str
    culprits: tuple[str, ...] = ()  # the parameters that the status is about
    covariance: Floats | None = None  # NaN for whole numbers


def _probes(free: Sequence[Free], axis: int) -> Iterator[Floats]:
    """The start, with one parameter moved ever further."""
    each = free[axis]
    for move in _PROBES:
        point = np.array([other.start for other in free])
        point[axis] = each.typed(each.start + move * each.scale)
        yield point


def has_effect(function: Function, free: Sequence[Free], axis: int) -> bool:
    at_start = function(np.array([each.start for each in free]))
    return any(-math.inf < function(point) != at_start for point in _probes(free, axis))


def maximise(function: Function, free: Sequence[Free], near: Maximum | None = None) -> Maximum:
    """Nelder and Mead's simplex, which copes with jumps, and then Newton's method where it can."""
    if not free:
        return Maximum(np.zeros(0), function(np.zeros(0)), CONVERGED, (), np.zeros((0, 0)))
    if near and near.status == CONVERGED and not any(each.is_whole for each in free):
        point = near.point
    else:
        point = _simplex(
            function, free, near.point if near else _best_start(function, free), _LOOSE
        )
    if (found := _newton(function, free, point)).status == CONVERGED:
        return found
    point = found.point
    for _ in range(_RESTARTS):  # A simplex may collapse early, most of all against a bound.
        before, point = function(point), _simplex(function, free, point, _TIGHT)
        if function(point) - before <= 100 * _TIGHT:
            return _newton(function, free, point)
    return Maximum(point, function(point), UNSETTLED)


def _best_start(function: Function, free: Sequence[Free]) -> Floats:
    points = [np.array([each.start for each in free])]
    if bounded := [axis for axis, each in enumerate(free) if each.is_bounded]:
        from scipy.stats import qmc

        for shares in qmc.Halton(len(bounded), scramble=False).random(_STARTS * len(bounded) + 1)[
            1:
        ]:
            points.append(point := points[0].copy())
            for axis, share in zip(bounded, shares, strict=True):
                point[axis] = free[axis].low + share * (free[axis].high - free[axis].low)
    return max(points, key=function)


def _simplex(function: Function, free: Sequence[Free], start: Floats, tolerance: float) -> Floats:
    from scipy.optimize import minimize

    scales = np.array(
        [
            e.scale if e.is_bounded else max(e.scale, abs(x))
            for e, x in zip(free, start, strict=True)
        ]
    )
    low, high = (np.array([(each.low, each.high) for each in free]).T - start) / scales
    steps = np.maximum(0.25, np.array([each.is_whole for each in free]) / scales)
    steps = np.where(high >= -low, np.minimum(steps, high), np.maximum(-steps, low))
    found = minimize(  # type: ignore[call-overload]
        lambda place: min(-function(start + scales * place), 1e300),
        np.zeros(len(free)),
        method="Nelder-Mead",
        bounds=list(zip(low, high, strict=True)),
        options={
            "initial_simplex": np.vstack([np.zeros(len(free)), np.diag(steps)]),
            "xatol": tolerance,
            "fatol": tolerance,
            "maxfev": 300 * len(free),
            "adaptive": len(free) > 3,
        },
    )
    return np.array(
        [e.typed(x) for e, x in zip(free, start + scales * found.x, strict=True)], float
    )


def _newton(function: Function, free: Sequence[Free], point: Floats) -> Maximum:
    """Polishes the real parameters, and judges the peak."""
    real = [axis for axis, each in enumerate(free) if not each.is_whole]
    covariance = np.full((len(free), len(free)), np.nan)

    def verdict(status: str, axes: Sequence[int] = ()) -> Maximum:
        keys = tuple(free[axis].key for axis in axes)
        return Maximum(
            point, function(point), status, keys, covariance if status == CONVERGED else None
        )

    low, high = np.array([(each.low, each.high) for each in free]).T
    steps = np.array(
        [
            1e-3 * (each.scale if each.is_bounded else max(each.scale, abs(x)))
            for each, x in zip(free, point, strict=True)
        ]
    )
    for _ in range(_NEWTON_STEPS):
        room = np.minimum(point - low, high - point)
        if on_bound := [axis for axis, each in enumerate(free) if room[axis] <= 1e-5 * each.scale]:
            return verdict(ON_BOUND, on_bound)
        if not real:
            return verdict(CONVERGED)
        moves = np.diag(np.minimum(steps, room / 2))[real]
        sizes = moves.sum(axis=1)
        slope, bend = _derivatives(function, point, moves)
        if (flat := ~(np.diag(bend) > 0) | ~np.isfinite(bend).all(axis=1)).any():
            return verdict(*_why_flat(function, free, point, np.array(real)[flat]))
        units = 1 / np.sqrt(np.diag(bend))  # standard errors with the others held, in moves
        wanted = np.minimum(_SMALL_STEP * units * sizes, room[real] / 2)
        steps[real], is_resolved = wanted, (np.abs(np.log(wanted / sizes)) < math.log(4)).all()
        eigenvalues, vectors = np.linalg.eigh(bend * np.outer(units, units))
        if eigenvalues[0] < _LEAST_EIGENVALUE:
            if is_resolved:
                return verdict(UNIDENTIFIED, np.array(real)[np.abs(vectors[:, 0]) > 0.05].tolist())
            continue
        change = np.linalg.solve(bend, slope)
        if slope @ change < 1e-7 and is_resolved:
            checks = np.minimum(_CHECK_STEP * units, room[real] / sizes)[:, np.newaxis]
            wide = [
                2 * function(point) - function(point + m) - function(point - m)
                for m in checks * moves
            ]
            if (odd := ~(np.abs(wide / (checks[:, 0] / units) ** 2 - 1) < 0.5)).any():
                return verdict(*_why_flat(function, free, point, np.array(real)[odd]))
            point = max(point, np.clip(point + change @ moves, low, high), key=function)
            covariance[np.ix_(real, real)] = np.linalg.inv(bend) * np.outer(sizes, sizes)
            return verdict(CONVERGED)
        trials = (np.clip(point + share * change @ moves, low, high) for share in (1, 0.3, 0.1, 0))
        point = next(trial for trial in trials if function(trial) >= function(point))
    return verdict(*_why_flat(function, free, point, np.array(real)))


def _derivatives(function: Function, point: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """The gradient and minus the Hessian, with each row of `moves` as a unit."""
    middle = function(point)
    up, down = (np.array([function(point + side * move) for move in moves]) for side in (1, -1))
    with np.errstate(invalid="ignore"):
        falls = 2 * middle - up - down
        bend = np.diag(falls)
        for one, other in itertools.combinations(range(len(moves)), 2):
            both = moves[one] + moves[other]
            fall = 2 * middle - function(point + both) - function(point - both)
            bend[one, other] = bend[other, one] = (fall - falls[one] - falls[other]) / 2
        return (up - down) / 2, bend


def _why_flat(
    function: Function, free: Sequence[Free], point: Floats, axes: np.ndarray
) -> tuple[str, list[int]]:
    """A parameter that can go far at no cost is not identified. Otherwise the peak is jagged."""
    loose = []
    for axis, side in itertools.product(axes.tolist(), (1, -1)):
        each, far = free[axis], point.copy()
        reach = each.scale / 2 if each.is_bounded else max(each.scale, abs(point[axis]))
        far[axis] = each.typed(point[axis] + side * reach)
        if abs(far[axis] - point[axis]) > reach / 2 and function(far) > function(point) - 0.01:
            loose.append(axis)
    return (UNIDENTIFIED, sorted(set(loose))) if loose else (ROUGH, axes.tolist())
