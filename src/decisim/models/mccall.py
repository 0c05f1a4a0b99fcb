"""McCall's job search."""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance, Odds
from decisim.core.fields import Integer
from decisim.core.model import Model
from decisim.core.outcome import Outcome, finish
from decisim.core.presentation import Presentation
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.exact.solution import Solution
from decisim.models.economics import beta_binomial
from decisim.native import Compiled, State, python_only

ACCEPT, REJECT = 0, 1


class McCall(Model):
    """A worker accepts a wage, or takes the benefit and waits for another offer."""

    name = "mccall"
    _presentation: ClassVar[Presentation] = Presentation(
        minor=("reward", "value", "value_se", "policy_switches"),
        mechanisms=("random", "greedy", "q-learning", "aco", "rational"),
    )

    min_wage: int = setting(0, "The lowest offer", ge=0)
    max_wage: int = setting(60, "The highest offer", ge=1, le=1_000_000)
    benefit: float = setting(25.0, "Income in a step without work")
    death_age: int | None = setting(None, "Steps in a life; none for no end", ge=1, le=100_000)
    quitting: bool = setting(False, "Whether a worker may leave a job")
    firing: float = setting(0.0, "Probability of losing a job after each step", ge=0, le=1)
    discount: float = setting(0.9, "Weight of the next step's income (β)", ge=0, le=1)

    def check(self) -> None:
        if self.min_wage >= self.max_wage:
            raise InputError(f"mccall: min_wage must be below max_wage, which is {self.max_wage}.")
        if self.discount == 1 and not (self.death_age or (self.horizon and self._jobs_can_end())):
            raise InputError(
                "mccall: with a discount of 1 and no end to life, a wage for life is worth "
                "infinitely much. Set a discount below 1, or a death_age."
                + " A horizon limits only the search."
                * bool(self.horizon)
            )

    @python_only
    def _jobs_can_end(self) -> bool:
        return self.quitting or self.firing > 0

    def setup(self) -> None:
        self.actions = ("accept", "reject")
        self.offer_odds = Odds(beta_binomial(self.max_wage - self.min_wage))
        self.jobs_end = self._jobs_can_end()
        # The state has only the fields that these settings need.
        fields = {"wage": Integer(self.min_wage, self.max_wage)}
        self.life: _Endless | _Mortal = _Endless(self.discount)
        self.contract: _AtWill | _Binding = _AtWill()
        if self.death_age is not None:
            fields["age"] = Integer(0, self.death_age - 1)
            self.life = _Mortal(self.discount, self.death_age)
            if "episode_length" not in self.given():
                self.episode_length = self.death_age
        if self.firing > 0 and not self.quitting:
            fields["employed"] = Integer(0, 1)
            self.contract = _Binding()
        self.state = fields

    def start(self, state: State, chance: Chance) -> None:
        self.search(state, chance)

    def search(self, state: State, chance: Chance) -> None:
        state.wage = self.min_wage + chance.pick(self.offer_odds)
        self.contract.sign(state, False)

    def legal(self, state: State, action: int) -> bool:
        return action == ACCEPT or not self.contract.binds(state)

    def step(self, state: State, action: int, chance: Chance) -> Outcome:
        if action == ACCEPT and not self.jobs_end:
            return finish(state.wage * self.life.annuity(state))
        income = float(state.wage) if action == ACCEPT else self.benefit
        if self.life.ends(state):
            return finish(income)
        if action == REJECT or chance.flip(self.firing):
            self.search(state, chance)
        else:
            self.contract.sign(state, True)
        return income

    @python_only
    def _first_offers(self, by_state: NDArray[np.float64]) -> NDArray[np.float64]:
        """The lines of a worker who is new and out of work, by wage."""
        return by_state[:: self.space.size // self.space.shape[0]]

    def policy_metrics(self, policy: NDArray[np.float64]) -> dict[str, float]:
        """Wages at which the policy is undecided, as for offers never seen, are passed over."""
        accepting = self._first_offers(policy)[:, ACCEPT]
        decided = np.flatnonzero(accepting != 0.5)
        accepted = accepting[decided] > 0.5
        lowest = math.nan
        if accepted.any():  # The one switch that fits best, so that a stray acceptance is no guide.
            votes = np.where(accepted, 1, -1)
            misfits = np.where(accepted, np.cumsum(votes) - votes, np.inf)
            lowest = self.min_wage + decided[misfits.argmin()]
        switches = np.count_nonzero(accepted[1:] != accepted[:-1])
        return {"reservation_wage": float(lowest), "policy_switches": float(switches)}

    @python_only
    def solution_metrics(self, solution: Solution) -> dict[str, float]:
        """The wage, whole or not, at which accepting and rejecting are worth the same.

        Above that wage, the gain from accepting is linear in it.
        """
        worth = self._first_offers(solution.action_values())[-2:]
        lower, top = worth[:, ACCEPT] - worth[:, REJECT]
        return {"reservation_wage": float(self.max_wage - top / (top - lower))}


class _Endless(Compiled):
    def __init__(self, discount: float) -> None:
        self.discount = discount

    def annuity(self, state: State) -> float:
        """What one unit a step is worth for the rest of a life."""
        return 1 / (1 - self.discount)

    def ends(self, state: State) -> bool:
        """Age by a step, and say whether that was the last."""
        return False


class _Mortal(Compiled):
    def __init__(self, discount: float, death_age: int) -> None:
        self.annuities = np.cumsum(discount ** np.arange(death_age))[::-1].copy()

    def annuity(self, state: State) -> float:
        return float(self.annuities[state.age])

    def ends(self, state: State) -> bool:
        if state.age == len(self.annuities) - 1:
            return True
        state.age += 1
        return False


class _AtWill(Compiled):
    """A job that can be left is just an offer that stands."""

    def sign(self, state: State, employed: bool) -> None:
        pass

    def binds(self, state: State) -> bool:
        return False


class _Binding(Compiled):
    def sign(self, state: State, employed: bool) -> None:
        state.employed = int(employed)

    def binds(self, state: State) -> bool:
        return bool(state.employed == 1)
