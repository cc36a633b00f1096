"""How many of Kingman's lineages can survive a gap."""

import dataclasses
import functools
import math

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.estimates import estimate, log_rising

INFINITY = 10**30  # stands for an infinite starting total, in balls


@dataclasses.dataclass(frozen=True)
class KingmanTail:
    """Chernoff's inequality bounds the probability of l or more survivors by the first term of the series for l:

    T(l, l) = exp(-rate(l) t) (theta + l)_l / l! * (N - l + 1)_l / (theta + N)_l
    """

    theta: sympy.Expr
    speed: sympy.Expr

    def first_term(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, end: int) -> Value:
        """T(end, end)."""
        theta, time = arithmetic.number(self.theta), arithmetic.number(self.speed) * arithmetic.number(gap)
        rising = functools.partial(arithmetic.rising_factorial, length=end)
        term = rising(theta + end) / rising(arithmetic.one) * arithmetic.exp(-time * (theta + (end - 1)) * end / 2)
        return term if start == INFINITY else term * rising(arithmetic.number(start - end + 1)) / rising(theta + start)

    def bounds(self, arithmetic: Arithmetic, start: int, gap: sympy.Expr, lowest: int) -> Array:
        """T(l, l) for each l from `lowest` to `start`, by the ratios of neighbours."""
        theta, time = arithmetic.number(self.theta), arithmetic.number(self.speed) * arithmetic.number(gap)
        k = arithmetic.integers(np.arange(lowest, start))
        decays = arithmetic.powers(arithmetic.exp(-time), len(k))[:-1] * arithmetic.exp(-time * (theta / 2 + lowest))
        shifted = k + theta
        ratios = decays * (shifted + k) * (shifted + k + 1) * (start - k) / (shifted * (shifted + start) * (k + 1))
        return arithmetic.products(ratios) * self.first_term(arithmetic, start, gap, lowest)

    @functools.cached_property
    def _doubles(self) -> tuple[float, float]:
        return estimate(self.theta), estimate(self.speed)

    def log_bound(self, start: int, gap: float, end: int) -> float:
        """An estimate of log T(end, end)."""
        theta, speed = self._doubles
        finite = 0 if start == INFINITY else log_rising(start - end + 1, end) - log_rising(theta + start, end)
        return finite + log_rising(theta + end, end) - math.lgamma(end + 1) - speed * gap * end * (end - 1 + theta) / 2

    def likely(self, start: int, gap: float, bits: float) -> range:
        """The mean follows dn/dt = -rate(n), and the variance is below both it and the number lost."""
        theta, speed = self._doubles
        drift = max(theta - 1, 1e-9)
        lost = -math.expm1(-drift * speed * gap / 2)
        mean = start * (1 - lost) / (1 + start * lost / drift)
        spread = math.sqrt(bits * min(mean, abs(start - mean))) + bits / 8
        return range(max(0, round(mean - spread)), min(start, round(mean + spread)) + 1)
