"""How to make an outside environment, and which of its spaces we can use."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from decisim.adapters.extra import gym_extra
from decisim.core.fields import Integer, Interval, Real
from decisim.core.model import Model
from decisim.errors import InputError
from decisim.native import explained, python_only

with gym_extra():
    import gymnasium
    from gymnasium import spaces
    from gymnasium.envs.registration import load_env_creator
    from gymnasium.wrappers import TimeLimit

Environment = gymnasium.Env[Any, Any]
MaskReader = Callable[[Environment, Any, Mapping[str, Any]], Any]
MASK = "action_mask"
KEYWORD = "env_"  # before the attribute that holds a keyword argument, so that none clashes
_NO_TIME_LIMIT = -1
_HUGE = 1e30  # Some environments write the largest float for no limit.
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
        """The environment without its registered time limit, which is `episode_length` to us."""
        try:
            env = gymnasium.make(
                self.env_id, _NO_TIME_LIMIT, disable_env_checker=True, **self.keywords
            )
        except Exception as error:  # An environment may raise anything at a bad argument.
            given = "".join(f", {key}={value!r}" for key, value in self.keywords.items())
            raise InputError(
                f"Gymnasium cannot make {self.env_id}{given}: {type(error).__name__}: {error}"
            ) from None
        self.actions(env)
        return env

    def actions(self, env: Environment) -> int | Interval | list[Interval]:
        space = env.action_space
        if isinstance(space, spaces.Discrete):
            return int(space.n)
        if not (isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating)):
            raise InputError(
                f"gym:{self.env_id} has the action space {space}, but decisim needs Discrete "
                "actions or a Box of real numbers. Register a version with a wrapper for them."
            )
        if not space.is_bounded():
            raise InputError(
                f"gym:{self.env_id} has the unbounded action space {space}, so actions cannot be "
                "spread over it. Give the Box finite ends, in the environment or in a wrapper."
            )
        ends = zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True)
        intervals = [Interval(low, high) for low, high in ends]
        return intervals[0] if len(intervals) == 1 else intervals

    def state_fields(self, env: Environment) -> dict[str, Integer | Real]:
        """One field for each part of an observation. An unbounded one has no range yet."""
        ranges = list(itertools.islice(_ranges(env.observation_space), _MAX_FIELDS + 1))
        fields = [each for each in ranges if each]
        if len(fields) < len(ranges) or not 0 < len(fields) <= _MAX_FIELDS:
            raise InputError(
                f"gym:{self.env_id} has the observation space {env.observation_space}, but decisim "
                f"needs up to {_MAX_FIELDS} numbers: Discrete, MultiDiscrete, Box, or a Tuple or "
                "Dict of them. Register a version with a wrapper that gives fewer."
            )
        if len(fields) == 1:
            return {"observation": fields[0]}
        return {f"observation_{place}": each for place, each in enumerate(fields)}


class GymModel(Model):
    """A model of an outside environment. Each id gets a subclass, with settings of its own."""

    _env_id: ClassVar[str]

    @python_only
    def recipe(self) -> Recipe:
        keywords = {
            name.removeprefix(KEYWORD): getattr(self, name)
            for name, field in self._defaults.items()
            if name.startswith(KEYWORD) and field.alias in self.given()
        }
        return Recipe(self._env_id, keywords)


def _ranges(space: spaces.Space[Any]) -> Iterator[Integer | Real | None]:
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
    elif isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        for low, high in zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True):
            yield Real(low, high) if -_HUGE < low < high < _HUGE else Real()
    else:
        yield None


def numbers_in(space: spaces.Space[Any], observation: Any) -> list[Any]:
    """An observation's parts, in the order of `state_fields`."""
    if isinstance(space, spaces.Discrete):
        return [int(observation)]
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        return [number for key, part in parts for number in numbers_in(part, observation[key])]
    is_real = isinstance(space, spaces.Box) and space.dtype.kind == "f"
    return list(np.asarray(observation, float if is_real else np.int64).ravel().tolist())


def _layers(env: Environment) -> Iterator[Environment]:
    """From the outermost wrapper in."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from _layers(env.env)


def keyword_defaults(env: Environment) -> dict[str, Any]:
    """The keyword arguments that `env` takes, as registered or else as its maker has them."""
    spec: Any = env.unwrapped.spec
    maker = spec.entry_point if callable(spec.entry_point) else load_env_creator(spec.entry_point)
    parameters = list(inspect.signature(maker).parameters.values())
    if any(p.kind is p.VAR_KEYWORD for p in parameters):  # It passes them on.
        parameters[:0] = inspect.signature(type(env.unwrapped)).parameters.values()
    named = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    found = {p.name: p.default for p in parameters if p.kind in named and p.default is not p.empty}
    found |= spec.kwargs
    found.pop("render_mode", None)
    return found


def time_limit(env: Environment) -> int | None:
    """The least of the registered limit and those that a factory has wrapped around `env`."""
    spec = env.unwrapped.spec
    limits = [each._max_episode_steps for each in _layers(env) if isinstance(each, TimeLimit)]
    registered = gymnasium.registry.get(spec.id) if spec else None
    if registered and registered.max_episode_steps:
        limits.append(registered.max_episode_steps)
    return min(limits, default=None)


@lru_cache(maxsize=64)
def mask_reader(recipe: Recipe) -> MaskReader | None:
    """How to find the legal actions after a reset or a step, in any of the three usual places."""
    with recipe.make() as env, explained():
        observation, info = env.reset(seed=0)
        has_method = env.has_wrapper_attr("action_masks")
    if MASK in info:
        return lambda env, observation, info: info.get(MASK)
    if isinstance(observation, Mapping) and MASK in observation:
        return lambda env, observation, info: observation[MASK]
    if has_method:
        return lambda env, observation, info: env.get_wrapper_attr("action_masks")()
    return None
