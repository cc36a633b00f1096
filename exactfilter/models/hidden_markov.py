"""What all models share: filtering, smoothing and the likelihood."""

import abc
import bisect
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import cast, overload

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.calculator import Calculator, Formula
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.calendar import as_horizon, read_time
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data, Exposures, Label
from exactfilter.duals.speeds import Speeds, precedes
from exactfilter.errors import ExactFilterError
from exactfilter.families.side_by_side import SideBySide
from exactfilter.filtering.given import Given, Series
from exactfilter.filtering.history import History, Observe, Start, Step, Wait
from exactfilter.laws.conditional import Conditional
from exactfilter.laws.orderings import Orderings, is_ordered
from exactfilter.laws.posterior import Posterior
from exactfilter.laws.run import Run
from exactfilter.models.estimation import Estimation
from exactfilter.models.panel_run import PanelRun
from exactfilter.models.panels import Likelihoods
from exactfilter.priors.base_measure import Masses
from exactfilter.priors.prior import Prior
from exactfilter.resources import Cost, timed
from exactfilter.sampling.panels import simulated
from exactfilter.sampling.paths import Paths, Request, Snapshot
from exactfilter.sampling.randomness import Seed, number_of, random_source
lazy from exactfilter.models.started import Started

type DataLike = object  # see `as_data`


class HiddenMarkovModel[L: Conditional[object]](Estimation, abc.ABC):
    """`data` is a mapping from times to samples, a DataFrame, or what `read_data` returns. A list or a mapping of
    those is a panel of independent series.

    With `digits`, results are floats of that many proven digits. Without, they are exact.
    """

    checked_by = ""  # names the function from (model, size, cells) to its checks, which `verify` imports
    simulate: Callable[..., Data]  # each model has its own arguments, and may have none
    _speeds: Speeds | None = None  # if the speed changes; a history's gaps are then its integrals

    @abc.abstractmethod
    def _laws(self, history: History, givens: Sequence[Given], digits: int | None) -> list[L]:
        """Validate a history, and give laws within it that share their work."""

    @abc.abstractmethod
    def _orderings(self, data: Data) -> Orderings:
        """What `ordered=False` multiplies the likelihood by."""

    def _counted(self, data: Data, ordered: bool) -> Orderings:
        return Orderings() if is_ordered(ordered) else self._orderings(data)

    def _series(self, data: Data, times: Iterable[sympy.Expr] = ()) -> tuple[Series, dict[sympy.Expr, int]]:
        """The data's steps with gaps split at `times`, and for every time the number of steps up to it."""
        if self._speeds:
            self._speeds.check(data)
        samples = {time: tuple(pair for pair in counts.items() if pair[1]) for time, counts in data.items()}
        stops = list(samples)
        for time in dict.fromkeys(times):
            if time not in samples:
                stops.insert(bisect.bisect(stops, False, key=functools.partial(precedes, time)), time)
        steps: list[Step] = []
        positions = {}
        for index, time in enumerate(stops):
            if index:
                steps.append(Wait(self._elapsed(stops[index - 1], time)))
            if time in samples:
                steps.append(Observe(samples[time], self._exposure(data, time)))
            positions[time] = len(steps)
        return Series(History.of([Start(), *steps])), positions

    def _exposure(self, data: Data, time: sympy.Expr) -> sympy.Expr:
        """That of the sample at `time`. It plays no part in a model that takes the sample's size as given."""
        return sympy.S.One

    def _elapsed(self, start: sympy.Expr, end: sympy.Expr) -> sympy.Expr:
        """The gap between two times, as a history holds it."""
        return self._speeds.elapsed(start, end) if self._speeds else end - start

    def _gap(self, time: Parameter, at: object, name: str = "the time") -> sympy.Expr:
        """The same for a user's span of `time`, which begins `at` a time that matters only if the speed changes."""
        if not self._speeds:
            return as_horizon(time, name)
        if at is None:
            raise ExactFilterError(f"the speed changes with time, so say when {name} begins, with at= (--at)")
        start = self._speeds.time_of(at)
        span = as_horizon(time, name, self._speeds.calendar)
        return self._speeds.elapsed(start, span if span is sympy.oo else start + span)

    def start(self, digits: int | None = None, at: object = None) -> L:
        """The prior, as a law to `update` and `predict` one step at a time. A changing speed needs its time, `at`."""
        law = self._last(History.of([Start()]), digits)
        if at is None:
            return law._placed(self._speeds, None)
        time, calendar = read_time(at, among_fractions=True)
        if self._speeds:
            time, calendar = self._speeds.time_of(at), self._speeds.calendar
        return law._placed(self._speeds, time)._dated(calendar)

    def starting_from(self, start: Masses | Prior, at: object = 0) -> Started:
        """The same model with a known start. Only `FlemingViot` takes one."""
        raise ExactFilterError(f"a known start needs ef.FlemingViot, not {type(self).__name__}")

    def _last(self, history: History, digits: int | None) -> L:
        return self._laws(history, [Given.all_of(history)], digits)[0]

    @overload
    def filter(self, data: Panel, digits: int | None = None, ordered: bool = True) -> PanelRun[L]: ...  # type: ignore[overload-overlap]
    @overload
    def filter(self, data: DataLike, digits: int | None = None, ordered: bool = True) -> Run[L]: ...
    def filter(self, data: DataLike, digits: int | None = None, ordered: bool = True) -> Run[L] | PanelRun[L]:
        """The law at each sample time, given the samples up to it (Theorem 2). For a panel, a run for each series."""
        samples = self._data_or_panel(data)
        if isinstance(samples, Panel):
            each = cast(Callable[..., Run[L]], functools.partial(self.filter, ordered=ordered))
            return PanelRun(samples, digits, False, each, Likelihoods(self, ordered, logarithms=True))
        series, positions = self._series(samples)
        laws = self._laws(series.history, [Given(series, position) for position in positions.values()], digits)
        laws = [law._placed(self._speeds, time) for law, time in zip(laws, positions, strict=True)]
        return Run(samples, samples.times, laws, laws[-1], self._path, self._counted(samples, ordered), smoothed=False)

    @overload
    def smooth(self, data: DataLike, at: None = None, digits: int | None = None, ordered: bool = True) -> Run[L]: ...
    @overload
    def smooth(self, data: DataLike, at: Parameter, digits: int | None = None, ordered: bool = True) -> L: ...
    @overload
    def smooth(
        self, data: DataLike, at: Sequence[Parameter], digits: int | None = None, ordered: bool = True
    ) -> Run[L]: ...
    def smooth(self, data: DataLike, at: object = None, digits: int | None = None, ordered: bool = True) -> object:
        """The law given all the data, at any time `at`. For a list of times, or by default all sample times, a run."""
        samples = self._data_or_panel(data)
        several = at is None or (isinstance(at, Iterable) and not isinstance(at, str))
        times = samples.times if at is None else samples.times_of(cast(Iterable[object], at) if several else [at])
        if isinstance(samples, Panel):
            stops = None if at is None else times
            each = functools.partial(self.smooth, at=stops, ordered=ordered)
            runs = PanelRun(samples, digits, True, each, Likelihoods(self, ordered, logarithms=True), stops)
            return runs if several else {name: run[0] for name, run in runs.items()}
        series, positions = self._series(samples, times)
        end = positions[samples.times[-1]]
        givens = [Given(series, positions[time], smoothed=positions[time] < end) for time in times]
        *laws, last = self._laws(series.history, [*givens, Given(series, end)], digits)
        laws = [law._placed(self._speeds, time) for law, time in zip(laws, times, strict=True)]
        if several:
            return Run(samples, times, laws, last, self._path, self._counted(samples, ordered), smoothed=True)
        return laws[0]._dated(samples.calendar)

    def _path(self, data: Data, times: list[sympy.Expr], smoothed: bool, digits: int) -> list[tuple[sympy.Expr, L]]:
        """The laws at increasing `times`. A filter jumps at a sample, so it has a law before each and one after."""
        if smoothed:
            return list(zip(times, self.smooth(data, times, digits), strict=True))
        series, positions = self._series(data, times)
        before_samples = [(time, positions[time] - 1) for time in data.times[1:]]
        stops = sorted([*before_samples, *positions.items()], key=lambda stop: stop[1])
        laws = self._laws(series.history, [Given(series, position) for _, position in stops], digits)
        return [(time, law) for (time, _), law in zip(stops, laws, strict=True)]

    def sample_paths(
        self, data: DataLike, times: object = None, draws: int = 1, seed: Seed = None, new_values: int = 10
    ) -> Paths:
        """Draws of the signal at all `times` together, given all the data. By default those are the sample times.

        At each time at least `new_values` values of the base's non-atomic part are listed one by one.

        >>> import exactfilter as ef
        >>> ef.FlemingViot(1).sample_paths({0: ["a"], 1: ["a", "b"]}, [0, "1/2", 2], draws=100).masses["b"].shape
        (100, 3)
        """
        samples = self._data(data)
        count = number_of(draws)
        listed = times if isinstance(times, Iterable) and not isinstance(times, str) else [times]
        moments = samples.times if times is None else samples.times_of(listed)
        if not (count and moments):
            raise ExactFilterError("paths need at least one draw and one time")
        series, positions = self._series(samples, moments)
        law = self._last(series.history, None)
        law._calculator.require_numbers("sampling")
        new = parameters.count(new_values, "the number of new values")
        if not isinstance(law, Posterior):
            raise ExactFilterError(
                f"{type(self).__name__} has no sampler of whole paths, nor of its signal at one time"
            )
        labels = tuple(dict.fromkeys([*series.history.labels, *law._base.atoms]))
        rng = random_source(seed)
        request = Request(rng, series.history, [positions[time] for time in moments], labels, count, new)
        masses = len(labels) + 1 + (new if law._base.diffuse != 0 else 0)
        request.require_room(len(moments) * masses + len(positions))
        return Paths(moments, samples.calendar, labels, timed(lambda: self._snapshots(request, law)))

    def _snapshots(self, request: Request, last: L) -> list[Snapshot]:
        """The signal at each position that is asked for. `last` is the law at the end of the history."""
        raise ExactFilterError(f"{type(self).__name__} has no sampler of whole paths")

    def likelihood(
        self, data: DataLike, digits: int | None = None, ordered: bool = True, each: bool = False
    ) -> sympy.Expr:
        """The probability of the ordered data or, if not `ordered`, of their counts. It has no density of the base.

        With `each`, a dictionary with that of each series of a panel.
        """
        return Likelihoods(self, ordered, logarithms=False).of(self._data_or_panel(data), digits, each)

    def log_likelihood(
        self, data: DataLike, digits: int | None = None, ordered: bool = True, each: bool = False
    ) -> sympy.Expr:
        """The logarithm of `likelihood`."""
        return Likelihoods(self, ordered, logarithms=True).of(self._data_or_panel(data), digits, each)

    def _likelihood(self, data: DataLike, digits: int | None, ordered: bool) -> tuple[Calculator, Formula]:
        samples = self._data(data)
        law = self._after(samples, digits)
        orderings = self._counted(samples, ordered)
        return law._calculator, lambda arithmetic: orderings.times(arithmetic, law._likelihood(arithmetic))

    def _after(self, data: DataLike, digits: int | None) -> L:
        return self._last(self._series(self._data(data))[0].history, digits)

    def _side_by_side(self, panel: Panel, times: Sequence[sympy.Expr], labels: Sequence[Label]) -> SideBySide | None:
        """The series at these `times`, with a cell for each of `labels`, if this model can filter them side by side."""
        return None

    def _cost_alone(self, arithmetic: Arithmetic, data: Data) -> Cost:
        """For a model that can, what one of them costs on its own."""
        return Cost()

    def simulate_panel(
        self,
        series: int | Panel,
        times: Iterable[Parameter] | None = None,
        size: Parameter | None = None,
        seed: Seed = None,
        exposures: Exposures = None,
    ) -> Panel:
        """So many independent `series`, named 1, 2, ...; or new ones with the names, times and sizes of a panel."""
        if not hasattr(self, "simulate"):
            raise ExactFilterError(f"{type(self).__name__} has no method simulate(times, size, seed)")
        return simulated(self.simulate, series, times, size, seed, exposures)
