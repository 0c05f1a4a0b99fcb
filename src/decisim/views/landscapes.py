"""The picture of a run's end, from its stored tables."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from numpy.typing import NDArray

from decisim.analysis.columns import Outcomes
from decisim.analysis.names import in_sentence, spoken
from decisim.errors import InputError, counted
from decisim.views import facets as split
from decisim.views.area import GRID, NETWORK, PLANE, Area
from decisim.views.canvas import WIDTH, Picture, panels, wrapped
from decisim.views.colouring import Colouring, colour_choices
from decisim.views.network_layout import NetworkLayout
from decisim.views.scene import Subject, scene_of
from decisim.views.scene_axes import draw_key, draw_scene
from decisim.views.style import group_styles

_PLACES = {GRID: ("row", "column"), PLANE: ("x", "y"), NETWORK: ()}
_ENDS = "source", "target"


def has_space(outcomes: Outcomes) -> bool:
    if "space" not in outcomes.columns("spaces"):
        return False
    return not outcomes.scan("spaces").filter(pl.col("space") != "").collect().is_empty()


def maps(outcomes: Outcomes, layer: str = "", colour: str = "") -> Picture:
    """The last step of one run of each mechanism: its agents, over a layer or their links."""
    table = "spaces" if has_space(outcomes) else "maps"
    labels = [*outcomes.keys, "run", "step"]
    every_end = outcomes.at_end(table).select(labels).unique(maintain_order=True)
    ends, which = split.first_point(every_end, outcomes.parameters)
    extra, ends = split.left_out(len(ends)), ends.head(split.MAX_PANELS)
    stored = [_tables(outcomes, end) for end in ends.iter_slices(1)]
    if layer and any(tables["maps"].is_empty() for tables in stored):
        raise InputError(f"The layer '{layer}' was too large to keep.")
    subjects = [_subject(tables, layer, outcomes) for tables in stored]
    names = ends["mechanism"].to_list()
    colouring = _colouring(outcomes, dict(zip(names, subjects, strict=True)), colour)
    scenes = [scene_of(subject, colouring) for subject in subjects]
    colouring = colouring.covering(scene.numbers for scene in scenes)
    highest = max((float(np.nanmax(s.levels)) for s in subjects if s.levels is not None), default=0)

    figure, grid = _panels(len(scenes), scenes[0].area, bool(layer) + bool(colouring.scale()))
    is_one_step = ends["step"].n_unique() == 1
    for axes, scene, name, step in zip(grid, scenes, names, ends["step"], strict=True):
        draw_scene(axes, scene, colouring, highest)
        title = wrapped(name, math.floor(80 / min(len(scenes), 4)))
        axes.set_title(title if is_one_step else f"{title}\nstep {step:,}")
    for axes, tables in zip(grid, stored, strict=True):
        if _lacks_agents(tables):
            words = f"{tables['spaces']['agents'][0]:,} agents were\ntoo many to keep"
            axes.text(0.5, 0.5, words, transform=axes.transAxes, ha="center", va="center")
    draw_key(figure, grid, scenes, colouring, layer, highest)
    shapes = "dots" if scenes[0].headings is None else "arrows"
    what = f"{spoken(layer)} and agents" if layer else "Agents"
    when = f"after {counted(ends['step'][0], 'step')}" if is_one_step else "at the end"
    notes = [note for scene in scenes for note in scene.notes]
    figure.caption = " ".join(
        [
            f"{what} ({shapes}, coloured by {in_sentence(colouring.column)}) {when} of {which}.",
            *dict.fromkeys(notes),
        ]
    )
    figure.caption += extra
    return figure


def _panels(count: int, area: Area, scales: int) -> tuple[Picture, list[Axes]]:
    columns = count if count <= 4 else 3 if count <= 6 or count == 9 else 4
    beside = 0.2 + 0.7 * scales
    unit = min((WIDTH - beside) / columns / area.width, 4.0 / area.height)
    figure, grid = panels(count, columns, max(unit * area.height, 0.4) + 0.5)
    figure.set_figwidth(max(3.0, columns * unit * area.width + beside))
    return figure, grid


def _tables(outcomes: Outcomes, end: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The rows of one run and step."""
    is_its = [pl.col(name).eq_missing(value) for name, value in end.row(0, named=True).items()]
    return {
        table: outcomes.scan(table).filter(is_its).drop(end.columns).collect(engine="streaming")
        if outcomes.columns(table)
        else pl.DataFrame()
        for table in ("spaces", "maps", "agents", "links")
    }


def _lacks_agents(tables: Mapping[str, pl.DataFrame]) -> bool:
    return len(tables["spaces"]) > 0 and len(tables["agents"]) < tables["spaces"]["agents"][0]


def _subject(tables: Mapping[str, pl.DataFrame], layer: str, outcomes: Outcomes) -> Subject:
    levels = _levels(tables["maps"], layer) if layer else None
    if len(facts := tables["spaces"]):
        area = Area(*facts.select("space", "width", "height").row(0))
    else:  # A plain world is as large as its layers.
        assert levels is not None
        area = Area(GRID, *levels.shape[::-1])
    heading = outcomes.presentation.heading
    agents: dict[str, Any] = {name: np.zeros(0, int) for name in ("agent", *_PLACES[area.space])}
    agents["group"] = np.zeros(0, str)
    if len(rows := tables["agents"]):
        agents = {column.name: column.to_numpy() for column in rows.sort("agent")}
    heading = heading if agents.keys() >= {*heading} else ()
    if area.space != NETWORK:
        return Subject(area, agents, levels, heading=heading)
    links: dict[str, Any] | None = None
    if len(kept := tables["links"]) == facts["links"][0] and not _lacks_agents(tables):
        links = {n: kept[n].to_numpy() if len(kept) else np.zeros(0, int) for n in _ENDS}
    return Subject(area, agents, None, links, NetworkLayout(agents["agent"], links))


def _levels(cells: pl.DataFrame, layer: str) -> NDArray[np.float64]:
    rows, columns = cells["row"].to_numpy(), cells["column"].to_numpy()
    levels = np.full((rows.max() + 1, columns.max() + 1), np.nan)
    levels[rows, columns] = cells[layer].to_numpy()
    return levels


def _colouring(outcomes: Outcomes, subjects: Mapping[str, Subject], colour: str) -> Colouring:
    columns = {name: values for s in subjects.values() for name, values in s.agents.items()}
    groups = {name: list(dict.fromkeys(s.agents["group"])) for name, s in subjects.items()}
    is_mix, declared = any("*" in name for name in subjects), outcomes.presentation
    colour = colour or colour_choices(columns, declared, is_mix)[0]
    return Colouring.of(colour, declared, outcomes.kinds, group_styles(groups))
