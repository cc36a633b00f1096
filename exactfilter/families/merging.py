"""The product of two polynomials in the m_eta, where m_eta(x) is the probability of one set partition of sizes eta.

m_eta m_pi is the sum of m_nu over all ways to merge some groups of pi, one to one, with groups of eta. The groups of
eta take their partners in order of size, largest first. A merged group is then larger than all that are still to come,
so it needs no mark to keep it from merging again, and ways that have led to the same sizes go on as one.
"""

import itertools

import numpy as np

from exactfilter.arithmetic.arrays import Array, Integers, Links
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.lattices.packing import Packing, equal_runs
from exactfilter.lattices.young import WAY_OUT
from exactfilter.mixture import Mixture
from exactfilter.resources import track

_GROWTH = 1.5  # of the list of terms, before equal ones are worth collecting


def mixture_of(parts: Integers, values: Array) -> Mixture:
    """Partitions with a value each. The labels are the ranks of the groups, from 1."""
    longest = int(np.count_nonzero(parts.any(axis=1)))
    return Mixture(tuple(range(1, longest + 1)), parts[:longest], values)


def product(arithmetic: Arithmetic, left: Mixture, right: Mixture) -> Mixture:
    """Both hold the coefficients of their polynomial."""
    terms = _Terms(arithmetic, left, right)
    for size in track(terms.ours[:0:-1], "Merging groups"):
        for partner in terms.theirs:
            terms.merge(size, partner)
        terms.collect_if_grown()
    # After the smallest size nothing is left to wait for. A group of that very size must not be taken for one of ours.
    smallest = terms.ours[0] if terms.ours else 0
    for partner in sorted(terms.theirs, key=smallest.__eq__):
        if smallest:
            terms.merge(smallest, partner)
        terms.leave_alone(partner)
        terms.collect()
    return terms.partitions()


class _Terms:
    """A product under way. A term's key counts its groups of each size, and those of `right` that wait for partners."""

    def __init__(self, arithmetic: Arithmetic, left: Mixture, right: Mixture) -> None:
        self._arithmetic = arithmetic
        self._longest = len(left.labels) + len(right.labels)
        self.ours: list[int] = np.unique(left.columns[left.columns > 0]).tolist()
        self.theirs: list[int] = np.unique(right.columns[right.columns > 0]).tolist()
        sizes = sorted({*self.ours, *self.theirs, *map(sum, itertools.product(self.ours, self.theirs))})
        top = int(left.levels.max() + right.levels.max())
        most_waiting = [int((right.columns == size).sum(axis=0).max()) for size in self.theirs]
        self._packing = Packing([*(min(top // size, self._longest) for size in sizes), *most_waiting])
        self._placed = {size: field for field, size in enumerate(sizes)}
        self._waiting = {size: field for field, size in enumerate(self.theirs, len(sizes))}

        self._distinct = len(left) * len(right)
        self._require_room(self._distinct)
        units = self._packing.units
        first, second = np.divmod(np.arange(self._distinct), len(right))
        self._keys = _keys(units, self._placed, left.columns).take(first, axis=1)
        self._keys += _keys(units, self._waiting, right.columns).take(second, axis=1)
        self._values = left.values[first] * right.values[second]

    def merge(self, size: int, partner: int) -> None:
        """Add the terms in which one or more groups of `size` have each taken a waiting group of size `partner`."""
        arithmetic, packing = self._arithmetic, self._packing
        own, waiting = self._placed[size], self._waiting[partner]
        move = packing.unit(self._placed[size + partner]) - packing.unit(own) - packing.unit(waiting)
        keys, values = [self._keys], [self._values]
        for turn in itertools.count(1):
            pairs = packing.count(keys[-1], own)
            pairs *= packing.count(keys[-1], waiting)
            (able,) = np.nonzero(pairs > 0)
            if not len(able):
                break
            self._require_room(sum(map(len, values)) + len(able))
            ways = arithmetic.integers(np.arange(pairs.max() + 1))
            ways = ways / turn if turn > 1 else ways  # the same pairs come about in every order
            keys.append(keys[-1].take(able, axis=1) + move)
            values.append(values[-1].gathered(Links(able[None], ways, pairs[able][None])))
        if len(keys) > 1:
            self._keys = np.concatenate(keys, axis=1)
            self._values = arithmetic.concatenate(values)

    def leave_alone(self, size: int) -> None:
        """The waiting groups of this size become groups of their own."""
        packing, waiting = self._packing, self._waiting[size]
        self._keys += packing.count(self._keys, waiting) * (packing.unit(self._placed[size]) - packing.unit(waiting))

    def collect(self) -> None:
        """Add up equal terms."""
        order, starts = equal_runs(self._keys)
        self._keys = self._keys.take(order[starts], axis=1)
        self._values = self._values[order].sums(starts)
        self._distinct = len(starts)

    def collect_if_grown(self) -> None:
        """The same, if it is worth a sort."""
        if len(self._values) > _GROWTH * self._distinct:
            self.collect()

    def partitions(self) -> Mixture:
        """The terms, once no group waits."""
        parts = np.zeros((self._longest, len(self._values)), np.int32)
        filled = np.zeros(len(self._values), np.intp)
        for size, field in reversed(self._placed.items()):
            counts = self._packing.count(self._keys, field)
            (having,) = np.nonzero(counts > 0)
            while len(having):
                parts[filled[having], having] = size
                filled[having] += 1
                counts[having] -= 1
                having = having[counts[having] > 0]
        return mixture_of(parts, self._values)

    def _require_room(self, terms: int) -> None:
        indices = terms * (8 + 6 * len(self._packing.units))
        self._arithmetic.prices.of(stored=3 * terms, stored_indices=indices).require("Merging these groups", WAY_OUT)


def _keys(units: Integers, fields: dict[int, int], parts: Integers) -> Integers:
    sizes = np.array([0, *fields])
    table = np.hstack([np.zeros((len(units), 1), np.int64), units[:, list(fields.values())]])
    keys = np.zeros((len(units), parts.shape[1]), np.int64)
    for groups in parts:
        keys += table.take(sizes.searchsorted(groups), axis=1)
    return keys
