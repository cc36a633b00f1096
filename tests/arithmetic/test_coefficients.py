"""Rational functions kept in factors, against SymPy's own."""

import operator
import random

import pytest
import sympy

import exactfilter as ef
from exactfilter.arithmetic.exact import Exact

theta, sigma, t = sympy.symbols("theta sigma t")
LEAVES = [theta, theta + 1, 2 * theta + 3, 1 - sigma, theta + sigma, theta**2 + 1, sympy.Rational(-2, 3), sympy.S.One]


def rebuilt(expression):
    return expression.func(*map(rebuilt, expression.args)) if expression.args else expression


@pytest.mark.parametrize("seed", range(25))
def test_random_formulas_agree_with_sympy_and_equal_functions_hash_alike(seed):
    rng, exact = random.Random(seed), Exact([theta, sigma])
    field = sympy.QQ.frac_field(theta, sigma)
    pool = [(exact.number(leaf), field.from_sympy(leaf)) for leaf in LEAVES]
    for _ in range(10):
        (ours, theirs), (other, their_other) = rng.choices(pool, k=2)
        operation = rng.choice([operator.add, operator.sub, operator.mul, operator.truediv])
        if their_other or operation is not operator.truediv:
            pool.append((operation(ours, other), operation(theirs, their_other)))
    for ours, theirs in pool:
        written = exact.to_sympy(ours)
        assert not field.from_sympy(written) - theirs
        assert written == rebuilt(written)
        assert set(ours.terms.items()) == set(exact.number(field.to_sympy(theirs)).terms.items())


def test_a_factor_that_a_sum_hides_still_cancels():
    exact = Exact([theta])
    x = exact.number(theta)
    assert exact.to_sympy((x * x * x + 1) / (x + 1)) == theta**2 - theta + 1
    assert (exact.exp((x * x - 1) / (x + 1)) - exact.exp(x - 1)).is_zero()


@pytest.mark.parametrize("mass", ["theta", "2", "sqrt(2)", "theta*sqrt(2)"])
def test_weights_are_put_together_as_sympy_would(mass):
    law = ef.FlemingViot(mass, {"a": "p"}).start().update(["a", "a", "b"]).predict(t)
    for _, weight in law.items():
        assert weight.expression == rebuilt(weight.expression)
