"""Draws at a known start, and data sets that follow one."""

import collections
import functools
import itertools
from collections.abc import Sequence

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Doubles
from exactfilter.arithmetic.estimates import estimate
from exactfilter.data.samples import Data, Label, Sample
from exactfilter.duals.kingman import Kingman
from exactfilter.filtering.history import Descend
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.initial_law import InitialLaw
from exactfilter.sampling import signals
from exactfilter.sampling.lineages import Lineages
from exactfilter.sampling.measures import normalized
from exactfilter.sampling.randomness import log_gamma, require_room
from exactfilter.sampling.values import Seen

_lineages = functools.lru_cache(maxsize=8)(Lineages)  # the series of a panel share their first gap


def frequencies(rng: np.random.Generator, initial: InitialLaw, draws: int = 1, seen: Sample = ()) -> Doubles:
    """For each draw, those of `initial.labels` at the start, given what was `seen` then."""
    masses = np.tile([estimate(initial.frequencies[label]) for label in initial.labels], (draws, 1))
    if initial.prior:
        counts = [dict(seen).get(label, 0) for label in initial.labels]
        return normalized(log_gamma(rng, estimate(initial.prior.theta) * masses + counts))
    shares: Doubles = masses / masses.sum(axis=1, keepdims=True)
    return shares


def descended(rng: np.random.Generator, dual: Kingman, step: Descend, draws: int) -> Seen:
    """The types of the lineages after a first step, for each draw. No mixture is listed, so types may be many."""
    initial, nobody = step.initial, np.zeros(draws, np.int64)
    require_room(draws * len(initial.labels))
    sizes = _lineages(dual, step.gap).draw(rng, nobody, nobody) if draws else nobody
    return Seen(initial.labels, rng.multinomial(sizes, frequencies(rng, initial, draws, step.seen)))


def simulate(
    rng: np.random.Generator,
    prior: Dirichlet,
    dual: Kingman,
    initial: InitialLaw,
    elapsed: Sequence[sympy.Expr],
    gaps: dict[sympy.Expr, float],
    sizes: Sequence[int],
) -> Data:
    """The lineages that reach the first later sample are a sample of the start, and the rest goes on as ever."""
    shares, early = frequencies(rng, initial)[0], elapsed.count(sympy.S.Zero)

    def drawn(size: int) -> collections.Counter[Label]:
        return +collections.Counter(dict(zip(initial.labels, rng.multinomial(size, shares).tolist(), strict=True)))

    samples: list[dict[Label, int]] = [drawn(size) for size in sizes[:early]]
    if early < len(sizes):
        nobody = np.zeros(1, np.int64)
        count = int(_lineages(dual, elapsed[early]).draw(rng, nobody, nobody)[0])
        later = dict(itertools.islice(gaps.items(), early, None))
        survivors = drawn(count)
        survivors.update(dict.fromkeys(initial.frequencies, 0))  # so that no new value takes one of these names
        samples += signals.simulate(rng, prior, dual, later, sizes[early:], survivors).values()
    return Data(zip(gaps, samples, strict=True))
