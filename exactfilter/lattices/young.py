"""Young's lattice. A partition is a column of group sizes, largest first and padded with zeros."""

import collections
import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from exactfilter.arithmetic.arrays import ABSENT, Integers, Links
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.lattices.packing import Packing, equal_runs
from exactfilter.resources import magnitude

type Partition = tuple[int, ...]
WAY_OUT = "Ask for fewer digits, or use smaller samples or fewer times"

_LARGEST_COUNTED = 3_000_000  # entries in the tables of `count_within`


def partition_of(sizes: Iterable[int]) -> Partition:
    """Largest first, without zeros."""
    return tuple(sorted(filter(None, sizes), reverse=True))


def repeats(parts: Integers) -> Integers:
    """For each group, how many of those up to it have its size. For the padding it is zero."""
    counts: Integers = (parts > 0).astype(np.int32)
    for rank in range(1, len(parts)):
        counts[rank] += np.where(parts[rank] == parts[rank - 1], counts[rank - 1], 0)
    return counts


def symmetries(partition: Partition) -> list[int]:
    """The numbers of things that can be permuted: the members of each group, and the groups of each size."""
    return [*partition, *collections.Counter(partition).values()]


def set_partitions(partition: Partition) -> int:
    """In how many ways a set splits into groups of these sizes.

    >>> set_partitions((2, 1, 1))
    6
    """
    return math.factorial(sum(partition)) // math.prod(map(math.factorial, symmetries(partition)))


class Young:
    """The partitions that lie below some of `parts`, level by level. `places` says where those themselves stand.

    A link's weight is the number of individuals whose leaving takes the parent to the child. Only the partitions up to
    the level `cap` are kept, as `columns`.
    """

    def __init__(self, arithmetic: Arithmetic, parts: Integers, cap: int) -> None:
        levels = parts.sum(axis=0)
        self.top = int(levels.max())
        self._units = Packing(parts.max(axis=1).tolist()).units
        self._weights = arithmetic.integers(np.arange(self.top + 1))
        self._links: dict[int, Links] = {}
        by_level = np.argsort(levels, kind="stable")
        firsts = levels[by_level].searchsorted(np.arange(self.top + 2))
        self.places: Integers = np.empty(len(levels), np.int64)
        kept, counts, held = [], [], 0
        points, keys = parts[:, :0], self._units[:, :0]
        for level in range(self.top, -1, -1):
            own = by_level[firsts[level] : firsts[level + 1]]
            points, keys, self.places[own] = self._descend(level, points, keys, parts[:, own])
            counts.append(points.shape[1])
            if level <= cap:
                kept.append(points)
            held += 2 * self._links[level].sources.size
            vectors = 3 * counts[-1] * min(level, cap)
            arithmetic.prices.of(stored=sum(counts) + vectors, stored_indices=held).require("This prediction", WAY_OUT)
        self.starts: list[int] = np.cumsum([0, *counts[::-1]]).tolist()
        self.places += np.array(self.starts)[levels]
        self.columns: Integers = np.concatenate(kept[::-1], axis=1)

    def _descend(self, level: int, above: Integers, keys: Integers, own: Integers) -> tuple[Integers, ...]:
        """Link a level to the one `above`. Gives its points, their keys, and where its `own` stand among them."""
        is_corner = above > 0  # the last group of each size, which can shrink and stay in order
        is_corner[:-1] &= above[:-1] > above[1:]
        ranks, parents = np.nonzero(is_corner)
        leavers = (above * repeats(above))[ranks, parents]
        keys = np.concatenate([keys.take(parents, axis=1) - self._units.take(ranks, axis=1), self._units @ own], axis=1)
        order, starts = equal_runs(keys)
        lengths = np.diff(starts, append=len(order))
        child, turn = np.empty((2, len(order)), np.intp)
        child[order] = np.arange(len(starts)).repeat(lengths)
        turn[order] = np.arange(len(order)) - starts.repeat(lengths)

        links, firsts = len(parents), order[starts]
        sources, choices = np.full((2, int(turn[:links].max(initial=0)) + 1, len(starts)), ABSENT, np.int32)
        sources[turn[:links], child[:links]] = parents
        choices[turn[:links], child[:links]] = leavers
        self._links[level] = Links(sources, self._weights, choices)

        origins = np.concatenate([parents, above.shape[1] + np.arange(own.shape[1])])
        points = np.concatenate([above, own], axis=1).take(origins[firsts], axis=1)
        (shrunk,) = np.nonzero(firsts < links)
        points[ranks[firsts[shrunk]], shrunk] -= 1
        return points, keys.take(firsts, axis=1), child[links:]

    def parents(self, level: int) -> Links:
        """For each point of a level, its neighbours on the level above."""
        return self._links[level]


@functools.lru_cache(maxsize=1 << 12)
def count_within(envelope: Sequence[int], top: int) -> float:
    """How many partitions up to the level `top` have no group above its entry in `envelope`; if huge, a bound.

    >>> count_within((2, 1), 3), count_within((4, 4, 4, 4), 4)
    (5.0, 12.0)
    """
    if not envelope or sum(envelope) * top > _LARGEST_COUNTED:
        ordered = sum(map(math.log1p, envelope)) - math.lgamma(1 + len(envelope)) / 2
        return math.exp(min(max(ordered, math.log1p(max(envelope, default=0))), 2.6 * math.sqrt(top), 270))
    ways = np.zeros((1, top + 1))  # by the size of the group at hand, and the total of it and the smaller ones
    ways[0, 0] = 1
    for most in reversed(envelope):
        sizes = np.arange(most + 1)[:, None]
        rest = np.arange(top + 1) - sizes
        ways = ways.cumsum(axis=0)[np.minimum(sizes, len(ways) - 1), np.maximum(rest, 0)] * (rest >= 0)
    return magnitude(ways.sum())
