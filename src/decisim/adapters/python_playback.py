"""`PythonPlayback`: a `Playback` whose subclasses stay plain Python."""

import inspect
from typing import Any, ClassVar

import numpy as np

from decisim.adapters.playback import Playback
from decisim.core.snapshot import OWN, Snapshot
from decisim.native import Compiled, python_only
from decisim.native.origin import is_ours
from decisim.native.table import Binding

# What `Playback` keeps for compiled code.
COMPILED = ("action_filter", "turns", "meets", "crowd", "in_episodes", "last_states", "effort")


class PythonPlayback(Playback):
    """The compiler sees only `Playback`, so a subclass costs no compiling, and its attributes may
    hold anything and change their types.
    """

    # Whether a run changes the objects that it holds, such as a network and its optimiser.
    _changes_objects: ClassVar[bool] = False

    def _lay_out(self, binding: Binding) -> None:
        own, cls = vars(self), type(self)
        hidden = {name: own.pop(name) for name in list(own) if name not in COMPILED}
        object.__setattr__(self, "__class__", Playback)
        try:
            Playback._lay_out(self, binding)
        finally:
            object.__setattr__(self, "__class__", cls)
            own.update(hidden)
        own["_as_set_up"] = own.copy().get  # a method, which snapshots pass over

    def attributes(self) -> dict[str, Any]:
        """The crowd is the run's, so a subclass's snapshot must not hold it again."""
        return {name: each for name, each in super().attributes().items() if name != "crowd"}

    def _snapshot(self, changed_only: bool = False) -> Snapshot:
        """A library's objects cannot be compared with what `setup` made, so all are taken."""
        found = super()._snapshot(changed_only)
        settings, as_set_up = self.settings(), vars(self)["_as_set_up"]
        for name, value in self._own_attributes().items():
            is_object = self._changes_objects and name not in settings and _holds_objects(value)
            if is_object or (_is_unlisted(value) and value is not as_set_up(name)):
                found.values[OWN + name] = value
        return found

    @python_only
    def _own_attributes(self) -> dict[str, Any]:
        skipped = {"rng", "_values", "_given", "_as_set_up"}
        for base in type(self).__mro__:
            skipped.update(vars(base).get("_state_keys", {}).values())
        return {name: each for name, each in self.attributes().items() if name not in skipped}


def _is_unlisted(value: Any) -> bool:
    """Plain data that a snapshot would otherwise pass over."""
    return value is None or isinstance(value, tuple)


def _holds_objects(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_objects, value.values()))
    if isinstance(value, list | tuple):
        return any(map(_holds_objects, value))
    is_data = isinstance(value, int | float | str | np.generic | np.ndarray | set | None)
    is_code = inspect.isroutine(value) or inspect.ismodule(value) or inspect.isclass(value)
    return not (is_data or is_code or isinstance(value, Compiled) or is_ours(type(value)))
