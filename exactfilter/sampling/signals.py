"""Whole data sets. The past matters only through the observations that survive in the dual, so no path is needed."""

import collections
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import as_double, estimate
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.calendar import read_time, shows_fractions
from exactfilter.data.samples import Data, Label
from exactfilter.duals.dual import Dual
from exactfilter.duals.speeds import Speeds
from exactfilter.errors import ExactFilterError, shown
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.prior import Prior
from exactfilter.sampling.latent import equal_rows
from exactfilter.sampling.measures import base_masses
from exactfilter.sampling.randomness import log_gamma, require_room
from exactfilter.sampling.urn import observations
from exactfilter.sampling.values import Seen

Counts = collections.Counter[Label]


def schedule(
    times: Iterable[Parameter], inputs: Iterable[sympy.Expr], speeds: Speeds | None
) -> dict[sympy.Expr, float]:
    """Each time, as it was written, with the gap that follows it. Everything must be a number."""
    if isinstance(times, str) or not isinstance(times, Iterable):
        raise ExactFilterError(f"give the times as a list, such as [0, '1/2', 1], not {shown(times)}")
    if isinstance(times, range):
        require_room(20 * len(times))
    written = list(times)
    among_fractions = shows_fractions(written)
    moments = [read_time(time, among_fractions).value for time in written]
    Calculator([*inputs, *moments], None).require_numbers("a simulation")
    steps = [parameters.positive(b - a, "the step from each time to the next") for a, b in itertools.pairwise(moments)]
    if speeds and written:
        speeds.check(Data(dict.fromkeys(written, ())))
        steps = list(itertools.starmap(speeds.elapsed, itertools.pairwise(moments)))
    return dict(zip(written, [*map(as_double, steps), 0.0], strict=False))


def sizes_at(size: Parameter, count: int) -> Sequence[int]:
    """The sample size at each of so many times."""
    sizes = parameters.count_vector(size, "the sample sizes")
    if len(sizes) not in (1, count):
        raise ExactFilterError(f"give one sample size, or one for each of the {count} times, not {len(sizes)}")
    require_room(sum(sizes) * count / max(1, len(sizes)))
    return sizes * count if len(sizes) == 1 else sizes


def simulate(
    rng: np.random.Generator,
    prior: Prior,
    dual: Dual,
    gaps: dict[sympy.Expr, float],
    sizes: Sequence[int],
    first: Counts | None = None,
) -> Data:
    """Draw each sample from the urn of the survivors, and let the dual thin them. A known start gives the `first`."""
    samples, survivors, names = {}, +Counts(first), _text_labels([*prior.base.atoms, *(first or ())])
    calculator = Calculator(prior.inputs(), 15)
    for (time, gap), size in zip(gaps.items(), sizes, strict=True):
        [values] = observations(rng, prior, Seen.single(survivors), size, calculator)
        samples[time] = _named(Counts(values), {*survivors, *prior.base.atoms}, names)
        survivors += samples[time]
        level = dual.draw_total(rng, survivors.total(), gap) if gap and not dual.frozen else survivors.total()
        kept = rng.multivariate_hypergeometric(np.array(list(survivors.values()), np.int64), level)
        survivors = +Counts(dict(zip(survivors, kept.tolist(), strict=True)))
    return Data(samples)


def poisson_counts(rng: np.random.Generator, shape: Dirichlet, seen: Seen, rate: float) -> list[dict[Label, int]]:
    """For each row of `seen`, a Poisson process on the gamma measure: its total, shared out by the Dirichlet urn."""
    require_room(len(seen.counts) * (len({*seen.labels, *shape.base.atoms}) + 2))
    labels, counts = seen.including(shape.base.atoms)
    shapes = estimate(shape.theta) * base_masses(shape, labels)
    intensities = np.exp(log_gamma(rng, shapes + np.pad(counts, [(0, 0), (0, 1)]))) / rate
    if intensities.max(initial=0) > parameters.MAX_COUNT / 2:
        raise ExactFilterError(f"the counts would be near {intensities.max():.2g}, too many to hold; use a larger beta")
    drawn = rng.poisson(intensities)
    samples = [{x: n for x, n in zip(labels, row, strict=False) if n} for row in drawn.tolist()]
    require_room(int(drawn[:, -1].sum()))
    for (size,), rows in equal_rows(drawn[:, -1:]):
        if size:  # the labels are listed with no counts, so that new values avoid them
            nothing = Seen(labels, np.zeros((len(rows), len(labels)), np.int64))
            urns = observations(rng, _non_atomic(shape), nothing, size)
            for row, values in zip(rows, urns, strict=True):
                samples[row] |= Counts(values)
    return samples


@functools.lru_cache(maxsize=8)
def _non_atomic(shape: Dirichlet) -> Dirichlet:
    return Dirichlet(shape.theta * shape.base.diffuse)


def simulate_counts(
    rng: np.random.Generator,
    shape: Dirichlet,
    beta: sympy.Expr,
    speed: sympy.Expr,
    gaps: dict[sympy.Expr, float],
    exposures: Sequence[sympy.Expr],
) -> Data:
    """The same for Dawson-Watanabe, whose dual thins binomially. Atoms that are not seen are listed with count 0."""
    samples, survivors, names, exposure = {}, Counts(), _text_labels(shape.base.atoms), 0.0
    rate, pace = estimate(beta), as_double(speed * beta / 2)
    largest = max(map(estimate, exposures), default=1)
    novel = estimate(shape.theta) * math.log1p(largest / rate) if shape.base.diffuse != 0 else 0  # values in one sample
    require_room(len(gaps) * (len(shape.base.atoms) + novel))
    for (time, gap), own in zip(gaps.items(), map(estimate, exposures), strict=True):
        [drawn] = poisson_counts(rng, shape, Seen.single(survivors), (rate + exposure) / own)
        counts = _named(drawn, {*survivors, *shape.base.atoms}, names)
        samples[time] = dict.fromkeys(shape.base.atoms, 0) | counts
        survivors += counts
        chance = rate / (rate + (rate + exposure + own) * math.expm1(min(pace * gap, 500)))
        kept = rng.binomial(np.array(list(survivors.values()), np.int64), chance)
        survivors, exposure = +Counts(dict(zip(survivors, kept.tolist(), strict=True))), (exposure + own) * chance
    return Data(samples, exposures=exposures)


def _text_labels(known: Iterable[Label]) -> Iterator[str]:
    taken = set(map(str, known))
    return (name for number in itertools.count(1) if (name := f"v{number}") not in taken)


def _named(counts: dict[Label, int], known: set[Label], names: Iterator[str]) -> Counts:
    return Counts({label if label in known else next(names): count for label, count in counts.items()})
