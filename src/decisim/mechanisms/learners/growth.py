"""Grows arrays that have a row for each agent, so that only the rows in use take memory.

Rows are reserved for agents that may never be born, and each row for the worst case. The system
gives a page memory only once it is written, so growing must not copy what is still zero.
"""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SMALL_BYTES = 1_000_000
_PAGE = 4096


def grown(array: NDArray[Any], *lengths: int) -> NDArray[Any]:
    """`array`, at least this long in its first axes, with zeros in the new places."""
    if len(lengths) == 1 and lengths[0] <= len(array):
        return array
    wanted = zip(array.shape, lengths, strict=False)
    longer = [old if new <= old else max(new, old + old // 2) for old, new in wanted]
    shape = (*longer, *array.shape[len(longer) :])
    if shape == array.shape:
        return array
    size = math.prod(shape) * array.itemsize
    if shape[0] == 1 or size < _SMALL_BYTES:
        made = np.zeros(shape, array.dtype)
        made[tuple(map(slice, array.shape))] = array
        return made
    if len(lengths) == 1:
        made = np.zeros(shape, array.dtype)
    else:  # Rows are mostly empty at their ends. NumPy would ask for huge pages, which span many.
        memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        made = np.frombuffer(memory, array.dtype).reshape(shape)
    if array.size:
        source, target = (each.reshape(len(each), -1).view(np.uint8) for each in (array, made))
        for first in range(0, source.shape[1], _PAGE):
            block = source[:, first : first + _PAGE]
            rows = np.flatnonzero(block.any(axis=1))
            target[rows, first : first + block.shape[1]] = block[rows]
    return made
