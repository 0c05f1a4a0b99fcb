"""A run that reuses another's memory gives what it gives alone."""

import functools
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import decisim as ds
from decisim.core.seeding import seed_key
from decisim.simulation import loop, replicates

BONUS = np.zeros(1)
COUNTER = itertools.count()


def assert_as_alone(model, mechanism, steps=30, **parameters):
    together = ds.run(model, mechanism, steps=steps, runs=5, jobs=1, **parameters)
    for run in (1, 4):
        seed = together.runs["seed"][run]
        alone = ds.run(model, mechanism, steps=steps, seed=seed, **parameters)
        assert alone.runs.drop("run", "seconds").equals(together.runs[run].drop("run", "seconds"))
        assert alone.series.drop("run").equals(together.series.filter(run=run).drop("run"))


@pytest.mark.parametrize(
    ("model", "mechanism", "parameters"),
    [
        ("forage", "greedy", {"size": "8x6"}),
        ("forage", "uct:width=10", {"size": "8x6", "map_seed": 1}),
        ("forage", "uct-announce:width=10", {"size": "8x6"}),
        ("forage", "aco", {"size": "8x6"}),
        ("huggett", "dyna-q-plus", {}),
        ("huggett", "aco-2023", {}),
        ("huggett", "rational", {"horizon": 5}),
        ("cobweb", "genetic", {"shock_sd": 0.1}),
        ("bond-market", "rational", {"agents": 6, "asset_points": 31}),
        ("wolf-sheep", "sheep=aco", {"sheep": 700}),
    ],
)
def test_built_ins(model, mechanism, parameters):
    assert_as_alone(model, mechanism, **parameters)


class Drawn(ds.World):
    source: str = "array"

    def setup(self):
        self.state, self.actions, self.log = {"x": ds.Real()}, 1, []
        drawn = self.rng.random(1)
        self.table = drawn * (self.source == "array")
        self.number = drawn[0] * (self.source == "number")
        self.rain = ds.Series(drawn * (self.source == "series"), repeat=True)
        self.stock = ds.Shared(drawn * (self.source == "shared"))
        BONUS[0] = round(drawn[0]) * (self.source == "global")
        if self.source == "counter":
            self.number = float(next(COUNTER) // 4)

    def step(self, state, action, chance):
        self.stock[0] *= 2
        return self.table[0] + self.number + self.rain.at(1) + self.stock[0] + BONUS[0]

    def metrics(self, series):
        self.log.append("called")
        return super().metrics(series) | {"calls": len(self.log)}


@pytest.mark.parametrize("source", ["array", "number", "series", "shared", "global"])
def test_whatever_a_setup_draws(source):
    assert_as_alone(Drawn, "random", steps=3, source=source)


class Cached(Drawn):
    @functools.cached_property
    def total(self):
        return self.table.sum()

    def metrics(self, series):
        return {"total": self.total}


class Collector:
    def __init__(self, model):
        self.model = model

    def read(self):
        return self.model.stock[0]


class Reported(Drawn):
    source: str = "shared"
    by: str = "method"

    def setup(self):
        super().setup()
        self.state = {"row": ds.Integer(0, 0), "column": ds.Integer(0, 0)}
        self.pair = (self.rng,)
        self.food = ds.Layer(np.ones((1, 1)), 0)
        ways = {"method": self.read, "object": Collector(self), "part": self.food, "tuple": None}
        self.ways = {self.by: ways[self.by]}

    def step(self, state, action, chance):
        self.stock[0] += self.food.take(0, 0, 0.125)
        return 0.0

    def read(self):
        return self.stock[0]

    def metrics(self, series):
        reading = {
            "method": lambda way: way(),
            "object": lambda way: way.read(),
            "part": lambda way: way.levels().sum(),
            "tuple": lambda _: self.pair[0].random(),
        }
        return {"read": reading[self.by](self.ways[self.by])}


@pytest.mark.parametrize("by", ["method", "object", "part", "tuple"])
def test_what_setup_stored_leads_to_the_model_that_ran(by):
    assert_as_alone(Reported, "random", steps=3, by=by)


class DrawsLate(ds.World):
    def setup(self):
        self.state, self.actions = {"x": ds.Real()}, 1

    def step(self, state, action, chance):
        return 0.0

    def metrics(self, series):
        return {"drawn": self.rng.random()}


class Posted(ds.Market):
    agents = 2

    def setup(self):
        self.state, self.actions = {"x": ds.Integer(0, 0)}, 50
        self.wanted, self.price_grid = self.rng.integers(0, 50, 1), np.ones(1)
        self.price = self.quote = 1.0

    def best_actions(self):
        return np.array([self.wanted], dtype=float)

    def step(self, state, action, chance):
        return -abs(action - self.wanted[0])


@pytest.mark.parametrize(
    ("model", "mechanism"), [(Cached, "random"), (DrawsLate, "random"), (Posted, "rational")]
)
def test_nothing_that_python_worked_out_is_carried_over(model, mechanism):
    assert_as_alone(model, mechanism, steps=3)


def test_a_users_setup_runs_for_every_run():
    rewards = ds.run(Drawn, "random", steps=1, runs=12, jobs=1, source="counter").runs[
        "mean_reward"
    ]
    assert rewards.n_unique() in (3, 4)


def test_memory_is_reused(monkeypatch):
    built = []
    monkeypatch.setattr(
        replicates, "Globals", lambda parts, real=replicates.Globals: built.append(1) or real(parts)
    )
    ds.run(Drawn, "random", steps=1, runs=12, jobs=1)
    assert len(built) == 1


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.integers(0, 2**53), st.integers(0, 2**32 - 1))
def test_keys_are_those_of_numpy(seed, purpose):
    expected = np.random.SeedSequence([seed, purpose]).generate_state(1, np.uint64)[0]
    assert seed_key(seed, purpose) == expected


class Risky(ds.Cobweb):
    counts: bool = False

    def step(self, state, action, chance):
        state.quantity = action * chance.uniform()
        return ds.finish(-1) if chance.flip(0.01) else self.profit(action)


class Queueing(Risky):
    def step(self, state, action, chance):
        self.noise += 1
        state.quantity = self.noise
        return 0


@pytest.mark.parametrize(("model", "in_any_order"), [(Risky, True), (Queueing, False)])
def test_batches_give_what_single_calls_give(monkeypatch, model, in_any_order):
    runs = []
    for least in (1000, 10**9):
        monkeypatch.setattr(loop, "BATCH_AGENTS", least)
        runs.append(ds.Simulation(model, "adaptive*700+adaptive:gain=1*400"))
        runs[-1].advance(6)
    assert [run._loop.in_any_order for run in runs] == [in_any_order, False]
    assert runs[0].agents().equals(runs[1].agents())
    np.testing.assert_allclose(*(run.history.series()["reward"] for run in runs))
