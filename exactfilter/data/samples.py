"""Observed data: for each time, how often each value was seen."""

import collections
import datetime
import functools
import itertools
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.numbers import sign
from exactfilter.errors import ExactFilterError, shown

Label: TypeAlias = Hashable
Sample: TypeAlias = tuple[tuple[Label, int], ...]  # each label once, with a positive count
SampleLike: TypeAlias = Mapping[Any, parameters.Parameter] | Iterable[Any]

EPOCH = datetime.datetime(1970, 1, 1)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}")


def as_label(value: Any) -> Label:
    label = value.item() if isinstance(value, np.generic) else value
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
        pooled: dict[sympy.Expr, collections.Counter[Label]] = collections.defaultdict(collections.Counter)
        for time, sample in samples.items() if isinstance(samples, Mapping) else samples:
            pooled[as_time(time)].update(tally(sample))
        self.times: tuple[sympy.Expr, ...] = _in_order(list(pooled))
        self._counts = {time: dict(pooled[time]) for time in self.times}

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
        return f"Data({self._counts})"


def _in_order(times: list[sympy.Expr]) -> tuple[sympy.Expr, ...]:
    if all(time.is_Rational for time in times):
        return tuple(sorted(times))
    if not any(time.free_symbols for time in times):
        return tuple(sorted(times, key=functools.cmp_to_key(lambda early, late: sign(early - late) or 0)))
    for early, late in itertools.combinations(times, 2):
        if sign(late - early) == -1:
            raise ExactFilterError(
                f"with symbolic times, list the samples in order: {shown(late)} comes before {shown(early)}"
            )
    return tuple(times)
