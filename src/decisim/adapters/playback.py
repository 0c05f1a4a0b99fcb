"""The compiled side of a PettingZoo environment: outside actions in, observations out."""

import itertools

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.controls import ActionFilter, state_limits
from decisim.core import needs
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.layer import Layer
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model
from decisim.core.settings import setting
from decisim.native import Compiled, State, kernel, python_only, records, resized, state_at

BLOCKED = -1.0  # what an agent sees off the map and in impassable cells


class Playback(Mechanism):
    """Takes the actions that Python left in `turns`, and leaves the outcomes there."""

    name = "playback"
    generic = True
    always_legal = True
    _state_keys = {"turns": "turns"}

    strict: bool = setting(False, "Whether an illegal action raises, instead of being replaced")

    def setup(self, task: Task) -> None:
        self.action_filter = ActionFilter(task.model, self.strict)
        self.turns = records(0, action=float, reward=float, finished=bool, replaced=bool)

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        if agents > len(self.turns):
            self.turns = resized(self.turns, agents)

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        turn = self.turns[agent]
        taken = self.action_filter.legal_action(model, state, turn.action)
        turn.replaced = taken != turn.action
        return taken

    def learn(
        self,
        model: Model,
        agent: int,
        state: State,
        reward: float,
        finished: bool,
        cut_short: bool,
        chance: Chance,
    ) -> None:
        self.turns[agent].reward, self.turns[agent].finished = reward, finished


class Observer(Compiled):
    """What each living agent sees: its state, the world's indicators, and the cells around it."""

    def __init__(self, world: Model, sight: int) -> None:
        self.world, self.action_filter, self.sight = world, ActionFilter(world, False), sight
        self._indicators = getattr(world, "indicators", ())
        self._layers = world.layers() if needs.PLACES.met_by(world) else {}
        self._limits = state_limits(world) | dict.fromkeys(self._indicators, (-np.inf, np.inf))
        self.percept_at = len(self._limits) if world.defines("observe") else -1
        if self.percept_at >= 0:
            self._limits["observe()"] = 0, world.observations - 1
        self._layers_at = len(self._limits)
        around = range(-sight, sight + 1)
        for name, down, across in itertools.product(self._layers, around, around):
            self._limits[f"{name}[{down},{across}]"] = BLOCKED, np.inf

    @python_only
    def limits(self) -> dict[str, tuple[float, float]]:
        """The name and range of each number in an observation."""
        return self._limits

    @python_only
    def observe(self, crowd: Crowd) -> tuple[NDArray[np.float64], NDArray[np.int8]]:
        """A row of observations and a row of legal actions for each agent."""
        world, count = self.world, crowd.count
        observed = np.empty((count, len(self._limits)))
        masks = np.empty((count, world.action_count), dtype=np.int8)
        states = crowd.states[:count].view(world.space.dtype)[:, 0]
        numbers = [states[name] for name in world.space.fields]
        for place, values in enumerate(numbers + [getattr(world, n) for n in self._indicators]):
            observed[:, place] = values
        world.sim_clock.now += 1  # Agents choose after the next step's regrowth.
        try:
            self._ask_world(crowd.states, observed, masks)
            for number, layer in enumerate(self._layers.values()):
                first = self._layers_at + number * (2 * self.sight + 1) ** 2
                self._read_layer(
                    layer, states["row"].copy(), states["column"].copy(), observed, first
                )
        finally:
            world.sim_clock.now -= 1
        return observed, masks

    @kernel
    def _ask_world(
        self, states: NDArray[np.int64], observed: NDArray[np.float64], masks: NDArray[np.int8]
    ) -> None:
        for agent in range(len(observed)):
            self.action_filter.mark_legal(self.world, state_at(states, agent), masks[agent])
            if self.percept_at >= 0:
                observed[agent, self.percept_at] = self.world.percept(state_at(states, agent))

    @kernel
    def _read_layer(
        self,
        layer: Layer,
        rows: NDArray[np.int64],
        columns: NDArray[np.int64],
        observed: NDArray[np.float64],
        first: int,
    ) -> None:
        for agent in range(len(observed)):
            place = first
            for row in range(rows[agent] - self.sight, rows[agent] + self.sight + 1):
                for column in range(columns[agent] - self.sight, columns[agent] + self.sight + 1):
                    open_cell = layer.passable(row, column)
                    observed[agent, place] = layer.level(row, column) if open_cell else BLOCKED
                    place += 1
