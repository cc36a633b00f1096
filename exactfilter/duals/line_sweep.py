"""The sweep for a large, full box of balls, where most source levels are too far above a target to matter.

The points of a level that differ only in the two longest axes form a line. Each line carries one polynomial for each
source level that still matters to it, so Arb works on whole lines at a time.
"""

import functools
import itertools
import operator
from collections.abc import Callable

import numpy as np
from flint import arb, arb_poly

from exactfilter.arithmetic.base import Integers, Value, Vector, array
from exactfilter.arithmetic.precision import up_to
from exactfilter.duals.kernel import Kernel
from exactfilter.mixture import Box, Mixture

_FEWEST_COMPONENTS = 5000
_SHORTEST_LINE = 9
_SPARE_BITS = 13  # of the working precision, which dropped sources may use up


def suits(sources: Mixture, kernel: Kernel) -> bool:
    box = Box.around(sources.counts)
    return bool(
        len(sources) == box.size >= _FEWEST_COMPONENTS
        and (box.sides >= _SHORTEST_LINE).sum() >= 2
        and not kernel.rows[int(box.high.sum())][0].is_zero()
    )


def sweep(precision: int, sources: Mixture, floors: Integers, kernel: Kernel) -> Mixture:
    """From a(m) to a'(n)."""
    axes = np.argsort(sources.counts.max(axis=0) - floors, kind="stable")
    box = Box(floors[axes], sources.counts.max(axis=0)[axes])
    length, depth = box.sides[-2:].tolist()
    first, top, bottom = int(sources.levels.min()), int(box.high.sum()), int(floors.sum())
    zeros = [arb(0)] * length
    values = np.full(box.size, arb(0), object)  # each entry is read as a source, and then overwritten as a target
    values[box.keys(sources.counts[:, axes])] = sources.coefficients
    offsets, heights, parents = _lines(Box(box.low[:-2], box.high[:-2]), length * depth)
    negligible, state = arb(2) ** (_SPARE_BITS - precision), [list[Vector]() for _ in offsets]
    for level in range(top, bottom - 1, -1):
        column = [kernel.rows[source][level] for source in range(max(level, first), top + 1)]
        constants = [arb_poly([entry]) for entry in column]  # converted once, not for every line
        ratio = functools.cache(functools.partial(_ratio, column))
        previous, state = state, [[] for _ in offsets]
        for line, (offset, height) in enumerate(zip(offsets, heights, strict=True)):
            room = level - bottom - height
            low, high = max(0, room - depth + 1), min(length - 1, room)
            if low > high:
                continue
            parts = _removed_one(previous[line], [previous[parent] for parent in parents[line]], room)
            cells = slice(offset + room + low * (depth - 1), offset + room + high * (depth - 1) + 1, depth - 1)
            if level >= first:
                parts.insert(0, arb_poly(zeros[:low] + values[cells].tolist()))
            total = functools.reduce(operator.add, map(operator.mul, parts, constants)).coeffs()
            values[cells] = array(total[low : high + 1])
            _fold(parts, column, ratio, [(end, total[end] * negligible) for end in (low, high)])
            state[line] = parts
    points = np.indices(box.sides.tolist(), np.int32).reshape(len(axes), -1).T + box.low
    return Mixture(sources.labels, points[:, np.argsort(axes)], values)


def _lines(rest: Box, cells: int) -> tuple[list[int], list[int], list[list[int]]]:
    """For each line: where its plane starts, its total in the other axes, and the lines one step above it."""
    points, strides = rest.points(np.arange(rest.size)), rest.strides.tolist()
    below_top = (points < rest.high).tolist()
    parents = [[line + step for step in itertools.compress(strides, free)] for line, free in enumerate(below_top)]
    return [line * cells for line in range(rest.size)], (points - rest.low).sum(axis=1).tolist(), parents


def _removed_one(own: list[Vector], neighbours: list[list[Vector]], room: int) -> list[Vector]:
    """D, for each source. Entries past `room` lie outside the lattice and never feed one inside."""
    parts = [part + part.right_shift(1) for part in own]
    if parts and len(parts[-1]) > room + 4:
        parts = [part.truncate(room + 1) for part in parts]
    for other in neighbours:
        parts = [*map(operator.add, parts, other), *parts[len(other) :], *other[len(parts) :]]
    return parts


def _ratio(column: list[Value], far: int) -> Vector:
    return arb_poly([up_to(column[far] / column[far - 1])])


def _fold(
    parts: list[Vector], column: list[Value], ratio: Callable[[int], Vector], limits: list[tuple[int, Value]]
) -> None:
    """Move the farthest sources into the radius of the next, while they add less than the `limits` at the line's ends.

    A death process is totally positive: for L' > L, the ratio c(L', l) / c(L, l) falls as l does. So its value at this
    level bounds it at all lower ones. The enclosure holds at every point, whether or not the ends are typical.
    """
    (low, low_limit), (high, high_limit) = limits
    for far in range(len(parts) - 1, 0, -1):
        part, weight = parts[far], column[far]
        if not (part[low] * weight < low_limit and part[high] * weight < high_limit):
            return
        parts[far - 1] += parts.pop() * ratio(far)
