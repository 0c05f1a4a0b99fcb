"""Wolves, sheep and grass (after Wilensky 1997)."""

import numpy as np

import decisim as ds

DEATH = -10.0  # the reward for starving, or for being eaten


class Animal(ds.Kind):
    meal: int = ds.setting(1, "The energy in a meal")
    births: float = ds.setting(0.0, "Chance a step of bearing a child")

    def setup(self) -> None:
        self.state, self.actions, self.observations = {"energy": ds.Real()}, self.grid.directions, 9

    def start(self, state: ds.State, chance: ds.Chance) -> None:
        state.energy = chance.integer(1, 2 * self.meal)

    def legal(self, state: ds.State, action: int) -> bool:
        return bool(self.grid.can_move(state, action))

    def observe(self, state: ds.State) -> int:
        """The best move, or 8 if none leads to food."""
        best = self.best_action(state)
        return int(best if self.appeal(state, best) > 0 else 8)

    def rule(self, state: ds.State, chance: ds.Chance) -> int:
        return int(self.random_action(state, chance))

    def step(self, state: ds.State, action: int, chance: ds.Chance) -> ds.Outcome:
        self.grid.move(state, action)
        gain = self.meal * self.eat(state, chance)
        state.energy += gain - 1
        if state.energy < 0:
            return ds.finish(DEATH)
        if chance.flip(self.births):
            state.energy /= 2
            self.create(state)
        return float(gain)


class Sheep(Animal):
    """Grazes, and likes no cell with a wolf."""

    def appeal(self, state: ds.State, action: int) -> float:
        row, column = self.grid.destination(state, action)
        return float(self.is_ripe(row, column) - len(self.grid.at(row, column, Wolf)))

    def eat(self, state: ds.State, chance: ds.Chance) -> bool:
        if found := bool(self.is_ripe(state.row, state.column)):
            self.grass.set_level(state.row, state.column, 1)
        return found


class Wolf(Animal):
    """Eats one of the sheep in its cell."""

    def appeal(self, state: ds.State, action: int) -> float:
        row, column = self.grid.destination(state, action)
        return len(self.grid.at(row, column, Sheep)) > 0

    def eat(self, state: ds.State, chance: ds.Chance) -> bool:
        if prey := self.grid.near(state, 0, Sheep):
            self.remove(chance.one_of(prey), DEATH)
        return len(prey) > 0


class WolfSheep(ds.World):
    """Sheep graze, wolves eat sheep, and both breed and starve."""

    name = "wolf-sheep"
    turns = ds.Turns("sequential", by_kind=True)
    shown = ds.Presentation(mechanisms=["rule", "sheep=greedy", "wolf=greedy"])

    size: ds.Size = ds.setting((25, 25), "Columns and rows of the field")
    sheep: int = ds.setting(60, "Sheep at the start", ge=0)
    wolves: int = ds.setting(40, "Wolves at the start", ge=0)
    regrowth_time: int = ds.setting(20, "Steps until eaten grass is ready again", ge=1, le=10**6)
    sheep_births: float = ds.setting(0.2, "Chance that a sheep bears a lamb", ge=0, le=1)
    wolf_births: float = ds.setting(0.1, "Chance that a wolf bears a cub", ge=0, le=1)

    def setup(self) -> None:
        self.grid, self.ripe = ds.Grid(self.size), self.regrowth_time + 1  # a height of grass
        self.grass = ds.Layer(np.full((self.size.rows, self.size.columns), self.ripe), 1)
        self.kinds = [
            Sheep(agents=self.sheep, meal=5, births=self.sheep_births),
            Wolf(agents=self.wolves, meal=13, births=self.wolf_births),
        ]

    def is_ripe(self, row: int, column: int) -> bool:
        return self.grass.level(row, column) >= self.ripe

    @ds.event(at=0)
    def graze_half(self, chance: ds.Chance) -> None:
        for row in range(self.grid.rows):
            for column in range(self.grid.columns):
                if chance.flip(0.5):
                    self.grass.set_level(row, column, chance.integer(0, self.regrowth_time - 1))
