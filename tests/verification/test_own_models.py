"""`verify` on duals that jump, on a user's generator, on the smoother and on every route."""

import pytest
import sympy
from sympy import Integral

import exactfilter as ef
from exactfilter.families.on_lattice import OnLattice
from exactfilter.families.one_level import OneLevel
from exactfilter.routes.by_marks import ByMarks
from exactfilter.routes.by_types import ByTypes

x, y, u, p, q, theta = sympy.symbols("x y u p q theta")
f = sympy.Function("f")
HALVES = ef.uniform(["a", "b"])
ONE_PARENT = ef.JumpProcess(lambda n, k: 2 / (n + 2) if k == 0 else n / (n + 2) if k == 1 else 0)
REDRAWN = Integral((2 * u * x + 2 * (1 - u) * (1 - x)) * (f(u) - f(x)), (u, 0, 1))
DIFFUSION = (x * (1 - x) * f(x).diff(x, 2) + theta * (p - x) * f(x).diff(x)) / 2


def lines(report):
    return {check.claim: check for check in report.checks}


def refuted(report):
    return [check.claim for check in report.refuted]


@pytest.mark.parametrize(
    "dual",
    [ef.Subordinated(ef.Kingman(2), "u**a"), ef.Kingman(2) + ef.Redraw("beta"), ef.Kingman(1) + ef.Kingman(3)],
    ids=repr,
)
def test_duals_that_jump_are_checked_against_a_generator(dual):
    report = ef.verify(ef.Model(ef.Dirichlet(2), dual), size=3)
    assert report.passed
    assert lines(report)["smoothed moments are the generator's"].verdict == "proved"
    assert {"lumped lattice", "lattice", "one level", "by types", "marked lattice"} <= set(report.routes)


def test_a_negative_rate_is_refuted_even_beyond_the_size():
    for exponent, case in [("u + u**2/100", "n = 2 to 0"), ("sqrt(u) + u**2/10**5", "n = 34 to 32")]:
        (check,) = ef.verify(ef.Model(ef.Dirichlet(1), ef.Subordinated(ef.Kingman(1), exponent)), size=2).refuted
        assert case in check.note


def test_a_wrong_jump_is_refuted_even_beyond_the_size():
    dual = ef.JumpProcess(lambda n, k: (k == 0) + (n == 6) * (k == 3))
    (check,) = ef.verify(ef.Model(ef.Dirichlet(1), dual), size=3).refuted
    assert "n = 6 to 3" in check.counterexample.case


def test_rates_that_end_are_checked_as_far_as_they_go():
    dual = ef.JumpProcess(lambda n, k: [1, 1, 1, 1, 1][n] * (k == 0))
    report = ef.verify(ef.Model(ef.Stable("1/2"), dual), size=3)
    assert report.passed
    assert lines(report)["no rate is negative"].scope == "totals up to 3"


@pytest.mark.parametrize(
    ("model", "generator"),
    [
        (ef.Model(ef.Dirichlet(2, HALVES), ONE_PARENT), REDRAWN),
        (ef.FlemingViot("theta"), DIFFUSION),
        (
            ef.FlemingViot(2, HALVES),
            x * y * (f(x, y).diff(x, 2) - 2 * f(x, y).diff(x, y) + f(x, y).diff(y, 2)) / 2
            + (y - x) * (f(x, y).diff(x) - f(x, y).diff(y)) / 2,
        ),
        (
            ef.FlemingViot(1),
            sum(a * (1 - a) * f(x, y).diff(a, 2) + (m - a) * f(x, y).diff(a) for a, m in [(x, p), (y, q)]) / 2
            - x * y * f(x, y).diff(x, y),
        ),
    ],
    ids=["integral", "one cell", "cells that cover the base", "two cells"],
)
def test_a_true_generator(model, generator):
    found = lines(ef.verify(model, size=3, generator=generator))
    assert all(found.values())
    claims = ["the generator acts on h as the dual does", "filtered moments are the generator's"]
    assert [found[claim].verdict for claim in claims] == ["proved", "proved"]


@pytest.mark.parametrize(
    "generator",
    [2 * DIFFUSION, DIFFUSION + x * (1 - x) * f(x).diff(x), DIFFUSION + f(sympy.sqrt(x)) - f(x)],
    ids=["too fast", "selection", "no polynomial"],
)
def test_a_false_generator(generator):
    report = ef.verify(ef.FlemingViot("theta"), size=3, generator=generator)
    assert refuted(report) == ["the generator acts on h as the dual does"]


@pytest.mark.parametrize(
    ("model", "generator", "message"),
    [
        (ef.FlemingViot(1), DIFFUSION, "the symbol 'theta', and the model does not"),
        (ef.FlemingViot("x"), DIFFUSION, "both a variable"),
        (ef.FlemingViot(1), x**2, "linear in one unknown function"),
        (ef.DawsonWatanabe(1, 1), DIFFUSION, "use check_duality"),
    ],
)
def test_a_generator_that_cannot_be_read(model, generator, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        ef.verify(model, size=2, generator=generator)


@pytest.mark.parametrize(
    ("route", "method", "name"),
    [(ByTypes, "likelihood", "by types"), (ByMarks, "likelihood", "marked lattice"), (OneLevel, "total", "one level")],
)
def test_a_fault_in_a_route_is_found_whether_or_not_it_is_chosen(route, method, name, monkeypatch):
    right, slightly = getattr(route, method), 10**25
    monkeypatch.setattr(route, method, lambda *arguments: right(*arguments) * (slightly + 1) / slightly)
    assert name in refuted(ef.verify(ef.FlemingViot(2), size=3))


def test_a_fault_in_the_smoother_is_found(monkeypatch):
    right = OnLattice.join

    def tilted(family, past, future):
        both = right(family, past, future)
        return both.with_values(both.values * family.arithmetic.integers(both.levels + 1))

    monkeypatch.setattr(OnLattice, "join", tilted)
    assert "smoothed moments are the generator's" in refuted(ef.verify(ef.FlemingViot(2), size=3))
