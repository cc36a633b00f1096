"""Observed data: for each time, how often each value was seen."""

import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeAlias, TypeVar

import gmpy2
import numpy as np
import sympy

from exactfilter.arithmetic import parameters, printing
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.calendar import Calendar, common_calendar, read_time, shows_fractions
from exactfilter.errors import ExactFilterError, shown

T = TypeVar("T")
Label: TypeAlias = Hashable
Sample: TypeAlias = tuple[tuple[Label, int], ...]  # each label once, with a positive count
SampleLike: TypeAlias = Iterable[Label]  # the values, or a mapping of values to counts


def as_label(value: object) -> Label:
    label: Label = value.item() if isinstance(value, np.generic) else value
    try:
        hash(label)
    except TypeError:
        raise ExactFilterError(f"a label must be text, a number or a tuple, not {shown(value)}") from None
    if label is None or label != label:
        raise ExactFilterError(f"a label is missing ({shown(value)}); drop that observation or name its type")
    return label


def tally(sample: SampleLike) -> dict[Label, int]:
    """Counts, zeros included, from a list of values or a mapping of values to counts."""
    if hasattr(sample, "to_dict") and not isinstance(sample, Mapping):
        raise ExactFilterError("a pandas object may hold values or counts; pass its .tolist() or its .to_dict()")
    if isinstance(sample, Mapping):
        return {as_label(k): parameters.count(n, f"the count of {shown(k)}") for k, n in sample.items()}
    if isinstance(sample, str | bytes) or not isinstance(sample, Iterable):
        raise ExactFilterError(f"a sample is a list of values or a mapping of values to counts, not {shown(sample)}")
    counts: dict[Label, int] = {}
    for label in map(as_label, sample):
        counts[label] = counts.get(label, 0) + 1
    return counts


def as_sample(sample: SampleLike) -> Sample:
    return tuple((label, count) for label, count in tally(sample).items() if count)


def as_time(value: parameters.Parameter) -> sympy.Expr:
    """An exact time. A date counts days from the start of 1970, an ISO week counts weeks, and a month months.

    >>> as_time("1970-02-01"), as_time("1970-01-02 06:00"), as_time("1971-03"), as_time("0.1")
    (31, 5/4, 14, 1/10)
    """
    return read_time(value).value


class Data(Mapping[sympy.Expr, dict[Label, int]]):
    """An immutable mapping from exact times, in order, to counts. Samples at the same time are pooled.

    Numerical times are sorted; symbolic ones are taken in the order given. `calendar` says how they were written. From
    a table, `left_out` names the columns that were not used, and `notes` says how the others were taken.

    >>> Data({"1/2": ["a", "c"], 0: {"a": 2, "b": 1}})
    Data({0: {'a': 2, 'b': 1}, 1/2: {'a': 1, 'c': 1}})
    """

    left_out: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __init__(
        self, samples: Mapping[T, SampleLike] | Iterable[tuple[T, SampleLike]], calendar: Calendar | None = None
    ) -> None:
        pairs = list(samples.items() if isinstance(samples, Mapping) else samples)
        among_fractions = shows_fractions(written for written, _ in pairs)
        found = None
        pooled: dict[sympy.Expr, dict[Label, int]] = {}
        for written, sample in pairs:
            time = read_time(written, among_fractions)
            found = common_calendar(found, time, written)
            counts = pooled.setdefault(time.value, {})
            for label, count in tally(sample).items():
                counts[label] = counts.get(label, 0) + count
        inherited = samples.calendar if isinstance(samples, Data) else None
        self.calendar: Calendar = calendar or inherited or found or Calendar.NUMBERS
        self.times: tuple[sympy.Expr, ...] = in_order(list(pooled))
        self._counts = {time: pooled[time] for time in self.times}

    @functools.cached_property
    def labels(self) -> tuple[Label, ...]:
        """Every label, in order of first mention, even if its counts are all zero."""
        return tuple(dict.fromkeys(label for counts in self._counts.values() for label in counts))

    def times_of(self, further: Iterable[object]) -> list[sympy.Expr]:
        """Further times on the scale of these. They must be written as these were, or be computed from `times`."""
        given = list(getattr(further, "array", further))  # a pandas column would widen its float32
        among_fractions = shows_fractions(given)
        return [self._on_scale(written, *read_time(written, among_fractions)) for written in given]

    def _on_scale(self, written: object, time: sympy.Expr, calendar: Calendar) -> sympy.Expr:
        first, last = self.times[0], self.times[-1]
        if isinstance(written, sympy.Expr) or calendar is self.calendar:
            return time
        if calendar is Calendar.NUMBERS and self.calendar is Calendar.BEFORE_PRESENT:
            if sign(time) == 1 and sign(time - last) == 1:
                raise ExactFilterError(f"times before the present were negated, so write {shown(-time)}")
            return time
        if calendar is Calendar.NUMBERS and self.calendar is Calendar.DURATIONS:
            return time
        is_number = calendar is Calendar.NUMBERS and not isinstance(written, str)
        if is_number and time.is_number and 2 * first - last <= time <= 2 * last - first:  # so it is no year
            return time
        raise ExactFilterError(
            f"write the time {shown(written)} like those of the data, such as {shown(self.calendar.written(last))}"
        )

    def __getitem__(self, written: object) -> dict[Label, int]:
        time, calendar = read_time(written, among_fractions=True)
        if calendar not in (Calendar.NUMBERS, self.calendar):
            raise KeyError(written)
        return dict(self._counts[time])

    def __iter__(self) -> Iterator[sympy.Expr]:
        return iter(self.times)

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        dated = self.calendar.is_dated
        times = (repr(str(self.calendar.written(time))) if dated else printing.text(time) for time in self.times)
        samples = (f"{time}: {counts}" for time, counts in zip(times, self._counts.values(), strict=True))
        return f"Data({{{', '.join(samples)}}})"


def _compared(early: sympy.Expr, late: sympy.Expr) -> int:
    return sign(early - late) or 0


def in_order(times: list[sympy.Expr]) -> tuple[sympy.Expr, ...]:
    """Numerical times sorted; symbolic ones as they are, unless that is known to be wrong."""
    if all(time.is_Rational for time in times):
        return tuple(sorted(times, key=lambda time: gmpy2.mpq(time.p, time.q)))
    if not any(time.free_symbols for time in times):
        return tuple(sorted(times, key=functools.cmp_to_key(_compared)))
    latest: dict[sympy.Expr, sympy.Expr] = {}  # only times with the same symbolic part can be compared
    for late in times:
        symbolic = late.as_independent(sympy.Symbol, as_Add=True)[1]
        early, latest[symbolic] = latest.get(symbolic, late), late
        if sign(late - early) == -1:
            raise ExactFilterError(
                f"with symbolic times, list the samples in order: {shown(late)} comes before {shown(early)}"
            )
    return tuple(times)
