"""Lets one agent of a run follow another mechanism, and adds up what it earns."""

import copy
from dataclasses import dataclass
from typing import Any, cast

from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.fields import NOBODY
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model
from decisim.core.needs import turns_of
from decisim.native import State
from decisim.simulation.simulation import Simulation


@dataclass(frozen=True)
class _Switch(Task):
    usual: Any = None
    planner: Any = None
    slot: int = 0
    steps: int = 0


class _Deviation(Mechanism):
    """Stands in for a group's mechanism. One agent's next `steps` choices are the planner's."""

    generic = True

    def setup(self, task: Task) -> None:
        switch = cast(_Switch, task)
        self.usual, self.planner = switch.usual, switch.planner or switch.usual
        self.name, self.switches = switch.usual.name, switch.planner is not None  # type: ignore[misc]
        self.slot, self.choices_left = switch.slot, switch.steps
        self.is_owed, self.total = False, 0.0  # whether a counted choice awaits its reward

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        self.usual.reserve(agents, ticks, transitions)
        if self.switches:
            self.planner.reserve(agents, ticks, transitions)

    def _between_ticks(self, simulation: Any, group: int) -> int | None:
        return cast(Mechanism, self.usual)._between_ticks(simulation, group)

    def survey(self, model: Model, crowd: Crowd, chance: Chance) -> None:
        self.usual.survey(model, crowd, chance)
        if self.switches:
            self.planner.survey(model, crowd, chance)

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        mechanism = self.usual
        if agent == self.slot and self.choices_left > 0:
            self.choices_left, self.is_owed, mechanism = self.choices_left - 1, True, self.planner
        action = mechanism.decide(model, agent, state, chance)
        self.effort = mechanism.effort
        return float(action)

    def _review(
        self, model: Model, agent: int, state: State, stepping: Chance, market: Chance
    ) -> None:
        self.usual._review(model, agent, state, stepping, market)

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
        is_counted = agent == self.slot and self.is_owed
        if is_counted:
            self.total, self.is_owed = self.total + reward, False
        if not (is_counted and self.switches):  # Its group learns nothing from the planner.
            self.usual.learn(model, agent, state, reward, finished, cut_short, chance)
        if finished:
            self._release(agent)

    def _release(self, agent: int) -> None:
        self.usual._release(agent)
        self.slot = NOBODY if agent == self.slot else self.slot

    def reflect(self, model: Model, chance: Chance) -> None:
        self.usual.reflect(model, chance)

    def welcome(self, model: Model, agent: int, parent: int, chance: Chance) -> None:
        self.usual.welcome(model, agent, parent, chance)


def earnings(simulation: Simulation, row: int, planner: Mechanism | None, steps: int) -> float:
    """What the agent in a row earns by its next choices, in a copy of the run.

    Without a `planner` it carries on. Either way the world has the same luck.
    """
    twin = copy.deepcopy(simulation)
    twin.stop = twin._loop.stop = simulation.stop
    agent = twin.crowd.agents[row]
    group = twin._groups[agent.group]
    built = planner and planner.suited_to(group.model).build(group._task)
    switch = _Switch(
        **vars(group._task),
        usual=group.mechanisms[0],
        planner=built,
        slot=int(agent.slot),
        steps=steps,
    )
    deviation = _Deviation().build(switch)
    twin._loop.stand_in(group, deviation)
    twin.advance(steps + (turns_of(twin.model).mode == "sequential"))  # It is paid up to its turn.
    return deviation.total
