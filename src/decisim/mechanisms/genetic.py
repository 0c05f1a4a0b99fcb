"""`genetic`: Arifovic's social learning, in which firms copy, mix and vary each other's plans."""

from typing import Any

import numpy as np

from decisim.core import needs
from decisim.core.chance import Chance
from decisim.core.market import offers
from decisim.core.mechanism import NO_PARENT, Mechanism, Task
from decisim.core.model import Model
from decisim.core.settings import setting
from decisim.core.spread import as_spread
from decisim.errors import InputError
from decisim.native import State, records, resized

QUANTITIES = needs.Need("actions that are a ds.Interval", lambda model: model.real_actions)
PROFIT = offers("profit", "says what a quantity earns at the last price")


class Genetic(Mechanism):
    """Each firm's quantity is a string of bits, bred each step from those that earned most.

    Equation 4: the string, read as a binary number, is scaled to the range of actions.
    """

    name = "genetic"
    needs = (QUANTITIES, PROFIT)
    _state_keys = {"strings": "strings"}

    bits: int = setting(30, "Length of a string", ge=2, le=52)
    crossover: float = setting(0.6, "Chance that two parents swap their last bits", ge=0, le=1)
    bit_flip: float = setting(0.033, "Chance that each bit of an offspring mutates", ge=0, le=1)
    election: bool = setting(True, "Whether offspring must beat their parents at the last price")

    def __init__(self, **values: Any) -> None:
        drawn = [key for key, value in values.items() if as_spread(value)]
        if "bits" in drawn:
            raise InputError("genetic: firms exchange strings, so all need the same `bits`.")
        if values.get("mutation") and not drawn:
            raise InputError("genetic: the chance that a bit mutates is `bit_flip`.")
        super().__init__(**values)

    def setup(self, task: Task) -> None:
        self.all_ones = 2**self.bits - 1
        self.strings = np.zeros(0, dtype=np.int64)
        # The firms that traded in this tick, each with its own settings.
        self.traders = records(0, agent=int, string=int, crossover=float, bit_flip=float)
        self.fitness = np.zeros(0)
        self.count = 0

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        self.strings = resized(self.strings, agents)
        self.traders = resized(self.traders, agents)
        self.fitness = resized(self.fitness, agents)

    def welcome(self, model: Model, agent: int, parent: int, chance: Chance) -> None:
        founder = parent == NO_PARENT
        self.strings[agent] = chance.integer(0, self.all_ones) if founder else self.strings[parent]

    def quantity(self, model: Any, string: int) -> float:
        span = model.highest - model.lowest
        return float(min(model.lowest + span * (string / self.all_ones), model.highest))

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        return self.quantity(model, self.strings[agent])

    def learn(
        self,
        model: Model,
        agent: int,
        state: State,
        reward: float,
        finished: bool,
        cut_short: bool,
        chance: Chance,
    ) -> None:
        if not finished:
            trader = self.traders[self.count]
            trader.agent, trader.string = agent, self.strings[agent]
            trader.crossover, trader.bit_flip = self.crossover, self.bit_flip
            self.fitness[self.count] = reward
            self.count += 1

    def reflect(self, model: Model, chance: Chance) -> None:
        """Firms traded in a random order, so neighbours in that order are random pairs."""
        self._build_wheel()
        for first in range(0, self.count, 2):
            one, other = self.traders[first], self.traders[min(first + 1, self.count - 1)]
            mother, father = self._spin(chance), self._spin(chance)
            swapped = 0
            if chance.flip(one.crossover):
                swapped = (mother ^ father) & ((1 << chance.integer(1, self.bits - 1)) - 1)
            daughter = self._mutated(mother ^ swapped, one.bit_flip, chance)
            son = self._mutated(father ^ swapped, other.bit_flip, chance)
            if self.election:
                daughter, son = self._best_two(model, (mother, father, daughter, son))
            self.strings[other.agent] = son
            self.strings[one.agent] = daughter
        self.count = 0

    def _build_wheel(self) -> None:
        """Turn profits into running totals. If some are losses, the worst counts as 0."""
        floor, total = 0.0, 0.0
        for place in range(self.count):
            floor = min(floor, self.fitness[place])
        for place in range(self.count):
            total += self.fitness[place] - floor
            self.fitness[place] = total

    def _spin(self, chance: Chance) -> int:
        """A string, drawn in proportion to its profit."""
        last = self.count - 1
        if self.fitness[last] == 0:
            return int(self.traders[chance.integer(0, last)].string)
        drawn = chance.uniform(0.0, self.fitness[last])
        return int(self.traders[np.searchsorted(self.fitness[:last], drawn, side="right")].string)

    def _mutated(self, string: int, bit_flip: float, chance: Chance) -> int:
        for bit in range(self.bits):
            string ^= int(chance.uniform() < bit_flip) << bit
        return string

    def _best_two(self, model: Any, family: tuple[int, int, int, int]) -> tuple[int, int]:
        """Those that would have earned most at the last price. Ties go to the earlier."""
        best = second = (-np.inf, family[0])
        for string in family:
            profit = float(model.profit(self.quantity(model, string)))
            if profit > best[0]:
                best, second = (profit, string), best
            elif profit > second[0]:
                second = (profit, string)
        return best[1], second[1]
