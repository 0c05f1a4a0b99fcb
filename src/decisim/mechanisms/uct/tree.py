"""The UCT search (Kocsis and Szepesvári 2006) over a tree held in flat arrays."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.chance import Chance
from decisim.core.outcome import Fate
from decisim.mechanisms.uct.imagination import Imagination
from decisim.mechanisms.uct.outcomes import add_term
from decisim.native import Compiled, outlined, records, scale_down, unchecked

ROOT = 0
NEW = -1
_LAST_SEARCH = 2**31 - 1
_SLOTS_PER_NODE = 3  # A sparse table of children seldom needs a second look.
_EDGE_SALT = -1  # States' words use the salts from 0 up.


@lru_cache(maxsize=8)
def visit_tables(width: int) -> NDArray[Any]:
    """What depends on a visit count alone, so that the search takes no logarithm or quotient."""
    table = records(width + 2, urgency=float, radius=float, share=float)
    visits = np.maximum(np.arange(width + 2), 1)
    table["urgency"], table["radius"] = np.sqrt(2 * np.log(visits)), 1 / np.sqrt(visits)
    table["share"] = 1 / visits
    table.flags.writeable = False
    return table


class Children(Compiled):
    """Finds a node by its edge and the key of its state. A slot from an earlier search is empty."""

    def __init__(self, nodes: int) -> None:
        self.slots = records(_SLOTS_PER_NODE * nodes, key=np.uint64, node=np.int32, search=np.int32)
        self.searches = 0

    def clear(self) -> None:
        if self.searches == _LAST_SEARCH:
            self.searches = 0
            for slot in self.slots:
                slot.search = 0
        self.searches += 1

    @unchecked
    def find(self, edge: int, state_key: np.uint64, next_node: int) -> int:
        """The node under this key; or `NEW`, having put `next_node` there."""
        key = add_term(state_key, edge, _EDGE_SALT)
        index = scale_down(key, len(self.slots))
        while self.slots[np.uint64(index)].search == self.searches:
            if self.slots[np.uint64(index)].key == key:
                return int(self.slots[np.uint64(index)].node)
            index = index + 1 if index + 1 < len(self.slots) else 0
        slot = self.slots[np.uint64(index)]
        slot.key, slot.node, slot.search = key, next_node, self.searches
        return NEW


class Tree(Compiled):
    """Tries each action once, and then the one with the highest mean + scale · √(2 ln N / n).

    The scale is `exploration` times the range of the returns through the node, or just
    `exploration` if the tree is not `adaptive`.
    """

    def __init__(self, width: int, horizon: int, options: NDArray[np.float64]) -> None:
        self.options, actions = options, len(options)
        self.adaptive = True
        self.shuffles = True  # Untried actions go in a random order, as against the model's.
        self.passes_means = False  # A node passes up its action's mean, as against the sample.
        self.size = 0
        nodes = width + 1
        self.nodes = records(
            nodes, choices=np.int32, visits=np.int32, favourite=int, lowest=float, highest=float
        )
        self.edges = records(  # (node, place among its choices)
            (nodes, actions), mean=float, radius=float, visits=np.int32, action=np.int32
        )
        self.children, self.most_at_root = Children(nodes), actions
        self.path = records(horizon, node=int, place=int, reward=float)
        self.by_visits = visit_tables(width)

    @outlined
    @unchecked
    def search(
        self, simulator: Imagination, width: int, horizon: int, exploration: float, chance: Chance
    ) -> float:
        """Run `width` simulations from the simulator's root, and return the best action."""
        self.children.clear()
        self.size = 0
        self._add_node()
        for _ in range(width):
            simulator.restart()
            depth, rest = self._descend(simulator, horizon, chance)
            self._back_up(depth, rest, simulator.discount, exploration)
        return float(self.options[self._best_action()])

    @unchecked
    def _descend(self, simulator: Imagination, horizon: int, chance: Chance) -> tuple[int, float]:
        """Fill `path`. Returns its length, and the value of the rollout beyond it."""
        node, depth = ROOT, 0
        while node != NEW:
            place = self._select(node, simulator, chance)
            reward, fate = simulator.advance(self._edge(node, place).action, chance)
            if fate == Fate.ILLEGAL:
                break
            step = self.path[np.uint64(depth)]
            step.node, step.place, step.reward = node, place, reward
            depth += 1
            if fate == Fate.FINISHED or depth == horizon:
                return depth, 0.0
            node = self.children.find(node * self.edges.shape[1] + place, simulator.key, self.size)
            if node == NEW:
                self._add_node()
        return depth, simulator.roll_out(horizon - depth, chance)

    @unchecked
    def _edge(self, node: int, place: int) -> Any:
        return self.edges[np.uint64(node), np.uint64(place)]

    @unchecked
    def _add_node(self) -> int:
        node = self.nodes[np.uint64(self.size)]
        node.choices, node.visits, node.lowest, node.highest = 0, 0, math.inf, -math.inf
        self.size += 1
        return self.size - 1

    @unchecked
    def _select(self, index: int, simulator: Imagination, chance: Chance) -> int:
        node = self.nodes[np.uint64(index)]
        if node.choices == 0:  # Most nodes are never left, so their actions are listed late.
            node.choices = simulator.list_legal()
            for place in range(node.choices):
                self._edge(index, place).action = simulator.legal[np.uint64(place)]
        if node.visits >= node.choices:
            return int(node.favourite)
        edge = self._edge(index, node.visits)
        if self.shuffles:
            other = self._edge(index, chance.integer(node.visits, node.choices - 1))
            edge.action, other.action = other.action, edge.action
        edge.mean, edge.visits = 0.0, 0
        return int(node.visits)

    @unchecked
    def _back_up(self, depth: int, value: float, discount: float, exploration: float) -> None:
        for level in range(depth - 1, -1, -1):
            step = self.path[np.uint64(level)]
            node, edge = self.nodes[np.uint64(step.node)], self._edge(step.node, step.place)
            value = step.reward + discount * value
            edge.visits += 1
            visits = self.by_visits[np.uint64(edge.visits)]
            edge.mean += (value - edge.mean) * visits.share
            edge.radius = visits.radius
            node.visits += 1
            node.lowest, node.highest = min(node.lowest, value), max(node.highest, value)
            # Chosen here and not on the way down, where each step would have to wait for it.
            if node.visits >= node.choices:
                node.favourite = self._highest_bound(step.node, exploration)
            if self.passes_means:
                value = edge.mean

    @unchecked
    def _highest_bound(self, index: int, exploration: float) -> int:
        node = self.nodes[np.uint64(index)]
        scale = exploration * self.by_visits[np.uint64(node.visits)].urgency
        if self.adaptive:
            if node.highest == node.lowest:  # Nothing tells the actions apart: go round them.
                return int(node.visits % node.choices)
            scale *= node.highest - node.lowest
        best, highest = 0, -math.inf
        for place in range(node.choices):
            edge = self._edge(index, place)
            bound = edge.mean + scale * edge.radius
            best = place if bound > highest else best
            highest = max(highest, bound)
        return best

    @unchecked
    def tried_at_root(self) -> int:
        return int(min(self.nodes[ROOT].visits, self.nodes[ROOT].choices))

    def report(self, place: int, row: Any) -> None:
        edge = self.edges[ROOT, place]
        row.action, row.visits, row.value = self.options[edge.action], edge.visits, edge.mean

    @unchecked
    def _best_action(self) -> int:
        best = 0
        for place in range(self.tried_at_root()):
            if self.edges[ROOT, place].mean > self.edges[ROOT, best].mean:
                best = place
        return int(self.edges[ROOT, best].action)
