"""NumPy's `SeedSequence` for a pair of numbers, since its own takes longer than a tiny run."""

import numpy as np

from decisim.native import kernel

_LOW = 0xFFFFFFFF
_POOL = 4
# The constants of O'Neill's seed_seq, as NumPy has them.
_FIRST_IN, _NEXT_IN = 0x43B0D7E5, 0x931E8875
_FIRST_OUT, _NEXT_OUT = 0x8B51F9DD, 0x58F38DED
_LEFT, _RIGHT = 0xCA01F9DD, 0x4973F715


def _hashed(word: int, constant: int, factor: int) -> tuple[int, int]:
    """The hash, and the constant for the next one."""
    following = constant * factor & _LOW
    word = (word ^ constant) * following & _LOW
    return word ^ word >> 16, following


def _mixed(target: int, source: int, constant: int) -> tuple[int, int]:
    hashed, constant = _hashed(source, constant, _NEXT_IN)
    word = _LEFT * target - _RIGHT * hashed & _LOW
    return word ^ word >> 16, constant


@kernel
def seed_key(seed: int, purpose: int) -> np.uint64:
    """`SeedSequence([seed, purpose]).generate_state(1, uint64)`, for a purpose below 2^32."""
    second, third = (seed >> 32, purpose) if seed > _LOW else (purpose, 0)
    a, constant = _hashed(seed & _LOW, _FIRST_IN, _NEXT_IN)
    b, constant = _hashed(second, constant, _NEXT_IN)
    c, constant = _hashed(third, constant, _NEXT_IN)
    d, constant = _hashed(0, constant, _NEXT_IN)
    for turn in range(_POOL):
        # The first is mixed into the others in their order, and then the next takes its place.
        b, constant = _mixed(b, a, constant)
        c, constant = _mixed(c, a, constant)
        d, constant = _mixed(d, a, constant)
        if turn == 0:
            a, b = b, a
        elif turn == 1:
            a, c = c, a
        elif turn == 2:
            a, d = d, a
    low, constant = _hashed(b, _FIRST_OUT, _NEXT_OUT)
    return np.uint64(_hashed(c, constant, _NEXT_OUT)[0]) << np.uint64(32) | np.uint64(low)
