"""Between Arb's balls and columns of words, a radius and an exponent. Arb does the sums, and so bounds their errors."""

import functools
import math
from collections.abc import Iterator, Sequence

import gmpy2
import numpy as np
from flint import arb

from exactfilter.arithmetic.arrays import Doubles
from exactfilter.arithmetic.words.formulas import MAX_EXPONENT, ROUND_UP, TINY

_ZERO = arb(0)
_LIMB_BITS = 32
_GUARD_BITS = 8  # of a dyadic, for truncating each word
_MOST_BITS = 900  # of a dyadic: more than any radius allows, and within the range of doubles


def to_column(ball: arb, count: int) -> list[float]:
    """A ball of `count` words that holds `ball`."""
    bound = ball.abs_upper()
    size = float(bound)
    if 1e-300 < size < 1e300:
        exponent = math.frexp(size)[1] - 1
    elif ball.is_zero():
        return [0.0] * (count + 1) + [-math.inf]
    elif not ball.is_finite() or abs(exponent := _floor_log2(bound)) >= MAX_EXPONENT:
        return [0.0] * count + [math.nan, 0.0]
    rest = ball * _power_of_two(-exponent)
    word = float(rest)
    rest -= word
    if rest.is_zero():
        return [word] + [0.0] * count + [float(exponent)]
    column = [word]
    for _ in range(count - 1):
        word = float(rest)
        rest -= word
        column.append(word)
    column += float(rest.abs_upper()) * ROUND_UP + TINY, float(exponent)
    return column


def to_ball(column: Sequence[float]) -> arb:
    """An Arb ball that holds this one, at the precision in force."""
    radius, exponent = column[-2:]
    if exponent == -math.inf:
        return _ZERO
    if math.isnan(radius):
        return arb.nan()
    ball = arb(column[-3], radius)
    for word in column[-4::-1]:
        ball += word
    return ball * _power_of_two(exponent)


def to_dyadics(planes: Doubles, bits: int) -> Iterator[tuple[int, int]]:
    """Each midpoint as (mantissa, exponent). The exponent is 0 for an exact 0 or 1, and for nothing else."""
    words, radii, exponents = planes[:-2].copy(), planes[-2], planes[-1]
    if np.isnan(radii).any():
        raise ValueError("a ball that is not finite has no midpoint")
    for index in np.flatnonzero(2 * abs(words[1:]).sum(axis=0) > abs(words[0])).tolist():
        words[:, index] = _largest_first(words[:, index].tolist())
    zero = exponents == -math.inf
    exponents = np.where(zero, 0, exponents).astype(np.int64)
    shifts = min(bits, _MOST_BITS) + _GUARD_BITS - np.frexp(words[0])[1]
    shifts += shifts == exponents
    shifts[zero | ((radii == 0) & (words[0] == 1) & (exponents == 0))] = 0
    mantissas = _whole_sums(np.ldexp(words, shifts), min(bits, _MOST_BITS) + _GUARD_BITS + 2)
    return zip(mantissas, (exponents - shifts).tolist(), strict=True)


def _whole_sums(words: Doubles, bits: int) -> list[int]:
    """The sum of the truncated words of each column, which is below 2^bits and has the sign of the first word.

    The limbs of all the sums make one long integer, which GMP cuts up. No Python code runs for a single sum.
    """
    signs, count = np.copysign(1, words[0]), bits // _LIMB_BITS + 1
    rest, limbs = words * signs, np.empty((count, words.shape[1]), np.int64)
    for place in reversed(range(count)):
        digits = np.trunc(rest * 2.0 ** (-_LIMB_BITS * place))
        rest -= digits * 2.0 ** (_LIMB_BITS * place)
        limbs[place] = digits.sum(axis=0)
    for place in range(1, count):
        limbs[place] += limbs[place - 1] >> _LIMB_BITS
    packed = limbs.T.astype("<u4").tobytes() + b"\1"  # the last byte keeps zeros at the end
    sums: list[int] = gmpy2.unpack(gmpy2.mpz.from_bytes(packed, "little"), _LIMB_BITS * count)[:-1]
    for index in np.flatnonzero(signs < 0).tolist():
        sums[index] = -sums[index]
    return sums


def _largest_first(words: list[float]) -> list[float]:
    """The same sum, to the precision of as many words, each the double nearest to what the earlier ones leave."""
    ordered: list[float] = []
    for _ in words:
        ordered.append(math.fsum(words + [-word for word in ordered]))
    return ordered


def _floor_log2(number: arb) -> int:
    mantissa, exponent = number.man_exp()
    return int(exponent) + int(mantissa.bit_length()) - 1


@functools.lru_cache(maxsize=1 << 13)
def _power_of_two(exponent: float) -> arb:
    return arb((1, int(exponent)))
