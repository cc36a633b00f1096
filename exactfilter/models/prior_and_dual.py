"""What follows for a model from its prior and its dual, whether or not its types have names."""

import abc
from collections.abc import Sequence

import numpy as np
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.calculator import Calculator
from exactfilter.arithmetic.estimates import estimate
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.sensitivity import Extent, Sensitivity
from exactfilter.data.calendar import as_gap
from exactfilter.display import plots
from exactfilter.duals.dual import Dual
from exactfilter.duals.transition_table import TransitionTable
from exactfilter.laws.conditional import Conditional
from exactfilter.models.hidden_markov import HiddenMarkovModel
from exactfilter.priors.prior import Prior


class PriorAndDual[L: Conditional[object]](HiddenMarkovModel[L]):
    """Where a method takes a span of time, a changing speed needs the time `at` which it begins."""

    prior: Prior
    dual: Dual
    _correlated: tuple[str, int]  # what `correlation` is between, and how many individuals must stay for it to last

    @abc.abstractmethod
    def correlation(self, lag: Parameter, digits: int | None = None, at: object = None) -> sympy.Expr:
        """Between two times `lag` apart."""

    def _paces(self) -> Sequence[sympy.Expr]:
        return self.dual.paces()

    def sensitivity(self, extent: Extent) -> Sensitivity | None:
        """A sum over the dual's paths, of each path's density times a ratio M(m + y) / M(m) for each sample y."""
        of_prior = self.prior.sensitivity(extent.size)
        of_path = self.dual.sensitivity(extent)
        return of_prior and of_path and of_prior * (2 * extent.samples) + of_path

    def transition_table(
        self, top: int, time: Parameter, digits: int | None = None, at: object = None
    ) -> TransitionTable:
        """The dual's probabilities between all totals from 0 to `top`."""
        return self.dual.steady.transition_table(top, self._gap(time, at), digits)

    def plot(self, longest_lag: Parameter | None = None, ax: plots.Axes | None = None) -> plots.Axes:
        """The correlation against the lag. Returns the axes."""
        Calculator(self.inputs(), None).require_numbers("a plot")
        between, total = self._correlated
        rate = self.dual.leaving_rate(total)
        natural = 4 / estimate(rate) if rate != 0 else 1
        longest = estimate(parameters.positive(as_gap(longest_lag or natural), "the longest lag"))
        lags = np.linspace(0, longest, 101).tolist()
        at_zero = float(self.correlation(0, 15))
        values = [at_zero * float(self.dual.transition([total], [total], lag, 15)) for lag in lags]
        return plots.line(lags, values, f"Correlation between {between}", ("lag", "correlation"), ax)
