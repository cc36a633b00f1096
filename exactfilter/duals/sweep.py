"""Prediction under a death process, by one sweep down the levels.

Put a(m) = weight(m) * prod m_j!. Removing one individual is then a plain sum over neighbours, D, and

    a'(n) = sum over levels L >= |n| of c(L, |n|) (D^(L - |n|) a_L)(n),    c(L, l) = p(L, l) l! / L!

Each point carries one vector, with a slot for each target level at or below its own. The cost is components x
levels x types, where pairing every m with every n <= m is quadratic in the components. No term is negative.
"""

import operator
from collections.abc import Callable

import numpy as np

from exactfilter.arithmetic.base import Arithmetic, Integers, Value, Values, array
from exactfilter.duals import line_sweep
from exactfilter.duals.dual import Wait
from exactfilter.duals.kernel import Kernel
from exactfilter.duals.leap import leap
from exactfilter.mixture import Box, Mixture, column_product
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.prior import Prior

Row = Callable[[int, slice], Values]  # for a source level, its factors for some target levels


def predict(arithmetic: Arithmetic, prior: Prior, mixture: Mixture, wait: Wait, kernel: Kernel) -> Mixture:
    floors = np.array([label in wait.survivors for label in mixture.labels], np.int32)
    if wait.leap and wait.cap is not None:
        result = leap(
            arithmetic, mixture.with_coefficients(prior.weights(arithmetic, mixture)), floors, wait.cap, kernel
        )
        return result.with_coefficients(result.coefficients / prior.probabilities(arithmetic, result))
    sources = mixture.with_coefficients(rescaled(arithmetic, prior, mixture))
    if arithmetic.precision and wait.cap is None and line_sweep.suits(sources, kernel):
        result = line_sweep.sweep(arithmetic.precision, sources, floors, kernel)
    else:
        targets = range(int(floors.sum()), 1 + (int(mixture.levels.max()) if wait.cap is None else wait.cap))
        result = _sweep(arithmetic, sources, floors, targets, lambda level, some: kernel.rows[level][some])
    return result.with_coefficients(rescaled(arithmetic, prior, result, inverse=True))


def transposed(arithmetic: Arithmetic, prior: Prior, before: Mixture, after: Mixture, kernel: Kernel) -> Values:
    """The transpose of `predict` for the rows of `before`, applied to `after`: the same sweep, in a mirror."""
    high = before.counts.max(axis=0)
    top, levels = int(high.sum()), before.levels

    def column(level: int, some: slice) -> Values:
        return array(kernel.rows[top - source][top - level] for source in range(some.start, some.stop))

    mirrored = Mixture(after.labels, high - after.counts, rescaled(arithmetic, prior, after, inverse=True))
    targets = range(top - int(levels.max()), top - int(levels.min()) + 1)
    result = _sweep(arithmetic, mirrored, np.zeros_like(high), targets, column)
    found = result.coefficients[result.index_of(Mixture(before.labels, high - before.counts, before.coefficients))]
    return rescaled(arithmetic, prior, before.with_coefficients(found))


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


def _sweep(arithmetic: Arithmetic, sources: Mixture, floors: Integers, targets: range, row: Row) -> Mixture:
    """From a(m) to a'(n), for the n at or above `floors` on the levels `targets`."""
    box, bottom = Box(floors, sources.counts.max(axis=0)), targets.start
    source_keys, found_points, found_values = box.keys(sources.counts), [], list[Value]()
    keys, points, vectors = source_keys[:0], sources.counts[:0], array([])
    for level in range(max(sources.by_level), bottom - 1, -1):
        highest, arriving = min(level, targets[-1]), (keys[:0], vectors[:0])
        if (chosen := sources.by_level.get(level)) is not None:
            factors = arithmetic.vector(row(level, slice(bottom, highest + 1)))
            arriving = source_keys[chosen], array(map(factors.__mul__, sources.coefficients[chosen].tolist()))
        keys, points, vectors = box.descend(keys, points, vectors, *arriving)
        if level == highest:
            slot, zero = level - bottom, arithmetic.zero
            found_points.append(points)
            found_values.extend(map(operator.itemgetter(slot), listed := vectors.tolist()))
            for vector in listed:  # shortens it in place, which is cheaper than a copy
                vector[slot] = zero
    return Mixture(sources.labels, np.concatenate(found_points), array(found_values))
