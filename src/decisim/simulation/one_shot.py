"""The exact regret of each player in the next round of a game."""

import copy
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from decisim.core.agents.header import row_of, set_last_action
from decisim.core.chance import Chance
from decisim.core.mechanism import Mechanism, Rule, decides_in_python
from decisim.core.model import Model
from decisim.errors import RunError
from decisim.exact.behaviour import list_choice
from decisim.native import Compiled, explained, kernel, state_at
from decisim.native.origin import is_ours
from decisim.simulation.group import Group
from decisim.simulation.meeting_loop import MeetingLoop
from decisim.simulation.simulation import Simulation
from decisim.spaces.game import Game

MOST_PROFILES = 1_000_000  # of one player's opponents

Floats = NDArray[np.float64]


class _Round(Compiled):
    def __init__(self, model: Model, states: NDArray[np.int64]) -> None:
        self.model, self.states, self.chance = model, states, Chance(model._seed)
        self.listing = Chance()

    @kernel
    def list_strategy(self, group: Group, slot: int, row: int, odds: Floats) -> bool:
        mechanism, state = group.mechanism_for(slot, 0), state_at(self.states, row)
        mechanism.decide(self.model, slot, state, self.chance)  # A learner first takes in its news.
        return list_choice(self.model, mechanism, slot, state, self.listing, odds)

    def _set(self, row: int, action: int) -> None:
        state = state_at(self.states, row)
        set_last_action(state, self.model.options[action], self.model.real_actions)

    @kernel
    def set_all(self, actions: NDArray[np.int64]) -> None:
        for row in range(len(actions)):
            self._set(row, actions[row])

    @kernel
    def add_payoffs(
        self, row: int, others: NDArray[np.int64], profile: Any, odds: Floats, found: Floats
    ) -> None:
        """Add the mean payoff of each action in `found`, over all that `others` may do."""
        for place in range(len(others)):
            profile[place] = self._next(odds[others[place]], -1)
        while True:
            weight = 1.0
            for place in range(len(others)):
                weight *= odds[others[place], profile[place]]
                self._set(others[place], profile[place])
            for action in range(len(found)):
                if found[action] == found[action]:
                    self._set(row, action)
                    state, option = state_at(self.states, row), self.model.options[action]
                    found[action] += weight * self.model.transition(state, option, self.chance).real
            place = 0
            while place < len(others):
                before = profile[place]
                profile[place] = self._next(odds[others[place]], before)
                if profile[place] > before:
                    break
                place += 1
            if place == len(others):
                return

    def _next(self, odds: Floats, action: int) -> int:
        """The next action that is possible, going round."""
        action = (action + 1) % len(odds)
        while odds[action] == 0:
            action = (action + 1) % len(odds)
        return action

    @kernel
    def mark_illegal(self, row: int, found: Floats) -> None:
        for action in range(len(found)):
            is_legal = self.model.allows(state_at(self.states, row), self.model.options[action])
            found[action] = 0.0 if is_legal else np.nan


def _can_be_listed(mechanism: Mechanism) -> bool:
    """Asking it again and again must change nothing."""
    is_steady = isinstance(mechanism, Rule) or is_ours(type(mechanism))
    is_compiled = not decides_in_python(mechanism)
    return is_steady and is_compiled and not (mechanism.splits or mechanism.in_turn)


def exact_payoffs(simulation: Simulation, rows: NDArray[np.int64]) -> Floats | None:
    """For each row, its mean payoff and that of its best reply. None if they cannot be listed."""
    loop = simulation._loop
    is_simple = isinstance(loop, MeetingLoop) and loop.is_one_shot
    if not (is_simple and all(map(_can_be_listed, simulation.mechanisms))):
        return None
    twin = copy.deepcopy(simulation)
    loop, game, count = cast(MeetingLoop, twin._loop), cast(Game, twin.model), twin.population
    loop.reserve([group.count for group in twin._groups], 1)
    playing, odds = (
        _Round(game, twin.crowd.states).pack(game.binding),
        np.zeros((count, game.action_count)),
    )
    try:
        with explained():
            loop.preview(True)
            for row, agent in enumerate(twin.crowd.agents[:count]):
                if not playing.list_strategy(
                    twin._groups[agent.group], int(agent.slot), row, odds[row]
                ):
                    return None
    except RunError:  # A choice rests on a continuous draw.
        return None
    with explained():
        found = [_payoffs(playing, game, int(row), odds) for row in rows]
    if any(each is None for each in found):
        return None
    payoffs = np.array(found)
    return np.column_stack([np.nansum(payoffs * odds[rows], axis=1), np.nanmax(payoffs, axis=1)])


def _payoffs(playing: _Round, game: Game, row: int, odds: Floats) -> Floats | None:
    others = np.array(
        [row_of(each) for each in game.opponents(game.sim_agents.roster.at(row))], int
    )
    usual, possible = odds.argmax(axis=1), odds > 0

    def mean(varied: NDArray[np.int64], rest: NDArray[np.int64]) -> Floats:
        found = np.zeros(game.action_count)
        playing.set_all(rest)
        playing.mark_illegal(row, found)
        playing.add_payoffs(row, varied, np.zeros_like(varied), odds, found)
        return found

    if type(game).payoff is Game.payoff and game.payoffs.players == 2:  # It is a sum over them.
        base = mean(others[:0], usual)
        return base + sum(mean(others[n : n + 1], usual) - base for n in range(len(others)))
    if np.log(possible[others].sum(axis=1)).sum() > np.log(MOST_PROFILES):
        return None
    lowest, highest = possible.argmax(axis=1), odds.shape[1] - 1 - possible[:, ::-1].argmax(axis=1)
    found = mean(others, lowest)
    # A payoff that looks beyond the opponents is left to sampling.
    return found if np.array_equal(found, mean(others, highest), equal_nan=True) else None
