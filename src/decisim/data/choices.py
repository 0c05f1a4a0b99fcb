"""Observed choices: a row for each agent and step, with the state and the action."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.fields import Integer
from decisim.core.model import Model
from decisim.core.presentation import Presentation
from decisim.data.actions import FROM_ONE, action_names, payoff_columns, read_actions
from decisim.data.cells import first, listed
from decisim.data.order import order_of
from decisim.data.table import Table, position, read_table
from decisim.errors import InputError, counted

_OPTIONAL = "reward", "episode", "episode_step", "terminated"
_TRUTH = {"false": 0, "true": 1, "no": 0, "yes": 1}


@dataclass(frozen=True)
class Choices:
    """The rows are sorted by agent, and then by time."""

    agents: list[Any]  # their names or numbers
    first_row: NDArray[np.int64]  # of each agent, and then the count of rows
    steps: NDArray[np.int64]
    states: NDArray[np.int64]  # (rows, words), as `model.space.dtype` lays them out
    actions: NDArray[np.int64]  # the nearest place in the model's list; -1 if missing
    numbers: NDArray[np.float64]  # the action as kernels carry it; NaN if missing
    rewards: NDArray[np.float64] | None
    payoffs: NDArray[np.float64] | None  # (rows, actions): what each action would have paid
    starts: NDArray[np.bool_]  # whether the row begins an episode
    ages: NDArray[np.int64] | None  # the steps that its episode has had before it, if known
    terminated: NDArray[np.int8]  # 1, 0, or -1 if unknown
    is_known: NDArray[np.bool_]  # whether the state and the action are both there
    lines: NDArray[np.int64]
    source: str
    notes: list[str]

    def where(self, row: int) -> str:
        return f"{self.source}, {position(self.source, self.lines[row])}"


def read_choices(source: Any, model: Model) -> Choices:
    """`model` is a prepared model of one agent."""
    table = source if isinstance(source, Table) else read_table(source)
    required = ["agent", "step", *action_names(model)]
    advice = f"Choices need the columns {listed([*required, *model.space.fields])}."
    used = {table.require(name, advice) for name in required}
    used.update(filter(None, map(table.find, _OPTIONAL)))
    fields = _state_columns(table, model, used, advice)
    used.update(fields.values())
    paid = payoff_columns(table, model, used)
    notes = table.notes + table.unused({*used, *paid})
    order = order_of(table, notes)
    states, has_state = _states(table, model, fields)
    actions, numbers = read_actions(table, model, notes)
    is_known = has_state & (actions >= 0)
    if not is_known.any():
        raise InputError(f"{table.source} has no row with both a whole state and an action.")
    notes += _gaps(table, "The state or the action", ~is_known)
    rewards = table.numbers("reward") if table.find("reward") else None
    if rewards is not None:
        notes += _gaps(table, "The reward", np.isnan(rewards))
    rows, starts, ages = order.rows, order.starts, None
    if table.find("episode_step"):
        ages = table.whole_numbers("episode_step")
        table.refuse(ages < 0, "episode_step", "but it counts from 0")
        starts = starts | ((ages := ages[rows]) == 0)
    return Choices(
        agents=order.agents,
        first_row=order.first_row,
        steps=order.steps,
        states=states[rows],
        actions=actions[rows],
        numbers=numbers[rows],
        rewards=None if rewards is None else rewards[rows],
        payoffs=np.column_stack([table.numbers(name)[rows] for name in paid]) if paid else None,
        starts=starts,
        ages=ages,
        terminated=_terminated(table)[rows],
        is_known=is_known[rows],
        lines=table.lines[rows],
        source=table.source,
        notes=notes,
    )


def _gaps(table: Table, what: str, is_gap: NDArray[np.bool_]) -> list[str]:
    if (row := first(is_gap)) is None:
        return []
    rows = counted(int(is_gap.sum()), "row")
    return [f"{what} is missing in {rows}, first at {table.position(row)}."]


def _state_columns(table: Table, model: Model, taken: set[str], advice: str) -> dict[str, str]:
    """The table's column for each field. No column may serve twice."""
    columns: dict[str, str] = {}
    for name in model.space.fields:
        column = table.find(f"state_{name}") or table.find(name)
        if column is None:
            raise table.lacks(name, advice)
        if column in taken or column in columns.values():
            advice = f"`{column}` has another meaning, so the field `{name}` needs that name."
            raise table.lacks(f"state_{name}", advice)
        columns[name] = column
    return columns


def _states(
    table: Table, model: Model, columns: dict[str, str]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """The words of each row's state, and whether it has all its fields."""
    states, is_whole = np.zeros(len(table), model.space.dtype), np.ones(len(table), bool)
    categories = Presentation.of(type(model)).categories
    for name, field in model.space.fields.items():
        if isinstance(field, Integer):
            values = _integers(table, columns[name], field, list(categories.get(name, ())))
        else:
            values = table.numbers(columns[name])
        is_gap = np.isnan(values)
        states[name] = np.where(is_gap, field.low or 0, values)
        is_whole &= ~is_gap
    return states.view(np.int64).reshape(len(table), model.state_words), is_whole


def _integers(table: Table, column: str, field: Integer, names: list[str]) -> NDArray[np.float64]:
    if names:
        words = {name: place for place, name in enumerate(names)}
        values = table.coded(column, words, f"which is not a number or one of {listed(names)}")
    elif (field.low, field.high) == (0, 1):
        values = table.coded(column, _TRUTH, "which is not 0, 1, true or false")
    else:
        values = table.numbers(column)
    table.check_whole(values, column)
    problem = f"outside its range of {field.low} to {field.high}"
    if names and not (values == 0).any():
        problem += f". {FROM_ONE}"
    table.refuse((values < field.low) | (values > field.high), column, problem)
    return values


def _terminated(table: Table) -> NDArray[np.int8]:
    if not table.find("terminated"):
        return np.full(len(table), -1, np.int8)
    problem = "which is not true, false, yes, no, 1 or 0"
    values = table.coded("terminated", _TRUTH | {"f": 0, "t": 1}, problem)
    table.refuse((values != 0) & (values != 1) & ~np.isnan(values), "terminated", problem)
    return np.nan_to_num(values, nan=-1).astype(np.int8)
