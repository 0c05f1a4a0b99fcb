"""The points of a study: every combination of listed values, at each sample of the ranges."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.catalog.plain import plain
from decisim.errors import InputError, unknown
from decisim.studies.schema import RANGE_FORM, Bounds

SAMPLERS = ("latin-hypercube", "sobol")
MAX_COMBINATIONS = 100_000


def _range(key: str, given: Mapping[str, Any]) -> Bounds:
    bounds = Bounds.read(given, f" in the range of {key}")
    if bounds.low >= bounds.high:
        raise InputError(f"The range of {key} needs numbers low < high, as in {RANGE_FORM}.")
    if bounds.log and bounds.low <= 0:
        raise InputError(f"The range of {key} can have log = true only if low is above 0.")
    return bounds


def _values_at(shares: NDArray[np.float64], bounds: Bounds, whole: bool) -> list[Any]:
    """With `log`, each doubling gets as many points."""
    low, high = bounds.low, bounds.high + whole  # Each whole number gets a stretch of width 1.
    values = low * (high / low) ** shares if bounds.log else low + (high - low) * shares
    values = np.clip(values, bounds.low, bounds.high)
    return list(np.floor(values).astype(np.int64).tolist() if whole else values.tolist())


class Design:
    def __init__(self, vary: Mapping[str, Any], sample: str | None, points: int | None) -> None:
        self.keys = list(vary)
        self.ranges = {k: _range(k, v) for k, v in vary.items() if isinstance(v, Mapping)}
        self.lists = {k: _listed(k, v) for k, v in vary.items() if k not in self.ranges}
        self.sample, self.points = sample, points or 1
        if sample is not None and sample not in SAMPLERS:
            raise unknown("sample", str(sample), SAMPLERS)
        if self.ranges and (sample is None or points is None):
            raise InputError(
                f"{next(iter(self.ranges))} is a range, so say how to sample it: add sample = "
                '"sobol" or "latin-hypercube", and points = 64. Or list its values.'
            )
        if not self.ranges and (sample is not None or points is not None):
            raise InputError(f"`sample` and `points` need a range in `vary`, as in {RANGE_FORM}.")
        if points is not None and not (isinstance(points, int) and points >= 1):
            raise InputError(f"points must be a whole number, 1 or more, not {points}.")

    def size(self) -> int:
        return self.points * math.prod(map(len, self.lists.values()))

    def described(self) -> dict[str, Any]:
        vary = {k: vars(self.ranges[k]) if k in self.ranges else self.lists[k] for k in self.keys}
        sampled = {"sample": self.sample, "points": self.points} if self.ranges else {}
        return {"vary": vary, **sampled}

    def each_point(self, seed: int, is_whole: Callable[[str], bool]) -> Iterator[dict[str, Any]]:
        samples = self._samples(seed, is_whole)
        for values in itertools.product(*self.lists.values()):
            for sample in samples:
                point = dict(zip(self.lists, values, strict=True)) | sample
                yield {key: point[key] for key in self.keys}

    def _samples(self, seed: int, is_whole: Callable[[str], bool]) -> list[dict[str, Any]]:
        if not self.ranges:
            return [{}]
        from scipy.stats import qmc

        keys, rng = sorted(self.ranges), np.random.default_rng(seed)  # Sorted: order is no setting.
        if self.sample == "sobol":
            shares = qmc.Sobol(len(keys), rng=rng).random_base2((self.points - 1).bit_length())
        else:
            shares = qmc.LatinHypercube(len(keys), rng=rng).random(self.points)
        columns = []
        for index, key in enumerate(keys):
            span, whole = self.ranges[key], is_whole(key)
            if whole and (span.low % 1 or span.high % 1):
                raise InputError(f"{key} is a whole number, so its range must be too.")
            columns.append(_values_at(shares[: self.points, index].astype(float), span, whole))
        return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]


def _listed(key: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(
            f"To vary {key}, give a list such as [2, 3] or a range such as {RANGE_FORM}. "
            "One value belongs in `set`."
        )
    listed = list(itertools.islice(values, MAX_COMBINATIONS + 1))
    if not listed:
        raise InputError(f"The list of values for {key} is empty. Give one or more.")
    seen = set()
    for value in listed:
        label = plain(value)  # Values that results could not tell apart count as the same.
        if (same := label if isinstance(label, int | float) else str(label)) in seen:
            fix = "Give each its own name" if callable(value) else "For replicates, raise `runs`"
            raise InputError(f"{key} lists {label} twice. {fix}.")
        seen.add(same)
    return listed
