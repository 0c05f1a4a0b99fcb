"""`Group`: the agents that share one mechanism, and the settings drawn for each of them."""

import copy
import dataclasses
from collections.abc import Iterator

import numpy as np

from decisim.core.chance import Chance
from decisim.core.mechanism import NO_PARENT, Mechanism, Task
from decisim.core.model import Model
from decisim.core.snapshot import restore
from decisim.mechanisms.rules import OwnRule
from decisim.native import (
    Compiled,
    outlined,
    python_only,
    real_at,
    records,
    resized,
    unchecked,
    word_at,
)
from decisim.simulation.streams import Purpose

_QUANTILES = 1024


class Group(Compiled):
    """Each lane, that is each thread, has a mechanism of its own if the mechanism `splits`."""

    _unkept = ("free_slots",)
    _state_keys = {
        "count": "count",
        "reward": "reward",
        "slots_used": "slots_used",
        "free_count": "free_count",
        "free_slots": "free_slots",
        "traits": "traits",
    }

    def __init__(self, mechanism: Mechanism, task: Task, lanes: int, kind: int = 0) -> None:
        self._settings, self._task = mechanism, task
        self.kind, self.founders, self.in_turn = kind, task.agents, mechanism.in_turn
        self.follows_rule = type(mechanism) is OwnRule and not task.model.binding.interpreted
        self.pays = task.model.defines("pay")
        self.arrivals = 0  # agents that have joined in this tick, and have no slot yet
        self.lanes = lanes if mechanism.splits and not mechanism.in_turn else 1
        self.learns = type(mechanism).learn is not Mechanism.learn
        self.reviews = type(mechanism)._review is not Mechanism._review
        self.learns_apart = mechanism.learns_apart or not self.learns
        # Its agents' decisions take so little time that calling for each would cost more.
        self.is_quick = not (
            mechanism.generic or mechanism.splits or mechanism.in_turn or mechanism.spreads()
        )
        self.count = 0
        self.reward = 0.0  # summed over this tick
        self.slots_used = self.free_count = 0
        self.free_slots = np.zeros(0, dtype=np.int64)
        self.mutation = mechanism.mutation
        self.spreads = mechanism.spreads()
        self.limits = records(len(self.spreads), low=float, high=float)
        self.traits = np.zeros((task.agents, len(self.spreads)))  # (slot, setting)
        self.quantiles = np.zeros((_QUANTILES, len(self.spreads)))
        for trait, spread in enumerate(self.spreads.values()):
            rng = np.random.default_rng([task.seed, Purpose.TRAITS, task.group, trait])
            self.limits[trait] = spread.low, spread.high
            self.quantiles[:, trait] = spread.quantiles((np.arange(_QUANTILES) + 0.5) / _QUANTILES)
            self.traits[:, trait] = spread.quantiles(rng.random(task.agents))
        self.install(task.model, [mechanism.build(task) for _ in range(self.lanes)])

    @python_only
    def shifted_mechanisms(self, model: Model) -> list[Mechanism]:
        """Mechanisms to `install` that are set up for `model`, and have this group's memory."""
        task = dataclasses.replace(self._task, model=model)
        made = [self._settings.build(task) for _ in self.mechanisms]
        for new, old in zip(made, self.mechanisms, strict=True):
            new.continue_from(old)
        return made

    @python_only
    def copy_of_mechanism(self) -> Mechanism:
        """One that can be asked for decisions without a trace in the run."""
        if self.mechanisms[0]._numba_type_.ours and not self.learns:
            return self.mechanisms[0]
        twin = self._settings.build(self._task)
        twin.reserve(len(self.free_slots), 1, 1)
        restore(twin, copy.deepcopy(self.mechanisms[0]._snapshot()))
        for name, trait in zip(self.spreads, self.traits[0], strict=True):
            for part in parts_with(twin, name):
                setattr(part, name, round(trait) if isinstance(getattr(part, name), int) else trait)
        return twin

    @python_only
    def install(self, model: Model, mechanisms: list[Mechanism]) -> None:
        self._task = dataclasses.replace(self._task, model=model)
        self.model, self.mechanisms = model, mechanisms
        found = [
            [
                (trait, part.address_of(name), isinstance(getattr(part, name), int))
                for trait, name in enumerate(self.spreads)
                for part in parts_with(mechanism, name)
            ]
            for mechanism in mechanisms
        ]
        targets = records((len(mechanisms), len(found[0])), trait=int, address=int, whole=bool)
        for lane, places in enumerate(found):
            targets[lane] = places
        self.targets = targets  # Where each drawn setting lives: (lane, place).

    @python_only
    def reserve(self, slots: int, ticks: int, transitions: int) -> None:
        self.free_slots = resized(self.free_slots, slots)
        self.traits = resized(self.traits, len(self.free_slots))
        for mechanism in self.mechanisms:
            mechanism.reserve(len(self.free_slots), ticks, transitions)

    @unchecked
    def mechanism_for(self, slot: int, lane: int) -> Mechanism:
        """The lane's mechanism, set to this agent's own settings."""
        if self.targets.shape[1] > 0:
            self._apply_traits(slot, lane)
        return self.mechanisms[np.uint64(lane)]

    @outlined
    def _apply_traits(self, slot: int, lane: int) -> None:
        for place in range(self.targets.shape[1]):
            target = self.targets[lane, place]
            value = self.traits[slot, target.trait]
            if target.whole:
                word_at(target.address)[0] = round(value)
            else:
                real_at(target.address)[0] = value

    def allocate_slot(self, parent: int, chance: Chance) -> int:
        """Give a new agent a slot, and its parent's settings."""
        if self.free_count > 0:
            self.free_count -= 1
            slot = self.free_slots[self.free_count]
        else:
            slot = self.slots_used
            self.slots_used += 1
        self.count += 1
        if parent != NO_PARENT:
            for trait in range(len(self.limits)):
                self.traits[slot, trait] = self._mutated(self.traits[parent, trait], trait, chance)
        return int(slot)

    def draw_traits(self, slot: int, chance: Chance) -> None:
        """For an agent that comes after the founders, and has no parent in this group."""
        for trait in range(len(self.limits)):
            self.traits[slot, trait] = self.quantiles[chance.integer(0, _QUANTILES - 1), trait]

    def _mutated(self, value: float, trait: int, chance: Chance) -> float:
        low, high = self.limits[trait].low, self.limits[trait].high
        if self.mutation == 0 or low == high:
            return value
        value += chance.normal(0.0, self.mutation * (high - low))
        # Reflected at the limits, since clipping would pile agents up there.
        folded = (value - low) % (2 * (high - low))
        return float(low + min(folded, 2 * (high - low) - folded))

    def free_slot(self, slot: int) -> None:
        self.free_slots[self.free_count] = slot
        self.free_count += 1
        self.count -= 1


def parts_with(whole: Compiled, setting: str) -> Iterator[Compiled]:
    """Those of a mechanism and its parts that keep a setting under its name."""
    if setting in whole._numba_type_.fields:
        yield whole
    for part in vars(whole).values():
        if isinstance(part, Compiled) and not (part._sealed or isinstance(part, Mechanism)):
            yield from parts_with(part, setting) if part.is_packed() else ()
