"""What every normalized random measure has through its Laplace exponent."""

import abc
import functools
import math
from collections.abc import Iterable

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError
from exactfilter.priors.base_measure import without_rounding
from exactfilter.priors.prior import Prior, group_sizes

U, S = sympy.symbols("u s")


class NormalizedMeasure(Prior, abc.ABC):
    """A completely random measure divided by its total mass. The exponent and the density include theta."""

    @abc.abstractmethod
    def exponent(self, u: sympy.Expr) -> sympy.Expr:
        """The Laplace exponent at `u`."""

    @abc.abstractmethod
    def _density(self, s: sympy.Expr) -> sympy.Expr | None: ...

    @abc.abstractmethod
    def _cumulant(self, order: int, u: sympy.Expr) -> sympy.Expr:
        """The derivative of the exponent of this order, without its sign."""

    @functools.cached_property
    def dirichlet_mass(self) -> sympy.Expr | None:
        """theta log(1 + u / b) alone makes psi'^2 / psi'' constant."""
        u = sympy.Dummy()
        slope = self.exponent(u).diff(u)
        ratio = sympy.cancel(-(slope**2) / slope.diff(u))
        return None if ratio.has(u) else ratio

    def _variable_named(self, symbol: sympy.Symbol) -> sympy.Symbol:
        return sympy.Dummy(symbol.name) if symbol.name in self.symbols else symbol

    @property
    def laplace_exponent(self) -> sympy.Expr:
        """psi(u)."""
        return self.exponent(self._variable_named(U))

    @property
    def laplace_transform(self) -> sympy.Expr:
        """exp(-psi(u)), for the total mass before normalizing. For a set A, raise it to the power P_0(A)."""
        return sympy.exp(-self.laplace_exponent)

    @property
    def levy_density(self) -> sympy.Expr | None:
        """rho(s), the intensity of jumps of size s; None if only the exponent was given."""
        return self._density(self._variable_named(S))

    def latent_density(self, counts: Parameter, u: Parameter = "u", digits: int | None = None) -> sympy.Expr:
        """The density at `u` of the latent variable U, given groups of tied values of these sizes."""
        blocks, point, prior = group_sizes(counts), parameters.positive(u, "u"), self.with_base(None)
        if not 0 < sum(blocks) <= 100_000:
            raise ExactFilterError("the latent variable needs from 1 to 100,000 observations")
        factors = [point ** (sum(blocks) - 1), sympy.exp(-self.exponent(point), evaluate=not point.is_number)]
        factors += [self._cumulant(size, point) for size in blocks]

        def density(arithmetic: Arithmetic) -> Value:
            product = math.prod(map(arithmetic.number, factors), start=arithmetic.one)
            return product / arithmetic.factorials(sum(blocks) - 1)[-1] / prior.partition(arithmetic, blocks)

        return Calculator([*prior.inputs(), point], digits, prior.valid_ranges(point)).value(density)

    def _projection(self, cells: list[tuple[sympy.Expr, sympy.Expr]]) -> sympy.Expr:
        raise ExactFilterError("projections have explicit densities for the Dirichlet, inverse Gaussian and 1/2-stable")

    def projection_density(
        self, masses: Iterable[Parameter], x: Iterable[Parameter], digits: int | None = None
    ) -> sympy.Expr:
        """The density of (X(A_1), ..., X(A_K)) at `x`, for cells with these base `masses`.

        In either list the last entry may be left out; it is then 1 less the others.
        """
        if any(isinstance(side, str) or not isinstance(side, Iterable) for side in (masses, x)):
            raise ExactFilterError("give the masses and the point as lists")
        sides = [_completed(masses, "the masses"), _completed(x, "the coordinates")]
        if len(sides[0]) != len(sides[1]) or len(sides[0]) < 2:
            raise ExactFilterError("the masses and the point must describe the same two or more cells")
        density = self._projection(list(zip(*sides, strict=True)))
        return Calculator(density.free_symbols, digits, self.valid_ranges()).expression(density)


def _completed(shares: Iterable[Parameter], name: str) -> list[sympy.Expr]:
    shares = list(shares)
    given = without_rounding([parameters.proportion(x, f"each of {name}", strict=True) for x in shares], shares)
    rest = parameters.nonnegative(sympy.cancel(1 - sympy.Add(*given)), f"1 less the sum of {name}")
    return given if rest == 0 else [*given, rest]
