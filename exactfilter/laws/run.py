"""The laws at all the sample times."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from time import process_time
from typing import overload

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Data, Label
from exactfilter.display import plots
from exactfilter.display.tables import Cell, Table
from exactfilter.errors import NotExplicitError, TooLargeError
from exactfilter.laws.conditional import Conditional
from exactfilter.laws.orderings import Orderings
from exactfilter.resources import at_most, timed, track

MAX_PLOTTED = 8
_INTERVAL_SECONDS = 10
_TRIAL_SECONDS = 0.25  # for the sample times alone; with the times between, the work is some 25 times as much
_MAX_JOINED_TIMES = 25  # a longer series is drawn at its own times only
_POINTS_ACROSS = 80
_LEAST_POINTS_IN_A_GAP = 6
_DRAWN_DIGITS = 5


class Run[L: Conditional[object]](Sequence[L]):
    """A sequence of laws, one for each of `times`. They share their work."""

    def __init__(
        self,
        data: Data,
        times: Sequence[sympy.Expr],
        laws: Sequence[L],
        last: L,
        path: Callable[[Data, list[sympy.Expr], bool, int], list[tuple[sympy.Expr, L]]],
        orderings: Orderings,
        smoothed: bool,
    ) -> None:
        self.data, self.times, self.smoothed = data, tuple(times), smoothed
        self._laws = tuple(law._dated(data.calendar) for law in laws)
        self._last, self._path, self._orderings = last, path, orderings

    def __len__(self) -> int:
        return len(self._laws)

    @overload
    def __getitem__(self, index: int) -> L: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[L]: ...
    def __getitem__(self, index: int | slice) -> L | Sequence[L]:
        return self._laws[index]

    def __repr__(self) -> str:
        return f"<{'Smoothed' if self.smoothed else 'Filtered'} laws at {len(self)} times>"

    @functools.cached_property
    def likelihood(self) -> sympy.Expr:
        """The probability of all the data, ordered or not as the run was asked for."""
        return self._last._calculator.value(self._likelihood)

    def _likelihood(self, arithmetic: Arithmetic) -> Value:
        return self._orderings.times(arithmetic, self._last._likelihood_of_run(arithmetic))

    @functools.cached_property
    def log_likelihood(self) -> sympy.Expr:
        """Its logarithm."""
        return self._last._calculator.value(lambda a: a.apply(sympy.log, self._likelihood(a)))

    @property
    def labels(self) -> tuple[Label, ...]:
        """The types in the data, and the other atoms of the base. For unnamed groups, the heterozygosity."""
        return self._last._summarized(self.data)

    def summary(self, level: Parameter | None = None, labels: Sequence[Label] | None = None) -> Table:
        """Each type's mean and standard deviation at each time; with `level`, its credible interval too.

        A value of a non-atomic base has no row before it is first seen, since its mass is then zero.
        """
        return timed(lambda: self._summary(level, labels))

    def _summary(self, level: Parameter | None, labels: Sequence[Label] | None) -> Table:
        rows: list[list[list[Cell]]] = [[] for _ in self._laws]
        chosen = self.labels if labels is None else listed(labels)
        self._laws[max(0, len(self) - 2)]._check_summary(chosen)  # the last time has a cheaper plan
        times = list(map(self.data.calendar.written, self.times))
        pairs = [(label, index) for label in chosen for index in range(len(self))]
        for label, index in track(pairs, "Summarizing"):  # type by type: its times share one pass of the filter
            law = self._laws[index]
            if law._has_row(label, asked=labels is not None):
                interval = () if level is None else law.interval(label, level)
                rows[index].append([times[index], str(label), law.mean(label), law.std(label), *interval])
        columns, title = self._headings(level)
        return Table(columns, [*at_time for at_time in rows], title)

    def _headings(self, level: Parameter | None) -> tuple[list[str], str]:
        """The columns of a summary, and its title."""
        row_name, title = self._last._summary_names
        interval = [] if level is None else ["lower", "upper"]
        return ["time", row_name, "mean", "sd", *interval], title

    def plot(
        self, labels: Sequence[Label] | None = None, level: Parameter = "0.95", ax: plots.Axes | None = None
    ) -> plots.Axes:
        """Means with credible bands, and what was observed; by default for the commonest types. Returns the axes.

        The laws between the times are computed too. For a long or costly series, each time has a bar and nothing joins
        them. Where intervals are out of reach, a bar is two standard deviations either side, and the plot says so.
        """
        self._last._calculator.require_numbers("a plot")
        counts = list(self.data.values())
        commonest = sorted(self.labels, key=lambda label: -sum(sample.get(label, 0) for sample in counts))
        chosen = commonest[:MAX_PLOTTED] if labels is None else listed(labels)
        spread = f"{100 * float(parameters.proportion(level, 'the level', strict=True)):g}% credible intervals"

        points = self._joined_points(chosen, level)
        joined = points is not None
        if points is None:
            numerical = self._last._calculator.numerical
            stops = [(time, law._with(numerical)) for time, law in zip(self.times, self._laws, strict=True)]
            try:
                with at_most(_INTERVAL_SECONDS):
                    points = [[_with_interval(*stop, label, level) for stop in stops] for label in chosen]
            except TooLargeError, NotExplicitError:
                points = [[_with_deviations(*stop, label) for stop in stops] for label in chosen]
                spread = "two standard deviations"

        curves = [
            plots.Curve(str(label), own, self._observed(label)) for label, own in zip(chosen, points, strict=True)
        ]
        title = f"{'Smoothed' if self.smoothed else 'Filtered'} means, with {spread}"
        if labels is None and len(chosen) < len(commonest):
            title += f" ({len(chosen)} of {len(commonest)} types)"
        sampled = list(map(float, self.data.times))
        dates = self.data.calendar.moment if self.data.calendar.is_dated else None
        return plots.trajectories(curves, sampled, joined, title, self._last.quantity, ax, dates)

    def _observed(self, label: Label) -> list[float]:
        """What each sample alone shows of a label."""
        return [self._last._observed(sample, label, self.data.exposures[time]) for time, sample in self.data.items()]

    def _joined_points(self, labels: Sequence[Label], level: Parameter) -> list[list[plots.Point]] | None:
        """For each label, points close enough to be joined by lines; or None, if they would take long."""
        first, last = min(self.times, key=float), max(self.times, key=float)
        corners = sorted({first, last, *(time for time in self.data.times if first < time < last)}, key=float)
        if not 1 < len(corners) <= _MAX_JOINED_TIMES:
            return None
        if self._points_within(_TRIAL_SECONDS, corners, labels, level) is None:
            return None
        times = sorted({*_filled_in(corners), *self.times}, key=float)
        return self._points_within(_INTERVAL_SECONDS, times, labels, level)

    def _points_within(
        self, seconds: float, times: list[sympy.Expr], labels: Sequence[Label], level: Parameter
    ) -> list[list[plots.Point]] | None:
        deadline = process_time() + seconds
        points: list[list[plots.Point]] = [[] for _ in labels]
        with contextlib.suppress(TooLargeError, NotExplicitError), at_most(seconds):
            path = self._path(self.data, times, self.smoothed, _DRAWN_DIGITS)
            for (label, drawn), (time, law) in itertools.product(zip(labels, points, strict=True), path):
                if process_time() > deadline:
                    return None
                drawn.append(_with_interval(time, law, label, level))
            return points
        return None


def listed(labels: Sequence[Label]) -> list[Label]:
    """One label as text, or several."""
    return [labels] if isinstance(labels, str) else list(labels)


def _filled_in(corners: Sequence[sympy.Expr]) -> list[sympy.Expr]:
    """With times in each gap. They crowd towards its ends, where a band opens like a square root."""
    times = [corners[0]]
    for start, end in itertools.pairwise(corners):
        share = float((end - start) / (corners[-1] - corners[0]))
        count = max(_LEAST_POINTS_IN_A_GAP, round(_POINTS_ACROSS * share))
        fractions = (sympy.Rational(step, count) for step in range(1, count + 1))
        times += [start + (end - start) * x**2 * (3 - 2 * x) for x in fractions]
    return times


def _with_interval(time: sympy.Expr, law: Conditional[object], label: Label, level: Parameter) -> plots.Point:
    lower, upper = law.interval(label, level)
    return plots.Point(float(time), float(law.mean(label)), float(lower), float(upper))


def _with_deviations(time: sympy.Expr, law: Conditional[object], label: Label) -> plots.Point:
    mean, spread = float(law.mean(label)), 2 * float(law.std(label))
    most = math.inf if law.quantity == "intensity" else 1.0
    return plots.Point(float(time), mean, max(0.0, mean - spread), min(most, mean + spread))
