"""Independent series, such as loci. They are held in arrays, since there may be hundreds of thousands."""

import collections
import copy
import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Integers
from exactfilter.arithmetic.parameters import MAX_COUNT
from exactfilter.data.calendar import Calendar
from exactfilter.data.samples import Data, Label, Observed, in_order
from exactfilter.errors import ExactFilterError, shown

_NO_LABEL = -1  # in the entry that stands for a sample with nothing in it


class Panel(Observed, Mapping[Hashable, Data]):
    """An immutable mapping from the `names` of series to their data. `read_data(by=...)` and `as_data` make one.

    `times` and `labels` are those of all the series together.
    """

    def __init__(
        self,
        names: Iterable[Hashable],
        times: Sequence[sympy.Expr],
        labels: Iterable[Label],
        entries: Integers,
        calendar: Calendar,
    ) -> None:
        """Each of `entries` is the position of a series, of a time and of a label, and then a count."""
        self.names = tuple(names)
        self.labels = tuple(labels)
        self.calendar = calendar
        self.times = tuple(times) if any(time.free_symbols for time in times) else in_order(list(times))
        self.exposures: dict[tuple[Hashable, sympy.Expr], sympy.Expr] = {}  # by series and time, where they are not 1
        if (largest := entries[:, 3].max()) > MAX_COUNT:  # it would not fit in 32 bits
            raise ExactFilterError(f"a count adds up to {largest:,}, and may be at most {MAX_COUNT:,}")
        rank = {time: position for position, time in enumerate(self.times)}
        entries = entries[np.argsort(entries[:, 0], kind="stable")]
        self._starts = entries[:, 0].searchsorted(np.arange(len(self.names) + 1))
        self._entries = entries[:, 1:].astype(np.int32)
        self._entries[:, 0] = np.array([rank[time] for time in times])[self._entries[:, 0]]

    @classmethod
    def of_samples(
        cls,
        samples: Iterable[tuple[Hashable, sympy.Expr, Mapping[Label, int]]],
        calendar: Calendar,
        exposures: Iterable[sympy.Expr] | None = None,
    ) -> Panel:
        """From the name of a series, a time and the counts, for each sample. Exposures add up as in `Data`."""
        names, times, labels = (_numbering() for _ in range(3))
        entries: list[int] = []
        totals: dict[tuple[int, int], sympy.Expr | int] = {}
        for (name, time, counts), exposure in zip(samples, exposures or itertools.repeat(1), strict=False):
            place = names[name], times[time]
            totals[place] = totals.get(place, 0) + exposure
            for label, count in counts.items():
                entries += (*place, labels[label], count)
            if not counts:
                entries += (*place, _NO_LABEL, 0)
        moments = list(times)
        panel = cls(names, moments, labels, np.array(entries).reshape(-1, 4), calendar)
        panel.exposures = {(panel.names[i], moments[j]): sympy.S(x) for (i, j), x in totals.items() if x != 1}
        return panel

    @classmethod
    def of_series(cls, series: Mapping[Hashable, Data]) -> Panel:
        """From each series by its name."""
        if not series:
            raise ExactFilterError("the panel has no series")
        first = next(iter(series))
        for name, data in series.items():
            if not data:
                raise ExactFilterError(f"the series {shown(name)} has no samples; leave it out")
            if data.calendar is not series[first].calendar:
                raise ExactFilterError(
                    f"the series {shown(first)} and {shown(name)} have different kinds of times; use one kind"
                )
        samples = ((name, time, counts) for name, data in series.items() for time, counts in data.items())
        exposures = (data.exposures[time] for data in series.values() for time in data.times)
        panel = cls.of_samples(samples, series[first].calendar, exposures)
        panel.exposure_doubt = max(data.exposure_doubt for data in series.values())
        return panel

    def __getitem__(self, name: Hashable) -> Data:
        position = self._positions[name]
        entries = self._entries[self._starts[position] : self._starts[position + 1]].tolist()
        samples = ((self.times[time], {} if x == _NO_LABEL else {self.labels[x]: n}) for time, x, n in entries)
        data = Data(samples, self.calendar)  # its entries are no samples, so their exposures are not to be added up
        data.exposures = {time: self.exposures.get((name, time), sympy.S.One) for time in data.times}
        data.exposure_doubt = self.exposure_doubt
        return data

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Panel of {len(self):,} series at {len(self.times):,} times, with types {shown(list(self.labels))}>"

    @functools.cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: position for position, name in enumerate(self.names)}

    @property
    def sizes(self) -> Integers:
        """The number of observations in each series."""
        return np.add.reduceat(self._entries[:, 2], self._starts[:-1], dtype=np.int64)

    @property
    def observations(self) -> int:
        """How many there are in all."""
        return int(self.sizes.sum())

    def own_times(self, position: int) -> list[sympy.Expr]:
        """The numerical times at which one series has a sample."""
        visits = self._entries[self._starts[position] : self._starts[position + 1], 0]
        return [self.times[visit] for visit in sorted(set(visits.tolist()))]

    def take(self, positions: Integers) -> Panel:
        """The series at these distinct positions, with the `times` and `labels` of them all."""
        part = copy.copy(self)
        lengths = self._starts[positions + 1] - self._starts[positions]
        for cached in ("_positions", "distinct"):
            vars(part).pop(cached, None)
        part.names = tuple(map(self.names.__getitem__, positions.tolist()))
        part._starts = np.concatenate([[0], lengths.cumsum()])
        shifts = (self._starts[positions] - part._starts[:-1]).repeat(lengths)
        part._entries = self._entries[np.arange(len(shifts)) + shifts]
        return part

    @functools.cached_property
    def distinct(self) -> tuple[Panel, Integers]:
        """The panel without repeated series, and where in it each of these stands."""
        content = self._entries.tobytes()
        ends = (self._starts * self._entries[0].nbytes).tolist()
        numbers = _numbering()
        keys: Iterable[Hashable] = (content[start:end] for start, end in itertools.pairwise(ends))
        if self.exposures:
            exposures = collections.defaultdict[Hashable, frozenset[object]](frozenset)
            for (name, time), exposure in self.exposures.items():
                exposures[name] |= {(time, exposure)}
            keys = zip(keys, map(exposures.__getitem__, self.names), strict=True)
        places = np.array(list(map(numbers.__getitem__, keys)))
        return self.take(np.unique(places, return_index=True)[1]), places

    @property
    def fullness(self) -> float:
        """About what share of all the series, times and labels has a count."""
        return len(self._entries) / (len(self) * len(self.times) * max(1, len(self.labels)))

    def counts(self, times: Sequence[sympy.Expr], labels: Sequence[Label]) -> Integers:
        """The count for each series, time and label. The `times` and `labels` include the panel's own."""
        time_places = np.array(list(map({time: i for i, time in enumerate(times)}.get, self.times)))
        label_places = np.array([*map(labels.index, self.labels), 0])
        series = np.arange(len(self)).repeat(np.diff(self._starts))
        visits, seen, numbers = self._entries.T
        counts = np.zeros((len(self), len(times), len(labels)), np.int64)
        np.add.at(counts, (series, time_places[visits], label_places[seen]), numbers)
        return counts


def _numbering() -> dict[Hashable, int]:
    """Gives each new key the next number."""
    return collections.defaultdict(itertools.count().__next__)
