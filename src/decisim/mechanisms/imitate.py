"""`imitate`: does what others did."""

import math
from typing import Any, Literal

import numpy as np

from decisim.core import needs
from decisim.core.actions import nearest_option, random_action
from decisim.core.agents.header import kind_of
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.fields import NOBODY
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model
from decisim.core.needs import Need
from decisim.core.settings import Settings, setting
from decisim.errors import InputError
from decisim.mechanisms.others.neighbourhood import (
    EVERYONE,
    NEIGHBOURS,
    Neighbourhood,
    neighbourhood,
    space_of,
)
from decisim.mechanisms.rules import OwnRule, Random
from decisim.native import State, outlined, records, resized, state_at
from decisim.spaces.game import roles_of
from decisim.spaces.matching import Matching

_BEST, _FERMI, _MAJORITY = range(3)


class Imitate(Mechanism):
    """Copies the last action of the best earner, of a better one, or of the majority."""

    name = "imitate"
    always_legal = True
    needs = (Need("a world of many agents", lambda model: not needs.EPISODES.met_by(model)),)
    _inlined = ("first_rule",)

    rule: Literal["best", "fermi", "majority"] = setting("best", "Whose action it takes")
    among: Literal["neighbours", "anyone"] | None = setting(
        None, "Whom it looks at; neighbours if the world has a space or a map"
    )
    reach: float | None = setting(None, "How far away a neighbour may be", ge=0, le=1e9)
    temperature: float = setting(0.1, "Noise in the Fermi rule's comparison of rewards", gt=0)
    exploration: float = setting(0.0, "Chance of a random legal action", ge=0, le=1)

    def check(self) -> None:
        if "temperature" in Settings.given(self) and self.rule != "fermi":
            raise InputError("imitate: `temperature` needs rule=fermi.")
        if self.reach is not None and self.among == "anyone":
            raise InputError("imitate: `reach` needs among=neighbours.")

    def refusal(self, model: Model) -> str | None:
        if "reach" in self.spreads():
            return "imitate: `reach` cannot differ between agents. Mix several groups."
        if (self.among == "neighbours" or self.reach is not None) and not NEIGHBOURS.met_by(model):
            return f"imitate cannot find neighbours in {model.name}: it needs {NEIGHBOURS.what}."
        return super().refusal(model)

    def setup(self, task: Task) -> None:
        model = task.model
        is_placed = NEIGHBOURS.met_by(model) and not isinstance(space_of(model), Matching)
        self.is_local = self.among == "neighbours" or (is_placed and self.among is None)
        self.near: Neighbourhood = (
            neighbourhood(task, self.reach, EVERYONE) if self.is_local else Neighbourhood(task, 0)
        )
        self.way, self.reach = ("best", "fermi", "majority").index(self.rule), None
        self.first_rule: Any = (OwnRule() if needs.RULE.met_by(model) else Random()).prepare(task)
        self.kind = list(needs.world_of(model)._kind_models()).index(model)
        self.meets = needs.agents_meet(model)
        self.last = records(0, action=float, reward=float)  # by row; NaN for those it cannot copy
        self.known, self.roles = 0, roles_of(model)  # `known` counts the rows of `last`.
        self.models = np.zeros(0, dtype=np.int64)  # the rows that can be copied, role by role
        # Where each role's are there, their number, and how many come first with the top score.
        self.lists = records(self.roles, first=int, count=int, leaders=int)
        self.scores = np.zeros(0)  # of the rows being compared
        self.votes = np.zeros(model.action_count, dtype=np.int64)

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        rows = len(self.near.crowd.states) + 1
        self.last, self.models = resized(self.last, rows), resized(self.models, rows)
        self.scores = resized(self.scores, rows)
        self.near.reserve()

    def survey(self, model: Model, crowd: Crowd, chance: Chance) -> None:
        """This tick's choices would otherwise replace the last ones as they are made."""
        self.known = crowd.count
        for row in range(crowd.count):
            is_alike = not self.meets or kind_of(state_at(crowd.states, row)) == self.kind
            last = self.last[row]
            last.action, last.reward = crowd.actions[row], crowd.agents[row].reward
            if not (is_alike and last.reward == last.reward):
                last.action = math.nan
        if self.is_local:
            self.near.refresh()
            return
        end = 0
        for role in range(self.roles):
            listed = self.lists[role]
            listed.first = end
            for row in range(crowd.count):
                self.models[end] = row
                end += self._can_copy(row, role)
            listed.count = end - listed.first
            if self.way != _FERMI:
                listed.leaders = self._leaders(model, self.models[listed.first :], listed.count)

    def _role(self, row: int) -> int:
        return int(self.near.crowd.agents[row].id % self.roles) if self.roles > 1 else 0

    def _can_copy(self, row: int, role: int) -> bool:
        has_acted = row < self.known and self.last[row].action == self.last[row].action
        return has_acted and self._role(row) == role

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        if self.exploration > 0 and chance.flip(self.exploration):
            return float(random_action(model, state, chance))
        own = self.near.crowd.row_of(state)
        chosen = self._nearby(model, own, chance) if self.is_local else self._anyone(own, chance)
        for row in (chosen, own):
            if row != NOBODY and model.allows(state, self.last[row].action):
                return float(self.last[row].action)
        return self._by_rule(model, state, chance)

    @outlined
    def _by_rule(self, model: Any, state: State, chance: Chance) -> float:
        action = float(self.first_rule.choose(model, state, chance))
        if not model.allows(state, action):
            raise ValueError("the world's `rule` chose an action that is not legal")
        return action

    def _nearby(self, model: Model, own: int, chance: Chance) -> int:
        rows, count, role = self.near.rows, 0, self._role(own)
        for place in range(self.near.gather(own, chance)):
            row = rows[count] = rows[place]
            count += self._can_copy(row, role)
        if self.way == _FERMI:
            return (
                self._if_better(rows[chance.integer(0, count - 1)], own, chance) if count else own
            )
        rows[count] = own
        count += self._can_copy(own, role)
        return self._one_of(rows, self._leaders(model, rows, count), own, chance)

    def _anyone(self, own: int, chance: Chance) -> int:
        listed, is_listed = self.lists[self._role(own)], self._can_copy(own, self._role(own))
        rows = self.models[listed.first :]
        if self.way != _FERMI:
            return self._one_of(rows, listed.leaders, own, chance)
        if listed.count == is_listed:
            return own
        other = rows[chance.integer(0, listed.count - 1 - is_listed)]
        return self._if_better(rows[listed.count - 1] if other == own else other, own, chance)

    def _if_better(self, other: int, own: int, chance: Chance) -> int:
        gap = (self.last[other].reward - self.last[own].reward) / self.temperature
        return other if gap != gap or chance.flip(0.5 + 0.5 * math.tanh(gap / 2)) else own

    def _leaders(self, model: Model, rows: Any, count: int) -> int:
        """Move the rows with the top score to the front, and return their number."""
        for place in range(count * (self.way == _MAJORITY)):
            self.votes[self._option(model, rows[place])] += 1
        leaders, highest = 0, -math.inf
        for place in range(count):
            row = rows[place]
            score = self.last[row].reward
            if self.way == _MAJORITY:
                score = float(self.votes[self._option(model, row)])
            self.scores[row], highest = score, max(highest, score)
        for place in range(count):
            row = rows[place]
            if self.way == _MAJORITY:
                self.votes[self._option(model, row)] = 0
            rows[leaders] = row
            leaders += self.scores[row] == highest
        return leaders

    def _one_of(self, rows: Any, leaders: int, own: int, chance: Chance) -> int:
        """It keeps its own action on a tie."""
        has_acted = self._can_copy(own, self._role(own))
        if leaders == 0 or (has_acted and self.scores[own] == self.scores[rows[0]]):
            return own
        return int(rows[chance.integer(0, leaders - 1) if leaders > 1 else 0])

    def _option(self, model: Model, row: int) -> int:
        return nearest_option(model, self.last[row].action)
