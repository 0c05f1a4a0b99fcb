"""A forager is trained with Stable-Baselines3, and then lives among rule-followers.

Run it with `python examples/trained_among_rules.py`, after `pip install stable-baselines3`.
"""

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO

import decisim as ds


def food_around(observations):
    """The last nine numbers of an observation are the food in the agent's cell and around it."""
    return np.arcsinh(observations[..., -9:]).astype(np.float32)


class OneForager(gymnasium.Env):
    """The first agent of a PettingZoo world. The others wander, and nobody starves."""

    def __init__(self):
        self.world = ds.to_pettingzoo(
            "forage", agents=40, reproduction=False, endowment=1000, max_cycles=100
        )
        self.action_space = self.world.action_space("agent_0")
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (9,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        observations, _ = self.world.reset(seed)
        return food_around(observations["agent_0"]), {}

    def step(self, action):
        moves = self.np_random.integers(self.action_space.n, size=len(self.world.agents))
        actions = dict(zip(self.world.agents, moves, strict=True)) | {"agent_0": action}
        observation, *rest = (each["agent_0"] for each in self.world.step(actions))
        return food_around(observation), *rest


def train(steps=30_000):
    options = {"n_steps": 512, "gamma": 0.5, "learning_rate": 1e-3, "seed": 0, "device": "cpu"}
    return PPO("MlpPolicy", OneForager(), **options).learn(steps)


def compete(network, steps=300, runs=10):
    def trained(observations, legal, rng):
        with torch.no_grad():
            moves = network.policy.get_distribution(torch.as_tensor(food_around(observations)))
        # A draw by the Gumbel trick. With the likeliest move, a child would never leave its parent.
        scores = moves.distribution.logits.numpy() + rng.gumbel(size=legal.shape)
        return np.where(legal, scores, -np.inf).argmax(axis=1)

    return ds.run("forage", {trained: 5, "greedy": 5, "random": 5}, steps=steps, runs=runs)


if __name__ == "__main__":
    print(compete(train()))
