"""The living agents of a run, as the columns of a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.action_space import action_columns, has_components
from decisim.core.crowd import Crowd
from decisim.core.model import Model
from decisim.core.needs import kinds_of
from decisim.simulation.group import Group


def agent_columns(
    model: Model, crowd: Crowd, groups: Sequence[Group], names: Sequence[str]
) -> dict[str, NDArray[Any]]:
    """`names` are those of the groups. Rows are in the order of the agents' ids."""
    count = crowd.count
    agents = crowd.agents[:count]
    columns = {
        "agent": agents["id"],
        "group": np.array(names)[agents["group"]],
    }
    kinds = np.array([group.kind for group in groups])[agents["group"]]
    if kinds_of(model):
        columns["kind"] = np.array(list(kinds_of(model)))[kinds]
    actions = {"action": crowd.actions[:count]}
    if has_components(model.actions):
        actions = action_columns(model, crowd.actions[:count])
    columns |= {"parent": agents["parent"]} | {f"last_{name}": actions[name] for name in actions}
    columns |= {"last_reward": agents["reward"]}
    for index, group in enumerate(groups):
        members = agents["group"] == index
        for trait, name in enumerate(group.spreads):
            values = columns.setdefault(f"own_{name}", np.full(count, np.nan))
            values[members] = group.traits[agents["slot"][members], trait]
    taken = {*columns, "step", "run", "mechanism"}
    for name, values in _fields(model, crowd, kinds).items():
        columns[f"state_{name}" if name in taken else name] = values
    columns |= model.readable(columns)
    by_id = np.argsort(agents["id"])
    return {name: values[by_id] for name, values in columns.items()}


def _fields(model: Model, crowd: Crowd, kinds: NDArray[np.int64]) -> dict[str, NDArray[Any]]:
    """A field that only some kinds have is NaN for the others."""
    states, shared = crowd.states[: crowd.count], model.space
    found = {name: states.view(shared.dtype)[name][:, 0] for name in shared.fields}
    for number, kind in enumerate(kinds_of(model).values()):
        own = states[kinds == number].view(kind.space.dtype)[:, 0]
        for name in (name for name in kind.space.fields if name not in shared.fields):
            found.setdefault(name, np.full(len(states), np.nan))[kinds == number] = own[name]
    return found
