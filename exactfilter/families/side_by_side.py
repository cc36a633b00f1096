"""Many series of a few atoms, filtered side by side.

Each is the prior times a polynomial, and all the polynomials are kept on one level, as in `one_level`. Prediction is
then a matrix, whose row m is the polynomial that x^m becomes. Since x^m is the sum of the x^(m + e_j), the matrix from
a lower level follows by adding neighbouring rows. A sample only shifts the rows that a series reads.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Array, Integers, Links, Vectors
from exactfilter.arithmetic.base import Arithmetic, remembered, shelved
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Label
from exactfilter.duals.dual import Dual
from exactfilter.families.certificate import cut_bits, widening
from exactfilter.families.one_level import OneLevel, Simplex, simplex_to
from exactfilter.lattices.box import column_product
from exactfilter.mixture import Mixture
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, check_deadline, magnitude

_MOST_CELLS = 6
_LEAST_FULLNESS = 0.02  # below this, the series have too few times in common


class _Matrix(NamedTuple):
    """A polynomial on `level` for each point of a higher one."""

    rows: Vectors
    level: int
    nbytes: int


@dataclasses.dataclass(frozen=True)
class SideBySide:
    """`counts[series, time, cell]`, for the atoms of `prior`, which have all its mass. No gap is zero."""

    prior: Dirichlet
    dual: Dual
    gaps: tuple[sympy.Expr, ...]
    counts: Integers

    @classmethod
    def of(
        cls,
        prior: Prior,
        dual: Dual,
        gaps: tuple[sympy.Expr, ...],
        panel: Panel,
        times: Sequence[sympy.Expr],
        labels: Sequence[Label],
    ) -> SideBySide | None:
        """The panel with a cell for its own labels, for `labels` and for the rest; None if this route does not apply.

        A series that lacks one of the `times` has an empty sample there, which changes nothing at stationarity.
        """
        cells = tuple(dict.fromkeys([*panel.labels, *labels]))
        dirichlet = prior.dirichlet
        if not dirichlet or not 0 < len(cells) <= _MOST_CELLS or not dirichlet.base.atoms.keys() >= set(cells):
            return None
        is_sparse = panel.fullness * len(panel.times) < _LEAST_FULLNESS * len(times)
        if is_sparse or dirichlet.base.degenerate or dual.frozen or any(sign(gap) != 1 for gap in gaps):
            return None
        pooled = dirichlet.with_base(dirichlet.base.pooled(cells))
        return cls(pooled, dual, gaps, panel.counts(times, list(pooled.base.atoms)))

    def take(self, positions: Integers) -> SideBySide:
        """Some of the series."""
        return dataclasses.replace(self, counts=self.counts[positions])

    def until(self, time: int) -> SideBySide:
        """The series up to one of the times."""
        return dataclasses.replace(self, gaps=self.gaps[:time], counts=self.counts[:, : time + 1])

    def seeing(self, time: int, cell: int, count: int) -> SideBySide:
        """With more observations of one cell at one time."""
        counts = self.counts.copy()
        counts[:, time, cell] += count
        return dataclasses.replace(self, counts=counts)

    def likelihoods(self, arithmetic: Arithmetic) -> Array:
        """In balls, the probability of each series."""
        family = _family(arithmetic, self.prior, self.dual)
        series = np.arange(len(self.counts))
        level, coefficients = 0, arithmetic.full(len(series), arithmetic.one)
        for time, gap in enumerate(self.gaps):
            level, coefficients, order = family.step(level, coefficients, self.counts[series, time], gap)
            series = series[order]
        return family.totals(level, coefficients, self.counts[series, -1])[np.argsort(series)]

    def orderings(self, arithmetic: Arithmetic) -> Array:
        """For each series, the product of its multinomial coefficients."""
        sizes = self.counts.sum(axis=2)
        factorials = arithmetic.factorials(int(sizes.max()))

        def product_of_factorials(rows: Integers) -> Array:
            return column_product(arithmetic, [factorials] * rows.shape[1], list(rows.T), len(rows))

        return product_of_factorials(sizes) / product_of_factorials(self.counts.reshape(len(sizes), -1))

    def cost(self, arithmetic: Arithmetic) -> Cost:
        """The cost of `likelihoods`."""
        return _family(arithmetic, self.prior, self.dual).cost_of_all(self.counts.sum(axis=2), self.gaps)


class _Polynomials(OneLevel):
    """The coefficients of all the series lie in one array, series after series."""

    def step(self, level: int, coefficients: Array, samples: Integers, gap: sympy.Expr) -> tuple[int, Array, Integers]:
        """Observe a sample in each series, and wait. Gives the new level, the coefficients, and their series."""
        sizes = samples.sum(axis=1)
        top = level + _roomy(int(sizes.max()))
        rows, new_level, _ = self._matrix(self.arithmetic, top, gap)
        simplex = self._simplex(top)
        box, width = simplex.box, simplex.box.size(level)
        parts, order = [], []
        for source in range(top, level + int(sizes.min()) - 1, -1):
            check_deadline()
            if source < top:
                rows = rows.gathered(Links(simplex.above[:, : box.size(source)]))
            if len(members := np.flatnonzero(sizes == source - level)):
                points = box.columns[:, :width, None] + samples[members, :-1].T[:, None, :]
                sources = box.index(points.reshape(len(points), -1)).reshape(width, -1)
                links = Links(sources, coefficients, members * width + np.arange(width)[:, None])
                parts.append(rows.gathered(links).flattened(box.size(new_level)))
                order.append(members)
        return new_level, self.arithmetic.concatenate(parts), np.concatenate(order)

    def totals(self, level: int, coefficients: Array, samples: Integers) -> Array:
        """The likelihood of each series with one last sample."""
        points = self._simplex(level).level(level)
        columns = (samples.T[:, :, None] + points[:, None, :]).reshape(len(points), -1)
        weights = self.weights(Mixture(self._cells, columns, coefficients))
        return weights.values.sums(np.arange(len(samples)) * points.shape[1])

    def _simplex(self, level: int) -> Simplex:
        return simplex_to(self.arithmetic, len(self._cells) - 1, level)

    @shelved
    def _matrix(self, arithmetic: Arithmetic, top: int, gap: sympy.Expr) -> _Matrix:
        """The two sweeps of `OneLevel.predict`, transposed, so that they carry a polynomial at each point."""
        levels, _, lost = self._band(arithmetic, top, gap)
        cap = levels[-1]
        simplex = self._simplex(top)
        size = simplex.box.size
        width = size(cap)

        # Down the band: each x^n as a polynomial on the highest level.
        raised = [arithmetic.integers(np.eye(width, dtype=np.int64).ravel())]
        for level in reversed(levels[:-1]):
            raised.append(raised[-1].gathered(_slot_by_slot(simplex.above[:, : size(level)], width)))

        # Up: a plain sum over the neighbours counts the ways from m down to n.
        sums = arithmetic.full(size(levels.start) * width, arithmetic.zero)
        for level, factors in zip(levels, self._factors(simplex, self._cells, top, gap), strict=True):
            check_deadline()
            if level > levels.start:
                sums = sums.gathered(_slot_by_slot(simplex.below[:, : size(level)], width))
            sums += raised.pop() * factors.formed()[np.arange(size(level)).repeat(width)]
        rows = arithmetic.vectors(sums[start : start + width] for start in range(0, len(sums), width))
        for level in range(cap + 1, top + 1):
            check_deadline()
            rows = rows.gathered(Links(simplex.below[:, : size(level)]))

        # What the band leaves out is at most a multiple of the prior, whose polynomial is the constant 1.
        points = simplex.level(top)
        own = np.arange(size(top))[None]
        scaling = Links(own, self._scales(self._cells, points, top), own)
        bounds = self.weights(Mixture(self._cells, points, arithmetic.full(size(top), lost * widening())))
        rows = rows.descend(scaling, bounds.values, self._constant(arithmetic, simplex, cap))
        return _Matrix(rows, cap, round(size(top) * width * arithmetic.prices.value_bytes))

    def cost_of_all(self, sizes: Integers, gaps: tuple[sympy.Expr, ...]) -> Cost:
        """Of all the steps, for these sizes of each series' samples."""
        arithmetic, cells, count = self.arithmetic, len(self._cells), len(sizes)

        def points(level: int, dimension: int = cells - 1) -> float:
            return magnitude(math.comb(level + dimension, dimension))

        level, cost, known = 0, Cost(), set()
        for gap, least, most in zip(gaps, sizes.min(axis=0).tolist(), sizes.max(axis=0).tolist(), strict=False):
            top = level + _roomy(most)
            cap, bits = self._cap_and_bits(top, gap, cut_bits(arithmetic))
            width = points(cap)
            below_cap, below_top = points(cap, cells), points(top, cells)
            tail = self.dual.tail
            lowest = min(cap, tail.likely(top, estimate(gap), cut_bits(arithmetic)).start) if tail else 0
            in_band = below_cap - points(lowest - 1, cells)
            vectors = count * points(level) + cells * (below_top - points(level + least, cells))
            cost += arithmetic.prices.of(
                vectors=vectors,
                slots=vectors * width,
                entries=3 * count * width,
                indices=6 * count * points(level),
                calls=30 * (top - level - least + 1),
                stored=width * (3 * count + 3 * points(top) + in_band),
                stored_indices=4 * cells * width * (count + width),
            )
            if (top, gap) not in known:
                known.add((top, gap))
                vectors = cells * (below_top - below_cap)
                entries = (2 * cells + 3) * in_band * width
                cost += arithmetic.prices.of(vectors=vectors, slots=vectors * width, entries=entries, indices=entries)
                cost += self.dual.likely_row_cost(arithmetic, top, gap, cap, bits)
                cost += arithmetic.prices.of(calls=40 * top)
            level = cap
        entries = count * points(level)
        return cost + arithmetic.prices.of(entries=(2 * cells + 3) * entries, indices=6 * entries, stored=4 * entries)


@remembered
def _family(arithmetic: Arithmetic, prior: Dirichlet, dual: Dual) -> _Polynomials:
    return _Polynomials(arithmetic, prior, dual)


def _roomy(size: int) -> int:
    """A little more than a sample's size, so that the steps of a panel share their matrices."""
    return size + 2 + -(size + 2) % 4


def _slot_by_slot(sources: Integers, width: int) -> Links:
    """Links between vectors, for an array that holds them end to end."""
    return Links((sources[:, :, None].astype(np.int64) * width + np.arange(width)).reshape(len(sources), -1))
