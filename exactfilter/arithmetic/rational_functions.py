"""Rational functions of the parameters, as a numerator and a denominator in lowest terms."""

from collections.abc import Callable, Iterable, Iterator

import sympy
from flint import fmpq, fmpq_mpoly

from exactfilter.arithmetic.coefficients import Factored, FactoredField, Rationals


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


class FunctionField:
    """Rational functions of the symbols, and of irrational parts such as sqrt(2), in the given expressions."""

    def __init__(self, generators: Iterable[sympy.Expr]) -> None:
        self._factored = FactoredField(generators)
        self._ring = self._factored.ring
        self._one = self._ring.constant(1)
        self.generators = {name: RationalFunction(*value.lowest) for name, value in self._factored.generators.items()}

    def constant(self, numerator: int, denominator: int = 1) -> RationalFunction:
        """A rational number as an element."""
        return RationalFunction(self._ring.constant(fmpq(numerator, denominator)), self._one)

    def factors(self, element: RationalFunction) -> list[sympy.Expr]:
        """A rational, and powers of irreducible polynomials, whose product is `element`."""
        top, bottom = (Factored(self._factored, side, {}) for side in (element.numerator, element.denominator))
        return self._factored.factors(top / bottom)


class Deferred(sympy.Dummy):
    """Among the inputs of an arithmetic, it stands for `expressions(size)`, which only the exact one has to write.

    Their symbols must be among the inputs too.
    """

    is_number = True
    free_symbols: frozenset[sympy.Symbol] = frozenset()
    source: tuple[Callable[[int], list[sympy.Expr]], int]

    def __new__(cls, expressions: Callable[[int], list[sympy.Expr]], size: int) -> "Deferred":
        deferred: Deferred = super().__new__(cls)
        deferred.source = expressions, size
        return deferred

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return Deferred, self.source


def generators_of(expression: sympy.Expr) -> Iterator[sympy.Expr]:
    """The parts of which `expression` is a rational function."""
    if expression.is_Add or expression.is_Mul or isinstance(expression, sympy.UnevaluatedExpr):
        for argument in expression.args:
            yield from generators_of(argument)
    elif expression.is_Pow and expression.exp.is_Integer:
        yield from generators_of(expression.base)
    elif isinstance(expression, Deferred):
        expressions, size = expression.source
        for written in expressions(size):
            yield from generators_of(written)
    elif not expression.is_Rational and expression is not sympy.oo:
        yield expression


def field_of(expressions: Iterable[sympy.Expr]) -> Rationals:
    """The smallest field of coefficients that holds `expressions`."""
    generators = {generator for expression in expressions for generator in generators_of(expression)}
    return FactoredField(generators) if generators else Rationals()
