"""Working precision, and the loop that raises it until a ball proves the digits asked for."""

import functools
import math
import numbers
import os
import threading
from collections.abc import Callable, Iterable, Iterator

import flint
import sympy
from mpmath.libmp import dps_to_prec, from_man_exp, round_nearest

from exactfilter.arithmetic import doubles
from exactfilter.errors import ExactFilterError, PrecisionError, shown
from exactfilter.resources import check_deadline

MAX_DIGITS = 100_000
MAX_BITS = 1 << 21
GUARD_BITS = 20  # keeps 30 digits within two machine words

# FLINT's precision belongs to the process, so one thread at a time may use it.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock._at_fork_reinit)  # type: ignore[attr-defined]


def at_precision[T](bits: int, work: Callable[[], T], series_length: int | None = None) -> T:
    """Do `work` at this precision of FLINT, and put the caller's back however it ends.

    A Ctrl-C can land inside a context manager's own entry or exit. Here no call stands between the work and the reset.
    """
    with lock:
        before = flint.ctx.prec, flint.ctx.cap
        try:
            flint.ctx.prec, flint.ctx.cap = bits, series_length or before[1]
            return work()
        finally:
            flint.ctx.prec, flint.ctx.cap = before


def checked_digits(digits: object) -> int | None:
    """The digits as a user gave them, or None for exact results."""
    if digits is None:
        return None
    if isinstance(digits, bool) or not isinstance(digits, numbers.Integral) or not 1 <= int(digits) <= MAX_DIGITS:
        raise ExactFilterError(f"digits must be a whole number from 1 to {MAX_DIGITS:,}, not {shown(digits)}")
    return int(digits)


def bits_for(digits: int) -> int:
    """The relative accuracy that proves `digits` digits.

    In units of the last digit, the radius is then below 0.01, rounding to binary adds less than 0.15,
    and rounding to decimal at most 0.51.
    """
    return int(dps_to_prec(digits)) + 4


def accuracy(balls: Iterable[flint.arb]) -> int:
    """The least relative accuracy among `balls`, in bits. An exact ball, zero included, has no limit."""
    return min(map(flint.arb.rel_accuracy_bits, balls), default=MAX_BITS)


def refine[T](attempt: Callable[[int], tuple[T, int]], bits: int, start: int, most: int = MAX_BITS) -> T:
    """Call `attempt(precision)`, which returns a result and its accuracy, until that reaches `bits`."""
    precision = start
    while True:
        check_deadline()
        result, reached = at_precision(precision, functools.partial(attempt, precision))
        if reached >= bits:
            return result
        if precision >= most:
            raise PrecisionError(
                f"no digit could be proven with {precision:,} bits of working precision. The value may be exactly "
                "zero or undefined; ask for its exact form, or move the parameters away from this point."
            )
        # A ball that excludes zero shows how many bits were lost. Otherwise all were.
        precision = min(most, precision + bits - reached + GUARD_BITS // 2 if reached > 2 else 2 * precision)


def dyadic(ball: flint.arb) -> tuple[int, int]:
    """The midpoint as (mantissa, exponent). The exponent is 0 only for an exact ball."""
    mantissa, exponent = map(int, ball.mid().man_exp())
    return (mantissa, exponent) if exponent or ball.is_exact() else (2 * mantissa, -1)


def to_floats(dyadics: Iterable[tuple[int, int]], digits: int) -> Iterator[sympy.Expr]:
    """Round the midpoints of balls of accuracy `bits_for(digits)`. An exact 0 or 1 stays an integer."""
    bits, kind, blank = dps_to_prec(digits), doubles.Float, object.__new__
    assumptions = kind.default_assumptions
    for mantissa, exponent in dyadics:
        if exponent == 0 and mantissa in (0, 1):
            yield doubles.ONE if mantissa else doubles.ZERO
        else:  # SymPy's constructors would check and round again, at three times the cost
            number = blank(kind)
            number._assumptions, number._mhash, number._args = assumptions, None, ()
            number._mpf_, number._prec = from_man_exp(mantissa, exponent, bits, round_nearest), bits
            yield number


def to_float(ball: flint.arb, digits: int) -> sympy.Expr:
    """`to_floats` for one ball."""
    return next(to_floats([dyadic(ball)], digits))


def rounds_one_way(ball: flint.arb, digits: int) -> bool:
    """Whether `to_float` gives the same for every number in the ball."""
    bits = dps_to_prec(digits)
    mantissa, exponent = dyadic(ball)
    radius, radius_exponent = map(int, ball.rad().man_exp())
    # Both become integers, in a unit far below the last digit. The radius is rounded up.
    shift = max(0, 2 * bits + 64 - abs(mantissa).bit_length())
    radius_shift = radius_exponent - (exponent - shift)
    radius = radius << radius_shift if radius_shift >= 0 else -(-radius >> -radius_shift)
    ends = {from_man_exp((mantissa << shift) + side, 0, bits, round_nearest) for side in (-radius, radius)}
    return len(ends) == 1


def around(result: sympy.Expr, digits: int) -> flint.arb:
    """A ball that holds the truth of a result with so many proven digits."""
    if not result.is_Float:
        return flint.arb(int(result))
    negative, mantissa, exponent, _ = result._mpf_
    middle = flint.arb((int(-mantissa if negative else mantissa), int(exponent)))
    return middle * (1 + up_to(flint.arb(10) ** (1 - digits)))


def log2(ball: flint.arb) -> float:
    """The logarithm of the midpoint's size, for estimates. Unlike `float(ball)` it does not underflow."""
    mantissa, exponent = ball.mid().man_exp()
    return math.log2(abs(int(mantissa))) + max(-(10**300), min(int(exponent), 10**300)) if mantissa else -math.inf


def floor_of(ball: flint.arb) -> int:
    """The greatest integer that is not above a finite midpoint."""
    mantissa, exponent = map(int, ball.mid().man_exp())
    return mantissa << exponent if exponent >= 0 else mantissa >> -exponent


def up_to(bound: flint.arb) -> flint.arb:
    """A ball that holds every number from zero to `bound`."""
    return flint.arb(0, bound.abs_upper())
