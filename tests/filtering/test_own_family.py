"""The one-file model of the docs gets all that the package promises a new family, against a sum over its paths."""

import itertools
import math
import runpy
from pathlib import Path

import pytest
import sympy
from tolerances import assert_close

import exactfilter as ef

Switching = runpy.run_path(Path(__file__).parents[2] / "docs" / "own_family.py")["Switching"]

MEASURES = [{"a": "1/2", "b": "1/2"}, {"a": "1/4", "b": "3/4"}, {"a": "9/10", "b": "1/10"}]
DATA = {0: ["a", "a", "a"], 1: ["a", "b"], 3: ["b", "b", "b"]}
RATE = sympy.Symbol("r")


def paths(data):
    """Each sequence of measures, with its probability together with the data."""
    for path in itertools.product(range(3), repeat=len(data)):
        weight = sympy.Rational(1, 3)
        for (before, after), (start, end) in zip(itertools.pairwise(path), itertools.pairwise(data), strict=True):
            stays = sympy.exp(-RATE * (end - start))
            weight *= (1 - stays) / 3 + (stays if before == after else 0)
        seen = (MEASURES[k][x] for k, sample in zip(path, data.values(), strict=True) for x in sample)
        yield path, weight * math.prod(map(sympy.Rational, seen))


def likelihood(data):
    return sum(weight for _, weight in paths(data))


def moment(data, index, power=1):
    terms = (weight * sympy.Rational(MEASURES[path[index]]["a"]) ** power for path, weight in paths(data))
    return (sum(terms) / likelihood(data)).subs(RATE, 2)


def test_the_closed_form():
    form = Switching("r", MEASURES).likelihood(DATA)
    assert sympy.expand(sympy.sympify(str(form)) - likelihood(DATA)) == 0


def test_the_filter_and_the_smoother():
    model = Switching(2, MEASURES)
    assert_close(model.filter(DATA, digits=30)[-1].mean("a"), moment(DATA, -1))
    between = dict(sorted({**DATA, 2: []}.items()))
    law = model.smooth(DATA, at=2, digits=30)
    assert_close(law.mean("a"), moment(between, 2))
    assert_close(law.std("a"), sympy.sqrt(moment(between, 2, 2) - moment(between, 2) ** 2))


def test_steps_and_pruning():
    law = Switching(2, MEASURES).start().update(["a"]).prune(count=2)
    assert law.dropped == sympy.Rational(5, 33)
    assert dict(law.update(["b"]).items()) == {0: sympy.Rational(25, 34), 2: sympy.Rational(9, 34)}
    assert law.predict("inf").size == 3


def test_a_summary_has_no_intervals():
    run = Switching(2, MEASURES).filter(DATA, digits=30)
    assert_close(run.summary().rows[-2][2], moment(DATA, -1))
    with pytest.raises(ef.ExactFilterError, match="no explicit quantiles"):
        run.summary(level="0.9")


def test_panels_derivatives_and_fits():
    model, other = Switching("r", MEASURES), {0: ["a"] * 5, 1: ["a"] * 5}
    truth = sympy.log(likelihood(DATA) * likelihood(other))
    assert_close(model.subs(r=2).log_likelihood([DATA, other], digits=30), truth.subs(RATE, 2))
    assert_close(model.gradient(DATA, digits=30, r=2)["r"], sympy.log(likelihood(DATA)).diff(RATE).subs(RATE, 2))
    best = sympy.nsolve(truth.diff(RATE), 0.5)
    assert float(model.fit([DATA, other]).estimates["r"]) == pytest.approx(float(best), rel=1e-6)


def test_an_unknown_type_is_refused():
    with pytest.raises(ef.ExactFilterError, match="no measure has the type 'c'"):
        Switching(2, MEASURES).start().update(["c"])
    with pytest.raises(ef.ExactFilterError, match="no measure has the type 'c'"):
        Switching(2, MEASURES).start().mean("c")


def test_what_a_family_has_not_defined_is_refused():
    with pytest.raises(ef.ExactFilterError, match="no method simulate"):
        Switching(2, MEASURES).simulate_panel(2, [0, 1], 3)
    with pytest.raises(ef.ExactFilterError, match="no sampler"):
        Switching(2, MEASURES).sample_paths(DATA)


def test_the_limit_stops_a_derivative_of_the_exact_form():
    """Left alone, SymPy takes minutes over it."""
    data = {sympy.Rational(1000 * i + i * i, 1000): {"a": i % 4 + 1, "b": i % 3 + 1} for i in range(30)}
    with ef.limits(seconds=2), pytest.raises(ef.TooLargeError):
        Switching("r", MEASURES[:2]).gradient(data, r=1)
