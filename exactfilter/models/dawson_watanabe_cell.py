"""One type under Dawson-Watanabe: a Cox-Ingersoll-Ross process z, seen through Poisson counts.

Its law given data is the prior Gamma(alpha, beta) times `exp(-exposure z) * polynomial(z)`, which is a mixture of
the Gamma(alpha + m, beta + exposure). The exposure depends on the sampling times alone, so all types share it.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import arb

from exactfilter.arithmetic.base import Arithmetic, Value, Values, array


class Thinning(NamedTuple):
    """What a gap does to the polynomial: a factor for each lineage that is `lost`, and for each that is `kept`."""

    lost: Value
    kept: Value


@dataclasses.dataclass(frozen=True)
class Polynomial:
    """The coefficients from z^lowest up. `omitted` bounds the posterior odds of all that `trimmed` has cut."""

    lowest: int
    coefficients: Values
    omitted: Value = 0

    @property
    def top(self) -> int:
        return self.lowest + len(self.coefficients) - 1

    def within(self, lowest: int, top: int) -> "Polynomial":
        lowest = max(lowest, self.lowest)
        return Polynomial(lowest, self.coefficients[lowest - self.lowest : top + 1 - self.lowest], self.omitted)

    def only(self, arithmetic: Arithmetic, powers: Sequence[int]) -> "Polynomial":
        """The terms of these powers, which are in order."""
        span = self.within(powers[0], powers[-1])
        kept = np.isin(np.arange(span.lowest, span.top + 1), powers)
        return Polynomial(span.lowest, np.where(kept, span.coefficients, array([arithmetic.zero])), self.omitted)

    def observed(self, count: int) -> "Polynomial":
        """The update operator, without the constant 1 / count!."""
        return Polynomial(self.lowest + count, self.coefficients, self.omitted)

    def times(self, arithmetic: Arithmetic, other: "Polynomial") -> "Polynomial":
        product = array(arithmetic.convolve(list(self.coefficients), list(other.coefficients)))
        omitted = self.omitted + other.omitted + self.omitted * other.omitted
        return Polynomial(self.lowest + other.lowest, product, omitted)

    def weights(self, arithmetic: Arithmetic, moments: Values, rate: Value) -> "Polynomial":
        """The mixture's weights, not normalized. `moments` are those of Gamma(alpha, 1), from the lowest on."""
        scales = arithmetic.powers(1 / rate, self.top - self.lowest) / rate**self.lowest
        return Polynomial(self.lowest, self.coefficients * moments * scales, self.omitted)

    def thinned(self, arithmetic: Arithmetic, moments: Values, thinning: Thinning) -> "Polynomial":
        """The prediction operator. Binomial thinning is one product of polynomials, in which nothing cancels."""
        factorials = arithmetic.factorials(self.top)
        scales = moments[: self.top + 1] * factorials
        losses = arithmetic.powers(thinning.lost, self.top) / factorials
        sums = arithmetic.convolve(list(self.coefficients * scales[self.lowest :])[::-1], list(losses))
        return Polynomial(
            0, array(sums[self.top :: -1]) * arithmetic.powers(thinning.kept, self.top) / scales, self.omitted
        )

    def trimmed(self, arithmetic: Arithmetic, ceilings: Values) -> "Polynomial":
        """Without the highest terms, where no later data can make them matter. In balls, and after a gap.

        `ceilings[m - 1]` bounds the mean of z given component m and the later data. That mean is the factor by which
        those data favour the term z^(m + 1) over z^m, so the running products tilt the terms at least as far upwards.
        """
        tilted = self.coefficients[1:] * arithmetic.products(ceilings[: self.top - 1])
        tails = np.add.accumulate(tilted[::-1])
        cut = int(np.searchsorted(tails, tails[-1] * arb(2) ** -(arithmetic.precision or 0)))
        if not 0 < cut < len(tails):
            return self
        odds = (tails[cut - 1] / (tails[-1] - tails[cut - 1])).abs_upper()
        return Polynomial(0, self.coefficients[:-cut], self.omitted + odds * (1 + self.omitted))
