"""Derivatives of the log-likelihood, against SymPy's of the exact form, and the bound behind them."""

import cmath
import itertools
import math
import pickle

import mpmath
import pytest
import sympy
from flint import arb
from flint_settings import working

import exactfilter as ef
from exactfilter.arithmetic import trees
from exactfilter.arithmetic.balls import enclose
from exactfilter.models import derivatives

DATA = {0: list("aab"), "1/2": list("ab"), 2: list("b")}
TIE = {0: list("aab")}
MASSES = {"a": "p", "b": "1 - p"}
THIRDS = ef.uniform(list("abc"))
CASES = {
    "Fleming-Viot": (ef.FlemingViot("exp(b)", MASSES, "1/(2*N)"), {"b": 0, "p": "1/3", "N": 2}),
    "non-atomic": (ef.FlemingViot("sqrt(x)", {"a": "p"}, "log(x)"), {"x": 3, "p": "0.999"}),
    "refresh": (ef.Refresh(ef.PitmanYor("theta", "s", THIRDS), "r"), {"theta": "-1/8", "s": "1/4", "r": 3}),
    "refresh of any prior": (ef.Refresh(ef.InverseGaussian(1), "r**2"), {"r": "-1/2"}),
    "death": (ef.Model(ef.Dirichlet(2), ef.DeathProcess("c*n*(n + 1)")), {"c": "1/7"}),
    "changing speed": (ef.FlemingViot(1, THIRDS, {0: "s", 1: "u"}), {"s": 2, "u": "1/5"}),
    "changing gamma speed": (ef.DawsonWatanabe(1, 2, THIRDS, {0: "s", 1: "u"}), {"s": 2, "u": "1/5"}),
    "known start": (ef.FlemingViot(0, speed="s").starting_from(MASSES, at=-1), {"s": "1/2", "p": "1/5"}),
    "Dirichlet start": (
        ef.FlemingViot("x", MASSES).starting_from(ef.Dirichlet("y", THIRDS), -1),
        {"x": 1, "y": 2, "p": "1/4"},
    ),
    "Dawson-Watanabe": (ef.DawsonWatanabe("theta", "beta", {"a": "1/2"}, "s"), {"theta": 2, "beta": "1/3", "s": 1}),
}
# In each of these, one term of the count is needed: without it the discs would be far too large.
EXTREMES = {
    "the prior's factors": (ef.FlemingViot("theta"), {"theta": "1/1000"}, {0: range(30)}),
    "the masses": (ef.Refresh(ef.Stable("1/2", {"a": "p"})), {"p": "1/1000"}, {0: ["a"]}),
    "Kingman's exponent": (ef.FlemingViot(1, speed="s"), {"s": 10**5}, {0: ["a"], 1: ["a"]}),
    "a redraw's exponent": (ef.Refresh(ef.Dirichlet(1), "r"), {"r": 10**5}, {0: ["a"], 1: ["a"]}),
    "any dual's exponent": (ef.Model(ef.Dirichlet(1), ef.DeathProcess("c*n**2")), {"c": 10**5}, {0: ["a"], 1: ["a"]}),
    "a changing speed": (ef.FlemingViot(1, speed={0: 1, 1: "s"}), {"s": 10**5}, {0: ["a"], 2: ["a"]}),
    "the time since the start": (ef.FlemingViot(0, speed="s").starting_from(THIRDS, 0), {"s": 10**5}, {1: list("ab")}),
    "gamma silence": (ef.DawsonWatanabe("theta", 1, {"a": 1}), {"theta": 10**5}, {0: ["a"]}),
    "gamma counts": (ef.DawsonWatanabe(1, "beta", {"a": 1}), {"beta": 10**5}, {0: {"a": 40}}),
    "gamma growth": (ef.DawsonWatanabe(1, 1, speed="s"), {"s": 10**5}, {0: ["a"], 1: ["a"]}),
}


def exact_function(model, data):
    """The exact likelihood as a function that mpmath evaluates, at complex points too."""
    form = trees.plain(model.likelihood(data))
    return sympy.lambdify(list(model.symbols.values()), form, "mpmath", cse=True)


def at(values):
    return {name: sympy.Rational(value) for name, value in sorted(values.items())}


@pytest.mark.parametrize("case", CASES)
def test_derivatives_agree_with_those_of_the_exact_form(case):
    model, values = CASES[case]
    gradient, hessian = model.gradient(DATA, digits=25, **values), model.hessian(DATA, digits=25, **values)
    likelihood, names = exact_function(model, DATA), sorted(values)
    with mpmath.workdps(60):
        point = [mpmath.mpf(value.p) / value.q for value in at(values).values()]

        def truth(*entry):
            return mpmath.diff(lambda *x: mpmath.log(likelihood(*x)), point, [entry.count(name) for name in names])

        assert all(abs(gradient[x] / truth(x) - 1) < 1e-24 for x in names)
        assert all(abs(hessian[x][y] / truth(x, y) - 1) < 1e-24 for x in names for y in names)


def test_the_horses(horse):
    slope = ef.FlemingViot("theta", ef.uniform(horse.labels), "s").gradient(horse, digits=20, theta=1, s="1/5000")
    assert list(map(str, slope.values())) == ["-3480.3075862540123587", "-0.072979906748228323133"]


def test_the_derivatives_of_a_panel_are_the_sums_of_those_of_its_series():
    model, values = CASES["Fleming-Viot"]
    panel = [DATA, TIE, {1: ["b"], 7: list("aaab")}]
    total = sum(model.hessian(series, digits=30, **values)["N"]["p"] for series in panel)
    assert abs(model.hessian(panel, digits=20, **values)["N"]["p"] / total - 1) < 1e-19


def largest_move(model, values, data):
    """The largest change of the log-likelihood at some points on the rims of the discs."""
    point, likelihood = at(values), exact_function(model, data)
    radii = model._as_function(data)[0].sensitivity.radii(point)
    with mpmath.workdps(60):
        centre = [mpmath.mpf(value.p) / value.q for value in point.values()]
        turns = itertools.product([cmath.exp(2j * math.pi * k / 4) for k in range(4)], repeat=len(point))
        rims = ([x + float(radii[name]) * z for name, x, z in zip(point, centre, turn, strict=True)] for turn in turns)
        return max(abs(mpmath.log(likelihood(*rim) / likelihood(*centre))) for rim in rims)


@pytest.mark.parametrize("case", CASES)
def test_the_log_likelihood_moves_by_at_most_one_within_the_discs(case):
    assert largest_move(*CASES[case], DATA) <= 1


@pytest.mark.parametrize("case", EXTREMES)
def test_the_discs_are_not_far_smaller_than_they_must_be(case):
    assert 0.001 < largest_move(*EXTREMES[case]) <= 1


@pytest.mark.parametrize(("entry", "truth"), [(("x",), "1/6"), (("x", "x"), "-23/36"), (("x", "y"), "-17/36")])
def test_a_coarse_step_holds_the_truth_only_with_the_bound(entry, truth, monkeypatch):
    def holds():
        differences = derivatives.Differences.around(ef.FlemingViot("x*y")._as_function(TIE)[0], at({"x": 1, "y": 1}))
        differences._whole_digits = 40  # so that rounding hides nothing
        with working(200):
            return differences.enclosures([entry], 1)[entry].contains(enclose(sympy.Rational(truth)))

    assert holds()
    monkeypatch.setattr(derivatives, "truncation", lambda series, step: arb(0))
    assert not holds()


def test_zeros_are_exact_and_tiny_derivatives_are_not_zero():
    assert ef.FlemingViot("theta", speed="s").gradient(TIE, theta=1, s=2)["s"] == 0
    symmetric, data = ef.FlemingViot(1, MASSES), {0: list("ab"), 1: list("ab")}
    assert symmetric.gradient(data, p="1/2")["p"] == 0
    near, curvature = symmetric.gradient(data, p="1/2 + 1e-60")["p"], symmetric.hessian(data, p="1/2")["p"]["p"]
    assert float(near / curvature) == pytest.approx(1e-60, rel=1e-13, abs=0)


def test_a_zero_that_cannot_be_shown_is_refused(monkeypatch):
    monkeypatch.setattr(derivatives, "_LARGEST_FORM", 1)
    with pytest.raises(ef.PrecisionError, match=r"derivative in 'p'.*may be exactly zero"):
        ef.FlemingViot(1, MASSES).gradient({0: list("ab")}, p="1/2")


def test_without_a_bound_the_exact_form_serves_or_the_model_is_named(monkeypatch):
    frozen = ef.Refresh(ef.Dirichlet(1), "r")  # exp(-3 r) / 2, at the limit of its rate
    assert frozen.gradient({0: ["a"], 3: ["a"]}, r=0) == {"r": sympy.Float(-3)}
    model = ef.Refresh(ef.InverseGaussian("theta"))
    step = sympy.Rational(1, 10**15)
    up, down = (model.subs(theta=1 + side * step).log_likelihood(TIE, 50) for side in (1, -1))
    assert float(model.gradient(TIE, theta=1)["theta"]) == pytest.approx(float((up - down) / (2 * step)), rel=1e-14)
    monkeypatch.setattr(derivatives, "_LARGEST_FORM", 1)
    with pytest.raises(ef.TooLargeError, match=r"no bound on derivatives is proven for Refresh.*InverseGaussian"):
        model.gradient(TIE, theta=1)


@pytest.mark.parametrize("formula", ["1 + Abs(x)", "1 + sqrt(x**2)"])
def test_a_kink_has_no_discs(formula):
    model = ef.FlemingViot(sympy.sympify(formula))
    assert model._as_function(TIE)[0].sensitivity.radii(at({"x": 0})) is None
    with pytest.raises(ef.ExactFilterError, match="not analytic"):
        model.gradient(TIE, x=0)


def test_exact_derivatives():
    model, theta = ef.FlemingViot("theta"), sympy.Symbol("theta")
    assert model.hessian(TIE, digits=None, theta=1) == {"theta": {"theta": sympy.Rational(-23, 36)}}
    form = model.gradient(TIE, digits=None)["theta"]
    assert sympy.cancel(trees.plain(form) - 1 / theta + 1 / (theta + 1) + 1 / (theta + 2)) == 0


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({}, "give a number"),
        ({"theta": -1}, "theta must"),
        ({"theta": 1, "x": 1}, "no symbol"),
        ({"digits": 0}, "digits"),
    ],
)
def test_bad_values_are_refused(values, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        ef.FlemingViot("theta").gradient(TIE, **values)


def test_the_function_of_floats():
    function = pickle.loads(pickle.dumps(ef.FlemingViot("x*y**2").log_likelihood_function(TIE, ["y", "x"])))
    assert function([1.0, 1.0]) == pytest.approx(-math.log(6), rel=1e-15)
    assert function.gradient([1, 1]).tolist() == pytest.approx([1 / 3, 1 / 6], rel=1e-14)
    assert function.hessian([1, 1])[1, 1] == pytest.approx(-23 / 36, rel=1e-14)
    assert function([1.0, -1.0]) == -math.inf
    for vector in ([1.0], [1.0, math.nan]):
        with pytest.raises(ef.ExactFilterError):
            function(vector)


def test_data_that_do_not_suit_the_model_are_an_error_and_not_minus_infinity():
    with pytest.raises(ef.ExactFilterError, match="not among the atoms"):
        ef.FlemingViot("theta", {"x": "1/2", "y": "1/2"}).log_likelihood_function(TIE)([1.0])


def test_the_limits_that_a_bounded_optimizer_tries_give_minus_infinity():
    started = ef.FlemingViot(0).starting_from({"a": "p", "b": "1-p"})
    assert started.log_likelihood_function([{1: ["a", "b"]}])([0]) == -math.inf
    assert ef.FlemingViot("theta").log_likelihood_function(TIE)([0]) == -math.inf
    with pytest.raises(ef.ExactFilterError, match="'c' has the frequency 0"):
        started.log_likelihood_function({1: ["c"]})([0.5])
    with pytest.raises(ef.ExactFilterError, match="no stationary law"):
        ef.FlemingViot(0, speed="s").log_likelihood_function(TIE)([1])


def test_the_time_of_a_start_is_estimated_as_an_age():
    model, data = ef.FlemingViot(1, ef.uniform(["a", "b"])), {2000: {"a": 2, "b": 3}}
    with pytest.raises(ef.ExactFilterError, match="2000 - age"):
        model.starting_from({"a": "1/10"}, at="t").fit(data)
    fit = model.starting_from({"a": "1/10"}, at="2000 - age").fit(data)
    on_grid = [model.starting_from({"a": "1/10"}, at=2000 - k / 4).log_likelihood(data, 15) for k in range(1, 20)]
    assert max(on_grid) <= fit.log_likelihood < max(on_grid) + 0.01
