"""One step of Bellman's equation, over all states."""

import numpy as np

from decisim.exact.tables import Floats, Indices, Tables
from decisim.native import kernel, unchecked

# An action takes over only if it is better by this share, so that rounding cannot cause cycles.
_CLEARLY_BETTER = 2e-14
NEIGHBOURS = 16


def continuation_values(tables: Tables, values: Floats) -> Floats:
    """β · Σ P(s′ | row) · v(s′), for each row."""
    found = np.empty(tables.rows)
    ahead = tables.discount * np.append(values, 0.0)
    _expect(tables.first_entry, tables.successor, tables.probability, ahead, found)
    return found


def pair_values(tables: Tables, values: Floats) -> Floats:
    return tables.pair_reward + continuation_values(tables, values)[tables.pair_row]


def bellman_operator(
    tables: Tables, values: Floats, chosen: Indices, nearby: bool = False, swept: bool = False
) -> Floats:
    """(Tv)(s) = max over a of r(s, a) + β · Σ P(s′ | s, a) · v(s′). `chosen` gets the best pairs.

    With `nearby`, it only climbs through neighbouring actions, which is quick but proves nothing.
    Values from a linear solve all share the rounding of the largest. `swept` ones do not.
    """
    best = np.empty(tables.states)
    noise = 0.0 if swept else np.finfo(float).eps * np.abs(values).max()
    pairs = tables.first_pair, tables.pair_reward, tables.pair_row
    reach = NEIGHBOURS if nearby else tables.actions
    _maximise(*pairs, continuation_values(tables, values), noise, reach, chosen, best)
    return best


@kernel
@unchecked
def _expect(
    first_entry: Indices, successor: Indices, probability: Floats, values: Floats, found: Floats
) -> None:
    for row in range(len(found)):
        total = 0.0
        for entry in range(np.uint64(first_entry[row]), np.uint64(first_entry[row + 1])):
            total += probability[entry] * values[successor[entry]]
        found[row] = total


@kernel
@unchecked
def _maximise(
    first_pair: Indices,
    reward: Floats,
    row: Indices,
    continuation: Floats,
    noise: float,
    reach: int,
    chosen: Indices,
    best: Floats,
) -> None:
    for state in range(len(best)):
        winner = chosen[state]
        highest = held = reward[winner] + continuation[row[winner]]
        margin = noise + _CLEARLY_BETTER * (abs(reward[winner]) + abs(continuation[row[winner]]))
        low, high = winner, winner  # The pairs from `low` up to `high` have been seen.
        while True:
            if high < min(winner + reach, first_pair[state + 1]):
                first, last = high, min(winner + reach, first_pair[state + 1])
                high = last
            elif low > max(winner - reach, first_pair[state]):
                first, last = max(winner - reach, first_pair[state]), low
                low = first
            else:
                break
            for pair in range(np.uint64(first), np.uint64(last)):
                value = reward[pair] + continuation[row[pair]]
                if value > highest:
                    highest, winner = value, np.int64(pair)
        best[state] = highest
        if highest > held + margin:
            chosen[state] = winner
