"""Walker's alias method: equal columns, each shared by at most two outcomes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.native import kernel, records


def alias_columns(shape: int | tuple[int, ...]) -> NDArray[Any]:
    """A draw picks a column, then its `own` outcome with probability `share`, or the `other`."""
    return records(shape, share=float, own=np.int32, other=np.int32)


@kernel
def fill_aliases(columns: NDArray[Any], from_end: bool) -> None:
    """Pair up columns whose `share` is their outcome's probability times their number.

    From the start, a column that has given too much waits for its turn. From the end, it is filled
    at once. Both tables are right, but what a seed draws depends on which is used.
    """
    count, tall = len(columns), 0
    first, stride = (count - 1, -1) if from_end else (0, 1)
    for column in columns:
        column.other = column.own
    for place in range(count):
        short = place
        while from_end or short <= place:
            taker = columns[first + stride * short]
            if taker.share >= 1 or taker.other != taker.own:
                break
            while tall < count and columns[first + stride * tall].share < 1:
                tall += 1
            if tall == count:  # What is left over is rounding.
                return
            giver = columns[first + stride * tall]
            taker.other = giver.own
            giver.share -= 1 - taker.share
            short = tall
