"""Many small counts in a few machine words, so that changing one is an addition and comparing them all is a sort."""

from collections.abc import Sequence

import numpy as np

from exactfilter.arithmetic.arrays import Integers

_WORD_BITS = 63


class Packing:
    """Field j holds a count from 0 to `most[j]`. A key is a column of words: the sum of count times `units[:, j]`.

    Keys of several words begin with one more, a hash to sort by. It is a sum too, and may wrap around.

    >>> packing = Packing([3, 1])
    >>> keys = packing.units @ np.array([[2, 3], [1, 0]])
    >>> packing.count(keys, 0).tolist(), packing.count(keys, 1).tolist()
    ([2, 3], [1, 0])
    """

    def __init__(self, most: Sequence[int]) -> None:
        self._places: list[tuple[int, int, int]] = []
        word, shift = -1, 0  # words are counted from the end
        for bits in (count.bit_length() for count in most):
            if shift + bits > _WORD_BITS:
                word, shift = word - 1, 0
            self._places.append((word, shift, (1 << bits) - 1))
            shift += bits
        words = -word
        self.units: Integers = np.zeros((words + 1 if words > 1 else 1, len(most)), np.int64)
        for field, (own, shift, mask) in enumerate(self._places):
            self.units[own, field] = 1 << shift if mask else 0
        if words > 1:
            self.units[0] = np.random.default_rng(0).integers(2**63, size=len(most))

    def unit(self, field: int) -> Integers:
        """Added to keys, this counts one more in the field."""
        return self.units[:, field : field + 1]

    def count(self, keys: Integers, field: int) -> Integers:
        """One field of each key."""
        word, shift, mask = self._places[field]
        counts: Integers = keys[word] >> shift
        counts &= mask
        return counts


def equal_runs(keys: Integers) -> tuple[Integers, Integers]:
    """An order that brings equal keys together, and where in it each run starts."""
    order = np.argsort(keys[0], kind="stable")  # quick on a few sorted stretches, which adding a unit preserves
    changes = _changes(keys, order)
    if len(keys) > 1 and (changes.any(axis=0) != changes[0]).any():  # two keys share a hash
        order = np.lexsort(keys)
        changes = _changes(keys, order)
    return order, np.flatnonzero(np.concatenate([[True], changes.any(axis=0)]))


def _changes(keys: Integers, order: Integers) -> Integers:
    ordered = keys.take(order, axis=1)
    changes: Integers = ordered[:, 1:] != ordered[:, :-1]
    return changes
