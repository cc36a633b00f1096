"""The mass of one of two cells under the inverse Gaussian and 1/2-stable priors, whose projections are explicit."""

from collections.abc import Collection
from typing import Any

import sympy
from flint import acb, arb

from exactfilter.arithmetic.base import Arithmetic, Value
from exactfilter.arithmetic.precision import up_to
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError
from exactfilter.mixture import Mixture
from exactfilter.priors.base_measure import BaseMeasure
from exactfilter.priors.marginals import Marginal
from exactfilter.priors.prior import Prior


def applies(base: BaseMeasure, mixture: Mixture, labels: Collection[Label]) -> bool:
    """Whether the data say nothing of how either cell is divided: it is one atom, or has no observations."""
    seen = {label for label in mixture.labels if mixture.columns([label]).any()}
    others = [label for label in base.atoms if label not in labels]
    inside = all(base.mass(label) is not None for label in labels) and (len(labels) == 1 or not seen & set(labels))
    return inside and (seen <= set(labels) or (len(others) == 1 and base.diffuse == 0))


class TwoCells(Marginal):
    """The prior's density times the mixture's polynomial. `beta` is zero for the stable prior."""

    def __init__(
        self, arithmetic: Arithmetic, prior: Prior, beta: sympy.Expr, mixture: Mixture, labels: Collection[Label]
    ) -> None:
        super().__init__(arithmetic)
        self._beta = arithmetic.number(beta)
        self._mass = arithmetic.number(sympy.Add(*map(prior.base.mass, labels)))
        inside = mixture.columns(labels).sum(axis=1)
        coefficients = mixture.coefficients / prior.expectation(arithmetic, mixture)
        self._terms = list(zip(coefficients, inside.tolist(), (mixture.levels - inside).tolist(), strict=True))

    def _density(self, x: Value) -> Value:
        return self._height(x, 1 - x) / (x * (1 - x))

    def _height(self, x: Value, rest: Value) -> Value:
        """The density of the logit."""
        number, apply, p, q = self.arithmetic.number, self.arithmetic.apply, self._mass, 1 - self._mass
        spread, half = p * p / x + q * q / rest, number(sympy.S.Half)
        height = p * q / (number(sympy.pi) * spread * apply(sympy.Pow, x * rest, half))
        if not self._beta.is_zero():
            argument = self._beta * apply(sympy.Pow, spread, half)
            height *= self.arithmetic.exp(self._beta) * argument * apply(sympy.besselk, number(1), argument)
        return height * sum(coefficient * x**i * rest**j for coefficient, i, j in self._terms)

    def _cdf(self, x: Value) -> Value:
        precision = self.arithmetic.precision
        if precision is None:
            raise ExactFilterError("this distribution function has no closed form; ask for digits")
        end, reach = (x / (1 - x)).log(), 1
        scale = self._height(x, 1 - x).min(arb(1)) * arb(2) ** -precision
        while not self._tail(start := end.mid().min(arb(0)) - reach) < scale and reach < 100 * precision:
            reach += 1 + reach // 4
        integral = acb.integral(self._integrand, start, end.mid(), abs_tol=scale.mid(), eval_limit=200 * precision)
        sliver = self._integrand(acb(end), False).real * (end - end.mid())
        return integral.real + sliver + up_to(self._tail(start))

    def _integrand(self, logit: Any, analytic: bool) -> Any:
        # In this strip both cells' masses have positive real part, so no root or Bessel function meets its cut.
        if not abs(logit.imag) < 1.5:
            return acb("nan")
        return self._height(1 / (1 + (-logit).exp()), 1 / (1 + logit.exp()))

    def _tail(self, logit: Value) -> Value:
        """A bound on the mass below `logit` <= 0, from z K_1(z) <= (1 + z) exp(-z)."""
        p, root = self._mass, (logit / 2).exp()
        least = self._beta * p / root
        polynomial = sum(abs(coefficient) * root ** (2 * i) for coefficient, i, _ in self._terms)
        return 2 * (1 - p) / (arb.pi() * p) * root * polynomial * (1 + least) * (self._beta - least).exp()
