"""`PheromoneMemory`: what the last generation reported, beside what has long been believed."""

from typing import Any, ClassVar

import numpy as np

from decisim.core.chance import Chance
from decisim.core.settings import setting
from decisim.mechanisms.learners.counts import Counts
from decisim.mechanisms.learners.exploration import draw_place
from decisim.mechanisms.learners.labelled import Labelled, Quantity, from_counts
from decisim.mechanisms.learners.planning import PlanningLearner
from decisim.native import Compiled, outlined, python_only, resized


class PheromoneMemory(Compiled):
    """Two `Counts`, pooled with the weight `trust` on the pheromone and the rest on the belief.

    A pair that only one of the two knows is read from that one, whatever the weights.

    Args:
        observations: How many observations the model has.
        actions: How many actions it has.
        trust: The weight of the pheromone.
        evaporation: The share of a belief that news displaces.
        geometric: Whether successors are pooled by a geometric mean, and not an arithmetic one.
    """

    _state_keys = {"pheromone": "pheromone", "belief": "belief", "paid": "paid"}

    def __init__(
        self, observations: int, actions: int, trust: float, evaporation: float, geometric: bool
    ) -> None:
        self.pheromone, self.belief = Counts(observations, actions), Counts(observations, actions)
        self.trust, self.evaporation, self.geometric = trust, evaporation, geometric
        self.odds = np.zeros(observations + 1)
        self.paid = np.zeros(0, dtype=bool)  # whether any reward but 0 has been reported

    @python_only
    def reserve(self, owners: int, additions: int) -> None:
        self.pheromone.reserve(owners, additions)
        self.belief.reserve(owners, additions)
        self.paid = resized(self.paid, owners)

    @outlined
    def add(
        self, owner: int, seen: int, action: int, reward: float, after: int, weight: float, now: int
    ) -> None:
        self.pheromone.add(owner, seen, action, reward, after, weight, now)
        known = self.belief.pair(owner, seen, action)
        if known.count == 0:  # The belief lists every pair that can be planned.
            self.belief.add_successor(owner, seen, action, after, 0.0)
        known.tried_at = now
        self.paid[owner] |= reward != 0

    @outlined
    def evaporate(self, owner: int) -> None:
        """Move the pheromone into the belief. A belief fades only where there is news."""
        pheromone, belief = self.pheromone, self.belief
        for rank in range(pheromone.pair_count(owner)):
            seen, action = pheromone.pair_at(owner, rank)
            news, known = pheromone.pair(owner, seen, action), belief.pair(owner, seen, action)
            belief.fade(owner, seen, action, 1 - self.evaporation)
            known.visits += news.visits
            known.rewards += news.rewards
            for place in pheromone.places(owner, seen, action):
                successor = pheromone.successor(owner, place)
                belief.add_successor(owner, seen, action, successor.seen, successor.weight)
        pheromone.wipe(owner)

    def wipe(self, owner: int) -> None:
        self.pheromone.wipe(owner)
        self.belief.wipe(owner)
        self.paid[owner] = False

    def copy(self, source: int, owner: int) -> None:
        self.pheromone.copy(source, owner)
        self.belief.copy(source, owner)
        self.paid[owner] = self.paid[source]

    def visits(self, owner: int, seen: int, action: int) -> float:
        recent = self.pheromone.pair(owner, seen, action).visits
        return float(recent + self.belief.pair(owner, seen, action).visits)

    def believed_reward(self, owner: int, seen: int, action: int, otherwise: float) -> float:
        if self.belief.pair(owner, seen, action).visits > 0:
            return self.belief.reward(owner, seen, action)
        return otherwise

    @python_only
    def believed_rewards(self, owner: int, steps: np.ndarray) -> np.ndarray:
        """`believed_reward` for each of many steps, or else NaN."""
        pairs = self.belief.pairs[owner, steps["seen"], steps["action"]]
        return np.asarray(pairs["rewards"] / np.where(pairs["visits"] > 0, pairs["visits"], np.nan))

    def _weights(self, owner: int, seen: int, action: int) -> tuple[float, float]:
        """What one visit counts for in the pheromone and in the belief; all visits sum to 1."""
        recent = self.pheromone.pair(owner, seen, action).visits
        old = self.belief.pair(owner, seen, action).visits
        trust = self.trust if recent > 0 and old > 0 else 0.5
        each = 1 / (trust * recent + (1 - trust) * old)
        return trust * each, (1 - trust) * each

    def reward(self, owner: int, seen: int, action: int) -> float:
        on_recent, on_old = self._weights(owner, seen, action)
        recent = self.pheromone.pair(owner, seen, action).rewards
        return float(on_recent * recent + on_old * self.belief.pair(owner, seen, action).rewards)

    def draw(self, owner: int, seen: int, action: int, chance: Chance) -> int:
        recent = self.pheromone.pair(owner, seen, action)
        if self.geometric and self._pool_geometrically(owner, seen, action):
            place = recent.first + draw_place(self.odds[: recent.count], chance)
            return int(self.pheromone.successor(owner, place).seen)
        share = self._weights(owner, seen, action)[0] * recent.visits
        if chance.uniform() < share or self.belief.pair(owner, seen, action).visits == 0:
            return self.pheromone.draw(owner, seen, action, chance)
        return self.belief.draw(owner, seen, action, chance)

    def future(self, owner: int, seen: int, action: int, values: Any, table: int) -> float:
        if self.geometric and self._pool_geometrically(owner, seen, action):
            future = total = 0.0
            for rank, place in enumerate(self.pheromone.places(owner, seen, action)):
                after = self.pheromone.successor(owner, place).seen
                future += self.odds[rank] * values.best(table, after)
                total += self.odds[rank]
            return future / total
        on_recent, on_old = self._weights(owner, seen, action)
        recent = self.pheromone.future_sum(owner, seen, action, values, table)
        old = self.belief.future_sum(owner, seen, action, values, table)
        return on_recent * recent + on_old * old

    @outlined
    def _pool_geometrically(self, owner: int, seen: int, action: int) -> bool:
        """Equation 8, into `odds`. False if the two have no successor in common."""
        overlap = False
        for rank, place in enumerate(self.pheromone.places(owner, seen, action)):
            recent = self.pheromone.successor(owner, place)
            old = self.belief.weight(owner, seen, action, recent.seen)
            self.odds[rank] = (
                recent.weight**self.trust * old ** (1 - self.trust) if old > 0 else 0.0
            )
            overlap |= old > 0
        return overlap


class PheromoneLearner(PlanningLearner):
    """A learner whose memory is a `PheromoneMemory`."""

    memory_bytes: ClassVar[int] = 2 * PlanningLearner.memory_bytes

    trust: float = setting(0.5, "Weight of the pheromone (α) against the belief (β)", ge=0, le=1)
    evaporation: float = setting(0.1, "Share of a belief that news displaces (ν)", ge=0, le=1)

    @python_only
    def pheromone(self, what: Quantity = "reward", agent: int | None = None) -> Labelled:
        """What the last generation reported: `visits`, mean `reward` or odds of `successors`.

        Args:
            what: "visits", "reward" or "successors".
            agent: The number of the agent whose memory it is; by default the first.
        """
        self._require_table("pheromone")
        return from_counts(self.memory.pheromone, self.member(agent).memory, what, self._model)

    def belief(self, what: Quantity = "reward", agent: int | None = None) -> Labelled:
        """What is believed from the generations before that.

        Args:
            what: "visits", "reward" or "successors".
            agent: The number of the agent whose memory it is; by default the first.
        """
        self._require_table("belief")
        return from_counts(self.memory.belief, self.member(agent).memory, what, self._model)
