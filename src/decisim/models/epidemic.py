"""An illness that spreads on a network (SIR), among agents who may isolate."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import decisim as ds

SUSCEPTIBLE, ILL, RECOVERED = range(3)


class Epidemic(ds.World):
    """The ill infect their neighbours, and recover for good. Isolating costs less than illness."""

    name = "epidemic"
    turns = ds.Turns("synchronous")
    shown = ds.Presentation(
        headline={"total_reward": "higher"},
        series=["ill", "attack_rate"],
        minor=["reward", "population"],
        mechanisms=["rule", "uct:width=30,horizon=4", "random"],
        colour="health",
        categories={"health": ["susceptible", "ill", "recovered"]},
    )

    agents: int = 2000
    network: ds.Links = ds.setting(None, "A graph, or its file; a random one if none")
    degree: float = ds.setting(6.0, "The mean number of links in a random network", ge=0)
    infected: int = ds.setting(10, "Agents who start ill", ge=0)
    transmission: float = ds.setting(0.1, "Chance a step of infecting a neighbour", ge=0, le=1)
    recovery: float = ds.setting(0.25, "Chance a step of recovering", ge=0, le=1)
    protection: float = ds.setting(0.8, "Share of transmission that isolating stops", ge=0, le=1)
    isolation_cost: float = ds.setting(0.1, "Cost of a step in isolation", ge=0)
    illness_cost: float = ds.setting(1.0, "Cost of a step of illness", ge=0)
    alarm: float = ds.setting(2.0, "Share of ill neighbours at which the rule isolates", ge=0)

    def setup(self) -> None:
        if self.network is None:
            self.contacts = ds.Network.random(self.agents, self.degree, self.rng)
        else:
            self.contacts = ds.Network(self.network)
        if self.infected > (nodes := self.contacts.nodes):
            raise ds.InputError(f"epidemic: infected={self.infected} is more than {nodes} agents.")
        self.starts_ill = self.rng.permutation(nodes) < self.infected
        self.state = {"health": ds.Integer(SUSCEPTIBLE, RECOVERED)}
        self.actions, self.observations = ("mix", "isolate"), 6

    def start(self, state: ds.State, chance: ds.Chance) -> None:
        state.health = ILL if self.starts_ill[state.id] else SUSCEPTIBLE

    def ill_neighbours(self, state: ds.State) -> tuple[int, int]:
        neighbours = self.contacts.incoming(state)
        return sum(other.health == ILL for other in neighbours), len(neighbours)

    def observe(self, state: ds.State) -> int:
        """The ill neighbours of a susceptible agent, up to 3; then ill, and recovered."""
        return int(3 + state.health if state.health else min(self.ill_neighbours(state)[0], 3))

    def rule(self, state: ds.State, chance: ds.Chance) -> int:
        ill, neighbours = self.ill_neighbours(state) if self.alarm <= 1 else (0, 0)
        return ill >= self.alarm * max(neighbours, 1)

    def step(self, state: ds.State, action: int, chance: ds.Chance) -> ds.Outcome:
        cost = self.isolation_cost * action + self.illness_cost * (state.health == ILL)
        if state.health == ILL and chance.flip(self.recovery):
            state.health = RECOVERED
        elif state.health == SUSCEPTIBLE:
            risk, escape = self.transmission * (1 - self.protection * action), 1.0
            for other in self.contacts.incoming(state):
                shield = 1 - self.protection * (other.last_action == 1)
                escape *= 1 - risk * shield * (other.health == ILL)
            state.health = ILL if chance.flip(1 - escape) else SUSCEPTIBLE
        return float(-cost)

    @ds.measure
    def ill(self) -> float:
        return ds.mean(self.everyone().health == ILL)

    @ds.measure
    def attack_rate(self) -> float:
        return ds.mean(self.everyone().health != SUSCEPTIBLE)

    @ds.stop_when
    def is_over(self) -> bool:
        return bool(self.ill() == 0)

    def metrics(self, series: Mapping[str, Any]) -> dict[str, float]:
        """The costs fall early, so all steps count."""
        total, steps = float(np.nansum(series["reward"])), max(len(series["reward"]) - 1, 1)
        return {"total_reward": total, "mean_reward": total / steps}
