"""The coefficients and exponents of exact results: rationals, or rational functions that are kept in factors.

A filter multiplies and divides by the same few factors, such as theta + 3, over and over. Held as powers of those, a
product adds exponents, and a sum takes out the lesser powers. Neither needs a greatest common divisor.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import gmpy2
import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from exactfilter.arithmetic.writer import Writer, rational

type Coefficient = gmpy2.mpq | Factored
type Powers = dict[Factor, int]  # none is zero; never changed once in use


class Factor:
    """An irreducible polynomial. A field has one object for each, so they compare by identity."""

    def __init__(self, polynomial: fmpq_mpoly, writer: Writer) -> None:
        self.polynomial, self._writer = polynomial, writer
        self._written: dict[int, sympy.Expr] = {}
        has_negative_constant = polynomial.coeffs()[-1] < 0 and not any(polynomial.monoms()[-1])
        self.is_negated = len(polynomial) == 2 and has_negative_constant  # it is written 1 - sigma, not sigma - 1

    def written(self, power: int) -> sympy.Expr:
        """A power of the polynomial, or of minus it if it `is_negated`."""
        if power not in self._written:
            polynomial = -self.polynomial if self.is_negated else self.polynomial
            self._written[power] = self._writer.polynomial(polynomial) if power == 1 else self.written(1) ** power
        return self._written[power]


class Factored:
    """A polynomial, `rest`, times powers of factors. The rest may hide more of them, even those that cancel."""

    __slots__ = ("_field", "_hash", "_lowest", "powers", "rest")

    def __init__(self, field: FactoredField, rest: fmpq_mpoly, powers: Powers) -> None:
        self._field, self.rest, self.powers = field, rest, powers
        self._lowest: tuple[fmpq_mpoly, fmpq_mpoly] | None = None
        self._hash: int | None = None

    def __add__(self, other: Factored) -> Factored:
        ours, theirs, shared = self.rest, other.rest, self.powers
        if shared != other.powers:
            shared = shared.copy()
            for factor in {factor for factor, _ in self.powers.items() ^ other.powers.items()}:
                excess = shared.get(factor, 0) - (their_power := other.powers.get(factor, 0))
                multiplier = factor.polynomial if abs(excess) == 1 else factor.polynomial ** abs(excess)
                if excess < 0:
                    theirs = theirs * multiplier
                    continue
                ours, shared[factor] = ours * multiplier, their_power
                if not their_power:
                    del shared[factor]
        total = Factored(self._field, ours + theirs, shared)
        return total.split() if total.rest.total_degree() == 1 else total

    def __mul__(self, other: Factored) -> Factored:
        return Factored(self._field, self.rest * other.rest, _product(self.powers, other.powers))

    def __truediv__(self, other: Factored) -> Factored:
        if not other:
            raise ZeroDivisionError("division by the zero function")
        divisor = other.split()
        inverses = {factor: -power for factor, power in divisor.powers.items()}
        return Factored(self._field, self.rest / divisor.rest, _product(self.powers, inverses))

    def __neg__(self) -> Factored:
        return Factored(self._field, -self.rest, self.powers)

    def __bool__(self) -> bool:
        return not self.rest.is_zero()

    def __eq__(self, other: object) -> bool:
        return self.lowest == other.lowest if isinstance(other, Factored) else NotImplemented

    def __hash__(self) -> int:
        if self._hash is None:
            numerator = self.lowest[0]
            self._hash = hash((*numerator.monoms(), *map(hash, numerator.coeffs())))
        return self._hash

    @property
    def lowest(self) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        """A numerator and a monic denominator without a common factor, so that equal functions look alike."""
        if self._lowest is None:
            one, powers = self.rest**0, self.powers.items() if self else {}.items()
            above = math.prod((factor.polynomial**power for factor, power in powers if power > 0), start=self.rest)
            below = math.prod((factor.polynomial**-power for factor, power in powers if power < 0), start=one)
            common = above.gcd(below) * below.leading_coefficient()
            self._lowest = above / common, below / common
        return self._lowest

    def split(self) -> Factored:
        """The same function, with a rest that is constant."""
        if self.rest.is_constant():
            return self
        constant, factors = self.rest.factor()
        found = {self._field.factor(polynomial): int(power) for polynomial, power in factors}
        return Factored(self._field, self._field.ring.constant(constant), _product(self.powers, found))


def _product(left: Powers, right: Powers) -> Powers:
    if not left or not right:
        return left or right
    powers = left | right
    for factor in left.keys() & right.keys():
        powers[factor] += left[factor]
        if not powers[factor]:
            del powers[factor]
    return powers


class Rationals:
    """The field of coefficients when every parameter is rational."""

    variables: dict[sympy.Expr, Factored] = {}  # noqa: RUF012 - never changed

    def constant(self, numerator: int, denominator: int = 1) -> Coefficient:
        """A rational number as an element."""
        return gmpy2.mpq(numerator, denominator)

    def exponent_sum(self, left: Coefficient, right: Coefficient) -> Coefficient:
        """The sum of two elements that serve as keys."""
        return left + right

    def factors(self, element: gmpy2.mpq) -> list[sympy.Expr]:
        """SymPy expressions whose product is `element`. The first is a rational."""
        return [sympy.Rational.from_coprime_ints(int(element.numerator), int(element.denominator))]

    def product(self, factors: Sequence[sympy.Expr]) -> sympy.Expr:
        """The product of an element's `factors`, and perhaps of an exponential after them."""
        return sympy.Mul._from_args(factors[1:] if factors[0] is sympy.S.One else factors, is_commutative=True)

    def rank(self, element: gmpy2.mpq) -> gmpy2.mpq:
        """A number by which to order exponents."""
        return element


class FactoredField(Rationals):
    """Rational functions of the symbols, and of irrational parts such as sqrt(2), in the given expressions."""

    def __init__(self, variables: Iterable[sympy.Expr]) -> None:
        names = sorted(variables, key=sympy.default_sort_key)
        self.ring, self._writer = fmpq_mpoly_ctx.get(("x", len(names)), "lex"), Writer(names)
        self._factors: dict[str, Factor] = {}
        self._exponents: dict[Factored, Factored] = {}
        self._sums = functools.lru_cache(maxsize=1 << 16)(self._kept_sum)
        self.variables = {
            name: Factored(self, monomial, {}).split() for name, monomial in zip(names, self.ring.gens(), strict=True)
        }

    def constant(self, numerator: int, denominator: int = 1) -> Factored:
        return Factored(self, self.ring.constant(fmpq(numerator, denominator)), {})

    def factor(self, polynomial: fmpq_mpoly) -> Factor:
        """The one object for an irreducible polynomial, as FLINT scales it."""
        key = str(polynomial)
        if key not in self._factors:
            self._factors[key] = Factor(polynomial, self._writer)
        return self._factors[key]

    def exponent_sum(self, left: Factored, right: Factored) -> Factored:
        """The same few recur. One object stands for each, so that it is hashed once."""
        return self._sums(left, right)

    def _kept_sum(self, left: Factored, right: Factored) -> Factored:
        total = left + right
        return self._exponents.setdefault(total, total)

    def factors(self, element: Factored) -> list[sympy.Expr]:
        if not element:
            return [sympy.S.Zero]
        split = element.split()
        negations = sum(power for factor, power in split.powers.items() if factor.is_negated)
        scale = split.rest.leading_coefficient() * (-1) ** (negations % 2)
        return [rational(scale), *(factor.written(power) for factor, power in split.powers.items())]

    def product(self, factors: Sequence[sympy.Expr]) -> sympy.Expr:
        return self._writer.product(factors)

    def rank(self, element: Factored) -> fmpq:
        return sum(element.lowest[0].coeffs(), fmpq(0))


class Deferred(sympy.Dummy):
    """Among the inputs of an arithmetic, it stands for `expressions(size)`, which only the exact one has to write.

    Their symbols must be among the inputs too.
    """

    is_number = True
    free_symbols: frozenset[sympy.Symbol] = frozenset()
    source: tuple[Callable[[int], list[sympy.Expr]], int]

    def __new__(cls, expressions: Callable[[int], list[sympy.Expr]], size: int) -> Deferred:
        deferred: Deferred = super().__new__(cls)
        deferred.source = expressions, size
        return deferred

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return Deferred, self.source


def variables_of(expression: sympy.Expr) -> Iterator[sympy.Expr]:
    """The parts of which `expression` is a rational function."""
    if expression.is_Add or expression.is_Mul or isinstance(expression, sympy.UnevaluatedExpr):
        for argument in expression.args:
            yield from variables_of(argument)
    elif expression.is_Pow and expression.exp.is_Integer:
        yield from variables_of(expression.base)
    elif isinstance(expression, Deferred):
        expressions, size = expression.source
        for written in expressions(size):
            yield from variables_of(written)
    elif not expression.is_Rational and expression is not sympy.oo:
        yield expression


def field_of(expressions: Iterable[sympy.Expr]) -> Rationals:
    """The smallest field of coefficients that holds `expressions`."""
    variables = {variable for expression in expressions for variable in variables_of(expression)}
    return FactoredField(variables) if variables else Rationals()
