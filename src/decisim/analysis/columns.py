"""`Outcomes`: which columns of a result are keys and which are metrics, and its finished runs."""

import dataclasses
import pkgutil
from functools import cached_property

import polars as pl

from decisim.analysis.blocks import Blocks
from decisim.analysis.names import INTERVAL_STATISTICS, interval_column, usable
from decisim.catalog import builtin
from decisim.core.presentation import Presentation
from decisim.core.world import World
from decisim.errors import InputError, unknown
from decisim.storage.dataset import Dataset

# Values that differ by less than this share of their size differ only by rounding.
ROUNDING = 1e-6
_BOOKKEEPING = {"run", "seed", "steps", "agent_steps", "seconds"}
# A swept parameter with the name of a statistic's column is written `varied_<name>`.
_STATISTICS = {"metric", "mean", "low", "high", "sd", "runs", "baseline", "p_value", "group"}
_STATISTICS |= {"p_corrected", "verdict"}
# A result that has no presentation in its settings gets that of the first which fits its series.
_BASE_CLASSES = ("decisim.core.market:Market", "decisim.core.world:World")


class Outcomes:
    """A result as the statistics and the plots see it: without its failed runs."""

    def __init__(self, result: Dataset) -> None:
        self.result = result
        self._renamed = {key: f"varied_{key}" for key in result.keys if key in _STATISTICS}
        self.keys = [self._renamed.get(key, key) for key in result.keys]
        self.parameters = self.keys[1:]
        runs = result.runs.rename(self._name)
        self.metrics = [
            name
            for name, kind in runs.schema.items()
            if (kind.is_numeric() or kind == pl.Boolean) and name not in {*_BOOKKEEPING, *self.keys}
        ]
        failed = pl.col("error").is_not_null() if "error" in runs else pl.lit(False)
        self.runs, self.failures = runs.filter(~failed), runs.filter(failed)
        self.mechanisms: list[str] = self.runs["mechanism"].unique(maintain_order=True).to_list()

    def _name(self, column: str) -> str:
        return self._renamed.get(column) or usable(column)

    @cached_property
    def kinds(self) -> list[str]:
        """The names of the world's kinds, if it lists any."""
        if "kinds" not in self.columns("spaces"):
            return []
        listed = self.scan("spaces").select("kinds").collect().to_series()
        return list(dict.fromkeys(name for text in listed for name in text.split(",") if name))

    @cached_property
    def presentation(self) -> Presentation:
        """A total over species says little, so a world's default headline is taken by kind."""
        found = self._stored_presentation()
        if self.kinds and found.headline == Presentation.of(World).headline:
            pairs = found.headline.items()
            by_kind = {f"{name}.{kind}": better for name, better in pairs for kind in self.kinds}
            if any(map(self.has, by_kind)):
                return dataclasses.replace(found, headline=by_kind)
        return found

    def _stored_presentation(self) -> Presentation:
        settings = self.result.settings
        if "presentation" in settings:
            return Presentation._from_settings(settings["presentation"])
        if path := builtin.MODELS.get(settings.get("world", "")):
            return Presentation.of(pkgutil.resolve_name(path))
        bases = (Presentation.of(pkgutil.resolve_name(path)) for path in _BASE_CLASSES)
        series = self.columns("series")
        return next((base for base in bases if base.series[0] in series), Presentation.of(object))

    def scan(self, table: str) -> pl.LazyFrame:
        """Any table but `runs`."""
        found = self.result.scan(table)
        names = {name: self._name(name) for name in found.collect_schema()}
        return found.rename({old: new for old, new in names.items() if old != new})

    def columns(self, table: str) -> list[str]:
        """The columns of a table, besides its labels and the statistics of thinned series."""
        names = self.scan(table).collect_schema().names()
        others = {interval_column(each, name) for name in names for each in INTERVAL_STATISTICS}
        others |= {*self.keys, "run", "step"}
        return [name for name in names if name not in others]

    def at_end(self, table: str) -> pl.LazyFrame:
        """The rows of each run's last step."""
        rows, labels = self.scan(table), [*self.keys, "run"]
        if self.ended.is_empty():
            last = rows.select(pl.col("step").max()).collect(engine="streaming").item()
            return rows.filter(pl.col("step") == last)
        ends = self.runs.select(*labels, step="steps").lazy()
        return rows.join(ends, [*labels, "step"], "semi", nulls_equal=True, maintain_order="left")

    @cached_property
    def ended(self) -> pl.DataFrame:
        """The runs that the world ended before the steps that were asked for."""
        if "steps" not in self.runs or "steps" not in self.result.settings:
            return self.runs.clear()
        is_short = pl.col("steps") < self.result.settings["steps"]
        return self.runs.filter(is_short if "stopped" in self.runs else False)

    def check_metric(self, metric: str) -> None:
        if metric not in self.metrics and metric not in _BOOKKEEPING:
            raise unknown("metric", metric, self.metrics)

    def measured(self, metric: str) -> pl.DataFrame:
        """As `measured_once`, with a run repeated at each Saltelli or Morris point that it serves.

        Otherwise `across_settings` would cross the many values of different mechanisms' settings.
        """
        found, blocks = self.measured_once(metric), Blocks.of(self.result.settings)
        if blocks is None:
            return found
        points = blocks.points({key: self._name(key) for key in blocks.keys}, found.schema)
        parts = []
        for runs in found.partition_by("mechanism"):
            own = [key for key in points.columns if runs[key].count()]
            lacking = [key for key in points.columns if key not in own and "." in key]
            if not lacking:
                parts.append(runs)
                continue
            values, rest = (
                points.select(*own, *lacking).unique(maintain_order=True),
                runs.drop(lacking),
            )
            filled = (
                rest.join(values, own, maintain_order="left_right")
                if own
                else rest.join(values, how="cross")
            )
            parts.append(filled.select(found.columns))
        return pl.concat(parts)

    def measured_once(self, metric: str) -> pl.DataFrame:
        """The keys, `run`, `metric` and `_rounding` of the runs in which the metric has a value.

        `_rounding` is the largest change in that value that counts as rounding.
        """
        self.check_metric(metric)
        value = pl.col(metric).cast(pl.Float64)
        found = self.runs.select(*self.keys, "run", value, _rounding=self._rounding(metric))
        found = found.filter(value.is_not_nan())
        if found.is_empty():
            raise InputError(f"No finished run has a value of '{metric}'.")
        return found

    def _rounding(self, metric: str) -> pl.Expr:
        if not self.runs[metric].dtype.is_float():
            return pl.lit(0.0)
        names = {metric, self.presentation.scales.get(metric)} & {*self.runs.columns}
        sizes = [pl.col(str(name)).cast(pl.Float64).abs() for name in names]
        return ROUNDING * pl.max_horizontal(0.0, *(pl.when(s.is_finite()).then(s) for s in sizes))

    def has(self, metric: str) -> bool:
        """Whether some finished run has a value of this metric."""
        return metric in self.metrics and self.runs[metric].cast(pl.Float64).is_not_nan().any()

    def varies(self, metric: str) -> bool:
        """Whether its finite values differ by more than rounding."""
        value = pl.col(metric).cast(pl.Float64)
        finite = value.filter(value.is_finite())
        spread = finite.max() - finite.min()
        return bool(self.runs.select(spread > self._rounding(metric).max()).item())

    @cached_property
    def headline(self) -> str | None:
        """The metric to lead with: one that the model declares, or else the first that varies.

        A constant, such as a fixed population, gives way to the next one declared. A constant 0
        does not, since no regret or no survivor is an answer.
        """
        declared = [name for name in self.presentation.headline if self.has(name)]
        names = declared or [name for name in self.metrics if self.has(name)]
        for name in names:
            if self.varies(name) or (declared and (len(self.runs) == 1 or self._is_zero(name))):
                return name
        return names[0] if names else None

    @cached_property
    def headlines(self) -> list[str]:
        """The headline and, if it is about one kind, the same for each other that is declared."""
        stem, _, kind = (self.headline or "").partition(".")
        alike = [f"{stem}.{each}" for each in self.kinds] if kind in self.kinds else []
        declared = [name for name in alike if name in self.presentation.headline and self.has(name)]
        return declared or ([self.headline] if self.headline else [])

    def _is_zero(self, metric: str) -> bool:
        size = pl.col(metric).cast(pl.Float64).fill_nan(None).abs()
        return bool(self.runs.select((size <= self._rounding(metric)).all()).item())

    def headline_first(self) -> list[str]:
        """The metrics, led by the headline and the model's checks."""
        first = [*self.headlines, *(metric for metric, _, _ in self.presentation._faults())]
        return list(dict.fromkeys([*(n for n in first if n and n in self.metrics), *self.metrics]))


def across_settings(table: pl.DataFrame, parameters: list[str]) -> pl.DataFrame:
    """Repeat a mechanism's rows at each value of a setting that only other mechanisms have.

    `greedy` has no `uct.horizon`, so it is null there, and the same runs stand for every value.
    """
    for key in [key for key in parameters if "." in key]:
        lacks = pl.col(key).is_null().all().over("mechanism")
        lacking, having = table.filter(lacks), table.filter(~lacks)
        if lacking.is_empty() or having.is_empty():
            continue
        both = [n for n in parameters if not lacking[n].has_nulls() and having[n].count()]
        shared = [name for name in parameters if "." not in name or name in both]
        values = having.select(*shared, key).unique(maintain_order=True)
        filled = (
            lacking.drop(key).join(values, on=shared, nulls_equal=True, maintain_order="left_right")
            if shared
            else lacking.drop(key).join(values, how="cross")
        )
        table = pl.concat([having, filled.select(table.columns)])
    return table
