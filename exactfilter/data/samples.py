"""Observed data: for each time, how often each value was seen."""

import collections
import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import gmpy2
import numpy as np
import sympy

from exactfilter.arithmetic import parameters, printing
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.calendar import Calendar, read_alike, read_time, shows_fractions
from exactfilter.errors import ExactFilterError, shown

type Label = Hashable
type Sample = tuple[tuple[Label, int], ...]  # each label once, with a positive count
type SampleLike = Iterable[Label]  # the values, or a mapping of values to counts
type Exposures = parameters.Parameter | Iterable[object] | None


def as_label(value: object) -> Label:
    """A hashable value that is not missing. NumPy's scalars become Python's."""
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
    return dict(collections.Counter(map(as_label, sample)))


def as_sample(sample: SampleLike) -> Sample:
    """The positive counts in a list of values or a mapping of values to counts."""
    return tuple((label, count) for label, count in tally(sample).items() if count)


def exposures_at(exposures: Exposures, times: Sequence[object]) -> list[sympy.Expr]:
    """One for each of `times`, from one for all, a list, or a mapping in which the times left out have 1."""
    if exposures is None:
        return [sympy.S.One] * len(times)
    if isinstance(exposures, Mapping):
        values = [read_time(time, among_fractions=True).value for time in times]
        by_time = {read_time(time, among_fractions=True).value: given for time, given in exposures.items()}
        if strays := by_time.keys() - set(values):
            raise ExactFilterError(f"there is an exposure for the time {shown(strays.pop())}, which has no sample")
        exposures = [by_time.get(time, 1) for time in values]
    elif isinstance(exposures, str) or not isinstance(exposures, Iterable):
        exposures = [exposures] * len(times)
    given = list(exposures)
    if len(given) != len(times):
        raise ExactFilterError(f"give one exposure, or one for each of the {len(times)} samples, not {len(given)}")
    return [parameters.nonnegative(exposure, "an exposure") for exposure in given]


class Observed:
    """What one series and a panel have in common.

    `times` are exact and in order, and `calendar` says how they were written. From a table, `left_out` names the
    columns that were not used, and `notes` says how the others were taken.
    """

    times: tuple[sympy.Expr, ...]
    calendar: Calendar
    left_out: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    exposure_doubt = ""  # why a table leaves the exposures open, if it does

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


class Data(Observed, Mapping[sympy.Expr, dict[Label, int]]):
    """An immutable mapping from exact times, in order, to counts. Samples at the same time are pooled.

    Numerical times are sorted; symbolic ones are taken in the order given.

    Under Dawson-Watanabe a count has the mean exposure times intensity. `exposures` gives one for each sample in turn,
    or maps their times to them; the default is 1. Those of pooled samples add up.

    >>> Data({"1/2": ["a", "c"], 0: {"a": 2, "b": 1}})
    Data({0: {'a': 2, 'b': 1}, 1/2: {'a': 1, 'c': 1}})
    """

    def __init__[T](
        self,
        samples: Mapping[T, SampleLike] | Iterable[tuple[T, SampleLike]],
        calendar: Calendar | None = None,
        exposures: Exposures = None,
    ) -> None:
        pairs = list(samples.items() if isinstance(samples, Mapping) else samples)
        written = [time for time, _ in pairs]
        times, self.calendar = read_alike(written)
        if isinstance(samples, Data):
            self.calendar = samples.calendar
            if exposures is None:
                exposures = samples.exposures
                self.exposure_doubt = samples.exposure_doubt
        self.calendar = calendar or self.calendar
        self.exposures: dict[sympy.Expr, sympy.Expr] = {}
        pooled: dict[sympy.Expr, dict[Label, int]] = {}
        for time, (_, sample), exposure in zip(times, pairs, exposures_at(exposures, written), strict=True):
            self.exposures[time] = self.exposures[time] + exposure if time in pooled else exposure
            counts = pooled.setdefault(time, {})
            for label, count in tally(sample).items():
                counts[label] = counts.get(label, 0) + count
        self.times = in_order(list(pooled))
        self._counts = {time: pooled[time] for time in self.times}

    @functools.cached_property
    def labels(self) -> tuple[Label, ...]:
        """Every label, in order of first mention, even if its counts are all zero."""
        return tuple(dict.fromkeys(label for counts in self._counts.values() for label in counts))

    @property
    def observations(self) -> int:
        """How many there are in all."""
        return sum(sum(counts.values()) for counts in self._counts.values())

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
        exposures = [self.exposures[time] for time in self.times]
        further = f", exposures={exposures}" if set(exposures) - {1} else ""
        return f"Data({{{', '.join(samples)}}}{further})"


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
        early = latest.get(symbolic, late)
        latest[symbolic] = late
        if sign(late - early) == -1:
            raise ExactFilterError(
                f"with symbolic times, list the samples in order: {shown(late)} comes before {shown(early)}"
            )
    return tuple(times)
