"""Choices that a fitted mechanism makes, in a table shaped like the real one."""

import dataclasses
from typing import Any

import numpy as np

from decisim.core.action_space import nearest_listed
from decisim.core.chance import Chance
from decisim.core.mechanism import NO_PARENT, Mechanism, Task
from decisim.core.model import Model
from decisim.data.choices import Choices
from decisim.exact.tables import Floats, twin_of
from decisim.fitting.episodes import since_start
from decisim.mechanisms.learners.learner import Learner
from decisim.native import Compiled, address_of, explained, kernel, records, state_at
from decisim.simulation.streams import Purpose


class _Actor(Compiled):
    def __init__(self, model: Model, mechanism: Mechanism, lapses: float, seed: int) -> None:
        self.model, self.twin, self.mechanism = model, twin_of(model), mechanism
        self.lapses, self.is_learner = lapses, isinstance(mechanism, Learner)
        self.deciding, self.stepping = Chance(seed, Purpose.DECIDE), Chance(seed, Purpose.STEP)
        self.trial = np.zeros((1, model.state_words), dtype=np.int64)
        self.odds = np.zeros((1, model.action_count))

    @kernel
    def play(self, turns: Any, states: Any, present: Any, payoffs: Floats) -> None:
        """`present` has each agent's state, and a turn that `begins` takes the one in `states`."""
        model, mechanism, chance = self.model, self.mechanism, self.deciding
        for turn in turns:
            state, recorded = state_at(present, turn.agent), state_at(states, turn.row)
            model.sim_clock.now = turn.tick
            chance.restart(turn.row, 0)
            if turn.is_first:
                mechanism.welcome(model, turn.agent, NO_PARENT, chance)
            model.copy(recorded if turn.begins else state, state)
            model.copy(state, recorded)
            turn.action = self._choose(turn, state, payoffs)
            self.stepping.restart(turn.row, 0)
            outcome = self.twin.transition(state, turn.action, self.stepping)
            turn.reward, turn.ends = outcome.real, outcome.imag != 0
            if not (turn.ends or model.is_valid(state)):
                raise ValueError("a state left its declared range")
            mechanism.learn(model, turn.agent, state, turn.reward, turn.ends, turn.stops, chance)
            if turn.ends:
                self.twin.begin(state, self.stepping)
            if turn.closes:
                mechanism.reflect(model, chance)
        model.sim_clock.now = 0

    def _choose(self, turn: Any, state: Any, payoffs: Floats) -> float:
        model, chance, odds = self.model, self.deciding, self.odds[0]
        is_lapse = chance.flip(self.lapses)
        for action, option in enumerate(model.options):  # All actions have the same luck.
            odds[action], payoffs[turn.row, action] = 0.0, np.nan
            if model.allows(state, option):
                model.copy(state, state_at(self.trial, 0))
                self.stepping.restart(turn.row, 0)
                paid = self.twin.transition(state_at(self.trial, 0), option, self.stepping)
                payoffs[turn.row, action] = paid.real
        if not (self.is_learner or is_lapse):
            return self.mechanism.decide(model, turn.agent, state, chance)
        self.mechanism._spread(model, turn.agent, state, address_of(state_at(self.odds, 0)), chance)
        total = 0.0
        for action in range(len(odds)):
            odds[action] = (
                payoffs[turn.row, action] == payoffs[turn.row, action] if is_lapse else odds[action]
            )
            total += odds[action]
        for action in range(len(odds)):
            odds[action] /= total
        action = chance.pick(odds)
        self.mechanism._impose(
            model, turn.agent, state, action, address_of(state_at(payoffs, turn.row))
        )
        return float(model.options[action])


def simulate(
    model: Model, mechanism: Mechanism, lapses: float, like: Choices, seed: int
) -> Choices:
    """The same agents and episodes, each from its real first state, with the same gaps."""
    count, lengths = len(like.steps), np.diff(like.first_row)
    built = mechanism.suited_to(model).build(Task(model, len(lengths), seed))
    built.reserve(len(lengths), int(lengths.max()), count)
    flags = dict.fromkeys(("is_first", "begins", "ends", "stops", "closes"), bool)
    turns = records(count, row=int, agent=int, tick=int, action=float, reward=float, **flags)
    turns["row"], turns["agent"] = np.arange(count), np.repeat(np.arange(len(lengths)), lengths)
    turns["tick"] = turns["row"] - like.first_row[turns["agent"]] + 1
    turns["is_first"], turns["begins"] = turns["tick"] == 1, like.starts
    turns["stops"] = np.roll(like.starts, -1)
    turns = turns[np.argsort(turns["tick"], kind="stable")]
    turns["closes"] = np.diff(turns["tick"], append=-1) != 0
    states, payoffs = like.states.copy(), np.zeros((count, model.action_count))
    present = np.zeros((len(lengths), model.state_words), dtype=np.int64)
    with explained():
        _Actor(model, built, lapses, seed).pack(model.binding).play(turns, states, present, payoffs)
    turns = np.sort(turns, order="row")
    starts = like.starts | np.roll(turns["ends"], 1)
    return dataclasses.replace(
        like,
        states=states,
        actions=nearest_listed(model, turns["action"].copy()),
        numbers=turns["action"].copy(),
        rewards=turns["reward"].copy(),
        payoffs=None if like.payoffs is None else payoffs,
        starts=starts,
        ages=since_start(starts, np.arange(count)),
        terminated=turns["ends"].astype(np.int8),
    )
