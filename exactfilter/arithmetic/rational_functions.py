"""Rational functions of the parameters, in lowest terms: the coefficients of symbolic results."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

import gmpy2
import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

Coefficient: TypeAlias = "gmpy2.mpq | RationalFunction"


class RationalFunction:
    """A quotient of coprime polynomials whose denominator is monic, so that equal functions look alike."""

    __slots__ = ("_hash", "denominator", "numerator")

    def __init__(self, numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> None:
        self.numerator, self.denominator = numerator, denominator
        self._hash: int | None = None

    def __add__(self, other: "RationalFunction") -> "RationalFunction":
        if self.denominator.is_one() and other.denominator.is_one():
            return RationalFunction(self.numerator + other.numerator, self.denominator)
        shared = self.denominator.gcd(other.denominator)
        ours, theirs = self.denominator / shared, other.denominator / shared
        numerator = self.numerator * theirs + other.numerator * ours
        if numerator.is_zero():
            return RationalFunction(numerator, numerator + 1)
        common = numerator.gcd(shared)
        return RationalFunction(numerator / common, ours * (other.denominator / common))

    def __mul__(self, other: "RationalFunction") -> "RationalFunction":
        top, bottom = _reduced(self.numerator, other.denominator)
        other_top, other_bottom = _reduced(other.numerator, self.denominator)
        return RationalFunction(top * other_top, bottom * other_bottom)

    def __truediv__(self, other: "RationalFunction") -> "RationalFunction":
        if not other:
            raise ZeroDivisionError("division by the zero function")
        leading = other.numerator.leading_coefficient()
        return self * RationalFunction(other.denominator / leading, other.numerator / leading)

    def __neg__(self) -> "RationalFunction":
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


def _reduced(numerator: fmpq_mpoly, denominator: fmpq_mpoly) -> tuple[fmpq_mpoly, fmpq_mpoly]:
    if denominator.is_one():
        return numerator, denominator
    common = numerator.gcd(denominator)
    return numerator / common, denominator / common


class Rationals:
    """The field of coefficients when every parameter is rational."""

    generators: dict[sympy.Expr, RationalFunction] = {}  # noqa: RUF012 - never changed

    def constant(self, numerator: int, denominator: int = 1) -> Coefficient:
        """A rational number as an element."""
        return gmpy2.mpq(numerator, denominator)

    def factors(self, element: gmpy2.mpq) -> list[sympy.Expr]:
        """SymPy expressions whose product is `element`."""
        return [sympy.Rational.from_coprime_ints(int(element.numerator), int(element.denominator))]

    def rank(self, element: gmpy2.mpq) -> gmpy2.mpq:
        """A number by which to order exponents."""
        return element


class FunctionField(Rationals):
    """Rational functions of the symbols, and of irrational parts such as sqrt(2), in the given expressions."""

    def __init__(self, generators: Iterable[sympy.Expr]) -> None:
        self._names = sorted(generators, key=sympy.default_sort_key)
        self._ring = fmpq_mpoly_ctx.get(("x", len(self._names)), "lex")
        self._one = self._ring.constant(1)
        self._written: dict[str, sympy.Expr] = {}
        self.generators = {
            name: RationalFunction(generator, self._one)
            for name, generator in zip(self._names, self._ring.gens(), strict=True)
        }

    def constant(self, numerator: int, denominator: int = 1) -> RationalFunction:
        return RationalFunction(self._ring.constant(fmpq(numerator, denominator)), self._one)

    def factors(self, element: RationalFunction) -> list[sympy.Expr]:
        (top, above), (bottom, below) = element.numerator.factor(), element.denominator.factor()
        constant, powers = top / bottom, []
        for factor, power in (*above, *((factor, -power) for factor, power in below)):
            has_negative_constant = factor.coeffs()[-1] < 0 and not any(factor.monoms()[-1])
            if len(factor) == 2 and has_negative_constant:  # 1 - sigma, not -(sigma - 1)
                factor, constant = -factor, constant * (-1) ** (int(power) % 2)
            powers.append((factor, power))
        return [
            sympy.Rational(int(constant.p), int(constant.q)),
            *(self._expression(factor) ** int(power) for factor, power in powers),
        ]

    def rank(self, element: RationalFunction) -> fmpq:
        return sum(element.numerator.coeffs(), fmpq(0))

    def _expression(self, polynomial: fmpq_mpoly) -> sympy.Expr:
        key = str(polynomial)
        if key not in self._written:
            self._written[key] = sympy.Add(*(self._term(*term) for term in polynomial.terms()))
        return self._written[key]

    def _term(self, powers: tuple[int, ...], coefficient: fmpq) -> sympy.Expr:
        monomial = (name ** int(power) for name, power in zip(self._names, powers, strict=True))
        return sympy.Mul(sympy.Rational(int(coefficient.p), int(coefficient.q)), *monomial)


def generators_of(expression: sympy.Expr) -> Iterator[sympy.Expr]:
    """The parts of which `expression` is a rational function."""
    if expression.is_Add or expression.is_Mul or isinstance(expression, sympy.UnevaluatedExpr):
        for argument in expression.args:
            yield from generators_of(argument)
    elif expression.is_Pow and expression.exp.is_Integer:
        yield from generators_of(expression.base)
    elif not expression.is_Rational:
        yield expression


def field_of(expressions: Iterable[sympy.Expr]) -> Rationals:
    """The smallest field of coefficients that holds `expressions`."""
    generators = {generator for expression in expressions for generator in generators_of(expression)}
    return FunctionField(generators) if generators else Rationals()
