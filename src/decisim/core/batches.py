"""A tick's choices, steps and lessons for a large crowd, each in one call with the hook inlined."""

from typing import Any

import numpy as np

from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.fields import NOBODY
from decisim.core.outcome import Fate, StepResult
from decisim.native import State, address_of, as_agent, state_at, unchecked

FATES = 8


def _state(crowd: Crowd, row: int, example: State) -> State:
    return as_agent(address_of(state_at(crowd.states, row)), example)


@unchecked
def decide_all(
    mechanism: Any, model: Any, group: int, crowd: Crowd, example: State, chance: Chance
) -> int:
    """Returns the row of an agent whose choice is not legal, or `NOBODY`."""
    tick = int(model.sim_clock.now)
    for row in range(crowd.count):
        agent, state = crowd.agents[np.uint64(row)], _state(crowd, row, example)
        if agent.group == group:
            chance.restart(agent.id, tick)
            action = crowd.actions[np.uint64(row)] = mechanism.decide(
                model, agent.slot, state, chance
            )
            agent.effort = mechanism.effort
            if not (mechanism.always_legal or model.allows(state, action)):
                return row
    return NOBODY


@unchecked
def step_all(
    model: Any, group: int, first: int, crowd: Crowd, example: State, chance: Chance
) -> StepResult:
    """Steps the rows from `first` on, until one does not simply go on.

    Returns their total reward, and that row × `FATES` + its fate, or `NOBODY`.
    """
    tick, total = int(model.sim_clock.now), 0.0
    for row in range(first, crowd.count):
        agent = crowd.agents[np.uint64(row)]
        if agent.group == group:
            chance.restart(agent.id, tick)
            state, action = _state(crowd, row, example), crowd.actions[np.uint64(row)]
            reward, fate = model.live(state, action, agent.effort, chance)
            agent.reward, agent.age, total = reward, agent.age + 1, total + reward
            if fate != Fate.GOES_ON:
                return StepResult(total, row * FATES + fate)
    return StepResult(total, NOBODY)


@unchecked
def learn_all(
    mechanism: Any, model: Any, group: int, crowd: Crowd, example: State, chance: Chance
) -> None:
    """For a tick in which nobody has died."""
    tick = int(model.sim_clock.now)
    for row in range(crowd.count):
        agent, state = crowd.agents[np.uint64(row)], _state(crowd, row, example)
        if agent.group == group:
            chance.restart(agent.id, tick)
            mechanism.learn(model, agent.slot, state, agent.reward, False, False, chance)
