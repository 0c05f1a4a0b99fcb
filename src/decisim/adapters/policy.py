"""`Policy`: a mechanism that decides in plain Python, for all its agents at once."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.adapters.controls import given_numbers
from decisim.adapters.observer import SoloObserver, is_numbered
from decisim.adapters.outlook import Outlook, check_sight
from decisim.adapters.playback import Playback
from decisim.core import needs
from decisim.core.action_space import real_actions_of
from decisim.core.mechanism import Task
from decisim.core.model import Model
from decisim.core.outcome import Fate
from decisim.core.settings import setting
from decisim.errors import InputError, RunError
from decisim.native import python_only, tag
from decisim.native.faults import at_line
from decisim.simulation.simulation import Simulation
from decisim.simulation.streams import Purpose

_ROUNDING = 1e-6  # of a range; networks work in 32 bits


class Steps(NamedTuple):
    """The last step of each of a policy's agents, as arrays with a row for each.

    Args:
        agents: Their ids.
        observations: What they saw before it.
        actions: What they did: the places of listed actions, or rows of real components.
        rewards: What it paid.
        next_observations: What they saw after it. Zeros where it was their last.
        terminated: Whether it ended the episode or life.
        truncated: Whether it reached a time limit, which is not an ending.
    """

    agents: NDArray[np.int64]
    observations: NDArray[Any]
    actions: NDArray[Any]
    rewards: NDArray[np.float64]
    next_observations: NDArray[Any]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]


class Policy(Playback):
    """Asks plain Python for all its agents' actions, once a tick.

    Give it a `function`, or subclass it and write `act`.
    """

    name = "policy"
    _state_keys = {"agents": "_ids", "slots": "_slots", "observations": "_observations"}
    # It sees a vector of features even where Gymnasium would see the number of an observation.
    sees_vectors: ClassVar[bool] = False

    function: Callable[..., Any] | None = setting(
        None, "From (observations, legal) to actions. It may also take a generator, `rng`"
    )
    sight: float | None = setting(None, "In a world, as for `to_pettingzoo`", ge=0)
    strict: bool = True

    # What a policy defines.

    @python_only
    def act(
        self, observations: NDArray[Any], legal: NDArray[np.bool_], agents: NDArray[np.int64]
    ) -> ArrayLike:
        """An action for each agent: its place in the model's list, or its real components.

        Args:
            observations: A row for each agent, as in `to_gymnasium` or `to_pettingzoo`.
            legal: For each agent, which of the listed actions are legal.
            agents: Their ids.
        """
        keywords = {"rng": self.rng} if self._takes_rng else {}
        return self._function(observations, legal, **keywords)  # type: ignore[no-any-return]

    @python_only
    def update(self, steps: Steps) -> None:
        """Learn from the last tick. It is called just before the next `act`.

        Args:
            steps: The last step of each agent.
        """

    @python_only
    def exploit(self, observations: NDArray[Any], legal: NDArray[np.bool_]) -> ArrayLike | None:
        """As `act`, without exploring and without a trace. Scores are those of these actions.

        Args:
            observations: A row for each state to be scored.
            legal: Which of the listed actions are legal in each.
        """
        if type(self).update is not Policy.update:
            return None
        return self.act(observations, legal, np.zeros(len(observations), dtype=np.int64))

    # Setting up.

    def refusal(self, model: Model) -> str | None:
        if self.function is None and type(self).act is Policy.act:
            return (
                f"{self.name} cannot run on {model.name}: it needs a function of (observations, "
                "legal), as in policy:function=file.py:name."
            )
        try:
            check_sight(needs.world_of(model), self.sight)
        except InputError as error:
            return f"{self.name}: {error}"
        return super().refusal(model)

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        for name in self.spreads():
            raise InputError(f"{self.name}: `{name}` cannot differ between agents. Mix groups.")

    def _thawed(self, **attributes: Any) -> Self:
        """The compiler must not see the function."""
        thawed = super()._thawed(**attributes)
        thawed._function, thawed.function = thawed.function, None
        return thawed

    def prepare(self, task: Task) -> Self:
        """So that a subclass's `setup` need not call ours, and finds `rng`."""
        if reason := self.refusal(task.model):
            raise InputError(reason)
        policy = self._thawed(_spreads={}, effort=0)
        policy._start(task)
        policy.setup(task)
        return policy

    def setup(self, task: Task) -> None:
        """Store whatever the policy needs. `self.rng` is a NumPy generator, seeded for the run."""

    @python_only
    def _start(self, task: Task) -> None:
        self._function: Any
        self._model, self._seed = task.model, [task.seed, Purpose.DECIDE, task.group]
        # Others may make an action illegal before the agent's turn, through no fault of its own.
        self._is_strict = self.strict
        self.strict &= needs.turns_of(task.model).mode != "sequential"
        Playback.setup(self, task)
        self.rng = np.random.default_rng(self._seed)
        self._takes_rng = bool(self._function) and "rng" in parameters_of(self._function)
        self._ids = self._slots = np.zeros(0, dtype=np.int64)  # of those who have acted last
        self._observations: Any = None
        self._observers: list[Any] = []  # made at first use, and no part of a snapshot

    # A tick.

    def _between_ticks(self, simulation: Simulation, group: int) -> int:
        crowd, count = simulation.crowd, simulation.population
        if self.in_episodes:  # Its agents take turns, a step each.
            if (last := simulation._loop.last) % count:
                return count - last
            rows = np.arange(count)
            observations, masks = self._observer().observe(crowd.states[:count])
        else:
            if not self._observers:
                self._observers.append(Outlook(simulation, self.sight))
            ((rows, observations, masks),) = self._observers[0].observe([group])
        ids, slots = crowd.agents["id"][rows], crowd.agents["slot"][rows].astype(np.int64)
        # Draws follow from the step, so that a copied or resumed run goes on alike.
        self.rng = np.random.default_rng([*self._seed, simulation.step])
        if len(self._ids) and type(self).update is not Policy.update:
            self.update(self._steps(ids, observations, crowd.states[rows]))
        self._ids, self._slots, self._observations = ids, slots, observations.copy()
        if len(rows):
            legal = masks.view(bool)
            actions = self.act(observations, legal.copy(), ids.copy())
            self.turns["action"][slots] = self._checked(actions, legal, ids)
            self.turns["row"][slots] = rows
        return count if self.in_episodes else 1

    @python_only
    def _observer(self) -> SoloObserver:
        if not self._observers:
            model, is_vector = self._model, self.sees_vectors or not is_numbered(self._model)
            self._observers.append(SoloObserver(model, not is_vector).pack(model.binding))
        found: SoloObserver = self._observers[0]
        return found

    @python_only
    def _steps(
        self, ids: NDArray[np.int64], observations: NDArray[Any], states: NDArray[np.int64]
    ) -> Steps:
        turns = self.turns[self._slots]
        rewards, truncated = turns["reward"], np.zeros(len(turns), dtype=bool)
        if self.in_episodes:
            terminated, truncated = turns["fate"] == Fate.FINISHED, turns["fate"] == Fate.CUT_SHORT
            after = observations.copy()
            after[terminated] = 0
            if truncated.any():
                last = self.last_states[self._slots[truncated]]
                after[truncated] = self._observer().observe(last)[0]
        else:
            _, then, now = np.intersect1d(self._ids, ids, assume_unique=True, return_indices=True)
            after, terminated = np.zeros_like(self._observations), ~truncated
            after[then], terminated[then] = observations[now], False
            if self.meets:  # Others may have paid it since its own turn.
                rewards[then] = states[now, tag.LAST_REWARD].view(np.float64)
        actions = turns["action"]
        if self._model.real_actions:
            actions = real_actions_of(self._model).components(actions)
        else:
            actions = actions.astype(np.int64)
        return Steps(self._ids, self._observations, actions, rewards, after, terminated, truncated)

    @python_only
    def _checked(
        self, actions: Any, legal: NDArray[np.bool_], ids: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        model, count = self._model, len(legal)
        axes = real_actions_of(model).axes
        try:
            numbers = given_numbers(model, actions, count)
        except (TypeError, ValueError):
            wanted = (count, len(axes)) if len(axes) > 1 else (count,)
            is_array = hasattr(actions, "shape") and np.asarray(actions).dtype.kind in "biuf"
            got = f"the shape {tuple(actions.shape)}" if is_array else f"{actions!r:.60}"
            raise self._fault(
                f"must return numbers of the shape {wanted}, one action an agent, not {got}"
            ) from None
        given = np.asarray(actions, dtype=float).reshape(count, -1)
        wrong = np.isnan(numbers)
        if model.real_actions and self._is_strict:
            slack = _ROUNDING * (axes["high"] - axes["low"])
            wrong |= ((given < axes["low"] - slack) | (given > axes["high"] + slack)).any(axis=1)
        elif self._is_strict and not wrong.any():
            wrong = ~legal[np.arange(count), numbers.astype(np.int64)]
        if wrong.any():
            row = int(wrong.argmax())
            listed = ", ".join(map(str, np.flatnonzero(legal[row])))
            allowed = ", ".join(f"{each['low']:g} to {each['high']:g}" for each in axes)
            raise self._fault(
                f"chose {', '.join(f'{each:g}' for each in given[row])} for agent {ids[row]}, "
                f"whose legal actions are {allowed or listed:.80}"
            )
        return numbers

    @python_only
    def _fault(self, problem: str) -> RunError:
        source = self._function or type(self).act
        message = f"the policy {problem}."
        code = getattr(source, "__code__", None)
        return RunError(
            at_line(code.co_filename, code.co_firstlineno, message) if code else message
        )

    def greedy_actions(self, model: Model, states: NDArray[np.int64]) -> NDArray[np.float64] | None:
        observations, masks = self._observer().observe(states)
        actions = self.exploit(observations, masks.view(bool).copy())
        if actions is None:
            return None
        numbers = self._checked(actions, masks.view(bool), np.zeros(len(states), dtype=np.int64))
        if not self._is_strict:
            self.action_filter.replace_illegal(model, states, numbers)
        return numbers


def parameters_of(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)
