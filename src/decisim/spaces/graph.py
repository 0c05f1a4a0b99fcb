"""`Graph`: nodes and links as flat arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.errors import InputError

MAX_NODES = 20_000_000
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
    attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # each by node


def check_size(nodes: int, links: int) -> None:
    for count, limit, what in ((nodes, MAX_NODES, "nodes"), (links, MAX_LINKS, "links")):
        if count > limit:
            raise InputError(f"A graph may have at most {limit:,} {what}, not {count:,}.")
