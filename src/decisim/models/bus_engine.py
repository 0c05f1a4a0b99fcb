"""Rust's (1987) model of when to replace a bus's engine."""

import decisim as ds

KEEP, REPLACE = range(2)


class BusEngine(ds.Model):
    """An engine costs more to run as its mileage grows, and a new one costs a lump sum."""

    name = "bus-engine"
    shown = ds.Presentation(mechanisms=("greedy", "logit", "rational"))

    replacement_cost: float = ds.setting(10.0, "Cost of a new engine")
    maintenance_cost: float = ds.setting(2.0, "Cost of a month, for each 1,000 bins of mileage")
    odds_same: float = ds.setting(0.3919, "Chance that a month adds no bin", ge=0, le=1)
    odds_next: float = ds.setting(0.5953, "Chance that it adds one; else it adds two", ge=0, le=1)
    bins: int = ds.setting(90, "Bins of mileage, each of 5,000 miles", ge=1, le=1_000_000)
    discount: float = 0.9999
    episode_length: int = 120

    def check(self) -> None:
        if self.odds_same + self.odds_next > 1 + 1e-12:
            raise ds.InputError(f"{self.name}: odds_same and odds_next must sum to 1 or less.")

    def setup(self) -> None:
        self.state, self.actions = {"mileage": ds.Integer(0, self.bins - 1)}, ("keep", "replace")
        self.odds = self.odds_same, self.odds_next, max(1 - self.odds_same - self.odds_next, 0.0)

    def step(self, state: ds.State, action: int, chance: ds.Chance) -> ds.Outcome:
        cost = 0.001 * self.maintenance_cost * state.mileage
        if action == REPLACE:
            cost, state.mileage = self.replacement_cost, 0
        state.mileage = min(state.mileage + chance.pick(self.odds), self.bins - 1)
        return -float(cost)
