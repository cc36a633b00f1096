"""Exact results stay right in whatever a user does with them next."""

import copy
import pickle

import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef

MODEL = ef.FlemingViot(1)
X = sympy.Symbol("x")


@pytest.fixture(scope="module")
def cancelling():
    """About 2.5e-157, from terms far above 1."""
    return MODEL.transition([30], [0], "1e-6")


@pytest.fixture(scope="module")
def truth():
    return MODEL.transition([30], [0], "1e-6", digits=60)


OPERATIONS = {
    "as it is": lambda p: p,
    "scaled": lambda p: -3 * p / 7,
    "added": lambda p: p + p - sympy.Rational(1, 10**157),
    "from the left": lambda p: sympy.Rational(1, 10**157) - p,
    "inverted": lambda p: 1 / p,
    "squared": lambda p: p**2,
    "root": sympy.sqrt,
    "logarithm": sympy.log,
    "absolute": lambda p: abs(-p),
    "summed": lambda p: sum([p, p, p]),
    "substituted": lambda p: p.subs(X, 1),
    "times a symbol": lambda p: (X * p).subs(X, 2),
    "plus a symbol": lambda p: (p + X).subs(X, 0),
    "over a symbol, simplified": lambda p: sympy.simplify(p / X).subs(X, 2),
    "in a matrix": lambda p: (p * sympy.Matrix([2]))[0],
    "expanded": sympy.expand,
    "done": lambda p: p.doit(),
    "pickled": lambda p: pickle.loads(pickle.dumps(p)),
    "copied": copy.deepcopy,
}


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_cancellation_does_no_harm(cancelling, truth, operation):
    got, want = operation(cancelling), operation(truth)
    assert float(got) == pytest.approx(float(want), rel=1e-14, abs=0)
    assert_close(sympy.N(got, 40), want, 39)


def test_simplifying_keeps_the_protection():
    simplified = sympy.simplify(MODEL.transition([3], [0], "1e-80"))
    assert_close(sympy.N(simplified, 20), MODEL.transition([3], [0], "1e-80", 30), 19)


def test_floats_comparisons_and_formats(cancelling, truth):
    assert float(cancelling * 2.0) == pytest.approx(2 * float(truth), rel=1e-14, abs=0)
    assert 0 < cancelling < 1e-156
    assert cancelling > sympy.Rational(1, 10**157)
    assert f"{cancelling:.3e}" == f"{truth:.3e}"
    assert cancelling - cancelling == 0


def test_a_single_term_near_one_is_protected_too():
    assert float(1 - MODEL.transition([1], [1], "1e-200")) == 5e-201
    assert float(ef.FlemingViot("1e-200").log_likelihood({0: ["a", "a"]})) == -1e-200


def test_evaluate_gives_the_digits_of_a_closed_form(truth):
    form = ef.FlemingViot("theta").transition([30], [0], "t")
    assert_close(ef.evaluate(form, digits=50, theta=1, t="1e-6"), truth, 50)
    assert ef.evaluate(form, theta=1, t=0) == 0


@pytest.mark.parametrize("zero", ["(1+exp(1))^2 - 1 - 2*exp(1) - exp(2)", "(1+sqrt(2))^2 - 3 - 2*sqrt(2)", "x - 1/3"])
def test_evaluate_proves_exact_zeros(zero):
    assert ef.evaluate(zero, x="1/3") == 0


def test_a_zero_that_cannot_be_proven_is_refused():
    third = sympy.Rational(1, 3)
    with pytest.raises(ef.PrecisionError, match="may be exactly zero"):
        ef.evaluate(sympy.gamma(third) * sympy.gamma(2 * third) - 2 * sympy.pi / sympy.sqrt(3))


@pytest.mark.parametrize(
    ("form", "values", "cause"),
    [
        ("x + y", {"x": 1}, "'y'"),
        ("1/x", {"x": 0}, "finite"),
        ("log(x)", {"x": -1}, "finite"),
        ("x", {"x": "y"}, "'x'"),
    ],
)
def test_evaluate_refuses_what_has_no_value(form, values, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        ef.evaluate(form, **values)


@pytest.mark.parametrize(("theta", "time"), [(1, "1/3"), ("7/3", 2), ("theta", "t"), (2, "t"), ("sqrt(2)", 1)])
def test_printed_forms_read_back_as_themselves(theta, time):
    for result in ef.FlemingViot(theta).transition_table(4, time).values():
        assert sympy.expand(sympy.sympify(ef.text(result)) - getattr(result, "expression", result)) == 0


def test_exact_results_have_the_form_that_sympy_gives_them():
    for result in MODEL.transition_table(5, 2).values():
        form = getattr(result, "expression", result)
        assert form == sympy.sympify(ef.text(form))


@pytest.mark.parametrize("text", ["0.5", "-0.001", "1e-7", "123456.", "-1e40"])
@pytest.mark.parametrize("digits", [1, 2, 15])
def test_floats_print_as_sympy_prints_them(text, digits):
    number = sympy.Float(text, digits)
    assert ef.text(number) == sympy.sstr(number, full_prec=True, min=-5)
