"""Zimmermann's version of Huggett's saver."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance, Odds
from decisim.core.fields import Integer
from decisim.core.model import Model
from decisim.core.outcome import Outcome
from decisim.core.presentation import Presentation
from decisim.core.settings import setting
from decisim.exact.chain import Chain
from decisim.exact.remembered import optimum_of
from decisim.models.economics import beta_binomial, utility
from decisim.native import State

_CRUMB = 1e-6  # what consuming nothing counts as, so that its utility is finite


class Huggett(Model):
    """A saver with a random income chooses how much to consume, and may borrow up to a limit."""

    name = "huggett"
    _presentation: ClassVar[Presentation] = Presentation(
        mechanisms=("random", "greedy", "q-learning", "aco", "rational"),
    )

    max_debt: int = setting(5, "The borrowing limit (B)", ge=0, le=10_000)
    max_assets: int = setting(20, "The most cash that can be held", ge=1, le=10_000)
    max_income: int = setting(2, "The highest income in a step", ge=0, le=10_000)
    interest: float = setting(0.01, "Interest on savings and debts, a step (r)", gt=-1, le=100)
    risk_aversion: float = setting(1.5, "Relative risk aversion (σ)", ge=0, le=20)
    discount: float = 0.5

    def setup(self) -> None:
        self.state = {"cash": Integer(-self.max_debt, self.max_assets)}
        self.actions = self.max_assets + self.max_debt + 1
        self.income_odds = Odds(beta_binomial(self.max_income))
        amounts = [max(amount, _CRUMB) for amount in range(self.actions)]
        self.utilities = np.array([utility(amount, self.risk_aversion) for amount in amounts])

    def start(self, state: State, chance: Chance) -> None:
        state.cash = min(chance.pick(self.income_odds), self.max_assets)

    def legal(self, state: State, action: int) -> bool:
        return bool(action <= state.cash + self.max_debt)

    def step(self, state: State, action: int, chance: Chance) -> Outcome:
        saved = chance.round((1 + self.interest) * (state.cash - action))
        cash = saved + chance.pick(self.income_odds)
        state.cash = min(max(cash, -self.max_debt), self.max_assets)
        return float(self.utilities[action])

    def policy_metrics(self, policy: NDArray[np.float64]) -> dict[str, float]:
        """`bankruptcy_rate` is the probability of consuming nothing at least once in an episode."""
        tables = optimum_of(self).tables
        solvent = policy.take(tables.pair_cell) * (tables.pair_action > 0)
        steps = self.horizon or self.episode_length
        risks = Chain.of_weights(tables, solvent).total(policy[:, 0], 1.0, steps)
        return {"bankruptcy_rate": min(1.0, float(tables.start @ risks))}
