"""Erdős–Rényi graphs."""

import math

import numpy as np

from decisim.errors import InputError
from decisim.spaces.graph import Graph, check_size

_BLOCK = 1 << 17  # links drawn at a time, which bounds memory


def random_graph(nodes: int, degree: float, rng: np.random.Generator) -> Graph:
    """G(n, p): each pair of nodes is linked with the probability `degree` / (`nodes` − 1).

    Args:
        nodes: How many nodes it has.
        degree: The expected number of neighbours of a node.
        rng: The source of all random draws.
    """
    if not (isinstance(nodes, int | np.integer) and nodes >= 1):
        raise InputError(f"A graph needs a whole number of nodes, 1 or more, not {nodes!r}.")
    nodes = int(nodes)
    if not 0 <= degree <= nodes - 1:
        raise InputError(
            f"With {nodes:,} nodes, the degree must be from 0 to {nodes - 1:,}, not {degree}."
        )
    expected = nodes * degree / 2
    check_size(nodes, round(expected))
    # Pair (i, j) with i < j has the number j(j − 1)/2 + i. The gaps between links are geometric.
    pairs, last = nodes * (nodes - 1) // 2, -1
    block = min(_BLOCK, math.ceil(expected + 4 * math.sqrt(expected)) + 1)
    sources, targets = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    while degree > 0 and last < pairs:
        gaps = np.minimum(rng.geometric(degree / (nodes - 1), block), pairs + 1)
        numbers = last + np.cumsum(gaps)
        last, numbers = int(numbers[-1]), numbers[numbers < pairs]
        higher = ((1 + np.sqrt(1 + 8 * numbers)) / 2).astype(np.int64)  # exact below 2⁵²
        sources.append((numbers - higher * (higher - 1) // 2).astype(np.int32))
        targets.append(higher.astype(np.int32))
    return Graph(range(nodes), np.concatenate(sources), np.concatenate(targets))
