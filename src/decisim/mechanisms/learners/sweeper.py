"""`Sweeper`: plans by going round the remembered pairs, within a budget."""

import math
from typing import Any

import numpy as np

from decisim.core.chance import Chance
from decisim.native import Compiled, outlined, python_only, records, resized


class Sweeper(Compiled):
    """Each table has credit, of which a backup spends one for each successor that it reads.

    On its rounds it notes the highest value of a tried pair, as the table's `hope`. While every
    reward has been 0 there is nothing to hope for, so a table that `seeks` plans for novelty
    instead, and starts afresh at the first reward.
    """

    _state_keys = {"progress": "rounds"}

    def __init__(self, backup: Any, curiosity: float, seeks: bool) -> None:
        self.backup, self.values, self.memory = backup, backup.values, backup.memory
        self.curiosity, self.seeks = curiosity, seeks
        self.rounds = records(0, rank=int, credit=int, hope=float, highest=float, seeking=bool)

    @python_only
    def reserve(self, tables: int) -> None:
        if tables > len(self.rounds):
            self.rounds = resized(self.rounds, tables)

    def start(self, table: int) -> None:
        fresh = self.rounds[table]
        fresh.rank, fresh.credit, fresh.seeking = 0, 0, False
        fresh.hope = fresh.highest = -math.inf

    def best_value(self, table: int) -> float:
        return float(self.rounds[np.uint64(table)].hope)

    def review(self, agent: Any, known: int) -> None:
        """Start or stop planning for novelty."""
        at = self.rounds[agent.table]
        if at.seeking and self.memory.paid[agent.memory]:
            self.values.wipe(agent.table)
            at.rank, at.hope, at.highest = 0, -math.inf, -math.inf
        at.seeking = self.seeks and known > 0 and not self.memory.paid[agent.memory]

    @outlined
    def plan(
        self, agent: Any, credit: int, news: bool, patience: float, now: int, chance: Chance
    ) -> None:
        """Spend `credit`: with `news`, first on the pairs in the pheromone."""
        pheromone, belief, at = self.memory.pheromone, self.memory.belief, self.rounds[agent.table]
        fresh, known = news * pheromone.pair_count(agent.memory), belief.pair_count(agent.memory)
        at.credit += credit * (known > 0)
        self.review(agent, known)
        while at.credit > 0:
            if fresh > 0:
                fresh -= 1
                seen, action = pheromone.pair_at(agent.memory, fresh)
            else:
                if at.rank >= known:
                    at.rank, at.hope, at.highest = 0, at.highest, -math.inf
                seen, action = belief.pair_at(agent.memory, at.rank)
                at.rank += 1
            pair, bonus = belief.pair(agent.memory, seen, action), 0.0
            if at.seeking:
                bonus = 1 / self.memory.visits(agent.memory, seen, action)
            elif self.curiosity > 0:
                bonus = self.curiosity * math.sqrt(now - pair.tried_at)
            self.backup.apply(agent, seen, action, bonus, patience, chance)
            at.credit -= self.backup.cost(pair.count)
            at.highest = max(at.highest, self.values.get(agent.table, seen, action))
        at.hope = max(at.hope, at.highest)
