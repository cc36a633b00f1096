"""A row of a death process over a short gap, as a sum of positive terms.

Let a clock ring at the highest rate, and at each ring let the total fall with the chance that its own rate gives. The
row is then a Poisson mixture of the powers of a stochastic matrix, and the Poisson tail bounds what is left out.
"""

import itertools
import math

import numpy as np
from flint import arb

from exactfilter.arithmetic.arrays import Array, Links, Value
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.precision import log2, up_to
from exactfilter.resources import Cost, check_deadline

_RINGS_BETWEEN_CHECKS = 16


def row(arithmetic: Arithmetic, rates: Array, time: Value, bits: int, relative: bool) -> Array:
    """From the last of some totals with increasing `rates`, to each of them.

    What is left out is below 2^-bits or, if `relative`, below that share of the smallest entry.
    """
    size, clock = len(rates), rates[-1]
    own = np.arange(size)
    chances = arithmetic.concatenate([clock - rates, rates]) * (1 / clock)  # of staying, and of falling
    ring = Links(np.array([own, own + 1]), chances, np.array([own, np.minimum(size + own + 1, 2 * size - 1)]))
    state, mean = arithmetic.integers((own == size - 1).astype(int)), ball(clock * time)
    poisson = (-mean).exp()
    mixture = state * poisson
    for rings in itertools.count(1):
        state, poisson = state.gathered(ring), poisson * mean / rings
        mixture += state * poisson
        if rings % _RINGS_BETWEEN_CHECKS == 0 and rings > mean:
            tail = left_out(poisson, mean, rings)
            if log2(tail) + bits < (mixture.log2().min() if relative else 0):
                break
        check_deadline()
    return mixture + up_to(tail)


def left_out(poisson: arb, mean: arb, rings: int) -> arb:
    """A geometric bound on the Poisson probabilities after `poisson`, which is that of `rings` > `mean`."""
    return poisson * mean / (rings + 1 - mean)


def cost(arithmetic: Arithmetic, size: int, mean: float, bits: int, relative: bool) -> Cost:
    """For so many totals, and a clock that rings `mean` times on average."""
    rings = mean + math.sqrt(1.4 * bits * mean) + bits / 4 + _RINGS_BETWEEN_CHECKS + (1.5 * size if relative else 0)
    return arithmetic.prices.of(entries=6 * rings * size, calls=10 * rings, stored=6 * size)
