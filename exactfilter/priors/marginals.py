"""The law of one cell's mass: density, distribution function and certified quantiles."""

import abc
import functools
from collections.abc import Callable, Sequence

import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Array, Integers, Value
from exactfilter.arithmetic.balls import ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.numbers import sign
from exactfilter.errors import ExactFilterError, NotExplicitError
from exactfilter.mixture import Mixture
from exactfilter.resources import check_deadline, track

_MAX_ITERATIONS = 400
_LARGEST_SHAPES = 10**16  # if both are larger, Arb's incomplete beta function gives up at any precision


class Marginal(abc.ABC):
    """The law of a mass, on [0, 1] or on [0, infinity), with the atoms that it has at 0 and 1."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self.arithmetic = arithmetic
        self.at_zero: Value = arithmetic.zero
        self.at_one: Value = arithmetic.zero

    @abc.abstractmethod
    def cdf(self, x: sympy.Expr) -> Value:
        """The probability of a mass of at most x."""

    @abc.abstractmethod
    def density(self, x: sympy.Expr) -> Value:
        """The density at x of the part without atoms, or its limit at an end."""

    @abc.abstractmethod
    def quantile(self, p: sympy.Expr) -> Value:
        """The least mass at which the distribution function is p or more."""

    def moment(self, power: int) -> Value:
        """The expected power of the mass, if this form of the law gives it."""
        raise NotExplicitError("this form of the law does not give its moments")


class MarginalWithDensity(Marginal):
    """A law whose only atoms are at the ends. It lies on [0, 1] if `bounded`."""

    bounded = True

    @abc.abstractmethod
    def _cdf(self, x: Value) -> Value:
        """At an interior point."""

    @abc.abstractmethod
    def _density(self, x: Value) -> Value:
        """At an interior point."""

    @abc.abstractmethod
    def _density_at_end(self, end: int) -> Value:
        """The limit at 0 or 1."""

    def cdf(self, x: sympy.Expr) -> Value:
        if self.bounded and sign(1 - x) in (0, -1):
            return self.arithmetic.one
        return self.at_zero if x == 0 else self._cdf(self.arithmetic.number(x))

    def density(self, x: sympy.Expr) -> Value:
        if sign(x) == 0:
            return self._density_at_end(0)
        if self.bounded and sign(1 - x) == 0:
            return self._density_at_end(1)
        if self.bounded and sign(1 - x) == -1:
            return self.arithmetic.zero
        return self._density(self.arithmetic.number(x))

    def quantile(self, p: sympy.Expr) -> Value:
        """A ball at whose ends the distribution function is proven to lie below and above p."""
        if not self.arithmetic.balls:
            raise ExactFilterError("a quantile has no closed form")
        precision, level = self.arithmetic.balls.precision, self.arithmetic.balls.number(p)
        at_zero, at_one = ball(self.at_zero), ball(self.at_one)
        if at_one == 1:
            return arb(1)
        if p == 0 or level <= at_zero:
            return arb(0)
        if p == 1 and not self.bounded:
            raise ExactFilterError("this mass has no upper bound; ask for a probability below 1")
        if p == 1 or level > 1 - at_one:
            return arb(1)
        if level > at_zero and level < 1 - at_one:
            almost_one = 1 - arb(2) ** (18 - precision)
            if self.bounded and ball(self._cdf(almost_one)) < level:
                return almost_one.union(arb(1))
            position = self._solve(level, precision)
            for bits in range(precision - 16, -12, -6):
                low, high = (self._point(position + side * arb(2) ** -bits) for side in (-1, 1))
                if ball(self._cdf(low)) < level < ball(self._cdf(high)):
                    return low.union(high)
        return arb(0, 1)

    def _point(self, position: arb) -> arb:
        """Positions are logits or logarithms, since a quantile may be 1e-500."""
        return 1 / (1 + (-position).exp()) if self.bounded else position.exp()

    def _first_position(self) -> arb:
        """Where the search for a quantile starts."""
        return arb(0)

    def _solve(self, level: arb, precision: int) -> arb:
        """Newton's method on the logit of the distribution function, kept inside a bracket. Nothing is proven here."""
        position, low, high, longest_step = self._first_position(), None, None, arb(2)
        tolerance = arb(2) ** (18 - precision) / 64
        for _ in range(_MAX_ITERATIONS):
            check_deadline()
            x = self._point(position)
            below = ball(self._cdf(x))
            if below.overlaps(level):
                break
            low, high = (position, high) if below < level else (low, position)
            slope = ball(self._density(x)) * x * (1 - x if self.bounded else 1) / (below * (1 - below))
            step = ((level / (1 - level) * (1 - below) / below).log() / slope).mid()
            if abs(step) < tolerance:
                return (position + step).mid()
            if not abs(step) < longest_step:
                step, longest_step = longest_step if below < level else -longest_step, 4 * longest_step
            position = (position + step).mid()
            if low is not None and high is not None and not low < position < high:
                position = ((low + high) / 2).mid()
        return position


def limit_at_end(arithmetic: Arithmetic, shape: sympy.Expr, heights: Sequence[Value] | Array) -> Value:
    """The limit at y = 0 of the sum of heights[i] y^(shape + i - 1). The first height is zero only if `shape` is."""
    if shape == 0:
        return heights[1] if len(heights) > 1 else arithmetic.zero
    excess = (shape - 1).xreplace({symbol: sympy.Dummy(positive=True) for symbol in shape.free_symbols})
    side = (excess.is_positive or None) if excess.free_symbols else sign(excess)
    if side is None:
        raise ExactFilterError("whether the density is finite at this end depends on the symbols; give them values")
    if side == -1:
        raise ExactFilterError("the density is infinite at this end; use an interior point, or cdf")
    return heights[0] if side == 0 else arithmetic.zero


class BetaFamily:
    """Weights on the laws Beta(alpha + i, beta + level - i). A first parameter of zero is an atom at 0.

    Each is a mixture of two on the next level, so all are raised to the highest. Neighbours there differ by an
    elementary term, and the distribution function needs one incomplete beta function and one polynomial.
    """

    def __init__(
        self,
        arithmetic: Arithmetic,
        alpha: sympy.Expr,
        beta: sympy.Expr,
        inside: Integers,
        levels: Integers,
        weights: Array,
    ) -> None:
        # Counts that all components share go into the parameters, so one deep sample is one Beta law.
        common, common_outside = int(inside.min()), int((levels - inside).min())
        inside, levels = inside - common, levels - common - common_outside
        alpha, beta = alpha + common, beta + common_outside
        self.arithmetic, self.shapes, self.top = arithmetic, (alpha, beta), int(levels.max())
        self.alpha, self.beta = arithmetic.number(alpha), arithmetic.number(beta)
        self.surely_zero = alpha == 0 and not inside.any()
        self.surely_one = beta == 0 and bool((inside == levels).all())
        entries = 3 * (self.top**2 - int(levels.min()) ** 2) + 30 * self.top
        cost = arithmetic.prices.of(entries=entries, stored=12 * self.top, terms=len(weights))
        arithmetic.require(cost, "This law", "Ask for moments")

        self._alphas = arithmetic.progression(self.alpha, self.top + 1)
        self._betas = arithmetic.progression(self.beta, self.top + 1)[::-1]
        self._row = self._raised(Mixture(("level", "inside"), np.stack([levels, inside]), weights).collected())
        self.at_zero = self._row[0] if alpha == 0 else arithmetic.zero
        self.at_one = self._row[-1] if beta == 0 else arithmetic.zero

        left, right = arithmetic.rising(alpha + 1, self.top), arithmetic.rising(beta + 1, self.top)[::-1]
        cumulative = self._row.running_sums()
        self.total = cumulative[-1]
        self._heights = self._row * self._alphas * self._betas / (left * right)
        gamma = functools.partial(arithmetic.apply, sympy.gamma)
        self._scale = gamma(self.alpha + self.beta + self.top) / (gamma(self.alpha + 1) * gamma(self.beta + 1))
        self._sum_of_steps = self._power_sum(cumulative[:-1] / (left[:-1] * right[1:]))
        self._sum_of_heights = self._power_sum(self._heights)

    def _raised(self, mixture: Mixture) -> Array:
        """The weights on the top level, by the count inside. The rows are distinct, and in order of level."""
        levels, inside = mixture.columns
        first, starts = int(levels[0]), levels.searchsorted(np.arange(self.top + 2))
        row = self.arithmetic.full(first + 1, self.arithmetic.zero)
        for level in range(first, self.top + 1):
            if level > first:
                check_deadline()
                row = row / (self.alpha + self.beta + (level - 1))
                fell_outside, fell_inside = row * self._betas[-level:], row * self._alphas[:level]
                both = fell_outside[1:] + fell_inside[:-1]
                row = self.arithmetic.concatenate([fell_outside[:1], both, fell_inside[-1:]])
            here = slice(starts[level], starts[level + 1])
            if here.stop > here.start:
                row = row.plus_at(inside[here], mixture.values[here])
        return row

    def _power_sum(self, coefficients: Array) -> Callable[[Value], Value]:
        """The scale times the sum of coefficient_i x^(alpha + i) (1 - x)^(beta + degree - i), as a function of x."""
        polynomial, degree = self.arithmetic.polynomial(coefficients), len(coefficients) - 1
        power = functools.partial(self.arithmetic.apply, sympy.Pow)

        def at(x: Value) -> Value:
            rest = self.arithmetic.as_factor(1 - x)
            return self._scale * power(x, self.alpha) * power(rest, self.beta) * (polynomial(x / rest) * rest**degree)

        return at

    def cdf(self, x: Value) -> Value:
        """The family's part of the distribution function, at an interior point."""
        below = self._sum_of_steps(x)
        if self.beta.is_zero():
            return below
        if (self.alpha + self.top).is_zero():
            return self.total
        first, incomplete = self.alpha + self.top, functools.partial(self.arithmetic.apply, sympy.betainc_regularized)
        if self.arithmetic.balls and ball(first).min(ball(self.beta)) > _LARGEST_SHAPES:
            raise ExactFilterError(
                f"the distribution function of a Beta law with both parameters above {_LARGEST_SHAPES:.0e} cannot be "
                "computed; ask for moments, or lower theta"
            )
        if self.arithmetic.balls and ball(x * (first + self.beta + 2) - first) > 1:  # Arb is slow this near to 1
            return below + self.total * (1 - incomplete(self.beta, first, self.arithmetic.zero, 1 - x))
        return below + self.total * incomplete(first, self.beta, self.arithmetic.zero, x)

    def density(self, x: Value) -> Value:
        """Its part of the density, at an interior point."""
        return self._sum_of_heights(x) / (x * (1 - x))

    def density_at_end(self, end: int) -> Value:
        """The limit of that at 0 or 1."""
        heights = self._heights[::-1] if end else self._heights
        return self._scale * limit_at_end(self.arithmetic, self.shapes[end], heights)

    def moment(self, power: int) -> Value:
        """Its part of a moment."""
        arithmetic = self.arithmetic
        factors = min(power, 100) if arithmetic.balls else power  # Arb takes a long product from the gamma function
        arithmetic.cost(3 * factors * (self.top + 2), self.top).require("This moment", "Use a lower power")
        rising = functools.partial(arithmetic.rising_factorial, length=power)
        raised = arithmetic.array(map(rising, track(list(self._alphas), "Summing the moment")))
        return arithmetic.dot(self._row, raised) / rising(self.alpha + self.beta + self.top)


class BetaMixture(MarginalWithDensity):
    """Several families, whose weights add up to 1."""

    def __init__(self, arithmetic: Arithmetic, families: Sequence[BetaFamily]) -> None:
        super().__init__(arithmetic)
        self.families = families
        surely_zero = all(family.surely_zero for family in families)
        surely_one = all(family.surely_one for family in families)
        self.at_zero = arithmetic.one if surely_zero else arithmetic.total(family.at_zero for family in families)
        self.at_one = arithmetic.one if surely_one else arithmetic.total(family.at_one for family in families)

    def moment(self, power: int) -> Value:
        """The expected power of the mass."""
        return self.arithmetic.total(family.moment(power) for family in self.families)

    def _density_at_end(self, end: int) -> Value:
        return self.arithmetic.total(family.density_at_end(end) for family in self.families)

    def _cdf(self, x: Value) -> Value:
        return self.arithmetic.total(family.cdf(x) for family in self.families)

    def _density(self, x: Value) -> Value:
        return self.arithmetic.total(family.density(x) for family in self.families)
