"""The count vectors of a box, up to some level."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence

import numpy as np

from exactfilter.arithmetic.arrays import ABSENT, Array, Integers, Links
from exactfilter.arithmetic.base import Arithmetic, shelved
from exactfilter.resources import magnitude

type Sides = tuple[int, ...]


def strides_of(sides: Sequence[int]) -> Integers:
    """The factors that number the vectors from zero to `sides` in lexicographic order."""
    *strides, size = itertools.accumulate((side + 1 for side in reversed(sides)), operator.mul, initial=1)
    return np.array(strides[::-1], dtype=np.int64 if size < 2**62 else object)


class Box:
    """The vectors n with 0 <= n <= `sides` and |n| <= `top`, level by level. `columns[j]` holds each one's n_j.

    >>> box = Box((2, 1), top=2)
    >>> box.columns.tolist(), box.starts
    ([[0, 0, 1, 1, 2], [0, 1, 0, 1, 0]], [0, 1, 3, 5])
    """

    def __init__(self, sides: Sides, top: int) -> None:
        self.sides, self.top = sides, min(top, sum(sides))
        self._strides = strides_of(sides)
        keys, levels = np.zeros(1, self._strides.dtype), np.zeros(1, np.int64)
        for side in sides:
            choices = np.minimum(side, top - levels) + 1
            added = np.arange(choices.sum()) - (choices.cumsum() - choices).repeat(choices)
            keys = (keys * (side + 1)).repeat(choices) + added
            levels = levels.repeat(choices) + added
        order = np.argsort(levels.astype(np.min_scalar_type(self.top)), kind="stable")
        self._sorted_keys, self._keys = keys, keys[order]
        self._positions = np.empty(len(keys), np.int32)
        self._positions[order] = np.arange(len(keys))
        self.levels: Integers = levels[order]
        self.starts: list[int] = self.levels.searchsorted(np.arange(self.top + 2)).tolist()
        self.columns: Integers = np.empty((len(sides), len(keys)), np.int32)
        rest = self._keys
        for axis in reversed(range(len(sides))):
            quotient = rest // (sides[axis] + 1)
            self.columns[axis] = rest - quotient * (sides[axis] + 1)
            rest = quotient

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def nbytes(self) -> int:
        """About how much memory it takes, with its links."""
        return len(self) * (30 + 12 * len(self.sides))

    def size(self, level: int) -> int:
        """The number of points up to a level."""
        return self.starts[min(level, self.top) + 1]

    def index(self, columns: Integers) -> Integers:
        """Where these points of the box stand."""
        return self._place_of(self._strides @ columns)

    def _place_of(self, keys: Integers) -> Integers:
        is_whole = self.top == sum(self.sides)  # then every key occurs, and is its own rank
        return self._positions[keys if is_whole else self._sorted_keys.searchsorted(keys)]

    @functools.cached_property
    def above(self) -> Integers:
        """`above[j, i]` is where point i stands with one more in slot j, or `ABSENT`."""
        above = np.full(self.columns.shape, ABSENT, np.int32)
        inner = self.starts[self.top]  # the points below the top level
        for axis, side in enumerate(self.sides):
            (points,) = np.nonzero(self.columns[axis, :inner] < side)
            above[axis, points] = self._place_of(self._keys[points] + self._strides[axis])
        return above

    @functools.cached_property
    def below(self) -> Integers:
        """The same with one fewer."""
        below = np.full(self.columns.shape, ABSENT, np.int32)
        for axis, above in enumerate(self.above):
            (points,) = np.nonzero(above != ABSENT)
            below[axis, above[points]] = points
        return below

    @functools.cached_property
    def _parents(self) -> Integers:
        parents: Integers = self.above[np.flatnonzero(self.sides)] - np.array(self.starts, np.int32)[self.levels + 1]
        return parents

    def parents(self, level: int) -> Links:
        """For each point of a level, its neighbours on the level above."""
        return Links(self._parents[:, self.starts[level] : self.starts[level + 1]])


@shelved
def box_of(arithmetic: Arithmetic, sides: Sides, top: int) -> Box:
    """One box for all the steps that need it."""
    return Box(sides, top)


@shelved
def factorials_on(arithmetic: Arithmetic, box: Box, floors: Sides) -> Array:
    """For each point n, the product of the (floor_j + n_j)!."""
    factorials = arithmetic.factorials(max(map(operator.add, box.sides, floors, strict=True), default=0))
    return column_product(arithmetic, [factorials[floor:] for floor in floors], list(box.columns), len(box))


def column_product(arithmetic: Arithmetic, tables: Sequence[Array], columns: Sequence[Integers], rows: int) -> Array:
    """For each row, the product of the `tables[j][columns[j]]`. Short tables are multiplied out first, to save work."""
    blocks: list[tuple[Array, Integers]] = []
    for table, column in zip(tables, columns, strict=True):
        if rows > 300 and blocks:
            known, index = blocks[-1]
            low, high = int(column.min()), int(column.max()) + 1
            if len(known) * (high - low) <= rows // 3:
                first, second = np.divmod(np.arange(len(known) * (high - low)), high - low)
                blocks[-1] = known[first] * table[second + low], index * (high - low) + (column - low)
                continue
        blocks.append((table[: int(column.max()) + 1] if rows > 300 else table, column))
    factors = [table[index] for table, index in blocks]
    return functools.reduce(operator.mul, factors) if factors else arithmetic.full(rows, arithmetic.one)


@functools.lru_cache(maxsize=1 << 14)
def count_points(sides: Sides, top: int) -> int:
    """The size of `Box(sides, top)`, or for a huge one a bound on it."""
    whole = math.prod(side + 1 for side in sides)
    if top >= sum(sides):
        return whole
    if top * len(sides) > 10**6 or magnitude(whole) > 1e100:
        return whole if min(top, len(sides)) > 10**4 else min(whole, math.comb(top + len(sides), top))
    by_level = np.zeros(max(top, 0) + 1)
    by_level[0] = 1
    for side in sides:
        by_level = by_level.cumsum()
        by_level[side + 1 :] -= by_level[: max(0, len(by_level) - side - 1)].copy()
    return max(1, round(by_level.sum()))
