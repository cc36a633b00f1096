"""Right samplers pass at the stated rate, and slightly wrong ones fail. The samplers here are NumPy's."""

import functools
import io
import math
import runpy
from pathlib import Path

import numpy as np
import pytest

import exactfilter as ef
from exactfilter.cli import main
from exactfilter.verification.monte_carlo import audit, of_draws

MODEL = ef.FlemingViot(2, ef.uniform(["a", "b"]))
DATA = {0: {"a": 2, "b": 4}}
RUN = MODEL.filter(DATA, digits=10)
LAW = RUN[0]  # Beta(3, 5)
ALPHA, TRIALS = 0.1, 300


@pytest.fixture
def shared_target(monkeypatch):
    """The trials need the law's quantiles and moments only once."""
    target = of_draws._Target(None, LAW, "a")
    target.cuts, target.central_moment = functools.cache(target.cuts), functools.cache(target.central_moment)
    monkeypatch.setattr(of_draws, "_Target", lambda *_: target)


def plain(rng, size, bias=0):
    return ef.compare(rng.beta(3 + bias, 5, size), LAW, cell="a", alpha=ALPHA)


def weighted(rng, size, bias=0):
    x = rng.random(size)
    return ef.compare(x, LAW, cell="a", weights=x ** (2 + bias) * (1 - x) ** 4, independent=True, alpha=ALPHA)


def resampled(rng, size, bias=0):
    x = rng.random((10, size))
    weights = x ** (2 + bias) * (1 - x) ** 4
    clouds = [rng.choice(row, size, p=w / w.sum()) for row, w in zip(x, weights, strict=True)]
    return ef.compare(clouds, LAW, cell="a", alpha=ALPHA)


def deaths(rng, size, bias=0):
    totals = np.arange(8, 0, -1)
    waits = rng.exponential(2 / (totals * (totals + 1 + bias)), (size, 8)).cumsum(axis=1)
    counts = np.bincount(8 - (waits < 0.3).sum(axis=1))
    text = "from,to,count\n" + "\n".join(f"8,{end},{count}" for end, count in enumerate(counts))
    return ef.compare(io.StringIO(text), MODEL, time="0.3", alpha=ALPHA)


def likelihoods(rng, size, bias=0):
    x = rng.random((10, size))
    logs = np.log((x ** (2 + bias) * (1 - x) ** 4).mean(axis=1))
    return ef.compare([{"run": run, "loglik": value} for run, value in enumerate(logs)], RUN, alpha=ALPHA)


SAMPLERS = [plain, weighted, resampled, deaths, likelihoods]


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_right_samplers_fail_at_about_the_stated_rate(sampler, shared_target):
    rng = np.random.default_rng(1)
    rate = sum(not sampler(rng, 600).passed for _ in range(TRIALS)) / TRIALS
    assert ALPHA / 4 < rate < ALPHA + 2.5 * math.sqrt(ALPHA / TRIALS)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_slightly_biased_samplers_fail(sampler):
    assert sampler(np.random.default_rng(1), 50_000, bias=0.1).p_value < 1e-3


def test_the_right_mean_and_variance_do_not_hide_a_wrong_shape():
    mean, spread = float(LAW.mean("a")), float(LAW.std("a")) * 3**0.5
    result = ef.compare(np.random.default_rng(1).uniform(mean - spread, mean + spread, 2000), LAW, cell="a")
    assert (result.passed, result.worst.statistic) == (False, "fit in 20 bins")
    assert all(abs(row.z) < 3 for row in result.rows[:2])


def test_atoms_intensities_and_laws_that_pile_up_at_the_ends():
    rng = np.random.default_rng(1)
    fading = ef.Refresh(ef.Dirichlet(1)).start(10).update(["a"]).predict(1)
    assert ef.compare(rng.random(2000) * (rng.random(2000) < math.exp(-1)), fading, cell="a").passed
    assert not ef.compare(rng.random(2000) * (rng.random(2000) < 0.45), fading, cell="a").passed
    gamma = ef.DawsonWatanabe(2, 1, {"a": 1}).filter({0: {"a": 3}})[0]
    assert ef.compare(rng.gamma(5, 1 / 2, 2000), gamma, cell="a").passed
    assert ef.compare(rng.beta(0.005, 0.005, 2000), ef.FlemingViot("0.01", MODEL.base).start(), cell="a").passed


def test_one_cloud_is_refused_unless_it_is_said_to_be_independent():
    x = np.random.default_rng(1).beta(3, 5, 500)
    for draws, weights in [(np.repeat(x, 2), None), (x, x)]:
        with pytest.raises(ef.ExactFilterError, match="cannot show its own error"):
            ef.compare(draws, LAW, cell="a", weights=weights)


def test_what_is_impossible_fails_at_once():
    assert ef.compare([*np.random.default_rng(1).beta(3, 5, 500), 1.5], LAW, cell="a").p_value == 0
    assert ef.compare(io.StringIO("from,to,count\n1,1,368\n1,0,631\n1,2,1"), MODEL, time=1).p_value == 0
    assert not ef.compare(io.StringIO("from,to,count\n1,1,3\n1,0,997"), MODEL, time=20).passed


def test_shares_are_counts_given_the_number_of_draws():
    counts = ef.compare(io.StringIO("from,to,count\n1,1,350\n1,0,650"), MODEL, time=1)
    assert ef.compare(io.StringIO("from,to,p\n1,1,0.35\n1,0,0.65"), MODEL, time=1, draws=1000).rows == counts.rows
    p = math.exp(-1)
    assert counts.rows[1].z == pytest.approx((350 - 1000 * p) / math.sqrt(1000 * p * (1 - p)))
    assert counts.p_value == pytest.approx(audit.normal_p(counts.rows[1].z))


def test_the_null_distributions():
    stats = pytest.importorskip("scipy.stats")
    errors = np.random.default_rng(1).normal(0.5, 1, 12)
    assert audit.student(None, "", 0, errors).p_value == pytest.approx(stats.ttest_1samp(errors, 0).pvalue, rel=1e-5)
    assert audit.poisson_p(5, 0.3) == pytest.approx(stats.poisson.sf(4, 0.3), rel=1e-5)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ([0.5] * 100, {}, "which type"),
        ([0.5] * 100, {"cell": "c"}, "one of the types"),
        ([0.1, 0.2], {"cell": "a"}, "at least 50"),
        ([[0.5] * 100] * 3, {"cell": "a"}, "at least 10"),
        ([math.nan] * 100, {"cell": "a"}, "finite"),
        ([0.5] * 100, {"cell": "a", "weights": [-1] * 100}, "logarithms"),
        ([0.5] * 100, {"cell": "a", "alpha": 0.95}, "alpha"),
        (io.StringIO("draw,wt\n0.5,1"), {"cell": "a"}, "'wt' is none of"),
        (io.StringIO("a,b,frequency\n2,4,0.5"), {}, "draws="),
    ],
)
def test_bad_input_is_refused(table, options, cause):
    with pytest.raises(ef.ExactFilterError, match=cause):
        ef.compare(table, LAW, **options)


@pytest.mark.parametrize(("power", "status"), [(2, 0), (2.5, 1)])
def test_particles_in_a_file_on_the_command_line(power, status, tmp_path, capsys):
    x = np.random.default_rng(1).random(3000)
    logs = power * np.log(x) + 4 * np.log1p(-x) - 5000
    rows = (f"{i % 10},0,{i},{value},{log}" for i, (value, log) in enumerate(zip(x, logs, strict=True)))
    (tmp_path / "particles.csv").write_text("run,time,particle,a,log_weight\n" + "\n".join(rows))
    (tmp_path / "data.csv").write_text("time,a,b\n0,2,4")
    words = f"compare {tmp_path}/particles.csv --data {tmp_path}/data.csv --theta 2 --base uniform --cell a"
    assert main(words.split()) == status
    assert "10 independent runs" in capsys.readouterr().out


def test_the_worked_audit():
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "particle_filter_audit.py"))
    assert [result.passed for result in example["audit"](example["GENES"])] == [True, True]
    assert [result.passed for result in example["audit"](example["GENES"] // 2)] == [False, False]
