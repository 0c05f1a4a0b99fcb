"""`Outlook`: every agent's observation and legal actions, as they will be when it next chooses."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from decisim.adapters.controls import Limits
from decisim.adapters.observer import Observer
from decisim.adapters.others import Others
from decisim.adapters.playback import Playback
from decisim.catalog.composition import Composition
from decisim.core import needs
from decisim.core.layer import Layer
from decisim.core.model import Model
from decisim.core.snapshot import restore, snapshot
from decisim.core.ticks import is_due
from decisim.core.world import World
from decisim.errors import InputError
from decisim.simulation.layer_updates import _first_ending
from decisim.simulation.simulation import Simulation
from decisim.spaces.plane import Plane

MAX_SIGHT = 100


class Seen(NamedTuple):
    """By the agents of one group."""

    rows: NDArray[np.intp]
    observations: NDArray[np.float64]
    masks: NDArray[np.int8]


def observation_limits(world: Model, kind: Model, sight: float | None) -> Limits:
    """The name and range of each number that an agent of this kind sees."""
    return Observer(world, kind, sight).limits() | Others(world, sight).limits


class Outlook:
    """A tick starts with events and `perceive`, which may change anything. So a twin runs them.

    Args:
        simulation: The run, which is never changed.
        sight: As for `to_pettingzoo`.
    """

    def __init__(self, simulation: Simulation, sight: float | None) -> None:
        self._simulation, self._sight = simulation, sight
        self._others = Others(simulation.model, sight)
        self._twin: Simulation
        self._copied: Model | None = None
        self._observers: dict[bool, tuple[Model, list[Observer]]] = {}  # of the run or its twin

    def observe(self, groups: Sequence[int]) -> list[Seen]:
        real = self._simulation
        if self._needs_preview():
            if self._copied is not real.model:  # at first, and after a shift
                self._twin, self._copied = _twin_of(real), real.model
            twin = self._twin
            _catch_up(twin, real)
            loop: Any = twin._loop
            loop.reserve([group.count for group in twin._groups], 1)
            with twin._explained():
                loop.preview(False)
            return self._read(twin, loop.counts.rows, groups)
        real.model.sim_clock.now += 1  # Agents choose after the next step's regrowth.
        try:
            return self._read(real, real.population, groups)
        finally:
            real.model.sim_clock.now -= 1

    def _needs_preview(self) -> bool:
        world, tick = self._simulation.model, self._simulation.step + 1
        # Past the end of a layer's series there is no next tick.
        if not needs.agents_meet(world) or tick > _first_ending(world)[0]:
            return False
        events = (e for e in cast(World, world)._sim_schedules.values() if e.role == "event")
        return (
            any(kind.defines("perceive") for kind in world._kind_models())
            or any(is_due(tick, each.first, each.every) for each in events)
            or any(type(layer) is not Layer for layer in world.layers().values())
        )

    def _read(self, simulation: Simulation, rows: int, groups: Sequence[int]) -> list[Seen]:
        """`rows` counts the agents that events have just created too."""
        world, crowd, count = simulation.model, simulation.crowd, self._simulation.population
        is_real = simulation is self._simulation
        if self._observers.get(is_real, (None,))[0] is not world:
            made = [Observer(world, k, self._sight).pack(k.binding) for k in world._kind_models()]
            self._observers[is_real] = world, made
        others = np.zeros((count, len(self._others.limits)))
        if self._others.limits and count:
            others = self._others.observe(world, crowd.states[:rows])
        found = []
        for group in groups:
            observer = self._observers[is_real][1][simulation._groups[group].kind]
            members = np.flatnonzero(crowd.agents["group"][:count] == group)
            with simulation._explained():
                own, masks = observer.observe(world, crowd.states, members)
            found.append(Seen(members, np.hstack([own, others[members]]), masks))
        return found


def _twin_of(real: Simulation) -> Simulation:
    """Nobody decides in it, so it goes without the run's mechanisms and their memories."""
    groups = (dataclasses.replace(each, mechanism=Playback()) for each in real.composition.groups)
    twin = object.__new__(Simulation)
    twin.composition = Composition(real.composition.label, tuple(groups))
    twin._options = real._options
    twin._assemble(copy.deepcopy(real.model))
    twin._loop.reserve(twin._founders.tolist(), 1)
    return twin


def _catch_up(twin: Simulation, real: Simulation) -> None:
    ours, theirs = (
        [each._loop, each.model, *needs.kinds_of(each.model).values()] for each in (twin, real)
    )
    for part, saved in zip(ours, copy.deepcopy(list(map(snapshot, theirs))), strict=True):
        restore(part, saved)
    twin._loop.share_agents()


def check_sight(world: Model, sight: Any) -> None:
    if sight is None:
        return
    if any(isinstance(space, Plane) for space in needs.spaces_of(world)):
        if not (isinstance(sight, int | float) and 0 <= sight < math.inf):
            raise InputError(f"sight must be a distance, 0 or more, not {sight}.")
    elif not (isinstance(sight, int | float) and sight in range(MAX_SIGHT + 1)):
        raise InputError(f"sight must be a whole number from 0 to {MAX_SIGHT}, not {sight}.")
