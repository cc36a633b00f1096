"""The total weight of a join under the Dirichlet prior, without the join.

It is the sum of w(m) v(n) M(m + n) / (M(m) M(n)). That ratio has one factor for each shared label and one for the
level, so the sum over n goes one axis at a time. Its result serves every state on the near side.
"""

import math
from typing import NamedTuple

import numpy as np

from exactfilter.arithmetic.arrays import Array, Integers
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.shelf import Shelf
from exactfilter.data.samples import Label
from exactfilter.families.bounds import Bounds
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.resources import Cost, magnitude, track

_MARGIN = 2  # for the observations that a variance adds


class _Table(NamedTuple):
    """A value for each point of the box from `low` to `high`, in lexicographic order."""

    low: Integers
    high: Integers
    values: Array


def paired(arithmetic: Arithmetic, prior: Dirichlet, near: Mixture, far: Mixture) -> Mixture:
    """The components of `near` that `far` allows, each with its whole weight in the join."""
    shared = tuple(label for label in far.labels if label in near.positions and label is not Slot.LUMPED)
    values = [label for label in shared if prior.base.mass(label) is None]
    near = near.having(values)
    if not len(near) or not len(far.having(values)):
        return near.rows(np.zeros(len(near), bool))
    points = np.vstack([near.columns_of(shared), near.levels])
    low, high = points.min(axis=1), points.max(axis=1)
    tables = _tables(arithmetic)
    table = tables.get((far, shared))
    if table is None or (low < table.low).any() or (high > table.high).any():
        if table:
            low, high = np.minimum(low, table.low), np.maximum(high, table.high)
        table = _summed(arithmetic, prior, far.having(values), shared, low, high + _MARGIN)
        tables.put((far, shared), table, table.values.nbytes)
    places = np.ravel_multi_index(tuple(points - table.low[:, None]), table.high - table.low + 1)
    return near.with_values(near.values * table.values[places])


@remembered
def _tables(arithmetic: Arithmetic) -> Shelf[tuple[Mixture, tuple[Label, ...]], _Table]:
    return Shelf(arithmetic.store)


def _summed(
    arithmetic: Arithmetic, prior: Dirichlet, far: Mixture, shared: tuple[Label, ...], low: Integers, high: Integers
) -> _Table:
    """The sum over n, for each value of m's shared counts and level from `low` to `high`."""
    projected = Mixture((*shared, Slot.LUMPED), np.vstack([far.columns_of(shared), far.levels]), far.values).collected()
    least = projected.columns.min(axis=1)
    shape = (np.ptp(projected.columns, axis=1) + 1).tolist()
    places = np.ravel_multi_index(tuple(projected.columns - least[:, None]), shape)
    values = arithmetic.scattered(math.prod(shape), places, projected.values)
    for axis in range(len(shape)):
        m = np.arange(low[axis], high[axis] + 1)
        n = least[axis] + np.arange(shape[axis])
        largest = int(m[-1] + n[-1])
        if axis < len(shared):
            factors = prior.factors(arithmetic, shared[axis], largest)
        else:
            factors = prior.level_factors(arithmetic, np.arange(largest + 1))
        before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        outer, own, inner = np.indices((before, len(m), after), np.int32).reshape(3, -1)
        firsts = outer * len(n) * after + inner
        total = arithmetic.full(len(own), arithmetic.zero)
        for index, count in track(list(enumerate(n.tolist())), "Smoothing"):
            ratios = factors[m + count] / (factors[m] * factors[count])
            total += values[firsts + index * after] * ratios[own]
        values, shape[axis] = total, len(m)
    return _Table(low, high, values)


def cost(arithmetic: Arithmetic, past: Bounds, future: Bounds) -> Cost:
    """The cost of `paired` for mixtures of these sizes."""
    shared = [label for label in past.sides if label in future.sides and label is not Slot.LUMPED]
    lengths = [max(side.sides[label].high - side.sides[label].low for side in (past, future)) + 2 for label in shared]
    lengths.append(max(side.top - side.bottom for side in (past, future)) + 2)
    size = magnitude(math.prod(lengths))
    work = size * sum(lengths)
    return arithmetic.prices.of(entries=2 * work, indices=3 * work, calls=12 * sum(lengths), stored=5 * size)
