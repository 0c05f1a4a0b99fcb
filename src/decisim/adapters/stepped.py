"""An outside environment that is stepped from Python, under the same compiled learners."""

import ctypes
import math
from functools import lru_cache
from typing import Any, Self

import numpy as np

from decisim.adapters.recipe import (
    Environment,
    GymModel,
    Recipe,
    mask_reader,
    whole_numbers,
)
from decisim.core.chance import Chance
from decisim.core.fields import Integer
from decisim.core.outcome import Fate, Outcome, StepResult, checked, finish
from decisim.errors import RunError
from decisim.native import State

_GOES_ON, _FINISHED, _CUT_SHORT = map(int, (Fate.GOES_ON, Fate.FINISHED, Fate.CUT_SHORT))


class SteppedModel(GymModel):
    """Each agent has an environment of its own, found by the address of its state."""

    replayable = False
    interpreted = True

    def setup(self) -> None:
        self._recipe = self.recipe()
        fields, self._actions = _spaces(self._recipe)
        self.state, self.actions = fields, len(self._actions)
        self._fields = [(name, field.low, field.size) for name, field in fields.items()]
        self._running: dict[int, tuple[Recipe, Environment]] = {}

    def start(self, state: State, chance: Chance) -> None:
        recipe, env = self._running.get(ctypes.addressof(state), (None, None))
        if env is None or recipe is not self._recipe:
            env = self._recipe.make()
            self._running[ctypes.addressof(state)] = self._recipe, env
        self._set_state(state, env, *env.reset(seed=int(chance.integer(0, 2**31 - 1))))

    def step(self, state: State, action: int, chance: Chance) -> Outcome:
        reward, fate = self.live(state, action, 0, chance)
        return finish(reward) if fate == _FINISHED else reward

    def live(self, state: State, action: float, effort: int, chance: Chance) -> StepResult:
        if (running := self._running.get(ctypes.addressof(state))) is None:
            raise RunError(f"{self.name} cannot go on from a saved or copied state.")
        env = running[1]
        observation, reward, terminated, truncated, info = env.step(self._actions[int(action)])
        if not terminated:  # A last observation may lie outside the declared space.
            self._set_state(state, env, observation, info)
        fate = _FINISHED if terminated else _CUT_SHORT if truncated else _GOES_ON
        paid = float(reward)
        return StepResult(paid if math.isfinite(paid) else checked(paid).real, fate)

    def _set_state(self, state: State, env: Environment, observation: Any, info: Any) -> None:
        numbers = whole_numbers(env.observation_space, observation)
        for (name, low, size), number in zip(self._fields, numbers, strict=True):
            if not 0 <= number - low < size:
                raise RunError(
                    f"{self.name} gave the observation {observation}, which is not in its space "
                    f"{env.observation_space}."
                )
            ctypes.Structure.__setattr__(state, name, number)  # quicker, and it is checked

    def labels(self) -> list[Any]:
        """The environment's own numbers, which need not start at 0."""
        return list(self._actions)

    # `Model` has these two as well, written for the compiler; as Python they are slow.

    def allows(self, state: State, action: float) -> bool:
        return action % 1 == 0 and 0 <= action < len(self._actions)

    def percept(self, state: State) -> int:
        number = 0
        for name, low, size in self._fields:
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
            if np.shape(mask) != (len(self._actions),):
                raise RunError(f"{self.name} gave the mask {mask}, not a flag for each action.")
            flags = np.asarray(mask, dtype=bool).tolist()
            self._masks[ctypes.addressof(state)] = self._last_masks[self.percept(state)] = flags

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
def _spaces(recipe: Recipe) -> tuple[dict[str, Integer], range]:
    with recipe.make() as env:
        actions: Any = env.action_space
        fields = recipe.state_fields(env)
    return fields, range(actions.start, actions.start + actions.n)
