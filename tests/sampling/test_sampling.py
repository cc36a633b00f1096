"""Each sampler against exact probabilities and moments. Seeds are fixed; five standard errors are allowed."""

import collections
import itertools
import math
import pickle

import numpy as np
import pytest

import exactfilter as ef
from exactfilter.sampling.randomness import log_tilted_stable

BASES = {"non-atomic": None, "atomic": {"a": "1/2", "b": "1/3", "c": "1/6"}, "mixed": {"a": "1/2", "c": "1/10"}}
PRIORS = {
    "Dirichlet": ef.Dirichlet("3/2"),
    "Pitman-Yor": ef.PitmanYor("-1/4", "1/2"),
    "stable": ef.Stable("7/10"),
    "inverse Gaussian": ef.InverseGaussian(2, tau="1/4"),
    "generalized gamma": ef.GeneralizedGamma(3, "1/4", tau=2),
}
DATA = {0: {"a": 5, "b": 2}, 1: {"a": 1}}
every_base = pytest.mark.parametrize("base", BASES.values(), ids=BASES)
every_prior = pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)


def assert_mean(values, expected):
    values = np.array(values, float)
    error = max(values.std(), math.sqrt(float(expected) / len(values))) / math.sqrt(len(values))
    assert abs(values.mean() - float(expected)) <= 5 * error, (values.mean(), expected)


def assert_frequencies(outcomes, probability):
    for outcome, count in collections.Counter(outcomes).items():
        expected = float(probability(outcome)) * len(outcomes)
        assert expected > 0, outcome
        assert abs(count - expected) <= 5 * math.sqrt(expected) + 2, (outcome, count, expected)


def forecast(prior, base):
    return ef.Refresh(prior.with_base(base)).filter(DATA, digits=15)[-1].predict("1/4")


@every_prior
@every_base
def test_the_urn_gives_the_predictive_probabilities(prior, base):
    law = forecast(prior, base)
    assert_frequencies(list(map(tuple, law.sample(3, draws=20_000, seed=1))), law.probability)


@every_prior
@every_base
@pytest.mark.parametrize("new_values", [0, 4])
def test_measures_have_the_posterior_moments(prior, base, new_values):
    law = forecast(prior, base)
    drawn = law.sample_measure(6_000, seed=2, new_values=new_values)
    for powers in [{"a": 1}, {"b": 1}, {"c": 1}, {"a": 3}, {"a": 1, "b": 1}]:
        products = [math.prod(masses.get(x, 0) ** n for x, n in powers.items()) for masses, _ in drawn]
        assert_mean(products, law.moment(powers))
    assert all(sum(masses.values()) + rest == pytest.approx(1, rel=1e-12) for masses, rest in drawn[:50])
    assert (drawn[0].unassigned == 0) == (base is BASES["atomic"])


@every_prior
def test_new_values_come_in_size_biased_order(prior):
    drawn = ef.Refresh(prior).start().sample_measure(20_000, seed=3, new_values=2)
    assert_mean([masses[ef.NewValue(1)] for masses, _ in drawn], prior.eppf([2], 15))
    assert_mean([masses[ef.NewValue(1)] ** 2 for masses, _ in drawn], prior.eppf([3], 15))
    assert_mean([(1 - masses[ef.NewValue(1)]) * rest for masses, rest in drawn], prior.eppf([1, 1, 1], 15))


@every_prior
def test_long_sequences_have_the_right_number_of_values(prior):
    expected = sum(k * p for k, p in enumerate(prior.distinct_values(60, digits=15)))
    assert_mean([len(set(values)) for values in ef.Refresh(prior).start().sample(60, draws=2_000, seed=4)], expected)


@every_base
def test_fleming_viot_laws_of_every_kind_can_be_sampled(base):
    model, data = ef.FlemingViot(2, base), {0: {"a": 9, "b": 7}, "1/5": {"a": 8}, "2/5": {"b": 6, "c": 5}}
    for law in [model.smooth(data, at="1/10", digits=15), model.filter(data, digits=15)[-1].prune(3)]:
        assert_frequencies(list(map(tuple, law.sample(2, draws=10_000, seed=5))), law.probability)


@pytest.mark.parametrize("base", [None, BASES["mixed"]])
def test_a_users_prior_has_the_urn_but_no_measure(base):
    law = ef.Refresh(ef.NRMI("3*log(1+u)", base=base)).start(15).update(["a", "a", "b"])
    named = ef.FlemingViot(3, base).start(15).update(["a", "a", "b"])
    assert_frequencies(list(map(tuple, law.sample(2, draws=5_000, seed=6))), named.probability)
    with pytest.raises(ef.TooLargeError, match="named prior"):
        law.sample(100_000)
    with pytest.raises(ef.ExactFilterError, match="no exact sampler"):
        law.sample_measure()


@pytest.mark.parametrize(("sigma", "scale"), [(0.05, 0.3), (0.5, 7.5), (0.95, 1.0)])
def test_tilted_stable_variates_have_their_laplace_transform(sigma, scale):
    drawn = np.exp(log_tilted_stable(np.random.default_rng(7), sigma, np.full(20_000, scale)))
    assert_mean(np.exp(-drawn), math.exp(-scale * (2**sigma - 1)))


def orders(counts):
    return math.factorial(sum(counts.values())) // math.prod(map(math.factorial, counts.values()))


@pytest.mark.parametrize(
    "model",
    [
        ef.FlemingViot("1/2", {"a": "1/3", "b": "2/3"}, speed=2),
        ef.Model(ef.Dirichlet(2, ef.uniform(["a", "b"])), ef.DeathProcess("n*(n+1)/2")),
        ef.Refresh(ef.Stable("1/2", ef.uniform(["a", "b"]))),
    ],
    ids=["Fleming-Viot", "death process", "refresh"],
)
def test_simulated_data_follow_the_likelihood(model):
    rng = np.random.default_rng(8)
    drawn = [tuple(x.get("a", 0) for x in model.simulate([0, 0.5], [3, 2], rng).values()) for _ in range(1_000)]

    def probability(outcome):
        samples = [{"a": count, "b": size - count} for count, size in zip(outcome, [3, 2], strict=True)]
        return model.likelihood(dict(zip([0, 0.5], samples, strict=True)), 15) * math.prod(map(orders, samples))

    assert_frequencies(drawn, probability)


@pytest.mark.parametrize("model", [ef.FlemingViot(1), ef.Refresh(ef.InverseGaussian(1))], ids=["Dirichlet", "refresh"])
def test_ties_in_a_simulated_series_give_the_correlation(model):
    values = [next(iter(counts)) for counts in model.simulate(range(3_000), 1, seed=9).values()]
    assert_mean([a == b for a, b in itertools.pairwise(values)], model.correlation(1, 15))


def test_simulated_labels_are_text_and_avoid_the_atoms():
    model = ef.FlemingViot(20, {"v1": "1/1000000"})
    data = model.simulate([0, 1, 2], [4, 0, 2], seed=1)
    assert [sum(counts.values()) for counts in data.values()] == [4, 0, 2]
    assert data.labels[0] == "v2"
    assert model.likelihood(data, 15) > 0


def test_new_values_never_collide_with_earlier_draws():
    law = ef.FlemingViot(10**9).start()
    first = law.sample(2, seed=1)
    assert first == [ef.NewValue(1), ef.NewValue(2)]
    assert law.update(first).sample(1, seed=1) == [ef.NewValue(3)]


def test_a_seed_or_a_generator_fixes_the_draws():
    law = forecast(PRIORS["inverse Gaussian"], BASES["mixed"])
    assert law.sample(20, seed=5) == law.sample(20, seed=np.random.default_rng(5)) != law.sample(20, seed=6)
    measure = law.sample_measure(seed=5)
    assert pickle.loads(pickle.dumps(measure)) == measure == law.sample_measure(seed=5)


@every_prior
def test_nothing_can_be_drawn(prior):
    law = forecast(prior, BASES["mixed"])
    assert law.sample(0) == law.sample(3, draws=0) == law.sample_measure(0) == []


@pytest.mark.parametrize(
    "prior",
    [ef.Dirichlet("1e-9"), ef.Stable("1/1000"), ef.Stable("0.999"), ef.GeneralizedGamma("1e-6", "1/100")],
    ids=str,
)
@every_base
def test_extreme_parameters_still_give_probability_measures(prior, base):
    start = ef.Refresh(prior.with_base(base)).start(15)
    for law in (start, start.update(["a"])):
        for masses, rest in law.sample_measure(50, seed=1):
            assert sum(masses.values()) + rest == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ef.FlemingViot("theta").start().sample(1), "needs numbers"),
        (lambda: ef.FlemingViot(1).start().sample(-1), "whole number"),
        (lambda: ef.FlemingViot(1).start().sample(1, seed="x"), "seed"),
        (lambda: ef.FlemingViot(1).start().sample(10**9), "limits"),
        (lambda: ef.FlemingViot(1).start().sample_measure(10**6, new_values=10**6), "limits"),
        (lambda: ef.FlemingViot(1).simulate([0, "t"], 1), "needs numbers"),
        (lambda: ef.FlemingViot(1).simulate([1, 0], 1), "must be positive"),
        (lambda: ef.FlemingViot(1).simulate(5, 1), "as a list"),
        (lambda: ef.FlemingViot(1).simulate([0, 1, 2], [1, 2]), "one for each"),
        (lambda: ef.FlemingViot(1).simulate(range(10**9), 1), "limits"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        call()


@pytest.mark.parametrize("gap", [0, "1/5"])
def test_draws_from_a_law_with_too_many_components_to_weigh(gap):
    data = {f"{i} / 20": {"a": 1, i // 2: 1} for i in range(40)}
    law, draws = ef.FlemingViot(1).filter(data, 10)[-1].predict(gap), 4000
    with pytest.raises(ef.TooLargeError):
        law.top(1)
    seen = collections.Counter(value for (value,) in law.sample(1, draws, seed=1))
    for label in ("a", 19, 17):
        mean = float(law.mean(label))
        assert abs(seen[label] / draws - mean) < 5 * math.sqrt(mean * (1 - mean) / draws)


def test_a_simulation_builds_each_row_of_stirling_numbers_once(monkeypatch):
    built, next_row = [], ef.GibbsPrior._next_stirling_row
    monkeypatch.setattr(ef.GibbsPrior, "_next_stirling_row", lambda *given: built.append(1) or next_row(*given))
    ef.Refresh(ef.Stable("1/2", ef.uniform(["a", "b"])), 0).simulate(range(40), size=3, seed=1)
    assert 0 < len(built) <= 120
