"""`Sidebar`: the choice of world, mechanisms, seed and settings."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from bokeh.layouts import column, row
from bokeh.models import Div, RadioButtonGroup, UIElement

from decisim.core.world import World
from decisim.explorer.controls import (
    BOX_WIDTH,
    WIDTH,
    Box,
    Choice,
    SettingsForm,
    checkbox,
    read_number,
)
from decisim.explorer.menu import MOST, NONE, Menu, Offer
from decisim.explorer.scenario import Scenario, Slot
from decisim.explorer.session import Session

_OF_GENERATED_MAPS = ("size", "autocorrelation", "map_seed")
Reader = Callable[[], Any]


class Sidebar:
    """It passes what the user enters to the session, and shows what the session then runs."""

    def __init__(self, menu: Menu, session: Session) -> None:
        self._menu, self._session = menu, session
        self._world = Choice(
            "world", menu.worlds, self._on_world, title="World", width=WIDTH - BOX_WIDTH
        )
        self._seed = Box("seed", read_number, self._on_seed, title="Seed")
        labels = ["World", *(str(index + 1) for index in range(MOST))]
        self._tabs = RadioButtonGroup(labels=labels, active=0, width=WIDTH + 10, name="tabs")
        self._tabs.on_change("active", lambda attr, old, new: self._show_tab())
        self._mid_run = checkbox("Change the world mid-run", "mid-run")
        self._mechanism_menus, self._tab = column(), column()
        self._no_settings = Div(text="There is nothing to set here.")
        self._offer: Offer | None = None
        self._forms: dict[int, tuple[str, SettingsForm]] = {}  # by slot, with the slot's entry
        self.show()
        top = row(*self._world.widgets, *self._seed.widgets)
        self.layout = column(top, self._mechanism_menus, self._tabs, self._tab, name="sidebar")

    def _on_world(self, read: Reader) -> None:
        self._session.restart(lambda old: Scenario.opening(self._menu.offer(read()), old.seed))

    def _on_seed(self, read: Reader) -> None:
        self._session.restart(lambda old: old.with_seed(read()))

    def _on_mechanism(self, index: int, read: Reader) -> None:
        self._session.restart(lambda old: old.with_mechanism(index, read()))

    def _on_setting(self, index: int, key: str, read: Reader) -> None:
        self._session.restart(lambda old: old.with_setting(index, key, read()))

    def _on_parameter(self, key: str, read: Reader) -> None:
        self._session.set_parameter(key, read, bool(self._mid_run.active))

    def show(self) -> None:
        """Make every control equal to what is running."""
        scenario, comparison = self._session.scenario, self._session.comparison
        if scenario.offer is not self._offer:
            self._open(scenario.offer)
        self._world.show(scenario.offer.name)
        self._seed.show(scenario.seed)
        self._parameters.show(
            comparison.parameters() if comparison else [scenario.model.settings()]
        )
        for index, slot in enumerate(scenario.slots):
            self._show_slot(index, slot)
        self._show_tab()

    def _open(self, offer: Offer) -> None:
        hidden: tuple[str, ...] = _OF_GENERATED_MAPS if offer.model.settings().get("map") else ()
        if offer.has_kinds and not cast(World, offer.model)._declares("agents"):
            hidden = (*hidden, "agents")  # Each kind counts its own.
        self._offer, self._parameters = offer, SettingsForm(offer.model, self._on_parameter, hidden)
        self._mechanisms = [
            Choice(
                f"mechanism {index + 1}",
                offer.entries(index),
                partial(self._on_mechanism, index),
                title=f"Mechanism {index + 1}",
                width=WIDTH // 2,
            )
            for index in range(MOST)
        ]
        menus = [choice.menu for choice in self._mechanisms]
        self._mechanism_menus.children = [row(*menus[at : at + 2]) for at in range(0, MOST, 2)]

    def _show_slot(self, index: int, slot: Slot | None) -> None:
        self._mechanisms[index].name_choices({slot.entry: slot.composition.label} if slot else {})
        self._mechanisms[index].show(slot.entry if slot else NONE)
        if slot is None or slot.is_mix:
            self._forms.pop(index, None)
            return
        mechanism = slot.composition.groups[0].mechanism
        if self._forms.get(index, (None,))[0] != slot.entry:
            hidden = [*mechanism.spreads()] or ["mutation"]
            form = SettingsForm(mechanism, partial(self._on_setting, index), hidden)
            self._forms[index] = slot.entry, form
        self._forms[index][1].show([mechanism.settings()])

    def _show_tab(self) -> None:
        index = (self._tabs.active or 0) - 1
        rows: list[UIElement] = [self._mid_run, *self._parameters.rows]
        if index >= 0:
            rows = self._forms[index][1].rows if index in self._forms else []
        self._tab.children = [*rows] or [self._no_settings]
