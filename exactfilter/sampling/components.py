"""The first step of every draw from a mixture: which component it comes from."""

from collections.abc import Callable

import numpy as np

from exactfilter.arithmetic.base import Arithmetic, Integers, Value, Values
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.mixture import Slot
from exactfilter.routes.events import Viewpoint
from exactfilter.routes.inference import Inference
from exactfilter.sampling.randomness import pick, require_room
from exactfilter.sampling.values import Seen


def components(
    rng: np.random.Generator,
    calculator: Calculator,
    mixture: Callable[[Arithmetic], tuple[Integers, Values]],
    draws: int,
) -> Integers:
    """Rows of counts, drawn by their weights once the errors in those add up to less than a double's rounding."""
    require_room(draws)
    found: list[Values] = []

    def total(arithmetic: Arithmetic) -> list[Value]:
        counts, weights = mixture(arithmetic)
        found[:] = counts, arithmetic.normalized(weights)
        return [arithmetic.total(found[1])]

    calculator.balls(total, 53)
    counts, weights = found
    require_room(draws * counts.shape[1] / 10)
    drawn: Integers = counts[pick(rng, np.maximum(weights.astype(float), 0), draws)]
    return drawn


def seen_in(rng: np.random.Generator, inference: Inference, at: Viewpoint, calculator: Calculator, draws: int) -> Seen:
    """Components of the cheapest mixture that has the law of the whole measure, which need not be the listed one."""
    base, labels = inference.prior.base, inference.labels(at)
    everything = frozenset([*labels, *base.atoms, *([Slot.NEW] if base.diffuse != 0 else [])])

    def mixture(arithmetic: Arithmetic) -> tuple[Integers, Values]:
        prior, found = inference.marginal(arithmetic, at, everything)
        return found.widened(labels).columns(labels), prior.weights(arithmetic, found)

    return Seen(labels, components(rng, calculator, mixture, draws))
