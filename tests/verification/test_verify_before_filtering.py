"""A user's pair is checked up to the level of the data, and no further."""

import pytest
import sympy

import exactfilter as ef
from exactfilter.arithmetic.exact import Exact
from exactfilter.judge import Judge
from exactfilter.laws import consistency
from exactfilter.priors.base_measure import BaseMeasure

DATA = {0: ["a", "a", "b"], "1/2": ["a", "b"]}


def wrong_from(level, prior=None):
    rate = ef.DeathProcess(
        lambda n: n * (n + 1) / 2 + sympy.Piecewise((0, n < level), (sympy.Rational(1, 10**400), True))
    )
    return ef.Model(prior or ef.Dirichlet(2), rate)


def test_a_true_pair_filters_as_fleming_viot():
    pair = ef.Model(ef.Dirichlet("theta"), ef.DeathProcess("3*n*(n + theta - 1)/2"))
    assert pair.likelihood(DATA) == ef.FlemingViot("theta", speed=3).likelihood(DATA)


@pytest.mark.parametrize(
    "model",
    [
        ef.Model(ef.Dirichlet(2), ef.DeathProcess("n")),
        ef.Model(ef.Dirichlet(2, {"a": "1/3", "b": "2/3"}), ef.Kingman(3)),
        ef.Model(ef.Dirichlet("theta"), ef.Kingman("phi")),
        ef.Model(ef.Stable("1/2"), ef.Kingman(1)),
        ef.Model(ef.Stable("1/2", ef.uniform(["a", "b", "c", "d", "e"])), ef.Kingman(1)),
        ef.Model(ef.InverseGaussian(1), ef.DeathProcess("n")),
        ef.Model(ef.NRMI("sqrt(u) + log(1 + u)"), ef.Kingman(1)),
    ],
    ids=repr,
)
def test_a_false_pair_is_refused_but_keeps_its_transitions(model):
    for run in (model.filter, model.smooth, model.likelihood):
        with pytest.raises(ef.ExactFilterError, match=r"cannot be a model.*ef\.verify"):
            run(DATA)
    assert model.transition([2], [2], 0) == 1
    assert model.transition([2], [1], 1) != 0


@pytest.mark.parametrize("prior", [ef.Dirichlet(2), ef.PitmanYor(2, 0), ef.PitmanYor(2, 0, {"a": "1/3"})], ids=repr)
def test_only_the_levels_that_the_data_reach_count(prior):
    law = wrong_from(6, prior).filter(DATA)[-1]
    assert law.variance("a") == ef.FlemingViot(2, prior.base).filter(DATA)[-1].variance("a")
    with pytest.raises(ef.ExactFilterError, match="cannot be a model"):
        law.update(["a"])


@pytest.mark.parametrize("prior", [ef.Dirichlet(2), ef.PitmanYor(2, 0), ef.NRMI("2*log(1 + u/3)")], ids=repr)
def test_a_fault_at_level_five_thousand(prior):
    model = wrong_from(5000, prior)
    model.filter({0: {"a": 4998}, 1: ["a"]})
    with pytest.raises(ef.ExactFilterError, match="n = 5000"):
        model.filter({0: {"a": 4999}, 1: ["a"]})


def test_the_base_matters():
    halves = ef.uniform(["a", "b"])
    arcsine = ef.Model(ef.Stable("1/2", halves), ef.Kingman(1))
    assert arcsine.likelihood(DATA) == ef.FlemingViot(1, halves).likelihood(DATA)
    assert ef.Model(ef.Dirichlet(1, {"a": 1}), ef.DeathProcess("n")).likelihood({0: ["a", "a"], 1: ["a"]}) == 1


@pytest.mark.parametrize("base", [None, {"a": "p"}])
def test_the_forced_rates_are_the_reversible_ones(base):
    prior, dual = ef.Dirichlet("theta", base), ef.DeathProcess("c*n*(theta + n - 1)")
    exact = Exact([*prior.inputs(), *dual.inputs()])
    equations = consistency.reversibility(exact, prior, dual, consistency.histories(prior.base, 2, 5))
    assert Judge().settle(equations) == ("proved", None)
    assert consistency.ForcedRates.of(prior, dual).hold_at_every_level()


def test_histories_list_each_pattern_once():
    partitions = [len(list(consistency.histories(BaseMeasure(), 1, size))) for size in range(1, 6)]
    assert partitions == [1, 3, 6, 11, 18]
    assert len(list(consistency.histories(BaseMeasure(ef.uniform([1, 2])), 2, 3))) == 4 + 6 + 6
