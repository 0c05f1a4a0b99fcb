"""Streams of draws that cover the possibilities evenly, so that a few give a good mean."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance, scramble
from decisim.native import Compiled, kernel, modular, unchecked

_DRAWS, _BITS = 4, 4  # A stream's cell is the leading bits of each of its first draws.
_CANDIDATES = 16  # for each cell, so that none stays empty
# The fractional parts of the golden ratio and of √2, √3 and √7, in 64 bits.
_TURNS = np.array(
    [0x9E3779B97F4A7C15, 0x6A09E667F3BCC909, 0xBB67AE8584CAA73B, 0xA54FF53A5F1D36F1], np.uint64
)


@kernel
def _sort_streams(counters: NDArray[np.uint64], chance: Chance) -> None:
    for _ in range(_CANDIDATES * len(counters)):
        counter, cell = chance.counter, 0
        for _ in range(_DRAWS):
            cell = cell << _BITS | chance.integer(0, 2**_BITS - 1)
        counters[cell] = counter


@cache
def _counters() -> NDArray[np.uint64]:
    counters = np.arange(2 ** (_DRAWS * _BITS), dtype=np.uint64)
    _sort_streams(counters, Chance().pack())
    counters.flags.writeable = False
    return counters


class Scenarios(Compiled):
    """Successive numbers visit the cells as a Kronecker sequence does, from a random start.

    Each cell has an ordinary stream that begins in it, so `Chance` need know nothing of this.
    """

    def __init__(self) -> None:
        self.counters, self.turns = _counters(), _TURNS

    @unchecked
    @modular
    def counter(self, luck: np.uint64, number: int) -> np.uint64:
        cell = np.uint64(0)
        for turn in self.turns:
            luck = scramble(luck + turn)
            place = luck + np.uint64(number) * turn
            cell = cell << np.uint64(_BITS) | place >> np.uint64(64 - _BITS)
        return self.counters[cell]  # type: ignore[no-any-return]
