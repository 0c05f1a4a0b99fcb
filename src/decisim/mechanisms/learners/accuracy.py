"""How far a colony's beliefs and policies are from the exact ones. Learners never see any of it."""

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.core.world import World
from decisim.exact.chain import Chain, pair_weights
from decisim.exact.linear import FixedPoints
from decisim.exact.optimum import Optimum
from decisim.exact.remembered import optimum_of
from decisim.exact.tables import NotSolvable, obstacle
from decisim.mechanisms.learners.counts import Counts

_MAX_PAIRS = 100_000


def optimum_to_compare(model: Model) -> Optimum | None:
    """The exact solution, if a learner's observations are its states and it is quick to get."""
    if isinstance(model, World) or model.defines("observe") or model.horizon or obstacle(model):
        return None
    try:
        return optimum_of(model) if model.space.size * model.action_count <= _MAX_PAIRS else None
    except NotSolvable:
        return None


def exact_errors(belief: Counts, owner: int, optimum: Optimum) -> dict[str, float]:
    """Errors in an action's worth, when its believed reward and successors meet true values."""
    tables, pairs = optimum.tables, belief.pairs[owner].ravel()[optimum.tables.pair_cell]
    seen, action, after, count = belief.successor_counts(owner)
    future = np.bincount(
        seen * tables.actions + action,
        count * np.append(optimum.values, 0.0)[after],
        minlength=tables.states * tables.actions,
    )
    believed = pairs["rewards"] + tables.discount * future[tables.pair_cell]
    visits = pairs["visits"].sum()
    with np.errstate(invalid="ignore"):  # Before anything is believed, the errors are NaN.
        errors = (believed - pairs["visits"] * optimum.pair_values()) / visits
    return {"belief_error": float(np.abs(errors).sum()), "belief_bias": float(errors.sum())}


def sampled_errors(believed: NDArray[np.float64], paid: NDArray[np.float64]) -> dict[str, float]:
    """The mean of believed less paid rewards, over real steps where there is a belief."""
    errors = (believed - paid)[~np.isnan(believed)]
    return {"belief_bias": float(errors.mean()) if len(errors) else np.nan}


def regret_of(policy: NDArray[np.float64], optimum: Optimum) -> float:
    chain = Chain.of_weights(optimum.tables, pair_weights(optimum.tables, policy))
    return optimum.value - optimum.from_start(chain.values(FixedPoints()))
