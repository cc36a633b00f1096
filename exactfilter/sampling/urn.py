"""The marginal algorithm: future observations one at a time, with the measure integrated out."""

import bisect
import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator

import numpy as np

from exactfilter.arithmetic.arrays import Array
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import as_double, estimate
from exactfilter.data.samples import Label
from exactfilter.mixture import Mixture
from exactfilter.priors.gibbs import Tilt
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, magnitude
from exactfilter.sampling.latent import clocks, hidden_jumps
from exactfilter.sampling.randomness import require_room
from exactfilter.sampling.values import Seen, new_values

type Uniform = Callable[[], float]


def observations(
    rng: np.random.Generator, prior: Prior, seen: Seen, size: int, calculator: Calculator | None = None
) -> list[list[Label]]:
    """For each row of `seen`, the next `size` observations. Calls that share a `calculator` share its tables."""
    require_room(len(seen.counts) * (1 + size + len(seen.labels) / 2))
    uniform = random.Random(rng.bytes(32)).random  # far quicker than NumPy for one number at a time
    calculator = calculator or Calculator(prior.inputs(), 15)
    if tilt := prior.tilt:
        return _gibbs_urn(rng, uniform, tilt, seen, size, calculator)
    return _general_urn(uniform, prior, seen, size, calculator)


def _gibbs_urn(
    rng: np.random.Generator, uniform: Uniform, tilt: Tilt, seen: Seen, size: int, calculator: Calculator
) -> list[list[Label]]:
    """A jump seen m times has weight m - sigma: 1 - sigma for its first sighting, and 1 for each repeat."""
    prior = tilt.prior
    jumps, first = hidden_jumps(rng, prior, seen, calculator), estimate(1 - prior.sigma)
    sizes, groups = seen.counts.sum(axis=1), jumps.sum(axis=1)
    weights = (seen.counts - jumps + first * jumps).cumsum(axis=1)
    sigma = as_double(prior.sigma)
    openings: Callable[..., Iterator[bool]]
    if tilt.beta == 0:
        openings, paces = _fixed_openings, estimate(tilt.theta + prior.sigma) + sigma * (groups - 1)
    else:
        openings, paces = _clocked_openings, clocks(rng, tilt, sizes, groups)
    atoms, masses = list(prior.base.atoms), list(itertools.accumulate(map(estimate, prior.base.atoms.values())))
    if prior.base.diffuse == 0:
        masses[-1] = 1
    names, unused = list[Label](), new_values([*seen.labels, *atoms])

    def sequence(cumulative: list[float], pace: float) -> list[Label]:
        drawn, firsts, repeats = list[Label](), list[Label](), list[Label]()
        old, novel = cumulative[-1] if cumulative else 0.0, 0
        for opens in itertools.islice(openings(uniform, sigma, first, old, pace), size):
            if not opens:
                early = old + first * len(firsts)
                point = uniform() * (early + len(repeats))
                if point < old:
                    label = seen.labels[bisect.bisect(cumulative, point)]
                else:
                    pool = firsts if point < early else repeats
                    label = pool[int(uniform() * len(pool))]
            elif (cell := bisect.bisect(masses, uniform())) < len(atoms):
                label = atoms[cell]
            else:
                if novel == len(names):
                    names.append(next(unused))
                label, novel = names[novel], novel + 1
            (firsts if opens else repeats).append(label)
            drawn.append(label)
        return drawn

    return list(map(sequence, map(np.ndarray.tolist, weights), paces.tolist(), strict=True))


def _fixed_openings(uniform: Uniform, sigma: float, first: float, weight: float, fresh: float) -> Iterator[bool]:
    """Whether each observation comes from a new jump. Under Pitman-Yor, that has weight `fresh` = theta + k sigma."""
    while True:
        opens = not weight or uniform() * (weight + fresh) < fresh
        weight, fresh = (weight + first, fresh + sigma) if opens else (weight + 1, fresh)
        yield opens


def _clocked_openings(uniform: Uniform, sigma: float, first: float, weight: float, clock: float) -> Iterator[bool]:
    """The same for the generalized gamma. Let observations arrive at the rate of the unnormalized measure: then new
    jumps appear at rate 1 on the clock, and old ones recur at rate `weight / sigma` on its logarithm.
    """
    while True:
        to_new = math.log1p(-math.log(1 - uniform()) / clock)
        to_old = -math.log(1 - uniform()) * sigma / weight if weight else math.inf
        opens = to_new < to_old
        weight, clock = weight + (first if opens else 1), clock * math.exp(min(to_new, to_old))
        yield opens


def _general_urn(uniform: Uniform, prior: Prior, seen: Seen, size: int, calculator: Calculator) -> list[list[Label]]:
    """Each step takes a ratio of sample probabilities for every label, so only short samples can be drawn."""
    known, rows = seen.including(prior.base.atoms)
    starts = list(map(tuple, rows.tolist()))
    width, level = len(known) + 1 + math.sqrt(size), size + max(map(sum, starts), default=0)
    states = min(len(starts) * size, len(set(starts)) * magnitude(math.comb(size + round(width), min(size, 40))))
    Cost(states * width * (2e-3 + 1e-6 * level**2)).require(
        "The urn of this prior, with a probability for each value at each step,", "Draw fewer, or use a named prior"
    )
    labels = (*known, *itertools.islice(new_values(known), size))

    @functools.cache
    def choices(counts: tuple[int, ...]) -> tuple[list[int], list[float]]:
        """The columns that can come next, the last being a new value, and their cumulative probabilities."""
        columns = [j for j, count in enumerate(counts) if count or labels[j] in prior.base.atoms]
        if prior.base.diffuse != 0:
            columns.append(len(counts))
            counts = (*counts, 0)
        rows = np.array(counts, np.int32) + np.eye(len(counts), dtype=np.int32)[columns]

        def chances(arithmetic: Arithmetic) -> Array:
            grown = Mixture(labels[: rows.shape[1]], rows.T, arithmetic.full(len(rows), arithmetic.one))
            return arithmetic.normalized(prior.probabilities(arithmetic, grown))

        return columns, list(itertools.accumulate(float(ball(chance)) for chance in calculator.balls(chances, 53)))

    def sequence(counts: tuple[int, ...]) -> Iterator[Label]:
        for _ in range(size):
            columns, cumulative = choices(counts)
            j = columns[bisect.bisect(cumulative, uniform() * cumulative[-1])]
            counts = (*counts[:j], counts[j] + 1 if j < len(counts) else 1, *counts[j + 1 :])
            yield labels[j]

    return [list(sequence(start)) for start in starts]
