"""`solve`: a model's exact optimum, or a market's equilibrium."""

from typing import Any

from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.exact.remembered import optimum_of
from decisim.exact.solution import Solution
from decisim.exact.tables import refusal, world_obstacle
from decisim.native import explained


@takes_parameters
def solve(model: ModelLike, /, *, debug: bool = False, **parameters: Any) -> Solution:
    """Solve a model exactly, or raise `InputError` with the reason.

    Args:
        model: A built-in name, "file.py:Name", a class or an instance.
        debug: Whether to run the model as plain Python.
        **parameters: Parameters of the model.
    """
    built: Any = as_model(model, parameters).build(debug=debug)
    if built.defines("equilibrium"):
        with explained():
            found = built.equilibrium()
        return found if isinstance(found, Solution) else Solution(built, dict(found))
    if reason := world_obstacle(built):
        raise refusal(built.name, reason)
    optimum = optimum_of(built)
    metrics = {"value": optimum.value, "error_bound": optimum.error_bound}
    if built.defines("solution_metrics"):
        with explained():
            metrics |= built.solution_metrics(Solution(built, metrics, optimum))
    return Solution(built, metrics, optimum)
