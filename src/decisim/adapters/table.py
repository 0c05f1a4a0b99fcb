"""The transition table that some environments publish as `P`, checked and put into arrays."""

import contextlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.extra import gym_extra
from decisim.adapters.recipe import MASK, Environment, MaskReader, Recipe, mask_reader
from decisim.core.chance import Odds
from decisim.errors import InputError
from decisim.native import records

with gym_extra():
    from gymnasium import spaces

_TRIAL_STEPS = 300
_TRIAL_RESETS = 1000
_SINGLE_PRECISION = 1e-6  # Tables are often written in it.


class NoTable(InputError):
    """The environment has no table that describes what it does."""


@dataclass(frozen=True)
class Table:
    """The outcomes of `action` in `state` start at `first[state * actions + action]`.

    `limit` is the step at which the environment truncates an episode, if trials showed one.
    """

    actions: int
    starts: Odds
    first: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    outcomes: NDArray[Any]
    legal: NDArray[np.bool_]
    limit: int | None


@lru_cache(maxsize=16)
def published_table(recipe: Recipe, masked: bool) -> Table:
    with recipe.make() as env, recipe.make() as twin:
        listed = _listed(env)
        if listed != _listed(twin):  # as FrozenLake with a random map
            raise InputError(
                f"gym:{recipe.env_id} is different each time it is made with these settings, so "
                "its runs could not be repeated. Give settings that fix its layout."
            )
        starts = _starts(env)
        read_mask = mask_reader(recipe) if masked else None
        legal = _legal(env, listed, bool(read_mask))
        limit = _compare_with_steps(env, listed, starts, legal, read_mask)
    actions = len(listed[0])
    choices = [outcomes for state in listed for outcomes in state]
    flat = np.array([outcome for outcomes in choices for outcome in outcomes], dtype=float)
    counts = np.array([len(outcomes) for outcomes in choices])
    pair = np.repeat(np.arange(len(choices)), counts)
    sums = np.bincount(pair, np.where(flat[:, 0] >= 0, flat[:, 0], np.nan), len(choices))
    if (wrong := ~(np.abs(sums - 1) <= _SINGLE_PRECISION)).any():
        state, action = divmod(int(wrong.argmax()), actions)
        raise InputError(
            f"gym:{recipe.env_id}: the probabilities in P[{state}][{action}] must be 0 or more and "
            f"sum to 1, but they are {[outcome[0] for outcome in listed[state][action]]}."
        )
    outcomes = records(len(flat), state=int, reward=float, ends=bool)
    outcomes["state"], outcomes["reward"], outcomes["ends"] = flat[:, 1:].T
    first = np.concatenate([[0], np.cumsum(counts)])
    return Table(actions, Odds(starts), first, flat[:, 0] / sums[pair], outcomes, legal, limit)


Listed = list[list[list[tuple[float, int, float, bool]]]]


def _listed(env: Environment) -> Listed:
    """For each state and action: (probability, next state, reward, whether it ends)."""
    inner: Any = env.unwrapped
    states, actions = env.observation_space, env.action_space
    if not (isinstance(states, spaces.Discrete) and isinstance(actions, spaces.Discrete)):
        raise NoTable("its observations are not one Discrete number")
    if states.start or actions.start:
        raise NoTable("its states or actions do not count from 0")
    if getattr(inner, "fickle_passenger", False):  # Trial steps seldom get far enough to see it.
        raise NoTable("its table leaves out the fickle passenger")
    try:
        return [
            [
                [(float(p), int(to), float(r), bool(ends)) for p, to, r, ends in inner.P[state][a]]
                for a in range(actions.n)
            ]
            for state in range(states.n)
        ]
    except (AttributeError, LookupError, TypeError, ValueError):
        raise NoTable("it has no table P[state][action]") from None


def _starts(env: Any) -> NDArray[np.float64]:
    if (published := getattr(env.unwrapped, "initial_state_distrib", None)) is not None:
        starts = np.array(published, dtype=float)
        return starts / starts.sum() if abs(starts.sum() - 1) <= _SINGLE_PRECISION else starts
    seen = {int(env.reset(seed=None if trial else 0)[0]) for trial in range(_TRIAL_RESETS)}
    if len(seen) > 1:
        raise NoTable("it starts at random, and has no `initial_state_distrib`")
    return np.isin(np.arange(env.observation_space.n), list(seen)).astype(float)


def _legal(env: Environment, listed: Listed, masked: bool) -> NDArray[np.bool_]:
    """Taxi has a method `action_mask(state)`. No other way gives every state's mask."""
    legal = np.ones((len(listed), len(listed[0])), dtype=bool)
    if masked:
        with contextlib.suppress(AttributeError, TypeError, ValueError):
            legal[:] = [getattr(env.unwrapped, MASK)(state) for state in range(len(listed))]
            return legal | ~legal.any(axis=1, keepdims=True)  # A last state may have no action.
        raise NoTable("its table does not say which actions its mask allows")
    return legal


def _compare_with_steps(
    env: Environment,
    listed: Listed,
    starts: NDArray[np.float64],
    legal: NDArray[np.bool_],
    read_mask: MaskReader | None,
) -> int | None:
    """A wrapper or a subclass may change what happens, and leave the table as it was."""
    rng, over = np.random.default_rng(0), True
    limits, longest = set(), 0
    for trial in range(_TRIAL_STEPS):
        if over:
            (state, info), length = env.reset(seed=trial), 0
            if not starts[state] > 0:
                raise NoTable("it starts where its `initial_state_distrib` says it cannot")
        if read_mask and not np.array_equal(read_mask(env, state, info), legal[state]):
            raise NoTable(f"its mask in state {state} is not the one that `action_mask` gives")
        allowed = np.flatnonzero(legal[state])
        action = int(allowed[rng.integers(len(allowed))])
        after, reward, ends, truncated, info = env.step(action)
        if not any(
            (to, last) == (after, ends) and abs(paid - float(reward)) <= 1e-6 * abs(paid)
            for _, to, paid, last in listed[int(state)][action]
        ):
            raise NoTable(f"a step from state {state} did what its table does not list")
        state, over, length = after, ends or truncated, length + 1
        longest = max(longest, length)
        if truncated and not ends:
            limits.add(length)
    if limits - {longest}:
        raise NoTable("it truncates episodes at no fixed step")
    return longest if limits else None
