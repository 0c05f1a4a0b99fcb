import pickle
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv

import decisim as ds


class Clock(gymnasium.Env):
    """Pays 1 at every step, and stops after three: by an ending, or by a limit of its own."""

    observation_space = spaces.Dict(time=spaces.Discrete(4), spare=spaces.Discrete(1, start=5))
    action_space = spaces.Discrete(1, start=7)

    def __init__(self, ends=False, shows_time=True):
        self.ends, self.shows_time = ends, shows_time

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return {"time": 0, "spare": 5}, {}

    def step(self, action):
        assert action == 7
        self.time += 1
        over, seen = self.time == 3, {"time": self.time * self.shows_time, "spare": 5}
        return seen, 1, over and self.ends, over and not self.ends, {}


class Leaky(FrozenLakeEnv):
    def __init__(self):
        super().__init__()
        self.P[14][1] = self.P[14][1][:2]


def shifted_rewards():
    return gymnasium.wrappers.TransformReward(FrozenLakeEnv(), lambda reward: reward - 1)


gymnasium.register("test/Clock-v0", Clock)
gymnasium.register("test/Leaky-v0", Leaky)
gymnasium.register("test/Wrapped-v0", shifted_rewards)


def test_the_published_optima():
    lake = ds.solve("gym:FrozenLake-v1", discount=1, horizon=100)
    assert lake.value == pytest.approx(0.744190, abs=5e-7)
    assert ds.solve("gym:CliffWalking-v1", discount=1).value == pytest.approx(-13)


def test_keyword_arguments_are_settings_also_as_text():
    firm = ds.solve("gym:FrozenLake-v1", map_name="8x8", is_slippery="false", discount=0.9)
    assert firm.value == pytest.approx(0.9**13)  # The goal is 14 steps away.
    tiny = ds.solve("gym:FrozenLake-v1", desc="['SFG']", is_slippery=False, discount=0.9)
    assert tiny.value == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("name", "steps"), [("FrozenLake-v1", 10**5), ("FrozenLake-v1:stepped", 8000)]
)
def test_compiled_and_stepped_runs_both_earn_the_exact_value_of_their_policy(name, steps):
    settings = {"desc": ["SFG", "FHF"], "discount": 1}
    exact = ds.solve("gym:FrozenLake-v1", **settings).evaluate(np.full((6, 4), 0.25))
    run = ds.Simulation(f"gym:{name}", "random", **settings)
    run.advance(steps)
    _, episodes, wins = run.episode_totals()
    assert run.model.replayable == ("stepped" not in name)
    assert abs(wins / episodes - exact) < 4 * np.sqrt(exact * (1 - exact) / episodes)


def test_a_stepped_run_repeats_from_its_seed():
    def totals(seed):
        run = ds.Simulation("gym:Blackjack-v1", "random", seed=seed)
        run.advance(200)
        return run.episode_totals()

    assert totals(1) == totals(1) != totals(2)


class Witness(ds.Mechanism):
    """Three ants that note what each step brought."""

    def setup(self, task):
        self._notes = []

    def population(self):
        return 3

    def decide(self, model, agent, state, chance):
        return 0

    def learn(self, model, agent, state, reward, finished, cut_short, chance):
        self._notes.append((agent, model.observe(state), finished, cut_short))


@pytest.mark.parametrize(
    ("settings", "episode"),
    [
        ({}, [(1, False, False), (2, False, False), (3, False, True)]),
        ({"ends": True}, [(1, False, False), (2, False, False), (2, True, False)]),
        ({"episode_length": 2}, [(1, False, False), (2, False, True)]),
    ],
)
def test_each_ant_has_its_own_environment_and_time_limits_are_not_endings(settings, episode):
    run = ds.Simulation("gym:test/Clock-v0", Witness, **settings)
    run.advance(3 * 2 * len(episode))
    assert run.mechanisms[0]._notes == [(ant, *step) for step in episode * 2 for ant in range(3)]


def test_a_shift_reaches_a_stepped_environment_at_its_next_episode():
    run = ds.Simulation("gym:test/Clock-v0", Witness)
    run.advance(3)
    run.shift({"ends": True})
    run.advance(15)
    assert [note[2] for note in run.mechanisms[0]._notes[::3]] == [False] * 5 + [True]


def test_a_table_that_a_wrapper_has_made_untrue_is_not_used():
    assert not ds.from_gymnasium("test/Wrapped-v0").replayable


def test_a_setting_that_the_table_leaves_out_needs_stepping():
    taxi = next(name for name in gymnasium.registry if name.startswith("Taxi"))
    assert not ds.Simulation(f"gym:{taxi}", "random", fickle_passenger=True).model.replayable
    with pytest.raises(ds.InputError, match=f"Use gym:{taxi}:stepped"):
        ds.run(f"gym:{taxi}", "random", shifts={5: {"fickle_passenger": True}})


def test_a_model_reaches_another_process_with_its_settings():
    model = pickle.loads(pickle.dumps(ds.from_gymnasium("FrozenLake-v1", map_name="8x8")))
    assert model.prepare().observations == 64


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("CartPole-v1", {}, "cannot be replayed"),
        ("FrozenLak-v1", {}, "Did you mean: `FrozenLake`"),
        ("FrozenLake-v1", {"slippery": False}, "Did you mean 'is_slippery'"),
        ("FrozenLake-v1", {"is_slippery": "maybe"}, "is_slippery='maybe' is not allowed"),
        ("FrozenLake-v1", {"map_name": "5x5"}, "cannot make FrozenLake-v1, map_name='5x5'"),
        ("FrozenLake-v1", {"map_name": None}, "could not be repeated"),
        ("test/Leaky-v0", {}, r"P\[14\]\[1\] must be 0 or more and sum to 1"),
        ("FrozenLake-v1", {"max_episode_steps": 5}, "time limit is `episode_length`"),
        ("Blackjack-v1", {}, "gym:Blackjack-v1"),
    ],
)
def test_what_cannot_be_solved_is_refused_with_its_cause(name, settings, message):
    with pytest.raises(ds.InputError, match=message):
        ds.solve(f"gym:{name}", **settings)


def test_a_missing_extra_is_named(monkeypatch):
    for module in [name for name in sys.modules if name.startswith("decisim.adapters.")]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(ds.InputError, match=r"pip install 'decisim\[gym\]'"):
        ds.Simulation("gym:FrozenLake-v1", "random")


def test_a_learner_reaches_the_goal_whether_compiled_or_stepped():
    for name in ("gym:FrozenLake-v1", "gym:FrozenLake-v1:stepped"):
        run = ds.Simulation(name, "aco:ants=4", desc=["SFF", "FHG"], is_slippery=False)
        run.advance(1500)
        solution = ds.solve("gym:FrozenLake-v1", desc=["SFF", "FHG"], is_slippery=False)
        assert solution.evaluate(run.mechanisms[0].policy(run.model)) == pytest.approx(0.95**2)


def test_a_stepped_environment_cannot_be_imagined():
    with pytest.raises(ds.InputError, match="steps can be imagined"):
        ds.run("gym:Blackjack-v1", "uct")


class Corridor(gymnasium.Env):
    """Pays 1 for ever, and publishes its table. It may truncate by itself."""

    observation_space = action_space = spaces.Discrete(2)

    def __init__(self, patience=None):
        self.P = {state: {a: [(1.0, 0, 1.0, False)] for a in range(2)} for state in range(2)}
        self.patience = patience

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, 1.0, False, self.time == self.patience, {}


def limited_corridor(limit=10, bonus=0):
    inner = gymnasium.make("test/Corridor-v0", max_episode_steps=limit)
    return gymnasium.wrappers.TransformReward(inner, lambda reward: reward + bonus)


gymnasium.register("test/Corridor-v0", Corridor)
gymnasium.register("test/Limited-v0", limited_corridor)


@pytest.mark.parametrize(
    ("name", "settings", "episodes", "reward"),
    [
        ("Limited-v0", {}, 100, 1),
        ("Limited-v0", {"limit": 500}, 2, 1),
        ("Limited-v0", {"bonus": 1}, 100, 2),
        ("Corridor-v0", {"patience": 20}, 50, 1),
    ],
)
def test_a_factorys_keywords_and_any_time_limit_count(name, settings, episodes, reward):
    runs = ds.run(f"gym:test/{name}", "random", steps=1000, **settings).runs
    assert runs.select("episodes", "mean_reward").row(0) == (episodes, reward)


class Echo(gymnasium.Env):
    """Pays for the action that equals the observation, and masks a bribe that pays more."""

    action_space = spaces.Discrete(4, start=-1)
    observation_space = spaces.Discrete(3, start=-1)
    mask = np.array([1, 1, 1, 0], dtype=np.int8)

    def __init__(self, mask_in="info"):
        self.mask_in = mask_in
        if mask_in == "method":
            self.action_masks = lambda: self.mask
        if mask_in == "observation":
            parts = {"shown": self.observation_space, "action_mask": spaces.MultiBinary(4)}
            self.observation_space = spaces.Dict(parts)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = int(self.np_random.integers(-1, 2))
        if self.mask_in == "observation":
            return {"shown": self.shown, "action_mask": self.mask}, {}
        return self.shown, {"action_mask": self.mask} if self.mask_in == "info" else {}

    def step(self, action):
        return self.shown, 100.0 if action == 2 else float(action == self.shown), True, False, {}


gymnasium.register("test/Echo-v0", Echo)


@pytest.mark.parametrize("mask_in", ["info", "method", "observation"])
def test_no_masked_action_is_taken_unless_the_mask_is_turned_off(mask_in):
    def mean_reward(**settings):
        result = ds.run("gym:test/Echo-v0", "random", steps=200, mask_in=mask_in, **settings)
        return result.runs["mean_reward"][0]

    assert mean_reward() <= 1 < mean_reward(use_action_mask=False)


def test_a_learner_gives_the_environments_own_legal_actions():
    run = ds.Simulation("gym:test/Echo-v0", "q-learning")
    run.advance(1000)
    (learner,) = run.mechanisms
    assert [learner.act(observation=shown) for shown in (-1, 0, 1)] == [-1, 0, 1]
    assert learner.q_table().coords["action"] == [-1, 0, 1, 2]


def test_taxis_mask_rules_out_its_penalties_and_leaves_its_optimum():
    taxi = "gym:" + next(name for name in gymnasium.registry if name.startswith("Taxi"))
    masked, free = (ds.solve(taxi, use_action_mask=flag) for flag in (True, False))
    assert masked.value == pytest.approx(free.value)
    assert ds.run(taxi, "random", steps=500).runs["mean_reward"][0] >= -1
