"""What is shown of each mechanism: its map, its policy and beliefs, or its prices."""

from collections.abc import Callable, Mapping
from typing import Protocol

import numpy as np
from bokeh.events import Tap
from bokeh.layouts import row
from bokeh.models import ColumnDataSource, DataRange1d, Div, LinearColorMapper, Range1d, UIElement
from bokeh.palettes import interp_palette
from bokeh.plotting import figure

from decisim.explorer.charts import chart
from decisim.explorer.comparison import Contender
from decisim.views.scene import highest_level, scene_of
from decisim.views.style import LAND, NO_DATA, OPTIMAL, WEALTH, Style

_HALF_HEIGHT, _TALLEST_MAP = 165, 380  # pixels
_REACH = 12  # how many pixels from an agent a click may fall
_RECENT_STEPS, _BINS, _MOST_MARKS = 200, 24, 5000
_NOT_STATE = ("action", "probability", "optimal", "optimal_value")


class Panel(Protocol):
    plots: list[UIElement]

    def update(self) -> None: ...


class MapPanel:
    """A layer with the agents on it. `picked` gets the number of an agent that is clicked."""

    def __init__(
        self,
        contender: Contender,
        layer: str,
        dots: Mapping[str, Style],
        width: int,
        picked: Callable[[int | None], None],
    ) -> None:
        self._simulation, self._layer, self._picked = contender.simulation, layer, picked
        self.followed: int | None = None
        scene = scene_of(self._simulation, layer)
        rows, columns = scene.shape
        self._cell = min((width - 10) / columns, _TALLEST_MAP / rows)  # pixels
        # y is minus the row, which puts row 0 at the top.
        plot = figure(
            frame_width=max(1, round(self._cell * columns)),
            frame_height=max(1, round(self._cell * rows)),
            x_range=Range1d(-0.5, columns - 0.5),
            y_range=Range1d(0.5 - rows, 0.5),
            x_axis_type=None,
            y_axis_type=None,
            tools="",
            toolbar_location=None,
            min_border=5,
            name="map",
        )
        self._colours = LinearColorMapper(interp_palette(LAND, 64), low=0, nan_color=NO_DATA)
        self._land = ColumnDataSource({"image": []})
        self._crowds = [ColumnDataSource({"x": [], "y": []}) for _ in scene.places]
        self._ring = ColumnDataSource({"x": [], "y": []})
        down, across = (count * scene.stride for count in scene.levels.shape)
        place = {"x": -0.5, "y": 0.5 - down, "dw": across, "dh": down}
        plot.image("image", source=self._land, color_mapper=self._colours, **place)
        size = min(max(0.8 * self._cell, 2), 14)
        for crowd, group in zip(self._crowds, self._simulation.composition.names(), strict=True):
            plot.scatter(source=crowd, size=size, fill_color=dots[group].fill(), line_color=None)
        plot.scatter(
            source=self._ring, size=size + 9, fill_color=None, line_color="black", line_width=2
        )
        plot.on_event(Tap, self._clicked)
        self.plots: list[UIElement] = [plot]
        if len(dots) > 1:
            key = [
                Div(text=f"● {name}", render_as_text=True, styles={"color": style.fill()})
                for name, style in dots.items()
            ]
            self.plots.append(row(*key, width=width, styles={"flex-wrap": "wrap"}))

    def _clicked(self, tap: Tap) -> None:
        agents = self._simulation.agent_columns()
        distances = np.hypot(agents["column"] - (tap.x or 0), agents["row"] + (tap.y or 0))
        near = distances.min(initial=np.inf) <= max(1, _REACH / self._cell)
        self._picked(int(agents["agent"][distances.argmin()]) if near else None)

    def update(self) -> None:
        scene = scene_of(self._simulation, self._layer)
        self._colours.high = highest_level(self._simulation, self._layer) or 1
        self._land.data = {"image": [np.ascontiguousarray(scene.levels[::-1])]}
        for crowd, places in zip(self._crowds, scene.places, strict=True):
            crowd.data = {"x": places[:, 0].copy(), "y": -places[:, 1]}
        if self.followed is not None or len(self._ring.data["x"]):
            agents = self._simulation.agent_columns()
            chosen = agents["agent"] == self.followed
            self._ring.data = {
                "x": agents["column"][chosen] * 1.0,
                "y": agents["row"][chosen] * -1.0,
            }


class PolicyPanel:
    """The policy over the optimal one, and what each state is believed and known to be worth."""

    def __init__(self, contender: Contender, style: Style, width: int) -> None:
        assert contender.scores is not None
        self._simulation, self._scores = contender.simulation, contender.scores
        model = self._simulation.model
        fields = [name for name, field in model.space.integers.items() if field.size > 1]
        self._field = fields[0] if len(fields) == 1 else None
        self._labels = model.labels()
        named = isinstance(self._labels[0], str)
        across = self._field or "state number"
        limits = {"y_range": Range1d(len(self._labels) - 0.5, -0.5)} if named else {}
        policy = chart(across, "action", width, _HALF_HEIGHT, name="policy", **limits)
        if named:
            policy.yaxis.ticker = list(range(len(self._labels)))
            policy.yaxis.major_label_overrides = dict(enumerate(self._labels))
        self._values = Range1d()
        beliefs = chart(across, "value", width, _HALF_HEIGHT, name="beliefs", y_range=self._values)
        self._best, self._truth, self._believed = (
            ColumnDataSource({"x": [], "y": []}) for _ in range(3)
        )
        self._chosen = ColumnDataSource({"x": [], "y": [], "size": []})
        policy.scatter(source=self._best, marker="square", size=8, color=OPTIMAL)
        policy.scatter(source=self._chosen, size="size", fill_color=style.colour, line_color=None)
        beliefs.line(source=self._truth, color=OPTIMAL, line_width=6)
        beliefs.scatter(source=self._believed, size=4, fill_color=style.colour, line_color=None)
        self.plots: list[UIElement] = [policy, beliefs]
        self._optimum_of: object = None

    def update(self) -> None:
        if not (lines := self._scores.policy_columns()):
            return
        model, mechanism = self._simulation.model, self._simulation.mechanisms[0]
        fields = [values for name, values in lines.items() if name not in _NOT_STATE]
        lowest = [field.low for field in model.space.integers.values()]
        offsets = [values - low for values, low in zip(fields, lowest, strict=True)]
        states = np.ravel_multi_index(tuple(offsets), model.space.shape)
        x, y = lines[self._field] if self._field else states, lines["action"]
        if y.dtype.kind == "U":
            order = np.argsort(self._labels)
            y = order[np.searchsorted(self._labels, y, sorter=order)]
        best, chosen = _some(lines["optimal"]), _some(lines["probability"] > 0)
        if self._optimum_of is not model:  # Only a shift changes the optimum.
            self._optimum_of = model
            self._best.data = {"x": x[best] * 1.0, "y": y[best] * 1.0}
            self._truth.data = {"x": x[best] * 1.0, "y": lines["optimal_value"][best]}
            self._values.update(**_without_outliers(lines["optimal_value"][best]))
        sizes = 5 * np.sqrt(lines["probability"][chosen])
        self._chosen.data = {"x": x[chosen] * 1.0, "y": y[chosen] * 1.0, "size": sizes}
        if hasattr(mechanism, "q_table") and not model.defines("observe"):
            values = np.fmax.reduce(np.asarray(mechanism.q_table()), axis=-1).ravel()
            self._believed.data = {"x": x[best] * 1.0, "y": values[states[best]]}


def _without_outliers(values: np.ndarray) -> dict[str, float]:
    """An axis from 0, where beliefs start. A ruinous state would flatten all the others."""
    values = np.append(values[np.isfinite(values)], 0)
    low, high = np.quantile(values, [0.25, 0.75])
    usual = values[np.abs(values - np.median(values)) <= (10 * (high - low) or np.inf)]
    start, end = min(usual.min(), 0), max(usual.max(), 0)
    margin = 0.12 * (end - start or 1)
    return {"start": start - margin, "end": end + margin}


def _some(wanted: np.ndarray) -> np.ndarray:
    lines = np.flatnonzero(wanted)
    return lines[:: 1 + len(lines) // _MOST_MARKS]


class CrowdPanel:
    """Recent prices against the rational one, if it is a market, and how the agents differ."""

    def __init__(self, contender: Contender, style: Style, width: int, scale: DataRange1d) -> None:
        self._contender = contender
        fields = list(contender.simulation.model.space.fields)
        columns = contender.simulation.agent_columns()
        self._field = next(f for f in (*WEALTH, *fields, "last_action") if f in columns)
        self._names = [name for name in ("rational_price", "price") if name in contender.history]
        self._prices = ColumnDataSource({name: [] for name in ("step", *self._names)})
        self._bars = ColumnDataSource({"left": [], "right": [], "top": []})
        spread = chart(self._field, "agents", width, _HALF_HEIGHT, y_range=DataRange1d(start=0))
        spread.quad("left", "right", "top", 0, source=self._bars, color=style.colour)
        spread.xaxis.ticker.desired_num_ticks = 3
        self.plots: list[UIElement] = [spread]
        if "price" in self._names:
            prices = chart("step", "price", width, _HALF_HEIGHT, name="prices", y_range=scale)
            if "rational_price" in self._names:
                prices.line(
                    "step", "rational_price", source=self._prices, color=OPTIMAL, line_width=6
                )
            prices.line("step", "price", source=self._prices, color=style.colour, line_width=1.5)
            self.plots.insert(0, prices)

    def update(self) -> None:
        simulation, recent = self._contender.simulation, {}
        for name in self._names:
            after = max(-1, simulation.step - _RECENT_STEPS)
            recent["step"], recent[name] = self._contender.track(name, after)
        if recent:
            self._prices.data = recent
        values = simulation.agent_columns()[self._field]
        low, high = min(values.min(initial=0), 0), values.max(initial=0)
        counts, edges = np.histogram(values, _BINS, (low, high + 0.1 * (high - low)))
        self._bars.data = {"left": edges[:-1], "right": edges[1:], "top": counts * 1.0}
