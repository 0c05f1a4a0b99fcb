"""How to make an outside environment, and which of its spaces we can use."""

import inspect
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from decisim.adapters.extra import gym_extra
from decisim.catalog.names import as_model
from decisim.core.model import Model
from decisim.core.spaces import Integer
from decisim.errors import InputError
from decisim.native import python_only

with gym_extra():
    import gymnasium
    from gymnasium import spaces

Environment = gymnasium.Env[Any, Any]
KEYWORD = "env_"  # before the attribute that holds a keyword argument, so that none clashes
_NO_TIME_LIMIT = -1
_MAX_FIELDS = 62  # With more, the states could not be numbered.


class Recipe:
    """An id and keyword arguments. Equal recipes make the same environment."""

    def __init__(self, env_id: str, keywords: Mapping[str, Any]) -> None:
        self.env_id, self.keywords = env_id, dict(keywords)
        # A notebook may register another environment under the same id.
        spec = gymnasium.registry.get(env_id.rpartition(":")[2])
        self._key = env_id, repr(sorted(keywords.items())), repr(spec), spec and spec.entry_point

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self._key == other._key

    def make(self) -> Environment:
        """The environment without its time limit, which is `episode_length` to us."""
        try:
            env = gymnasium.make(
                self.env_id, _NO_TIME_LIMIT, disable_env_checker=True, **self.keywords
            )
        except Exception as error:  # An environment may raise anything at a bad argument.
            given = "".join(f", {key}={value!r}" for key, value in self.keywords.items())
            raise InputError(
                f"Gymnasium cannot make {self.env_id}{given}: {type(error).__name__}: {error}"
            ) from None
        if not isinstance(env.action_space, spaces.Discrete):
            raise InputError(
                f"gym:{self.env_id} has the action space {env.action_space}, but decisim needs "
                "Discrete actions. Register a version with a wrapper that lists them."
            )
        return env

    def state_fields(self, env: Environment) -> dict[str, Integer]:
        """One whole-number field for each part of an observation."""
        ranges = list(itertools.islice(_ranges(env.observation_space), _MAX_FIELDS + 1))
        whole = [each for each in ranges if each]
        if len(whole) < len(ranges) or not 0 < len(whole) <= _MAX_FIELDS:
            raise InputError(
                f"gym:{self.env_id} has the observation space {env.observation_space}, but decisim "
                "needs a few whole numbers: Discrete, MultiDiscrete, or a Tuple or Dict of them. "
                "Register a version with a wrapper that sorts observations into bins."
            )
        if len(whole) == 1:
            return {"observation": whole[0]}
        return {f"observation_{place}": each for place, each in enumerate(whole)}


class GymModel(Model):
    """A model of an outside environment. Each id gets a subclass, with settings of its own."""

    _env_id: ClassVar[str]

    @python_only
    def recipe(self) -> Recipe:
        keywords = {
            name.removeprefix(KEYWORD): getattr(self, name)
            for name, field in self._defaults.items()
            if field.alias in self.given()
        }
        return Recipe(self._env_id, keywords)

    def _blank(self) -> tuple[Any, ...]:
        """The class was made on demand, so another process has to make it again."""
        return as_model, (self.name, self.given())


def _ranges(space: spaces.Space[Any]) -> Iterator[Integer | None]:
    if isinstance(space, spaces.Discrete):
        yield Integer(int(space.start), int(space.start + space.n - 1))
    elif isinstance(space, spaces.Tuple | spaces.Dict):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            yield from _ranges(part)
    elif isinstance(space, spaces.MultiDiscrete):
        for start, count in zip(space.start.flat, space.nvec.flat, strict=True):
            yield Integer(int(start), int(start + count - 1))
    elif isinstance(space, spaces.MultiBinary):
        yield from [Integer(0, 1)] * int(np.prod(space.shape))
    elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.integer):
        for low, high in zip(space.low.flat, space.high.flat, strict=True):
            yield Integer(int(low), int(high))
    else:
        yield None


def whole_numbers(space: spaces.Space[Any], observation: Any) -> list[int]:
    """An observation's parts, in the order of `state_fields`."""
    if isinstance(space, spaces.Discrete):
        return [int(observation)]
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return [number for key, part in parts for number in whole_numbers(part, observation[key])]
    return [int(number) for number in np.ravel(observation)]


def keyword_defaults(env: Environment) -> dict[str, Any]:
    """The keyword arguments that `env` takes, as registered or else as its constructor has them."""
    named = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    parameters = inspect.signature(type(env.unwrapped)).parameters.values()
    found = {p.name: p.default for p in parameters if p.kind in named and p.default is not p.empty}
    found |= env.spec.kwargs if env.spec else {}
    found.pop("render_mode", None)
    return found


def time_limit(env: Environment) -> int | None:
    spec = env.spec and gymnasium.registry.get(env.spec.id)
    return spec.max_episode_steps if spec else None
