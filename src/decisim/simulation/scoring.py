"""Scores a mechanism in a single-agent model against the exact optimum."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, Rule
from decisim.core.model import Model
from decisim.errors import InputError, RunError
from decisim.exact import behaviour
from decisim.exact.chain import Chain, pair_weights
from decisim.exact.endings import NeverEnds
from decisim.exact.linear import FixedPoints
from decisim.exact.optimum import TOLERANCE, Optimum
from decisim.exact.remembered import optimum_of
from decisim.exact.solution import state_columns
from decisim.exact.tables import Floats, NotSolvable, obstacle
from decisim.native import explained
from decisim.native.compiler import compile_clock
from decisim.native.origin import is_ours
from decisim.simulation.simulation import Simulation
from decisim.simulation.trials import trial_scores

MAX_SCORED_PAIRS = 50_000_000  # states × actions
MAX_FOLLOWED_PAIRS = 100_000  # Larger models are scored at the end only.
MAX_POLICY_ROWS = 250_000  # in the table of the final policy
_SCORING_STREAM = 100  # apart from every `Purpose`

Scores = dict[str, float]


class Scorekeeper:
    """Follows one simulation, also through its shifts. It never changes the run."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        # A replicate in the same memory has the same model, and a rule there the same scores.
        kept = vars(simulation).get("_scorer")
        is_same = kept and kept.optimum is vars(simulation.model).get("_optimum") and kept.is_fixed
        self._scorer: _Scorer = kept if kept and is_same else _Scorer(simulation)
        vars(simulation)["_scorer"] = self._scorer

    def now(self) -> Scores:
        """The scores that are cheap enough to follow along the learning curve."""
        scorer = self._current()
        return scorer.scores() if scorer.follows else {}

    def final(self) -> Scores:
        """The scores that are worked out only at the end."""
        scorer = self._current()
        return ({} if scorer.follows else scorer.scores()) | scorer.trials()

    def policy_columns(self) -> dict[str, NDArray[Any]]:
        """The final policy beside the optimal one: a line for each state and legal action."""
        scorer = self._current()
        optimum = scorer.optimum
        if optimum is None or optimum.tables.pairs > MAX_POLICY_ROWS:
            return {}
        if (policy := scorer.policy()) is None:
            return {}
        tables = optimum.tables
        columns = {
            name: each[tables.pair_state] for name, each in state_columns(scorer.model).items()
        }
        return columns | {
            "action": np.array(scorer.model.labels())[tables.pair_action],
            "probability": policy.take(tables.pair_cell),
            "optimal": optimum.is_optimal(),
            "optimal_value": optimum.pair_values(),
        }

    def _current(self) -> "_Scorer":
        if self._scorer.model is not self._simulation.model:
            self._scorer = _Scorer(self._simulation)
        return self._scorer


class _Scorer:
    """Scores one mechanism for as long as the model stays the same."""

    def __init__(self, simulation: Simulation) -> None:
        model, mechanism = self.model, self.mechanism = simulation.model, simulation.mechanisms[0]
        self._copy = simulation._groups[0].copy_of_mechanism
        self.is_fixed = False  # whether it has a rule's exact scores in a built-in model
        self.optimum = _optimum_if_any(model)
        kind = type(mechanism)
        self._has_table = kind.policy is not Mechanism.policy
        self._learns = kind.learn is not Mechanism.learn or kind.reflect is not Mechanism.reflect
        # Any other mechanism may change as it decides, so it is asked only at the end.
        steady = self._has_table or isinstance(mechanism, Rule) or mechanism.splits
        self.follows = steady and model.space.size * model.action_count <= MAX_FOLLOWED_PAIRS
        self._solver = FixedPoints()
        self._policy: Floats | None = None
        self._scores: Scores | None = None

    def policy(self) -> Floats | None:
        """The probability of each action in each state."""
        model, mechanism = self.model, self.mechanism
        if not self._has_table:
            return (
                behaviour.listed_policy(model, self._copy())
                if isinstance(mechanism, Rule)
                else None
            )
        with explained():
            return mechanism.policy(model)

    def scores(self) -> Scores:
        if self.optimum is None:
            return {}
        if self._scores is None or self._has_table:
            policy = self.policy()
            if policy is None:
                self._scores = self._scores or self._sampled(self.optimum)
            elif self._policy is None or not np.array_equal(policy, self._policy):
                self._policy, self._scores = np.array(policy), self._exact(self.optimum, policy)
                self.is_fixed = not self._has_table and is_ours(type(self.model))
        return self._scores or {}

    def trials(self) -> Scores:
        if self.model.replayable:
            return {}
        chance = Chance(self.model._seed, _SCORING_STREAM)
        with compile_clock.running(), explained():
            return trial_scores(self.model, self._decisions(chance), chance)

    def _decisions(self, chance: Chance) -> behaviour.Decisions:
        is_asked = type(self.mechanism).greedy_actions is not Mechanism.greedy_actions
        mechanism = self.mechanism if is_asked or self._learns else self._copy()
        return behaviour.Decisions(self.model, mechanism, chance).pack(self.model.binding)

    def _exact(self, optimum: Optimum, policy: Floats) -> Scores:
        tables = optimum.tables
        if (value := self.mechanism.plan_value()) is None:
            try:
                weights = pair_weights(tables, policy)
            except InputError as error:
                raise RunError(f"{self.mechanism.name} cannot be scored. {error}") from None
            value = optimum.from_start(Chain.of_weights(tables, weights).values(self._solver))
        regret = optimum.value - value
        with explained():
            described = self.model.policy_metrics(policy)
        # The bound is for the largest value, which may dwarf the one at the start.
        noise = -optimum.error_bound <= regret <= min(optimum.error_bound, TOLERANCE * abs(value))
        return {"value": value, "regret": 0.0 if noise else regret} | described

    def _sampled(self, optimum: Optimum) -> Scores:
        if self._learns:
            return {}
        chance = Chance(self.model._seed, _SCORING_STREAM)
        with compile_clock.running():  # These decisions are no part of the run's own time.
            regret = behaviour.sampled_regret(self.model, self._copy(), optimum, chance)
        if regret is None:
            return {}
        value = optimum.value - regret.mean
        return {"value": value, "regret": regret.mean, "value_se": regret.standard_error}


def _optimum_if_any(model: Model) -> Optimum | None:
    if obstacle(model) or model.space.size * model.action_count > MAX_SCORED_PAIRS:
        return None
    try:
        return optimum_of(model, patient=False)
    except NeverEnds:
        raise
    except NotSolvable:
        return None
