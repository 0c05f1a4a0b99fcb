"""`Graph`: nodes and links as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_LINKS = 200_000_000


@dataclass(frozen=True)
class Graph:
    """Link k leads from node `sources[k]` to node `targets[k]`. Nodes are numbered from 0.

    No link stands twice, in either direction unless the graph is directed, and none is a loop.
    """

    names: Sequence[Any]  # of each node
    sources: NDArray[np.int32]
    targets: NDArray[np.int32]
    weights: NDArray[np.float64] | None = None
    directed: bool = False
