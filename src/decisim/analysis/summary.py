"""The mean of each metric, with its confidence interval."""

from collections.abc import Sequence

import polars as pl

from decisim.analysis.columns import Outcomes
from decisim.analysis.estimates import estimate
from decisim.storage.dataset import Dataset


def summary(result: Dataset, metrics: str | Sequence[str] | None = None) -> pl.DataFrame:
    """One row for each mechanism, swept value and metric: mean, low, high, sd and runs.

    `low` and `high` bound the 95% confidence interval of the mean. Failed runs are left out.
    """
    outcomes = Outcomes(result)
    chosen = [metrics] if isinstance(metrics, str) else list(metrics or outcomes.metrics)
    for metric in chosen:
        outcomes.check_metric(metric)
    chosen = list(dict.fromkeys(chosen))
    values = outcomes.runs.select(*outcomes.keys, pl.col(chosen).cast(pl.Float64))
    long = values.with_row_index("_row").unpivot(
        chosen, index=["_row", *outcomes.keys], variable_name="metric", value_name="_value"
    )
    return estimate(long.sort("_row", maintain_order=True), [*outcomes.keys, "metric"], "_value")
