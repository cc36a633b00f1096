"""Seeds, and the elementary variates. Masses are drawn as logarithms, since small shapes underflow."""

import numbers
from collections.abc import Callable

import numpy as np

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Doubles, Integers
from exactfilter.errors import ExactFilterError, shown
from exactfilter.resources import Cost, check_deadline

type Seed = int | np.random.Generator | None

_AT_ONCE = 200_000  # weights


def random_source(seed: Seed) -> np.random.Generator:
    """NumPy's source of random numbers for a user's seed."""
    is_natural = isinstance(seed, numbers.Integral) and not isinstance(seed, bool) and int(seed) >= 0
    if not (is_natural or seed is None or isinstance(seed, np.random.Generator)):
        raise ExactFilterError(f"the seed must be a whole number from 0 up or a NumPy Generator, not {shown(seed)}")
    return np.random.default_rng(seed)


def number_of(draws: int | None) -> int:
    """How many draws a user asks for."""
    return 1 if draws is None else parameters.count(draws, "the number of draws")


def require_room(numbers: float, way_out: str = "Draw less at a time") -> None:
    """Refuse to draw and hold more numbers than the limits allow."""
    Cost(1e-6 * numbers, 100 * numbers).require("Drawing this", way_out)


def pick(rng: np.random.Generator, weights: Doubles, draws: int) -> Integers:
    """Indices, with probabilities in proportion to `weights`."""
    cumulative = np.cumsum(weights)
    picked: Integers = cumulative.searchsorted(rng.random(draws) * cumulative[-1], side="right")
    return picked


def pick_logs(rng: np.random.Generator, logs: Doubles, draws: int) -> Integers:
    """The same from the logarithms of the weights."""
    return pick(rng, np.exp(logs - logs.max()), draws)


def pick_given(
    rng: np.random.Generator, conditions: Integers, logs_given: Callable[[Integers], Doubles], width: int
) -> Integers:
    """An index below `width` for each row of `conditions`. `logs_given` has the log weights for some such rows."""
    order = np.lexsort(conditions.T)
    changes = np.append(True, np.diff(conditions[order], axis=0).any(axis=1))
    distinct, places = conditions[order[changes]], changes.cumsum() - 1
    uniforms, picked, batch = rng.random(len(order)), np.empty(len(order), np.int64), 1 + _AT_ONCE // width
    for first in range(0, len(distinct), batch):
        check_deadline()
        logs = logs_given(distinct[first : first + batch])
        cumulative = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
        some = slice(*places.searchsorted([first, first + batch]))
        rows = places[some] - first
        points = uniforms[order[some]] * cumulative[rows, -1]
        found = np.zeros(len(rows), np.int64)
        for bit in reversed(range(width.bit_length())):  # a binary search in each draw's own row
            trial = np.minimum(found + (1 << bit), width)
            found = np.where(cumulative[rows, trial - 1] <= points, trial, found)
        picked[order[some]] = found
    return picked


def log_gamma(rng: np.random.Generator, shapes: Doubles) -> Doubles:
    """Logarithms of gamma variates of rate 1. A shape of zero gives a mass of zero."""
    with np.errstate(divide="ignore"):
        logs: Doubles = np.log(rng.gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes
    return logs


def log_tilted_stable(rng: np.random.Generator, sigma: float, scales: Doubles) -> Doubles:
    """Logarithms of variates with Laplace exponent `scale * ((1 + u)^sigma - 1)`, for a vector of scales.

    Each is a sum of stable variates of scale at most 1 (Kanter's formula), each accepted with probability exp(-it).
    """
    require_room(scales.sum() + len(scales), "Draw fewer measures, lower theta, or draw observations with sample()")
    pieces = np.floor(scales).astype(np.int64) + 1
    log_scales = np.log(scales / pieces).repeat(pieces)
    logs, pending = np.empty(len(log_scales)), np.arange(len(log_scales))
    while count := len(pending):
        angle, wait = np.pi * (1 - rng.random(count)), rng.exponential(size=count)
        spread = (1 - sigma) * np.log(np.sin((1 - sigma) * angle) / wait) - np.log(np.sin(angle))
        logs[pending] = np.log(np.sin(sigma * angle)) + (log_scales[pending] + spread) / sigma
        pending = pending[logs[pending] > np.log(rng.exponential(size=count))]
    sums: Doubles = np.logaddexp.reduceat(logs, pieces.cumsum() - pieces)
    return sums
