"""`check_duality` on known dualities, and on each with a planted fault."""

import pickle

import pytest
import sympy
from sympy import Rational, binomial, exp, ff, gamma, rf

import exactfilter as ef
from exactfilter.verification.duality.conjecture import Conjecture
from exactfilter.verification.duality.normal_form import cancels
from exactfilter.verification.duality.rational_engine import RationalEngine

x, y, m, n, a, b, r = sympy.symbols("x y m n a b r")
f = sympy.Function("f")
TINY = Rational(1, 10**400)
NEUTRAL = x * (1 - x) * f(x).diff(x, 2) / 2


def wright_fisher(a, b, rising=rf, rate_error=0, h_error=0):
    generator = NEUTRAL + (a - (a + b) * x) * f(x).diff(x) / 2
    h = x**m * (1 - x) ** n * rising(a + b + h_error, m + n) / (rising(a, m) * rising(b, n))
    pace = (a + b + m + n - 1) / 2
    return generator, h, {(-1, 0): m * pace, (0, -1): n * pace + rate_error}, [m, n]


def by_gammas(start, length):
    return gamma(start + length) / gamma(start)


@pytest.mark.parametrize("top", [None, [4, 3]])
@pytest.mark.parametrize("rising", [rf, by_gammas])
@pytest.mark.parametrize("alphas", [(a, b), (Rational(1, 3), Rational(2, 3)), (sympy.S(1), sympy.S(2))])
def test_wright_fisher(alphas, rising, top):
    check = ef.check_duality(*wright_fisher(*alphas, rising), top)
    assert (check.verdict, check.residual) == ("proved", 0)


@pytest.mark.parametrize("rising", [rf, by_gammas])
@pytest.mark.parametrize("alphas", [(a, b), (Rational(1, 3), Rational(3, 2))])
def test_the_rational_engine_decides_by_itself(alphas, rising):
    right, wrong = (RationalEngine(Conjecture(*wright_fisher(*alphas, rising, error), None)) for error in (0, TINY))
    assert all(map(right.holds_at, ef.Lattice([3, 3])))
    assert [point for point in ef.Lattice([1, 1]) if wrong.holds_at(point)] == [(0, 0), (1, 0)]


@pytest.mark.parametrize("top", [None, [4, 3]])
def test_a_wrong_rate_gives_the_smallest_counterexample_and_its_residual(top):
    check = ef.check_duality(*wright_fisher(sympy.S(1), sympy.S(2), rate_error=TINY), top)
    assert not check.passed
    assert check.counterexample.case == "at the counts (0, 1)"
    assert sympy.expand(check.residual) == TINY * (1 - 3 * x) / 2
    assert pickle.loads(pickle.dumps(check)) == check


@pytest.mark.parametrize("top", [None, [2, 2]])
def test_a_wrong_h(top):
    assert ef.check_duality(*wright_fisher(a, b, h_error=TINY), top).verdict == "refuted"


@pytest.mark.parametrize("top", [None, 4])
@pytest.mark.parametrize(("error", "verdict"), [(0, "proved"), (TINY, "refuted")])
def test_cox_ingersoll_ross_with_a_flow(top, error, verdict):
    generator = ((a - b * x) * f(x).diff(x) + x * f(x).diff(x, 2)) / 2
    h = x**m * exp(-r * x) * (b + r) ** (a + m) / (b**a * rf(a, m))
    check = ef.check_duality(generator, h, {-1: m * (b + r) / 2}, m, top, flow={r: -r * (b + r) / 2 + error})
    assert check.verdict == verdict


@pytest.mark.parametrize("top", [None, 5])
def test_selection_has_a_dual_that_also_jumps_up(top):
    generator = NEUTRAL - a * x * (1 - x) * f(x).diff(x)
    assert ef.check_duality(generator, x**m, {-1: binomial(m, 2), 1: a * m}, m, top).verdict == "proved"


@pytest.mark.parametrize("top", [None, 5])
def test_the_moran_model_has_shifts(top):
    generator = x * (a - x) * (f(x + 1) + f(x - 1) - 2 * f(x)) / 2
    assert ef.check_duality(generator, ff(x, m) / ff(a, m), {-1: m * (m - 1) / 2}, m, top).verdict == "proved"


def test_a_quotient_in_the_signal():
    generator = -x * (1 + x) * f(x).diff(x)
    engine = RationalEngine(Conjecture(generator, 1 / (1 + x) ** m, {-1: m}, m, None))
    assert all(map(engine.holds_at, ef.Lattice(3)))


def test_a_jump_below_zero_cannot_complete_a_proof():
    """With rate m + 1 the identity holds for symbolic m, but at m = 0 it needs a jump to -1."""
    generator = (1 - x) * f(x).diff(x) + (1 / x - 1) * f(x)
    assert ef.check_duality(generator, x**m, {-1: m + 1}, m).counterexample.case == "at the counts (0,)"


def test_a_fault_beyond_the_search_is_not_called_proved():
    rate = m * (m - 1) / 2 + sympy.Piecewise((0, m < 500), (1, True))
    assert ef.check_duality(NEUTRAL, x**m, {-1: rate}, m).result == "no counterexample up to size 59"
    assert ef.check_duality(NEUTRAL, x**m, {-1: rate}, m, 600).counterexample.case == "at the counts (500,)"


def test_the_normal_form_uses_only_true_rules():
    assert cancels(gamma(a + Rational(5, 2)) - (a + Rational(3, 2)) * gamma(a + Rational(3, 2)))
    assert cancels(x ** (2 * m + 1) * exp(a + 1) - x * (x**m) ** 2 * exp(a) * sympy.E)
    assert not cancels(sympy.sqrt(x**2) - x)
    assert not cancels((x * y) ** m - x**m * y**m)
    assert not cancels(x ** (m / 2) - x**m)
    assert not cancels(rf(-3, m))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((f(x) ** 2, x**m, {-1: m}, m), "linear"),
        ((NEUTRAL + 1, x**m, {-1: m}, m), "linear"),
        ((x, x**m, {-1: m}, m), "linear"),
        (("__import__('os')", x**m, {-1: m}, m), "SymPy expression"),
        ((NEUTRAL, y**m, {-1: m}, m), "explicit formula"),
        ((NEUTRAL, x**m, {-1: m * x}, m), "out of the rates"),
        ((NEUTRAL, x**m, {(-1, 0): m}, m), "whole number"),
        ((NEUTRAL, x**m, [m], m), "map steps"),
        ((NEUTRAL, x**m, {-1: m}, "m"), "symbols"),
        ((NEUTRAL, x**m, {-1: sympy.Symbol("m", positive=True)}, m), "share a name"),
        ((NEUTRAL, x**m, {-1: m}, m, [2, 2]), "one entry"),
        ((NEUTRAL, x**m / m, {-1: m}, m, 2), "undefined"),
        ((NEUTRAL, x**m, {-1: m}, m, 10**9), "Leave out top"),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        ef.check_duality(*arguments)


@pytest.mark.parametrize(("size", "top"), [(2, None), (2, 2), (2, 5), (100, None)])
@pytest.mark.parametrize("divisor", [ff, lambda k, m: rf(-k, m) * (-1) ** m, lambda k, m: 1 / gamma(k - m + 1)])
def test_a_zero_rate_does_not_cancel_a_pole(divisor, size, top):
    """The sides cancel as formulas, and differ only where the rate is zero."""
    generator = x**2 * f(x).diff(x, 2) + (x**2 + (1 - size) * x) * f(x).diff(x)
    check = ef.check_duality(generator, x**m / divisor(size, m), {1: m * (size - m)}, m, top)
    assert check.counterexample.case == f"at the counts ({size},)"


@pytest.mark.parametrize("top", [None, 3])
@pytest.mark.parametrize(
    ("assumptions", "verdict"),
    [({}, "no counterexample"), ({"integer": True}, "refuted"), ({"negative": True}, "proved")],
)
def test_a_pole_that_depends_on_a_parameter(assumptions, verdict, top):
    size = sympy.Symbol("N", **assumptions)
    generator = x**2 * f(x).diff(x, 2) + (x**2 + (1 - size) * x) * f(x).diff(x)
    assert ef.check_duality(generator, x**m / ff(size, m), {1: m * (size - m)}, m, top).verdict == verdict


@pytest.mark.parametrize("top", [None, 80])
def test_a_pole_that_the_dual_reaches_is_named(top):
    with pytest.raises(
        ef.ExactFilterError, match=r"undefined at the counts \(70,\), which the dual reaches from \(71,\)"
    ):
        ef.check_duality(x * f(x).diff(x), r * x**m / (m - 70), {-1: sympy.KroneckerDelta(m, 71)}, m, top, {r: m * r})


@pytest.mark.parametrize("top", [None, 7])
def test_poles_that_the_dual_cannot_reach_are_left_out(top):
    generator = x * (4 - x) * (f(x + 1) + f(x - 1) - 2 * f(x)) / 2
    check = ef.check_duality(generator, ff(x, m) / ff(4, m), {-1: m * (m - 1) / 2}, m, top)
    assert check.verdict == "proved"
    assert "at which h is finite" in check.scope


def exclusion(error=0):
    generator = x * (2 - y) * (f(x - 1, y + 1) - f(x, y)) + y * (2 - x) * (f(x + 1, y - 1) - f(x, y))
    h = ff(x, m) * ff(y, n) / (ff(2, m) * ff(2, n))
    return generator, h, {(-1, 1): m * (2 - n) * (1 + error), (1, -1): n * (2 - m)}, [m, n]


@pytest.mark.parametrize("top", [None, [2, 2], [4, 3]])
@pytest.mark.parametrize("states", [{x: range(3), y: range(3)}, {(x, y): [(0, 2), (1, 1), (2, 0)]}])
@pytest.mark.parametrize(("error", "verdict"), [(0, "proved"), (TINY, "refuted")])
def test_a_finite_state_space(error, verdict, states, top):
    assert ef.check_duality(*exclusion(error), top, states=states).verdict == verdict


def test_without_states_the_refutation_names_them():
    assert "give them as states" in repr(ef.check_duality(*exclusion()))


@pytest.mark.parametrize("top", [None, 2])
def test_a_zero_coefficient_does_not_cancel_a_pole_in_the_signal(top):
    """As formulas x (h(x - 1) - h(x)) = m h, but from x = 0 the signal does not move."""
    generator = x * (f(x - 1) - f(x))
    check = ef.check_duality(generator, r / rf(x + 1, m), {}, m, top, flow={r: m * r}, states={x: range(3)})
    assert check.counterexample.case == "at the counts (1,), x = 0"


@pytest.mark.parametrize(
    ("states", "cause"),
    [
        ({x: range(2), y: range(2)}, "not among states"),
        ({x: [], y: range(3)}, "states must map"),
        ({a: range(3)}, "states must map"),
        ({x: 3}, "states must map"),
        (range(3), "states must map"),
        ({x: range(10**12)}, "at most"),
    ],
)
def test_bad_states(states, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        ef.check_duality(*exclusion(), states=states)


def test_a_count_declared_positive_does_not_hide_the_first_case():
    x, m = sympy.Symbol("x"), sympy.Symbol("m", positive=True, integer=True)
    generator = x * (1 - x) * sympy.Function("f")(x).diff(x, 2) / 2
    assert not ef.check_duality(generator, x**m, {-1: m * (m - 1) / 2 + 7 * sympy.KroneckerDelta(m, 1)}, m).passed
