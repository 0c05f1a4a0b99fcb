"""A single agent's policy over a real field, beside the optimal one."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from bokeh.events import Tap
from bokeh.models import BasicTicker, BoxAnnotation, PlainText, Range1d, UIElement

from decisim.core.action_space import action_columns, real_actions_of
from decisim.core.model import Model
from decisim.exact.approximation import Approximation
from decisim.exact.remembered import best_of
from decisim.exact.solution import state_columns
from decisim.exact.tables import NotSolvable
from decisim.explorer.charts import REFERENCE_LINE, Updates, chart, data, hover, source
from decisim.explorer.panels.base import Panels
from decisim.explorer.run import Run
from decisim.explorer.templating import html
from decisim.simulation.simulation import Simulation
from decisim.views.real_policies import REACHED, Slices, action_names
from decisim.views.style import OPTIMAL, Style

_NOTE = (
    "Dots are the actions at points of the solver's grid; a learner does not explore here. Click "
    "a planner's panel for its last decision."
)


class RealPolicyPanels(Panels):
    option_title = "Where"
    numbers = ("regret",)
    height_per_width = 1.2

    @staticmethod
    def suits(model: Model) -> bool:
        return _optimal(model) is not None

    @staticmethod
    def options(simulation: Simulation) -> list[str]:
        if (table := _optimal(simulation.model)) is None:
            return []
        slices = Slices.of(table)
        return [slices.label(n) for n in range(len(slices.held))] * (len(slices.held) > 1)

    def build(self, runs: Sequence[Run]) -> list[list[UIElement]]:
        model, options = runs[0].simulation.model, self.options(runs[0].simulation)
        table = _optimal(model)
        assert table is not None
        self._slices, self._names = Slices.of(table), action_names(table)
        self._line = options.index(self.option) if self.option in options else 0
        self._labels = [] if model.real_actions else model.labels()
        axes = real_actions_of(model).axes
        ends = [(a["low"], a["high"]) for a in axes] or [(-0.5, model.action_count - 0.5)]
        self._actions = [Range1d(a - (b - a) / 25, b + (b - a) / 25) for a, b in ends]
        self._states = Range1d(*self._slices.shown)
        self._solved: Model | None = None
        self._marks: list[list[tuple[Any, Any]]] = []
        self.key = html("key", [("optimal", OPTIMAL, ""), ("usually reached", REACHED, "")], _NOTE)
        return [self._plots(index, style) for index, style in enumerate(self.styles)]

    def _plots(self, index: int, style: Style) -> list[UIElement]:
        across, plots = self._slices.across, []
        self._marks.append([])
        for name, actions in zip(self._names, self._actions, strict=True):
            plot = chart("policy", across, name, x_range=self._states, y_range=actions)
            plot.ygrid.visible, plot.xaxis.ticker = False, BasicTicker(desired_num_ticks=4)
            if self._labels:
                plot.yaxis.ticker = list(range(len(self._labels)))
                texts = (PlainText(str(label)) for label in self._labels)
                plot.yaxis.major_label_overrides = dict(enumerate(texts))
            left, right = self._slices.visited
            shade = {
                "fill_color": REACHED,
                "fill_alpha": 0.25,
                "line_alpha": 0,
                "level": "underlay",
            }
            plot.add_layout(BoxAnnotation(left=left, right=right, **shade))
            optimal = plot.line(source=source("x", "y"), name="optimal", **REFERENCE_LINE)
            chosen = plot.scatter(
                source=source("x", "y"), size=4, color=style.colour, line_color=None, name="chosen"
            )
            hover(plot, chosen, {across: "@x", name: "@y"}, attachment="above")
            plot.on_event(Tap, partial(self._on_click, index))
            self._marks[-1].append((optimal, chosen))
            plots.append(plot)
        return [*plots]

    def _on_click(self, index: int, tap: Tap) -> None:
        self.follow(index, 0)

    def read(self, runs: Sequence[Run]) -> Updates:
        model, updates = runs[0].simulation.model, []
        for run, marks in zip(runs, self._marks, strict=True):
            chosen = pl.DataFrame(run.scores.policy_columns())
            best = None if model is self._solved else _optimal(model)
            for name, (line, dots) in zip(self._names, marks, strict=True):
                updates.append(data(dots, **self._points(chosen, name)))
                if model is not self._solved:  # Only a shift changes the optimum.
                    updates.append(data(line, **self._points(best, name)))
        self._solved = model
        return updates

    def _points(self, table: pl.DataFrame | None, name: str) -> dict[str, Any]:
        if table is None or table.is_empty():
            return {"x": (), "y": ()}
        line = self._slices.lines(table)[self._line]
        actions = line[name]
        if self._labels:
            actions = actions.replace_strict(self._labels, range(len(self._labels)))
        return {"x": np.array(line[self._slices.across]), "y": np.array(actions, dtype=float)}


def _optimal(model: Model) -> pl.DataFrame | None:
    """The optimal policy, in the form of a run's."""
    try:
        found = best_of(model, patient=False)
    except NotSolvable:
        return None
    if not (isinstance(found, Approximation) and found.accuracy):
        return None
    best = action_columns(model, found.planned_actions[0])
    columns = state_columns(model, found.points) | best | {f"optimal_{n}": best[n] for n in best}
    return pl.DataFrame(columns | {"visits": found.accuracy.visits})
