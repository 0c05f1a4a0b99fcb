import copy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import decisim as ds


class Well(ds.Model):
    """Has a real state, real actions and a layer, and fails on request."""

    def setup(self):
        self.water = ds.Layer([[10.0]], regrowth=1)
        self.state = {"drawn": ds.Real()}
        self.actions = ds.Interval(0, 5, 6)

    def step(self, state, action, chance):
        state.drawn = self.water.take(0, 0, action)
        return state.drawn + 0 / (action - 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["decisim/McCall-v0", "decisim/Huggett-v0"])
def test_registered_environments_pass_the_checker_without_a_warning(name):
    check_env(gymnasium.make(name).unwrapped)


@pytest.mark.parametrize(
    "program",
    [
        "import sys, decisim; assert 'gymnasium' not in sys.modules; import gymnasium",
        "import gymnasium, decisim",
    ],
)
def test_importing_both_packages_in_either_order_registers_them(program):
    check = "; gymnasium.spec('decisim/McCall-v0')"
    subprocess.run([sys.executable, "-c", program + check], check=True, timeout=60)


@pytest.mark.filterwarnings("ignore:.*Box")  # advice on the ranges of spaces
def test_a_users_model_passes_the_checker_and_a_seed_restores_its_layers():
    env = ds.to_gymnasium(Well)
    check_env(env)
    for _ in range(2):
        env.reset(seed=1)
        assert [env.step(np.array([9.0]))[0].item() for _ in range(4)] == [5, 5, 2, 1]


def test_an_error_points_into_the_users_model():
    env = ds.to_gymnasium(Well)
    env.reset()
    with pytest.raises(ds.RunError, match=r"test_gym_env.py:\d+: ZeroDivisionError"):
        env.step(1.0)


def test_the_optimal_policy_earns_the_exact_value():
    env, solution = gymnasium.make("decisim/McCall-v0", benefit=40), ds.solve("mccall", benefit=40)
    env.reset(seed=0)
    returns = np.zeros(4000)
    for episode in range(len(returns)):
        (state, _), weight, over = env.reset(), 1.0, False
        while not over:
            state, reward, ended, cut_short, _ = env.step(solution.policy[state])
            returns[episode] += weight * reward
            weight, over = weight * 0.9, ended or cut_short
    assert abs(returns.mean() - 439.411173) < 4 * returns.std() / np.sqrt(len(returns))


def test_a_time_limit_is_not_an_ending():
    env = ds.to_gymnasium("mccall", episode_length=3)
    accept, reject = map(env.model.labels().index, ("accept", "reject"))
    env.reset(seed=0)
    assert [env.step(reject)[2:4] for _ in range(3)] == [(False, False)] * 2 + [(False, True)]
    env.reset()
    assert env.step(accept)[2:4] == (True, False)


def test_an_illegal_quantity_becomes_the_nearest_legal_one_or_raises():
    env, strict = ds.to_gymnasium("huggett"), ds.to_gymnasium("huggett", strict=True)
    most = np.flatnonzero(env.reset(seed=0)[1]["action_mask"])[-1]
    strict.reset(seed=0)
    *replaced, info = env.step(env.action_space.n - 1)
    *legal, legal_info = strict.step(most)
    assert (replaced, info["replaced"], legal_info["replaced"]) == (legal, True, False)
    with pytest.raises(ds.RunError, match="not legal"):
        strict.step(env.action_space.n - 1)


def test_a_copy_goes_on_exactly_as_the_original():
    env = gymnasium.make("decisim/Huggett-v0")
    env.reset(seed=0)
    env.step(1)
    twin = copy.deepcopy(env)
    assert [twin.step(1)[:4] for _ in range(20)] == [env.step(1)[:4] for _ in range(20)]


@pytest.mark.parametrize("action", [-1, 99, 0.5, np.nan])
def test_an_action_outside_the_space_is_refused(action):
    env = ds.to_gymnasium("mccall")
    env.reset()
    with pytest.raises(ds.InputError, match="is not in Discrete"):
        env.step(action)


def test_the_wrong_adapter_names_the_right_one():
    with pytest.raises(ds.InputError, match="to_pettingzoo"):
        ds.to_gymnasium("forage")
    with pytest.raises(ds.InputError, match="to_gymnasium"):
        ds.to_pettingzoo("mccall")


def episode_length(env):
    env.reset(seed=0)
    return next(step for step in range(1, 999) if any(env.step(0)[2:4]))


@pytest.mark.parametrize(
    ("keywords", "steps"),
    [
        ({}, 50),
        ({"max_episode_steps": 500}, 500),
        ({"max_episode_steps": 5}, 5),
        ({"episode_length": 200}, 200),
        ({"max_episode_steps": 500, "horizon": 7}, 7),
    ],
)
def test_max_episode_steps_replaces_the_default_length(keywords, steps):
    env = gymnasium.make("decisim/Huggett-v0", **keywords)
    assert episode_length(env) == episode_length(env.spec.make()) == steps


def test_the_limit_of_a_users_own_id_counts():
    gymnasium.register("test/Own-v0", lambda: ds.to_gymnasium("huggett"), max_episode_steps=80)
    assert episode_length(gymnasium.make("test/Own-v0")) == 80


@pytest.mark.filterwarnings("error")
def test_stable_baselines_can_ask_for_pictures():
    env = gymnasium.make("decisim/McCall-v0", render_mode="rgb_array")
    first, second = ((env.reset(seed=seed), env.render())[1] for seed in (0, 1))
    assert (first.dtype, first.shape[2], first.shape) == (np.uint8, 3, second.shape)
    assert (first != second).any()


def test_maskable_ppo_finds_the_mask_through_wrappers_and_in_a_copy():
    env = gymnasium.make("decisim/Huggett-v0")
    env.reset(seed=0)
    mask = env.step(1)[4]["action_mask"]
    assert 0 < mask.sum() < len(mask)
    for each in (env, copy.deepcopy(env)):
        assert each.get_wrapper_attr("action_masks")().tolist() == (mask == 1).tolist()


def test_a_users_file_runs_in_a_spawned_process_as_it_does_here(request):
    env = ds.to_gymnasium(f"{request.config.rootpath}/examples/inventory.py:Inventory")
    spawned = gymnasium.make_vec(env.spec, 1, "async", vector_kwargs={"context": "spawn"})
    try:
        assert spawned.reset(seed=3)[0][0] == env.reset(seed=3)[0]
        assert [spawned.step([1])[1][0] for _ in range(9)] == [env.step(1)[1] for _ in range(9)]
    finally:
        spawned.close()


def test_layers_diffuse_between_steps():
    class Seepage(Well):
        interpreted = True

        def setup(self):
            super().setup()
            self.water = ds.Layer(100, start=[[0, 16]], diffusion=0.5)

    env = ds.to_gymnasium(Seepage)
    env.reset(seed=0)
    assert [env.step(np.array([5.0]))[1] for _ in range(2)] == [1, 15 / 16]
