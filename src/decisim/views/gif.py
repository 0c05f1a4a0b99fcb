"""Draws recorded scenes as the frames of a GIF."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from PIL import Image

from decisim.analysis.names import spoken
from decisim.views.canvas import Picture, house_style, plain_numbers, wrapped
from decisim.views.colouring import Colouring
from decisim.views.scene import Scene
from decisim.views.scene_axes import COLOURS, draw_key, draw_scene
from decisim.views.style import NO_DATA, Style, styles
from decisim.views.thinning import extreme_steps

_WIDTH, _CURVE_HEIGHT, _TALLEST_MAP = 8.0, 1.45, 3.6  # inches
_DOTS_AN_INCH = 110
_LAST_FRAME_MILLISECONDS = 2500
_CURVE_INTERVALS = 1000
_LAND_SHADES, _INK_SHADES = 20, 4


@dataclass(frozen=True)
class Reel:
    """One mechanism's run."""

    label: str
    scenes: list[Scene]  # fewer than the frames, if the run ended early
    highest: float  # the level that gets the darkest colour
    curves: Mapping[str, NDArray[np.float64]]  # by their names, at every step
    end: int | None  # the step at which the world ended the run


def gif(
    reels: Sequence[Reel], steps: Sequence[int], layer: str, colouring: Colouring, fps: float
) -> bytes:
    with house_style():
        stage = _Stage(reels, steps, layer, colouring)
        palette = _palette(stage.colours)
        first, *rest = (
            f.quantize(palette=palette, dither=Image.Dither.NONE) for f in stage.frames()
        )
    # A GIF counts time in hundredths of a second.
    durations = [10 * round(100 / fps)] * len(rest) + [_LAST_FRAME_MILLISECONDS]
    file = io.BytesIO()
    timing = durations if rest else durations[0]
    first.save(file, "GIF", save_all=True, append_images=rest, duration=timing, loop=0)
    return file.getvalue()


class _Stage:
    """The figure, of which only the parts that move are drawn again for each frame."""

    def __init__(
        self, reels: Sequence[Reel], steps: Sequence[int], layer: str, colouring: Colouring
    ) -> None:
        scenes = [scene for reel in reels for scene in reel.scenes]
        self.reels, self.steps = reels, steps
        self.colouring = colouring.covering(scene.numbers for scene in scenes)
        self.highest = max(reel.highest for reel in reels)
        _, width, height = scenes[0].area
        beside = 0.5 + 0.8 * (bool(layer) + bool(self.colouring.scale()))
        unit = min((_WIDTH - beside) / len(reels) / width, _TALLEST_MAP / height)
        heights = [max(height * unit, 0.3) + 0.85, _CURVE_HEIGHT + 0.5]
        size = max(5.5, len(reels) * width * unit + beside), sum(heights)
        self.figure = Picture(size, _DOTS_AN_INCH, layout="constrained", facecolor="white")
        grid = self.figure.add_gridspec(2, height_ratios=heights)
        above, below = (self.figure.add_subfigure(grid[row]) for row in range(2))
        self.maps = list(above.subplots(1, len(reels), squeeze=False).flat)
        look = styles(reel.label for reel in reels)
        self.colours = [*(style.colour for style in look.values()), *self.colouring.palette()]

        for axes, reel in zip(self.maps, reels, strict=True):
            axes.set_title(wrapped(reel.label, 90 // len(reels)), fontsize=10)
        draw_key(above, self.maps, scenes, self.colouring, layer, self.highest)
        if notes := dict.fromkeys(note for scene in scenes for note in scene.notes):
            above.suptitle("\n".join(notes), fontsize=8)
        self.lines: list[tuple[Line2D, NDArray[np.int64], NDArray[np.float64]]] = []
        charts = list(below.subplots(1, len(reels[0].curves), squeeze=False).flat)
        for axes, name in zip(charts, reels[0].curves, strict=True):
            self._draw_chart(axes, name, look)
        names = [wrapped(name, 24) for name in look]
        charts[-1].legend(charts[-1].lines, names, loc="center left", bbox_to_anchor=(1, 0.5))
        self.clock = charts[0].set_title(f"Step {steps[-1]:,}", loc="left")

    def _draw_chart(self, axes: Axes, name: str, look: dict[str, Style]) -> None:
        for reel in self.reels:
            known = np.flatnonzero(np.isfinite(values := reel.curves[name]))
            drawn = known[extreme_steps(values[known], _CURVE_INTERVALS)] if len(known) else known
            (line,) = axes.plot(drawn, values[drawn], **look[reel.label].line())
            self.lines.append((line, drawn, values[drawn]))
        axes.set(xlim=(0, max(self.steps[-1], 1)), xlabel="Step", ylabel=spoken(name))
        if axes.dataLim.y0 >= 0:
            axes.set_ylim(0, 1.06 * axes.dataLim.y1 if 0 < axes.dataLim.y1 < np.inf else 1)
        axes.locator_params(axis="x", integer=True, nbins="auto")
        axes.xaxis.set_major_formatter(plain_numbers())
        axes.grid(axis="y")

    def frames(self) -> Iterator[Image.Image]:
        canvas: Any = FigureCanvasAgg(self.figure)
        lasting: list[Artist] = [line for line, _, _ in self.lines]
        for artist in lasting:
            artist.set_animated(True)
        for artist in self._draw_scenes(0):  # They give the panels their shape.
            artist.remove()
        canvas.draw()
        self.figure.set_layout_engine("none")
        self.clock.set_text("")
        canvas.draw()
        background = canvas.copy_from_bbox(self.figure.bbox)
        for frame, step in enumerate(self.steps):
            self.clock.set_text(f"Step {step:,}")
            for line, steps, values in self.lines:
                line.set_data(steps[steps <= step], values[steps <= step])
            canvas.restore_region(background)
            passing = self._draw_scenes(frame)
            for artist in (*passing, *lasting, self.clock):
                self.figure.draw_artist(artist)
            for artist in passing:
                artist.remove()
            yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")

    def _draw_scenes(self, frame: int) -> list[Artist]:
        drawn = []
        for axes, reel in zip(self.maps, self.reels, strict=True):
            scene = reel.scenes[min(frame, len(reel.scenes) - 1)]
            drawn += draw_scene(axes, scene, self.colouring, self.highest)
            if reel.end is not None and reel.end <= self.steps[frame]:
                box = {"facecolor": "white", "linewidth": 0, "pad": 2}
                words = f"Ended at step {reel.end:,}"
                drawn.append(axes.text(0.02, 0.02, words, transform=axes.transAxes, bbox=box))
        return drawn


def _palette(colours: Sequence[str]) -> Image.Image:
    """One small palette for all frames: nothing flickers, and the file stays small."""
    land = COLOURS(np.linspace(0, 1, _LAND_SHADES + 1))[:, :3]
    greys = np.linspace((0, 0, 0), (1, 1, 1), 14)
    shades = max(1, min(_INK_SHADES, 220 // len(set(colours))))
    inks = [np.linspace(to_rgb(c), (1, 1, 1), shades, endpoint=False) for c in set(colours)]
    entries = np.vstack([greys, land, to_rgb(NO_DATA), *sorted(inks, key=np.ndarray.tobytes)])
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.round(255 * entries[:256]).astype(np.uint8).tobytes())
    return palette
