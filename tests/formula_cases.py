"""Formulas as a paper writes them, shared by the tests of `exactfilter.formulas`."""

from sympy import Sum, exp, factorial, ff, oo, rf, symbols

j, k, m, n, sigma, t, theta, x, y = symbols("j k m n sigma t theta x y")

_TERM = (-1) ** (k - n) * exp(-k * (k + theta - 1) * t / 2) * (2 * k + theta - 1) * rf(theta + n, k - 1)
LINEAGES = Sum(_TERM / (factorial(n) * factorial(k - n)), (k, n, oo))


def transition(slip=0):
    """Tavaré's p_{m,n}(t), wrong unless `slip` is 0."""
    return Sum(_TERM * ff(m, k) / (factorial(n) * factorial(k - n) * rf(theta + m, k + slip)), (k, n, m))


def agrees(value, truth, digits):
    return abs(value - truth) * 10 ** (digits - 1) <= 2 * abs(truth)
