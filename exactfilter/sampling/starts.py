"""Draws at a known start, and data sets that follow one."""

import collections
import itertools
from collections.abc import Sequence

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Array, Doubles, Integers
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import estimate
from exactfilter.data.samples import Data, Label
from exactfilter.duals.dual import Dual
from exactfilter.families.descent import Descent
from exactfilter.filtering.history import Descend
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.origin import Origin
from exactfilter.sampling import signals
from exactfilter.sampling.randomness import log_gamma
from exactfilter.sampling.values import components


def frequencies(rng: np.random.Generator, origin: Origin) -> Doubles:
    """Those of `origin.labels` at the start."""
    masses = np.array([estimate(origin.frequencies[label]) for label in origin.labels])
    if origin.prior:
        logs = log_gamma(rng, estimate(origin.prior.theta) * masses)
        masses = np.exp(logs - logs.max())
    shares: Doubles = masses / masses.sum()
    return shares


def simulate(
    rng: np.random.Generator,
    prior: Dirichlet,
    dual: Dual,
    origin: Origin,
    elapsed: Sequence[sympy.Expr],
    gaps: dict[sympy.Expr, float],
    sizes: Sequence[int],
) -> Data:
    """The lineages that reach the first later sample are a sample of the start, and the rest goes on as ever."""
    shares, early = frequencies(rng, origin), elapsed.count(sympy.S.Zero)

    def drawn(size: int) -> collections.Counter[Label]:
        return +collections.Counter(dict(zip(origin.labels, rng.multinomial(size, shares).tolist(), strict=True)))

    def lineages(arithmetic: Arithmetic) -> tuple[Integers, Array]:
        chances = Descent.of(arithmetic, prior, dual, Descend(origin, (), elapsed[early])).chances()
        return np.arange(len(chances))[:, None], chances

    samples: list[dict[Label, int]] = [drawn(size) for size in sizes[:early]]
    if early < len(sizes):
        count = int(components(rng, Calculator([], 15), lineages, 1)[0, 0])
        later = dict(itertools.islice(gaps.items(), early, None))
        survivors = drawn(count)
        survivors.update(dict.fromkeys(origin.frequencies, 0))  # so that no new value takes one of these names
        samples += signals.simulate(rng, prior, dual, later, sizes[early:], survivors).values()
    return Data(zip(gaps, samples, strict=True))
