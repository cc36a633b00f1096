"""Prediction under a death process, by one sweep down the levels.

Put a(m) = weight(m) * prod m_j!. Removing one individual is then a plain sum over neighbours, D, and

    a'(n) = sum over levels L >= |n| of c(L, |n|) (D^(L - |n|) a_L)(n),    c(L, l) = p(L, l) l! / L!

Each point carries one vector, with a slot for each target level at or below its own. The cost is components x
levels x types, where pairing every m with every n <= m is quadratic in the components. No term is negative.
"""

import operator

import numpy as np

from exactfilter.arithmetic.base import Arithmetic, Integers, Values, array
from exactfilter.duals import line_sweep
from exactfilter.duals.dual import Wait
from exactfilter.duals.kernel import Kernel
from exactfilter.mixture import Box, Mixture, column_product, groups
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.prior import Prior


def predict(arithmetic: Arithmetic, prior: Prior, mixture: Mixture, wait: Wait, kernel: Kernel) -> Mixture:
    sources = Mixture(mixture.labels, mixture.counts, rescaled(arithmetic, prior, mixture))
    floors = np.array([label in wait.survivors for label in sources.labels], np.int32)
    if arithmetic.precision and wait.cap is None and line_sweep.suits(sources, kernel):
        result = line_sweep.sweep(arithmetic.precision, sources, floors, kernel)
    else:
        result = _sweep(arithmetic, sources, floors, wait.cap, kernel)
    return Mixture(result.labels, result.counts, rescaled(arithmetic, prior, result, inverse=True))


def rescaled(arithmetic: Arithmetic, prior: Prior, mixture: Mixture, inverse: bool = False) -> Values:
    """Turn coefficients into a(m), or with `inverse` back."""
    factorials = arithmetic.factorials(int(mixture.counts.max(initial=0)))
    tables, columns, start = [factorials] * len(mixture.labels), list(mixture.counts.T), mixture.coefficients
    if isinstance(prior, Dirichlet):  # M(m) is a product over the columns too, so one pass does both
        *by_label, by_level = prior.tables(arithmetic, mixture)
        tables, columns = [*(t * factorials[: len(t)] for t in by_label), by_level], [*columns, mixture.levels]
    else:
        probabilities = prior.probabilities(arithmetic, mixture)
        start = start / probabilities if inverse else start * probabilities
    factors = column_product(arithmetic, [1 / t for t in tables] if inverse else tables, columns, len(mixture))
    values: Values = start * factors
    return values


def _sweep(arithmetic: Arithmetic, sources: Mixture, floors: Integers, cap: int | None, kernel: Kernel) -> Mixture:
    """From a(m) to a'(n), for the n between `floors` and the level `cap`."""
    box, bottom = Box(floors, sources.counts.max(axis=0)), int(floors.sum())
    order, starts = groups(sources.levels)
    by_level = dict(zip(sources.levels[order[starts]].tolist(), np.split(order, starts[1:]), strict=True))
    source_keys, found_points, found_values = box.keys(sources.counts), [], []
    keys, points, vectors = source_keys[:0], sources.counts[:0], array([])
    for level in range(max(by_level), bottom - 1, -1):
        highest = level if cap is None else min(level, cap)
        axes, parents = np.nonzero((points > floors).T)
        keys, vectors = keys[parents] - box.strides[axes], vectors[parents]
        if level in by_level:
            chosen, row = by_level[level], arithmetic.vector(kernel.rows[level][bottom : highest + 1])
            keys = np.concatenate([keys, source_keys[chosen]])
            vectors = np.concatenate([vectors, array(map(row.__mul__, sources.coefficients[chosen].tolist()))])
        order, starts = groups(keys)
        keys, vectors = keys[order[starts]], np.add.reduceat(vectors[order], starts)
        points = box.points(keys)
        if level == highest:
            slot, zero = level - bottom, arithmetic.zero
            found_points.append(points)
            found_values.extend(map(operator.itemgetter(slot), listed := vectors.tolist()))
            for vector in listed:  # shortens it in place, which is cheaper than a copy
                vector[slot] = zero
    return Mixture(sources.labels, np.concatenate(found_points), array(found_values))
