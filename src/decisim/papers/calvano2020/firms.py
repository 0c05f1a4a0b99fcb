"""Learners that also report how their strategies answer a price cut."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.model import Model
from decisim.mechanisms.learners.aco import ACO
from decisim.mechanisms.learners.dyna import DynaQ
from decisim.mechanisms.learners.ewa import EWA
from decisim.mechanisms.learners.q_learning import QLearning2020
from decisim.native import python_only

SHOWN = 15  # steps from the cut on
_FOLLOWED = 200  # Later profits are discounted to nothing.


def answer_to_cut(
    market: Any, strategies: NDArray[np.intp], last: tuple[int, int]
) -> dict[str, float]:
    """Means over the cycle that two firms' prices end in, and over which of them cuts.

    `strategies` has each firm's price by its own and its rival's last one. The cut is to the best
    reply for one step. Each path is compared with the one that the firms would have followed.
    """
    profits = np.array([market.profit(price, market.weights) for price in range(market.prices)])
    visited = [last]
    while len(visited) == len(set(visited)):
        first, second = visited[-1]
        visited.append((strategies[0, first, second], strategies[1, second, first]))
    cycle = np.array(visited[visited.index(visited[-1]) : -1]).T
    cutter = np.repeat([0, 1], cycle.shape[1])
    own, rival = np.hstack([cycle, cycle[::-1]])
    own, rival = np.stack([own, own]), np.stack([rival, rival])  # without the cut, and with it
    paths = np.zeros((_FOLLOWED, 2, *own.shape), dtype=int)
    for step in range(_FOLLOWED):
        own, rival = strategies[cutter, own, rival], strategies[1 - cutter, rival, own]
        if step == 0:
            own[1] = profits.argmax(axis=0)[rival[1]]
        paths[step] = own, rival
    earned = np.tensordot(
        market.discount ** np.arange(_FOLLOWED), profits[paths[:, 0], paths[:, 1]], 1
    )
    changes = (market.grid[paths[:SHOWN, :, 1]] - market.grid[paths[:SHOWN, :, 0]]).mean(axis=2)
    return {
        "gain_from_cut": float(np.mean(earned[1] / earned[0] - 1)),
        "cut_does_not_pay": float(np.mean(earned[1] <= earned[0])),
        **{f"cutter_{step}": float(each) for step, each in enumerate(changes[:, 0], 1)},
        **{f"rival_{step}": float(each) for step, each in enumerate(changes[:, 1], 1)},
    }


class _Probed:
    @python_only
    def measure(self: Any, model: Model) -> dict[str, float]:
        market: Any = model
        if not market.memory:
            return {}
        firms = self.agents[:2]
        strategies = np.array([self.preferences(firm).argmax(axis=1) for firm in firms])
        last = int(firms[0].action), int(firms[1].action)
        return answer_to_cut(market, strategies.reshape(2, market.prices, -1), last)


class Paper(_Probed, QLearning2020):
    always_legal = True


class Dyna(_Probed, DynaQ):
    pass


class Ants(_Probed, ACO):
    pass


class Attracted(_Probed, EWA):
    pass
