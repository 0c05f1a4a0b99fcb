"""Draws scenes, and their keys, with Matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from decisim.analysis.names import spoken
from decisim.views.area import NETWORK
from decisim.views.canvas import FAINT, wrapped
from decisim.views.colouring import GROUP, KIND, Colouring
from decisim.views.scene import Scene
from decisim.views.style import LAND, LINK, NO_DATA, RAMP

COLOURS = LinearSegmentedColormap.from_list("land", LAND).with_extremes(bad=NO_DATA)
_MOST_VECTORS = 5000  # In a PDF, more shapes than this become an image.
_MOST_OUTLINED = 1000
_KEY_CHARACTERS_AN_INCH = 13


def draw_scene(axes: Axes, scene: Scene, colouring: Colouring, highest: float) -> list[Artist]:
    """Returns the artists, from the bottom up. `highest` is the level with the darkest colour."""
    drawn: list[Artist] = []
    if scene.levels is not None:
        left, right, top, bottom = scene.covered
        look: dict[str, Any] = {"cmap": COLOURS, "vmin": 0, "vmax": highest or 1, "origin": "upper"}
        extent = left, right, bottom, top
        drawn.append(axes.imshow(scene.levels, extent=extent, interpolation="nearest", **look))
    look = {"colors": LINK, "linewidths": 0.5, "alpha": scene.link_opacity, "zorder": 1}
    links = LineCollection(list(_pairs(scene.links)), **look)
    colours = to_rgba_array(colouring.palette())[colouring.shades(scene.numbers)]
    look = {"facecolors": colours, "linewidths": 0, "zorder": 2}
    if scene.levels is not None and len(scene.points) <= _MOST_OUTLINED:
        look |= {"linewidths": 0.25, "edgecolors": "white"}
    if scene.headings is None:
        look |= {"units": "xy", "offsets": _pairs(scene.points), "offset_transform": axes.transData}
        agents: Any = EllipseCollection(2 * scene.radii, 2 * scene.radii, 0, **look)
    else:
        agents = PolyCollection(list(_pairs(scene.arrows())), **look)
    for shapes, count in ((links, len(scene.links)), (agents, len(scene.points))):
        shapes.set_rasterized(count > _MOST_VECTORS)
        drawn.append(axes.add_collection(shapes, autolim=False))
    whole = scene.area.whole
    axes.set(xlim=whole[:2], ylim=(whole.bottom, whole.top), aspect="equal", xticks=[], yticks=[])
    for spine in axes.spines.values():
        spine.set(visible=scene.area.space != NETWORK and scene.levels is None, color=FAINT)
    return drawn


def draw_key(
    figure: FigureBase,
    panels: Sequence[Axes],
    scenes: Sequence[Scene],
    colouring: Colouring,
    layer: str,
    highest: float,
) -> None:
    """Scales go to the right of the panels, and named colours below them."""
    scales = [(layer, COLOURS, (0.0, highest or 1))] if layer else []
    if ends := colouring.scale():
        scales.insert(0, (colouring.column, LinearSegmentedColormap.from_list("", RAMP), ends))
    for name, colours, (low, high) in scales:
        shown = ScalarMappable(Normalize(low, high), colours)
        bar = figure.colorbar(shown, ax=panels, label=spoken(name), shrink=0.8, pad=0.015)
        bar.outline.set_visible(False)
    is_field = colouring.categories and colouring.column not in (KIND, GROUP)
    handles = [Line2D([], [], ls="", label=f"{spoken(colouring.column)}:")] if is_field else []
    for name, colour in colouring.entries().items():
        handles.append(Line2D([], [], color=colour, marker="o", ls="", label=wrapped(name, 40)))
    if any(len(scene.links) for scene in scenes):
        handles.append(Line2D([], [], color=LINK, linewidth=0.8, label="link"))
    if any(scene.levels is not None and np.isnan(scene.levels).any() for scene in scenes):
        handles.append(Line2D([], [], color=NO_DATA, marker="s", ls="", label="impassable"))
    if handles:
        inches = figure.bbox.width / figure.dpi  # type: ignore[attr-defined]
        lengths = [len(str(handle.get_label())) + 5 for handle in handles]
        room = _KEY_CHARACTERS_AN_INCH * inches
        columns = len(handles) if sum(lengths) <= room else max(1, int(room // max(lengths)))
        spacing: dict[str, Any] = {"handlelength": 1, "handletextpad": 0.4, "columnspacing": 1.2}
        figure.legend(handles=handles, loc="outside lower center", ncols=columns, **spacing)


def _pairs(points: NDArray[Any]) -> NDArray[np.float64]:
    return np.stack([points.real, points.imag], axis=-1)
