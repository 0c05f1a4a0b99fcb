"""Games and imagined agents, against a loop written by hand and against real steps."""

import numba
import numpy as np


@numba.njit(cache=False)
def pricing_by_hand(profits, first_values, steps, decay, seed):
    """Two Q-learners who keep each row's best price, and look again only when its value falls."""
    np.random.seed(seed)
    prices = len(profits)
    values = np.empty((2, prices * prices, prices))
    values[:] = first_values
    best = np.full((2, prices * prices), first_values.argmax())
    chosen, state, exploration, total = np.zeros(2, np.int64), 0, 1.0, 0.0
    fade = np.exp(-decay)
    for step in range(steps):
        for firm in range(2):
            explores = np.random.random() < exploration
            chosen[firm] = np.random.randint(prices) if explores else best[firm, state]
        after = chosen[0] * prices + chosen[1]
        for firm in range(2):
            own, row = chosen[firm], values[firm, state]
            profit, old = profits[own, chosen[1 - firm]], row[own]
            target = profit + 0.95 * values[firm, after, best[firm, after]]
            row[own] += 0.15 * (target - old)
            if row[own] < old if own == best[firm, state] else row[own] >= row[best[firm, state]]:
                best[firm, state] = row.argmax()
            total += profit * (step >= steps - steps // 5)
        state, exploration = after, exploration * fade
    return total / (2 * (steps // 5))
