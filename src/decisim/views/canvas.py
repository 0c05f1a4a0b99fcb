"""Empty figures in the house style. Nothing here touches pyplot or the user's own settings."""

import io
import math
import re
import textwrap
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter
from rich.cells import cell_len

from decisim.views.fonts import add_fallback_fonts
from decisim.views.style import Style

WIDTH = 7.0  # inches: the text of a journal's page
INK, FAINT = "#222222", "#d9d9d9"
_LEGEND_CHARACTERS = 100  # on one line of the figure's width
_HOUSE_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # A fixed place spares Matplotlib a search for one.
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # Journals refuse the default, Type 3.
    # A user's label with $ in it is text.
    "text.parse_math": False,
    "text.usetex": False,
}


def house_style() -> AbstractContextManager[None]:
    return mpl.rc_context(_HOUSE_STYLE)


class Picture(Figure):
    """A Matplotlib figure with a `caption`. It shows itself in Jupyter."""

    caption = ""

    def key(self, styles: Mapping[str, Style], lines: bool = True) -> None:
        """Put a legend above the panels."""
        handles = [
            Line2D([], [], **(style.line() if lines else style.point()))
            for style in styles.values()
        ]
        for handle, style in zip(handles, styles.values(), strict=True):
            handle.set_marker(style.marker)
        labels = [wrapped(label, _LEGEND_CHARACTERS - 15) for label in styles]
        fit = max(1, _LEGEND_CHARACTERS // (max(map(cell_len, labels)) + 8))
        rows = math.ceil(len(labels) / fit)
        self.set_figheight(self.get_figheight() + 0.2 * rows)
        with house_style():
            columns = math.ceil(len(labels) / rows)
            self.legend(
                handles, labels, loc="outside upper center", ncols=columns, handlelength=2.6
            )

    def label(self, across: str, up: str = "") -> None:
        """Name the axes once for all panels."""
        with house_style():
            if len(self.axes) == 1:
                self.axes[0].set(xlabel=across, ylabel=up)
                return
            self.supxlabel(across)
            if up:
                self.supylabel(up)

    def draw(self, renderer: RendererBase) -> None:
        with house_style():  # Ticks are made only now.
            add_fallback_fonts(self)
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with house_style():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def panels(
    count: int = 1, columns: int | None = None, height: float | None = None, **sharing: Any
) -> tuple[Picture, list[Axes]]:
    """A figure and its `count` panels, row by row. `height` is that of one row, in inches."""
    columns = min(count, columns or (2 if count == 4 else 3))
    rows = math.ceil(count / columns)
    height = height or {1: 3.2, 2: 2.3}.get(columns, 1.9)
    with house_style():
        figure = Picture(figsize=(WIDTH, rows * height + 0.4), layout="constrained")
        grid = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
        for index in range(count, len(grid)):
            grid[index].remove()
            grid[index - columns].xaxis.set_tick_params(labelbottom=True)
        for axes in grid[:count]:
            axes.grid(axis="y")
    return figure, grid[:count]


def plain_numbers() -> FuncFormatter:
    """Tick labels such as 0.01 and 10,000, which also suit a logarithmic axis."""
    return FuncFormatter(lambda value, _: f"{value:,.10g}".replace("-", "−"))


def title_width(count: int) -> int:
    """How many characters fit above each of `count` panels."""
    return 78 // min(count, 3)


def wrapped(label: str, width: int = 30) -> str:
    """A mechanism's label in lines of about `width`, broken after a setting or a group."""
    lines = [""]
    for part in re.split(r"(?<=[:,+/ ])(?!\d)", label):
        if lines[-1] and cell_len(lines[-1] + part) > width:
            lines.append("")
        lines[-1] += part
    return "\n".join(textwrap.fill(line, width + 4) for line in lines)
