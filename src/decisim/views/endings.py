"""Carries on the series of runs that ended early, so that a mean does not favour the others."""

import polars as pl

from decisim.analysis.columns import Outcomes
from decisim.analysis.names import INTERVAL_STATISTICS, interval_column


def continued(outcomes: Outcomes, column: str) -> pl.LazyFrame:
    """The series, in which a run that has ended keeps its last level and earns no more reward."""
    series, labels = outcomes.scan("series"), [*outcomes.keys, "run"]
    if outcomes.ended.is_empty():
        return series
    intervals = [interval_column(each, column) for each in INTERVAL_STATISTICS]
    intervals = [name for name in intervals if name in series.collect_schema()]
    values, step = [*intervals, column], pl.col("step")
    ends = outcomes.ended.select(*labels, _end="steps").lazy()
    rows = series.select(*labels, "step", pl.col(values).cast(pl.Float64))
    rows = rows.join(ends, labels, "left", nulls_equal=True, maintain_order="left")
    is_last = step.eq_missing(pl.col("_end"))
    # A run may end between two recorded steps, and a measure may skip steps.
    recorded = rows.filter((~is_last & pl.col(values[0]).is_not_nan()) | (step == step.max()))
    later = rows.filter(is_last).drop("step").join(recorded.select(step.unique()), how="cross")
    later = later.filter(step >= pl.col("_end")).sort("step", maintain_order=True)
    held = pl.lit(0.0) if _is_flow(column) else pl.col(column)
    has_own = (step == step.min().over(labels)) if intervals else is_last
    later = later.with_columns(pl.when(has_own).then(n).otherwise(held).alias(n) for n in values)
    return pl.concat([rows.filter(~is_last), later], how="diagonal")


def about_endings(outcomes: Outcomes, column: str) -> str:
    """The sentence of a caption that says so."""
    if outcomes.ended.is_empty():
        return ""
    return f" A run that has ended {'counts as 0' if _is_flow(column) else 'keeps its last value'}."


def _is_flow(column: str) -> bool:
    return column.partition(".")[0] == "reward"
