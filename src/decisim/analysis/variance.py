"""How much of an outcome's variance comes from the mechanism, and how much from each parameter."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.analysis.blocks import Blocks
from decisim.analysis.columns import Outcomes, across_settings
from decisim.analysis.estimates import t_factors
from decisim.errors import InputError
from decisim.storage.dataset import Dataset

Array = NDArray[np.float64]

_MAX_DEGREE = 8
_POINTS_PER_TERM = 4
_FEWEST_POINTS_PER_TERM = 3
# A lone parameter with more values than this, each run once, is treated as a sample.
_FEW_VALUES = 12
_JACKKNIFE_GROUPS = 32


def variance_shares(result: Dataset, metric: str) -> pl.DataFrame:
    """The share of `metric`'s variance that comes from each `source`. Shares sum to 1.

    The sources are the mechanism, each swept parameter, the mechanism's interaction with each,
    all other interactions, and chance, which is the variance between replicates. On a grid these
    are the sums of squares of an analysis of variance (eta squared), with every combination
    weighted alike. On a sample, each parameter's effect is a fitted polynomial, and its share
    estimates the first-order Sobol index, with a 95% interval from `low` to `high`.
    """
    outcomes = Outcomes(result)
    runs = across_settings(outcomes.measured(metric), outcomes.parameters)
    if not runs[metric].is_finite().all():
        raise InputError(f"'{metric}' is infinite in some runs, so it has no variance.")
    parameters = [key for key in outcomes.parameters if runs[key].n_unique() > 1]
    points, means, chance, replicated = _cells(runs, parameters, metric)
    total = means.var() + chance
    if not outcomes.varies(metric) or total <= (1e-12 * np.abs(means).max()) ** 2:
        raise InputError(
            f"'{metric}' is the same in every run but for rounding, so it has no variance to share."
        )

    sources = ["mechanism", *parameters, *(f"mechanism × {key}" for key in parameters)]
    sources += ["other interactions" if replicated else "other interactions and chance", "chance"]
    is_grid = math.prod(column.n_unique() for column in points) == len(means)
    if is_grid and (replicated or len(parameters) > 1 or len(means) <= _FEW_VALUES):
        variances = np.append(_on_grid(points, means), chance)
        table = pl.DataFrame({"source": sources, "share": variances / variances.sum()})
    else:
        table = pl.DataFrame({"source": sources} | _on_sample(points, means, chance))
        if Blocks.of(result.settings):  # The intervals take the points to be independent.
            table = table.drop("low", "high")
    compared = means.shape[1] > 1
    rest = table["share"][-2] > 1e-12
    kept = [compared, *[True] * len(parameters), *[compared] * len(parameters), rest, replicated]
    return table.filter(kept)


def _on_grid(points: pl.DataFrame, means: Array) -> Array:
    """The variance from the mechanism, each parameter, each interaction of the two, and the rest.

    Each effect, like `means`, is (point, mechanism).
    """
    deviations = means - means.mean(axis=0)
    effects = [_level_means(column, deviations) for column in points]
    return np.array(
        [
            means.mean(axis=0).var(),
            *(effect.mean(axis=1).var() for effect in effects),
            *(effect.var(axis=1).mean() for effect in effects),
            np.mean((deviations - sum(effects)) ** 2),
        ]
    )


def _on_sample(points: pl.DataFrame, means: Array, chance: float) -> dict[str, Array]:
    """Shares from an additive fit, with intervals from a jackknife over groups of points."""
    degree = min(max(points.height // (_POINTS_PER_TERM * points.width), 1), _MAX_DEGREE)
    bases = [_basis(column, degree) for column in points]
    needed = _FEWEST_POINTS_PER_TERM * sum(basis.shape[1] for basis in bases) + 1
    if points.height < needed:
        raise InputError(
            f"{points.height} finished points are too few to tell {', '.join(points.columns)} "
            f"apart. Use a full grid, or at least {needed} samples."
        )

    def shares(kept: NDArray[np.bool_]) -> Array:
        variances = np.append(_fitted([basis[kept] for basis in bases], means[kept]), chance)
        return np.asarray(variances / (variances.sum() or 1))

    count = min(_JACKKNIFE_GROUPS, points.height)
    groups = np.random.default_rng(0).permutation(points.height) % count
    found = shares(groups >= 0)
    partial = np.array([shares(groups != group) for group in range(count)])
    margin = t_factors([count]) * np.sqrt((count - 1) * partial.var(axis=0))
    # Taking out the noise can leave a share just below 0.
    share = found.clip(0) / found.clip(0).sum()
    return {"share": share, "low": (share - margin).clip(0), "high": (share + margin).clip(0, 1)}


def _fitted(bases: list[Array], means: Array) -> Array:
    """As `_on_grid`, by least squares. Each effect is less what its terms would fit of noise."""
    terms = np.hstack(bases)
    terms -= terms.mean(axis=0)
    deviations = means - means.mean(axis=0)
    common = deviations.mean(axis=1, keepdims=True)
    gram = terms.T @ terms
    inverse = np.linalg.pinv(gram, hermitian=True)
    ends = np.cumsum([0, *(basis.shape[1] for basis in bases)])
    variances, rest = [means.mean(axis=0).var()], 0.0
    for response in (common, deviations - common):
        weights = inverse @ (terms.T @ response)
        squares = ((response - terms @ weights) ** 2).sum(axis=0).mean()
        noise = squares / (len(terms) - ends[-1] - 1)
        for own in map(slice, ends, ends[1:]):
            explained = (weights[own] * (gram[own, own] @ weights[own])).sum(axis=0).mean()
            spurious = noise * (gram[own, own] * inverse[own, own]).sum()
            variances.append((explained - spurious) / len(terms))
        rest += noise
    return np.array([*variances, rest])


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


def _basis(column: pl.Series, degree: int) -> Array:
    """Polynomials in a number's rank, which suits any scale; indicators for the rest."""
    levels = _levels(column)
    highest = int(levels.max())
    if column.dtype.is_numeric() and not column.has_nulls() and highest > degree:
        terms = np.polynomial.legendre.legvander(2 * levels / highest - 1, degree)[:, 1:]
    else:
        terms = (levels[:, None] == np.arange(1, highest + 1)).astype(float)
    return np.asarray(terms)
