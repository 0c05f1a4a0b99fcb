"""`Fit`: the ranking of the mechanisms, with their estimates."""

import math
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from decisim.analysis.digits import beside_margin, number
from decisim.analysis.names import listed
from decisim.errors import InputError, counted, unknown
from decisim.exact.tables import Floats
from decisim.fitting.maximum import CONVERGED, ON_BOUND, ROUGH, UNIDENTIFIED, UNSETTLED

if TYPE_CHECKING:
    from decisim.views.canvas import Picture

DRAWS = 2000  # of the bootstrap behind `share_best`
_INTERVAL = ("", "_se", "_low", "_high")
_SCORES = ("log_likelihood", "bic", "held_out", "distance", "own_distance", "p_value")
_TROUBLES = {
    UNSETTLED: "the search did not converge. Narrow the ranges, or free fewer parameters",
    ON_BOUND: "{} ended on a bound. Widen the range if it can be, or hold it there",
    UNIDENTIFIED: "these data do not identify {}. Hold one of them fixed, or get other data",
    ROUGH: "the likelihood jumps with {}. Read the profile instead",
}
_SURE = 0.95


def shares_best(criteria: Floats) -> Floats:
    """From (mechanisms, draws), where lower is better. Ties are shared."""
    lowest = criteria.min(axis=0)
    is_best = criteria <= lowest + 1e-12 * np.abs(lowest)
    return np.asarray((is_best / np.maximum(is_best.sum(axis=0), 1)).mean(axis=1))


def ranked(
    rows: Sequence[Mapping[str, Any]], keys: Sequence[str], labels: Sequence[str]
) -> pl.DataFrame:
    """The columns that users see, in which NaN has become null."""
    present = {name for row in rows for name, value in row.items() if value is not None}
    names = [*labels, "converged", "status", *(key + end for key in keys for end in _INTERVAL)]
    names += [name for name in (*_SCORES, "share_best") if name in present]
    table = pl.DataFrame({name: [row.get(name) for row in rows] for name in names}, strict=False)
    return table.with_columns(pl.col(names[len(labels) + 2 :]).cast(pl.Float64).fill_nan(None))


def notes_on(row: Mapping[str, Any]) -> list[str]:
    name, notes = row["mechanism"], []
    if trouble := _TROUBLES.get(row["status"]):
        notes.append(f"{name} has no standard errors: {trouble.format(row['culprits'])}.")
    if row.get("idle"):
        notes.append(
            f"{name} is alike at all values tried of {row['idle']}: not identified, and not in BIC."
        )
    if row.get("notes"):
        notes.append(f"{name}: {row['notes']}")
    return notes


def confusion_table(
    rows: Sequence[Mapping[str, Any]], labels: Sequence[str], score: str
) -> pl.DataFrame:
    """From the `score` of each `mechanism` on each `run` of each `truth`."""
    found = {(row["truth"], row["mechanism"], row["run"]): row[score] for row in rows}
    runs = sorted({row["run"] for row in rows})
    shares = [
        shares_best(np.array([[found[truth, each, run] for run in runs] for each in labels], float))
        for truth in labels
    ]
    return pl.DataFrame({"truth": labels} | dict(zip(labels, np.array(shares).T, strict=True)))


@dataclass(eq=False, repr=False)
class Fit:
    """What `fit` returns. Printing it gives the answer and the table.

    Args:
        table: A row for each mechanism, the best first.
        keys: The names of the free parameters.
        title: What was fitted to what.
        notes: What a reader should know before trusting the numbers.
        figures: By name, a function that draws each.
        agents: With `each`, a row for each mechanism and agent.
        confusion: With `recover`, by true mechanism, the share of data sets in which each is first.
        folder: Where its stages were saved.
    """

    table: pl.DataFrame
    keys: Sequence[str]
    title: str
    notes: list[str] = field(default_factory=list)
    figures: Mapping[str, Callable[[], "Picture"]] = field(default_factory=dict)
    agents: pl.DataFrame | None = None
    confusion: pl.DataFrame | None = None
    folder: Path | None = None

    def answer(self) -> str:
        """Which mechanism explains the data best, and how sure that is."""
        first, *others = self.table.to_dicts()
        score, name = ("bic", "BIC") if "bic" in first else ("distance", "distance")
        if not others:
            return f"{first['mechanism']} has a {name} of {number(first[score])}."
        text = (
            f"{first['mechanism']} explains the data best, with a {name} of {number(first[score])} "
            f"against {number(others[0][score])} for {others[0]['mechanism']}. It is first in "
            f"{first['share_best']:.0%} of {DRAWS:,} resamples"
        )
        text += "." if first["share_best"] >= _SURE else ", so the ranking is not sure."
        if self.confusion is not None:
            right = {row["truth"]: row[row["truth"]] for row in self.confusion.to_dicts()}
            shares = listed([f"{share:.0%} for {truth}" for truth, share in right.items()])
            text += f" On data simulated from each fit, the true mechanism is first in {shares}."
        return text

    def _shown(self) -> pl.DataFrame:
        """A column for each mechanism, with estimates and their 95% intervals."""
        scores = [name for name in (*_SCORES, "share_best") if name in self.table]
        columns: dict[str, list[str]] = {"": [*self.keys, *scores, "status"]}
        for row in self.table.to_dicts():
            columns[row["mechanism"]] = [
                *(_estimate_text(row, key) for key in self.keys),
                *("–" if row[name] is None else _score_text(name, row[name]) for name in scores),
                row["status"],
            ]
        return pl.DataFrame(columns)

    def __repr__(self) -> str:
        shown = self._shown()
        lines = [shown.columns, *shown.rows()]
        widths = [max(len(line[n]) for line in lines) for n in range(shown.width)]
        table = [
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])])
            for line in lines
        ]
        after = [*self.notes, *(["Brackets hold 95% intervals."] * (" to " in "".join(table)))]
        wrapped = [textwrap.fill(text, 100) for text in (self.title, self.answer(), *after)]
        return "\n\n".join([*wrapped[:2], "\n".join(table), "\n".join(wrapped[2:])]).rstrip()

    def plot(self, name: str = "data") -> "Picture":
        """A figure.

        Args:
            name: "data" for the data against each fit, or "profiles".
        """
        from decisim.views.canvas import house_style

        if name not in self.figures:
            raise unknown("figure of this fit,", name, self.figures)
        with house_style():
            return self.figures[name]()

    def report(self, folder: str | os.PathLike[str] | None = None) -> Path:
        """Write a page with the answer, the figures and the tables, and return its path.

        Args:
            folder: Where; by default the fit's own.
        """
        from decisim.views.report import Section, report

        if (folder := folder or self.folder) is None:
            raise InputError("This fit has no folder. Give one for the report.")
        summary = {"ranking": self._shown().rename({"": "quantity"})}
        sections = [Section("Answer", "\n\n".join([self.answer(), *self.notes]), summary)]
        headings = {"data": "Data against fit", "profiles": "Profiles"}
        sections += [
            Section(headings[name], figures={name: self.plot(name)}) for name in self.figures
        ]
        if self.confusion is not None:
            text = (
                "Each row is the mechanism that made the data, and each column the share of data "
                "sets in which that one ranks first."
            )
            sections.append(
                Section("Can these data tell them apart?", text, {"confusion": self.confusion})
            )
        tables = {"fit": self.table} | ({} if self.agents is None else {"agents": self.agents})
        sections.append(Section("All numbers", tables=tables))
        return report(None, folder, title=self.title, sections=sections)


def _estimate_text(row: Mapping[str, Any], key: str) -> str:
    value, error = row[key], row[f"{key}_se"]
    if error is None:
        return "–" if value is None else number(value)
    low, middle, high = (beside_margin(row[key + end], error) for end in ("_low", "", "_high"))
    return f"{middle} ({low} to {high})"


def _score_text(name: str, value: float) -> str:
    if name == "share_best":
        return f"{value:.0%}"
    return f"{value:,.3f}" if name in _SCORES[:3] and math.isfinite(value) else f"{value:.3g}"


def status_of_all(statuses: Sequence[str]) -> str:
    sound = statuses.count(CONVERGED)
    return (
        CONVERGED
        if sound == len(statuses)
        else f"{sound:,} of {counted(len(statuses), 'agent')} sound"
    )
