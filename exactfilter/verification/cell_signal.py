"""The signal on two cells: by a user's generator, or else a redraw or a function of Wright-Fisher's."""

import math

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Value
from exactfilter.data.samples import Sample
from exactfilter.errors import ExactFilterError, shown
from exactfilter.lattices.lattice import Counts
from exactfilter.models.model import Model
from exactfilter.verification.duality.generator import Generator
from exactfilter.verification.duality.normal_form import reduced
from exactfilter.verification.generators import Polynomial, Semigroup, Signal, Terms, wright_fisher
from exactfilter.verification.under_test import CELLS, ModelUnderTest


class CellSignal(Signal[Sample]):
    """Polynomials are in the masses of A and B. Their moments come from the prior's definition."""

    def __init__(self, tested: ModelUnderTest, semigroup: Semigroup) -> None:
        super().__init__(semigroup)
        self._tested = tested

    def chance(self, sample: Sample) -> Polynomial:
        i, j = (dict(sample).get(cell, 0) for cell in CELLS)
        if self._tested.complementary:  # B has the mass 1 - x
            return {(i + k, 0): self.exact.number((-1) ** k * math.comb(j, k)) for k in range(j + 1)}
        return {(i, j): self.exact.one}

    def moment(self, powers: Counts) -> Value:
        return self._tested.defined_moment(powers)

    def product(self, left: Counts, right: Counts) -> Counts:
        return left[0] + right[0], left[1] + right[1]


def known_semigroup(tested: ModelUnderTest) -> Semigroup | None:
    """This is the one place that knows which pairs have a generator."""
    exact, dual = tested.exact, tested.dual
    theta = tested.model.prior.dirichlet_mass
    only_redraws = all(dual.rates_from(n).keys() <= {0} for n in range(tested.size + 1))
    if dual.forgets_at_once or (theta is None and only_redraws):
        rate = exact.number(dual.leaving_rate(1))
        return Semigroup(exact, lambda m: [(m, -rate), ((0, 0), tested.defined_moment(m) * rate)])
    if theta is None:
        return None
    x = [sympy.Dummy(), sympy.Dummy()]
    alphas = [theta * mass for mass in tested.masses]
    if tested.forced_rates:
        return Semigroup.of(exact, wright_fisher(x, alphas, theta, tested.forced_rates.speed), x)
    diffusion = Semigroup.of(exact, wright_fisher(x, alphas, theta, sympy.S.One), x)
    mass = exact.number(theta)

    def on_the_duals_clock(eigenvalue: Value) -> Value:
        """Polynomials of the degree n decay at the rate at which the dual leaves n."""
        degree = next(n for n in range(tested.size + 1) if (2 * eigenvalue + n * (mass + n - 1)).is_zero())
        return -exact.number(dual.leaving_rate(degree))

    return Semigroup(exact, lambda powers: diffusion.applied(on_the_duals_clock, {powers: exact.one}).items())


class NoPolynomialError(ExactFilterError):
    """The generator takes a monomial to something that no sum of the functions h can equal."""


class OwnGenerator:
    """Its variables are the masses of the base's atoms, in order, and then of cells of the non-atomic part.

    If they cover the base, the last is one less the others. The symbols p and q are the first two cells' base masses.
    """

    def __init__(self, expression: sympy.Expr, model: Model) -> None:
        self._generator = Generator(expression)
        variables = self._generator.variables
        base = model.prior.base
        if base.diffuse == 0 and len(variables) > len(base.atoms):
            raise ExactFilterError(f"the generator has {len(variables)} variables, and the base has fewer atoms")
        if clash := [x.name for x in variables if x.name in model.symbols]:
            raise ExactFilterError(f"{shown(clash[0])} is both a variable of the generator and a parameter; rename one")
        covers = base.diffuse == 0 and len(variables) == len(base.atoms)
        self._last = {variables[-1]: 1 - sympy.Add(*variables[:-1])} if covers else {}
        self._others = [x for x in variables[2:] if x not in self._last]
        self.variables = [x for x in variables[:2] if x not in self._last]

    def reading(self, tested: ModelUnderTest) -> str:
        """How the variables were understood."""
        cells = zip(self.variables, tested.masses, strict=False)
        return "; ".join(f"{x} is the mass of a cell whose base mass is {mass}" for x, mass in cells)

    def semigroup(self, tested: ModelUnderTest) -> Semigroup:
        """The signal that it generates, if it acts on polynomials as some dual does."""
        meanings = dict(zip("pq", tested.masses, strict=True)) | tested.model.symbols
        meanings = {name: value for name, value in meanings.items() if name not in map(str, self.variables)}

        def image(powers: Counts) -> Terms:
            monomial = sympy.Mul(*map(pow, self.variables, powers, strict=False))
            applied = sympy.cancel(reduced(self._generator.applied(monomial, {})).xreplace(self._last))
            if not applied.is_polynomial(*self.variables) or applied.has(*self._others):
                raise NoPolynomialError(f"it takes {monomial} to {shown(applied)}, no polynomial in {self.variables}")
            if unknown := parameters.symbols_of([applied]).keys() - meanings.keys() - set(map(str, self.variables)):
                raise ExactFilterError(
                    f"the generator has the symbol {shown(min(unknown))}, and the model does not. Use the model's "
                    "names, and p and q for the base masses of the first two cells."
                )
            terms = sympy.Poly(applied, *self.variables, domain="EX").terms()
            return [((*m, 0)[:2], tested.exact.number(parameters.substituted(c, meanings))) for m, c in terms]

        return Semigroup(tested.exact, image)
