"""Statistics that many worlds measure. They work in compiled code and in plain Python."""

import math
from typing import Any

import numpy as np

from decisim.native import takes_lists


@takes_lists
def mean(values: Any) -> float:
    """The mean, or NaN if there are no values.

    Args:
        values: A list or an array of numbers.
    """
    total, count = 0.0, 0
    for value in values:
        total, count = total + value, count + 1
    return float(total / count) if count else math.nan


@takes_lists
def gini(values: Any) -> float:
    """The Gini coefficient: 0 if all have the same, near 1 if one has all, NaN if there are none.

    Args:
        values: An array of amounts, none of them negative.
    """
    ordered, total, weighted = np.sort(values), 0.0, 0.0
    for rank in range(len(ordered)):
        total += ordered[rank]
        weighted += (2 * rank + 1 - len(ordered)) * float(ordered[rank])
    if len(ordered) == 0:
        return math.nan
    if not ordered[0] >= 0:
        raise ValueError("the Gini coefficient needs amounts that are not negative")
    return weighted / (len(ordered) * total) if total != 0 else 0.0
