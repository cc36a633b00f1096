"""A known start and theta = 0, against the generator and the classical series."""

import collections
import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy
from flint import arb
from flint_settings import working
from sympy import QQ, Rational

import exactfilter as ef
from exactfilter.arithmetic.balls import ball
from exactfilter.families import descent
from exactfilter.routes.from_start import PulledToStart
from exactfilter.routes.route import Question
from tests.generator_oracle import TINY, Oracle
from tests.tolerances import assert_close, multiplied_out

AB, ABC = ef.uniform(["a", "b"]), ef.uniform(["a", "b", "c"])
X = {"a": "3/10", "b": "7/10"}
TWO = {"1/2": {"a": 2, "b": 1}, 1: {"b": 1}, "3/2": {"a": 1}}
THREE = {0: {"a": 1}, "1/2": {"a": 1, "c": 1}, 1: {"b": 1, "c": 1}}
CASES = {
    "atoms": ("3/2", AB, X, TWO),
    "small theta": ("1/100", AB, ef.Dirichlet(2, {"a": "1/4", "b": "3/4"}), {0: {"b": 2}, **TWO}),
    "an atom that is absent": (2, ABC, X, THREE),
    "a fixed start": (1, AB, {"a": 1, "b": 0}, TWO),
    "no mutation": (0, AB, X, TWO),
    "no mutation, from a law": (0, {}, ef.Dirichlet(2, ABC), THREE),
    "types that are never seen": (0, {}, {"a": "1/5", "b": "2/5", "c": "1/5", "d": "1/5"}, TWO),
    "one-way mutation": (1, {"a": 1}, X, TWO),
    "infinitely many alleles": (1, {}, X, THREE),
    "a mixed base": ("1/2", {"a": "1/2"}, ef.Dirichlet(3, AB), THREE),
}


def by_generator(theta, base, start, data, extra=(), at=None):
    """The likelihood with `extra` seen `at` a time, as a polynomial carried back to the start at time 0."""
    is_law = isinstance(start, ef.Dirichlet)
    masses = {label: Rational(x) for label, x in (start.base.atoms if is_law else start).items()}
    samples = collections.defaultdict(collections.Counter, {0: collections.Counter(dict.fromkeys(masses, 0))})
    for time, sample in [*data.items(), (at or 0, dict(extra))]:
        samples[Rational(time)].update(sample)
    oracle = Oracle(theta, base, samples)

    def moment(counts):
        pairs = [(masses.get(label, 0), n) for label, n in zip(oracle.labels, counts, strict=True)]
        if not is_law:
            return math.prod(x**n for x, n in pairs)
        return math.prod(sympy.rf(start.theta * x, n) for x, n in pairs) / sympy.rf(start.theta, sum(counts))

    function = oracle.carried(sorted(samples)[::-1], 0)
    terms = (QQ.to_sympy(c) * moment(m) * sympy.exp(-QQ.to_sympy(r)) for r, f in function.items() for m, c in f.terms())
    return sympy.Add(*terms) / TINY ** sum(label not in base and label not in masses for label in oracle.labels)


def started(theta, base, start, *_):
    return ef.FlemingViot(theta, base).starting_from(start)


def by_each_route(arithmetic, law, extra):
    inference, labels = law._inference, frozenset(dict(extra))
    survivors = frozenset(label for label in labels if inference.prior.base.mass(label) is None)
    question = Question(arithmetic, inference.prior, inference.dual, inference.given, labels, survivors)
    routes = [*inference._filters(question), PulledToStart(inference, arithmetic, labels)]
    return [(route.name, ball(route.likelihood(extra))) for route in routes]


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_every_route_agrees_with_the_generator(kind, case):
    model, data, extra = started(*case), case[3], (("a", 1), ("b", 1))
    past = {time: sample for time, sample in data.items() if Rational(time) <= Rational(1, 2)}
    for law, given, at in [(model.smooth(data, "3/4"), data, "3/4"), (model.filter(data)[len(past) - 1], past, "1/2")]:
        truth = by_generator(*case[:3], given, extra, at).evalf(40)
        with working(80):
            for name, value in by_each_route(kind(80), law, extra):
                assert value.overlaps(arb(str(truth), "1e-38")), name
                assert value.rel_accuracy_bits() > 50, name


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_smoother_at_and_just_after_the_start(case):
    model, data, likelihood = started(*case), case[3], by_generator(*case)
    assert_close(model.likelihood(data), likelihood, 40)
    for at in (0, "1e-9"):
        truth = by_generator(*case, {"a": 2}, at) / likelihood
        assert_close(model.smooth(data, at, digits=20).moment({"a": 2}), truth, 20)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_marginal_has_the_moments_of_the_generator(case):
    for at in (0, "3/4"):
        law = started(*case).smooth(case[3], at, digits=15)
        third = law._calculator.value(lambda arithmetic, law=law: law._marginal(arithmetic, ("b",)).moment(3))
        assert_close(third, by_generator(*case, {"b": 3}, at) / by_generator(*case), 15)


@pytest.mark.parametrize("name", ["small theta", "no mutation", "infinitely many alleles"])
def test_a_coarse_cap_holds_the_truth_only_with_its_bound(monkeypatch, name):
    case = *CASES[name][:3], {1: {"a": 6, "b": 1}}
    law, truth = started(*case).filter(case[3])[0], arb(str(by_generator(*case).evalf(30)), "1e-30")
    monkeypatch.setattr(descent.Descent, "_cap", lambda self, labels: 6)

    def holds():
        with working(80):
            *forwards, _ = by_each_route(ef.arithmetic.balls.Balls(80), law, ())
            assert all(value.is_finite() for _, value in forwards)
            return {value.overlaps(truth) for _, value in forwards}

    assert holds() == {True}
    monkeypatch.setattr(descent, "lineages_above", lambda *arguments: arb(0))
    assert holds() == {False}


def test_a_narrow_band_holds_the_truth_only_with_its_bound(kind, monkeypatch):
    case = "1/2", AB, X, {"1/50": {"a": 3, "b": 1}}
    law, truth = started(*case).filter(case[3])[0], arb(str(by_generator(*case).evalf(30)), "1e-30")

    def values():
        with working(80):
            return [value for _, value in by_each_route(kind(80), law, ())[:-1]]

    monkeypatch.setattr(descent.Descent, "_floor", 75)
    assert all(value.overlaps(truth) and value.rad() < 1 for value in values())
    band = descent._band
    monkeypatch.setattr(descent, "_band", lambda *arguments: band(*arguments)._replace(below=arb(0)))
    assert not any(value.overlaps(truth) for value in values())


def test_a_short_gap_by_its_band():
    law = started(0, AB, X).start(15).predict("1/150")
    third = law._calculator.value(lambda arithmetic: law._marginal(arithmetic, ("a",)).moment(3))
    assert_close(third, by_generator(0, AB, X, {"1/150": {"a": 3}}), 15)


def test_the_bound_is_above_the_terms_that_it_leaves_out():
    dual, gap, alpha, balls = ef.Kingman("1/10"), Rational(1, 4), Rational(1, 20), ef.arithmetic.balls.Balls(80)
    model = ef.FlemingViot("1/10")
    factors = {n: sympy.rf(dual.theta + 3, n) / sympy.rf(alpha, n) for n in range(21, 40)}
    terms = sum(model.lineages(n, gap) * factor for n, factor in factors.items())
    with working(80):
        assert terms < float(descent.lineages_above(balls, dual, gap, 20, [alpha], slots=2).rad()) < 100 * terms


def test_fixation_is_kimuras_series():
    p, t, law = mpmath.mpf(3) / 10, mpmath.mpf(1) / 2, started(0, AB, X).start(digits=12).predict("1/2")

    def fixed(p):
        terms = (
            (2 * i + 1) * (-1) ** i * mpmath.hyp2f1(1 - i, i + 2, 2, p) * mpmath.exp(-i * (i + 1) * t / 2)
            for i in range(1, 30)
        )
        return float(p + p * (1 - p) * sum(terms))

    assert_close(law.fixation_probability("a"), fixed(p), 11)
    assert_close(law.loss_probability("a"), fixed(1 - p), 11)
    assert law.quantile("a", "0.1") == 0
    assert law.fixation_probability(["a", "b"]) == 1
    assert law.update(["a", "b"]).loss_probability("a") == 0


def test_the_variance_of_a_type_that_is_all_but_fixed():
    law = started(0, ABC, {"a": "1/5", "b": "3/5", "c": "1/5"}).start(15).predict(200)
    law = law.update({"b": 3})
    assert_close(law.variance("b"), law.variance(["a", "c"]), 14)
    assert law._calculator._precision < 150


@pytest.mark.parametrize("digits", [None, 15])
def test_new_values_need_time_to_arise(digits):
    law = started(2, {}, X).start(digits)
    assert list(law.new_values(1)) == [1, 0]
    assert_close(law.predict(1).new_values(1)[1], 1 - sympy.exp(-1), 14)


def test_the_density_is_that_of_the_transition():
    model = ef.FlemingViot("1/2", AB)
    law = model.starting_from({"a": "3/10"}, at=2).start(digits=20, at="2.1")
    assert_close(law.density("a", "2/5"), model.transition_density(X, {"a": "2/5", "b": "3/5"}, "0.1", 20), 19)


def test_the_stationary_law_as_a_start_changes_nothing():
    model = ef.FlemingViot("3/2", AB)
    again = model.starting_from(model.prior, at=-1)
    assert multiplied_out(again.likelihood(TWO)) == multiplied_out(model.likelihood(TWO))
    for at in (-1, "3/4"):
        assert_close(again.smooth(TWO, at, 20).cdf("a", "1/3"), model.smooth(TWO, at, 20).cdf("a", "1/3"), 19)


def test_the_law_at_a_point():
    law = started(1, ABC, X).smooth(THREE, at=0, digits=10)
    assert [law.cdf("a", x) for x in (0, "0.29", "0.3", 1)] == [0, 0, 1, 1]
    assert (law.variance("a"), law.mean("c"), law.probability(["c"]), law.density("a", "0.3")) == (0, 0, 0, 0)
    assert_close(law.quantile("a", "0.9"), "0.3", 10)
    assert law.sample_measure(seed=1) == ({"a": 0.3, "b": 0.7, "c": 0}, 0)
    assert set(law.sample(50, seed=1)) == {"a", "b"}


def test_a_signal_that_cannot_move():
    assert started(0, AB, {"a": 1}).log_likelihood({1: {"a": 5}}, digits=10) == 0
    assert ef.FlemingViot(1, AB, speed=0).starting_from(X).likelihood({1: ["a"], 2: ["b"]}) == Rational(21, 100)


def test_step_by_step_and_after_pickling():
    model = pickle.loads(pickle.dumps(started(0, AB, X)))
    law = model.start(15).update(["a"]).predict("1/4").predict("1/4").update(["a", "b"]).predict(1)
    truth = model.smooth({0: ["a"], "1/2": ["a", "b"]}, at="3/2", digits=15).cdf("a", "1/2")
    assert_close(pickle.loads(pickle.dumps(law)).cdf("a", "1/2"), truth, 14)
    assert law.size == math.inf
    assert "infinite mixture" in repr(law)


def test_the_start_can_be_fitted():
    fit = ef.FlemingViot(0).starting_from({"a": "p", "b": "1 - p"}).fit({1: {"a": 1}, 0: {"a": 2, "b": 7}})
    assert_close(fit.estimates["p"], "0.3", 6)


@pytest.mark.parametrize("name", ["small theta", "no mutation", "infinitely many alleles"])
def test_draws_have_the_exact_moments(name):
    model, rng, draws = started(*CASES[name]), np.random.default_rng(1), 400
    law = model.smooth(TWO, at="3/4", digits=10)
    simulated = (model.simulate([0, "1/2", 1], [1, 1, 1], rng) for _ in range(draws))
    moved = model.start(10).update(["a"] * 3).predict("1/5")
    only_b = ef.Data({0: ["b"], "1/2": ["b"], 1: ["b"]})
    tests = [
        ([data == only_b for data in simulated], model.likelihood(only_b)),
        ([drawn == ["a", "b"] for drawn in moved.sample(2, 4000, rng)], moved.probability(["a", "b"])),
        ([drawn == ["a", "a"] for drawn in law.sample(2, 4000, rng)], law.moment({"a": 2})),
        ([measure.masses["a"] for measure in law.sample_measure(4000, rng, 2)], law.mean("a")),
    ]
    for values, mean in tests:
        assert abs(np.mean(values) - float(mean)) < 4 * np.std(values) / math.sqrt(len(values))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ef.FlemingViot(0, AB).likelihood(TWO), "no stationary law"),
        (lambda: ef.FlemingViot(0, AB).simulate([0], 1), "no stationary law"),
        (lambda: ef.FlemingViot(0, AB).correlation(1), "no stationary law"),
        (lambda: ef.FlemingViot("theta").subs(theta=0).start(), "no stationary law"),
        (lambda: ef.Model(ef.Dirichlet(1), ef.Kingman(0)).likelihood(TWO), "cannot be a model"),
        (lambda: ef.Refresh(ef.Dirichlet(1)).starting_from(X), "needs ef.FlemingViot"),
        (lambda: started(1, AB, X).filter({-1: ["a"]}), "before the start"),
        (lambda: started(1, AB, X).smooth(TWO, at=-1), "before the start"),
        (lambda: started(1, AB, X).simulate([-1, 1], 2), "before the start"),
        (lambda: started(1, AB, X).filter({"2024-01-01": ["a"]}), "like those of the data"),
        (lambda: started(1, ABC, X).filter({0: ["c"]}), "before any time has passed"),
        (lambda: started(1, ABC, X).start().update(["c"]), "before any time has passed"),
        (lambda: started(0, ABC, X).filter({1: ["c"]}), "no mutation leads to it"),
        (lambda: started(1, ABC, {"a": "1/2"}), "must add up to 1"),
        (lambda: started(1, AB, {"a": 2, "b": -1}), "between 0 and 1"),
        (lambda: started(1, {1: "1/2", 2: "1/2"}, {"1": 1}), "only one of them is text"),
        (lambda: started(1, {}, ef.Dirichlet(2)), "on atoms alone"),
        (lambda: started(1, AB, X).filter(TWO)[0].cdf("a", "1/2"), "ask for digits"),
        (lambda: started(1, AB, X).filter(TWO, 10)[0].top(), "no list of components"),
        (lambda: started(1, AB, X).start(10).predict("1e-9").cdf("a", "1/2"), "past the limits"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        call()


@pytest.mark.parametrize(("top", "gap"), [(1, 1), (2, "1e-3"), (6, 1), (60, "1e-4")])
def test_the_dual_without_mutation_keeps_one_lineage(top, gap):
    table, general = ef.Kingman(0).transition_table(top, gap, 20), ef.DeathProcess("n*(n - 1)/2")
    for start, end in {(top, 1), (top, top // 2), (top // 2, 0), (1, 1), (top, 0)}:
        truth = general.transition(start, end, gap, 22)
        assert_close(table[start, end], truth, 20)
        assert_close(ef.Kingman(0).transition(start, end, gap, 20), truth, 20)
    assert multiplied_out(ef.Kingman(0).transition_table(3, "t")[2, 1]) == multiplied_out(general.transition(2, 1, "t"))
