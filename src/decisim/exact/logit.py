"""The exact choices of an agent whose payoffs get extreme-value shocks (Rust 1987)."""

from collections.abc import Callable
from functools import partial

import numpy as np

from decisim.exact.bellman import continuation_values
from decisim.exact.chain import Chain
from decisim.exact.linear import FixedPoints
from decisim.exact.tables import Floats, Tables, refusal

Future = Callable[[Floats], Floats]
MAX_PLAN_CELLS = 100_000_000  # horizon × states × actions
_ROUNDS, _SETTLED = 500, 1e-10
_FULL_STEPS = 30  # After these it moves part of the way, since biased selves can go round a cycle.


def logit_plan(tables: Tables, temperature: float, bias: float, naive: bool) -> Floats:
    """The probability of each pair, for each step up to the horizon or for all steps."""
    lines = logit_values(tables, temperature, 1.0 if naive else bias)
    return np.array(
        [
            _choices(tables, tables.pair_reward + bias * _future(tables, v), temperature)
            for v in lines
        ]
    )


def logit_values(
    tables: Tables, temperature: float, bias: float, future: Future | None = None
) -> Floats:
    """The values that follow each step up to the horizon, or all steps.

    P(a | s) ∝ exp((r + `bias` · β E v(s′)) / T), and v(s) = Σ P(a | s) (r + β E v(s′) − T ln P),
    where the last term is the mean shock to a chosen action. A naive agent's v has no bias in P.
    `future` gives β E v(s′) by pair, where the tables do so only roughly.
    """
    if (tables.horizon or 1) * tables.states * tables.actions > MAX_PLAN_CELLS:
        raise refusal(tables.name, "its states, actions and horizon are too many for `logit`.")
    future = future or partial(_future, tables)
    if tables.horizon is None:
        return _endless_values(tables, temperature, bias, future)[np.newaxis]
    lines = np.zeros((tables.horizon, tables.states))
    for step in reversed(range(1, tables.horizon)):
        ahead = future(lines[step])
        odds = _choices(tables, tables.pair_reward + bias * ahead, temperature)
        rewards = _mean(tables, odds, tables.pair_reward + ahead)
        lines[step - 1] = rewards + _shocks(tables, odds, temperature)
    return lines


def plan_value(tables: Tables, plan: Floats) -> float:
    """The expected rewards from the start up to the horizon, without the shocks."""
    values = np.zeros(tables.states)
    for odds in plan[::-1]:
        values = _mean(tables, odds, tables.pair_reward + _future(tables, values))
    return float(tables.start @ values)


def _endless_values(tables: Tables, temperature: float, bias: float, future: Future) -> Floats:
    """Policy iteration, which without a bias is Newton's method."""
    solver, values = FixedPoints(), np.zeros(tables.states)
    odds = _choices(tables, np.zeros(tables.pairs), temperature)
    ahead = np.zeros(tables.pairs)
    for rounds in range(_ROUNDS):
        chain = Chain.of_weights(tables, odds)
        if tables.discount == 1 and not chain.always_ends():
            break
        gains = chain.reward + _shocks(tables, odds, temperature)
        gains += _mean(tables, odds, ahead - _future(tables, values))
        before, values = values, chain.endless_total(gains, tables.discount, solver, values)
        ahead = future(values)
        new = _choices(tables, tables.pair_reward + bias * ahead, temperature)
        is_still = np.abs(values - before).max() <= 1e-13 * np.abs(values).max()
        if np.abs(new - odds).max() <= _SETTLED or (is_still and rounds and bias == 1):
            return values
        odds = new if rounds < _FULL_STEPS or bias == 1 else odds + (new - odds) / 4
    raise refusal(
        tables.name, "the choices of `logit` do not settle. Set a horizon, or another temperature."
    )


def _future(tables: Tables, values: Floats) -> Floats:
    return np.asarray(continuation_values(tables, values)[tables.pair_row])


def _choices(tables: Tables, worth: Floats, temperature: float) -> Floats:
    firsts, states = tables.first_pair[:-1], tables.pair_state
    weights = np.exp((worth - np.maximum.reduceat(worth, firsts)[states]) / temperature)
    return np.asarray(weights / np.add.reduceat(weights, firsts)[states])


def _mean(tables: Tables, odds: Floats, by_pair: Floats) -> Floats:
    return np.add.reduceat(odds * by_pair, tables.first_pair[:-1])


def _shocks(tables: Tables, odds: Floats, temperature: float) -> Floats:
    return -temperature * _mean(tables, odds, np.log(np.where(odds > 0, odds, 1.0)))
