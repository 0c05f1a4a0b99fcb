"""Splits a table into the panels of a figure, and names them."""

from collections.abc import Sequence

import polars as pl

from decisim.analysis.columns import across_settings
from decisim.analysis.names import describe
from decisim.errors import InputError

MAX_PANELS = 12


def split_parameters(runs: pl.DataFrame, parameters: Sequence[str]) -> tuple[list[str], list[str]]:
    """The parameters that get panels of their own, and those that must be averaged over."""
    shown: list[str] = []
    pooled: list[str] = []
    points = across_settings(runs.select("mechanism", *parameters).unique(), list(parameters))
    for key in sorted(parameters, key=lambda key: not runs[key].dtype.is_numeric()):
        if points[key].n_unique() > 1:  # A sample has fewer points than a grid of its values.
            fits = points.n_unique([*shown, key]) <= MAX_PANELS
            (shown if fits else pooled).append(key)
    return shown, pooled


def facets(table: pl.DataFrame, keys: Sequence[str]) -> dict[str, pl.DataFrame]:
    """The rows of each panel, by its title."""
    if not keys:
        return {"": table}
    parts = table.sort(keys, maintain_order=True).partition_by(keys, as_dict=True)
    points = [dict(zip(keys, values, strict=True)) for values in parts]
    titles = [describe(point, "\n", short=True) for point in points]
    if len(set(titles)) < len(titles):
        titles = [describe(point, "\n") for point in points]
    return dict(zip(titles, parts.values(), strict=True))


def facet_columns(table: pl.DataFrame, keys: Sequence[str]) -> int | None:
    """With two keys, the panels form a table with a column for each value of the last."""
    last = table[keys[-1]].n_unique() if len(keys) > 1 else 0
    return last if 2 <= last <= 4 else None


def first_point(table: pl.LazyFrame, parameters: Sequence[str]) -> tuple[pl.DataFrame, str]:
    """Each mechanism's first run at the first swept values, and words that say which that is."""
    if (first := table.head(1).collect()).is_empty():
        raise InputError("No run has anything to draw at its end.")
    head = first.row(0, named=True)
    point = {key: head[key] for key in parameters if head[key] is not None}
    at_point = [
        (pl.col(key) == value) | (pl.col(key).is_null() & ("." in key))
        for key, value in point.items()
    ]
    rows = table.filter(pl.col("run") == head["run"], *at_point).collect(engine="streaming")
    for key in parameters:  # The first mechanism may lack a setting that others vary.
        rows = rows.filter(pl.col(key).eq_missing(pl.col(key).first().over("mechanism")))
    point = {key: values[0] for key in parameters if len(values := rows[key].drop_nulls())}
    return rows, f"run {head['run']}" + (f" at {describe(point, short=True)}" if point else "")


def left_out(panels: int) -> str:
    """The sentence of a caption that says how many panels did not fit."""
    extra = panels - MAX_PANELS
    return f" {extra} more panels are left out." if extra > 0 else ""


def averaged(
    table: pl.LazyFrame, keys: Sequence[str], pooled: Sequence[str], *columns: str
) -> pl.LazyFrame:
    """Each replicate's mean over the `pooled` parameters.

    Runs that share a replicate share a seed, so only these means are independent.
    """
    if not pooled:
        return table
    mean = pl.col(columns).cast(pl.Float64).fill_nan(None).mean()
    return table.group_by(*keys, "run", maintain_order=True).agg(mean)


def about_means(estimates: pl.DataFrame, pooled: Sequence[str], marks: str) -> str:
    """The sentence of a caption that says what the means and their `marks` are."""
    fewest, most = estimates["runs"].min(), estimates["runs"].max()
    runs = f"{most!s}" if fewest == most else f"up to {most!s}"
    over = f", averaged over {', '.join(pooled)}" if pooled else ""
    gaps = "" if estimates["mean"].is_finite().all() else " Infinite means are not drawn."
    if most == 1:
        return f"One run{over}.{gaps}"
    return f"Mean of {runs} runs{over}; {marks} are 95% confidence intervals.{gaps}"
