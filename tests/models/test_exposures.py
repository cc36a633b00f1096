"""Poisson counts whose mean is the intensity times an exposure."""

import io
import math

import numpy as np
import pytest
import sympy
from flint import arb, fmpq
from flint_settings import working

import exactfilter as ef
from exactfilter.arithmetic.balls import Balls
from exactfilter.families import gamma_cells
from tests.models.test_dawson_watanabe import THETA, expectation, model_with
from tests.tolerances import assert_close

MODEL = model_with({"a": 1})
COUNTS, EXPOSURES = {0: 2, "1/2": 0, 1: 4, 2: 0}, ["1/3", 2, 5, "1/2"]
DATA = ef.Data({time: {"a": count} for time, count in COUNTS.items()}, exposures=EXPOSURES)


def by_laplace_transform(*more):
    factors = [(fmpq(time), n, fmpq(e)) for (time, n), e in zip(COUNTS.items(), EXPOSURES, strict=True)]
    with working(300, series_length=16):
        scale = math.prod(e**n / math.factorial(n) for _, n, e in factors)
        return sympy.Float((expectation(arb(THETA), sorted([*factors, *more])) * scale).str(40, radius=False), 40)


@pytest.mark.parametrize("digits", [None, 25])
def test_against_the_laplace_transform(digits):
    likelihood, law = by_laplace_transform(), MODEL.smooth(DATA, "3/4", digits)
    assert_close(MODEL.likelihood(DATA, digits), likelihood, 25)
    assert_close(law.mean("a"), by_laplace_transform((fmpq(3, 4), 1, 0)) / likelihood, 25)
    assert_close(law.probability(["a"], exposure=3), 3 * by_laplace_transform((fmpq(3, 4), 1, 3)) / likelihood, 25)


def test_the_gradient_is_that_of_the_closed_form():
    model, data = ef.DawsonWatanabe(2, "b", {"a": 1}), ef.Data({0: ["a"], 1: []}, exposures=[10**6, "1/2"])
    slope = sympy.diff(model.log_likelihood(data), model.symbols["b"])
    assert_close(model.gradient(data, 20, b=3)["b"], ef.evaluate(slope, 25, b=3), 20)


def test_an_exposure_is_as_good_as_replicates():
    law = ef.DawsonWatanabe("theta", 1).start()
    twice, once = law.update(["a"]).update(["a", "b"]).predict(1), law.update(["a", "a", "b"], exposure=2).predict(1)
    assert sympy.simplify(twice.mean("a") - once.mean("a")) == 0
    assert law.update(["a"], exposure="e").rate == 1 + sympy.Symbol("e")
    assert ef.Data([(0, ["a"]), (0, ["a"]), (1, [])]).exposures == {0: 2, 1: 1}


def test_the_series_of_a_panel_keep_their_exposures():
    model, text = ef.DawsonWatanabe(2, 1), "site,time,a,b,exposure\nx,0,1,2,1\ny,0,1,2,3\nz,0,1,2,1"
    panel = ef.read_data(io.StringIO(text), by="site")
    series = {name: ef.Data({0: {"a": 1, "b": 2}}, exposures=own) for name, own in zip("xyz", (1, 3, 1), strict=True)}
    truth = {name: model.likelihood(data) for name, data in series.items()}
    assert model.likelihood(panel, each=True) == model.likelihood(series, each=True) == truth
    assert model.simulate_panel(panel, seed=1)["y"].exposures == {0: 3}


def test_trimming_allows_for_small_exposures(monkeypatch):
    data = ef.Data({t: {"a": 50} for t in range(8)}, exposures=[1] * 3 + ["1/100"] * 5)

    def likelihood():
        with working(300):
            return ef.DawsonWatanabe(2, "1/10", {"a": 1}, "1/50").filter(data)[-1]._likelihood(Balls(12))

    trimmed = likelihood()
    with monkeypatch.context() as blind:
        later_data = gamma_cells.LaterData
        blind.setattr("exactfilter.families.gamma_histories.LaterData", lambda *limits: later_data(*limits[:2]))
        careless = likelihood()
    monkeypatch.setattr(gamma_cells, "_NEVER_TRIMMED", math.inf)
    assert trimmed.contains(likelihood())
    assert not careless.overlaps(likelihood())


def test_draws_have_the_exact_moments():
    rng, law = np.random.default_rng(1), MODEL.filter(DATA, 10)[-1]
    simulated = [MODEL.simulate([0, 1], seed=rng, exposures=[4, "1/2"]) for _ in range(600)]
    wanted = ef.Data({0: {"a": 2}, 1: {}}, exposures=simulated[0].exposures)
    for values, mean in [
        ([(data[0]["a"], data[1]["a"]) == (2, 0) for data in simulated], MODEL.likelihood(wanted, 10)),
        (MODEL.sample_paths(DATA, draws=3000, seed=rng).masses["a"][:, 2], MODEL.smooth(DATA, 1, 10).mean("a")),
        ([counts.get("a", 0) for counts in law.sample(draws=3000, seed=rng, exposure=7)], 7 * law.mean("a")),
    ]:
        assert abs(np.mean(values) - float(mean)) < 4 * np.std(values) / math.sqrt(len(values))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("time,type,count,exposure\n0,a,3,2.5\n0,b,1,2.5\n1,a,0,1", {}),
        ("time;a;b;Hours\n0;3;1;2,5\n1;0;0;1", {"exposure": "hours"}),
        ("time,replicate,a,b,Exposure\n0,1,1,1,2\n0,2,2,0,0.5\n1,1,0,0,1", {"pool": True}),
    ],
)
def test_exposures_from_a_file(text, options):
    data = ef.read_data(io.StringIO(text), **options)
    assert (data[0], data.exposures) == ({"a": 3, "b": 1}, {0: sympy.Rational(5, 2), 1: 1})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.likelihood(ef.read_data(io.StringIO("time,type,count\n0,a,3\n0,a,4"))), "counted twice"),
        (lambda: MODEL.likelihood(ef.read_data(io.StringIO("locus,x1,n1\nL1,0,0"), times=[0])), "no sample"),
        (lambda: MODEL.likelihood(ef.read_data(io.StringIO("time,type,count,exposure\n0,a,3,"))), "holds no numbers"),
        (lambda: ef.read_data(io.StringIO("time,type,count,exposure\n0,a,3,1\n0,b,4,2")), "differ in exposure"),
        (lambda: ef.read_data(io.StringIO("time,type,count,exposure\n0,a,3,-1")), "negative"),
        (lambda: ef.Data({0: ["a"]}, exposures={1: 2}), "has no sample"),
        (lambda: ef.Data({0: ["a"]}, exposures=[1, 2]), "one for each"),
        (lambda: MODEL.likelihood(ef.Data({0: []}, exposures=0)), "must be positive"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        call()
