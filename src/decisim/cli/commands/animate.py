"""`decisim animate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from decisim.cli.options import Assignments, Name
from decisim.cli.watching import Mechanisms, Seed, Shifts


def command(
    name: Name,
    mechanisms: Mechanisms,
    out: Annotated[Path, Option(metavar="FILE.gif", help="The file to write.")],
    assignments: Assignments = None,
    shifts: Shifts = None,
    steps: Annotated[int, Option(help="Ticks of the world.")] = 300,
    seed: Seed = 0,
    every: Annotated[
        int | None, Option(metavar="N", help="Steps a frame; a hundredth of the run by default.")
    ] = None,
    fps: Annotated[float, Option(help="Frames a second.")] = 12,
    layer: Annotated[str | None, Option(help="The layer to draw; the first by default.")] = None,
    colour_by: Annotated[
        str | None, Option(metavar="NAME", help="Colour agents by kind, group or a state field.")
    ] = None,
) -> None:
    """Save a run as a GIF."""
    from decisim.catalog.names import as_model
    from decisim.catalog.text import read_assignments, read_shifts
    from decisim.exports.animation import animate

    model, shifted = as_model(name, read_assignments(assignments or ())), read_shifts(shifts or ())
    path = animate(
        model,
        mechanisms or [],
        out,
        steps=steps,
        seed=seed,
        shifts=shifted,
        every=every,
        fps=fps,
        layer=layer,
        colour_by=colour_by,
    )
    print(path)
