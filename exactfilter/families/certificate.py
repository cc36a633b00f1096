"""Dropping negligible components of a Dirichlet mixture, with a certificate.

Later data can amplify a dropped component, so its weight is no bound. Let the pattern P mark the non-atomic slots of n
that are occupied. Then H(.|n) <= c H(.|P) as measures, because x^d <= prod d_j! / |d|! for d = n - P. So the interval
from 0 to c times the dropped weight is added to each pattern. Every later step is linear and positive, so likelihoods,
moments and quantiles stay enclosed. Single weights do not, and are never read from such a mixture.
"""

import bisect
import dataclasses
import functools
import math
from collections.abc import Iterable

import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Array, Mask, Value
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.estimates import estimate, log_rising
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.samples import Label
from exactfilter.duals.dual import Tail
from exactfilter.mixture import Mixture
from exactfilter.priors.dirichlet import Dirichlet

SPARE_BITS = 8  # of the working precision, which dropped components may use up
_CROWD_BITS = 7  # many components are dropped at once, but few of them are near the cut


def cut_bits(arithmetic: Arithmetic) -> int:
    """In balls, a step may leave out this many bits below the total weight."""
    return arithmetic.balls.precision - SPARE_BITS if arithmetic.balls else 0


@dataclasses.dataclass(frozen=True)
class Certificate:
    """For mixtures with so many non-atomic `slots`, of which `alive` are occupied in every component."""

    theta: sympy.Expr
    small_shapes: tuple[sympy.Expr, ...]  # the atoms' parameters that are below 1
    slots: int
    alive: int

    @classmethod
    def of(cls, prior: Dirichlet, labels: Iterable[Label], alive: int) -> "Certificate":
        masses = list(map(prior.base.mass, labels))
        shapes = (_small_shape(prior.theta, mass) for mass in masses if mass is not None)
        return cls(prior.theta, tuple(filter(None, shapes)), sum(mass is None for mass in masses), alive)

    def factors(self, arithmetic: Arithmetic, top: int) -> Array:
        """Entry d is a c that serves the whole level `alive` + d, as far as the level `top`."""
        return self._factors(arithmetic, 1 << top.bit_length())[: top + 1 - self.alive]

    @remembered
    def _factors(self, arithmetic: Arithmetic, longest: int) -> Array:
        factorials = arithmetic.factorials(longest)
        factors = arithmetic.rising(self.theta + self.slots + 1, longest) / factorials
        for shape in self.small_shapes:
            factors *= factorials / arithmetic.rising(shape, longest)
        return factors

    def log_factor(self, level: int) -> float:
        """An estimate of the logarithm of one of them."""
        free = level - self.alive
        log_factorial = math.lgamma(free + 1)
        atoms = sum(log_factorial - log_rising(estimate(shape), free) for shape in self.small_shapes)
        return log_rising(estimate(self.theta) + self.slots + 1, free) - log_factorial + atoms

    @functools.lru_cache(maxsize=1 << 14)  # noqa: B019 - instances are small values
    def cap(self, tail: Tail, top: int, gap: float, needed: int, bits: int) -> int:
        """The lowest cap whose overflow should be below 2^-bits of the weight that `needed` given survivors have.

        A poor choice costs time, never a digit: the ball is then too wide, and more precision raises the cap.
        """
        negligible = min(0.0, tail.log_ceiling(top, gap, min(needed, top))) - needed - bits * math.log(2)
        levels = range(self.slots + 1, top + 1)  # every pattern has to stay
        first = bisect.bisect(
            levels, False, key=lambda n: tail.log_ceiling(top, gap, n) + self.log_factor(n) < negligible
        )
        return min(top, self.slots + first)

    @remembered
    def overflow(self, arithmetic: Arithmetic, tail: Tail, top: int, gap: sympy.Expr, cap: int) -> Value:
        """For a weight of 1 on the levels up to `top`, a bound on c times the weight that stays above the cap."""
        if top <= cap:
            return arithmetic.zero
        return (
            self.factors(arithmetic, top)[cap + 1 - self.alive :] * tail.ceilings(arithmetic, top, gap, cap + 1)
        ).total()

    def trimmed(
        self, arithmetic: Arithmetic, mixture: Mixture, patterns: Mask, needed: Mask, overflow: Array
    ) -> Mixture:
        """Without the components that are negligible beside the `needed` ones, and widened by those and `overflow`.

        Each sheet has its own entry in `overflow`.
        """
        factors, free = self.factors(arithmetic, int(mixture.levels.max())), mixture.levels - self.alive
        sheets = np.zeros(len(mixture), np.intp) if mixture.sheets is None else mixture.sheets
        logs, heaviest = mixture.values.log2(), np.full(len(overflow), -np.inf)
        np.maximum.at(heaviest, sheets[needed], logs[needed])
        crowd = max(0.0, math.log2(len(mixture) / len(overflow)) - _CROWD_BITS)
        dropped = ~patterns & (logs + factors.log2()[free] < heaviest[sheets] - cut_bits(arithmetic) - crowd)

        gone, kept = mixture.rows(dropped), mixture.rows(~dropped)
        lost = gone.with_values(gone.values * factors[free[dropped]]).totals(arithmetic, len(overflow)) + overflow
        widths = (lost * widening())[sheets[patterns]]
        return kept.with_values(kept.values.plus_at(np.flatnonzero(patterns[~dropped]), widths))


def widening() -> Value:
    """Times a bound, this is a ball that holds everything from zero to the bound."""
    return arb(0, 1)


@functools.lru_cache(maxsize=4096)
def _small_shape(theta: sympy.Expr, mass: sympy.Expr) -> sympy.Expr | None:
    return theta * mass if sign(1 - theta * mass) == 1 else None
