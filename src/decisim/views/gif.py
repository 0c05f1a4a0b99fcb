"""Draws recorded scenes as the frames of a GIF."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.image import AxesImage
from numpy.typing import NDArray
from PIL import Image

from decisim.analysis.names import spoken
from decisim.views.canvas import Picture, house_style, plain_numbers, wrapped
from decisim.views.landscapes import COLOURS, agent_marks, draw_land
from decisim.views.scene import Scene
from decisim.views.style import NO_DATA, Style, group_styles, styles, swatches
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
    groups: list[str]
    scenes: list[Scene]
    highest: float  # the level that gets the darkest colour
    population: NDArray[np.float64]  # at every step


def gif(reels: Sequence[Reel], steps: Sequence[int], layer: str, fps: float) -> bytes:
    with house_style():
        stage = _Stage(reels, steps, layer)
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

    def __init__(self, reels: Sequence[Reel], steps: Sequence[int], layer: str) -> None:
        self.reels, self.steps = reels, steps
        rows, columns = reels[0].scenes[0].shape
        cell = min((_WIDTH - 1.3) / len(reels) / columns, _TALLEST_MAP / rows)
        size = max(5.0, len(reels) * columns * cell + 1.3), rows * cell + _CURVE_HEIGHT + 1.0
        self.figure = Picture(size, _DOTS_AN_INCH, layout="constrained", facecolor="white")
        heights = [max(rows * cell, 0.3) + 0.15, _CURVE_HEIGHT]
        grid = self.figure.add_gridspec(2, height_ratios=np.add(heights, 0.4))
        above, below = (self.figure.add_subfigure(grid[row]) for row in range(2))
        maps = list(above.subplots(1, len(reels), squeeze=False).flat)
        look = styles(reel.label for reel in reels)
        dots = group_styles({reel.label: reel.groups for reel in reels})
        self.colours = [*(s.colour for s in look.values()), *(s.fill() for s in dots.values())]

        highest = max(reel.highest for reel in reels)
        self.lands, self.crowds = [], []
        for axes, reel in zip(maps, reels, strict=True):
            self.lands.append(_draw_scene(axes, reel.scenes[0], highest))
            marks = [agent_marks(dots[group], 72 * cell) for group in reel.groups]
            self.crowds.append([axes.plot([], [], **each)[0] for each in marks])
            axes.set_title(wrapped(reel.label, 90 // len(reels)), fontsize=10)
        bar = above.colorbar(self.lands[0], ax=maps, label=spoken(layer), shrink=0.8, pad=0.015)
        bar.outline.set_visible(False)
        self._draw_chart(below.subplots(), look)
        if any(len(reel.groups) > 1 for reel in reels):
            self.figure.key(swatches(dots), lines=False)

    def _draw_chart(self, axes: Axes, look: dict[str, Style]) -> None:
        self.lines = [axes.plot([], [], **s.line(), label=name)[0] for name, s in look.items()]
        self.drawn = [extreme_steps(reel.population, _CURVE_INTERVALS) for reel in self.reels]
        most = max(reel.population.max() for reel in self.reels)
        axes.set(xlim=(0, max(self.steps[-1], 1)), ylim=(0, 1.06 * most), ylabel="Population")
        axes.xaxis.set_major_formatter(plain_numbers())
        axes.grid(axis="y")
        axes.set_xlabel("Step")
        names = [wrapped(name, 24) for name in look]
        axes.legend(self.lines, names, loc="center left", bbox_to_anchor=(1, 0.5))
        self.clock = axes.text(0.01, 0.97, "", transform=axes.transAxes, va="top")

    def frames(self) -> Iterator[Image.Image]:
        dots = [crowd for crowds in self.crowds for crowd in crowds]
        moving: list[Artist] = [*self.lands, *dots, *self.lines, self.clock]
        canvas: Any = FigureCanvasAgg(self.figure)
        for artist in moving:
            artist.set_animated(True)
        canvas.draw()
        background = canvas.copy_from_bbox(self.figure.bbox)
        for frame, step in enumerate(self.steps):
            self._show(frame, step)
            canvas.restore_region(background)
            for artist in moving:
                self.figure.draw_artist(artist)
            pixels = canvas.buffer_rgba()
            yield Image.fromarray(np.asarray(pixels)).convert("RGB")

    def _show(self, frame: int, step: int) -> None:
        self.clock.set_text(f"Step {step:,}")
        parts = zip(self.reels, self.lands, self.crowds, self.lines, self.drawn, strict=True)
        for reel, land, crowds, line, drawn in parts:
            past = drawn[drawn <= step]
            land.set_data(reel.scenes[frame].levels)
            line.set_data(past, reel.population[past])
            for crowd, places in zip(crowds, reel.scenes[frame].places, strict=True):
                crowd.set_data(places.T)


def _draw_scene(axes: Axes, scene: Scene, highest: float) -> AxesImage:
    image = draw_land(axes, scene.levels, highest)
    down, across = np.multiply(scene.levels.shape, scene.stride) - 0.5
    image.set_extent((-0.5, across, down, -0.5))
    axes.set(xlim=(-0.5, scene.shape[1] - 0.5), ylim=(scene.shape[0] - 0.5, -0.5))
    return image


def _palette(colours: Sequence[str]) -> Image.Image:
    """One small palette for all frames: nothing flickers, and the file stays small."""
    land = COLOURS(np.linspace(0, 1, _LAND_SHADES + 1))[:, :3]
    greys = np.linspace((0, 0, 0), (1, 1, 1), 12)
    inks = [np.linspace(to_rgb(c), (1, 1, 1), _INK_SHADES, endpoint=False) for c in set(colours)]
    entries = np.vstack([greys, land, to_rgb(NO_DATA), *sorted(inks, key=np.ndarray.tobytes)])
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.round(255 * entries[:256]).astype(np.uint8).tobytes())
    return palette
