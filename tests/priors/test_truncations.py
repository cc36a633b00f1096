"""Each truncation is cut coarsely and computed finely: the ball holds the truth with its bound, and misses it without.

An arithmetic of few bits decides the cuts, while FLINT works with many, so that rounding hides nothing.
"""

import numpy as np
import pytest
import sympy
from flint import arb
from flint_settings import working

import exactfilter as ef
from exactfilter.arithmetic.balls import Balls, enclose
from exactfilter.mixture import Mixture
from exactfilter.models import wright_fisher
from exactfilter.priors import gamma_mixture, gamma_weights, latent_integrals, quadrature, two_cells
from exactfilter.priors import prior as prior_module
from exactfilter.priors.normalized import U

FINE, HALF, AB = 200, sympy.S.Half, ef.uniform(["a", "b"])


def nothing(*arguments):
    return arb(0)


@pytest.fixture
def check(monkeypatch):
    def check(compute, truth, owner, name="up_to", without=nothing):
        with working(FINE):
            ball = compute()
            assert ball.contains(truth)
            assert ball.is_finite()
            monkeypatch.setattr(owner, name, without)
            assert not compute().overlaps(truth)

    with working(FINE):
        yield check


@pytest.mark.parametrize(("name", "without"), [("up_to", nothing), ("_peak", lambda *arguments: arb(1))])
def test_the_series_of_the_transition_density(check, monkeypatch, name, without):
    cells = [(sympy.S.One, x, x) for x in (sympy.Rational(1, 50), sympy.Rational(49, 50))]

    def density():
        return wright_fisher._density(Balls(FINE), ef.Kingman(2), sympy.Rational(1, 10), cells)

    truth = density()
    monkeypatch.setattr(wright_fisher, "_last_degree", lambda *arguments: 3)
    check(density, truth, wright_fisher, name, without)


def test_the_light_components_of_a_costly_prior(check):
    prior, counts = ef.PitmanYor(1, HALF, AB), np.array([[n, 1] for n in range(30)], np.int32)
    mixture = Mixture(("a", "b"), counts.T, Balls(FINE).array(arb(3) ** -n for n in range(30)))
    truth = sum(prior.weights(Balls(FINE), mixture))
    check(lambda: prior.expectation(Balls(10), mixture), truth, prior_module)


def test_the_series_of_the_gamma_distribution(check):
    check(lambda: gamma_mixture._series(arb(1), arb(1), 10), arb(1).exp() - 1, gamma_mixture)


def weight(size, k, bits):
    return gamma_weights._Quadrature(HALF, sympy.S.One, size, range(k, k + 1), bits).row()[0]


def true_weight(size, k):
    with working(2000):
        weights = gamma_weights.Weights(Balls(2000), HALF, sympy.S.One)
        return weights._closed_forms(weights.arithmetic, size, range(k, k + 1))[0]


@pytest.mark.parametrize(("size", "k", "longer"), [(4, 2, False), (200, 1, True)])
def test_the_step_of_the_trapezoid_rule(check, size, k, longer):
    assert (gamma_weights._Quadrature(HALF, sympy.S.One, size, range(k, k + 1), 10)._upper_bound is not None) == longer
    check(lambda: weight(size, k, 10), true_weight(size, k), quadrature)


@pytest.mark.parametrize("side", [-1, 1])
def test_the_tails_of_the_generalized_gamma_weights(check, monkeypatch, side):
    walk = gamma_weights._Quadrature._walk

    def cut_walk(self, start, direction, k):
        chunks = list(walk(self, start, direction, k))
        return chunks[:1] if direction == side else chunks

    monkeypatch.setattr(gamma_weights._Quadrature, "_walk", cut_walk)
    check(lambda: weight(4, 2, 100), true_weight(4, 2), gamma_weights)


@pytest.mark.parametrize("question", ["blocks", "atom", "distinct"])
@pytest.mark.parametrize("theta", [sympy.Rational(1, 3), sympy.Integer(30)], ids=["right", "left"])
def test_the_tails_of_the_latent_integrals(check, monkeypatch, theta, question):
    monkeypatch.setattr(latent_integrals, "trapezoid", lambda size, bits: quadrature.trapezoid(size, 100))
    monkeypatch.setattr(latent_integrals, "_CHUNK", 4)
    monkeypatch.setattr(latent_integrals, "at_precision", _finely)

    def compute():
        integrals = latent_integrals.LatentIntegrals(Balls(16), theta * sympy.log(1 + U), 2, range(3))
        if question == "distinct":
            return integrals.distinct_values(2)[0]
        return integrals.probability(*(((2,), ()) if question == "blocks" else ((), ((HALF, 2),))))

    truth = (theta / 2 + 1) / 2 / (theta + 1) if question == "atom" else 1 / (theta + 1)
    check(compute, enclose(truth), latent_integrals)


def _finely(bits, work, series_length):
    with working(FINE, series_length):
        return work()


def arcsine(bits):
    return ef.Refresh(ef.Stable(HALF, AB)).start()._marginal(Balls(bits), ("a",))


def arcsine_below(logit):
    return 2 * (arb(logit) / 2).exp().atan() / arb.pi()


@pytest.mark.parametrize("tolerance", [2.0**-10, 100], ids=["Gauss-Legendre", "negligible panel"])
def test_a_panel_of_two_cells(check, tolerance):
    truth = arcsine_below(1) - arcsine_below(0)
    check(lambda: arcsine(8)._between(arb(0), arb(1), arb(tolerance)), truth, two_cells)


def test_the_tail_of_two_cells(check, monkeypatch):
    monkeypatch.setattr(two_cells.TwoCells, "_between", lambda _, a, b, tolerance: arcsine_below(b) - arcsine_below(a))
    check(lambda: arcsine(20)._cdf(arb(1) / 4), arb(1) / 3, two_cells)


@pytest.mark.parametrize("level", [sympy.Rational(1, 4), 1 - sympy.Rational(1, 10**9)])
def test_the_search_for_a_quantile(monkeypatch, level):
    with working(FINE):
        uniform = ef.FlemingViot(2, AB).start()._marginal(Balls(30), ("a",))
        monkeypatch.setattr(uniform, "_solve", lambda level, precision: arb(-1))
        assert uniform.quantile(level).contains(enclose(level))
        assert not uniform.quantile(level).mid().overlaps(enclose(level))
