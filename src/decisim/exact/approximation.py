"""The optimum of a model with real fields or continuous draws, on one grid."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from decisim.core.model import Model
from decisim.exact import endings
from decisim.exact.chain import Chain
from decisim.exact.lattice import Floats, Lattice
from decisim.exact.linear import FixedPoints
from decisim.exact.optimum import MAX_PLAN_CELLS, TOLERANCE, Optimum
from decisim.exact.sweeps import CLIMB, KEEP, SEARCH, Sweeps
from decisim.exact.tables import Tables, refusal, tabulate, twin_of

_SETTLED = 1e-2 * TOLERANCE  # the bound that it aims for, as a share of the largest value
_MOST_ROUNDS, _PATIENCE = 200, 6  # The second counts rounds that fail to halve the residual.
_SAME_POLICY = 1e-4  # of the actions' range; the last chain then serves for another round


@dataclass(frozen=True)
class Accuracy:
    """Estimates of how far values are from those of the continuous model."""

    error: float  # at the start
    errors: Floats  # by point
    outside_range: float  # the chance that a step leaves it
    visits: Floats  # each point's discounted number of visits, from the start


@dataclass(frozen=True, eq=False)
class Approximation:
    """Both plans have one line for each step up to the horizon, or a single line if there is none.

    No value is further than `error_bound` from the optimum on this grid, with its curvature.
    """

    points: Mapping[str, int]
    nodes: int
    planned_values: Floats  # (lines, points)
    planned_actions: Floats  # (lines, points), as the numbers that kernels carry
    value: float
    error_bound: float
    is_smooth: bool  # as in `Sweeps.use`
    accuracy: Accuracy | None = None
    coarse: "Approximation | None" = None

    @classmethod
    def of(cls, found: "Optimum | Approximation", model: Model) -> "Approximation":
        """An exact optimum is one with no real fields and no nodes."""
        if isinstance(found, Approximation):
            return found
        actions = model.options[found.tables.pair_action[found.planned_pairs]]
        return cls({}, 0, found.planned_values, actions, found.value, found.error_bound, False)

    @property
    def values(self) -> Floats:
        return np.asarray(self.planned_values[0])

    def discounted_steps(self) -> float:
        assert self.accuracy
        return float(self.accuracy.visits.sum())

    def sweeps(self, model: Model) -> Sweeps:
        """With the values of the first step in use."""
        sweeps = Sweeps(twin_of(model), Lattice(model, self.points), self.nodes)
        sweeps.use(self.values, self.is_smooth)
        return sweeps

    def following(self, model: Model, step: int) -> Floats | None:
        """The values that follow a step, counted from 0."""
        line = step + 1 if model.horizon else 0
        return self.planned_values[line] if line < len(self.planned_values) else None

    def tables_of_values(self, grid: Lattice) -> Floats:
        if not self.points:
            return self.planned_values[:, :, np.newaxis]
        return np.array([grid.with_curvature(v, self.is_smooth) for v in self.planned_values])

    def listed(self, model: Model) -> Tables:
        """For every listed action, with linear interpolation."""
        return tabulate(model, grid=Lattice(model, self.points), nodes=self.nodes)


def approximate_on(
    sweeps: Sweeps, guess: Floats, actions: Floats | float = np.nan
) -> Approximation:
    """`guess` is near the optimum, and with a discount of 1 it must lead to an end."""
    model, is_smooth = sweeps._twin, True
    if model.horizon:
        values, plan = _induct_backwards(sweeps, model.horizon)
        bound = model.horizon * _SETTLED * 1e-2 * np.abs(values).max()
    else:
        if (found := _iterate_policies(sweeps, guess, actions, is_smooth)) is None:
            found = _iterate_policies(sweeps, guess, actions, is_smooth := False)
        if found is None:
            raise refusal(
                model.name, "its values do not settle. Lower `discount`, or set `horizon`."
            )
        values, plan, bound = found[0][np.newaxis], found[1][np.newaxis], found[2]
    if not np.isfinite(values).all():
        raise refusal(model.name, "its values diverge. Scale the rewards down, or narrow a range.")
    sweeps.use(values[0], is_smooth)
    points, value = sweeps._grid.points(), sweeps.start_value()[0]
    return Approximation(points, sweeps._nodes, values, plan, value, bound, is_smooth)


def _iterate_policies(
    sweeps: Sweeps, values: Floats, actions: Floats | float, is_smooth: bool
) -> tuple[Floats, Floats, float] | None:
    """Newton's method: v ← v + (I − βP)⁻¹(Tv − v), where P interpolates linearly.

    Where T does too, that is policy iteration, which is sure to settle. Curvature and
    extrapolation are far more accurate, but promise nothing, so this may give up.
    """
    model, solver = sweeps._twin, FixedPoints()
    effort, least, stalls = SEARCH, np.inf, 0
    listed: Floats | None = None
    for _ in range(_MOST_ROUNDS):
        sweeps.use(values, is_smooth)
        found = sweeps.sweep(actions, effort)
        actions, gains = found["action"], found["value"] - values
        if listed is None or np.abs(actions - listed).max() > _SAME_POLICY * model.real_actions * (
            model.highest - model.lowest
        ):
            chain, listed = sweeps.chain(actions), actions
            steps = _longest_future(chain, solver)
        residual, largest = np.abs(gains).max(), np.abs(values).max()
        stalls, least = (0, residual) if residual < least / 2 else (stalls + 1, least)
        is_settled = residual * steps <= (TOLERANCE if stalls else _SETTLED) * largest
        if is_settled and effort == SEARCH:
            return values, np.array(actions), float((residual + np.spacing(largest)) * steps)
        if not np.isfinite(residual) or (is_smooth and stalls > _PATIENCE):
            return None
        values = values + chain.endless_total(gains, model.discount, solver)
        is_close = residual * steps <= 1e3 * _SETTLED * largest
        effort = CLIMB if model.real_actions and not (is_close or stalls) else SEARCH
    return None


def _longest_future(chain: Chain, solver: FixedPoints) -> float:
    """How many steps an error in one step counts for."""
    tables = chain.tables
    if tables.discount < 1:
        return 1 / (1 - tables.discount)
    if not chain.always_ends():
        raise endings.endless(tables, "the best policy on its grid may never end")
    return float(chain.endless_total(np.ones(tables.states), 1.0, solver).max())


def _induct_backwards(sweeps: Sweeps, horizon: int) -> tuple[Floats, Floats]:
    count = sweeps._grid.size
    if horizon * count > MAX_PLAN_CELLS // 10:
        raise refusal(
            sweeps._twin.name,
            f"a horizon of {horizon:,} is too long for {count:,} points. Shorten it, or set "
            "horizon=none.",
        )
    values, plan = np.zeros((horizon, count)), np.zeros((horizon, count))
    for step in reversed(range(horizon)):
        sweeps.use(values[step + 1] if step + 1 < horizon else None)
        found = sweeps.sweep(np.nan, SEARCH)
        values[step], plan[step] = found["value"], found["action"]
    return values, plan


def policy_value(
    found: Approximation, sweeps: Sweeps, chain: Chain, choices: list[tuple[Any, Any]]
) -> float:
    """From the start, with the curvature and the extrapolation that the optimum has.

    `choices` pairs actions by point with their probabilities by point.
    """

    def backed_up(values: Floats) -> Floats:
        sweeps.use(values, found.is_smooth)
        each = ((sweeps.sweep(actions, KEEP)["value"], odds) for actions, odds in choices)
        return np.asarray(sum(odds * np.where(odds, value, 0) for value, odds in each))

    tables, solver = chain.tables, FixedPoints()
    values = np.zeros(tables.states) if tables.horizon else chain.values(solver)
    if not np.isfinite(values).all():
        return -np.inf
    for _ in range(tables.horizon or _MOST_ROUNDS):
        gains = backed_up(values) - values
        change = gains if tables.horizon else chain.endless_total(gains, tables.discount, solver)
        values = values + change
        if not tables.horizon and np.abs(change).max() <= _SETTLED * np.abs(values).max():
            break
    else:
        if not tables.horizon:
            raise refusal(tables.name, "this policy's values do not settle. Widen the range.")
    sweeps.use(values, found.is_smooth)
    return sweeps.start_value()[0]
