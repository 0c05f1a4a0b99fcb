"""Keeps the answers that were used last, within a limit on their size."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


class Memo(Generic[T]):
    """Holds at most `most_bytes` and `most_items`, but always the newest item. Thread-safe."""

    def __init__(self, most_bytes: int, most_items: int) -> None:
        least = most_bytes // most_items
        self._items: LRUCache[Hashable, tuple[T, int]] = LRUCache(
            most_bytes, lambda item: min(max(item[1], least), most_bytes)
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            found = self._items.get(key)
        return found[0] if found else None

    def put(self, key: Hashable, item: T, size: int) -> None:
        with self._lock:
            self._items[key] = item, size
