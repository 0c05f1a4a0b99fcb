"""The exact choices of an agent whose payoffs get extreme-value shocks (Rust 1987)."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from decisim.exact.bellman import continuation_values
from decisim.exact.chain import Chain
from decisim.exact.linear import FixedPoints
from decisim.exact.tables import Floats, Indices, Tables, refusal
from decisim.native import kernel, unchecked

Future = Callable[[Floats], Floats]
MAX_PLAN_CELLS = 100_000_000  # horizon × states × actions
_ROUNDS, _SETTLED = 500, 1e-10
_DENSE_STATES = 99  # BLAS gives larger systems to threads, which stall when all cores are busy.
_UNSETTLED = "the choices of `logit` do not settle. Set a horizon, or another temperature."
_FULL_STEPS = 30  # After these it moves part of the way, since biased selves can go round a cycle.


def logit_plan(
    tables: Tables, temperature: float, bias: float, naive: bool, guess: Floats | None = None
) -> Floats:
    """The probability of each pair, for each step up to the horizon or for all steps.

    A `guess` at the values saves time, and is overwritten with them.
    """
    lines = logit_values(tables, temperature, 1.0 if naive else bias, guess=guess)
    if guess is not None:
        guess[:] = lines[0]
    return np.array(
        [
            _choices(tables, tables.pair_reward + bias * _future(tables, v), temperature)
            for v in lines
        ]
    )


def logit_values(
    tables: Tables,
    temperature: float,
    bias: float,
    future: Future | None = None,
    guess: Floats | None = None,
) -> Floats:
    """The values that follow each step up to the horizon, or all steps.

    P(a | s) ∝ exp((r + `bias` · β E v(s′)) / T), and v(s) = Σ P(a | s) (r + β E v(s′) − T ln P),
    where the last term is the mean shock to a chosen action. A naive agent's v has no bias in P.
    `future` gives β E v(s′) by pair, where the tables do so only roughly.
    """
    if (tables.horizon or 1) * tables.states * tables.actions > MAX_PLAN_CELLS:
        raise refusal(tables.name, "its states, actions and horizon are too many for `logit`.")
    if tables.horizon is None:
        if future is None and bias == 1 and tables.discount < 1 and tables.states <= _DENSE_STATES:
            return _small_values(tables, temperature, guess)[np.newaxis]
        return _endless_values(tables, temperature, bias, future or partial(_future, tables))[
            np.newaxis
        ]
    future = future or partial(_future, tables)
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
    raise refusal(tables.name, _UNSETTLED)


def _small_values(tables: Tables, temperature: float, guess: Floats | None) -> Floats:
    """Newton's method on a full matrix, which a fit repeats hundreds of times."""
    count, worth = tables.states, np.zeros(tables.pairs)
    values = np.zeros(count) if guess is None else guess.copy()
    pairs = tables.first_pair, tables.pair_reward, tables.pair_row
    rows = tables.first_entry, tables.successor, tables.probability
    for _ in range(_ROUNDS):
        system, gains = np.eye(count), np.zeros(count)
        _linearise(*pairs, *rows, tables.discount, temperature, values, worth, system, gains)
        change = np.linalg.solve(system, gains)
        values += change
        # What is left is about the square of this, and only differences move the choices.
        if np.ptp(change) <= 1e-6 * temperature + 1e-12 * np.abs(values).max():
            return values
    raise refusal(tables.name, _UNSETTLED)


@kernel
@unchecked
def _linearise(
    first_pair: Indices,
    reward: Floats,
    row: Indices,
    first_entry: Indices,
    successor: Indices,
    probability: Floats,
    discount: float,
    temperature: float,
    values: Floats,
    worth: Floats,
    system: Floats,
    gains: Floats,
) -> None:
    """Subtract β P from `system`, and put Tv − v in `gains`."""
    for state in range(len(values)):
        pairs, highest, total = range(first_pair[state], first_pair[state + 1]), -math.inf, 0.0
        for pair in pairs:
            worth[pair] = reward[pair]
            for entry in range(first_entry[row[pair]], first_entry[row[pair] + 1]):
                if successor[entry] < len(values):
                    worth[pair] += discount * probability[entry] * values[successor[entry]]
            highest = max(highest, worth[pair])
        for pair in pairs:
            worth[pair] = math.exp((worth[pair] - highest) / temperature)
            total += worth[pair]
        gains[state] = highest + temperature * math.log(total) - values[state]
        for pair in pairs:
            for entry in range(first_entry[row[pair]], first_entry[row[pair] + 1]):
                if successor[entry] < len(values):
                    system[state, successor[entry]] -= (
                        discount * probability[entry] * worth[pair] / total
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
