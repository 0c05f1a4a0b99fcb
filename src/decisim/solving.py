"""`solve`: a model's exact optimum, or a market's equilibrium."""

from typing import Any

from decisim.catalog.names import ModelLike, as_model
from decisim.exact.remembered import optimum_of
from decisim.exact.solution import Solution
from decisim.exact.tables import refusal, world_obstacle
from decisim.native import explained


def solve(model: ModelLike, /, *, debug: bool = False, **parameters: Any) -> Solution:
    """Solve a model exactly, or raise `InputError` with the reason. Keywords set its parameters.

    A model may define either of two methods, both in plain Python. `solution_metrics(solution)`
    adds numbers to `metrics`. `equilibrium()` takes the solver's place, and returns a dict of
    numbers or a whole `Solution`.
    """
    built: Any = as_model(model, parameters).build(debug=debug)
    if hasattr(built, "equilibrium"):
        with explained():
            found = built.equilibrium()
        return found if isinstance(found, Solution) else Solution(built, dict(found))
    if reason := world_obstacle(built):
        raise refusal(built.name, reason)
    optimum = optimum_of(built)
    metrics = {"value": optimum.value, "error_bound": optimum.error_bound}
    if hasattr(built, "solution_metrics"):
        with explained():
            metrics |= built.solution_metrics(Solution(built, metrics, optimum))
    return Solution(built, metrics, optimum)
