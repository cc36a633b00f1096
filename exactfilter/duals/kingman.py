"""The dual of Fleming-Viot (Example 2): the lines of descent of Kingman's coalescent with mutation."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import sympy
from flint import arb

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic, Value, Values, array
from exactfilter.arithmetic.estimates import estimate, log_rising
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.duals.death import DeathProcess
from exactfilter.resources import Cost, check_deadline, magnitude, track

INFINITY: Any = math.inf  # as a starting total, in balls


class Kingman(DeathProcess):
    """Leaves total n at rate `speed * n * (n + theta - 1) / 2`.

    >>> Kingman("theta").transition([2], [1], "t")
    -2*(theta + 1)*exp(-t*(theta + 1))/(theta + 2) + 2*(theta + 1)*exp(-t*theta/2)/(theta + 2)
    """

    _arguments = ("theta", "speed")
    _variable = None

    def __init__(self, theta: Parameter, speed: Parameter = 1) -> None:
        self.theta, self.speed = parameters.positive(theta, "theta"), parameters.nonnegative(speed, "the speed")

    def rate_at(self, total: int | sympy.Expr) -> sympy.Expr:
        return self.speed * total * (total - 1 + self.theta) / 2

    def inputs(self) -> Iterator[sympy.Expr]:
        return iter((self.theta, self.speed))

    def inputs_up_to(self, top: int) -> list[sympy.Expr]:
        return list(self.inputs())

    @property
    def frozen(self) -> bool:
        return bool(self.speed == 0)

    def rates(self, arithmetic: Arithmetic, top: int) -> Values:
        """Twice the rates at speed 1. Only their ratios matter to a table, and short numbers multiply faster."""
        theta = arithmetic.number(self.theta)
        return array((theta + (total - 1)) * total for total in range(top + 1))

    def _series(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Values:
        """p(N, l) is the sum over k >= l of T(l, k), and T(l + 1, k) = -T(l, k) (rate k - rate l) / rate (l + 1)."""
        last = self._last_term(arithmetic, start, gap, ends[-1])
        terms = self._terms(arithmetic, start, gap, ends.start, last)
        if last < start:
            terms[-1] *= arb(0.5, 0.5)  # the remainder of an alternating series lies between 0 and its first term
        rates, scale, row = self.rates(arithmetic, last), arithmetic.one, [arithmetic.total(terms)]
        for end in track(ends[1:], "Summing the series"):
            terms = terms[1:] * (rates[end:] - rates[end - 1])
            scale = -scale / rates[end]
            row.append(arithmetic.total(terms) * scale)
        return array(row)

    def _terms(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, end: int, last: int) -> Values:
        """T(end, k) for k from `end` to `last`."""
        theta, time = arithmetic.number(self.theta), self._time(arithmetic, gap)
        terms, step = [self.ceiling(arithmetic, start, gap, end)], arithmetic.exp(-time)
        decay = arithmetic.exp(-time * (theta + 2 * end) / 2)
        for k in range(end, last):
            check_deadline()
            # At k = 0 the two factors theta - 1 cancel; written out they would make a false pole.
            shape = (theta + (end + k - 1)) / (theta + (2 * k - 1)) if k else arithmetic.one
            ratio = shape * (theta + (2 * k + 1)) * _finite_start(theta, start, k) / (end - k - 1)
            terms.append(terms[-1] * decay * ratio)
            decay = decay * step
        return array(terms)

    def _decreasing(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, end: int, k: int) -> bool:
        """Whether |T(l, j)| is proven to fall for all j >= k and l <= end. Each factor here falls with k."""
        theta, time = arithmetic.number(self.theta), self._time(arithmetic, gap)
        growth = ((theta + end + k - 1) / (k + 1 - end)).max(arithmetic.one) * (theta + 2 * k + 1) / (theta + 2 * k - 1)
        return bool(growth * _finite_start(theta, start, k) * (-time * (theta + 2 * k) / 2).exp() < 1)

    def _last_term(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, end: int) -> int:
        """Where the terms have sunk below the rounding error of the largest, and keep falling."""
        if arithmetic.precision is None:
            return start
        theta, time = estimate(self.theta), estimate(self.speed * gap)
        size = largest = 0.0
        for k in itertools.takewhile(lambda k: k < start, itertools.count(max(end, 1))):
            ratio = (theta + (end + k - 1)) / (k + 1 - end) * _finite_start(theta, start, k)
            size += math.log(ratio * (1 + 2 / (theta + (2 * k - 1)))) - time * (k + theta / 2)
            largest = max(largest, size)
            if size < largest - 0.7 * arithmetic.precision - 6 and self._decreasing(arithmetic, start, gap, end, k + 1):
                return k + 1
        return start

    def _time(self, arithmetic: Arithmetic, gap: sympy.Expr) -> Value:
        return arithmetic.number(self.speed) * arithmetic.number(gap)

    def ceiling(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, end: int) -> Value:
        """T(end, end). By Chernoff's inequality it bounds the probability of `end` or more survivors."""
        theta = arithmetic.number(self.theta)
        ratios = ((theta + (end + j)) * _finite_start(theta, start, j) / (j + 1) for j in range(end))
        decay = arithmetic.exp(-self._time(arithmetic, gap) * (theta + (end - 1)) * end / 2)
        return math.prod(ratios, start=arithmetic.one) * decay

    def ceilings(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, lowest: int) -> Values:
        """`ceiling` for each end from `lowest` >= 1 to `start`."""
        theta, time = arithmetic.number(self.theta), self._time(arithmetic, gap)
        ratios = (
            (theta + 2 * k) * (theta + (2 * k + 1)) * (start - k) * (-time * (theta / 2 + k)).exp()
            / ((theta + k) * (theta + (start + k)) * (k + 1))
            for k in range(lowest, start)
        )  # fmt: skip
        ceilings: Values = arithmetic.products(ratios) * self.ceiling(arithmetic, start, gap, lowest)
        return ceilings

    def log_ceiling(self, start: int, gap: sympy.Expr, end: int) -> float:
        """An estimate of the logarithm of `ceiling`, for planning."""
        theta, time = self._estimates(gap)
        finite = log_rising(start - end + 1, end) - log_rising(theta + start, end) if start < INFINITY else 0
        return finite + log_rising(theta + end, end) - math.lgamma(end + 1) - time * end * (end - 1 + theta) / 2

    def _estimates(self, gap: sympy.Expr) -> tuple[float, float]:
        return estimate(self.theta), estimate(self.speed) * estimate(gap)

    def row_cost(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> Cost:
        terms, width = start - ends.start + 1, ends.stop - ends.start
        if arithmetic.precision:
            time = self._estimates(gap)[1]
            terms = min(terms, width + round(1.2 * math.sqrt(arithmetic.precision / time) + 2 / time))
        return arithmetic.cost(
            magnitude(ends.start * 8 + terms * (20 + width)), magnitude(terms), 1 + magnitude(terms) / 100
        )


def _finite_start(theta: Value, start: int, k: int) -> Value:
    """The factor by which a finite start shrinks term k + 1 against term k."""
    return (start - k) / (theta + (start + k)) if start < INFINITY else 1
