"""Dates and durations as exact numbers, and back. Text that looks like a date is never arithmetic."""

import datetime
import enum
import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.errors import ExactFilterError, shown

MONTH_NAMES = "january february march april may june july august september october november december"

_EPOCH = datetime.datetime(1970, 1, 1)
_FIRST_MONDAY = -3  # of the week 1970-W01, in days
_DAY = 86_400  # seconds
_PER_DAY = {"W": sympy.Rational(1, 7), "D": 1, "h": 24, "m": 1440}
_PER_DAY |= {unit: _DAY * 1000**power for power, unit in enumerate(("s", "ms", "us", "ns", "ps", "fs", "as"))}

_ISO_DAY = re.compile(r"[0-9]{4}-(?:[0-9]{1,2}-[0-9]|W[0-9]{2}-[0-9])")
_ISO_FAR_DAY = re.compile(r"(?:-[0-9]{3,9}|0000|[0-9]{5,9})-[0-9]{2}-[0-9]{2}(?:T[0-9:]+)?")
_YEAR_FIRST = re.compile(r"([0-9]{4})([-/.])([0-9]{1,2})\2([0-9]{1,2})")
_ISO_WEEK = re.compile(r"([0-9]{4})-?W([0-9]{1,2})", re.I)
_ISO_MONTH = re.compile(r"([0-9]{4})-([0-9]{1,2})")
_MONTH_NAME = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTH_NAMES.split())
_OTHER_DATE = re.compile(
    rf"""\d+-\d+ | \d+([-/.])\d+\1\d+(?:[ T].*)? | 0\d/\d+ | \d+/0\d+
    | \d{{4}}[-/][WQHM]\d+ | [WQH]\d+[-/]\d{{4}} | (?:\d+[-/ ])?(?:{_MONTH_NAME})(?:[-/ ]\d+)*""",
    re.I | re.X,
)
_FRACTION = re.compile(r"([0-9]{1,9})/([0-9]{1,9})")
_FURTHEST = {"DAYS": 10**8, "WEEKS": 10**7, "MONTHS": 3 * 10**6}  # NumPy's microseconds span 290,000 years
_YEARS = range(1800, 2200)
_WRITE_ISO = "write a number, or an ISO date such as 2024-01-31, 2024-W05 or 2024-01"


class Calendar(enum.Enum):
    """How times were written, which fixes their unit. Dates count from the start of 1970."""

    NUMBERS = "numbers"
    BEFORE_PRESENT = "before the present, so negated"
    DURATIONS = "durations, in days"
    DAYS = "dates, in days"
    WEEKS = "ISO weeks"
    MONTHS = "months"

    @property
    def is_dated(self) -> bool:
        """Whether a time stands for a place in the calendar."""
        return self in (Calendar.DAYS, Calendar.WEEKS, Calendar.MONTHS)

    def written(self, time: sympy.Expr) -> sympy.Expr | datetime.date | str:
        """`time` as its user would write it.

        >>> print(Calendar.DAYS.written(sympy.Integer(31)), Calendar.WEEKS.written(sympy.Integer(2)))
        1970-02-01 1970-W03
        """
        if not self.is_dated or not time.is_number or abs(time) > _FURTHEST[self.name]:
            return time
        if self is Calendar.MONTHS and time.is_Integer:
            return str(np.datetime64(int(time), "M"))
        moment = self.moment(time)
        date = moment.item()
        if not isinstance(date, datetime.datetime):  # Python's dates start at the year 1
            return str(moment).removesuffix(".000000").removesuffix("T00:00:00")
        if self is Calendar.WEEKS and time.is_Integer:
            return f"{date:%G-W%V}"
        return date if date.time() != datetime.time() else date.date()

    def moment(self, time: sympy.Expr | float) -> np.datetime64:
        """The place of a dated time, to a microsecond. A week or a month stands at its start."""
        days = 7 * time + _FIRST_MONDAY if self is Calendar.WEEKS else time
        if self is Calendar.MONTHS:
            month = math.floor(time)
            start, end = np.array([month, month + 1], "datetime64[M]").astype("datetime64[D]").astype(int).tolist()
            days = start + (time - month) * (end - start)
        return np.datetime64(int(days * _DAY * 10**6), "us")


class Time(NamedTuple):
    """An exact time, and how it was written."""

    value: sympy.Expr
    calendar: Calendar


def read_time(value: object, among_fractions: bool = False) -> Time:
    """A time from a date, a duration, or any parameter."""
    return read_date(value, among_fractions) or Time(parameters.parameter(value, "a time"), Calendar.NUMBERS)


def read_date(value: object, among_fractions: bool = False) -> Time | None:
    """The time of a date or a duration, and None for a number. 2019/20 is a number only `among_fractions`."""
    if isinstance(value, sympy.Expr | int) or (isinstance(value, str) and value.isdigit()):
        return None
    if hasattr(value, "freqstr") and hasattr(value, "start_time"):  # a pandas Period
        value = f"{value.start_time:%G-W%V}" if value.freqstr.startswith("W") else str(value)
    if isinstance(value, str):
        return _from_text(value.strip(), among_fractions)
    if isinstance(value, datetime.date | datetime.timedelta) and hasattr(value, "to_numpy"):  # pandas has nanoseconds
        value = value.to_numpy()
    if isinstance(value, np.datetime64 | np.timedelta64):
        return _from_numpy(value)
    if isinstance(value, datetime.timedelta):
        return Time(_days(value), Calendar.DURATIONS)
    if isinstance(value, datetime.datetime):
        offset = value.utcoffset() or datetime.timedelta()
        return Time(_days(value.replace(tzinfo=None) - _EPOCH - offset), Calendar.DAYS)
    return Time(_days(value - _EPOCH.date()), Calendar.DAYS) if isinstance(value, datetime.date) else None


def _days(duration: datetime.timedelta) -> sympy.Rational:
    return sympy.Rational(duration // datetime.timedelta(microseconds=1), _DAY * 10**6)


def _from_numpy(value: np.datetime64 | np.timedelta64) -> Time:
    unit, step = np.datetime_data(value.dtype)
    ticks = sympy.Integer(int(value.astype(np.int64)) * step)
    is_date = isinstance(value, np.datetime64)
    if np.isnat(value):
        raise ExactFilterError("a time is missing (NaT); fill it in, or drop that sample")
    if unit in _PER_DAY:
        return Time(ticks / _PER_DAY[unit], Calendar.DAYS if is_date else Calendar.DURATIONS)
    if not is_date:
        raise ExactFilterError(f"{shown(value)} is no fixed number of days; give a number in the data's unit")
    return Time(ticks, Calendar.MONTHS) if unit == "M" else Time(1970 + ticks, Calendar.NUMBERS)


def _from_text(text: str, among_fractions: bool) -> Time | None:
    try:
        if day := _YEAR_FIRST.fullmatch(text):
            return read_date(datetime.date(int(day[1]), int(day[3]), int(day[4])))
        if _ISO_FAR_DAY.fullmatch(text):
            return _from_numpy(np.datetime64(text))
        if _ISO_DAY.match(text):
            return read_date(datetime.datetime.fromisoformat(text))
        if week := _ISO_WEEK.fullmatch(text):
            monday = datetime.datetime.fromisocalendar(int(week[1]), int(week[2]), 1)
            return Time((_days(monday - _EPOCH) - _FIRST_MONDAY) / 7, Calendar.WEEKS)
        if month := _ISO_MONTH.fullmatch(text):
            return _from_numpy(np.datetime64(f"{month[1]}-{month[2]:0>2}"))
    except ValueError as error:
        raise ExactFilterError(f"the time {shown(text)} is not a valid date ({error}); {_WRITE_ISO}") from None
    if _OTHER_DATE.fullmatch(text):
        raise ExactFilterError(f"the time {shown(text)} looks like a date; {_WRITE_ISO}")
    if not among_fractions and may_be_date(text):
        raise ExactFilterError(
            f"the time {shown(text)} may be a season, a month or a fraction; write a season as its first year, "
            f"a month as 2024-01, and a fraction with spaces, as {unlike_date(text)}"
        )
    return None


def may_be_date(text: str) -> bool:
    """Whether a fraction could also be a season or a month.

    >>> [may_be_date(text) for text in ("2019/20", "2021/5", "11/2021", "1/2000", "1999/1000")]
    [True, True, True, False, False]
    """
    if not (fraction := _FRACTION.fullmatch(text)):
        return False
    top, bottom = map(int, fraction.groups())
    if top >= 1000 and bottom in (top + 1, (top + 1) % 100):
        return True
    if top in _YEARS:
        return bottom <= 12
    is_usual_fraction = bottom in (2000, 2048) and math.gcd(top, bottom) == 1
    return top <= 12 and bottom in _YEARS and not is_usual_fraction


def unlike_date(text: str) -> str:
    """A fraction, with spaces if it could otherwise be taken for a season or a month."""
    return text.replace("/", " / ") if may_be_date(text) else text


def shows_fractions(times: Iterable[object]) -> bool:
    """Whether one of the times is plainly a fraction, so that 2001/2 beside it is one too."""
    fractions = (time for time in times if isinstance(time, str) and _FRACTION.fullmatch(time))
    return any(not may_be_date(text) and not text.endswith("/2000") for text in fractions)


def common_calendar(earlier: Calendar | None, time: Time, written: object) -> Calendar:
    """The calendar of `time`, which must be that of the `earlier` times."""
    if earlier in (None, time.calendar):
        return time.calendar
    kinds = " and ".join(sorted(kind.value.split(",")[0] for kind in (earlier, time.calendar) if kind))
    raise ExactFilterError(f"with {shown(written)}, the times mix {kinds}; use one kind throughout")


def read_alike(written: Sequence[object], among_fractions: bool = False) -> tuple[list[sympy.Expr], Calendar]:
    """Several times, which must be of one kind."""
    among_fractions = among_fractions or shows_fractions(written)
    values = []
    calendar = None
    for value in written:
        time = read_time(value, among_fractions)
        calendar = common_calendar(calendar, time, value)
        values.append(time.value)
    return values, calendar or Calendar.NUMBERS


def as_horizon(value: object, name: str = "the time", calendar: Calendar = Calendar.DAYS) -> sympy.Expr:
    """The time that passes, as in `as_gap`, where it may be infinite.

    >>> as_horizon("inf"), as_horizon(float("inf")), as_horizon("t")
    (oo, oo, t)
    """
    return sympy.oo if parameters.is_infinite(value) else as_gap(value, name, calendar)


def as_gap(value: object, name: str = "the time", calendar: Calendar = Calendar.DAYS) -> sympy.Expr:
    """The time that passes: a parameter, or a duration in the unit of `calendar`.

    >>> as_gap(datetime.timedelta(hours=36)), as_gap(np.timedelta64(14, "D"), calendar=Calendar.WEEKS)
    (3/2, 2)
    """
    if calendar is Calendar.MONTHS and isinstance(value, np.timedelta64) and value.dtype in ("m8[M]", "m8[Y]"):
        value = int(value / np.timedelta64(1, "M"))
    time = read_date(value, among_fractions=True)
    if time is None:
        return parameters.nonnegative(value, name)
    if time.calendar is not Calendar.DURATIONS:
        raise ExactFilterError(f"{name} must be a number or a duration, and {shown(value)} is a date")
    if calendar not in (Calendar.DAYS, Calendar.DURATIONS, Calendar.WEEKS):
        raise ExactFilterError(f"the data's times are not in days or weeks, so give {name} as a number in their unit")
    return parameters.nonnegative(time.value / (7 if calendar is Calendar.WEEKS else 1), name)
