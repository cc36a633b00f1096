"""The baselines of the benchmarks do the same jobs as we do."""

import runpy
import types
from pathlib import Path

import flint
import gmpy2
import numpy as np
import pytest
import sympy

import exactfilter as ef

BENCHMARKS = Path(__file__).parent.parent / "benchmarks"
baselines = types.SimpleNamespace(**runpy.run_path(BENCHMARKS / "baselines.py"))
PRIOR = ef.GeneralizedGamma("6/5", "4/5")


def agree(theirs, ours, digits):
    return abs(sympy.Rational(*map(int, theirs.as_integer_ratio())) / ours - 1) < 10.0**-digits


@pytest.mark.parametrize("predict", [baselines.sweep, baselines.pairwise])
def test_filters_in_numpy(predict):
    samples = [[2, 1, 0], [1, 3, 1], [0, 0, 0], [0, 0, 0]]
    data = {sympy.Rational(time, 10): dict(zip("abc", sample, strict=True)) for time, sample in enumerate(samples)}
    law = ef.FlemingViot(3, ef.uniform(list("abc"))).filter(data, 15)[-1]
    weights = baselines.numpy_filter(predict, 3, samples, 0.1)
    assert weights[2, 3, 1] == pytest.approx(float(law.weight({"a": 2, "b": 3, "c": 1})), rel=1e-6)


def test_one_level_in_numpy():
    samples = [[2, 1, 0], [1, 3, 1], [0, 0, 0], [4, 0, 2]]
    data = {sympy.Rational(time, 10): dict(zip("abc", sample, strict=True)) for time, sample in enumerate(samples)}
    ours = ef.FlemingViot(3, ef.uniform(list("abc"))).log_likelihood(data, 15)
    assert baselines.one_level(3, samples, 0.1, 40) == pytest.approx(float(ours), rel=1e-6)


def test_table():
    rows = baselines.recurrence_table(1, 60, gmpy2.mpq(1, 60), 50)
    table = ef.FlemingViot(1).transition_table(60, "1/60", 55)
    assert all(agree(rows[start][end], value, 50) for (start, end), value in table.items())


def test_closed_forms():
    weight = baselines.sympy_filter([(2, 1), (1, 1)])[2, 1].subs({"theta": 3, "t1": 1})
    law = ef.FlemingViot(3, ef.uniform(["a", "b"])).filter({0: list("aab"), 1: list("ab")}, 15)[-1]
    assert float(weight) == pytest.approx(float(law.weight({"a": 2, "b": 1})), rel=1e-12)


def test_generalized_gamma():
    groups = [600, 250, 100, 25, 12, 6, 3, 2, 1, 1]
    assert agree(baselines.eppf(groups), PRIOR.eppf(groups, 50), 45)
    pairs = zip(baselines.distinct_values(500), list(PRIOR.distinct_values(500, 20))[1:], strict=True)
    assert all(agree(theirs, ours, 17) for theirs, ours in pairs)


def test_duality():
    assert baselines.sympy_duality([sympy.S.Half, sympy.S(2)], [3, 3])


@pytest.mark.parametrize(("name", "first", "digits"), [("in_mpmath", 0.001, 14), ("in_numpy", 0.5, 10)])
def test_lambdify(name, first, digits):
    form, times = ef.FlemingViot("theta").transition(20, 10, "t"), np.linspace(first, 2, 5)
    theirs = getattr(baselines, name)(form)(1.5, times)
    np.testing.assert_allclose(theirs, ef.lambdify(form)(theta=1.5, t=times), rtol=10.0**-digits)


def test_partitions_in_dictionaries():
    plain = runpy.run_path(BENCHMARKS / "partition_baseline.py")["dictionary_filter"]
    samples = [[3, 2, 1], [2, 2, 1, 1], [4, 1]]
    weights = plain(flint.fmpq(3, 2), flint.fmpq(1, 4), samples, flint.fmpq(1, 10))
    data = {sympy.Rational(time, 10): dict(enumerate(sizes)) for time, sizes in enumerate(samples)}
    run = ef.PoissonDirichlet("3/2", "1/4").filter(data, 15)
    ours = {sizes: float(weight * run.likelihood) for sizes, weight in run[-1].items()}
    assert {sizes: float(weight) for sizes, weight in weights.items()} == pytest.approx(ours, rel=1e-12, abs=0)


def test_loci_on_a_grid():
    counts = np.random.default_rng(0).integers(0, 9, (30, 3, 2))
    panel = [{time: dict(zip("ab", sample, strict=True)) for time, sample in enumerate(series)} for series in counts]
    ours = ef.FlemingViot(1, ef.uniform(["a", "b"]), "1/20").log_likelihood(panel, 15, each=True)
    np.testing.assert_allclose(baselines.loci_on_a_grid(counts, 0.05), list(map(float, ours.values())), rtol=1e-9)
