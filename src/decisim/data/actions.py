"""Observed actions, and what each action would have paid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core import action_space
from decisim.core.model import Model
from decisim.data.cells import listed
from decisim.data.table import Table
from decisim.errors import counted
from decisim.maps.table import is_number

FROM_ONE = "If the codes start from 1, as in R and Stata, subtract 1 or use names"
_ROUNDING = 1e-9  # of an interval's width

Actions = tuple[NDArray[np.int64], NDArray[np.float64]]  # places in the list, and numbers


def action_names(model: Model) -> list[str]:
    """The columns that hold an action."""
    if action_space.has_components(model.actions):
        return [f"action_{axis}" for axis in range(len(action_space.intervals_of(model.actions)))]
    return ["action"]


def read_actions(table: Table, model: Model, notes: list[str]) -> Actions:
    if model.real_actions:
        return _real_actions(table, model, notes)
    labels = model.labels()
    if isinstance(labels[0], str):
        places = {label: place for place, label in enumerate(labels)}
        problem = f"which is not an action. Choose from: {listed(labels)}"
        numbers = table.coded("action", places, problem)
    else:
        numbers = table.numbers("action")
    table.check_whole(numbers, "action")
    may_count_from_one = (
        not (numbers == 0).any() and _has_places(labels) and table.has_numbers("action").any()
    )
    problem = f"but actions are numbered from 0 to {len(labels) - 1}"
    problem += f". {FROM_ONE}" if may_count_from_one else ""
    table.refuse((numbers < 0) | (numbers >= len(labels)), "action", problem)
    if may_count_from_one:
        notes.append(f"Actions are numbered from 0, but none is 0. {FROM_ONE}.")
    return np.nan_to_num(numbers, nan=-1).astype(np.int64), numbers


def _has_places(labels: list[Any]) -> bool:
    """Whether a number stands for a place in the list, which it cannot if a name is a number."""
    return not any(isinstance(label, str) and is_number(label) for label in labels)


def _real_actions(table: Table, model: Model, notes: list[str]) -> Actions:
    intervals = action_space.intervals_of(model.actions)
    components = np.empty((len(table), len(intervals)))
    places, is_rounded = np.zeros(len(table)), np.zeros(len(table), bool)
    for axis, (name, each) in enumerate(zip(action_names(model), intervals, strict=True)):
        values, gaps = table.numbers(name), (each.points or 0) - 1
        shares = (values - each.low) / (each.high - each.low)
        problem = f"outside its range of {each.low:g} to {each.high:g}"
        table.refuse((shares < -_ROUNDING) | (shares > 1 + _ROUNDING), name, problem)
        nearest = np.rint(shares * gaps)
        is_rounded |= np.abs(shares - nearest / gaps) > _ROUNDING
        places = places * (gaps + 1) + nearest
        components[:, axis] = values.clip(each.low, each.high)
    if len(rounded := np.flatnonzero(is_rounded & ~np.isnan(places))):
        notes.append(
            f"The action is rounded to the nearest of the {model.action_count:,} listed ones in "
            f"{counted(len(rounded), 'row')}, first at {table.position(rounded[0])}."
        )
    numbers = action_space.real_actions_of(model).numbers(components)
    return np.nan_to_num(places, nan=-1).astype(np.int64), numbers


def payoff_columns(table: Table, model: Model, taken: set[str]) -> list[str]:
    """The table's `reward_…` column for each action, or none at all."""
    labels = model.labels()
    is_named = isinstance(labels[0], str)
    may_number = _has_places(labels)
    names = [f"reward_{label if is_named else place}" for place, label in enumerate(labels)]
    found = [
        table.find(name) or (table.find(f"reward_{place}") if may_number else None)
        for place, name in enumerate(names)
    ]
    columns = [column for column in found if column and column not in taken]
    seen = {None, *taken}
    for name, column in zip(names, found, strict=True):
        if columns and column in seen:
            advice = f"With `{columns[0]}`, every action needs one, by its name or number from 0."
            raise table.lacks(name, advice)
        seen.add(column)
    return columns
