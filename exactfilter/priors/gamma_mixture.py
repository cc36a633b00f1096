"""The law of a mass under a mixture of gamma random measures."""

from collections.abc import Callable

import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.precision import up_to
from exactfilter.priors.marginals import MarginalWithDensity, limit_at_end
from exactfilter.resources import Cost


class GammaMixture(MarginalWithDensity):
    """Weights on the laws Gamma(shape + m, rate) for m = 0, 1, ... A first parameter of zero is an atom at 0.

    Neighbours differ by a Poisson term, so the distribution function is one incomplete gamma function and one
    polynomial. `error` is a ball around zero that bounds the weight missing from components up to `top`.
    """

    bounded = False

    def __init__(
        self, arithmetic: Arithmetic, shape: sympy.Expr, rate: Value, weights: Array, error: Value, top: int
    ) -> None:
        super().__init__(arithmetic)
        self._shape, self._rate, self._error, self._top = arithmetic.number(shape), rate, error, top
        self._exact_shape = shape
        self._typical = (self._shape + len(weights)) / rate
        if shape == 0 and not weights[0].is_zero():
            self.at_zero = weights[0] + error if len(weights) > 1 else arithmetic.one
        gammas = arithmetic.rising(shape + 1, len(weights) - 1) * arithmetic.apply(sympy.gamma, self._shape + 1)
        self._steps = weights.running_sums() / gammas
        self._heights = weights * arithmetic.progression(self._shape, len(weights)) / gammas
        self._cdf_terms, self._density_terms = arithmetic.polynomial(self._steps), arithmetic.polynomial(self._heights)

    def _first_position(self) -> arb:
        return ball(self._typical).log().mid()

    def _poisson_sum(self, polynomial: Callable[[Value], Value], scaled: Value) -> Value:
        arithmetic = self.arithmetic
        front = arithmetic.apply(sympy.Pow, scaled, self._shape) * arithmetic.exp(-scaled)
        return front * polynomial(scaled)

    def _cdf(self, x: Value) -> Value:
        scaled = self._rate * x
        rest = _gamma_cdf(self.arithmetic, self._shape + len(self._steps), scaled)
        return self._poisson_sum(self._cdf_terms, scaled) + rest + self._error

    def _density(self, x: Value) -> Value:
        """The error term holds because x times a gamma density is at most its shape."""
        return (self._poisson_sum(self._density_terms, self._rate * x) + self._error * (self._shape + self._top)) / x

    def _density_at_end(self, end: int) -> Value:
        heights = [height + self._error for height in self._heights[:2]]
        return self._rate * limit_at_end(self.arithmetic, self._exact_shape, heights)


def _gamma_cdf(arithmetic: Arithmetic, shape: Value, x: Value) -> Value:
    if not arithmetic.balls:
        return arithmetic.apply(sympy.lowergamma, shape, x) / arithmetic.apply(sympy.gamma, shape)
    return _enclosed_cdf(ball(shape), ball(x), arithmetic.balls.precision)


def _enclosed_cdf(shape: arb, x: arb, precision: int) -> arb:
    """The complement, or where that cancels, the series. Arb's lower function is slow and wide near a large mean."""
    Cost(1e-5 * float(shape) ** 0.5).require("A gamma distribution of so large a shape", "Ask for moments")
    if x > shape / 2:
        complement = 1 - x.gamma_upper(shape, regularized=True)
        if complement.rel_accuracy_bits() > precision // 2 or not x < shape:
            return complement
    if not x < shape + 1:  # too wide a ball
        return arb(0, 1)
    return (shape * x.log() - x - (shape + 1).lgamma()).exp() * _series(shape, x, precision)


def _series(shape: arb, x: arb, bits: int) -> arb:
    """The sum of x^k / (shape + 1)_k for x < shape + 1. The ratios fall, so a geometric series bounds the rest."""
    total, term, divisor, negligible = arb(0), arb(1), shape + 1, arb(2) ** -bits
    while term > negligible:
        total, term, divisor = total + term, term * x / divisor, divisor + 1
    return total + up_to(term / (1 - x / divisor))
