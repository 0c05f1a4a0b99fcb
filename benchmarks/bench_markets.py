"""A firm's step in the cobweb market, beside the same market in Mesa and in whole-array NumPy."""

from collections.abc import Iterator

import mesa
import numpy as np
from timing import Row, best_of, show

import decisim as ds

MARKET = ds.Cobweb()
GAIN = 0.5


class Firm(mesa.Agent):
    expected = 0.56

    def produce(self):
        self.quantity = max(self.expected / self.model.steepness, 0.0)

    def sell(self):
        price = self.model.price
        self.profit = self.quantity * (price - self.model.steepness * self.quantity / 2)
        self.expected += GAIN * (price - self.expected)


class MesaCobweb(mesa.Model):
    def __init__(self, firms):
        super().__init__()
        self.steepness = MARKET.curvature * firms
        Firm.create_agents(self, firms)

    def step(self):
        self.agents.do("produce")
        self.price = MARKET.intercept - MARKET.slope * sum(firm.quantity for firm in self.agents)
        self.agents.do("sell")


def mesa_step(firms: int) -> float:
    market, steps = MesaCobweb(firms), max(2, 100_000 // firms)
    return best_of(lambda: [market.step() for _ in range(steps)]) / (steps * firms)


def numpy_step(firms: int) -> float:
    """This one rule on this one market, with no turn order, states or checks."""
    steepness, steps = MARKET.curvature * firms, max(20, 100_000 // firms)

    def run():
        expected = np.full(firms, 0.56)
        for _ in range(steps):
            quantities = np.maximum(expected / steepness, 0)
            price = MARKET.intercept - MARKET.slope * quantities.sum()
            np.mean(quantities * (price - steepness * quantities / 2))
            expected += GAIN * (price - expected)

    return best_of(run) / (steps * firms)


def our_step(mechanism: str, firms: int) -> float:
    simulation, steps = ds.Simulation("cobweb", mechanism, agents=firms), 3_000_000 // firms
    return best_of(lambda: simulation.advance(steps)) / (steps * firms)


def measure() -> Iterator[Row]:
    for firms in (30, 100_000):
        rules = ("adaptive", "least-squares", "rational", "genetic")
        ours = {name: our_step(name, firms) for name in rules}
        work = {name: f"A cobweb firm-step, `{name}`, {firms:,} firms" for name in rules}
        for peer, step in (("Mesa", mesa_step), ("whole-array NumPy", numpy_step)):
            yield Row(work["adaptive"], ours["adaptive"], "s", peer, step(firms))
        for name in rules[1:]:
            yield Row(work[name], ours[name], "s")


if __name__ == "__main__":
    show(measure())
