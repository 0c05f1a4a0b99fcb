"""`SeriesValues`: what a layer knows of a series. `maps/series.py` adds reading it from files."""

import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.errors import InputError
from decisim.native import Compiled

MAX_VALUES = 250_000_000
_MAX_EVERY = 10**9


def as_numbers(values: Any, what: str) -> NDArray[np.float64]:
    """`values` as real numbers, with NaN where they are masked."""
    try:
        return np.ma.filled(np.asanyarray(values, dtype=float), np.nan)
    except (TypeError, ValueError):
        raise InputError(
            f"{what} must be numbers, in rows and maps of one size, not {values!r:.60}."
        ) from None


class SeriesValues:
    """A number or a map for each period of `every` steps, times `scale`, a number or a map."""

    __array_ufunc__ = None  # An array on the left of `*` then leaves the product to this class.

    def __init__(
        self, values: ArrayLike, every: int = 1, repeat: bool = False, name: str = "its series"
    ) -> None:
        if not (isinstance(every, int | np.integer) and 1 <= every <= _MAX_EVERY):
            raise InputError(
                f"`every` must be a whole number of steps from 1 to {_MAX_EVERY:,}, not {every!r}."
            )
        self.values = as_numbers(values, "A series")
        if self.values.ndim not in (1, 3) or not 0 < self.values.size <= MAX_VALUES:
            raise InputError(
                "A series needs a number or a map for each period, and at most "
                f"{MAX_VALUES:,} numbers in all, but this has the shape {self.values.shape}."
            )
        self.every, self.repeat, self.name = int(every), bool(repeat), name
        self.scale: NDArray[np.float64] = np.ones(())

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        kind = "numbers" if self.values.ndim == 1 else "maps"
        return f"<Series of {len(self):,} {kind}, every={self.every}, repeat={self.repeat}>"

    def __mul__(self, scale: ArrayLike) -> Self:
        factor = as_numbers(scale, "What multiplies a series")
        shapes = {factor.shape, self.scale.shape, self.values.shape[1:]} - {()}
        if factor.ndim not in (0, 2) or len(shapes) > 1:
            raise InputError(
                "A series can be multiplied by a number, or by a map of the size of its other "
                f"maps, but not by an array of the shape {factor.shape}."
            )
        product = copy.copy(self)
        product.scale = self.scale * factor
        return product

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Self:
        return self * (1 / divisor)

    def _digest_parts(self) -> Any:
        return self.values, self.scale, self.every, self.repeat

    def at(self, tick: int) -> Any:
        """The value for a tick. Before tick 1 it is the first, and past the end the last.

        Args:
            tick: The tick, such as `self.tick`.
        """
        return self.values[_period(tick, self.every, self.repeat, len(self))] * self.scale


def _period(tick: int, every: int, repeat: bool, periods: int) -> int:
    period = max(tick - 1, 0) // every
    return period % periods if repeat else min(period, periods - 1)


class NumberSeries(Compiled):
    """What a series of numbers on a model becomes, so that compiled code can read it."""

    _fixed = ("every", "repeat")

    def __init__(self, series: SeriesValues) -> None:
        self.values, self.every, self.repeat = (
            series.values * series.scale,
            series.every,
            series.repeat,
        )
        self._endings = () if series.repeat else ((len(series) * series.every, series.name),)

    def at(self, tick: int) -> float:
        return float(self.values[_period(tick, self.every, self.repeat, len(self.values))])
