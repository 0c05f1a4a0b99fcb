"""A run's outcome by mechanism and against swept parameters, and the sources of its variance."""

from typing import Any, cast

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter
from matplotlib.transforms import offset_copy

from decisim.analysis.columns import Outcomes, across_settings
from decisim.analysis.estimates import estimate
from decisim.analysis.names import in_sentence, spoken, value_text
from decisim.analysis.variance import variance_shares
from decisim.views import facets as split
from decisim.views.canvas import INK, Picture, panels, plain_numbers, wrapped
from decisim.views.style import Style, styles

_MOST_DOTS = 200  # runs drawn for each mechanism
_MOST_TICKS = 8
_MOST_NAMES = 40
_AXIS_CHARACTERS = 84  # of tick labels, across the whole figure
_LOG_RANGE = 50
_NARROWEST_AXIS = 10_000  # times the rounding, which then cannot be seen


def outcome(outcomes: Outcomes, metric: str) -> Picture:
    """A metric by mechanism or, in a study that varies parameters, against each of them."""
    runs = across_settings(outcomes.measured(metric), outcomes.parameters)
    varied = [key for key in outcomes.parameters if runs[key].n_unique() > 1]
    measured = set(runs["mechanism"])
    look = {name: each for name, each in styles(outcomes.mechanisms).items() if name in measured}
    if varied:
        figure = _against_parameters(runs, metric, varied[: split.MAX_PANELS], look)
    else:
        figure = _by_mechanism(runs, metric, look)
    if better := outcomes.presentation.headline.get(metric):
        figure.caption += f" {better.title()} is better."
    if not outcomes.varies(metric) and (finite := runs.filter(pl.col(metric).is_finite())).height:
        level, rounding = finite.select(pl.mean(metric), pl.max("_rounding")).row(0)
        reach = _NARROWEST_AXIS * rounding or 1
        figure.axes[0].set(**{"ylim" if varied else "xlim": (level - reach, level + reach)})
    return figure


def _by_mechanism(runs: pl.DataFrame, metric: str, look: dict[str, Style]) -> Picture:
    means = estimate(runs, ["mechanism"], metric)
    figure, (axes,) = panels(height=0.3 + 0.34 * len(means))
    for place, row in enumerate(means.iter_rows(named=True)):
        style = look[row["mechanism"]]
        if row["runs"] > 1:
            values = runs.filter(mechanism=row["mechanism"])[metric].head(_MOST_DOTS)
            below = np.full(len(values), place + 0.27)
            axes.plot(values, below, "|", color=style.colour, alpha=0.55, markersize=4)
            axes.plot([row["low"], row["high"]], [place, place], color=style.colour)
        axes.plot(row["mean"], place, **style.point(), markersize=6)
    _name_rows(axes, means["mechanism"].to_list())
    figure.label(spoken(metric))
    about = split.about_means(means, (), "lines")
    first = f"the first {_MOST_DOTS}" if (means["runs"] > _MOST_DOTS).any() else "single"
    ticks = f" Ticks are {first} runs." if len(runs) > len(means) else ""
    figure.caption = f"{spoken(metric)} by mechanism. {about}{ticks}"
    return figure


def _against_parameters(
    runs: pl.DataFrame, metric: str, varied: list[str], look: dict[str, Style]
) -> Picture:
    has_names = any(not runs[key].dtype.is_numeric() and runs[key].n_unique() > 6 for key in varied)
    figure, grid = panels(len(varied), 1 if has_names else None, 2.6, sharey=True)
    points = runs.select(varied).n_unique()
    is_grid = points >= np.prod([float(runs[key].n_unique()) for key in varied]) / 2
    for axes, key in zip(grid, varied, strict=True):
        keys, others = ["mechanism", key], [other for other in varied if other != key]
        means = estimate(split.averaged(runs.lazy(), keys, others, metric), keys, metric)
        characters = _AXIS_CHARACTERS // (1 if has_names else min(len(grid), 3))
        _draw_against(axes, means, key, look, bool(is_grid), characters)
        axes.set(xlabel=key, ylabel=spoken(metric) if len(grid) == 1 else "")
    if len(grid) > 1:
        figure.supylabel(spoken(metric))
    figure.key(look, lines=bool(is_grid))
    pooled = ["the other parameters"] if len(varied) > 1 else []
    about = split.about_means(means, pooled, "bars") if is_grid else "Each point is one sample."
    figure.caption = f"{spoken(metric)} against {', '.join(varied)}. {about}"
    return figure


def _draw_against(
    axes: Axes, means: pl.DataFrame, key: str, look: dict[str, Style], joined: bool, characters: int
) -> None:
    values = means[key].unique().sort().to_list()
    numeric = means[key].dtype.is_numeric() and None not in values
    places = {value: value if numeric else index for index, value in enumerate(values)}
    for index, (mechanism, style) in enumerate(look.items()):
        line = means.filter(mechanism=mechanism).sort(key)
        x = np.array([places[value] for value in line[key]])
        # Side by side by a few points, so that no interval hides another.
        points = (index - (len(look) - 1) / 2) * (1.6 if numeric else 4) * joined
        aside = offset_copy(axes.transData, cast(Picture, axes.figure), points, units="points")
        mean, low, high = line.select("mean", "low", "high").to_numpy().T
        if joined:
            bars = np.repeat(x, 3), np.column_stack([low, high, np.full(len(x), np.nan)]).ravel()
            axes.plot(*bars, color=style.colour, linewidth=0.9, transform=aside)
        marks = style.point() | (style.line() if joined and numeric else {})
        marks |= {} if joined else {"markersize": 2.8, "alpha": 0.75}
        axes.plot(x, mean, **marks, transform=aside)
        for drawn in (mean, low, high) if joined else (mean,):
            axes.update_datalim(np.column_stack([x, drawn]))
    axes.autoscale()
    if not numeric:
        named = values[:: -(-len(values) // _MOST_NAMES)]
        names = [_tail(value_text(value, short=True)) for value in named]
        if len(set(names)) < len(names):
            names = [value_text(value) for value in named]
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if sum(map(len, names)) > 24 else {}
        axes.set_xticks([places[value] for value in named], names, **slant)
        axes.set_xlim(-0.5, len(values) - 0.5)
        return
    median = values[(len(values) - 1) // 2]
    if values[0] > 0 and values[-1] >= _LOG_RANGE * values[0] and median < values[-1] / 4:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(label := plain_numbers())
    if len(values) <= _MOST_TICKS and joined:
        along = axes.xaxis.get_transform().transform(np.array(values, dtype=float))
        lengths = np.array([len(label(value)) + 1 for value in values])
        room = characters * np.diff(along) / (np.ptp(along) or 1)
        if (room >= (lengths[1:] + lengths[:-1]) / 2).all():  # Else the labels would overprint.
            axes.set_xticks(values)


def shares(outcomes: Outcomes, metric: str) -> Picture:
    """Where the variance of a metric comes from."""
    table = variance_shares(outcomes.result, metric)
    figure, (axes,) = panels(height=0.3 + 0.27 * len(table))
    colours = [INK if source.startswith("mechanism") else "#a6a6a6" for source in table["source"]]
    axes.barh(range(len(table)), table["share"], height=0.62, color=colours)
    ends = table["high" if "high" in table else "share"]
    if "high" in table:
        axes.hlines(range(len(table)), table["low"], ends, color="#2464ba", linewidth=1.2)
    for place, (share, end) in enumerate(zip(table["share"], ends, strict=True)):
        beside: dict[str, Any] = {
            "xytext": (3, 0),
            "textcoords": "offset points",
            "va": "center",
            "fontsize": 8,
        }
        axes.annotate(f"{share:.1%}", (end, place), **beside)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xmargin(0.1)
    _name_rows(axes, table["source"].to_list())
    figure.label(f"Share of the variance of {in_sentence(metric)}")
    figure.caption = (
        f"Where the variance of {in_sentence(metric)} comes from. Dark bars involve the "
        "mechanism. The shares depend on the mechanisms and ranges that the study chose."
    ) + " Lines are 95% intervals." * ("high" in table)
    return figure


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), [wrapped(name, 40) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.grid(visible=False, axis="y")
    axes.grid(axis="x")


def _tail(text: str, most: int = 24) -> str:
    return text if len(text) <= most else f"…{text[1 - most :]}"
