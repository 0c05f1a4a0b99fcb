"""Whether fits find the truth in simulated data: coverage of intervals, and a table of confusion.

python benchmarks/fit_recovery.py [choices|series|forage|confusion] [DATA_SETS]

The data come from ordinary runs, and not from the fit's own simulator.
"""

import math
import sys

import numpy as np
import polars as pl

import decisim as ds


class Bandit(ds.Model):
    """Three arms, whose means depend on a cue that changes at random."""

    discount = 0.0
    episode_length = 10**9
    best: float = 1.0

    def setup(self):
        self.state, self.actions = {"cue": ds.Integer(0, 1)}, 3
        self.means = np.array([[self.best, 0.6, 0.2], [0.2, 0.6, self.best]])

    def step(self, state, action, chance):
        reward = self.means[state.cue, action] + chance.normal(0, 0.5)
        state.cue = chance.integer(0, 1)
        return reward


class Adopters(ds.World):
    """Each takes up a habit on their own or from others, and may drop it."""

    agents = 200
    imitation: float = 0.3
    quitting: float = 0.1
    indicators = ("share",)

    def setup(self):
        self.state, self.actions, self.share = {"has": ds.Integer(0, 1)}, 2, 0.0

    def rule(self, state, chance):
        if state.has:
            return int(not chance.flip(self.quitting))
        return int(chance.flip(0.02 + self.imitation * self.share))

    def aggregate(self, actions, chance):
        self.share = actions.mean()

    def step(self, state, action, chance):
        state.has = action
        return 0.0


def choices_of(model, mechanism, agents, steps, seed, **parameters):
    """Each agent is a run of its own."""
    rows = []
    for agent in range(agents):
        run = ds.Simulation(model, mechanism, seed=seed * agents + agent, **parameters)
        fields, crowd = list(run.model.space.fields), run.crowd
        for step in range(steps):
            state = crowd.states[0].tolist()
            run.advance()
            rows.append((agent, step, *state, int(crowd.actions[0]), crowd.agents[0]["reward"]))
    return pl.DataFrame(rows, ["agent", "step", *fields, "action", "reward"], orient="row")


def choice_fit(seed):
    truth = {"q-learning.learning_rate": 0.2, "q-learning.temperature": 0.3}
    data = choices_of(Bandit, "q-learning:learning_rate=0.2,temperature=0.3", 20, 100, seed)
    return truth, ds.fit(Bandit, data, "q-learning", free=list(truth), folds=0, jobs=1)


def series_fit(seed):
    data = ds.run(Adopters, "rule", steps=40, seed=10**6 + seed).series.select("step", "share")
    free = {"imitation": (0.05, 0.8), "quitting": (0.01, 0.4)}
    return {"imitation": 0.3, "quitting": 0.1}, ds.fit(Adopters, data, "rule", free=free, seed=seed)


def forage_fit(seed):
    world = ds.Forage(map_seed=1, consumption=2.5)
    data = ds.run(world, "lazy", steps=300, seed=10**6 + seed).series.select("step", "population")
    return {"consumption": 2.5}, ds.fit(
        world, data[::10], "lazy", free="consumption=1:4", seed=seed
    )


def coverage(one_fit, count):
    """By parameter: the mean estimate, how many intervals there are, and how many cover it."""
    fits = [one_fit(seed) for seed in range(count)]
    table, found = pl.concat([fit.table for _, fit in fits], how="diagonal"), {}
    for key, value in fits[0][0].items():
        covers = (table[f"{key}_low"] <= value) & (value <= table[f"{key}_high"])
        found[key] = value, table[key].mean(), covers.count(), covers.sum()
    return found


TRUTHS = {
    "logit": "logit:temperature=0.3",
    "q-learning": "q-learning:learning_rate=0.2,temperature=0.3",
    "ewa": "ewa:forgone=0.5,retention=0.9,temperature=0.2",
    "satisfice": "satisfice:learning_rate=0.1,exploration=0.1",
}
FREE = [
    "logit.temperature",
    *(f"q-learning.{name}" for name in ("learning_rate", "temperature")),
    *(f"ewa.{name}" for name in ("forgone", "retention", "temperature")),
    *(f"satisfice.{name}" for name in ("learning_rate", "exploration")),
]


def winners(truth, count):
    for seed in range(count):
        data = choices_of(Bandit, TRUTHS[truth], 50, 200, seed)
        yield ds.fit(Bandit, data, list(TRUTHS), free=FREE, folds=0).table["mechanism"][0]


if __name__ == "__main__":
    wanted, count = [*sys.argv[1:2], ""][0], int([*sys.argv[2:], 0][0])
    print("| Fit | Parameter | Truth | Mean estimate | Intervals | Cover it |\n" + "|---" * 6 + "|")
    for name, one_fit in {
        "choices": choice_fit,
        "series": series_fit,
        "forage": forage_fit,
    }.items():
        if wanted in ("", name):
            for key, (value, mean, given, cover) in coverage(one_fit, count or 200).items():
                share = cover / given if given else math.nan
                print(
                    f"| {name} | `{key}` | {value} | {mean:.3f} | {given} | {share:.1%} |",
                    flush=True,
                )
    if wanted in ("", "confusion"):
        print(f"\n| Truth | {' | '.join(TRUTHS)} |\n" + "|---" * 5 + "|")
        for truth in TRUTHS:
            first = list(winners(truth, count or 50))
            print(f"| `{truth}` | {' | '.join(str(first.count(n)) for n in TRUTHS)} |", flush=True)
