"""The parameters that give a world its map and its starting places."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from decisim.core.layer import Layer
from decisim.core.settings import setting
from decisim.core.world import World
from decisim.errors import InputError
from decisim.maps import generate
from decisim.maps.grid import MAX_CAPACITY, Map, read_pair
from decisim.maps.read import read_map
from decisim.native import python_only


def _pair(form: str) -> BeforeValidator:
    return BeforeValidator(lambda value: None if value is None else read_pair(value, form))


def _only_files(value: Any) -> Any:
    if isinstance(value, Map | np.ndarray | list):  # Results could not say which map it was.
        raise ValueError("save it with ds.write_map(map, 'name.tif'), and give that name")
    return value


class Landscape(World):
    """A world on a map, read from a file or generated. Subclass it to get these parameters.

    In `setup`, `ds.Layer(self.load_map(), regrowth)` makes the map a resource, and
    `self.find_start_cells(layer)` lists the cells where founders may start.
    """

    map: Annotated[Path | None, BeforeValidator(_only_files)] = setting(
        None, "A raster or CSV file of capacities; generated if none"
    )
    map_band: int | None = setting(None, "The band to read, if the raster has several", ge=1)
    size: Annotated[tuple[int, int], _pair(generate.SIZE_FORM)] = setting(
        generate.SIZE, "Columns and rows of a generated map"
    )
    autocorrelation: float = setting(
        generate.AUTOCORRELATION,
        "Patch size of a generated map, in cells",
        gt=0,
        le=generate.MAX_AUTOCORRELATION,
    )
    map_max: int | None = setting(
        None,
        "The fullest cell: 10 in a generated map; a file is rescaled to it",
        ge=1,
        le=MAX_CAPACITY,
    )
    map_seed: int | None = setting(None, "One generated map for all runs; a map each if none", ge=0)
    start_cell: Annotated[tuple[int, int] | None, _pair("COLUMN,ROW, such as 3,40")] = setting(
        None, "Column and row where all founders start; random cells if none", alias="start"
    )

    @python_only
    def load_map(self) -> Map:
        """This run's map. It is also kept as `self.terrain`, which places exports on Earth."""
        if self.map is not None:
            self._refuse_unused("a generated map", "size", "autocorrelation", "map_seed")
            self.terrain = read_map(self.map, self.map_max, band=self.map_band)
        else:
            self._refuse_unused("a map file", "map_band")
            self._reads_seed = self.map_seed is None
            self.terrain = generate.generate_map(
                self.size,
                autocorrelation=self.autocorrelation,
                map_max=self.map_max or generate.MAP_MAX,
                seed=self._seed if self.map_seed is None else self.map_seed,
            )
        return self.terrain

    @python_only
    def readable(self, columns: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """`x` and `y` in the map's CRS, if it has one; `map_x` and `map_y` if those are taken.

        Args:
            columns: The values of each state field.
        """
        terrain = getattr(self, "terrain", None)
        placed = isinstance(terrain, Map) and terrain.crs and terrain.transform
        if terrain is None or not (placed and {"row", "column"} <= columns.keys()):
            return {}
        names = ("map_x", "map_y") if {"x", "y"} & columns.keys() else ("x", "y")
        return dict(zip(names, terrain.coordinates(columns["row"], columns["column"]), strict=True))

    @python_only
    def _refuse_unused(self, purpose: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) != self._defaults[name].default:
                raise InputError(
                    f"{self.name}: `{name}` applies only to {purpose}, so with map={self.map} it "
                    f"would have no effect. Leave `{name}` out, or change `map`."
                )

    @python_only
    def find_start_cells(self, layer: Layer) -> NDArray[np.intp]:
        """The cells where a founder may start, numbered row by row.

        Args:
            layer: The layer whose passable cells count.
        """
        passable = ~np.isnan(layer.capacities())
        if self.start_cell is None:
            return np.flatnonzero(passable)
        column, row = self.start_cell
        if not (0 <= column < layer.columns and 0 <= row < layer.rows):
            raise InputError(
                f"start={column},{row} is outside the map. Give a column from 0 to "
                f"{layer.columns - 1} and a row from 0 to {layer.rows - 1}."
            )
        if not passable[row, column]:
            raise InputError(f"start={column},{row} is a cell with no data. Choose another.")
        return np.array([row * layer.columns + column])
