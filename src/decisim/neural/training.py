"""The losses and the gradient steps. Only this module imports JAX and Optax.

A round is one compiled scan over batches. NumPy makes all random draws beforehand.
"""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.lax import stop_gradient

from decisim.neural.actor_critic import ActorCritic
from decisim.neural.ensemble import Ensemble
from decisim.neural.networks import Array, Layers, forward
from decisim.neural.replay import Transitions

_WEIGHT_DECAY = 0.05  # of the ensemble, as in AdamW
# How far the averages move at each update. That of the critics gives their targets.
_ACTOR_AVERAGING, _CRITIC_AVERAGING = 0.002, 0.02
_LISTED_ENTROPY = 0.2  # the aim, as a share of that of a uniform choice
_ADAM = optax.scale_by_adam()
_TRAINED = "weights", "updates", "momentum", "variance"


def fit_ensemble(
    ensemble: Ensemble, record: Any, pool: list[Array], batches: Array, rate: float
) -> None:
    """`pool` holds the inputs, the real targets and the yes-or-no targets of real steps."""
    state = {name: record[name] for name in _TRAINED}
    for name, value in _fit_ensemble(ensemble, state, pool, batches, rate).items():
        record[name] = value


def fit_actor_critic(
    learner: ActorCritic,
    record: Any,
    steps: Transitions,
    batches: Array,
    noise: Array,
    rate: float,
    discount: float,
) -> None:
    state = {name: record[name] for name in (*_TRAINED, "average")}
    trained = _fit_actor_critic(learner, state, steps, batches, noise, rate, discount)
    for name, value in trained.items():
        record[name] = value


def _descend(state: dict[str, Array], gradients: Any, rate: Array, decay: float) -> dict[str, Any]:
    """One step of Adam. On one flat vector it compiles and runs faster than layer by layer."""
    flat = jnp.concatenate([each.ravel() for each in jax.tree.leaves(gradients)])
    adam = optax.ScaleByAdamState(state["updates"], state["momentum"], state["variance"])
    direction, adam = _ADAM.update(flat, adam)
    weights = state["weights"] - rate * (direction + decay * state["weights"])
    return state | dict(zip(_TRAINED, (weights, *adam), strict=True))


@partial(jax.jit, static_argnums=0)
def _fit_ensemble(
    ensemble: Ensemble, state: dict[str, Array], pool: list[Array], batches: Array, rate: Array
) -> Any:
    def loss(layers: Layers, inputs: Array, targets: Array, flags: Array) -> Array:
        means, log_deviations, odds = ensemble.heads(forward(layers, inputs))
        gaussian = 0.5 * ((targets - means) * jnp.exp(-log_deviations)) ** 2 + log_deviations
        # Without this weight, what is already predicted well takes over (Seitzer et al. 2022).
        gaussian *= stop_gradient(jnp.exp(log_deviations))
        bernoulli = optax.sigmoid_binary_cross_entropy(odds, flags)
        # After an ending there is no next state, so only the first of each kind counts.
        return sum(
            jnp.where((jnp.arange(each.shape[-1]) == 0) | (flags[..., :1] == 0), each, 0).sum()
            for each in (gaussian, bernoulli)
        )

    def update(state: dict[str, Array], drawn: Any) -> tuple[dict[str, Array], None]:
        rows, rate = drawn
        layers = ensemble.network.layers(state["weights"])
        gradients = jax.grad(loss)(layers, *(column[rows] for column in pool))
        return _descend(state, gradients, rate, _WEIGHT_DECAY), None

    # The rate falls within a round, so that the rollouts see little of the last batches' noise.
    rates = rate * jnp.linspace(1, 0, len(batches), endpoint=False)
    return jax.lax.scan(update, state, (batches, rates))[0]


@partial(jax.jit, static_argnums=0)
def _fit_actor_critic(
    learner: ActorCritic,
    state: dict[str, Array],
    steps: Transitions,
    batches: Array,
    noise: Array,
    rate: Array,
    discount: Array,
) -> Any:
    soft_value = _listed_value if learner.is_listed else _real_value
    is_actor = jnp.arange(len(state["weights"])) < learner.actor.size
    averaging = jnp.where(is_actor, _ACTOR_AVERAGING, _CRITIC_AVERAGING)

    def loss(parts: Any, targets: Array, batch: Transitions, noise: Array) -> Array:
        """The sum of three losses, each of which moves only its own part."""
        actor, critics, log_temperature = parts
        if learner.is_listed:
            values = (forward(critics, batch.observations) * batch.actions).sum(axis=-1)
            aim = _LISTED_ENTROPY * jnp.log(batch.legal.sum(axis=1)).mean()
        else:
            values = forward(critics, jnp.hstack([batch.observations, batch.actions]))[..., 0]
            aim = jnp.asarray(-learner.actions)
        worth, entropy = soft_value(
            learner, actor, stop_gradient(critics), batch.observations, batch.legal, noise
        )
        return (
            ((values - targets) ** 2).mean()
            - (worth + stop_gradient(jnp.exp(log_temperature)) * entropy).mean()
            + log_temperature * stop_gradient(entropy.mean() - aim)
        )

    def update(state: dict[str, Array], drawn: Any) -> tuple[dict[str, Array], None]:
        batch, (now, then) = steps.rows(drawn[0]), jnp.split(drawn[1], 2)
        parts, slow_critics = learner.parts(state["weights"]), learner.parts(state["average"])[1]
        worth, entropy = soft_value(
            learner, parts[0], slow_critics, batch.next_observations, batch.next_legal, then
        )
        later = jnp.where(batch.terminated, 0, worth + jnp.exp(parts[2]) * entropy)
        gradients = jax.grad(loss)(parts, batch.rewards + discount * later, batch, now)
        state = _descend(state, gradients, rate, 0.0)
        average = optax.incremental_update(state["weights"], state["average"], averaging)
        return state | {"average": average}, None

    return jax.lax.scan(update, state, (batches, noise))[0]


def _real_value(
    learner: ActorCritic, actor: Layers, critics: Layers, inputs: Array, legal: Array, noise: Array
) -> tuple[Array, Array]:
    """The lower critic's value of a drawn action, and minus the log of its density."""
    means, log_deviations = learner.gaussian(actor, inputs)
    drawn = means + jnp.exp(log_deviations) * noise
    log_slope = 2 * (math.log(2) - drawn - jax.nn.softplus(-2 * drawn))  # of tanh
    surprise = 0.5 * (noise**2 + math.log(2 * math.pi)) + log_deviations + log_slope
    values = forward(critics, jnp.hstack([inputs, jnp.tanh(drawn)]))[..., 0]
    return jnp.minimum(*values), surprise.sum(axis=1)


def _listed_value(
    learner: ActorCritic, actor: Layers, critics: Layers, inputs: Array, legal: Array, noise: Array
) -> tuple[Array, Array]:
    """The same two as expectations over the legal actions (Christodoulou 2019)."""
    log_odds = jax.nn.log_softmax(learner.logits(actor, inputs, legal))
    odds, values = jnp.exp(log_odds), jnp.minimum(*forward(critics, inputs))
    return (odds * values).sum(axis=1), -(odds * log_odds).sum(axis=1)
