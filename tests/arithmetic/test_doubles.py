"""NumPy and pandas take results, and no tiny value becomes zero on the way."""

import math
import pickle

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import exactfilter as ef

MODEL = ef.FlemingViot(1)
SURVIVAL = MODEL.transition([1], [1], 2, digits=30)
TINY = MODEL.transition([300], [300], 40, digits=20)  # exp(-1800000)
LAW = ef.FlemingViot(2, ef.uniform(["a", "b"])).start(digits=30).update(["a"])  # Beta(2, 1)


def test_assert_allclose_takes_results_and_can_fail():
    table = list(MODEL.transition_table(1, 2, digits=20).values())
    assert_allclose(table, [1, 1 - math.exp(-1), math.exp(-1)], rtol=1e-15)
    assert_allclose(1 - math.exp(-1), MODEL.transition([1], [0], 2), rtol=1e-15)
    exact = MODEL.start().update(["a"])
    assert_allclose([exact.mean("a"), exact.weight({}), exact.cdf("a", -1), exact.mean("b")], [0.5, 0, 0, 0])
    assert {exact.mean("a"), pickle.loads(pickle.dumps(exact.mean("a")))} == {sympy.S.Half}
    with pytest.raises(AssertionError):
        assert_allclose(SURVIVAL, 0.3678)


def test_tiny_values_keep_their_logarithms_and_never_pass_for_zero():
    assert_allclose(np.log(TINY), -1_800_000, rtol=1e-15)
    assert_allclose(np.log([SURVIVAL, TINY]).astype(float), [-1, -1_800_000], rtol=1e-15)
    assert_allclose(np.log(MODEL.transition([1], [0], 200)), -math.exp(-100), rtol=1e-15)
    for conversion in (lambda: np.array([TINY], float), lambda: ef.floats([TINY]), lambda: np.sqrt(TINY)):
        with pytest.raises(ef.ExactFilterError, match="cannot hold"):
            conversion()
    with pytest.raises((AssertionError, TypeError, ef.ExactFilterError)):
        assert_allclose(TINY, 0)
    assert ef.floats([[TINY, sympy.S.Half]], rounded=True).tolist() == [[0, 0.5]]


def test_arithmetic_with_numpy_keeps_the_digits():
    assert 0 < abs(np.float64(math.exp(-1)) - SURVIVAL) < 1e-16
    assert (np.array([2]) * TINY)[0] == 2 * TINY != 0
    assert np.array([SURVIVAL], object)[0] is SURVIVAL


def test_results_are_still_sympy_numbers_and_sympy_is_as_it_was():
    plain, zero = sympy.Float(str(SURVIVAL), 30), MODEL.transition([1], [2], 1, digits=5)
    assert (SURVIVAL + 0 == SURVIVAL == pickle.loads(pickle.dumps(SURVIVAL)), abs(plain - SURVIVAL) < 1e-29) == (
        True,
        True,
    )
    assert len({SURVIVAL, SURVIVAL * 2 / 2, zero, 0, sympy.S.Zero}) == 2
    assert (bool(zero), zero.is_zero, sympy.exp(zero), zero * sympy.Symbol("x")) == (False, True, 1, 0)
    assert not hasattr(sympy.Float, "__array__")


def test_distribution_functions_take_arrays_and_lists():
    grid = np.array([[-1, 0, 0.25], [0.5, 1, 2]])
    assert_allclose(LAW.cdf("a", grid), np.clip(grid, 0, 1) ** 2, rtol=1e-15, strict=True)
    assert_allclose(LAW.density("a", x=grid[1, :2]), [1, 2], rtol=1e-15)
    assert_allclose(LAW.quantile("a", np.array([0.25, 0.81])), [0.5, 0.9], rtol=1e-15)
    assert LAW.cdf("a", ["1/3"]) == [LAW.cdf("a", "1/3")]
    assert_allclose(np.log(LAW.cdf("a", np.array([1e-200, 1]))).astype(float), [-400 * math.log(10), 0])


def test_a_dataframe_of_doubles():
    pytest.importorskip("pandas")
    law = MODEL.start(digits=20).update(["a"])
    frame = law.predict(2).to_dataframe(floats=True)
    assert (frame["weight"].dtype, frame["a"].dtype.kind) == (float, "i")
    assert_allclose(frame["weight"], [1 - math.exp(-1), math.exp(-1)], rtol=1e-15)
    assert isinstance(law.predict(2).to_dataframe()["weight"][0], sympy.Float)
    with pytest.raises(ef.ExactFilterError, match="rounded"):
        law.predict(2000).to_dataframe(floats=True)
    assert law.predict(2000).to_dataframe(floats="rounded")["weight"].tolist() == [1, 0]
