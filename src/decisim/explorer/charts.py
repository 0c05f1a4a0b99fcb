"""What the explorer's Bokeh figures share."""

from typing import Any

from bokeh.model import Model
from bokeh.models import ColumnDataSource, DataRange1d, GlyphRenderer, HoverTool
from bokeh.plotting import figure

from decisim.views.style import OPTIMAL, Style

# New values for properties. They are gathered off the event loop, and set on it.
Updates = list[tuple[Model, dict[str, Any]]]
REFERENCE_LINE = {"color": OPTIMAL, "line_dash": [], "line_width": 6}


def chart(name: str, x_label: str, y_label: str, **options: Any) -> figure:
    plot = figure(
        name=name,
        sizing_mode="stretch_both",
        tools="",
        toolbar_location=None,
        x_axis_label=x_label.replace("_", " "),
        y_axis_label=y_label.replace("_", " "),
        outline_line_color=None,
        min_border_left=56,  # Room for most tick labels, so that the frame stays still.
        min_border_right=12,
        **options,
    )
    for axis in plot.axis:
        axis.update(
            axis_label_text_font_style="normal",
            axis_label_text_font_size="12px",
            axis_label_standoff=2,
            major_label_standoff=3,
            major_tick_out=3,
            minor_tick_line_color=None,
        )
    plot.xgrid.visible = False
    # Otherwise the browser reports each new range back, on every frame.
    for axis_range in (plot.x_range, plot.y_range):
        axis_range.syncable = not isinstance(axis_range, DataRange1d)
    return plot


def source(*columns: str) -> ColumnDataSource:
    return ColumnDataSource({name: [] for name in columns})


def data(target: GlyphRenderer, **columns: Any) -> tuple[Model, dict[str, Any]]:
    """The update that gives a renderer these columns."""
    return target.data_source, {"data": columns}


def hover(plot: figure, renderer: GlyphRenderer, tips: dict[str, str], **options: Any) -> None:
    """Bokeh shows the keys of `tips` as plain text, and fills in columns in their values."""
    named = [(name.replace("_", " "), tip) for name, tip in tips.items()]
    plot.add_tools(HoverTool(renderers=[renderer], tooltips=named, **options))


def line_style(style: Style) -> dict[str, Any]:
    dashes = [round(2 * length) for length in style.dashes]
    return {"color": style.colour, "line_dash": dashes, "line_width": 2}
