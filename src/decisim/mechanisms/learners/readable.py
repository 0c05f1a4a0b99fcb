"""`Readable`: what Python can ask a learner about its policy and its values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.action_space import has_components, real_actions_of
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model
from decisim.core.world import World
from decisim.errors import InputError
from decisim.mechanisms.learners.labelled import Labelled, by_pair
from decisim.mechanisms.learners.legal import StateTable
from decisim.mechanisms.learners.observers import GreedyChoices
from decisim.native import python_only

_MAX_POLICY_ENTRIES = 200_000_000


class Readable(Mechanism):
    """The base of `Learner`. Nothing here changes a run."""

    def setup(self, task: Task) -> None:
        self._model, self.in_world = task.model, isinstance(task.model, World)
        self._states: StateTable | None = None
        self.agents: NDArray[Any]  # `Learner` stores this and the rest.
        self.sim_on_grids: bool
        self.legal: Any
        self.values: Any
        self.sim_observer: Any

    @python_only
    def preferences(self, agent: Any) -> NDArray[np.float64]:
        """By observation and action, what the final policy maximises.

        Args:
            agent: Its record, with its `number`, `table` and `memory`.
        """
        self._require_table("preferences")
        return np.asarray(self.values.array(agent.table))

    def policy(self, model: Model) -> NDArray[np.float64] | None:
        """The greedy policy, ties shared equally. With several tables, the mean over agents."""
        living = self.agents[self.agents["alive"]]
        size = model.space.size * model.action_count
        if model.space.header or not (0 < size <= _MAX_POLICY_ENTRIES and len(living)):
            return None
        return self.policy_of(model, living)

    @python_only
    def policy_of(self, model: Model, agents: NDArray[Any]) -> NDArray[np.float64]:
        """The share of these agents that would take each action in each state."""
        if self._states is None or self.in_world:
            self._states = StateTable(model, np.column_stack(list(model.space.columns().values())))
        if (agents["table"] == agents[0].table).all():
            return self._greedy(agents[0], self._states)
        _, firsts, users = np.unique(agents["table"], return_index=True, return_counts=True)
        shares = zip(agents[firsts], users / len(agents), strict=True)
        return np.asarray(sum(share * self._greedy(agent, self._states) for agent, share in shares))

    @python_only
    def _greedy(self, agent: Any, states: StateTable) -> NDArray[np.float64]:
        if self.sim_on_grids:
            best = GreedyChoices(self._model, self.sim_observer, agent.table, states.states).places
            return np.asarray(best[:, None] == np.arange(self.legal.action_count), dtype=float)
        tied, _ = states.best(self.preferences(agent))
        return np.asarray(tied / np.maximum(tied.sum(axis=1, keepdims=True), 1))

    @python_only
    def _choices(
        self, model: Model, agent: Any, states: NDArray[np.int64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The first of the best actions in each state, and its value. NaN where none is legal."""
        states = np.array(states, dtype=np.int64, order="C")
        if states.ndim != 2 or states.shape[1] != model.state_words:
            raise InputError(
                f"`states` needs a row of {model.state_words} words for each state, and not the "
                f"shape {states.shape}."
            )
        if self.sim_on_grids:
            found = GreedyChoices(model, self.sim_observer, agent.table, states)
            return found.actions, found.values
        tied, values = StateTable(model, states).best(self.preferences(agent))
        actions = np.where(tied.any(axis=1), model.options[tied.argmax(axis=1)], np.nan)
        return actions, np.where(np.isfinite(values), values, np.nan)

    def greedy_actions(self, model: Model, states: NDArray[np.int64]) -> NDArray[np.float64]:
        """The first living agent's best action in each state, or NaN where none is legal.

        Args:
            model: The model, to read.
            states: A row of words for each state.
        """
        return self._choices(model, self.member(None), states)[0]

    @python_only
    def state_values(self, model: Model, states: NDArray[np.int64]) -> NDArray[np.float64]:
        """What the first living agent believes its best listed action in each state is worth.

        Args:
            model: The model, to read.
            states: A row of words for each state.
        """
        return self._choices(model, self.member(None), states)[1]

    @python_only
    def _require_table(self, method: str) -> None:
        if self.sim_on_grids:
            raise InputError(
                f"`{method}` needs numbered observations, and {self._model.name} is seen through "
                "real numbers. Use `act`, `greedy_actions` or `state_values`."
            )

    @python_only
    def member(self, agent: int | None) -> Any:
        """The record of the agent with this `number`; by default the first that is alive."""
        if agent is None:
            return self.agents[np.argmax(self.agents["alive"])]
        if not (0 <= agent < len(self.agents) and self.agents[agent].alive):
            raise InputError(f"{self.name} has no living agent with the number {agent}.")
        return self.agents[agent]

    @python_only
    def q_table(self, agent: int | None = None) -> Labelled:
        """The action values. Actions that were not legal when last observed are NaN.

        Args:
            agent: The number of the agent whose table it is; by default the first.
        """
        self._require_table("q_table")
        values = self.values.array(self.member(agent).table)
        seen, place = np.nonzero(np.arange(values.shape[1]) < self.legal.counts[:, None])
        known = np.zeros(values.shape, dtype=bool)
        known[seen, self.legal.lists[seen, place]] = known[self.legal.counts == 0] = True
        return by_pair("value", np.where(known, values, np.nan), self._model)

    @python_only
    def act(self, agent: int | None = None, /, **state: float) -> Any:
        """The name or value of the greedy action in a state. Of tied actions, the first.

        Args:
            agent: The number of the agent to ask; by default the first.
            **state: The value of every field.
        """
        space = self._model.space
        if space.header:
            raise InputError("Where agents meet, a state is not all that counts. Use `q_table`.")
        if missing := [name for name in space.fields if name not in state]:
            raise InputError(f"Give every field of the state. Missing: {', '.join(missing)}.")
        words = space.with_fields(np.zeros(len(space.fields), dtype=np.int64), state)
        model = self._model
        (number,), _ = self._choices(model, self.member(agent), words[None])
        if np.isnan(number):
            raise InputError(f"No action is legal in the state {state}.")
        if len(listed := np.flatnonzero(model.options == number)):
            return model.labels()[listed[0]]
        components = real_actions_of(model).components(np.array([number]))[0].tolist()
        return tuple(components) if has_components(model.actions) else components[0]
