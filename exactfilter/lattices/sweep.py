"""Thinning by one sweep down the levels of any lattice.

Let D remove one individual, as a sum over each point's parents. With a_L for the part of a on level L, the sweep gives

    a'(n) = sum over L >= |n| of factors[L][|n|] (D^(L - |n|) a_L)(n)

Each point carries one vector, with a slot for each level that it may still reach. That costs points x levels x
parents, where pairing every point with all those below it is quadratic in the points. No term is negative.
"""

from collections.abc import Mapping
from typing import Protocol

import numpy as np

from exactfilter.arithmetic.arrays import ABSENT, Array, Links
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.resources import Cost, track


class Graded(Protocol):
    """Points in order of level: those of level l stand from `starts[l]` to `starts[l + 1]`."""

    top: int
    starts: list[int]

    def parents(self, level: int) -> Links:
        """D, from the level above to this one."""


class Sheets(Graded):
    """Copies of a lattice that do not touch. Point i of copy s stands at `i * count + s`."""

    def __init__(self, lattice: Graded, count: int) -> None:
        self._lattice, self._count = lattice, count
        self.top, self.starts = lattice.top, [start * count for start in lattice.starts]

    def parents(self, level: int) -> Links:
        sources = np.minimum(self._lattice.parents(level).sources, ABSENT // self._count - 1)
        copies = sources[:, :, None] * self._count + np.arange(self._count, dtype=np.int32)
        return Links(copies.reshape(len(sources), sources.shape[1] * self._count))


def sweep(arithmetic: Arithmetic, lattice: Graded, sources: Array, factors: Mapping[int, Array], cap: int) -> Array:
    """a' on the levels up to `cap`, from a. The top and each level with sources have `factors`, up to the cap."""
    if factors.keys() == {lattice.top}:
        return _from_one_level(arithmetic, lattice, sources[lattice.starts[-2] :], factors[lattice.top], cap)
    vectors, found = arithmetic.vectors([]), []
    for level in track(range(lattice.top, -1, -1), "Sweeping"):
        own = sources[lattice.starts[level] : lattice.starts[level + 1]]
        row = factors.get(level, factors[lattice.top])  # where the sources are zero, any row will do
        vectors = vectors.descend(lattice.parents(level), own, row[: min(level, cap) + 1])
        if level <= cap:
            found.append(vectors.slots(np.full(len(own), level)))
    return arithmetic.concatenate(found[::-1])


def _from_one_level(arithmetic: Arithmetic, lattice: Graded, values: Array, factors: Array, cap: int) -> Array:
    """With one level of sources, each point needs one number and no vector."""
    found = []
    for level in track(range(lattice.top, -1, -1), "Sweeping"):
        values = values.gathered(lattice.parents(level)) if level < lattice.top else values
        if level <= cap:
            found.append(values * factors[level])
    return arithmetic.concatenate(found[::-1])


def cost(arithmetic: Arithmetic, points: float, parents: float, top: int, slots: float | None, terms: float) -> Cost:
    """For a lattice whose typical point has so many `parents` and `slots`; None for one level of sources."""
    widest_level = min(points, points * (1.5 + parents) / (1 + top))
    on_vectors = points * (parents + 1.5) if slots else 0
    return arithmetic.prices.of(
        calls=(top + 1) * (6 + 2 * parents),
        vectors=on_vectors,
        slots=on_vectors * (slots or 0),
        entries=points * (4 if slots else 4 + parents),
        indices=points * (20 + 10 * parents),
        stored=4 * points + 2 * widest_level * (slots or 0),
        stored_indices=points * (12 + 4 * parents),
        terms=terms,
    )
