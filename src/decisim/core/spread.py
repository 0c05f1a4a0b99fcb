"""Distributions that give each agent its own value of a mechanism's setting."""

import math
import re
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError, unknown


@dataclass(frozen=True)
class Spread:
    """Values always lie from `low` to `high`, also after mutation."""

    low: float
    high: float

    def __post_init__(self) -> None:
        if not (all(math.isfinite(value) for value in astuple(self)) and self.low <= self.high):
            raise InputError(f"{self} needs finite numbers with low <= high.")

    def quantiles(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{type(self).__name__.lower()}({','.join(f'{v:.15g}' for v in astuple(self))})"


@dataclass(frozen=True)
class Uniform(Spread):
    """Every value from `low` to `high` is as likely.

    Args:
        low: The lowest value.
        high: The highest value.
    """

    def quantiles(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.low + (self.high - self.low) * shares


@dataclass(frozen=True)
class Normal(Spread):
    """A normal distribution with `mean` and `sd`, cut off at `low` and `high`.

    Args:
        low: The lowest value.
        high: The highest value.
        mean: The mean before it is cut off.
        sd: The standard deviation before it is cut off.
    """

    mean: float
    sd: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sd < 0 or not self.low <= self.mean <= self.high:
            raise InputError(
                f"{self} must read normal(low,high,mean,sd), with low <= mean <= high and sd >= 0."
            )

    def quantiles(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        from scipy.special import ndtr, ndtri

        if self.sd == 0:
            return np.full(len(shares), float(self.mean))
        first, last = ndtr((np.array([self.low, self.high]) - self.mean) / self.sd)
        values = self.mean + self.sd * ndtri(first + (last - first) * shares)
        return np.asarray(np.clip(values, self.low, self.high))


_KINDS: dict[str, tuple[type[Spread], str]] = {
    "uniform": (Uniform, "uniform(low,high)"),
    "normal": (Normal, "normal(low,high,mean,sd), since a setting needs limits"),
}


def as_spread(value: Any) -> Spread | None:
    """The distribution that `value` is or spells, if any."""
    if isinstance(value, Spread):
        return value
    match = isinstance(value, str) and re.fullmatch(r"\s*([A-Za-z]+)\s*\((.*)\)\s*", value)
    if not match:
        return None
    if match[1].lower() not in _KINDS:
        raise unknown("distribution", match[1], _KINDS)
    kind, form = _KINDS[match[1].lower()]
    try:
        return kind(*(float(number) for number in match[2].split(",")))
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(f"Cannot read '{value}'. Write {form}.") from None
