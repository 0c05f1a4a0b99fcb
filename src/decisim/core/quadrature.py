"""A few values and their probabilities, which stand for a normal or a uniform draw in a list."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.native import records

NORMAL, UNIFORM = range(2)
_MOST_HERMITE_NODES = 11
_DEVIATIONS = 6.5  # A normal draw goes further once in 10¹⁰.


@cache
def quadrature(nodes: int) -> NDArray[Any]:
    """By distribution and node: Gauss's rules for the standard normal, and for 0 to 1.

    Beyond a few nodes, Hermite's lie far out in the tails. Even steps then suit kinks better, and
    are as exact on smooth functions.
    """
    table = records((2, nodes), value=float, probability=float)
    if nodes:
        values, weights = np.polynomial.legendre.leggauss(nodes)
        table[UNIFORM]["value"], table[UNIFORM]["probability"] = (values + 1) / 2, weights / 2
        if nodes <= _MOST_HERMITE_NODES:
            values, weights = np.polynomial.hermite_e.hermegauss(nodes)
        else:
            values = np.linspace(-_DEVIATIONS, _DEVIATIONS, nodes)
            weights = np.exp(-(values**2) / 2)
        table[NORMAL]["value"], table[NORMAL]["probability"] = values, weights / weights.sum()
    table.flags.writeable = False
    return table
