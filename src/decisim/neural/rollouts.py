"""Short imagined rollouts that branch from real states."""

from typing import Any

import numpy as np

from decisim.neural.actor_critic import ActorCritic
from decisim.neural.ensemble import Ensemble
from decisim.neural.replay import Transitions

_IMAGINED_PER_UPDATE = 32
_REAL_SHARE = 0.05


def imagined_steps(
    ensemble: Ensemble,
    belief: Any,
    learner: ActorCritic,
    policy: Any,
    real: Transitions,
    depth: int,
    updates: int,
    rng: np.random.Generator,
) -> Transitions:
    """What the actor-critic trains on in a round: imagined steps, and a few real ones.

    `belief` is the ensemble's record, and `policy` the learner's. With no `depth`, all are real.
    """
    wanted = updates * _IMAGINED_PER_UPDATE
    if depth == 0:
        return real.rows(rng.integers(len(real.rewards), size=wanted))
    rollouts = -(-wanted // (depth * ensemble.members)) * ensemble.members
    starts = real.rows(rng.integers(len(real.rewards), size=rollouts))
    observations, legal = starts.observations, starts.legal
    found = [real.rows(rng.integers(len(real.rewards), size=round(wanted * _REAL_SHARE)))]
    for _ in range(depth):
        actions = learner.choose(policy, observations, legal, rng)
        rewards, after, next_legal, terminated = ensemble.step(belief, observations, actions, rng)
        found.append(
            Transitions(observations, legal, actions, rewards, after, next_legal, terminated)
        )
        # A rollout that has ended starts over, so that every round has the same size.
        observations = np.where(terminated[:, np.newaxis], starts.observations, after)
        legal = np.where(terminated[:, np.newaxis], starts.legal, next_legal)
    return Transitions(*map(np.concatenate, zip(*found, strict=True)))
