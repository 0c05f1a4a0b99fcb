"""How much of an outcome's variance comes from the mechanism, and how much from each parameter."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.analysis.columns import Outcomes, across_settings
from decisim.errors import InputError
from decisim.storage.dataset import Dataset

Array = NDArray[np.float64]

_MAX_DEGREE = 8
_POINTS_PER_TERM = 8  # More terms than this allows would fit noise.
_FEWEST_POINTS_PER_TERM = 3
# A lone parameter with more values than this, each run once, is treated as a sample.
_FEW_VALUES = 12


def variance_shares(result: Dataset, metric: str) -> pl.DataFrame:
    """The share of `metric`'s variance that comes from each `source`. Shares sum to 1.

    The sources are the mechanism, each swept parameter, the mechanism's interaction with each,
    all other interactions, and chance, which is the variance between replicates. On a grid these
    are the sums of squares of an analysis of variance (eta squared), with every combination
    weighted alike. On a sample, each parameter's effect is a fitted polynomial, and its share
    estimates the first-order Sobol index.
    """
    outcomes = Outcomes(result)
    runs = across_settings(outcomes.measured(metric), outcomes.parameters)
    if not runs[metric].is_finite().all():
        raise InputError(f"'{metric}' is infinite in some runs, so it has no variance.")
    parameters = [key for key in outcomes.parameters if runs[key].n_unique() > 1]
    points, means, chance, replicated = _cells(runs, parameters, metric)
    total = means.var() + chance
    if total <= (1e-12 * np.abs(means).max()) ** 2:
        raise InputError(f"'{metric}' is the same in every run, so it has no variance to share.")

    # Each effect, like `means`, is (point, mechanism).
    deviations = means - means.mean(axis=0)
    is_grid = math.prod(column.n_unique() for column in points) == len(means)
    if is_grid and (replicated or len(parameters) > 1 or len(means) <= _FEW_VALUES):
        effects = [_level_means(column, deviations) for column in points]
    else:
        effects = _fitted_effects(points, deviations)

    compared = means.shape[1] > 1
    parts = [("mechanism", means.mean(axis=0).var())] if compared else []
    named = list(zip(parameters, effects, strict=True))
    parts += [(key, effect.mean(axis=1).var()) for key, effect in named]
    if compared:
        parts += [(f"mechanism × {key}", effect.var(axis=1).mean()) for key, effect in named]
    rest = np.mean((deviations - sum(effects)) ** 2)
    if replicated:
        parts += [("other interactions", rest)] if rest > 1e-12 * total else []
        parts += [("chance", chance)]
    elif rest > 1e-12 * total:
        parts += [("other interactions and chance", rest)]
    sources, variances = zip(*parts, strict=True)
    # In a sample the effects are only nearly independent, so their sum is only nearly `total`.
    return pl.DataFrame({"source": sources, "share": np.array(variances) / sum(variances)})


def _cells(
    runs: pl.DataFrame, parameters: list[str], metric: str
) -> tuple[pl.DataFrame, Array, float, bool]:
    """The points that all mechanisms finished, their means, and the variance of replicates."""
    value, mechanisms = pl.col(metric), runs["mechanism"].n_unique()
    point = pl.struct(parameters) if parameters else pl.lit(0)
    cells = (
        runs.group_by("mechanism", *parameters)
        .agg(_mean=value.mean(), _variance=value.var(ddof=0), _runs=pl.len())
        .with_columns(_point=point)
        .filter(pl.len().over("_point") == mechanisms)
        .sort(*parameters, "mechanism")
    )
    if cells.is_empty():
        raise InputError("There are no parameter values at which every mechanism finished a run.")
    return (
        cells.gather_every(mechanisms).select(parameters),
        cells["_mean"].to_numpy().reshape(-1, mechanisms),
        float(cells["_variance"].to_numpy().mean()),
        bool((cells["_runs"] > 1).any()),
    )


def _levels(column: pl.Series) -> NDArray[np.int64]:
    """Each value's place among the distinct values, from 0."""
    places = column.rank("dense").fill_null(0).to_numpy().astype(np.int64)
    return np.asarray(places - places.min())


def _level_means(column: pl.Series, deviations: Array) -> Array:
    levels = _levels(column)
    sums = np.zeros((levels.max() + 1, deviations.shape[1]))
    np.add.at(sums, levels, deviations)
    return np.asarray((sums / np.bincount(levels)[:, None])[levels])


def _fitted_effects(points: pl.DataFrame, deviations: Array) -> list[Array]:
    """The terms of an additive model, fitted by least squares for each mechanism."""
    degree = min(max(points.height // (_POINTS_PER_TERM * points.width), 1), _MAX_DEGREE)
    bases = [_basis(column, degree) for column in points]
    sizes = [basis.shape[1] for basis in bases]
    if points.height < _FEWEST_POINTS_PER_TERM * sum(sizes):
        raise InputError(
            f"{points.height} finished points are too few to tell {', '.join(points.columns)} "
            f"apart. Use a full grid, or at least {_FEWEST_POINTS_PER_TERM * sum(sizes)} samples."
        )
    weights = np.linalg.lstsq(np.hstack(bases), deviations)[0]
    return [b @ w for b, w in zip(bases, np.split(weights, np.cumsum(sizes)[:-1]), strict=True)]


def _basis(column: pl.Series, degree: int) -> Array:
    """Centred polynomials in a number's rank, which suits any scale; indicators for the rest."""
    levels = _levels(column)
    highest = int(levels.max())
    if column.dtype.is_numeric() and not column.has_nulls() and highest > degree:
        terms = np.polynomial.legendre.legvander(2 * levels / highest - 1, degree)[:, 1:]
    else:
        terms = (levels[:, None] == np.arange(1, highest + 1)).astype(float)
    return np.asarray(terms - terms.mean(axis=0))
