"""Capped prediction just after a large sample, without visiting the levels between the sample and the cap.

Thinning a component m has the generating function (1 + z)^m. All components share the sample y, so that is
(1 + z)^(m - y) times (1 + z)^y. The first factor is a sweep over the small lattice from before the sample, and the
second a convolution along each axis. Both carry one vector at each point, with a slot for each source level.
"""

import operator

import numpy as np
from flint import arb, arb_mat, arb_poly

from exactfilter.arithmetic.base import Arithmetic, Integers, Value, Values, array
from exactfilter.duals.kernel import Kernel
from exactfilter.mixture import Box, Mixture, column_product

_BATCH = 2000  # points whose vectors are unpacked at a time


def leap(arithmetic: Arithmetic, weights: Mixture, floors: Integers, cap: int, kernel: Kernel) -> Mixture:
    """From the weights to the predicted weights on the levels up to `cap`, in balls."""
    least = weights.counts.min(axis=0)
    shared = np.where(least > floors, least, 0)
    box = Box(np.where(shared, 0, floors), weights.counts.max(axis=0))
    unshared = Mixture(weights.labels, weights.counts - shared, weights.coefficients)
    keys, vectors = _thinned(arithmetic, unshared, box, cap)
    for axis in np.flatnonzero(shared).tolist():
        keys, vectors = _convolved(keys, vectors, box, axis, int(shared[axis]), floors, cap)
    result = Mixture(weights.labels, box.points(keys), vectors)
    top, first, values = int(weights.levels.max()), int(weights.levels.min()), array([arithmetic.zero] * len(keys))
    factorials = arithmetic.factorials(top)
    for level, rows in result.by_level.items():  # c(L, l) (L - l)! is p(L, l) / C(L, l)
        sources = range(top, max(first, level) - 1, -1)
        column = [kernel.rows[source][level] * factorials[source - level] for source in sources]
        for batch in np.array_split(rows, 1 + len(rows) // _BATCH):
            values[batch] = _dots(vectors[batch], column)
    return result.with_coefficients(values)


def _thinned(arithmetic: Arithmetic, weights: Mixture, box: Box, cap: int) -> tuple[Integers, Values]:
    """For each point n up to the cap, the sums of weight(m) C(m, n) by the level of m, from the top level down."""
    top, inverse = int(weights.levels.max()), 1 / arithmetic.factorials(int(weights.levels.max()))
    tables = [arithmetic.factorials(top)] * len(weights.labels)
    sources = weights.coefficients * column_product(arithmetic, tables, list(weights.counts.T), len(weights))
    source_keys, found_keys, found_vectors = box.keys(weights.counts), [], []
    keys, points, vectors = source_keys[:0], weights.counts[:0], array([])
    for level in range(top, int(box.low.sum()) - 1, -1):
        chosen, unit = weights.by_level.get(level, source_keys[:0].astype(int)), arb_poly([1]).left_shift(top - level)
        arriving = source_keys[chosen], array(map(unit.__mul__, sources[chosen].tolist()))
        keys, points, vectors = box.descend(keys, points, vectors, *arriving)
        if level <= cap:
            paths = inverse[top - level :: -1].tolist()  # the sweep counts every order of removal
            scales = column_product(arithmetic, [inverse] * len(tables), list(points.T), len(points))
            found_keys.append(keys)
            found_vectors.append(array(arb_poly(list(map(operator.mul, v.coeffs(), paths))) for v in vectors) * scales)
    return np.concatenate(found_keys), np.concatenate(found_vectors)


def _convolved(
    keys: Integers, vectors: Values, box: Box, axis: int, count: int, floors: Integers, cap: int
) -> tuple[Integers, Values]:
    """Multiply by (1 + z)^count along one axis. Keep the points that can still end between floors and cap."""
    points = box.points(keys)
    others = np.delete(np.maximum(points, floors), axis, axis=1).sum(axis=1)
    least, most = floors[axis] - points[:, axis], cap - others - points[:, axis]
    moves = [(step, np.flatnonzero((least <= step) & (step <= most))) for step in range(min(count, cap) + 1)]
    binomials = [arb.bin_uiui(count, step) for step, _ in moves]
    targets = [keys[rows] + step * box.strides[axis] for step, rows in moves]
    new_keys = np.unique(np.concatenate(targets))
    sums = array([arb_poly()] * len(new_keys))
    for (step, rows), reached in zip(moves, targets, strict=True):
        terms = vectors[rows] if step in (0, count) else vectors[rows] * binomials[step]
        places = np.searchsorted(new_keys, reached)
        sums[places] = sums[places] + terms if step else terms
    return new_keys, sums


def _dots(vectors: Values, column: list[Value]) -> Values:
    width = max(map(len, vectors))
    rows = [entries + [0] * (width - len(entries)) for entries in map(operator.methodcaller("coeffs"), vectors)]
    return array((arb_mat(rows) * arb_mat(width, 1, column[:width])).entries())
