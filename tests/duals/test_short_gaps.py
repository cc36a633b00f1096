"""Rows by uniformization agree with the series, and each cut sum needs its bound."""

import pytest
import sympy
from flint import arb

import exactfilter as ef
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.precision import at_precision
from exactfilter.duals import kingman, uniformization
from exactfilter.duals.tail import INFINITY

BITS = 100


def by_series(dual, start, gap, bits=2000):
    return at_precision(bits, lambda: dual.series(Balls(bits), start, gap, range(start + 1)))


def uniformized(arithmetic, dual, start, gap, bits, relative):
    rates, time = dual.scaled_rates(arithmetic, start), arithmetic.number(gap / 2)
    return list(uniformization.row(arithmetic, rates, time, bits, relative))


@pytest.mark.parametrize("theta", ["1/30", 1, "22/7"])
@pytest.mark.parametrize(("start", "gap"), [(1, "1/3"), (40, "1/100"), (90, "1/100000")])
def test_a_uniformized_row_is_the_series(kind, theta, start, gap):
    dual, gap = ef.Kingman(theta), sympy.Rational(gap)
    row = at_precision(BITS, lambda: uniformized(kind(BITS), dual, start, gap, BITS, True))
    for ball, truth in zip(row, by_series(dual, start, gap), strict=True):
        assert ball.overlaps(truth)
        assert ball.rel_accuracy_bits() > BITS - 20


def test_few_rings_miss_without_the_poisson_tail(monkeypatch):
    dual, gap = ef.Kingman(1), sympy.Rational(1, 60)

    def holds():
        row = at_precision(BITS, lambda: uniformized(Balls(BITS), dual, 40, gap, 1, False))
        return all(map(arb.overlaps, row, by_series(dual, 40, gap), strict=True))

    assert holds()
    monkeypatch.setattr(uniformization, "up_to", lambda tail: arb(0))
    assert not holds()


def test_a_cut_series_misses_without_its_remainder(monkeypatch):
    dual, gap = ef.Kingman(1), sympy.S.Half
    truth = by_series(dual, 20, gap)[2]
    monkeypatch.setattr(ef.Kingman, "_last_term", lambda *arguments: 8)
    assert at_precision(BITS, lambda: dual.series(Balls(BITS), 20, gap, range(1, 3))[1]).contains(truth)
    monkeypatch.setattr(kingman, "remainder", lambda: arb(0))
    assert not at_precision(BITS, lambda: dual.series(Balls(BITS), 20, gap, range(1, 3))[1]).overlaps(truth)


@pytest.mark.parametrize("gap", ["1/50", "1/2", "7"])
def test_the_bounds_bound_the_chance_of_so_many_or_more(gap):
    dual, gap = ef.Kingman("1/3"), sympy.Rational(gap)
    row = by_series(dual, 30, gap, 20_000)
    bounds = at_precision(BITS, lambda: list(dual.tail.bounds(Balls(BITS), 30, gap, 1)))
    assert not any(bound < sum(row[end:]) for end, bound in enumerate(bounds, 1))
    assert bounds[-1].overlaps(row[-1])
    assert at_precision(BITS, lambda: dual.tail.first_term(Balls(BITS), INFINITY, gap, 5) > bounds[4])
