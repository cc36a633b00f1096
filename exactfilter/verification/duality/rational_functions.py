"""Rational functions, as a numerator and a denominator in lowest terms.

A call of FLINT cannot be interrupted, so one that would take long is refused.
"""

import functools
import math
from collections.abc import Iterable

import sympy
from flint import fmpq, fmpq_mpoly

from exactfilter.arithmetic.coefficients import Factored, FactoredField, variables_of
from exactfilter.errors import TooLargeError

MAX_FACTORED_DEGREE = 400  # once the common powers are taken out
_MAX_FACTORED_TERMS = 10_000
_MAX_PRODUCTS = 10_000_000  # of terms
_MAX_POWER = 20_000


class RationalFunction:
    """A quotient of coprime polynomials whose denominator is monic, so that equal functions look alike."""

    __slots__ = ("_hash", "denominator", "numerator")

    def __init__(self, numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> None:
        self.numerator, self.denominator = numerator, denominator
        self._hash: int | None = None

    def __add__(self, other: RationalFunction) -> RationalFunction:
        if self.denominator.is_one() and other.denominator.is_one():
            return RationalFunction(self.numerator + other.numerator, self.denominator)
        shared = self.denominator.gcd(other.denominator)
        ours, theirs = self.denominator / shared, other.denominator / shared
        numerator = self.numerator * theirs + other.numerator * ours
        if numerator.is_zero():
            return RationalFunction(numerator, numerator + 1)
        common = numerator.gcd(shared)
        return RationalFunction(numerator / common, ours * (other.denominator / common))

    def __mul__(self, other: RationalFunction) -> RationalFunction:
        top, bottom = _reduced(self.numerator, other.denominator)
        other_top, other_bottom = _reduced(other.numerator, self.denominator)
        return RationalFunction(top * other_top, bottom * other_bottom)

    def __truediv__(self, other: RationalFunction) -> RationalFunction:
        return self * other.inverse()

    def __sub__(self, other: RationalFunction) -> RationalFunction:
        return self + -other

    def __pow__(self, exponent: int) -> RationalFunction:
        if exponent < 0:
            return self.inverse() ** -exponent
        for polynomial in (self.numerator, self.denominator):
            by_degrees = math.prod(max(int(degree), 0) * exponent + 1 for degree in polynomial.degrees())
            terms = min(by_degrees, math.comb(exponent + max(len(polynomial) - 1, 0), exponent))
            _require_short(len(polynomial) <= 1 or terms * max(len(polynomial), exponent // 64) <= _MAX_PRODUCTS)
        return RationalFunction(self.numerator**exponent, self.denominator**exponent)

    def __neg__(self) -> RationalFunction:
        return RationalFunction(-self.numerator, self.denominator)

    def __bool__(self) -> bool:
        return not self.numerator.is_zero()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RationalFunction):
            return NotImplemented
        return self.numerator == other.numerator and self.denominator == other.denominator

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((*self.numerator.monoms(), *map(hash, self.numerator.coeffs())))
        return self._hash

    def inverse(self) -> RationalFunction:
        """One over the function."""
        if not self:
            raise ZeroDivisionError("division by the zero function")
        leading = self.numerator.leading_coefficient()
        return RationalFunction(self.denominator / leading, self.numerator / leading)

    def derivative(self, axis: int) -> RationalFunction:
        """In the variable with this `FunctionField.axis`."""
        top, bottom = self.numerator, self.denominator
        if bottom.is_one():
            return RationalFunction(top.derivative(axis), bottom)
        return quotient(top.derivative(axis) * bottom - top * bottom.derivative(axis), bottom**2)


def quotient(numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> RationalFunction:
    """Of any two polynomials."""
    one = denominator.context().constant(1)
    return RationalFunction(numerator, one) / RationalFunction(denominator, one)


def _reduced(numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> tuple[fmpq_mpoly, fmpq_mpoly]:
    if denominator.is_one():
        return numerator, denominator
    common = numerator.gcd(denominator)
    return numerator / common, denominator / common


def product(left: RationalFunction, right: RationalFunction) -> RationalFunction:
    """`left * right`. One too long to write out is refused."""
    _require_short(_length(left) * _length(right) <= _MAX_PRODUCTS)
    return left * right


def _sum(left: RationalFunction, right: RationalFunction) -> RationalFunction:
    _require_short(len(left.denominator) * _length(right) + len(right.denominator) * _length(left) <= _MAX_PRODUCTS)
    return left + right


def _length(value: RationalFunction) -> int:
    return len(value.numerator) + len(value.denominator)


def _require_short(is_short: bool) -> None:
    if not is_short:
        raise TooLargeError("a polynomial is too long to work with; use smaller powers, or numbers for parameters")


class FunctionField:
    """Rational functions of some `variables`: symbols, and irrational parts such as sqrt(2)."""

    def __init__(self, variables: Iterable[sympy.Expr]) -> None:
        self._factored = FactoredField(variables)
        self._ring = self._factored.ring
        self._one = self._ring.constant(1)
        self.variables = {name: RationalFunction(*value.lowest) for name, value in self._factored.variables.items()}

    def constant(self, numerator: int, denominator: int = 1) -> RationalFunction:
        """A rational number as an element."""
        return RationalFunction(self._ring.constant(fmpq(numerator, denominator)), self._one)

    def axis(self, variable: sympy.Expr) -> int:
        """The number by which FLINT knows a variable."""
        return list(self.variables).index(variable)

    def factors(self, element: RationalFunction) -> list[sympy.Expr]:
        """A rational, and powers of irreducible polynomials, whose product is `element`."""
        sides = element.numerator, element.denominator
        for polynomial in sides:
            spans = (max(powers) - min(powers) for powers in zip(*polynomial.monoms(), strict=True))
            _require_short(len(polynomial) <= _MAX_FACTORED_TERMS and max(spans, default=0) <= MAX_FACTORED_DEGREE)
        top, bottom = (Factored(self._factored, side, {}) for side in sides)
        return self._factored.factors(top / bottom)


def in_field(expression: sympy.Expr, *symbols: sympy.Symbol) -> tuple[FunctionField, RationalFunction]:
    """`expression` as a quotient of FLINT polynomials in `symbols` and its other parts."""
    field = FunctionField({*variables_of(expression), *symbols, sympy.Dummy()})  # FLINT needs one variable at least

    @functools.cache
    def value(node: sympy.Expr) -> RationalFunction:
        if node.is_Rational:
            return field.constant(node.p, node.q)
        if node in field.variables:
            return field.variables[node]
        if node.is_Pow:
            _require_short(abs(node.exp) <= _MAX_POWER)
            return value(node.base) ** int(node.exp)
        return functools.reduce(product if node.is_Mul else _sum, map(value, node.args))

    return field, value(expression)
