"""A live run that is copied, pickled or saved goes on as the original does."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import decisim as ds

SMALL = {"size": "8x6", "consumption": 2}
CASES = [
    ("forage", "greedy*3+lazy:slack=uniform(0.3,1),mutation=0.1*3+q-learning*4", SMALL),
    ("forage", "uct:width=10,sight=1,noise=1,rollout=(lazy:slack=0.5)", SMALL),
    ("forage", "uct-announce:width=10", SMALL | {"count_visits": True, "explain": True}),
    ("cobweb", "adaptive*3+least-squares*3+genetic*4+rational*2", {"shock_sd": 0.1}),
    ("bond-market", "rational", {"agents": 6, "asset_points": 31}),
    ("huggett", "rational", {"horizon": 7}),
    ("mccall", "aco:ants=7,generation=3", {"firing": 0.1}),
]


def saved(simulation, folder, **given):
    return ds.load_learner(ds.save_learner(simulation, folder / "run.npz"), **given)


def assert_goes_on_alike(original, copies):
    for simulation in (*copies, original):
        simulation.advance(9)
        simulation.shift({"discount": 0.7})
        simulation.advance(9)
    for simulation in copies:
        assert simulation.agents().equals(original.agents())
        assert simulation.episode_totals() == original.episode_totals()
        np.testing.assert_equal(simulation.layers(), original.layers())
        np.testing.assert_equal(simulation.visits(), original.visits())
        if original.is_world:
            np.testing.assert_equal(simulation.history.series(), original.history.series())


@pytest.mark.parametrize(("model", "mechanism", "given"), CASES)
def test_built_in_mechanisms(tmp_path, model, mechanism, given):
    original = ds.Simulation(model, mechanism, seed=2, **given)
    original.advance(11)
    original.shift({"discount": 0.6})
    original.advance(12)
    copies = [
        copy.deepcopy(original),
        pickle.loads(pickle.dumps(original)),
        saved(original, tmp_path),
    ]
    assert_goes_on_alike(original, copies)


FILE = """
import numpy as np
import decisim as ds

class Till(ds.Compiled):
    def __init__(self):
        self.sold = 0

class Shops(ds.World):
    agents = 3

    def setup(self):
        self.state, self.actions = {"bought": ds.Real()}, 5
        self.till, self.stock = Till(), ds.Shared(ds.records(5, left=float))
        self.price, self.prices = self.double, [1, 2, 3, 4, 5]

    def double(self, action):
        return 2 * self.prices[action]

    def step(self, state, action, chance):
        self.till.sold += 1
        self.stock[action].left -= self.price(action)
        state.bought += self.till.sold + self.stock[action].left
        return state.bought

class Cycle(ds.Mechanism):
    def setup(self, task):
        self.turns, self.till, self.recent = np.zeros(3, int), Till(), [0, 0]

    def decide(self, model, agent, state, chance):
        self.turns[agent] += agent
        self.till.sold += 1
        self.recent[0], self.recent[1] = self.recent[1] + 1, self.recent[0]
        return (self.turns[agent] + self.till.sold + self.recent[0]) % 5

class Diary(ds.Mechanism):
    def setup(self, task):
        self.seen = {}

    def decide(self, model, agent, state, chance):
        self.seen[str(agent)] = self.seen.get(str(agent), agent) + 1
        return self.seen[str(agent)] % 5

def anything(model, state, chance):
    return chance.integer(0, 4)
"""
CONTINUE = """
import pickle, sys
simulation = pickle.load(sys.stdin.buffer)
simulation.advance(5)
print(simulation.agents()["bought"].sum())
"""


@pytest.mark.parametrize(("name", "debug"), [("Cycle", False), ("Cycle", True), ("Diary", True)])
def test_a_users_own_model_and_mechanism(tmp_path, name, debug):
    (tmp_path / "shops.py").write_text(FILE)
    model, mechanism = (f"{tmp_path}/shops.py:{each}" for each in ("Shops", name))
    original = ds.Simulation(model, mechanism, debug=debug)
    original.advance(7)
    loaded = saved(original, tmp_path, model=model, mechanism=mechanism)
    assert_goes_on_alike(
        original, [copy.copy(original), pickle.loads(pickle.dumps(original)), loaded]
    )


def test_a_pickle_finds_the_users_file_in_a_new_process(tmp_path):
    (tmp_path / "shops.py").write_text(FILE)
    original = ds.Simulation(f"{tmp_path}/shops.py:Shops", f"{tmp_path}/shops.py:anything")
    original.advance(7)
    printed = subprocess.check_output(
        [sys.executable, "-c", CONTINUE], input=pickle.dumps(original)
    )
    original.advance(5)
    assert float(printed) == original.agents()["bought"].sum()


def test_a_setting_that_is_code_must_be_given_again(tmp_path):
    def stay(model, state, chance):
        return 0

    planner = ds.UCT(width=10, rollout=stay)
    original = ds.Simulation("forage", planner, **SMALL)
    with pytest.raises(ds.InputError, match="runs no code"):
        saved(original, tmp_path)
    assert_goes_on_alike(original, [saved(original, tmp_path, mechanism=planner)])


def test_a_pettingzoo_environment():
    pytest.importorskip("pettingzoo")
    original = ds.to_pettingzoo("forage", **SMALL)
    original.reset(seed=1)
    original.step(dict.fromkeys(original.agents, 2))
    copies = copy.deepcopy(original), pickle.loads(pickle.dumps(original))
    steps = [env.step(dict.fromkeys(env.agents, 5)) for env in (original, *copies)]
    np.testing.assert_equal(steps[1:], steps[:1] * 2)
