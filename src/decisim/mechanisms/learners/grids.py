"""`Grids`: coarse and fine grids over a model's features, between whose points values are linear.

A cell is cut into simplices (Kuhn's triangulation), so a state with d features touches d + 1
points of each grid, and not 2^d. Coarse grids carry trends to states that were never seen.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from decisim.core.fields import Integer, Real
from decisim.native import Compiled, outlined, records, unchecked

# Along each feature. With no common factor, no lines coincide. Values sum the grids in pairs.
CELLS = 1, 3, 7, 13, 23, 37
MAX_FEATURES = 32
_MOST_POINTS, _FEWEST_POINTS, _POINTS_IN_ALL = 2**14, 2**8, 2**18
_MOST_BINS, _MOST_BINS_EACH, _FEWEST_BINS_EACH = 2**12, 128, 4


def _strides(lengths: list[int], limit: int) -> tuple[list[int], int]:
    """For numbering a grid's points, and how many numbers there are. Too many points share them."""
    if math.prod(lengths) <= limit:
        return [math.prod(lengths[:axis]) for axis in range(len(lengths))], math.prod(lengths)
    # Fractions of irrational numbers keep neighbouring points apart.
    return [
        int(limit * (math.exp(1 / (axis + 2)) * 97 % 1)) | 1 for axis in range(len(lengths))
    ], limit


def _most(field: Integer | Real, wanted: int) -> int:
    return min(wanted, field.size) if isinstance(field, Integer) else wanted


class Grids(Compiled):
    """Also sorts states into `bins`, by which a memory counts visits.

    Args:
        fields: The features.
        owners: How many tables or memories there are. The more, the fewer points each may have.
    """

    def __init__(self, fields: Mapping[str, Integer | Real], owners: int) -> None:
        share = 2 ** int(math.log2(max(_POINTS_IN_ALL // max(owners, 1), _FEWEST_POINTS)))
        limit, count = min(share, _MOST_POINTS), len(fields)
        self.axes = records((len(CELLS), count), start=float, scale=float, last=int, stride=int)
        self.firsts, self.mask, self.points = np.zeros(len(CELLS), dtype=np.int64), limit - 1, 0
        for grid, wanted in enumerate(CELLS):
            cells = [max(_most(field, wanted + 1) - 1, 1) for field in fields.values()]
            strides, size = _strides([each + 1 for each in cells], limit)
            for axis, each in enumerate(cells):
                # Mirrored in turn, so that the simplices' diagonals favour no direction.
                start, scale = (each, -each) if grid >> axis % 3 & 1 else (0, each)
                self.axes[grid, axis] = start, scale, each - 1, strides[axis]
            self.firsts[grid], self.points = self.points, self.points + size
        self.count = count
        self.corners, self.fractions = len(CELLS) * (count + 1), np.zeros(count)

        limit = min(limit, _MOST_BINS)
        wanted = min(max(round(limit ** (1 / max(count, 1))), _FEWEST_BINS_EACH), _MOST_BINS_EACH)
        lengths = [_most(field, wanted) for field in fields.values()]
        strides, self.bins = _strides(lengths, limit)
        self.bin_mask = limit - 1
        self.bin_axes = records(count, length=int, stride=int)
        self.bin_axes["length"], self.bin_axes["stride"] = lengths, strides

    def _constants(self) -> dict[str, int]:
        """Loops over these unroll."""
        return {"count": self.count, "corners": self.corners}

    @outlined
    @unchecked
    def locate(
        self, shares: NDArray[np.float64], points: NDArray[np.int64], weights: NDArray[np.float64]
    ) -> None:
        """The points around a state and their weights, given its features as shares from 0 to 1."""
        count, fractions, mask = np.uint64(self.count), self.fractions, self.mask
        one, first = np.uint64(1), np.uint64(0)
        for grid in range(len(self.firsts)):
            axes, point, base = self.axes[grid], 0, self.firsts[grid]
            for axis in range(count):
                place = axes[axis].start + axes[axis].scale * shares[axis]
                cell = min(int(place), axes[axis].last)
                fractions[axis] = place - cell
                point += cell * axes[axis].stride
            # The simplex's corners lie along the axes in the order of falling fractions.
            for axis in range(count):
                rank, own = first, fractions[axis]
                for other in range(count):
                    ahead = (fractions[other] > own) | ((fractions[other] == own) & (other < axis))
                    rank += np.uint64(ahead)
                points[rank], weights[rank] = axes[axis].stride, own
            left = 1.0
            for corner in range(first, first + count):
                stride, fraction = points[corner], weights[corner]
                points[corner], weights[corner] = base + (point & mask), left - fraction
                point, left = point + stride, fraction
            points[first + count], weights[first + count] = base + (point & mask), left
            first += count + one

    @unchecked
    def bin_of(self, shares: NDArray[np.float64]) -> int:
        number = 0
        for axis in range(len(shares)):
            each = self.bin_axes[axis]
            number += min(int(shares[axis] * each.length), each.length - 1) * each.stride
        return int(number & self.bin_mask)
