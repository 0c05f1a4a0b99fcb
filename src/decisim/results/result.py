"""`Result`: what a set of runs returns."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from decisim.analysis.differences import differences
from decisim.analysis.summary import summary
from decisim.analysis.variance import variance_shares
from decisim.errors import InputError
from decisim.results.display import as_html, as_text
from decisim.storage.dataset import Dataset
from decisim.storage.saved import read, save

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(Dataset):
    """The tables of a set of runs, with their statistics, figures and report."""

    def summary(self, metrics: str | Sequence[str] | None = None) -> pl.DataFrame:
        """Each metric's mean over the runs, with its 95% confidence interval."""
        return summary(self, metrics)

    def differences(self, metric: str, baseline: str | None = None) -> pl.DataFrame:
        """Paired differences between mechanisms."""
        return differences(self, metric, baseline)

    def variance_shares(self, metric: str) -> pl.DataFrame:
        """How much of a metric's variance comes from the mechanism, and from each parameter."""
        return variance_shares(self, metric)

    def plot(self, what: str | None = None) -> "Figure":
        """A figure of a series, a metric, the map or the policy. By default, the main curve."""
        from decisim.views.plots import plot  # Matplotlib is slow to import.

        return plot(self, what)

    def report(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write the HTML page, figures and tables, by default beside the stored results."""
        from decisim.views.report import report

        target = self.folder if folder is None else Path(folder)
        if target is None:
            raise InputError("These results are not stored, so give `report` a folder.")
        return report(self, target)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables and settings to a new or empty folder, for `ds.load`."""
        self.folder = save(self, folder).absolute()

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)


def load(folder: str | os.PathLike[str]) -> Result:
    """The results in `folder`. Large tables are read when they are first used.

    An unfinished study gives the runs that it has so far, with a warning.
    """
    return Result(**read(folder))
