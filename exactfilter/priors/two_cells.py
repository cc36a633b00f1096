"""The mass of one of two cells under the inverse Gaussian and 1/2-stable priors, whose projections are explicit.

Arb's own integrator takes two to six times as long for the same digits, since it needs the integrand, and its Bessel
function, on complex balls. The tail would still have to be bounded here.
"""

from collections.abc import Collection

import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.balls import Balls, ball
from exactfilter.arithmetic.base import Arithmetic, remembered
from exactfilter.arithmetic.precision import floor_of, up_to
from exactfilter.data.samples import Label
from exactfilter.errors import ExactFilterError, TooLargeError
from exactfilter.mixture import Mixture
from exactfilter.priors.base_measure import BaseMeasure
from exactfilter.priors.marginals import MarginalWithDensity, limit_at_end
from exactfilter.priors.prior import Prior
from exactfilter.resources import check_deadline

_MAX_PANELS = 5000
_BITS_A_NODE = 2


def applies(base: BaseMeasure, mixture: Mixture, labels: Collection[Label]) -> bool:
    """Whether the data say nothing of how either cell is divided: it is one atom, or has no observations."""
    seen = {label for label in mixture.labels if mixture.columns_of([label]).any()}
    others = [label for label in base.atoms if label not in labels]
    inside = all(base.mass(label) is not None for label in labels) and (len(labels) == 1 or not seen & set(labels))
    return inside and (seen <= set(labels) or (len(others) == 1 and base.diffuse == 0))


class TwoCells(MarginalWithDensity):
    """The prior's density times the mixture's polynomial. `beta` is zero for the stable prior."""

    def __init__(
        self, arithmetic: Arithmetic, prior: Prior, beta: sympy.Expr, mixture: Mixture, labels: Collection[Label]
    ) -> None:
        super().__init__(arithmetic)
        self._units: dict[int, tuple[arb, arb]] = {}  # integrals and their tolerances
        self._beta = arithmetic.number(beta)
        self._mass = arithmetic.number(sympy.Add(*map(prior.base.mass, labels)))
        inside = mixture.columns_of(labels).sum(axis=0)
        coefficients = arithmetic.normalized(mixture.values) / prior.probabilities(arithmetic, mixture)
        self._terms = list(zip(coefficients, inside.tolist(), (mixture.levels - inside).tolist(), strict=True))

    def _density(self, x: Value) -> Value:
        return self._height(x, 1 - x) / (x * (1 - x))

    def _density_at_end(self, end: int) -> Value:
        """Tilting makes it vanish. Without, it goes as the power count - 1/2 of the distance."""
        if not self._beta.is_zero():
            return self.arithmetic.zero
        return limit_at_end(self.arithmetic, min(counts[end] for _, *counts in self._terms) + sympy.S.Half, [])

    def _height(self, x: Value, rest: Value) -> Value:
        """The density of the logit."""
        number, apply, p, q = self.arithmetic.number, self.arithmetic.apply, self._mass, 1 - self._mass
        spread, half = p * p / x + q * q / rest, number(sympy.S.Half)
        height = p * q / (number(sympy.pi) * spread * apply(sympy.Pow, x * rest, half))
        if not self._beta.is_zero():
            argument = self._beta * apply(sympy.Pow, spread, half)
            height *= self.arithmetic.exp(self._beta) * argument * apply(sympy.besselk, number(1), argument)
        return height * self.arithmetic.total(coefficient * x**i * rest**j for coefficient, i, j in self._terms)

    @property
    def _balls(self) -> Balls:
        if not self.arithmetic.balls:
            raise ExactFilterError("this distribution function has no closed form; ask for digits")
        return self.arithmetic.balls

    def _cdf(self, x: Value) -> Value:
        """Integrate over the logit one unit at a time, away from zero: each is then needed less accurately."""
        precision = self._balls.precision
        each = 40 + 6 * len(self._terms) if self._beta.is_zero() else 15 * precision
        cost = self.arithmetic.cost(precision**2 * each, precision)
        cost.require("This distribution function", "Ask for fewer digits")
        end, negligible = ball(x / (1 - x)).log(), arb(2) ** (8 - precision)
        if not end.rad() < 0.01:
            return arb(0, 1)
        last_unit = floor_of(end.lower())
        total = self._between(arb(last_unit), end, self._at(end) * negligible) if last_unit < 0 else arb(0)
        for left in range(min(last_unit, 0) - 1, min(last_unit, 0) - _MAX_PANELS, -1):
            total += self._unit(left, total * negligible)
            if (tail := self._tail(arb(left))) < negligible * total:
                break
        else:
            raise TooLargeError("this distribution function needs too many nodes so far out in its tail")
        for left in range(last_unit):
            total += self._unit(left, total * negligible)
        if last_unit >= 0:
            total += self._between(arb(last_unit), end, total * negligible)
        return total + up_to(tail)

    def _unit(self, left: int, tolerance: arb) -> arb:
        """The integral from one integer logit to the next, kept for the other points of a search."""
        if left not in self._units or self._units[left][1] > 64 * tolerance:
            self._units[left] = self._between(arb(left), arb(left + 1), tolerance), tolerance
        return self._units[left][0]

    def _between(self, start: arb, end: arb, tolerance: arb, depth: int = 0) -> arb:
        """Gauss-Legendre. On the ellipse with semi-axes 1.42 and 1 times the radius, rho exceeds 2.41."""
        check_deadline()
        precision = self._balls.precision
        points, centre, radius = precision // _BITS_A_NODE, (start + end) / 2, (end - start) / 2
        bound = self._bound(centre, radius.abs_upper())
        if 2 * radius * bound < tolerance:
            return up_to(2 * radius * bound)
        error = 64 * radius * bound / (15 * 4.8 * arb(2.41) ** (2 * points - 2))
        if depth < 30 and error > tolerance.max(self._at(centre) * radius * arb(2) ** -precision):
            nearer = self._between(centre, end, tolerance, depth + 1)
            return nearer + self._between(start, centre, tolerance.max(nearer * arb(2) ** -precision), depth + 1)
        rule = _gauss_legendre(self._balls, points)
        return radius * sum(weight * self._at(centre + radius * node) for node, weight in rule) + up_to(error)

    def _at(self, logit: arb) -> arb:
        return ball(self._height(1 / (1 + (-logit).exp()), 1 / (1 + logit.exp())))

    def _bound(self, centre: arb, radius: arb) -> arb:
        """A bound on the integrand within 1.42 radii of `centre` along the axis, and one radius across it.

        Off the axis, both masses grow by at most 1 / cos(radius / 2), the real part of the spread falls by at most
        cos(radius), and |z K_1(z)| <= (1 + Re z) exp(-Re z) / cos(radius / 2).
        """
        low, high, growth = centre - 1.42 * radius, centre + 1.42 * radius, 1 / (radius / 2).cos()
        x, rest = 1 / (1 + (-high).exp()), 1 / (1 + low.exp())
        beta, p, q = ball(self._beta), ball(self._mass), 1 - ball(self._mass)
        spread = (p * p / x + q * q / rest) * radius.cos()
        least = beta * spread.sqrt()
        polynomial = sum(abs(ball(c)) * (x * growth) ** i * (rest * growth) ** j for c, i, j in self._terms)
        root = 2 * (low / 2).cosh().max((high / 2).cosh())
        return p * q / (arb.pi() * spread) * root * polynomial * growth * (1 + least) * (beta - least).exp()

    def _tail(self, logit: arb) -> arb:
        """A bound on the mass below `logit` <= 0, from z K_1(z) <= (1 + z) exp(-z)."""
        beta, p, root = ball(self._beta), ball(self._mass), (logit / 2).exp()
        least = beta * p / root
        polynomial = sum(abs(ball(coefficient)) * root ** (2 * i) for coefficient, i, _ in self._terms)
        return 2 * (1 - p) / (arb.pi() * p) * root * polynomial * (1 + least) * (beta - least).exp()


@remembered
def _gauss_legendre(balls: Balls, points: int) -> list[tuple[arb, arb]]:
    """The nodes and weights on [-1, 1]."""
    return [arb.legendre_p_root(points, k, weight=True) for k in range(points)]
