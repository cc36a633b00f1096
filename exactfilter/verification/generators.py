"""The signal through its generator alone. Nothing here mentions a death process, so it is the filter's oracle."""

import abc
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.exact import Exact
from exactfilter.lattices.lattice import Counts

type Operator = Callable[[sympy.Expr], sympy.Expr]
type Terms = Iterable[tuple[Counts, Value]]
type Polynomial = dict[Counts, Value]  # coefficients by powers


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
        self._spectrum = functools.cache(self._eigenvectors)

    @classmethod
    def of(cls, exact: Exact, operator: Operator, x: Sequence[sympy.Symbol]) -> Semigroup:
        """That of a differential operator in the variables `x`."""

        def image(powers: Counts) -> Terms:
            terms = sympy.Poly(operator(sympy.Mul(*map(pow, x, powers, strict=True))), *x, domain="EX").terms()
            return [(lower, exact.number(coefficient)) for lower, coefficient in terms]

        return cls(exact, image)

    def applied(self, function: Callable[[Value], Value], f: Polynomial) -> Polynomial:
        """A `function` of A, applied to f."""
        terms: list[tuple[Counts, Value]] = []
        for powers, coefficient in f.items():
            for eigenvalue, vector in self._spectrum(powers):
                scale = coefficient * function(eigenvalue)
                terms += ((lower, scale * value) for lower, value in vector.items())
        return collected(terms)

    def evolved(self, f: Polynomial, time: sympy.Expr) -> Polynomial:
        """exp(time A) f: the expectation of f after `time`, as a polynomial in the starting point."""
        return self.applied(lambda eigenvalue: self.exact.exp(eigenvalue * self.exact.number(time)), f)

    def _eigenvectors(self, powers: Counts) -> list[tuple[Value, Polynomial]]:
        """Those that add up to a monomial, by Sylvester's formula. A is triangular: its diagonal has the spectrum."""
        eigenvalues: list[Value] = []
        reached = [powers]
        for lower in reached:
            reached += [other for other in self.image(lower) if other not in reached]
            diagonal = self.image(lower).get(lower, self.exact.zero)
            if not any((diagonal - known).is_zero() for known in eigenvalues):
                eigenvalues.append(diagonal)
        pairs = []
        for own in eigenvalues:
            vector: Polynomial = {powers: self.exact.one}
            for other in (value for value in eigenvalues if value is not own):  # apply (A - other) / (own - other)
                shifted = ((n, v * c) for m, v in vector.items() for n, c in [*self.image(m).items(), (m, -other)])
                vector = {m: value / (own - other) for m, value in collected(shifted).items()}
            pairs.append((own, vector))
        return pairs


class Signal[S](abc.ABC):
    """A stationary signal, given which the probability of a sample is a polynomial."""

    def __init__(self, semigroup: Semigroup) -> None:
        self.semigroup, self.exact = semigroup, semigroup.exact
        self._moment = functools.cache(self.moment)

    @abc.abstractmethod
    def chance(self, sample: S) -> Polynomial:
        """The probability of `sample`, given the signal."""

    @abc.abstractmethod
    def moment(self, powers: Counts) -> Value:
        """The mean of a monomial under the stationary law."""

    @abc.abstractmethod
    def product(self, left: Counts, right: Counts) -> Counts:
        """The product of two monomials."""

    def times(self, f: Polynomial, g: Polynomial) -> Polynomial:
        """The product of two polynomials."""
        return collected((self.product(m, n), u * v) for m, u in f.items() for n, v in g.items())

    def mean(self, f: Polynomial) -> Value:
        """Under the stationary law."""
        return self.exact.total(value * self._moment(powers) for powers, value in f.items())

    def probability(self, samples: Sequence[S], gaps: Sequence[sympy.Expr] = ()) -> Value:
        """Of samples with these `gaps` between them. It works backwards from the last."""
        f = self.chance(samples[-1])
        for sample, gap in zip(samples[-2::-1], gaps[::-1], strict=True):
            f = self.times(self.chance(sample), self.semigroup.evolved(f, gap))
        return self.mean(f)
