"""The Dirichlet process: the normalized gamma measure."""

from collections.abc import Collection, Sequence

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic, Integers, Values, array
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Label
from exactfilter.mixture import Mixture, Slot, column_product
from exactfilter.priors.base_measure import BaseLike, BaseMeasure
from exactfilter.priors.gibbs import PitmanYor
from exactfilter.priors.marginals import BetaFamily, BetaMixture, Marginal
from exactfilter.priors.normalized import NormalizedMeasure
from exactfilter.priors.prior import Prior
from exactfilter.priors.rising import risings, table_pays
from exactfilter.resources import Cost


class Dirichlet(PitmanYor, NormalizedMeasure):
    """Total mass `theta` > 0 around `base`.

    >>> Dirichlet("theta").eppf([2, 1])
    theta/((theta + 1)*(theta + 2))
    """

    _arguments = ("theta", "base")

    def __init__(self, theta: Parameter, base: BaseLike = None) -> None:
        self.theta, self.sigma, self.base = parameters.positive(theta, "theta"), sympy.S.Zero, BaseMeasure(base)

    def _exponent(self, u: sympy.Expr) -> sympy.Expr:
        return self.theta * sympy.log(1 + u)

    def _density(self, s: sympy.Expr) -> sympy.Expr:
        return self.theta * sympy.exp(-s) / s

    def _cumulant(self, order: int, u: sympy.Expr) -> sympy.Expr:
        return self.theta * sympy.factorial(order - 1) / (1 + u) ** order

    def _projection(self, cells: list[tuple[sympy.Expr, sympy.Expr]]) -> sympy.Expr:
        factors = (x ** (self.theta * mass - 1) / sympy.gamma(self.theta * mass) for mass, x in cells)
        return sympy.Mul(sympy.gamma(self.theta), *factors)

    @property
    def costly(self) -> bool:
        return False

    def probabilities(self, arithmetic: Arithmetic, mixture: Mixture) -> Values:
        if not table_pays(arithmetic, int(mixture.levels.max(initial=0)), len(mixture)):
            return self._product(arithmetic, mixture, mixture.labels) / risings(arithmetic, self.theta, mixture.levels)
        columns = [*mixture.counts.T, mixture.levels]
        return column_product(arithmetic, self.tables(arithmetic, mixture), columns, len(mixture))

    def tables(self, arithmetic: Arithmetic, mixture: Mixture) -> list[Values]:
        """M(m) is a product of one entry from each: a table for each column, and last one for the level."""
        top = int(mixture.levels.max(initial=0))
        known: Values = arithmetic.cache.get(("inverse rising", self.theta), array([]))
        if len(known) <= top:
            known = np.append(known, 1 / arithmetic.rising(self.theta, top)[len(known) :])
            arithmetic.cache["inverse rising", self.theta] = known
        return [*self._tables(arithmetic, mixture, mixture.labels), known[: top + 1]]

    def factors(self, arithmetic: Arithmetic, label: Label, largest: int) -> Values:
        """The label's factor in M(m), for each count up to `largest`."""
        if label is Slot.LUMPED:
            return array([arithmetic.one] * (largest + 1))
        if (mass := self.base.mass(label)) is not None:
            return arithmetic.rising(self.theta * mass, largest)
        first = arithmetic.number(self.theta) * arithmetic.number(self.base.diffuse)
        return np.append(array([arithmetic.one]), arithmetic.factorials(largest)[:-1] * first)

    def factors_at(self, arithmetic: Arithmetic, label: Label, counts: Integers) -> Values:
        """The label's factor in M(m), for these counts alone."""
        if label is Slot.LUMPED:
            return array([arithmetic.one] * len(counts))
        if (mass := self.base.mass(label)) is not None:
            return risings(arithmetic, self.theta * mass, counts)
        first = arithmetic.number(self.theta) * arithmetic.number(self.base.diffuse)
        return np.where(counts > 0, risings(arithmetic, 1, np.maximum(counts - 1, 0)) * first, array([arithmetic.one]))

    def _product(self, arithmetic: Arithmetic, mixture: Mixture, labels: Sequence[Label]) -> Values:
        """For each row, the product of the factors of `labels`."""
        columns = mixture.columns(labels)
        if table_pays(arithmetic, int(columns.max(initial=0)), len(mixture)):
            return column_product(arithmetic, self._tables(arithmetic, mixture, labels), list(columns.T), len(mixture))
        factors = [self.factors_at(arithmetic, label, column) for label, column in zip(labels, columns.T, strict=True)]
        product: Values = np.prod(factors, axis=0)
        return product

    def _tables(self, arithmetic: Arithmetic, mixture: Mixture, labels: Sequence[Label]) -> list[Values]:
        largest = mixture.columns(labels).max(axis=0, initial=0).tolist()
        return [self.factors(arithmetic, label, count) for label, count in zip(labels, largest, strict=True)]

    def marginal(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Marginal:
        mass = sympy.Add(*(self.base.mass(label) or 0 for label in labels))
        inside, weights = mixture.columns(labels).sum(axis=1), arithmetic.normalized(self.weights(arithmetic, mixture))
        shapes = self.theta * mass, self.theta * sympy.cancel(1 - mass)
        return BetaMixture(arithmetic, [BetaFamily(arithmetic, *shapes, inside, mixture.levels, weights)])

    def can_lump(self, label: Label) -> bool:
        return True

    def lumping(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Mixture:
        gone = [label for label in labels if label is not Slot.LUMPED]
        if not gone:
            return mixture
        lumped = mixture.columns(gone).sum(axis=1)
        return mixture.replaced(set(gone), {Slot.LUMPED: lumped}, self._product(arithmetic, mixture, gone))

    def cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        return Prior.cost(self, arithmetic, size)
