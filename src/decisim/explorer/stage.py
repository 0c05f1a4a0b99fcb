"""`Stage`: all that is shown of a comparison: panels, curves, an agent's reasons and the shifts."""

import math
from collections.abc import Callable

from bokeh.layouts import column, row
from bokeh.models import Button, Select, Spacer

from decisim.core import needs
from decisim.core.presentation import Presentation
from decisim.explorer.charts import Updates
from decisim.explorer.comparison import Comparison
from decisim.explorer.controls import checkbox
from decisim.explorer.curves import Curves
from decisim.explorer.labels import shortened
from decisim.explorer.panels import panels_for
from decisim.explorer.panels.base import Panels
from decisim.explorer.reasons import reasons_html
from decisim.explorer.templating import html, html_div
from decisim.views.style import styles

# A column whose size comes from its row alone. Its plots may measure themselves against it.
_COLUMN = {"container-type": "size", "flex": "1 1 0", "min-width": "0"}
_PANELS, _CURVES = ({"flex": f"{share} 1 0", "min-height": "0"} for share in (3, 2))
_BY_KIND, _MOST_KINDS = " by kind", 4  # Such a choice has a chart for each kind.


class Stage:
    def __init__(self, redraw: Callable[[], None], clear_shifts: Callable[[], None]) -> None:
        self._redraw = redraw
        self._series = Select(width=150, name="series", html_attributes={"title": "Curve"})
        hint = {"title": "It hides values of 0 or less."}
        self._log = checkbox("Log scale", "log", align="center", html_attributes=hint)
        self._option = Select(sizing_mode="stretch_width", visible=False, name="option")
        self._colour = Select(
            title="Colour agents by", sizing_mode="stretch_width", visible=False, name="colour"
        )
        for widget, attribute in (
            (self._series, "value"),
            (self._option, "value"),
            (self._colour, "value"),
            (self._log, "active"),
        ):
            widget.on_change(attribute, lambda attr, old, new: redraw())
        self._clear = Button(label="Clear changes and restart", visible=False, name="clear")
        self._clear.on_click(clear_shifts)
        self._headings, self._legend, self._key, self._reasons, self._shifts = map(
            html_div, ("headings", "legend", "key", "reasons", "shifts")
        )
        fill = {"sizing_mode": "stretch_both", "styles": _CURVES}
        self._panel_row = row(Spacer(), name="panels", spacing=10, margin=(0, 5), **fill)
        self._chart, self._tools = row(Spacer(), name="chart", **fill), row(Spacer())
        menus = self._option, self._colour
        notes = *menus, self._key, self._tools, self._reasons, self._shifts, self._clear
        self.roots = (
            self._headings,
            self._panel_row,
            row(self._series, self._log, name="curve_options"),
            self._legend,
            self._chart,
            column(*notes, sizing_mode="stretch_width", name="notes"),
        )
        # What the plots were made for. They are kept through Reset, and so is the zoom.
        self._subject: object = None
        self._panels_option: str | None = None
        self._curves_view: tuple[str, bool] | None = None
        self._world = ""
        self._by_kind: dict[str, list[str]] = {}
        self._panels: Panels

    def read(self, comparison: Comparison) -> Updates:
        """The next frame. It runs on the worker's thread, and changes nothing on the page."""
        scenario, runs = comparison.scenario, comparison.runs
        is_same_world, self._world = self._world == scenario.offer.name, scenario.offer.name
        labels = [run.simulation.composition.label for run in runs]
        subject = scenario.model, labels, scenario.seed
        if self._subject != subject:
            self._open(comparison, labels)
        self._subject = None  # If this frame fails, its new plots never reach the page.
        names = self._series_names(comparison)
        menus = (self._series, names), (self._option, self._options), (self._colour, self._colours)
        series, option, colour = (
            menu.value if is_same_world and menu.value in choices else next(iter(choices), "")
            for menu, choices in menus
        )
        layout = self._new_panels(comparison, option) if option != self._panels_option else []
        if self._panels.colour != colour or layout:
            self._panels.colour = colour
            shown = {"options": self._colours, "value": colour, "visible": len(self._colours) > 1}
            layout.append((self._colour, shown))
        drawn = self._by_kind.get(series, [series])
        if (view := (series, bool(self._log.active))) != self._curves_view:
            self._curves_view = view
            self._curves = [Curves(comparison, name, self._styles, view[1]) for name in drawn]
            layout += [
                (self._chart, {"children": [each.plot for each in self._curves]}),
                (self._legend, {"text": self._curves[0].legend}),
                (self._series, {"options": names, "value": series}),
            ]
        # New plots get their data before they are sent, and so are drawn once.
        plots = self._panels.read(runs)
        plots += [update for each in self._curves for update in each.read(comparison)]
        texts = self._texts(comparison, labels, drawn)
        self._subject = subject
        return plots + layout + texts

    def _open(self, comparison: Comparison, labels: list[str]) -> None:
        # The same mechanism may be chosen twice, before one of the two gets other settings.
        distinct = [f"{name}#{i}" if name in labels[:i] else name for i, name in enumerate(labels)]
        groups = [name for run in comparison.runs for name in run.simulation.composition.names()]
        self._by_label = styles([*distinct, *groups])
        self._styles = [self._by_label[label] for label in distinct]
        self._kind = panels_for(comparison.runs[0].simulation.model)
        options = [name for run in comparison.runs for name in self._kind.options(run.simulation)]
        self._options = list(dict.fromkeys(options))
        self._colours = self._kind.colours(comparison.runs)
        self._panels_option = self._curves_view = None

    def _series_names(self, comparison: Comparison) -> list[str]:
        names = [name for run in comparison.runs for name in run.series_names()]
        model = comparison.runs[0].simulation.model
        constant = "" if model.defines("fertile") or needs.agents_meet(model) else "population"
        leading = [
            name
            for name in Presentation.of(type(model)).series
            if name in names and name != constant
        ]
        kinds, self._by_kind, listed = needs.kinds_of(model), {}, []
        for name in dict.fromkeys([*leading, *names]):
            parts = [f"{name}.{kind}" for kind in kinds if f"{name}.{kind}" in names]
            if 1 < len(parts) <= _MOST_KINDS:
                self._by_kind[name + _BY_KIND] = parts
                listed.append(name + _BY_KIND)
            listed.append(name)
        return listed

    def _new_panels(self, comparison: Comparison, option: str) -> Updates:
        followed = None if self._panels_option is None else self._panels.followed
        self._panels = panels = self._kind(
            comparison.runs, self._styles, self._by_label, option, self._redraw
        )
        self._panels_option, panels.followed = option, followed
        columns = [
            column(*plots, sizing_mode="stretch_both", styles=_COLUMN) for plots in panels.plots
        ]
        # The curves get the height that the panels cannot use.
        height = {"max-height": f"{100 * panels.height_per_width / len(columns)}cqw"}
        menu = {"title": panels.option_title, "visible": len(self._options) > 1}
        return [
            (self._panel_row, {"children": columns, "styles": _PANELS | height}),
            (self._tools, {"children": panels.tools}),
            (self._option, {"options": self._options, "value": option, **menu}),
        ]

    def _texts(self, comparison: Comparison, labels: list[str], drawn: list[str]) -> Updates:
        headings = []
        for label, short, style, run in zip(
            labels, shortened(labels), self._styles, comparison.runs, strict=True
        ):
            usual = self._by_kind.get("population" + _BY_KIND, self._panels.numbers)
            numbers = {name: run.latest(name) for name in (*drawn, *run.measures, *usual)}
            known = {
                name.removeprefix("population."): value
                for name, value in numbers.items()
                if name in drawn or not math.isnan(value)
            }
            end = run.simulation.step if run.simulation.has_ended else None
            headings.append((label, short, style.colour, known, end))
        reasons = ""
        if followed := self._panels.followed:
            index, agent = followed
            simulation = comparison.runs[index].simulation
            reasons = reasons_html(simulation, agent, self._styles[index].colour)
        shifts = comparison.changes()
        return [
            (self._headings, {"text": html("headings", headings)}),
            (self._key, {"text": self._panels.key}),
            (self._reasons, {"text": reasons}),
            (self._shifts, {"text": html("shifts", shifts, comparison.step) if shifts else ""}),
            (self._clear, {"visible": bool(shifts)}),
        ]
