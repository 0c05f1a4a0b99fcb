"""Maps with the agents on them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from decisim.analysis.columns import Outcomes
from decisim.analysis.names import spoken
from decisim.views import facets as split
from decisim.views.canvas import WIDTH, Picture, panels, wrapped
from decisim.views.style import LAND, NO_DATA, Style, group_styles, swatches

COLOURS = LinearSegmentedColormap.from_list("land", LAND).with_extremes(bad=NO_DATA)


def map_panels(count: int, shape: tuple[int, ...]) -> tuple[Picture, list[Axes], float]:
    """Panels for maps of `shape`, and the width of a cell in points."""
    columns = count if count <= 4 else 3 if count <= 6 or count == 9 else 4
    cell = min((WIDTH - 0.9) / columns / shape[1], 4.0 / shape[0])
    figure, grid = panels(count, columns, cell * shape[0] + 0.3)
    figure.set_size_inches(max(3.0, columns * cell * shape[1] + 0.9), figure.get_figheight() - 0.3)
    return figure, grid, 72 * cell


def draw_land(axes: Axes, levels: NDArray[Any], highest: float) -> AxesImage:
    """Row 0 is at the top, and cell (row, column) is centred on x = column, y = row."""
    axes.set_axis_off()
    return axes.imshow(
        levels, cmap=COLOURS, vmin=0, vmax=highest or 1, origin="upper", interpolation="nearest"
    )


def agent_marks(style: Style, cell_points: float) -> dict[str, Any]:
    """Keywords for `plot` that draw agents about as large as their cells."""
    size = min(max(0.95 * cell_points, 1.2), 8)
    edge = {"markeredgecolor": "white", "markeredgewidth": size / 12}
    return {**Style(style.fill(), "o").point(), **edge, "markersize": size}


def maps(outcomes: Outcomes, layer: str) -> Picture:
    """A layer at the last step of one run of each mechanism, with its agents."""
    cells, which = split.first_point(split.last_step(outcomes.scan("maps")), outcomes.parameters)
    runs = cells.partition_by("mechanism")[: split.MAX_PANELS]
    crowds = _crowds(outcomes, runs)
    grids = [_grid(run, layer) for run in runs]
    highest = max(float(np.nanmax(levels)) for levels in grids)
    groups = {run["mechanism"][0]: list(crowd) for run, crowd in zip(runs, crowds, strict=True)}
    look = group_styles(groups)
    figure, grid, cell_points = map_panels(len(runs), grids[0].shape)
    for axes, run, levels, crowd in zip(grid, runs, grids, crowds, strict=True):
        image = draw_land(axes, levels, highest)
        for group, agents in crowd.items():
            marks = agent_marks(look[group], cell_points)
            axes.plot(agents["column"], agents["row"], **marks, rasterized=len(agents) > 5000)
        axes.set_title(wrapped(run["mechanism"][0], math.floor(80 / min(len(runs), 4))))
    figure.colorbar(image, ax=grid, label=spoken(layer), shrink=0.7, aspect=25).outline.set_visible(
        False
    )
    if any(names not in ([], [label]) for label, names in groups.items()):
        figure.key(swatches(look), lines=False)
    step = cells["step"][0]
    figure.caption = f"{spoken(layer)} and agents (dots) after {step:,} steps of {which}."
    return figure


def _grid(cells: pl.DataFrame, layer: str) -> NDArray[np.float64]:
    rows, columns = cells["row"].to_numpy(), cells["column"].to_numpy()
    levels = np.full((rows.max() + 1, columns.max() + 1), np.nan)
    levels[rows, columns] = cells[layer].to_numpy()
    return levels


def _crowds(outcomes: Outcomes, runs: list[pl.DataFrame]) -> list[Mapping[str, pl.DataFrame]]:
    """For each run's map, the agents of that run and step by group."""
    if "row" not in outcomes.columns("agents"):
        return [{} for _ in runs]
    labels = [*outcomes.keys, "run", "step"]
    wanted = pl.concat(run.select(labels).head(1) for run in runs)
    agents = outcomes.scan("agents").join(wanted.lazy(), on=labels, how="semi", nulls_equal=True)
    found = agents.collect(engine="streaming")
    crowds = [found.filter(mechanism=run["mechanism"][0]).sort("agent") for run in runs]
    return [{part["group"][0]: part for part in crowd.partition_by("group")} for crowd in crowds]
