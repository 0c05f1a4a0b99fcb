"""`Column`: an array of numbers that is shared state, and that grows with the population."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from decisim.core.scope import Scope
from decisim.core.shared import SharedState
from decisim.native import (
    Compiled,
    prefetch,
    python_only,
    records,
    resized,
    unchecked,
)


class Followed(SharedState):
    """Shared state whose private views must grow when it does."""

    @python_only
    def _views(self) -> "weakref.WeakSet[Any]":
        views: weakref.WeakSet[Any] = vars(self).setdefault("_followers", weakref.WeakSet())
        return views

    def attributes(self) -> dict[str, Any]:
        found = super().attributes()
        found.pop("_followers", None)
        return found


class Column(Followed):
    """Indices are not checked."""

    _sealed = _grows = True
    _state_keys = {"values": "values"}

    def __init__(self, length: int, dtype: DTypeLike = np.int32) -> None:
        self.values: NDArray[Any] = np.zeros(length, dtype)
        self.zero = 0.0 if self.values.dtype.kind == "f" else 0

    @unchecked
    def get(self, index: int) -> Any:
        return type(self.zero)(self.values[np.uint64(index)])

    @unchecked
    def set(self, index: int, value: Any) -> None:
        self.values[np.uint64(index)] = value

    def prefetch(self, index: int) -> None:
        prefetch(self.values, index)

    @python_only
    def reserve(self, length: int) -> None:
        if not self.is_packed():
            self.values = resized(self.values, length)
        elif length > len(self.values):
            self._store("values", resized(self.values, length))
        for view in vars(self).get("_followers", ()):
            view.reserve(len(self.values))

    def private_view(self, scope: Scope) -> "PrivateColumn":
        self._views().add(view := PrivateColumn(self, scope))
        return view

    def continue_from(self, before: "Column") -> None:
        self.values = before.values.copy()


class PrivateColumn(Compiled):
    """An entry counts only if it bears the number of the current plan."""

    def __init__(self, real: Column, scope: Scope) -> None:
        self.real, self.scope, self.zero = real, scope, real.zero
        self.entries = records(len(real.values), plan=int, value=type(real.zero))

    @python_only
    def reserve(self, length: int) -> None:
        self.entries = resized(self.entries, length)

    @unchecked
    def get(self, index: int) -> Any:
        entry = self.entries[np.uint64(index)]
        return (
            type(self.zero)(entry.value) if entry.plan == self.scope.plan else self.real.get(index)
        )

    @unchecked
    def set(self, index: int, value: Any) -> None:
        entry = self.entries[np.uint64(index)]
        entry.plan, entry.value = self.scope.plan, value
