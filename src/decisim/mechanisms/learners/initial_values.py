"""What a learner's values start at: a number, a table, or the name of a table on the model."""

import ast
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from decisim.core.model import Model
from decisim.errors import InputError


def _read(value: Any) -> Any:
    if isinstance(value, str) and value.isidentifier() and value.lower() not in ("nan", "inf"):
        return value
    try:
        table = np.array(ast.literal_eval(value) if isinstance(value, str) else value, float)
    except (ValueError, TypeError, SyntaxError, RecursionError):
        table = np.zeros(0)
    if table.size == 0 or not np.isfinite(table).all():
        raise ValueError("give a number, a table of numbers, or the name of one on the model")
    return table.reshape(-1, table.shape[-1]).tolist() if table.ndim > 1 else table.tolist()


InitialValue = Annotated[float | list[float] | list[list[float]] | str, BeforeValidator(_read)]


def initial_table(given: Any, model: Model) -> NDArray[np.float64]:
    """One number, a row with one for each action, or such a row for each observation."""
    if isinstance(given, str):
        if not isinstance(found := getattr(model, given, None), np.ndarray | int | float):
            raise InputError(
                f"`initial_value` names `{given}`, but {model.name} has no such array. Store one "
                "in its `setup`, or give a number"
            )
        given = found
    table = np.array(given, dtype=float, ndmin=2)
    table = table.reshape(-1, table.shape[-1])
    shapes = (1, 1), (1, model.action_count), (model.observations, model.action_count)
    if table.shape not in shapes or not np.isfinite(table).all():
        rows = f", in 1 or {model.observations:,} rows" * (model.observations > 1)
        raise InputError(
            f"`initial_value` needs a finite number for each of {model.action_count:,} actions"
            f"{rows}, but it has the shape {table.shape}"
        )
    return table
