"""A forager is trained alone with Stable-Baselines3, and then lives among rule-followers.

Run it with `python examples/trained_among_rules.py`, after `pip install stable-baselines3`.
"""

import gymnasium
import numpy as np
from stable_baselines3 import PPO

import decisim as ds


def food_around(observations):
    """The last nine numbers of an observation are the food in the agent's cell and around it."""
    return np.arcsinh(observations[..., -9:]).astype(np.float32)


class LoneForager(gymnasium.Env):
    """The PettingZoo world with one agent, who cannot starve."""

    def __init__(self):
        self.world = ds.to_pettingzoo(
            "forage", agents=1, reproduction=False, endowment=1000, max_cycles=200
        )
        self.action_space = self.world.action_space("agent_0")
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (9,))

    def reset(self, seed=None, options=None):
        observations, _ = self.world.reset(seed)
        return food_around(observations["agent_0"]), {}

    def step(self, action):
        observation, *rest = (each["agent_0"] for each in self.world.step({"agent_0": action}))
        return food_around(observation), *rest


def train(steps=30_000):
    options = {"n_steps": 512, "gamma": 0.5, "learning_rate": 1e-3, "seed": 0, "device": "cpu"}
    return PPO("MlpPolicy", LoneForager(), **options).learn(steps)


def compete(network, steps=300, runs=10):
    def trained(observations, legal):
        return network.predict(food_around(observations), deterministic=True)[0]

    # PPO knows no masks, so an illegal move is replaced, as it was in training.
    policy = ds.Policy(function=trained, strict=False)
    return ds.run("forage", {policy: 5, "greedy": 5, "random": 5}, steps=steps, runs=runs)


if __name__ == "__main__":
    print(compete(train()))
