"""Trimming is cut at few bits and computed with many, so that its bound alone has to cover what was cut."""

import math

import pytest
import sympy
from flint import arb
from flint_settings import working

import exactfilter as ef
from exactfilter.arithmetic.balls import Balls
from exactfilter.families import gamma_cells


@pytest.mark.parametrize(("theta", "beta", "base"), [(4, 1, {"a": 1}), ("1/100", "1/10", None), (200, 20, {"a": 1})])
@pytest.mark.parametrize("bits", [12, 30])
def test_trimming_is_enclosed_even_when_the_data_surprise(monkeypatch, theta, beta, base, bits):
    data = {t: {"a": count} for t, count in enumerate([20, 20, 20, 20, 0, 0, 1, 60, 60, 60, 2, 30])}

    def results():
        law, arithmetic = ef.DawsonWatanabe(theta, beta, base, speed="1/5").smooth(data, at=6), Balls(bits)
        with working(300):
            marginal = law._marginal(arithmetic, ("a",))
            return law._likelihood(arithmetic), law._moment(arithmetic, "a", 2), marginal.cdf(sympy.Integer(10))

    trimmed = results()
    monkeypatch.setattr(gamma_cells, "_NEVER_TRIMMED", math.inf)
    for ball, truth in zip(trimmed, results(), strict=True):
        assert ball.contains(truth)
    assert 2.0**-200 < trimmed[0].rad() / trimmed[0] < 2.0 ** (5 - bits)


@pytest.mark.parametrize("question", ["likelihood", "moment", "cdf", "density"])
def test_the_truth_is_missed_without_the_bound(monkeypatch, question):
    data = {t: {"a": count} for t, count in enumerate([30, 30, 30, 0, 60, 2])}

    def compute():
        law, coarse = ef.DawsonWatanabe(2, 1, {"a": 1}, speed="1/5").smooth(data, at=3), Balls(12)
        with working(200):
            if question in ("cdf", "density"):
                return getattr(law._marginal(coarse, ("a",)), question)(sympy.Integer(20))
            return law._likelihood(coarse) if question == "likelihood" else law._moment(coarse, "a", 2)

    with monkeypatch.context() as whole:
        whole.setattr(gamma_cells, "_NEVER_TRIMMED", math.inf)
        truth = compute()
    assert compute().contains(truth)
    monkeypatch.setattr(gamma_cells, "up_to", lambda bound: arb(0))
    assert not compute().overlaps(truth)


@pytest.mark.parametrize(("gap", "count"), [(1, 400), ("1/1000", 60)])
def test_a_step_past_the_assumed_later_data_does_not_build_on_trimmed_states(monkeypatch, gap, count):
    def likelihood():
        law, coarse = ef.DawsonWatanabe(2, 1, {"a": 1}, speed="1/5").start(), Balls(12)
        with working(300):
            for _ in range(8):
                law = law.update({"a": 15}).predict(1)
                law._moment(coarse, "a", 1)
            return law.predict(gap).update({"a": count})._likelihood(coarse)

    trimmed = likelihood()
    monkeypatch.setattr(gamma_cells, "_NEVER_TRIMMED", math.inf)
    assert trimmed.contains(likelihood())
