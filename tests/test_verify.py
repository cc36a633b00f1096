"""`verify` passes the paper's examples, and refutes a fault planted under each kind of check."""

import json
import pickle

import pytest
import sympy

import exactfilter as ef
from exactfilter.arithmetic.base import array
from exactfilter.mixture import Mixture
from exactfilter.models.dawson_watanabe_law import GammaLaw
from exactfilter.verification import of_gamma_measure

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
        *("A1", "A2", "A3", "A4", "Proposition 1", "Proposition 2", "Proposition 3", "Theorem 1", "Theorem 2", "Dual")
    ]
    assert {c.verdict for c in report.checks if c.statement[0] in "TD" or "duality" in c.claim} == {"proved"}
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
    assert {check.result for check in report.checks if "integral" in check.claim} == {result}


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
    prior = ef.NRMI("2*log(1 + u)")
    assert ef.verify(ef.Model(prior, ef.Kingman(2)), size=3).passed
    assert refuted(ef.Model(prior, ef.Kingman(2 + TINY))) == {"reversible, at gap 0"}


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


class WrongUpdate(ef.Stable):
    def gibbs_weights(self, arithmetic, size, groups):
        return super().gibbs_weights(arithmetic, size, groups) * arithmetic.number(1 + TINY * int(size == 2))


class WrongCells(ef.Stable):
    def _jumps(self, arithmetic, mass, count):
        return [value * (1 + (count == 2)) for value in super()._jumps(arithmetic, mass, count)]


class WrongRow(ef.Redraw):
    def row(self, arithmetic, start, gap, ends):
        return super().row(arithmetic, start, gap, ends) * arithmetic.number(1 + TINY)


class WrongPrediction(ef.Redraw):
    def predict(self, arithmetic, prior, mixture, wait):
        right = super().predict(arithmetic, prior, mixture, wait)
        factors = array(arithmetic.number(1 + TINY * level) for level in right.levels.tolist())
        return Mixture(right.labels, right.counts, right.coefficients * factors)


def test_a_wrong_update_weight():
    assert refuted(ef.Refresh(WrongUpdate("1/2"))) >= {
        "the next observation's law sums to one",
        "the EPPF is the integral of the exponent",
        "the integral is the probability of a tie",
    }
    assert "merging two cells commutes with time" in refuted(ef.Refresh(WrongCells("1/2")))


def test_a_wrong_transition_probability():
    assert refuted(ef.Model(ef.Dirichlet(1), WrongRow())) >= {
        "rows sum to one",
        "Chapman-Kolmogorov",
        "backward equations, from the identity",
        "the predicted weights are p_mn",
    }


def test_jumps_that_disagree_with_the_probabilities():
    class WrongJumps(ef.Redraw):
        def jumps(self, counts):
            return {target: rate + TINY for target, rate in super().jumps(counts).items()}

    assert refuted(ef.Model(ef.Dirichlet(1), WrongJumps())) == {
        "forward equations",
        "backward equations, from the identity",
        "the generator acts on h as the dual does",
    }


def test_a_wrong_prediction():
    assert refuted(ef.Model(ef.Dirichlet(1), WrongPrediction())) >= {
        "reversible, at every gap",
        "an observation can be summed out",
        "the later sample follows the prior",
        "the correlation is p_11 P(tie)",
        "the predicted weights are p_mn",
        "predicted moments are the generator's",
        "filtered moments are the generator's",
    }


def test_a_wrong_gamma_generator(monkeypatch):
    right = of_gamma_measure.cox_ingersoll_ross
    monkeypatch.setattr(of_gamma_measure, "cox_ingersoll_ross", lambda z, alpha, *rest: right(z, alpha + TINY, *rest))
    assert refuted(ef.DawsonWatanabe(1, 2), size=2) == {
        "the Cox-Ingersoll-Ross duality",
        "the generator keeps the prior's moments",
        "predicted moments are the generator's",
    }


def test_a_wrong_gamma_filter(monkeypatch):
    class Lopsided(ef.DawsonWatanabe):
        def likelihood(self, data, digits=None):
            return super().likelihood(data) * (1 + TINY * data[0]["A"])

    right = GammaLaw.predict
    monkeypatch.setattr(GammaLaw, "predict", lambda law, time: right(law, time * (1 + TINY)))
    assert refuted(Lopsided(1, 2), size=2) == {
        "reversible, at every gap",
        "predicted moments are the generator's",
        "filtered means are the Laplace transform's",
    }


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


@pytest.mark.parametrize("arguments", [[ef.Dirichlet(1)], [ef.FlemingViot(1), 1], [ef.FlemingViot(1), 2.5]])
def test_bad_arguments(arguments):
    with pytest.raises(ef.ExactFilterError):
        ef.verify(*arguments)
