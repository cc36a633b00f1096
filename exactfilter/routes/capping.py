"""Capping the levels of a Fleming-Viot mixture, with a certificate.

Few lineages survive a gap, but later data can amplify a dropped component, so its weight is no bound. Let P mark the
non-atomic slots of n that are occupied. Then H(.|n) <= c H(.|P) as measures, because x^d <= prod d_j! / |d|! for
d = n - P. So the interval from 0 to c times the dropped mass is added to each such P. Every later step is linear and
positive, so likelihoods and moments stay enclosed. Single weights do not, and are never read from a capped mixture.
"""

import bisect
import functools
import math
from collections.abc import Sequence

import numpy as np
import sympy

from exactfilter.arithmetic.base import Arithmetic, Integers, Value, array
from exactfilter.arithmetic.estimates import estimate, log_rising
from exactfilter.arithmetic.precision import up_to
from exactfilter.data.samples import Label
from exactfilter.duals.dual import Dual, Wait
from exactfilter.duals.kingman import Kingman
from exactfilter.mixture import Mixture, Slot
from exactfilter.priors.prior import Prior

SPARE_LEVELS = 2  # above the largest pattern, for the tags of a variance
_SPARE_BITS = 8  # of the working precision, which the cap may use up


def choose(
    arithmetic: Arithmetic, prior: Prior, dual: Dual, gap: sympy.Expr, top: int, labels: Sequence[Label], alive: int
) -> int:
    """The lowest cap whose certificate should be below rounding error, with `alive` values bound to survive.

    A poor choice costs time, never a digit: the ball is then too wide, and more precision raises the cap.
    """
    assert isinstance(dual, Kingman)
    assert arithmetic.precision is not None
    masses = tuple(mass for mass in map(prior.base.mass, labels) if mass is not None)
    return _choose(dual, gap, top, masses, len(labels) - len(masses), alive, arithmetic.precision - _SPARE_BITS)


@functools.lru_cache(maxsize=4096)
def _choose(
    dual: Kingman, gap: sympy.Expr, top: int, masses: tuple[sympy.Expr, ...], slots: int, alive: int, bits: int
) -> int:
    theta = estimate(dual.theta)
    small = [alpha for mass in masses if (alpha := theta * estimate(mass)) < 1]
    kept = min(0.0, dual.log_ceiling(top, gap, alive)) - 2 * alive

    def negligible(level: int) -> bool:
        free = level - alive
        factor = log_rising(theta + slots + 1, free) - math.lgamma(free + 1)
        factor += sum(math.lgamma(free + 1) - log_rising(alpha, free) for alpha in small)
        return dual.log_ceiling(top, gap, level) + factor < kept - bits * math.log(2)

    least = slots + SPARE_LEVELS
    return least + bisect.bisect_left(range(least + 1, top + 1), True, key=negligible)


def overflow(arithmetic: Arithmetic, prior: Prior, dual: Dual, mixture: Mixture, wait: Wait, tags: int = 0) -> Value:
    """For a weight of 1, an interval from zero to the sum, over the levels above the cap, of c times their mass.

    `tags` is a number of further slots, taken from the lumped one.
    """
    assert isinstance(dual, Kingman)
    assert wait.cap is not None
    cap, top, alive = wait.cap, int(mixture.levels.max()), len(wait.survivors)
    masses = tuple(mass for mass in map(prior.base.mass, mixture.labels) if mass is not None)
    slots = len(mixture.labels) - len(masses) + tags
    assert cap >= slots, "the smallest component of every pattern has to be kept"
    if top <= cap:
        return arithmetic.zero

    def bound() -> Value:
        free = slice(cap + 1 - alive, top + 1 - alive)
        factorials = arithmetic.factorials(top)[free]
        factors = arithmetic.rising(dual.theta + slots + 1, top)[free] / factorials
        for mass in masses:
            ratios = factorials / arithmetic.rising(dual.theta * mass, top)[free]
            factors *= array(ratio.max(arithmetic.one) for ratio in ratios)
        return up_to(arithmetic.dot(factors, dual.ceilings(arithmetic, top, wait.gap, cap + 1)))

    return arithmetic.remember(("overflow", dual, wait.gap, cap, top, alive, masses, slots), bound)


def dropped(arithmetic: Arithmetic, prior: Prior, dual: Dual, mixture: Mixture, wait: Wait) -> Value:
    """What is to be added to the weight of each pattern."""
    return overflow(arithmetic, prior, dual, mixture, wait) * prior.expectation(arithmetic, mixture)


def patterns(prior: Prior, mixture: Mixture, tags: int = 0) -> Integers:
    """Which rows are the smallest of their pattern."""
    most = [(prior.base.mass(label) is None) + tags * (label is Slot.LUMPED) for label in mixture.labels]
    tagged = mixture.columns([Slot.LUMPED]).sum(axis=1) >= tags
    return np.asarray(tagged & (mixture.counts <= np.array(most, np.int32)).all(axis=1))


def predict(arithmetic: Arithmetic, prior: Prior, dual: Dual, mixture: Mixture, wait: Wait) -> Mixture:
    """The prediction on the levels up to the cap, widened to enclose the law."""
    result = dual.predict(arithmetic, prior, mixture, wait)
    smallest, weight = patterns(prior, result), array([dropped(arithmetic, prior, dual, mixture, wait)])
    result.coefficients[smallest] += weight / prior.probabilities(arithmetic, result.rows(smallest))
    return result
