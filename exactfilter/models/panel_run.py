"""The filter or the smoother of every series of a panel."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import cast

import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Array, Integers
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import around, at_precision, bits_for
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data, Label, in_order
from exactfilter.display.tables import Cell, Table
from exactfilter.families.side_by_side import SideBySide
from exactfilter.laws.conditional import Conditional
from exactfilter.laws.posterior import Posterior
from exactfilter.laws.run import Run, listed
from exactfilter.models import panels
from exactfilter.models.panels import Likelihoods, Row, for_series

_SPARE_DIGITS = 3  # so that few series have to be summarized twice


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class PanelRun[L: Conditional[object]](Mapping[Hashable, Run[L]]):
    """A mapping from the name of each series to its run, which is made when it is asked for."""

    data: Panel
    digits: int | None
    smoothed: bool
    _run: Callable[..., Run[L]]  # from one series and `digits`
    _likelihoods: Likelihoods
    _at: Sequence[sympy.Expr] | None = None  # in place of each series' own times

    def __post_init__(self) -> None:
        self[self.data.names[0]]  # what is wrong with every series is refused at once

    def __getitem__(self, name: Hashable) -> Run[L]:
        return for_series(name, functools.partial(self._run, self.data[name], digits=self.digits))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.data)

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return f"<{'Smoothed' if self.smoothed else 'Filtered'} laws of {len(self):,} series>"

    @functools.cached_property
    def likelihood(self) -> sympy.Expr:
        """The probability of all the series."""
        return dataclasses.replace(self._likelihoods, logarithms=False).of(self.data, self.digits, each=False)

    @functools.cached_property
    def log_likelihood(self) -> sympy.Expr:
        """Its logarithm."""
        return self._likelihoods.of(self.data, self.digits, each=False)

    def summary(self, level: Parameter | None = None, labels: Sequence[Label] | None = None) -> Table:
        """`Run.summary` of every series, in one table."""
        first = self[self.data.names[0]]
        chosen = None if labels is None else listed(labels)
        atoms = first._last._base.atoms if isinstance(first._last, Posterior) else {}
        if chosen is None and atoms and all(label in atoms for label in self.data.labels):
            chosen = list(dict.fromkeys([*self.data.labels, *atoms]))
        summaries = _Summaries(self._likelihoods.model, self._run, self.smoothed, self._at, level, chosen)
        distinct, places = self.data.distinct
        if self.digits is None:
            found = panels.in_blocks(summaries.exact, distinct)
        else:
            found = panels.rounded_rows(summaries.enclosed, distinct, self.digits)
        columns, title = first._headings(level)
        rows = [
            [name_of(name), *cast(Sequence[Cell], cells)]
            for name, place in zip(self.data, places.tolist(), strict=True)
            for cells in itertools.batched(found[place], len(columns), strict=True)
        ]
        return Table(["series", *columns], rows, title)


def name_of(series: Hashable) -> str:
    """The name of a series as a cell. The parts of one such as a chromosome and a position are joined by colons."""
    return ":".join(map(str, series)) if isinstance(series, tuple) else str(series)


@dataclasses.dataclass(frozen=True)
class _Summaries[L: Conditional[object]]:
    """The cells of each series' summary, row after row. It holds no data, so that it can be sent with each block."""

    model: panels.Source
    run: Callable[..., Run[L]]
    smoothed: bool
    at: Sequence[sympy.Expr] | None
    level: Parameter | None
    labels: Sequence[Label] | None

    def exact(self, panel: Panel) -> list[Row]:
        return [for_series(name, self._cells, panel[name], None) for name in panels.paced(panel.names)]

    def _cells(self, data: Data, digits: int | None) -> Row:
        rows = self.run(data, digits=digits).summary(self.level, self.labels).rows
        return [cell for time, label, *values in rows for cell in (time, label, *(_around(x, digits) for x in values))]

    def enclosed(self, panel: Panel, digits: int) -> list[Row]:
        def alone(part: Panel) -> Iterator[Row]:
            return (for_series(name, self._cells, part[name], digits + _SPARE_DIGITS) for name in part)

        times, labels, series = panel.times, self.labels or (), None
        all_times = {*times, *(self.at or ())}
        wants_moments = labels and self.level is None and self.at != []
        if wants_moments and all(time.is_number for time in all_times):
            times = in_order(list(all_times))
            series = self.model._side_by_side(panel, times, labels)
        wanted = self.at or panel.times

        def together(arithmetic: Arithmetic, group: SideBySide, members: Integers) -> list[Row]:
            written = {time: panel.calendar.written(time) for time in wanted}
            found = {time: self._moments(arithmetic, group, times.index(time), labels) for time in written}
            return [
                [
                    cell
                    for time in self.at or panel.own_times(position)
                    for label, (means, deviations) in zip(labels, found[time], strict=True)
                    for cell in (written[time], str(label), means[row], deviations[row])
                ]
                for row, position in enumerate(members.tolist())
            ]

        return panels.answers(self.model, panel, series, digits, together, alone, len(wanted) * (1 + 2 * len(labels)))

    def _moments(
        self, arithmetic: Arithmetic, group: SideBySide, time: int, labels: Sequence[Label]
    ) -> list[tuple[list[arb], list[arb]]]:
        """Each label's means and standard deviations. A moment is a likelihood with more observations, over the own."""
        group = group if self.smoothed else group.until(time)
        cells = list(group.prior.base.atoms)
        inverse = 1 / group.likelihoods(arithmetic)

        @functools.cache
        def moments(cell: int) -> tuple[Array, Array]:
            if len(cells) == 2 and cell == 1:
                mean, variance = moments(0)
                return 1 - mean, variance
            mean, square = (group.seeing(time, cell, power).likelihoods(arithmetic) * inverse for power in (1, 2))
            return mean, square - mean * mean

        pairs = (moments(cells.index(label)) for label in labels)
        return [(list(map(ball, means)), [ball(value).sqrt() for value in variances]) for means, variances in pairs]


def _around(result: Cell, digits: int | None) -> object:
    """A proven float as the ball that it stands for: it is within one unit in its last digit."""
    if digits is None or not isinstance(result, sympy.Float):
        return result
    return at_precision(bits_for(digits) + 64, lambda: around(result, digits))
