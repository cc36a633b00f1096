"""The box, the sweep and thinning by axes, against sums over all pairs of points."""

import itertools
import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from exactfilter.arithmetic.exact import Exact
from exactfilter.lattices.box import Box, count_points
from exactfilter.lattices.by_axes import thinned
from exactfilter.lattices.sweep import sweep

sides = st.lists(st.integers(0, 3), min_size=1, max_size=3).map(tuple)


def points_of(box):
    return list(map(tuple, box.columns.T.tolist()))


def numbers(exact, array):
    return [exact.to_sympy(value) for value in array]


@given(sides, st.integers(0, 7))
def test_a_box_lists_its_points_by_level(sides, top):
    box = Box(sides, top)
    expected = sorted((n for n in itertools.product(*(range(side + 1) for side in sides)) if sum(n) <= top), key=sum)
    assert points_of(box) == expected
    assert count_points(sides, top) == len(expected)
    assert box.index(box.columns).tolist() == list(range(len(box)))


def test_a_box_of_very_many_axes():
    box = Box((1,) * 70, 2)
    assert len(box) == 1 + 70 + math.comb(70, 2)
    assert box.index(box.columns).tolist() == list(range(len(box)))


@given(sides, st.integers(0, 7), st.integers(0, 7), st.booleans())
def test_the_sweep_sums_over_all_orders_of_removal(sides, top, cap, one_level):
    exact, box = Exact(), Box(sides, top)
    sources = {m: 1 + index for index, m in enumerate(points_of(box)) if sum(m) == box.top or not one_level}
    factors = {sum(m): exact.integers(7 * sum(m) + np.arange(1, 9)) for m in sources}
    found = sweep(exact, box, exact.integers(np.array([sources.get(m, 0) for m in points_of(box)])), factors, cap)

    def orders(m, n):
        lost = np.subtract(m, n).tolist()
        return math.factorial(sum(lost)) // math.prod(map(math.factorial, lost)) if min(lost) >= 0 else 0

    targets = [n for n in points_of(box) if sum(n) <= cap]
    expected = [sum(a * orders(m, n) * (7 * sum(m) + 1 + sum(n)) for m, a in sources.items()) for n in targets]
    assert numbers(exact, found) == expected


@given(sides, st.lists(st.integers(0, 9), min_size=3, max_size=3), st.integers(0, 5))
def test_thinning_by_axes_is_binomial(sides, shared, cap):
    exact, inner, shared = Exact(), Box(sides, 4), tuple(shared[: len(sides)])
    targets = Box(tuple(min(cap, side + more) for side, more in zip(sides, shared, strict=True)), cap)
    factors = [exact.integers(5 * level + np.arange(1, cap + 2)) for level in range(inner.top + 1)]
    found = thinned(exact, inner.columns, exact.integers(np.arange(1, len(inner) + 1)), shared, factors, targets)
    expected = [
        sum(
            value * (5 * sum(u) + 1 + sum(n)) * math.prod(map(math.comb, np.add(u, shared).tolist(), n, strict=True))
            for value, u in enumerate(points_of(inner), 1)
        )
        for n in points_of(targets)
    ]
    assert numbers(exact, found) == expected
