"""A single-agent model as a Gymnasium environment."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.controls import ActionFilter, field_limits, given_numbers
from decisim.adapters.extra import gym_extra
from decisim.adapters.observer import is_numbered
from decisim.adapters.registration import spec_options
from decisim.adapters.spaces import action_space, box
from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.core.action_space import has_components
from decisim.core.axes import Features, feature_fields
from decisim.core.chance import Chance
from decisim.core.model import Model
from decisim.core.outcome import Fate
from decisim.core.shared import has_shared_arrays
from decisim.core.snapshot import snapshot
from decisim.core.world import World
from decisim.errors import InputError
from decisim.native import Compiled, explained, faults, kernel, state_at
from decisim.simulation.layer_updates import LayerUpdates
from decisim.simulation.streams import Purpose

with gym_extra():
    import gymnasium

_FINISHED, _CUT_SHORT = int(Fate.FINISHED), int(Fate.CUT_SHORT)  # An enum is slow to look up.


class _Agent(Compiled):
    """One agent in a model. One call into compiled code does all of a step's work."""

    def __init__(self, model: Model, strict: bool) -> None:
        self.model, self.action_filter = model, ActionFilter(model, strict)
        self.chance, self.layer_updates = Chance(0, Purpose.STEP), LayerUpdates(model)
        self.states = np.zeros((1, model.state_words), dtype=np.int64)
        self.mask = np.zeros(model.action_count, dtype=np.int8)
        self.is_numbered, self.features = is_numbered(model), Features(model)
        self.observation = 0

    @kernel
    def begin(self) -> int:
        self.model.begin(state_at(self.states, 0), self.chance)
        self._observe()
        return self.observation

    @kernel
    def step(self, action: float) -> tuple[int, float, int, bool]:
        """The observation, the reward, the `Fate`, and whether the action was replaced."""
        state = state_at(self.states, 0)
        self.model.sim_clock.now += 1
        self.layer_updates.advance()
        taken = self.action_filter.legal_action(self.model, state, action)
        reward, fate = self.model.live(state, taken, 0, self.chance)
        if fate != Fate.FINISHED or self.model.is_valid(state):  # A last state may be anything.
            self._observe()
        return self.observation, reward, fate, taken != action

    def _observe(self) -> None:
        state = state_at(self.states, 0)
        if not self.model.is_valid(state):
            raise ValueError("a state left its declared range")
        if self.is_numbered:
            self.observation = self.model.percept(state)
        else:
            self.features.read(self.model, state)
        self.action_filter.mark_legal(self.model, state, self.mask)


class ModelEnv(gymnasium.Env[Any, Any]):
    """See `to_gymnasium`."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi", "rgb_array"], "render_fps": 4}  # type: ignore[misc]

    def __init__(
        self,
        model: ModelLike,
        strict: bool = False,
        render_mode: str | None = None,
        **parameters: Any,
    ) -> None:
        self._settings, self._strict = as_model(model, parameters), strict
        if isinstance(self._settings, World):
            raise InputError(f"{self._settings.name} has many agents. Use ds.to_pettingzoo.")
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(f"render_mode is 'ansi', 'rgb_array' or None, not {render_mode!r}.")
        self.render_mode = render_mode
        self._build()
        built = self.model
        self.action_space = action_space(built)
        self._numbered, self._real_actions = is_numbered(built), built.real_actions
        self._has_components = has_components(built.actions)
        self._lowest, self._highest = built.lowest, built.highest
        self.observation_space = (
            gymnasium.spaces.Discrete(built.observations)
            if self._numbered
            else box(field_limits(feature_fields(built), ranges=True))
        )
        self._limit: float = built.horizon or built.episode_length
        self._steps_left: float = 0
        self._stream: np.random.Generator | None = None

    def _build(self, model: Model | None = None) -> None:
        self.model = model or self._settings.build()
        self._agent = _Agent(self.model, self._strict).pack(self.model.binding)
        self._state, self._mask = self._agent.states[0], self._agent.mask

    def drop_default_limit(self) -> None:
        """Let a `TimeLimit` around this environment replace the model's default episode length."""
        if not self.model.horizon and "episode_length" not in self._settings.given():
            self._limit = math.inf

    def _has_changed(self) -> bool:
        """Whether steps may have left a trace in the model itself."""
        return has_shared_arrays(self.model) or bool(snapshot(self.model).assigned)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """With a seed, a new run. Without one, the next episode of the same run."""
        if seed is not None:
            super().reset(seed=seed)
            if self._has_changed():
                self._build()
        if self._stream is None and self.spec:  # A user's own id has no `OuterTimeLimit`.
            registered = gymnasium.registry.get(self.spec.id)
            if registered and registered.max_episode_steps:
                self.drop_default_limit()
        if self.np_random is not self._stream:
            self._stream = self.np_random
            self._agent.chance.counter = np.uint64(self._stream.integers(2**63))
        self._steps_left = self._limit
        number, info = self._explained(self._agent.begin), self._info()
        return self._observation(number, info), info

    def _info(self) -> dict[str, Any]:
        return {} if self._real_actions else {"action_mask": self._mask.copy()}

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are legal now, under the name that sb3-contrib looks for."""
        return self._mask.astype(bool)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._stream is None:
            raise gymnasium.error.ResetNeeded("Call reset before the first step.")
        try:
            if self._has_components:
                number = float(given_numbers(self.model, [action], 1)[0])
            else:
                number = float(action.item() if isinstance(action, np.ndarray) else action)
        except (TypeError, ValueError):
            number = math.nan
        if self._real_actions and not math.isnan(number):
            number = min(max(number, self._lowest), self._highest)
        elif not (self._lowest <= number <= self._highest and number.is_integer()):
            raise InputError(f"The action {action} is not in {self.action_space}.")
        observation, reward, fate, replaced = self._explained(self._agent.step, number)
        self._steps_left -= 1
        terminated = fate == _FINISHED
        truncated = (self._steps_left <= 0 and not terminated) or fate == _CUT_SHORT
        info = self._info()
        info["replaced"] = replaced
        return self._observation(observation, info), reward, terminated, truncated, info

    def _observation(self, number: int, info: dict[str, Any]) -> Any:
        if self._numbered:
            return number
        space: Any = self.observation_space
        values = self._agent.features.values
        within = np.minimum(np.maximum(values, space.low), space.high)
        info["clipped"] = within.tobytes() != values.tobytes()
        return within

    def _explained(self, call: Callable[..., Any], *arguments: float) -> Any:
        """`explained` costs more than a step, so it is entered only after a failure."""
        pending = faults.pending
        pending.place = pending.error = None
        try:
            return call(*arguments)
        except Exception as error:
            noted, fault = (pending.place, pending.error), self.model.space.fault(self._state)
            with explained():
                pending.place, pending.error = noted
                raise ValueError(fault) if fault else error from None

    def render(self) -> Any:
        """The state's fields, as text or as a picture of that text."""
        if self.render_mode is None:
            return None
        text = repr(self.model.space.state_class.from_buffer_copy(self._state))
        if self.render_mode == "ansi":
            return text
        from PIL import Image, ImageDraw

        lines = text.split(", ")
        picture = Image.new("RGB", (384, 32 * (len(lines) + 1)), "white")
        ImageDraw.Draw(picture).text((16, 16), "\n".join(lines), "black", font_size=20, spacing=12)
        return np.array(picture)

    def __getstate__(self) -> dict[str, Any]:
        """For `copy.deepcopy` and `pickle`, which cannot carry machine code."""
        if not self.model.replayable:
            raise InputError(f"{self.model.name} runs outside decisim, so it cannot be copied.")
        kept = {name: value for name, value in vars(self).items() if name != "_agent"}
        return kept | {"_progress": (self._agent.chance.counter, self._agent.observation)}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        counter, observation = kept.pop("_progress")
        vars(self).update(kept)
        self._build(self.model)
        self._state[:], self._agent.chance.counter = kept["_state"], counter
        self._mask[:], self._agent.observation = kept["_mask"], observation


class OuterTimeLimit(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Makes `max_episode_steps` count, which `gymnasium.make` does not tell an environment."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        if isinstance(env, gymnasium.wrappers.TimeLimit) and isinstance(env.unwrapped, ModelEnv):
            env.unwrapped.drop_default_limit()


@takes_parameters
def to_gymnasium(
    model: ModelLike, /, *, strict: bool = False, render_mode: str | None = None, **parameters: Any
) -> ModelEnv:
    """A model as a Gymnasium environment.

    `info["action_mask"]` and `action_masks()` mark the legal actions. An illegal one is replaced
    by a legal one, and `info["replaced"]` says so.

    Args:
        model: A single-agent model: a name, `file.py:Name`, a class or an instance.
        strict: Raise at an illegal action, instead of replacing it.
        render_mode: "ansi" or "rgb_array", for `render` to show the state's fields.
        **parameters: Values for parameters of the model.
    """
    keywords = {"model": as_model(model, parameters), "strict": strict, "render_mode": render_mode}
    env = ModelEnv(**keywords)  # type: ignore[arg-type]
    env.spec = gymnasium.envs.registration.EnvSpec(
        "decisim/Model", kwargs=keywords, **spec_options()
    )
    return env
