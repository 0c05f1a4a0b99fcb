import pickle

import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

import decisim as ds


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("world", "settings"),
    [("forage", {"size": "8x6", "consumption": 1}), ("forage", {"consumption": 9}), ("cobweb", {})],
)
def test_worlds_pass_the_parallel_api_test_without_a_warning(world, settings):
    env = ds.to_pettingzoo(world, **settings)
    parallel_api_test(env, num_cycles=60)
    parallel_seed_test(lambda: ds.to_pettingzoo(world, **settings), num_cycles=10)


@pytest.mark.filterwarnings("ignore::UserWarning")  # advice on the ranges of spaces
def test_the_turn_based_wrapper_copes_with_births():
    env = ds.to_pettingzoo("forage", size="6x6", consumption=1)
    api_test(parallel_to_aec(env), num_cycles=1000)


def test_playing_back_a_runs_actions_gives_that_run_with_its_births_and_deaths():
    settings = {"size": "7x5", "consumption": 1.5, "agents": 12}
    run = ds.Simulation("forage", "greedy", seed=4, **settings)
    env = ds.to_pettingzoo("forage", strict=True, **settings)
    env.reset(seed=4)
    deaths = 0
    for _ in range(80):
        run._loop.reserve([run.population], 80)
        run._loop.open_tick()
        run._loop.decide(0, False)
        crowd = run.crowd
        chosen = zip(crowd.agents["id"][: crowd.count], crowd.actions, strict=False)
        seen, _, ended, _, _ = env.step({f"agent_{number}": action for number, action in chosen})
        run._loop.close_tick()
        assert all(env.observation_space(agent).contains(seen[agent]) for agent in seen)
        theirs = run.agents().select("agent", "row", "column", "stock").rows()
        assert {f"agent_{row[0]}": row[1:] for row in theirs} == {
            agent: tuple(seen[agent][:3]) for agent in env.agents
        }
        deaths += sum(ended.values())
    assert deaths > 0
    assert len(env.possible_agents) == len(env.agents) + deaths > 12


@pytest.fixture
def corner(tmp_path):
    (tmp_path / "map.csv").write_text("1,2,3\n4,NaN,6\n")
    return {"map": tmp_path / "map.csv", "start": "0,0", "agents": 1}


def test_an_agent_sees_the_cells_around_it_as_it_will_find_them(corner):
    env = ds.to_pettingzoo("forage", **corner, regrowth=0.5, max_cycles=1)
    seen, infos = env.reset(seed=0)
    assert seen["agent_0"][-9:].tolist() == [-1, -1, -1, -1, 1, 2, -1, 4, -1]
    assert np.array(env.action_names)[infos["agent_0"]["action_mask"] == 1].tolist() == [
        "stay", "E", "S",
    ]  # fmt: skip
    seen, rewards, ended, cut_short, infos = env.step({"agent_0": env.action_names.index("N")})
    assert infos["agent_0"]["replaced"]  # by staying, to eat the cell's one unit
    assert seen["agent_0"][env.observation_names.index("food[0,0]")] == 0.5
    assert (rewards, ended, cut_short) == ({"agent_0": 1}, {"agent_0": False}, {"agent_0": True})
    assert env.agents == []


def test_a_death_is_an_ending_with_its_reward(corner):
    env = ds.to_pettingzoo("forage", **corner, endowment=0, death_penalty=50, max_cycles=1)
    env.reset(seed=0)
    assert env.step({"agent_0": 0})[1:4] == (
        {"agent_0": -49},
        {"agent_0": True},
        {"agent_0": False},
    )


@pytest.mark.parametrize("actions", [{}, {"agent_0": 9}, {"agent_0": 0.5}, {"agent_0": "north"}])
def test_a_missing_or_impossible_action_is_refused_before_the_step(corner, actions):
    env = ds.to_pettingzoo("forage", **corner)
    env.reset(seed=0)
    with pytest.raises(ds.InputError, match="action"):
        env.step(actions)
    assert env.simulation.step == 0


def test_supersuits_copies_of_a_new_environment_play_different_runs():
    env = ds.to_pettingzoo("forage", size="9x9")
    first, second = (pickle.loads(pickle.dumps(env)) for _ in range(2))
    assert str(first.reset()[0]) != str(second.reset()[0])
    assert str(first.reset(seed=1)[0]) == str(second.reset(seed=1)[0])
    assert str(first.reset()[0]) == str(second.reset()[0])


def test_supersuits_black_death_may_step_once_nobody_is_left(corner):
    env = ds.to_pettingzoo("forage", **corner, max_cycles=1)
    env.reset(seed=0)
    env.step({"agent_0": 0})
    assert env.step({}) == ({},) * 5
    with pytest.raises(ds.InputError, match="Call reset"):
        env.step({"agent_0": 0})


def test_supersuits_frame_skip_finds_a_generator_that_follows_the_seed(corner):
    env = ds.to_pettingzoo("forage", **corner)
    first, again, other = ((env.reset(seed=seed), env.np_random.random())[1] for seed in (1, 1, 2))
    assert first == again != other
