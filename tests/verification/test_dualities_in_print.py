"""`check_duality` with integrals, families of jumps, killing and special functions: true, and slightly wrong."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy
from sympy import Integral, Rational, S, Sum, beta, binomial, exp, gamma, hyper, oo, pi, rf, sqrt

import exactfilter as ef
from exactfilter.verification.duality import apply_generator
from exactfilter.verification.duality.hypergeometric import Series, polynomials_as_series
from exactfilter.verification.duality.interrupting import within
from exactfilter.verification.duality.normal_form import cancels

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
    generator = Integral((f(u, v) - f(x, y)) * prior, (v, 0, 1 - u), (u, 0, 1))
    h = x**m * y**n * rf(a + b + c, m + n) / (rf(a, m) * rf(b, n))
    return case(Integral(f(u, v) * prior, *generator.limits) - f(x, y), h, {(-m, -n): e}, [m, n])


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


IN_PRINT = [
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
