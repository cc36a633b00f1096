"""Whole paths against exact moments across times, which are likelihoods with extra observations."""

import collections
import csv
import io
import itertools
import math
import pickle

import numpy as np
import pytest
import sympy

import exactfilter as ef
from exactfilter.cli import main
from exactfilter.sampling import ancestry, bridges
from exactfilter.sampling.lineages import Lineages

R = sympy.Rational
DATA = {0: {"a": 3, "b": 1}, R(1, 4): {"b": 2, "c": 1}, R(1, 2): {}, R(3, 4): {"a": 2, "d": 1}}
TIMES = [R(-1, 5), 0, R(1, 10), R(1, 4), R(3, 5), 1]
ATOMS, MIXED = {"a": "1/2", "b": "1/4", "c": "1/8", "d": "1/8"}, {"b": "1/4", "e": "1/4"}
DRAWS, LIMIT = 20_000, 4.5  # standard errors
MODELS = [
    *(ef.FlemingViot("3/2", base) for base in (None, ATOMS, MIXED)),
    ef.FlemingViot("1/5", ATOMS, speed="1/200"),
    ef.FlemingViot(2, MIXED, speed=0),
    ef.Refresh(ef.Dirichlet(2, ATOMS), 2),
    ef.Refresh(ef.PitmanYor(1, "1/3"), 2),
    ef.Refresh(ef.Stable("1/2", MIXED), 1),
    ef.Refresh(ef.InverseGaussian(1, base=ATOMS), 3),
    ef.Model(ef.Dirichlet(2, MIXED), ef.Subordinated(ef.Redraw(3), "sqrt(u)")),
    ef.FlemingViot(1, MIXED, speed={0: 2, "1/5": 0, "3/5": "1/2"}),
    ef.FlemingViot(2, ATOMS).starting_from({"a": "9/10", "c": "1/10"}, at="-1/4"),
    ef.FlemingViot(2).starting_from(ef.Dirichlet(3, {"a": "1/2", "z": "1/2"}), at="-1/4"),
    ef.FlemingViot(0).starting_from(ATOMS, at="-1/2"),
    ef.FlemingViot(0, speed=8).starting_from(ef.Dirichlet(1, ATOMS), at="-1/5"),
    ef.FlemingViot(1, speed=0).starting_from(ef.Dirichlet(1, ATOMS), at=-1),
]


def with_extra(*observations):
    data = {time: collections.Counter(counts) for time, counts in DATA.items()}
    for time, label in observations:
        data.setdefault(time, collections.Counter())[label] += 1
    return dict(sorted(data.items()))


def score(values, expected):
    return abs(values.mean() - float(expected)) / (values.std() / math.sqrt(len(values)) + 1e-12)


def scores(model, moment):
    """Of E X_s(x) X_t(y), for pairs of times and of labels."""
    paths = model.sample_paths(DATA, TIMES, DRAWS, seed=1)
    for (i, j), (x, y) in itertools.product([(0, 1), (1, 2), (2, 2), (2, 4), (0, 5), (3, 5)], ["aa", "bb", "cc", "bd"]):
        yield score(paths.masses[x][:, i] * paths.masses[y][:, j], moment(model, (TIMES[i], x), (TIMES[j], y)))


def by_likelihoods(model, *observations):
    return model.likelihood(with_extra(*observations), 10) / model.likelihood(DATA, 10)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_moments_across_two_times(model):
    assert max(scores(model, by_likelihoods)) < LIMIT


@pytest.mark.parametrize("model", [MODELS[0], MODELS[2], ef.Refresh(ef.Dirichlet(1), 2)], ids=repr)
def test_a_new_value_keeps_its_identity(model):
    """Two further observations show the same new value."""
    paths = list(model.sample_paths(DATA, TIMES, 4000, seed=2, new_values=0 if model in MODELS else 25))
    for i, j in [(0, 1), (1, 3), (4, 5), (0, 4)]:
        ties = [
            sum(mass * path[j].masses.get(x, 0) for x, mass in path[i].masses.items() if isinstance(x, ef.NewValue))
            for path in paths
        ]
        assert score(np.array(ties), by_likelihoods(model, (TIMES[i], "new"), (TIMES[j], "new"))) < LIMIT


def test_a_sample_at_a_known_start():
    model = ef.FlemingViot(1).starting_from(ef.Dirichlet(2, {"a": "1/4", "b": "1/2", "z": "1/4"}))
    paths = model.sample_paths(DATA, [0, 1], DRAWS, seed=7)
    for label in "abz":
        assert score(paths.masses[label].prod(axis=1), by_likelihoods(model, (0, label), (1, label))) < LIMIT


def test_listed_new_values_have_the_heterozygosity():
    model = MODELS[0]
    paths = model.sample_paths(DATA, TIMES[2:4], 4000, seed=3, new_values=30)
    ties = np.array([sum(mass**2 for mass in path[0].masses.values()) for path in paths])
    assert score(1 - ties, model.smooth(DATA, TIMES[2], 10).heterozygosity()) < LIMIT
    assert all(sum(masses.values()) + rest == pytest.approx(1) for masses, rest in paths[0])


def by_poisson_counts(model, *observations):
    """At a sample time, z times the chance of y counts is y + 1 times that of y + 1."""
    data = with_extra(*observations)
    factorials = [math.prod(math.factorial(n) for c in x.values() for n in c.values()) for x in (data, DATA)]
    return model.likelihood(data, 10) / model.likelihood(DATA, 10) * R(*factorials)


def gamma_scores(model):
    times = list(DATA)
    paths = model.sample_paths(DATA, [*times, *TIMES], DRAWS, seed=4, new_values=0)
    for (i, j), (x, y) in itertools.product([(0, 0), (0, 1), (1, 2), (0, 3)], ["aa", "bb", "cc", "bd"]):
        expected = by_poisson_counts(model, (times[i], x), (times[j], y))
        yield score(paths.masses[x][:, i] * paths.masses[y][:, j], expected)
    for column, law in enumerate(model.smooth(DATA, TIMES, 10), len(times)):
        yield from (score(paths.masses[x][:, column] ** 2, law.moment({x: 2})) for x in "acd")
        yield score(paths.new[:, column], law.mean([], share=1))
    if not model.base:
        ties = [
            sum(m * q.masses.get(x, 0) for x, m in p.masses.items() if x not in paths.labels)
            for p, q, *_ in itertools.islice(paths, 3000)
        ]
        yield score(np.array(ties), by_poisson_counts(model, (times[0], "new"), (times[1], "new")))


@pytest.mark.parametrize(
    ("base", "speed"), [(None, 2), (ATOMS, 2), (MIXED, "1/100"), (MIXED, 0), (MIXED, {0: 0, "3/5": 3})]
)
def test_dawson_watanabe(base, speed):
    assert max(gamma_scores(ef.DawsonWatanabe(2, "3/2", base, speed))) < LIMIT


def test_exposures():
    model, exposures = ef.DawsonWatanabe(2, 1, MIXED), [3, R(1, 2), 10, 2]
    data = ef.Data(DATA, exposures=exposures)
    more = ef.Data(with_extra((0, "a"), (R(1, 4), "a")), exposures=exposures)
    expected = model.likelihood(more, 10) / model.likelihood(data, 10) * (DATA[0]["a"] + 1) / math.prod(exposures[:2])
    masses = model.sample_paths(data, [0, R(1, 4)], DRAWS, seed=8).masses["a"]
    assert score(masses.prod(axis=1), expected) < LIMIT


def test_long_series_with_dropped_components():
    for model, sizes in [(ef.FlemingViot(2, ef.uniform(["a", "b"])), [30]), (ef.DawsonWatanabe(40, 1, {"a": 1}), [])]:
        data = model.simulate([R(t, 2) for t in range(12)], *sizes, seed=5)
        masses = model.sample_paths(data, draws=3000, seed=5).masses["a"]
        assert (
            max(score(x, law.mean("a")) for x, law in zip(masses.T, model.smooth(data, digits=8), strict=True)) < LIMIT
        )


def test_slightly_wrong_samplers_fail(monkeypatch):
    with monkeypatch.context() as patch:  # the population's lineages over gaps that are too long
        patch.setattr(bridges, "Lineages", lambda dual, gap: Lineages(dual, gap * R(4, 3)))
        assert max(scores(MODELS[1], by_likelihoods)) > LIMIT
    with monkeypatch.context() as patch:  # twice the rate of redraws on the way back
        patch.setattr(ancestry, "estimate", lambda rings: 2 * float(rings))
        assert max(scores(MODELS[5], by_likelihoods)) > LIMIT
    right = bridges._gap
    monkeypatch.setattr(bridges, "_gap", lambda process, rate, gap: right(process, rate, gap * R(11, 10)))
    assert max(gamma_scores(ef.DawsonWatanabe(2, "3/2", ATOMS, 2))) > LIMIT


@pytest.mark.parametrize(
    ("theta", "gap", "blocks"),
    [(1, "1/200", [3, 12, 19, 20, 24, 30]), ("1/100", "1/100", [0, 10, 14, 18]), (3000, "1/1000", [20, 29, 35])],
)
def test_the_inverted_transform_agrees_with_the_series(theta, gap, blocks):
    lineages = Lineages(ef.Kingman(theta), R(gap))
    for index in blocks:
        for place in (0, 2 * index):
            truth = sympy.log(ef.FlemingViot(theta).lineages(index**2 + place, gap))
            assert lineages.block(index)[place] == pytest.approx(float(truth), abs=1e-11)


@pytest.mark.parametrize(("gap", "size", "survivors"), [("1e-5", 300, 299), ("1/1000", 400, 150), (3, 5, 0), (3, 9, 8)])
def test_the_lineages_add_up_to_the_dual(gap, size, survivors):
    """The band holds all the weight, even where the dual's step is very unlikely."""
    dual, theta, lost = ef.Kingman(2), 2, size - survivors
    totals, logs = Lineages(dual, R(gap))._band(np.array([[size, survivors]]))
    terms = (
        math.exp(log) * R(math.perm(d, survivors), math.perm(theta + d + size - 1, size))
        for d, log in zip(totals.tolist(), logs, strict=True)
    )
    total = sum(terms) * math.comb(size, survivors) * math.perm(theta + size - 1, lost)
    assert abs(total / dual.transition([size], [survivors], gap, 15) - 1) < 1e-11


def test_times_come_in_any_order_and_a_seed_repeats():
    paths = MODELS[2].sample_paths(DATA, [1, "1/10", 1.0], 3, seed=6)
    again = pickle.loads(pickle.dumps(MODELS[2].sample_paths(DATA, ["1/10", 1], 3, seed=6)))
    assert paths.times == (1, R(1, 10), 1)
    assert (paths.masses["e"] == again.masses["e"][:, [1, 0, 1]]).all()
    assert np.allclose(sum(paths.masses.values()) + paths.new, 1)


def test_the_command(tmp_path, capsys):
    (file := tmp_path / "data.csv").write_text("time,type,count\n2020-01-01,new,2\n2020-02-01,=b,1\n")
    words = [
        "paths",
        str(file),
        "--theta",
        "1",
        "--speed",
        "1/50",
        "--at",
        "2020-01-15",
        "--seed",
        "1",
        "--format",
        "csv",
    ]
    assert main([*words, "--draws", "2"]) == 0
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out)))[1:]
    assert [row[:3] for row in rows] == [[k, "2020-01-15", x] for k in "12" for x in ("new", "'=b", "new_")]
    assert main([*words, "--new-values", "3"]) == 0
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out)))[1:]
    assert {"<new 3>", "unassigned"} < {row[2] for row in rows}
    assert sum(float(row[3]) for row in rows) == pytest.approx(1)


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (ef.FlemingViot("theta"), {}, "no value for 'theta'"),
        (ef.PoissonDirichlet(1, "1/2"), {}, "no sampler of whole paths"),
        (ef.Model(ef.Dirichlet(2), ef.Subordinated(ef.Kingman(2), "sqrt(u)")), {}, "not under .Subordinated"),
        (ef.Model(ef.Dirichlet(2), ef.Kingman(2) + ef.Redraw(1)), {}, "not under"),
        (ef.FlemingViot(0), {}, "no stationary law"),
        (ef.FlemingViot(1).starting_from(ATOMS), {"times": -1}, "before the start"),
        (ef.FlemingViot(1), {"times": []}, "at least one"),
        (ef.FlemingViot(1), {"draws": 10**9}, "fewer paths"),
        (ef.FlemingViot(1), {"times": [0, "1e-12"]}, "further apart"),
        (ef.DawsonWatanabe(1, 1), {"times": [0, "1e-30"]}, "further apart"),
        (ef.Refresh(ef.NRMI("sqrt(u) + log(1 + u)")), {}, "no exact sampler"),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        model.sample_paths(DATA, **arguments)
