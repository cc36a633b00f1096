"""The first step of every draw from a mixture: which component it comes from."""

from collections.abc import Callable

import numpy as np

from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.sampling.randomness import pick, require_room


def components(
    rng: np.random.Generator,
    calculator: Calculator,
    mixture: Callable[[Arithmetic], tuple[Integers, Array]],
    draws: int,
) -> Integers:
    """Rows of counts, drawn by their weights once the errors in those add up to less than a double's rounding."""
    require_room(draws)
    found: list[tuple[Integers, Array]] = []

    def total(arithmetic: Arithmetic) -> list[Value]:
        counts, weights = mixture(arithmetic)
        shares = arithmetic.normalized(weights)
        if arithmetic.balls:
            found[:] = [(counts, shares)]
        return [shares.total()]

    calculator.balls(total, 53)
    ((counts, shares),) = found
    require_room(draws * counts.shape[1] / 10)
    chances = np.fromiter(map(float, map(ball, shares)), float, len(shares))
    return counts[pick(rng, np.maximum(chances, 0), draws)]
