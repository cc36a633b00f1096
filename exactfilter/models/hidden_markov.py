"""What all models share: filtering, smoothing, the likelihood and fitting."""

import abc
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Generic, cast, overload

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError, shown
from exactfilter.models import fitting
from exactfilter.models.run import L, Run
from exactfilter.parametric import Parametric
from exactfilter.reading.readers import as_data
from exactfilter.routes.events import Event, Viewpoint, events_of


class HiddenMarkovModel(Parametric, Generic[L], abc.ABC):
    """`data` is a mapping from times to samples, a DataFrame, or what `read_data` returns.

    With `digits`, results are floats of that many proven digits. Without, they are exact.
    """

    @abc.abstractmethod
    def _laws(self, events: tuple[Event, ...], viewpoints: Iterable[Viewpoint], digits: int | None) -> list[L]:
        """Validate the history, and give laws that share their work."""

    @abc.abstractmethod
    def _ranges(self, typical_gap: float) -> dict[str, fitting.Range]:
        """For symbols that are not just positive numbers near 1, where a fit should look."""

    def start(self, digits: int | None = None) -> L:
        """The prior, as a law to `update` and `predict` one step at a time."""
        return self._laws((), [Viewpoint(0)], digits)[0]

    def filter(self, data: Any, digits: int | None = None) -> Run[L]:
        """The law at each sample time, given the samples up to it (Theorem 2)."""
        samples = _nonempty(data)
        laws = self._laws(events_of(samples), [Viewpoint(2 * index + 1) for index in range(len(samples))], digits)
        return Run(samples, samples.times, laws, laws[-1], self._path, smoothed=False)

    @overload
    def smooth(self, data: Any, at: None = None, digits: int | None = None) -> Run[L]: ...
    @overload
    def smooth(self, data: Any, at: Parameter, digits: int | None = None) -> Any: ...
    def smooth(self, data: Any, at: Parameter | None = None, digits: int | None = None) -> Any:
        """The law given all the data, at any time `at`. For a list of times, or by default all sample times, a run."""
        samples = _nonempty(data)
        several = at is None or (isinstance(at, Iterable) and not isinstance(at, str))
        times = samples.times if at is None else samples.times_of(cast(Iterable[object], at) if several else [at])
        events, positions = _with_stops(samples, times)
        end = Viewpoint(positions[samples.times[-1]])
        viewpoints = [Viewpoint(positions[time], smoothed=positions[time] < end.position) for time in times]
        *laws, last = self._laws(events, [*viewpoints, end], digits)
        return (
            Run(samples, times, laws, last, self._path, smoothed=True) if several else laws[0]._dated(samples.calendar)
        )

    def _path(self, data: Data, times: list[sympy.Expr], smoothed: bool, digits: int) -> list[tuple[sympy.Expr, L]]:
        """The laws at increasing `times`. A filter jumps at a sample, so it has a law before each and one after."""
        if smoothed:
            return list(zip(times, self.smooth(data, times, digits), strict=True))
        events, positions = _with_stops(data, times)
        before_samples = [(time, positions[time] - 1) for time in data.times[1:]]
        stops = sorted([*before_samples, *positions.items()], key=lambda stop: stop[1])
        laws = self._laws(events, [Viewpoint(position) for _, position in stops], digits)
        return [(time, law) for (time, _), law in zip(stops, laws, strict=True)]

    def likelihood(self, data: Any, digits: int | None = None) -> sympy.Expr:
        """The probability of the ordered data: no multinomial coefficients, and no density of a non-atomic base."""
        law = self._given(data, digits)
        return law._calculator.value(law._likelihood)

    def log_likelihood(self, data: Any, digits: int | None = None) -> sympy.Expr:
        law = self._given(data, digits)
        return law._calculator.value(lambda arithmetic: arithmetic.apply(sympy.log, law._likelihood(arithmetic)))

    def _given(self, data: Any, digits: int | None) -> L:
        events = events_of(_nonempty(data))
        return self._laws(events, [Viewpoint(len(events))], digits)[0]

    def fit(
        self,
        data: Any,
        start: Mapping[str, Parameter] | None = None,
        bounds: Mapping[str, tuple[Parameter, Parameter | None]] | None = None,
        digits: int = 15,
    ) -> fitting.Fit:
        """Maximize the likelihood over the model's symbols. `start` and `bounds` go by name; None means no bound."""
        samples = _nonempty(data)
        if not self.symbols or parameters.symbols_of(samples.times):
            raise ExactFilterError(
                "a fit needs numerical times, and names for the parameters to estimate, as in "
                "FlemingViot('theta', speed='speed') or --theta theta"
            )
        start, bounds = (_by_name(given) for given in (start, bounds))
        typical_gap = float((samples.times[-1] - samples.times[0]) / max(1, len(samples) - 1)) or 1.0
        special = self._ranges(typical_gap)
        ranges = {name: special.get(name, fitting.Range()) for name in self.symbols}
        if unknown := [name for name in (*start, *bounds) if name not in ranges]:
            raise ExactFilterError(f"{shown(unknown[0])} is not among the free parameters {shown(list(ranges))}")
        for name, ends in bounds.items():
            if not isinstance(ends, tuple | list) or len(ends) != 2:
                raise ExactFilterError(f"the bounds on {name} must be a pair such as (0, 10), not {shown(ends)}")
            ranges[name] = fitting.Range.between(ends[0], ends[1], name)
        for name, value in start.items():
            ranges[name] = dataclasses.replace(ranges[name], start=fitting.number(value, f"the start for {name}"))
        return fitting.fit(self, samples, ranges, digits)


def _by_name(values: Any) -> dict[str, Any]:
    if values is not None and not isinstance(values, Mapping):
        raise ExactFilterError(f"start and bounds go by name, as in {{'theta': 2}}, not {shown(values)}")
    return {str(name): value for name, value in (values or {}).items()}


def _nonempty(data: Any) -> Data:
    samples = as_data(data)
    if not samples:
        raise ExactFilterError("the data have no samples; for the prior, use model.start()")
    return samples


def _with_stops(data: Data, times: Iterable[sympy.Expr]) -> tuple[tuple[Event, ...], dict[sympy.Expr, int]]:
    """The events with gaps split at `times`, and for every time the number of events up to it."""
    samples = dict(zip(data.times, events_of(data)[::2], strict=True))
    stops = list(data.times)
    for time in times:
        if time not in samples and time not in stops:
            stops.insert(next((i for i, stop in enumerate(stops) if _precedes(time, stop)), len(stops)), time)
    events: list[Event] = []
    positions = {}
    for index, time in enumerate(stops):
        events += [time - stops[index - 1]] if index else []
        events += [samples[time]] if time in samples else []
        positions[time] = len(events)
    return tuple(events), positions


def _precedes(time: sympy.Expr, other: sympy.Expr) -> bool:
    gap = other - time
    if not gap.free_symbols:
        return sign(gap) == 1
    gap = gap.xreplace({symbol: sympy.Dummy(positive=True) for symbol in gap.free_symbols})
    if gap.is_positive is None:
        raise ExactFilterError(
            f"cannot tell whether {shown(time)} comes before {shown(other)}; write the times as sums of positive gaps"
        )
    return bool(gap.is_positive)
