"""The learned policy over the optimal one."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from decisim.analysis.columns import Outcomes
from decisim.analysis.names import spoken
from decisim.views import facets as split
from decisim.views.canvas import Picture, panels, title_width, wrapped
from decisim.views.style import OPTIMAL, Style, styles

_NOT_STATE = ("action", "probability", "optimal", "optimal_value")
_OPTIMAL = Style(OPTIMAL, "s")
_MOST_STATES = 2000  # along one axis


def policies(outcomes: Outcomes) -> Picture:
    """One run's final policy under each mechanism."""
    rows, which = split.first_point(outcomes.scan("policies"), outcomes.parameters)
    names = outcomes.columns("policies")
    parts = [] if "action" in names else [name for name in names if name[:-1] == "action_"]
    if parts:
        rows = rows.with_columns(action=pl.concat_str(pl.col(parts).round(3), separator=", "))
    fields = [name for name in names if name not in (*_NOT_STATE, *parts)]
    fields.sort(key=lambda name: -rows[name].n_unique())
    fields = [name for name in fields if rows[name].n_unique() > 1] or fields[:1]
    scored = "optimal" in rows and rows["optimal"].is_not_null().any()
    rows = rows.with_columns(optimal=pl.col("optimal").cast(pl.Float64) > 0 if scored else False)
    runs = rows.partition_by("mechanism")[: split.MAX_PANELS]
    if len(fields) > 1 and scored:
        return _agreement(runs, fields, which)

    actions = rows["action"].unique(maintain_order=True).to_list()
    named = not rows["action"].dtype.is_numeric()
    # Few actions fit in flat panels, which leaves the whole width to the states.
    columns, height = (1, 0.85) if len(actions) < 4 else (None, None)
    figure, grid = panels(len(runs), columns, height, sharex=True, sharey=True)
    look = styles(outcomes.mechanisms)
    for axes, run in zip(grid, runs, strict=True):
        if named:
            run = run.with_columns(pl.col("action").replace_strict(actions, range(len(actions))))
        _draw_choices(axes, run, fields, look[run["mechanism"][0]])
        axes.set_title(wrapped(run["mechanism"][0], title_width(len(runs))))
    if named:
        grid[0].set_yticks(range(len(actions)), actions)
        grid[0].set_ylim(len(actions) - 0.5, -0.5)
    if scored:
        figure.key({"optimal": _OPTIMAL, "chosen": Style("#222222", "o")}, lines=False)
    figure.label(spoken(fields[0]), "Action")
    figure.caption = (
        f"The final policy in {which}. A dot's area is the action's probability; in a state "
        "that a learner never met, all actions tie."
    )
    return figure


def _draw_choices(axes: Axes, run: pl.DataFrame, fields: list[str], style: Style) -> None:
    across = fields[0]
    states = run[across].unique().sort()
    run = run.filter(
        pl.col(across).is_in(states.gather_every(-(-len(states) // _MOST_STATES)).implode())
    )
    total = pl.col("probability").sum()
    marks = run.group_by(across, "action").agg(total, pl.col("optimal").any())
    marks = marks.with_columns(pl.col("probability") / total.over(across))
    best, chosen = marks.filter("optimal"), marks.filter(pl.col("probability") > 0)
    area = float(np.clip(110 / len(states), 2.6, 5)) ** 2
    axes.scatter(best[across], best["action"], 4 * area, _OPTIMAL.colour, marker="s", linewidths=0)
    sizes = area * chosen["probability"].to_numpy()
    axes.scatter(chosen[across], chosen["action"], sizes, style.colour, linewidths=0)
    axes.grid(visible=False)
    axes.locator_params(integer=True, steps=[1, 2, 5, 10])


def _agreement(runs: list[pl.DataFrame], fields: list[str], which: str) -> Picture:
    """With several state fields: how likely an optimal action is, over the two largest fields."""
    across, up = fields[:2]
    figure, grid = panels(len(runs), sharex=True, sharey=True)
    for axes, run in zip(grid, runs, strict=True):
        right = run.group_by(fields).agg((pl.col("probability") * pl.col("optimal")).sum())
        x, y, share = right.group_by(across, up).agg(pl.col("probability").mean()).to_numpy().T
        cells = np.full((int(np.ptp(y)) + 1, int(np.ptp(x)) + 1), np.nan)
        cells[(y - y.min()).astype(int), (x - x.min()).astype(int)] = share
        bottom, top = (y.max() + 0.5, y.min() - 0.5)[:: 1 if up == "row" else -1]
        image = axes.imshow(
            cells,
            cmap="cividis",
            vmin=0,
            vmax=1,
            aspect="auto",
            interpolation="nearest",
            origin="upper" if up == "row" else "lower",
            extent=(x.min() - 0.5, x.max() + 0.5, bottom, top),
        )
        axes.grid(visible=False)
        axes.set_title(wrapped(run["mechanism"][0], title_width(len(runs))))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    figure.label(spoken(across), spoken(up))
    figure.colorbar(image, ax=grid, label="Chance of an optimal action")
    rest = f", averaged over {', '.join(fields[2:])}" if fields[2:] else ""
    figure.caption = f"Where the final policy of {which} agrees with the optimal one{rest}."
    return figure
