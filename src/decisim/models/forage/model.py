"""The foraging world."""

from typing import ClassVar

import numpy as np

from decisim.core.chance import Chance
from decisim.core.fields import Integer, Real
from decisim.core.layer import Layer
from decisim.core.outcome import Outcome, finish
from decisim.core.presentation import Presentation
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.models.forage import senses
from decisim.models.forage.landscape import Landscape
from decisim.native import State

MOVES = ("stay", "NW", "N", "NE", "W", "E", "SW", "S", "SE")
DOWN = np.array([0, -1, -1, -1, 0, 0, 1, 1, 1])
ACROSS = np.array([0, -1, 0, 1, -1, 1, -1, 0, 1])
MEALS_THAT_DEATH_COSTS = 50  # to a planner
# A fractional consumption leaves rounding errors in the stock, which must not decide a life.
_ROUNDING = 1e-9


class Forage(Landscape):
    """Foragers move, harvest, eat, bear children and starve on a map that regrows."""

    name = "forage"
    tracked: ClassVar[tuple[str, ...]] = ("stock",)
    _presentation: ClassVar[Presentation] = Presentation(
        headline={"carrying_capacity": "higher", "mean_stock": "higher"},
        minor=("reward", "mean_stock"),
        wealth="stock",
        mechanisms=("random", "greedy", "lazy"),
    )

    consumption: float = setting(3.0, "What an agent eats each step (λ)", gt=0, le=1e9)
    regrowth: float = setting(1.0, "What a cell regains each step", ge=0, le=1e6)
    reproduction: bool = setting(True, "Whether agents bear children")
    birth_threshold: float | None = setting(None, "Stock that brings a birth; 20λ if none", gt=0)
    endowment: float | None = setting(
        None, "Stock at the start and after a birth; 5λ if none", ge=0
    )
    death_penalty: float | None = setting(None, "Reward lost at death; 10λ if none", ge=0)
    thinking_cost: float = setting(0.0, "Stock that each simulation costs a planner", ge=0)
    discount: float = 0.5

    def setup(self) -> None:
        self.food = Layer(self.load_map().values, self.regrowth)
        self.start_cells = self.find_start_cells(self.food)
        self.state = {
            "row": Integer(0, self.food.rows - 1),
            "column": Integer(0, self.food.columns - 1),
            "stock": Real(),
        }
        self.actions = MOVES
        self.observations = senses.OBSERVATIONS
        self.plan_discount = 1.0
        self.drawn_harvest = self.harvested_level = 0.0  # of the last step, for `imagine`
        self.first_stock = self._or_meals(self.endowment, 5)
        self.birth_stock = self._or_meals(self.birth_threshold, 20)
        self.death_loss = self._or_meals(self.death_penalty, 10)
        if self.reproduction and 2 * self.first_stock > self.birth_stock:
            raise InputError(
                f"forage: a birth at a stock of {self.birth_stock:g} cannot leave parent and child "
                f"{self.first_stock:g} each. Raise birth_threshold or lower endowment."
            )

    def _or_meals(self, given: float | None, meals: int) -> float:
        return meals * self.consumption if given is None else given

    def start(self, state: State, chance: Chance) -> None:
        cell = self.start_cells[chance.integer(0, len(self.start_cells) - 1)]
        state.row, state.column = divmod(cell, self.food.columns)
        state.stock = self.first_stock

    def destination(self, state: State, action: int) -> tuple[int, int]:
        return state.row + DOWN[action], state.column + ACROSS[action]

    def legal(self, state: State, action: int) -> bool:
        row, column = self.destination(state, action)
        return self.food.passable(row, column)

    def appeal(self, state: State, action: int) -> float:
        row, column = self.destination(state, action)
        return self.food.level(row, column)

    def observe(self, state: State) -> int:
        return senses.glance(self, state)

    def step(self, state: State, action: int, chance: Chance) -> Outcome:
        row, column = self.destination(state, action)
        level = self.food.level(row, column)
        harvest = chance.integer(min(1, int(level)), int(level))
        self.food.set_level(row, column, level - harvest)
        self.drawn_harvest, self.harvested_level = harvest, level
        state.row, state.column = row, column
        state.stock += harvest - self.consumption
        if state.stock < -_ROUNDING:
            return finish(harvest - self.death_loss)
        return harvest

    def imagine(self, state: State, action: int, chance: Chance) -> Outcome:
        """A planner maximises the stock it expects to gain, and dreads death.

        Counting the mean harvest in place of the drawn one takes noise out of the search. Whatever
        a subclass adds to the reward of `step` counts too.
        """
        self.drawn_harvest = self.harvested_level = 0.0
        outcome = self.step(state, action, chance)
        if outcome.imag:
            added = outcome.real - (self.drawn_harvest - self.death_loss)
            return finish(added - MEALS_THAT_DEATH_COSTS * self.consumption)
        luck = self.drawn_harvest - expected_harvest(self.harvested_level)
        return outcome.real - luck - self.consumption

    def fertile(self, state: State) -> bool:
        return self.reproduction and state.stock >= self.birth_stock - _ROUNDING

    def bear(self, parent: State, child: State, chance: Chance) -> None:
        parent.stock = child.stock = self.first_stock

    def pay(self, state: State, simulations: int) -> None:
        state.stock -= self.thinking_cost * simulations


def expected_harvest(level: float) -> float:
    """The mean of a uniform draw from 1 to the whole units in a cell."""
    units = int(level)
    return (units + min(1, units)) / 2
