"""An outside environment that is stepped from Python, under the same compiled learners."""

import ctypes
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Self

import numpy as np

from decisim.adapters.recipe import Environment, GymModel, Recipe, mask_reader, numbers_in
from decisim.core.action_space import real_actions_of
from decisim.core.axes import unranged
from decisim.core.chance import Chance
from decisim.core.fields import Integer, Real
from decisim.core.outcome import Fate, Outcome, StepResult, checked, finish
from decisim.errors import InputError, RunError
from decisim.native import State

RANGES = "observation_ranges"
_PROBING_STEPS = 3000
_GOES_ON, _FINISHED, _CUT_SHORT = map(int, (Fate.GOES_ON, Fate.FINISHED, Fate.CUT_SHORT))


class SteppedModel(GymModel):
    """Each agent has an environment of its own, found by the address of its state."""

    replayable = False
    interpreted = True

    def setup(self) -> None:
        self._recipe = self.recipe()
        fields, self.actions, self._action_space = _spaces(self._recipe)
        self.state = fields | _given_ranges(self.name, fields, getattr(self, RANGES, None))
        self._first_action = int(getattr(self._action_space, "start", 0))
        whole = ((name, field) for name, field in fields.items() if isinstance(field, Integer))
        self._whole = {name: (field.low, field.size) for name, field in whole}
        self._names = list(fields)
        self._running: dict[int, tuple[Recipe, Environment]] = {}

    def start(self, state: State, chance: Chance) -> None:
        recipe, env = self._running.get(ctypes.addressof(state), (None, None))
        if env is None or recipe is not self._recipe:
            env = self._recipe.make()
            self._running[ctypes.addressof(state)] = self._recipe, env
        self._set_state(state, env, *env.reset(seed=int(chance.integer(0, 2**31 - 1))))

    def step(self, state: State, action: Any, chance: Chance) -> Outcome:
        reward, fate = self.live(state, self.as_number(action), 0, chance)
        return finish(reward) if fate == _FINISHED else reward

    def live(self, state: State, action: float, effort: int, chance: Chance) -> StepResult:
        if (running := self._running.get(ctypes.addressof(state))) is None:
            raise RunError(f"{self.name} cannot go on from a saved or copied state.")
        env = running[1]
        observation, reward, terminated, truncated, info = env.step(self._outside(action))
        if not terminated:  # A last observation may lie outside the declared space.
            self._set_state(state, env, observation, info)
        fate = _FINISHED if terminated else _CUT_SHORT if truncated else _GOES_ON
        paid = float(reward)
        return StepResult(paid if math.isfinite(paid) else checked(paid).real, fate)

    def _outside(self, action: float) -> Any:
        if not self.real_actions:
            return self._first_action + int(action)
        space, components = self._action_space, real_actions_of(self).components(np.array([action]))
        return components.astype(space.dtype).reshape(space.shape)

    def _set_state(self, state: State, env: Environment, observation: Any, info: Any) -> None:
        numbers = numbers_in(env.observation_space, observation)
        for name, number in zip(self._names, numbers, strict=True):
            whole = self._whole.get(name)
            if not (0 <= number - whole[0] < whole[1] if whole else math.isfinite(number)):
                raise RunError(
                    f"{self.name} gave the observation {observation}, which is not in its space "
                    f"{env.observation_space}."
                )
            ctypes.Structure.__setattr__(state, name, number)  # quicker, and it is checked

    def labels(self) -> list[Any]:
        """The environment's own numbers, which need not start at 0."""
        return [each + self._first_action if self._first_action else each for each in self._labels]

    # `Model` has these two as well, written for the compiler; as Python they are slow.

    def allows(self, state: State, action: float) -> bool:
        return self.lowest <= action <= self.highest and (self.real_actions or action % 1 == 0)

    def percept(self, state: State) -> int:
        number = 0
        for name, (low, size) in self._whole.items():
            number = number * size + getattr(state, name) - low
        return number

    def continue_from(self, before: Self) -> None:
        """Episodes under way go on in their old environments."""
        super().continue_from(before)
        self._running = before._running


class MaskedSteppedModel(SteppedModel):
    """Only the actions in the environment's mask are legal."""

    def setup(self) -> None:
        super().setup()
        self._read_mask = mask_reader(self._recipe)
        self._masks: dict[int, list[bool]] = {}  # by the address of a running agent's state
        self._last_masks: dict[int, list[bool]] = {}  # by observation, for reading off a policy

    def _set_state(self, state: State, env: Environment, observation: Any, info: Any) -> None:
        super()._set_state(state, env, observation, info)
        if self._read_mask:
            mask = self._read_mask(env, observation, info)
            if np.shape(mask) != (self.action_count,):
                raise RunError(f"{self.name} gave the mask {mask}, not a flag for each action.")
            flags = np.asarray(mask, dtype=bool).tolist()
            self._masks[ctypes.addressof(state)] = flags
            if self.observations:
                self._last_masks[self.percept(state)] = flags

    def legal(self, state: State, action: int) -> bool:
        flags = self._masks.get(ctypes.addressof(state))
        flags = flags or self._last_masks.get(self.percept(state))
        return flags is None or flags[action]

    def allows(self, state: State, action: float) -> bool:
        return super().allows(state, action) and self.legal(state, int(action))

    def continue_from(self, before: Self) -> None:
        super().continue_from(before)
        self._masks, self._last_masks = before._masks, before._last_masks


@lru_cache(maxsize=16)
def _spaces(recipe: Recipe) -> tuple[dict[str, Integer | Real], Any, Any]:
    with recipe.make() as env:
        fields = recipe.state_fields(env)
        if unranged(fields):
            fields = _with_seen_ranges(env, fields)
        actions, space = recipe.actions(env), env.action_space
    return fields, actions, space


def _with_seen_ranges(
    env: Environment, fields: Mapping[str, Integer | Real]
) -> dict[str, Integer | Real]:
    """An unbounded part, such as CartPole's speeds, gets the range that random play reaches."""
    env.action_space.seed(0)
    seen, is_over = [numbers_in(env.observation_space, env.reset(seed=0)[0])], False
    for _ in range(_PROBING_STEPS):
        if is_over:
            env.reset()
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        seen.append(numbers_in(env.observation_space, observation))
        is_over = terminated or truncated
    ends = zip(np.min(seen, axis=0).tolist(), np.max(seen, axis=0).tolist(), strict=True)
    return {
        name: Real(low, high) if field == Real() and -math.inf < low < high < math.inf else field
        for (name, field), (low, high) in zip(fields.items(), ends, strict=True)
    }


def _given_ranges(name: str, fields: Mapping[str, Any], ranges: Any) -> dict[str, Real]:
    if ranges is None:
        return {}
    real = [field for field in fields if isinstance(fields[field], Real)]
    try:
        return {field: Real(low, high) for field, (low, high) in zip(real, ranges, strict=True)}
    except (TypeError, ValueError, InputError):
        raise InputError(
            f"{name}: `observation_ranges` needs a pair [low,high] for each of {len(real)} real "
            f"numbers in an observation, not {ranges}."
        ) from None
