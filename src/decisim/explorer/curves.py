"""`Curves`: one series of every run against the step, with the shifts marked."""

from collections.abc import Sequence

import numpy as np
from bokeh.core.properties import field
from bokeh.models import DataRange1d, LinearScale, NumeralTickFormatter, Range1d

from decisim.analysis.names import in_sentence
from decisim.explorer.charts import REFERENCE_LINE, Updates, chart, data, hover, line_style, source
from decisim.explorer.comparison import Comparison
from decisim.explorer.labels import shortened
from decisim.explorer.run import Floats, Series
from decisim.explorer.templating import html
from decisim.views.style import Style

_MOST_POINTS = 2000
_LABEL_ROWS, _LABEL_PIXELS = 6, 15


class Curves:
    def __init__(
        self, comparison: Comparison, series: str, styles: Sequence[Style], log: bool
    ) -> None:
        self._series, self._log = series, log
        floor = (
            {"start": 0} if series.partition(".")[0] in ("population", "regret") and not log else {}
        )
        self.plot = plot = chart(
            "curves",
            "step",
            in_sentence(series),
            x_range=DataRange1d(start=0, range_padding=0.01),
            y_range=DataRange1d(**floor),
            y_axis_type="log" if log else "linear",
        )
        plot.xaxis.formatter = NumeralTickFormatter(format="0,0")
        plot.xaxis.ticker.min_interval = 1
        if not log:
            plot.yaxis.formatter.power_limit_high = 9
        labels = shortened([run.simulation.composition.label for run in comparison.runs])
        lines = list(zip(labels, map(line_style, styles), strict=True))
        # Each line is a series of one run: by name and number.
        self._sources = [(series, index) for index in range(len(lines))]
        if series == "price" and "rational_price" in comparison.runs[0].series_names():
            lines.insert(0, ("rational price", REFERENCE_LINE))
            self._sources.insert(0, ("rational_price", 0))
        self._lines = [plot.line(source=source("x", "y"), name="curve", **s) for _, s in lines]
        for (label, _), line in zip(lines, self._lines, strict=True):
            hover(plot, line, {"step": "@x{0,0}", label: "@y"}, line_policy="nearest")
        self.legend = html("legend", lines)

        plot.y_range.renderers = self._lines
        plot.extra_y_ranges = {"frame": Range1d(0, 1)}
        plot.extra_y_scales = {"frame": LinearScale()}
        self._marks = plot.vspan(source=source("x"), line_dash="dotted", line_color="#222222")
        self._labels = plot.text(
            source=source("x", "text", "anchor", "y_offset"),
            name="shift labels",
            y=1,
            y_range_name="frame",
            anchor=field("anchor"),
            y_offset="y_offset",
            text_font_size="11px",
            text_color="#222222",
            background_fill_color="white",
            background_fill_alpha=0.8,
            padding=(3, 1),
        )
        self._marked: object = None

    def read(self, comparison: Comparison) -> Updates:
        updates = []
        for line, (name, index) in zip(self._lines, self._sources, strict=True):
            steps, values = comparison.runs[index].series(name)
            drawable = np.isfinite(values) & (steps <= comparison.step)
            drawable &= values > (0 if self._log else -np.inf)
            steps, values = thinned(steps, np.where(drawable, values, np.nan))
            updates.append(data(line, x=steps, y=values))
        return updates + self._read_shifts(comparison)

    def _read_shifts(self, comparison: Comparison) -> Updates:
        """The latest changes each get a row for their label, on the side that has more room."""
        now = comparison.step
        made = [(step, text) for step, text in comparison.changes() if step <= now]
        latest = made[-_LABEL_ROWS:]
        labels = {
            "x": [step for step, _ in latest],
            "text": [f"step {step:,}: {text}" for step, text in latest],
            "anchor": ["top_right" if 2 * step > now else "top_left" for step, _ in latest],
            "y_offset": [row * _LABEL_PIXELS for row in range(len(latest))],
        }
        if self._marked == (made, labels):
            return []
        self._marked = made, labels
        return [data(self._marks, x=[step for step, _ in made]), data(self._labels, **labels)]


def thinned(steps: Floats, values: Floats) -> Series:
    """The ends, and the lowest and the highest point of each interval, so that no swing is lost."""
    if len(values) <= _MOST_POINTS:
        return steps, values
    length = -(-2 * len(values) // _MOST_POINTS)
    intervals = np.pad(values, (0, -len(values) % length), "edge").reshape(-1, length)
    lowest = np.nan_to_num(intervals, nan=np.inf).argmin(axis=1)
    highest = np.nan_to_num(intervals, nan=-np.inf).argmax(axis=1)
    starts = np.arange(0, len(values), length)
    kept = np.unique(np.concatenate([[0, len(values) - 1], starts + lowest, starts + highest]))
    return steps[kept], values[kept]
