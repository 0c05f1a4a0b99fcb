"""`Area`: the space that a picture of a world shows."""

from typing import Any, NamedTuple

from decisim.core import needs
from decisim.core.model import Model
from decisim.spaces.grid import Grid
from decisim.spaces.network import Network
from decisim.spaces.plane import Plane

GRID, PLANE, NETWORK = "grid", "plane", "network"


class Window(NamedTuple):
    """A rectangle in a picture's coordinates, in which y runs downwards."""

    left: float
    right: float
    top: float
    bottom: float

    @property
    def side(self) -> float:
        """The longer one."""
        return max(self.right - self.left, self.bottom - self.top)


class Area(NamedTuple):
    """A grid's cell (row, column) is centred on x = column, y = row."""

    space: str
    width: float = 1.0
    height: float = 1.0

    @property
    def whole(self) -> Window:
        start = -0.5 if self.space == GRID else 0.0
        return Window(start, start + self.width, start, start + self.height)


def area_of(model: Model) -> Area | None:
    """Of a prepared world: its grid, plane or map, or else its network."""
    for space in needs.spaces_of(model):
        if isinstance(space, Grid):
            return Area(GRID, space.columns, space.rows)
        if isinstance(space, Plane):
            return Area(PLANE, space.width, space.height)
    if needs.is_world_on_map(model):
        layer = next(iter(model.layers().values()))
        return Area(GRID, layer.columns, layer.rows)
    is_linked = any(isinstance(space, Network) for space in needs.spaces_of(model))
    return Area(NETWORK) if is_linked else None


def links_of(model: Model) -> dict[str, Any]:
    """The present links of a running world's first network."""
    return next(each for each in needs.spaces_of(model) if isinstance(each, Network)).links()
