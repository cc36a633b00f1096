"""Transition probabilities for all counts at once. Each holds at n = 0, at n = m and for n > m, as it stands."""

import dataclasses
from collections.abc import Callable, Sequence

import sympy
from sympy import KroneckerDelta, binomial, factorial

from exactfilter.arithmetic import counts
from exactfilter.arithmetic.counts import is_surely_positive, rising

type Rate = Callable[[sympy.Expr], sympy.Expr]  # of leaving a total from 1 up, which may be a symbol


@dataclasses.dataclass(frozen=True)
class Passage:
    """From the total `start`, which may be infinite, to `end` in the time `gap`, under a dual with these `inputs`."""

    start: sympy.Expr
    end: sympy.Expr
    gap: sympy.Expr
    inputs: tuple[sympy.Expr, ...]

    def index(self, *others: sympy.Symbol) -> sympy.Symbol:
        """An index of summation that hides no other symbol."""
        return counts.index_beside(self.start, self.end, self.gap, *self.inputs, *others)

    def decay(self, rate: sympy.Expr, index: sympy.Symbol | None = None) -> sympy.Expr:
        """exp(-rate gap). The rate may depend on an `index` from 1 up."""
        if self.gap is not sympy.oo:
            return sympy.exp(-rate * self.gap)
        shifted = rate.xreplace({index: index + 1}) if index else rate
        is_positive = is_surely_positive(sympy.expand(shifted)) and (not index or rate.xreplace({index: 1}) != 0)
        return sympy.S.Zero if is_positive else KroneckerDelta(rate, 0)


def _sum(term: sympy.Expr, index: sympy.Symbol, first: sympy.Expr | int, last: sympy.Expr) -> sympy.Expr:
    return sympy.Sum(term, (index, first, last)) if term != 0 else term


def kingman(passage: Passage, theta: sympy.Expr, rate: Rate) -> sympy.Expr:
    """Tavaré's series, with any rates in the exponentials. Its term at k = 0 stands apart, and has no false pole."""
    m, n, k = passage.start, passage.end, passage.index()
    shared = (-1) ** (k - n) * (2 * k + theta - 1) * rising(theta + n, k - 1) * passage.decay(rate(k), k)
    if m is sympy.oo:
        return KroneckerDelta(n, 0) + _sum(shared / (factorial(n) * factorial(k - n)), k, sympy.Max(n, 1), m)
    return KroneckerDelta(n, 0) + _sum(shared * binomial(m, k) * binomial(k, n) / rising(theta + m, k), k, 1, m)


def stopped_kingman(passage: Passage, theta: sympy.Expr, rate: Rate) -> sympy.Expr:
    """The total 1 keeps what Kingman's series gives to 0 as well. Their terms at k = 1 cancel."""
    m, n, k = passage.start, passage.end, passage.index()
    ways = binomial(k, n) * rising(theta + n, k - 1) - KroneckerDelta(n, 1) * rising(theta, k - 1)
    term = (-1) ** (k - n) * (2 * k + theta - 1) * binomial(m, k) * ways / rising(theta + m, k)
    series = KroneckerDelta(n, 1) + _sum(term * passage.decay(rate(k), k), k, 2, m)
    return sympy.Piecewise((series, (m > 0) & (n > 0)), (KroneckerDelta(m, n), True))


def redraw(passage: Passage, rate: sympy.Expr) -> sympy.Expr:
    """The total stays, or has jumped to zero."""
    stay = passage.decay(rate)
    return KroneckerDelta(passage.start, passage.end) * stay + KroneckerDelta(passage.end, 0) * (1 - stay)


def deaths(passage: Passage, rate: Rate) -> sympy.Expr | None:
    """For single deaths at rates that are constant, or are proven to rise; None for any others."""
    m, n, t, k = passage.start, passage.end, passage.gap, passage.index()
    first, j = rate(sympy.S.One), passage.index(k)
    if not is_surely_positive(first):
        return None
    steps = (sympy.expand(rate(total + 1) - rate(total)) for total in (sympy.S.One, k + 1))
    if not rate(k).has(k):
        pace = first * t
        some = pace ** (m - n) * sympy.exp(-pace) / factorial(m - n)
        none = 1 - sympy.exp(-pace) * sympy.Sum(pace**k / factorial(k), (k, 0, m - 1))
        formula = sympy.Piecewise((none, sympy.Eq(n, 0)), (some, n <= m), (0, True))
    elif sympy.expand(rate(k) - first * k) == 0:
        stay = passage.decay(first)
        formula = sympy.Piecewise((binomial(m, n) * stay**n * (1 - stay) ** (m - n), n <= m), (0, True))
    elif all(map(is_surely_positive, steps)):
        gaps = rate(j) - rate(k) + KroneckerDelta(j, k)  # the factor at j = k is left out
        lowest = sympy.Max(n, 1)
        leaving = (-rate(k)) ** KroneckerDelta(n, 0)  # the factor at j = 0, whose rate is 0
        term = sympy.exp(-rate(k) * t) / (leaving * sympy.Product(gaps, (j, lowest, m)))
        series = sympy.Product(rate(j), (j, n + 1, m)) * sympy.Sum(term, (k, lowest, m))
        formula = sympy.Piecewise((KroneckerDelta(n, 0) + series, n <= m), (0, True))
    else:
        return None
    return KroneckerDelta(n, 0) if t is sympy.oo else formula


def between_vectors(of_totals: sympy.Expr, start: Sequence[sympy.Expr], end: Sequence[sympy.Expr]) -> sympy.Expr:
    """The survivors are a uniform subset."""
    if len(start) == 1:
        return of_totals
    m, n = sympy.Add(*start), sympy.Add(*end)
    share = sympy.Mul(*map(binomial, start, end, strict=True)) / binomial(m, n)
    return sympy.Piecewise((share * of_totals, n <= m), (0, True))
