"""Paired differences between mechanisms."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from decisim.analysis.columns import Outcomes, across_settings
from decisim.analysis.estimates import CONFIDENCE, with_interval
from decisim.errors import InputError, unknown
from decisim.storage.dataset import Dataset

DIFFER, UNCLEAR, EQUAL = "differ", "cannot tell", "equal but for rounding"
CONSTANT, UNTESTED = "same gap in every run", "one run"
_ESTIMATE = ("mean", "low", "high", "sd", "runs", "p_value")


def differences(result: Dataset, metric: str, baseline: str | None = None) -> pl.DataFrame:
    """Each mechanism's `metric` less the baseline's, run by run. The default baseline is the first.

    Run k has the same seed under every mechanism, so pairing takes out what the two share, such
    as the map. `runs` counts the pairs, and `p_value` is that of the two-sided paired t test,
    with no correction for the number of rows.
    """
    outcomes = Outcomes(result)
    runs = comparable(outcomes, metric)
    measured = set(runs["mechanism"])
    names = [name for name in outcomes.mechanisms if name in measured]
    baseline = names[0] if baseline is None else baseline
    if baseline not in names:
        raise unknown("baseline", baseline, names)
    is_baseline = pl.col("mechanism") == baseline
    paired = _paired(runs.filter(~is_baseline), runs.filter(is_baseline), outcomes.parameters)
    found = with_interval(_tested(paired, outcomes.parameters))
    return found.select(*outcomes.keys, "baseline", *_ESTIMATE)


def pairs(result: Dataset, metric: str | None = None, pooled: bool = False) -> pl.DataFrame:
    """Every pair of mechanisms, at each swept value or `pooled` over them. See `ranked_pairs`."""
    outcomes = Outcomes(result)
    if (metric := metric or outcomes.headline) is None:
        raise InputError("No finished run has a metric to compare.")
    lower = outcomes.presentation.headline.get(metric) == "lower"
    runs = comparable(outcomes, metric)
    if pooled:
        return ranked_pairs(over_points(runs, outcomes.parameters)[0], [], lower)
    return ranked_pairs(runs, outcomes.parameters, lower)


def comparable(outcomes: Outcomes, metric: str) -> pl.DataFrame:
    """The runs that have a value of `metric`, which is named `_value`."""
    runs = across_settings(outcomes.measured(metric), outcomes.parameters)
    if runs["mechanism"].n_unique() < 2:
        raise InputError(f"A difference needs two mechanisms that have a value of '{metric}'.")
    return runs.rename({metric: "_value"})


def over_points(runs: pl.DataFrame, parameters: Sequence[str]) -> tuple[pl.DataFrame, int]:
    """Each replicate's mean over the swept values that all mechanisms have, and their number.

    Runs of one replicate share a seed, so only these means are independent.
    """
    if not parameters:
        return runs, 1
    shared = runs.filter(pl.len().over(*parameters, "run") == pl.col("mechanism").n_unique())
    means = shared.group_by("mechanism", "run", maintain_order=True).agg(
        pl.col("_value", "_rounding").mean()
    )
    return means, shared.select(parameters).unique().height


def ranked_pairs(runs: pl.DataFrame, parameters: Sequence[str], lower: bool) -> pl.DataFrame:
    """Each mechanism less each that ranks below it, with a verdict.

    The intervals and `p_corrected` have Bonferroni's correction for the pairs at one combination
    of `parameters`. That also allows for picking the best pair after seeing the means.
    """
    point = pl.struct(parameters) if parameters else pl.col("run") * 0
    mean = pl.col("_value").mean().over("mechanism", *parameters)
    ranked = runs.with_columns(_mean=mean if lower else -mean, _row=pl.int_range(pl.len()))
    ranked = ranked.with_columns(_first=pl.min("_row").over("mechanism"))
    ranked = ranked.with_columns(
        _rank=pl.struct("_mean", "_first").rank("dense"), _point=pl.min("_row").over(point)
    )
    paired = _paired(ranked, ranked, parameters).filter(pl.col("_rank") < pl.col("_rank_other"))
    found = _tested(paired.sort("_point", "_rank", "_rank_other", "run"), parameters)
    number = found.select(pl.len().over(parameters or pl.col("runs") * 0)).to_series()
    found = with_interval(found, number.to_numpy()).with_columns(
        p_corrected=(pl.col("p_value") * number).clip(upper_bound=1)
    )
    verdict = (
        pl.when("_equal")
        .then(pl.lit(EQUAL))
        .when(pl.col("runs") == 1)
        .then(pl.lit(UNTESTED))
        .when("_constant")
        .then(pl.lit(CONSTANT))
        .when(pl.col("p_corrected") < 1 - CONFIDENCE)
        .then(pl.lit(DIFFER))
        .otherwise(pl.lit(UNCLEAR))
    )
    labels = [*parameters, "mechanism", "baseline"]
    return found.select(*labels, *_ESTIMATE, "p_corrected", verdict=verdict)


def _paired(runs: pl.DataFrame, others: pl.DataFrame, parameters: Sequence[str]) -> pl.DataFrame:
    on = [*parameters, "run"]
    both = runs.join(others, on=on, nulls_equal=True, maintain_order="left", suffix="_other")
    value, other = pl.col("_value"), pl.col("_value_other")
    return both.with_columns(
        baseline=pl.col("mechanism_other"),
        _gap=pl.when(value == other).then(0.0).otherwise(value - other),  # Infinities tie too.
        _rounding=pl.max_horizontal("_rounding", "_rounding_other"),
    )


def _tested(paired: pl.DataFrame, parameters: Sequence[str]) -> pl.DataFrame:
    """The t test needs a spread, so gaps that are all the same or mere rounding get no p-value."""
    from scipy.special import stdtr

    gap, rounding = pl.col("_gap"), pl.col("_rounding")
    found = paired.group_by(*parameters, "mechanism", "baseline", maintain_order=True).agg(
        mean=gap.mean(),
        sd=gap.std(),
        runs=pl.len().cast(pl.Int64),
        _equal=(gap.abs() <= rounding).all(),
        _constant=gap.max() <= gap.min() + rounding.max(),
    )
    mean, sd, count = (found[name].to_numpy() for name in ("mean", "sd", "runs"))
    with np.errstate(divide="ignore", invalid="ignore"):
        p_values = pl.Series(2 * stdtr(count - 1, -np.abs(mean) / sd * np.sqrt(count)))
    testable = ~pl.col("_equal") & ~pl.col("_constant")
    return found.with_columns(p_value=pl.when(testable).then(p_values.fill_nan(None)))
