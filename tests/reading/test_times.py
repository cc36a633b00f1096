"""Time runs forwards, in the unit that was written, from files and DataFrames alike."""

import io

import numpy as np
import pytest
from sympy import Rational

import exactfilter as ef

MODEL = ef.FlemingViot(1, ef.uniform(["a", "b"]), "1/10")


def read(header, *times, **options):
    return ef.read_data(io.StringIO(f"{header},type,count\n" + "".join(f"{time},a,2\n" for time in times)), **options)


def gaps(data):
    return list(np.diff(data.times))


def written(data):
    return [str(data.calendar.written(time)) for time in data.times]


@pytest.mark.parametrize(
    ("header", "times", "options", "steps", "last"),
    [
        ("week", ["2020-W52", "2020-W53", "2021W01"], {}, [1, 1], "2021-W01"),
        ("week", [202052, 202101], {}, [2], "2021-W01"),
        ("year,week", ["2020,52", "2021,1"], {}, [2], "2021-W01"),
        ("time", ["2020-11", "2020-12", "2021-02"], {}, [1, 2], "2021-02"),
        ("month", [202012, 202101], {}, [1], "2021-01"),
        ("year,month", ["2020,11", "2020,12", "2021,1"], {}, [1, 1], "2021-01"),
        ("year,month", ["2020,12", "2021,1"], {"time": "month"}, [1], "2021-01"),
        ("Month,Year", ["Dec,2020", "January,2021"], {}, [1], "2021-01"),
        ("day,month,year", ["28,2,2024", "1,3,2024"], {}, [2], "2024-03-01"),
        ("date,year,month", ["2024-02-28,2024,2", "2024-03-01,2024,3"], {}, [2], "2024-03-01"),
        ("date", ["2024/1/31", "2024/02/01"], {}, [1], "2024-02-01"),
        ("date", [20240131, 20240201], {}, [1], "2024-02-01"),
        ("date,time", ["2024-03-01,18:00", "2024-03-02,6:00"], {}, [Rational(1, 2)], "2024-03-02 06:00:00"),
        ("date,time", ["2024-03-01,0", "2024-03-08,1", "2024-03-22,3"], {}, [1, 2], "3"),
        ("date,time", ["2024-03-01,1400", "2024-03-02,900"], {"time": "date"}, [1], "2024-03-02"),
        ("time,year,month", ["0,2020,12", "1,2021,1"], {}, [1], "1"),
        ("time", ["-5000-01-01", "-5000-01-11"], {}, [10], "-5000-01-11"),
        ("Time (years BP)", [4000, 2000, 100], {}, [2000, 1900], "-100"),
        ("Year (BC)", [500, 100], {}, [400], "-100"),
        ("Year (BP)", [-500, -100], {}, [400], "-100"),
        ("generations_ago", [0, 10, 30], {"time": "generations_ago"}, [20, 10], "0"),
        ("time", ["1/2", "2001/2"], {}, [1000], "2001/2"),
        ("time", [0, "2019 / 20"], {}, [Rational(2019, 20)], "2019/20"),
        ("month", [3, 1, 12, 11], {}, [2, 8, 1], "12"),
        ("month", [11, 12, 1], {"time": "month"}, [10, 1], "12"),
    ],
)
def test_times_in_a_table(header, times, options, steps, last):
    data = read(header, *times, **options)
    assert (gaps(data), written(data)[-1]) == (steps, last)


@pytest.mark.parametrize(
    ("header", "times", "options", "message"),
    [
        ("year", ["2018/19", "2019/20"], {}, "season"),
        ("year", ["2009-10", "2010-11"], {}, "months or seasons"),
        ("month", ["11/2020", "1/2021"], {}, "a month"),
        ("date,time", ["2024-03-01,900", "2024-04-01,900", "2024-05-01,1400"], {}, "'time' and 'date' disagree"),
        ("date,time", ["2024-03-01,900", "2024-04-01,1000"], {}, "disagree"),
        ("date,time", ["1/3/2024,900", "2/3/2024,1000"], {}, "disagree"),
        ("day,time", ["1,1400", "2,900"], {}, "disagree"),
        ("year,day", ["2020,360", "2021,5"], {"time": "day"}, "'day' and 'year' disagree"),
        ("year,month", ["2020,11", "2020,12"], {"time": "year"}, "'month' separates"),
        ("month", [11, 12, 1], {}, "line 4.*start again.*year"),
        ("week", [1, 52, 1, 52], {}, "start again"),
        ("year,week", ["2021,53"], {}, "not a valid date"),
        ("time", ["2021-01", "2021-01-15"], {}, "mix dates and months"),
        ("age", [300, 100], {"time": "age"}, "either way"),
    ],
)
def test_times_in_doubt(header, times, options, message):
    with pytest.raises(ef.ExactFilterError, match=message):
        read(header, *times, **options)


def test_times_in_a_frame():
    pd = pytest.importorskip("pandas")
    tenths = pd.Series([0.1, 0.3], dtype="float32")
    for times, gap in [
        (pd.period_range("2020-12", periods=2, freq="M"), 1),
        (pd.period_range("2020-12-28", periods=2, freq="W"), 1),
        (pd.to_timedelta([0, 12], unit="h"), Rational(1, 2)),
        (np.array(["-5000-01-01", "-5000-01-11"], "datetime64[s]"), 10),
        (pd.to_datetime(["2021-03-28 00:00", "2021-03-29 01:00"]).tz_localize("Europe/Rome"), 1),
        *((tenths.astype(kind), Rational(1, 5)) for kind in ("category", "Float32", float, object)),
    ]:
        assert gaps(ef.as_data(pd.DataFrame({"time": times, "type": ["a", "b"]}))) == [gap]
    assert MODEL.smooth({0: ["a"]}, tenths, 5).times == (Rational(1, 10), Rational(3, 10))


def test_a_further_time_before_the_present_must_be_negated():
    with pytest.raises(ef.ExactFilterError, match="write -3000"):
        MODEL.smooth(read("time (BP)", 4000, 100), 3000)
