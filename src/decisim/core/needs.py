"""What a mechanism may need from a model. A mismatch is refused before the run, with its reason."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from decisim.core.agents.space import Space
from decisim.core.axes import feature_fields, unranged
from decisim.core.declaration import has_features
from decisim.core.model import Model
from decisim.core.ticks import Turns
from decisim.core.world import Kind, World


@dataclass(frozen=True)
class Need:
    """Something that a model must have.

    Args:
        what: Completes the sentence "This mechanism needs …".
        met_by: Tests a model on which `setup` has run.
    """

    what: str
    met_by: Callable[[Model], bool]


def member(name: str, what: str) -> Need:
    """The model has a parameter, attribute or method of its own with this name.

    Args:
        name: The name.
        what: What that gives the mechanism, for the message if it is missing.
    """
    return Need(
        f"{what} (`{name}`)",
        lambda model: model.defines(name) or _has_value(model, name),
    )


def _has_value(model: Model, name: str) -> bool:
    """A hook that the model merely inherits is none."""
    return hasattr(model, name) and (name in vars(model) or not callable(getattr(model, name)))


REPLAY = Need("a model whose steps can be imagined", lambda model: model.replayable)
OBSERVATIONS = Need(
    "a state of whole numbers only, or an `observe` method", lambda model: model.observations > 0
)
FEATURES = Need(
    "an `observe` method, or a range for each real field or feature",
    lambda model: (
        not unranged(feature_fields(model)) if is_seen_as_reals(model) else model.observations > 0
    ),
)
EPISODES = Need("one agent living through episodes", lambda model: not isinstance(model, World))
PLACES = Need(
    "agents on a map, with state fields `row` and `column`",
    lambda model: bool(model.layers()) and {"row", "column"} <= set(model.space.integers),
)


def is_seen_as_reals(model: Model) -> bool:
    """Whether a learner that can generalise sees features, and not a numbered observation."""
    return has_features(model) or not (model.observations or model.defines("observe"))


def is_world_on_map(model: Model) -> bool:
    return not EPISODES.met_by(model) and PLACES.met_by(model)


def agents_meet(model: Model) -> bool:
    return model.space.header is not None


def kinds_of(model: Model) -> Mapping[str, Model]:
    """Each kind of a prepared world by its name, if it lists any."""
    return getattr(model, "_sim_kinds", {})


def world_of(model: Model) -> Model:
    """The world of a kind. Any other model is its own."""
    return model.world if isinstance(model, Kind) else model


def turns_of(model: Model) -> Turns:
    return getattr(world_of(model), "_sim_turns", None) or Turns()


def has_events(world: World) -> bool:
    return any(each.role == "event" for each in world._sim_schedules.values())


def spaces_of(model: Model) -> list[Space]:
    """The grid or plane and the networks of a prepared world."""
    return list(vars(model)["sim_agents"].all_spaces()) if agents_meet(model) else []


def _has_map(model: Model) -> bool:
    header = model.space.header
    return PLACES.met_by(model) or bool(header and header.places and model.layers())


MAP = Need("a layer, and agents who have places on it", _has_map)


def _has_rule(model: Model) -> bool:
    code = getattr(model.rule, "__code__", None) if model.defines("rule") else None
    return code is not None and code.co_argcount - inspect.ismethod(model.rule) == 2


RULE = Need("a method `rule(self, state, chance)` that returns an action", _has_rule)
APPEAL = member("appeal", "a model that says how appealing each action is")
