"""Approximates on a coarse grid and then on the model's own, and estimates what error is left."""

import dataclasses
from typing import NamedTuple

import numpy as np

from decisim.core.action_space import intervals_of
from decisim.core.model import Model
from decisim.exact.approximation import Accuracy, Approximation, approximate_on
from decisim.exact.chain import Chain
from decisim.exact.lattice import Floats, Lattice
from decisim.exact.linear import FixedPoints
from decisim.exact.optimum import TOLERANCE, optimise
from decisim.exact.sweeps import KEEP, SEARCH, Sweeps
from decisim.exact.tables import MAX_OUTCOMES, grid_points, refusal, tabulate, twin_of

NODES = 3, 5, 7, 11, 21, 41, 81, 161, 321  # for each continuous draw
_USUAL_NODES, _FOR_JUMPS = 7, 41
# In outcomes: the most for one search of the whole grid, and what more nodes or a check may take.
MAX_SWEEP, _QUICK_SWEEP, _AFFORDABLE = 400_000_000, 10_000_000, 20_000_000
_CHECKED_POINTS = 48
_CLIMBING = 14  # about how many values a climb tries for each component
_MOVES_THE_ANSWER = 1e-3  # of the scale of the values
_GOOD_ENOUGH, _TOO_ROUGH = 1e-5, 0.03  # likewise, for quadrature


class _Cost(NamedTuple):
    """What a step's outcomes come to on the whole grid."""

    listing: float  # with one action at each point, and one node
    actions: float  # how many a search tries at each
    draws: int

    def of_check(self, nodes: int) -> float:
        return self.listing * float(nodes) ** self.draws

    def of_search(self, nodes: int) -> float:
        return self.of_check(nodes) * self.actions


def approximate(model: Model, patient: bool = True) -> Approximation:
    """The optimum of a built model, with its `accuracy`. Raises if the range is too narrow.

    Unless `patient`, it refuses a model that takes more than seconds.
    """
    cost, twin = _cost(model), twin_of(model)
    affordable = [n for n in NODES if cost.of_search(n) <= _AFFORDABLE] or [NODES[0]]
    nodes = min(_USUAL_NODES, affordable[-1])
    if (work := cost.of_search(nodes)) > (MAX_SWEEP if patient else _QUICK_SWEEP):
        raise refusal(
            model.name,
            f"one search of its grid has about {work:.1e} outcomes, and the limit is "
            f"{MAX_SWEEP:,}. Use fewer `points`, actions or draws.",
        )
    while True:
        found, sweeps, rough = _refined(model, twin, nodes)
        errors = _Errors(model, found, sweeps, rough, cost)
        better = [n for n in affordable if n > nodes] if errors.needs_more_nodes(nodes) else []
        if not better:
            return dataclasses.replace(found, accuracy=errors.accuracy())
        nodes = next((n for n in better if not errors.needs_more_nodes(n)), better[-1])


def roughly(model: Model, near: Approximation | None) -> Approximation:
    """With no estimate of its error, for a search over prices. `near` only saves time."""
    twin, points = twin_of(model), grid_points(model)
    if near and near.points == points and model.discount < 1:
        sweeps = Sweeps(twin, Lattice(model, points), near.nodes)
        return approximate_on(sweeps, near.values, near.planned_actions[0])
    cost = _cost(model)
    nodes = max((n for n in NODES[:3] if cost.of_search(n) <= _AFFORDABLE), default=NODES[0])
    return _refined(model, twin, nodes)[0]


def _cost(model: Model) -> _Cost:
    points = grid_points(model)
    sample = tabulate(model, grid=Lattice(model, dict.fromkeys(points, 3)), nodes=1)
    size = sample.states * np.prod([count / 3 for count in points.values()])
    climbing = _CLIMBING ** len(intervals_of(model.actions)) if model.real_actions else 0
    listing = size * sample.outcomes / sample.pairs * (model.horizon or 1)
    return _Cost(float(listing), model.action_count + climbing, sample.real_draws)


def _refined(model: Model, twin: Model, nodes: int) -> tuple[Approximation, Sweeps, Floats]:
    """Each grid starts from the answer before it, the first from tables of the listed actions.

    Also returns the coarse grid's values at the points of the fine one.
    """
    points = grid_points(model)
    grid = Lattice(model, {name: (count + 1) // 2 for name, count in points.items()})
    tables = tabulate(model, MAX_OUTCOMES, grid, nodes)
    guess = np.zeros(grid.size) if model.horizon else optimise(tables).values
    sweeps = Sweeps(twin, grid, nodes)
    found = coarse = approximate_on(sweeps, guess)
    guess = coarse.values
    if points:
        finer = Sweeps(twin, Lattice(model, points), nodes)
        guess, sweeps = sweeps.values_at(finer._states), finer
        found = approximate_on(sweeps, guess)
    return dataclasses.replace(found, coarse=coarse), sweeps, guess


class _Errors:
    """Each error of one step is summed, with discounting, along the optimal policy."""

    def __init__(
        self, model: Model, found: Approximation, sweeps: Sweeps, rough: Floats, cost: _Cost
    ) -> None:
        self._model, self._found, self._sweeps = model, found, sweeps
        self._chains = [sweeps.chain(actions) for actions in found.planned_actions]
        self._start, self._solver = self._chains[0].tables.start, FixedPoints()
        self._visits = _visits(self._chains)
        self._steps = self._backups(KEEP)
        rewards = float((self._visits * np.abs(self._steps["reward"])).sum())
        spread = float(np.ptp(found.values))
        self._size = max(rewards, abs(found.value))
        self._scale = min(rewards, spread) or spread or rewards
        self._of_grid = self._grid_errors(np.abs(rough - found.values))
        # The quadrature is checked at a sample of the points, drawn in proportion to their visits.
        ranks = (np.arange(_CHECKED_POINTS) + 0.5) / _CHECKED_POINTS
        totals = np.cumsum(self._visits, axis=1)
        self._sample = [np.searchsorted(line, ranks * line[-1]) for line in totals]
        share = _CHECKED_POINTS / len(self._start)
        checks = sum(share * cost.of_check(n) <= _AFFORDABLE / 10 for n in NODES)
        self._finest = NODES[min(max(checks - 1, NODES.index(found.nodes) + 1), len(NODES) - 1)]
        self._has_draws = cost.draws > 0
        self._by_nodes: dict[int, Floats] = {}

    def _backups(self, effort: int, nodes: int = 0, is_flipped: bool = False) -> np.ndarray:
        """By step and point; with `nodes`, only for the sample.

        `is_flipped` treats states outside the range in the other way.
        """
        found, sweeps, lines = self._found, self._sweeps, []
        for step, actions in enumerate(found.planned_actions):
            sweeps.use(found.following(self._model, step), found.is_smooth)
            sweeps.lookahead.extrapolates = found.is_smooth != is_flipped
            rows = self._sample[step] if nodes else slice(None)
            lines.append(sweeps.sweep(actions[rows], effort, nodes, sweeps._states[rows]))
        return np.array(lines)

    def _summed(self, errors: Floats) -> Floats:
        """From each point at the first step, given an error for each step and point."""
        discount = self._model.discount
        if not self._model.horizon:
            return self._chains[0].endless_total(errors[0], discount, self._solver)
        totals = np.zeros(len(self._start))
        for chain, each in zip(self._chains[::-1], errors[::-1], strict=True):
            totals = each + discount * (chain.choice @ (chain.moves @ np.append(totals, 0)))
        return totals

    def _grid_errors(self, changes: Floats) -> tuple[float, Floats]:
        """Twice what refining changed, which suffices even if halving a cell takes off a third.

        Near the start the change may cancel by luck, so visited points count too.
        """
        found, coarse = self._found, self._found.coarse
        assert coarse
        visited = float(self._visits.sum(axis=0) @ changes / self._visits.sum())
        at_start = max(abs(found.value - coarse.value), float(self._start @ changes))
        return 2 * max(at_start, visited), 2 * changes

    def _quadrature_error(self, nodes: int) -> float:
        """Against the finest rule that is affordable. It counts twice, being inexact itself."""
        if not self._has_draws:
            return 0.0
        others = {self._finest if nodes < self._finest else NODES[NODES.index(nodes) - 1]}
        if nodes >= _FOR_JUMPS:  # Across a jump, any two rules may agree by luck.
            others |= set([each for each in NODES if each <= self._finest][-4:])
        for each in {nodes, *others} - self._by_nodes.keys():
            self._by_nodes[each] = self._backups(KEEP, each)["value"]
        # A jump's error falls in step with the nodes, so a far coarser rule's gap is scaled down.
        own = self._by_nodes[nodes]
        gaps = [np.abs(own - self._by_nodes[n]) * min(1, 2 * n / nodes) for n in others]
        by_step = np.max(gaps, axis=0).mean(axis=1)
        return float(2 * by_step @ self._visits.sum(axis=1))

    def needs_more_nodes(self, nodes: int) -> bool:
        return self._quadrature_error(nodes) > max(self._of_grid[0] / 2, _GOOD_ENOUGH * self._scale)

    def accuracy(self) -> Accuracy:
        found, sweeps, visits = self._found, self._sweeps, self._visits
        outside = float((visits * self._steps["outside"]).sum() / visits.sum())
        # A policy that shuns the edge leaves no trace there, so the other treatment searches too.
        flipped = self._backups(KEEP if found.is_smooth else SEARCH, is_flipped=True)
        of_range = np.abs(flipped["value"] - self._steps["value"])
        sweeps.use(found.values, found.is_smooth)
        start_error = 2 * abs(sweeps.start_value(max(self._finest, 21))[0] - found.value)
        sweeps.lookahead.extrapolates = not found.is_smooth
        other_start, starts_outside = sweeps.start_value()
        moved = float((visits * of_range).sum()) + abs(other_start - found.value)
        if moved > max(_MOVES_THE_ANSWER * self._scale, TOLERANCE * self._size):
            raise refusal(self._model.name, self._too_narrow(outside, starts_outside, moved))
        if (
            of_draws := self._quadrature_error(found.nodes) + start_error
        ) > _TOO_ROUGH * self._size:
            raise refusal(
                self._model.name,
                f"{found.nodes} nodes for each continuous draw leave an error of about "
                f"{of_draws:.2g} in its value of {found.value:.6g}. That comes of a jump in what "
                "a draw does: write `chance.flip(p)` for `chance.uniform() < p`, or draw less.",
            )
        rounding = TOLERANCE * self._size
        error = self._of_grid[0] + of_draws + moved + rounding
        errors = self._of_grid[1] + self._summed(of_range) + of_draws + rounding
        return Accuracy(error, errors, outside, visits.sum(axis=0))

    def _too_narrow(self, outside: float, starts_outside: float, moved: float) -> str:
        fields = self._model.space.fields
        ranges = ", ".join(
            f"`{name}` ({fields[name].low:g} to {fields[name].high:g})"
            for name in self._found.points
        )
        what = f"{100 * outside:.2g}% of its steps leave"
        if starts_outside > outside:
            what = f"{100 * starts_outside:.3g}% of its starts lie outside"
        return (
            f"{what} the range of {ranges}, which could move its value of "
            f"{self._found.value:.6g} by {moved:.2g}. Widen the range. If the states drift off "
            "for ever, no range will do: rescale them, or set a horizon."
        )


def _visits(chains: list[Chain]) -> Floats:
    """By step and point, the discounted chance of being there. With no horizon, their sum."""
    tables = chains[0].tables
    if tables.horizon is None:
        flow = tables.discount * (chains[0].choice @ chains[0].moves[:, :-1]).T
        return np.maximum(FixedPoints().solve(flow, tables.start), 0)[np.newaxis]
    lines = [tables.start]
    for chain in chains[:-1]:
        lines.append(tables.discount * (lines[-1] @ chain.choice @ chain.moves)[:-1])
    return np.array(lines)
