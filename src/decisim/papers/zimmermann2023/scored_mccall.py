"""The job search, with one more metric that only the reproduction needs."""

import math

import numpy as np
from numpy.typing import NDArray

from decisim.models.mccall import ACCEPT, McCall


class ScoredMcCall(McCall):
    """Also reports `lowest_accepted_wage`, on which one claim was first tested."""

    name = McCall.name

    def policy_metrics(self, policy: NDArray[np.float64]) -> dict[str, float]:
        accepted = np.flatnonzero(self._first_offers(policy)[:, ACCEPT] > 0.5)
        lowest = self.min_wage + accepted[0] if len(accepted) else math.nan
        return super().policy_metrics(policy) | {"lowest_accepted_wage": float(lowest)}
