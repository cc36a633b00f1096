"""The times of a table: which columns hold them, in what unit, and which way they run."""

import collections
import dataclasses
import itertools
import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import sympy

from exactfilter.data.calendar import MONTH_NAMES, Calendar, Time, common_calendar, read_date, shows_fractions
from exactfilter.errors import ExactFilterError, shown
from exactfilter.reading.cells import CellTable, Role, plain_name, words
from exactfilter.reading.numerals import NumberReader

_PERIODS = ("date", "year", "month", "week", "day", "generation")
TIME = Role("time", ("time", "times", "timepoint", "t", *_PERIODS, *(period + "s" for period in _PERIODS)))

_CYCLES = {"month": 12, "week": 53, "day": 31}
_DATE_PARTS = {("year", "month", "day"): "{}-{:02}-{:02}", ("year", "month"): "{}-{:02}", ("year", "week"): "{}-W{:02}"}
_MONTHS = {name[:end]: month for month, name in enumerate(MONTH_NAMES.split(), 1) for end in (3, 4, None)}
_BACKWARDS = re.compile(r"\b(?:(?:cal|k?y|k?yrs?|years?)?b ?p|b ?c(?: ?e)?|ago|before|[km]y?a|b2k)\b")
_CLOCK = re.compile(r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?")
_PACKED_DAY = re.compile(r"((?:1[89]|2[01])\d\d)(0[1-9]|1[0-2])([0-3]\d)")
_PACKED_PERIOD = re.compile(r"((?:1[89]|2[01])\d\d)([0-5]\d)")


@dataclasses.dataclass(frozen=True)
class Times:
    """A time for each row, and the columns that they came from."""

    values: Sequence[sympy.Expr]
    calendar: Calendar
    columns: tuple[int, ...]


def time_columns(table: CellTable, chosen: Hashable | None) -> tuple[int, ...]:
    """One column; or a year with its month, week or day; or a date with its clock time."""
    periods = _periods(table)
    found = TIME.named(chosen).matches(table.header)
    for parts in _DATE_PARTS:
        if set(parts) <= set(periods) and periods[parts[-1]] in found and periods.get("date") not in found:
            columns = tuple(periods[part] for part in parts)
            has_years = all(_part(cell) >= 1000 for cell in table.columns[columns[0]])
            if has_years and all(_is_part(cell, parts[-1]) for cell in table.columns[columns[-1]]):
                return columns
    if chosen is None and len(found) > 1 and periods.get("date") in found:  # the others are parts of it
        return (periods["date"],)
    if "date" in periods and len(found) == 1 and all(_CLOCK.fullmatch(str(cell)) for cell in table.columns[found[0]]):
        return periods["date"], found[0]
    advice = f"name a column 'time', name the index with rename_axis('time'), or use {table.option('time')}"
    return (table.require(TIME.named(chosen), None if table.is_file else advice),)


def _periods(table: CellTable) -> dict[str, int]:
    """The columns named for a period, the coarsest first."""
    names = list(map(plain_name, table.header))
    return {period: names.index(period) for period in _PERIODS if names.count(period) == 1}


def _part(cell: object) -> int:
    """A year, month, week or day as a number, or else 0."""
    text = str(cell).casefold().removesuffix(".0")
    return int(text) if re.fullmatch(r"[0-9]{1,4}", text) else _MONTHS.get(text.rstrip("."), 0)


def _is_part(cell: object, period: str) -> bool:
    return 1 <= _part(cell) <= _CYCLES[period]


def sample_times(table: CellTable, columns: tuple[int, ...], number: NumberReader, chosen: bool) -> Times:
    """The times in `columns`, running forwards. The user may have `chosen` the column."""
    if len(columns) > 1:
        joined = dataclasses.replace(table, header=["date"], columns=[_joined(table, columns)])
        return dataclasses.replace(read_times(joined, 0, number), columns=columns)
    times = read_times(table, columns[0], number)
    if times.calendar is Calendar.NUMBERS:
        _check_against_rival(table, times, chosen)
    return times


def _joined(table: CellTable, columns: tuple[int, ...]) -> list[str]:
    """ISO text from the parts of a date."""
    form = _DATE_PARTS.get(tuple(plain_name(table.header[column]) for column in columns))
    if form is None:
        dates, clocks = (map(str, table.columns[column]) for column in columns)
        padded = (f"0{clock}" if clock[1] == ":" else clock for clock in clocks)
        return [f"{date[:10]} {clock}" for date, clock in zip(dates, padded, strict=True)]
    return list(map(form.format, *(table.read(column, _part) for column in columns), strict=True))


def read_times(table: CellTable, column: int, number: NumberReader) -> Times:
    """One column of numbers, durations or dates. Times before the present are negated."""
    table = _unpacked(table, column)
    cells = table.columns[column]
    name = words(table.header[column])
    among_fractions = shows_fractions(cells)
    calendar = None

    def time(cell: object) -> sympy.Expr:
        nonlocal calendar
        found = read_date(cell, among_fractions) or Time(number(_narrowed(cell)), Calendar.NUMBERS)
        calendar = common_calendar(calendar, found, cell)
        return found.value

    values = table.read(column, time)
    if calendar is Calendar.MONTHS and len(set(cells)) > 1 and all(map(_is_season, cells)):
        raise table.error("these may be months or seasons; write a season as its first year, or add the day", 0, column)
    if calendar is Calendar.NUMBERS and _BACKWARDS.search(name) and not {"ad", "ce", "after"} & set(name.split()):
        is_negated = all(value.is_nonpositive for value in values)
        return Times(values if is_negated else [-value for value in values], Calendar.BEFORE_PRESENT, (column,))
    if "age" in name.split():
        raise table.error(
            "an age may run either way; name the column 'time', or 'time (BP)' if it runs back", None, column
        )
    return Times(values, calendar or Calendar.NUMBERS, (column,))


def _is_season(cell: object) -> bool:
    years = re.fullmatch(r"\d\d(\d\d)-(\d\d)", str(cell))
    return years is not None and int(years[2]) == int(years[1]) + 1


def _unpacked(table: CellTable, column: int) -> CellTable:
    """The table with hyphens in a column of dates such as 20240131, or of months or weeks such as 202401."""
    period = plain_name(table.header[column])
    forms = [(_PACKED_DAY, r"\1-\2-\3")]
    if period in ("date", "month", "week"):
        forms.append((_PACKED_PERIOD, r"\1-W\2" if period == "week" else r"\1-\2"))
    for packed, form in forms:
        if all(packed.fullmatch(shown(cell).strip("'")) for cell in table.columns[column]):
            columns = list(table.columns)
            columns[column] = [packed.sub(form, str(cell)) for cell in columns[column]]
            return dataclasses.replace(table, columns=columns)
    return table


def _narrowed(cell: object) -> object:
    """A float32 that was widened on its way here, as 0.1 is to 0.10000000149011612, without that noise."""
    if isinstance(cell, float) and 1e-30 < abs(cell) < 1e6 and float(f"{cell:.12g}") != cell:
        single = np.float32(cell)
        if abs(float(single) / cell - 1) < 1e-14 and float(f"{cell:.7g}") == float(str(single)):
            return single
    return cell


def _check_against_rival(table: CellTable, times: Times, chosen: bool) -> None:
    """Refuse times that are only a part of the time, as a clock time is beside a date, or a day beside a year."""
    (column,) = times.columns
    periods = _periods(table)
    coarser = itertools.takewhile(lambda period: periods[period] != column, periods)
    period = next(coarser, None)
    if period is None or (chosen and period not in ("date", "year")):
        return
    try:
        agree = _agree(times, read_times(table, periods[period], NumberReader(".")), chosen)
    except ExactFilterError:  # such as a date written 1/3/2024, beside which the time may well be a clock's
        agree = chosen or period != "date"
    if not agree:
        raise table.error(
            f"the columns {table.names(column)} and {table.names(periods[period])} disagree about the "
            f"time. Choose one with {table.option('time')}, or write the whole time in one, as in 2024-01-31 09:00"
        )


def _agree(times: Times, rival: Times, chosen: bool) -> bool:
    pairs = sorted(set(zip(times.values, rival.values, strict=True)))
    steps = [(late[0] - early[0], late[1] - early[1]) for early, late in itertools.pairwise(pairs)]
    if any(theirs < 0 for _, theirs in steps):
        return False
    if chosen or not rival.calendar.is_dated:
        return chosen or all(ours != 0 for ours, _ in steps)
    rates = {ours / theirs for ours, theirs in steps}  # the times must be the dates on another scale
    return rates <= {1} or (len(rates) == 1 and len(steps) > 1 and not rates & {0, sympy.zoo})


def check_no_new_year(table: CellTable, times: Times, series: Iterable[Hashable]) -> None:
    """Refuse months, weeks or days that start again, as in 11, 12, 1. Rows of the same `series` are compared."""
    period = plain_name(table.header[times.columns[0]])
    if period not in _CYCLES or not all(time.is_Integer and 1 <= time <= _CYCLES[period] for time in set(times.values)):
        return
    previous: dict[Hashable, int] = collections.defaultdict(int)
    falls = {}
    for row, (key, time) in enumerate(zip(series, map(int, times.values), strict=True)):
        if time < previous[key]:
            falls[row] = previous[key] - time
        previous[key] = time
    if falls and min(falls.values()) > _CYCLES[period] / 2:
        missing = "columns for the year and the month" if period == "day" else "a column for the year"
        raise table.error(
            f"the {period}s start again here; add {missing}, "
            f"or if the rows are only out of order, name this column with {table.option('time')}",
            next(iter(falls)),
            times.columns[0],
        )
