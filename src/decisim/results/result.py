"""`Result`: what a set of runs returns."""

import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from decisim.analysis.answer import answer, cautions
from decisim.analysis.columns import Outcomes
from decisim.analysis.differences import differences, pairs
from decisim.analysis.sensitivity import IncompleteIndices, sensitivity
from decisim.analysis.summary import summary
from decisim.analysis.variance import variance_shares
from decisim.errors import InputError
from decisim.results.display import as_html, as_text
from decisim.storage.dataset import Dataset
from decisim.storage.saved import read, save

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _printable(text: str) -> str:
    """`text` with escapes for what standard output cannot encode, as in a redirect on Windows."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


if _printable("┌") != "┌":  # Polars frames its tables with these, so printing one would raise.
    pl.Config.set_ascii_tables(True)


class Result(Dataset):
    """The tables of a set of runs, with their statistics, figures and report.

    Args:
        runs: One row for each run, with its seed and its metrics.
        series: One row for each run and recorded step.
        agents: One row for each agent and recorded step.
        maps: One row for each cell and recorded step.
        policies: The final policies of a single-agent model.
        keys: `mechanism`, and the varied parameters.
        settings: The settings, seeds and versions that all runs share.
        folder: Where the tables are stored, if anywhere.
        links: One row for each link of run 0's network at its end.
        spaces: Run 0's space and kinds, in a world where agents meet.
    """

    def answer(self) -> str:
        """Which mechanism did best on the model's headline metric, by how much and how surely."""
        outcomes = Outcomes(self)
        return " ".join([answer(outcomes), *cautions(outcomes)])

    def summary(self, metrics: str | Sequence[str] | None = None) -> pl.DataFrame:
        """Each metric's mean over the runs, with its 95% confidence interval.

        Args:
            metrics: One or several; all by default.
        """
        return summary(self, metrics)

    def pairs(self, metric: str | None = None) -> pl.DataFrame:
        """Paired differences between all mechanisms, corrected for the number of pairs.

        Args:
            metric: What to compare; the model's headline metric by default.
        """
        return pairs(self, metric)

    def differences(self, metric: str, baseline: str | None = None) -> pl.DataFrame:
        """Paired differences from one mechanism, with no correction.

        Args:
            metric: What to compare.
            baseline: The mechanism to subtract; the first by default.
        """
        return differences(self, metric, baseline)

    def variance_shares(self, metric: str) -> pl.DataFrame:
        """How much of a metric's variance comes from the mechanism, and from each parameter.

        Args:
            metric: The metric whose variance is split.
        """
        return variance_shares(self, metric)

    def sensitivity(self, metric: str | None = None) -> pl.DataFrame:
        """How much each range matters to a metric, by mechanism, with 95% intervals.

        A study with `sample="saltelli"` gives first-order and total Sobol indices, and one with
        `sample="morris"` gives mu*, mu and sigma. It warns of runs that it could not use.

        Args:
            metric: The outcome to explain; the model's headline metric by default.
        """
        found = sensitivity(Outcomes(self), metric)
        if found.cautions:
            warnings.warn(" ".join(found.cautions), IncompleteIndices, stacklevel=2)
        return found.table

    def plot(self, what: str | None = None) -> "Figure":
        """A figure of a series, a metric, the map or the policy.

        Args:
            what: Its name; the main series by default. A wrong name gets a list of the right ones.
        """
        from decisim.views.plots import plot  # Matplotlib is slow to import.

        return plot(self, what)

    def report(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write the HTML page, figures and tables, and return the page's path.

        Args:
            folder: Where to write; by default beside the stored results.
        """
        from decisim.views.report import report

        target = self.folder if folder is None else Path(folder)
        if target is None:
            raise InputError("These results are not stored, so give `report` a folder.")
        return report(self, target)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables and settings, for `ds.load`.

        Args:
            folder: A new or empty folder.
        """
        self.folder = save(self, folder).absolute()

    def __repr__(self) -> str:
        return _printable(as_text(self))

    def _repr_html_(self) -> str:
        return as_html(self)


def load(folder: str | os.PathLike[str]) -> Result:
    """The results in `folder`. Large tables are read when they are first used.

    An unfinished study gives the runs that it has so far, with a warning.

    Args:
        folder: What `run --out`, a study or `Result.save` wrote.
    """
    return Result(**read(folder))
