"""Prediction for an atomic base with the whole law kept on one level.

The cells' masses add up to 1, so multiplying the polynomial of a mixture by their sum raises its level and leaves
the law as it was. Prediction is then one sweep down and one sweep up, with one row of the table and one number at each
point. The result has the right law, but its weights are not those of Theorem 2.
"""

import functools
import math

import numpy as np

from exactfilter.arithmetic.base import Arithmetic, Integers, Values, array
from exactfilter.duals import sweep
from exactfilter.duals.dual import Dual, Wait
from exactfilter.mixture import Box, Mixture
from exactfilter.priors.prior import Prior
from exactfilter.routes import capping


class _Simplex:
    """Count vectors with totals up to `reach`, in order of total.

    With the last cell implied, the points of each level are a prefix of these, so one set of indices serves all.
    """

    def __init__(self, dimension: int, reach: int) -> None:
        points = np.zeros((1, 0), np.int32)
        for _ in range(dimension):
            room = reach + 1 - points.sum(axis=1)
            added = np.arange(room.sum()) - np.repeat(np.cumsum(room) - room, room)
            points = np.column_stack([np.repeat(points, room, axis=0), added]).astype(np.int32)
        self._box = Box(np.zeros(dimension + 1, np.int64), np.full(dimension + 1, reach))
        self.points = points[np.argsort(points.sum(axis=1), kind="stable")]
        self._keys = self._key(self.points)
        inner = self.points[: self.size(reach - 1)]
        self.above = [self.index(inner + step) for step in np.eye(dimension, dtype=np.int32)]

    def _key(self, points: Integers) -> Integers:
        return self._box.keys(np.column_stack([points.sum(axis=1), points]))

    def index(self, points: Integers) -> Integers:
        return np.searchsorted(self._keys, self._key(points))

    def size(self, total: int) -> int:
        return math.comb(total + self.points.shape[1], total) if total >= 0 else 0

    def level(self, total: int) -> Integers:
        points = self.points[: self.size(total)]
        return np.column_stack([points, total - points.sum(axis=1)]).astype(np.int32)


_simplex = functools.lru_cache(maxsize=4)(_Simplex)


def predict(arithmetic: Arithmetic, prior: Prior, dual: Dual, mixture: Mixture, wait: Wait) -> Mixture:
    top = int(mixture.levels[0])
    cap = top if wait.cap is None else wait.cap
    # The widest cell is the implied one: the others then reach least far.
    widest = mixture.labels[int(mixture.counts.max(axis=0).argmax())]
    labels = (*(label for label in mixture.labels if label != widest), widest)
    free = mixture.columns(labels[:-1])
    reach = int(free.sum(axis=1).max())
    simplex = _simplex(len(labels) - 1, max(reach, cap) + 1)

    slab = array([arithmetic.zero] * simplex.size(reach))
    slab[simplex.index(free)] = sweep.rescaled(arithmetic, prior, mixture)
    slabs = {top: slab}
    for level in reversed(range(top)):
        lower, inner = slab[: simplex.size(min(level, reach))].copy(), simplex.size(min(level, reach - 1))
        for above in simplex.above:
            lower[:inner] += slab[above[:inner]]
        slab = lower
        if level <= cap:
            slabs[level] = slab

    row, factorials = dual.row(arithmetic, top, wait.gap, range(cap + 1)), arithmetic.factorials(top)
    total = array([arithmetic.zero if wait.cap is None else capping.dropped(arithmetic, prior, dual, mixture, wait)])
    for level in range(cap + 1):
        if level:
            lower, total = total, np.append(total, array([arithmetic.zero] * (simplex.size(level) - len(total))))
            for above in simplex.above:
                total[above[: len(lower)]] += lower
        slab = slabs.pop(level)
        inverse = _inverse_scales(arithmetic, prior, labels, simplex, level)[: len(slab)]
        total[: len(slab)] += slab * inverse * (row[level] * factorials[level] / factorials[top])
    return Mixture(labels, simplex.level(cap), total)


def _inverse_scales(
    arithmetic: Arithmetic, prior: Prior, labels: tuple[object, ...], simplex: _Simplex, level: int
) -> Values:
    def compute() -> Values:
        points = Mixture(labels, simplex.level(level), array([arithmetic.one] * simplex.size(level)))
        return sweep.rescaled(arithmetic, prior, points, inverse=True)

    return arithmetic.remember(("inverse scales", prior, labels, level), compute)
