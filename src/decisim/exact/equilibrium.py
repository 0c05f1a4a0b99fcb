"""The price at which rational agents' long run meets a condition, such as a market's clearing."""

import math
from collections.abc import Callable

from decisim.core.model import Model
from decisim.errors import InputError, unknown
from decisim.exact.approximation import Approximation
from decisim.exact.optimum import Optimum, optimise
from decisim.exact.refinement import approximate, roughly
from decisim.exact.solution import Solution
from decisim.exact.tables import IsContinuous, NotSolvable, tabulate
from decisim.native import explained

Condition = Callable[[Solution], float]
# As shares of the range of prices.
_TOLERANCE, _FIRST_STEP, _SLOPE_STEP = 1e-6, 1 / 200, 1e-3
_GROWTH = 3  # of each step outwards
_POLE = 10  # times as large as at the ends of its bracket, a condition is at no root
_RETREATS = 8  # from prices at which the model cannot be solved


class NoEquilibrium(NotSolvable):
    """The condition has one sign at all the prices tried."""

    sign = 0.0


class Trials:
    """Solves a model at one price after another. Each starts from the nearest answer so far."""

    def __init__(self, model: Model, name: str, debug: bool) -> None:
        self._model, self._name, self._debug = model, name, debug
        self._seed = vars(model).get("_seed", 0)
        self._starts: dict[float, object] = {}  # Tables are large, so only the last are kept.
        self._last: tuple[float, Solution] | None = None

    def at(self, price: float, with_accuracy: bool = False) -> Solution:
        if self._last and self._last[0] == price and isinstance(self._last[1].found, Optimum):
            return self._last[1]
        self._last = None
        built = self._model.replace({self._name: price}).build(self._seed, self._debug)
        near = self._starts.get(min(self._starts, key=lambda p: abs(p - price), default=price))
        found: Optimum | Approximation
        try:
            tables = tabulate(built, is_one_of_many=True)
            fits = getattr(near, "shape", None) == (tables.states,)
            found = optimise(tables, near if fits else None)  # type: ignore[arg-type]
            self._starts[price] = found.values
        except IsContinuous:
            start = near if isinstance(near, Approximation) else None
            found = approximate(built) if with_accuracy else roughly(built, start)
            self._starts[price] = found
        self._last = price, Solution._of(built, found)
        return self._last[1]


def equilibrium_of(
    model: Model,
    name: str,
    condition: Condition,
    between: tuple[float, float],
    guess: float | None = None,
    debug: bool = False,
) -> Solution:
    """See `find_equilibrium`."""
    from scipy.optimize import brentq

    _check(model, name, between, guess)
    trials, width = Trials(model, name, debug), between[1] - between[0]
    known: dict[float, float] = {}

    def judge(solution: Solution) -> float:
        with explained():
            found = float(condition(solution))
        if not math.isfinite(found):
            raise NotSolvable(
                f"The condition is {found} at {name}={getattr(solution.model, name)}."
            )
        return found

    def excess(price: float) -> float:
        if price not in known:
            known[price] = judge(trials.at(price))
        return known[price]

    ends = _bracket(excess, between, sum(between) / 2 if guess is None else guess)
    if ends is None:
        nearest = min(known, key=lambda price: abs(known[price]))
        error = NoEquilibrium(
            f"{model.name} has no equilibrium with {name} from {min(known):.6g} to "
            f"{max(known):.6g}. The condition comes nearest to 0 at {nearest:.6g}, where it is "
            f"{known[nearest]:.3g}. Widen `between`, or the ranges of its state and actions."
        )
        error.sign = math.copysign(1, known[nearest])
        raise error
    price = float(brentq(excess, *ends, xtol=_TOLERANCE * width))
    if abs(excess(price)) > _POLE * max(abs(excess(end)) for end in ends):
        raise NotSolvable(
            f"The condition changes its sign at {name}={price:.6g} by way of infinity, and not of "
            "0. Write it as a difference, or keep that price out of `between`."
        )
    solution = trials.at(price, with_accuracy=True)
    metrics = {name: price, "residual": judge(solution)}
    if isinstance(found := solution.found, Approximation) and found.coarse:
        # How far the price would move on the coarser grid, by the condition's slope.
        step = math.copysign(_SLOPE_STEP * width, sum(between) / 2 - price)
        slope = abs((excess(price + step) - excess(price)) / step)
        change = abs(judge(Solution._of(solution.model, found.coarse)) - metrics["residual"])
        moved = (change + abs(metrics["residual"])) / slope if slope else math.inf
        metrics[f"{name}_error"] = moved + _TOLERANCE * width
    return Solution(solution.model, metrics | dict(solution.metrics), solution.found)


def _check(model: Model, name: str, between: tuple[float, float], guess: float | None) -> None:
    if name in vars(model) or hasattr(model, name):
        if name not in model.declared():
            raise InputError(
                f"The unknown must be a parameter, so that `setup` can work out what follows from "
                f"it. `{name}` is not: add one, and let `setup` start `{name}` from it."
            )
    else:
        raise unknown("parameter", name, model.declared())
    try:
        low, high = between
        is_right = -math.inf < low < high < math.inf and (guess is None or low <= guess <= high)
    except (TypeError, ValueError):
        is_right = False
    if not is_right:
        raise InputError(f"`between` must be (low, high) around any guess, not {between}.")


def _bracket(
    excess: Callable[[float], float], between: tuple[float, float], guess: float
) -> tuple[float, float] | None:
    """Step outwards until the sign changes, since a model is often hardest to solve at the ends."""
    low, high = between
    first_step, at_guess = _FIRST_STEP * (high - low), excess(guess)
    probe = guess + first_step if guess + first_step <= high else guess - first_step
    if excess(probe) * at_guess <= 0:
        return guess, probe
    is_higher = (abs(excess(probe)) < abs(at_guess)) == (probe > guess)
    for end in (high, low) if is_higher else (low, high):
        near, step, retreats = guess, first_step, 0
        while near != end:
            far = end if step >= abs(end - near) else near + math.copysign(step, end - near)
            try:
                if excess(far) * at_guess <= 0:
                    return near, far
                near, step = far, step * _GROWTH
            except NotSolvable:
                if retreats == _RETREATS:
                    break
                end, step, retreats = far, abs(far - near) / 2, retreats + 1
    return None
