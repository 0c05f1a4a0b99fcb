"""What `rational` means between the points of a grid, and in a user's own equilibrium."""

import math

import numpy as np
from numpy.typing import NDArray

from decisim.core.action_space import RealActions
from decisim.core.chance import Chance
from decisim.core.crowd import Crowd
from decisim.core.mechanism import Mechanism, Task
from decisim.core.model import Model
from decisim.errors import InputError
from decisim.exact.approximation import Approximation
from decisim.exact.lattice import Lattice
from decisim.exact.lookahead import Lookahead
from decisim.exact.maximise import Maximiser
from decisim.exact.remembered import best_of, remembered
from decisim.exact.solution import Solution
from decisim.exact.tables import numbers_in, obstacle, twin_of, world_obstacle
from decisim.native import Compiled, State, records, resized, unchecked, word_at

_WARM_REACH = 1 / 8  # of a listed step


class Solved(Mechanism):
    """Follows a plan, which with a horizon depends on the steps taken in an agent's episode."""

    _solves = True
    _state_keys = {"steps_in_episode": "steps_taken"}

    def _set_step(self, step: int) -> bool:
        self.steps_taken[0] = step
        return True

    def reserve(self, agents: int, ticks: int, transitions: int) -> None:
        self.steps_taken: NDArray[np.int64] = resized(self.steps_taken, agents)

    def learn(
        self,
        model: Model,
        agent: int,
        state: State,
        reward: float,
        finished: bool,
        cut_short: bool,
        chance: Chance,
    ) -> None:
        self.steps_taken[agent] = 0 if finished or cut_short else self.steps_taken[agent] + 1


class _Plan(Compiled):
    """Interpolates the actions at a cell's corners where they are alike, and otherwise searches."""

    def __init__(self, twin: Model, found: Approximation, has_news: bool) -> None:
        self.grid, self.actions = Lattice(twin, found.points), RealActions(twin.actions)
        self.lookahead = Lookahead(twin, self.grid, found.nodes, found.tables_of_values(self.grid))
        self.lookahead.extrapolates = found.is_smooth
        self.maximiser, self.planned = Maximiser(self.lookahead), found.planned_actions
        self.has_horizon, self.has_news = twin.horizon is not None, has_news

    def action(self, state: State, step: int) -> float:
        model, line = self.lookahead.model, min(step, len(self.planned) - 1)
        self.lookahead.line = line + self.has_horizon
        guess = self._interpolated(state, line)
        if not model.allows(state, guess) or (self.has_news and not self.maximiser.is_real):
            self.maximiser.best(state)
        elif self.has_news:
            self.maximiser.near(state, guess, _WARM_REACH)
        else:
            return guess
        return self.maximiser.found

    @unchecked
    def _interpolated(self, state: State, line: int) -> float:
        """NaN where the policy may jump, or outside the range."""
        corners, planned = self.grid.spread(self.lookahead.model, state), self.planned[line]
        action = planned[self.grid.corner(0)[0]]
        for axis in range(max(len(self.actions.axes), 1)):
            mean, lowest, highest = 0.0, math.inf, -math.inf
            for corner in range(corners):
                point, weight = self.grid.corner(corner)
                value = self.actions.component(planned[point], axis)
                mean, lowest, highest = (
                    mean + weight * value,
                    min(lowest, value),
                    max(highest, value),
                )
            if highest > lowest:
                if not self.maximiser.is_real or highest - lowest > self.actions.spacing(axis) / 2:
                    return math.nan
                action = self.actions.moved(action, axis, mean)
        return math.nan if self.grid.is_outside else float(action)


class LookingAhead(Solved):
    """Takes the action that is best in its own state, given the solver's values of the next.

    In a market these are the values of the equilibrium, so it answers to the last prices as if
    the steady state were to return after one step.
    """

    name = "rational"
    generic = True

    def refusal(self, model: Model) -> str | None:
        is_market = model.defines("aggregate") and model.defines("equilibrium")
        is_market &= not model.defines("fertile")
        reason = obstacle(model) if is_market else world_obstacle(model)
        return reason and f"{self.name} cannot run on {model.name}: {reason}"

    def setup(self, task: Task) -> None:
        model, is_market = task.model, task.model.defines("aggregate")
        found = _in_equilibrium(model) if is_market else Approximation.of(best_of(model), model)
        twin = twin_of(model).pack(model.binding)
        self.plan, real, own = _Plan(twin, found, is_market), numbers_in(model), numbers_in(twin)
        news = [(real[name], own[name]) for name in own if is_market and name in real]
        self.news = records(len(news), source=int, target=int)  # the addresses of the prices
        self.news[:] = news
        self.steps_taken = np.zeros(task.agents, dtype=np.int64)

    def survey(self, model: Model, crowd: Crowd, chance: Chance) -> None:
        for number in self.news:
            word_at(number.target)[0] = word_at(number.source)[0]

    def decide(self, model: Model, agent: int, state: State, chance: Chance) -> float:
        return self.plan.action(state, self.steps_taken[agent])


def _in_equilibrium(model: Model) -> Approximation:
    fresh = model.replace({}).build(model._seed, model.binding.interpreted)
    code = type(model), model.settings()  # `equilibrium` is plain Python.
    return remembered(fresh, _equilibrium, lambda found: 4 * found.planned_values.nbytes, code)


def _equilibrium(model: Model) -> Approximation:
    solution = model.equilibrium()
    if not isinstance(solution, Solution) or solution.found is None:
        raise InputError(
            f"rational cannot run on {model.name}: its `equilibrium` gives no policy. Return what "
            "ds.find_equilibrium does."
        )
    if solution.model._declared_spaces() != model._declared_spaces():
        raise InputError(
            f"rational cannot run on {model.name}: its states or actions change with the price."
        )
    return Approximation.of(solution.found, model)
