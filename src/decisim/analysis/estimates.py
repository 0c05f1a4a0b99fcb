"""Means with Student's t confidence intervals."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

CONFIDENCE = 0.95


def t_factors(counts: ArrayLike, comparisons: ArrayLike = 1) -> NDArray[np.float64]:
    """Standard errors in half an interval, so that `comparisons` intervals all cover together."""
    from scipy.special import stdtrit

    # Most rows are alike, and the quantile is slow.
    cases, places = np.unique(np.add(counts, np.multiply(comparisons, 1j)), return_inverse=True)
    tails = (1 - CONFIDENCE) / 2 / cases.imag
    return np.asarray(stdtrit(np.maximum(cases.real - 1, 1), 1 - tails)[places])


def estimate(
    table: pl.DataFrame | pl.LazyFrame, keys: Sequence[str], column: str, beside: Sequence[str] = ()
) -> pl.DataFrame:
    """For each combination of `keys`: mean, low, high, sd and runs of `column`.

    Missing values and NaN are left out. A single run has no interval. The columns in `beside`
    get a mean only.
    """
    value = pl.col(column).cast(pl.Float64)
    # Streaming bounds the memory, but its last digit depends on how the rows are split.
    is_on_disk = isinstance(table, pl.LazyFrame)
    found = (
        table.lazy()
        .filter(value.is_not_nan())
        .group_by(keys, maintain_order=True)
        .agg(*map(pl.mean, beside), mean=value.mean(), sd=value.std(), runs=pl.len().cast(pl.Int64))
        .collect(engine="streaming" if is_on_disk else "in-memory")
    )
    return with_interval(found).select(*keys, "mean", "low", "high", "sd", "runs", *beside)


def with_interval(table: pl.DataFrame, comparisons: ArrayLike = 1) -> pl.DataFrame:
    """Add `low` and `high` to a table that has `mean`, `sd` and `runs`."""
    counts = table["runs"].to_numpy()
    margin = pl.col("sd") * pl.Series(t_factors(counts, comparisons) / np.sqrt(counts))
    return table.with_columns(low=pl.col("mean") - margin, high=pl.col("mean") + margin)
