"""A many-agent world as a PettingZoo parallel environment, on the one population loop."""

import copy
import secrets
import zlib
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.controls import action_space, box
from decisim.adapters.extra import gym_extra
from decisim.adapters.playback import Observer, Playback
from decisim.catalog.names import ModelLike, as_model, takes_parameters
from decisim.core.world import World
from decisim.errors import InputError
from decisim.native import explained
from decisim.simulation.simulation import Simulation

with gym_extra():
    from pettingzoo import ParallelEnv

MAX_SIGHT = 100
_WRAPPER_STREAM = 2**32  # for SuperSuit's wrappers that draw from `np_random`; no run uses it
ByAgent = dict[str, Any]


class WorldEnv(ParallelEnv):  # type: ignore[misc]
    """See `to_pettingzoo`. After `reset`, `simulation` is the run itself."""

    metadata: ClassVar[dict[str, Any]] = {"name": "decisim_world_v0", "render_modes": []}
    render_mode = None

    def __init__(self, world: World, sight: int, max_cycles: int, strict: bool) -> None:
        self._world, self._sight, self._strict = world, sight, strict
        self.max_cycles = max_cycles
        prepared = world.prepare()
        limits = Observer(prepared, sight).limits()
        self.observation_names, self.action_names = list(limits), prepared.labels()
        self._observation_space, self._action_space = box(limits), action_space(prepared)
        # Made by the first reset, so that copies of a new environment do not all play alike.
        self._seeds: np.random.Generator | None = None
        self._run_seed = secrets.randbits(53)
        self.possible_agents = [_name(number) for number in range(world.agents)]
        self._action_spaces: ByAgent = {}
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> Any:
        return self._observation_space

    def action_space(self, agent: str) -> Any:
        """Each agent's own, since a space holds the generator that samples from it."""
        if agent not in self._action_spaces:
            self._action_spaces[agent] = space = copy.copy(self._action_space)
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
        self._attach_observer()
        self._run_seed = int(run_seed)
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
        playback: Any = self.simulation.mechanisms[0]
        acted, slots, known = self.agents, self._slots, len(self.possible_agents)
        playback.turns["action"][slots] = self._numbers(actions)
        self.simulation.advance()
        turns = playback.turns[slots]
        observations, infos = self._observe()
        rewards = dict(zip(acted, turns["reward"].tolist(), strict=True))
        terminated = dict(zip(acted, turns["finished"].tolist(), strict=True))
        for row in np.flatnonzero(turns["finished"]):
            observations[acted[row]], infos[acted[row]] = self._last_observation(), {}
        for agent, replaced in zip(acted, turns["replaced"].tolist(), strict=True):
            infos[agent]["replaced"] = replaced
        over = self.simulation.step >= self.max_cycles
        for child in self.possible_agents[known:]:
            if over:  # It would never act.
                del observations[child], infos[child]
            else:
                rewards[child], terminated[child], infos[child]["replaced"] = 0.0, False, False
        truncated = dict.fromkeys(terminated, False)
        if over:
            truncated = {agent: not finished for agent, finished in terminated.items()}
            self.agents = []
            del self.possible_agents[known:]
        return observations, rewards, terminated, truncated, infos

    def _numbers(self, actions: Mapping[str, Any]) -> NDArray[np.float64]:
        try:
            given = [actions[agent] for agent in self.agents]
            numbers = np.array(given, dtype=float).reshape(len(given))
        except KeyError as missing:
            raise InputError(f"Every living agent needs an action; {missing} has none.") from None
        except (TypeError, ValueError):
            raise InputError(f"Every action must be in {self._action_space}.") from None
        world = self.simulation.model
        within = np.minimum(np.maximum(numbers, world.lowest), world.highest)
        wrong = np.isnan(numbers) if world.real_actions else np.rint(within) != numbers
        if wrong.any():
            agent = self.agents[wrong.argmax()]
            raise InputError(f"{agent}'s action {actions[agent]} is not in {self._action_space}.")
        return np.asarray(within)

    def _observe(self) -> tuple[ByAgent, ByAgent]:
        """Note who is alive, and return their observations and infos."""
        crowd, names = self.simulation.crowd, self.possible_agents
        living = crowd.agents[: crowd.count]
        numbers = living["id"].tolist()
        names += map(_name, range(len(names), max(numbers, default=-1) + 1))
        self.agents, self._slots = [names[number] for number in numbers], living["slot"].copy()
        with explained():
            observed, masks = self._observer.observe(crowd)
        listed = not self.simulation.model.real_actions
        infos = [{"action_mask": mask} if listed else {} for mask in masks]
        return dict(zip(self.agents, observed, strict=True)), dict(
            zip(self.agents, infos, strict=True)
        )

    def _last_observation(self) -> NDArray[np.float64]:
        """The last observation of an agent that has died."""
        space = self._observation_space
        return np.asarray(np.clip(0.0, space.low, space.high))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_observer"}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        if "simulation" in attributes:
            self._attach_observer()

    def _attach_observer(self) -> None:
        world = self.simulation.model
        self._observer = Observer(world, self._sight).pack(world.binding)

    def render(self) -> None:
        """There is no picture here. `simulation.layers()` and `simulation.agents()` hold it all."""


def _name(number: int) -> str:
    return f"agent_{number}"


@takes_parameters
def to_pettingzoo(
    world: ModelLike,
    /,
    *,
    sight: int = 1,
    max_cycles: int = 1000,
    strict: bool = False,
    **parameters: Any,
) -> WorldEnv:
    """A world as a PettingZoo `ParallelEnv`. `possible_agents` grows as children are born.

    Args:
        world: A many-agent model: a name, `file.py:Name`, a class or an instance.
        sight: How many cells an agent on a map sees each way.
        max_cycles: The steps after which all agents are truncated.
        strict: Raise at an illegal action, instead of replacing it as `to_gymnasium` does.
        **parameters: Values for parameters of the world.
    """
    chosen = as_model(world, parameters)
    if not isinstance(chosen, World):
        raise InputError(f"{chosen.name} has a single agent. Use ds.to_gymnasium.")
    if not (isinstance(sight, int) and 0 <= sight <= MAX_SIGHT):
        raise InputError(f"sight must be a whole number from 0 to {MAX_SIGHT}, not {sight}.")
    if not (isinstance(max_cycles, int) and max_cycles >= 1):
        raise InputError(f"max_cycles must be a whole number, 1 or more, not {max_cycles}.")
    return WorldEnv(chosen, sight, max_cycles, strict)
