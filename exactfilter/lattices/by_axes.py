"""Thinning down to a cap just after a large sample, without visiting the levels between the sample and the cap.

Thinning the counts m has the generating function (1 + z)^m. All components share the sample y, so that is
(1 + z)^(m - y) times (1 + z)^y. The first factor stays within the small box from before the sample, and the second
within the box of the result. Both go one axis at a time, with a slot at each point for each level of the result.
"""

from collections.abc import Sequence

import numpy as np

from exactfilter.arithmetic.arrays import ABSENT, Array, Integers, Links
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.lattices.box import Box, Sides, box_of, count_points, factorials_on
from exactfilter.resources import Cost, magnitude, track


def thinned(
    arithmetic: Arithmetic, columns: Integers, values: Array, shared: Sides, factors: Sequence[Array], targets: Box
) -> Array:
    """For each n of `targets`, the sum over the rows u of value(u) factors[|u|][|n|] prod C(u_j + shared_j, n_j)."""
    levels = columns.sum(axis=0)
    inner = box_of(arithmetic, tuple(columns.max(axis=1).tolist()), int(levels.max()))
    factorials = factorials_on(arithmetic, inner, (0,) * len(shared))
    places = inner.index(columns)
    sources, rows = np.full((2, 1, len(inner)), ABSENT, np.int32)
    sources[0, places] = levels
    rows[0, places] = np.arange(len(values))
    vectors = arithmetic.vectors(factors).gathered(Links(sources, values * factorials[places], rows))

    # C(u, n) is u! / (n! (u - n)!): the first factor is applied above, the last here, and the other below.
    inverses = 1 / arithmetic.factorials(max(*inner.sides, targets.top))
    for axis in track(np.flatnonzero(inner.sides).tolist(), "Thinning"):
        vectors = vectors.gathered(Links(_line(inner.above[axis], inner.sides[axis]), inverses))
    kept = inner.size(targets.top)
    moved = np.full((1, len(targets)), ABSENT, np.int32)
    moved[0, targets.index(inner.columns[:, :kept])] = np.arange(kept)
    vectors = vectors.gathered(Links(moved, 1 / factorials[:kept], moved))

    for axis in track(np.flatnonzero(shared).tolist(), "Thinning"):
        most = min(shared[axis], targets.top)
        falling = arithmetic.products(arithmetic.integers(shared[axis] - np.arange(most)))
        vectors = vectors.gathered(Links(_line(targets.below[axis], most), falling * inverses[: most + 1]))
    return vectors.slots(targets.levels)


def _line(neighbours: Integers, steps: int) -> Integers:
    """Row k holds where each point stands after k steps to its neighbour."""
    onward = np.append(neighbours, np.int32(ABSENT))
    line = np.empty((steps + 1, len(neighbours)), np.int32)
    line[0] = np.arange(len(neighbours))
    for step in range(steps):
        onward.take(line[step], mode="clip", out=line[step + 1])
    return line


def cost(arithmetic: Arithmetic, sides: Sides, top: int, shared: Sides, cap: int) -> Cost:
    """From a box with these `sides` and `top`, to the levels up to `cap`."""
    reached = tuple(min(side + count, cap) for side, count in zip(sides, shared, strict=True))
    operations = indices = calls = 0.0
    sizes = [magnitude(count_points(tuple(sorted(box)), most)) for box, most in [(sides, top), (reached, cap)]]
    for points, most, lengths in [(sizes[0], top, sides), (sizes[1], cap, shared)]:
        steps = [min(length, most) for length in lengths if length]
        operations += points * (2 + 2 * sum(1 + min(count / 2, most / (1 + len(sides))) for count in steps))
        indices += points * (20 + 8 * len(sides) + sum(steps))
        calls += 30 + 4 * top + 10 * len(steps) + 2 * sum(steps)
    return arithmetic.prices.of(
        calls=calls,
        vectors=operations,
        slots=operations * (cap + 1),
        entries=4 * sum(sizes),
        indices=indices,
        stored=max(sizes) * (4 + 2 * (cap + 1)),
        stored_indices=sum(sizes) * (8 + 3 * len(sides) + cap),
    )
