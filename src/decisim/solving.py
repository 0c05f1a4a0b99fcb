"""`solve`: a model's optimum, or a market's equilibrium."""

from collections.abc import Callable
from typing import Any

from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.exact.equilibrium import equilibrium_of
from decisim.exact.remembered import best_of
from decisim.exact.solution import Solution
from decisim.exact.tables import refusal, world_obstacle
from decisim.native import explained


@takes_parameters
def solve(model: ModelLike, /, *, debug: bool = False, **parameters: Any) -> Solution:
    """Solve a model, or raise `InputError` with the reason.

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
    solution = Solution._of(built, best_of(built))
    if built.defines("solution_metrics"):
        with explained():
            metrics = {**solution.metrics, **built.solution_metrics(solution)}
        return Solution(built, metrics, solution.found)
    return solution


def find_equilibrium(
    model: ModelLike,
    unknown: str,
    condition: Callable[[Solution], float],
    between: tuple[float, float],
    *,
    guess: float | None = None,
) -> Solution:
    """The solution at the price that makes a condition 0, with that price among its metrics.

    Args:
        model: A built-in name, "file.py:Name", a class or an instance.
        unknown: The parameter that is the price. Agents take it as given and lasting.
        condition: From the solution at a trial price to a number, such as supply less demand.
        between: The lowest and the highest price to try.
        guess: Where the search starts; by default halfway.
    """
    chosen = as_model(model)
    debug = chosen.is_packed() and chosen.binding.interpreted
    return equilibrium_of(chosen, unknown, condition, between, guess, debug)
