"""A many-agent world as a PettingZoo parallel environment, on the one population loop."""

import copy
import secrets
import zlib
from collections.abc import Mapping
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.controls import given_numbers
from decisim.adapters.extra import gym_extra
from decisim.adapters.outlook import Outlook, check_sight, observation_limits
from decisim.adapters.playback import Playback
from decisim.adapters.spaces import action_space, box
from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.core import needs
from decisim.core.world import World
from decisim.errors import InputError
from decisim.native import tag
from decisim.simulation.simulation import Simulation

with gym_extra():
    from pettingzoo import ParallelEnv

_WRAPPER_STREAM = 2**32  # for SuperSuit's wrappers that draw from `np_random`; no run uses it
_AGENT = "agent"  # the name of the one kind of a world that lists none
ByAgent = dict[str, Any]


class WorldEnv(ParallelEnv):  # type: ignore[misc]
    """See `to_pettingzoo`. After `reset`, `simulation` is the run itself."""

    metadata: ClassVar[dict[str, Any]] = {"name": "decisim_world_v0", "render_modes": []}
    render_mode = None

    def __init__(self, world: World, sight: float | None, max_cycles: int, strict: bool) -> None:
        self._world, self._sight, self._strict = world, sight, strict
        self.max_cycles = max_cycles
        prepared = world.prepare()
        check_sight(prepared, sight)
        self._kinds = kinds = list(needs.kinds_of(prepared)) or [_AGENT]
        models = dict(zip(kinds, prepared._kind_models(), strict=True))
        limits = {name: observation_limits(prepared, kind, sight) for name, kind in models.items()}
        self._observations_of = {name: box(limits[name]) for name in kinds}
        self._actions_of = {name: action_space(kind) for name, kind in models.items()}
        self.observation_names: Any = {name: list(limits[name]) for name in kinds}
        self.action_names: Any = {name: kind.labels() for name, kind in models.items()}
        if not needs.kinds_of(prepared):
            self.observation_names = self.observation_names[_AGENT]
            self.action_names = self.action_names[_AGENT]
        # Made by the first reset, so that copies of a new environment do not all play alike.
        self._seeds: np.random.Generator | None = None
        self._run_seed = secrets.randbits(53)
        founders = [name for name, kind in models.items() for _ in range(cast(World, kind).agents)]
        self.possible_agents = [f"{kind}_{number}" for number, kind in enumerate(founders)]
        self._action_spaces: ByAgent = {}
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> Any:
        return self._observations_of[self._kind_of(agent)]

    def _kind_of(self, agent: str) -> str:
        kind = self._kinds[0] if len(self._kinds) == 1 else agent.rpartition("_")[0]
        if kind not in self._kinds:
            raise InputError(f"{agent} is not an agent's name, such as {self._kinds[0]}_0.")
        return kind

    def action_space(self, agent: str) -> Any:
        """Each agent's own, since a space holds the generator that samples from it."""
        if agent not in self._action_spaces:
            self._action_spaces[agent] = space = copy.copy(self._actions_of[self._kind_of(agent)])
            # A child is born too late for a program to seed it along with the founders.
            space.seed(self._run_seed + (zlib.crc32(agent.encode()) << 53))
        return self._action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """The seed gives the same map, starts and luck as it does in `ds.run`."""
        seeds = self._seeds or np.random.default_rng()
        run_seed = int(seeds.integers(2**53)) if seed is None else seed
        self.simulation = Simulation(self._world, Playback(strict=self._strict), seed=run_seed)
        self._seeds = seeds if seed is None else np.random.default_rng(seed)
        self._run_seed, self._last_id = int(run_seed), -1
        self._attach()
        self.np_random = np.random.default_rng([self._run_seed, _WRAPPER_STREAM])
        self.possible_agents.clear()  # Always in place, since wrappers hold this very list.
        observations, infos = self._observe()
        self._action_spaces = {a: s for a, s in self._action_spaces.items() if a in observations}
        return observations, infos

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            if self._seeds and not actions:  # SuperSuit's `black_death` finds the end this way.
                return {}, {}, {}, {}, {}
            raise InputError("No agent is left to act. Call reset.")
        acted, known = self.agents, len(self.possible_agents)
        taken = self._play(self._numbers(actions))
        observations, infos = self._observe()
        crowd, count = self.simulation.crowd, self.simulation.population
        rewards = dict(zip(acted, taken["reward"].tolist(), strict=True))
        if needs.agents_meet(self.simulation.model):  # A child may be paid before its first turn.
            earned = crowd.states[:count, tag.LAST_REWARD].view(np.float64)
            rewards |= zip(self.agents, earned.tolist(), strict=True)
        has_ended = self.simulation.has_ended
        terminated = {agent: has_ended or agent not in observations for agent in acted}
        for agent, replaced in zip(acted, taken["replaced"].tolist(), strict=True):
            if agent not in observations:
                observations[agent], infos[agent] = self._last_observation(agent), {}
            infos[agent]["replaced"] = replaced
        over = has_ended or self.simulation.step >= self.max_cycles
        for child in self.possible_agents[known:]:
            if over:  # It would never act.
                del observations[child], infos[child]
                rewards.pop(child, None)
            else:
                rewards.setdefault(child, 0.0)
                terminated[child], infos[child]["replaced"] = False, False
        truncated = {agent: over and not finished for agent, finished in terminated.items()}
        if over:
            self.agents = []
            del self.possible_agents[known:]
        return observations, rewards, terminated, truncated, infos

    def _members(self) -> list[NDArray[np.intp]]:
        """The rows of each kind. `Playback` has one group for each."""
        groups = self.simulation.crowd.agents["group"][: self.simulation.population]
        return [np.flatnonzero(groups == number) for number in range(len(self._kinds))]

    def _play(self, numbers: NDArray[np.float64]) -> NDArray[Any]:
        """Make a tick, and return the turn of each agent that began it."""
        playbacks: list[Any] = self.simulation.mechanisms
        slots = self.simulation.crowd.agents["slot"][: len(numbers)].copy()
        turns = np.zeros(len(numbers), playbacks[0].turns.dtype)
        turns["action"], turns["row"] = numbers, np.arange(len(numbers))
        kinds = list(zip(playbacks, self._members(), strict=True))
        for playback, rows in kinds:
            playback.turns[slots[rows]] = turns[rows]
        self.simulation.advance()
        for playback, rows in kinds:
            turns[rows] = playback.turns[slots[rows]]
        return turns

    def _numbers(self, actions: Mapping[str, Any]) -> NDArray[np.float64]:
        found = np.zeros(len(self.agents))
        models = self.simulation.model._kind_models()
        for name, kind, rows in zip(self._kinds, models, self._members(), strict=True):
            agents, space = [self.agents[row] for row in rows.tolist()], self._actions_of[name]
            try:
                given = [actions[agent] for agent in agents]
                found[rows] = given_numbers(kind, given, len(given))
            except KeyError as missing:
                raise InputError(
                    f"Every living agent needs an action; {missing} has none."
                ) from None
            except (TypeError, ValueError):
                raise InputError(f"Every {name}'s action must be in {space}.") from None
            if (wrong := np.isnan(found[rows])).any():
                agent = agents[wrong.argmax()]
                raise InputError(f"{agent}'s action {actions[agent]} is not in {space}.")
        return found

    def _observe(self) -> tuple[ByAgent, ByAgent]:
        """Note who is alive, and return their observations and infos."""
        living = self.simulation.crowd.agents[: self.simulation.population]
        ids, groups = living["id"], living["group"].tolist()
        self.agents = [f"{self._kinds[g]}_{n}" for g, n in zip(groups, ids.tolist(), strict=True)]
        new = np.flatnonzero(ids > self._last_id)
        self.possible_agents += [self.agents[row] for row in new[np.argsort(ids[new])]]
        self._last_id = ids.max(initial=self._last_id)
        are_real = [kind.real_actions for kind in self.simulation.model._kind_models()]
        observations, infos = dict.fromkeys(self.agents), dict.fromkeys(self.agents)
        for is_real, seen in zip(
            are_real, self._outlook.observe(range(len(are_real))), strict=True
        ):
            for row, observed, mask in zip(seen.rows.tolist(), *seen[1:], strict=True):
                observations[self.agents[row]] = observed
                infos[self.agents[row]] = {} if is_real else {"action_mask": mask}
        return observations, infos

    def _last_observation(self, agent: str) -> NDArray[np.float64]:
        """The last observation of an agent that has died."""
        space = self.observation_space(agent)
        return np.asarray(np.clip(0.0, space.low, space.high))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_outlook"}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        if "simulation" in attributes:
            self._attach()

    def _attach(self) -> None:
        self._outlook = Outlook(self.simulation, self._sight)

    def render(self) -> None:
        """There is no picture here. `simulation.layers()` and `simulation.agents()` hold it all."""


@takes_parameters
def to_pettingzoo(
    world: ModelLike,
    /,
    *,
    sight: float | None = None,
    max_cycles: int = 1000,
    strict: bool = False,
    **parameters: Any,
) -> WorldEnv:
    """A world as a PettingZoo `ParallelEnv`. `possible_agents` grows as children are born.

    Args:
        world: A many-agent model: a name, `file.py:Name`, a class or an instance.
        sight: How many cells each way, or links, an agent sees; 1 by default. On a plane it is a
            distance, by default the plane's `radius` or else a tenth of its shorter side.
        max_cycles: The steps after which all agents are truncated.
        strict: Raise at an illegal action, instead of replacing it as `to_gymnasium` does.
        **parameters: Values for parameters of the world.
    """
    chosen = as_model(world, parameters)
    if not isinstance(chosen, World):
        raise InputError(f"{chosen.name} has a single agent. Use ds.to_gymnasium.")
    if not (isinstance(max_cycles, int) and max_cycles >= 1):
        raise InputError(f"max_cycles must be a whole number, 1 or more, not {max_cycles}.")
    return WorldEnv(chosen, sight, max_cycles, strict)
