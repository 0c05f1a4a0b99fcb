"""`export_maps`: the final landscape and the visit counts, for a GIS."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from decisim.catalog.composition import CompositionLike, as_composition
from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.errors import InputError
from decisim.exports.replay import Shifts, checked_job, replay
from decisim.maps.grid import Map
from decisim.maps.write import check_destination, write_map
from decisim.views.area import GRID, area_of

VISITS = "visits"


@takes_parameters
def export_maps(
    model: ModelLike,
    mechanism: CompositionLike,
    folder: str | os.PathLike[str],
    /,
    *,
    steps: int = 1000,
    seed: int = 0,
    shifts: Shifts | None = None,
    overwrite: bool = False,
    **parameters: Any,
) -> list[Path]:
    """Run once, and write each layer's final levels and `visits.tif` as GeoTIFFs in `folder`.

    They have the CRS and the transform of the model's map file. A visit is one agent in a cell
    at one of the steps 0 to `steps`.

    Args:
        model: A world on a map or a grid.
        mechanism: One mechanism or mixed population.
        folder: Where to write the files.
        steps: The length of the run.
        seed: The seed, as for `ds.run`.
        shifts: Parameters to change once that many steps have been made.
        overwrite: Replace rasters that are already there.
        **parameters: Values for parameters of the model.
    """
    job = checked_job(as_model(model, parameters), as_composition(mechanism), steps, seed, shifts)
    prepared = job.composition.applied_to(job.model).prepare(job.seed)
    layers, area = prepared.layers(), area_of(prepared)
    if area and area.space != GRID:
        raise InputError(f"{prepared.name} has a {area.space}, and rasters need a grid.")
    if VISITS in layers:
        raise InputError(f"The layer `{VISITS}` has the name of the visit counts. Rename it.")
    folder = Path(folder).expanduser()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the maps.")
    paths = {name: folder / f"{name}.tif" for name in (*layers, VISITS)}
    for path in paths.values():
        check_destination(path, overwrite)

    (simulation,) = replay(job, [steps], count_visits=True)
    grids, visits = simulation.layers(), simulation.visits()
    alike = (levels for levels in grids.values() if levels.shape == visits.shape)
    impassable = np.isnan(next(alike, visits)) & (visits == 0)
    grids[VISITS] = np.where(impassable, np.nan, visits)
    terrain = getattr(simulation.model, "terrain", None)
    for name, values in grids.items():
        placed = isinstance(terrain, Map) and terrain.values.shape == values.shape
        place = (terrain.crs, terrain.transform) if terrain is not None and placed else ()
        write_map(Map(values, *place), paths[name], overwrite=overwrite)
    return list(paths.values())
