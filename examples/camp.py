"""Foragers put a share of their luck into a common store. Does that see them through a drought?

Plants grow with the rain in `climate.csv`, which is synthetic. A step is a month.

    python examples/camp.py
    decisim run examples/camp.py:Camp -m rule -m uct:width=50 -m q-learning --steps 120
"""

from pathlib import Path

import numpy as np

import decisim as ds

CLIMATE = Path(__file__).with_name("climate.csv")
SIDE = 12


class Camp(ds.World):
    """Each forager moves and searches. At the end of the month the camp feeds the hungriest."""

    turns = ds.Turns("sequential")
    tracked = ("fat",)
    indicators = ("store",)

    agents = 30
    sharing: float = ds.setting(0.5, "The share of a find that goes to the store", ge=0, le=1)
    luck: float = ds.setting(0.4, "The chance that a search finds what a cell holds", ge=0, le=1)
    growth: float = ds.setting(0.006, "Food that a cell gains from a millimetre of rain", ge=0)
    spoilage: float = ds.setting(0.05, "The share of the store that is lost a month", ge=0, le=1)
    max_fat: float = ds.setting(6.0, "The months of food that a body can hold", ge=1)

    def setup(self):
        rain = ds.Series(CLIMATE, column="rain_mm", repeat=True)
        self.plants = ds.Layer(np.full((SIDE, SIDE), 8.0), regrowth=rain * self.growth)
        self.grid = ds.Grid(self.plants)
        self.state, self.actions = {"fat": ds.Real()}, self.grid.moves
        self.observations = len(self.grid.moves)
        self.store = 0.0

    def start(self, state, chance):
        state.fat = self.max_fat

    def legal(self, state, action):
        return self.grid.can_move(state, action)

    def appeal(self, state, action):
        row, column = self.grid.destination(state, action)
        return self.plants.level(row, column)

    def observe(self, state):
        return self.best_action(state)

    def rule(self, state, chance):
        return self.best_action(state, chance)

    def step(self, state, action, chance):
        self.grid.move(state, action)
        found = self.plants.take(state.row, state.column, 8) if chance.flip(self.luck) else 0.0
        self.store += self.sharing * found
        state.fat = min(state.fat + (1 - self.sharing) * found, self.max_fat) - 1
        return ds.finish(-20) if state.fat < 0 else (1 - self.sharing) * found

    def aggregate(self, actions, chance):
        """Those who could not last another month are fed, the least needy first."""
        self.store *= 1 - self.spoilage
        for forager in sorted(self.everyone(), key=lambda forager: -forager.fat):
            gift = 1 - forager.fat
            if 0 < gift <= self.store:
                self.store -= gift
                forager.fat = 1
                self.reward(forager, gift)


def survivors(**parameters):
    """The mean population on the eve of the drought, and three years after it."""
    series = ds.run(Camp, "rule", steps=120, runs=20, **parameters).series
    return [series.filter(step=month)["population"].mean() for month in (60, 120)]


if __name__ == "__main__":
    print("Survivors of 30, before and after the drought")
    print("sharing     rich land     poor land")
    for sharing in (0, 0.1, 0.25, 0.5, 1):
        counts = survivors(sharing=sharing) + survivors(sharing=sharing, growth=0.004)
        print("{:7.2f} {:6.0f} to {:3.0f} {:6.0f} to {:3.0f}".format(sharing, *counts))
    print("Sharing insures against bad luck. On poor land it also spreads the famine to all.")
    result = ds.run(Camp, ["rule", "random", "uct:width=50", "q-learning"], steps=120, runs=5)
    print(result.summary("final_population"))
