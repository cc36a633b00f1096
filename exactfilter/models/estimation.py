"""What a model with named parameters offers: derivatives of its log-likelihood, and a fit."""

import abc
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Self

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.precision import checked_digits
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data
from exactfilter.errors import ExactFilterError, shown
from exactfilter.laws.orderings import is_ordered
from exactfilter.models.derivatives import Entry, Likelihood, Point, derivatives
from exactfilter.models.fitting.fit import Fit, fit
from exactfilter.models.fitting.layout import Bounds, laid_out
from exactfilter.models.floats import LogLikelihood
from exactfilter.parametric import Parametric
from exactfilter.reading.readers import as_data, with_each_series

_PACE_A_GAP = 0.3  # where a fit starts: samples are then neither independent nor alike


class Estimation(Parametric, abc.ABC):
    """Everything here is built on values of `log_likelihood`."""

    @abc.abstractmethod
    def log_likelihood(self, data: object, digits: int | None = None, ordered: bool = True) -> sympy.Expr:
        """The logarithm of the probability of the data."""

    def sensitivity(self, extent: Extent) -> Sensitivity | None:
        """That of the likelihood of any series within `extent`, if it is proven. Derivatives are quick with it."""
        return None

    def _paces(self) -> Sequence[sympy.Expr]:
        """The speeds or rates, which a fit starts on the data's time scale."""
        return ()

    def _prepared(self, series: object) -> object:
        """One series as the user gave it, after any checks of this model's own."""
        return series

    def _data_or_panel(self, data: object) -> Data | Panel:
        samples = as_data(with_each_series(data, self._prepared))
        if not samples:
            raise ExactFilterError("the data have no samples; for the prior, use model.start()")
        return samples

    def _data(self, data: object) -> Data:
        samples = self._data_or_panel(data)
        if isinstance(samples, Panel):
            raise ExactFilterError(f"this takes one series; choose one of the panel, as in panel[{samples.names[0]!r}]")
        return samples

    def _as_function(self, data: object, ordered: bool = True) -> tuple[Likelihood, Extent]:
        samples = self._data_or_panel(data)
        if not self.symbols or parameters.symbols_of(samples.times):
            raise ExactFilterError(
                "a fit or a derivative needs numerical times, and names for the parameters, as in "
                "FlemingViot('theta', speed='speed') or --theta theta"
            )
        extent, logarithm = _extent(samples), functools.partial(_logarithm, self, samples, is_ordered(ordered))
        sensitivity, series = self.sensitivity(extent), len(samples) if isinstance(samples, Panel) else 1
        return Likelihood(tuple(self.symbols), logarithm, sensitivity, series, shown(self)), extent

    def gradient(self, data: object, /, digits: int | None = 15, **values: Parameter) -> dict[str, sympy.Expr]:
        """The derivative of the log-likelihood in each of the model's symbols, at their `values`.

        With `digits=None` it is exact, and symbols may be left without a value.

        >>> import exactfilter as ef
        >>> ef.FlemingViot("theta").gradient({0: ["a", "a", "b"]}, digits=10, theta=1)
        {'theta': 0.1666666667}
        """
        found = self._derivatives(data, [(name,) for name in self.symbols], digits, values)
        return {name: found[name,] for name in self.symbols}

    def hessian(
        self, data: object, /, digits: int | None = 15, **values: Parameter
    ) -> dict[str, dict[str, sympy.Expr]]:
        """The second derivatives of the log-likelihood, as in `hessian["theta"]["speed"]`. See `gradient`."""
        names = list(self.symbols)
        found = self._derivatives(data, list(itertools.combinations_with_replacement(names, 2)), digits, values)
        return {x: {y: found[(x, y) if (x, y) in found else (y, x)] for y in names} for x in names}

    def _derivatives(
        self, data: object, entries: Sequence[Entry], digits: int | None, values: Mapping[str, Parameter]
    ) -> dict[Entry, sympy.Expr]:
        likelihood, _ = self._as_function(data)
        point = {name: parameters.parameter(value, name) for name, value in values.items()}
        self.subs(point)  # refuses unknown names, and values that are not valid
        missing = [name for name in self.symbols if name not in point or point[name].free_symbols]
        if checked_digits(digits) and missing:
            raise ExactFilterError(f"give a number for {shown(', '.join(missing))}, or ask for the exact form")
        return derivatives(likelihood, entries, point, digits)

    def log_likelihood_function(
        self, data: object, names: Sequence[str] | None = None, ordered: bool = True
    ) -> LogLikelihood:
        """The log-likelihood as a function from a vector to a float. `names` orders it; by default, the alphabet."""
        likelihood, _ = self._as_function(data, ordered)
        if isinstance(names, str):
            names = [names]
        order = likelihood.names if names is None else tuple(map(str, names))
        if sorted(order) != sorted(likelihood.names):
            raise ExactFilterError(f"names must list each of {shown(list(likelihood.names))} once, not {shown(names)}")
        return LogLikelihood(order, likelihood, self.subs)

    def fit(
        self,
        data: object,
        start: Mapping[str, Parameter] | None = None,
        bounds: Bounds | None = None,
        digits: int = 15,
        ordered: bool = True,
    ) -> Fit[Self]:
        """Maximize the likelihood over the model's symbols. `start` and `bounds` go by name; None means no bound."""
        checked_digits(digits)
        likelihood, extent = self._as_function(data, ordered)
        typical_gap = float((extent.last - extent.first) / max(1, extent.samples - 1)) or 1.0
        targets = dict.fromkeys(self._paces(), _PACE_A_GAP / typical_gap)
        positive = {bound.quantity for bound in self.valid_ranges()}
        return fit(self, likelihood, *laid_out(likelihood.names, positive, targets, start, bounds), digits)


def _logarithm(model: Estimation, data: object, ordered: bool, point: Point, digits: int | None) -> sympy.Expr:
    return model.subs(point).log_likelihood(data, digits, ordered)


def _extent(data: Data | Panel) -> Extent:
    size = int(data.sizes.max()) if isinstance(data, Panel) else sum(sum(counts.values()) for counts in data.values())
    return Extent(size, len(data.times), data.times[0], data.times[-1], sympy.Max(1, *set(data.exposures.values())))
