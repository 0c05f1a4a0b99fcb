"""What comes of a step."""

import math
from enum import IntEnum
from typing import NamedTuple

from decisim.native import must_use
from decisim.native.outcome import as_ending, as_outcome

# A reward, and in the imaginary part whether it was the last one. Plain numbers are outcomes too.
Outcome = complex


@must_use
def finish(reward: float) -> Outcome:
    """Return this from `step` to pay a last reward and end the episode, or the agent's life.

    Args:
        reward: The last reward.
    """
    return as_ending(complex(reward, 1.0))


class Fate(IntEnum):
    GOES_ON = 0
    FINISHED = 1
    FERTILE = 2
    OUT_OF_RANGE = 3
    CUT_SHORT = 4  # by a time limit inside the model, as in an outside simulator
    ILLEGAL = 5  # The action was not legal, so no step was made.


class StepResult(NamedTuple):
    reward: float
    fate: int  # the value of a `Fate`


def checked(outcome: Outcome) -> complex:
    """`outcome` as a complex number, unless its reward is NaN or infinite."""
    outcome = as_outcome(outcome)
    if not math.isfinite(outcome.real):
        raise ValueError("`step` returned a reward that is NaN or infinite")
    return outcome
