"""Turns, compiled against one model. Each function goes on while the agents are of one group."""

from typing import Any

import numpy as np

from decisim.core.agents.header import group_of, is_removed, set_last_action
from decisim.core.agents.queue import Queue
from decisim.core.chance import Chance
from decisim.core.outcome import Fate, StepResult
from decisim.native import (
    State,
    as_agent,
    number_from,
    raw_fields,
    raw_reals,
    read_only,
    tag,
    unchecked,
)

_AHEAD = 6  # turns between the stages of prefetching


def live(model: Any, state: State, action: Any, effort: int, chance: Chance) -> int:
    """A step, with its reward and the death or birth that follows. Returns a `Fate`."""
    reward, fate = model.live(state, action, effort, chance)
    fate = _settle(model.sim_agents, state, reward, fate)
    if fate == Fate.FERTILE:
        model.bear(state, model.sim_agents.create(state, None), chance)
    return int(fate if fate == Fate.OUT_OF_RANGE else Fate.GOES_ON.value)


@unchecked
def follow_rule(model: Any, first: State, queue: Queue) -> StepResult:
    """Sequential turns under the model's own rule. An illegal action comes back as the reward."""
    group, stepping, deciding = group_of(first), queue.stepping, queue.deciding
    while _is_due(model.sim_agents, group, first, queue):
        state = _next(model.sim_agents, first, queue)
        deciding.restart(raw_fields(state)[tag.ID], queue.tick)
        model.perceive(state, stepping)
        if not is_removed(state):
            rule = read_only(model).rule
            action = number_from(rule(read_only(state), deciding), rule)
            if not read_only(model)._sim_allows(action, read_only(state)):
                return StepResult(float(action), Fate.ILLEGAL.value)
            set_last_action(state, action, model.real_actions)
            if live(model, state, action, 0, stepping) != Fate.GOES_ON:
                return StepResult(0.0, Fate.OUT_OF_RANGE.value)
    return StepResult(0.0, Fate.GOES_ON.value)


@unchecked
def carry_out(model: Any, first: State, queue: Queue) -> int:
    """The steps of agents that have chosen already, with no effort to pay for. Returns a `Fate`."""
    group = group_of(first)
    while _is_due(model.sim_agents, group, first, queue):
        action = queue.actions[np.uint64(queue.rows[np.uint64(queue.turn)])]
        if (
            live(model, _next(model.sim_agents, first, queue), action, 0, queue.stepping)
            != Fate.GOES_ON
        ):
            return Fate.OUT_OF_RANGE.value
    return Fate.GOES_ON.value


# These take no model, so that they stay compiled when the user edits it.


@unchecked
def _is_due(population: Any, group: int, example: State, queue: Queue) -> bool:
    """Whether the next living agent is of this group, and there is memory for its turn."""
    while queue.turn < queue.end and not population.roster.counts.is_short:
        state = _at(population, example, queue)
        if not is_removed(state):
            return group_of(state) == group
        queue.turn += 1
    return False


@unchecked
def _at(population: Any, example: State, queue: Queue) -> State:
    row = int(queue.rows[np.uint64(queue.turn)])
    return as_agent(population.roster.rows.address(row), example)


@unchecked
def _next(population: Any, example: State, queue: Queue) -> State:
    state, rows, turn = _at(population, example, queue), queue.rows, queue.turn
    if turn + 3 * _AHEAD < queue.length:
        later = int(rows[np.uint64(turn + 3 * _AHEAD)])
        population.roster.rows.prefetch_own(later)
        if queue.is_large:
            population.prefetch(rows[turn + _AHEAD], rows[turn + 2 * _AHEAD])
    queue.turn, queue.steps = turn + 1, queue.steps + 1
    queue.stepping.restart(raw_fields(state)[tag.ID], queue.tick)
    return state


def _settle(population: Any, state: State, reward: float, fate: int) -> int:
    raw_reals(state)[tag.INCOME] += reward
    if fate == Fate.GOES_ON:
        raw_fields(state)[tag.TAG] &= ~tag.WRITTEN  # Its ranges have been checked.
    elif is_removed(state):
        return Fate.GOES_ON.value
    elif fate == Fate.FINISHED:
        population.remove(state)
    return fate
