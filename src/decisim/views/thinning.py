"""Shortens a series to what a figure can show, and keeps its swings as an envelope."""

import math
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from decisim.analysis.names import INTERVAL_STATISTICS, interval_column

_VISIBLE = 0.05  # of the range of all values


def thinned(series: pl.LazyFrame, labels: Sequence[str], column: str, most: int) -> pl.LazyFrame:
    """Each run's `_mean`, `_min` and `_max` in about `most` intervals, with `step` at their middle.

    `labels` tell the runs apart. Step 0 stays an interval of its own.
    """
    steps = series.select(pl.col("step").unique()).collect(engine="streaming").sort("step")
    stored = interval_column("mean", column) in series.collect_schema()
    values = {
        f"_{each}": pl.col(interval_column(each, column) if stored else column)
        .cast(pl.Float64)
        .fill_nan(None)
        for each in INTERVAL_STATISTICS
    }
    rows = series.select(*labels, "step", **values)
    together = math.ceil((len(steps) - 1) / most)
    if together <= 1 and not stored:
        return rows
    step, length = pl.col("step"), pl.col("_length")
    intervals = steps.with_columns(
        _length=step.diff().fill_null(1) if stored else 1,
        _interval=(pl.int_range(pl.len()) + max(together, 1) - 1) // max(together, 1),
    ).with_columns(
        _middle=(((step - (length - 1) / 2) * length).sum() / length.sum()).over("_interval")
    )
    rows = rows.join(intervals.lazy(), on="step", maintain_order="left")
    rows = rows.with_columns(step=pl.col("_middle"), _length=length * pl.col("_mean").is_not_null())
    if together <= 1:
        return rows
    sums = rows.group_by(*labels, "step", maintain_order=True).agg(
        (pl.col("_mean") * length).sum(), length.sum(), pl.min("_min"), pl.max("_max")
    )
    return sums.with_columns((pl.col("_mean") / length).fill_nan(None))


def extreme_steps(values: NDArray[np.float64], most: int) -> NDArray[np.int64]:
    """The steps of the lowest and the highest value in each of at most `most` intervals."""
    parts = np.array_split(np.arange(len(values)), min(most, len(values)))
    return np.unique(
        [part[pick(values[part])] for part in parts for pick in (np.argmin, np.argmax)]
    )


def swings(table: pl.DataFrame, lines: Sequence[str], mean: str) -> bool:
    """Whether some interval spans visibly more than the trend of its line explains."""
    table = table.filter(pl.col(mean).is_finite()).sort("step")
    trend = pl.max_horizontal(pl.col(mean).diff(n).abs().over(lines) for n in (1, -1))
    beyond = pl.col("_max") - pl.col("_min") - trend.fill_null(0)
    return bool(table.select(beyond.max() > _VISIBLE * (pl.max("_max") - pl.min("_min"))).item())
