"""Mixtures of Dirichlet or gamma densities, and the integrals of their products."""

import collections
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.counts import is_surely_positive
from exactfilter.data.samples import Label
from exactfilter.errors import NotExplicitError
from exactfilter.mixture import Mixture
from exactfilter.resources import magnitude
lazy from exactfilter.priors.prior import Prior

_LONGEST_PRODUCT = 1000  # beyond it an exact gamma function is not written as a product


class Density(NamedTuple):
    """Weights on the laws Dirichlet(shapes + m); with a `rate`, on the laws Gamma(shape + m, rate) of one cell.

    The labels of the `mixture` are the numbers of the cells. No shape is negative.
    """

    shapes: dict[Label, sympy.Expr]
    mixture: Mixture
    rate: Value | None = None

    @classmethod
    def of(
        cls, shapes: Sequence[sympy.Expr], counts: Integers, weights: Array, rate: Value | None = None, first: int = 0
    ) -> Density:
        """Of the cells from the `first` on, with a row of `counts` for each."""
        cells = tuple(range(first, first + len(shapes)))
        mixture = Mixture(cells, counts.astype(np.int32), weights).rows(weights.nonzero()).collected()
        return cls(dict(zip(cells, shapes, strict=True)), mixture, rate)

    def fewest(self, cell: Label) -> int:
        """The cell's least count in any component."""
        return int(self.mixture.columns_of([cell]).min())

    def constants(self, arithmetic: Arithmetic) -> Array:
        """The normalizing constant of each component."""
        total, mixture = sympy.Add(*self.shapes.values()), self.mixture
        if self.rate is None:
            constants = _gammas(arithmetic, total, mixture.levels)
        else:
            constants = _powers(arithmetic, arithmetic.as_factor(self.rate), total, mixture.levels)
        for shape, counts in zip(self.shapes.values(), mixture.columns, strict=True):
            constants /= _gammas(arithmetic, shape, counts)
        return constants

    def polynomial(self, arithmetic: Arithmetic) -> Mixture:
        """What multiplies the product of x^(shape - 1), and of exp(-rate x), to give the density."""
        return self.mixture.with_values(self.mixture.values * self.constants(arithmetic))

    def near_face(self, arithmetic: Arithmetic, point: Mapping[Label, sympy.Expr], shape: sympy.Expr) -> Value:
        """The density at `point`. A cell that it leaves out tends to 0, and the density is over its x^(shape - 1)."""
        terms = self.polynomial(arithmetic)
        values = terms.values
        for (cell, own), counts in zip(self.shapes.items(), terms.columns, strict=True):
            if cell not in point:
                offset = shape - own
                matching = counts == (int(offset) if offset.is_Integer else -1)
                values *= arithmetic.integers(matching.astype(int))
                continue
            x = arithmetic.number(point[cell])
            values *= _powers(arithmetic, x, own, counts) / x
            if self.rate is not None:
                values *= arithmetic.exp(-self.rate * x)
        return values.total()


def inner_product(arithmetic: Arithmetic, left: Density, right: Density, power: int = 0) -> Value:
    """The integral of the product of two densities, times each coordinate to the `power`. It must be finite."""
    pairs = magnitude(len(left.mixture) * len(right.mixture))
    sides = np.ptp(left.mixture.columns, axis=1) + np.ptp(right.mixture.columns, axis=1) + 1
    on_one_level = len(sides) > 1 and np.ptp(left.mixture.levels) == np.ptp(right.mixture.levels) == 0
    free_sides = sides[:-1] if on_one_level else sides  # the last count then follows from the others
    box = magnitude(math.prod(free_sides.tolist()))
    operations = min(pairs, 100 * box) if arithmetic.balls and 10 * box <= pairs else 5 * pairs
    cost = arithmetic.cost(operations + 4 * len(sides) * min(box, pairs), 6 * min(10 * box, pairs), math.sqrt(pairs))
    cost.require("This distance", "Ask for that of one cell, prune the laws, or ask for digits")

    product = left.polynomial(arithmetic).times(arithmetic, right.polynomial(arithmetic))
    shapes = {cell: shape + right.shapes[cell] + (power - 1) for cell, shape in left.shapes.items()}
    rate = None if left.rate is None or right.rate is None else left.rate + right.rate
    return (product.values / Density(shapes, product, rate).constants(arithmetic)).total()


def _split(arithmetic: Arithmetic, shape: sympy.Expr, counts: Integers) -> tuple[sympy.Expr, Integers]:
    """A positive base and integer offsets with the same sums. Exactly, the least base, so that equal values cancel."""
    least = shape + int(counts.min())
    number, rest = least.as_coeff_Add()
    shift = int(sympy.ceiling(number) - 1 if rest == 0 else sympy.floor(number))
    if arithmetic.balls or not 0 <= shift <= _LONGEST_PRODUCT or not (rest == 0 or is_surely_positive(rest)):
        shift = 0
    return least - shift, counts - counts.min() + shift


def _gammas(arithmetic: Arithmetic, shape: sympy.Expr, counts: Integers) -> Array:
    base, offsets = _split(arithmetic, shape, counts)
    return arithmetic.risings(base, offsets) * arithmetic.apply(sympy.gamma, arithmetic.number(base))


def _powers(arithmetic: Arithmetic, x: Value, shape: sympy.Expr, counts: Integers) -> Array:
    base, offsets = _split(arithmetic, shape, counts)
    first = x if base == 1 else arithmetic.apply(sympy.Pow, x, arithmetic.number(base))
    return arithmetic.powers(x, int(offsets.max()))[offsets] * first


def of_cells(
    arithmetic: Arithmetic, prior: Prior, mixture: Mixture, cells: Sequence[Sequence[Label]], with_rest: bool
) -> list[Density]:
    """The parts of the joint density of the masses of `cells`, and perhaps of the rest, under a mixture of weights.

    Under Pitman-Yor, a cell of k values that were seen i times has the parameter i - k sigma.
    """
    masses = [sympy.Add(*(prior.base.mass(label) or 0 for label in cell)) for cell in cells]
    if not (tilt := prior.tilt) or tilt.beta != 0 or (tilt.prior.sigma != 0 and any(mass != 0 for mass in masses)):
        raise NotExplicitError(
            f"this distance is not explicit under {type(prior).__name__}. It is for the Dirichlet prior, and for "
            "non-atomic values under the stable and Pitman-Yor priors."
        )
    theta, sigma, weights = tilt.theta, tilt.prior.sigma, arithmetic.normalized(mixture.values)
    columns = [mixture.columns_of(cell) for cell in cells]
    inside = np.array([column.sum(axis=0) for column in columns])
    groups = np.zeros_like(inside) if sigma == 0 else np.array([(column > 0).sum(axis=0) for column in columns])
    counts = np.vstack([inside - groups, mixture.levels - inside.sum(axis=0)])
    rows = collections.defaultdict(list)
    for row, pattern in enumerate(map(tuple, groups.T.tolist())):
        rows[pattern].append(row)
    parts, size = [], len(cells) + 1 if with_rest else len(cells)
    for pattern, chosen in rows.items():
        shapes = [theta * mass + k * (1 - sigma) for mass, k in zip(masses, pattern, strict=True)]
        shapes.append(theta * sympy.cancel(1 - sympy.Add(*masses)) + sum(pattern) * sigma)
        parts.append(Density.of(shapes[:size], counts[:size, chosen], weights[np.array(chosen)]))
    return [part for part in parts if len(part.mixture)]
