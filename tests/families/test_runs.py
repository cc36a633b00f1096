"""The forecast of the costly M(m) under redraws, against the work that is really done."""

import random

import pytest

import exactfilter as ef
from exactfilter.priors.gibbs import GibbsPrior
from exactfilter.resources import Cost

THREE = ef.uniform(["a", "b", "c"])


def steady(times, labels="abc"):
    choices = random.Random(1).choices
    return {time: choices(labels, k=3) for time in range(times)}


def changing(times):
    """One type takes over from another every 10 times, so that no long run matters."""
    return {time: {"abc"[time // 10 % 3]: 3} for time in range(times)}


@pytest.mark.parametrize(
    ("base", "rate", "data"),
    [
        (THREE, "1/100", steady(60)),
        (THREE, 4, steady(150)),
        (THREE, "1/100", changing(150)),
        (ef.uniform(["a", "b"]), "1/100", steady(150, "ab")),
        ({"a": "1/2"}, "1/2", {time: ["a"] * sample.count("a") + [time] for time, sample in steady(80).items()}),
    ],
    ids=["long runs", "short runs", "changes", "two atoms", "new values"],
)
def test_the_forecast_counts_the_sums_over_jumps(monkeypatch, base, rate, data):
    forecast, done, by_jumps = [], [], GibbsPrior._by_jumps
    monkeypatch.setattr(GibbsPrior, "evaluation_cost", lambda prior, _, rows, size: forecast.append(rows) or Cost())
    monkeypatch.setattr(GibbsPrior, "_by_jumps", lambda *given: done.append(1) or by_jumps(*given))
    ef.Refresh(ef.PitmanYor(1, "1/4", base), rate).likelihood(data, digits=15)
    assert 1 / 3 < sum(forecast) / len(done) < 3


@pytest.mark.parametrize("prior", [ef.InverseGaussian(1), ef.NRMI("sqrt(u) + log(1 + u)")], ids=repr)
def test_long_runs_are_refused_before_any_work(monkeypatch, prior):
    monkeypatch.setattr(type(prior), "probabilities", None)
    with ef.limits(seconds=200), pytest.raises(ef.TooLargeError, match="would take about"):
        ef.Refresh(prior.with_base(THREE), "1/100").log_likelihood(steady(1000), digits=15)


def test_a_small_rate_alone_is_no_reason_to_refuse():
    model = ef.Refresh(ef.Stable("1/2", THREE), "1/100")
    with ef.limits(seconds=30):
        assert model.log_likelihood(changing(400), digits=15) < 0
        with pytest.raises(ef.TooLargeError, match="would take about"):
            model.log_likelihood(steady(400), digits=15)


def test_the_forecast_follows_pruning_and_infinite_time():
    model = ef.Refresh(ef.Stable("1/2", THREE), "1/2")
    law = model.filter(steady(20), digits=15)[-1].prune(3).predict(1).update(["a"]).predict("oo")
    assert abs(3 * law.mean("a") - 1) < 1e-14
