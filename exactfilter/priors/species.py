"""How many new values further draws bring, under the priors that have an urn."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import sympy

from exactfilter.arithmetic import trees
from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.mixture import Mixture
from exactfilter.resources import track
lazy from exactfilter.priors.dirichlet import Dirichlet
lazy from exactfilter.priors.gibbs import GibbsPrior

WAY_OUT = "Ask about fewer draws, or for digits"
_WRITTEN_OUT = 1000  # up to so many draws an exact mean is a plain sum
_WRITTEN_OUT_WITH_SYMBOLS = 12


class Urn(NamedTuple):
    """With the probability `weight`, the next draw follows `size` observations that came from `groups` jumps."""

    size: int
    groups: int
    weight: Value


def urns_of(arithmetic: Arithmetic, prior: GibbsPrior, mixture: Mixture) -> list[Urn]:
    """The urns of a mixture of weights. Under the Dirichlet prior the groups do not matter, and count as none."""
    weights: dict[tuple[int, int], list[Value]] = {}
    for size, groups, weight in _by_level(mixture) if prior.dirichlet else _urns(arithmetic, prior, mixture):
        weights.setdefault((size, groups), []).append(weight)
    totals = arithmetic.normalized(arithmetic.array(map(arithmetic.total, weights.values())))
    return [Urn(*state, weight) for state, weight in zip(weights, totals, strict=True)]


def _by_level(mixture: Mixture) -> Iterator[Urn]:
    levels = mixture.lumped(mixture.labels)
    return (Urn(size, 0, weight) for size, weight in zip(levels.levels.tolist(), levels.values, strict=True))


def _urns(arithmetic: Arithmetic, prior: GibbsPrior, mixture: Mixture) -> Iterator[Urn]:
    """An atom's observations came from an unknown number of jumps."""
    laws = prior.laws_of_jumps(arithmetic, mixture)
    for size, weight, (fewest, chances) in zip(mixture.levels.tolist(), mixture.values, laws, strict=True):
        yield from (Urn(size, groups, weight * chance) for groups, chance in enumerate(chances, fewest))


def mean_formula(theta: sympy.Expr, sigma: sympy.Expr, size: int, groups: int, further: sympy.Expr) -> sympy.Expr:
    """The expected number of new jumps in `further` draws from a Pitman-Yor urn."""
    total = theta + size
    if sigma == 0:
        last, first = (trees.unevaluated(sympy.polygamma, sympy.S.Zero, x) for x in (total + further, total))
        return theta * (last - first)
    rising = functools.partial(trees.unevaluated, sympy.RisingFactorial)
    if not size:  # theta may be zero
        return rising(theta + sigma, further) / (sigma * rising(theta + 1, further - 1)) - theta / sigma
    return (groups + theta / sigma) * (rising(total + sigma, further) / rising(total, further) - 1)


def expected_jumps(arithmetic: Arithmetic, prior: GibbsPrior, urns: Sequence[Urn], further: int) -> Value:
    """The expected number of new jumps in one or more `further` draws."""
    if not (prior.tilt and prior.tilt.beta == 0):
        return mean_of(arithmetic, new_jumps(arithmetic, prior, urns, further))
    means = (_mean(arithmetic, prior.tilt.theta, prior.sigma, urn, further) for urn in urns)
    return arithmetic.dot((urn.weight for urn in urns), means)


def _mean(arithmetic: Arithmetic, theta: sympy.Expr, sigma: sympy.Expr, urn: Urn, further: int) -> Value:
    longest = _WRITTEN_OUT if theta.is_Rational and sigma.is_Rational else _WRITTEN_OUT_WITH_SYMBOLS
    if arithmetic.balls or further > longest:
        return arithmetic.number(mean_formula(theta, sigma, urn.size, urn.groups, sympy.Integer(further)))
    mass, discount, new = arithmetic.number(theta), arithmetic.number(sigma), arithmetic.zero
    for size in range(urn.size, urn.size + further):
        new += (mass + discount * (new + urn.groups)) / (mass + size) if size else 1
    return new


def mean_of(arithmetic: Arithmetic, law: Array) -> Value:
    """The mean of a law on 0, 1, 2, ..."""
    return (law * arithmetic.progression(arithmetic.zero, len(law))).total()


def new_jumps(arithmetic: Arithmetic, prior: GibbsPrior, urns: Sequence[Urn], further: int) -> Array:
    """The law of the number of new jumps. That of j is V(n + further, k + j) / V(n, k) times a Stirling number."""
    cost = arithmetic.prices.of(entries=2 * len(urns) * further**2, stored=6 * further, terms=further / 10)
    arithmetic.require(cost + prior.cost(arithmetic, max(urn.size for urn in urns) + further), "This law", WAY_OUT)
    zero, law = arithmetic.array([arithmetic.zero]), arithmetic.full(further + 1, arithmetic.zero)
    for size, groups, weight in urns:
        certain = 0 if size else 1  # the very first draw is new
        size, groups, draws = size + certain, groups + certain, further - certain
        discounts = arithmetic.progression(arithmetic.number(groups), draws) * arithmetic.number(prior.sigma)
        ways = arithmetic.array([weight / prior.gibbs_weights(arithmetic, size, range(groups, groups + 1))[0]])
        for drawn in track(range(draws), "Drawing from the urn"):
            joined = ways * (-discounts[: drawn + 1] + (size + drawn))
            ways = arithmetic.concatenate([joined, zero]) + arithmetic.concatenate([zero, ways])
        chances = ways * prior.gibbs_weights(arithmetic, size + draws, range(groups, groups + draws + 1))
        law += arithmetic.concatenate([zero[:certain], chances])
    return law


def new_values(arithmetic: Arithmetic, prior: GibbsPrior, urns: Sequence[Urn], further: int) -> Array:
    """The law of the number of new jumps that miss the atoms of the base."""
    if prior.dirichlet:
        return _by_landings(arithmetic.balls or arithmetic, prior.dirichlet, urns, further)
    law = new_jumps(arithmetic, prior, urns, further)
    if not prior.base.atoms:
        return law
    scalars = arithmetic.balls or arithmetic
    on_atoms = scalars.full(further, scalars.number(1 - prior.base.diffuse))
    return _nested(scalars, scalars.array(law), on_atoms, scalars.number(prior.base.diffuse))


def _by_landings(arithmetic: Arithmetic, prior: Dirichlet, urns: Sequence[Urn], further: int) -> Array:
    """The number of draws that land on new values is beta-binomial."""
    operations = further * (5 * len(urns) + 20 * further.bit_length() ** 2)
    terms = (len(urns) + further) * further / 10
    arithmetic.cost(operations, 10 * further, terms).require("This law", WAY_OUT)
    elsewhere = arithmetic.full(further + 1, arithmetic.zero)
    for size, _, weight in track(urns, "Drawing from the urn"):
        known = arithmetic.number(prior.theta * (1 - prior.base.diffuse)) + size
        risings = arithmetic.products(arithmetic.progression(known, further))
        elsewhere += risings * (weight / arithmetic.rising_factorial(arithmetic.number(prior.theta) + size, further))
    return among_landings(arithmetic, prior, elsewhere[::-1] * binomials(arithmetic, further))


def among_landings(arithmetic: Arithmetic, prior: Dirichlet, landings: Array) -> Array:
    """The law of the number of new values, from P(s draws land on them) / (mass)_s for each s.

    With the `mass` of the base's non-atomic part, s draws have the generating function (mass z)_s / (mass)_s.
    """
    steps = arithmetic.progression(arithmetic.zero, len(landings) - 1)
    return _nested(arithmetic, landings, steps, arithmetic.number(prior.theta * prior.base.diffuse))


def _nested(arithmetic: Arithmetic, scales: Array, constants: Array, slope: Value) -> Array:
    """The coefficients of the sum over s of scales[s] times the product over i < s of (constants[i] + slope z)."""

    def halves(first: int, stop: int) -> tuple[Array, Array]:
        """That sum for the terms between, and the product of all their factors."""
        if stop == first + 1:
            constant = constants[first] if first < len(constants) else arithmetic.one
            return scales[first:stop], arithmetic.array([constant, slope])
        middle = (first + stop) // 2
        (early, factors), (late, later_factors) = halves(first, middle), halves(middle, stop)
        padding = arithmetic.full(stop - middle, arithmetic.zero)
        total = arithmetic.concatenate([early, padding]) + arithmetic.convolve(factors, late)
        return total, arithmetic.convolve(factors, later_factors)

    return halves(0, len(scales))[0]


def binomials(arithmetic: Arithmetic, size: int) -> Array:
    """C(size, 0), ..., C(size, size)."""
    factorials = arithmetic.factorials(size)
    return factorials[-1] / (factorials * factorials[::-1])


def mean_from_ties(arithmetic: Arithmetic, ties: Sequence[Value]) -> Value:
    """The expected number of new values in n draws, from the chances that 1, ..., n draws all show one new value.

    A value of mass p shows with probability 1 - (1 - p)^n, which expands in the powers of p.
    """
    signed = (tie if size % 2 else -tie for size, tie in enumerate(ties, 1))
    return arithmetic.dot(signed, binomials(arithmetic, len(ties))[1:])
