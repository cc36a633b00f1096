"""The Dirichlet process: the normalized gamma measure."""

import functools
from collections.abc import Collection, Sequence

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.base import Arithmetic, remembered, shelved
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Label, Sample
from exactfilter.lattices.box import column_product
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.base_measure import BaseLike, BaseMeasure
from exactfilter.priors.gibbs import PitmanYor, tabulated
from exactfilter.priors.marginals import BetaFamily, BetaMixture, Marginal
from exactfilter.priors.normalized import NormalizedMeasure
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost

_WINDOW_STEP = 32  # in balls, windows begin and end at multiples of this, so that few of them serve many calls
_ENTRIES_A_ROW = 50  # a window with more entries than this for each row costs more than the rows one by one


class Dirichlet(PitmanYor, NormalizedMeasure):
    """Total mass `theta` > 0 around `base`.

    >>> Dirichlet("theta").eppf([2, 1])
    theta/((theta + 1)*(theta + 2))
    """

    def __init__(self, theta: Parameter, base: BaseLike = None) -> None:
        self.theta = parameters.positive(theta, "theta")
        self.sigma = sympy.S.Zero
        self.base = BaseMeasure(base)

    def exponent(self, u: sympy.Expr) -> sympy.Expr:
        """theta log(1 + u)."""
        return self.theta * sympy.log(1 + u)

    def _density(self, s: sympy.Expr) -> sympy.Expr:
        return self.theta * sympy.exp(-s) / s

    def _cumulant(self, order: int, u: sympy.Expr) -> sympy.Expr:
        return self.theta * sympy.factorial(order - 1) / (1 + u) ** order

    def _projection(self, cells: list[tuple[sympy.Expr, sympy.Expr]]) -> sympy.Expr:
        factors = (x ** (self.theta * mass - 1) / sympy.gamma(self.theta * mass) for mass, x in cells)
        return sympy.Mul(sympy.gamma(self.theta), *factors)

    @functools.cached_property
    def dirichlet(self) -> Dirichlet:
        """Itself."""
        return self

    @property
    def lumps(self) -> bool:
        """True, since M(m) has a factor for each label and one for the level."""
        return True

    def probabilities(self, arithmetic: Arithmetic, mixture: Mixture) -> Array:
        """The product of the labels' factors, over (theta)_|m|."""
        levels, places = tabulated(mixture.levels)
        return self._product(arithmetic, mixture, mixture.labels) * self.level_factors(arithmetic, levels)[places]

    def level_factors(self, arithmetic: Arithmetic, levels: Integers) -> Array:
        """The level's factor in M(m), for these levels."""
        return 1 / arithmetic.risings(self.theta, levels)

    def factors(self, arithmetic: Arithmetic, label: Label, largest: int) -> Array:
        """The label's factor in M(m), for each count up to `largest`."""
        return self.factors_at(arithmetic, label, np.arange(largest + 1))

    def factors_at(self, arithmetic: Arithmetic, label: Label, counts: Integers) -> Array:
        """The label's factor in M(m), for these counts alone."""
        if (mass := self.base.mass(label)) is not None:
            return arithmetic.risings(self.theta * mass, counts)
        first = arithmetic.number(self.theta) * arithmetic.number(self.base.diffuse)
        return self._value_factors(arithmetic, counts, first)

    def _product(self, arithmetic: Arithmetic, mixture: Mixture, labels: Sequence[Label]) -> Array:
        """For each row, the product of the factors of `labels`. Those of lumped labels are in the coefficients."""
        tables, columns = [], []
        for label in labels:
            if label is not Slot.LUMPED:
                counts, places = tabulated(mixture.columns[mixture.positions[label]])
                tables.append(self.factors_at(arithmetic, label, counts))
                columns.append(places)
        return column_product(arithmetic, tables, columns, len(mixture))

    def predictive(self, arithmetic: Arithmetic, mixture: Mixture, sample: Sample) -> Array:
        """The product over the sample's labels of (alpha + m)_y, over (theta + |m|)_|y|."""
        if not len(mixture):
            return mixture.values
        size = sum(count for _, count in sample)
        by_level, places = self._risings(arithmetic, None, mixture.levels, size)
        tables, columns, unseen = [by_level], [places], None
        for label, count in sample:
            mass = self.base.mass(label)
            if label in mixture.positions:
                table, places = self._risings(arithmetic, mass or 0, mixture.columns[mixture.positions[label]], count)
                tables.append(table)
                columns.append(places)
            else:
                factor = self._first_sighting(arithmetic, Slot.NEW if mass is None else label, count)
                unseen = factor if unseen is None else unseen * factor
        if unseen is not None:
            tables[0] = by_level * unseen
        return column_product(arithmetic, tables, columns, len(mixture))

    @remembered
    def _first_sighting(self, arithmetic: Arithmetic, label: Label, count: int) -> Value:
        """The factor of a label that no component counts."""
        return self.factors_at(arithmetic, label, np.array([count]))[0]

    def _risings(
        self, arithmetic: Arithmetic, mass: sympy.Expr | int | None, counts: Integers, length: int
    ) -> tuple[Array, Integers]:
        """A table of (theta mass + m)_length, and where each of `counts` stands in it.

        Without a mass the counts are levels, and the table is of 1 / (theta + m)_length.
        """
        low, stop = int(counts.min()), int(counts.max()) + 1
        if stop - low > _ENTRIES_A_ROW * len(counts):
            distinct, places = np.unique(counts, return_inverse=True)
            singles = [self._window(arithmetic, mass, m, m + 1, length) for m in distinct.tolist()]
            return arithmetic.concatenate(singles), places
        if arithmetic.balls and stop - low > 1:
            low, stop = low - low % _WINDOW_STEP, stop + -stop % _WINDOW_STEP
        return self._window(arithmetic, mass, low, stop, length), counts - low if low else counts

    @shelved
    def _window(self, arithmetic: Arithmetic, mass: sympy.Expr | int | None, low: int, stop: int, length: int) -> Array:
        """The table of `_risings` for the counts from `low` up to `stop`."""
        if mass is None:
            return 1 / self._window(arithmetic, 1, low, stop, length)
        start = arithmetic.number(self.theta) * arithmetic.number(mass) + low
        first = arithmetic.array([arithmetic.rising_factorial(start, length)])
        if stop == low + 1:
            return first
        # The ratios between neighbours begin at the second entry, since the first may be zero.
        starts = arithmetic.progression(start + 1, stop - low - 2)
        others = arithmetic.products((starts + length) / starts) * arithmetic.rising_factorial(start + 1, length)
        return arithmetic.concatenate([first, others])

    def marginal(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Marginal:
        """A mixture of Beta laws."""
        mass = sympy.Add(*(self.base.mass(label) or 0 for label in labels))
        shapes = self.theta * mass, self.theta * sympy.cancel(1 - mass)
        inside, weights = mixture.columns_of(labels).sum(axis=0), arithmetic.normalized(mixture.values)
        return BetaMixture(arithmetic, [BetaFamily(arithmetic, *shapes, inside, mixture.levels, weights)])

    def lumped(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Mixture:
        """The factors of `labels` go into the coefficients, and their counts into one slot."""
        gone = [label for label in labels if label in mixture.positions and label is not Slot.LUMPED]
        if not gone:
            return mixture
        return mixture.with_values(mixture.values * self._product(arithmetic, mixture, gone)).lumped(gone)

    def cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        """That of rising factorials alone: atoms need no sum over jumps."""
        return Prior.cost(self, arithmetic, size)
