"""How many lines of descent of the whole population cross a gap, given how many of a sample do."""

import bisect
import cmath
import functools
import math

import numpy as np
import sympy
from flint import acb, arb

from exactfilter.arithmetic.arrays import Doubles, Integers
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.precision import at_precision
from exactfilter.duals.kingman import Kingman
from exactfilter.duals.tail import INFINITY
from exactfilter.errors import TooLargeError
from exactfilter.resources import check_deadline
from exactfilter.sampling.randomness import pick_given
from exactfilter.sampling.values import logs_of

_NEGLIGIBLE = 45  # the logarithm of a ratio that doubles cannot see
_MOST_LINEAGES = 2e8
_MANY_WAITS = 100  # a sum of so many comparable exponential waits is smooth enough for `_inverted`
_PERIOD, _NODES = 32, 100  # in standard deviations of that sum; and the frequencies that are used


class Lineages:
    """The law q_d of Kingman's dual after `gap`, started from infinity. Block j holds the d from j^2 to (j + 1)^2."""

    def __init__(self, dual: Kingman, gap: sympy.Expr) -> None:
        self._dual, self._gap, self._calculator = dual, gap, Calculator([*dual.inputs(), gap], 15)
        self._theta, self._time = estimate(dual.theta), estimate(dual.speed * gap)
        self.block = functools.cache(self._block)
        typical = self._theta / math.expm1(min(self._theta * self._time / 2, 500))
        if typical > _MOST_LINEAGES:
            raise TooLargeError(
                f"between two times of this path the speed times the gap is {self._time:.2g}, which {typical:.2g} "
                "lines of descent cross; use times that are further apart"
            )
        self._typical = round(typical)

    def draw(self, rng: np.random.Generator, sizes: Integers, survivors: Integers) -> Integers:
        """For each draw, the d of a sample of this size whose dual has so many survivors."""
        pairs = np.column_stack([sizes, survivors])
        totals, logs = self._band(np.unique(pairs, axis=0))
        return totals[pick_given(rng, pairs, lambda some: logs + self._chances(totals, some), len(totals))]

    def _band(self, pairs: Integers) -> tuple[Integers, Doubles]:
        """The d that matter for any of the pairs, and log q_d. The weights are unimodal, so both ends show that."""
        fewest = int(pairs[:, 1].min())
        first = last = math.isqrt(max(self._typical, int(pairs[:, 1].max())))
        while True:
            check_deadline()
            totals = np.arange(first**2, (last + 1) ** 2)
            logs = np.concatenate([self.block(index) for index in range(first, last + 1)])
            weights = logs + self._chances(totals, pairs)
            least = weights.max(axis=1) - _NEGLIGIBLE
            at_low = first**2 > fewest and (weights[:, 0] > least).any()
            at_high = (weights[:, -1] > least).any()
            if not (at_low or at_high):
                return totals, logs
            step = 1 + (last - first) // 2
            if at_low:
                first = max(0, first - step)
            if at_high:
                last += step

    def _chances(self, totals: Integers, pairs: Integers) -> Doubles:
        """For each pair (m, n) and each d, the logarithm of d! / ((d - n)! (theta + d)_m), less a constant."""
        sizes, survivors, earlier = pairs[:, :1], pairs[:, 1:], totals[:-1]
        # From d to d + 1. Ratios are summed from the top down, since the chance is zero below n.
        falling = np.log(earlier + 1) - np.log(np.maximum(earlier + 1 - survivors, 1))
        steps = falling - np.log1p(sizes / (self._theta + earlier))
        chances = np.pad(-steps[:, ::-1].cumsum(axis=1)[:, ::-1], [(0, 0), (0, 1)])
        return np.where(totals < survivors, -np.inf, chances)

    def _block(self, index: int) -> Doubles:
        """log q_d. Over a short gap its series cancels to thousands of digits, and the transform takes over."""
        totals, middle = range(index**2, (index + 1) ** 2), index**2 + index
        if index == 0 and self._dual.theta == 0:  # without mutation the last lineage stays
            return np.array([-np.inf])
        shift, spread = self._saddle(middle)
        if abs(middle + self._theta / 2 - self._root(shift)) > max(_MANY_WAITS, middle / 4):
            return at_precision(160, lambda: self._inverted(totals, shift, spread))
        row = self._calculator.balls(lambda a: self._dual.row(a, INFINITY, self._gap, totals), 53)
        return logs_of(row)

    def _root(self, shift: float) -> complex:
        """The r for which the rate at k plus `shift` is (k + h - r) (k + h + r) / 2, with h = (theta - 1) / 2."""
        return cmath.sqrt((self._theta - 1) ** 2 / 4 - 2 * shift)

    def _saddle(self, total: int) -> tuple[float, float]:
        """The shift of all rates that makes the gap the mean time to fall below `total`, and that time's spread."""
        edge = max(total + self._theta / 2 - 1, 1)  # sums over k >= total are near integrals over k + h > edge
        lowest = ((self._theta - 1) ** 2 / 4 - edge**2) / 2

        def mean(excess: float) -> float:
            root = cmath.sqrt(edge**2 - 2 * excess) or 1e-9
            return (2 / root * cmath.atanh(root / edge)).real

        def excess_at(index: int) -> float:
            return edge**2 * math.exp(index / 2**30 - 25)

        excess = excess_at(bisect.bisect(range(2**37), False, key=lambda index: mean(excess_at(index)) < self._time))
        variance = (mean(0.99 * excess) - mean(1.01 * excess)) / (0.02 * excess)
        return lowest + excess, math.sqrt(variance)

    def _inverted(self, totals: range, shift: float, spread: float) -> Doubles:
        """The Laplace transform of q_d is 1 / (rate(d) + s) times the product over k > d of rate(k) / (rate(k) + s).

        That is a ratio of gamma functions. It is inverted by the trapezoid rule, on a line through the saddle point.
        """
        step, theta, time = 2 * math.pi / (_PERIOD * spread), arb(self._theta), arb(self._time)
        centre = totals.stop + (theta - 1) / 2

        def above(s: acb) -> acb:
            root = ((theta - 1) ** 2 / 4 - 2 * s).sqrt()
            return s * time + (centre + root).lgamma() + (centre - root).lgamma()

        heights = [above(acb(shift, arb(step) * node)) for node in range(_NODES)]
        scale = ball(heights[0].real) - arb(totals.stop).lgamma() - (totals.stop + theta - 1).lgamma()
        terms = np.array([complex((height - heights[0].real).exp()) for height in heights])
        terms[0] /= 2
        falling = np.array(totals[::-1], float)
        rates = falling * (falling + self._theta - 1) / 2
        turns = 1 / (1 + 1j * step * np.arange(_NODES) / (rates + shift)[:, None])
        sums = (turns.cumprod(axis=0) @ terms).real
        products = np.pad(np.log(rates[:-1] / (rates[:-1] + shift)).cumsum(), (1, 0))
        logs: Doubles = float(scale) + products + np.log(sums * step / math.pi / (rates + shift))
        return logs[::-1]
