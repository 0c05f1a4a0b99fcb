"""Why a learner cannot generalise over a model's real-valued states."""

from collections.abc import Mapping
from typing import Any

from decisim.core.axes import feature_fields, unranged
from decisim.core.declaration import has_features
from decisim.core.model import Model
from decisim.mechanisms.learners.grid_values import MAX_ACTIONS
from decisim.mechanisms.learners.grids import MAX_FEATURES
from decisim.mechanisms.learners.memory_limit import excess


def grid_problem(
    model: Model, given: Mapping[str, Any], only: Mapping[str, Any], initial_value: Any
) -> str | None:
    """`only` has the settings that belong to tables, each with the one value that may be given."""
    fields = feature_fields(model)
    if name := unranged(fields):
        what, other = ("feature", "") if has_features(model) else ("field", "`features` or ")
        return (
            f"the real {what} `{name}` has no range. Give it one, as in ds.Real(0, 10), or give "
            f"the model {other}an `observe` method"
        )
    if len(fields) > MAX_FEATURES:
        return (
            f"it can learn from {MAX_FEATURES} numbers, not {len(fields):,}. Give the model a "
            "`features` method that returns fewer"
        )
    if model.action_count > MAX_ACTIONS:
        return (
            f"with real-valued states it can learn {MAX_ACTIONS:,} listed actions, not "
            f"{model.action_count:,}. Give each ds.Interval fewer `points`"
        )
    for name, value in only.items():
        if given.get(name, value) != value:
            return f"`{name}={given[name]}` needs numbered observations. Leave it out"
    if not isinstance(initial_value, float):
        return "with real-valued states, `initial_value` must be one number"
    return None


def grid_memory_problem(name: str, needed: int, agents: int) -> str | None:
    if not (too_much := excess(needed)):
        return None
    return (
        f"{name}: the grids of {agents:,} agents {too_much}. Use shared=all, fewer agents, fewer "
        "features or fewer listed actions."
    )
