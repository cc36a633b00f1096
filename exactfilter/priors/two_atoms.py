"""M(m) for many samples of two types, under any prior, by the addition rule M(a, b) = M(a + 1, b) + M(a, b + 1).

The prior gives the values on a few *anchor* levels, and those below follow by sums, in which nothing cancels.
"""

import collections
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.base import Arithmetic, shelved
from exactfilter.data.samples import Label
from exactfilter.mixture import Mixture
from exactfilter.resources import check_deadline

_WIDTH = 64  # of a tile, in counts of the first atom
_LEAST_HEIGHT = 32  # of the band of levels below an anchor
_PATIENCE = 8  # a band of h levels gives h over this many values one by one, before it is worth its tiles


class _Tile(NamedTuple):
    rows: list[Array]  # from the anchor down
    nbytes: int


class TwoAtoms:
    """`directly` gives M(m) for the rows of a mixture, at a much higher price than a sum."""

    def __init__(self, balls: Arithmetic, atoms: tuple[Label, ...], directly: Callable[[Mixture], Array]) -> None:
        self._balls, self._atoms, self._directly = balls, atoms, directly
        self._known: dict[tuple[int, int], Value] = {}  # by level and first count
        self._misses = collections.Counter[int]()

    def probabilities(self, mixture: Mixture) -> list[Value]:
        """For a mixture whose labels are among the two atoms."""
        firsts = mixture.columns_of(self._atoms[:1]).sum(axis=0)
        rows = list(zip(mixture.levels.tolist(), firsts.tolist(), strict=True))
        for row in rows:
            if row not in self._known:
                self._known[row] = self._value(*row)
        return list(map(self._known.__getitem__, rows))

    def _value(self, level: int, first: int) -> Value:
        height = max(_LEAST_HEIGHT, 1 << max(0, level.bit_length() - 3))
        anchor = level + -level % height
        self._misses[anchor] += 1
        if level == anchor or self._misses[anchor] <= height // _PATIENCE:
            return self._on_level(level, range(first, first + 1))[0]
        return self._tile(self._balls, anchor, height, first - first % _WIDTH).rows[anchor - level][first % _WIDTH]

    def _on_level(self, level: int, firsts: range) -> Array:
        columns = np.array([firsts, [level - first for first in firsts]])
        return self._directly(Mixture(self._atoms, columns, self._balls.full(len(firsts), self._balls.one)))

    @shelved
    def _tile(self, balls: Arithmetic, anchor: int, height: int, first: int) -> _Tile:
        row, rows = self._on_level(anchor, range(first, min(first + _WIDTH + height, anchor + 1))), []
        for _ in range(height):
            check_deadline()
            rows.append(balls.array(row[:_WIDTH]))  # a copy, so that the rest is freed
            row = row[1:] + row[:-1]
        return _Tile(rows, sum(row.nbytes for row in rows))
