"""Paired differences between mechanisms."""

import numpy as np
import polars as pl

from decisim.analysis.columns import Outcomes, across_settings
from decisim.analysis.estimates import estimate
from decisim.errors import InputError, unknown
from decisim.storage.dataset import Dataset


def differences(result: Dataset, metric: str, baseline: str | None = None) -> pl.DataFrame:
    """Each mechanism's `metric` less the baseline's, run by run. The default baseline is the first.

    Run k has the same seed under every mechanism, so pairing takes out what the two share, such
    as the map. `runs` counts the pairs, and `p_value` is that of the two-sided paired t test,
    with no correction for the number of rows.
    """
    from scipy.special import stdtr

    outcomes = Outcomes(result)
    runs = across_settings(outcomes.measured(metric), outcomes.parameters)
    measured = set(runs["mechanism"])
    names = [name for name in outcomes.mechanisms if name in measured]
    if len(names) < 2:
        raise InputError(f"A difference needs two mechanisms that have a value of '{metric}'.")
    baseline = names[0] if baseline is None else baseline
    if baseline not in names:
        raise unknown("baseline", baseline, names)

    pair_on, is_baseline = [*outcomes.parameters, "run"], pl.col("mechanism") == baseline
    reference = runs.filter(is_baseline).select(*pair_on, _reference=pl.col(metric))
    pairs = runs.filter(~is_baseline).join(
        reference, on=pair_on, nulls_equal=True, maintain_order="left"
    )
    gaps = pairs.with_columns(pl.col(metric) - pl.col("_reference"))
    found = estimate(gaps, outcomes.keys, metric)
    mean, sd, count = (found[name].to_numpy() for name in ("mean", "sd", "runs"))
    with np.errstate(divide="ignore", invalid="ignore"):  # Pairs may all differ by the same.
        p_values = 2 * stdtr(count - 1, -np.abs(mean) / sd * np.sqrt(count))
    return found.with_columns(p_value=pl.Series(p_values).fill_nan(None)).insert_column(
        len(outcomes.keys), pl.lit(baseline).alias("baseline")
    )
