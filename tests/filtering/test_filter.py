"""The filter and the smoother, in all three arithmetics, against the generator."""

import pytest
import sympy
from generator_oracle import Oracle
from tolerances import assert_close, multiplied_out

import exactfilter as ef

DATA = {"0": {"a": 2, "b": 1}, "1/5": {"b": 1, "c": 1}, "7/10": {"a": 1, "c": 1}}
SYMBOLIC_DATA = dict(zip(["0", "s", "s + t"], DATA.values(), strict=True))
VALUES = {"theta": "3/2", "s": "1/5", "t": "1/2"}
BASES = {"atomic": {"a": "1/2", "b": "1/3", "c": "1/6"}, "non-atomic": {}, "mixed": {"a": "1/4"}}
each_base = pytest.mark.parametrize("base", BASES.values(), ids=BASES)
each_arithmetic = pytest.mark.parametrize("arithmetic", ["balls", "rational", "symbolic"])


def setting(arithmetic, base):
    """The model, its data, its digits, and what turns a result into a number."""
    if arithmetic == "symbolic":
        return ef.FlemingViot("theta", base), SYMBOLIC_DATA, None, lambda form: ef.evaluate(form, 40, **VALUES)
    return ef.FlemingViot("3/2", base), DATA, 40 if arithmetic == "balls" else None, lambda number: number


def assert_law_matches(law, number, expected, moment):
    assert law.size == len(expected) == len(list(law.items()))
    for counts, weight in expected:
        assert_close(number(law.weight(counts)), weight, 38)
    assert_close(number(law.mean("a")), moment({"a": 1}), 38)
    assert_close(number(law.variance("b")), moment({"b": 2}) - moment({"b": 1}) ** 2, 38)


@each_base
@each_arithmetic
def test_filter_matches_the_generator(arithmetic, base):
    model, data, digits, number = setting(arithmetic, base)
    run, oracle = model.filter(data, digits), Oracle("3/2", base, DATA)
    assert_close(number(run.log_likelihood), sympy.log(oracle.likelihood()), 38)
    for law, time in zip(run, DATA, strict=True):
        assert_law_matches(law, number, *oracle.law(time))


@each_base
@each_arithmetic
@pytest.mark.parametrize(("at", "symbolic_at"), [("-1/2", "-t"), ("1/5", "s"), ("1/10", "s/2"), ("6/5", "s + 2*t")])
def test_smoother_matches_the_generator(arithmetic, base, at, symbolic_at):
    model, data, digits, number = setting(arithmetic, base)
    if arithmetic != "balls":  # the closed forms grow quickly
        data = dict(list(data.items())[::2])
    shorter = DATA if arithmetic == "balls" else dict(list(DATA.items())[::2])
    law = model.smooth(data, symbolic_at if arithmetic == "symbolic" else at, digits)
    assert_law_matches(law, number, *Oracle("3/2", base, shorter).law(at, smoothed=True))


def test_exact_likelihoods_equal_the_generators():
    base = BASES["atomic"]
    truth = Oracle("3/2", base, DATA).likelihood()
    assert multiplied_out(ef.FlemingViot("3/2", base).likelihood(DATA)) == truth
    form = ef.FlemingViot("theta", base).likelihood(SYMBOLIC_DATA)
    assert form.subs({name: sympy.Rational(value) for name, value in VALUES.items()}) == truth


def test_symbolic_masses_and_speed():
    form = ef.FlemingViot(2, {"a": "p", "b": "1 - p"}, speed="c").likelihood({0: ["a", "b"], 1: ["a"]})
    truth = Oracle(2, {"a": "1/3", "b": "2/3"}, {0: {"a": 1, "b": 1}, "1/7": {"a": 1}}).likelihood()
    assert form.subs({"p": sympy.Rational(1, 3), "c": sympy.Rational(1, 7)}) == truth


def test_irrational_parameters_agree_between_arithmetics():
    model, data = ef.FlemingViot("sqrt(2)", {"a": "1/exp(1)"}), {0: ["a", "b"], "log(2)": ["a", "b"]}
    assert_close(model.log_likelihood(data), model.log_likelihood(data, digits=30))


def test_a_repeated_value_rules_out_components_that_lost_it():
    law = ef.FlemingViot(1).filter({0: ["a", "a", "b"], "1/2": ["a", "c"]})[-1]
    assert law.weight({"a": 1, "c": 1}) == 0
    assert min(counts["a"] for counts, _ in law.items()) == 2


def test_operators_one_at_a_time_give_the_filter():
    model = ef.FlemingViot("3/2", BASES["mixed"])
    law = model.start().update(DATA["0"]).predict("1/10").predict("1/10").update(["b"]).predict(0).update(["c"])
    assert [(m, sympy.N(w, 40)) for m, w in law.items()] == [
        (m, sympy.N(w, 40)) for m, w in model.filter(DATA)[1].items()
    ]


def test_prediction_weights_are_transition_probabilities():
    model = ef.FlemingViot("theta")
    law = model.start().update({"a": 2, "b": 1}).predict("t")
    assert law.weight({"a": 1, "b": 1}) == model.transition([2, 1], [1, 1], "t")


def test_next_value_is_new_or_known():
    law = ef.FlemingViot("3/2", BASES["mixed"]).filter(DATA, digits=40)[-1]
    assert_close(law.new_value_probability(), 1 - sum(map(law.mean, "abc")), 38)
    assert ef.FlemingViot(1, BASES["atomic"]).start().new_value_probability() == 0
    assert law.mean("never seen") == law.variance("never seen") == 0


def test_horse_data(horse_model, horse):
    run = horse_model.filter(horse, digits=30)
    assert_close(run.log_likelihood, "-88.131059769907359737279022745930928")
    assert_close(run[-1].weight({"ancestral": 85, "derived": 61}), "4.3816606656077813060561379731654804e-1247")


def test_smoothing_at_all_times_gives_the_single_laws(horse_model, horse):
    run = horse_model.smooth(horse, digits=25)
    assert run.times == horse.times
    assert_close(run.log_likelihood, "-88.131059769907359737279022745930928", 25)
    assert_close(run[2].mean("derived"), horse_model.smooth(horse, at=-3700, digits=30).mean("derived"), 25)


def test_likelihood_one_has_logarithm_zero():
    assert ef.FlemingViot("1/3").log_likelihood({0: ["a"]}, digits=20) == 0
    assert ef.FlemingViot("1/3", {"a": 1}).log_likelihood({t: {"a": 500} for t in range(9)}, digits=20) == 0
    assert ef.FlemingViot("1/3").log_likelihood({0: [], 1: []}, digits=20) == 0


def test_laws_show_as_tables():
    law = ef.FlemingViot(1).filter({0: ["<b>", "<b>"], 1: ["x"]}, digits=5)[-1]
    assert repr(law).splitlines()[:2] == ["3 components", "<b>  x  weight"]
    assert "&lt;b&gt;" in law._repr_html_()
    huge = ef.FlemingViot(1).filter({0: dict.fromkeys(range(200), 3), 1: [0]}, digits=5)[-1]
    assert "too large" in repr(huge)


def test_dataframe():
    pytest.importorskip("pandas")
    law = ef.FlemingViot(1).filter({0: ["weight", "a"], 1: ["a"]}, digits=20)[-1]
    frame = law.to_dataframe()
    assert list(frame.columns) == ["weight_", "a", "weight"]
    assert list(frame["weight"]) == [weight for _, weight in law.items()]


def test_a_model_takes_values_for_its_symbols():
    model = ef.FlemingViot("theta", {"a": "p"})
    assert model.subs({sympy.Symbol("theta"): 2}, p="1/2") == ef.FlemingViot(2, {"a": "1/2"})
