"""A Gymnasium environment as a model: compiled from its table, or else stepped from Python."""

import ast
import contextlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from decisim.adapters.recipe import (
    KEYWORD,
    GymModel,
    Recipe,
    keyword_defaults,
    mask_reader,
    time_limit,
)
from decisim.adapters.stepped import RANGES, MaskedSteppedModel, SteppedModel
from decisim.adapters.table import NoTable, published_table
from decisim.core.chance import Chance
from decisim.core.fields import Integer, Real
from decisim.core.model import Model
from decisim.core.outcome import Outcome, finish
from decisim.core.settings import setting
from decisim.errors import InputError
from decisim.native import State, python_only

STEPPED = ":stepped"
_EPISODE_LENGTH = 1000  # if the environment has no time limit
_REAL_DISCOUNT = 0.99  # Control tasks take short steps, and this is their usual discount.
_USE_MASK = "use_action_mask"
_OURS = {*Model.declared(), _USE_MASK, RANGES}


def from_gymnasium(env_id: str, /, **settings: Any) -> Model:
    """The model for a registered environment. Its keyword arguments are the model's settings.

    Args:
        env_id: Its id. With `:stepped` after it, it is stepped from Python even if it has a table.
        **settings: Its keyword arguments, and those that every model has, such as `discount`.
    """
    if not isinstance(env_id, str):
        raise InputError("Register the environment with gymnasium.register, and give its id.")
    return _from_settings(env_id, settings).replace({})  # which goes by the checked values


def _from_settings(env_id: str, settings: Mapping[str, Any]) -> Model:
    _refuse_time_limit(settings)
    keywords = {k: _literal(v) for k, v in settings.items() if k not in _OURS}
    recipe = Recipe(env_id.removesuffix(STEPPED), keywords)
    masked = settings.get(_USE_MASK) is not False
    return _model_class(recipe, env_id.endswith(STEPPED), masked)(**settings)


def _refuse_time_limit(settings: Mapping[str, Any]) -> None:
    if "max_episode_steps" in settings:
        raise InputError("A model's time limit is `episode_length`, not `max_episode_steps`.")


@python_only
def _replace(self: GymModel, changes: Mapping[str, Any]) -> Model:
    """Keywords may change the time limit, or make the table untrue. A shift keeps the class."""
    _refuse_time_limit(changes)
    changed = Model.replace(self, changes)
    if "_built" not in vars(self):
        return _from_settings(self.name.removeprefix("gym:"), changed.given())
    if _USE_MASK in changes:
        raise InputError(f"`{_USE_MASK}` cannot be shifted. Start a new run.")
    return changed


def _blank(self: GymModel) -> tuple[Any, ...]:
    """The class was made on demand, so another process has to make it again."""
    return _from_settings, (self.name.removeprefix("gym:"), self.given())


class TableModel(GymModel):
    """Draws each step from the environment's own table, so it is compiled and can be solved."""

    def setup(self) -> None:
        try:
            table = published_table(self.recipe(), self.defines("legal"))
        except NoTable as reason:
            raise InputError(
                f"With these settings {self.name} cannot be compiled, since {reason}. "
                f"Use {self.name}{STEPPED} to step it from Python."
            ) from None
        self.state = {"observation": Integer(0, len(table.starts.probabilities) - 1)}
        self.actions = table.actions
        self.starts, self.first = table.starts.unpacked(), table.first
        self.probabilities, self.outcomes = table.probabilities, table.outcomes
        self.allowed = table.legal

    def start(self, state: State, chance: Chance) -> None:
        state.observation = chance.pick(self.starts)

    def step(self, state: State, action: int, chance: Chance) -> Outcome:
        pair = state.observation * self.action_count + action
        first, last = self.first[pair], self.first[pair + 1]
        outcome = self.outcomes[first + chance.pick(self.probabilities[first:last])]
        state.observation = outcome.state
        return finish(outcome.reward) if outcome.ends else complex(outcome.reward)


class MaskedTableModel(TableModel):
    """Only the actions in the environment's mask are legal."""

    def legal(self, state: State, action: int) -> bool:
        return bool(self.allowed[state.observation, action])


@lru_cache(maxsize=64)
def _model_class(recipe: Recipe, stepped: bool, masked: bool) -> type[GymModel]:
    with recipe.make() as env:
        is_real = any(isinstance(each, Real) for each in recipe.state_fields(env).values())
        is_listed = isinstance(recipe.actions(env), int)
        defaults, limit = keyword_defaults(env), time_limit(env)
    has_mask = is_listed and mask_reader(recipe) is not None
    masked &= has_mask
    kind: type[GymModel] = MaskedSteppedModel if masked else SteppedModel
    if is_listed and not (stepped or is_real):
        with contextlib.suppress(NoTable):
            limit = published_table(recipe, masked).limit or limit
            kind = MaskedTableModel if masked else TableModel
    members: dict[str, Any] = {
        "__module__": __name__,
        "__doc__": f"Gymnasium's {recipe.env_id}.",
        "name": f"gym:{recipe.env_id}{STEPPED * stepped}",
        "_env_id": recipe.env_id,
        "replace": _replace,
        "_blank": _blank,
        "episode_length": limit or _EPISODE_LENGTH,
    }
    hints: dict[str, Any] = members.setdefault("__annotations__", {})
    if is_real:
        members["discount"] = _REAL_DISCOUNT
        members[RANGES] = setting(None, "[[low,high],…] for learners; from the Box or play if none")
        hints[RANGES] = _ANY_LITERAL
    if has_mask:
        members[_USE_MASK] = setting(True, "Whether only the actions in its mask are legal")
        hints[_USE_MASK] = bool
    for keyword, default in defaults.items():
        attribute = KEYWORD + keyword
        alias = attribute if keyword in _OURS else keyword
        members[attribute] = setting(default, "A keyword argument of the environment", alias=alias)
        # Only a flag is checked, since any text at all would count as true.
        hints[attribute] = bool if isinstance(default, bool) else _ANY_LITERAL
    return type(kind.__name__, (kind,), members)


def _literal(value: Any) -> Any:
    """Text from the command line as the number, list or tuple that it spells, if it does."""
    if not isinstance(value, str):
        return value.tolist() if isinstance(value, np.ndarray) else value
    try:
        return ast.literal_eval(value.title() if value.lower() in ("true", "false") else value)
    except (ValueError, SyntaxError):
        return value


_ANY_LITERAL: Any = Annotated[Any, BeforeValidator(_literal)]
