"""`Dataset`: tidy tables, with the settings, seeds and versions that made them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from decisim.errors import InputError, unknown
from decisim.storage.tables import TABLES

if TYPE_CHECKING:
    import pandas as pd


class Table(Protocol):
    """A Polars table, or anything else that can be queried as one."""

    def lazy(self) -> pl.LazyFrame: ...


class Dataset:
    """Polars tables that all start with the columns in `keys`, and then `run`. See `Result`."""

    def __init__(
        self,
        runs: pl.DataFrame,
        series: Table | None = None,
        agents: Table | None = None,
        maps: Table | None = None,
        policies: Table | None = None,
        keys: Sequence[str] = ("mechanism",),
        settings: dict[str, Any] | None = None,
        folder: Path | None = None,
        links: Table | None = None,
        spaces: Table | None = None,
    ) -> None:
        self.runs, self.keys, self.settings, self.folder = runs, list(keys), settings or {}, folder
        self.reused = 0  # runs that the folder already held
        self._tables = {"series": series, "agents": agents, "maps": maps, "policies": policies}
        self._tables |= {"links": links, "spaces": spaces}

    @cached_property
    def series(self) -> pl.DataFrame:
        """One row for each run and recorded step."""
        return self.scan("series").collect()

    @cached_property
    def agents(self) -> pl.DataFrame:
        """One row for each agent and recorded step. By default, only run 0's last step."""
        return self.scan("agents").collect()

    @cached_property
    def maps(self) -> pl.DataFrame:
        """One row for each cell and recorded step. By default, only run 0's last step."""
        return self.scan("maps").collect()

    @cached_property
    def policies(self) -> pl.DataFrame:
        """Run 0's final policy in a single-agent model."""
        return self.scan("policies").collect()

    @cached_property
    def links(self) -> pl.DataFrame:
        """Run 0's final links, in a world whose only spaces are networks."""
        return self.scan("links").collect()

    @property
    def failed(self) -> pl.DataFrame:
        """The runs that failed, each with its seed and its error."""
        runs = self.runs if "error" in self.runs else self.runs.with_columns(error=pl.lit(None))
        return runs.filter(pl.col("error").is_not_null()).select(*self.keys, "run", "seed", "error")

    def scan(self, table: str) -> pl.LazyFrame:
        """A lazy query of a table, which need not fit in memory.

        Args:
            table: "runs", "series", "agents", "maps", "policies", "links" or "spaces".
        """
        if table not in TABLES:
            raise unknown("table", table, TABLES)
        found = vars(self).get(table, self._tables.get(table))
        return pl.LazyFrame() if found is None else found.lazy()

    def to_pandas(self, table: str = "runs") -> "pd.DataFrame":
        """A table as a pandas `DataFrame`.

        Args:
            table: Its name, as for `scan`.
        """
        try:
            return self.scan(table).collect().to_pandas()
        except ModuleNotFoundError as error:
            raise InputError(
                f"`to_pandas` needs {error.name}. Run: pip install 'decisim[pandas]'"
            ) from None
