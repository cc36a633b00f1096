"""The log-likelihood as a plain function of floats, for optimizers and samplers."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing as npt
import sympy

from exactfilter.arithmetic import parameters
from exactfilter.errors import ExactFilterError, RuledOutError, shown
from exactfilter.models.derivatives import Entry, Likelihood, Point, derivatives

_DIGITS = 17


@dataclasses.dataclass(frozen=True, repr=False)
class LogLikelihood:
    """A function of one vector, which holds the values of `names` in order. It pickles, for pools of processes."""

    names: tuple[str, ...]
    _likelihood: Likelihood
    _build: Callable[[Point], object]  # the model at a point, or a refusal

    def __repr__(self) -> str:
        return f"<Log-likelihood of {', '.join(self.names)}>"

    def _point(self, vector: npt.ArrayLike) -> dict[str, sympy.Expr]:
        values = np.atleast_1d(np.asarray(vector, object))
        if values.shape != (len(self.names),):
            raise ExactFilterError(f"give one number for each of {shown(list(self.names))}, not {shown(vector)}")
        return {name: parameters.parameter(value, name) for name, value in zip(self.names, values, strict=True)}

    def __call__(self, vector: npt.ArrayLike) -> float:
        """The log-likelihood; minus infinity where the parameters are not valid, or rule the data out."""
        point = self._point(vector)
        try:
            self._build(point)
        except ExactFilterError:
            return -math.inf
        try:
            return float(self._likelihood.logarithm(point, _DIGITS))
        except RuledOutError:
            return -math.inf

    def _derivatives(self, entries: Sequence[Entry], vector: npt.ArrayLike) -> dict[Entry, sympy.Expr]:
        point = self._point(vector)
        self._build(point)
        return derivatives(self._likelihood, entries, point, _DIGITS - 2)

    def gradient(self, vector: npt.ArrayLike) -> npt.NDArray[np.float64]:
        """The first derivatives."""
        return np.array(list(self._derivatives([(name,) for name in self.names], vector).values()), float)

    def hessian(self, vector: npt.ArrayLike) -> npt.NDArray[np.float64]:
        """The matrix of second derivatives."""
        found = self._derivatives([(x, y) for x in self.names for y in self.names if x <= y], vector)
        return np.array([[found[min(x, y), max(x, y)] for y in self.names] for x in self.names], float)
