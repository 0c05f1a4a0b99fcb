"""Farmers and weavers barter grain for cloth in pairs. Do they find the competitive price?

Nobody posts a price. Two who meet settle between what cloth is worth to each of them.

    python examples/trade.py
    decisim run examples/trade.py:Trade -m rule -m farmer=uct:width=30 -m q-learning --steps 200
"""

import math

import numpy as np

import decisim as ds

WAIT, SELL, BUY = range(3)


class Trader(ds.Kind):
    """Its utility is grain ** (1 - taste) * cloth ** taste, and its reward what a deal adds."""

    def setup(self):
        self.state = {"grain": ds.Real(), "cloth": ds.Real()}
        self.actions = ("wait", "sell cloth", "buy cloth")
        self.observations = 2

    def utility(self, grain, cloth):
        return grain ** (1 - self.taste) * cloth**self.taste

    def worth(self, state):
        """The grain that one more unit of cloth is worth to this trader."""
        return self.taste / (1 - self.taste) * state.grain / state.cloth

    def observe(self, state):
        """Whether cloth is worth more to it than the last price that was agreed."""
        return int(self.worth(state) > self.price)

    def rule(self, state, chance):
        return BUY if self.observe(state) else SELL

    def step(self, state, action, chance):
        other = self.random_other(state, chance)
        if action == WAIT or other is None:
            return 0
        price = math.sqrt(self.worth(state) * self.worth(other))
        cloth = self.lot if action == BUY else -self.lot
        gain, others_gain = self.gain(state, cloth, price), self.gain(other, -cloth, price)
        if gain <= 0 or others_gain <= 0:
            return 0
        state.cloth += cloth
        other.cloth -= cloth
        state.grain -= cloth * price
        other.grain += cloth * price
        self.price = price
        self.reward(other, others_gain)
        return gain

    def gain(self, state, cloth, price):
        """What buying this much cloth adds to its utility, or 0 if it would run out of a good."""
        grain_after, cloth_after = state.grain - cloth * price, state.cloth + cloth
        if min(grain_after, cloth_after) <= 0:
            return 0.0
        return self.utility(grain_after, cloth_after) - self.utility(state.grain, state.cloth)


class Farmer(Trader):
    def start(self, state, chance):
        state.grain, state.cloth = self.harvest, 1


class Weaver(Trader):
    def start(self, state, chance):
        state.grain, state.cloth = 1, self.weave


class Trade(ds.World):
    """Each trader offers to buy or sell a lot of cloth to another, drawn at random."""

    turns = ds.Turns("sequential")
    indicators = ("price",)

    farmers: int = ds.setting(30, "Traders who start with grain", ge=1)
    weavers: int = ds.setting(30, "Traders who start with cloth", ge=1)
    harvest: float = ds.setting(40.0, "A farmer's grain", gt=0)
    weave: float = ds.setting(20.0, "A weaver's cloth", gt=0)
    taste: float = ds.setting(0.5, "The weight of cloth in utility", gt=0, lt=1)
    lot: float = ds.setting(0.2, "The cloth that changes hands in one deal", gt=0)

    def setup(self):
        self.price = 1.0
        self.kinds = [Farmer(agents=self.farmers), Weaver(agents=self.weavers)]

    @ds.measure
    def efficiency(self):
        """The sum of utilities, as a share of the most that these goods can give."""
        grain, cloth = self.everyone().grain, self.everyone().cloth
        most = grain.sum() ** (1 - self.taste) * cloth.sum() ** self.taste
        return np.sum(grain ** (1 - self.taste) * cloth**self.taste) / most

    def competitive_price(self):
        grain = self.farmers * self.harvest + self.weavers
        cloth = self.farmers + self.weavers * self.weave
        return self.taste / (1 - self.taste) * grain / cloth


if __name__ == "__main__":
    result = ds.run(Trade, ["rule", "random", "uct:width=30", "q-learning"], steps=200, runs=5)
    print(f"The competitive price is {Trade().competitive_price():.3f} grain for a unit of cloth.")
    print(result.summary("mean_price"))
    print("All find it, as no deal may harm either side. They differ in how fast the gains come:")
    early = result.series.filter(step=30).group_by("mechanism", maintain_order=True).mean()
    print(early.select("mechanism", "step", "efficiency"))
