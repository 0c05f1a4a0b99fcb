"""Sugarscape (Epstein and Axtell 1996)."""

from pathlib import Path

import numpy as np

import decisim as ds

FARTHEST, DEATH = 6, -10.0
WAYS = {"N": (-1, 0), "E": (0, 1), "S": (1, 0), "W": (0, -1)}
MOVES = {"stay": (0, 0)} | {
    f"{way}{far}": (far * down, far * across)
    for far in range(1, FARTHEST + 1)
    for way, (down, across) in WAYS.items()
}
OFFSETS = np.array(list(MOVES.values()))


class Sugarscape(ds.World):
    """Foragers who differ in vision and metabolism compete for two hills of sugar."""

    name = "sugarscape"
    turns = ds.Turns("sequential")
    tracked = ("sugar", "vision", "metabolism")
    shown = ds.Presentation(
        series=["population", "gini", "mean_vision", "mean_metabolism"],
        wealth="sugar",
        mechanisms=["rule", "q-learning:shared=all", "random"],
        colour="sugar",
    )

    agents: int = 400
    map: Path | None = ds.setting(None, "A raster or CSV file of capacities; two hills if none")
    regrowth: float = ds.setting(1.0, "What a cell regains each step", ge=0, le=1e6)

    def setup(self) -> None:
        x, y = np.indices((50, 50))
        hills = 4 - np.minimum(np.hypot(x - 15, y - 35), np.hypot(x - 35, y - 15)) // 6
        self.terrain = ds.read_map(self.map) if self.map else hills.clip(0)
        self.cane = ds.Layer(self.terrain, self.regrowth)
        self.grid = ds.Grid(self.cane, capacity=1)
        traits = {"vision": ds.Integer(1, FARTHEST), "metabolism": ds.Integer(1, 4)}
        self.state = {"sugar": ds.Real(), **traits}
        self.actions, self.observations = list(MOVES), len(MOVES)

    def start(self, state: ds.State, chance: ds.Chance) -> None:
        state.vision, state.metabolism = chance.integer(1, FARTHEST), chance.integer(1, 4)
        state.sugar = chance.integer(5, 25)

    def target(self, state: ds.State, action: int) -> tuple[int, int]:
        return state.row + OFFSETS[action, 0], state.column + OFFSETS[action, 1]

    def legal(self, state: ds.State, action: int) -> bool:
        row, column = self.target(state, action)
        return action == 0 or (action <= 4 * state.vision and self.grid.is_empty(row, column))

    def appeal(self, state: ds.State, action: int) -> float:
        """The most sugar, and then the nearest."""
        row, column = self.target(state, action)
        return self.cane.level(row, column) - 1e-9 * ((action + 3) // 4)

    def observe(self, state: ds.State) -> int:
        return int(self.best_action(state))

    def rule(self, state: ds.State, chance: ds.Chance) -> int:
        return int(self.best_action(state, chance))

    def step(self, state: ds.State, action: int, chance: ds.Chance) -> ds.Outcome:
        row, column = self.target(state, action)
        self.grid.move_to(state, row, column)
        harvest = self.cane.take(row, column, np.inf)
        state.sugar += harvest - state.metabolism
        return ds.finish(harvest + DEATH) if state.sugar <= 0 else harvest

    @ds.measure
    def gini(self) -> float:
        return ds.gini(self.everyone().sugar)
