"""Observed actions, and what each action would have paid."""

import numpy as np
from numpy.typing import NDArray

from decisim.core import action_space
from decisim.core.model import Model
from decisim.data.cells import counted, listed
from decisim.data.table import Table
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
        numbers = _named_actions(table, labels, notes)
    else:
        numbers = table.numbers("action")
        _check_places(table, numbers, len(labels), notes)
    return np.nan_to_num(numbers, nan=-1).astype(np.int64), numbers


def _named_actions(table: Table, labels: list[str], notes: list[str]) -> NDArray[np.float64]:
    problem = f"which is not an action. Choose from: {listed(labels)}"
    places = {label: place for place, label in enumerate(labels)}
    numbers = table.coded("action", places, problem)
    is_code = table.has_numbers("action")
    numerals = {float(k.replace(",", ".")): place for k, place in places.items() if is_number(k)}
    if numerals:  # Where a name is a number, a number can only be a name.
        given = numbers.copy()
        table.refuse(is_code & ~np.isin(given, list(numerals)), "action", problem)
        for numeral, place in numerals.items():
            numbers[is_code & (given == numeral)] = place
    elif is_code.any():
        _check_places(table, numbers, len(labels), notes)
    return numbers


def _check_places(table: Table, numbers: NDArray[np.float64], count: int, notes: list[str]) -> None:
    table.check_whole(numbers, "action")
    has_zero = (numbers == 0).any()
    problem = f"but actions are numbered from 0 to {count - 1}"
    problem += "" if has_zero else f". {FROM_ONE}"
    table.refuse((numbers < 0) | (numbers >= count), "action", problem)
    if not has_zero:
        notes.append(f"Actions are numbered from 0, but none is 0. {FROM_ONE}.")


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
    may_number = not (is_named and any(map(is_number, labels)))
    names = [f"reward_{label if is_named else place}" for place, label in enumerate(labels)]
    found = [
        table.find(name) or (table.find(f"reward_{place}") if may_number else None)
        for place, name in enumerate(names)
    ]
    columns = [column for column in found if column and column not in taken]
    for name, column in zip(names, found, strict=True):
        if columns and (column is None or column in taken):
            advice = f"With `{columns[0]}`, every action needs one, by its name or number from 0."
            raise table.lacks(name, advice)
        if column:
            taken = taken | {column}
    return columns
