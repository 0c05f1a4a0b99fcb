"""One run's course, for a series whose swings a mean over runs would hide."""

import polars as pl
from matplotlib.axes import Axes

from decisim.analysis.columns import Outcomes
from decisim.analysis.names import in_sentence, interval_column, spoken
from decisim.views import facets as split
from decisim.views.canvas import INK, Picture, panels, plain_numbers, wrapped
from decisim.views.curves import finish_panel, shift_steps
from decisim.views.style import Style, styles
from decisim.views.thinning import thinned

_MOST_STEPS = 120  # With more, a cycle of two steps fills its panel.
_CLOSE_UP = 30
_GUIDE = Style(INK, "none", (4, 2))


def paths(outcomes: Outcomes, column: str) -> Picture:
    """A row for each mechanism. A long run is thinned, beside a close-up of its last steps."""
    rows, which = split.first_point(outcomes.scan("series"), outcomes.parameters)
    guide = outcomes.presentation.paths[column]
    rows = _with_guide(rows, guide, outcomes).sort("step", maintain_order=True)
    steps = rows["step"].unique()
    has_guide, every_step = rows["_guide"].is_finite().any(), len(steps) > steps[-1]
    close_up = every_step and len(steps) > _MOST_STEPS + 1
    by_name = {run["mechanism"][0]: run for run in rows.partition_by("mechanism")}
    look = {name: style for name, style in styles(outcomes.mechanisms).items() if name in by_name}
    names = list(look)[: split.MAX_PANELS]
    columns, enveloped = 1 + close_up, False
    figure, grid = panels(
        len(names) * columns,
        columns,
        max(1.05, 2.6 / len(names)),
        sharex="col",
        sharey=True,
        width_ratios=[3, 1][:columns],
    )
    for name, axes in zip(names, grid[::columns], strict=True):
        run, colour = by_name[name], look[name].colour
        enveloped |= _draw(axes, run, column, colour)
        finish_panel(axes, "", outcomes)
        axes.set_title(wrapped(name, 70), loc="left")
        if close_up:
            detail = grid[grid.index(axes) + 1]
            _draw(detail, run.tail(_CLOSE_UP), column, colour)
            detail.locator_params(axis="x", integer=True, nbins=2)
            detail.xaxis.set_major_formatter(plain_numbers())
    if close_up:
        grid[1].set_title(f"Last {_CLOSE_UP} steps")
    if has_guide and isinstance(guide, str):
        figure.key({in_sentence(guide): _GUIDE})
    figure.label("Step", spoken(column))
    figure.caption = f"{spoken(column)} in {which}."
    if enveloped:
        figure.caption += (
            " The line joins the means of short intervals, and the shading spans the lowest to "
            "the highest value in each."
        )
    if not every_step and interval_column("mean", column) not in rows:
        figure.caption += " Not every step was recorded, so swings between records may not show."
    figure.caption += split.left_out(len(look))
    return figure


def _with_guide(rows: pl.DataFrame, guide: str | float | None, outcomes: Outcomes) -> pl.DataFrame:
    if not isinstance(guide, str):
        return rows.with_columns(_guide=pl.lit(guide, pl.Float64))
    if guide in rows:
        mean = interval_column("mean", guide)
        return rows.with_columns(_guide=pl.col(mean if mean in rows else guide))
    if guide not in outcomes.metrics:
        return _with_guide(rows, None, outcomes)
    # A metric is known for the settings since the last shift only.
    labels, since = [*outcomes.keys, "run"], max(shift_steps(outcomes), default=-1)
    known = outcomes.runs.select(*labels, _guide=pl.col(guide).cast(pl.Float64))
    rows = rows.join(known, on=labels, nulls_equal=True, maintain_order="left")
    return rows.with_columns(pl.when(pl.col("step") > since).then("_guide"))


def _draw(axes: Axes, run: pl.DataFrame, column: str, colour: str) -> bool:
    """Returns whether it drew an envelope. Step 0 is left out, since nobody has acted by then."""

    def line_of(name: str) -> pl.DataFrame:
        return thinned(run.lazy(), [], name, _MOST_STEPS).filter(pl.col("step") > 0).collect()

    axes.use_sticky_edges = False
    line, guide = line_of(column), line_of("_guide")
    step, mean, low, high = line.select("step", "_mean", "_min", "_max").to_numpy().T
    axes.plot(step, mean, color=colour, linewidth=0.9, marker="." if len(step) == 1 else "")
    if enveloped := bool((high > low).any()):
        edges = [0, *(step[1:] + step[:-1]) / 2, run["step"][-1]]
        axes.stairs(high, edges, baseline=low, fill=True, color=colour, alpha=0.28, linewidth=0)
    if guide["_mean"].is_finite().any():
        axes.plot(guide["step"], guide["_mean"], **_GUIDE.line(), linewidth=0.8)
    return enveloped
