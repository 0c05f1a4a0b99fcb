"""The optimal policy: by policy iteration, or by backward induction where there is a horizon."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from decisim.exact import endings
from decisim.exact.bellman import NEIGHBOURS, bellman_operator, continuation_values, pair_values
from decisim.exact.chain import Chain
from decisim.exact.linear import FixedPoints
from decisim.exact.paths import pairs_towards
from decisim.exact.tables import Floats, Indices, Tables, refusal

TOLERANCE = 1e-7  # the most that the error bound may be, as a share of the largest value
MAX_ROUNDS = 1000
_FULL_SWEEP_EVERY = 10  # rounds; this includes the last, as only a full sweep bounds the error
_LEAP_EVERY = 4  # rounds
MAX_PLAN_CELLS = 100_000_000  # horizon × states, 12 bytes each
MAX_BACKUPS = 100_000_000_000  # horizon × (pairs + entries); a minute or two
_TIE, _ROUGH, _POLISHED = 1e-11, 1e-10, 1e-14  # shares of a value
_POLISH_SWEEPS, _POLISH_BACKUPS = 50_000, 2_000_000_000
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True, eq=False)
class Optimum:
    """Both plans have one line for each step up to the horizon, or a single line if there is none.

    No value is further than `error_bound` from the true optimum.
    """

    tables: Tables
    planned_values: Floats  # (lines, states)
    planned_pairs: Indices  # (lines, states)
    error_bound: float

    @property
    def values(self) -> Floats:
        """The value of each state at the first step."""
        return np.asarray(self.planned_values[0])

    @cached_property
    def value(self) -> float:
        """The expected value from the start."""
        return self.from_start(self.values)

    @property
    def actions(self) -> Indices:
        """The number of an optimal action in each state, at the first step."""
        return np.asarray(self.tables.pair_action[self.planned_pairs[0]])

    def from_start(self, values: Floats) -> float:
        possible = self.tables.start > 0  # A state that is worth −∞ may never occur.
        return float(self.tables.start[possible] @ values[possible])

    def pair_values(self) -> Floats:
        """The value of each pair at the first step, if all later actions are optimal."""
        if self.tables.horizon == 1:
            return self.tables.pair_reward
        return pair_values(
            self.tables, self.planned_values[0 if self.tables.horizon is None else 1]
        )

    def is_optimal(self) -> NDArray[np.bool_]:
        """Which pairs are best at the first step, ties included."""
        return self._within(_TIE * _sizes(self.tables, self.values, self.planned_pairs[0]))

    def _within(self, slack: Floats) -> NDArray[np.bool_]:
        return np.asarray(self.pair_values() >= (self.values - slack)[self.tables.pair_state])

    def discounted_steps(self) -> float:
        """How many the optimal policy of the first step takes from the start."""
        tables, ones = self.tables, np.ones(self.tables.states)
        chain = Chain.of_pairs(tables, self.planned_pairs[0])
        if tables.horizon is None:
            return self.from_start(chain.endless_total(ones, tables.discount))
        return self.from_start(chain.total(ones, tables.discount, tables.horizon))


def optimise(tables: Tables, guess: Floats | None = None, most_rounds: int = MAX_ROUNDS) -> Optimum:
    """Meet the error bound, or raise. A `guess` at the values only saves time."""
    if tables.horizon is None:
        optimum = _iterate_policies(tables, guess, most_rounds)
    else:
        optimum = _induct_backwards(tables, tables.horizon)
    largest = np.abs(optimum.planned_values).max()
    if not np.isfinite(largest):
        raise refusal(tables.name, "its values are too large for a float. Scale the rewards down.")
    if not optimum.error_bound <= TOLERANCE * largest:
        raise refusal(
            tables.name,
            f"values as large as {largest:.3g} could be wrong by {optimum.error_bound:.3g}. "
            "Lower the discount, or set a horizon.",
        )
    if tables.horizon is None and tables.discount == 1:
        endings.refuse_better_loops(tables, optimum.values, optimum._within(_slack(optimum.values)))
    return optimum


def _iterate_policies(tables: Tables, guess: Floats | None, most_rounds: int) -> Optimum:
    undiscounted, solver = tables.discount == 1, FixedPoints()
    if undiscounted:
        chosen = endings.ending_pairs(tables)
    else:
        chosen = tables.first_pair[:-1].astype(np.int64)
        bellman_operator(tables, np.zeros(tables.states) if guess is None else guess, chosen)
    # Where sweeps cost little beside an evaluation, more of them carry news of far rewards sooner.
    cheap_sweeps = 200 * tables.states // _sweep_cost(tables)
    many_actions, tried = tables.pairs > 8 * NEIGHBOURS * tables.states, set()
    residual = np.inf
    for rounds in range(most_rounds):
        evaluated, chain = chosen.copy(), Chain.of_pairs(tables, chosen)
        if undiscounted and not chain.always_ends():
            raise endings.endless(tables, "an agent can go on gaining for ever")
        values = chain.endless_total(chain.reward, tables.discount, solver, guess)
        tried.add(hash(evaluated.tobytes()))  # Rounding could otherwise lead in a circle.
        climbs = many_actions and (most_rounds - 1 - rounds) % _FULL_SWEEP_EVERY != 0
        guess = bellman_operator(tables, values, chosen, climbs)
        if climbs and (hash(chosen.tobytes()) in tried or _only_noise(values, guess, residual)):
            guess = bellman_operator(tables, values, chosen)
        settled = hash(chosen.tobytes()) in tried or _only_noise(values, guess, residual)
        residual = np.abs(guess - values).max()
        if settled:
            break
        if cheap_sweeps and rounds and rounds % _LEAP_EVERY == 0:
            guess = _leap(tables, values, guess, chosen, solver)
        for _ in range(0 if undiscounted else min(rounds**2, cheap_sweeps)):
            guess = bellman_operator(tables, guess, chosen)
    if undiscounted:
        steps = chain.endless_total(np.ones(tables.states), 1.0, solver).max()
    else:
        steps = 1 / (1 - tables.discount)
    bound = float((residual + _rounding(tables, values)) * abs(steps))
    if not undiscounted and guess is not None and residual <= _slack(values).max():
        values = _polished(tables, values, guess, evaluated)
    return Optimum(tables, values[np.newaxis], evaluated[np.newaxis], bound)


def _polished(tables: Tables, values: Floats, improved: Floats, chosen: Indices) -> Floats:
    """Sweep on until each state is right on its own scale. This may move `chosen`.

    Beside a ruin worth −10²³, ordinary values and choices are all within the rounding of the
    largest. Sweeps round each state by its own size, and keep the error bound.
    """
    for sweep in range(min(_POLISH_SWEEPS, _POLISH_BACKUPS // _sweep_cost(tables))):
        enough = _POLISHED if sweep else _ROUGH
        if (np.abs(improved - values) <= enough * _sizes(tables, values, chosen)).all():
            break
        values, improved = improved, bellman_operator(tables, improved, chosen, swept=True)
    return values


def _sizes(tables: Tables, values: Floats, chosen: Indices) -> Floats:
    """The size of the terms that make up each value, but no less than the smallest reward."""
    rewards = np.abs(tables.pair_reward[chosen])
    smallest = rewards[rewards > 0].min(initial=rewards.max())
    ahead = continuation_values(tables, np.abs(values))[tables.pair_row[chosen]]
    return np.asarray(np.maximum(rewards + ahead, smallest))


def _leap(
    tables: Tables, values: Floats, improved: Floats, chosen: Indices, solver: FixedPoints
) -> Floats:
    """Where it pays, move `chosen` to head for the state that gained most. Returns the values.

    A sweep carries news of a reward only one step, which is too slow in a long corridor. No
    policy is worth more than the optimum, so trying one cannot mislead.
    """
    target = int((improved - values).argmax())
    states, pairs = pairs_towards(tables, target)
    poorer, bold = values[states] < improved[target], chosen.copy()
    bold[states[poorer]] = pairs[poorer]
    chain = Chain.of_pairs(tables, bold)
    if tables.discount == 1 and not chain.always_ends():
        return improved
    found = chain.endless_total(chain.reward, tables.discount, solver, values)
    better = found > improved + _slack(improved)
    chosen[better] = bold[better]
    return np.maximum(improved, found)


def _only_noise(values: Floats, improved: Floats, last_residual: float) -> bool:
    """Whether gains are tiny and have stopped shrinking, as among the ties of a symmetric model."""
    gains = np.abs(improved - values)
    return bool(gains.max() > last_residual / 2 and (gains <= _slack(values)).all())


def _slack(values: Floats) -> Floats:
    """How close to each value another must be to count as equal."""
    return np.asarray(_TIE * np.abs(values) + 8 * _EPSILON * np.abs(values).max())


def _induct_backwards(tables: Tables, horizon: int) -> Optimum:
    if horizon * tables.states > MAX_PLAN_CELLS or horizon * _sweep_cost(tables) > MAX_BACKUPS:
        raise refusal(
            tables.name,
            f"a horizon of {horizon:,} is too long for {tables.states:,} states and "
            f"{tables.pairs:,} pairs. Shorten it, or set horizon=none.",
        )
    values = np.zeros((horizon + 1, tables.states))
    plan = np.zeros((horizon, tables.states), dtype=np.int32)
    for step in reversed(range(horizon)):
        chosen = tables.first_pair[:-1].astype(np.int64)
        values[step] = bellman_operator(tables, values[step + 1], chosen, swept=True)
        plan[step] = chosen
    steps = horizon if tables.discount == 1 else min(horizon, 1 / (1 - tables.discount))
    return Optimum(tables, values[:-1], plan, steps * _rounding(tables, values))


def _sweep_cost(tables: Tables) -> int:
    return tables.pairs + len(tables.successor)


def _rounding(tables: Tables, values: Floats) -> float:
    """The most that rounding adds to one backup: half a unit in the last place for each term."""
    terms = np.diff(tables.first_entry).max() + 4
    return float(terms * _EPSILON / 2 * np.abs(values).max())
