"""The constant of the certificate, against the exact supremum of the ratio of densities."""

import itertools
import math

import pytest
import sympy
from sympy import Rational, rf

import exactfilter as ef
from exactfilter.arithmetic.balls import Balls, enclose
from exactfilter.arithmetic.precision import at_precision
from exactfilter.families.certificate import Certificate


def supremum(prior, labels, counts):
    """Of H(.|n) / H(.|P), which is x^d M(P) / M(n)."""
    masses = list(map(prior.base.mass, labels))
    pattern = [min(n, 1) if mass is None else 0 for n, mass in zip(counts, masses, strict=True)]
    excess = [n - p for n, p in zip(counts, pattern, strict=True)]
    peak = math.prod(Rational(d, sum(excess)) ** d for d in excess if d)
    shapes = [1 if mass is None else prior.theta * mass for mass in masses]
    return (
        peak
        * rf(prior.theta + sum(pattern), sum(excess))
        / math.prod(map(rf, shapes, excess, strict=True), start=sympy.S.One)
    )


@pytest.mark.parametrize("theta", ["1/40", "3/2", 9])
@pytest.mark.parametrize(
    ("base", "alive"), [({}, 0), ({}, 3), ({"a": "1/50"}, 1), ({"a": "1/3", "b": "1/3", "c": "1/3"}, 0)]
)
def test_the_constant_serves_every_point_of_its_level(theta, base, alive):
    prior, labels = ef.Dirichlet(theta, base), ("a", "b", "c")
    floors = [0] * (3 - alive) + [1] * alive
    factors = at_precision(80, lambda: list(Certificate.of(prior, labels, alive).factors(Balls(80), 60)))
    ratios = [
        factors[sum(counts) - alive] / enclose(supremum(prior, labels, counts))
        for counts in itertools.product(*([floor, 2, 3, 7, 20] for floor in floors))
    ]
    assert all(ratio > 1 for ratio in ratios)
    assert min(ratios) < 30
