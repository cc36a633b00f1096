import concurrent.futures
import logging
import pickle

import numpy as np
import pytest
import sympy
from flint import arb
from flint_settings import working

import exactfilter as ef
from exactfilter.families import one_level
from exactfilter.models import panels

AB = ef.uniform(["a", "b"])
MIXED = {
    "x": {0: {"a": 2, "b": 1}, 1: {"a": 1}},
    "y": {"1/2": ["b", "b"], 3: ["a", "b"]},
    "again": {0: {"a": 2, "b": 1}, 1: {"a": 1}},
    "empty": {0: {}, 1: {"a": 0}},
}
MODELS = [
    ef.FlemingViot(1, AB),
    ef.FlemingViot("1/3"),
    ef.FlemingViot(2, {"a": "1/5", "b": "1/2"}, 0),
    ef.Refresh(ef.Dirichlet(1, AB), 2),
    ef.Refresh(ef.Stable("1/2")),
    ef.DawsonWatanabe(1, 2, AB),
    ef.FlemingViot(0, AB).starting_from({"a": "1/3", "b": "2/3"}, at=-1),
    ef.PoissonDirichlet(1, "1/3"),
]


def drawn(count, labels="ab", depth=12, times=(0, 1, 3, 4), seed=0):
    """Series of uneven sizes, some of which miss a time."""
    rng = np.random.default_rng(seed)

    def series():
        shares, kept = rng.dirichlet([1] * len(labels)), [time for time in times if time == 1 or rng.random() < 0.8]
        return {t: dict(zip(labels, rng.multinomial(rng.integers(1, depth), shares), strict=True)) for t in kept}

    return ef.as_data([series() for _ in range(count)])


@pytest.fixture
def side_by_side(monkeypatch, caplog):
    monkeypatch.setattr(panels, "_SECONDS_A_STEP", 1e9)
    with caplog.at_level(logging.INFO, "exactfilter"):
        yield
        assert any("side by side" in record.message for record in caplog.get_records("call"))


def close(ours, theirs, digits=14):
    return abs(ours - theirs) <= abs(theirs) * sympy.Rational(1, 10**digits)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_every_model_adds_its_series(model):
    alone = {name: model.log_likelihood(data, 25) for name, data in MIXED.items()}
    each = model.log_likelihood(MIXED, 15, each=True)
    assert list(each) == list(MIXED)
    assert all(close(each[name], alone[name]) for name in MIXED)
    assert close(model.log_likelihood(list(MIXED.values()), 15), sum(alone.values()))
    assert close(model.likelihood(MIXED, 15), sympy.exp(sum(alone.values())))
    assert model.filter(MIXED, 15).log_likelihood == model.log_likelihood(MIXED, 15)


def test_exact_panels():
    model, panel = ef.FlemingViot("theta"), [{0: ["a"], "t": ["a"]}, {0: ["a", "b"]}, {0: ["a", "b"]}]
    first, second, _ = map(model.likelihood, panel)
    assert model.likelihood(panel, each=True) == {0: first, 1: second, 2: second}
    assert sympy.simplify(model.likelihood(panel) - first * second**2) == 0
    value = ef.evaluate(model.log_likelihood(panel), 20, theta=2, t=1)
    assert close(value, sympy.log(ef.evaluate(first * second**2, 20, theta=2, t=1)))
    assert model.filter(panel).summary().rows[0][3] == model.filter(panel[0])[0].mean("a")


@pytest.mark.usefixtures("side_by_side")
@pytest.mark.parametrize(
    ("model", "panel"),
    [
        (ef.FlemingViot("1/10", {"a": "1/5", "b": "4/5"}, "1/2"), drawn(12, depth=40)),
        (ef.FlemingViot(3, ef.uniform(["c", "a", "b"]), "1/7"), drawn(6, "abc", 4)),
        (ef.FlemingViot(1, {"a": "1/5", "b": "1/2"}, "sqrt(2)"), drawn(6, depth=4)),
        (ef.Refresh(ef.Dirichlet(1, AB), "1/3"), drawn(6)),
        (ef.FlemingViot(1, AB, {0: "1/2", 2: 3}), drawn(6)),
        (ef.Model(ef.Dirichlet(2, AB), ef.DeathProcess("n*(n+1)/2")), drawn(6, depth=4)),
        (ef.FlemingViot(1, AB, "1/2"), [{0: {"a": 40}, 1: {"b": 40}}, {0: {"a": 1}, 1: {"b": 2}}, {1: {"b": 9}}]),
        (ef.FlemingViot(1, AB), [{0: {"a": 3}}, {0: {"b": 1}}]),
    ],
)
def test_side_by_side_agrees_with_each_series_alone(model, panel):
    panel = ef.as_data(panel)
    for name, value in model.log_likelihood(panel, 20, each=True).items():
        assert close(value, model.log_likelihood(panel[name], 30), 19)
    counted = sum(model.log_likelihood(data, 20, ordered=False) for data in panel.values())
    assert close(model.log_likelihood(panel, 20, ordered=False), counted)


@pytest.mark.parametrize("bounded", [True, False])
def test_a_coarse_band_holds_the_truth_only_with_its_bound(kind, monkeypatch, bounded):
    model, panel = ef.FlemingViot(1, AB, "1/4"), drawn(5, depth=30)
    truths = [str(model.likelihood(data, 40)) for data in panel.values()]
    monkeypatch.setattr(one_level, "cut_bits", lambda arithmetic: 14)
    if not bounded:
        monkeypatch.setattr("exactfilter.families.side_by_side.widening", lambda: arb(0))
    with working(100):
        balls = list(model._side_by_side(panel, panel.times, ()).likelihoods(kind(100)))
        assert all(ball.overlaps(arb(truth)) for ball, truth in zip(balls, truths, strict=True)) is bounded
        assert max(ball.rel_accuracy_bits() for ball in balls) > 5


def assert_same_summaries(runs, **options):
    rows = {tuple(row[:3]): row[3:] for row in runs.summary(**options).rows}
    for name, run in runs.items():
        for time, label, *values in run.summary(**options).rows:
            assert all(close(a, b, 13) for a, b in zip(rows.pop((str(name), time, label)), values, strict=True))
    assert not rows


@pytest.mark.usefixtures("side_by_side")
def test_summaries_side_by_side():
    model, panel = ef.FlemingViot(1, AB, "1/3"), drawn(4, depth=6)
    assert_same_summaries(model.filter(panel, 15))
    assert_same_summaries(model.smooth(panel, digits=15), labels="b")
    assert_same_summaries(model.smooth(panel, [5, "1/2", -1], 15))
    wider = ef.FlemingViot(1, ef.uniform(["a", "b", "c"]), "1/3")
    assert_same_summaries(wider.filter(drawn(2, depth=3, times=(0, 1)), 15))


@pytest.mark.parametrize("model", MODELS[1::2], ids=str)
def test_summaries_one_at_a_time(model):
    two = {name: MIXED[name] for name in "xy"}
    assert_same_summaries(model.smooth(two, digits=15), level=None if model is MODELS[-1] else "0.9")
    label = model.filter(two)["y"].labels[0]
    assert model.smooth(two, "1/4", 15)["y"].mean(label) == model.smooth(two["y"], "1/4", 15).mean(label)


def test_results_do_not_depend_on_blocks_routes_or_workers(monkeypatch):
    model, panel = ef.FlemingViot(1, AB, "1/3"), drawn(20, depth=3, times=(0, 1, 3))

    def results():
        summary = model.filter(panel.take(np.arange(18)), 15).summary().rows
        return model.log_likelihood(panel, 15), model.likelihood(panel, 15, each=True), summary

    here = results()
    with ef.parallel(1):
        assert results() == here
    monkeypatch.setattr(panels, "_SECONDS_A_STEP", -1e9)
    with concurrent.futures.ThreadPoolExecutor(2) as threads, ef.parallel(executor=threads):
        assert results() == here
        with pytest.raises(ef.ExactFilterError, match=r"series 1: .*'z'"):
            model.log_likelihood([{0: ["a"]}, {0: ["z"]}], 15)


def test_a_result_near_a_tie_is_computed_again():
    def enclosed(panel, digits):  # just above the middle of two floats of 15 digits, which have 53 bits
        with working(400):
            radius = arb(10) ** -digits
            return [[arb(1 + arb(2) ** -53 + arb(2) ** -90 - radius / 2, radius)]]

    [[value]] = panels.rounded_rows(enclosed, ef.as_data([{0: ["a"]}]), 15)
    assert float(value) == 1 + 2**-52


def test_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    model, panel = ef.FlemingViot(1, AB), drawn(20, depth=4)
    settings = {"processes": False, "dashboard_address": None, "protocol": "tcp", "host": "127.0.0.1", "n_workers": 1}
    with distributed.LocalCluster(**settings) as cluster, ef.parallel(scheduler=cluster.scheduler_address):
        there = model.log_likelihood(panel, 15, each=True)
    assert there == model.log_likelihood(panel, 15, each=True)


def test_a_gradient_is_the_sum_of_those_of_the_series():
    model = ef.FlemingViot("theta", AB)
    parts = [model.gradient(MIXED[name], 20, theta=2)["theta"] for name in ("x", "y", "again")]
    assert close(model.gradient(MIXED, theta=2)["theta"], sum(parts))


def test_a_fit_recovers_the_speed_of_a_simulated_panel():
    panel = ef.FlemingViot(2, AB, "1/5").simulate_panel(150, [0, 1, 2], 8, seed=1)
    fit = ef.FlemingViot(2, AB, "speed").fit(panel)
    assert abs(fit.estimates["speed"] - 0.2) < 3 * fit.standard_errors["speed"] < 0.15


@pytest.mark.parametrize("model", [MODELS[0], MODELS[5]], ids=str)
def test_simulation(model):
    size = None if model is MODELS[5] else 3
    panel = model.simulate_panel(4, ["2024-01-01", "2024-01-03"], size, seed=1)
    assert (
        panel
        == model.simulate_panel(4, ["2024-01-01", "2024-01-03"], size, seed=1)
        == pickle.loads(pickle.dumps(panel))
    )
    assert (panel.names, len(panel.distinct[0]) > 1) == ((1, 2, 3, 4), True)
    again = model.simulate_panel(panel, seed=2)
    assert (again.names, again.times, again.calendar) == (panel.names, panel.times, panel.calendar)
    assert size is None or again.sizes.tolist() == [6] * 4


def test_a_slow_panel_is_refused_early(monkeypatch):
    monkeypatch.setattr(panels, "_PATIENCE_SECONDS", 0)
    panel = ef.as_data([{0: {"a": n}, 1: {"a": 1}} for n in range(1, 5000)])
    with ef.limits(seconds=2), pytest.raises(ef.TooLargeError, match="This panel would take"):
        ef.FlemingViot(1).log_likelihood(panel, 15)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: m.log_likelihood([]), "no series"),
        (lambda m: m.log_likelihood([{0: ["a"]}, {}]), "series 1 has no samples"),
        (lambda m: m.log_likelihood([{0: ["a"]}, {"2024-01-01": ["a"]}]), "kinds of times"),
        (lambda m: m.log_likelihood({"x": {0: {"a": -1}}}), "series 'x'"),
        (lambda m: m.log_likelihood({"x": [{0: ["a"]}]}), "label"),
        (lambda m: m.log_likelihood({0: ["a"]}, each=True), "needs a panel"),
        (lambda m: m.filter([{0: ["z"]}]), "series 0: .*'z'"),
        (lambda m: MODELS[-1].log_likelihood([{0: [2, 1]}]), "may be the sizes"),
        (lambda m: m.simulate_panel(2, [0, 1]), "a size"),
        (lambda m: ef.FlemingViot("theta", AB).log_likelihood(MIXED, 15), "needs numbers"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        call(MODELS[0])
