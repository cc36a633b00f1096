"""A user's prior gives one formula, and everything else follows from defaults."""

import numpy as np
import pytest
import sympy
from sympy import rf
from tolerances import assert_close

import exactfilter as ef
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.mixture import Mixture
from exactfilter.priors.prior import Prior

BASE = {"a": "1/3", "b": "1/4"}
DATA = {0: {"a": 3, "x": 2}, "1/2": {"a": 1, "b": 2, "x": 1}, 1: {"y": 2, "a": 1}}


def pitman_yor_weight(prior, size, groups):
    return sympy.Mul(*(prior.theta + k * prior.sigma for k in range(1, groups))) / rf(prior.theta + 1, size - 1)


class ByWeights(ef.GibbsPrior):
    def __init__(self, theta, sigma, base=None):
        self.theta, self.sigma, self.base = theta, sigma, base

    weight = pitman_yor_weight


class ByPartitions(ef.Prior):
    def __init__(self, theta, sigma, base=None):
        self.theta, self.sigma, self.base = theta, sigma, base

    def partition_probability(self, blocks):
        repeats = sympy.Mul(*(rf(1 - self.sigma, size - 1) for size in blocks))
        return pitman_yor_weight(self, sum(blocks), len(blocks)) * repeats


each_kind = pytest.mark.parametrize("kind", [ByWeights, ByPartitions])


@each_kind
@pytest.mark.parametrize("base", [None, BASE])
def test_it_filters_as_the_named_prior_does(kind, base):
    own, named = (ef.Refresh(make(2, 0.25, base)) for make in (kind, ef.PitmanYor))
    assert own.likelihood(DATA) == named.likelihood(DATA)
    assert_close(own.smooth(DATA, at="1/2", digits=25).mean("a"), named.smooth(DATA, at="1/2").mean("a"), 24)
    assert own.prior.distinct_values(6) == named.prior.distinct_values(6)


@each_kind
def test_it_takes_symbols_and_is_verified(kind):
    prior = kind("theta", "sigma")
    assert prior.eppf([3, 1]) == ef.PitmanYor("theta", "sigma").eppf([3, 1])
    assert prior.subs(theta=1, sigma="1/2") == kind(1, 0.5)
    assert ef.verify(ef.Refresh(prior), size=3).passed


@each_kind
def test_a_dirichlet_process_in_disguise_suits_kingman(kind):
    own = ef.Model(kind(2, 0, BASE), ef.Kingman(2))
    assert_close(own.likelihood(DATA, digits=25), ef.FlemingViot(2, BASE).likelihood(DATA), 24)
    with pytest.raises(ef.ExactFilterError, match="cannot be a model"):
        ef.Model(kind(2, "1/3"), ef.Kingman(2)).likelihood(DATA)


@each_kind
def test_its_observations_can_be_drawn(kind):
    pairs = ef.Refresh(kind(1, "1/2")).start().sample(2, draws=2000, seed=1)
    assert sum(first == second for first, second in pairs) == pytest.approx(500, abs=80)


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({}, "must define partition_probability"),
        ({"partition_probability": lambda self, blocks: 1 / sum(blocks)}, "has been rounded"),
        ({"partition_probability": lambda self, blocks: sympy.Rational(1, sum(blocks))}, r"not a prior.*\[2\]"),
    ],
)
def test_an_unfit_formula_is_refused(methods, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        type("Unfit", (ef.Prior,), methods)().eppf([2])


def test_data_that_it_rules_out_are_refused():
    class TwoSpecies(ef.GibbsPrior):
        sigma = -1

        def weight(self, size, groups):
            return sympy.ff(2, groups) / rf(2, size)

    assert TwoSpecies().distinct_values(4) == [0, sympy.Rational(2, 5), sympy.Rational(3, 5), 0, 0]
    with pytest.raises(ef.ExactFilterError, match="the prior rules it out"):
        ef.Refresh(TwoSpecies()).start().update(["a", "b", "c"]).mean("a")


def test_a_sum_over_too_many_partitions_is_refused():
    with pytest.raises(ef.TooLargeError, match="GibbsPrior"):
        ef.Refresh(ByPartitions(1, "1/2", BASE)).likelihood({0: {"a": 200}}, digits=10)


@pytest.mark.parametrize("atom", [[], [0], [0, 1, 3], [40, 33, 70], [0, 5, 400], [10**6, 10**6 + 2]], ids=str)
def test_the_windows_of_the_dirichlet_prior_give_the_ratio_of_probabilities(atom):
    prior, sample = ef.Dirichlet("3/2", BASE), (("a", 2), ("b", 1), ("x", 3), ("y", 2))
    columns = np.array([atom, range(1, len(atom) + 1)], np.int32)

    def by(predictive):
        return Calculator(prior.inputs(), 25).values(
            lambda a: predictive(prior, a, Mixture(("a", "x"), columns, a.full(len(atom), a.one)), sample)
        )

    assert len(by(ef.Dirichlet.predictive)) == len(atom)
    for window, ratio in zip(by(ef.Dirichlet.predictive), by(Prior.predictive), strict=True):
        assert_close(window, ratio, 24)
