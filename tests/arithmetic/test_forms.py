"""Closed forms are ordinary SymPy expressions, and the numbers that come from them are right."""

import copy
import math
import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef
from exactfilter.tabulation.checkpoint import decoded, encoded

THETA, T, X = sympy.symbols("theta t x")
FORM = ef.FlemingViot("theta").transition([12], [0], "t")
SHORT = ef.FlemingViot("theta").transition([2], [1], "t")
POINT = {THETA: sympy.Rational(3, 10), T: sympy.Rational(1, 10**20)}
FLOATS = {THETA: 0.3, T: 1e-20}
TRUTH = ef.FlemingViot("0.3").transition([12], [0], "1e-20", digits=600)  # about 7e-237
TINY = ef.FlemingViot("0.3").transition([12], [0], "1e-20")
NEAR_ONE = ef.FlemingViot(1).transition([1], [1], "1e-20")


def assert_double(got, want):
    assert float(got) == pytest.approx(float(want), rel=1e-14, abs=0)


SUBSTITUTIONS = {
    "rationals": lambda form: form.subs(POINT),
    "floats": lambda form: form.subs(FLOATS),
    "by name": lambda form: form.subs({"theta": np.float64(0.3), "t": Fraction(1, 10**20)}),
    "time first": lambda form: form.subs(T, 1e-20).subs(THETA, 0.3),
    "simultaneous": lambda form: form.subs(FLOATS, simultaneous=True),
    "through a formula": lambda form: form.subs(T, 0.5 * X).subs({X: 2e-20, THETA: 0.3}),
    "xreplace": lambda form: form.xreplace(FLOATS),
    "evalf": lambda form: form.evalf(subs=FLOATS),
    "N": lambda form: sympy.N(form, 20, subs=POINT),
    "after N": lambda form: sympy.N(form).subs(FLOATS),
    "evalf in two steps": lambda form: (1 * form.evalf(subs={THETA: 0.3})).evalf(subs={T: 1e-20}),
    "replace": lambda form: form.replace(T, 1e-20).replace(THETA, 0.3),
    "in a matrix": lambda form: sympy.Matrix([form]).subs(FLOATS)[0],
}
OPERATIONS = {
    "as it is": lambda p: p,
    "negated": lambda p: -p,
    "by a float": lambda p: 0.5 * p,
    "there and back": lambda p: 1 - (1 - p),
    "summed": lambda p: sum([p, p]),
    "inverted": lambda p: 1 / p,
    "root": sympy.sqrt,
    "long power": lambda p: p**0.0625,
    "logarithm": sympy.log,
    "logarithm near one": lambda p: sympy.log(1 - p),
    "exponential near one": lambda p: sympy.exp(p) - 1,
    "logarithms that cancel": lambda p: sympy.log(2 + p) - sympy.log(2 - p),
    "absolute": lambda p: abs(-p),
    "sine": sympy.sin,
    "other function near its zero": lambda p: sympy.acos(1 - p),
    "other function near its pole": lambda p: sympy.atanh(1 - p),
    "done": lambda p: p.doit(),
    "pickled": lambda p: pickle.loads(pickle.dumps(p)),
    "in a checkpoint": lambda p: decoded(encoded(p)),
    "copied": copy.deepcopy,
}


@pytest.mark.parametrize("substitution", SUBSTITUTIONS.values(), ids=SUBSTITUTIONS)
@pytest.mark.parametrize("name", ["as it is", "logarithm", "logarithm near one", "logarithms that cancel"])
def test_every_way_to_substitute(substitution, name):
    assert_double(substitution(OPERATIONS[name](FORM)), OPERATIONS[name](TRUTH))


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_operations_before_and_after_substituting(operation):
    for got in (operation(FORM).subs(FLOATS), operation(TINY)):
        assert_double(got, operation(TRUTH))
        assert_close(sympy.N(got, 40), operation(TRUTH), 39)


@pytest.mark.parametrize("rewrite", [sympy.simplify, sympy.expand, sympy.factor])
def test_rewriting_keeps_the_protection(rewrite):
    form = ef.FlemingViot("theta").transition([2], [0], "t")
    truth = ef.FlemingViot("0.3").transition([2], [0], "1e-200", digits=30)
    assert_close(rewrite(form).subs({THETA: 0.3, T: 1e-200}), truth, 29)


def test_the_derivative_obeys_the_forward_equation():
    inflow = ef.FlemingViot("0.3").transition([12], [1], "1e-20", digits=30) * POINT[THETA] / 2
    assert_double(FORM.diff(T).subs(FLOATS), inflow)
    assert_double(sympy.diff(FORM, T).subs(FLOATS), inflow)
    assert_double(sympy.log(FORM).diff(T).subs(FLOATS), inflow / TRUTH)


def test_a_derivative_with_polygamma_functions():
    for order in range(1, 4):
        with mpmath.workdps(30):
            truth = mpmath.diff(mpmath.gamma, mpmath.mpf(3) / 10, order)
        assert_double(ef.evaluate(sympy.gamma(X).diff(X, order), x="0.3"), truth)


def test_a_form_is_an_ordinary_expression():
    plain = sympy.Add(*SHORT.args)
    assert isinstance(SHORT, sympy.Add)
    assert [plain == SHORT, SHORT.__eq__(plain), plain != SHORT] == [True, True, False]
    assert SHORT.func(*SHORT.args) == SHORT == pickle.loads(pickle.dumps(SHORT))
    for function in (hash, str, sympy.srepr, sympy.latex, sympy.pretty, sympy.ccode, sympy.factor, sympy.count_ops):
        assert function(SHORT) == function(plain)
    assert plain - SHORT == 0
    assert SHORT.equals(sympy.factor(plain))
    assert sympy.cancel(sympy.limit(SHORT / T, T, 0)) == THETA + 1
    assert sympy.simplify(sympy.series(SHORT, T, 0, 2).removeO()) == T * (THETA + 1)
    assert sympy.integrate(SHORT.subs(THETA, 1), (T, 0, sympy.oo)) == 2
    assert SHORT.subs(THETA, 1).subs(T, sympy.oo) == SHORT.subs(T, 0) == 0
    assert sympy.lambdify([THETA, T], SHORT)(1, 1) == pytest.approx(float(SHORT.subs({THETA: 1, T: 1})))
    assert sympy.solve(ef.FlemingViot(2).transition([1], [1], "t") - X, T) == [sympy.log(1 / X)]


def test_substituting_gives_the_result_for_those_numbers():
    assert FORM.subs(FLOATS) == TINY


def test_comparisons_with_floats():
    for one in (1, 1.0, np.float64(1), sympy.Float(1), sympy.Float(1, 5), Fraction(1)):
        assert [bool(x) for x in (one > NEAR_ONE, NEAR_ONE.__lt__(one), one <= NEAR_ONE)] == [True, True, False]
        assert_double(one - NEAR_ONE, 5e-21)
    assert sympy.Lt(NEAR_ONE, 1.0)
    assert -math.inf < TINY < math.inf
    assert sympy.Max(TINY, 2 * TINY) == max(TINY, 2 * TINY) == 2 * TINY
    assert_double(sympy.Add(1.0, -NEAR_ONE), 5e-21)


def test_a_rational_near_one():
    tie = ef.Dirichlet("1e-200").tie_probability()
    plain = sympy.Rational(10**200, 10**200 + 1)
    assert isinstance(tie, sympy.Rational)
    assert plain == tie == pickle.loads(pickle.dumps(tie)) == Fraction(tie) == sympy.Max(tie, 0)
    assert [str(tie), sympy.latex(tie), hash(tie), tie.q] == [str(plain), sympy.latex(plain), hash(plain), plain.q]
    assert tie < 1.0
    for tiny in (1.0 - tie, -sympy.log(tie), -sympy.log(1 - (1 - tie))):
        assert_double(tiny, 1e-200)


def test_rounding():
    below, above = 3 - TINY, TINY - 3
    assert [int(below), math.floor(below), math.ceil(below), round(below)] == [2, 2, 3, 3]
    assert [int(above), math.floor(above), math.ceil(above), round(above)] == [-2, -3, -2, -3]
    assert [round(0.5 - TINY), round(0.5 + TINY), int(TINY), math.ceil(TINY)] == [0, 1, 0, 1]
    assert [sympy.floor(3 - sympy.sqrt(sympy.sqrt(TINY))), below // 1, math.trunc(below)] == [2, 2, 2]
    with pytest.raises(sympy.PrecisionExhausted):
        sympy.floor(below).evalf()
    assert [float(round(0.125 + TINY, 2)), float(round(0.125 - TINY, 2))] == [0.13, 0.12]
    assert int(1 / TINY) == int(1 / TRUTH)
    assert_double((3 + TINY) % 1, TRUTH)


def test_formats():
    assert f"{NEAR_ONE:.22f}" == "0.9999999999999999999950"
    assert f"{NEAR_ONE / 3:>8.3}|{NEAR_ONE:f}|{NEAR_ONE / 8:.1%}" == "   0.333|1.000000|12.5%"
    assert f"{TINY**2:e}" == f"{TRUTH**2:.6e}"
    assert f"{TINY}" == str(TINY)


@pytest.mark.parametrize("modules", [None, "math", "numpy", "mpmath", "sympy"])
def test_lambdify_of_a_number(modules):
    assert_double(sympy.lambdify([], TINY, modules)(), TRUTH)
    assert_double(sympy.lambdify(X, X * TINY, modules)(2), 2 * TRUTH)


def test_a_number_prints_as_its_plain_form():
    assert sympy.pretty(TINY) == sympy.pretty(TINY.expression)
    assert sympy.exp(sympy.log(TINY)) == TINY


def test_code_holds_the_value():
    assert_double(sympy.lambdify([], TINY, cse=True)(), TRUTH)
    assert_double(sympy.ccode(TINY).strip("()"), TRUTH)


def test_special_functions():
    exact = ef.GeneralizedGamma(100, "1/100").tie_probability()
    form = ef.GeneralizedGamma("theta", "sigma").tie_probability()
    for number in (exact, form.subs({"theta": 100, "sigma": 0.01}), pickle.loads(pickle.dumps(exact))):
        assert_close(sympy.N(number, 20), "0.4937656012352878806", 18)
        assert number > 0


def test_a_distribution_function_at_a_long_decimal():
    law = ef.FlemingViot(1, ef.uniform(["a", "b"])).start()
    below = law.cdf("a", "0.0001")
    for number in (below, pickle.loads(pickle.dumps(below)), decoded(encoded(below))):
        assert_double(number, 2 / mpmath.pi * mpmath.asin(0.01))


def test_huge_powers_are_not_written_out():
    density = ef.DawsonWatanabe("2000000.1", 1, {"a": 1}).start().density("a", "2000000.3")
    for number in (
        density,
        pickle.loads(pickle.dumps(density)),
        decoded(encoded(density)),
        sympy.simplify(density),
        2 * density / 2,
    ):
        assert_double(number, 0.0002820947419371399131)
    assert len(str(density)) + len(ef.latex(density)) < 1000
    form = ef.DawsonWatanabe("theta", 1, {"a": 1}).start().density("a", "x")
    assert_double(form.subs({THETA: 2000000.1, X: 2000000.3}), 0.0002820947419371399131)
    assert_double(form.subs({THETA: 1 / 3, X: 12}), 12 ** (-2 / 3) * math.exp(-12) / math.gamma(1 / 3))


def test_a_form_serves_as_a_parameter():
    time = ef.FlemingViot("theta").transition([1], [1], "t")
    form = ef.FlemingViot(2).transition([1], [1], time)
    assert_double(form.subs({THETA: 2, T: 1}), math.exp(-math.exp(-1)))


def test_digits_are_floats_without_underflow():
    tiny = ef.FlemingViot("0.3").transition([24], [0], "1e-20", digits=20)
    assert 0 < tiny < sympy.Float("1e-400")
    assert_close(sympy.log(tiny), sympy.log(ef.FlemingViot("0.3").transition([24], [0], "1e-20")), 19)
    assert_close(ef.evaluate("2*x", 20, x=tiny), 2 * tiny, 18)
