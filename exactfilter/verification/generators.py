"""The signal through its generator alone. Nothing here mentions a death process, so it is the filter's oracle."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.exact import Exact
from exactfilter.lattices.lattice import Counts

Operator: TypeAlias = Callable[[sympy.Expr], sympy.Expr]
Terms: TypeAlias = Iterable[tuple[Counts, Value]]
Polynomial: TypeAlias = dict[Counts, Value]  # coefficients by powers


def wright_fisher(
    x: Sequence[sympy.Symbol], alphas: Sequence[sympy.Expr], theta: sympy.Expr, speed: sympy.Expr
) -> Operator:
    """The generator of the frequencies `x`. Cells that are left out have the rest of `theta`."""

    def applied(f: sympy.Expr) -> sympy.Expr:
        noise = sum(a * (int(a == b) - b) * f.diff(a).diff(b) for a, b in itertools.product(x, x))
        return speed * (noise + sum((alpha - theta * a) * f.diff(a) for a, alpha in zip(x, alphas, strict=True))) / 2

    return applied


def cox_ingersoll_ross(z: sympy.Symbol, alpha: sympy.Expr, beta: sympy.Expr, speed: sympy.Expr) -> Operator:
    """The generator of the mass `z` of one cell of a gamma measure."""
    return lambda f: speed * ((alpha - beta * z) * f.diff(z) + z * f.diff(z, 2)) / 2


def collected(terms: Terms) -> Polynomial:
    """With like terms added up, and without zeros."""
    polynomial: Polynomial = {}
    for powers, value in terms:
        polynomial[powers] = polynomial[powers] + value if powers in polynomial else value
    return {powers: value for powers, value in polynomial.items() if not value.is_zero()}


class Semigroup:
    """exp(t A) on polynomials. A takes each monomial to a multiple of itself plus lower terms, which `image` lists."""

    def __init__(self, exact: Exact, image: Callable[[Counts], Terms]) -> None:
        self.exact = exact
        self.image = functools.cache(lambda powers: collected(image(powers)))
        self._evolved = functools.cache(self._evolved_monomial)

    @classmethod
    def of(cls, exact: Exact, operator: Operator, x: Sequence[sympy.Symbol]) -> "Semigroup":
        """That of a differential operator in the variables `x`."""

        def image(powers: Counts) -> Terms:
            terms = sympy.Poly(operator(sympy.Mul(*map(pow, x, powers))), *x, domain="EX").terms()
            return [(lower, exact.number(coefficient)) for lower, coefficient in terms]

        return cls(exact, image)

    def evolved(self, f: Polynomial, time: sympy.Expr) -> Polynomial:
        """exp(time A) f: the expectation of f after `time`, as a polynomial in the starting point."""
        return collected((n, value * c) for m, value in f.items() for n, c in self._evolved(m, time).items())

    def transformed(self, function: Callable[[Value], Value]) -> "Semigroup":
        """The semigroup whose generator is `function` of this one's."""
        return Semigroup(self.exact, lambda powers: self._applied(function, powers).items())

    def _evolved_monomial(self, powers: Counts, time: sympy.Expr) -> Polynomial:
        return self._applied(lambda eigenvalue: self.exact.exp(eigenvalue * self.exact.number(time)), powers)

    def _applied(self, function: Callable[[Value], Value], powers: Counts) -> Polynomial:
        """Sylvester's formula for a function of A. A is triangular, so its eigenvalues stand on its diagonal."""
        eigenvalues: list[Value] = []
        reached = [powers]
        for lower in reached:
            reached += [other for other in self.image(lower) if other not in reached]
            value = self.image(lower).get(lower, self.exact.zero)
            eigenvalues += [] if any((value - known).is_zero() for known in eigenvalues) else [value]
        terms: list[tuple[Counts, Value]] = []
        for own in eigenvalues:
            part: Polynomial = {powers: function(own)}
            for other in (value for value in eigenvalues if value is not own):
                shifted = ((n, v * c) for m, v in part.items() for n, c in [*self.image(m).items(), (m, -other)])
                part = {m: value / (own - other) for m, value in collected(shifted).items()}
            terms += part.items()
        return collected(terms)
