"""The saver that Zimmermann's program simulates, which is not the one that the paper describes."""

import math

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.fields import Integer
from decisim.core.outcome import Outcome
from decisim.models.huggett import Huggett
from decisim.native import State


class AuthorsHuggett(Huggett):
    """Counts assets twice and forgives all debt: a′ = clip(trunc(a + (1 + r)(a − c) + y′), 0, 20).

    Use it only to compare with the paper's tables.
    """

    name = "huggett-2023"

    def setup(self) -> None:
        super().setup()
        self.state = {"cash": Integer(0, self.max_assets)}

    def step(self, state: State, action: int, chance: Chance) -> Outcome:
        kept = state.cash + (1 + self.interest) * (state.cash - action)
        state.cash = min(max(int(kept + chance.pick(self.income_odds)), 0), self.max_assets)
        return float(self.utilities[action])

    def policy_metrics(self, policy: NDArray[np.float64]) -> dict[str, float]:
        """`spending_slope` is the rise in consumption with cash, where one action is preferred."""
        cash, spending = np.nonzero(policy == 1)
        slope = np.polyfit(cash, spending, 1)[0] if len(cash) > 1 else math.nan
        return super().policy_metrics(policy) | {"spending_slope": float(slope)}
