"""Writes powers, gamma functions and series with symbolic counts as rational functions of a few shared parts.

It uses x^(a + b) = x^a x^b, (x y)^m = x^m y^m for a whole m, Gamma(z + 1) = z Gamma(z), and contiguous relations.
So what cancels in this form is identically zero.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator

import sympy
from flint import fmpq

from exactfilter.arithmetic.tails import AS_GAMMAS
from exactfilter.verification.duality.hypergeometric import in_contiguous_basis
from exactfilter.verification.duality.rational_functions import MAX_FACTORED_DEGREE, in_field

_FINEST_ROOT = 12  # whose powers are related to each other
_LARGEST_FACTORED = 10**6


def cancels(expression: sympy.Expr) -> bool:
    """True proves that `expression` is zero wherever it is defined. False proves nothing."""
    parts = _Parts()
    try:
        field, value = in_field(parts.rational(in_contiguous_basis(expression)))
    except ZeroDivisionError:
        return False
    is_sign = [name in parts.signs for name in field.variables]
    terms: dict[tuple[int, ...], fmpq] = defaultdict(fmpq)
    for powers, coefficient in value.numerator.terms():
        terms[tuple(p % 2 if sign else p for p, sign in zip(powers, is_sign, strict=True))] += coefficient
    return not any(terms.values())


def reduced(expression: sympy.Expr) -> sympy.Expr:
    """`expression` in lowest terms and factored, with the gamma functions that cancel gone."""
    parts = _Parts()
    try:
        field, value = in_field(parts.rational(expression))
    except ZeroDivisionError:
        return expression
    return sympy.Mul(*field.factors(value)).xreplace({name: part for part, name in parts.names.items()})


class _Parts:
    """`names` has a symbol for each part that is not rational. Those in `signs` stand for (-1)^m."""

    def __init__(self) -> None:
        self.names: dict[sympy.Expr, sympy.Dummy] = {}
        self.signs: set[sympy.Dummy] = set()
        self.rational = functools.cache(self._rational)

    def _named(self, part: sympy.Expr) -> sympy.Expr:
        return self.names.setdefault(part, sympy.Dummy())

    def _rational(self, node: sympy.Expr) -> sympy.Expr:
        if node.is_Rational or node.is_Symbol:
            return node
        if node.is_Add or node.is_Mul:
            return node.func(*map(self.rational, node.args))
        if (node.is_Pow and node.base != 0) or node.func is sympy.exp or node in (sympy.E, sympy.pi):
            base, exponent = (node.base, node.exp) if node.is_Pow else node.as_base_exp()
            return sympy.Mul(*(self._power(base, term) for term in sympy.Add.make_args(sympy.expand(exponent))))
        if node.func in AS_GAMMAS:
            return sympy.Mul(*(self._gamma(z) ** sign for z, sign in AS_GAMMAS[node.func](*node.args)))
        return self._named(node)

    def _gamma(self, argument: sympy.Expr) -> sympy.Expr:
        constant, rest = sympy.expand(argument).as_coeff_Add()
        steps = sympy.ceiling(constant) - 1
        start = rest + constant - steps
        if start == 1 and steps < 0:
            raise ZeroDivisionError  # a pole, whose inverse would make whole terms vanish
        first = sympy.S.One if start == 1 else self._named(sympy.gamma(start))
        return first * self.rational(sympy.rf(start, steps))

    def _power(self, base: sympy.Expr, term: sympy.Expr) -> sympy.Expr:
        times, rest = term.as_coeff_Mul(rational=True)
        if base is sympy.pi and rest == 1:  # in roots, as Gamma(1/2) gives them
            times, rest = 2 * times, sympy.S.Half
        whole, remainder = divmod(times.p, times.q)
        if base is sympy.E and abs(whole) > MAX_FACTORED_DEGREE // 4:  # exp(-1000) is no polynomial of that degree
            return self._named(sympy.exp(abs(times) * rest)) ** sympy.sign(times)
        if rest == 1 and base is not sympy.E:
            unit = self.rational(base)
        else:
            unit = sympy.Mul(*(self._unit(factor, rest) ** power for factor, power in _factors(base, rest)))
        if times.q > _FINEST_ROOT:
            return unit**whole * self._named(base ** (rest * remainder / times.q))
        return unit**whole * (self._named(base ** (rest / times.q)) ** remainder if remainder else 1)

    def _unit(self, factor: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
        name = self._named(factor**exponent)
        if factor == -1 and exponent.is_integer:
            self.signs.add(name)
        return name


def _factors(base: sympy.Expr, exponent: sympy.Expr) -> Iterator[tuple[sympy.Expr, int]]:
    """Factors with their multiplicities, over which a power with this exponent may be spread."""
    field, value = in_field(base)
    constant, *powers = field.factors(value)
    factors = [
        (power.base, int(power.exp)) if power.is_Pow and power.exp.is_Integer else (power, 1) for power in powers
    ]
    if max(abs(constant.p), constant.q) <= _LARGEST_FACTORED:
        factors += [(sympy.Integer(prime), power) for prime, power in sympy.factorrat(constant).items()]
    else:
        factors.append((constant, 1))
    unsigned = [(factor, power) for factor, power in factors if not (exponent.is_integer or factor.is_positive)]
    yield from (pair for pair in factors if pair not in unsigned)
    if unsigned:
        yield sympy.Mul(*(factor**power for factor, power in unsigned)), 1
