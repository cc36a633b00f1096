"""The law of a mass under a mixture of gamma random measures."""

import numpy as np
import sympy

from exactfilter.arithmetic.base import Arithmetic, Value, Values, array
from exactfilter.priors.marginals import Marginal
from exactfilter.resources import Cost


class GammaMixture(Marginal):
    """Weights on the laws Gamma(shape + m, rate) for m = 0, 1, ... A first parameter of zero is an atom at 0.

    Neighbours differ by a Poisson term, so the distribution function is one incomplete gamma function and one
    polynomial. `error` is a ball around zero that bounds the weight missing from components up to `top`.
    """

    bounded = False

    def __init__(
        self, arithmetic: Arithmetic, shape: sympy.Expr, rate: Value, weights: Values, error: Value, top: int
    ) -> None:
        super().__init__(arithmetic)
        self._shape, self._rate, self._error, self._top = arithmetic.number(shape), rate, error, top
        if shape == 0 and not weights[0].is_zero():
            self.at_zero = weights[0] + error if len(weights) > 1 else arithmetic.one
        gammas = arithmetic.rising(shape + 1, len(weights) - 1) * arithmetic.apply(sympy.gamma, self._shape + 1)
        self._steps = list(np.add.accumulate(weights) / gammas)
        self._heights = list(weights * array(self._shape + m for m in range(len(weights))) / gammas)

    def _poisson_sum(self, coefficients: list[Value], scaled: Value) -> Value:
        arithmetic = self.arithmetic
        front = arithmetic.apply(sympy.Pow, scaled, self._shape) * arithmetic.exp(-scaled)
        return front * arithmetic.horner(coefficients, scaled)

    def _cdf(self, x: Value) -> Value:
        scaled = self._rate * x
        rest = _gamma_cdf(self.arithmetic, self._shape + len(self._steps), scaled)
        return self._poisson_sum(self._steps, scaled) + rest + self._error

    def _density(self, x: Value) -> Value:
        """The error term holds because x times a gamma density is at most its shape."""
        return (self._poisson_sum(self._heights, self._rate * x) + self._error * (self._shape + self._top)) / x


def _gamma_cdf(arithmetic: Arithmetic, shape: Value, x: Value) -> Value:
    """Arb's lower function loses its bits just below a large mean, and the complement loses them in the far tail."""
    if arithmetic.precision is None:
        return arithmetic.apply(sympy.lowergamma, shape, x) / arithmetic.apply(sympy.gamma, shape)
    Cost(1e-5 * float(shape) ** 0.5).require("A gamma distribution of so large a shape", "Ask for moments")
    forms = x.gamma_lower(shape, regularized=True), 1 - x.gamma_upper(shape, regularized=True)
    return min(forms, key=lambda ball: ball.rad())
