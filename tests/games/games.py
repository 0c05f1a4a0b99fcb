"""Small games that several test files share, so that each is compiled once."""

import numpy as np

import decisim as ds

PENNIES = [[9.0, 0.0], [0.0, 1.0]], [[0.0, 1.0], [1.0, 0.0]]
CHICKEN = [[3.0, 1.0, 0.5], [4.0, 0.0, 1.0], [2.0, 2.5, 1.5]]


class Table(ds.Game):
    tables: list = [CHICKEN]
    sets: int = 0

    def setup(self):
        self.payoffs = ds.Payoffs(*self.tables)
        if self.sets:
            self.matching = ds.Matching(self.sets, roles=len(self.tables) > 1)


def played(simulation, steps):
    """The actions and the rewards, by step and agent."""
    actions, rewards = [], []
    for _ in range(steps):
        simulation.advance()
        columns = simulation.agent_columns()
        actions.append(columns["last_action"].astype(int))
        rewards.append(columns["last_reward"])
    return np.array(actions), np.array(rewards)
