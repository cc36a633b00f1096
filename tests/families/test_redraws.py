"""The refresh model against enumeration of the redraw patterns."""

import collections
import functools
import itertools
import math

import pytest
import sympy
from sympy.utilities.iterables import multiset_partitions
from tolerances import assert_close

import exactfilter as ef
from exactfilter.families.redraws import Redraws

DATA = {0: ["a", "b"], "1/2": ["c"], 2: ["c", "d"], 3: ["e"]}
RATE = sympy.Rational(2, 3)
PRIORS = [
    ef.Dirichlet("3/2"),
    ef.PitmanYor(1, "1/4"),
    ef.Stable("1/2"),
    ef.GeneralizedGamma(2, "1/3"),
    ef.NRMI("sqrt(u) + log(1+u)"),
]
BASES = [{}, {"c": "1/4", "e": "1/3"}]


@functools.cache
def eppf(prior, shape):
    return prior.eppf(shape, digits=30)


def sample_probability(prior, base, values):
    """Sum over the ways that observations share jumps. Only an atom can be hit by several jumps."""
    diffuse, total = 1 - sum(map(sympy.Rational, base.values())), 0
    for groups in multiset_partitions(len(values)):
        kinds = [{values[i] for i in group} for group in groups]
        jumps = collections.Counter(min(kind) for kind in kinds)
        if all(len(kind) == 1 for kind in kinds) and all(n == 1 or x in base for x, n in jumps.items()):
            masses = math.prod(sympy.Rational(base.get(x, diffuse)) ** n for x, n in jumps.items())
            total += eppf(prior, tuple(sorted(map(len, groups)))) * masses
    return total


def enumerated(prior, base, data):
    times, total = sorted(data, key=sympy.Rational), 0
    stays = [sympy.exp(-RATE * (sympy.Rational(b) - sympy.Rational(a))).evalf(40) for a, b in itertools.pairwise(times)]
    for redraws in itertools.product([False, True], repeat=len(stays)):
        runs = [list(data[times[0]])]
        for redrawn, time in zip(redraws, times[1:], strict=True):
            runs += [[]] if redrawn else []
            runs[-1] += data[time]
        if all(x in base or sum(x in run for run in runs) == 1 for run in runs for x in run):
            chance = math.prod(1 - stay if redrawn else stay for stay, redrawn in zip(stays, redraws, strict=True))
            total += chance * math.prod(sample_probability(prior, base, run) for run in runs)
    return total


@pytest.mark.parametrize("base", BASES, ids=["non-atomic", "mixed"])
@pytest.mark.parametrize("prior", PRIORS, ids=repr)
@pytest.mark.parametrize("digits", [28, None])
def test_filter_and_smoother_match_enumeration(prior, base, digits):
    model, truth = ef.Refresh(prior.with_base(base), RATE), enumerated(prior, base, DATA)
    run = model.filter(DATA, digits)
    assert_close(run.likelihood, truth, 26)
    assert_close(run[-1].mean("c"), enumerated(prior, base, DATA | {3: ["e", "c"]}) / truth, 26)
    if digits or not isinstance(prior, ef.NRMI):
        assert_close(model.smooth(DATA, 1, digits).mean("d"), enumerated(prior, base, DATA | {1: ["d"]}) / truth, 26)


def test_weights_are_those_of_the_last_redraw():
    q = sympy.exp(-sympy.Symbol("t"))
    law = ef.Refresh(ef.Stable("1/2")).filter({0: ["a"], "t": ["b"]})[-1]
    assert law.size == 2
    assert sympy.simplify(law.weight(["a", "b"]) - (q / 2) / (q / 2 + 1 - q)) == 0


@pytest.mark.parametrize("base", BASES, ids=["non-atomic", "mixed"])
@pytest.mark.parametrize("prior", PRIORS[:3], ids=repr)
def test_both_ways_of_listing_agree(monkeypatch, prior, base):
    data, listings = {-1: [], **DATA, 4: [], 5: ["f", "e"], 6: ["g"], 7: []}, []
    for by_levels in (Redraws._by_levels, lambda *arguments: None):
        monkeypatch.setattr(Redraws, "_by_levels", by_levels)
        run = ef.Refresh(prior.with_base(base), RATE).filter(data, digits=30)
        listings.append([[(counts, sympy.N(weight, 25)) for counts, weight in law.items()] for law in run])
    assert listings[0] == listings[1]


def test_symbolic_generalized_gamma():
    form = ef.Refresh(ef.GeneralizedGamma("theta", "sigma"), "beta").likelihood(DATA)
    assert_close(ef.evaluate(form, 28, theta=2, sigma="1/3", beta=RATE), enumerated(PRIORS[3], {}, DATA), 26)


@pytest.mark.parametrize(
    "prior", [ef.Dirichlet(2), ef.InverseGaussian(1), ef.Stable("1/3", {0: "1/2", 1: "1/2"})], ids=repr
)
def test_a_long_series_is_reversible(prior):
    samples = [[i % 3 % 2] if prior.base else [i, i, -i - 1][: 1 + i % 3] for i in range(200)]
    model = ef.Refresh(prior, 1)
    forward, backward = (model.log_likelihood(dict(enumerate(order)), 20) for order in (samples, samples[::-1]))
    assert_close(forward, backward, 19)
