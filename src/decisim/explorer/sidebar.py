"""`Sidebar`: the choice of world, mechanisms, seed and settings."""

from collections.abc import Callable
from typing import Any

from bokeh.layouts import column, row
from bokeh.models import Checkbox, NumericInput, RadioButtonGroup, Select

from decisim.catalog.composition import as_composition
from decisim.errors import InputError
from decisim.explorer.comparison import Comparison
from decisim.explorer.controls import WIDTH, Knobs
from decisim.explorer.menu import FEWEST, MOST, Menu, one_of, relabelled

NONE = "none"
_OF_GENERATED_MAPS = ("size", "autocorrelation", "map_seed")


class Sidebar:
    """It calls `changed` with a parameter's name, or with None for any other change."""

    def __init__(self, menu: Menu, changed: Callable[[str | None], None]) -> None:
        self._menu, self._changed = menu, changed
        self._world = Select(
            title="World", value=menu.first, options=menu.worlds, width=WIDTH - 84, name="world"
        )
        self._seed = NumericInput(title="Seed", value=0, low=0, width=84, name="seed")
        self._slots = [
            Select(title=f"Mechanism {slot + 1}", width=WIDTH // 2, name=f"mechanism {slot + 1}")
            for slot in range(MOST)
        ]
        labels = ["World", *(str(slot + 1) for slot in range(MOST))]
        self._pane = RadioButtonGroup(labels=labels, active=0, width=WIDTH + 10, name="pane")
        self.mid_run = Checkbox(label="Change the world mid-run, without a restart", name="mid-run")
        self._knobs = column()
        self._is_filling = False
        self._settings: dict[int, tuple[str, Knobs | None]] = {}
        self._open_world()
        self.layout = column(
            row(self._world, self._seed),
            *(row(*self._slots[first : first + 2]) for first in range(0, MOST, 2)),
            self._pane,
            self._knobs,
            name="sidebar",
        )
        for widget in (self._world, self._seed, *self._slots):
            widget.on_change("value", self._on_choice)
        self._pane.on_change("active", lambda attr, old, new: self._show_knobs())

    def _on_choice(self, attr: str, old: Any, new: Any) -> None:
        if not self._is_filling:
            self._changed(None)

    def _open_world(self) -> None:
        self._offer = offer = self._menu.offer(self._world.value)
        hidden = _OF_GENERATED_MAPS if offer.model.settings().get("map") else ()
        self.parameters = Knobs(offer.model, self._changed, hidden)
        self._settings.clear()
        self._is_filling = True
        for slot, select in enumerate(self._slots):
            opening = offer.opening[slot] if slot < len(offer.opening) else NONE
            select.update(options=[NONE] * (slot >= FEWEST) + offer.mechanisms, value=opening)
        self._is_filling = False
        self._show_knobs()

    def _mechanism(self, slot: int) -> tuple[str, Knobs | None]:
        """The slot's choice, and its settings unless it is empty or a mixed population."""
        name = one_of([NONE, *self._offer.mechanisms], self._slots[slot].value)
        if self._settings.get(slot, ("",))[0] != name:
            members = () if name == NONE else as_composition(name).groups
            knobs = None
            if len(members) == 1 and members[0].count is None:
                mechanism, drawn = members[0].mechanism, members[0].mechanism.spreads()
                hidden = [*drawn] if drawn else ["mutation"]
                knobs = Knobs(mechanism, lambda key: self._changed(None), hidden)
            self._settings[slot] = name, knobs
        return self._settings[slot]

    def _show_knobs(self) -> None:
        if self._pane.active in range(1, MOST + 1):
            knobs = self._mechanism(self._pane.active - 1)[1]
            self._knobs.children = [*knobs.rows] if knobs else []
        else:
            self._knobs.children = [self.mid_run, *self.parameters.rows]

    def comparison(self) -> Comparison:
        """What the widgets describe, at step 0."""
        if self._world.value != self._offer.name:
            self._open_world()
        chosen = [self._mechanism(slot) for slot in range(MOST)]
        self._show_knobs()
        labels = [
            relabelled(name, knobs.changes() if knobs else {})
            for name, knobs in chosen
            if name != NONE
        ]
        if not labels:
            raise InputError("Choose a mechanism.")
        model = self._offer.model.replace(self.parameters.changes())
        return Comparison(self._offer.name, model, labels, self._seed.value or 0)
