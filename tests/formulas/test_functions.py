import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy
from formula_cases import LINEAGES, agrees, t, theta, transition, x

import exactfilter as ef
from exactfilter.formulas.evaluation import Formula

FORM = ef.FlemingViot("theta").transition([40], [20], "t")
TIMES = np.geomspace(1e-4, 5, 40)


def assert_right(values, truths, digits=15):
    np.testing.assert_allclose(values, [float(truth) for truth in truths], rtol=1.2 * 10.0**-digits, atol=0)


@pytest.mark.parametrize("digits", [15, 8])
@pytest.mark.parametrize(("form", "counts"), [(FORM, {}), (transition(), {"m": 40, "n": 20})])
def test_doubles_are_right(form, counts, digits):
    values = ef.lambdify(form, digits)(theta=1.5, t=TIMES, **counts)
    assert_right(values, [ef.FlemingViot(1.5).transition(40, 20, time, 25) for time in TIMES], digits)


def test_counts_as_arrays():
    starts, ends = np.arange(8)[:, None], np.arange(8)
    values = ef.lambdify(transition())(starts, ends, 0.3, 1)
    assert values.shape == (8, 8)
    assert_right(values.ravel(), [ef.FlemingViot(1).transition(a, b, 0.3, 25) for a in range(8) for b in range(8)])


def test_balls_are_needed_only_where_it_cancels(monkeypatch):
    function, ball, points = ef.lambdify(FORM, 10), Formula.ball, []
    monkeypatch.setattr(Formula, "ball", lambda self, at, bits: points.append(at.get("t")) or ball(self, at, bits))
    function(theta=1, t=[1e-3, *np.linspace(0.5, 2, 100)])
    assert list(filter(None, points)) == [sympy.Rational(1, 1000)]


def test_a_float_is_its_shortest_decimal():
    function = ef.lambdify("x - 1/10")
    for kind in (np.float64, np.float32):
        assert_right(function(np.array([0.1, 0.1001] * 20, kind)), [0, 1e-4] * 20)
    assert function([Fraction(1, 10), "1/5", 0.3]).tolist() == [0, 0.1, 0.2]


def test_long_integers_in_a_list_are_not_rounded():
    assert ef.lambdify("x - 2**63")([2**63 + 1, -1] * 10)[0] == 1


@pytest.mark.parametrize("size", [1, 20])
def test_an_infinite_time_gives_the_limit(size):
    function = ef.lambdify(ef.FlemingViot("theta", {"a": "p"}).likelihood({0: ["a"], "t": ["a"]}))
    assert function(p=0.5, theta=1, t="inf") == 0.25
    assert function(p=0.5, theta=1, t=np.array([0, np.inf] * size)).tolist() == [0.375, 0.25] * size
    assert function(p=[0.5] * size, theta=1, t=np.inf).tolist() == [0.25] * size
    with pytest.raises(ef.ExactFilterError, match="no finite limit"):  # 1 from above, and 0 at the limit of exp(-t)
        ef.lambdify(sympy.Piecewise((1, x + sympy.exp(-t) > 0), (0, True)))(x=np.zeros(size), t=np.inf)


def test_digits_series_and_special_functions():
    assert agrees(ef.lambdify(FORM, 40)(theta=1, t=[0.01])[0], ef.FlemingViot(1).transition(40, 20, 0.01, 45), 40)
    assert pickle.loads(pickle.dumps(ef.lambdify(FORM)))(theta=1, t=1, digits=30) == ef.evaluate(FORM, 30, theta=1, t=1)
    times = np.linspace(0.5, 2, 20)
    assert_right(ef.lambdify(LINEAGES)(n=2, theta=2, t=times), [ef.FlemingViot(2).lineages(2, v, 25) for v in times])
    tie = ef.lambdify(ef.InverseGaussian("theta").tie_probability())
    assert_right(tie(times), [ef.InverseGaussian(v).tie_probability(25) for v in times])
    assert ef.lambdify("(exp(x) - 1)/x")(np.zeros(20)).tolist() == [1] * 20


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"theta": 1, "t": np.linspace(-0.001, 9, 50)}, "must not be negative"),
        ({"theta": -0.5, "t": TIMES}, "must not be negative"),
        ({"theta": 1, "t": [np.nan] * 30}, "finite"),
        ({"theta": [1, 2], "t": TIMES}, "broadcast"),
        ({"theta": 1}, "give a number"),
        ({"theta": 1, "t": "s"}, "give a number"),
    ],
)
def test_refusals(values, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        ef.lambdify(FORM)(**values)


@pytest.mark.parametrize("modules", [None, "numpy", "math", "mpmath"])
def test_sympys_lambdify_is_right(modules):
    truth = 4.393127895118852672e-8
    assert_right([float(sympy.lambdify([theta, t], FORM, modules)(1, 0.01))], [truth])
    assert_right([float(sympy.lambdify([t, theta, x], [x * FORM], modules, dummify=True)(0.01, 1, 2)[0])], [2 * truth])


def test_sympys_lambdify_follows_mpmaths_precision():
    with mpmath.workdps(40):
        value = sympy.Float(sympy.lambdify([theta, t], FORM, "mpmath")(1, 0.5), 40)
    assert agrees(value, ef.FlemingViot(1).transition(40, 20, 0.5, 45), 38)
    assert "exactfilter" not in sympy.pycode(FORM)
