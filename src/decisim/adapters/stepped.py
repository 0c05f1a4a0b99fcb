"""An outside environment that is stepped from Python, under the same compiled learners."""

import ctypes
from functools import lru_cache
from typing import Any, Self

from decisim.adapters.recipe import Environment, GymModel, Recipe, whole_numbers
from decisim.core.chance import Chance
from decisim.core.model import Fate, Outcome, StepResult, checked, finish
from decisim.core.spaces import Integer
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
        self._show(state, env, env.reset(seed=int(chance.integer(0, 2**31 - 1)))[0])

    def step(self, state: State, action: int, chance: Chance) -> Outcome:
        reward, fate = self.live(state, action, 0, chance)
        return finish(reward) if fate == _FINISHED else reward

    def live(self, state: State, action: float, effort: int, chance: Chance) -> StepResult:
        if (running := self._running.get(ctypes.addressof(state))) is None:
            raise RunError(f"{self.name} cannot go on from a saved or copied state.")
        env = running[1]
        observation, reward, ends, cut_short, _ = env.step(self._actions[int(action)])
        if not ends:  # A last observation may lie outside the declared space.
            self._show(state, env, observation)
        fate = _FINISHED if ends else _CUT_SHORT if cut_short else _GOES_ON
        return StepResult(checked(float(reward)).real, fate)

    def _show(self, state: State, env: Environment, observation: Any) -> None:
        numbers = whole_numbers(env.observation_space, observation)
        for (name, low, size), number in zip(self._fields, numbers, strict=True):
            if not 0 <= number - low < size:
                raise RunError(
                    f"{self.name} gave the observation {observation}, which is not in its space "
                    f"{env.observation_space}."
                )
            setattr(state, name, number)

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


@lru_cache(maxsize=16)
def _spaces(recipe: Recipe) -> tuple[dict[str, Integer], range]:
    with recipe.make() as env:
        actions: Any = env.action_space
        fields = recipe.state_fields(env)
    return fields, range(actions.start, actions.start + actions.n)
