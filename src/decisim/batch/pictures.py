"""What a run stores of its agents, layers and space, from which a report draws its pictures."""

from collections.abc import Iterator

import numpy as np

from decisim.core import needs
from decisim.simulation.simulation import Simulation
from decisim.storage.tables import Columns, length
from decisim.views.area import NETWORK, area_of, links_of

# Run 0 keeps its final map, agents and links, unless they have more rows than this.
PICTURE_ROWS = 250_000


def snapshots(
    simulation: Simulation, agents: bool, maps: bool, is_pictured: bool
) -> Iterator[tuple[str, Columns]]:
    """The rows of each table at this step: those asked for, and those that a picture needs."""
    model, step = simulation.model, simulation.step
    is_few = simulation.population <= PICTURE_ROWS
    if agents or (is_pictured and is_few):
        yield "agents", _at(step, simulation.agent_columns())
    is_small = is_pictured and all(len(x.cells) <= PICTURE_ROWS for x in model.layers().values())
    if maps or (is_small and needs.MAP.met_by(model)):
        yield "maps", _at(step, _cells(simulation))
    if is_pictured and needs.agents_meet(model):
        area, links = area_of(model), 0
        if area and area.space == NETWORK and is_few:
            found = links_of(model)
            if 0 < (links := length(found)) <= PICTURE_ROWS:
                yield "links", _at(step, found)
        space, width, height = area or ("", 0, 0)
        facts = {"space": space, "width": float(width), "height": float(height), "links": links}
        facts |= {"agents": simulation.population, "kinds": ",".join(needs.kinds_of(model))}
        yield "spaces", _at(step, {name: np.array([value]) for name, value in facts.items()})


def _at(step: int, columns: Columns) -> Columns:
    return {"step": np.full(length(columns), step), **columns}


def _cells(simulation: Simulation) -> Columns:
    layers = simulation.layers()
    rows, columns = np.indices(next(iter(layers.values())).shape, dtype=np.int32).reshape(2, -1)
    return {"row": rows, "column": columns} | {name: each.ravel() for name, each in layers.items()}
