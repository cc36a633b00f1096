"""The Pitman-Yor EPPF and posterior moments, for many partitions at once."""

from collections.abc import Sequence

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import ABSENT, Array, Integers, Links, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.lattices.box import column_product
from exactfilter.mixture import Mixture
from exactfilter.priors.gibbs import PitmanYor


def eppf(arithmetic: Arithmetic, prior: PitmanYor, partitions: Mixture) -> Array:
    """The probability of one set partition with each component's sizes."""
    parts = partitions.columns
    table = group_factors(arithmetic, prior, int(parts.max(initial=0)))
    of_groups = column_product(arithmetic, [table] * len(parts), list(parts), len(partitions))
    return of_groups * gibbs_factors(arithmetic, prior, partitions.levels, (parts > 0).sum(axis=0))


def group_factors(arithmetic: Arithmetic, prior: PitmanYor, largest: int) -> Array:
    """(1 - sigma)_(j - 1) for the sizes j up to `largest`, and 1 for a size of zero."""
    return arithmetic.risings(1 - prior.sigma, np.maximum(np.arange(largest + 1) - 1, 0))


def gibbs_factors(arithmetic: Arithmetic, prior: PitmanYor, levels: Integers, groups: Integers) -> Array:
    """V(n, k) for each level n and number of groups k."""
    theta, sigma = arithmetic.number(prior.theta), arithmetic.number(prior.sigma)
    openings = arithmetic.products(arithmetic.integers(np.arange(1, groups.max())) * sigma + theta)
    return openings[np.maximum(groups - 1, 0)] / arithmetic.risings(prior.theta + 1, np.maximum(levels - 1, 0))


def power_sum_moment(arithmetic: Arithmetic, prior: PitmanYor, partitions: Mixture, orders: Sequence[int]) -> Array:
    """Given each component, the expectation of one power sum or of a product of two.

    The groups have the masses Dirichlet(size - sigma), and the rest, of shape theta + k sigma, is Pitman-Yor again. As
    gamma variables they are independent, so their means and covariances add up. Each component has a group.
    """
    parts, sigma = partitions.columns, arithmetic.number(prior.sigma)
    sizes, places = np.unique(parts, return_inverse=True)
    rest = arithmetic.integers(np.count_nonzero(parts, axis=0)) * sigma + arithmetic.number(prior.theta)
    summed = Links(np.where(parts > 0, places.reshape(parts.shape), ABSENT))

    def of_groups(order: int) -> Array:
        return _shifted_risings(arithmetic, 1 - prior.sigma, np.maximum(sizes - 1, 0), order)

    def of_rest(order: int) -> Value:
        return arithmetic.rising_factorial(1 - sigma, order - 1)

    moment, *other = (of_groups(order).gathered(summed) + rest * of_rest(order) for order in orders)
    if other:
        first, second = orders
        within_groups = (of_groups(first + second) - of_groups(first) * of_groups(second)).gathered(summed)
        within_rest = rest * (of_rest(first + second) + sigma * of_rest(first) * of_rest(second))
        moment = moment * other[0] + within_groups + within_rest
    levels, level_of = np.unique(partitions.levels, return_inverse=True)
    return moment * (1 / _shifted_risings(arithmetic, prior.theta + 1, levels - 1, sum(orders)))[level_of]


def _shifted_risings(arithmetic: Arithmetic, start: sympy.Expr, shifts: Integers, length: int) -> Array:
    first = arithmetic.number(start)
    return arithmetic.array(arithmetic.rising_factorial(first + shift, length) for shift in shifts.tolist())
