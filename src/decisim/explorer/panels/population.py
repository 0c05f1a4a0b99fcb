"""How the agents of a world differ and, in a market, the recent prices."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from bokeh.models import BasicTicker, DataRange1d, UIElement

from decisim.core.model import Model
from decisim.core.presentation import Presentation
from decisim.core.world import World
from decisim.explorer.charts import REFERENCE_LINE, Updates, chart, data, hover, source
from decisim.explorer.panels.base import Panels
from decisim.explorer.run import Run
from decisim.explorer.templating import html
from decisim.simulation.simulation import Simulation
from decisim.views.style import OPTIMAL

_RECENT_STEPS, _BINS = 200, 24


class PopulationPanels(Panels):
    option_title = "Histogram"
    numbers: ClassVar[tuple[str, ...]] = ("population",)
    height_per_width = 2.0

    @staticmethod
    def suits(model: Model) -> bool:
        return isinstance(model, World)

    @staticmethod
    def options(simulation: Simulation) -> list[str]:
        """A model's `readable` columns come last in the agents' table, and say the most."""
        model, columns = simulation.model, simulation.agent_columns()
        declared = Presentation.of(type(model)).wealth, *reversed(model.readable(columns))
        names = [*declared, *getattr(model, "tracked", ()), *columns]
        numeric = [name for name in names if name in columns and columns[name].dtype.kind in "iuf"]
        return [name for name in dict.fromkeys(numeric) if name not in ("agent", "parent")]

    def build(self, runs: Sequence[Run]) -> list[list[UIElement]]:
        self.key = html("key", [], "The bars count the agents with each value.")
        self._bars, plots = [], []
        ranges = {"x_range": DataRange1d(), "y_range": DataRange1d(start=0)}
        for style in self.styles:
            plot = chart("histogram", self.option, "agents", **ranges)
            plot.axis.ticker = BasicTicker(desired_num_ticks=3)
            bars = plot.quad(source=source("left", "right", "top"), bottom=0, color=style.colour)
            hover(plot, bars, {self.option: "@left to @right", "agents": "@top{0,0}"})
            self._bars.append(bars)
            plots.append([plot])
        return plots

    def read(self, runs: Sequence[Run]) -> Updates:
        columns = [np.asarray(run.simulation.agent_columns().get(self.option, ())) for run in runs]
        columns = [values[np.isfinite(values)] for values in columns]
        everyone = np.concatenate([*columns, [0]])
        low, high = everyone.min(), everyone.max()
        edges = np.linspace(low, high + 0.1 * (high - low or 1), _BINS + 1)
        return [
            data(bars, left=edges[:-1], right=edges[1:], top=np.histogram(values, edges)[0] * 1.0)
            for bars, values in zip(self._bars, columns, strict=True)
        ]


class MarketPanels(PopulationPanels):
    numbers = ("price", "rational_price", "population")

    @staticmethod
    def suits(model: Model) -> bool:
        return "price" in getattr(model, "indicators", ())

    def build(self, runs: Sequence[Run]) -> list[list[UIElement]]:
        plots = super().build(runs)
        # One scale for all, which does not zoom in on rounding errors.
        scale = DataRange1d(min_interval=0.02 * abs(runs[0].latest("price")) or None)
        self._lines = []
        for column, style in zip(plots, self.styles, strict=True):
            plot = chart("prices", "step", "price", y_range=scale)
            plot.xaxis.ticker = BasicTicker(desired_num_ticks=3, min_interval=1)
            plot.yaxis.ticker = BasicTicker(desired_num_ticks=4)
            lines = {
                name: plot.line(source=source("x", "y"), name=name, **look)
                for name, look in (
                    ("rational_price", REFERENCE_LINE),
                    ("price", {"color": style.colour, "line_width": 1.5}),
                )
            }
            hover(plot, lines["price"], {"step": "@x{0,0}", "price": "@y"}, mode="vline")
            self._lines.append(lines)
            column.insert(0, plot)
        return plots

    def read(self, runs: Sequence[Run]) -> Updates:
        note = f"Above: the last {_RECENT_STEPS} prices. Below: the agents with each value."
        if np.isnan(runs[0].latest("rational_price")):
            self.key = html("key", [], f"{note} This market gives no rational price.")
        else:
            self.key = html("key", [("rational price", OPTIMAL, "")], note)
        updates = super().read(runs)
        for run, lines in zip(runs, self._lines, strict=True):
            for name, line in lines.items():
                steps, prices = run.series(name)
                updates.append(data(line, x=steps[-_RECENT_STEPS:], y=prices[-_RECENT_STEPS:]))
        return updates
