"""Dates and durations become exact times in the unit that was written, and come back as dates."""

import datetime
import io
import pickle

import numpy as np
import pytest
from sympy import Rational

import exactfilter as ef

MODEL = ef.FlemingViot(1, ef.uniform(["a", "b"]), "1/10")
WEEK = datetime.timedelta(days=7)


@pytest.mark.parametrize(
    "text", ["2019/20", "2019/2020", "2019-20", "2021/5", "05/2021", "5-2021", "1/2/2021", "2021-Q1", "Mar-21", "12-25"]
)
def test_a_date_is_never_arithmetic(text):
    with pytest.raises(ef.ExactFilterError, match=text):
        ef.Data({text: ["a"]})
    with pytest.raises(ef.ExactFilterError, match=text):
        MODEL.smooth({0: ["a"]}, text)


@pytest.mark.parametrize(
    ("early", "late", "gap"),
    [
        ("2021-01", "2021-02", 1),
        (np.datetime64("2020-12"), np.datetime64("2021-02"), 2),
        (np.datetime64("-5000-01-01"), np.datetime64("-5000-01-11"), 10),
        (np.datetime64(0, "ns"), np.datetime64(1, "ns"), Rational(1, 86_400 * 10**9)),
        (np.datetime64(0, "W"), np.datetime64(1, "2D"), 2),
        (datetime.timedelta(0), np.timedelta64(36, "h"), Rational(3, 2)),
        ("1-1e-3", "2021-1/2", Rational(2019501, 1000)),
    ],
)
def test_times_in_a_mapping(early, late, gap):
    data = ef.Data({late: ["b"], early: ["a"]})
    assert (list(np.diff(data.times)), data[early]) == ([gap], {"a": 1})
    assert pickle.loads(pickle.dumps(data)).calendar == ef.Data(data).calendar == data.calendar


@pytest.mark.parametrize("times", [[2020, "2021-01-01"], ["2021-01", "2021-W05"], [np.datetime64("NaT", "D")]])
def test_a_mapping_has_one_calendar(times):
    with pytest.raises(ef.ExactFilterError, match=r"mix|missing"):
        ef.Data([(time, ["a"]) for time in times])


def test_at_is_on_the_scale_of_the_data():
    data = ef.Data({"2021-03-01": ["a"], "2021-03-15": ["b"]})
    truth = MODEL.smooth({0: ["a"], 14: ["b"]}, 7).mean("a")
    for at in "2021-03-08", datetime.date(2021, 3, 8), data.times[0] + 7, float(data.times[0]) + 7:
        assert MODEL.smooth(data, at).mean("a") == truth
    for at in "2021-03", 2021, 7, WEEK:
        with pytest.raises(ef.ExactFilterError, match="such as 2021-03-15"):
            MODEL.smooth(data, at)


def test_durations_are_gaps():
    assert MODEL.transition([2], [1], WEEK) == MODEL.transition([2], [1], 7)
    assert MODEL.correlation(np.timedelta64(1, "W")) == MODEL.correlation(7)
    assert MODEL.lineages(2, WEEK) == MODEL.lineages(2, 7)
    with pytest.raises(ef.ExactFilterError, match="no fixed number of days"):
        MODEL.correlation(np.timedelta64(1, "M"))


@pytest.mark.parametrize("model", [MODEL, ef.DawsonWatanabe(1, 1, {"a": 1})])
def test_a_duration_takes_the_unit_of_the_data(model):
    def later(time):
        return model.filter({time: ["a"]}, 10)[-1].predict(0).update(["a"]).prune(5)

    for time, duration, gap in ("2021-03-01", WEEK, 7), ("2021-W09", WEEK, 1), ("2021-03", np.timedelta64(1, "Y"), 12):
        assert later(time).predict(duration).mean("a") == later(0).predict(gap).mean("a")
    for time in 2021, "2021-03":
        with pytest.raises(ef.ExactFilterError, match="in their unit"):
            later(time).predict(WEEK)


def test_dates_come_back_in_tables():
    run = MODEL.filter(MODEL.simulate(["2021-03-01", datetime.date(2021, 3, 8)], 2, seed=1), 5)
    assert run.summary().rows[-1][0] == datetime.date(2021, 3, 8)


@pytest.mark.parametrize(
    ("times", "name", "first"),
    [
        (["2021-01", "2021-03"], "date", 18628),
        (["2021-W01", "2021-W03"], "date", 18631),
        (["-5000-01-01", "-4000-01-01"], "year", -5000),
    ],
)
def test_dates_come_back_on_axes(times, name, first):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    ax = MODEL.filter({time: ["a"] for time in times}, 5).plot("a", ax=figure.subplots())
    figure.savefig(io.BytesIO(), format="svg")
    assert (ax.get_xlabel(), ax.lines[0].get_xdata()[0]) == (name, pytest.approx(first, abs=0.01))
