"""`Blocks`: the points of a Saltelli or Morris design, as a study makes and stores them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

SALTELLI, MORRIS = "saltelli", "morris"
FEWEST_BLOCKS = 4


def block_size(sample: str | None, ranges: int) -> int:
    """How many combinations each of a study's `points` stands for."""
    return ranges + 2 if sample == SALTELLI else ranges + 1 if sample == MORRIS else 1


@dataclass(frozen=True)
class Blocks:
    """Each block has two values of every parameter, and points that mix them.

    A Saltelli block is A, B, and then A with one parameter from B, for each in turn. A Morris block
    is a trajectory from A to B that changes one parameter at a time. The values are stored with the
    results, because another version of SciPy may draw others from the same seed.

    Attributes:
        a: Each parameter's first value in each block.
        b: Its second value.
        moves: Only for Morris: the move, from 0, at which it changes in each block.
    """

    a: Mapping[str, list[Any]]
    b: Mapping[str, list[Any]]
    moves: Mapping[str, list[int]] | None = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self | None:
        """Those of a result, if it has such a design."""
        return cls(**settings["blocks"]) if "blocks" in settings else None

    @property
    def keys(self) -> list[str]:
        """The parameters, in the order of a Saltelli block."""
        return sorted(self.a)

    def values(self, key: str) -> list[Any]:
        """One parameter's value at every point, block by block."""
        keys = self.keys
        if self.moves is None:
            from_b = np.array([False, True, *(each == key for each in keys)])
        else:
            from_b = np.arange(len(keys) + 1) > np.array(self.moves[key])[:, None]
        a, b = (np.array(values[key])[:, None] for values in (self.a, self.b))
        return list(np.where(from_b, b, a).ravel().tolist())

    def points(self, columns: Mapping[str, str], schema: pl.Schema) -> pl.DataFrame:
        """Every point, with each of these parameters named and typed as in a table of runs."""
        return pl.DataFrame(
            pl.Series(column, map(str, self.values(key)))
            if schema[column] == pl.String
            else pl.Series(column, self.values(key)).cast(schema[column])
            for key, column in columns.items()
        )
