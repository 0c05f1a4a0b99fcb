"""The spatial prisoner's dilemma of Nowak and May (1992)."""

import math
from collections.abc import Mapping
from typing import Any

import decisim as ds

COOPERATE, DEFECT = range(2)


class Dilemma(ds.Game):
    """Each agent cooperates with its neighbours, or defects against them."""

    name = "dilemma"
    shown = ds.Presentation(
        headline={"cooperation": "higher"},
        series=["cooperation", "reward"],
        minor=["population"],
        mechanisms=["imitate", "imitate:rule=fermi", "greedy", "ewa"],
        colour="last_action",
        categories={"last_action": ["cooperate", "defect"]},
    )

    size: ds.Size = ds.setting((100, 100), "Columns and rows of the grid, which wraps round")
    network: ds.Links = ds.setting(None, "A graph, or its file, in place of the grid")
    agents: int = ds.setting(10_000, "Agents; one for each cell or node unless given", ge=1)
    temptation: float = ds.setting(1.85, "What a defector earns from each cooperator", ge=0)
    defectors: float = ds.setting(0.1, "Chance that the rule defects at first", ge=0, le=1)

    def setup(self) -> None:
        self.actions, self.observations = ("cooperate", "defect"), 18
        self.plays_itself = self.network is None
        if self.network is not None:
            self.players: Any = ds.Network(self.network)
            return
        self.players = ds.Grid(self.size, wrap=True, capacity=1)
        if "agents" not in self.given():
            self.agents = self.size.rows * self.size.columns

    def payoff(self, state: ds.State, action: int, others: Any) -> float:
        cooperators = sum(other.last_action == COOPERATE for other in others)
        if action == DEFECT:
            return float(self.temptation * cooperators)
        return float(cooperators + self.plays_itself)

    def observe(self, state: ds.State) -> int:
        """Whether it last defected, and the share of its neighbours who did not, in eighths."""
        others = self.opponents(state)
        cooperators = sum(other.last_action == COOPERATE for other in others)
        return int(9 * (state.last_action == DEFECT) + round(8 * cooperators / max(len(others), 1)))

    def rule(self, state: ds.State, chance: ds.Chance) -> int:
        """Do as the best earner did, itself first on a tie."""
        if state.last_action < 0:
            return chance.flip(self.defectors)
        action, best = state.last_action, state.last_reward
        for other in self.opponents(state):
            if other.last_reward > best:
                action, best = other.last_action, other.last_reward
        return int(action)

    mean_action = None  # type: ignore[assignment]  # `cooperation` says the same.

    @ds.measure
    def cooperation(self) -> float:
        return ds.mean(self.everyone().last_action == COOPERATE) if self.tick else math.nan

    def metrics(self, series: Mapping[str, Any]) -> dict[str, float]:
        late = float(ds.last_fifth(series["cooperation"]).mean())
        return {"cooperation": late, "mean_reward": super().metrics(series)["mean_reward"]}
