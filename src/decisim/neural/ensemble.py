"""`Ensemble`: probabilistic learned models of a step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from decisim.neural.networks import Array, Floats, Network, bounded, forward, sigmoid, trainable
from decisim.neural.replay import Transitions, standardised, units_of

_LOG_DEVIATION = -6.0, 1.0  # limits, in standard deviations of what is predicted
POOL = 8192  # the most real steps in one round of training; a fixed size is compiled once
BATCH = 64


@dataclass(frozen=True)
class Ensemble:
    """Each member gives a Gaussian for the reward and the change of each feature, and the
    probabilities that the episode ends and that each listed action is legal next.

    It holds only sizes. What has been learned is a record of `dtype`.
    """

    features: int
    actions: int
    is_listed: bool
    members: int
    hidden: int

    @cached_property
    def network(self) -> Network:
        outputs = 2 * (1 + self.features) + 1 + self.actions * self.is_listed
        inputs = self.features + self.actions
        return Network((inputs, self.hidden, self.hidden, outputs), self.members)

    @property
    def dtype(self) -> np.dtype[np.void]:
        units = [
            ("input_units", np.float32, (2, self.features)),
            ("target_units", np.float32, (2, 1 + self.features)),
        ]
        return np.dtype(trainable(self.network.size) + units)

    def initial(self, rng: np.random.Generator) -> Any:
        record: Any = np.zeros((), self.dtype)
        record["weights"] = self.network.initial(rng)
        return record

    def heads(self, outputs: Array) -> tuple[Array, Array, Array]:
        """The means, the logs of the standard deviations, and the log-odds."""
        count = 1 + self.features
        log_deviations = bounded(outputs[..., count : 2 * count], *_LOG_DEVIATION)
        return outputs[..., :count], log_deviations, outputs[..., 2 * count :]

    def train(
        self, record: Any, real: Transitions, updates: int, rate: float, rng: np.random.Generator
    ) -> None:
        """Make `updates` gradient steps on at most `POOL` real steps, and change `record`."""
        from decisim.neural import training

        goes_on = ~real.terminated
        changes = real.next_observations - real.observations
        record["input_units"] = units_of(real.observations)
        record["target_units"][:, 0] = units_of(real.rewards)
        record["target_units"][:, 1:] = units_of(changes[goes_on] if goes_on.any() else changes)
        centre, scale = record["target_units"]
        columns = (
            self._inputs(record, real.observations, real.actions),
            (np.column_stack([real.rewards, changes]) - centre) / scale,
            np.column_stack([real.terminated, real.next_legal]).astype(np.float32),
        )
        pool = [np.pad(each, ((0, POOL - len(each)), (0, 0))) for each in columns]
        batches = rng.integers(len(changes), size=(updates, self.members, BATCH), dtype=np.int32)
        training.fit_ensemble(self, record, pool, batches, rate)

    def step(
        self, record: Any, observations: Floats, actions: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats, Array, Array]:
        """Each row's reward, next observation, next legal actions and ending, by a random member.

        The rows must divide evenly among the members.
        """
        count = len(observations)
        order = rng.permutation(count)
        inputs = self._inputs(record, observations, actions)[order]
        layers = self.network.layers(record["weights"])
        outputs = forward(layers, inputs.reshape(self.members, count // self.members, -1))
        means, log_deviations, odds = self.heads(outputs.reshape(count, -1)[np.argsort(order)])
        noise = rng.standard_normal(means.shape, dtype=np.float32)
        noise[:, 0] = 0  # Only the mean reward matters to the critics.
        centre, scale = record["target_units"]
        drawn = centre + scale * (means + np.exp(log_deviations) * noise)
        terminated = rng.random(count) < sigmoid(odds[:, 0])
        legal = odds[:, 1:] >= odds[:, 1:].max(axis=1, keepdims=True, initial=-np.inf).clip(max=0)
        return drawn[:, 0], observations + drawn[:, 1:], legal, terminated

    def _inputs(self, record: Any, observations: Floats, actions: Floats) -> Floats:
        return np.hstack([standardised(observations, record["input_units"]), actions])
