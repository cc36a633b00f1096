"""The dual of the two-parameter diffusion."""

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Kind, Ranges, each
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.duals import formulas
from exactfilter.duals.kingman import Kingman, remainder
from exactfilter.duals.tail import KingmanTail
from exactfilter.priors.prior import Prior


class StoppedKingman(Kingman):
    """Kingman's rates, but the last individual stays, since alone it has no ties to show. So theta may be above -1.

    >>> StoppedKingman("theta").transition([2], [1], "t")
    1 - exp(-t*(theta + 1))
    """

    reaches_every_total = False

    def __init__(self, theta: Parameter, speed: Parameter = 1) -> None:
        self.theta, self.speed = parameters.parameter(theta, "theta"), parameters.nonnegative(speed, "the speed")
        parameters.positive(self.theta + 1, "theta + 1")
        self.tail = KingmanTail(self.theta, self.speed)

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        """Here theta may be negative."""
        return each(Kind.NONNEGATIVE, self.speed, *times) | each(Kind.POSITIVE, self.theta + 1)

    def sensitivity(self, extent: Extent) -> Sensitivity:
        """Kingman's, with theta + 1 for theta: every rate is the speed times a positive linear function of it."""
        return Sensitivity(frozenset([self.theta + 1, self.speed]), super().sensitivity(extent).count)

    def rate_at(self, total: int | sympy.Expr) -> sympy.Expr:
        return sympy.S.Zero if total == 1 else super().rate_at(total)

    def leaving_formula(self, total: sympy.Expr) -> None:
        """None, since the total 1 is an exception."""

    def total_formula(self, passage: formulas.Passage) -> sympy.Expr:
        return formulas.stopped_kingman(passage, self.theta, self.rate_at)

    def is_known_to_suit(self, prior: Prior) -> bool:
        return self.frozen

    def scaled_rates(self, arithmetic: Arithmetic, top: int) -> Array:
        return super().scaled_rates(arithmetic, top) * arithmetic.integers((np.arange(top + 1) > 1).astype(int))

    def draw_total(self, rng: np.random.Generator, total: int, gap: float) -> int:
        totals = np.arange(total, 1, -1)
        rates = estimate(self.speed) / 2 * totals * (totals - 2 + estimate(self.theta + 1))
        return total - int((rng.exponential(size=len(totals)) / rates).cumsum().searchsorted(gap))

    def series(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, ends: range) -> list[Value]:
        """From the total 2 up it is Kingman's. The ends begin at 1 or above."""
        others = range(max(ends.start, 2), ends.stop)
        stopped = [self._stopped(arithmetic, start, gap)] if 1 in ends else []
        return stopped + (super().series(arithmetic, start, gap, others) if others else [])

    def _stopped(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr) -> Value:
        """The flow out of 2, integrated: 1 - the sum of T(2, k) rate(2) / rate(k). Its terms fall where T's do."""
        last = self._last_term(arithmetic.balls, start, gap, 2) if arithmetic.balls else start
        terms, rates = self._terms(arithmetic, start, gap, 2, last), self.scaled_rates(arithmetic, last)
        if last < start:
            terms[-1] *= remainder()
        return 1 - (arithmetic.array(terms) / rates[2:]).total() * rates[2]
