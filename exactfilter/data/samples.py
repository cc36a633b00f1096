"""Observed data: for each time, how often each value was seen."""

import datetime
import functools
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import gmpy2
import numpy as np
import sympy

from exactfilter.arithmetic import parameters, printing
from exactfilter.arithmetic.numbers import sign
from exactfilter.errors import ExactFilterError, shown

Label: TypeAlias = Hashable
Sample: TypeAlias = tuple[tuple[Label, int], ...]  # each label once, with a positive count
SampleLike: TypeAlias = Mapping[Any, parameters.Parameter] | Iterable[Any]

EPOCH = datetime.datetime(1970, 1, 1)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}")


def as_label(value: Any) -> Label:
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
    """An exact time. A date, or its ISO text, is the number of days since 1970-01-01.

    >>> as_time("1970-02-01"), as_time(datetime.datetime(1970, 1, 2, 6)), as_time("0.1")
    (31, 5/4, 1/10)
    """
    if isinstance(value, str) and _ISO_DATE.match(value.strip()):
        try:
            value = datetime.datetime.fromisoformat(value.strip())
        except ValueError as error:
            raise ExactFilterError(f"the time {shown(value)} is not a valid date: {error}") from None
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if not isinstance(value, datetime.date) or value != value:
        return parameters.parameter(value, "a time")
    moment = value if isinstance(value, datetime.datetime) else datetime.datetime.combine(value, datetime.time())
    elapsed = moment.replace(tzinfo=None) - EPOCH - (moment.utcoffset() or datetime.timedelta())
    return sympy.Rational(elapsed // datetime.timedelta(microseconds=1), 86_400 * 10**6)


class Data(Mapping[sympy.Expr, dict[Label, int]]):
    """An immutable mapping from exact times, in order, to counts. Samples at the same time are pooled.

    Numerical times are sorted; symbolic ones are taken in the order given.

    >>> Data({"1/2": ["a", "c"], 0: {"a": 2, "b": 1}})
    Data({0: {'a': 2, 'b': 1}, 1/2: {'a': 1, 'c': 1}})
    """

    def __init__(self, samples: Mapping[Any, SampleLike] | Iterable[tuple[Any, SampleLike]]) -> None:
        pooled: dict[sympy.Expr, dict[Label, int]] = {}
        for time, sample in samples.items() if isinstance(samples, Mapping) else samples:
            counts = pooled.setdefault(as_time(time), {})
            for label, count in tally(sample).items():
                counts[label] = counts.get(label, 0) + count
        self.times: tuple[sympy.Expr, ...] = _in_order(list(pooled))
        self._counts = {time: pooled[time] for time in self.times}

    @functools.cached_property
    def labels(self) -> tuple[Label, ...]:
        """Every label, in order of first mention, even if its counts are all zero."""
        return tuple(dict.fromkeys(label for counts in self._counts.values() for label in counts))

    def __getitem__(self, time: Any) -> dict[Label, int]:
        return dict(self._counts[as_time(time)])

    def __iter__(self) -> Iterator[sympy.Expr]:
        return iter(self.times)

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        samples = (f"{printing.text(time)}: {counts}" for time, counts in self._counts.items())
        return f"Data({{{', '.join(samples)}}})"


def _compared(early: sympy.Expr, late: sympy.Expr) -> int:
    return sign(early - late) or 0


def _in_order(times: list[sympy.Expr]) -> tuple[sympy.Expr, ...]:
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
