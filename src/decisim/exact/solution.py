"""`Solution`: what `solve` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.core.model import Model
from decisim.errors import InputError
from decisim.exact.chain import Chain, pair_weights
from decisim.exact.optimum import Optimum
from decisim.exact.tables import Floats

if TYPE_CHECKING:
    import polars as pl

_TAKEN = {"action", "value", "share", "probability", "optimal", "optimal_value"}
_TAKEN |= {"mechanism", "run", "step"}


def state_columns(model: Model) -> dict[str, NDArray[Any]]:
    """Each field in every state, under a name that no other column of ours has."""
    columns = model.space.columns()
    columns |= model.readable(columns)
    return {f"state_{name}" if name in _TAKEN else name: columns[name] for name in columns}


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A model's optimum, or a market's equilibrium. Arrays follow the order of `table()`.

    With a horizon, `values` and `policy` are those of the first step.

    Args:
        model: The model that was solved.
        metrics: The numbers that sum the solution up.
        found: The optimal policy and its values, if there is one.
        extra: Columns by state that a model adds to the table, or puts in place of the usual ones.
    """

    model: Model
    metrics: Mapping[str, Any]
    found: Optimum | None = None
    extra: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def optimum(self) -> Optimum:
        if self.found is None:
            raise InputError(f"{self.model.name} has an equilibrium in `metrics`, but no policy.")
        return self.found

    @property
    def value(self) -> float:
        """The expected value from the start."""
        return self.optimum.value

    @property
    def error_bound(self) -> float:
        """No value is further than this from the true optimum."""
        return self.optimum.error_bound

    @property
    def values(self) -> Floats:
        return self.optimum.values.copy()

    @property
    def policy(self) -> NDArray[Any]:
        """The number of an optimal action in each state."""
        return self.optimum.actions

    def plan(self) -> NDArray[Any]:
        """As `policy`, for each step up to the horizon: (steps, states)."""
        return self.optimum.tables.pair_action[self.optimum.planned_pairs]

    def action_values(self) -> Floats:
        """The value of each action, followed by optimal ones: (states, actions). −∞ if illegal."""
        return self.optimum.tables.by_state(self.optimum.pair_values(), -np.inf)

    def evaluate(self, policy: ArrayLike) -> float:
        """The exact value of a policy from the start.

        Args:
            policy: Probabilities by state and action, or the number of one action for each state.
        """
        return self.optimum.from_start(self.optimum.evaluate(policy))

    def stationary(self, policy: ArrayLike | None = None) -> Floats:
        """The long-run share of each state under a policy; by default the optimal one.

        Args:
            policy: Probabilities by state and action, or the number of one action for each state.
        """
        tables = self.optimum.tables
        if policy is not None:
            return Chain.of_weights(tables, pair_weights(tables, policy)).stationary()
        if tables.horizon is not None:
            raise InputError("With a horizon the optimal policy has no long run. Give a policy.")
        return Chain.of_pairs(tables, self.optimum.planned_pairs[0]).stationary()

    def columns(self) -> dict[str, NDArray[Any]]:
        """One line a state: its fields, the optimal `action` and its `value`."""
        if self.found is None:
            return {}
        actions = np.array(self.model.labels())[self.policy]
        return state_columns(self.model) | {"action": actions, "value": self.values, **self.extra}

    def table(self) -> "pl.DataFrame":
        """`columns`, as a Polars table."""
        import polars as pl

        return pl.DataFrame(self.columns())

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.metrics.items())
        return f"Solution({self.model.name}: {shown})"
