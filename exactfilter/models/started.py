"""Fleming-Viot from a known start, in place of the stationary law."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Self, cast

import sympy

from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Ranges
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.data.calendar import read_time
from exactfilter.data.samples import Data
from exactfilter.duals.kingman import Kingman
from exactfilter.duals.speeds import precedes, time_with
from exactfilter.errors import ExactFilterError, shown
from exactfilter.filtering.given import Given, Series
from exactfilter.filtering.history import Descend, History, Start, gaps_of
from exactfilter.laws.orderings import Orderings
from exactfilter.laws.started_law import StartedLaw, StartedSignal
from exactfilter.models.derivatives import Likelihood
from exactfilter.models.hidden_markov import HiddenMarkovModel
from exactfilter.priors.base_measure import Masses
from exactfilter.priors.initial_law import InitialLaw
from exactfilter.priors.prior import Prior
from exactfilter.sampling import bridges, signals, starts
from exactfilter.sampling.paths import Request, Snapshot
from exactfilter.sampling.randomness import Seed, random_source
lazy from exactfilter.models.model import FlemingViot


class Started(HiddenMarkovModel[StartedLaw]):
    """What `FlemingViot.starting_from` returns: `model`, whose signal has the law `initial` at the time `at`."""

    def __init__(self, model: FlemingViot, initial: Masses | Prior | InitialLaw, at: object = 0) -> None:
        self.model, self.initial, self.at = model, InitialLaw.of(initial, model.base), at
        self._speeds = model._speeds
        self._time, self._calendar = read_time(at, among_fractions=True)
        if self._speeds:
            self._speeds.time_of(at)
        self._signal = StartedSignal(model.theta, model.base, model.dual.steady, self.initial)

    def starting_from(self, start: Masses | Prior, at: object = 0) -> Started:
        """The same model from another start."""
        return Started(self.model, start, at)

    def inputs(self) -> Iterator[sympy.Expr]:
        """The expressions that an arithmetic has to know."""
        return itertools.chain(self.model.inputs(), self.initial.inputs(), [self._time])

    def valid_ranges(self, *times: sympy.Expr) -> Ranges:
        """The time of the start may be negative."""
        return self.model.valid_ranges(*times) | self.initial.valid_ranges(*self.initial.frequencies.values())

    def _substituted(self, values: dict[str, sympy.Expr]) -> Self:
        return type(self)(
            self.model._substituted(values), self.initial._substituted(values), time_with(self.at, values)
        )

    def __repr__(self) -> str:
        return f"{self.model!r}.starting_from({self.initial!r}, at={self.at!r})"

    def _paces(self) -> Sequence[sympy.Expr]:
        return self.model._paces()

    def sensitivity(self, extent: Extent) -> Sensitivity | None:
        """Backwards in time, a jump has a mass besides its rate, and the lineages left bring a moment of the start."""
        if self._time.free_symbols or not (of_path := self.model.dual.sensitivity(extent._replace(first=self._time))):
            return None
        base, initial = self.model.base, self.initial
        quantities = {*base.atoms.values(), base.diffuse, *initial.inputs(), *initial.frequencies.values()}
        return of_path + Sensitivity(frozenset(quantities), sympy.Integer(4 * extent.size))

    def _as_function(self, data: object, ordered: bool = True) -> tuple[Likelihood, Extent]:
        """A name is taken to be positive, so an unknown start has to count back from the data."""
        likelihood, extent = super()._as_function(data, ordered)
        try:
            precedes(extent.first, self._time)
        except ExactFilterError:
            raise ExactFilterError(
                f"the start at {shown(self.at)} may come after the first sample; to estimate its time, count back from "
                f"that sample, as in at='{extent.first} - age' (--start-at)"
            ) from None
        return likelihood, extent

    def _orderings(self, data: Data) -> Orderings:
        return Orderings.of(data, self._signal.types.atoms.__contains__)

    def _require_no_earlier(self, data: Data, times: Iterable[sympy.Expr] = ()) -> None:
        data.times_of([self.at])
        for time in (data.times[0], *times):
            if precedes(time, self._time):
                raise ExactFilterError(
                    f"the time {shown(data.calendar.written(time))} is before the start at {shown(self.at)}, and the "
                    "model says nothing of the signal then; start earlier, or leave that time out"
                )

    def _series(self, data: Data, times: Iterable[sympy.Expr] = ()) -> tuple[Series, dict[sympy.Expr, int]]:
        times = list(times)
        self._require_no_earlier(data, times)
        series, positions = super()._series(data, [self._time, *times])
        wanted = {*data.times, *times}
        return series, {time: position for time, position in positions.items() if time in wanted}

    def _laws(self, history: History, givens: Sequence[Given], digits: int | None) -> list[StartedLaw]:
        steps = history.steps[1:]
        gaps = gaps_of(steps)
        calculator = Calculator([*self._signal.inputs(), *gaps], digits, self.valid_ranges(*gaps))
        moved = self._signal.givens([Descend(self.initial), *steps], givens)
        return [StartedLaw(self._signal, given, calculator) for given in moved]

    def _snapshots(self, request: Request, last: StartedLaw) -> list[Snapshot]:
        prior, dual = self._signal.prior, cast(Kingman, self._signal.dual)
        return bridges.fleming_viot(request.backwards(), last._calculator.drawing, prior, dual, self.initial)

    def start(self, digits: int | None = None, at: object = None) -> StartedLaw:
        """The law at the start or, without any data, `at` a later time."""
        law = self._last(History.of([Start()]), digits)._placed(self._speeds, self._time)._dated(self._calendar)
        if at is None:
            return law
        data = Data({self.at: ()})
        [later] = data.times_of([at])
        self._require_no_earlier(data, [later])
        return law.predict(later - self._time)

    def simulate(self, times: Iterable[Parameter], size: Parameter, seed: Seed = None) -> Data:
        """Samples at increasing `times`, none before the start, of one `size` or one for each time."""
        gaps = signals.schedule(times, self.inputs(), self._speeds)
        sizes = signals.sizes_at(size, len(gaps))
        empty = Data(dict.fromkeys(gaps, ()))
        if not empty:
            return empty
        self._require_no_earlier(empty)
        signal = self._signal
        elapsed = [sympy.S.Zero if signal.dual.frozen else self._elapsed(self._time, time) for time in empty.times]
        rng = random_source(seed)
        return starts.simulate(rng, signal.prior, self.model._kingman, self.initial, elapsed, gaps, sizes)
