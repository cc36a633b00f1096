"""All routes agree wherever two apply, and a capped ball holds the truth."""

import logging
import random

import pytest
import sympy
from flint import arb
from hypothesis import given
from hypothesis import strategies as st
from tolerances import assert_close

import exactfilter as ef
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.precision import working
from exactfilter.duals import line_sweep
from exactfilter.routes import capping
from exactfilter.routes.by_types import ByTypes
from exactfilter.routes.events import Viewpoint, events_of, labels_in
from exactfilter.routes.inference import Inference
from exactfilter.routes.plan import Method
from exactfilter.routes.pullback import Pullback
from exactfilter.routes.shape import Shape

BITS = 120
BASES = [{}, {"a": "1/5"}, {"a": "1/2", "b": "1/3", "c": "1/6"}, {"a": "1/9", "b": "1/9", "c": "1/3"}]
samples = st.dictionaries(st.sampled_from("abc"), st.integers(0, 7), max_size=3)
histories = st.lists(st.tuples(st.sampled_from(["1/10", "1", "4"]), samples), min_size=1, max_size=4)
thetas = st.sampled_from(["1/20", "1", "7/2"])


def inference_for(model, history):
    times = [sum(ef.Data({gap: []}).times[0] for gap, _ in history[: i + 1]) for i in range(len(history))]
    data = ef.Data(zip(times, (sample for _, sample in history), strict=True))
    return Inference(model.prior, model.dual, events_of(data))


def by_method(inference, at, method, extra):
    return inference._route(Balls(BITS), at, method, shared=True).likelihoods([(), extra])


def methods_for(base, at, inference):
    keep, may_condition = frozenset("a"), at.smoothed or at == inference.end
    yield from (Method(k, c, capped) for k in (keep, None) for c in {False, may_condition} for capped in (False, True))
    if len(base) == 3 and "a" in inference.labels(inference.end):
        yield from (Method(one_level=True), Method(one_level=True, capped=True))


@given(thetas, st.sampled_from(BASES), histories, st.integers(0, 7), st.booleans())
def test_routes_agree(theta, base, history, position, smoothed):
    model, extra = ef.FlemingViot(theta, base), (("a", 2),)
    inference = inference_for(model, history)
    at = Viewpoint(min(position, len(inference.events)), smoothed)
    with working(BITS):
        truth = by_method(inference, at, Method(conditioned=smoothed), extra)
        past, future = inference.events[: at.position], inference.events[at.position :] * smoothed
        by_types = ByTypes(Balls(BITS), model.prior, model.dual, past, future)
        results = {"by types": by_types.likelihoods([(), extra])}
        for near, far in [(past, future), (future[::-1], past[::-1])]:
            if "a" in labels_in(near) - labels_in(far):
                results["pullback"] = Pullback(Balls(BITS), model.prior, model.dual, near, far).likelihoods([(), extra])
        for method in methods_for(base, at, inference):
            if method.conditioned or not smoothed or method.one_level:
                results[repr(method)] = by_method(inference, at, method, extra)
    for name, values in results.items():
        for value, expected in zip(values, truth, strict=True):
            assert value.overlaps(expected), name
            assert value.rel_accuracy_bits() > 60, name


SURPRISE = [("1", {"a": 9, "b": 1, "c": 1}), ("1/4", {"a": 12}), ("1/4", {"b": 9, "c": 7}), ("1/4", {"a": 8, "c": 1})]


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("cap", [4, 8, 12, 16])
def test_a_low_cap_still_holds_the_truth(monkeypatch, base, cap):
    inference, extra = inference_for(ef.FlemingViot("1/2", base), SURPRISE), (("a", 2),)
    monkeypatch.setattr(capping, "choose", lambda *arguments: cap)
    for at in (inference.end, Viewpoint(3, smoothed=True)):
        with working(BITS):
            truth = by_method(inference, at, Method(conditioned=True), extra)
            for method in methods_for(base, at, inference):
                if method.capped and (method.conditioned or method.one_level or not at.smoothed):
                    for ball, expected in zip(by_method(inference, at, method, extra), truth, strict=True):
                        assert ball.contains(expected), method
                        assert ball.is_finite()
                        assert cap > 8 or ball.rel_accuracy_bits() < 40, "the cap did not bite"


@pytest.mark.parametrize("base", BASES[:3])
@pytest.mark.parametrize("cap", [5, 9, 14])
def test_a_low_cap_still_holds_the_truth_when_pulled_back(monkeypatch, base, cap):
    model = ef.FlemingViot("1/2", base)
    inference = inference_for(model, [*SURPRISE[:2], ("1/8", {"b": 9}), ("1/8", {"c": 7}), ("1/4", {"b": 5})])
    monkeypatch.setattr(capping, "choose", lambda *arguments: cap)
    for position, power in [(9, 1), (9, 2), (6, 2)]:
        past, future, extra = inference.events[:position], inference.events[position:], (("a", power),)
        with working(BITS):
            truth = by_method(inference, Viewpoint(position, smoothed=True), Method(conditioned=True), extra)[1]
            (ball,) = Pullback(Balls(BITS), model.prior, model.dual, past, future).likelihoods([extra])
        assert ball.contains(truth)
        assert ball.is_finite()


@pytest.mark.parametrize("base", BASES[:3])
@pytest.mark.parametrize("conditioned", [False, True])
def test_leaping_gives_the_same_state_as_sweeping(monkeypatch, base, conditioned):
    history = [
        ("1", {"a": 3, "b": 1, "c": 2}),
        ("1", {"a": 30, "c": 1}),
        ("2", {"a": 1, "c": 25}),
        ("1", {"b": 2, "c": 9}),
    ]
    inference = inference_for(ef.FlemingViot("1/2", base), history)
    monkeypatch.setattr(Shape, "leap_is_cheaper", lambda shape, wait: wait.cap is not None)
    with working(BITS):
        methods = (Method(frozenset("b"), conditioned, capped=True, leaps=leaps) for leaps in (True, False))
        routes = [inference._route(Balls(BITS), inference.end, method, shared=True) for method in methods]
        leapt, swept = (route.mixture.collected() for route in routes)
    assert any(getattr(step, "leap", False) for step in routes[0].passes[0][0].steps)
    assert leapt.counts.tolist() == swept.counts.tolist()
    assert all(map(arb.overlaps, leapt.coefficients, swept.coefficients))
    assert leapt.coefficients[0].rel_accuracy_bits() > 60


def test_without_its_certificate_a_low_cap_misses(monkeypatch):
    inference = inference_for(ef.FlemingViot("1/2"), SURPRISE)
    monkeypatch.setattr(capping, "choose", lambda *arguments: 8)
    monkeypatch.setattr(capping, "overflow", lambda *arguments: arb(0))
    with working(BITS):
        capped, truth = (by_method(inference, inference.end, Method(capped=c), ())[0] for c in (True, False))
    assert not capped.overlaps(truth)


@pytest.mark.parametrize("base", BASES[:3])
def test_the_two_sweeps_give_the_same_weights(monkeypatch, base):
    data = {0: {"a": 12, "b": 2, "c": 10}, 1: {"a": 3, "c": 4}, "3/2": {"b": 1, "c": 5}, 3: {"a": 1}}
    weights = []
    for fewest in (1, 10**9):
        monkeypatch.setattr(line_sweep, "_FEWEST_COMPONENTS", fewest)
        weights.append(list(ef.FlemingViot("2/3", base).filter(data, digits=20)[-1].items()))
    for (counts, weight), (other_counts, other) in zip(*weights, strict=True):
        assert counts == other_counts
        assert abs(weight / other - 1) < 1e-19


def many_types(times):
    generator = random.Random(1)
    return {f"{i}/50": [int(generator.paretovariate(0.4)) for _ in range(150)] for i in range(times)}


def test_means_of_a_law_too_large_to_list_add_up(caplog):
    law = ef.FlemingViot(20).filter(many_types(2), digits=25)[-1]
    assert law.size > 10**12
    with caplog.at_level(logging.INFO, "exactfilter"):
        assert_close(sum(map(law.mean, law.labels)) + law.new_value_probability(), 1, 24)
    assert "by types" in caplog.text
    with pytest.raises(ef.TooLargeError, match=r"Listing the .* components"):
        law.top(1)


def test_means_of_a_long_series_add_up():
    data = {f"{i}/2": [i // 2, i // 2, i // 3 + 100, i + 200] for i in range(14)}
    model = ef.FlemingViot(2)
    for law in (model.filter(data, digits=15)[9], model.smooth(data, "13/4", digits=15)):
        assert_close(sum(map(law.mean, law.labels)) + law.new_value_probability(), 1, 14)


def test_no_affordable_route_is_refused_with_advice():
    with pytest.raises(ef.TooLargeError, match=r"components.*fewer digits, pool types or use fewer times"):
        ef.FlemingViot(20).log_likelihood(many_types(12), digits=30)


def test_an_unaffordable_summary_is_refused_before_its_cheap_first_times():
    with pytest.raises(ef.TooLargeError, match="means and spreads"):
        ef.FlemingViot(20).filter(many_types(12), digits=15).summary()


def test_limits_can_be_changed(horse_model, horse):
    with ef.limits(seconds=1e-4), pytest.raises(ef.TooLargeError, match="raise the limits"):
        horse_model.log_likelihood(horse, digits=15)
    assert horse_model.log_likelihood(horse, digits=15) < 0


HALVES = ef.uniform(["a", "b"])


@pytest.mark.parametrize(
    "job",
    [
        lambda: ef.FlemingViot(1, HALVES).likelihood({0: {"a": 10**5, "b": 10**5}}),
        lambda: ef.FlemingViot("theta").likelihood({0: {"a": 10_000}}),
        lambda: ef.FlemingViot(1, HALVES).start().moment({"a": 10**5}),
        lambda: ef.FlemingViot(1, ef.uniform(["a", "b", "c"])).start(15).update(["a"]).moment({("a", "b"): 10**9}),
        lambda: ef.FlemingViot(1, HALVES).log_likelihood({0: {"a": 4 * 10**8}, 1: {"b": 4 * 10**8}}, digits=15),
        lambda: ef.FlemingViot(1, HALVES).transition_density({"a": "1/2"}, {"a": "1/3"}, "1e-20"),
        lambda: ef.FlemingViot(1).transition_table(10**6, 1, digits=15),
    ],
)
def test_huge_jobs_are_refused_before_they_start(job):
    with pytest.raises(ef.TooLargeError):
        job()


def test_a_large_single_sample_is_exact():
    assert ef.Dirichlet(1).eppf([2500, 1]) == sympy.Rational(1, 2500 * 2501)


def test_rates_above_the_data_do_not_matter():
    model = ef.Model(ef.Dirichlet(2), ef.DeathProcess("n*(n-1)*(n-2)"))
    assert model.start().update(["a", "b"]).predict(1).size == 1
    data, n = {0: ["a", "b"], 1: ["a", "c"], 2: ["c", "c"]}, sympy.Symbol("n")
    model = ef.Model(ef.Dirichlet(2), ef.DeathProcess(sympy.Piecewise((n * (n + 1) / 2, n <= 6), (-1, True))))
    assert_close(model.log_likelihood(data, 20), ef.FlemingViot(2).log_likelihood(data), 20)
