"""The Fleming-Viot filter of Theorem 2 as it stands on paper: slow, unproven, and short enough to read."""

from collections import Counter, defaultdict
from itertools import product
from math import comb, factorial, prod

from mpmath import exp, ff, mpf, rf


def level_probability(theta, start, end, time):
    """p(N, l): the chance that `end` of `start` lineages survive. It cancels, so set mpmath's precision high."""
    total = mpf(end == 0)
    for k in range(max(end, 1), start + 1):
        shape = rf(theta + end, k - 1) / (factorial(end) * factorial(k - end)) * ff(start, k) / rf(theta + start, k)
        total += (-1) ** (k - end) * exp(-k * (k + theta - 1) * time / 2) * (2 * k + theta - 1) * shape
    return total


def predict(theta, weights, time):
    """Theorem 1: each component m spreads over the counts n <= m."""
    predicted = defaultdict(mpf)
    for m, weight in weights.items():
        levels = [level_probability(theta, sum(m), end, time) for end in range(sum(m) + 1)]
        for n in product(*(range(count + 1) for count in m)):
            predicted[n] += weight * levels[sum(n)] * prod(map(comb, m, n, strict=True)) / comb(sum(m), sum(n))
    return predicted


def update(theta, masses, weights, sample):
    """Each component m moves to m + y, with the probability that the urn at m gives the sample y."""
    updated = {}
    for m, weight in weights.items():
        chance = prod(rf(theta * mass + count, seen) for mass, count, seen in zip(masses, m, sample, strict=True))
        updated[tuple(map(sum, zip(m, sample, strict=True)))] = weight * chance / rf(theta + sum(m), sum(sample))
    return updated


def plain_filter(theta, base, data):
    """The unnormalized weights after the last sample, for an atomic base. Their sum is the likelihood."""
    weights, previous = {(0,) * len(base): mpf(1)}, min(data)
    for time, sample in sorted(data.items()):
        weights = predict(theta, weights, time - previous)
        weights, previous = update(theta, base.values(), weights, [Counter(sample)[label] for label in base]), time
    return weights
