"""`animate`: a run on a map as a GIF."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from decisim.batch.job import Job
from decisim.batch.run import as_compositions
from decisim.catalog.composition import CompositionLike
from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.errors import InputError, unknown
from decisim.exports.replay import Shifts, checked_job, replay
from decisim.files import write_bytes
from decisim.views.gif import Reel, gif
from decisim.views.scene import highest_level, scene_of

MAX_FRAMES = 501
MAX_MECHANISMS = 4
_FRAMES = 100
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
    overwrite: bool = False,
    **parameters: Any,
) -> Path:
    """Save a GIF of up to four mechanisms side by side on one seed, above their populations.

    It shows run 0 of `ds.run` with the same arguments.

    Args:
        model: A world with a map, or its name.
        mechanisms: One to four mechanisms or mixed populations.
        path: The GIF file to write.
        steps: Ticks of the world.
        seed: The seed of the run.
        shifts: Changes of parameters, by the step after which they apply.
        every: Steps in a frame; a hundredth of the run by default.
        fps: Frames a second.
        layer: The layer to draw; the first by default.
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
    stops, layers = _stops(steps, every), list(chosen.prepare(seed).layers())
    if layer is not None and layer not in layers:
        raise unknown("layer", layer, layers)
    layer = layer or layers[0]
    write_bytes(path, gif([_reel(job, stops, layer) for job in jobs], stops, layer, fps))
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


def _reel(job: Job, stops: list[int], layer: str) -> Reel:
    scenes, highest = [], 0.0
    for simulation in replay(job, stops):
        scenes.append(scene_of(simulation, layer))
        highest = max(highest, highest_level(simulation, layer))
    population = simulation.history.series()["population"]
    return Reel(job.composition.label, job.composition.names(), scenes, highest, population)
