"""`verify` passes the paper's examples, and refutes pairs that are no models."""

import json
import pickle

import pytest
import sympy

import exactfilter as ef

TINY = sympy.Rational(1, 10**40)


def refuted(model, size=3):
    return {check.claim for check in ef.verify(model, size, cells=2).refuted}


@pytest.fixture(scope="module")
def wrong_rates():
    return ef.verify(ef.Model(ef.Dirichlet(2), ef.DeathProcess("n")), size=3)


def test_fleming_viot_passes_every_statement():
    report = ef.verify(ef.FlemingViot("theta"))
    assert report.passed
    assert list(dict.fromkeys(check.statement for check in report.checks)) == [
        *("A1", "A2", "A3", "A4", "Proposition 1", "Proposition 2", "Proposition 3", "Smoothing"),
        *("Theorem 1", "Theorem 2", "Dual", "Route"),
    ]
    assert {
        c.verdict for c in report.checks if c.statement[0] in "ST" or "duality" in c.claim or "forward" in c.claim
    } == {"proved"}
    assert [c.claim for c in report.checks if c.verdict == "not applicable"] == ["a positive transition density"]


def test_example_one_passes_without_a_density():
    report = ef.verify(ef.Refresh(ef.Stable("sigma"), rate="beta"))
    (density,) = (check for check in report.checks if check.verdict == "not applicable")
    assert report.passed
    assert "Example 1 has none" in density.note


@pytest.mark.parametrize(
    "model",
    [
        ef.Model(ef.Dirichlet(2), ef.DeathProcess("n*(n+1)/2")),
        ef.Model(ef.Dirichlet("sqrt(2)"), ef.DeathProcess("sqrt(2)*n*(n - 1 + sqrt(2))")),
        ef.Model(ef.Stable("1/2", {"a": "1/2", "b": "1/2"}), ef.Kingman(1)),  # the arcsine law is Dirichlet
        ef.Model(ef.Dirichlet(1, {"a": 1}), ef.DeathProcess("n")),
        ef.FlemingViot("t", {"a": "p"}, speed="s"),
        ef.FlemingViot(1, ef.uniform(range(50))),
        ef.FlemingViot(1, speed=0),
        ef.Refresh(ef.PitmanYor(1, "1/3")),
        ef.Refresh(ef.NRMI("sqrt(u) + log(1 + u)")),
        ef.DawsonWatanabe("theta", "beta", speed="c"),
        ef.DawsonWatanabe(1, 2, speed=0),
    ],
    ids=lambda model: repr(model)[:70],
)
def test_true_models_pass(model):
    assert ef.verify(model, size=3, cells=2).passed


def test_necessary_conditions_are_only_evidence():
    report = ef.verify(ef.Model(ef.Dirichlet(2), ef.DeathProcess("n*(n+1)/2")), size=3, cells=2)
    assert {c.result for c in report.checks if "reversible" in c.claim} == {"no counterexample up to size 3"}


@pytest.mark.parametrize(
    ("theta", "result"), [(1, "certified to 30 digits"), ("theta", "no counterexample up to size 2")]
)
def test_balls_never_prove_and_sampled_values_never_certify(theta, result):
    report = ef.verify(ef.Refresh(ef.InverseGaussian(theta)), size=2)
    assert {check.result for check in report.checks if "exponent" in check.claim} == {result}


def test_the_smallest_counterexample_has_both_sides(wrong_rates):
    slopes, rates, *_ = wrong_rates.refuted
    assert not wrong_rates.passed
    assert "{'a': 1} then {'a': 2}" in slopes.counterexample.case
    assert slopes.counterexample[1:] == (sympy.Rational(-1, 6), sympy.Rational(-1, 9))
    assert rates.counterexample[1:] == (2, 3)


@pytest.mark.parametrize("error", ["1e-40", "1e-400", "exp(-1000)"])
def test_a_tiny_error_in_the_rates_is_refuted(error):
    assert "reversible, at gap 0" in refuted(ef.Model(ef.Dirichlet(2), ef.DeathProcess(f"n*(n+1)/2 + {error}")))


def test_balls_decide_for_a_users_exponent():
    prior = ef.NRMI("sqrt(u)", base=ef.uniform(["a", "b"]))
    assert ef.verify(ef.Model(prior, ef.Kingman(1)), size=2).passed
    assert "reversible, at gap 0" in refuted(ef.Model(prior, ef.Kingman(1 + TINY)), size=2)


@pytest.mark.parametrize(
    "prior",
    [
        ef.PitmanYor(2, 0),
        ef.NRMI("2*log(1 + u)"),
        ef.NRMI(levy_density="2*exp(-3*s)/s"),
        ef.PitmanYor("1/2", "1/2", ef.uniform(["a", "b"])),
    ],
    ids=repr,
)
@pytest.mark.parametrize("error", ["0", "n*(n-1)*(n-2)"])
def test_a_dirichlet_process_is_known_however_it_is_written(prior, error):
    dual = ef.DeathProcess(f"n*(n+1)/2 + {error}")
    reports = (ef.verify(ef.Model(p, dual), size=2, cells=2) for p in (prior, ef.Dirichlet(2, prior.base)))
    lines = ([check for check in report.checks if check.statement != "Route"] for report in reports)
    found, expected = ([(c.claim, c.passed, c.verdict == "not applicable") for c in checks] for checks in lines)
    assert found == expected


@pytest.mark.parametrize("size", [3, 4, 5])
def test_a_wrong_rate_at_a_level_is_caught_at_that_size(size, monkeypatch):
    """The arcsine law, as a prior of which nothing is known."""
    monkeypatch.setattr(ef.PitmanYor, "dirichlet_mass", None)
    dual = ef.DeathProcess(lambda n: n**2 / 2 + sympy.Piecewise((0, n < size), (TINY, True)))
    assert refuted(ef.Model(ef.Stable("1/2", ef.uniform(["a", "b"])), dual), size) == {"reversible, at gap 0"}


@pytest.mark.parametrize("prior", [ef.Stable("1/2"), ef.GeneralizedGamma("theta", "sigma"), ef.PitmanYor(1, TINY)])
def test_other_priors_do_not_go_with_a_death_process(prior):
    assert refuted(ef.Model(prior, ef.Kingman(1))) == {"reversible, at gap 0"}


def test_a_rate_that_is_wrong_far_above_the_size():
    dual = ef.DeathProcess(lambda n: sympy.Piecewise((n * (n + 1) / 2, n < 70), (n, True)))
    (check,) = ef.verify(ef.Model(ef.Dirichlet(2), dual), size=2, cells=2).refuted
    assert "n = 70" in check.counterexample.case


def test_wrong_rates_fail_the_duality(wrong_rates):
    failed = {check.claim for check in wrong_rates.refuted}
    assert failed >= {"the generator acts on h as the dual does", "the Wright-Fisher duality"}


def test_a_dual_that_cannot_die_out_fails_positivity():
    assert "every history of cells is possible" in refuted(ef.Model(ef.Dirichlet(2), ef.DeathProcess("n - 1")))


def test_formats(wrong_rates):
    written = json.loads(wrong_rates.json())
    assert written["passed"] is False
    assert {"left": "2", "right": "3", "verdict": "refuted"}.items() <= written["checks"][6].items()
    assert "left:  -1/6" in repr(wrong_rates)
    assert r"$- \frac{1}{6}$" in wrong_rates.latex()
    assert "|m| &lt;= 3" in wrong_rates._repr_html_()
    assert pickle.loads(pickle.dumps(wrong_rates)) == wrong_rates


@pytest.mark.parametrize("options", [{"size": 30}, {"size": 10**9}, {"cells": 1000}])
def test_too_much_is_refused_at_once(options):
    with pytest.raises(ef.TooLargeError, match="smaller"):
        ef.verify(ef.FlemingViot(1), **options)


def test_a_model_with_a_known_start_is_told_what_to_verify():
    with pytest.raises(ef.ExactFilterError, match="verify it without"):
        ef.verify(ef.FlemingViot(1, ef.uniform(["a", "b"])).starting_from({"a": "1/3", "b": "2/3"}, at=0))


@pytest.mark.parametrize("arguments", [[ef.Dirichlet(1)], [ef.FlemingViot(1), 1], [ef.FlemingViot(1), 2.5]])
def test_bad_arguments(arguments):
    with pytest.raises(ef.ExactFilterError):
        ef.verify(*arguments)
