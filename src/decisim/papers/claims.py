"""A paper's claims, and the verdicts that computed numbers give on them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from decisim.analysis.digits import with_margin
from decisim.analysis.estimates import estimate

ABOUT_VERDICTS = (
    "Each verdict is computed. A claim holds if every number that it rests on passes the test over "
    "its whole 95% interval, and does not hold if one fails it over its whole interval. Otherwise "
    "these runs leave it undecided. Intervals are not corrected for the number of comparisons."
)


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Number:
    """A computed number, known to within `margin`."""

    value: float
    margin: float = 0.0

    @classmethod
    def mean_of(cls, values: ArrayLike) -> Self:
        """The mean of independent values, with its 95% interval."""
        table = pl.DataFrame({"value": np.asarray(values, dtype=float)}).with_columns(all=0)
        found = estimate(table, ["all"], "value")
        if found.is_empty() or found["high"][0] is None:
            return cls(found["mean"][0] if len(found) else math.nan, math.inf)
        return cls(found["mean"][0], found["high"][0] - found["mean"][0])

    def less(self, other: "Number") -> "Number":
        """The difference from a number that rests on other runs."""
        return Number(self.value - other.value, math.hypot(self.margin, other.margin))

    def between(self, low: float, high: float) -> Verdict:
        least, most = self.value - self.margin, self.value + self.margin
        if low < least and most < high:
            return Verdict.HOLDS
        return Verdict.FAILS if most <= low or least >= high else Verdict.UNDECIDED

    def __str__(self) -> str:
        return with_margin(self.value, self.value + self.margin if self.margin else None)


@dataclass(frozen=True)
class Claim:
    """It says that the `numbers` of `measure` lie strictly `above` and `below` two limits.

    All of them must, unless `needed` says how many.
    """

    text: str
    measure: str
    numbers: Mapping[str, Number]
    above: float = -math.inf
    below: float = math.inf
    needed: int | None = None

    def verdict(self) -> Verdict:
        each = [number.between(self.above, self.below) for number in self.numbers.values()]
        needed = len(each) if self.needed is None else self.needed
        if each and each.count(Verdict.HOLDS) >= needed:
            return Verdict.HOLDS
        possible = len(each) - each.count(Verdict.FAILS)
        return Verdict.FAILS if possible < needed else Verdict.UNDECIDED

    def test(self) -> str:
        limits = {"above": self.above, "below": self.below}
        said = " and ".join(f"{side} {at:g}" for side, at in limits.items() if math.isfinite(at))
        some = "" if self.needed is None else f" in at least {self.needed} of {len(self.numbers)}"
        return f"{self.measure}: {said}{some}"

    def found(self) -> str:
        return "; ".join(f"{name}: {n}" if name else str(n) for name, n in self.numbers.items())


def claims_table(claims: Iterable[Claim]) -> pl.DataFrame:
    rows = [(claim.text, str(claim.verdict()), claim.test(), claim.found()) for claim in claims]
    return pl.DataFrame(rows, schema=["claim", "verdict", "test", "found"], orient="row")
