"""What `rational` means in a market whose price is posted before agents choose."""

from typing import Any, ClassVar

import numpy as np

from decisim.core.chance import Chance
from decisim.core.market import offers
from decisim.core.mechanism import Rule, Task
from decisim.core.needs import Need
from decisim.native import State


class PriceTaker(Rule):
    """Acts optimally as if today's `quote` were to last.

    The model has solved its agents' problem at each price in its `price_grid`. Between two of
    them an agent draws one by a fair lottery, so the population's demand is interpolated.
    """

    name = "rational"
    _solves = True
    needs: ClassVar[tuple[Need, ...]] = (
        offers("best_actions", "knows the best actions at each price of a grid"),
        offers("price_grid", "has such a grid"),
        offers("quote", "posts its price"),
    )

    def setup(self, task: Task) -> None:
        market: Any = task.model
        self.prices, self.best = market.solved_prices(), market.best_actions()

    def choose(self, model: Any, state: State, chance: Chance) -> float:
        prices, number = self.prices, model.index(state)
        above = min(np.searchsorted(prices, model.quote), len(prices) - 1)
        below = max(above - 1, 0)
        if above == below:
            return float(self.best[above, number])
        nearness = (model.quote - prices[below]) / (prices[above] - prices[below])
        drawn = above if chance.flip(min(nearness, 1.0)) else below
        if not model.legal(state, self.best[drawn, number]):
            drawn = above + below - drawn
        return float(self.best[drawn, number])
