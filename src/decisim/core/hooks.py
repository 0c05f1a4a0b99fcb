"""`Hooks`: the methods that the author of a model writes or calls."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.actions import best_action, random_action
from decisim.core.chance import Chance
from decisim.core.clock import Clock
from decisim.core.fields import Actions, Integer, Real
from decisim.core.outcome import Outcome
from decisim.core.shared import SharedState
from decisim.native import (
    State,
    offered,
    python_only,
)


class _Replaceable(cached_property[int]):
    """A property that a model's own attribute of the same name replaces."""

    def __get__(self, model: Any, owner: Any = None) -> Any:
        return self if model is None else self.func(model)


class Hooks(SharedState):
    """`Model` has these. It is the class to subclass."""

    sim_clock: Clock

    def index(self, state: State) -> int:
        raise NotImplementedError

    @_Replaceable
    @offered
    def tick(self) -> int:
        """The current tick, from 1; 0 while the founders start. In a plan, the imagined one."""
        return int(self.sim_clock.now)

    @python_only
    def setup(self) -> None:
        """Set `self.state` and `self.actions`, and store any numbers, arrays, odds and layers."""
        self.state: Mapping[str, Integer | Real]
        self.actions: Actions
        self.observations: int  # how many values `observe` can give, if it is overridden
        self.feature_ranges: Mapping[str, Integer | Real]  # of what `features` gives, if anything
        self.plan_discount: float  # for planners; `discount` unless set

    def start(self, state: State, chance: Chance) -> None:
        """Fill in a new agent's state. Fields start at 0.

        Args:
            state: The agent's fields.
            chance: The source of all random draws.
        """

    def legal(self, state: State, action: Any) -> bool:
        """Whether `action` may be taken in `state`.

        Args:
            state: The agent's fields.
            action: Its place in `self.actions`, or its value in a `ds.Interval`.
        """
        return True

    def step(self, state: State, action: Any, chance: Chance) -> Outcome:
        """Change `state` in place, and return the reward or `finish(reward)`.

        Args:
            state: The agent's fields.
            action: Its place in `self.actions`, or its value in a `ds.Interval`.
            chance: The source of all random draws.
        """
        raise NotImplementedError

    def imagine(self, state: State, action: Any, chance: Chance) -> Outcome:
        """A step as a planner values it. An override calls `step` and returns another reward.

        Args:
            state: The agent's fields.
            action: Its place in `self.actions`, or its value in a `ds.Interval`.
            chance: The source of all random draws.
        """
        return self.step(state, action, chance)

    def observe(self, state: State) -> int:
        """The row of a learner's table for this state: 0 to `self.observations` − 1.

        Args:
            state: The agent's fields.
        """
        return self.index(state)

    @offered
    def features(self, state: State) -> Any:
        """What learners see in place of the fields: a number for each of `self.feature_ranges`.

        Args:
            state: The agent's fields.
        """
        raise NotImplementedError

    def appeal(self, state: State, action: Any) -> float:
        """How good `action` looks at a glance. `greedy` takes the most appealing action.

        Args:
            state: The agent's fields.
            action: Its place in `self.actions`, or its value in a `ds.Interval`.
        """
        raise NotImplementedError

    @offered
    def rule(self, state: State, chance: Chance) -> Any:
        """The author's own behaviour, which runs as the mechanism `rule`. It returns an action.

        Args:
            state: The agent's fields, to read.
            chance: The source of all random draws.
        """
        raise NotImplementedError

    @python_only
    def policy_metrics(self, policy: NDArray[np.float64]) -> dict[str, float]:
        """Numbers that describe a policy.

        Args:
            policy: The probability of each action in each state.
        """
        return {}

    @python_only
    def readable(self, columns: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """More columns for tables of states, such as the amount that a grid point stands for.

        Args:
            columns: The values of each state field.
        """
        return {}

    @offered
    @python_only
    def solution_metrics(self, solution: Any) -> dict[str, float]:
        """Numbers that `solve` adds to its answer.

        Args:
            solution: The `ds.Solution`, with its values and policy.
        """
        return {}

    @offered
    @python_only
    def equilibrium(self) -> Any:
        """A dict of numbers or a `ds.Solution`, which `solve` gives in place of the optimum."""
        raise NotImplementedError

    @python_only
    def fixed_over(self, shifts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """Parameters to hold fixed, where a shift would otherwise move a grid that follows them.

        It is called before `setup`, at the start of a run with shifts and at each shift.

        Args:
            shifts: The changes to come, as far as they are known.
        """
        return {}

    @offered
    def random_action(self, state: State, chance: Chance) -> Any:
        """Any legal action, all equally likely.

        Args:
            state: The agent's fields.
            chance: The source of all random draws.
        """
        return random_action(self, state, chance)

    @offered
    def best_action(self, state: State, chance: Chance | None = None) -> Any:
        """The legal action with the highest `appeal`.

        Args:
            state: The agent's fields.
            chance: Breaks ties. Without it, the first is taken.
        """
        return best_action(self, state, chance)

    # The hooks of a `World`, declared here so that one loop can serve both.

    def aggregate(self, actions: NDArray[np.float64], chance: Chance) -> None:
        """Turn all agents' actions into numbers on `self`, such as a price, before they step.

        Args:
            actions: The action of each living agent.
            chance: The source of all random draws.
        """

    def fertile(self, state: State) -> bool:
        """Whether the agent bears a child at the end of its step.

        Args:
            state: The agent's fields.
        """
        return False

    def bear(self, parent: State, child: State, chance: Chance) -> None:
        """Share out what the parent has. The child starts as a copy of it.

        Args:
            parent: The parent's state, after its step.
            child: The child's state.
            chance: The source of all random draws.
        """

    def pay(self, state: State, simulations: int) -> None:
        """Charge a planner for its thinking, just before its step.

        Args:
            state: The agent's fields.
            simulations: How many it ran for this decision.
        """

    @offered
    def perceive(self, state: State, chance: Chance) -> None:
        """Store what the agent sees in its state, just before it chooses. Only where agents meet.

        Args:
            state: The agent's fields.
            chance: The source of all random draws.
        """

    def _all_events(self, chance: Chance) -> None:
        """A world that has events replaces this."""
