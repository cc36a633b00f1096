"""Labelled counts for an atomic base, with the whole law kept on one level.

The cells' masses add up to 1, so multiplying the polynomial of a mixture by their sum raises its level and leaves
the law as it was. Prediction is then one sweep down and one sweep up, with one row of the table and one number at each
point, over the band of levels that matter. The result has the right law, but its weights are not those of Theorem 2.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Array, Integers, Links, Scaled, Value
from exactfilter.arithmetic.base import Arithmetic, remembered, shelved
from exactfilter.arithmetic.estimates import estimate
from exactfilter.data.samples import Label
from exactfilter.duals.dual import Dual
from exactfilter.families.bounds import Bounds, Side, TableSize
from exactfilter.families.certificate import Certificate, cut_bits, widening
from exactfilter.families.descent import Descent
from exactfilter.families.labelled import Coefficients
from exactfilter.filtering.history import Descend, Start, Step, Wait
from exactfilter.lattices.box import Box, column_product
from exactfilter.mixture import Mixture
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.resources import Cost, magnitude, track

_MOST_KEPT_FACTORS = 1_000_000


class Simplex:
    """The counts of all cells but the last, in order of their total. Each level's points are the first few of these."""

    def __init__(self, dimension: int, top: int) -> None:
        self.box = box = Box((top,) * dimension, top)
        same = np.arange(len(box), dtype=np.int32)  # the last cell changes, and the others do not
        self.above = np.vstack([same, box.above])
        self.below = np.vstack([same, box.below])
        self.totals = box.levels.astype(np.int32)
        self.nbytes = 2 * box.nbytes

    def level(self, total: int) -> Integers:
        """The columns of all the cells on one level."""
        size = self.box.size(total)
        return np.vstack([self.box.columns[:, :size], total - self.box.levels[:size]]).astype(np.int32)


class Band(NamedTuple):
    """The levels that matter after a gap, the dual's row, and for a weight of 1 a bound on c times all the others."""

    levels: range
    row: Array
    lost: Value


class _Factors(NamedTuple):
    arrays: list[Array]
    nbytes: int


class OneLevel(Coefficients):
    """`prior` has an atom for every cell."""

    prior: Dirichlet
    lumps = False

    def __init__(self, arithmetic: Arithmetic, prior: Dirichlet, dual: Dual) -> None:
        super().__init__(arithmetic, prior, dual)
        self._cells = tuple(prior.base.atoms)
        self._certificate = Certificate.of(prior, self._cells, alive=0)

    def start(self, step: Start) -> Mixture:
        return Mixture.single(self.arithmetic, dict.fromkeys(self._cells, 0).items())

    def descend(self, step: Descend) -> Mixture:
        return Descent.of(self.arithmetic, self.prior, self.dual, step).on_one_level(self._cells)

    def predict(self, state: Mixture, step: Wait) -> Mixture:
        arithmetic, top = self.arithmetic, int(state.levels[0])
        levels, _, lost = self._band(arithmetic, top, step.gap)
        cells = self._cells
        if top > 2 * levels[-1]:  # with the widest cell last, the others' total is lowest
            widest = state.labels[int(state.columns.max(axis=1).argmax())]
            cells = (*(cell for cell in cells if cell != widest), widest)
        columns = state.columns_of(cells)
        free_top = max(levels[-1], int(columns[:-1].sum(axis=0).max()))  # the highest total without the last cell
        simplex = simplex_to(arithmetic, len(cells) - 1, free_top)
        size = simplex.box.size

        # Down: with a(m) = weight(m) prod m_j!, removing one individual is a plain sum over the neighbours.
        scaled = state.values * self._scales(cells, columns, top)
        slabs = [arithmetic.scattered(size(free_top), simplex.box.index(columns[:-1]), scaled)]
        for level in track(range(top - 1, levels.start - 1, -1), "Sweeping"):
            above = slabs.pop() if level >= levels[-1] else slabs[-1]
            slabs.append(above.gathered(Links(simplex.above[:, : size(min(level, free_top))])))

        # Up: in coefficients, raising the level is such a sum too. What the band leaves out starts as the prior's.
        constant = self._constant(arithmetic, simplex, levels.start)
        if not lost.is_zero():
            total_weight = (slabs[-1] * constant).total() / arithmetic.factorials(top)[top]
            lost *= total_weight * widening()
        coefficients = constant * lost
        factors: Iterable[Array | Scaled] = self._factors(simplex, cells, top, step.gap)  # each is formed when read
        if len(levels) * size(levels[-1]) < _MOST_KEPT_FACTORS:
            factors = self._kept_factors(arithmetic, simplex, cells, top, step.gap).arrays
        for level, factor in zip(track(levels, "Sweeping"), factors, strict=True):
            below = simplex.below if level > levels.start else simplex.below[:1]  # the first level is not raised
            coefficients = coefficients.gathered_plus(below[:, : size(level)], slabs.pop(), factor)
        return Mixture(cells, simplex.level(levels[-1]), coefficients)

    def _scales(self, cells: tuple[Label, ...], columns: Integers, top: int) -> Array:
        """What turns coefficients on the level `top` into a(m): M(m) prod m_j!."""
        arithmetic = self.arithmetic
        first, *others = (self._cell_scales(arithmetic, cell, top) for cell in cells)
        tables = [first / arithmetic.rising(self.prior.theta, top)[top], *others]
        return column_product(arithmetic, tables, list(columns), columns.shape[1])

    @shelved
    def _cell_scales(self, arithmetic: Arithmetic, cell: Label, top: int) -> Array:
        """(alpha)_m m!, for each count m of one cell up to `top`."""
        return self.prior.factors(arithmetic, cell, top) * arithmetic.factorials(top)

    @shelved
    def _constant(self, arithmetic: Arithmetic, simplex: Simplex, level: int) -> Array:
        """The constant 1 written on a level, whose coefficients are the multinomial ones."""
        factorials = arithmetic.factorials(level)
        columns = list(simplex.level(level))
        return factorials[level] / column_product(arithmetic, [factorials] * len(columns), columns, len(columns[0]))

    def _factors(self, simplex: Simplex, cells: tuple[Label, ...], top: int, gap: sympy.Expr) -> Iterator[Scaled]:
        """For each level l of the band, what turns a(n) into a coefficient: p(top, l) l! / (top! M(n) prod n_j!)."""
        arithmetic, box = self.arithmetic, simplex.box
        levels, row, _ = self._band(arithmetic, top, gap)
        highest = levels[-1]
        factorials = arithmetic.factorials(top)
        *free, last = (1 / self._cell_scales(arithmetic, cell, highest) for cell in cells)
        size = box.size(highest)
        by_point = column_product(arithmetic, free, list(box.columns[:, :size]), size)
        by_level = row[: highest + 1] * factorials[: highest + 1] * arithmetic.rising(self.prior.theta, highest)
        by_level /= factorials[top]
        for level in levels:
            size = box.size(level)
            yield Scaled(by_point[:size], last[level::-1] * by_level[level], simplex.totals[:size])

    @shelved
    def _kept_factors(
        self, arithmetic: Arithmetic, simplex: Simplex, cells: tuple[Label, ...], top: int, gap: sympy.Expr
    ) -> _Factors:
        arrays = [factors.formed() for factors in self._factors(simplex, cells, top, gap)]
        return _Factors(arrays, sum(array.nbytes for array in arrays))

    @remembered
    def _band(self, arithmetic: Arithmetic, top: int, gap: sympy.Expr) -> Band:
        if not (arithmetic.balls and top):
            return Band(range(top + 1), self.dual.row(arithmetic, top, gap, range(top + 1)), arithmetic.zero)
        bits = cut_bits(arithmetic)
        row = self.dual.likely_row(arithmetic, top, gap, *self._cap_and_bits(top, gap, bits))
        bounds = row * self._certificate.factors(arithmetic, top)
        levels = band_of(bounds, bits)
        return Band(levels, row, bounds[: levels.start].total() + bounds[levels.stop :].total())

    def _cap_and_bits(self, top: int, gap: sympy.Expr, bits: int) -> tuple[int, int]:
        """How far and how closely the row is needed."""
        certificate, tail = self._certificate, self.dual.tail
        cap = certificate.cap(tail, top, estimate(gap), bits + 4) if tail else top
        return cap, bits + max(0, round(1.5 * certificate.log_factor(top))) + 2 * top.bit_length()

    def price(self, before: Bounds | None, step: Step) -> tuple[Bounds, Cost]:
        if isinstance(step, Descend):
            return Descent.of(self.arithmetic, self.prior, self.dual, step).price_on_one_level(self._cells)
        return super().price(before, step)

    def _price_of_waiting(self, before: Bounds, step: Wait) -> tuple[Bounds, Cost]:
        arithmetic, top, cells = self.arithmetic, before.top, len(self._cells)
        levels = range(top + 1)
        cap, row_bits = top, 0
        if arithmetic.balls and self.dual.tail:
            bits = cut_bits(arithmetic)
            cap, row_bits = self._cap_and_bits(top, step.gap, bits)
            likely = self.dual.tail.likely(top, estimate(step.gap), bits)
            levels = range(min(likely.start, cap), min(likely[-1], cap) + 1)
        highs = [side.high for side in before.sides.values()]
        free_top = min(top, max(levels[-1], sum(highs) - max(highs, default=0)))

        def up_to_level(level: int) -> float:
            return magnitude(math.comb(level + cells, cells))

        size = math.comb(levels[-1] + cells - 1, cells - 1)
        widest = magnitude(math.comb(free_top + cells - 1, cells - 1))
        down = up_to_level(free_top) - up_to_level(levels.start - 1) + widest * (top - free_top)
        up = up_to_level(levels[-1]) - up_to_level(levels.start - 1)
        has_new_row = before.table != (step.gap, top)
        forms_factors = has_new_row or up > _MOST_KEPT_FACTORS
        cost = arithmetic.prices.of(
            entries=cells * down + (cells + (4 if forms_factors else 2)) * up + 8 * widest,
            calls=60 + (top - levels.start) * 3 + len(levels) * (13 if has_new_row else 5),
            stored=8 * widest + up,
            stored_indices=widest * (16 + 8 * cells),
            terms=before.exponents.terms * (1 + top / 4),
        )
        if has_new_row:
            cost += self.dual.likely_row_cost(arithmetic, top, step.gap, cap, row_bits)
            cost += self.prior.cost(arithmetic, top)
        sides = dict.fromkeys(self._cells, Side(0, levels[-1]))
        after = Bounds(sides, levels[-1], size, before.exponents, TableSize(step.gap, top))
        return self._spread(after, step, range(top + 1)), cost

    def _box_size(self, bounds: Bounds) -> float:
        return magnitude(math.prod(width + 1 for width in sorted(bounds.widths)[:-1]))


def band_of(bounds: Array, bits: int) -> range:
    """The levels from the first to the last whose bound is not negligible."""
    (levels,) = np.nonzero(~(bounds.log2() < -bits - 4))
    return range(int(levels[0]), int(levels[-1]) + 1)


@shelved
def _simplex(arithmetic: Arithmetic, dimension: int, top: int) -> Simplex:
    return Simplex(dimension, top)


def simplex_to(arithmetic: Arithmetic, dimension: int, top: int) -> Simplex:
    """One that is higher by at most an eighth, so that a growing series builds few."""
    step = 1 << max(0, top.bit_length() - 4)
    return _simplex(arithmetic, dimension, top + -top % step)
