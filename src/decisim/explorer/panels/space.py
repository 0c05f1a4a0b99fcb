"""The agents in their space: a map, a grid, a plane or a network."""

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
from decisim.core.presentation import Presentation
from decisim.explorer.charts import Updates, data, hover, source
from decisim.explorer.labels import shortened
from decisim.explorer.panels.base import Panels
from decisim.explorer.run import Run
from decisim.explorer.templating import html
from decisim.simulation.simulation import Simulation
from decisim.views.area import GRID, NETWORK, Window, area_of
from decisim.views.colouring import GROUP, Colouring
from decisim.views.live import colours_of, layers_of
from decisim.views.scene import Scene, Subject, scene_of
from decisim.views.style import LAND, LINK, NO_DATA, RAMP

_CLICK_DISTANCE = 1 / 25  # how far off a click may fall, as a share of what is visible
_FEWEST_CELLS, _CLOSEST = 8, 1 / 100  # at the closest zoom: on a grid, and as a share elsewhere
_NOTE = "Click an agent to follow it. Scroll to zoom, and drag to move."


@dataclass
class _Map:
    land: GlyphRenderer
    links: GlyphRenderer
    dots: GlyphRenderer
    arrows: GlyphRenderer
    ring: GlyphRenderer
    scene: Scene | None = None  # the last one drawn


class SpacePanels(Panels):
    option_title = "Layer"
    numbers = ("population",)

    @staticmethod
    def suits(model: Model) -> bool:
        return area_of(model) is not None

    @staticmethod
    def options(simulation: Simulation) -> list[str]:
        return layers_of(simulation)

    @staticmethod
    def colours(runs: Sequence[Run]) -> list[str]:
        return colours_of([run.simulation for run in runs])

    def build(self, runs: Sequence[Run]) -> list[list[UIElement]]:
        area = area_of(runs[0].simulation.model)
        assert area
        self._area, self._window = area, area.whole
        self.height_per_width = area.height / area.width
        whole = area.whole
        self._ends = (whole.left, whole.right), (whole.bottom, whole.top)
        closest = min(1, _FEWEST_CELLS / whole.side) if area.space == GRID else _CLOSEST
        self._ranges = [
            Range1d(*ends, bounds="auto", min_interval=closest * np.ptp(ends))
            for ends in self._ends
        ]
        self._land = LinearColorMapper(interp_palette(LAND, 64), low=0, nan_color=NO_DATA)
        self._palette = LinearColorMapper(list(LAND), low=-0.5)
        self._zoom_out = Button(label="Whole map", visible=False, name="whole map")
        self._zoom_out.on_click(self._on_whole_map)
        self.tools = [self._zoom_out]
        self._wants_layout = False
        if area.space == NETWORK:
            again = Button(label="Lay out again", name="lay out")
            again.on_click(self._on_lay_out)
            self.tools.append(again)
        self._maps: list[_Map] = []
        self._colouring: Colouring | None = None
        self._seen: tuple[Model | None, int] = None, 0  # the first run's model and step
        self._highest, self._is_unlimited = 0.0, False
        return [[self._map(index)] for index in range(len(runs))]

    def _map(self, index: int) -> UIElement:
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
            source=source("image", "x", "y", "dw", "dh"), color_mapper=self._land, name="land"
        )
        cell = {"row": "$y{0}", "column": "$x{0}"} if self._area.space == GRID else {}
        hover(plot, land, cell | {self.option: "@image"}, attachment="below")
        links = plot.segment(
            source=source("x0", "y0", "x1", "y1"), color=LINK, line_width=0.5, name="links"
        )
        look = {"fill_color": {"field": "shade", "transform": self._palette}, "line_color": None}
        dots = plot.circle(
            source=source("x", "y", "radius", "shade", "agent"),
            radius="radius",
            name="dots",
            **look,
        )
        arrows = plot.patches(source=source("xs", "ys", "shade", "agent"), name="arrows", **look)
        for agents in (dots, arrows):
            hover(plot, agents, {"agent": "@agent{0}"}, attachment="above", limit=3)
        ring = plot.scatter(
            source=source("x", "y"), size=18, fill_color=None, line_color="black", line_width=2
        )
        plot.on_event(Tap, partial(self._on_click, index))
        plot.on_event(RangesUpdate, self._on_zoom)
        self._maps.append(_Map(land, links, dots, arrows, ring))
        # The largest box of the map's shape that fits its column, which is a CSS container.
        size = {
            "width": f"min(100cqw, {100 / self.height_per_width}cqh)",
            "height": f"min(100cqh, {100 * self.height_per_width}cqw)",
        }
        return column(plot, styles=size, sizing_mode="fixed")

    def _on_click(self, index: int, tap: Tap) -> None:
        if scene := self._maps[index].scene:
            distances = np.abs(scene.points - complex(tap.x or 0, tap.y or 0))
            reach = max(self._area.space == GRID, _CLICK_DISTANCE * self._window.side)
            is_near = distances.min(initial=np.inf) <= reach
            self.follow(index, int(scene.agents[distances.argmin()]) if is_near else None)

    def _on_zoom(self, event: Any) -> None:
        window = Window(*sorted((event.x0, event.x1)), *sorted((event.y0, event.y1)))
        is_whole = window.side > 0.999 * self._area.whole.side
        self._window = self._area.whole if is_whole else window
        self.redraw()

    def _on_whole_map(self) -> None:
        for axis, (start, end) in zip(self._ranges, self._ends, strict=True):
            axis.update(start=start, end=end)
        self._window = self._area.whole
        self.redraw()

    def _on_lay_out(self) -> None:
        self._wants_layout = True
        self.redraw()

    def read(self, runs: Sequence[Run]) -> Updates:
        window, (followed, agent) = self._window, self.followed or (None, None)
        for run in runs if self._wants_layout else ():
            run.watcher.forget_layout()
        self._wants_layout, first = False, runs[0].simulation
        if first.step < self._seen[1]:  # The runs have restarted, and so do the scales.
            self._colouring, self._highest = None, 0.0
        subjects = [run.watcher.subject(run.simulation, self.option) for run in runs]
        colouring = self._colouring
        if colouring is None or colouring.column != self.colour:
            colouring = self._new_colouring(runs)
        scenes = [scene_of(subject, colouring, window) for subject in subjects]
        self._colouring = colouring = colouring.covering(scene.numbers for scene in scenes)
        self._rescale(runs)
        self._seen, palette = (first.model, first.step), colouring.palette()
        self.key = self._key(scenes, colouring)
        updates: Updates = [
            (self._zoom_out, {"visible": window != self._area.whole}),
            (self._land, {"high": self._highest or 1.0}),
            (self._palette, {"palette": palette, "high": len(palette) - 0.5}),
        ]
        for index, (shown, scene) in enumerate(zip(self._maps, scenes, strict=True)):
            updates += _drawn(shown, scene, colouring)
            if index == followed or len(shown.ring.data_source.data["x"]):
                point = _point_of(agent if index == followed else None, scene, subjects[index])
                updates.append(data(shown.ring, x=point.real.copy(), y=point.imag.copy()))
            shown.scene = scene
        return updates

    def _new_colouring(self, runs: Sequence[Run]) -> Colouring:
        model = runs[0].simulation.model
        names = [name for run in runs for name in run.simulation.composition.names()]
        groups = {name: self.group_styles[name] for name in names}
        kinds = list(needs.kinds_of(model))
        return Colouring.of(self.colour, Presentation.of(type(model)), kinds, groups)

    def _rescale(self, runs: Sequence[Run]) -> None:
        """Only a shift changes capacities. Without one, the scale follows the highest level yet."""
        if not self.option:
            return
        layers = [run.simulation.model.layers()[self.option] for run in runs]
        if runs[0].simulation.model is not self._seen[0]:
            self._is_unlimited = bool(np.isinf(layers[0].capacities()).any())
            self._highest = max(layer.highest_level() for layer in layers)
        elif self._is_unlimited:
            self._highest = max(self._highest, *(layer.highest_level() for layer in layers))

    def _key(self, scenes: Sequence[Scene], colouring: Colouring) -> str:
        named = colouring.entries()
        labels = shortened([*named]) if colouring.column == GROUP else named
        entries = [(n, colour, "dot") for n, colour in zip(labels, named.values(), strict=True)]
        if any(len(scene.links) for scene in scenes):
            entries.append(("link", LINK, "line"))
        if any(scene.levels is not None and np.isnan(scene.levels).any() for scene in scenes):
            entries.append(("impassable", NO_DATA, ""))
        scales = [(self.option, LAND, 0.0, self._highest or 1.0)] if self.option else []
        if ends := colouring.scale():
            scales.append((colouring.column, RAMP, *ends))
        notes = dict.fromkeys(note for scene in scenes for note in scene.notes)
        return html("key", entries, " ".join([*notes, _NOTE]), scales)


def _drawn(shown: _Map, scene: Scene, colouring: Colouring) -> Updates:
    updates: Updates = []
    if scene.levels is not None:
        left, right, top, bottom = scene.covered
        place = {"x": [left], "y": [top], "dw": [right - left], "dh": [bottom - top]}
        updates.append(data(shown.land, image=[scene.levels], **place))
    # Links are the most to send, and seldom change.
    if shown.scene is None or not np.array_equal(shown.scene.links, scene.links):
        (x0, x1), (y0, y1) = scene.links.real.T.copy(), scene.links.imag.T.copy()
        updates.append(data(shown.links, x0=x0, y0=y0, x1=x1, y1=y1))
    updates.append((shown.links.glyph, {"line_alpha": scene.link_opacity}))
    who = {"shade": colouring.shades(scene.numbers), "agent": scene.agents * 1.0}
    if scene.headings is None:
        x, y = scene.points.real.copy(), scene.points.imag.copy()
        updates.append(data(shown.dots, x=x, y=y, radius=scene.radii, **who))
    else:
        corners = scene.arrows()
        updates.append(
            data(shown.arrows, xs=corners.real.tolist(), ys=corners.imag.tolist(), **who)
        )
    has_arrows = scene.headings is not None
    return [
        *updates,
        (shown.dots, {"visible": not has_arrows}),
        (shown.arrows, {"visible": has_arrows}),
    ]


def _point_of(agent: int | None, scene: Scene, subject: Subject) -> Any:
    """As an array, which is empty if it is dead. It may be missing from the sample drawn."""
    if (is_it := scene.agents == agent).any():
        return scene.points[is_it]
    return subject.points()[subject.agents["agent"] == agent]
