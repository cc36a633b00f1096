"""`check_duality` with integrals, families of jumps, killing and special functions: true, and slightly wrong."""

import contextlib
import pickle
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy
from sympy import Integral, Rational, S, Sum, beta, binomial, exp, gamma, hyper, oo, pi, rf, sqrt

import exactfilter as ef
from exactfilter.interrupting import within
from exactfilter.verification.duality.all_counts import holds_for_all_counts
from exactfilter.verification.duality.conjecture import Conjecture
from exactfilter.verification.duality.generator import Generator
from exactfilter.verification.duality.hypergeometric import Series, polynomials_as_series
from exactfilter.verification.duality.normal_form import cancels, reduced

x, y, u, v, r, m, n, k, a, b, c, s = sympy.symbols("x y u v r m n k a b c s")
f = sympy.Function("f")
SLIGHTLY = 1 + Rational(1, 10**12)
NEUTRAL = x * (1 - x) * f(x).diff(x, 2) / 2
MUTATION = (a - (a + b) * x) * f(x).diff(x) / 2
CIR = x * f(x).diff(x, 2) + (a - x) * f(x).diff(x)
DIRICHLET_H = x**m * (1 - x) ** n * rf(a + b, m + n) / (rf(a, m) * rf(b, n))


def density(t, p, q):
    return t ** (p - 1) * (1 - t) ** (q - 1) / beta(p, q)


def reproduction(r):
    return (x * f(x + r * (1 - x)) + (1 - x) * f(x * (1 - r)) - f(x)) / r**2


def case(generator, h, jumps, counts=m, **options):
    return {"generator": generator, "h": h, "jumps": jumps, "counts": counts, **options}


def example_1(e):
    return case(c * (Integral(f(u) * density(u, a, b), (u, 0, 1)) - f(x)), DIRICHLET_H, {(-m, -n): c * e}, [m, n])


def example_1_with_three_types(e):
    prior = u ** (a - 1) * v ** (b - 1) * (1 - u - v) ** (c - 1) * gamma(a + b + c) / (gamma(a) * gamma(b) * gamma(c))
    h = x**m * y**n * rf(a + b + c, m + n) / (rf(a, m) * rf(b, n))
    return case(Integral(f(u, v) * prior, (v, 0, 1 - u), (u, 0, 1)) - f(x, y), h, {(-m, -n): e}, [m, n])


def redraw_from_a_gamma_law(e):
    generator = Integral((f(u) - f(x)) * b**a * u ** (a - 1) * exp(-b * u) / gamma(a), (u, 0, oo))
    return case(generator, x**m * b**m / rf(a, m), {-m: e})


def beta_coalescent(e, alpha=a):
    generator = Integral(reproduction(r) * density(r, 2 - alpha, alpha), (r, 0, 1))
    rate = binomial(m, k) * beta(k - alpha, m - k + alpha * e) / beta(2 - alpha, alpha)
    return case(generator, x**m, {1 - k: (rate, (k, 2, m))})


def beta_coalescent_at_three_halves(e):
    return beta_coalescent(e, Rational(3, 2))


def bolthausen_sznitman_by_target(e):
    rate = m * e / ((m - k + 1) * (m - k))
    return case(Integral(reproduction(r), (r, 0, 1)), x**m, {k - m: (rate, (k, 1, m - 1))})


def rates_as_integrals_with_kingman_and_selection(e):
    generator = NEUTRAL - s * x * (1 - x) * f(x).diff(x) + Integral(reproduction(r) * density(r, a, b), (r, 0, 1))
    rate = binomial(m, k) * Integral(r ** (k - 2) * (1 - r) ** (m - k) * density(r, a, b), (r, 0, 1))
    return case(generator, x**m, {1 - k: (rate * e, (k, 2, m)), -1: binomial(m, 2), 1: s * m})


def eldon_wakeley(e):
    return case(reproduction(c), x**m, {1 - k: (binomial(m, k) * c ** (k - 2) * (1 - c * e) ** (m - k), (k, 2, m))})


def two_atoms(e):
    atoms = sympy.DiracDelta(r - S.Half) + 3 * sympy.DiracDelta(r - Rational(1, 3))
    rate = binomial(m, k) * Integral(r ** (k - 2) * (1 - r) ** (m - k) * atoms, (r, 0, 1))
    return case(Integral(reproduction(r) * atoms, (r, 0, 1)), x**m, {1 - k: (rate * e, (k, 2, m))})


def killed_dual(e):
    return case(NEUTRAL + MUTATION, x**m, {-1: m * (m - 1 + a) / 2}, killing=m * b * e / 2)


def killed_signal(e):
    return case(NEUTRAL - c * (1 - x) * f(x), x**m, {-1: binomial(m, 2), 1: c * e})


def feynman_kac(e):
    return case(x * f(x).diff(x, 2), x**m, {-1: m * (m - 1)}, killing=-m * (m - 1) * e)


def barbour_ethier_griffiths(e, a=a, b=b, s=s):
    def moment(m, n):
        return rf(a, m) * rf(b, n) / rf(a + b, m + n) * hyper([a + m], [a + b + m + n], s)

    generator = NEUTRAL + (a - (a + b) * x + s * x * (1 - x)) * f(x).diff(x) / 2
    jumps = {
        (-1, 0): m * (a + m - 1) / 2 * moment(m - 1, n) / moment(m, n),
        (0, -1): n * (b + n - 1) / 2 * moment(m, n - 1) / moment(m, n),
        (0, 1): s * e * (m + n) / 2 * moment(m, n + 1) / moment(m, n),
    }
    return case(generator, x**m * (1 - x) ** n / moment(m, n), jumps, [m, n])


def barbour_ethier_griffiths_with_numbers(e):
    return barbour_ethier_griffiths(e, S.Half, S(2), S(3))


def laguerre(e):
    return case(CIR, sympy.assoc_laguerre(m, a - 1, x), {}, killing=m * e)


def laguerre_with_another_scale(e):
    h = sympy.assoc_laguerre(m, a - 1, c * x) * sympy.factorial(m) / rf(a, m)
    return case(CIR, h, {-1: m * (1 - c)}, killing=m * c * e)


def jacobi(e):
    return case(NEUTRAL + MUTATION, sympy.jacobi(m, b - 1, a - 1, 2 * x - 1), {}, killing=m * (m + a + b - e) / 2)


def hermite(e):
    generator = f(x).diff(x, 2) - x * f(x).diff(x)
    return case(generator, sympy.hermite(m, x), {-2: 2 * m * (m - 1)}, killing=m - 2 * m * (m - 1) * e)


def meixner(e):
    generator = c * (x + b) * (f(x + 1) - f(x)) + x * (f(x - 1) - f(x))
    return case(generator, hyper([-m, -x], [b], 1 - 1 / c), {}, killing=m * (1 - c) * e)


def charlier(e):
    generator = a * (f(x + 1) - f(x)) + x * (f(x - 1) - f(x))
    return case(generator, hyper([-m, -x], [], -1 / a), {}, killing=m * e)


def krawtchouk(e):
    generator = c * (5 - x) * (f(x + 1) - f(x)) + (1 - c) * x * (f(x - 1) - f(x))
    return case(generator, hyper([-m, -x], [-5], 1 / c), {}, killing=m * e, states={x: range(6)})


def thinning(e):
    generator = Sum(binomial(x, k) * c**k * (1 - c) ** (x - k) * f(k), (k, 0, x)) - f(x)
    return case(generator, sympy.ff(x, m) / sympy.ff(4, m), {}, killing=1 - c**m * e, states={x: range(5)})


def krawtchouk_as_a_sum(e):
    return krawtchouk(e) | {"h": Sum(rf(-m, k) * rf(-x, k) / (rf(-5, k) * sympy.factorial(k) * c**k), (k, 0, m))}


def laguerre_as_a_sum(e):
    return laguerre(e) | {"h": Sum(binomial(m, k) * (-x) ** k / rf(a, k), (k, 0, m))}


def star_shaped(e):
    return case(x * f(1) + (1 - x) * f(0) - f(x), x**m, {1 - m: sympy.Piecewise((e, m > 1), (0, True))})


def redraw_from_a_tilted_law_with_x_as_the_variable(e):
    def moment(m):
        return Integral(x**m * density(x, a, b) * exp(s * x), (x, 0, 1))

    return case(
        Integral(f(x) * density(x, a, b) * exp(s * x), (x, 0, 1)) / moment(0) - f(x),
        x**m * moment(0) / moment(m),
        {-m: e},
    )


def apply_generator(generator, function):
    return reduced(Generator(generator).applied(function, {}))


IN_PRINT = [
    *(krawtchouk_as_a_sum, laguerre_as_a_sum, star_shaped, redraw_from_a_tilted_law_with_x_as_the_variable),
    *(example_1, example_1_with_three_types, redraw_from_a_gamma_law),
    *(beta_coalescent, beta_coalescent_at_three_halves, bolthausen_sznitman_by_target, eldon_wakeley, two_atoms),
    *(rates_as_integrals_with_kingman_and_selection, killed_dual, killed_signal, feynman_kac),
    *(barbour_ethier_griffiths, barbour_ethier_griffiths_with_numbers),
    *(laguerre, laguerre_with_another_scale, jacobi, hermite, meixner, charlier, krawtchouk, thinning),
]


@pytest.mark.parametrize("duality", IN_PRINT)
def test_a_true_duality_is_proved_for_all_counts_and_point_by_point(duality):
    given = duality(1)
    assert ef.check_duality(**given).verdict == "proved"
    assert ef.check_duality(**given, top=[4] if given["counts"] == m else [2, 1]).verdict == "proved"


@pytest.mark.parametrize("duality", IN_PRINT)
def test_a_slightly_wrong_one_is_refuted(duality):
    check = ef.check_duality(**duality(SLIGHTLY))
    assert check.verdict == "refuted"
    assert repr(pickle.loads(pickle.dumps(check))) == repr(check)


@pytest.mark.parametrize("duality", [beta_coalescent, eldon_wakeley])
def test_a_fault_in_a_family_beyond_the_search_is_not_proved(duality):
    given = duality(1)
    rate, limits = given["jumps"][1 - k]
    given["jumps"] = {1 - k: (rate * (1 + sympy.KroneckerDelta(k, 100)), limits)}
    assert not holds_for_all_counts(Conjecture(**given))
    assert holds_for_all_counts(Conjecture(**duality(1)))


def test_a_family_that_would_make_a_count_negative_cannot_complete_a_proof():
    """As formulas the sides agree, but from m = 0 the dual cannot jump."""
    generator = f(x, c * y + 1 - c) / x - f(x, y)
    jumps = {(-1, k - n): (binomial(n, k) * c**k * (1 - c) ** (n - k), (k, 0, n))}
    assert ef.check_duality(generator, x**m * y**n, jumps, [m, n]).counterexample.case == "at the counts (0, 0)"


@pytest.mark.parametrize("h", [krawtchouk(1)["h"], krawtchouk_as_a_sum(1)["h"]])
def test_the_recurrence_of_krawtchouk_holds_at_the_last_degree_only_on_the_states(h):
    given = case(-x * f(x), h, {1: c * (5 - m), -1: (1 - c) * m})
    assert ef.check_duality(**given).counterexample.case == "at the counts (5,)"
    assert ef.check_duality(**given, states={x: range(6)}).verdict == "proved"
    size = sympy.Symbol("N")
    assert not holds_for_all_counts(Conjecture(-x * f(x), h.subs(-5, -size), {1: c * (size - m), -1: (1 - c) * m}, m))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (case(Integral(reproduction(r) / r, (r, 0, 1)), x**m, {1 - k: (1, (k, 2, m))}), "diverges"),
        (beta_coalescent(1, Rational(7, 3)), "diverges"),
        (case(Integral(f(u), (u, 0, 1)) - f(x), x ** (-m), {-m: 1}), "diverges"),
        (case(Integral(reproduction(r) / (1 + r), (r, 0, 1)), x**m, {}), "cannot work out"),
        (case(Integral(reproduction(r) * sympy.DiracDelta(r - 1), (r, 0, 1)), x**m, {}), "ambiguous"),
        (case(Integral(f(u) - f(x), u), x**m, {}), "both its limits"),
        (case(Integral(f(u) ** 2, (u, 0, 1)) - f(x), x**m, {}), "linear"),
        (thinning(1) | {"states": None}, "list the signal's values"),
        (case(NEUTRAL, x**m, {1 - k: 1}), "a family of jumps is written"),
        (case(NEUTRAL, x**m, {-k: (1, (k, 1, oo))}), "finite"),
        (case(NEUTRAL, x**m, {-m / 2: 1}), "not whole"),
        (case(NEUTRAL, x**m, {-(10**9): 1}), "at most"),
        (case(NEUTRAL, x**m, {}, killing=x), "out of the rates"),
        (case(NEUTRAL / 3, x**m, {-1: m * (m - 1) * (1 / 6)}), "looks rounded"),
        (case(NEUTRAL, (x + a + b + c) ** (m + 5000), {-1: m}), "too long"),
        (case(NEUTRAL, (x + a + b + c) ** (m + 30) * (1 + x * y + s + u) ** 30, {-1: m}), "too long"),
        (case(NEUTRAL, x**m / (x + a + b + c) ** 40, {-1: m / (a + b + s) ** 30}), "too long"),
        (case(NEUTRAL, x ** (10**9 * m), {-1: m}), "too long"),
    ],
)
def test_refusals(given, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        ef.check_duality(**given)


@pytest.mark.parametrize(
    ("integrand", "low", "high"),
    [
        (u ** Rational(1, 3) * sqrt(1 - u), 0, 1),  # negative by sympy.integrate
        (sqrt(u - 1) * (3 - u) ** Rational(2, 3) * (u**2 - 7) * exp(-2 * u), 1, 3),
        (u**2 * sqrt(u + 1), 2, -1),
        ((u - 1) ** Rational(3, 2) * (u + 2) * exp(1 - 3 * u), 1, oo),
        (u**3 * exp(2 * u), -oo, 1),
        ((u**4 + u**3) * exp(-((u - 1) ** 2) / 3) / sqrt(pi), -oo, oo),
    ],
)
def test_integrals_agree_with_quadrature(integrand, low, high):
    value = apply_generator(Integral(f(u), (u, low, high)) - f(x), integrand.subs(u, x)) + integrand.subs(u, x)
    with mpmath.workdps(30):
        expected = mpmath.quad(sympy.lambdify(u, integrand, "mpmath"), [float(low), float(high)])
    assert complex(sympy.N(value.subs(x, Rational(3, 2)), 25)) == pytest.approx(float(expected), rel=1e-12)


def test_the_root_of_a_square_is_not_taken_for_the_variable():
    with pytest.raises(ef.ExactFilterError, match="cannot work out"):
        apply_generator(Integral(f(u) * exp(-(u**2)), (u, -oo, oo)) - f(x), sqrt(x**2))


def test_a_generator_applied_to_a_polynomial():
    pair, triple = 3 * a / 2, (2 - a) / 2  # the rates at which two, and all, of three lines merge
    image = apply_generator(beta_coalescent(1)["generator"], x**3 + 5)
    assert sympy.expand(image - pair * (x**2 - x**3) - triple * (x - x**3)) == 0


@pytest.mark.parametrize(
    "polynomial",
    [
        *(kind(m, x) for kind in (sympy.laguerre, sympy.legendre, sympy.hermite, sympy.hermite_prob)),
        *(sympy.chebyshevt(m, x), sympy.chebyshevu(m, x), sympy.gegenbauer(m, a, x)),
        *(sympy.assoc_laguerre(m, a, x), sympy.jacobi(m, a, b, x)),
    ],
)
def test_orthogonal_polynomials_are_their_series(polynomial):
    series = polynomials_as_series(polynomial, lambda degree: True)
    assert series.has(Series)
    assert all(cancels((series - polynomial).xreplace({m: S(degree)})) for degree in range(5))


def test_contiguous_relations_are_true_ones():
    def kummer(i, j):
        return Series.of([a + i], [b + j], x)

    assert cancels((b - a) * kummer(-1, 0) + (2 * a - b + x) * kummer(0, 0) - a * kummer(1, 0))
    assert not cancels((b - a) * kummer(-1, 0) + (2 * a - b - x) * kummer(0, 0) - a * kummer(1, 0))
    assert not cancels(kummer(S.Half, 0) - kummer(0, 0))


def test_work_that_never_ends_is_interrupted_in_any_thread():
    def endless():
        while True:
            with contextlib.suppress(Exception):
                sympy.expand((x + y) ** 20)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(within, 0.05, endless).result() is None
        assert pool.submit(within, 60, lambda: 7).result() == 7


def test_a_formula_that_takes_too_long_is_stopped():
    with ef.limits(seconds=0.3), pytest.raises(ef.TooLargeError, match="stopped"):
        ef.check_duality(NEUTRAL, x**m * gamma(a + m + 10**6) / gamma(a + m), {-1: m}, m)
