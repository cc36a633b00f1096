"""The number of new values in further draws from a law: by the prior's urn if it has one, or else from moments."""

import math
from collections.abc import Sequence

from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.data.samples import Sample
from exactfilter.filtering.history import Start
from exactfilter.mixture import Slot
from exactfilter.priors import species
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.priors.gibbs import GibbsPrior
from exactfilter.priors.prior import arrangements, count_shapes, shapes_of
from exactfilter.resources import Cost, track
from exactfilter.routes.inference import Inference

_NEW = frozenset([Slot.NEW])
_MOMENT_SECONDS = 5e-4  # the least that one moment takes
_QUICK_SECONDS = 0.5
_MOMENTS_A_LIKELIHOOD = 10  # about so many cost as much as the likelihood that they share their work with


def law(arithmetic: Arithmetic, inference: Inference, further: int) -> Array:
    """Entry j is the probability of j new values."""
    prior = inference.prior
    if prior.gibbs and (urns := _urns(arithmetic, inference, prior.gibbs, further)):
        return species.new_values(arithmetic, prior.gibbs, urns, further)
    if inference.given.history.first == Start() and not (inference.given.history.size or prior.base.atoms):
        return prior._distinct_values(arithmetic, further)
    if prior.dirichlet:
        return _from_ties(arithmetic.balls or arithmetic, prior.dirichlet, _ties(arithmetic, inference, further))
    return _from_patterns(arithmetic, inference, further)


def mean(arithmetic: Arithmetic, inference: Inference, further: int) -> Value:
    """The mean of that law."""
    prior = inference.prior
    if prior.gibbs and (urns := _urns(arithmetic, inference, prior.gibbs, further)):
        return species.expected_jumps(arithmetic, prior.gibbs, urns, further) * arithmetic.number(prior.base.diffuse)
    return species.mean_from_ties(arithmetic, _ties(arithmetic, inference, further))


def _urns(arithmetic: Arithmetic, inference: Inference, prior: GibbsPrior, further: int) -> list[species.Urn] | None:
    """None if moments come cheaper than a lumped mixture, as they do by types."""
    by_mixture = inference.marginal_cost(arithmetic, _NEW)
    if prior.dirichlet and (by_mixture.seconds > _QUICK_SECONDS or not by_mixture.affordable):
        by_moments = inference.likelihood_cost(arithmetic).seconds * (2 + further / _MOMENTS_A_LIKELIHOOD)
        if by_moments < by_mixture.seconds or not by_mixture.affordable:
            return None
    return species.urns_of(arithmetic, prior, inference.marginal(arithmetic, _NEW)[1])


def _moment(arithmetic: Arithmetic, inference: Inference, sample: Sample) -> Value:
    return inference.likelihood(arithmetic, sample) / inference.likelihood(arithmetic, ())


def _require_moments(arithmetic: Arithmetic, inference: Inference, count: float, further: int) -> None:
    size = inference.given.history.size + further
    each = _MOMENT_SECONDS * (1 + further / 30) + inference.prior.evaluation_cost(arithmetic, 1, size).seconds
    Cost(count * each).require("Finding this from the law's moments", "Ask about fewer draws")


def _ties(arithmetic: Arithmetic, inference: Inference, further: int) -> list[Value]:
    """The probabilities that 1, ..., `further` draws all show one new value."""
    _require_moments(arithmetic, inference, further * (1 + further / 100), further)
    sizes = track(range(further, 0, -1), "Finding moments")  # the largest first, since its tables serve the others
    return [_moment(arithmetic, inference, ((Slot.NEW, size),)) for size in sizes][::-1]


def _from_ties(arithmetic: Arithmetic, prior: Dirichlet, ties: Sequence[Value]) -> Array:
    """The ties give the moments of the mass W of all new values, and their differences each E[W^s (1 - W)^(n - s)]."""
    further, mass = len(ties), prior.theta * prior.base.diffuse
    powers = arithmetic.array(ties) * arithmetic.rising(mass + 1, further - 1) / arithmetic.factorials(further - 1)
    differences = arithmetic.concatenate([arithmetic.array([arithmetic.one]), powers])
    mixed = []
    while len(differences):
        mixed.append(differences[-1])
        differences = differences[:-1] - differences[1:]
    landings = arithmetic.array(mixed[::-1]) * species.binomials(arithmetic, further)
    return species.among_landings(arithmetic, prior, landings / arithmetic.rising(mass, further))


def _from_patterns(arithmetic: Arithmetic, inference: Inference, further: int) -> Array:
    """For any prior, by inclusion and exclusion. With J new values in n draws,

    E[C(J, k)] is the sum over s of (-1)^(s - k) C(n, s) P(s draws are all new, and show k values).
    """
    _require_moments(arithmetic, inference, count_shapes(further) * math.sqrt(further), further)
    binomial_moments = [arithmetic.one] + [arithmetic.zero] * further
    for size in track(range(further, 0, -1), "Finding moments"):
        for blocks in shapes_of(size):
            sample = tuple(((Slot.NEW, index), count) for index, count in enumerate(blocks))
            chance = _moment(arithmetic, inference, sample) * arrangements(arithmetic, blocks, blocks)
            binomial_moments[len(blocks)] += chance * ((-1) ** (size - len(blocks)) * math.comb(further, size))
    counts = range(further + 1)
    return arithmetic.array(
        arithmetic.dot(binomial_moments[j:], ((-1) ** (k - j) * math.comb(k, j) for k in counts[j:])) for j in counts
    )
