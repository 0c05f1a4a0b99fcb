"""`ant-system`: Dorigo's Ant System, over pairs of state and action."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from decisim.core import needs
from decisim.core.chance import Chance
from decisim.core.mechanism import Task
from decisim.core.model import Model
from decisim.core.settings import setting
from decisim.mechanisms.learners.exploration import draw_place
from decisim.mechanisms.learners.labelled import Labelled, by_pair
from decisim.mechanisms.learners.learner import Learner
from decisim.native import Compiled, State, outlined, python_only, records, resized

_FAINTEST = 1e-300  # Trails stop fading here, before they turn into zeros.


class _Appeal(Compiled):
    def of(self, model: Model, state: State, action: int) -> float:
        return model.appraise(state, model.options[action])


class _NoAppeal(Compiled):
    """Code that names `appeal` cannot be compiled for a model that has none."""

    def of(self, model: Model, state: State, action: int) -> float:
        return 1.0


class AntSystem(Learner):
    """Ants follow trails, and the ants with the better episodes strengthen theirs."""

    name = "ant-system"
    _state_keys = {
        "heuristics": "heuristics",
        "last_used": "walked_in",
        "path": "path",
        "path_length": "path_length",
        "returns": "returns",
        "episodes": "episodes",
        "weight": "weight",
    }
    needs = (needs.OBSERVATIONS, needs.EPISODES)
    memory_bytes: ClassVar[int] = 16

    ants: int = setting(50, "Episodes that make a generation", ge=2, le=1_000_000)
    trail_weight: float = setting(1.0, "Exponent of the trail (α)", ge=0, le=100)
    heuristic_weight: float = setting(1.0, "Exponent of the model's `appeal` (β)", ge=0, le=100)
    evaporation: float = setting(0.1, "Share of a trail lost in a generation (ν)", ge=0, le=1)

    # The value table holds the trails, so these settings of other learners are fixed.
    initial_value: ClassVar[float] = 1.0  # type: ignore[misc]
    learning_rate: ClassVar[float] = 1.0  # type: ignore[misc]
    exploration: ClassVar[float] = 0.0  # type: ignore[misc]
    forgetting: ClassVar[float] = 0.0  # type: ignore[misc]
    temperature: ClassVar[None] = None  # type: ignore[misc]
    degree: ClassVar[None] = None  # type: ignore[misc]
    shared: ClassVar[str] = "all"  # type: ignore[misc,assignment]
    exploration_decay: ClassVar[float] = 0.0  # type: ignore[misc]
    ties: ClassVar[str] = "random"  # type: ignore[misc,assignment]
    inherit: ClassVar[bool] = True  # type: ignore[misc]

    def setup(self, task: Task) -> None:
        super().setup(task)
        shape = task.model.observations, task.model.action_count
        self.has_heuristic = task.model.defines("appeal")
        self.heuristic = _Appeal() if self.has_heuristic else _NoAppeal()
        self.heuristics = np.ones(shape)
        self.walked_in = np.zeros(shape, dtype=np.int64)  # the last episode that used a pair
        self.odds = np.zeros(shape[1])
        self.path = records(0, ant=int, seen=int, action=int)  # of the whole generation
        self.returns = np.zeros(self.ants)
        self.path_length = self.episodes = 0
        self.weight = 1.0  # of the next reward

    @python_only
    def usual_patience(self, model: Model) -> float:
        """Ants are judged by whole episodes, so they do see a horizon."""
        return model.discount

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        super().reserve(agents, ticks, transitions)
        self.path = resized(self.path, self.path_length + transitions)

    def look_at(self, model: Model, state: State, seen: int) -> None:
        """The heuristic is the model's `appeal` where that is positive for every legal action."""
        positive = True
        for place in range(self.legal.count(seen) * self.has_heuristic):
            action = self.legal.action(seen, place)
            self.heuristics[seen, action] = self.heuristic.of(model, state, action)
            positive &= 0 < self.heuristics[seen, action] < math.inf
        if not positive:
            self.heuristics[seen] = 1.0

    def choose(self, agent: Any, seen: int, chance: Chance) -> int:
        """Equation 5, in logarithms, so that no power overflows."""
        count, highest = self.legal.count(seen), -math.inf
        for place in range(count):
            action = self.legal.action(seen, place)
            pull = self.trail_weight * math.log(self.values.get(0, seen, action))
            if self.has_heuristic:
                pull += self.heuristic_weight * math.log(self.heuristics[seen, action])
            self.odds[place], highest = pull, max(highest, pull)
        for place in range(count):
            self.odds[place] = math.exp(self.odds[place] - highest)
        return int(self.legal.action(seen, draw_place(self.odds[:count], chance)))

    def update(
        self, agent: Any, seen: int, action: int, reward: float, after: int, chance: Chance
    ) -> None:
        ant = self.episodes % self.ants
        self.returns[ant] += self.weight * reward
        self.weight *= self.patience  # type: ignore[operator]
        if self.walked_in[seen, action] != self.episodes + 1:  # An ant marks a pair only once.
            self.walked_in[seen, action] = self.episodes + 1
            stop = self.path[self.path_length]
            stop.ant, stop.seen, stop.action = ant, seen, action
            self.path_length += 1

    def end_episode(self, agent: Any, chance: Chance) -> None:
        self.episodes += 1
        self.weight = 1.0
        if self.episodes % self.ants == 0:
            self._lay_trails()

    @outlined
    def _lay_trails(self) -> None:
        """Equation 6. If all returns are equal, nothing is laid."""
        trails, lowest, highest = self.values.entries[0], math.inf, -math.inf
        for seen in range(len(trails)):
            for action in range(trails.shape[1]):
                trails[seen, action] = max(_FAINTEST, (1 - self.evaporation) * trails[seen, action])
        for ant in range(self.ants):
            lowest, highest = min(lowest, self.returns[ant]), max(highest, self.returns[ant])
        for place in range(self.path_length if highest > lowest else 0):
            stop = self.path[place]
            trails[stop.seen, stop.action] += (self.returns[stop.ant] - lowest) / (highest - lowest)
        self.returns[:] = 0.0
        self.path_length = 0

    def preferences(self, agent: Any) -> NDArray[np.float64]:
        pull = self.trail_weight * np.log(self.values.array(0))
        return np.asarray(pull + self.heuristic_weight * np.log(self.heuristics))

    @python_only
    def pheromone(self) -> Labelled:
        """The trail on each pair."""
        return by_pair("trail", self.values.array(0), self._model)
