"""The normalized generalized gamma measure and its special cases."""

import functools
from collections.abc import Collection, Iterator

import sympy

from exactfilter.arithmetic import counts, parameters
from exactfilter.arithmetic.arrays import Array
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError
from exactfilter.mixture import Mixture
from exactfilter.priors import gamma_weights, two_cells
from exactfilter.priors.base_measure import BaseLike, BaseMeasure
from exactfilter.priors.gibbs import GibbsPrior, PitmanYor, Tilt
from exactfilter.priors.marginals import Marginal
from exactfilter.priors.normalized import NormalizedMeasure
from exactfilter.resources import Cost


class _TiltedStable(GibbsPrior, NormalizedMeasure):
    """The exponent scale * ((u + tau)^sigma - tau^sigma)."""

    _scale: sympy.Expr
    tau: sympy.Expr

    @functools.cached_property
    def beta(self) -> sympy.Expr:
        """theta tau^sigma: besides sigma, all that the normalized measure depends on."""
        return self._scale * self.tau**self.sigma if self.tau != 0 else self.tau

    def exponent(self, u: sympy.Expr) -> sympy.Expr:
        """The Laplace exponent at `u`."""
        return self._scale * (u + self.tau) ** self.sigma - self.beta

    def _density(self, s: sympy.Expr) -> sympy.Expr:
        constant = self._scale * self.sigma / sympy.gamma(1 - self.sigma)
        return constant * s ** (-1 - self.sigma) * sympy.exp(-self.tau * s)

    def _cumulant(self, order: int, u: sympy.Expr) -> sympy.Expr:
        return self._scale * self.sigma * sympy.rf(1 - self.sigma, order - 1) * (u + self.tau) ** (self.sigma - order)

    def _projection(self, cells: list[tuple[sympy.Expr, sympy.Expr]]) -> sympy.Expr:
        if self.sigma != sympy.S.Half:
            return super()._projection(cells)
        half, beta = sympy.Rational(len(cells), 2), self.beta
        spread = sympy.Add(*(mass**2 / x for mass, x in cells))
        product = sympy.Mul(*(mass / sympy.sqrt(x) ** 3 for mass, x in cells))
        if beta == 0:
            return sympy.gamma(half) * (sympy.pi * spread) ** -half * product
        bessel = sympy.besselk(half, beta * sympy.sqrt(spread))
        return 2 * sympy.exp(beta) * (beta / (2 * sympy.pi)) ** half * spread ** (-half / 2) * bessel * product

    def marginal(self, arithmetic: Arithmetic, mixture: Mixture, labels: Collection[Label]) -> Marginal:
        """At sigma = 1/2 it is explicit for one of two cells."""
        if self.sigma == sympy.S.Half and two_cells.applies(self.base, mixture, labels):
            return two_cells.TwoCells(arithmetic, self, self.beta, mixture, labels)
        return super().marginal(arithmetic, mixture, labels)


class Stable(_TiltedStable, PitmanYor):
    """The normalized stable measure, psi(u) = u^sigma with 0 < sigma < 1. It is Pitman-Yor with theta = 0.

    >>> Stable("sigma").tie_probability()
    1 - sigma
    """

    def __init__(self, sigma: Parameter, base: BaseLike = None) -> None:
        self.sigma, self.base = parameters.proportion(sigma, "sigma", strict=True), BaseMeasure(base)
        self._scale, self.tau, self.theta = sympy.S.One, sympy.S.Zero, sympy.S.Zero


class GeneralizedGamma(_TiltedStable):
    """psi(u) = theta ((u + tau)^sigma - tau^sigma), with theta > 0, 0 < sigma < 1 and tau > 0.

    >>> GeneralizedGamma("theta", "sigma").tie_probability()
    (1 - sigma)*exp(theta)*expint((sigma + 1)/sigma, theta)/sigma
    """

    elementary = False

    def __init__(self, theta: Parameter, sigma: Parameter, tau: Parameter = 1, base: BaseLike = None) -> None:
        self.theta = self._scale = parameters.positive(theta, "theta")
        self.sigma, self.base = parameters.proportion(sigma, "sigma", strict=True), BaseMeasure(base)
        self.tau = parameters.nonnegative(tau, "tau")
        if self.tau == 0:
            raise ExactFilterError("tau must be positive; at tau = 0 the prior is Stable(sigma)")

    def inputs(self) -> Iterator[sympy.Expr]:
        """The arguments, and beta."""
        yield from super().inputs()
        yield self.beta

    @property
    def tilt(self) -> Tilt:
        """Exponentially."""
        return Tilt(self, sympy.S.Zero, self.beta)

    def weight_formula(self, size: sympy.Expr, groups: int) -> sympy.Expr:
        """An alternating sum of exponential integrals."""
        sigma, beta = self.sigma, self.beta
        i = counts.index_beside(size, sigma, beta, letters="ijl")
        term = (-1) ** i * sympy.binomial(size - 1, i) * sympy.expint(1 - groups + i / sigma, beta)
        scale = sigma ** (groups - 1) * beta**groups * sympy.exp(beta) / sympy.factorial(size - 1)
        return scale * sympy.Sum(term, (i, 0, size - 1))

    def gibbs_weights(self, arithmetic: Arithmetic, size: int, groups: range) -> Array:
        """In closed form, or by a certified quadrature."""
        return arithmetic.array(_weights(arithmetic.balls or arithmetic, self.sigma, self.beta).row(size, groups))

    def cost(self, arithmetic: Arithmetic, size: int) -> Cost:
        """The closed form has an exponential integral for each observation."""
        closed_form = Cost() if arithmetic.balls else arithmetic.cost(100 * size**2, size, 1 + size / 20)
        return super().cost(arithmetic, size) + closed_form


class InverseGaussian(GeneralizedGamma):
    """The generalized gamma with sigma = 1/2."""

    def __init__(self, theta: Parameter, tau: Parameter = 1, base: BaseLike = None) -> None:
        super().__init__(theta, sympy.S.Half, tau, base)


@remembered
def _weights(arithmetic: Arithmetic, sigma: sympy.Expr, beta: sympy.Expr) -> gamma_weights.Weights:
    return gamma_weights.Weights(arithmetic, sigma, beta)
