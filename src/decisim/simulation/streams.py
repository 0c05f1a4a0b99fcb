"""Each use of randomness has a stream of its own, so that none can disturb or foresee another."""

from enum import IntEnum

import numpy as np

from decisim.core.seeding import seed_key
from decisim.errors import InputError


class Purpose(IntEnum):
    """0 is a model's `setup`."""

    START = 1
    STEP = 2
    ORDER = 3
    MARKET = 4
    DECIDE = 5
    TURNS = 6
    LEARN = 7
    SURVEY = 8
    BIRTH = 9
    TRAITS = 10
    PERCEIVE = 11
    EVENTS = 12
    GROUPS = 13
    SWITCH = 14


def run_seed(seed: int, run: int) -> int:
    """Run 0 has `seed` itself, so any run replays alone when its recorded seed is given."""

    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**53):
        raise InputError(f"seed must be a whole number from 0 to 2^53 - 1, not {seed}.")
    if run == 0:
        return int(seed)
    # 53 bits survive JSON readers and R, which hold every number as a double.
    return int(seed_key(int(seed), run)) >> 11
