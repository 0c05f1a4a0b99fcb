"""Aiyagari (1994): savers with risky wages own the capital, whose return falls as they save more.

decisim solve examples/aiyagari.py:Aiyagari
python examples/aiyagari.py
"""

import math

import decisim as ds

LABOUR = 0.1, 1.0
CAPITAL_SHARE, DEPRECIATION = 0.33, 0.05


def capital_demand(interest):
    return (CAPITAL_SHARE / (interest + DEPRECIATION)) ** (1 / (1 - CAPITAL_SHARE))


class Aiyagari(ds.World):
    """Each household chooses what share of its cash to save, and cannot borrow."""

    agents = 1000
    discount = 0.96
    first_interest: float = ds.setting(0.03, "The rate at step 0", gt=-DEPRECIATION)
    persistence: float = ds.setting(0.9, "Chance that labour stays the same", ge=0, le=1)
    max_assets: float = ds.setting(60.0, "The top of the grid", gt=0)

    tracked = ("assets",)
    indicators = ("interest",)
    shown = ds.Presentation(
        headline={"mean_reward": "higher"}, series=["interest", "mean_assets"], wealth="assets"
    )

    def setup(self):
        self.state = {
            "assets": ds.Real(0, self.max_assets, points=300, scale="log"),
            "skilled": ds.Integer(0, 1),
        }
        self.actions = ds.Interval(0, 0.99)
        self.capital = capital_demand(self.first_interest)
        self.pay_factors()

    def pay_factors(self):
        self.interest = CAPITAL_SHARE * self.capital ** (CAPITAL_SHARE - 1) - DEPRECIATION
        self.wage = (1 - CAPITAL_SHARE) * self.capital**CAPITAL_SHARE

    def start(self, state, chance):
        state.assets, state.skilled = self.capital, chance.integer(0, 1)

    def aggregate(self, actions, chance):
        self.capital = max(self.everyone().assets.mean(), 0.01)
        self.pay_factors()

    def step(self, state, action, chance):
        cash = (1 + self.interest) * state.assets + self.wage * LABOUR[state.skilled]
        state.assets = action * cash
        if not chance.flip(self.persistence):
            state.skilled = 1 - state.skilled
        return math.log(cash - state.assets)

    def equilibrium(self):
        def excess_supply(solution):
            return solution.mean("assets") - capital_demand(solution.model.first_interest)

        return ds.find_equilibrium(
            self, "first_interest", excess_supply, (0, 1 / self.discount - 1)
        )

    def metrics(self, series):
        late = {name: ds.last_fifth(values).mean() for name, values in series.items()}
        return {
            "interest": late["interest"],
            "capital": late["mean_assets"],
            "mean_reward": late["reward"],
        }


if __name__ == "__main__":
    steady = ds.solve(Aiyagari)
    rate, error = steady.metrics["first_interest"], steady.metrics["first_interest_error"]
    print(f"Steady state: r = {rate:.6f} ± {error:.0e}, K = {steady.mean('assets'):.4f}")

    # Random saving rates eat up wealth, so the learners explore ever less.
    learners = [
        "q-learning:shared=all,exploration_decay=0.002",
        "aco:planning=1,exploration_decay=0.002",
    ]
    result = ds.run(Aiyagari, ["rational", *learners], steps=4000, runs=2, first_interest=rate)
    print(result.runs.select("mechanism", "interest", "capital", "mean_reward"))
