"""Proven bounds on the tail of an infinite series.

From an index K on, each factor of the term has an envelope: for all j >= 0,

    |f(K + j)| <= size * exp(slope j + curvature j^2) * G(j)^order,

where G(j) is the product of 1 + i / R over i < j, and R = |K| + 1. It grows as a factorial does, and lies between 1 and
exp(j^2 / 2R). Envelopes multiply and add. If the term's has a negative slope, and no positive curvature once G is
bounded, a geometric series bounds the tail. That covers a hypergeometric term, alone or times exp(-quadratic), and the
derivatives of one.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import sympy
from flint import arb
from sympy.printing.printer import Printer

AS_GAMMAS: dict[type, Callable[..., list[tuple[sympy.Expr, int]]]] = {
    sympy.factorial: lambda n: [(n + 1, 1)],
    sympy.RisingFactorial: lambda start, length: [(start + length, 1), (start, -1)],
    sympy.FallingFactorial: lambda start, length: [(start + 1, 1), (start - length + 1, -1)],
    sympy.binomial: lambda n, k: [(n + 1, 1), (k + 1, -1), (n - k + 1, -1)],
    sympy.beta: lambda a, b: [(a, 1), (b, 1), (a + b, -1)],
    sympy.catalan: lambda n: [(2 * n + 1, 1), (n + 1, -1), (n + 2, -1)],  # SymPy writes beta(n, n + 1) with it
    sympy.gamma: lambda z: [(z, 1)],
}


class WithTail(sympy.Function):
    """`WithTail(term, k, bound)` is the term of a series in k, and prints as that.

    Its author vouches that the terms from k on add up to at most `bound` in size. Where that does not hold yet, the
    bound is a `Piecewise` with no case. It is used only if this is the whole term, but for a constant factor.
    """

    nargs = 3

    def _eval_derivative(self, variable: sympy.Symbol) -> sympy.Expr:
        return self.args[0].diff(variable)

    def _eval_evalf(self, bits: int) -> sympy.Expr | None:
        return self.args[0]._eval_evalf(bits)

    def _sympystr(self, printer: Printer) -> str:
        return f"({printer._print(self.args[0])})" if self.args[0].is_Add else str(printer._print(self.args[0]))

    def _latex(self, printer: Printer) -> str:
        written = str(printer._print(self.args[0]))
        return rf"\left({written}\right)" if self.args[0].is_Add else written


class Envelope(NamedTuple):
    """Balls whose upper ends serve in the bound."""

    size: arb
    slope: arb
    curvature: arb = arb(0)
    order: arb = arb(0)

    def times(self, other: Envelope) -> Envelope:
        """The envelope of a product."""
        return Envelope(self.size * other.size, *map(operator.add, self[1:], other[1:], strict=True))

    def plus(self, other: Envelope) -> Envelope:
        """The envelope of a sum."""
        if self.size.is_zero() or other.size.is_zero():
            return other if self.size.is_zero() else self
        return Envelope(self.size + other.size, *map(arb.max, self[1:], other[1:], strict=True))


class _Unbounded(Exception):
    pass


def _level(size: arb) -> Envelope:
    return Envelope(abs(size), arb(0))


@functools.lru_cache(maxsize=1024)
def _taylor(function: sympy.Expr, index: sympy.Symbol) -> tuple[sympy.Expr, ...]:
    """The coefficients of a polynomial's expansion about `index`; none for any other function."""
    if not function.is_polynomial(index):
        return ()
    coefficients = [function]
    while coefficients[-1].has(index):
        coefficients.append(coefficients[-1].diff(index) / len(coefficients))
    return tuple(coefficients)


class Tail:
    """The terms from one index on. `value` encloses any expression at that index."""

    def __init__(self, index: sympy.Symbol, value: Callable[[sympy.Expr], arb]) -> None:
        self._index, self._value = index, value
        self._reach = abs(value(index)) + 1

    def bound(self, term: sympy.Expr) -> arb:
        """At least the sum of the terms' sizes; nan if there is no proof from this index."""
        try:
            size, slope, curvature, order = self._envelope(term)
        except _Unbounded:
            return arb.nan()
        if size.is_zero():
            return size
        curvature += order.max(0) / (2 * self._reach)
        return size / -slope.upper().expm1() if slope < 0 and curvature <= 0 else arb.nan()

    def _coefficients(self, function: sympy.Expr, degree: float = math.inf) -> list[arb]:
        coefficients = _taylor(function, self._index)
        if not 0 < len(coefficients) <= degree + 1:
            raise _Unbounded
        return [*map(self._value, coefficients), arb(0), arb(0)]

    def _envelope(self, node: sympy.Expr, inverse: bool = False) -> Envelope:
        """That of `node`, or of 1 / `node`."""
        if not node.has_free(self._index):
            return _level(self._value(sympy.Pow(node, -1, evaluate=False) if inverse else node))
        if isinstance(node, WithTail):
            return self._envelope(node.args[0], inverse)
        if node.is_Mul:
            return functools.reduce(Envelope.times, (self._envelope(factor, inverse) for factor in node.args))
        if node.func is sympy.exp or (node.is_Pow and not node.base.has_free(self._index)):
            base, exponent = node.as_base_exp()
            rate = abs(self._value(base)).log() * (-1 if inverse else 1)
            constant, slope, curvature, *_ = self._coefficients(exponent, degree=2)
            return Envelope((rate * constant).exp(), rate * slope, rate * curvature)
        if node.is_Pow and not node.exp.has_free(self._index):
            exponent = self._value(node.exp) * (-1 if inverse else 1)
            if not (exponent >= 0 or exponent < 0):
                raise _Unbounded
            size, *growth = self._envelope(node.base, inverse=exponent < 0)
            return Envelope(size.abs_upper() ** abs(exponent), *(rate * abs(exponent) for rate in growth))
        if node.func in AS_GAMMAS:
            gammas = AS_GAMMAS[node.func](*node.args)
            return functools.reduce(Envelope.times, (self._gamma(z, (power < 0) != inverse) for z, power in gammas))
        if node.func is sympy.Piecewise:
            chosen = next((branch for branch, condition in node.args if self._holds(condition)), sympy.nan)
            return self._envelope(chosen, inverse)
        if inverse or _taylor(node, self._index):
            return self._polynomial(self._coefficients(node), inverse)
        if node.is_Add:
            return functools.reduce(Envelope.plus, map(self._envelope, node.args))
        if node.func is sympy.polygamma and not node.args[0].has_free(self._index):
            # Each has a slope that falls in size, so it stays within a line.
            order, argument = node.args
            _, step = self._rising_line(argument)
            slope = step * self._value(sympy.polygamma(order + 1, argument, evaluate=False))
            return self._polynomial([self._value(node), slope], inverse)
        if node.func is sympy.KroneckerDelta and not self._holds(sympy.Eq(*node.args[:2], evaluate=False)):
            return _level(arb(0))
        raise _Unbounded

    def _polynomial(self, coefficients: list[arb], inverse: bool) -> Envelope:
        if inverse:
            if not all(coefficient * coefficients[0] >= 0 for coefficient in coefficients):
                raise _Unbounded
            return _level(1 / coefficients[0])
        reach = self._reach  # j^i <= i! reach^i exp(j / reach)
        size = sum((abs(c) * arb.fac_ui(i) * reach**i for i, c in enumerate(coefficients)), arb(0))
        return Envelope(size, 1 / reach)

    def _rising_line(self, argument: sympy.Expr) -> tuple[arb, arb]:
        start, step, *_ = self._coefficients(argument, degree=1)
        if not (start > 0 and step > 0):
            raise _Unbounded
        return start, step

    def _gamma(self, argument: sympy.Expr, inverse: bool) -> Envelope:
        """Digamma lies between log(x - 1) and log(x), which bounds each step of log Gamma."""
        if not argument.has_free(self._index):
            constant = self._value(argument)
            return _level(constant.rgamma() if inverse else constant.gamma())
        start, step = self._rising_line(argument)
        if inverse:
            return Envelope(start.rgamma(), -step * (start - 1).min(step * self._reach).log(), order=-step)
        return Envelope(start.gamma(), step * (start + step).max(step * self._reach).log(), order=step)

    def _holds(self, condition: sympy.Basic) -> bool:
        """The truth of a condition, if it is the same at every index from here on."""
        if not condition.has_free(self._index):
            truth = self._value(sympy.Piecewise((1, condition), (0, True)))
            if not truth.is_exact():
                raise _Unbounded
            return not truth.is_zero()
        if isinstance(condition, sympy.And | sympy.Or):
            combine = operator.and_ if isinstance(condition, sympy.And) else operator.or_
            return bool(functools.reduce(combine, map(self._holds, condition.args)))
        if not condition.is_Relational:
            raise _Unbounded
        first, *others = self._coefficients(condition.lhs - condition.rhs)
        if first.contains(0) or not all(coefficient * first >= 0 for coefficient in others):
            raise _Unbounded
        return bool(condition.func(1 if first > 0 else -1, 0))
