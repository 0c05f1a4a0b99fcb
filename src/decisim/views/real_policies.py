"""A policy over a real field, beside the optimal one."""

from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.ticker import LogLocator, NullFormatter

from decisim.analysis.columns import Outcomes
from decisim.analysis.names import spoken
from decisim.views import facets as split
from decisim.views.canvas import Picture, panels, plain_numbers, title_width, wrapped
from decisim.views.style import OPTIMAL, Style, styles

REACHED = "#ffd966"
_MOST_SLICES, _MOST_MECHANISMS = 3, 9
_TAIL, _MARGIN = 0.005, 0.5  # of the visits; and of the span of the rest, which is shown too


class Slices(NamedTuple):
    """Lines through a grid along one field, where the optimal policy spends its time."""

    across: str
    held: list[dict[str, float]]  # the values of the other fields on each line
    visited: tuple[float, float]
    shown: tuple[float, float]
    is_log: bool

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Slices":
        """`table` has the columns of the state, and then `action`."""
        names = table.columns[: table.columns.index(action_names(table)[0])]
        fields: list[str] = []
        for name in names:  # A column from `readable` tells no more states apart.
            if table.n_unique([*fields, name]) > (table.n_unique(fields) if fields else 0):
                fields.append(name)
        across = max(fields, key=lambda n: (table[n].dtype.is_float(), table[n].n_unique()))
        others = [name for name in fields if name != across]
        held: list[dict[str, float]] = [{}]
        if others:
            lines = table.group_by(others).agg(pl.col("visits").sum()).sort(others)
            shares = np.cumsum(lines["visits"].to_numpy()) / lines["visits"].sum()
            picked = np.unique(np.searchsorted(shares, np.linspace(0.1, 0.9, _MOST_SLICES)))
            held = (
                (lines if len(lines) <= _MOST_SLICES else lines[picked]).drop("visits").to_dicts()
            )
        x, visits = table.group_by(across).agg(pl.col("visits").sum()).sort(across).to_numpy().T
        low, high = np.searchsorted(np.cumsum(visits) / visits.sum(), [_TAIL, 1 - _TAIL])
        margin = max(round(_MARGIN * (high - low)), 2)
        shown = x[max(low - margin, 0)], x[min(high + margin, len(x) - 1)]
        is_log = (
            len(x) > 2
            and x[0] > 0
            and shown[1] > 4 * shown[0]
            and np.isclose(x[2] / x[1], x[1] / x[0])
        )
        return cls(across, held, (x[low], x[high]), shown, bool(is_log))

    def lines(self, table: pl.DataFrame) -> list[pl.DataFrame]:
        within = table.filter(pl.col(self.across).is_between(*self.shown)).sort(self.across)
        return [within.filter(**held) if held else within for held in self.held]

    def label(self, line: int) -> str:
        return ", ".join(f"{name} = {value:.3g}" for name, value in self.held[line].items())


def action_names(table: pl.DataFrame) -> list[str]:
    return [name for name in table.columns if f"optimal_{name}" in table.columns]


def real_policies(outcomes: Outcomes) -> Picture:
    """A column for each mechanism, and a row for each component and each line through the grid."""
    rows, which = split.first_point(outcomes.scan("policies"), outcomes.parameters)
    runs = rows.partition_by("mechanism")[:_MOST_MECHANISMS]
    fullest = max(runs, key=len).select(outcomes.columns("policies"))
    slices, actions = Slices.of(fullest), action_names(fullest)
    parts = [(name, line) for name in actions for line in range(len(slices.held))]
    runs = runs[: max(2, split.MAX_PANELS // len(parts))] if len(parts) > 1 else runs
    columns = len(runs) if len(parts) > 1 else None
    is_named = not rows[actions[0]].dtype.is_numeric()
    height = 1.6 if len(parts) > 1 else None
    figure, grid = panels(
        len(runs) * len(parts), columns, height, sharex=True, sharey="row" if columns else True
    )
    look, best = styles(outcomes.mechanisms), slices.lines(fullest)
    for place, axes in enumerate(grid):
        (name, line), run = parts[place // len(runs)], runs[place % len(runs)]
        chosen, mechanism = slices.lines(run)[line], run["mechanism"][0]
        axes.axvspan(*slices.visited, color=REACHED, alpha=0.25, linewidth=0)
        optimal = {"marker": "s", "linestyle": "none"} if is_named else {"linewidth": 5}
        axes.plot(
            best[line][slices.across], best[line][f"optimal_{name}"], color=OPTIMAL, **optimal
        )
        size = float(np.clip(300 / max(len(chosen), 1), 2.5, 12))
        axes.scatter(
            chosen[slices.across],
            chosen[name],
            size,
            look[mechanism].colour,
            linewidths=0,
            zorder=3,
        )
        axes.grid(visible=False)
        if place < len(runs):
            axes.set_title(wrapped(mechanism, title_width(len(runs))))
        if columns and place % len(runs) == 0:
            axes.set_ylabel("\n".join(filter(None, [spoken(name), slices.label(line)])))
        if slices.is_log:
            axes.set_xscale("log")
            is_short = slices.shown[1] < 100 * slices.shown[0]
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_short else (1,)))
            axes.xaxis.set(major_formatter=plain_numbers(), minor_formatter=NullFormatter())
    for axes in grid:  # A policy that is flat must not be magnified down to its rounding.
        low, high = axes.get_ylim()
        if (spare := 0.1 * max(abs(low), abs(high)) - (high - low)) > 0:
            axes.set_ylim(low - spare / 2, high + spare / 2)
    key = {"optimal": Style(OPTIMAL, "s"), "chosen": Style("#222222", "o")}
    figure.key(key | {"where the optimum goes": Style(f"{REACHED}70", "s")}, lines=False)
    figure.label(spoken(slices.across), "" if columns else "Action")
    figure.caption = (
        f"The final policy in {which}, at points of the solver's grid. A learner does not explore "
        "here. The optimal policy spends 99% of its discounted steps in the shaded part."
    )
    if extra := rows["mechanism"].n_unique() - len(runs):
        figure.caption += f" {extra} more mechanisms are left out."
    return figure
