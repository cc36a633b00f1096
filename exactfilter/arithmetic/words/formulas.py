"""Ball arithmetic on any number of doubles. The contract is Arb's: the result holds every value it could have.

A ball stands for (words[0] + words[1] + ... +/- radius) * 2^exponent. Its size is the sum of the moduli of its words
and its radius. Every ball is of one of four kinds:

- zero: no size and, once normalized, the exponent -inf;
- exact: one word, of at least 2^-60, and no radius;
- inexact: a radius of at least 2^-430;
- failed: a nan radius. Each result's radius has a term in each operand's radius, so failure spreads.

A stored ball is `normalized`: its size is about 1 to 2, and its exponent within 2^50, so sums of exponents are exact.
The kernels normalize often enough to keep every size below 2^30, so nothing overflows.

Proof of the contract, in units of the result's 2^exponent, and first without underflow:

1. `_two_sum` and the fused error of a product are exact, and so is scaling by a power of two. So the terms that enter
   `_collected` add up to the exact midpoint, but for products too small to form, whose moduli go to the radius.
   `_collected` rounds only in the last word, by at most 2^-53 of each partial sum, which goes to the radius too.
   None of this needs the words to be ordered or disjoint; only tightness does.
2. A radius is made of sums and products of non-negative doubles, fewer than 200 deep. The factor `ROUND_UP`, which is
   1 + 256 * 2^-53, outweighs those roundings.
3. A term of a sum is scaled by 2^-440 where it should be scaled by less, which errs by under 2^30 * 2^-440. An
   underflow, here or in a later `normalized`, errs by under 2^30 * 2^-1074. All of these together are less than
   `TINY`, which `_settled` adds to the radius unless the result is zero or exact.
4. Such a result needs no `TINY`. Unless a factor is zero, its operands were exact, since a radius of 2^-430 times a
   scale of 2^-440 or a size of 2^-430 does not vanish. Exact words are multiples of 2^-112, so nothing underflowed.
   And a term scaled by 2^-440 is too small to be an exact word, or to share one: it shows in another, or the radius.
5. `plus` and `times` leave out the settling, so that a sum of up to ten products is `closed` only once. Steps 2 and 3
   hold for the whole of it, since its exponent only grows. It gets `TINY` unless all its terms are zero.

The inverse of a is x / (1 - r), for any x, where r = 1 - a x. If |r| <= q < 1, then 1 / (1 - r) is within q / (1 - q)
of 1, and each step s -> 1 + r s takes a ball that holds it to a narrower one that does.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterable
from typing import NamedTuple

from exactfilter.arithmetic.words.lanes import Lanes

ROUND_UP = 1 + 2.0**-45
TINY = 2.0**-400
MAX_EXPONENT = 2.0**50

_ROUNDING = 2.0**-53
_LEAST_SHIFT = -440.0
_LEAST_EXACT = 2.0**-60
_LARGEST_RATIO = 1 - 2.0**-16  # of a geometric series; it keeps the sum's size in range


class Ball(NamedTuple):
    """A ball in each lane."""

    words: list[Lanes]
    radius: Lanes
    exponent: Lanes


def add(left: Ball, right: Ball) -> Ball:
    """The sum."""
    return _settled(*plus(left, right))


def multiply(left: Ball, right: Ball) -> Ball:
    """The product."""
    return _settled(*times(left, right))


def closed(total: Ball) -> Ball:
    """What `plus` and `times` have made of normalized balls, as a ball. It is zero, inexact or failed."""
    tiny = total.exponent.equals(-math.inf).choose(0, TINY)
    return total._replace(radius=total.radius.times_plus(ROUND_UP, tiny))


def plus(left: Ball, right: Ball) -> Ball:
    """The sum, with a radius that is not yet rounded up."""
    exponent = left.exponent.at_least(right.exponent)
    left, right = _aligned(left, exponent), _aligned(right, exponent)
    words, rounding = _collected([list(pair) for pair in zip(left.words, right.words, strict=True)])
    return Ball(words, _sum([right.radius, *rounding, left.radius]), exponent)


def times(left: Ball, right: Ball) -> Ball:
    """The product, with a radius that is not yet rounded up."""
    count = len(left.words)
    columns: list[list[Lanes]] = [[] for _ in range(count + 1)]
    dropped = []
    for i, word in enumerate(left.words):
        for j, other in enumerate(right.words[: count - i]):
            product = word * other
            columns[i + j].append(product)
            columns[i + j + 1].append(word.times_plus(other, -product))
        if i:
            dropped.append(abs(word) * _moduli(right.words[count - i :]))
    dropped.append(_moduli(columns.pop()))
    words, rounding = _collected(columns)
    inherited = _moduli(left.words) * right.radius + left.radius * _size(right)
    return Ball(words, _sum([inherited, *dropped, *rounding]), left.exponent + right.exponent)


def normalized(ball: Ball) -> Ball:
    """The same ball with its leading bits in its first words and a size in [1, 2), or a failed one."""
    words = _carried(ball.words)
    size = _moduli(words) + ball.radius
    shift = size.at_least(TINY / 2).floor_log2()
    scale = (-shift).exp2()
    exponent = ball.exponent + shift
    zero, in_range = size.equals(0), abs(exponent) < MAX_EXPONENT
    radius = (zero | in_range).choose(ball.radius * scale, math.nan)
    return Ball([word * scale for word in words], radius, zero.choose(-math.inf, in_range.choose(exponent, 0)))


def repacked(ball: Ball) -> Ball:
    """The same ball with no overlap of words. After cancellation each pass mends one, and `normalized` makes one."""
    words = ball.words
    for _ in range(len(words) - 2):
        words = _carried(words)
    return ball._replace(words=words)


def negated(ball: Ball) -> Ball:
    """Minus the ball."""
    return ball._replace(words=[-word for word in ball.words])


def one(like: Ball) -> Ball:
    """Exactly 1."""
    return _single(like.radius.filled(1), like.radius.filled(0), len(like.words))


def rough_inverse(ball: Ball) -> Ball:
    """An exact number, close to the inverse of a normalized ball unless that is around zero."""
    midpoint = _sum(ball.words)
    divisor = (abs(midpoint) > 2.0**-8).choose(midpoint, 1)
    return _single(divisor.filled(1) / divisor, -ball.exponent, len(ball.words))


def rough_geometric_series(ratio: Ball) -> Ball:
    """A ball around 1 that holds 1 / (1 - ratio). It fails unless the normalized `ratio` is inside (-1, 1)."""
    shift = (ratio.exponent > 0).choose(0, ratio.exponent.at_least(_LEAST_SHIFT))
    bound = _size(ratio) * ROUND_UP * shift.exp2()
    remainder = (bound < _LARGEST_RATIO).choose(bound / (bound.filled(1) - bound), math.nan)
    first = one(ratio)
    return _settled(first.words, remainder, first.exponent)


def neighbours_added(ball: Ball) -> Ball:
    """The sums of lanes 0 and 1, 2 and 3, and so on, in the first half of the lanes."""
    even, odd = (
        Ball([word.every_other(k) for word in ball.words], ball.radius.every_other(k), ball.exponent.every_other(k))
        for k in (0, 1)
    )
    return add(even, odd)


def _single(word: Lanes, exponent: Lanes, count: int) -> Ball:
    zero = word.filled(0)
    return Ball([word] + [zero] * (count - 1), zero, exponent)


def _aligned(ball: Ball, exponent: Lanes) -> Ball:
    scale = (ball.exponent - exponent).at_least(_LEAST_SHIFT).exp2()
    return Ball([word * scale for word in ball.words], ball.radius * scale, exponent)


def _collected(columns: list[list[Lanes]]) -> tuple[list[Lanes], list[Lanes]]:
    """Add up each column to one word, carrying its errors to the next. Also gives bounds on what the last loses."""
    words: list[Lanes] = []
    carries: list[Lanes] = []
    exact_columns = columns[:-1] or columns  # a lone word has to show whether it is exact
    for column in exact_columns:
        total, *terms = column + carries
        carries = []
        for term in terms:
            total, error = _two_sum(total, term)
            carries.append(error)
        words.append(total)
    if len(columns) == 1:
        return words, [abs(error) for error in carries]
    partial_sums = list(itertools.accumulate(columns[-1] + carries))[1:]
    return [*words, partial_sums[-1]], [_moduli(partial_sums) * _ROUNDING]


def _settled(words: list[Lanes], radius: Lanes, exponent: Lanes) -> Ball:
    """Round the radius up, unless the ball is zero or exact."""
    single = _sum([*map(abs, words[1:]), radius]).equals(0)
    exact = single & (words[0].equals(0) | (abs(words[0]) > _LEAST_EXACT))
    return Ball(words, exact.choose(0, radius.times_plus(ROUND_UP, TINY)), exponent)


def _carried(words: list[Lanes]) -> list[Lanes]:
    """Words with the same sum, after one pass from the last to the first."""
    total, errors = words[-1], []
    for word in reversed(words[:-1]):
        total, error = _two_sum(word, total)
        errors.append(error)
    return [total, *reversed(errors)]


def _two_sum(left: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum and its error, exactly (Knuth)."""
    total = left + right
    from_right = total - left
    return total, (left - (total - from_right)) + (right - from_right)


def _size(ball: Ball) -> Lanes:
    return _moduli(ball.words) + ball.radius


def _moduli(terms: Iterable[Lanes]) -> Lanes:
    return _sum(map(abs, terms))


def _sum(terms: Iterable[Lanes]) -> Lanes:
    return functools.reduce(operator.add, terms)
