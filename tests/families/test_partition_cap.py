"""A coarse cut holds the truth, and misses it without any one of its bounds."""

import numpy as np
import pytest
import sympy
from flint import arb
from flint_settings import working
from sympy.utilities.iterables import partitions

import exactfilter as ef
from exactfilter.arithmetic.balls import Balls
from exactfilter.families import partition_cap
from exactfilter.families.dual_table import table_for
from exactfilter.families.merging import mixture_of
from exactfilter.families.partitions import Partitions
from exactfilter.filtering.filter import filtered
from exactfilter.filtering.history import History, Observe, Start, Wait

MODEL = ef.PoissonDirichlet("1/10", "1/10")
EVEN, ALIKE = Observe(tuple(enumerate([1] * 7))), Observe((("a", 5),))
SHORT, LONG = Wait(sympy.Rational(1, 20)), Wait(sympy.S.One)
SERIES = [[EVEN, LONG, EVEN], [ALIKE, LONG, EVEN, SHORT, ALIKE], [ALIKE, SHORT, EVEN, LONG, EVEN, SHORT, EVEN]]


def likelihood(kind, steps, capped):
    family = Partitions(kind(120), MODEL.prior, MODEL.dual)
    with working(120):
        return filtered(family, family.plan(History.of([Start(), *steps]), capped)).values.total()


def misses(kind, monkeypatch):
    """How many cuts, from a few bits up, leave out the likelihood that no cut gives."""
    count = 0
    for steps in SERIES:
        truth = likelihood(kind, steps, capped=False)
        for bits in (1, 4, 12, 30):
            monkeypatch.setattr(partition_cap, "cut_bits", lambda arithmetic, bits=bits: bits)
            count += not likelihood(kind, steps, capped=True).overlaps(truth)
    return count


def test_a_coarse_cut_holds_the_truth(kind, monkeypatch):
    assert misses(kind, monkeypatch) == 0


def test_a_fine_cut_is_tight(kind):
    assert likelihood(kind, [ALIKE, LONG] * 12, capped=True).rel_accuracy_bits() > 100


def test_it_misses_without_the_widening(monkeypatch):
    monkeypatch.setattr(partition_cap, "widening", lambda: arb(0))
    assert misses(Balls, monkeypatch) > 0


@pytest.mark.parametrize("cut", ["components before", "levels", "components after"])
def test_each_cut_alone_is_covered_by_its_bound(cut, monkeypatch):
    """What is cut is rare under the prior, and the next sample makes much of it."""
    monkeypatch.setattr(partition_cap, "cut_bits", lambda arithmetic: 4)
    with working(120):
        family = Partitions(balls := Balls(120), MODEL.prior, MODEL.dual)
        parts = np.array([[1, 0, 0, 0, 0], [1, 1, 1, 1, 1]], np.int32).T
        state = mixture_of(parts, balls.array([arb(1), arb(2) ** -30]))
        gap = Wait(sympy.Integer(4)) if cut == "levels" else SHORT
        state = state.rows(np.array([1])) if cut == "levels" else state
        if cut == "components after":
            exact, rough = state, partition_cap.after_gap(balls, MODEL.prior, state, arb(0))
            assert len(rough) == 1
        else:
            table = table_for(balls, MODEL.dual, gap.gap, range(1, 6), 5)
            kept, cap, lost = partition_cap.before_gap(balls, MODEL.prior, state, table)
            assert len(kept) == 1
            assert cap < 5
            exact, rough = family.predict(state, gap), family.predict(kept, gap)
            rough = rough.rows(rough.levels <= cap)
            rough = rough.with_values(rough.values.plus_at(np.array([0]), balls.array([lost * arb(0, 1)])))
        truth, ball = (family.update(one, EVEN).values.total() for one in (exact, rough))
        assert ball.contains(truth)
        assert abs(ball.mid() - truth) > truth * 2.0**-60  # far more than rounding would cover


@pytest.mark.parametrize("parameters", [("1/10", "1/10"), ("-1/2", "3/4"), (20, 0)])
def test_no_partition_is_rarer_than_its_bound(parameters):
    model, top = ef.PoissonDirichlet(*parameters), 9
    with working(80):
        bounds = np.exp2(partition_cap._rarities(Balls(80), model.prior, top, top).log2()).reshape(top, top)
    for level in range(1, top + 1):
        for counts in partitions(level):
            sizes = [size for size, times in counts.items() for _ in range(times)]
            chance = float(model.start().probability(sizes, ordered=False))
            assert (bounds[len(sizes) - 1 :, level - 1] * chance > 1 - 1e-12).all()
