"""`Schedule`: a layer's regrowth or capacity, by step and cell, as compiled code sees it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.native import Compiled, unchecked


class Schedule(Compiled):
    """In period p, cell i has `values[p, i] * scale[i]`. What all cells share is stored once.

    Step 1 opens period 0. Past its end, a schedule starts again or holds its last values.
    `total` also takes arrays of cells and steps, in plain Python.
    """

    _sealed = True
    _fixed = ("every", "periods", "cycle")

    def __init__(
        self,
        values: NDArray[np.float64],
        scale: NDArray[np.float64],
        every: int,
        repeat: bool,
        summed: bool = False,
    ) -> None:
        self.values, self.scale = values.reshape(len(values), -1), scale.ravel()
        self.every, self.periods = every, len(values)
        self.cycle = every * len(values) if repeat else np.iinfo(np.int64).max  # in steps
        self.varies, self.stacked = len(values) > 1, self.values.shape[1] > 1
        self.mapped = self.scale.size > 1
        self.sums = np.zeros((summed * self.periods + 1, self.values.shape[1]))  # before a period
        if summed:
            np.cumsum(self.values, axis=0, out=self.sums[1:])
        self.__setstate__({})

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        for array in (self.values, self.scale, self.sums):
            array.flags.writeable = False

    def _constants(self) -> dict[str, int]:
        return {"varies": self.varies, "stacked": self.stacked, "mapped": self.mapped}

    def _digest_parts(self) -> Any:
        return self.values, self.scale, self.every, self.cycle

    @unchecked
    def period(self, step: int) -> int:
        if not self.varies:
            return 0
        return min(max(step - 1, 0) % self.cycle // self.every, self.periods - 1)

    @unchecked
    def at(self, period: Any, index: Any) -> Any:
        value = self.values[period, index] if self.stacked else self.values[period, 0]
        return value * (self.scale[index] if self.mapped else self.scale[0])

    @unchecked
    def total(self, index: Any, since: Any, step: int) -> Any:
        """The sum over the steps after `since`, up to and including `step`. It needs `summed`."""
        if not self.varies:
            return self.at(0, index) * (step - since)
        column = index if self.stacked else np.uint64(0)
        # Whole cycles are counted apart, so that rounding does not grow with the length of a run.
        cycles = step // self.cycle - since // self.cycle
        total = self._sum_to(column, step % self.cycle) - self._sum_to(column, since % self.cycle)
        total = total + self.sums[self.periods, column] * self.every * cycles
        return total * (self.scale[index] if self.mapped else self.scale[0])

    @unchecked
    def _sum_to(self, column: Any, step: Any) -> Any:
        period = np.minimum(step // self.every, self.periods - 1)
        begun = step - period * self.every
        return self.sums[period, column] * self.every + self.values[period, column] * begun
