"""What all models share: filtering, smoothing, the likelihood and fitting."""

import abc
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, TypeAlias, TypeVar, cast, overload

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError, shown
from exactfilter.filtering.given import Given, Series
from exactfilter.filtering.history import History, Observe, Start, Step, Wait
from exactfilter.models import fitting
from exactfilter.models.run import L, Run
from exactfilter.parametric import Parametric
from exactfilter.reading.readers import as_data

T = TypeVar("T")
DataLike: TypeAlias = object  # see `as_data`


class HiddenMarkovModel(Parametric, Generic[L], abc.ABC):
    """`data` is a mapping from times to samples, a DataFrame, or what `read_data` returns.

    With `digits`, results are floats of that many proven digits. Without, they are exact.
    """

    checked_by = ""  # names the function from (model, size, cells) to its checks, which `verify` imports

    @abc.abstractmethod
    def _laws(self, history: History, givens: Sequence[Given], digits: int | None) -> list[L]:
        """Validate a history, and give laws within it that share their work."""

    @abc.abstractmethod
    def _ranges(self, typical_gap: float) -> dict[str, fitting.Range]:
        """For symbols that are not just positive numbers near 1, where a fit should look."""

    def start(self, digits: int | None = None) -> L:
        """The prior, as a law to `update` and `predict` one step at a time."""
        return self._last(History.of([Start()]), digits)

    def _last(self, history: History, digits: int | None) -> L:
        return self._laws(history, [Given.all_of(history)], digits)[0]

    def filter(self, data: DataLike, digits: int | None = None) -> Run[L]:
        """The law at each sample time, given the samples up to it (Theorem 2)."""
        samples = _nonempty(data)
        series, positions = _series(samples)
        laws = self._laws(series.history, [Given(series, position) for position in positions.values()], digits)
        return Run(samples, samples.times, laws, laws[-1], self._path, smoothed=False)

    @overload
    def smooth(self, data: DataLike, at: None = None, digits: int | None = None) -> Run[L]: ...
    @overload
    def smooth(self, data: DataLike, at: Parameter, digits: int | None = None) -> L: ...
    @overload
    def smooth(self, data: DataLike, at: Sequence[Parameter], digits: int | None = None) -> Run[L]: ...
    def smooth(self, data: DataLike, at: object = None, digits: int | None = None) -> Run[L] | L:
        """The law given all the data, at any time `at`. For a list of times, or by default all sample times, a run."""
        samples = _nonempty(data)
        several = at is None or (isinstance(at, Iterable) and not isinstance(at, str))
        times = samples.times if at is None else samples.times_of(cast(Iterable[object], at) if several else [at])
        series, positions = _series(samples, times)
        end = positions[samples.times[-1]]
        givens = [Given(series, positions[time], smoothed=positions[time] < end) for time in times]
        *laws, last = self._laws(series.history, [*givens, Given(series, end)], digits)
        if several:
            return Run(samples, times, laws, last, self._path, smoothed=True)
        return laws[0]._dated(samples.calendar)

    def _path(self, data: Data, times: list[sympy.Expr], smoothed: bool, digits: int) -> list[tuple[sympy.Expr, L]]:
        """The laws at increasing `times`. A filter jumps at a sample, so it has a law before each and one after."""
        if smoothed:
            return list(zip(times, self.smooth(data, times, digits), strict=True))
        series, positions = _series(data, times)
        before_samples = [(time, positions[time] - 1) for time in data.times[1:]]
        stops = sorted([*before_samples, *positions.items()], key=lambda stop: stop[1])
        laws = self._laws(series.history, [Given(series, position) for _, position in stops], digits)
        return [(time, law) for (time, _), law in zip(stops, laws, strict=True)]

    def likelihood(self, data: DataLike, digits: int | None = None) -> sympy.Expr:
        """The probability of the ordered data: no multinomial coefficients, and no density of a non-atomic base."""
        law = self._after(data, digits)
        return law._calculator.value(law._likelihood)

    def log_likelihood(self, data: DataLike, digits: int | None = None) -> sympy.Expr:
        """The logarithm of `likelihood`."""
        law = self._after(data, digits)
        return law._calculator.value(lambda arithmetic: arithmetic.apply(sympy.log, law._likelihood(arithmetic)))

    def _after(self, data: DataLike, digits: int | None) -> L:
        return self._last(_series(_nonempty(data))[0].history, digits)

    def fit(
        self,
        data: DataLike,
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
        start, bounds = _by_name(start), _by_name(bounds)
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


def _by_name(values: Mapping[str, T] | None) -> dict[str, T]:
    if values is not None and not isinstance(values, Mapping):
        raise ExactFilterError(f"start and bounds go by name, as in {{'theta': 2}}, not {shown(values)}")
    return {str(name): value for name, value in (values or {}).items()}


def _nonempty(data: DataLike) -> Data:
    samples = as_data(data)
    if not samples:
        raise ExactFilterError("the data have no samples; for the prior, use model.start()")
    return samples


def _series(data: Data, times: Iterable[sympy.Expr] = ()) -> tuple[Series, dict[sympy.Expr, int]]:
    """The data's steps with gaps split at `times`, and for every time the number of steps up to it."""
    samples = {time: tuple(pair for pair in counts.items() if pair[1]) for time, counts in data.items()}
    stops = list(samples)
    for time in dict.fromkeys(times):
        if time not in samples:
            stops.insert(next((i for i, stop in enumerate(stops) if _precedes(time, stop)), len(stops)), time)
    steps: list[Step] = []
    positions = {}
    for index, time in enumerate(stops):
        if index:
            steps.append(Wait(time - stops[index - 1]))
        if time in samples:
            steps.append(Observe(samples[time]))
        positions[time] = len(steps)
    return Series(History.of([Start(), *steps])), positions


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
