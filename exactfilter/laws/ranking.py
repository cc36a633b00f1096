"""Decisions about a mixture's weights. Each returns None while the balls are too wide to make it.

`resolution` is the relative difference that counts as none.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Array
from exactfilter.arithmetic.balls import ball, enclose


def heaviest(count: int, weights: Array, resolution: arb) -> list[int] | None:
    """The indices of the heaviest weights, by their logarithms rounded to the resolution, and in order among ties."""
    rough = weights.log2()
    count = min(count, len(rough))
    least = np.partition(rough, -count)[-count]
    candidates = np.flatnonzero(rough >= least - 0.03 - 1e-12 * abs(least))
    grades = [(0.5 - ball(weight).log() / resolution).floor().unique_fmpz() for weight in weights[candidates]]
    if None in grades:
        return None
    return [index for _, index in sorted(zip(grades, candidates.tolist(), strict=True))][:count]


def reaching(threshold: sympy.Expr, weights: Array, resolution: arb) -> int | None:
    """How many weights reach the threshold."""
    return _how_many_above(enclose(threshold) * (1 - resolution), list(map(ball, weights)))


def holding(mass: sympy.Expr, weights: Array, resolution: arb) -> int | None:
    """How many weights hold the mass. It goes by what is dropped, since a sum near 1 hides the smallest weights."""
    tails = list(itertools.accumulate(sorted(map(ball, weights), key=arb.mid)))
    count = _how_many_above(enclose(1 - mass) * (1 + resolution), tails)
    return None if count is None else max(1, count)


def _how_many_above(bound: arb, balls: Sequence[arb]) -> int | None:
    return None if any(map(bound.overlaps, balls)) else sum(one > bound for one in balls)
