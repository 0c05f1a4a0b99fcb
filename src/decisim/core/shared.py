"""Shared state: whatever a step can change besides the agent's own state.

That is a number on the model or on one of its parts, a `Shared` array, or a `SharedState` such as
a layer. All of it follows one protocol:

| For | Method |
|---|---|
| A planner's private view | `private_view` |
| A shift | `continue_from` |
| Copying, saving and resuming | `snapshot` and `restore`, by `_state_keys` |
| Telling whether a study may resume | `_digest_parts` |
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from decisim.core.clock import Clock
from decisim.core.scope import Scope
from decisim.core.snapshot import own_attributes, parts_in
from decisim.errors import InputError
from decisim.native import Compiled, Shared, outlined, python_only, unchecked

_HOLDERS = Shared, Compiled, list, tuple


class SharedState(Compiled):
    """A model, or a part of one. A subclass overrides these where it knows a better way."""

    @python_only
    def private_view(self, scope: Scope) -> Any:
        """A twin for a planner: it reads the real values, but what it writes stays its own.

        Args:
            scope: Says when the twin forgets its changes.
        """
        twin = self.unpacked()
        own = vars(twin)
        own.update({name: view_of(value, scope) for name, value in own.items()}, _private=True)
        own.pop("_assigned", None)
        if self.is_packed():  # The same code, even if the user has edited it since.
            own["_methods"] = self._numba_type_.methods
        return twin

    @python_only
    def continue_from(self, before: Any) -> None:
        """At a shift, take over what the run has changed. This object is newly set up.

        Args:
            before: The object that this one replaces.
        """
        mine, theirs = vars(self), own_attributes(before)
        carried = [name for name in before._assigned_numbers() if name in mine]
        mine.update({name: theirs[name] for name in carried}, _assigned=carried)
        for name in mine.keys() & theirs.keys():
            new, old = mine[name], theirs[name]
            if isinstance(new, Shared):
                if (new.shape, new.dtype) != (np.shape(old), getattr(old, "dtype", None)):
                    raise InputError(f"A shift cannot change the shape or type of `{name}`.")
                new[...] = old
            if isinstance(new, Clock):
                new.now = old.now
            for (_, part), (_, earlier) in zip(
                parts_in(name, new), parts_in(name, old), strict=False
            ):
                _protocol(part).continue_from(part, earlier)


def _protocol(part: Compiled) -> Any:
    return type(part) if isinstance(part, SharedState) else SharedState


def view_of(value: Any, scope: Scope) -> Any:
    """What stands for `value` in a private view."""
    if isinstance(value, list | tuple) and parts_in("", value):
        return [view_of(part, scope) for part in value]
    if isinstance(value, Clock):
        return scope.clock
    if not isinstance(value, Shared | Compiled):
        return value
    if id(value) not in scope._views:  # What has two names is still one thing.
        scope._views[id(value)] = (
            PrivateArray(value, scope)
            if isinstance(value, Shared)
            else _protocol(value).private_view(value, scope)
        )
    return scope._views[id(value)]


def contents(part: Compiled, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every part and shared array in `part`, by its path."""
    own = vars(part)
    for name, value in (own | own["_served"] if "_served" in own else own).items():
        if not isinstance(value, _HOLDERS) or name == getattr(type(part), "_lender", None):
            continue
        if isinstance(value, Shared):
            yield prefix + name, value
        for path, inner in parts_in(prefix + name, value):
            yield path, inner
            yield from contents(inner, f"{path}.")


def has_shared_arrays(model: Compiled) -> bool:
    """Whether it has a layer, or any other shared state than numbers."""
    return any(isinstance(item, Shared) for _, item in contents(model))


class PrivateArray(Compiled):
    """A planner's view of a `Shared` array. An item is copied when a plan first touches it."""

    _scratch = ("copied_in", "all_copied_in", "values", "items")

    def __init__(self, real: NDArray[Any], scope: Scope) -> None:
        self.scope = scope
        self.values = np.zeros(real.shape, real.dtype)  # Untouched pages take no memory.
        unit = np.dtype(f"u{np.gcd(real.itemsize, 8)}")
        self.real_items, self.items = (
            np.asarray(array).reshape(real.size, 1).view(unit) for array in (real, self.values)
        )
        self.real_items.flags.writeable = False
        self.copied_in = np.zeros(real.size, dtype=np.int64)  # the plan, for each item
        self.all_copied_in = 0

    @unchecked
    def touch(self, first: int, count: int) -> None:
        for item in range(max(first, 0), min(first + count, len(self.items))):
            if self.copied_in[item] != self.scope.plan:
                self.copied_in[item] = self.scope.plan
                for unit in range(self.items.shape[1]):
                    self.items[item, unit] = self.real_items[item, unit]

    @outlined
    def touch_all(self) -> None:
        if self.all_copied_in != self.scope.plan:
            self.all_copied_in = self.scope.plan
            self.touch(0, len(self.items))

    @python_only
    def as_array(self) -> NDArray[Any]:
        """What plain Python gets in place of this object."""
        if self.all_copied_in != self.scope.plan:
            stale = np.asarray(self.copied_in != self.scope.plan)
            self.items[stale], self.copied_in[:] = self.real_items[stale], self.scope.plan
            self.all_copied_in = self.scope.plan
        return self.values
