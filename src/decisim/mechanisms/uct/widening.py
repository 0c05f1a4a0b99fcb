"""The search over real actions and outcomes: double progressive widening (Couëtoux et al. 2011)."""

import math
from typing import Any

import numpy as np

from decisim.core.action_space import RealActions
from decisim.core.chance import Chance, scramble
from decisim.core.model import Model
from decisim.core.outcome import Fate
from decisim.mechanisms.uct.imagination import Imagination
from decisim.mechanisms.uct.outcomes import add_term
from decisim.mechanisms.uct.scenarios import Scenarios
from decisim.mechanisms.uct.tree import NEW, ROOT, Children, visit_tables
from decisim.native import Compiled, outlined, records, unchecked

_RESOLUTION = 2  # the most further actions for each standard error that the gains span
_NONE, _OUTCOME_SALT = -1, -2
_DEEPEST = 16  # levels of the tree; the rest is a rollout
_FIRST_LISTED, _NEARBY_TRIES = 4, 10
_OUTCOME, _ROLLOUT, _ACTION = range(3)  # what a node's luck is used for


class WideningTree(Compiled):
    """After N visits a node has up to 2 N^α actions; after n, an action has 2 n^((1+α)/2) outcomes.

    Nearby actions differ by far less than luck does. So the n-th visits of all a node's actions
    have the same luck, and an action is judged by its mean `gain` over the others' n-th returns.
    That also keeps a much-visited action from looking better only for its deeper tree.
    """

    def __init__(
        self, width: int, horizon: int, model: Model, widening: float, limits_outcomes: bool
    ) -> None:
        self.actions, self.options = RealActions(model.actions), model.options
        self.is_real, self.luck = model.real_actions, Chance()
        self.scenarios, self.limits_outcomes = Scenarios(), limits_outcomes
        visits, depth = np.arange(1, width + 2), min(horizon, _DEEPEST)
        self.most_actions = np.ceil(2 * visits**widening).astype(np.int64)
        self.most_outcomes = np.ceil(2 * visits ** ((1 + widening) / 2 if limits_outcomes else 1.0))
        self.most_at_root = int(self.most_actions[-1]) if self.is_real else model.action_count
        whole = dict.fromkeys(("visits", "choices", "first_edge", "first_return", "pairs"), int)
        real = dict.fromkeys(("lowest", "highest", "squares"), float)
        self.nodes = records(width + 1, luck=np.uint64, **whole, **real)
        # `last_return` is that of its last visit, in its node's list.
        whole = dict.fromkeys(("visits", "outcomes", "next", "last_return"), int)
        self.edges = records(width + 1, action=float, mean=float, gain=float, **whole)
        self.returns = records(width * depth, value=float, next=int)
        self.path = records(depth, node=int, edge=int, reward=float)
        self.children, self.by_visits = Children(width + 1), visit_tables(width)
        self.size = self.edge_count = self.return_count = 0

    @outlined
    def search(
        self, simulator: Imagination, width: int, horizon: int, exploration: float, chance: Chance
    ) -> float:
        """Run `width` simulations from the simulator's root, and return the best action."""
        self.children.clear()
        self.size = self.edge_count = self.return_count = 0
        self._add_node(np.uint64(chance.integer(0, 2**62)))
        for _ in range(width):
            simulator.restart()
            depth, rest = self._descend(simulator, horizon, exploration)
            self._back_up(depth, rest, simulator.discount)
        return float(self.edges[self._leader(ROOT, -self._noise(ROOT))].action)

    @unchecked
    def _add_node(self, luck: np.uint64) -> None:
        node = self.nodes[np.uint64(self.size)]
        node.luck, node.visits, node.choices, node.pairs = luck, 0, 0, 0
        node.first_edge = node.first_return = _NONE
        node.lowest = node.highest = node.squares = 0.0
        self.size += 1

    def _draws(self, node: Any, number: int, purpose: int) -> Chance:
        self.luck.counter = scramble(add_term(node.luck, number + 1, purpose))
        return self.luck

    @unchecked
    def _descend(
        self, simulator: Imagination, horizon: int, exploration: float
    ) -> tuple[int, float]:
        """Fill `path`. Returns its length, and the value of the rollout beyond it."""
        index, depth = ROOT, 0
        while True:
            node, place = self.nodes[np.uint64(index)], self._select(index, simulator, exploration)
            edge = self.edges[np.uint64(place)]
            is_fresh = edge.outcomes < self.most_outcomes[np.uint64(edge.visits)]
            outcome = edge.outcomes if is_fresh else edge.visits % edge.outcomes
            edge.outcomes += is_fresh
            luck = self._draws(node, outcome, _OUTCOME).counter
            stream = self.luck.counter = self.scenarios.counter(node.luck, outcome)
            reward, fate = simulator._advance_by(edge.action, self.luck)
            # Equal outcomes of real draws stay apart, so that all actions' trees grow alike.
            is_apart = self.limits_outcomes and self.luck.counter != stream
            key = add_term(simulator.key, outcome * is_apart, _OUTCOME_SALT)
            if fate == Fate.ILLEGAL:
                break
            step = self.path[np.uint64(depth)]
            step.node, step.edge, step.reward = index, place, reward
            depth += 1
            if fate == Fate.FINISHED or depth == horizon:
                return depth, 0.0
            if depth == len(self.path):
                break
            if (index := self.children.find(place, key, self.size)) == NEW:
                self._add_node(luck)
                break
        return depth, simulator.roll_out(horizon - depth, self._draws(node, edge.visits, _ROLLOUT))

    @unchecked
    def _select(self, index: int, simulator: Imagination, exploration: float) -> int:
        node = self.nodes[np.uint64(index)]
        most = self.most_actions[np.uint64(node.visits)] if self.is_real else len(self.options)
        widens = node.choices < most and (
            self._is_resolved(node) if self.is_real else node.choices == node.visits
        )
        action = self._new_action(index, simulator) if widens else math.nan
        if not math.isnan(action):
            edge = self.edges[np.uint64(self.edge_count)]
            edge.action, edge.next, edge.last_return = action, node.first_edge, _NONE
            edge.visits, edge.outcomes, edge.mean, edge.gain = 0, 0, 0.0, 0.0
            node.first_edge, node.choices = self.edge_count, node.choices + 1
            self.edge_count += 1
            return int(node.first_edge)
        # With no differences yet, any positive scale goes round the actions.
        scale = exploration * (node.highest - node.lowest) if node.highest > node.lowest else 1.0
        return self._leader(index, scale * self.by_visits[np.uint64(node.visits)].urgency)

    @unchecked
    def _is_resolved(self, node: Any) -> bool:
        """Whether it tells its actions apart so well that one more pays better than more visits."""
        if node.choices <= _FIRST_LISTED:
            return True
        if node.pairs < node.choices:
            return False
        lowest, highest, place = math.inf, -math.inf, node.first_edge
        while place != _NONE:
            edge = self.edges[np.uint64(place)]
            lowest, highest, place = min(lowest, edge.gain), max(highest, edge.gain), edge.next
        variance = node.squares / node.pairs * node.choices / node.visits  # of a usual gain
        return bool(
            (node.choices - _FIRST_LISTED) ** 2 * variance
            <= (_RESOLUTION * (highest - lowest)) ** 2
        )

    @unchecked
    def _leader(self, index: int, scale: float) -> int:
        """The edge with the highest gain + `scale` / √visits."""
        place = best = self.nodes[np.uint64(index)].first_edge
        highest = -math.inf
        while place != _NONE:
            edge = self.edges[np.uint64(place)]
            bound = edge.gain + scale * self.by_visits[np.uint64(edge.visits)].radius
            best, highest = place if bound > highest else best, max(highest, bound)
            place = edge.next
        return int(best)

    @unchecked
    def _noise(self, index: int) -> float:
        """The standard deviation of one visit's gain."""
        node = self.nodes[np.uint64(index)]
        return math.sqrt(node.squares / max(node.pairs, 1))

    @outlined
    @unchecked
    def _new_action(self, index: int, simulator: Imagination) -> float:
        """By turns a listed action that is new, and one near the best. NaN if it finds none."""
        node = self.nodes[np.uint64(index)]
        chance = self._draws(node, node.visits, _ACTION)
        if not self.is_real or node.choices < _FIRST_LISTED or node.choices % 2 == 0:
            count = simulator.list_legal()
            first = chance.integer(0, count - 1)
            for number in range(first, first + count):
                action = float(self.options[simulator.legal[number % count]])
                if self._is_new(index, action):
                    return action
        if not self.is_real:
            return math.nan
        best = self.edges[self._leader(index, -self._noise(index))].action
        # Mostly as near as its nearest neighbour, but a ridge or a limit needs longer steps too.
        gap = min(self._gap(index, best), 0.5)
        radius = gap * (0.5 / gap) ** chance.uniform() ** 2
        for _ in range(_NEARBY_TRIES):
            action = best
            for axis in range(len(self.actions.axes)):
                width = self.actions.axes[axis].high - self.actions.axes[axis].low
                value = self.actions.component(best, axis) + width * radius * chance.uniform(
                    -1.5, 1.5
                )
                action = self.actions.moved(action, axis, value)
            if self._is_new(index, action) and simulator._allows(action):
                return action
            radius *= 0.8
        return math.nan

    @unchecked
    def _is_new(self, index: int, action: float) -> bool:
        place = self.nodes[np.uint64(index)].first_edge
        while place != _NONE and self.edges[np.uint64(place)].action != action:
            place = self.edges[np.uint64(place)].next
        return bool(place == _NONE)

    @unchecked
    def _gap(self, index: int, action: float) -> float:
        """How far the nearest other action that has been tried is, as a share of the range."""
        place, least = self.nodes[np.uint64(index)].first_edge, math.inf
        while place != _NONE:
            other, place = self.edges[np.uint64(place)].action, self.edges[np.uint64(place)].next
            if other != action:
                gap = 0.0
                for axis, each in enumerate(self.actions.axes):
                    apart = self.actions.component(other, axis) - self.actions.component(
                        action, axis
                    )
                    gap = max(gap, abs(apart) / (each.high - each.low))
                least = min(least, gap)
        return least

    @unchecked
    def _back_up(self, depth: int, value: float, discount: float) -> None:
        for level in range(depth - 1, -1, -1):
            step = self.path[np.uint64(level)]
            node, edge = self.nodes[np.uint64(step.node)], self.edges[np.uint64(step.edge)]
            value = step.reward + discount * value
            node.visits, edge.visits = node.visits + 1, edge.visits + 1
            edge.mean += (value - edge.mean) * self.by_visits[np.uint64(edge.visits)].share
            last = edge.last_return
            place = node.first_return if last == _NONE else self.returns[np.uint64(last)].next
            if place == _NONE:  # It is the first to have this luck, and sets the mark for the rest.
                place, self.return_count = self.return_count, self.return_count + 1
                mark = self.returns[np.uint64(place)]
                mark.value, mark.next = value - edge.gain, _NONE
                if last == _NONE:
                    node.first_return = place
                else:
                    self.returns[np.uint64(last)].next = place
            else:
                self._compare(node, edge, value - self.returns[np.uint64(place)].value)
            edge.last_return = place

    @unchecked
    def _compare(self, node: Any, edge: Any, gain: float) -> None:
        surprise = gain - edge.gain
        edge.gain += surprise * self.by_visits[np.uint64(edge.visits)].share
        node.lowest, node.highest = min(node.lowest, gain), max(node.highest, gain)
        if edge.visits > 1:
            node.squares, node.pairs = node.squares + surprise * (gain - edge.gain), node.pairs + 1

    def tried_at_root(self) -> int:
        return int(self.nodes[ROOT].choices)

    def report(self, place: int, row: Any) -> None:
        """An action's value is the best one's mean return, less what it loses against that."""
        edge = self.edges[self.nodes[ROOT].first_edge]
        for _ in range(place):
            edge = self.edges[edge.next]
        best = self.edges[self._leader(ROOT, -self._noise(ROOT))]
        row.action, row.visits, row.value = (
            edge.action,
            edge.visits,
            best.mean + edge.gain - best.gain,
        )
