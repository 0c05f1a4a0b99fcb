"""PettingZoo on worlds in which agents meet."""

import copy

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

import decisim as ds

SMALL = {
    "wolf-sheep": {"size": "8x6", "sheep": 30, "wolves": 8},
    "schelling": {"size": "7x6", "agents": 30},
    "flocking": {"agents": 20, "extent": 15},
    "sugarscape": {"agents": 30},
    "epidemic": {"agents": 30, "infected": 3, "recovery": 0.6},
}


def sampled(env, infos):
    return {a: env.action_space(a).sample(infos[a].get("action_mask")) for a in env.agents}


def named(env, seen, agent):
    names = env.observation_names
    names = names[agent.partition("_")[0]] if isinstance(names, dict) else names
    return dict(zip(names, seen[agent], strict=True))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("world", SMALL)
def test_each_passes_the_parallel_api_test(world):
    parallel_api_test(ds.to_pettingzoo(world, **SMALL[world]), num_cycles=20)


def test_a_reward_is_the_whole_ticks_even_for_one_eaten_before_its_turn():
    class WolvesFirst(ds.WolfSheep):
        def setup(self):
            ds.WolfSheep.setup(self)
            self.kinds = self.kinds[::-1]

    env = ds.to_pettingzoo(WolvesFirst, **SMALL["wolf-sheep"])
    _, infos = env.reset(seed=2)
    eaten = []
    for _ in range(6):
        before = len(env.agents)
        _, rewards, ended, _, infos = env.step(sampled(env, infos))
        total = env.simulation.history.series()["reward"][-1] * before
        assert sum(rewards.values()) == pytest.approx(total)
        eaten.append([rewards[agent] for agent in ended if ended[agent]])
    assert eaten[0]  # before their first turn
    assert {reward for tick in eaten for reward in tick} == {-10}


def test_each_kind_sees_the_others_around_it():
    env = ds.to_pettingzoo("wolf-sheep", sight=2, **SMALL["wolf-sheep"])
    seen, infos = env.reset(seed=1)
    seen, *_ = env.step(sampled(env, infos))
    agents = env.simulation.agents().to_dicts()
    for one in agents:
        own = named(env, seen, f"{one['kind']}_{one['agent']}")
        expected = {name: 0 for name in own if name.startswith("near.") and "[" in name}
        for other in agents:
            down, across = other["row"] - one["row"], other["column"] - one["column"]
            if other is not one and max(abs(down), abs(across)) <= 2:
                expected[f"near.{other['kind']}[{down},{across}]"] += 1
        assert own.items() >= (expected | {"energy": one["energy"]}).items()


def test_birds_see_what_they_would_perceive_and_looking_changes_nothing():
    env = ds.to_pettingzoo("flocking", **SMALL["flocking"])
    env.reset(seed=1)
    unobserved = copy.deepcopy(env.simulation)
    for _ in range(3):
        seen, *_ = env.step(dict.fromkeys(env.agents, 0.0))
        unobserved.advance()
    assert env.simulation.agents().equals(unobserved.agents())
    views = [named(env, seen, agent) for agent in env.agents]
    flows = [view["flow_x"] for view in views]
    assert flows == pytest.approx([view["near.agent.mean_vx"] for view in views])
    assert not np.allclose(flows, env.simulation.agents()["flow_x"])


def test_neighbours_in_a_network_are_seen_and_its_ending_terminates_all():
    path = [(0, 1), (1, 2), (2, 3)]
    env = ds.to_pettingzoo("epidemic", network=path, infected=4, recovery=1, sight=2)
    seen, _ = env.reset(seed=0)
    assert [named(env, seen, agent)["linked.agent.count"] for agent in env.agents] == [2, 3, 3, 2]
    _, rewards, terminated, truncated, _ = env.step(dict.fromkeys(env.agents, 0))
    assert [set(each.values()) for each in (rewards, terminated, truncated)] == [
        {-1},
        {True},
        {False},
    ]
    assert env.agents == []
