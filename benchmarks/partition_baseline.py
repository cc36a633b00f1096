"""The filter on partitions with dictionaries of Arb balls. Its cap on the level has no certificate."""

import collections
import functools
import math

import flint
from flint import arb


def ranked(sizes):
    return tuple(sorted(filter(None, sizes), reverse=True))


def merged(coefficients, sample):
    """One group of the sample at a time, with the groups that are already used kept apart."""
    states = {(sizes, ()): value for sizes, value in coefficients.items()}
    for group in sample:
        before, states = states, collections.defaultdict(int)
        for (free, used), value in before.items():
            states[free, ranked((*used, group))] += value
            for size in set(free):
                rank = free.index(size)
                states[free[:rank] + free[rank + 1 :], ranked((*used, size + group))] += value * free.count(size)
    result = collections.defaultdict(int)
    for (free, used), value in states.items():
        result[ranked(free + used)] += value
    return result


def thinned(weights, row, cap):
    """A sweep down the levels, with a polynomial over the final levels at each partition."""
    levels, result = collections.defaultdict(dict), {}
    for sizes, weight in weights.items():
        levels[sum(sizes)][sizes] = row(sum(sizes)).truncate(cap + 1) * weight
    for level in range(max(levels), 0, -1):
        below = levels[level - 1]
        for sizes, vector in levels.pop(level).items():
            if level <= cap:
                result[sizes] = vector[level]
            for size in set(sizes):
                rank = sizes.index(size)
                child = ranked((*sizes[:rank], size - 1, *sizes[rank + 1 :]))
                below[child] = below.get(child, 0) + vector * (arb(size * sizes.count(size)) / level)
    return result


def dictionary_filter(theta, sigma, samples, gap, cap=10**6, bits=200):
    """The unnormalized weights at the last time. The parameters are `fmpq`."""
    with flint.ctx.workprec(bits):
        theta, sigma = arb(theta), arb(sigma)
        group = functools.cache(lambda size: (1 - sigma).rising(size - 1))
        gibbs = functools.cache(
            lambda n, k: math.prod(theta + j * sigma for j in range(1, k)) / (theta + 1).rising(n - 1)
        )

        def eppf(sizes):
            return math.prod(map(group, sizes), start=gibbs(sum(sizes), len(sizes)))

        @functools.cache
        def term(n, k):
            decay = (-arb(gap) * k * (k + theta - 1) / 2).exp()
            return decay * (2 * k + theta - 1) * math.perm(n, k) / (theta + n).rising(k)

        @functools.cache
        def row(n):
            chances = [
                sum(
                    (-1) ** (k - end) * term(n, k) * (theta + end).rising(k - 1) / math.factorial(k - end)
                    for k in range(end, n + 1)
                )
                / math.factorial(end)
                for end in range(2, n + 1)
            ]
            return flint.arb_poly([0, 1 - sum(chances), *chances])

        weights = {ranked(samples[0]): eppf(samples[0])}
        for sample in samples[1:]:
            coefficients = {sizes: weight / eppf(sizes) for sizes, weight in thinned(weights, row, cap).items()}
            weights = {sizes: value * eppf(sizes) for sizes, value in merged(coefficients, sample).items()}
        return weights
