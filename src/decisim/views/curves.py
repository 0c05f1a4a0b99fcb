"""Series against the step: means with bands, for whole populations or for their groups."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, NullFormatter

from decisim.analysis.columns import Outcomes, across_settings
from decisim.analysis.estimates import estimate
from decisim.analysis.names import spoken
from decisim.errors import InputError
from decisim.views import facets as split
from decisim.views.canvas import Picture, panels, plain_numbers, title_width, wrapped
from decisim.views.endings import about_endings, continued
from decisim.views.style import Style, styles
from decisim.views.thinning import swings, thinned

_MOST_STEPS = 200  # With more, a cycle of two steps fills the panel.
# Thinning holds each run's line in memory, so many runs get fewer steps.
_MOST_POINTS, _FEWEST_STEPS = 1_000_000, 50
_MARKERS_A_LINE = 6
_LOG_RANGE = 30  # the factor that a gap must span to get a logarithmic axis
_ABOUT_ENVELOPES = (
    " Each point is a mean over an interval of steps. Thin lines are a run's lowest and highest "
    "value in it, averaged over runs."
)


def draw_band(axes: Axes, across: str, estimates: pl.DataFrame, style: Style) -> None:
    """The `mean` of `estimates` against its column `across`, shaded from `low` to `high`."""
    x, mean, low, high = estimates.sort(across).select(across, "mean", "low", "high").to_numpy().T
    every = max(1, len(x) // _MARKERS_A_LINE)
    first = (len(axes.lines) * every * 3 // 8 + every // 2) % every  # Markers must not coincide.
    axes.plot(x, mean, **style.line(), marker=style.marker, markevery=(first, every))
    if np.isfinite(low).any():
        axes.fill_between(x, low, high, color=style.colour, alpha=0.16, linewidth=0)


def _draw_envelope(axes: Axes, estimates: pl.DataFrame, style: Style) -> None:
    x, *edges = estimates.sort("step").select("step", "_min", "_max").to_numpy().T
    lines = LineCollection([np.column_stack([x, edge]) for edge in edges], linewidths=0.5)
    lines.set(color=style.colour, alpha=0.7)
    axes.add_collection(lines)
    axes.autoscale_view()


def _draw_curves(
    axes: Axes, means: pl.DataFrame, by: str, look: Mapping[str, Style], enveloped: bool
) -> None:
    for (name,), line in means.group_by(by, maintain_order=True):
        draw_band(axes, "step", line, look[name])
        if enveloped:
            _draw_envelope(axes, line, look[name])


def curves(outcomes: Outcomes, column: str) -> Picture:
    """The mean of a series under each mechanism, with a panel for each swept value."""
    shown, pooled = split.split_parameters(outcomes.runs, outcomes.parameters)
    means = across_settings(_means(outcomes, column, shown, pooled), shown)
    if means.is_empty():
        raise InputError(f"No finished run has a value of '{column}'.")
    if logarithmic := _is_logarithmic(outcomes, column, means):
        # The delta method. A band that reached below 0 would flood the figure.
        factor = ((pl.col("high") - pl.col("mean")) / pl.col("mean")).exp()
        means = means.with_columns(low=pl.col("mean") / factor, high=pl.col("mean") * factor)
    enveloped = swings(means, ["mechanism", *shown], "mean")
    parts, look = split.facets(means, shown), styles(outcomes.mechanisms)
    figure, grid = panels(len(parts), split.facet_columns(means, shown), sharex=True, sharey=True)
    for axes, (title, part) in zip(grid, parts.items(), strict=True):
        _draw_curves(axes, part, "mechanism", look, enveloped)
        finish_panel(axes, title, outcomes)
    _scale(grid[0], outcomes, column, means)
    drawn = set(means["mechanism"])
    figure.key({name: style for name, style in look.items() if name in drawn})
    figure.label("Step", spoken(column))
    about = split.about_means(means, pooled, "bands, on the log scale," if logarithmic else "bands")
    figure.caption = f"{spoken(column)} by step. {about}{_ABOUT_ENVELOPES * enveloped}"
    figure.caption += about_endings(outcomes, column)
    return figure


def kind_columns(outcomes: Outcomes, column: str) -> dict[str, str]:
    """The series `column.kind`, by kind."""
    names, known = {kind: f"{column}.{kind}" for kind in outcomes.kinds}, outcomes.columns("series")
    return {kind: name for kind, name in names.items() if name in known}


def kind_curves(outcomes: Outcomes, column: str) -> Picture:
    """The mean of a series under each mechanism, with the kinds side by side."""
    kinds, look = kind_columns(outcomes, column), styles(outcomes.mechanisms)
    shown, pooled = split.split_parameters(outcomes.runs, outcomes.parameters)
    lines = [
        across_settings(_means(outcomes, name, shown, pooled), shown).with_columns(
            _kind=pl.lit(kind)
        )
        for kind, name in kinds.items()
    ]
    if (means := pl.concat(lines)).is_empty():
        raise InputError(f"No finished run has a value of '{column}'.")
    # As a kind dies out, the band of its last two runs would flood the panel.
    is_wide = (pl.col("runs") == 2) & (pl.max("runs") > 3)
    means = means.with_columns(pl.when(~is_wide).then(pl.col("low", "high")))
    enveloped = swings(means, ["mechanism", "_kind", *shown], "mean")
    parts = [
        (f"{kind}\n{title}".strip(), part.filter(_kind=kind))
        for title, part in split.facets(means, shown).items()
        for kind in kinds
    ]
    note, parts = split.left_out(len(parts)), parts[: split.MAX_PANELS]
    columns = len(kinds) if len(kinds) <= 4 else None
    figure, grid = panels(len(parts), columns, sharex=True, sharey="col" if columns else False)
    for axes, (title, part) in zip(grid, parts, strict=True):
        _draw_curves(axes, part, "mechanism", look, enveloped)
        finish_panel(axes, title, outcomes)
    for axes in grid if column == "population" else ():
        axes.set_ylim(bottom=-0.015 * axes.get_ylim()[1])
    figure.key(look)
    figure.label("Step", spoken(column))
    about = split.about_means(means, pooled, "bands") + _ABOUT_ENVELOPES * enveloped
    figure.caption = (
        f"{spoken(column)} of each kind. {about}{about_endings(outcomes, column)}{note}"
    )
    return figure


def group_columns(outcomes: Outcomes, column: str) -> dict[str, str]:
    """The series `column.group`, by group. Outside a mix, a kind's one group is left out."""
    parts = [(name, *name.partition(".")) for name in outcomes.columns("series")]
    found = {group: name for name, stem, _, group in parts if stem == column and group}
    if outcomes.kinds and not any("*" in label for label in outcomes.mechanisms):
        return {}
    return {group: name for group, name in found.items() if group not in outcomes.kinds}


def group_curves(outcomes: Outcomes, column: str) -> Picture:
    """The mean of a series in each group, with a panel for each mixed population."""
    groups = group_columns(outcomes, column)
    shown, pooled = split.split_parameters(outcomes.runs, outcomes.parameters)
    lines = [
        _means(outcomes, name, shown, pooled).with_columns(group=pl.lit(group))
        for group, name in groups.items()
    ]
    if outcomes.kinds:
        lines = [line.filter(pl.col("mechanism").str.contains("*", literal=True)) for line in lines]
    if not sum(map(len, lines)):
        raise InputError(
            f"This result has no '{column}' by group. Run a mix, as in greedy*5+uct*5."
        )
    means = across_settings(pl.concat(lines), shown)
    look = styles(group for group in groups if group in means["group"])
    enveloped = swings(means, ["mechanism", "group", *shown], "mean")
    mixes = {
        mix["mechanism"][0]: split.facets(mix, shown) for mix in means.partition_by("mechanism")
    }
    width = title_width(sum(map(len, mixes.values())))
    parts = [
        (f"{wrapped(label, width) if len(mixes) > 1 else ''}\n{title}".strip(), part)
        for label, facets in mixes.items()
        for title, part in facets.items()
    ]
    note = split.left_out(len(parts))
    parts = parts[: split.MAX_PANELS]
    figure, grid = panels(len(parts), sharex=True, sharey=True)
    for axes, (title, part) in zip(grid, parts, strict=True):
        _draw_curves(axes, part, "group", look, enveloped)
        finish_panel(axes, title, outcomes)
    _scale(grid[0], outcomes, column, means)
    figure.key(look)
    figure.label("Step", spoken(column))
    about = split.about_means(means, pooled, "bands") + _ABOUT_ENVELOPES * enveloped
    within = f" in {next(iter(mixes))}" if len(mixes) == 1 else ""
    figure.caption = f"{spoken(column)} of each group{within}. {about}{note}"
    figure.caption += about_endings(outcomes, column)
    return figure


def _means(outcomes: Outcomes, column: str, shown: list[str], pooled: list[str]) -> pl.DataFrame:
    """The estimate at each step or interval, with the mean of each run's `_min` and `_max`."""
    most = min(max(_MOST_POINTS // len(outcomes.runs), _FEWEST_STEPS), _MOST_STEPS)
    runs = thinned(continued(outcomes, column), [*outcomes.keys, "run"], column, most)
    keys = ["mechanism", *shown, "step"]
    replicates = split.averaged(runs, keys, pooled, "_mean", "_min", "_max")
    return estimate(replicates, keys, "_mean", beside=["_min", "_max"])


def shift_steps(outcomes: Outcomes) -> list[int]:
    return [int(step) for step in outcomes.result.settings.get("shifts") or ()]


def finish_panel(axes: Axes, title: str, outcomes: Outcomes) -> None:
    for step in shift_steps(outcomes):
        axes.axvline(step, color="#888888", linewidth=0.7, linestyle=":")
    axes.set_title(title)
    axes.set_xmargin(0.01)
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(plain_numbers())


def _finite(means: pl.DataFrame) -> np.ndarray:
    return means["mean"].filter(means["mean"].is_finite()).to_numpy()


def _is_logarithmic(outcomes: Outcomes, column: str, means: pl.DataFrame) -> bool:
    """A gap that shrinks towards 0, such as regret, goes on a logarithmic axis."""
    values = _finite(means)
    positive = values[values > 0]
    spans = len(positive) > 0 and positive.max() > _LOG_RANGE * positive.min()
    return bool(column in outcomes.presentation.scales and spans and values.min() >= 0)


def _scale(axes: Axes, outcomes: Outcomes, column: str, means: pl.DataFrame) -> None:
    values = _finite(means)
    highest = values.max(initial=0)
    if _is_logarithmic(outcomes, column, means):
        lowest = max(values[values > 0].min(), highest * 1e-6)
        if lowest == values.min():
            axes.set_yscale("log")
            axes.set_ylim(lowest / 1.6, highest * 1.6)
        else:  # A regret of 0 must show too.
            threshold = 10 ** math.floor(math.log10(lowest))
            axes.set_yscale("symlog", linthresh=threshold, linscale=0.4)
            axes.set_ylim(-0.25 * threshold, highest * 1.6)
        axes.yaxis.set_major_formatter(plain_numbers())
        axes.yaxis.set_minor_formatter(NullFormatter())
    elif column in ("population", *outcomes.presentation.scales) and highest > 0 <= values.min():
        axes.set_ylim(bottom=-0.015 * highest)
