"""`aco-2023`: the ACO Dyna-Q+ of Zimmermann (2023), as published."""

import math
from typing import Any, ClassVar, Literal

import numpy as np

from decisim.core import needs
from decisim.core.chance import Chance
from decisim.core.mechanism import Task
from decisim.core.model import Model
from decisim.core.settings import setting
from decisim.mechanisms.learners.exploration import draw_place
from decisim.mechanisms.learners.labelled import Labelled, Quantity
from decisim.mechanisms.learners.pheromone import PheromoneLearner, PheromoneMemory
from decisim.native import outlined


class PublishedMemory(PheromoneMemory):
    """Means instead of counts, where an unvisited pair has reward 0 and uniform successors.

    A belief has one visit. What its listed successors leave of that is spread over all states.
    Where episodes end, the author's table has a final state beside each state, so those count too.
    """

    _state_keys = {"outcomes": "outcomes", "untried_reward": "untried_reward"}

    def __init__(self, model: Model, trust: float, evaporation: float, curiosity: float) -> None:
        super().__init__(model.observations, model.action_count, trust, evaporation, True)
        self.curiosity = curiosity
        self.odds = np.zeros(model.observations + 2)
        self.end = self.outcomes = model.observations
        self.untried_reward = 0.0  # the belief about every pair that has never been visited

    def _recent_reward(self, owner: int, seen: int, action: int) -> float:
        visited = self.pheromone.pair(owner, seen, action).visits > 0
        return self.pheromone.reward(owner, seen, action) if visited else 0.0

    def _old_reward(self, owner: int, seen: int, action: int) -> float:
        known = self.belief.pair(owner, seen, action)
        return float(known.rewards if known.visits > 0 else self.untried_reward)

    def reward(self, owner: int, seen: int, action: int) -> float:
        """Equation 7."""
        recent = self._recent_reward(owner, seen, action)
        return self.trust * recent + (1 - self.trust) * self._old_reward(owner, seen, action)

    @outlined
    def draw(self, owner: int, seen: int, action: int, chance: Chance) -> int:
        """Equation 8."""
        outcomes, power, listed = self.outcomes, 1 - self.trust, 0.0
        for place in self.belief.places(owner, seen, action):
            listed += self.belief.successor(owner, place).weight
        floor = max(1 - listed, 1e-300) / outcomes
        recent = self.pheromone.pair(owner, seen, action)
        if recent.visits > 0:
            for rank, place in enumerate(self.pheromone.places(owner, seen, action)):
                news = self.pheromone.successor(owner, place)
                old = floor + self.belief.weight(owner, seen, action, news.seen)
                self.odds[rank] = math.pow(news.weight, self.trust) * math.pow(old, power)
            rank = draw_place(self.odds[: recent.count], chance)
            return int(self.pheromone.successor(owner, recent.first + rank).seen)
        known, least = self.belief.pair(owner, seen, action), math.pow(floor, power)
        for rank, place in enumerate(self.belief.places(owner, seen, action)):
            weight = self.belief.successor(owner, place).weight
            self.odds[rank] = math.pow(floor + weight, power) - least
        self.odds[known.count] = least * outcomes
        rank = draw_place(self.odds[: known.count + 1], chance)
        if rank == known.count:
            return min(self.end, chance.integer(0, outcomes - 1))
        return int(self.belief.successor(owner, known.first + rank).seen)

    @outlined
    def evaporate(self, owner: int) -> None:
        """Equations 10 and 11, on every pair."""
        rate = self.evaporation
        for rank in range(self.belief.pair_count(owner)):
            seen, action = self.belief.pair_at(owner, rank)
            recent = self._recent_reward(owner, seen, action)
            reward = (1 - rate) * self._old_reward(owner, seen, action)
            self.belief.fade(owner, seen, action, 1 - rate)
            known = self.belief.pair(owner, seen, action)
            known.visits = 1.0
            known.rewards = reward + (rate * recent if recent != 0 else self.curiosity)
            for place in self.pheromone.places(owner, seen, action):
                news = self.pheromone.successor(owner, place)
                share = news.weight / self.pheromone.pair(owner, seen, action).visits
                self.belief.add_successor(owner, seen, action, news.seen, rate * share)
        self.untried_reward = (1 - rate) * self.untried_reward + self.curiosity
        self.pheromone.wipe(owner)


class ACO2023(PheromoneLearner):
    """The published algorithm, which reads "not visited lately" as "worth nothing"."""

    name = "aco-2023"
    _state_keys = {"steps_in_generation": "steps"}
    needs = (needs.OBSERVATIONS, needs.EPISODES)
    backup: ClassVar[Literal["sampled"]] = "sampled"  # type: ignore[misc]

    planning: int = setting(50, "Planning updates for each generation", ge=0, le=1_000_000)
    ants: int = setting(50, "Consecutive steps that make a generation", ge=1, le=1_000_000)
    curiosity: float = setting(1e-4, "What an unvisited pair's believed reward gains (κ)", ge=0)

    def setup(self, task: Task) -> None:
        super().setup(task)
        self.steps = 0

    def make_memory(self, model: Model) -> Any:
        return PublishedMemory(model, self.trust, self.evaporation, self.curiosity)

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        super().reserve(agents, ticks + self.ants, transitions + self.ants)

    def update(
        self, agent: Any, seen: int, action: int, reward: float, after: int, chance: Chance
    ) -> None:
        if self.steps == self.ants:  # Not earlier, so that the pheromone can still be inspected.
            self.memory.evaporate(agent.memory)
            self.steps = 0
        self.learn_directly(agent, seen, action, reward, after)
        self.memory.add(agent.memory, seen, action, reward, after, 1.0, self.now)
        self.steps += 1
        if after == self.end:
            self.memory.outcomes = 2 * self.end
        for _ in range(self.planning if self.steps == self.ants else 0):
            rank = chance.integer(0, self.memory.belief.pair_count(agent.memory) - 1)
            seen, action = self.memory.belief.pair_at(agent.memory, rank)
            self.planner.apply(agent, seen, action, 0.0, self.patience, chance)

    def belief(self, what: Quantity = "reward", agent: int | None = None) -> Labelled:
        found = super().belief(what, agent)
        if what == "successors":
            even = np.append(np.ones(self.end), self.memory.outcomes - self.end)
            unlisted = 1 - found.values.sum(axis=-1, keepdims=True)
            found.values[:] += unlisted * even / even.sum()
        return found
