"""All routes agree wherever two apply, and a ball holds the truth however much is cut."""

import functools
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
from exactfilter.arithmetic.precision import at_precision
from exactfilter.duals.tail import KingmanTail
from exactfilter.families import certificate, one_level
from exactfilter.families.on_lattice import OnLattice
from exactfilter.filtering.filter import filtered
from exactfilter.filtering.given import Given, Series
from exactfilter.filtering.history import History, Observe, Start, Wait
from exactfilter.filtering.plan import Needs
from exactfilter.resources import Cost
from exactfilter.routes import by_marks
from exactfilter.routes.inference import ROUTES, by_types
from exactfilter.routes.route import Question

BITS = 120
BASES = [{}, {"a": "1/5"}, {"a": "1/2", "b": "1/3", "c": "1/6"}, {"a": "1/9", "b": "1/9", "c": "1/3"}]
TWICE = (("a", 2),)
samples = st.dictionaries(st.sampled_from("abc"), st.integers(1, 7), max_size=3)
histories = st.lists(st.tuples(st.sampled_from(["1/200", "1/10", "1", "4"]), samples), min_size=1, max_size=4)
thetas = st.sampled_from(["1/20", "1", "7/2"])


def given_at(history, position=100, smoothed=False):
    steps = [step for gap, sample in history for step in (Wait(sympy.Rational(gap)), Observe(tuple(sample.items())))]
    return Given(Series(History.of([Start(), *steps[1:]])), min(position, len(steps) - 1), smoothed)


@functools.cache
def truth_of(model, given, extra):
    """From every weight of Theorem 2."""

    def compute():
        family = OnLattice(Balls(2 * BITS), model.prior, model.dual)
        state = filtered(family, family.plan(given.history, Needs(looks_ahead=False)))
        return family.total(family.update(state, Observe(extra)))

    return at_precision(2 * BITS, compute)


def by_each_route(kind, model, given, extra, offers=ROUTES):
    def compute():
        labels = frozenset(label for label, _ in extra)
        survivors = frozenset(label for label in labels if model.prior.base.mass(label) is None)
        question = Question(kind(BITS), model.prior, model.dual, given, labels, survivors, low=True)
        return [(route.name, route.likelihood(extra)) for offer in offers for route in offer(question)]

    return at_precision(BITS, compute)


@pytest.fixture(autouse=True, scope="module")
def tags_for_few_labels():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(by_marks, "_MANY_LABELS", 1)
        yield


@pytest.fixture(params=["sweep", "axes"])
def thinning(request, monkeypatch):
    monkeypatch.setattr(OnLattice, "_axes_cost", lambda *arguments: Cost(0 if request.param == "axes" else 1e9))


@pytest.fixture
def cut_at(monkeypatch):
    return lambda bits: monkeypatch.setattr(certificate, "SPARE_BITS", BITS - bits)


@given(thetas, st.sampled_from(BASES), histories, st.integers(0, 7), st.booleans(), st.sampled_from([(), TWICE]))
def test_routes_agree(kind, theta, base, history, position, smoothed, extra):
    model, given = ef.FlemingViot(theta, base), given_at(history, position, smoothed)
    truth = truth_of(model, given, extra)
    for name, value in by_each_route(kind, model, given, extra):
        assert value.overlaps(truth), name
        assert value.rel_accuracy_bits() > 60, name


SURPRISE = [("1", {"a": 9, "b": 1, "c": 1}), ("1/4", {"a": 12}), ("1/4", {"b": 9, "c": 7}), ("1/4", {"a": 8, "c": 1})]

FADING = [*SURPRISE[:2], ("1/8", {"b": 9}), ("1/8", {"c": 7}), ("1/4", {"b": 5})]
HARD = [
    given_at(SURPRISE),
    given_at(SURPRISE, 5),
    given_at(SURPRISE, 3, True),
    given_at(FADING),
    given_at(FADING, 6, True),
]


@pytest.mark.parametrize("base", BASES[:3])
@pytest.mark.parametrize("bits", [1, 15])
def test_a_coarse_cut_still_holds_the_truth(kind, thinning, cut_at, base, bits):
    model = ef.FlemingViot("1/2", base)
    cut_at(bits)
    for point in HARD:
        truth = truth_of(model, point, TWICE)
        for name, ball in by_each_route(
            kind, model, point, TWICE, [offer for offer in ROUTES if offer is not by_types]
        ):
            assert ball.contains(truth), name
            assert ball.is_finite(), name
            assert ball.rel_accuracy_bits() < 80, f"the cut did not bite on {name}"


@pytest.mark.parametrize("base", BASES[:3])
def test_a_coarse_cut_by_types_still_holds_the_truth(cut_at, base):
    model = ef.FlemingViot("1/2", base)
    cut_at(1)
    for point in HARD:
        ((_, ball),) = by_each_route(Balls, model, point, TWICE, [by_types])
        assert ball.contains(truth_of(model, point, TWICE))
        assert ball.is_finite()


def misses(model, history, name):
    found = dict(by_each_route(Balls, model, given_at(history), ()))
    return not found[name].overlaps(truth_of(model, given_at(history), ()))


def test_a_low_cap_misses_without_the_bound_on_its_overflow(monkeypatch):
    monkeypatch.setattr(certificate.Certificate, "cap", lambda self, tail, top, *arguments: min(top, 8))
    assert not misses(ef.FlemingViot("1/2"), SURPRISE, "lumped lattice")
    monkeypatch.setattr(certificate.Certificate, "overflow", lambda *arguments: arb(0))
    assert misses(ef.FlemingViot("1/2"), SURPRISE, "lumped lattice")


@pytest.mark.parametrize(("name", "module"), [("lumped lattice", certificate), ("one level", one_level)])
def test_dropped_components_miss_without_their_certificate(monkeypatch, cut_at, name, module):
    model = ef.FlemingViot("1/2", BASES[2])
    monkeypatch.setattr(certificate.Certificate, "cap", lambda self, tail, top, *arguments: top)
    cut_at(5)
    assert not misses(model, SURPRISE, name)
    monkeypatch.setattr(module, "widening", lambda: arb(0))
    assert misses(model, SURPRISE, name)


@pytest.mark.parametrize("name", ["lumped lattice", "one level"])
def test_the_dropped_weight_alone_is_no_bound(monkeypatch, cut_at, name):
    """The second sample favours the highest levels, which the cut drops."""
    model, history = ef.FlemingViot(30, {"a": "1/100", "b": "99/100"}), [("1", {"a": 25}), ("1/4", {"a": 40})]
    cut_at(12)
    assert not misses(model, history, name)
    monkeypatch.setattr(certificate, "_factors", lambda a, *arguments: a.full(arguments[-1] + 1, a.one))
    assert misses(model, history, name)


def test_a_band_misses_without_the_levels_below_it(monkeypatch):
    """The second sample favours the lowest levels."""
    model, history = ef.FlemingViot(2, ef.uniform(["a", "b"])), [("1", {"a": 60}), ("1/50", {"b": 60})]
    monkeypatch.setattr(one_level, "band_of", lambda bounds, bits: range(30, len(bounds)))
    assert not misses(model, history, "one level")
    monkeypatch.setattr(one_level, "widening", lambda: arb(0))
    assert misses(model, history, "one level")


@pytest.mark.parametrize("name", ["by types", "one level"])
def test_the_far_end_of_a_row_misses_without_its_bounds(monkeypatch, name):
    model, history = ef.FlemingViot(1, BASES[2]), [("1", {"a": 20, "b": 10}), ("1/2", {"a": 5, "c": 1})]
    monkeypatch.setattr(certificate.Certificate, "cap", lambda *arguments: 8)
    assert not misses(model, history, name)
    monkeypatch.setattr(KingmanTail, "bounds", lambda self, a, top, gap, lowest: a.full(top + 1 - lowest, a.zero))
    assert misses(model, history, name)


@pytest.mark.parametrize("base", BASES[:3])
def test_a_large_sample_after_a_small_one(kind, thinning, base):
    history = [("1", {"a": 3, "b": 1, "c": 2}), ("1", {"a": 30, "c": 1}), ("2", {"a": 1, "c": 25}), ("1", {"b": 2})]
    model, given = ef.FlemingViot("1/2", base), given_at(history)
    for name, ball in by_each_route(kind, model, given, TWICE):
        assert ball.overlaps(truth_of(model, given, TWICE)), name
        assert ball.rel_accuracy_bits() > 60, name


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
        lambda: ef.FlemingViot(1, ef.uniform(["a", "b", "c"])).start().update(["a"]).moment({("a", "b"): 10**9}),
        lambda: ef.FlemingViot(1, HALVES).log_likelihood({0: {"a": 4 * 10**8}, 1: {"b": 4 * 10**8}}, digits=15),
        lambda: ef.FlemingViot(1, HALVES).transition_density({"a": "1/2"}, {"a": "1/3"}, "1e-20"),
        lambda: ef.FlemingViot(1).transition_table(10**6, 1, digits=15),
    ],
)
def test_huge_jobs_are_refused_before_they_start(job):
    with pytest.raises(ef.TooLargeError):
        job()


def test_a_huge_moment_of_one_cell_is_a_beta_moment():
    law = ef.FlemingViot(3, ef.uniform(["a", "b", "c"])).start(15).update(["a"])
    assert_close(law.moment({("a", "b"): 10**9}), sympy.Rational(3, 3 + 10**9), 14)


def test_a_large_single_sample_is_exact():
    assert ef.Dirichlet(1).eppf([2500, 1]) == sympy.Rational(1, 2500 * 2501)


def test_rates_above_the_data_do_not_matter():
    model = ef.Model(ef.Dirichlet(2), ef.DeathProcess("n*(n-1)*(n-2)"))
    assert model.start().update(["a", "b"]).predict(1).size == 1
    data, n = {0: ["a", "b"], 1: ["a", "c"], 2: ["c", "c"]}, sympy.Symbol("n")
    model = ef.Model(ef.Dirichlet(2), ef.DeathProcess(sympy.Piecewise((n * (n + 1) / 2, n <= 6), (-1, True))))
    assert_close(model.log_likelihood(data, 20), ef.FlemingViot(2).log_likelihood(data), 20)


@pytest.mark.parametrize(
    ("history", "position", "label"),
    [
        ([(0, {}), (1, {"a": 2}), (500, {"a": 2, "c": 1})], 1, "b"),
        ([(0, {}), (500, {"a": 2, "c": 1})], 1, "c"),
        ([(0, {"a": 2, "c": 1}), (500, {"b": 1})], 3, "c"),
    ],
)
def test_every_route_keeps_its_digits_when_a_value_must_survive_a_long_gap(history, position, label):
    model, given = ef.FlemingViot(1), given_at(history, position, smoothed=True)
    for extra in (), ((label, 1),):
        found = dict(by_each_route(Balls, model, given, extra))
        assert found["by types"].rel_accuracy_bits() > BITS // 2
        assert found["by types"].overlaps(truth_of(model, given, extra))
