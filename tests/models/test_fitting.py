"""Maximum likelihood, against simulated data and cases that can be solved by hand."""

import math

import pytest
import sympy

import exactfilter as ef

HALVES = ef.uniform(list("ab"))
FREE = ef.FlemingViot("theta")
TIE = {0: ["a", "a", "b"]}  # its likelihood is theta / ((theta + 1) (theta + 2)), largest at sqrt(2)


@pytest.mark.parametrize(
    ("model", "truth", "times", "sizes"),
    [
        (ef.FlemingViot("theta", HALVES, "speed"), {"theta": 2, "speed": 0.3}, 50, [6]),
        (ef.Refresh(ef.Stable("sigma"), "rate"), {"sigma": 0.4, "rate": 0.5}, 25, [8]),
        (ef.DawsonWatanabe("theta", "beta", {"a": 1}), {"theta": 3, "beta": 1}, 60, []),
    ],
    ids=["Fleming-Viot", "refresh", "Dawson-Watanabe"],
)
def test_a_fit_recovers_the_parameters_of_simulated_data(model, truth, times, sizes):
    data = model.subs(**truth).simulate(range(times), *sizes, seed=1)
    fit = model.fit(data)
    for name, value in truth.items():
        assert abs(fit.estimates[name] - value) < 3 * fit.standard_errors[name] < 3 * value
    assert fit.log_likelihood == fit.model.log_likelihood(data, 15) > model.subs(**truth).log_likelihood(data, 15)


@pytest.mark.parametrize("start", [1, "1e-9", "1e12"])
def test_estimate_and_standard_error_match_the_formulas(start):
    fit, theta = FREE.fit(TIE, start={"theta": start}), math.sqrt(2)
    information = theta**-2 - (theta + 1) ** -2 - (theta + 2) ** -2
    assert float(fit.estimates["theta"]) == pytest.approx(theta, rel=1e-7)
    assert fit.standard_errors["theta"] == pytest.approx(information**-0.5, rel=1e-4)
    assert "not proven" in repr(fit)


@pytest.mark.parametrize("start", [200, "1e6"])
def test_a_start_on_a_plateau_does_not_end_there(start):
    model, data = ef.FlemingViot(1, HALVES, "speed"), dict(enumerate(map(list, ["aaaab", "aaabb", "abbbb"])))
    fit = model.fit(data, start={"speed": start})
    assert fit.status == {"speed": "interior"}
    assert float(fit.estimates["speed"]) == pytest.approx(float(model.fit(data).estimates["speed"]), rel=1e-6)


@pytest.mark.parametrize(
    ("model", "data", "status"),
    [
        (FREE, {0: ["a"] * 5}, {"theta": "lower boundary"}),
        (FREE, {0: list("abcde")}, {"theta": "upper boundary"}),
        (ef.Refresh(ef.Stable("sigma")), {0: range(200)}, {"sigma": "upper boundary"}),
        (ef.FlemingViot(1, {"a": "p", "b": "1 - p"}), {0: ["a"] * 50}, {"p": "upper boundary"}),
        (ef.FlemingViot(1, HALVES, "speed"), {0: ["a"] * 5, 1: ["b"] * 5}, {"speed": "upper boundary"}),
        (ef.FlemingViot("theta", speed="speed"), TIE, {"speed": "flat", "theta": "interior"}),
        (ef.FlemingViot("x*y"), TIE, {"x": "flat", "y": "flat"}),
        (ef.FlemingViot("x + y"), TIE, {"x": "flat", "y": "flat"}),
    ],
)
def test_boundaries_flats_and_ridges_are_reported_without_a_standard_error(model, data, status):
    fit = model.fit(data)
    assert fit.status == status
    assert all((fit.standard_errors[name] is None) == (status[name] != "interior") for name in status)


@pytest.mark.parametrize(
    ("bounds", "estimate", "status"),
    [
        ((2, 5), 2, "lower boundary"),
        ((0, 1), 1, "upper boundary"),
        ((1000, None), 1000, "lower boundary"),
        ((1, math.inf), math.sqrt(2), "interior"),
    ],
)
def test_bounds_hold_for_the_estimate_and_its_profile(bounds, estimate, status):
    fit = FREE.fit(TIE, bounds={"theta": bounds})
    assert (float(fit.estimates["theta"]), fit.status["theta"]) == (pytest.approx(estimate, rel=1e-4), status)
    grid = {row[0] for row in fit.profile("theta").rows}
    assert len(grid) == 11
    assert all(bounds[0] < value < (bounds[1] or math.inf) for value in grid)


def test_a_maximum_where_the_masses_add_up_to_one_is_found():
    fit = ef.FlemingViot(1, {"a": "p", "b": "q"}).fit(TIE)  # p (p + 1) q / 6
    assert (fit.boundaries, sum(fit.estimates.values())) == (("p + q = 1",), 1)
    assert fit.status == {"p": "interior", "q": "upper boundary"}
    assert float(fit.estimates["p"]) == pytest.approx(3**-0.5, rel=1e-7)
    assert fit.standard_errors["p"] == pytest.approx(1 / 3, rel=1e-3)


@pytest.mark.parametrize(
    ("theta", "estimate"),
    [
        ("100*exp(x)", math.log(2**0.5 / 100)),
        ("exp(-5000*x)", -math.log(2) / 10000),
        ("3 + x", 2**0.5 - 3),
        ("1/(x - 7)", 7 + 2**-0.5),
        ("log(x)", math.exp(2**0.5)),
        ("2/(1 + exp(x))", math.log(2**0.5 - 1)),
        ("-x", -(2**0.5)),
        ("Abs(x)", 2**0.5),  # no bound is proven, so plain differences serve
    ],
)
def test_a_name_is_searched_wherever_its_formula_is_valid(theta, estimate):
    fit = ef.FlemingViot(sympy.sympify(theta)).fit(TIE)
    assert (float(fit.estimates["x"]), fit.status["x"]) == (pytest.approx(estimate, rel=1e-6), "interior")


def test_one_parameter_takes_few_evaluations_and_ends_with_proven_derivatives(horse, monkeypatch):
    digits, original = [], ef.FlemingViot.log_likelihood
    monkeypatch.setattr(ef.FlemingViot, "log_likelihood", lambda *given: digits.append(given[2]) or original(*given))
    model = ef.FlemingViot(1, ef.uniform(horse.labels), "1/(2*N)")
    fit = model.fit(horse)
    assert len(digits) <= 12
    assert max(digits) > 25
    information = -model.hessian(horse, **fit.estimates)["N"]["N"]
    assert fit.standard_errors["N"] == pytest.approx(float(information) ** -0.5, rel=1e-3)
    assert abs(model.gradient(horse, **fit.estimates)["N"] / information) < 1e-7 * fit.estimates["N"]


def test_the_profile_has_fallen_by_half_a_chi_squared_quantile_at_the_ends_of_an_interval():
    data = {0: {"a": 6, "b": 3, "c": 2}}
    fit = ef.FlemingViot(10, {"a": "p", "b": "q", "c": "1 - p - q"}).fit(data)
    ends = fit.interval("q", "0.9")
    assert 0 < ends[0] < fit.estimates["q"] < ends[1] < 1
    for row in fit.profile("q", ends).rows:
        assert 2 * float(fit.log_likelihood - row[-1]) == pytest.approx(2.705543454, rel=1e-5)


def test_an_interval_ends_at_the_limit_where_the_profile_stays_high():
    assert FREE.fit({0: ["a", "a"]}).interval("theta") == (0, pytest.approx(math.expm1(3.841458821 / 2), rel=1e-5))
    assert FREE.fit({0: ["a", "b"]}).interval("theta") == (pytest.approx(0.1716439, rel=1e-4), math.inf)
    assert FREE.fit(TIE, bounds={"theta": (2, 5)}).interval("theta") == (2, 5)


def test_a_profile_maximizes_over_the_other_parameters():
    for x, y, height in ef.FlemingViot("x*y").fit(TIE).profile("x", [1, "1/4"]).rows:
        assert float(x * y) == pytest.approx(math.sqrt(2), rel=1e-6)
        assert float(height) == pytest.approx(math.log(3 - 2 * math.sqrt(2)), rel=1e-12)


def test_a_profile_rises_towards_a_maximum_on_the_boundary():
    heights = [row[-1] for row in ef.Refresh(ef.Stable("sigma")).fit({0: list("abcde")}).profile("sigma").rows]
    assert heights == sorted(set(heights))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"start": {"speed": 1}}, "not among"),
        ({"start": {"theta": -1}}, "between"),
        ({"start": {"theta": "x"}}, "must be a number"),
        ({"bounds": {"theta": (2, 1)}}, "below"),
        ({"bounds": {"theta": (-2, -1)}}, "no value"),
        ({"digits": 0}, "digits"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        FREE.fit(TIE, **options)
