"""The trapezoid rule in x = log u, with a proven relative error.

The integrand is u^n g(u) with g completely monotone. Along Im x = d its modulus integrates to at most cos(d)^-n times
the integral, so the rule with step h has relative error at most 2 cos(d)^-n / (exp(2 pi d / h) - 1).
"""

import math
from typing import NamedTuple

from flint import arb

from exactfilter.arithmetic.precision import up_to


class Rule(NamedTuple):
    """A step, and the relative error that it leaves."""

    step: float
    error: arb  # the bound above, as a ball around zero

    @property
    def uncertainty(self) -> arb:
        """Times this, the infinite sum encloses the integral."""
        return 1 / (1 + self.error)


def trapezoid(size: int, precision: int) -> Rule:
    """The longest step for integrands with n up to `size`. Call it at the working precision."""

    def longest(depth: float) -> float:
        return 2 * math.pi * depth / (precision * math.log(2) - size * math.log(math.cos(depth)))

    depth = max((1.55 * 0.9**k for k in range(120)), key=longest)
    mantissa, exponent = math.frexp(longest(depth))
    step = math.ldexp(math.floor(mantissa * 256), exponent - 8)  # short, so that every node is exact
    error = 2 / arb(depth).cos() ** size / (2 * arb.pi() * depth / step).expm1()
    return Rule(step, up_to(error))
