"""The figure of a metric's Sobol indices, or of its Morris screening."""

import polars as pl
from matplotlib.axes import Axes

from decisim.analysis.blocks import MORRIS
from decisim.analysis.columns import Outcomes, across_settings
from decisim.analysis.names import describe, in_sentence
from decisim.analysis.sensitivity import sensitivity
from decisim.views.canvas import Picture, panels, wrapped
from decisim.views.style import Style, styles

_MOST_ROWS = 6  # of panels
_MOST_PARAMETERS = 20
_SOBOL = {"total": "Total index", "first_order": "First-order index"}
_MORRIS = {"mu_star": "μ*, the mean size of the effects", "sigma": "σ, their standard deviation"}


def indices(outcomes: Outcomes, metric: str) -> Picture:
    """Two panels for each combination of listed values, with the strongest parameter on top."""
    found = sensitivity(outcomes, metric)
    is_morris = outcomes.result.settings["sample"] == MORRIS
    shown, listed = _MORRIS if is_morris else _SOBOL, found.keys[1:]
    main = next(iter(shown))
    table = across_settings(found.table, listed).drop_nulls(main)
    ranked = table.sort(main, descending=True, maintain_order=True)["parameter"]
    names = ranked.unique(maintain_order=True).to_list()
    cases = table.partition_by(listed) if listed else [table]
    notes = [
        f"These are the {which} {most} of {len(items):,} {noun}."
        for items, most, which, noun in (
            (names, _MOST_PARAMETERS, "strongest", "parameters"),
            (cases, _MOST_ROWS, "first", "combinations of listed values"),
        )
        if len(items) > most
    ]
    names, cases = names[:_MOST_PARAMETERS], cases[:_MOST_ROWS]
    drawn = set(table["mechanism"])
    look = {name: style for name, style in styles(outcomes.mechanisms).items() if name in drawn}
    height = 0.35 + len(names) * (0.16 + 0.1 * len(look))
    figure, grid = panels(2 * len(cases), 2, height, sharex=True, sharey=True)
    for case, pair in zip(cases, zip(grid[::2], grid[1::2], strict=True), strict=True):
        for axes, column in zip(pair, shown, strict=True):
            _draw(axes, case.filter(pl.col("parameter").is_in(names)), column, names, look)
        if listed:
            title = describe(case.select(listed).row(0, named=True), short=True)
            pair[0].set_title(wrapped(title, 45), loc="left")
    for axes, label in zip(grid[-2:], shown.values(), strict=True):
        axes.set_xlabel(label)
    figure.supxlabel(f"Sensitivity of {in_sentence(metric)}")
    figure.key(look, lines=False)
    figure.caption = " ".join([found.about, "Lines are those intervals.", *notes, *found.cautions])
    return figure


def _draw(
    axes: Axes, table: pl.DataFrame, column: str, names: list[str], look: dict[str, Style]
) -> None:
    axes.axvline(0, color="#555555", linewidth=0.6)
    for index, (mechanism, style) in enumerate(look.items()):
        rows = table.filter(mechanism=mechanism)
        aside = (index - (len(look) - 1) / 2) * 0.7 / len(look)
        places = [names.index(name) + aside for name in rows["parameter"]]
        if f"{column}_low" in rows:
            low, high = rows.select(f"{column}_low", f"{column}_high").to_numpy().T
            axes.hlines(places, low, high, color=style.colour, linewidth=1.2)
        axes.plot(rows[column].to_numpy(), places, **style.point())
    axes.set_yticks(range(len(names)), [wrapped(name, 30) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.grid(visible=False, axis="y")
    axes.grid(axis="x")
