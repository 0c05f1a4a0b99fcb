"""`ActorCritic`: a soft actor-critic (Haarnoja et al. 2018), for real or listed actions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from decisim.neural.networks import Array, Floats, Layers, Network, bounded, forward, trainable
from decisim.neural.replay import Transitions, standardised, units_of

_LOG_DEVIATION = -5.0, 1.0
_FIRST_TEMPERATURE = 0.3  # in standard deviations of the reward
_ILLEGAL = -1e9  # a logit; infinity would make gradients NaN
BATCH = 128


@dataclass(frozen=True)
class ActorCritic:
    """An actor, two critics and a temperature, whose weights follow one another in one vector.

    It holds only sizes. What has been learned is a record of `dtype`.
    """

    features: int
    actions: int
    is_listed: bool
    hidden: int

    @cached_property
    def actor(self) -> Network:
        outputs = self.actions if self.is_listed else 2 * self.actions
        return Network((self.features, self.hidden, self.hidden, outputs))

    @cached_property
    def critics(self) -> Network:
        """For listed actions, they give the values of all at once."""
        if self.is_listed:
            return Network((self.features, self.hidden, self.hidden, self.actions), 2)
        return Network((self.features + self.actions, self.hidden, self.hidden, 1), 2)

    @property
    def dtype(self) -> np.dtype[np.void]:
        size = self.actor.size + self.critics.size + 1
        more = [("average", np.float32, (size,)), ("units", np.float32, (2, self.features))]
        return np.dtype(trainable(size) + more)

    def initial(self, rng: np.random.Generator) -> Any:
        record: Any = np.zeros((), self.dtype)
        parts = self.actor.initial(rng), self.critics.initial(rng), [math.log(_FIRST_TEMPERATURE)]
        record["weights"] = record["average"] = np.concatenate(parts)
        record["units"][1] = 1
        return record

    def parts(self, weights: Array) -> tuple[Layers, Layers, Array]:
        """The actor, the critics and the log of the temperature."""
        critics = self.critics.layers(weights[self.actor.size :])
        return self.actor.layers(weights), critics, weights[-1]

    def gaussian(self, actor: Layers, inputs: Array) -> tuple[Array, Array]:
        """The mean and the log of the standard deviation of each component, before its tanh."""
        outputs = forward(actor, inputs)[0]
        return outputs[:, : self.actions], bounded(outputs[:, self.actions :], *_LOG_DEVIATION)

    def logits(self, actor: Layers, inputs: Array, legal: Array) -> Array:
        outputs = forward(actor, inputs)[0]
        return outputs.__array_namespace__().where(legal, outputs, _ILLEGAL)

    def choose(
        self, record: Any, observations: Floats, legal: Array, rng: np.random.Generator | None
    ) -> Floats:
        """Actions as in `Transitions`. Without `rng`, the averaged actor's likeliest ones."""
        actor = self.actor.layers(record["weights" if rng else "average"])
        inputs = standardised(observations, record["units"])
        if self.is_listed:
            logits = self.logits(actor, inputs, legal)
            best = (logits + rng.gumbel(size=logits.shape) if rng else logits).argmax(axis=1)
            return np.asarray(best[:, np.newaxis] == np.arange(self.actions), dtype=np.float32)
        means, log_deviations = self.gaussian(actor, inputs)
        if rng:
            means = means + np.exp(log_deviations) * rng.standard_normal(means.shape, np.float32)
        return np.asarray(np.tanh(means))

    def train(
        self,
        record: Any,
        real: Transitions,
        steps: Transitions,
        updates: int,
        rate: float,
        discount: float,
        rng: np.random.Generator,
    ) -> None:
        """Make `updates` gradient steps on `steps`, in the units of `real`, and change `record`."""
        from decisim.neural import training

        def centred(each: Transitions) -> Floats:
            """Every value falls by the same amount, since an ending gives up all later means."""
            forgone = np.where(each.terminated, 1 / (1 - discount), 1)
            return np.asarray(each.rewards - real.rewards.mean() * forgone, dtype=np.float32)

        record["units"] = units = units_of(real.observations)
        scaled = steps._replace(
            observations=standardised(steps.observations, units),
            rewards=centred(steps) / units_of(centred(real))[1],
            next_observations=standardised(steps.next_observations, units),
        )
        batches = rng.integers(len(steps.rewards), size=(updates, BATCH), dtype=np.int32)
        shape = updates, 2 * BATCH, 0 if self.is_listed else self.actions
        noise = rng.standard_normal(shape, dtype=np.float32)
        training.fit_actor_critic(self, record, scaled, batches, noise, rate, discount)
