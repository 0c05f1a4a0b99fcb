"""Where episodes end in a table of choices, and how far into its episode each row is."""

import dataclasses

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.data.choices import Choices
from decisim.errors import InputError
from decisim.fitting.situations import distinct, mean_outcomes

_SURE = 1e-9
_ADVICE = "Give a column `episode_step`, with the steps that the episode had before each row."


def endings(model: Model, choices: Choices) -> NDArray[np.bool_]:
    """From the column `terminated`, or else from the model where it leaves no doubt."""
    is_open = (choices.terminated < 0) & choices.is_known
    if not is_open.any():
        return np.asarray(choices.terminated == 1)
    firsts, numbers = distinct(model, choices.states, None)
    odds = mean_outcomes(model, choices.states[firsts])[1][numbers, choices.actions]
    has_episodes = choices.starts.sum() > len(choices.agents)
    may_end = (odds > _SURE) & (odds < 1 - _SURE)
    may_end &= np.roll(choices.starts, -1) | (not has_episodes)
    may_end[choices.first_row[1:] - 1] = False
    if len(unsure := np.flatnonzero(is_open & may_end)):
        raise InputError(
            f"{choices.where(unsure[0])}: this step may or may not have ended its episode, "
            "and the fit needs to know. Give a column `terminated`, of 0 and 1."
        )
    return np.asarray(np.where(is_open, odds > 1 - _SURE, choices.terminated == 1))


def since_start(starts: NDArray[np.bool_], steps: NDArray[np.int64]) -> NDArray[np.int64]:
    return steps - steps[np.maximum.accumulate(np.where(starts, np.arange(len(steps)), 0))]


def with_ages(model: Model, choices: Choices) -> Choices:
    """Under a horizon, choices turn on the steps that are left. So it never guesses those."""
    if not model.horizon:
        return choices
    ages, starts, steps = choices.ages, choices.starts, choices.steps
    if ages is None:
        if starts.sum() == len(choices.agents):
            starts = starts | np.roll(endings(model, choices), 1)
        follows = np.roll(steps, 1) + 1 == steps
        follows[choices.first_row[:-1]] = False
        origin = 0 if steps.min() == 0 else 1
        if len(late := np.flatnonzero(starts & ~follows & (steps != origin))):
            raise InputError(
                f"{choices.where(late[0])}: an episode is first seen at step {steps[late[0]]}, so "
                f"it is not clear how much of its horizon is left. {_ADVICE}"
            )
        ages = since_start(starts, steps)
    if len(past := np.flatnonzero(ages >= model.horizon)):
        raise InputError(
            f"{choices.where(past[0])}: its episode has had {ages[past[0]]} steps already, but the "
            f"horizon is {model.horizon}. {_ADVICE}"
        )
    return dataclasses.replace(choices, starts=starts, ages=ages)
