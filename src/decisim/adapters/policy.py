"""`Policy`: a mechanism that decides in plain Python, for all its agents at once."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.adapters.answers import Answers
from decisim.adapters.outlook import check_sight
from decisim.adapters.playback import Playback
from decisim.adapters.python_playback import COMPILED, PythonPlayback
from decisim.adapters.viewpoint import Viewpoint
from decisim.core import needs
from decisim.core.action_space import real_actions_of
from decisim.core.mechanism import Task
from decisim.core.model import Model
from decisim.core.outcome import Fate
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.native import python_only, tag
from decisim.native.faults import explained
from decisim.native.origin import is_ours
from decisim.simulation.simulation import Simulation
from decisim.simulation.streams import Purpose

_COMPILED_HOOKS = "decide", "survey", "learn", "reflect", "welcome"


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
        legal: Which of the listed actions were legal before it.
        next_legal: And after it. None is, where it was their last.
    """

    agents: NDArray[np.int64]
    observations: NDArray[Any]
    actions: NDArray[Any]
    rewards: NDArray[np.float64]
    next_observations: NDArray[Any]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    legal: NDArray[np.bool_]
    next_legal: NDArray[np.bool_]


class Policy(PythonPlayback):
    """Asks plain Python for all its agents' actions, once a tick.

    Give it a `function`, or subclass it and write `act`.
    """

    name = "policy"
    _state_keys = {key: f"_last_{key}" for key in ("agents", "slots", "observations", "legal")}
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
        function: Any = self.function
        keywords = {"rng": self.rng} if self._takes_rng else {}
        return function(observations, legal, **keywords)  # type: ignore[no-any-return]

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
        if self._changes_objects:
            return None
        return self.act(observations, legal, np.zeros(len(observations), dtype=np.int64))

    @property
    def observation_names(self) -> list[str]:
        """The name of each number in an observation. `setup` can read it."""
        return self._viewpoint.names

    # Setting up.

    def _is_thread_safe(self) -> bool:
        """A user's runs may all reach one network, which keeps state during a call."""
        return self.function is None and is_ours(type(self))

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._changes_objects = cls.update is not Policy.update
        for hook in _COMPILED_HOOKS:
            if getattr(cls, hook) is not getattr(Playback, hook):
                raise InputError(
                    f"{cls.__name__}: `{hook}` is a compiled hook. A ds.Policy has `act`, `update` "
                    "and `exploit`, so use one of those or another name."
                )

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

    def prepare(self, task: Task) -> Self:
        """So that a subclass's `setup` need not call ours, and finds `rng`."""
        if reason := self.refusal(task.model):
            raise InputError(reason)
        policy = self._thawed(_spreads={}, effort=0)
        policy._start(task)
        ours = {name: getattr(policy, name) for name in COMPILED}
        with explained():
            policy.setup(task)
        for name in (name for name in ours if getattr(policy, name) is not ours[name]):
            raise InputError(f"{self.name}: ds.Policy uses `self.{name}`. Choose another name.")
        return policy

    def setup(self, task: Task) -> None:
        """Store whatever the policy needs. `self.rng` is a NumPy generator, seeded for the run."""

    @python_only
    def _start(self, task: Task) -> None:
        Playback.setup(self, task)
        # Others may make an action illegal before the agent's turn, through no fault of its own.
        self.action_filter.strict &= needs.turns_of(task.model).mode != "sequential"
        self._viewpoint = Viewpoint(task, self.sight, self.sees_vectors)
        source = self.function if type(self).act is Policy.act else type(self).act
        self._answers = Answers(task.model, self.strict, source)
        self._seed_rng()
        self._takes_rng = self.function is not None and _has_parameter(self.function, "rng")
        self._last_agents = self._last_slots = np.zeros(0, dtype=np.int64)
        self._last_observations: Any = None
        self._last_legal: Any = None

    @python_only
    def _seed_rng(self, *step: int) -> None:
        """Draws follow from the step, so that a copied or resumed run goes on alike."""
        task = self._viewpoint.task
        self.rng = np.random.default_rng([task.seed, Purpose.DECIDE, task.group, *step])

    # A tick.

    def _between_ticks(self, simulation: Simulation, group: int) -> int:
        crowd, count = simulation.crowd, simulation.population
        if self.in_episodes and (last := simulation._loop.last) % count:
            return count - last  # Its agents take turns, a step each.
        rows, observations, masks = self._viewpoint.of_group(simulation)
        ids, slots = crowd.agents["id"][rows], crowd.agents["slot"][rows].astype(np.int64)
        legal = masks.view(bool)
        self._seed_rng(simulation.step + 1)  # A last 0 would give the draws of `setup` again.
        if len(self._last_agents) and self._changes_objects and not self._has_restarted():
            self.update(self._steps(ids, observations, legal, crowd.states[rows]))
        self._last_agents, self._last_slots = ids[:0], slots  # until `act` has succeeded
        if len(rows):
            self.turns["row"][slots] = rows
            actions = self.act(observations.copy(), legal.copy(), ids.copy())
            self.turns["action"][slots] = numbers = self._answers.numbers(actions, legal, ids)
            if self.in_episodes and self.strict and simulation.model.real_actions:
                self._answers.made_legal(numbers, crowd.states[rows])
        self._last_agents, self._last_observations, self._last_legal = ids, observations, legal
        return count if self.in_episodes else 1

    @python_only
    def _has_restarted(self) -> bool:
        """Loading starts new episodes in an outside simulator, so the last step has no sequel."""
        if self._viewpoint.task.model.replayable:
            return False
        is_new = self.crowd.agents["age"][: len(self._last_slots)] == 0
        return bool((is_new & (self.turns["fate"][self._last_slots] == Fate.GOES_ON)).any())

    @python_only
    def _steps(
        self,
        ids: NDArray[np.int64],
        observations: NDArray[Any],
        legal: NDArray[np.bool_],
        states: NDArray[np.int64],
    ) -> Steps:
        model, turns = self._viewpoint.task.model, self.turns[self._last_slots]
        agents, before, was_legal = self._last_agents, self._last_observations, self._last_legal
        rewards, truncated = turns["reward"].copy(), np.zeros(len(turns), dtype=bool)
        after, is_legal = np.zeros_like(before), np.zeros_like(was_legal)
        if self.in_episodes:
            terminated, truncated = turns["fate"] == Fate.FINISHED, turns["fate"] == Fate.CUT_SHORT
            then = now = np.flatnonzero(~(terminated | truncated))
            if truncated.any():
                last = self.last_states[self._last_slots[truncated]]
                after[truncated], is_legal[truncated] = self._viewpoint.of_states(last)
        else:
            _, then, now = np.intersect1d(agents, ids, assume_unique=True, return_indices=True)
            terminated = np.ones_like(truncated)
            terminated[then] = False
            if self.meets:  # Others may have paid it since its own turn.
                rewards[then] = states[now, tag.LAST_REWARD].view(np.float64)
        after[then], is_legal[then] = observations[now], legal[now]
        done = turns["action"]
        done = real_actions_of(model).components(done) if model.real_actions else done.astype(int)
        return Steps(
            agents, before, done, rewards, after, terminated, truncated, was_legal, is_legal
        )

    def greedy_actions(self, model: Model, states: NDArray[np.int64]) -> NDArray[np.float64] | None:
        observations, masks = self._viewpoint.of_states(states)
        actions = self.exploit(observations, masks.view(bool).copy())
        if actions is None:
            return None
        nobody = np.zeros(len(states), dtype=np.int64)
        numbers = self._answers.numbers(actions, masks.view(bool), nobody)
        return self._answers.made_legal(numbers, states)


def _has_parameter(function: Callable[..., Any], name: str) -> bool:
    try:
        return name in inspect.signature(function).parameters
    except ValueError:  # Some functions written in C have no signature.
        return False
