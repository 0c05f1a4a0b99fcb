"""`Scenario`: the one record of what is run. The runs, the controls and the export follow it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from decisim.batch.job import Job
from decisim.catalog.composition import Composition, as_composition
from decisim.core.model import Model
from decisim.errors import InputError
from decisim.explorer.labels import with_agents, with_settings
from decisim.explorer.menu import MOST, NONE, Offer, one_of

Changes = Mapping[str, Any]


@dataclass(frozen=True)
class Slot:
    """An entry of the mechanism menu, and what it has become through changes on the page."""

    entry: str
    composition: Composition

    @classmethod
    def of(cls, entry: str) -> Self:
        return cls(entry, as_composition(entry))

    @property
    def is_mix(self) -> bool:
        """Whether it has counts, or the mechanisms of several kinds."""
        groups = self.composition.groups
        return len(groups) > 1 or groups[0].count is not None


@dataclass(frozen=True)
class Scenario:
    offer: Offer
    model: Model  # with the parameters of step 0
    slots: tuple[Slot | None, ...]
    seed: int = 0
    shifts: Mapping[int, Changes] = field(default_factory=dict)  # in the order of their steps

    @classmethod
    def opening(cls, offer: Offer, seed: int = 0) -> Self:
        slots = [*map(Slot.of, offer.opening), *[None] * MOST]
        return cls(offer, offer.model, tuple(slots[:MOST]), seed)

    def compositions(self) -> list[Composition]:
        return [slot.composition for slot in self.slots if slot]

    def starting_model(self) -> Model:
        """The model as a study with these shifts starts it."""
        return self._job(self.compositions()[0]).model

    def with_seed(self, seed: int) -> Self:
        return replace(self, seed=seed)

    def with_parameter(self, key: str, value: Any) -> Self:
        model, slots = self.model.replace({key: value}), self.slots
        # A mix has counts of its own, which would override the parameter.
        if key == "agents" and not self.offer.has_kinds:
            agents = model.settings()[key]
            slots = tuple(
                Slot(slot.entry, with_agents(slot.entry, agents)) if slot and slot.is_mix else slot
                for slot in slots
            )
        return replace(self, model=model, slots=slots)

    def with_mechanism(self, index: int, entry: str) -> Self:
        entry = one_of(self.offer.entries(index), entry)
        return self._with_slot(index, None if entry == NONE else Slot.of(entry))

    def with_setting(self, index: int, key: str, value: Any) -> Self:
        if (slot := self.slots[index]) is None or slot.is_mix:
            raise InputError(f"Mechanism {index + 1} has no setting '{key}'.")
        settings = slot.composition.groups[0].mechanism.settings() | {key: value}
        return self._with_slot(index, Slot(slot.entry, with_settings(slot.entry, settings)))

    def _with_slot(self, index: int, slot: Slot | None) -> Self:
        return replace(self, slots=(*self.slots[:index], slot, *self.slots[index + 1 :]))

    def with_shift(self, step: int, changes: Changes) -> Self:
        """With `changes` in place of those at that step."""
        shifts = sorted({**self.shifts, step: changes}.items())
        return replace(self, shifts={step: changes for step, changes in shifts if changes})

    def without_shifts(self) -> Self:
        return replace(self, shifts={})

    def check_shifts(self) -> None:
        """Raise `InputError` if a shift could not be made when its step comes."""
        for composition in self.compositions() if self.shifts else ():
            self._job(composition).check()

    def _job(self, composition: Composition) -> Job:
        steps = max(self.shifts, default=0) + 1
        return Job(self.model, composition, steps, seed=self.seed, shifts=self.shifts)
