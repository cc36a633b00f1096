"""What a run asks of the law at one time, whatever the signal is."""

import abc
import math
from collections.abc import Sequence
from typing import Self, cast

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Kind, Ranges, each
from exactfilter.data.calendar import Calendar, as_horizon
from exactfilter.data.samples import Data, Label, SampleLike, as_sample
from exactfilter.duals.speeds import Speeds
from exactfilter.errors import ExactFilterError, NotExplicitError, shown
from exactfilter.filtering.given import Given
from exactfilter.filtering.history import History, Keep, Observe, Step, Wait, gaps_of
from exactfilter.laws.components import Components


class Conditional[Named](Components[Named]):
    """The law of the signal given some data. A label names a number that it describes, such as the mass of a type."""

    _calendar = Calendar.DAYS  # of the data, whose unit a duration takes
    _speeds: Speeds | None = None  # if the speed changes
    _time: sympy.Expr | None = None  # where the law stands, if that is known
    dropped: sympy.Expr  # the mass that pruning removed, if this law came from `prune`
    quantity = "frequency"  # what a mean is called in plots
    _summary_names = "type", "Posterior mass of each type"  # what a row of a summary is about, and the title

    @abc.abstractmethod
    def _likelihood(self, arithmetic: Arithmetic) -> Value:
        """The probability of the conditioning data."""

    def _likelihood_of_run(self, arithmetic: Arithmetic) -> Value:
        """The same, where the caller may go on to read weights."""
        return self._likelihood(arithmetic)

    def _check_summary(self, labels: Sequence[Label]) -> None:
        """Refuse at once a summary at the times up to this one that would run for hours, step by step."""

    @abc.abstractmethod
    def _given_instead(self, given: Given, calculator: Calculator) -> Self:
        """A law of the same model, given other data."""

    def _inputs_for(self, step: Step, size: int) -> tuple[list[sympy.Expr], Ranges]:
        """Refuse a step that the model cannot take to this `size`. Gives what a calculator must know for it."""
        return gaps_of([step]), frozenset()

    def _followed_by(self, step: Step) -> Self:
        """The law after one more sample or gap."""
        return self._after_step(self._given.followed_by(step), step)

    def _after_step(self, given: Given, step: Step) -> Self:
        inputs, ranges = self._inputs_for(step, given.history.size)
        ranges |= each(Kind.NONNEGATIVE, *gaps_of([step]))
        return self._given_instead(given, self._calculator.including(*inputs, ranges=ranges))

    @abc.abstractmethod
    def _stationary(self) -> Conditional[object]:
        """The law after infinite time. Values of a non-atomic base are lost by then, and cannot be seen again."""

    def _dated(self, calendar: Calendar) -> Self:
        self._calendar = calendar
        return self

    def _placed(self, speeds: Speeds | None, time: sympy.Expr | None) -> Self:
        self._speeds, self._time = speeds, time
        return self

    def _after(self, earlier: Conditional[object], time: sympy.Expr = sympy.S.Zero) -> Self:
        """This law, as one that stands so much `time` after another."""
        now = None if earlier._time is None else earlier._time + time
        return self._placed(earlier._speeds, now)._dated(earlier._calendar)

    def update(self, sample: SampleLike) -> Self:
        """The law given one more sample at this time: a list of values, or a mapping of values to counts."""
        return self._followed_by(Observe(as_sample(sample)))._after(self)

    def predict(self, time: Parameter) -> Self:
        """The law after `time` has passed without observations (Theorem 1). It may be a duration, or infinite.

        >>> import exactfilter as ef
        >>> ef.FlemingViot(1).start().update(["a"]).predict("t").mean("a")
        exp(-t/2)/2
        """
        if self._given.smoothed:
            raise ExactFilterError("a smoothed law already knows the later data; use model.smooth(data, at=time)")
        gap = span = as_horizon(time, calendar=self._calendar)
        if self._speeds:
            if self._time is None:
                raise ExactFilterError("the speed changes with time, so a law must know its own; use model.start(at=)")
            gap = self._speeds.elapsed(self._time, span if span is sympy.oo else self._time + span)
            span = self._speeds.settled(self._time) - self._time if span is sympy.oo else span
        later = self._stationary() if gap is sympy.oo else self._followed_by(Wait(gap))
        return cast(Self, later if later is self else later._after(self, span))

    def prune(
        self, count: int | None = None, mass: Parameter | None = None, threshold: Parameter | None = None
    ) -> Self:
        """Keep the `count` heaviest components, the fewest that hold `mass`, or those of weight `threshold` or more.

        Results are then proven for the smaller mixture, normalized again, which only approximates the posterior.

        >>> import exactfilter as ef
        >>> ef.FlemingViot(1).start(digits=5).update(["a", "b"]).predict(1).prune(count=3).dropped
        0.13534
        """
        step, dropped = self._pruning(count, mass, threshold)
        law = self._given_instead(Given.all_of(History(self._given.history, step)), self._calculator)
        law.dropped = dropped
        return law._after(self)

    def _pruning(
        self, count: int | None, mass: Parameter | None, threshold: Parameter | None
    ) -> tuple[Keep, sympy.Expr]:
        """The step that prunes, and the mass that it drops."""
        kept = self._kept(count, mass, threshold)
        return Keep(self._columns, tuple(map(tuple, kept.counts.tolist()))), kept.dropped

    @property
    def _columns(self) -> tuple[Label, ...]:
        """The `labels` as the filter's states have them."""
        return self.labels

    def _summarized(self, data: Data) -> tuple[Label, ...]:
        """The labels that a summary shows by default."""
        return tuple(data.labels)

    def _has_row(self, label: Label, asked: bool) -> bool:
        """Whether a summary shows the label at this time. It may have been `asked` for by name."""
        return True

    def _observed(self, counts: dict[Label, int], label: Label, exposure: sympy.Expr) -> float:
        """What one sample alone says of the label's number."""
        return counts.get(label, 0) / (sum(counts.values()) or math.nan)

    @abc.abstractmethod
    def mean(self, label: Label, /) -> sympy.Expr:
        """The expectation of the label's number."""

    @abc.abstractmethod
    def std(self, label: Label, /) -> sympy.Expr:
        """Its standard deviation."""

    def interval(self, label: Label, /, level: Parameter = "0.95") -> tuple[sympy.Expr, sympy.Expr]:
        """Its credible interval. A law that knows only moments refuses."""
        raise NotExplicitError(
            f"{shown(label)} has no explicit quantiles; leave out the level, and read the mean and sd"
        )
