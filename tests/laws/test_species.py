"""New values in further draws, against sums of predictive probabilities over every possible sample."""

import collections

import mpmath
import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef
from exactfilter.laws import species

DATA = {0: {"a": 2, "b": 1}, "1/2": {"a": 1, "c": 1}}
MIXED = {"a": "1/4", "z": "1/4"}


class TwoKinds(ef.Prior):
    """An even mixture of two Dirichlet processes, given by its EPPF alone."""

    def __init__(self, base=None):
        self.base = base

    def partition_probability(self, blocks):
        return (ef.Dirichlet(1).eppf(blocks) + ef.Dirichlet(3).eppf(blocks)) / 2


def by_enumeration(law, old, further):
    samples = [()]
    for _ in range(further):
        samples = [(*s, x) for s in samples for x in [*old, *range(len(set(s) - set(old)) + 1)]]
    chances = [0] * (further + 1)
    for sample, orders in collections.Counter(tuple(sorted(s, key=str)) for s in samples).items():
        chances[len(set(sample) - set(old))] += orders * law.probability(list(sample))
    return chances


MODELS = [
    ef.FlemingViot("3/2"),
    ef.FlemingViot(2, MIXED),
    ef.Refresh(ef.Dirichlet(2, MIXED)),
    ef.Refresh(ef.PitmanYor("-1/4", "1/3")),
    ef.Refresh(ef.Stable("1/3", MIXED)),
    ef.Refresh(ef.GeneralizedGamma(1, "1/3", base=MIXED)),
    ef.Refresh(TwoKinds(MIXED)),
    ef.Refresh(ef.NRMI("log(1 + u) + sqrt(u)")),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_filters_forecasts_smoothers_and_pruned_laws(model):
    last = model.filter(DATA, digits=20)[-1]
    for law in (last, last.predict("1/3"), model.smooth(DATA, "1/4", digits=20), last.predict(1).prune(count=2)):
        expected = by_enumeration(law, list({*"abc", *model.prior.base.atoms}), 3)
        for got, want in zip(law.new_values(3), expected, strict=True):
            assert_close(got, want, 18)
        assert_close(law.expected_new_values(3), sum(j * p for j, p in enumerate(expected)), 18)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_prior_has_the_mean_of_its_law(model):
    prior = model.prior.with_base(None)
    law = prior.distinct_values(6, digits=25)
    assert_close(prior.expected_distinct(6, digits=20), sum(k * p for k, p in enumerate(law)), 19)
    fresh = ef.Refresh(prior).start(digits=20).new_values(6)
    assert fresh[0] == 0
    assert_close(fresh[4], law[4], 19)


def test_moments_give_what_the_lumped_mixture_gives(monkeypatch):
    law = ef.FlemingViot(2, MIXED).filter(DATA, digits=30)[-1]
    chances, mean = list(law.new_values(12)), law.expected_new_values(12)
    monkeypatch.setattr(species, "_urns", lambda *_: None)
    for got, want in zip([*law.new_values(12), law.expected_new_values(12)], [*chances, mean], strict=True):
        assert_close(got, want, 29)


def test_closed_forms():
    theta, sigma = sympy.symbols("theta sigma")
    assert sympy.cancel(ef.PitmanYor(theta, sigma).expected_distinct(2) - 2 + (1 - sigma) / (1 + theta)) == 0
    assert ef.Dirichlet(1).expected_distinct(100) == sympy.harmonic(100)
    law = ef.FlemingViot(theta).start().update(["a"]).predict("t")
    assert sympy.simplify(law.new_values(1)[1] - law.new_value_probability()) == 0
    assert sympy.simplify(sum(law.new_values(3)) - 1) == 0


@pytest.mark.parametrize(("theta", "sigma"), [(3, 0), (0, 0.5), (-0.25, 0.5), (10**9, 0.25)])
def test_a_million_draws(theta, sigma):
    size, prior = 10**6, ef.PitmanYor(theta, sigma)
    with mpmath.workdps(60):
        if sigma:
            want = mpmath.rf(theta + sigma, size) / mpmath.rf(theta + 1, size - 1) / sigma - theta / sigma
        else:
            want = theta * (mpmath.psi(0, theta + size) - mpmath.psi(0, theta))
        assert_close(prior.expected_distinct(size, digits=30), str(want), 29)
        assert_close(prior.expected_distinct(size), str(want), 29)


def test_many_draws_have_the_mean_of_the_closed_form():
    for model in MODELS[1], MODELS[4]:
        law = model.filter(DATA, digits=30)[-1].predict(1)
        assert_close(sum(j * p for j, p in enumerate(law.new_values(150))), law.expected_new_values(150), 27)


def test_a_gamma_measure_draws_as_its_dirichlet_components_do():
    law = ef.DawsonWatanabe(2, 1, MIXED).filter(DATA, digits=25)[-1].predict(1)
    prior = ef.FlemingViot(2, MIXED).start()
    for j in range(4):
        assert_close(law.new_values(3)[j], sum(w * prior.update(m).new_values(3)[j] for m, w in law.items()), 23)
    assert_close(law.expected_new_values(3), sum(j * p for j, p in enumerate(law.new_values(3))), 23)


def test_edges():
    atomic = ef.FlemingViot(1, ef.uniform(["a", "b"])).start()
    assert (list(atomic.new_values(2)), atomic.expected_new_values(2)) == ([1, 0, 0], 0)
    assert list(ef.FlemingViot(1).start().new_values(0)) == [1]
    assert [ef.Stable("1/2").expected_distinct(n) for n in (0, 1)] == [0, 1]
    with pytest.raises(ef.ExactFilterError, match="further draws"):
        atomic.new_values(-1)
    with pytest.raises(ef.TooLargeError):
        ef.FlemingViot(1).start(digits=15).new_values(10**9)
