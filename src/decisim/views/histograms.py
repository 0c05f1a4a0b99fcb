"""How a quantity, such as wealth or a drawn setting, is spread over the agents."""

import numpy as np
import polars as pl

from decisim.analysis.columns import Outcomes
from decisim.analysis.names import spoken
from decisim.errors import InputError
from decisim.views import facets as split
from decisim.views.canvas import Picture, panels, title_width, wrapped
from decisim.views.style import styles, swatches

_BINS = 30


def histograms(outcomes: Outcomes, column: str) -> Picture:
    """A column of `agents` at the last step of one run, with a panel for each mechanism."""
    rows, which = split.first_point(outcomes.at_end("agents"), outcomes.parameters)
    rows = rows.filter(pl.col(column).cast(pl.Float64).is_finite())
    if rows.is_empty():
        raise InputError(f"No living agent has a value of '{column}'.")
    edges = _edges(rows[column])
    runs = rows.partition_by("mechanism")[: split.MAX_PANELS]
    look = styles(rows["group"].unique(maintain_order=True))
    figure, grid = panels(len(runs), sharex=True)
    for axes, run in zip(grid, runs, strict=True):
        below = np.zeros(len(edges) - 1)
        for (group,), agents in run.group_by("group", maintain_order=True):
            above = below + np.histogram(agents[column].to_numpy(), edges)[0]
            axes.stairs(above, edges, baseline=below, fill=True, color=look[group].fill())
            below = above
        axes.set_title(wrapped(run["mechanism"][0], title_width(len(runs))))
        axes.set_ylim(bottom=0)
        axes.locator_params(axis="y", integer=True, nbins=5)
    if any(run["group"].n_unique() > 1 for run in runs):
        figure.key(swatches(look, "s"), lines=False)
    name = spoken(column).replace("Mean drawn", "Drawn")
    figure.label(name, "Agents")
    when = f"after {rows['step'][0]:,} steps" if rows["step"].n_unique() == 1 else "at the end"
    figure.caption = f"{name} of the agents alive {when} of {which}."
    return figure


def _edges(column: pl.Series) -> np.ndarray:
    """Whole numbers get bins of a whole width, or some bins would hold more values than others."""
    values = column.cast(pl.Float64).to_numpy()
    if (values % 1).any():
        return np.histogram_bin_edges(values, _BINS)
    width = np.ceil((np.ptp(values) + 1) / _BINS)
    return np.arange(values.min() - 0.5, values.max() + width, width)
