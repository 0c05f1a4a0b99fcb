"""A fit's figures: the data against each mechanism, and each parameter's profile."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from decisim.analysis.names import spoken
from decisim.exact.tables import Floats
from decisim.views.canvas import INK, Picture, panels, wrapped
from decisim.views.facets import MAX_PANELS, left_out
from decisim.views.style import Style, styles

_CHI_SQUARE_DROP = 1.92  # of the log-likelihood, at the ends of a 95% interval


class Panel(NamedTuple):
    across: str
    up: str
    x: Floats
    observed: Floats
    errors: Floats | None  # how far the data's 95% intervals reach down and up
    fitted: Mapping[str, Floats]  # by mechanism: a row of means, and perhaps two for a band


def data_figure(parts: list[Panel], caption: str) -> Picture:
    figure, grid = panels(min(len(parts), MAX_PANELS), 2 if len(parts) <= 4 else 3)
    look = styles(parts[0].fitted)
    for axes, part in zip(grid, parts, strict=False):
        for place, (name, (mean, *band)) in enumerate(part.fitted.items(), 1):
            if len(part.x) == 1:  # A target has no axis, so the mechanisms stand side by side.
                ends = np.maximum([mean - band[0], band[1] - mean], 0) if band else None
                axes.errorbar([place], mean, ends, **look[name].point())
                axes.set(xticks=[], xlim=(0, len(part.fitted) + 1))
                continue
            style = look[name]
            axes.plot(part.x, mean, marker=style.marker, ms=4, markevery=0.2, **style.line())
            if band:
                axes.fill_between(part.x, *band, color=look[name].colour, alpha=0.15, linewidth=0)
        if len(part.x) == 1:
            axes.axhline(part.observed[0], color=INK, linewidth=1)
        else:
            size = float(np.clip(25 / len(part.x) ** 0.5, 1.5, 3.5))
            axes.errorbar(
                part.x,
                part.observed,
                part.errors,
                color=INK,
                marker="o",
                markersize=size,
                linestyle="none",
                elinewidth=0.6,
            )
        axes.set(xlabel=spoken(part.across), ylabel=wrapped(spoken(part.up)))
    figure.key({"data": Style(INK, "o")} | look, lines=False)
    figure.caption = caption + left_out(len(parts))
    return figure


def profile_figure(
    curves: Mapping[str, Mapping[str, tuple[Floats, Floats]]], is_likelihood: bool
) -> Picture:
    """`curves` has, by parameter and mechanism, values of the one and the score at each."""
    figure, grid = panels(min(len(curves), MAX_PANELS), 2 if len(curves) <= 4 else 3)
    look = styles(dict.fromkeys(name for each in curves.values() for name in each))
    for axes, (key, each) in zip(grid, curves.items(), strict=False):
        for name, (values, scores) in each.items():
            if is_likelihood:
                axes.plot(values, scores - scores.max(), marker=".", **look[name].line())
            else:
                axes.plot(values, scores, markersize=3, **look[name].point())
        if is_likelihood:
            axes.axhline(-_CHI_SQUARE_DROP, color="#888888", linewidth=0.8, linestyle=":")
            axes.set_ylim(max(axes.get_ylim()[0], -12), 0.4)
        else:
            lowest = [np.quantile(s[np.isfinite(s)], 0.85) for _, s in each.values()]
            axes.set_ylim(min(0, *(s.min() for _, s in each.values())), 1.1 * max(lowest) or None)
        axes.set_xlabel(key)
    grid[0].set_ylabel("Log-likelihood less its maximum" if is_likelihood else "Distance")
    figure.key(look, lines=is_likelihood)
    figure.caption = (
        "The best log-likelihood with one parameter held and the others fitted again. Values above "
        "the dotted line make a 95% interval."
        if is_likelihood
        else "Each point that the search tried, on a few seeds. The lower edge is the profile."
    ) + left_out(len(curves))
    return figure
