"""`decisim solve`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from decisim.cli.options import Assignments, Json, Name

if TYPE_CHECKING:
    from decisim.exact.solution import Solution

_LINES_SHOWN, _POINTS_SHOWN = 64, 20
_ROUGH = ("outside_range", "residual")
_WIDTH = 1000  # so that no number is ever cut short to fit a terminal


def command(
    name: Name,
    assignments: Assignments = None,
    as_json: Json = False,
    debug: Annotated[bool, Option("--debug", help="Run the model as plain Python.")] = False,
) -> None:
    """Find a model's optimal policy and value, or a market's equilibrium."""
    from decisim.catalog.names import as_model
    from decisim.catalog.text import read_assignments
    from decisim.solving import solve

    solution = solve(as_model(name, read_assignments(assignments or [])), debug=debug)
    if as_json:
        print(json.dumps(_document(solution), allow_nan=False, default=str))
    else:
        _show(solution)


def _document(solution: "Solution") -> dict[str, Any]:
    import numpy as np

    metrics = {name: np.asarray(value).tolist() for name, value in solution.metrics.items()}
    document = {"model": solution.model.name} | {
        name: None if isinstance(value, float) and not np.isfinite(value) else value
        for name, value in metrics.items()
    }
    if columns := {name: values.tolist() for name, values in solution.columns().items()}:
        parts = [columns.pop(name) for name in _action_names(columns)]
        policy = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
        document |= {"policy": policy, "states": columns}
    return document


def _action_names(columns: dict[str, Any]) -> list[str]:
    return ["action"] if "action" in columns else [n for n in columns if n[:-1] == "action_"]


def _show(solution: "Solution") -> None:
    import numpy as np
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from decisim.core.presentation import Presentation

    console = Console(markup=False, highlight=False, emoji=False, width=_WIDTH)
    summary = Table.grid(padding=(0, 2))
    for name, value in solution.metrics.items():
        summary.add_row(name, _text(value, 2 if "error" in name or name in _ROUGH else 9))
    console.print(summary)
    for name, fault, advice in Presentation.of(type(solution.model))._faults():
        if solution.metrics.get(name) == fault:
            console.print(advice)
    if not (columns := solution.columns()):
        return
    count = len(columns["value"])
    table = Table(box=box.SIMPLE_HEAD, padding=0)
    for name in columns:
        table.add_column(name, justify="right")
    # An odd stride meets every value of a last field with two values.
    stride = -(-count // (_POINTS_SHOWN if "error" in columns else _LINES_SHOWN)) | 1
    for line in np.arange(0, count, stride):
        table.add_row(
            *(_text(each[line].item(), 2 if n == "error" else 6) for n, each in columns.items())
        )
    console.print(table)
    if stride > 1:
        console.print(f"One state in {stride:,} is shown. --json gives all {count:,}.")
    console.print(f"Values are for discount={solution.model.discount:.15g}.")
    if solution.model.horizon:
        console.print(f"These are the actions at the first of {solution.model.horizon:,} steps.")


def _text(value: Any, digits: int) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.{digits}g}" if isinstance(value, float) else str(value)
