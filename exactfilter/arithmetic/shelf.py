"""Caches for large things, which share a part of the memory limit."""

import collections
from collections.abc import Hashable
from typing import Protocol, cast

from exactfilter.resources import current_limits

_SHARE = 0.2  # of the memory limit
_ALWAYS_KEPT = 4
_OVERHEAD_BYTES = 600


class Sized(Protocol):
    """Anything that knows its size."""

    @property
    def nbytes(self) -> int:
        """About how much memory it takes."""


class Store:
    """The items of all shelves, with their bytes. The least recently used go when there are too many."""

    def __init__(self) -> None:
        self.items: collections.OrderedDict[tuple[object, Hashable], tuple[object, int]] = collections.OrderedDict()
        self._bytes = 0

    def add(self, key: tuple[object, Hashable], item: object, nbytes: int) -> None:
        """Keep an item, as the most recently used."""
        self._bytes += nbytes - self.items.pop(key, (None, 0))[1]
        self.items[key] = item, nbytes
        while self._bytes > _SHARE * 1e9 * current_limits().gigabytes and len(self.items) > _ALWAYS_KEPT:
            self._bytes -= self.items.popitem(last=False)[1][1]


class Shelf[Key: Hashable, Item]:
    """The items of one kind in a store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __contains__(self, key: object) -> bool:
        return (self, key) in self._store.items

    def __getitem__(self, key: Key) -> Item:
        self._store.items.move_to_end((self, key))
        return cast(Item, self._store.items[self, key][0])

    def put(self, key: Key, item: Item, nbytes: int) -> None:
        """Keep an item of about this size."""
        self._store.add((self, key), item, nbytes + _OVERHEAD_BYTES)

    def get(self, key: Key) -> Item | None:
        """The item, or None if it is not kept."""
        if key in self:
            return self[key]
        return None
