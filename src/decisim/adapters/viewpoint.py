"""`Viewpoint`: what the agents of one group see, in a world or in a single-agent model."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.observer import SoloObserver, is_numbered
from decisim.adapters.outlook import Outlook, Seen, observation_limits
from decisim.core import needs
from decisim.core.axes import feature_fields
from decisim.core.mechanism import Task
from decisim.simulation.simulation import Simulation


class Viewpoint:
    """It holds nothing that a run changes, so it is no part of a snapshot.

    Args:
        task: The model and the group.
        sight: As for `to_pettingzoo`.
        sees_vectors: Whether to give features even where an observation has a number.
    """

    def __init__(self, task: Task, sight: float | None, sees_vectors: bool) -> None:
        self.task, self._sight = task, sight
        self._is_numbered = is_numbered(task.model) and not sees_vectors
        self._outlook: Outlook | None = None

    @cached_property
    def names(self) -> list[str]:
        """Of the numbers in an observation."""
        model = self.task.model
        if not needs.EPISODES.met_by(model):
            return list(observation_limits(needs.world_of(model), model, self._sight))
        return ["observe()"] if self._is_numbered else list(feature_fields(model))

    @cached_property
    def _observer(self) -> SoloObserver:
        model = self.task.model
        return SoloObserver(model, self._is_numbered).pack(model.binding)

    def of_states(self, states: NDArray[np.int64]) -> tuple[NDArray[Any], NDArray[np.int8]]:
        """The observations and legal actions in some states of a single-agent model."""
        return self._observer.observe(states)

    def of_group(self, simulation: Simulation) -> Seen:
        """Those of each living agent, as they will be when it next chooses."""
        if not simulation.is_world:
            count = simulation.population
            return Seen(np.arange(count), *self.of_states(simulation.crowd.states[:count]))
        self._outlook = self._outlook or Outlook(simulation, self._sight)
        return self._outlook.observe([self.task.group])[0]
