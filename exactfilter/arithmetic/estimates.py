"""Doubles for planning. No result depends on them being accurate."""

import functools
import math

import sympy

from exactfilter.arithmetic.numbers import proven_ball


@functools.lru_cache(maxsize=4096)
def estimate(number: sympy.Expr) -> float:
    """A positive number as a double, clamped so that products of a few stay finite."""
    return min(max(float(proven_ball(number, 53)), 1e-60), 1e60)


def as_double(number: sympy.Expr | int) -> float:
    """The same for a number that may be zero."""
    return estimate(number) if number != 0 else 0.0


def log_rising(start: float, length: int) -> float:
    """The logarithm of (start)_length."""
    if start > 1e6 * (length + 1):  # the two log-gammas would cancel
        return length * math.log(start)
    return math.lgamma(start + length) - math.lgamma(start)
