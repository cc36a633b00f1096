"""Dawson-Watanabe against an oracle that knows only the Cox-Ingersoll-Ross transition's Laplace transform."""

import collections
import math
import pickle
import time

import mpmath
import numpy as np
import pytest
import sympy
from flint import arb, arb_series, fmpq
from flint_settings import working

import exactfilter as ef
from exactfilter.families.gamma_cells import GammaCells

THETA, BETA, SPEED = fmpq(3, 2), fmpq(2, 3), fmpq(5, 4)
BASES = {"non-atomic": {}, "atomic": {"a": "1/2", "b": "1/3", "c": "1/6"}, "mixed": {"a": "1/2", "d": "1/10"}}
DATA = {0: {"a": 2, "b": 1}, "1/2": {}, 1: {"a": 1, "c": 2}, 2: {"b": 2}}
TINY = fmpq(1, 10**60)  # the mass of the atom that stands for a value of the non-atomic base
every_base = pytest.mark.parametrize("base", BASES.values(), ids=BASES)


def model_with(base):
    return ef.DawsonWatanabe(str(THETA), str(BETA), base, str(SPEED))


def expectation(alpha, factors):
    """E prod z^power exp(-tilt z) over (time, power, tilt), for the stationary process.

    Going backwards, the function of z is exp(-tilt z) times a polynomial. Its image under the transition comes from
    derivatives in u of E[exp(-u z_t) | z] = (1 + c u)^-alpha exp(-z e u / (1 + c u)).
    """
    polynomial, tilt, earlier = [arb(1)], arb(0), [None, *(when for when, _, _ in factors)]
    for (when, power, own), before in reversed(list(zip(factors, earlier, strict=False))):
        polynomial, tilt = [arb(0)] * power + polynomial, tilt + own
        decay = arb(0) if before is None else arb(-SPEED * BETA * (when - before) / 2).exp()
        u, spread = arb_series([tilt, -1]), (1 - decay) / BETA
        term, moved = (-alpha * (1 + spread * u).log()).exp(), decay * u / (1 + spread * u)
        tilt, step, image = moved[0], -arb_series([0, *moved.coeffs()[1:]]), []
        for degree in range(len(polynomial)):
            image.append(sum(c * math.factorial(m) * term[m] for m, c in enumerate(polynomial)))
            term = term * step / (degree + 1)
        polynomial = image
    return polynomial[0]


def oracle(base, data, at=0, powers=(), tilts=()):
    """The likelihood, times the posterior mean of prod z^power exp(-tilt z) at a time."""
    masses = {label: fmpq(mass) for label, mass in base.items()}
    values = {label for counts in data.values() for label in counts} - set(base)
    rest = 1 - sum(masses.values())
    with working(600, series_length=16):
        result = arb(rest / TINY) ** len(values)
        for label, mass in (masses | dict.fromkeys(values, TINY) | {"rest": rest}).items():
            factors = [(fmpq(when), counts.get(label, 0), 1) for when, counts in data.items()]
            result /= math.prod(math.factorial(count) for _, count, _ in factors)
            factors.append((fmpq(at), dict(powers).get(label, 0), dict(tilts).get(label, 0)))
            result *= expectation(arb(THETA * mass), sorted(factors))
        return sympy.Float(result.str(55, radius=False), 55)


def assert_close(value, expected, digits=29):
    assert abs(sympy.N(value, 50) / expected - 1) < sympy.Rational(1, 10**digits), (value, expected)


@every_base
@pytest.mark.parametrize("digits", [30, None])
def test_likelihood(base, digits):
    assert_close(model_with(base).likelihood(DATA, digits), oracle(base, DATA))


@every_base
@pytest.mark.parametrize("at", [-1, 0, "1/4", "1/2", 1, "3/2", 2, 3])
def test_smoothed_moments(base, at):
    law = model_with(base).smooth(DATA, at=at, digits=30)
    for powers in [{"a": 1}, {"b": 2}, {"a": 1, "c": 3}]:
        assert_close(law.moment(powers), oracle(base, DATA, at, powers) / oracle(base, DATA))


@every_base
@pytest.mark.parametrize("at", ["1/4", 1, 2])
def test_the_listed_components_have_the_laplace_transform_of_the_posterior(base, at):
    law, tilts = model_with(base).smooth(DATA, at=at, digits=40), {"a": 1, "b": 2, "c": 3}
    shapes = {label: sympy.Rational(str(THETA)) * sympy.Rational(base.get(label, 0)) for label in tilts}
    components = list(law.items())
    transform = sum(
        weight * math.prod((1 + tilt / law.rate) ** -(shapes[x] + counts.get(x, 0)) for x, tilt in tilts.items())
        for counts, weight in components
    )
    assert_close(transform, oracle(base, DATA, at, tilts=tilts) / oracle(base, DATA))
    assert len(components) == law.size
    for counts, weight in components:
        assert_close(law.weight(counts), weight)


@every_base
def test_filtering_step_by_step(base):
    model = model_with(base)
    law = model.start(30).update(DATA[0]).predict("1/2").update([]).predict("1/4").predict("1/4")
    past, longer = dict(list(DATA.items())[:2]), dict(list(DATA.items())[:3])
    assert_close(law.mean("b"), oracle(base, past, 1, {"b": 1}) / oracle(base, past))
    assert_close(law.probability(DATA[1]), oracle(base, longer) / oracle(base, past))
    assert_close(law.update(DATA[1]).variance("a"), model.filter(DATA, 40)[2].variance("a"))


def test_closed_forms():
    theta, beta, t = sympy.symbols("theta beta t")
    model, growth = ef.DawsonWatanabe(theta, beta, {"a": 1}), sympy.exp(beta * t / 2)
    law = model.start().update({"a": 1}).predict(t)
    assert sympy.cancel(law.weight({"a": 1}) - beta / ((beta + 1) * growth - 1)) == 0
    assert sympy.cancel(law.mean("a") - theta / beta - ((theta + 1) / (beta + 1) - theta / beta) / growth) == 0
    form = ef.DawsonWatanabe(theta, beta, speed="5/4").likelihood({0: ["a", "b"], "s": ["a"], "s + t": ["c"]})
    value = ef.evaluate(form, 30, theta="3/2", beta="2/3", s=1, t="1/2")
    assert_close(value, oracle({}, {0: {"a": 1, "b": 1}, 1: {"a": 1}, "3/2": {"c": 1}}))


def test_types_are_independent():
    law = model_with(BASES["mixed"]).smooth(DATA, at="1/4", digits=30)
    assert law.covariance("a", "b") == 0
    assert_close(law.variance(["a", "b"]), law.variance("a") + law.variance("b"), 28)
    assert_close(law.mean([], share="1/2"), sympy.Rational(3, 10) / law.rate, 28)


@pytest.mark.parametrize("digits", [30, None])
@pytest.mark.parametrize(("cell", "share", "shape"), [(["a"], 0, "3/4"), (["b"], 0, 0), (["b", "c"], "1/2", "3/10")])
def test_marginals_are_gamma_mixtures(cell, share, shape, digits):
    model = model_with(BASES["mixed"])
    law, fine = model.smooth(DATA, at=3, digits=digits), model.smooth(DATA, at=3, digits=40)
    with mpmath.workdps(40):
        rate, start, cdf, density = mpmath.mpf(fine.rate), mpmath.mpf(sympy.Rational(shape).n(40)), 0, 0
        for counts, weight in fine.items():
            total = start + sum(counts.get(label, 0) for label in cell)
            cdf += weight * (mpmath.gammainc(total, 0, 2 * rate, regularized=True) if total else 1)
            density += weight * (2 * rate) ** total * mpmath.exp(-2 * rate) * mpmath.rgamma(total) / 2
    assert_close(law.cdf(cell, 2, share), cdf)
    assert_close(law.density(cell, 2, share), density)
    assert_close(fine.cdf(cell, law.quantile(cell, "0.9", share), share), sympy.Rational(9, 10), 28)


def test_a_value_can_die_out_but_not_between_two_sightings():
    model = model_with({})
    assert model.smooth(DATA, at="3/2", digits=20).cdf("b", 0) == 0
    assert model.smooth(DATA, at=30, digits=20).interval("b") == (0, 0)
    law = model.start(30).update(["b"]).predict(1)
    assert_close(law.cdf("b", 0), law.weight({}))
    assert law.mean("unseen") == law.weight({"unseen": 1}) == law.weight({"b": 2}) == 0


def test_intervals_of_large_counts():
    law = ef.DawsonWatanabe(2, 1, {"a": 1}).smooth({0: {"a": 3000}, 1: {"a": 3000}}, at="1/2", digits=15)
    lower, upper = law.interval("a")
    assert_close(upper - lower, 3.92 * law.std("a"), 2)


def test_a_frozen_signal_pools_its_samples():
    law = ef.DawsonWatanabe(1, 2, {"a": 1}, speed=0).smooth({0: {"a": 3}, 1: {}, 5: {"a": 1}}, at=2)
    assert (law.size, law.rate, law.mean("a")) == (1, 5, 1)


def test_pruning_keeps_the_heaviest_of_each_type():
    law = model_with({}).filter(DATA, 30)[2].predict("1/4")
    pruned = law.prune(2)
    assert pruned.size == 8
    assert_close(1 - pruned.dropped, sum(law.weight(counts) for counts, _ in pruned.items()), 27)
    whole = law.prune(mass=1)
    assert whole.dropped == 0
    assert_close(whole.predict(1).update(["a"]).mean("a"), law.predict(1).update(["a"]).mean("a"), 28)
    assert_close(whole.probability(["b"]), law.probability(["b"]), 28)
    extinct = law.predict(20).prune(1)
    assert (extinct.mean("a"), extinct.cdf("a", 0), extinct.interval("a")) == (0, 1, (0, 0))
    assert extinct.probability(["a"]) == 0
    with pytest.raises(ef.ExactFilterError, match="keep more"):
        extinct.update(["a"])


def test_holes_stay_until_time_passes():
    law = ef.DawsonWatanabe("1e-6", 1, {"a": 1}).smooth({0: {"a": 3}, 20: {"a": 3}}, 10, 20)
    pruned = law.prune(3)
    kept = [counts.get("a", 0) for counts, _ in pruned.items()]
    assert kept == sorted(counts.get("a", 0) for counts, _ in law.top(3))
    assert kept[-1] - kept[0] > 2
    updated = pruned.update({"a": 2})
    assert [counts["a"] for counts, _ in updated.items()] == [count + 2 for count in kept]
    assert all((updated.weight({"a": count + 2}) == 0) == (count not in kept) for count in range(8))
    assert pruned.predict(1).size == kept[-1] + 1


@pytest.mark.parametrize("prune", [False, True])
def test_each_further_step_is_filtered_a_few_times_and_pickles(monkeypatch, prune):
    calls, predict, steps = [], GammaCells.predict, 400
    monkeypatch.setattr(GammaCells, "predict", lambda *arguments: calls.append(1) or predict(*arguments))
    law = ef.DawsonWatanabe(6, 2, {"a": 1}).start(15)
    for step in range(steps):
        law = law.update({"a": step % 4}).predict(1)
        law = law.prune(5) if prune else law
        mean = law.mean("a")
    assert len(calls) < 4 * steps
    assert_close(pickle.loads(pickle.dumps(law)).mean("a"), mean, 14)


def test_short_lived_values_cost_their_lives_alone(monkeypatch):
    calls, predict = [], GammaCells.predict
    monkeypatch.setattr(GammaCells, "predict", lambda *arguments: calls.append(1) or predict(*arguments))
    data = {t: {t: 2, t - 1: 1} for t in range(1000)}
    with ef.limits(seconds=10):  # the estimate has to be linear too
        assert ef.DawsonWatanabe(2, 1).log_likelihood(data, 15) < 0
    assert len(calls) < 4 * len(data)


def test_a_long_series_reads_the_same_backwards():
    model = ef.DawsonWatanabe(15, "1/2", {"a": 1})
    data = model.simulate(range(300), seed=1)
    backwards = {-when: counts for when, counts in data.items()}
    assert_close(model.log_likelihood(data, 20), model.log_likelihood(backwards, 25), 19)


def test_many_types_are_never_listed():
    law = ef.DawsonWatanabe(5, 1).filter({0: dict.fromkeys(range(200), 3), 1: {0: 1}}, 15)[-1]
    assert law.size == 3 * 4**199
    assert 0 < law.weight({0: 2}) < 1 < law.mean(list(range(200)))
    with pytest.raises(ef.TooLargeError, match="Listing"):
        law.top()


def test_a_fit_recovers_the_parameters():
    data = ef.DawsonWatanabe(4, 1, {"a": 1}, speed="1/2").simulate(range(150), seed=2)
    fit = ef.DawsonWatanabe("theta", 1, {"a": 1}, speed="speed").fit(data)
    for name, truth in [("theta", 4), ("speed", 0.5)]:
        assert abs(fit.estimates[name] - truth) < 3 * fit.standard_errors[name]


@every_base
def test_simulated_totals_have_the_stationary_moments(base):
    totals = np.array([sum(counts.values()) for counts in model_with(base).simulate(range(4_000), seed=3).values()])
    mean, variance = float(THETA / BETA), float(THETA / BETA**2)
    assert totals.mean() == pytest.approx(mean, rel=0.1)
    assert totals.var() == pytest.approx(mean + variance, rel=0.15)
    assert np.cov(totals[1:], totals[:-1])[0, 1] == pytest.approx(variance * math.exp(-SPEED * BETA / 2), rel=0.25)


def test_draws_follow_the_law():
    law, draws = model_with(BASES["mixed"]).smooth(DATA, at=3, digits=15), 20_000
    outcomes = collections.Counter(frozenset(counts.items()) for counts in law.sample(draws=draws, seed=4))
    for counts in [{}, {"a": 2}, {"b": 1}, {"a": 1, "d": 1}, {ef.NewValue(1): 2}]:
        expected = float(law.probability(counts)) * draws
        assert abs(outcomes[frozenset(counts.items())] - expected) < 5 * math.sqrt(expected)
    measures = law.sample_measure(draws, seed=5, new_values=1)
    for label in "abcd":
        error = np.mean([masses[label] for masses, _ in measures]) - law.mean(label)
        assert abs(error) < 5 * law.std(label) / math.sqrt(draws)


def test_models_and_laws_pickle():
    model = model_with(BASES["mixed"])
    run = model.smooth(DATA, digits=20)
    assert pickle.loads(pickle.dumps(model)) == model
    for law in (run[1], run[1].prune(2)):
        assert law.top(2) == pickle.loads(pickle.dumps(law)).top(2)


def test_plots():
    pytest.importorskip("matplotlib")
    from exactfilter.display.plots import axes

    run = model_with({}).smooth(DATA, digits=10)
    assert run.plot(ax=axes(window=False)).get_ylabel() == "intensity"
    assert run[1].plot(ax=axes(window=False)).patches


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ef.DawsonWatanabe(1, 0), "beta must be positive"),
        (lambda: ef.DawsonWatanabe(1, 1, {"a": 1}).filter({0: ["b"]}), "not among the atoms"),
        (lambda: ef.DawsonWatanabe(1, 1).smooth(DATA, at=1).predict(1), "smoothed law"),
        (lambda: ef.DawsonWatanabe(1, 1).filter(DATA)[0].quantile("a", 1), "no upper bound"),
        (lambda: ef.DawsonWatanabe(1, 1).likelihood({t: {"a": 5} for t in range(100)}), "Ask for digits"),
        (lambda: ef.DawsonWatanabe(1, 1).likelihood({0: {"a": 10**8}, 1: {"a": 10**8}}, 15), "smaller counts"),
        (lambda: ef.DawsonWatanabe("1e30", 1, {"a": 1}).start(15).interval("a"), "Ask for moments"),
        (lambda: ef.DawsonWatanabe(1, "1e-30", {"a": 1}).simulate([0]), "larger beta"),
    ],
)
def test_refusals_are_quick(call, message):
    start = time.perf_counter()
    with pytest.raises(ef.ExactFilterError, match=message):
        call()
    assert time.perf_counter() - start < 2
