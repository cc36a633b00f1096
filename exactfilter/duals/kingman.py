"""The dual of Fleming-Viot (Example 2): the lines of descent of Kingman's coalescent with mutation."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic import parameters, prices
from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.balls import Balls, ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Ranges
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.duals import formulas, uniformization
from exactfilter.duals.death import DeathProcess
from exactfilter.duals.tail import INFINITY, KingmanTail
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, magnitude, track


class Kingman(DeathProcess):
    """Leaves total n at rate `speed * n * (n + theta - 1) / 2`.

    >>> Kingman("theta").transition([2], [1], "t")
    -2*(theta + 1)*exp(-t*(theta + 1))/(theta + 2) + 2*(theta + 1)*exp(-t*theta/2)/(theta + 2)
    """

    _variable = None
    tail: KingmanTail

    def __init__(self, theta: Parameter, speed: Parameter = 1) -> None:
        self.theta, self.speed = parameters.nonnegative(theta, "theta"), parameters.nonnegative(speed, "the speed")
        self.tail = KingmanTail(self.theta, self.speed)
        self.reaches_every_total = bool(self.theta != 0)  # without mutation the last lineage stays
        self.clock = self.theta if self.theta != 0 else None

    def rate_at(self, total: int | sympy.Expr) -> sympy.Expr:
        return self.speed * total * (total - 1 + self.theta) / 2

    def leaving_rate(self, total: int) -> sympy.Expr:
        return self.rate_at(total)

    def total_formula(self, passage: formulas.Passage) -> sympy.Expr:
        return formulas.kingman(passage, self.theta, self.rate_at)

    def ranges_up_to(self, top: int) -> Ranges:
        return frozenset()

    def inputs(self) -> Iterator[sympy.Expr]:
        return iter((self.theta, self.speed))

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        return list(self.inputs())

    @property
    def frozen(self) -> bool:
        return bool(self.speed == 0)

    def is_known_to_suit(self, prior: Prior) -> bool:
        return self.frozen or bool(prior.dirichlet and prior.dirichlet.theta == self.theta)

    def paces(self) -> list[sympy.Expr]:
        return [self.speed]

    def sensitivity(self, extent: Extent) -> Sensitivity:
        exponent = self.rate_at(extent.size) * (extent.last - extent.first)
        return Sensitivity(frozenset([self.theta, self.speed]), 2 * (extent.size + 2 * exponent))

    def scaled_rates(self, arithmetic: Arithmetic, top: int) -> Array:
        """Twice the rates at speed 1: short numbers multiply faster."""
        totals = arithmetic.integers(np.arange(top + 1))
        return (totals + (arithmetic.number(self.theta) - 1)) * totals

    def draw_total(self, rng: np.random.Generator, total: int, gap: float) -> int:
        totals = np.arange(total, 0, -1)
        rates = estimate(self.speed) / 2 * totals * (totals - 1 + estimate(self.theta))
        return total - int((rng.exponential(size=total) / rates).cumsum().searchsorted(gap))

    def row(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Array:
        if not self.reaches_every_total:  # the last individual stays
            if start < 2 or ends.stop < 2:
                return arithmetic.integers((np.array(ends) == start).astype(int))
            if not ends.start:
                never = arithmetic.array([arithmetic.zero])
                return arithmetic.concatenate([never, self.row(arithmetic, start, gap, ends[1:])])
        by_series = self.series_cost(arithmetic, start, gap, ends)
        if arithmetic.balls and self.row_cost(arithmetic, start, gap, ends).seconds < by_series.seconds:
            rates, time = self.scaled_rates(arithmetic, start)[ends.start :], self._time(arithmetic, gap) / 2
            return uniformization.row(arithmetic, rates, time, arithmetic.balls.precision, relative=True)[: len(ends)]
        return super().row(arithmetic, start, gap, ends)

    def row_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost:
        costs = [self.series_cost(arithmetic, start, gap, ends)]
        if arithmetic.balls and 0 < start < INFINITY:
            size, bits = start + 1 - ends.start, arithmetic.balls.precision
            costs.append(uniformization.cost(arithmetic, size, self._rings(start, gap), bits, relative=True))
        return min(costs, key=lambda cost: cost.seconds)

    def likely_row(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, cap: int, bits: int) -> Array:
        ends = range(cap + 1)
        by_row = self.row_cost(arithmetic, start, gap, ends)
        if start > 1 and self.likely_row_cost(arithmetic, start, gap, cap, bits).seconds < by_row.seconds:
            rates, time = self.scaled_rates(arithmetic, start), self._time(arithmetic, gap) / 2
            return uniformization.row(arithmetic, rates, time, bits, relative=False)
        bounded = [self.tail.bounds(arithmetic, start, gap, cap + 1) * arb(0, 1)] if cap < start else []
        return arithmetic.concatenate([self.row(arithmetic, start, gap, ends), *bounded])

    def likely_row_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, cap: int, bits: int) -> Cost:
        costs = [self.row_cost(arithmetic, start, gap, range(cap + 1))]
        if arithmetic.balls and start:
            costs.append(uniformization.cost(arithmetic, start + 1, self._rings(start, gap), bits, relative=False))
        return min(costs, key=lambda cost: cost.seconds)

    def _time(self, arithmetic: Arithmetic, gap: sympy.Expr) -> Value:
        return arithmetic.number(self.speed) * arithmetic.number(gap)

    def _rings(self, start: int, gap: sympy.Expr) -> float:
        return estimate(self.speed) * estimate(gap) * start * (start - 1 + estimate(self.theta)) / 2

    def series(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> list[Value]:
        """p(N, l) is the sum over k >= l of T(l, k), and T(l + 1, k) = -T(l, k) (rate k - rate l) / rate (l + 1)."""
        last = self._last_term(arithmetic.balls, start, gap, ends[-1]) if arithmetic.balls else start
        first_terms = self._terms(arithmetic, start, gap, ends.start, last)
        if last < start:
            first_terms[-1] *= remainder()
        return self._sums(arithmetic, arithmetic.array(first_terms), ends)

    def spectral_row(self, arithmetic: Arithmetic, start: int, ends: range, eigenvalues: list[Value]) -> list[Value]:
        """`series` with other values in place of the exponentials, for the totals from the first end to `start`."""
        coefficients = arithmetic.array(self._terms(arithmetic, start, sympy.S.Zero, ends.start, start))
        return self._sums(arithmetic, coefficients * arithmetic.array(eigenvalues), ends)

    def partial_series(self, arithmetic: Arithmetic, gap: sympy.Expr, last: int) -> list[Value]:
        """The sums of T(l, k) over k <= `last` alone, from infinity, for each l up to it."""
        terms = arithmetic.array(self._terms(arithmetic, INFINITY, gap, 0, last))
        return self._sums(arithmetic, terms, range(last + 1))

    def _sums(self, arithmetic: Arithmetic, terms: Array, ends: range) -> list[Value]:
        """The sum for each of the `ends`, from the terms for the first."""
        row, scale = [terms.total()], arithmetic.one
        if len(ends) > 1:
            rates = self.scaled_rates(arithmetic, ends.start + len(terms) - 1)
            for end in track(ends[1:], "Summing the series"):
                terms = terms[1:] * (rates[end:] - rates[end - 1])
                scale = -scale / rates[end]
                row.append(terms.total() * scale)
        return row

    def series_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost:
        terms, width = magnitude(start - ends.start + 1), magnitude(ends.stop - ends.start)
        if not arithmetic.balls:
            return arithmetic.cost(ends.start * 8 + terms * (20 + width), terms, 1 + terms / 100)
        time, bits = estimate(self.speed) * estimate(gap), arithmetic.balls.precision
        terms = min(terms, width + 1.2 * math.sqrt(bits / time) + 2 / time)
        lost = min(terms, 2 / time) * (2 + max(0, -math.log2(time * max(start, 1))))  # bits, to cancellation
        operations = terms * 40 + 3 * width * (terms - width / 2) + min(ends.start, lost + bits)
        return prices.of_arb(min(bits + round(lost), 1 << 30)).of(scalars=operations, calls=8 * width, stored=2 * terms)

    def _terms(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, end: int, last: int) -> list[Value]:
        """T(end, k) for k from `end` to `last`."""
        theta, time = arithmetic.number(self.theta), self._time(arithmetic, gap)
        terms, step = [self.tail.first_term(arithmetic, start, gap, end)], arithmetic.exp(-time)
        decay = arithmetic.exp(-time * (theta + 2 * end) / 2)
        for k in track(range(end, last), "Summing the series"):
            # At k = 0 the two factors theta - 1 cancel; written out they would make a false pole.
            shape = (theta + (end + k - 1)) / (theta + (2 * k - 1)) if k else arithmetic.one
            ratio = shape * (theta + (2 * k + 1)) / (end - k - 1)
            finite = arithmetic.one if start == INFINITY else (start - k) / (theta + (start + k))
            terms.append(terms[-1] * decay * ratio * finite)
            decay = decay * step
        return terms

    def _last_term(self, balls: Balls, start: int, gap: sympy.Expr, end: int) -> int:
        """Where the terms have sunk below the rounding error of the largest, and keep falling."""
        theta, time = estimate(self.theta), estimate(self.speed) * estimate(gap)
        size = largest = 0.0
        for k in itertools.takewhile(lambda k: k < start, itertools.count(max(end, 1))):
            ratio = (theta + (end + k - 1)) / (k + 1 - end) * (start - k) / (theta + (start + k))
            size += math.log(ratio * (1 + 2 / (theta + (2 * k - 1)))) - time * (k + theta / 2)
            largest = max(largest, size)
            if size < largest - 0.7 * balls.precision - 6 and self._decreasing(balls, start, gap, end, k + 1):
                return k + 1
        return start

    def _decreasing(self, balls: Balls, start: int, gap: sympy.Expr, end: int, k: int) -> bool:
        """Whether |T(l, j)| is proven to fall for all j >= k and l <= end. Each factor here falls with k."""
        theta, time = balls.number(self.theta), ball(self._time(balls, gap))
        growth = ((theta + end + k - 1) / (k + 1 - end)).max(balls.one) * (theta + 2 * k + 1) / (theta + 2 * k - 1)
        finite = 1 if start == INFINITY else (start - k) / (theta + (start + k))
        return bool(growth * finite * (-time * (theta + 2 * k) / 2).exp() < 1)


def remainder() -> arb:
    """What is left of an alternating series whose terms fall lies between 0 and 1 times its first term."""
    return arb(0.5, 0.5)
