"""The laws at all the sample times."""

import functools
from collections.abc import Sequence
from typing import Any, Generic, TypeVar, overload

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Data, Label
from exactfilter.display import plots
from exactfilter.display.tables import Table
from exactfilter.errors import NotExplicitError, TooLargeError
from exactfilter.models.posterior import Posterior
from exactfilter.resources import at_most, track

L = TypeVar("L", bound=Posterior)

MAX_PLOTTED = 8
_INTERVAL_SECONDS = 10


class Run(Sequence[L], Generic[L]):
    """A sequence of laws, one for each of `times`. They share their work."""

    def __init__(self, data: Data, times: Sequence[sympy.Expr], laws: Sequence[L], last: L, smoothed: bool) -> None:
        self.data, self.times, self.smoothed = data, tuple(times), smoothed
        self._laws, self._last = tuple(laws), last

    def __len__(self) -> int:
        return len(self._laws)

    @overload
    def __getitem__(self, index: int) -> L: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[L]: ...
    def __getitem__(self, index: int | slice) -> Any:
        return self._laws[index]

    def __repr__(self) -> str:
        return f"<{'Smoothed' if self.smoothed else 'Filtered'} laws at {len(self)} times>"

    @functools.cached_property
    def likelihood(self) -> sympy.Expr:
        """The probability of all the data."""
        return self._last._calculator.value(self._last._likelihood_of_run)

    @functools.cached_property
    def log_likelihood(self) -> sympy.Expr:
        return self._last._calculator.value(lambda a: a.apply(sympy.log, self._last._likelihood_of_run(a)))

    @property
    def labels(self) -> tuple[Label, ...]:
        """The types in the data, and the other atoms of the base."""
        return tuple(dict.fromkeys([*self.data.labels, *self._last._base.atoms]))

    def summary(self, level: Parameter | None = None, labels: Sequence[Label] | None = None) -> Table:
        """Each type's mean and standard deviation at each time; with `level`, its credible interval too.

        A value of a non-atomic base has no row before it is first seen, since its mass is then zero.
        """
        rows: list[list[list[Any]]] = [[] for _ in self._laws]
        chosen = self.labels if labels is None else _listed(labels)
        self._laws[max(0, len(self) - 2)]._check_summary(chosen, len(self))  # the last time has a cheaper plan
        pairs = [(label, index) for label in chosen for index in range(len(self))]
        for label, index in track(pairs, "Summarizing"):  # type by type: its times share one pass of the filter
            law = self._laws[index]
            if law._cell(label):
                interval = () if level is None else law.interval(label, level)
                rows[index].append([self.times[index], str(label), law.mean(label), law.std(label), *interval])
        columns = ["time", "type", "mean", "sd", *(() if level is None else ("lower", "upper"))]
        return Table(columns, [row for at_time in rows for row in at_time], "Posterior mass of each type")

    def plot(self, labels: Sequence[Label] | None = None, level: Parameter = "0.95", ax: Any = None) -> Any:
        """Means with credible bands, and what was observed; by default for the commonest types. Returns the axes.

        Where intervals are out of reach, the band is two standard deviations either side, and the plot says so.
        """
        self._last._calculator.require_numbers("a plot")
        counts = list(self.data.values())
        commonest = sorted(self.labels, key=lambda label: -sum(sample.get(label, 0) for sample in counts))
        chosen = commonest[:MAX_PLOTTED] if labels is None else _listed(labels)
        laws = [law._with(self._last._calculator.numerical) for law in self._laws]
        means = [[float(law.mean(label)) for law in laws] for label in chosen]
        try:
            with at_most(_INTERVAL_SECONDS):
                bands = [[tuple(map(float, law.interval(label, level))) for law in laws] for label in chosen]
            band_name = f"{100 * float(parameters.proportion(level, 'the level')):g}% credible intervals"
        except (TooLargeError, NotExplicitError):
            bands = [[_two_deviations(law, label) for law in laws] for label in chosen]
            band_name = "two standard deviations"
        curves = [
            plots.Curve(str(label), mean, band, [self._last._observed(sample, label) for sample in counts])
            for label, mean, band in zip(chosen, means, bands, strict=True)
        ]
        title = f"{'Smoothed' if self.smoothed else 'Filtered'} means, with {band_name}"
        times, sampled = (list(map(float, some)) for some in (self.times, self.data.times))
        return plots.trajectories(times, sampled, curves, title, self._last.quantity, ax)


def _listed(labels: Sequence[Label]) -> list[Label]:
    return [labels] if isinstance(labels, str) else list(labels)


def _two_deviations(law: Posterior, label: Label) -> tuple[float, ...]:
    mean, spread = float(law.mean(label)), 2 * float(law.std(label))
    return max(0.0, mean - spread), mean + spread
