"""A speed that changes is a change of time, and unordered likelihoods add up to one."""

import collections
import itertools
import math
import pickle

import pytest
import sympy
from sympy import Rational

import exactfilter as ef
from tests.generator_oracle import Oracle
from tests.tolerances import assert_close, multiplied_out

AB = ef.uniform(["a", "b"])
SPEEDS = {0: "1/2", "3/4": 3, 2: 0, 3: 1}
SAMPLES = [{"a": 2, "b": 1}, {"b": 2}, {"a": 1}, {"a": 1}]
DATA = dict(zip([-1, "1/2", 1, 4], SAMPLES, strict=True))
STRETCHED = dict(zip([0, "3/4", "13/8", "45/8"], SAMPLES, strict=True))
MODELS = [
    lambda speed: ef.FlemingViot(1, AB, speed),
    lambda speed: ef.Refresh(ef.Stable("1/2"), speed),
    lambda speed: ef.DawsonWatanabe(2, 1, AB, speed),
]


def test_a_changing_speed_against_the_generator():
    assert_close(MODELS[0](SPEEDS).likelihood(DATA), Oracle(1, AB, STRETCHED).likelihood())


@pytest.mark.parametrize("make", MODELS)
def test_a_changing_speed_stretches_time(make):
    model, steady = pickle.loads(pickle.dumps(make(SPEEDS))), make(1)
    assert_close(model.smooth(DATA, "5/2", 20).mean("a"), steady.smooth(STRETCHED, "37/8", 20).mean("a"), 19)
    truth = steady.filter(STRETCHED, 20)[1].predict("7/8").mean("a")
    by_steps = model.start(20, at=-1).update(SAMPLES[0]).predict(1).predict("1/2").update(SAMPLES[1])
    for law in (model.filter(DATA, 20)[1], by_steps, by_steps.prune(mass=1)):
        assert_close(law.predict("1/2").mean("a"), truth, 19)
    size = () if isinstance(model, ef.DawsonWatanabe) else (5,)
    assert [*model.simulate(DATA, *size, seed=1).values()] == [*steady.simulate(STRETCHED, *size, seed=1).values()]


def test_a_changing_speed_after_a_known_start():
    start = {"a": "1/5", "b": "4/5"}
    model, steady = MODELS[0](SPEEDS).starting_from(start, at=-2), MODELS[0](1).starting_from(start, at="-1/2")
    assert multiplied_out(model.likelihood(DATA)) == multiplied_out(steady.likelihood(STRETCHED))
    assert_close(model.start(15).predict(3).cdf("a", "1/2"), steady.start(15, at="13/8").cdf("a", "1/2"), 14)


@pytest.mark.parametrize("start", [None, {"a": "1/5"}])
def test_a_panel_follows_the_speeds_and_the_start(start):
    model = MODELS[0](SPEEDS).starting_from(start, at=-2) if start else MODELS[0](SPEEDS)
    panel = [{**DATA, 5: {"a": count, "b": 1}} for count in range(12)]
    truth = sum(model.log_likelihood(data, 20, ordered=False) for data in panel)
    assert_close(model.log_likelihood(panel, 15, ordered=False), truth, 14)


def test_speeds_may_be_symbols_and_dates():
    model = ef.FlemingViot(1, AB, {"2024-01-01": "u", "2024-01-03": "v"})
    data = {"2024-01-02": ["a"], "2024-01-05": ["a"]}
    assert model.likelihood(data) == MODELS[0](1).likelihood({0: ["a"], "u + 2*v": ["a"]})
    assert model.subs(u=1, v=2).correlation(3, at="2024-01-02") == MODELS[0](1).correlation(5)
    assert ef.FlemingViot(1, AB, {0: 1, "tau": 2}).subs(tau=3) == ef.FlemingViot(1, AB, {0: 1, 3: 2})


def test_each_speed_can_be_fitted():
    data = {0: {"a": 19, "b": 1}, 1: {"a": 14, "b": 6}}
    both = ef.FlemingViot(1, AB, {0: 0, "1/2": "s"}).fit(data).estimates["s"]
    assert_close(both, 2 * ef.FlemingViot(1, AB, "s").fit(data).estimates["s"], 6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.transition(2, 1, 1), "with at="),
        (lambda model: model.correlation(1), "with at="),
        (lambda model: model.lineages(2, 1), "with at="),
        (lambda model: model.dual.transition(2, 1, 1), "one speed"),
        (lambda model: model.start().predict(1), r"start\(at="),
        (lambda model: model.start(at=0).predict("t"), "cannot tell"),
        (lambda model: model.filter({"2024-01-01": ["a"]}), "like those of the data"),
        (ef.verify, "one speed"),
        (lambda model: MODELS[0]({0: 1, 1: -1}), "negative"),
        (lambda model: MODELS[0]({"1/2": 1, 0.5: 2}), "twice"),
        (lambda model: model.likelihood(DATA, ordered="False"), "True or False"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        call(MODELS[0](SPEEDS))


@pytest.mark.parametrize(
    "model",
    [
        ef.FlemingViot(2, AB),
        ef.FlemingViot(2),
        ef.Refresh(ef.PitmanYor(1, "1/2", {"a": "1/3"})),
        ef.FlemingViot(1).starting_from({"a": "1/3", "b": "2/3"}, at=-1),
    ],
)
def test_unordered_likelihoods_add_up_to_one(model):
    labels, tables = model.filter({0: []}).labels, {}
    unnamed = [] if getattr(model, "base", None) else ["w", "x", "y", "z"]
    for values in itertools.product([*labels, *unnamed], repeat=4):
        first, second = collections.Counter(values[:2]), collections.Counter(values[2:])
        key = tuple((first[x], second[x]) for x in labels), tuple(sorted((first[x], second[x]) for x in unnamed))
        tables[key] = {0: first, 1: second}
    assert sum(multiplied_out(model.likelihood(data, ordered=False)) for data in tables.values()) == 1


def test_one_unordered_sample_is_ewens_formula():
    data = {0: {"a": 2, "b": 2, "c": 1, "d": 1, "e": 1}}
    ewens = Rational(math.factorial(7)) / sympy.rf(3, 7) * Rational(3**3, 6) * Rational(3**2, 2**2 * 2)
    assert ef.FlemingViot(3).likelihood(data, ordered=False) == ewens


def test_new_values_of_poisson_counts_count_once():
    model = ef.DawsonWatanabe(3, 2)
    two = sum(model.likelihood({0: sample}, ordered=False) for sample in (["a", "a"], ["a", "b"]))
    assert two == ef.DawsonWatanabe(3, 2, {"x": 1}).likelihood({0: {"x": 2}}, ordered=False)


def test_runs_and_fits_may_be_unordered():
    model, data = ef.FlemingViot(1, AB, "s"), {0: {"a": 9, "b": 1}, 1: {"a": 6, "b": 4}}
    fit, shift = model.fit(data, ordered=False), sympy.log(10 * 210)
    truth = fit.model.log_likelihood(data, 20) + shift
    runs = fit.model.filter(data, 15, ordered=False), fit.model.smooth(data, digits=15, ordered=False)
    for value in (fit.log_likelihood, *(run.log_likelihood for run in runs)):
        assert_close(value, truth, 14)
    assert_close(fit.profile("s", [fit.estimates["s"]]).rows[0][-1], truth, 14)
