"""Scores a mechanism in a single-agent model against the optimum."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.action_space import action_columns
from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, Rule, has_learning
from decisim.core.model import Model
from decisim.errors import InputError, RunError
from decisim.exact import behaviour
from decisim.exact.approximation import Approximation
from decisim.exact.chain import Chain, pair_weights
from decisim.exact.endings import NeverEnds
from decisim.exact.lattice import Lattice
from decisim.exact.linear import FixedPoints
from decisim.exact.optimum import TOLERANCE, Optimum
from decisim.exact.remembered import best_of
from decisim.exact.sampling import Episodes
from decisim.exact.solution import state_columns
from decisim.exact.sweeps import words_of
from decisim.exact.tables import Floats, NotSolvable, obstacle
from decisim.mechanisms.looking_ahead import Solved
from decisim.native import explained
from decisim.native.compiler import compile_clock
from decisim.native.origin import is_ours
from decisim.simulation.simulation import Simulation
from decisim.simulation.trials import trial_scores

MAX_SCORED_PAIRS = 50_000_000  # states × actions
MAX_FOLLOWED_PAIRS = 100_000  # Larger models are scored at the end only.
MAX_POLICY_ROWS = 250_000  # in the table of the final policy
_PLANNED_POINTS = 250  # in that table, where each takes a search
_DECISIONS, _QUICK_RULES = 2000, 10  # in a sampled score; a rule's are so many times more
_FOLLOWED = 200  # the most discounted steps in an episode that is sampled along the run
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
        if isinstance(optimum, Approximation):
            if scorer.drawn is None or scorer._changes:
                scorer.drawn = scorer.actions_beside(optimum)
            return scorer.drawn
        if optimum is None or optimum.tables.pairs > MAX_POLICY_ROWS:
            return {}
        if (policy := scorer.policy()) is None:
            return {}
        tables = optimum.tables
        columns = {
            name: each[tables.pair_state] for name, each in state_columns(scorer.model).items()
        }
        columns |= action_columns(scorer.model, scorer.model.options[tables.pair_action])
        return columns | {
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
        is_exact = not isinstance(self.optimum, Approximation)
        self._has_table = is_exact and kind.policy is not Mechanism.policy
        self._learns = has_learning(mechanism)
        self._learns &= not isinstance(mechanism, Solved)
        self._is_asked = kind.greedy_actions is not Mechanism.greedy_actions
        self._changes = self._is_asked and not self._has_table
        # Any other mechanism may change as it decides, so it is asked only at the end.
        self._is_steady = self._has_table or isinstance(mechanism, Rule) or mechanism.splits
        self._is_steady |= isinstance(mechanism, Solved)
        is_short = self._changes and self.optimum and self.optimum.discounted_steps() <= _FOLLOWED
        is_small = model.space.size * model.action_count <= MAX_FOLLOWED_PAIRS
        self.follows = bool(self._is_steady or is_short) and is_small
        self._episodes: Episodes | None = None
        self.drawn: dict[str, NDArray[Any]] | None = None  # the last `actions_beside`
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
        if self._scores is None or self._has_table or self._changes:
            policy = self.policy() if isinstance(self.optimum, Optimum) else None
            if policy is None:
                is_known = self._scores and not self._changes
                self._scores = self._scores if is_known else self._sampled(self.optimum)
            elif self._policy is None or not np.array_equal(policy, self._policy):
                assert isinstance(self.optimum, Optimum)
                self._policy, self._scores = np.array(policy), self._exact(self.optimum, policy)
                self.is_fixed = not self._has_table and is_ours(type(self.model))
        return self._scores or {}

    def actions_beside(self, optimum: Approximation) -> dict[str, NDArray[Any]]:
        """At the grid's points, or at the most visited ones if decisions are slow."""
        assert optimum.accuracy
        model, visits = self.model, optimum.accuracy.visits
        most = _PLANNED_POINTS if self.mechanism.splits else MAX_POLICY_ROWS // 10
        rows = np.sort(np.argsort(-visits, kind="stable")[:most])
        states = words_of(model, Lattice(model, optimum.points).columns())
        try:
            with compile_clock.running(), explained():
                actions = self._decisions().of(states, rows)
        except RunError:  # It may fail in a state that the run never meets.
            return {}
        if actions is None:
            return {}
        best = action_columns(model, optimum.planned_actions[0][rows])
        columns = {name: each[rows] for name, each in state_columns(model, optimum.points).items()}
        columns |= action_columns(model, actions) | {f"optimal_{n}": best[n] for n in best}
        return columns | {"visits": visits[rows] / visits.sum()}

    def trials(self) -> Scores:
        if self.model.replayable:
            return {}
        chance = Chance(self.model._seed, _SCORING_STREAM)
        with compile_clock.running(), explained():
            return trial_scores(self.model, self._decisions(), chance)

    def _decisions(self) -> behaviour.Decisions:
        mechanism = self.mechanism if self._is_asked or self._learns else self._copy()
        chance = Chance(self.model._seed, _SCORING_STREAM + 1)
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

    def _sampled(self, optimum: Optimum | Approximation) -> Scores:
        model, mechanism = self.model, self.mechanism
        found = Approximation.of(optimum, model)
        is_quick = isinstance(mechanism, Rule | Solved) and found.nodes > 0
        with compile_clock.running(), explained():  # It is no part of the run's own time.
            chance = Chance(model._seed, _SCORING_STREAM)
            episodes = self._episodes or Episodes(model, found, optimum.discounted_steps(), chance)
            self._episodes, together = episodes, self._is_steady or self._is_asked
            budget = _DECISIONS * (_QUICK_RULES if is_quick else 1)
            if (regret := episodes.regret(self._decisions(), budget, together)) is None:
                return {}
        # No policy beats the optimum, so a small gain is the optimum's own error.
        slack = found.accuracy.error + found.error_bound if found.accuracy else 0.0
        return {
            "value": found.value - regret.mean,
            "regret": 0.0 if -slack <= regret.mean < 0 else regret.mean,
            "value_se": regret.standard_error,
        }


def _optimum_if_any(model: Model) -> Optimum | Approximation | None:
    if obstacle(model) or model.space.size * model.action_count > MAX_SCORED_PAIRS:
        return None
    try:
        return best_of(model, patient=False)
    except NeverEnds:
        raise
    except NotSolvable:
        return None
