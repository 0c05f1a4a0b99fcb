"""A layer of the map, with the agents on it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from bokeh.events import RangesUpdate, Tap
from bokeh.layouts import column
from bokeh.models import (
    Button,
    GlyphRenderer,
    LinearColorMapper,
    PanTool,
    Range1d,
    UIElement,
    WheelZoomTool,
)
from bokeh.palettes import interp_palette
from bokeh.plotting import figure

from decisim.core import needs
from decisim.core.model import Model
from decisim.explorer.charts import Updates, data, hover, source
from decisim.explorer.labels import shortened
from decisim.explorer.panels.base import Panels
from decisim.explorer.run import Run
from decisim.explorer.templating import html
from decisim.simulation.simulation import Simulation
from decisim.views.scene import Scene, Window, highest_level, scene_of
from decisim.views.style import LAND, NO_DATA

# As shares of the visible part of the map: the smallest dot, and how far off a click may fall.
_LEAST_RADIUS, _CLICK_DISTANCE = 1 / 250, 1 / 25
_FEWEST_CELLS = 8  # along the longer side, at the closest zoom
_NOTE = "Click an agent to follow it. Scroll to zoom, and drag to move."


@dataclass
class _Map:
    land: GlyphRenderer
    groups: list[GlyphRenderer]
    ring: GlyphRenderer
    scene: Scene | None = None  # the last one drawn


class GridPanels(Panels):
    option_title = "Layer"
    numbers = ("population",)

    @staticmethod
    def suits(model: Model) -> bool:
        return needs.is_world_on_map(model)

    @staticmethod
    def options(simulation: Simulation) -> list[str]:
        return list(simulation.model.layers())

    def build(self, runs: Sequence[Run]) -> list[list[UIElement]]:
        layer = runs[0].simulation.model.layers()[self.option]
        self._rows, self._columns = layer.rows, layer.columns
        self.height_per_width = layer.rows / layer.columns
        self._window = self._whole = Window(range(layer.rows), range(layer.columns))
        # Row 0 is at the top, so the vertical axis runs downwards.
        self._ends = (-0.5, layer.columns - 0.5), (layer.rows - 0.5, -0.5)
        closest = min(1, _FEWEST_CELLS / self._visible_cells())  # the same share of both axes
        self._ranges = [
            Range1d(*ends, bounds="auto", min_interval=closest * np.ptp(ends))
            for ends in self._ends
        ]
        self._colours = LinearColorMapper(interp_palette(LAND, 64), low=0, nan_color=NO_DATA)
        self._zoom_out = Button(label="Whole map", visible=False, name="whole map")
        self._zoom_out.on_click(self._on_whole_map)
        self.tools = [self._zoom_out]

        groups = [run.simulation.composition.names() for run in runs]
        mixed = [name for names in groups if len(names) > 1 for name in names]
        self._dots = {name: self.group_styles[name].fill() for name in mixed}
        self._maps: list[_Map] = []
        self._scaled_for: Model | None = None
        return [
            [self._map(index, [self._dots[n] for n in names] if names[1:] else [style.colour])]
            for index, (names, style) in enumerate(zip(groups, self.styles, strict=True))
        ]

    def _map(self, index: int, colours: list[str]) -> UIElement:
        zoom = WheelZoomTool(maintain_focus=False)
        plot = figure(
            name="map",
            x_range=self._ranges[0],
            y_range=self._ranges[1],
            x_axis_type=None,
            y_axis_type=None,
            tools=[zoom, PanTool()],
            active_scroll=zoom,
            toolbar_location=None,
            min_border=0,
            sizing_mode="stretch_both",
        )
        land = plot.image(
            source=source("image", "x", "y", "dw", "dh"), color_mapper=self._colours, name="land"
        )
        hover(
            plot,
            land,
            {"row": "$y{0}", "column": "$x{0}", self.option: "@image"},
            attachment="below",
        )
        groups = []
        for colour in colours:
            agents = source("x", "y", "agent")
            dots = plot.circle(source=agents, radius=0, color=colour, line_color=None, name="dots")
            hover(plot, dots, {"agent": "@agent"}, attachment="above", limit=3)
            groups.append(dots)
        ring = plot.scatter(
            source=source("x", "y"), size=18, fill_color=None, line_color="black", line_width=2
        )
        plot.on_event(Tap, partial(self._on_click, index))
        plot.on_event(RangesUpdate, self._on_zoom)
        self._maps.append(_Map(land, groups, ring))
        # The largest box of the map's shape that fits its column, which is a CSS container.
        size = {
            "width": f"min(100cqw, {100 / self.height_per_width}cqh)",
            "height": f"min(100cqh, {100 * self.height_per_width}cqw)",
        }
        return column(plot, styles=size, sizing_mode="fixed")

    def _on_click(self, index: int, tap: Tap) -> None:
        if scene := self._maps[index].scene:
            places, agents = np.concatenate(scene.places), np.concatenate(scene.agents)
            distances = np.hypot(*(places - (tap.x or 0, tap.y or 0)).T)
            near = distances.min(initial=np.inf) <= max(1, _CLICK_DISTANCE * self._visible_cells())
            self.follow(index, int(agents[distances.argmin()]) if near else None)

    def _on_zoom(self, event: Any) -> None:
        def cells(ends: Sequence[float], count: int) -> range:
            first = min(max(0, math.floor(min(ends) + 0.5)), count - 1)
            return range(first, min(max(first + 1, math.ceil(max(ends) + 0.5)), count))

        rows, columns = (event.y0, event.y1), (event.x0, event.x1)
        self._window = Window(cells(rows, self._rows), cells(columns, self._columns))
        self.redraw()

    def _on_whole_map(self) -> None:
        for axis, (start, end) in zip(self._ranges, self._ends, strict=True):
            axis.update(start=start, end=end)
        self._window = self._whole
        self.redraw()

    def _visible_cells(self) -> int:
        return max(map(len, self._window))

    def read(self, runs: Sequence[Run]) -> Updates:
        window, (followed, agent) = self._window, self.followed or (None, None)
        radius = max(0.42, _LEAST_RADIUS * self._visible_cells())
        updates: Updates = [(self._zoom_out, {"visible": window != self._whole})]
        if runs[0].simulation.model is not self._scaled_for:  # Only a shift changes capacities.
            updates += self._read_scale(runs[0].simulation)
        for index, (run, shown) in enumerate(zip(runs, self._maps, strict=True)):
            shown.scene = scene = scene_of(run.simulation, self.option, window)
            height, width = np.multiply(scene.levels.shape, scene.stride).tolist()
            corner = {"x": [window.columns.start - 0.5], "y": [window.rows.start - 0.5]}
            updates.append(
                data(shown.land, image=[scene.levels], dw=[width], dh=[height], **corner)
            )
            for dots, places, agents in zip(shown.groups, scene.places, scene.agents, strict=True):
                x, y = places.T.copy()
                updates += [
                    data(dots, x=x, y=y, agent=agents * 1.0),
                    (dots.glyph, {"radius": radius}),
                ]
            if index == followed:
                columns = run.simulation.agent_columns()
                x, y = (
                    columns[name][columns["agent"] == agent] * 1.0 for name in ("column", "row")
                )
                updates.append(data(shown.ring, x=x, y=y))
            elif len(shown.ring.data_source.data["x"]):
                updates.append(data(shown.ring, x=[], y=[]))
        return updates

    def _read_scale(self, simulation: Simulation) -> Updates:
        self._scaled_for, highest = simulation.model, highest_level(simulation, self.option) or 1.0
        entries = [
            (name, colour, "dot")
            for name, colour in zip(shortened([*self._dots]), self._dots.values(), strict=True)
        ]
        if np.isnan(simulation.model.layers()[self.option].capacities()).any():
            entries.append(("impassable", NO_DATA, ""))
        scale = {"name": self.option, "colours": LAND, "highest": highest}
        self.key = html("key", entries, _NOTE, scale)
        return [(self._colours, {"high": highest})]
