"""Exact arithmetic: sums of terms `coefficient * exp(exponent) * opaque factors`.

Coefficients and exponents are rationals, or rational functions of the parameters. Terms are keyed by exponent and
opaque factors, so like terms are always collected. If all terms cancel, the sum is zero: that proves an identity.
Without opaque factors or irrational parameters the converse holds too (Lindemann-Weierstrass).
"""

import functools
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import cast

import sympy
from sympy.core.add import _unevaluated_Add

from exactfilter.arithmetic import prices, trees
from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.base import remembered
from exactfilter.arithmetic.coefficients import Coefficient, field_of
from exactfilter.arithmetic.objects import ObjectArithmetic
from exactfilter.errors import TooLargeError
from exactfilter.resources import check_deadline

type Factors = tuple[tuple[int, int], ...]  # (index of an opaque factor, its power), sorted
type Key = tuple[Coefficient, Factors]  # the exponent, and the opaque factors
type Terms = dict[Key, Coefficient]

MAX_TERMS = 200_000


class ExponentialSum:
    """A value of an `Exact` arithmetic. No term has a zero coefficient."""

    __slots__ = ("arithmetic", "terms")

    def __init__(self, arithmetic: Exact, terms: Terms) -> None:
        self.arithmetic, self.terms = arithmetic, terms

    def _lifted(self, other: ExponentialSum | int) -> ExponentialSum:
        return other if isinstance(other, ExponentialSum) else self.arithmetic.number(operator.index(other))

    def __add__(self, other: ExponentialSum | int) -> ExponentialSum:
        if isinstance(other, Array):
            return NotImplemented
        return self.arithmetic.total((self, self._lifted(other)))

    def __mul__(self, other: ExponentialSum | int) -> ExponentialSum:
        if isinstance(other, Array):
            return NotImplemented
        short, long = sorted((self.terms, self._lifted(other).terms), key=len)
        product: Terms = {}
        plus = self.arithmetic.field.exponent_sum
        for (exponent, factors), coefficient in short.items():
            check_deadline()
            if exponent or factors:
                part = {(plus(e, exponent), _merged(f, factors)): c * coefficient for (e, f), c in long.items()}
            else:
                part = {key: c * coefficient for key, c in long.items()}
            product = _added(product, part) if product else part
        return ExponentialSum(self.arithmetic, product)

    def __truediv__(self, other: ExponentialSum | int) -> ExponentialSum:
        if isinstance(other, Array):
            return NotImplemented
        divisor = self._lifted(other)
        if not divisor.terms:
            raise ZeroDivisionError("division by an exact zero")
        scale = divisor._leading_inverse()
        quotient = self * scale
        if len(divisor.terms) == 1 or not self.terms:
            return quotient
        divisor = divisor * scale
        if len(self.terms) == len(divisor.terms):
            ratio = self._leading_inverse()
            if (self * ratio).terms == divisor.terms:
                return scale / ratio
        return quotient / self.arithmetic.as_factor(divisor)

    def _leading_inverse(self) -> ExponentialSum:
        field = self.arithmetic.field
        exponent, factors = key = max(self.terms, key=lambda key: (field.rank(key[0]), -len(key[1])))
        inverse = -exponent, tuple((index, -power) for index, power in factors)
        return ExponentialSum(self.arithmetic, {inverse: field.constant(1) / self.terms[key]})

    def __pow__(self, exponent: int) -> ExponentialSum:
        if exponent < 0:
            return 1 / self**-exponent
        if exponent < 2:
            return self if exponent else self._lifted(1)
        half = self ** (exponent // 2)
        return half * half * self ** (exponent % 2)

    def __neg__(self) -> ExponentialSum:
        return ExponentialSum(self.arithmetic, {key: -coefficient for key, coefficient in self.terms.items()})

    def __sub__(self, other: ExponentialSum | int) -> ExponentialSum:
        return self + -other

    def __rsub__(self, other: int) -> ExponentialSum:
        return -self + other

    def __rtruediv__(self, other: int) -> ExponentialSum:
        return self._lifted(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def is_zero(self) -> bool:
        """Whether every term has cancelled. `Exact.proves_zero` also looks inside whole factors."""
        return not self.terms


def _terms(value: Value) -> Terms:
    return cast(ExponentialSum, value).terms


def _added(terms: Terms, more: Terms) -> Terms:
    for key, coefficient in more.items():
        known = terms.get(key)
        if known is None:
            terms[key] = coefficient
        elif total := known + coefficient:
            terms[key] = total
        else:
            del terms[key]
    return terms


def _merged(left: Factors, right: Factors) -> Factors:
    if not left or not right:
        return left or right
    powers = Counter(dict(left))
    powers.update(dict(right))
    return tuple(sorted(item for item in powers.items() if item[1]))


class Exact(ObjectArithmetic):
    """Rational if all the `parameters` are, and otherwise symbolic.

    >>> theta, t = sympy.symbols("theta t")
    >>> exact = Exact([theta, t])
    >>> decay = exact.exp(exact.number(-theta * t))
    >>> exact.to_sympy((1 - decay) * (1 + decay) / exact.number(theta**2 + theta))
    1/(theta*(theta + 1)) - exp(-2*t*theta)/(theta*(theta + 1))
    """

    def __init__(self, parameters: Iterable[sympy.Expr] = ()) -> None:
        super().__init__()
        self.field = field_of(parameters)
        self.balls, self.prices = None, prices.of_exact(len(self.field.variables))
        self._plain: Key = self.field.constant(0), ()
        self._opaque: list[sympy.Expr | ExponentialSum] = []
        self.zero, self.one = ExponentialSum(self, {}), self.number(1)

    def __str__(self) -> str:
        return "exact"

    def number(self, expression: sympy.Expr | int) -> ExponentialSum:
        if isinstance(expression, int):
            return self._constant(self.field.constant(expression))
        if expression.is_Rational:
            return self._constant(self.field.constant(expression.p, expression.q))
        return self._converted(expression)

    @remembered
    def _converted(self, expression: sympy.Expr) -> ExponentialSum:
        if expression in self.field.variables:
            return self._constant(self.field.variables[expression])
        if expression.is_Add or isinstance(expression, sympy.UnevaluatedExpr):
            return self.total(map(self.number, expression.args))
        if expression.is_Mul:
            return functools.reduce(operator.mul, map(self.number, expression.args))
        if expression.is_Pow and expression.exp.is_Integer:
            return self.number(expression.base) ** int(expression.exp)
        if expression is sympy.E or isinstance(expression, sympy.exp):
            exponent = self.number(expression.as_base_exp()[1])
            if set(exponent.terms) <= {self._plain}:
                return self.exp(exponent)
        return self._opaque_factor(expression)

    @remembered
    def _opaque_factor(self, expression: sympy.Expr) -> ExponentialSum:
        return self._factor(expression)

    def _constant(self, coefficient: Coefficient) -> ExponentialSum:
        return ExponentialSum(self, {self._plain: coefficient} if coefficient else {})

    def _factor(self, content: sympy.Expr | ExponentialSum) -> ExponentialSum:
        self._opaque.append(content)
        return ExponentialSum(self, {(self._plain[0], ((len(self._opaque) - 1, 1),)): self.field.constant(1)})

    def exp(self, exponent: Value) -> ExponentialSum:
        if not set(_terms(exponent)) <= {self._plain}:
            return self.apply(sympy.exp, exponent)
        return ExponentialSum(self, {(_terms(exponent).get(self._plain, self._plain[0]), ()): self.field.constant(1)})

    def apply(self, function: Callable[..., sympy.Expr], *arguments: Value) -> ExponentialSum:
        expressions = [self.to_sympy(argument) for argument in arguments]
        is_simple = all(len(_terms(argument)) <= 1 for argument in arguments) and all(map(trees.is_short, expressions))
        applied = (trees.applied if is_simple else trees.unevaluated)(function, *expressions)
        if applied.is_Rational:
            return self.number(applied)
        return self._opaque_factor(applied)

    def as_factor(self, value: Value) -> ExponentialSum:
        if len(_terms(value)) <= 1:
            return cast(ExponentialSum, value)
        return self._sum_as_factor(frozenset(_terms(value).items()))

    @remembered
    def _sum_as_factor(self, terms: frozenset[tuple[Key, Coefficient]]) -> ExponentialSum:
        return self._factor(ExponentialSum(self, dict(terms)))

    def total(self, values: Iterable[Value]) -> ExponentialSum:
        terms: Terms = {}
        for value in cast(Iterable[ExponentialSum], values):
            terms = _added(terms, value.terms) if terms else value.terms.copy()
        return ExponentialSum(self, terms)

    def convolve(self, left: Array, right: Array) -> Array:
        parts: list[list[Value]] = [[] for _ in range(len(left) + len(right) - 1)]
        present = [(j, value) for j, value in enumerate(right) if _terms(value)]
        for i, factor in enumerate(left):
            for j, value in present if _terms(factor) else ():
                parts[i + j].append(factor * value)
        return self.array(map(self.total, parts))

    def bytes_of(self, value: Value) -> int:
        return 250 * len(_terms(value))

    def proves_zero(self, value: Value) -> bool:
        """Whether all terms cancel once whole factors are multiplied out and their denominators cleared."""
        for index in reversed(range(len(self._opaque))):
            content = self._opaque[index]
            if isinstance(content, ExponentialSum):
                by_power: dict[int, Terms] = defaultdict(dict)
                for (exponent, factors), coefficient in _terms(value).items():
                    others = dict(factors)
                    power = others.pop(index, 0)
                    by_power[power][exponent, tuple(others.items())] = coefficient
                least = min(by_power, default=0)
                value = self.total(ExponentialSum(self, t) * content ** (p - least) for p, t in by_power.items())
        return not _terms(value)

    def to_sympy(self, value: Value) -> sympy.Expr:
        """A sum of exponentials with factored coefficients, for each product of opaque factors."""
        if len(_terms(value)) > MAX_TERMS:
            raise TooLargeError(
                f"the exact result has {len(_terms(value)):,} terms, and at most {MAX_TERMS:,} are written. "
                "Ask for digits in its place, or use smaller samples."
            )
        groups = defaultdict(list)
        for (exponent, factors), coefficient in _terms(value).items():
            groups[factors].append(self._term(coefficient, exponent))
        # Distinct exponentials need only be sorted, unless an irrational parameter may make two of them alike.
        total = _unevaluated_Add if all(name.is_Symbol for name in self.field.variables) else sympy.Add
        return sympy.Add(*(
            sympy.Mul(total(*terms), *(_raised(self._written(index), power) for index, power in factors))
            for factors, terms in groups.items()
        ))  # fmt: skip

    def _term(self, coefficient: Coefficient, exponent: Coefficient) -> sympy.Expr:
        factors = self.field.factors(coefficient)
        return self.field.product([*factors, self._exponential(exponent)] if exponent else factors)

    @remembered
    def _exponential(self, exponent: Coefficient) -> sympy.Expr:
        argument = self.field.product(self.field.factors(exponent))
        return sympy.exp(argument, evaluate=argument == 1)

    @remembered
    def _written(self, index: int) -> sympy.Expr:
        content = self._opaque[index]
        return self.to_sympy(content) if isinstance(content, ExponentialSum) else content


def _raised(base: sympy.Expr, power: int) -> sympy.Expr:
    return base if power == 1 else sympy.Pow(base, power, evaluate=not base.is_Add)
