"""Checks what an author's `setup` has declared, before anything is compiled."""

from functools import cache
from typing import Any

from decisim.core.action_space import has_components
from decisim.core.fields import check_fields
from decisim.core.hooks import Hooks
from decisim.errors import InputError, unknown
from decisim.native.markers import marks
from decisim.native.origin import is_ours

# The methods that a model may override.
HOOKS = frozenset(
    {"setup", "start", "legal", "step", "imagine", "observe", "appeal", "policy_metrics"}
    | {"readable", "fixed_over", "continue_from", "aggregate", "fertile", "bear", "pay", "metrics"}
)
# The attributes that `Model` sets after `setup`.
_DERIVED = frozenset(
    {"space", "ranges", "state_words", "action_count", "real_actions", "options", "lowest"}
    | {"highest", "example_action", "sim_clock", "binding"}
    | {"sim_agents", "sim_first_word", "sim_first_own_word"}
)


def check_declaration(model: Any) -> None:
    for needed in ("state", "actions"):
        if needed not in vars(model):
            raise InputError(f"{model.name}: `setup` must set `self.{needed}`.")
    if not model.defines("step"):
        raise InputError(f"{model.name} needs a method `step(self, state, action, chance)`.")
    if model.defines("observe") and "observations" not in vars(model):
        raise InputError(f"{model.name} has `observe`, so `setup` must set `self.observations`.")
    if has_features(model):
        check_fields(model.feature_ranges, attribute="feature_ranges")
        if model.defines("observe"):
            raise InputError(f"{model.name} has both `observe` and `features`. Keep one.")
    if has_components(model.actions) and hasattr(model, "_sim_kinds"):
        raise InputError(f"{model.name}: only in a ds.Model can an action have several components.")
    check_names(model)


def has_features(model: Any) -> bool:
    return "feature_ranges" in vars(model) and model.defines("features")


@cache
def _methods_of(base: type) -> set[str]:
    members = (vars(Hooks) | vars(base)).items()
    return {name for name, each in members if callable(each) and "offered" not in marks(each)}


def check_names(model: Any) -> None:
    """Either side would silently replace the other's attribute or method."""
    methods = _methods_of(model._interface)
    own = [base for base in type(model).__mro__ if not is_ours(base)]
    defined = {name for base in own for name in vars(base) if name[0] != "_"}
    taken = vars(model).keys() & (methods | _DERIVED) | defined & (methods - HOOKS | _DERIVED)
    if taken:
        raise InputError(f"{model.name}: decisim uses the name `{min(taken)}`. Choose another.")


def check_records(world: Any) -> None:
    fields = {name for kind in world._kind_models() for name in kind.space.fields}
    for name in world.tracked:
        if name not in fields:
            raise unknown("state field in `tracked`,", name, sorted(fields))
    recorded = {"step", "population", "reward", *world.indicators}
    recorded |= {f"mean_{name}" for name in world.tracked}
    for name in recorded & world._sim_schedules.keys():
        raise InputError(f"{world.name} already records `{name}`. Give the method another name.")
    for name in world.indicators:
        if not isinstance(vars(world).get(name), int | float):
            raise InputError(f"{world.name}: `setup` must give the indicator '{name}' a number.")
