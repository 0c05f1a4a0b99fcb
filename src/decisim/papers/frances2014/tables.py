"""The results of the foraging studies, gathered for the figures and the claims."""

from collections.abc import Mapping

import polars as pl

from decisim.papers.frances2014.design import (
    PAPERS_WIDTH,
    PLANNER,
    USUAL_AUTOCORRELATION,
    GeneratedMaps,
)
from decisim.results.result import Result

CAPACITY = "carrying_capacity"
_CELL = ["mechanism", "consumption", "autocorrelation", "map"]
_NAME = pl.col("mechanism").str.split(":").list.first()


class Tables:
    """Runs on one map are alike, so `capacities` and `curves` hold a mean for each map."""

    def __init__(self, results: Mapping[str, Result], maps: GeneratedMaps) -> None:
        populations = [r for name, r in results.items() if name.startswith(("rules", "planner"))]

        def by_map(table: str, column: str, *more: str) -> pl.DataFrame:
            parts = [maps.numbered(result.scan(table).collect()) for result in populations]
            rows = pl.concat(part.select(_NAME, *_CELL[1:], *more, column) for part in parts)
            return rows.group_by(*_CELL, *more, maintain_order=True).mean()

        self.capacities = by_map("runs", CAPACITY)
        self.curves = by_map("series", "population", "step")
        # Starving must count against a search, so a forager that died has a stock of 0.
        stock = pl.col("mean_stock").fill_nan(0)
        names = {f"{PLANNER}.horizon": "horizon", f"{PLANNER}.width": "width"}
        self.calibration = results["calibration"].runs.rename(names).with_columns(stock)
        width = pl.col("mechanism").str.extract(r"width=(\d+)").cast(pl.Int64).alias("width")
        self.search_alone = results["search-alone"].runs.with_columns(_NAME, width, stock)
        self.search = results["search"].runs.with_columns(_NAME, width)
        widths = pl.concat(result.runs.select("consumption", width) for result in populations)
        self.widths: dict[float, int] = dict(widths.drop_nulls().unique().iter_rows())

    def departure(self, *consumptions: int) -> str:
        """How the planner's runs at these values of λ differ from the paper's, if they do."""
        narrowest = min(self.widths[consumption] for consumption in consumptions)
        if narrowest >= PAPERS_WIDTH:
            return ""
        return f"at a width of {narrowest:,}, where the paper has {PAPERS_WIDTH:,}"

    def capacity(
        self, mechanism: str, consumption: int, autocorrelation: int = USUAL_AUTOCORRELATION
    ) -> pl.Series:
        """One value a map, in the order of their numbers."""
        rows = self.capacities.filter(
            mechanism=mechanism, consumption=consumption, autocorrelation=autocorrelation
        )
        return rows.sort("map")[CAPACITY]

    def variance_shares(self) -> pl.DataFrame:
        rows = self.capacities.filter(autocorrelation=USUAL_AUTOCORRELATION).drop("autocorrelation")
        result = Result(rows.with_columns(run=0), keys=["mechanism", "consumption", "map"])
        return result.variance_shares(CAPACITY)
