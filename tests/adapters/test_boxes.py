"""Real observations and actions, from Gymnasium and to it."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import decisim as ds
from decisim.core.action_space import RealActions


class Echo(gymnasium.Env):
    """Shows its last action, and pays its first component."""

    def __init__(self, reach=2.0):
        self.action_space = Box(np.float32([-1, 0]), np.float32([1, float(reach)]))
        self.observation_space = Box(-np.inf, np.inf, (2,))

    def reset(self, *, seed=None, options=None):
        return np.zeros(2, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return action, float(action[0]), False, False, {}


gymnasium.register("test/BoxEcho-v0", Echo, max_episode_steps=10)


def test_components_reach_the_environment_and_its_observation_the_state():
    def steady(model, state, chance):
        return 0.3, 1.7

    simulation = ds.Simulation("gym:test/BoxEcho-v0", steady)
    simulation.advance(3)
    agent = simulation.agents().row(0, named=True)
    assert (agent["observation_0"], agent["observation_1"]) == pytest.approx((0.3, 1.7), abs=1e-7)
    assert (agent["last_action_0"], agent["last_action_1"]) == pytest.approx((0.3, 1.7), abs=1e-7)
    assert ds.run("gym:test/BoxEcho-v0", steady, steps=5).runs["test_return"][0] == pytest.approx(3)


def test_an_unbounded_observation_gets_the_range_of_random_play_unless_one_is_given():
    seen = ds.from_gymnasium("test/BoxEcho-v0").prepare().state["observation_1"]
    assert (seen.low, seen.high) == pytest.approx((0, 2), abs=0.01)
    told = ds.from_gymnasium("test/BoxEcho-v0", observation_ranges="[[-5,5],[0,9]]").prepare()
    assert told.state["observation_1"] == ds.Real(0, 9)
    with pytest.raises(ds.InputError, match=r"a pair .* for each of 2"):
        ds.from_gymnasium("test/BoxEcho-v0", observation_ranges=[[0, 1]]).prepare()


def test_an_unbounded_action_is_refused():
    with pytest.raises(ds.InputError, match=r"unbounded action space.*finite ends"):
        ds.from_gymnasium("test/BoxEcho-v0", reach="1e999")


class Drift(ds.Model):
    def setup(self):
        self.state = {"x": ds.Real()}
        self.actions = [ds.Interval(-1, 1), ds.Interval(0, 2)]
        self.feature_ranges = {"square": ds.Real(0, 1), "is_right": ds.Integer(0, 1)}

    def features(self, state):
        return state.x**2, state.x > 0

    def step(self, state, action, chance):
        state.x += action[0]
        return action[1]


def test_features_and_components_are_boxes():
    env = ds.to_gymnasium(Drift)
    check_env(env)
    env.reset(seed=0)
    observation, reward, *_, info = env.step(np.array([0.75, 0.5]))
    assert (observation.tolist(), reward, info["clipped"]) == ([0.5625, 1], 0.5, False)
    observation, *_, info = env.step(np.array([0.75, 0.5]))
    assert (observation.tolist(), info["clipped"]) == ([1, 1], True)
    with pytest.raises(ds.InputError, match="is not in Box"):
        env.step(np.zeros(3))


@pytest.mark.parametrize(
    ("model", "action", "message"),
    [(Drift, 0.5, "must return a tuple"), ("growth", (0.5, 0.5), "action is one number")],
)
def test_a_rule_must_give_as_many_numbers_as_the_action_has(model, action, message):
    def rule(model, state, chance):
        return action

    with pytest.raises(ds.DecisimError, match=message):
        ds.Simulation(model, rule, debug=True).advance()


@given(st.lists(st.floats(0, 1), min_size=2, max_size=8))
def test_components_survive_as_one_number(shares):
    actions = RealActions([ds.Interval(-axis, 3) for axis in range(len(shares))])
    given = np.array([[-axis + share * (3 + axis) for axis, share in enumerate(shares)]])
    (number,) = actions.numbers(given)
    widths = actions.axes["high"] - actions.axes["low"]
    found = [actions.component(number, axis) for axis in range(len(shares))]
    assert (np.abs(found - given[0]) <= widths * 2.0 ** (-52 / len(shares))).all()
    assert sum(actions.term(axis, value) for axis, value in enumerate(found)) == number
