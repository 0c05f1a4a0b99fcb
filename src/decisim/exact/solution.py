"""`Solution`: what `solve` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.core.action_space import action_columns, has_components, real_actions_of
from decisim.core.model import Model
from decisim.errors import InputError, unknown
from decisim.exact.approximation import Approximation, policy_value
from decisim.exact.chain import Chain, pair_weights
from decisim.exact.lattice import Lattice
from decisim.exact.optimum import Optimum
from decisim.exact.sweeps import KEEP, SEARCH, Sweeps, words_of
from decisim.exact.tables import Floats, Tables, refusal

if TYPE_CHECKING:
    import polars as pl
    from scipy.sparse import csr_array

_TAKEN = {"action", "value", "share", "probability", "optimal", "optimal_value"}
_TAKEN |= {"mechanism", "run", "step"}
_TAKEN_IF_REAL = {"error", "optimal_action", "visits"}
_MOST_OUTSIDE = 1e-4  # of the steps in a distribution


def state_columns(model: Model, points: Mapping[str, int] | None = None) -> dict[str, NDArray[Any]]:
    """Each field in every state or point, under a name that no other column of ours has."""
    columns = model.space.columns() if points is None else Lattice(model, points).columns()
    columns |= model.readable(columns)
    taken = _TAKEN if points is None else _TAKEN | _TAKEN_IF_REAL
    return {f"state_{name}" if name in taken else name: columns[name] for name in columns}


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A model's optimum, or a market's equilibrium. Arrays follow the order of `table()`.

    With a horizon, `values` and `policy` are those of the first step. Where a model has real
    fields, its states here are the points of the solver's grid.

    Args:
        model: The model that was solved.
        metrics: The numbers that sum the solution up.
        found: The optimal policy and its values, if there is one.
        extra: Columns by state that a model adds to the table, or puts in place of the usual ones.
    """

    model: Model
    metrics: Mapping[str, Any]
    found: Optimum | Approximation | None = None
    extra: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @classmethod
    def _of(cls, model: Model, found: Optimum | Approximation) -> "Solution":
        metrics = {"value": found.value, "error_bound": found.error_bound}
        if accuracy := getattr(found, "accuracy", None):
            metrics["approximation_error"] = accuracy.error
            metrics["outside_range"] = accuracy.outside_range
        return cls(model, metrics, found)

    @property
    def optimum(self) -> Optimum | Approximation:
        if self.found is None:
            raise InputError(f"{self.model.name} has an equilibrium in `metrics`, but no policy.")
        return self.found

    @cached_property
    def _plan(self) -> Approximation:
        return Approximation.of(self.optimum, self.model)

    @cached_property
    def _sweeps(self) -> Sweeps:
        return self._plan.sweeps(self.model)

    @cached_property
    def _tables(self) -> Tables:
        found = self.optimum
        return found.tables if isinstance(found, Optimum) else found.listed(self.model)

    @property
    def value(self) -> float:
        """The expected value from the start."""
        return self.optimum.value

    @property
    def error_bound(self) -> float:
        """No value is further than this from the true optimum, or from that on the grid."""
        return self.optimum.error_bound

    @property
    def approximation_error(self) -> float:
        """An estimate of how far the grid and the quadrature move `value`; 0 if there are none."""
        accuracy = self._plan.accuracy
        return accuracy.error if accuracy else np.nan if self._plan.nodes else 0.0

    @property
    def values(self) -> Floats:
        return self.optimum.values.copy()

    @property
    def policy(self) -> NDArray[Any]:
        """An optimal action in each state: its number, or in a continuous model a real action."""
        return np.asarray(self._actions(slice(1))[0])

    def plan(self) -> NDArray[Any]:
        """As `policy`, for each step up to the horizon: (steps, states)."""
        return self._actions(slice(None))

    def _actions(self, steps: slice) -> NDArray[Any]:
        if isinstance(found := self.optimum, Optimum):
            return found.tables.pair_action[found.planned_pairs[steps]]
        numbers = found.planned_actions[steps]
        if has_components(self.model.actions):
            return np.array([real_actions_of(self.model).components(each) for each in numbers])
        return numbers.astype(float if self.model.real_actions else int)

    def action(self, /, **state: ArrayLike) -> Any:
        """The name or value of the optimal action in any state, at the first step.

        Args:
            **state: The value of every field. With arrays, the answer is an array.
        """
        numbers = self._best(state)["action"]
        columns = np.column_stack(list(action_columns(self.model, numbers).values()))
        several = (columns.shape[1],) * has_components(self.model.actions)
        return _shaped(columns, np.broadcast(*state.values()).shape + several)

    def value_at(self, /, **state: ArrayLike) -> Any:
        """The optimal value of any state, at the first step.

        Args:
            **state: The value of every field. With arrays, the answer is an array.
        """
        return _shaped(self._best(state)["value"], np.broadcast(*state.values()).shape)

    def _best(self, state: Mapping[str, Any]) -> NDArray[Any]:
        fields, plan = self.model.space.fields, self._plan
        for name in state.keys() - fields.keys():
            raise unknown("state field", name, fields)
        for name, each in fields.items():
            values = np.asarray(state.get(name, np.nan), dtype=float)
            is_whole = name in self.model.space.integers
            if not (
                (values >= each.low) & (values <= each.high) & (values * is_whole % 1 == 0)
            ).all():
                what = "a whole number" if is_whole else "a number"
                raise InputError(f"Give `{name}` as {what} from {each.low:g} to {each.high:g}.")
        self._sweeps.use(plan.following(self.model, 0), plan.is_smooth)
        return self._sweeps.sweep(np.nan, SEARCH, states=words_of(self.model, dict(state)))

    def action_values(self) -> Floats:
        """The value of each listed action, followed by optimal ones. It is −∞ if illegal."""
        if isinstance(found := self.optimum, Optimum):
            return found.tables.by_state(found.pair_values(), -np.inf)
        self._sweeps.use(found.following(self.model, 0), found.is_smooth)
        return np.column_stack([self._sweeps.sweep(a, KEEP)["value"] for a in self.model.options])

    def _chain(self, policy: ArrayLike | None) -> Chain:
        found, model = self.optimum, self.model
        if policy is None and model.horizon:
            raise InputError(
                "With a horizon the optimal policy changes by step, so it has no one chain or long "
                "run. Run `rational` for its means, or give a policy to a method that takes one."
            )
        if policy is None and isinstance(found, Optimum):
            return Chain.of_pairs(found.tables, found.planned_pairs[0])
        if policy is None:
            return self._sweeps.chain(self._plan.planned_actions[0])
        if self._is_real(policy):
            given = np.asarray(policy, dtype=float).reshape(len(found.values), -1)
            numbers, axes = real_actions_of(model).numbers(given), real_actions_of(model).axes
            is_within = ((given >= axes["low"]) & (given <= axes["high"])).all(axis=1)
            return self._sweeps.chain(np.where(is_within, numbers, np.nan))
        return Chain.of_weights(self._tables, pair_weights(self._tables, policy))

    def _is_real(self, policy: ArrayLike) -> bool:
        is_like_ours = np.shape(policy) == self.policy.shape
        return is_like_ours and self.model.real_actions and isinstance(self.found, Approximation)

    def evaluate(self, policy: ArrayLike) -> float:
        """The value of a policy from the start. In a continuous model, that on the grid.

        Args:
            policy: Probabilities by state and action, or one action for each state, as in `policy`.
        """
        chain = self._chain(policy)
        start = chain.tables.start
        if isinstance(self.found, Approximation):
            return policy_value(self.found, self._sweeps, chain, self._choices(policy))
        return float(start[start > 0] @ chain.values()[start > 0])

    def _choices(self, policy: ArrayLike | None) -> list[tuple[Any, Any]]:
        """Actions by point, each with its probability by point."""
        model, plan = self.model, self._plan
        if policy is None:
            return [(plan.planned_actions[0], 1.0)]
        if self._is_real(policy):
            given = np.asarray(policy, dtype=float).reshape(len(plan.values), -1)
            return [(real_actions_of(model).numbers(given), 1.0)]
        odds = self._tables.by_state(pair_weights(self._tables, policy))
        return list(zip(model.options, odds.T, strict=True))

    def transition_matrix(self, policy: ArrayLike | None = None) -> "csr_array[np.float64]":
        """The chance of going from the row's state to the column's. An ending starts anew.

        Args:
            policy: As for `evaluate`; by default the optimal one.
        """
        from scipy.sparse import csr_array

        chain = self._chain(policy)
        moves = csr_array(chain.choice @ chain.moves)
        restarts = moves[:, [-1]] @ csr_array(chain.tables.start[np.newaxis])
        return csr_array(moves[:, :-1] + restarts)

    def push(self, shares: ArrayLike | None = None, steps: int = 1) -> Floats:
        """A distribution over the states, after some optimal steps. An ending starts anew.

        Args:
            shares: One for each state; by default those of the start.
            steps: How many. With a horizon, they are the first ones of its plan.
        """
        found, horizon = self.optimum, self.model.horizon
        if not (isinstance(steps, int | np.integer) and 0 <= steps <= (horizon or np.inf)):
            raise InputError(f"steps must be a whole number from 0 to {horizon or 'any'}.")
        chain = self._chain_at(0)
        start = chain.tables.start
        present = np.array(start if shares is None else shares, dtype=float)
        if present.shape != start.shape or not (present >= 0).all():
            raise InputError(f"Give {len(found.values):,} shares, one a state, and none negative.")
        outside = self._outside(self._choices(None))
        for step in range(steps):
            if horizon and step:
                chain = self._chain_at(step)
                outside = self._outside([(self._plan.planned_actions[step], 1.0)])
            self._check_range(present, outside)
            ahead = present @ chain.choice @ chain.moves
            present = ahead[:-1] + ahead[-1] * start
        return present

    def _chain_at(self, step: int) -> Chain:
        if isinstance(found := self.optimum, Optimum):
            return Chain.of_pairs(found.tables, found.planned_pairs[step])
        return self._sweeps.chain(found.planned_actions[step])

    def stationary(self, policy: ArrayLike | None = None) -> Floats:
        """The long-run share of each state, from the start.

        Args:
            policy: As for `evaluate`; by default the optimal one.
        """
        shares = self._chain(policy).stationary()
        if self._plan.accuracy:
            self._check_range(shares, self._outside(self._choices(policy)))
        return shares

    def mean(self, name: str) -> float:
        """The long-run mean of a column of `table()`, under the optimal policy.

        Args:
            name: The column's.
        """
        if name not in (columns := self.columns()):
            raise unknown("column", name, columns)
        return float(self._long_run @ columns[name])

    @cached_property
    def _long_run(self) -> Floats:
        return self.stationary()

    def _outside(self, choices: list[tuple[Any, Any]]) -> Floats:
        if not self._plan.accuracy:  # It is exact, or a trial of a price that is far off.
            return np.zeros(len(self.optimum.values))
        self._sweeps.use(self._plan.values)
        each = [odds * self._sweeps.sweep(actions, KEEP)["outside"] for actions, odds in choices]
        return np.asarray(np.sum(each, axis=0))

    def _check_range(self, shares: Floats, outside: Floats) -> None:
        if (leaving := shares @ outside) > _MOST_OUTSIDE * shares.sum():
            raise refusal(
                self.model.name,
                f"{100 * leaving / shares.sum():.2g}% of this distribution leaves the range of its "
                "real fields in one step. Widen the range.",
            )

    def columns(self) -> dict[str, NDArray[Any]]:
        """One line a state: its fields, the optimal `action` and its `value`."""
        if self.found is None:
            return {}
        plan = self._plan
        columns = state_columns(self.model, plan.points if plan.nodes else None)
        columns |= action_columns(self.model, plan.planned_actions[0]) | {"value": self.values}
        return columns | ({"error": plan.accuracy.errors} if plan.accuracy else {}) | {**self.extra}

    def table(self) -> "pl.DataFrame":
        """`columns`, as a Polars table."""
        import polars as pl

        return pl.DataFrame(self.columns())

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.metrics.items())
        return f"Solution({self.model.name}: {shown})"


def _shaped(values: NDArray[Any], shape: tuple[int, ...]) -> Any:
    return np.array(values).reshape(shape) if shape else values.item()
