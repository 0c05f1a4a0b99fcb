"""Draws the points of a study's ranges. Except in a hypercube, more keep the earlier ones."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from decisim.analysis.blocks import Blocks

Shares = NDArray[np.float64]


class Range(NamedTuple):
    low: float
    high: float
    log: bool  # Each doubling gets as many points.
    whole: bool

    def _between(self, high: float, shares: Shares) -> Shares:
        low = self.low
        values = low * (high / low) ** shares if self.log else low + (high - low) * shares
        return np.asarray(np.clip(values, low, self.high))

    def sampled(self, shares: Shares) -> list[Any]:
        """The values at shares from 0 to 1. Each whole number gets a stretch of width 1."""
        return self._listed(self._between(self.high + self.whole, shares))

    def moved(self, lower: Shares, upper: Shares) -> tuple[list[Any], list[Any]]:
        """The values at both ends of moves. Whole numbers are the nearest that differ."""
        start, end = self._between(self.high, lower), self._between(self.high, upper)
        if self.whole:
            start, end = start.round(), np.maximum(end.round(), start.round() + 1)
        return self._listed(start), self._listed(end)

    def _listed(self, values: Shares) -> list[Any]:
        return list(np.floor(values).astype(np.int64).tolist() if self.whole else values.tolist())


def spread(
    ranges: Mapping[str, Range], sample: str | None, points: int, seed: int
) -> dict[str, list[Any]]:
    """Each range's values in a Sobol sample or a Latin hypercube."""
    from scipy.stats import qmc

    if sample == "sobol":
        return _columns(ranges, _sobol(len(ranges), points, seed))
    hypercube = qmc.LatinHypercube(len(ranges), rng=np.random.default_rng(seed))
    return _columns(ranges, hypercube.random(points).astype(float))


def saltelli(ranges: Mapping[str, Range], points: int, seed: int) -> Blocks:
    """A and B are the two halves of a Sobol sample with twice the dimensions."""
    a, b = np.hsplit(_sobol(2 * len(ranges), points, seed), 2)
    return Blocks(_columns(ranges, a), _columns(ranges, b))


def morris(ranges: Mapping[str, Range], points: int, seed: int, levels: int) -> Blocks:
    """Random trajectories on a grid of `levels`. Each move goes up or down by half of them."""
    draws = np.random.default_rng(seed).random((points, 3, len(ranges)))
    lower = np.floor(draws[:, 0] * (levels // 2))
    upper, rises, moves = lower + levels // 2, draws[:, 1] < 0.5, draws[:, 2].argsort(axis=1)
    a, b = {}, {}
    for index, (key, span) in enumerate(ranges.items()):
        low, high = span.moved(lower[:, index] / (levels - 1), upper[:, index] / (levels - 1))
        a[key], b[key] = np.where(rises[:, index], [low, high], [high, low]).tolist()
    return Blocks(a, b, dict(zip(ranges, moves.T.tolist(), strict=True)))


def _sobol(dimensions: int, points: int, seed: int) -> Shares:
    from scipy.stats import qmc

    sequence = qmc.Sobol(dimensions, rng=np.random.default_rng(seed))
    return sequence.random_base2((points - 1).bit_length())[:points].astype(float)


def _columns(ranges: Mapping[str, Range], shares: Shares) -> dict[str, list[Any]]:
    return {key: span.sampled(shares[:, i]) for i, (key, span) in enumerate(ranges.items())}
