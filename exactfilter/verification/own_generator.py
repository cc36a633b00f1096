"""A user's generator, as an operator on polynomials in the masses of the two cells that `verify` works with."""

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.errors import ExactFilterError, shown
from exactfilter.lattices.lattice import Counts
from exactfilter.models.model import Model
from exactfilter.verification.duality import apply_generator
from exactfilter.verification.duality.generator import Generator
from exactfilter.verification.generators import Semigroup, Terms
from exactfilter.verification.model_under_test import ModelUnderTest


class NoPolynomialError(ExactFilterError):
    """The generator takes a monomial to something that no sum of the functions h can equal."""


class OwnGenerator:
    """Its variables are the masses of the base's atoms, in order, and then of cells of the non-atomic part.

    If they cover the base, the last is one less the others. The symbols p and q are the first two cells' base masses.
    """

    def __init__(self, expression: sympy.Expr, model: Model) -> None:
        self.expression, variables, base = expression, Generator(expression).variables, model.prior.base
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
            monomial = sympy.Mul(*map(pow, self.variables, powers))
            applied = sympy.cancel(apply_generator(self.expression, monomial).xreplace(self._last))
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
