"""A paper's claims, and the verdicts that computed numbers give on them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from decisim.analysis.digits import with_margin
from decisim.analysis.estimates import CONFIDENCE, estimate
from decisim.analysis.names import listed
from decisim.errors import counted

ABOUT_VERDICTS = (
    "Each verdict is computed. A claim holds if every number that it rests on passes the test over "
    "its whole 95% interval, and does not hold if one fails it over its whole interval. Otherwise "
    "these runs leave it undecided. Intervals are not corrected for the number of comparisons."
)
ABOUT_REVISIONS = (
    "These tests were changed after their results had been seen, so their last verdicts count for "
    "less than the others. Every version is applied here to the same runs."
)


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "undecided"
    NOT_JUDGED = "not judged"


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

    @classmethod
    def share_of(cls, events: pl.Series) -> Self:
        """The share of true values. The margin is the longer side of the exact 95% interval."""
        from scipy.stats import binomtest

        test = binomtest(int(events.sum()), len(events))
        low, high = test.proportion_ci(CONFIDENCE)
        return cls(test.statistic, max(high - test.statistic, test.statistic - low))

    def less(self, other: "Number") -> "Number":
        """The difference from a number that rests on other runs."""
        return Number(self.value - other.value, math.hypot(self.margin, other.margin))

    def between(self, low: float, high: float) -> Verdict:
        least, most = self.value - self.margin, self.value + self.margin
        if low < least and most < high:
            return Verdict.HOLDS
        return Verdict.FAILS if most <= low or least >= high else Verdict.UNDECIDED

    def __str__(self) -> str:
        if not self.margin:
            return with_margin(self.value, None)
        # A spreadsheet would take text that starts with a hyphen for a formula.
        return with_margin(self.value, self.value + self.margin).replace("-", "−")


@dataclass(frozen=True)
class Claim:
    """It says that the `numbers` of `measure` lie strictly `above` and `below` two limits.

    All of them must, unless `needed` says how many. `earlier` is the test that this one replaced,
    for the reason `why`. `departure` says how the runs differ from the paper's settings, if at all.
    """

    text: str
    measure: str
    numbers: Mapping[str, Number]
    above: float = -math.inf
    below: float = math.inf
    needed: int | None = None
    earlier: "Claim | None" = None
    why: str = ""
    departure: str = ""

    def revised(self, why: str, measure: str, numbers: Mapping[str, Number], **limits: Any) -> Self:
        """The same claim under a test that was chosen after this one's result had been seen."""
        return replace(self, measure=measure, numbers=numbers, earlier=self, why=why, **limits)

    def versions(self) -> list["Claim"]:
        return [*(self.earlier.versions() if self.earlier else ()), self]

    def verdict(self) -> Verdict:
        if self.departure:
            return Verdict.NOT_JUDGED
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
        return f"{self.measure}: {said.replace('-', '−')}{some}"

    def found(self) -> str:
        return "; ".join(f"{name}: {n}" if name else str(n) for name, n in self.numbers.items())


def claims_table(claims: Iterable[Claim]) -> pl.DataFrame:
    rows = []
    for claim in claims:
        test, found = claim.test(), claim.found()
        if claim.earlier:
            test += f". Revised; under the first test: {claim.versions()[0].verdict()}"
        if claim.departure:
            found += f", but {claim.departure}"
        rows.append((claim.text, str(claim.verdict()), test, found))
    return pl.DataFrame(rows, schema=["claim", "verdict", "test", "found"], orient="row")


def revisions_table(claims: Iterable[Claim]) -> pl.DataFrame:
    """Each version of each test that was changed, in order."""
    rows = [
        (each.text, number, str(each.verdict()), each.test(), each.found(), each.why)
        for claim in claims
        if claim.earlier
        for number, each in enumerate(claim.versions(), 1)
    ]
    names = ["claim", "version", "verdict", "test", "found", "why it is better"]
    return pl.DataFrame(rows, schema=names, orient="row")


def overview(claims: Sequence[Claim]) -> str:
    """The count of each verdict, and the claims that do not hold."""
    verdicts = [claim.verdict() for claim in claims]
    counts = [f"“{each}” for {verdicts.count(each)}" for each in Verdict if each in verdicts]
    text = f"Of {counted(len(claims), 'claim')} in the paper, the verdict is {listed(counts)}."
    if revised := sum(claim.earlier is not None for claim in claims):
        text += f" For {revised} of them, the test was changed after its result had been seen."
    failing = [f"Does not hold: {c.text}" for c in claims if c.verdict() is Verdict.FAILS]
    return "\n\n".join([text, *failing])
