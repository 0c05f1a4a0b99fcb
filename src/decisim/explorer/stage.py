"""`Stage`: the panels, the curves and an agent's reasons, for one comparison at a time."""

from functools import partial

from bokeh.layouts import column, row
from bokeh.models import Checkbox, DataRange1d, Div, Select

from decisim.core import needs
from decisim.explorer.charts import Curves
from decisim.explorer.comparison import Comparison, Contender
from decisim.explorer.panels import CrowdPanel, MapPanel, Panel, PolicyPanel
from decisim.explorer.reasons import reasons_html
from decisim.views.style import LEADING_SERIES, Style, group_styles, styles

_WIDTH, _CURVES_WIDTH, _REASONS_WIDTH = 990, 690, 285  # pixels
_ON_MAPS = "Click an agent to follow it. A planner shows why it made its last move."
_ALONE = (
    "Above: the actions chosen (dots) over the optimal ones (grey). Below them: what a learner "
    "believes each state is worth, over its true value. A planner has no such tables."
)
_IN_MARKETS = "Above: recent prices over the rational price (grey), and how the agents differ."


class Stage:
    def __init__(self) -> None:
        self.panels = row(Div(), name="panels")
        self.reasons = Div(width=_REASONS_WIDTH, disable_math=True, name="reasons")
        self._series = Select(title="Curve", width=170, name="series")
        self._layer = Select(title="Layer", width=170, name="layer")
        self._log = Checkbox(label="Logarithmic, which hides values of 0 or less", align="end")
        self._log.on_change("active", lambda attr, old, new: self._on_view())
        self._chart = column(Div())
        self.below = column(row(self._series, self._layer, self._log), self._chart, name="below")
        self._series.on_change("value", lambda attr, old, new: self._on_view())
        self._layer.on_change("value", lambda attr, old, new: self._on_view())
        self._comparison: Comparison | None = None
        self._world = ""
        self._followed: tuple[int, int] | None = None  # panel, agent

    def show(self, comparison: Comparison) -> None:
        self._comparison = self._followed = None  # Filling the menus must not draw anything.
        names = [name for each in comparison.contenders for name in each.series_names()]
        model = comparison.contenders[0].simulation.model
        dull = "" if model.defines("fertile") else "population"
        leading = [name for name in LEADING_SERIES if name in names and name != dull]
        self._names = list(dict.fromkeys([*leading, *names]))
        on_map = comparison.is_world and needs.PLACES.met_by(model)
        self._layers = list(model.layers()) if on_map else []
        for select, choices in ((self._series, self._names), (self._layer, self._layers)):
            kept = self._world == comparison.world and select.value in choices
            value = select.value if kept else next(iter(choices), "")
            select.update(options=choices, value=value, visible=len(choices) > 1)
        self._comparison, self._world = comparison, comparison.world
        self._on_view()

    def _on_view(self) -> None:
        if (comparison := self._comparison) is None:
            return
        labels = comparison.labels
        # The same mechanism may be chosen twice, before one of the two gets other settings.
        distinct = [f"{name}#{i}" if name in labels[:i] else name for i, name in enumerate(labels)]
        self._look = list(styles(distinct).values())
        width = _WIDTH // max(len(labels), 2)
        # One scale for all prices, which does not zoom in on rounding errors.
        first = comparison.contenders[0].track("price")[1][:1]
        self._prices = DataRange1d(min_interval=float(0.02 * abs(first).sum()) or None)
        self._panels = [
            self._panel(index, contender, self._look[index], width)
            for index, contender in enumerate(comparison.contenders)
        ]
        self.panels.children = [
            column(_title(label, style, width), *panel.plots)
            for label, style, panel in zip(labels, self._look, self._panels, strict=True)
        ]
        series = self._series.value if self._series.value in self._names else self._names[0]
        self._curves = Curves(comparison, series, self._look, _CURVES_WIDTH, self._log.active)
        self._chart.children = [self._curves.plot]
        self.update()

    def _panel(self, index: int, contender: Contender, style: Style, width: int) -> Panel:
        if self._layers:
            layer = self._layer.value if self._layer.value in self._layers else self._layers[0]
            composition = contender.simulation.composition
            dots = group_styles({composition.label: composition.names()})
            dots = (
                dots
                if composition.label not in dots
                else {composition.label: Style(style.colour, "o")}
            )
            return MapPanel(contender, layer, dots, width, partial(self._follow, index))
        if contender.simulation.is_world:
            return CrowdPanel(contender, style, width, self._prices)
        return PolicyPanel(contender, style, width)

    def _follow(self, index: int, agent: int | None) -> None:
        self._followed = None if agent is None else (index, agent)
        self.update()

    def update(self) -> None:
        assert self._comparison is not None
        followed, agent = self._followed or (None, None)
        for index, panel in enumerate(self._panels):
            if isinstance(panel, MapPanel):
                panel.followed = agent if index == followed else None
            panel.update()
        self._curves.update()
        if followed is not None and agent is not None:
            simulation = self._comparison.contenders[followed].simulation
            self.reasons.text = reasons_html(simulation, agent, self._look[followed].colour)
        elif self._layers:
            self.reasons.text = _ON_MAPS
        elif self._comparison.is_world:
            self.reasons.text = _IN_MARKETS if "rational_price" in self._names else ""
        else:
            self.reasons.text = _ALONE


def _title(label: str, style: Style, width: int) -> Div:
    look = {
        "font-weight": "bold",
        "font-size": "14px",
        "border-bottom": f"3px solid {style.colour}",
        "overflow-wrap": "anywhere",
    }
    return Div(text=label, render_as_text=True, disable_math=True, width=width - 10, styles=look)
