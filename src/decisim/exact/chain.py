"""`Chain`: the Markov chain that a policy makes of a model, with its value and its long run."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from decisim.errors import InputError
from decisim.exact.linear import FixedPoints, factored
from decisim.exact.tables import Floats, Indices, Tables

# Up to here full matrices beat sparse ones. BLAS gives larger ones to threads, which stall when all
# cores are busy.
_DENSE_STATES, _DENSE_CELLS = 64, 65_536
_SUM_TOLERANCE = 1e-9
# The long run is the limit of a chain that restarts with this vanishing probability.
_RESTART, _RESTART_ROUNDS = 1e-9, 3
_QUICK_TO_FACTOR, _MIXING_ROUNDS, _MIXING_STEPS, _MIXED = 3000, 100, 40, 1e-14


class Chain:
    """States lead to rows with the odds in `choice`, and rows to states with those in `moves`."""

    def __init__(self, tables: Tables, states: Indices, pairs: Any, weights: Floats) -> None:
        """In `states[i]`, the policy takes the pair `pairs[i]` with probability `weights[i]`.

        `states` is sorted.
        """
        count, rows = tables.states, tables.pair_row[pairs]
        self.tables = tables
        self.reward: Floats = np.asarray(
            np.bincount(states, weights * tables.pair_reward[pairs], count), float
        )
        self.dense = count <= _DENSE_STATES and count * tables.rows <= _DENSE_CELLS
        self.choice: Any  # (states, rows)
        self.moves: Any  # (rows, states + 1)
        if self.dense:
            cells = np.bincount(states * tables.rows + rows, weights, count * tables.rows)
            self.choice, self.moves = cells.reshape(count, -1), tables.dense_moves
        else:
            from scipy.sparse import csr_array

            taken = weights > 0
            places, self.moves = rows[taken].astype(np.int64), tables.moves
            if tables.rows > 2 * count:  # Most rows are of no use to one policy.
                used, places = np.unique(places, return_inverse=True)
                self.moves = tables.moves[used]
            firsts = np.searchsorted(states[taken], np.arange(count + 1))
            self.choice = csr_array((weights[taken], places, firsts), (count, self.moves.shape[0]))

    @classmethod
    def of_pairs(cls, tables: Tables, pairs: Indices) -> Self:
        """The chain in which each state takes one pair."""
        return cls(tables, np.arange(tables.states), pairs, np.ones(tables.states))

    @classmethod
    def of_weights(cls, tables: Tables, weights: Floats) -> Self:
        """The chain with a probability for every pair."""
        return cls(tables, tables.pair_state, slice(None), weights)

    def values(self, solver: FixedPoints | None = None) -> Floats:
        """The expected sum of discounted rewards from each state."""
        tables = self.tables
        if tables.horizon is not None:
            return self.total(self.reward, tables.discount, tables.horizon)
        if tables.discount == 1:
            return self._undiscounted_values()
        return self.endless_total(self.reward, tables.discount, solver)

    def total(self, gains: Floats, discount: float, steps: int) -> Floats:
        """The expected sum of `gains`, one for each state, over so many steps."""
        count = len(gains)
        if self.dense:
            step = np.zeros((count + 1, count + 1))
            step[:count] = discount * (self.choice @ self.moves)
            step[:count, count], step[count, count] = gains, 1.0
            return np.linalg.matrix_power(step, steps)[:count, count]
        totals = np.zeros(count + 1)
        for _ in range(steps):
            totals[:count] = gains + discount * (self.choice @ (self.moves @ totals))
        return totals[:count]

    def endless_total(
        self,
        gains: Floats,
        discount: float,
        solver: FixedPoints | None = None,
        guess: Floats | None = None,
    ) -> Floats:
        """As `total`, with no last step. It solves for rows or for states, whichever are fewer."""
        solver, continuation = solver or FixedPoints(), discount * self.moves[:, :-1]
        if continuation.shape[0] < len(gains):
            guess = None if guess is None else continuation @ guess
            by_row = solver.solve(continuation @ self.choice, continuation @ gains, guess)
            return np.asarray(gains + self.choice @ by_row)
        return solver.solve(self.choice @ continuation, gains, guess)

    def always_ends(self) -> bool:
        return bool(reaching(self._graph(), [self.tables.states])[: self.tables.states].all())

    def _undiscounted_values(self) -> Floats:
        """A policy that may go on losing for ever is worth −∞. The solver refuses endless gains."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        graph, count = self._graph(), self.tables.states
        _, group = connected_components(graph, connection="strong")
        source, target = graph.nonzero()
        open_groups = group[source[group[source] != group[target]]]
        trapped = ~np.isin(group[:count], open_groups)
        doomed = reaching(graph, np.flatnonzero(trapped & (self.reward != 0)))[:count]
        free = np.flatnonzero(~trapped & ~doomed)
        values = np.where(doomed, -np.inf, 0.0)
        if len(free):
            step = csr_array(self.choice[free] @ self.moves[:, free])
            values[free] = FixedPoints().solve(step, self.reward[free])
        return values

    def _graph(self, restart: bool = False) -> Any:
        """The odds between nodes, which are the states, then the end, and then the rows."""
        from scipy.sparse import coo_array, csr_array

        count, choice, moves = self.tables.states, coo_array(self.choice), coo_array(self.moves)
        starts = np.flatnonzero(self.tables.start * restart)
        source = np.concatenate([choice.row, moves.row + count + 1, np.full(len(starts), count)])
        target = np.concatenate([choice.col + count + 1, moves.col, starts])
        odds = np.concatenate([choice.data, moves.data, self.tables.start[starts]])
        return csr_array((odds, (source, target)), (count + 1 + moves.shape[0],) * 2)

    def stationary(self) -> Floats:
        """The long-run share of steps in each state, from the start. An ending starts anew."""
        graph, count = self._graph(restart=True), self.tables.states
        nodes = np.flatnonzero(reaching(graph.T, [count]))
        shares = np.zeros(graph.shape[0])
        shares[nodes] = _long_run(graph[nodes][:, nodes].T, (nodes == count).astype(float))
        return np.asarray(shares[:count] / shares[:count].sum())


def _long_run(flow: Any, mass: Any) -> Floats:
    """Where `mass` ends up on average. As in `FixedPoints`, a large chain is iterated first."""
    mass = (mass + flow @ mass) / 2  # Both on states and on rows, between which it alternates.
    for _ in range(_MIXING_ROUNDS if len(mass) > _QUICK_TO_FACTOR else 0):
        for _ in range(_MIXING_STEPS):
            mass = flow @ mass
        ahead = flow @ mass
        if np.abs(ahead - mass).sum() <= _MIXED:
            return np.asarray(mass)
        mass = (mass + ahead) / 2
    system = factored((1 - _RESTART) * flow)
    for _ in range(_RESTART_ROUNDS):
        mass = _RESTART * system.solve(mass)
    return np.asarray(np.maximum(mass, 0))


def reaching(graph: Any, targets: ArrayLike) -> NDArray[np.bool_]:
    """Which nodes have a path to one of `targets`."""
    from scipy.sparse.csgraph import dijkstra

    if np.size(targets) == 0:
        return np.zeros(graph.shape[0], dtype=bool)
    wanted: Any = targets
    return np.isfinite(dijkstra(graph.T, indices=wanted, unweighted=True, min_only=True))


def pair_weights(tables: Tables, policy: ArrayLike) -> Floats:
    """The probability of each pair, from probabilities (states, actions) or one action a state."""
    given = np.asarray(policy)
    if given.shape == (tables.states,):
        weights = (given[tables.pair_state] == tables.pair_action).astype(float)
    elif given.shape == (tables.states, tables.actions):
        weights = given.astype(float, copy=False).take(tables.pair_cell)
    else:
        raise InputError(
            f"A policy for {tables.name} needs the shape ({tables.states}, {tables.actions}), or "
            f"one action number for each state, but this one has the shape {given.shape}."
        )
    errors = np.abs(np.add.reduceat(weights, tables.first_pair[:-1]) - 1)
    if not (errors.max() <= _SUM_TOLERANCE and weights.min() >= 0):
        state = int(
            np.argmax(errors) if weights.min() >= 0 else tables.pair_state[weights.argmin()]
        )
        raise InputError(
            f"In state number {state} of {tables.name}, the policy's probabilities of the legal "
            "actions must be 0 or more and sum to 1."
        )
    return np.asarray(weights)
