"""`animate`: a run as a GIF."""

import itertools
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.batch.run import as_compositions
from decisim.catalog.composition import CompositionLike
from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.core import needs
from decisim.core.presentation import Presentation
from decisim.errors import InputError, unknown
from decisim.exports.replay import Shifts, checked_job, replay
from decisim.files import write_bytes
from decisim.simulation.simulation import Simulation
from decisim.views.colouring import Colouring
from decisim.views.gif import Reel, gif
from decisim.views.live import Watcher, colours_of, layers_of
from decisim.views.scene import scene_of
from decisim.views.style import group_styles

MAX_FRAMES = 501
MAX_MECHANISMS = 4
_FRAMES, _MOST_CHARTS = 100, 3
_FASTEST = 50  # frames a second; browsers slow a faster GIF down


@takes_parameters
def animate(
    model: ModelLike,
    mechanisms: CompositionLike | Sequence[CompositionLike],
    path: str | os.PathLike[str],
    /,
    *,
    steps: int = 300,
    seed: int = 0,
    shifts: Shifts | None = None,
    every: int | None = None,
    fps: float = 12,
    layer: str | None = None,
    colour_by: str | None = None,
    overwrite: bool = False,
    **parameters: Any,
) -> Path:
    """Save a GIF of up to four mechanisms side by side on one seed, above their main series.

    It shows run 0 of `ds.run` with the same arguments.

    Args:
        model: A world with a map or a space, or its name.
        mechanisms: One to four mechanisms or mixed populations.
        path: The GIF file to write.
        steps: Ticks of the world.
        seed: The seed of the run.
        shifts: Changes of parameters, by the step after which they apply.
        every: Steps in a frame; a hundredth of the run by default.
        fps: Frames a second.
        layer: The layer to draw; the first by default.
        colour_by: "kind", "group" or a state field; by default as the model declares.
        overwrite: Whether to replace a file that is already there.
        **parameters: Parameters of the model.
    """
    path, chosen, compositions = (
        Path(path).expanduser(),
        as_model(model, parameters),
        as_compositions(mechanisms),
    )
    if path.suffix.lower() != ".gif" or path.is_dir():
        raise InputError(f"{path} is not the name of a GIF file. Give one such as run.gif.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or remove it first.")
    if len(compositions) > MAX_MECHANISMS:
        raise InputError(f"An animation has room for {MAX_MECHANISMS} mechanisms. Give fewer.")
    if not 0.1 <= fps <= _FASTEST:
        raise InputError(f"fps must be from 0.1 to {_FASTEST}, not {fps}.")
    jobs = [checked_job(chosen, composition, steps, seed, shifts) for composition in compositions]
    stops = _stops(steps, every)
    replays = [replay(job, stops) for job in jobs]
    starts = [next(each) for each in replays]
    layers, colours = layers_of(starts[0]), colours_of(starts)
    if layer is not None and not layers:
        raise InputError(f"{chosen.name} has no layer to draw.")
    for what, name, known in (("layer", layer, layers), ("colouring", colour_by, colours)):
        if name is not None and name not in known:
            raise unknown(what, name, known)
    layer = layer or next(iter(layers), "")
    groups = group_styles({each.composition.label: each.composition.names() for each in starts})
    kinds = list(needs.kinds_of(starts[0].model))
    colouring = Colouring.of(colour_by or colours[0], Presentation.of(type(chosen)), kinds, groups)
    reels = [
        _reel(itertools.chain([start], rest), layer, colouring)
        for start, rest in zip(starts, replays, strict=True)
    ]
    last = max(each.step for each in starts)
    stops = [*(step for step in stops if step < last), last]
    write_bytes(path, gif(reels, stops, layer, colouring, fps))
    return path


def _stops(steps: int, every: int | None) -> list[int]:
    if every is None:
        every = max(1, math.ceil(steps / _FRAMES))
    if not (isinstance(every, int) and every >= 1):
        raise InputError(f"every must be a whole number of steps, 1 or more, not {every}.")
    if (frames := math.ceil(steps / every) + 1) > MAX_FRAMES:
        raise InputError(
            f"That makes {frames:,} frames, over the limit of {MAX_FRAMES}. Raise every to "
            f"{math.ceil(steps / (MAX_FRAMES - 1)):,} or more."
        )
    return [*range(0, steps, every), steps]


def _reel(run: Iterable[Simulation], layer: str, colouring: Colouring) -> Reel:
    scenes, highest, watcher = [], 0.0, Watcher()
    for simulation in run:
        scenes.append(scene_of(watcher.subject(simulation, layer), colouring))
        if layer:
            highest = max(highest, simulation.model.layers()[layer].highest_level())
    end = simulation.step if simulation.has_ended else None
    return Reel(simulation.composition.label, scenes, highest, _curves(simulation), end)


def _curves(simulation: Simulation) -> dict[str, NDArray[np.float64]]:
    """The model's main series. A population is shown kind by kind."""
    series, model = simulation.history.series(), simulation.model
    main = next((n for n in Presentation.of(type(model)).series if n in series), "population")
    kinds, groups = needs.kinds_of(model), {s.name: s.groups for s in simulation.selections}
    if main != "population" or not 1 < len(kinds) <= _MOST_CHARTS:
        return {main: series[main]}
    return {f"{main}.{kind}": simulation.history.series(groups[kind])[main] for kind in kinds}
