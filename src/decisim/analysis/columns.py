"""`Outcomes`: which columns of a result are keys and which are metrics, and its finished runs."""

import polars as pl

from decisim.errors import InputError, unknown
from decisim.storage.dataset import Dataset

_BOOKKEEPING = {"run", "seed", "steps", "agent_steps", "seconds"}
# A swept parameter with the name of a statistic's column is written `varied_<name>`.
_STATISTICS = {"metric", "mean", "low", "high", "sd", "runs", "baseline", "p_value", "group"}
_HEADLINES = ("carrying_capacity", "regret", "mean_price", "price", "value", "mean_reward")


def metric_names(result: Dataset) -> list[str]:
    """The numeric columns of `result.runs` that measure an outcome."""
    return [
        name
        for name, kind in result.runs.schema.items()
        if (kind.is_numeric() or kind == pl.Boolean) and name not in {*_BOOKKEEPING, *result.keys}
    ]


class Outcomes:
    """A result as the statistics and the plots see it: without its failed runs."""

    def __init__(self, result: Dataset) -> None:
        self.result = result
        self._renamed = {key: f"varied_{key}" for key in result.keys if key in _STATISTICS}
        self.keys = [self._renamed.get(key, key) for key in result.keys]
        self.parameters = self.keys[1:]
        self.metrics = metric_names(result)
        runs = result.runs.rename(self._renamed)
        failed = pl.col("error").is_not_null() if "error" in runs else pl.lit(False)
        self.runs, self.failures = runs.filter(~failed), runs.filter(failed)
        self.mechanisms: list[str] = self.runs["mechanism"].unique(maintain_order=True).to_list()

    def scan(self, table: str) -> pl.LazyFrame:
        """One of `series`, `agents`, `maps` and `policies`."""
        found = self.result.scan(table)
        return found.rename(self._renamed, strict=False)

    def columns(self, table: str) -> list[str]:
        """The columns of a table besides those that say which run and step a row is from."""
        labels = {*self.keys, "run", "step"}
        return [name for name in self.scan(table).collect_schema() if name not in labels]

    def check_metric(self, metric: str) -> None:
        if metric not in self.metrics and metric not in _BOOKKEEPING:
            raise unknown("metric", metric, self.metrics)

    def measured(self, metric: str) -> pl.DataFrame:
        """The keys, `run` and `metric` of the runs in which it has a value."""
        self.check_metric(metric)
        value = pl.col(metric).cast(pl.Float64)
        found = self.runs.select(*self.keys, "run", value).filter(value.is_not_nan())
        if found.is_empty():
            raise InputError(f"No finished run has a value of '{metric}'.")
        return found

    def _distinct(self, metric: str) -> int:
        values = self.runs[metric].cast(pl.Float64)
        return values.filter(values.is_finite()).n_unique()

    def varies(self, metric: str) -> bool:
        return self._distinct(metric) > 1

    def headline(self) -> str | None:
        """The metric to lead with. Unless it is a price, one that never varies says nothing."""
        ranked = [name for name in _HEADLINES if name in self.metrics] + self.metrics
        ranked = [name for name in ranked if self._distinct(name)]
        if "mean_price" in ranked:
            return "mean_price"
        return next(filter(self.varies, ranked), ranked[0] if ranked else None)


def across_settings(table: pl.DataFrame, parameters: list[str]) -> pl.DataFrame:
    """Repeat a mechanism's rows at each value of a setting that only other mechanisms have.

    `greedy` has no `uct.horizon`, so it is null there, and the same runs stand for every value.
    """
    for key in [key for key in parameters if "." in key]:
        lacks = pl.col(key).is_null().all().over("mechanism")
        lacking, having = table.filter(lacks), table.filter(~lacks)
        if lacking.is_empty() or having.is_empty():
            continue
        shared = [name for name in parameters if "." not in name or not lacking[name].has_nulls()]
        values = having.select(*shared, key).unique(maintain_order=True)
        filled = (
            lacking.drop(key).join(values, on=shared, nulls_equal=True, maintain_order="left_right")
            if shared
            else lacking.drop(key).join(values, how="cross")
        )
        table = pl.concat([having, filled.select(table.columns)])
    return table
