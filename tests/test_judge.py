"""Each verdict of the judge, on an identity whose truth is known."""

import pytest
import sympy
from sympy import Rational, Sum, atan, exp, log, pi, sqrt

import exactfilter as ef
from exactfilter.arithmetic.ranges import Kind, each
from exactfilter.judge import Equation, Judge, Verdict

x, k, n = sympy.symbols("x k n")
MACHIN = 4 * atan(Rational(1, 5)) - atan(Rational(1, 239))


@pytest.mark.parametrize(
    ("left", "right", "verdict"),
    [
        ((1 + exp(x)) * (1 - exp(x)), 1 - exp(2 * x), Verdict.PROVED),
        ((1 + sqrt(2)) * (sqrt(2) - 1), sympy.S.One, Verdict.PROVED),
        (MACHIN, pi / 4, Verdict.CERTIFIED),
        (log(2 * x), log(2) + log(x), Verdict.NO_COUNTEREXAMPLE),
        (exp(x), exp(x) + exp(-1000), Verdict.REFUTED),
        (MACHIN, pi / 4 + Rational(1, 10**29), Verdict.REFUTED),
    ],
)
def test_verdicts(left, right, verdict):
    assert Judge().settle([Equation("", left, right)])[0] is verdict


def test_the_weakest_verdict_stands_and_the_first_failure_is_named():
    proved, certified = Equation("proved", x, x), Equation("certified", MACHIN, pi / 4)
    assert Judge().settle([certified, proved]) == (Verdict.CERTIFIED, None)
    assert Judge().settle([proved, Equation("first", x, 2 * x), Equation("second", x, 3 * x)])[1].case == "first"
    assert Judge().settle([]) == (Verdict.NOT_APPLICABLE, None)


def test_sampled_values_are_valid():
    model = ef.PoissonDirichlet("theta", "sigma")
    (sigma,) = Judge([model]).sampled(model.sigma)
    assert 0 < sigma < 1
    count, total = Judge(ranges=each(Kind.COUNT, n)).sampled(n, Sum(k, (k, 1, n)))
    assert count.is_Integer
    assert total == count * (count + 1) / 2
