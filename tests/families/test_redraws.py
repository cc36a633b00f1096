"""The refresh model against enumeration of the redraw patterns."""

import collections
import functools
import itertools
import math

import numpy as np
import pytest
import sympy
from flint import arb
from flint_settings import working
from sympy.utilities.iterables import multiset_partitions
from tolerances import assert_close

import exactfilter as ef
from exactfilter.arithmetic.balls import Balls
from exactfilter.families import redraws
from exactfilter.families.redraws import Redraws
from exactfilter.filtering.plan import Needs
from exactfilter.mixture import Mixture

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
    for pattern in itertools.product([False, True], repeat=len(stays)):
        runs = [list(data[times[0]])]
        for redrawn, time in zip(pattern, times[1:], strict=True):
            runs += [[]] if redrawn else []
            runs[-1] += data[time]
        if all(x in base or sum(x in run for run in runs) == 1 for run in runs for x in run):
            chance = math.prod(1 - stay if redrawn else stay for stay, redrawn in zip(stays, pattern, strict=True))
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


@pytest.mark.parametrize("later", [{"a": 1}, {"a": 200, "b": 100}, {"b": 300}], ids=str)
def test_dropped_runs_are_enclosed_whatever_comes_later(monkeypatch, later):
    """Runs are dropped at 10 bits and all else is computed with 200, so the bound alone has to cover them."""
    model = ef.Refresh(ef.Dirichlet(1, {"a": "1/2", "b": "1/2"}), "3/2")
    history = model.filter({time: {"a": 2, "b": 1} for time in range(40)} | {40: later})[-1]._given.history

    def likelihood(capped):
        family = Redraws(Balls(10), model.prior, model.dual)
        with working(200):
            return family.likelihood(family.plan(history, Needs(capped=capped)), ())

    truth = likelihood(capped=False)
    assert likelihood(capped=True).contains(truth)
    assert likelihood(capped=True).rad() < truth / 16
    monkeypatch.setattr(redraws, "up_to", lambda bound: arb(0))
    assert not likelihood(capped=True).overlaps(truth)


def test_the_addition_rule_gives_every_sample_of_two_atoms():
    """Under this prior the first atom's mass is Beta(3/2, 3/2)."""
    halves, uneven = {"a": "1/2", "b": "1/2"}, ef.InverseGaussian(1, base={"a": "1/5", "b": "4/5"})
    columns = np.array([(a, b) for a in range(0, 140, 3) for b in range(0, 140, 7)]).T
    with working(100):
        balls = Balls(100)
        mixture = Mixture(("b", "a"), columns, balls.full(columns.shape[1], balls.one))
        for prior, second_way, some in [
            (ef.PitmanYor(1, "1/2", halves), ef.Dirichlet(3, halves), mixture),
            (uneven, uneven, mixture.rows(mixture.levels < 60)),
        ]:
            found = prior.weights(balls, some)
            assert found.accuracy() > 80
            assert all(map(arb.overlaps, found, second_way.probabilities(balls, some), strict=True))


def test_many_values_are_taken_together_by_their_counts():
    """Against the EPPF in closed form, and the number of set partitions with the same sizes."""
    prior, half = ef.PitmanYor(1, "1/4", {"a": "1/2"}), sympy.S.Half
    columns = np.array([[1, 0, 1], *([1 + j % 3, j % 2 * 5, 0] for j in range(40))])
    with working(100):
        balls = Balls(100)
        mixture = Mixture(("a", *range(40)), columns, balls.full(3, balls.one))
        found = zip(prior.probabilities(balls, mixture), prior.probability_bounds(balls, mixture), strict=True)
        for counts, (probability, bound) in zip(columns.T.tolist(), found, strict=True):
            sizes = [count for count in counts if count]
            ties = collections.Counter(filter(None, counts[1:])).values()
            samples = sympy.factorial(sum(sizes)) / math.prod(map(math.factorial, [*sizes, *ties]))
            openings = math.prod(1 + k * prior.sigma for k in range(1, len(sizes))) / sympy.factorial(sum(sizes))
            repeats = math.prod(sympy.rf(1 - prior.sigma, size - 1) for size in sizes)
            assert probability.overlaps(balls.number(openings * repeats * half ** len(sizes)))
            assert bound.overlaps(balls.number(1 / samples))
            assert probability < bound
