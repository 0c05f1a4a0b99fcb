"""Price competition with logit demand (Calvano, Calzolari, Denicolò and Pastorello 2020)."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import decisim as ds

COST, QUALITY, MARGIN = 1.0, 2.0, 0.1
MOST_OBSERVATIONS = 20_000_000


@functools.lru_cache(maxsize=256)
def equal_price(firms: int, differentiation: float, owners: int) -> tuple[float, float]:
    """The price and each firm's profit, if each owner sets the prices of its share of the firms."""
    from scipy.optimize import brentq

    def sales(price: float) -> float:
        return 1 / (firms + math.exp(min((price - QUALITY) / differentiation, 700)))

    def gap(price: float) -> float:
        return (price - COST) * (1 - firms / owners * sales(price)) - differentiation

    price = brentq(gap, COST, QUALITY + differentiation * (2 + math.log(firms)), xtol=1e-14)
    return price, (price - COST) * sales(price)


class Bertrand(ds.Game):
    """Firms set prices at once, step after step, and may learn to keep them high."""

    name = "bertrand"
    shown = ds.Presentation(
        headline={"profit_gain": "higher"},
        series=["price", "reward"],
        minor=["population"],
        mechanisms=["rule", "random", "ewa:temperature=0.01", "q-learning"],
    )

    agents: int = ds.setting(2, "Firms", ge=2, le=1000)
    prices: int = ds.setting(15, "How many prices a firm may choose from", ge=2, le=1000)
    differentiation: float = ds.setting(0.25, "How unlike the products are (μ)", ge=0.01, le=100)
    memory: int = ds.setting(1, "1 if firms observe the last step's prices, or else 0", ge=0, le=1)
    discount: float = 0.95

    def setup(self) -> None:
        self.nash_price, self.nash_profit = equal_price(
            self.agents, self.differentiation, self.agents
        )
        self.monopoly_price, self.monopoly_profit = equal_price(
            self.agents, self.differentiation, 1
        )
        beyond = MARGIN * (self.monopoly_price - self.nash_price)
        self.grid = np.linspace(self.nash_price - beyond, self.monopoly_price + beyond, self.prices)
        self.weights = np.exp((QUALITY - self.grid) / self.differentiation)
        self.actions = [f"{price:.6g}" for price in self.grid]
        states = self.prices ** (self.agents * self.memory)
        self.observations = states if states <= MOST_OBSERVATIONS else 0
        if self.prices**self.agents <= MOST_OBSERVATIONS and self.discount < 1:
            rivals = functools.reduce(np.add.outer, [self.weights] * (self.agents - 1)).ravel()
            profits = [self.profit(action, rivals).mean() for action in range(self.prices)]
            self.values_against_random = np.array(profits) / (1 - self.discount)

    def profit(self, action: int, rivals: Any) -> Any:
        """`rivals` is the sum of their `weights`."""
        weight = self.weights[action]
        return (self.grid[action] - COST) * weight / (1 + weight + rivals)

    def payoff(self, state: ds.State, action: int, others: Any) -> float:
        return float(self.profit(action, sum(self.weights[each.last_action] for each in others)))

    def observe(self, state: ds.State) -> int:
        """Its own last price, and then each rival's. Before the first step, all are the lowest."""
        if not self.memory:
            return 0
        seen = max(state.last_action, 0)
        for rival in self.opponents(state):
            seen = seen * self.prices + max(rival.last_action, 0)
        return int(seen)

    def rule(self, state: ds.State, chance: ds.Chance) -> int:
        """The best reply to the rivals' last prices."""
        return int(self.best_action(state))

    mean_action = None  # type: ignore[assignment]  # `price` says the same.

    @ds.measure
    def price(self) -> float:
        return (
            sum(self.grid[f.last_action] for f in self.everyone()) / self.agents
            if self.tick
            else math.nan
        )

    def metrics(self, series: Mapping[str, Any]) -> dict[str, float]:
        profit = super().metrics(series)["mean_reward"]
        gain = (profit - self.nash_profit) / (self.monopoly_profit - self.nash_profit)
        price = float(ds.last_fifth(series["price"]).mean())
        return {"profit_gain": gain, "price": price, "mean_reward": profit}
