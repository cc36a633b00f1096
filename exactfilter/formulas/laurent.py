"""Laurent series with exact coefficients, cut after a number of terms."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import sympy

from exactfilter.arithmetic import derivatives, trees
from exactfilter.arithmetic.exact import Exact, ExponentialSum
from exactfilter.arithmetic.tails import AS_GAMMAS
from exactfilter.resources import check_deadline

_ENTIRE = (sympy.sin, sympy.cos, sympy.sinh, sympy.cosh, sympy.erf, sympy.erfc, sympy.atan, sympy.tanh, sympy.asinh)
# Analytic where their last argument is positive.
_ON_POSITIVES = (sympy.log, sympy.gamma, sympy.loggamma, sympy.polygamma, sympy.expint, derivatives.ExpintDerivative)


class NoExpansion(Exception):
    """The function is not known to be a power of the offset times an analytic one."""


class TooShort(Exception):
    """All the known terms of a series have cancelled."""


class Series(NamedTuple):
    """The coefficients of the powers from `lowest` up to, but without, `end`."""

    lowest: int
    coefficients: list[ExponentialSum]

    @property
    def end(self) -> int:
        """The first power whose coefficient is unknown."""
        return self.lowest + len(self.coefficients)


class Expansion:
    """Expands in the offset of `variable` from `centre`. The other symbols stay symbolic, near a point.

    `sign_at` gives the sign of an expression in those symbols at the point, or None if it is singular there. A divisor
    must be a power of the offset times a function that is not zero at the point. So an expansion without negative
    powers proves that the singularity is removable from every direction, and not just along one line.
    """

    def __init__(
        self,
        exact: Exact,
        variable: sympy.Symbol,
        centre: sympy.Expr,
        length: int,
        factors: int,
        sign_at: Callable[[sympy.Expr], int | None],
    ) -> None:
        self._exact, self._variable, self._centre, self._length = exact, variable, centre, length
        self._factors = factors  # the most that are multiplied out; a longer rising factorial is a ratio of gammas
        self._zero, self._one = exact.number(0), exact.number(1)
        self._sign_at = functools.cache(sign_at)
        self._of = functools.cache(self._expanded)

    def limit(self, node: sympy.Expr) -> sympy.Expr:
        """The value at offset zero."""
        return self._exact.to_sympy(self._taylor(self._of(node))[0])

    def _constant(self, value: ExponentialSum) -> Series:
        return Series(0, [value, *[self._zero] * (self._length - 1)])

    def _expanded(self, node: sympy.Expr) -> Series:
        check_deadline()
        if node.has_free(self._variable):
            return self._by_parts(node)
        if not node.is_Atom and self._sign_at(node) is None:
            raise NoExpansion
        if node.has(sympy.rf, sympy.ff, sympy.gamma):  # written as those with the variable are, so that they cancel
            with contextlib.suppress(NoExpansion):
                return self._by_parts(node)
        return self._constant(self._exact.number(node))

    def _by_parts(self, node: sympy.Expr) -> Series:
        if node == self._variable:
            return Series(0, [self._exact.number(self._centre), self._one, *[self._zero] * (self._length - 2)])
        if node.is_Add:
            return self._sum([self._of(term) for term in node.args])
        if node.is_Mul:
            return functools.reduce(self._product, map(self._of, node.args))
        if node.is_Pow and node.exp.is_Integer:
            base = self._of(node.base) if node.exp > 0 else self._inverse(self._of(node.base))
            return functools.reduce(self._product, [base] * abs(int(node.exp)))
        if node.is_Pow:
            return self._exp(self._product(self._of(node.exp), self._of(self._logarithm(node.base))))
        if node.func is sympy.exp:
            return self._exp(self._of(node.args[0]))
        if node.func in (sympy.rf, sympy.ff) and node.args[1].is_Integer and abs(node.args[1]) <= self._factors:
            start, length = node.args
            return self._rising(start if node.func is sympy.rf else start - length + 1, int(length))
        if node.func in AS_GAMMAS and node.func is not sympy.gamma:
            gammas = AS_GAMMAS[node.func](*node.args)
            return self._of(sympy.Mul(*(trees.unevaluated(sympy.gamma, z) ** power for z, power in gammas)))
        if node.func in (sympy.gamma, sympy.polygamma) and (shifted := self._past_poles(node)) is not None:
            return self._of(shifted)
        return self._analytic(node)

    def _logarithm(self, base: sympy.Expr) -> sympy.Expr:
        if self._sign_at(self.limit(base)) != 1:
            raise NoExpansion
        return sympy.log(base)

    def _past_poles(self, node: sympy.Expr) -> sympy.Expr | None:
        """Gamma or polygamma by its recurrence, with the argument in (0, 1]; None if that is no change."""
        *order, argument = node.args
        steps = 1 - int(sympy.ceiling(self.limit(argument).as_coeff_Add()[0]))
        if not steps or abs(steps) > self._factors or (order and not order[0].is_Integer):
            return None
        shifted = trees.unevaluated(node.func, *order, argument + steps)
        if not order:
            return shifted / trees.unevaluated(sympy.rf, argument, sympy.Integer(steps))
        passed = sympy.Add(*((argument + j) ** (-order[0] - 1) for j in range(min(steps, 0), max(steps, 0))))
        return shifted - sympy.sign(steps) * (-1) ** order[0] * sympy.factorial(order[0]) * passed

    def _rising(self, start: sympy.Expr, length: int) -> Series:
        first = self._of(start)
        product = self._constant(self._one)
        for j in range(min(length, 0), max(length, 0)):
            product = self._product(product, self._sum([first, self._constant(self._exact.number(j))]))
        return product if length >= 0 else self._inverse(product)

    def _analytic(self, node: sympy.Expr) -> Series:
        """Taylor's formula."""
        if node.func not in _ENTIRE + _ON_POSITIVES:
            raise NoExpansion
        if node.func in _ON_POSITIVES and self._sign_at(self.limit(node.args[-1])) != 1:
            raise NoExpansion
        offset = sympy.Dummy()
        arguments = [self._taylor(self._of(argument)) for argument in node.args]
        polynomials = (sum(self._exact.to_sympy(c) * offset**j for j, c in enumerate(row)) for row in arguments)
        function = trees.unevaluated(node.func, *polynomials)
        coefficients = []
        for j in range(min(map(len, arguments))):
            check_deadline()
            function = derivatives.derivative(function, offset) if j else function
            if function.has(sympy.Derivative):
                raise NoExpansion
            value = trees.rewritten(function, lambda part: sympy.S.Zero if part == offset else None)
            coefficients.append(self._exact.number(value) / math.factorial(j))
        return Series(0, coefficients)

    def _exp(self, series: Series) -> Series:
        exponent = self._taylor(series)
        result = [self._exact.exp(exponent[0])]
        for n in range(1, len(exponent)):
            result.append(self._exact.total(j * exponent[j] * result[n - j] for j in range(1, n + 1)) / n)
        return Series(0, result)

    def _sum(self, terms: list[Series]) -> Series:
        lowest = min(term.lowest for term in terms)
        end = min(term.end for term in terms)
        columns = ([t.coefficients[j - t.lowest] for t in terms if j >= t.lowest] for j in range(lowest, end))
        return Series(lowest, list(map(self._exact.total, columns)))

    def _product(self, left: Series, right: Series) -> Series:
        length = min(len(left.coefficients), len(right.coefficients))
        products = ((left.coefficients[j] * right.coefficients[n - j] for j in range(n + 1)) for n in range(length))
        return Series(left.lowest + right.lowest, list(map(self._exact.total, products)))

    def _inverse(self, series: Series) -> Series:
        lowest, divisor = self._stripped(series, series.end)
        if not divisor:
            raise TooShort
        if self._sign_at(self._exact.to_sympy(divisor[0])) in (0, None):
            raise NoExpansion
        result = [1 / divisor[0]]
        for n in range(1, len(divisor)):
            result.append(-result[0] * self._exact.total(divisor[j] * result[n - j] for j in range(1, n + 1)))
        return Series(-lowest, result)

    def _stripped(self, series: Series, stop: int) -> Series:
        """Without the leading coefficients, below the power `stop`, that are proven to be zero."""
        lowest, coefficients = series
        while coefficients and lowest < stop and self._exact.proves_zero(coefficients[0]):
            lowest, coefficients = lowest + 1, coefficients[1:]
        return Series(lowest, coefficients)

    def _taylor(self, series: Series) -> list[ExponentialSum]:
        """The coefficients from the power 0, of a series that has no pole."""
        lowest, coefficients = self._stripped(series, 0)
        if lowest < 0 and coefficients:
            raise NoExpansion
        if series.end <= 0:
            raise TooShort
        return [self._zero] * lowest + coefficients
