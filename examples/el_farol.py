"""The El Farol bar (Arthur 1994): it is fun only if fewer than 60 of 100 go.

decisim run examples/el_farol.py:ElFarol -m rule -m greedy -m ewa -m satisfice --steps 500 --runs 5
"""

import numpy as np

import decisim as ds

WEEKS = 12  # that anyone remembers


class ElFarol(ds.World):
    """Each forecasts the crowd from one past week, and drops a forecast that has misled it."""

    agents: int = 100
    comfort: float = ds.setting(0.6, "The share at which the bar is crowded", ge=0, le=1)
    discount: float = 0.0
    indicators = ("attendance",)
    shown = ds.Presentation(
        headline={"mean_reward": "higher"}, paths={"attendance": 0.6}, series=["attendance"]
    )

    def setup(self):
        self.state = {
            "lag": ds.Integer(1, WEEKS),
            "contrary": ds.Integer(0, 1),
            "hope": ds.Integer(-5, 5),
        }
        self.actions, self.observations = ("stay", "go"), 1
        self.attendance, self.past = 0.0, ds.Shared(self.rng.random(WEEKS))

    def start(self, state, chance):
        state.lag, state.contrary = chance.integer(1, WEEKS), chance.integer(0, 1)
        state.hope = chance.integer(-5, 5)

    def observe(self, state):
        return 0

    def rule(self, state, chance):
        gap = self.past[(self.tick - state.lag) % WEEKS] - self.comfort
        return (-gap if state.contrary else gap) < state.hope / 100

    def aggregate(self, actions, chance):
        self.attendance = self.past[self.tick % WEEKS] = np.mean(actions)

    def step(self, state, action, chance):
        is_fun = self.attendance < self.comfort
        if action != is_fun and chance.flip(0.2):
            self.start(state, chance)
        return action * (1 if is_fun else -1)
