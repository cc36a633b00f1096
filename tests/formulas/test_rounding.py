"""Each term and each condition of the running error analysis is needed by some test here."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from flint import arb
from flint_settings import working

from exactfilter.formulas import rounding
from exactfilter.formulas.functions import _Arrays


class Coarse(_Arrays):
    """Single precision, in which rounding, overflow and underflow are all common."""

    def call(self, function, *arguments):
        special = {"tgamma": mpmath.gamma, "erf": mpmath.erf, "erfc": mpmath.erfc}.get(function)
        if special:
            return np.array([float(special(float(value))) for value in arguments[0]], self.kind)
        return super().call(function, *arguments)


RULES = {
    "add": lambda a, b: a + b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "power": lambda a, b: a**b,
    "larger": lambda a, b: a.max(b),
    "absolute": lambda a: abs(a),
    "positive": lambda a: arb(int(a > 0)),
    **{
        name: lambda a, name=name: getattr(a, name)()
        for name in ["exp", "log", "gamma", "sin", "cos", "atan", "tanh", "erf", "erfc", "floor"]
    },
}


@pytest.mark.parametrize("name", RULES)
def test_each_rule_bounds_its_error(name):
    random, size, inputs, truths = np.random.default_rng(1), 1500, [], []
    machine = Coarse(np.float32, {})
    with working(400), np.errstate(all="ignore"):
        for _ in range(RULES[name].__code__.co_argcount - len(RULES[name].__defaults__ or ())):
            scale = 10.0 ** (random.uniform(-1, 1, size) * random.choice([1, 2, 30], size))
            value = (random.choice([-1, 1, 1], size) * scale).astype(np.float32)
            error = (abs(value) * random.choice([0, 1e-4, 0.3, 3], size)).astype(np.float32)
            inputs.append(rounding.Bounded(machine, value, error))
            sides = random.choice([-1, 1], size).tolist()
            truths.append([arb(v) + s * arb(e) for v, e, s in zip(value.tolist(), error.tolist(), sides, strict=True)])
        result = getattr(rounding, name)(*inputs)
        usable = np.flatnonzero(np.isfinite(result.error) & np.isfinite(result.value))
        assert (result.error[usable] <= 1e-3 * abs(result.value[usable])).sum() > size / 30
        for i in usable:
            truth = RULES[name](*(column[i] for column in truths))
            assert abs(truth - float(result.value[i])) <= 1.01 * float(result.error[i]), [
                pair.value[i] for pair in inputs
            ]


def applied(name, *pairs):
    """The value and the error that a rule gives in doubles, from a (value, error) for each argument."""
    machine = Coarse(np.float64, {})
    with np.errstate(all="ignore"):
        result = getattr(rounding, name)(*(rounding.Bounded(machine, *np.array([pair], float).T) for pair in pairs))
    return float(np.ravel(result.value)[0]), float(np.ravel(result.error)[0])


@pytest.mark.parametrize(
    ("name", "valid", "doubtful"),
    [
        ("given", [(1, 0)], [(math.inf, 0)]),
        ("whole", [(2, 0)], [(2.5, 0)]),
        ("whole", [(2, 0)], [(2, 1e-9)]),
        ("alternate", [(3, 0)], [(3, 1e-9)]),
        ("power", [(-2, 0), (2, 0)], [(-2, 0), (2, 1e-9)]),
        ("gamma", [(20, 1e-9)], [(20, 2)]),
        ("choose", [(1, 0), (2, 0), (3, 0)], [(1, math.inf), (2, 0), (3, 0)]),
    ],
)
def test_a_rule_fails_where_its_condition_may_not_hold(name, valid, doubtful):
    assert math.isfinite(applied(name, *valid)[1])
    assert applied(name, *doubtful)[1] == math.inf


@pytest.mark.parametrize(("a", "b", "is_exact"), [(7.5, 0.25, True), (0.1, 3, False), (2**30 + 1, 2**30 + 1, False)])
def test_a_product_of_counts_is_called_exact_only_if_it_is(a, b, is_exact):
    value, error = applied("multiply_counts", (a, 0), (b, 0))
    assert abs(Fraction(a) * Fraction(b) - Fraction(value)) <= error
    assert (error == 0) == is_exact


def assert_holds(bounded, truth):
    value, error = (Fraction(*np.ravel(part)[0].as_integer_ratio()) for part in (bounded.value, bounded.error))
    assert 0 < abs(value - Fraction(truth)) <= error


@pytest.mark.parametrize("number", ["1/3", "1e-320"])
def test_a_constant_lies_within_its_bound(number):
    assert_holds(_Arrays(np.float64, {}).constant(sympy.Rational(number)), number)


@pytest.mark.parametrize("kind", [np.float64, np.longdouble])
@pytest.mark.parametrize("as_decimals", [False, True])
@pytest.mark.parametrize("decimal", ["0.1", "1e-320"])
def test_the_decimal_that_a_float_means_lies_within_its_bound(decimal, as_decimals, kind):
    assert_holds(_Arrays(kind, {}).given(np.array([float(decimal)]), as_decimals), decimal)
