"""The running error analysis, written once: NumPy runs these rules, and `ef.code` prints them in each language.

A rule takes values with bounds on their errors, and gives one. A failure makes the bound infinite or NaN, which no test
passes. Overflow is such a failure; underflow adds `tiny` to the bound. Bounds are rounded too, so whatever depends on
one allows a margin. The arithmetic is taken to be IEEE's, and the library's functions to be within four units in the
last place.
"""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np
import sympy
from numpy.typing import NDArray

from exactfilter.formulas.languages import Code

type Number = NDArray[np.floating] | np.floating | Code | float
type Condition = NDArray[np.bool_] | np.bool_ | Code | bool
type Pair = tuple[Number, Number]  # a value, and a bound on its error
type Rule = Callable[..., Pair]  # of a machine, and of one `Bounded` for each argument
type Step = Callable[[Bounded, Bounded], Bounded]

MAX_STEPS = 10**7  # of one loop
_LIBRARY = 8  # rounding units
_SMALL = 0.01  # below this, exp(x) - 1 < 1.01 x
_VANISHING = -20_000  # exp of this is below `tiny` in any format


@dataclasses.dataclass(eq=False, slots=True)
class Bounded:
    """The truth is within `error` of `value`. Its operators apply the rules."""

    machine: Machine
    value: Number
    error: Number

    def __add__(self, other: Bounded) -> Bounded:
        return add(self, other)

    def __mul__(self, other: Bounded) -> Bounded:
        return multiply(self, other)

    def __truediv__(self, other: Bounded) -> Bounded:
        return divide(self, other)

    def __neg__(self) -> Bounded:
        return negate(self)

    def is_accurate(self, tolerance: float) -> Condition:
        """Whether the relative error is proven to be within the tolerance."""
        size = self.machine.abs(self.value)
        return (size < math.inf) & (1.01 * self.error <= tolerance * size)


class Machine(abc.ABC):
    """What the rules need of floating-point numbers, besides their operators."""

    unit: Number  # the relative error of one rounding
    tiny: Number  # the least normal number
    name: str
    hoists: bool  # whether a value from inside a loop is still there after it

    @abc.abstractmethod
    def call(self, function: str, *arguments: Number) -> Number:
        """A function of the library, by its name in C. Refuses one that is missing."""

    @abc.abstractmethod
    def where(self, condition: Condition, then: Number, otherwise: Number) -> Number:
        """One of two values. Both may be computed."""

    @abc.abstractmethod
    def constant(self, number: sympy.Expr) -> Bounded:
        """A number, rounded."""

    @abc.abstractmethod
    def loop(self, steps: Bounded, start: Bounded, step: Step) -> Bounded:
        """Replace `start` by `step(start, j)` for j = 0, 1, ... below the whole number `steps.value`."""

    def apply(self, rule: Rule, *arguments: Bounded) -> Bounded:
        """Run a rule."""
        return Bounded(self, *rule(self, *arguments))

    def abs(self, number: Number) -> Number:
        """The absolute value."""
        return self.call("fabs", number)

    def let(self, name: str, number: Number) -> Number:
        """The same number, computed once."""
        return number

    def is_constant(self, node: sympy.Expr) -> bool:
        """Whether the expression's value is known beforehand."""
        return bool(node.is_number)


def rule(function: Rule) -> Callable[..., Bounded]:
    """Callers leave out the machine. That of the arguments decides whether to run the rule or to print a call of it."""

    @functools.wraps(function)
    def applied(*arguments: Bounded) -> Bounded:
        return arguments[0].machine.apply(function, *arguments)

    return applied


def _only_if(m: Machine, condition: Condition, error: Number) -> Number:
    return m.where(condition, error, math.inf)


def _is_exact(a: Bounded) -> Condition:
    return a.error <= 0


def _is_whole(m: Machine, a: Bounded) -> Condition:
    return _is_exact(a) & (m.call("floor", a.value) >= a.value)


@rule
def given(m: Machine, a: Bounded) -> Pair:
    """An argument, which must be finite."""
    return a.value, _only_if(m, m.abs(a.value) < math.inf, a.error)


@rule
def add(m: Machine, a: Bounded, b: Bounded) -> Pair:
    """a + b, with the rounding error found exactly by Knuth's two-sum."""
    value = m.let("value", a.value + b.value)
    share = m.let("share", value - a.value)
    lost = m.let("lost", (a.value - (value - share)) + (b.value - share))
    return value, a.error + b.error + m.abs(lost)


@rule
def negate(m: Machine, a: Bounded) -> Pair:
    """-a."""
    return -a.value, a.error


@rule
def multiply(m: Machine, a: Bounded, b: Bounded) -> Pair:
    """a b. Only a product with an exact zero cannot underflow."""
    value = m.let("value", a.value * b.value)
    size_a = m.let("size_a", m.abs(a.value))
    size_b = m.let("size_b", m.abs(b.value) + b.error)
    underflow = m.where((size_a + a.error > 0) & (size_b > 0), m.tiny, 0)
    return value, size_a * b.error + size_b * a.error + m.unit * m.abs(value) + underflow


@rule
def multiply_counts(m: Machine, a: Bounded, b: Bounded) -> Pair:
    """a b, known to be exact if both are whole sixteenths and the product is short."""
    product = a * b
    sixteenths = _is_whole(m, Bounded(m, 16 * a.value, a.error)) & _is_whole(m, Bounded(m, 16 * b.value, b.error))
    return product.value, m.where(sixteenths & (m.abs(product.value) < 2**44), 0, product.error)


@rule
def divide(m: Machine, a: Bounded, b: Bounded) -> Pair:
    """a / b, if b is known not to be zero."""
    value = m.let("value", a.value / b.value)
    least = m.let("least", m.abs(b.value) - 2 * b.error)
    underflow = m.where(m.abs(a.value) + a.error > 0, m.tiny, 0)
    error = a.error / least + m.abs(value) * (b.error / least + m.unit) + underflow
    return value, _only_if(m, least > 0, error)


@rule
def exp(m: Machine, a: Bounded) -> Pair:
    """exp(a)."""
    value = m.let("value", m.call("exp", a.value))
    vanishes = _only_if(m, a.value + 2 * a.error < _VANISHING, 0)
    return value, m.where(a.error < _SMALL, value * (1.01 * a.error + _LIBRARY * m.unit), vanishes) + m.tiny


@rule
def log(m: Machine, a: Bounded) -> Pair:
    """log(a), if a is known to be positive."""
    least = m.let("least", a.value - 2 * a.error)
    value = m.let("value", m.call("log", m.where(least > 0, a.value, 1)))
    return value, _only_if(m, least > 0, a.error / least + _LIBRARY * m.unit * m.abs(value))


@rule
def power(m: Machine, a: Bounded, b: Bounded) -> Pair:
    """a^b, for a positive base or a whole exponent. The library may multiply b times."""
    size = m.let("size", m.abs(a.value))
    least = m.let("least", size - 2 * a.error)
    is_real = (least > 0) & ((a.value > 0) | _is_whole(m, b))
    base = m.let("base", m.where(is_real, a.value, 1))
    value = m.let("value", m.call("pow", base, b.value))
    moved = (m.abs(b.value) + b.error) * a.error / m.where(is_real, least, 1)
    drift = m.let("drift", moved + m.abs(m.call("log", m.abs(base))) * b.error)
    rounded = m.abs(value) * (1.01 * drift + (_LIBRARY + m.abs(b.value)) * m.unit) + m.tiny
    is_one = (m.abs(b.value) + b.error <= 0) & (least < math.inf)
    is_zero = (size + a.error <= 0) & (b.value > 2 * b.error)
    error = m.where(is_one | is_zero, 0, _only_if(m, is_real & (drift < _SMALL), rounded))
    return m.where(is_zero, 0, value), error


@rule
def alternate(m: Machine, a: Bounded) -> Pair:
    """(-1)^a, for a whole number."""
    return 1 - 2 * (a.value - 2 * m.call("floor", a.value / 2)), _only_if(m, _is_whole(m, a), 0)


@rule
def gamma(m: Machine, a: Bounded) -> Pair:
    """Gamma(a), for a > 0. Libraries that use Stirling's series lose a log(a) units."""
    is_positive = (a.value > 4 * a.error) & (a.value < 171)
    x = m.let("x", m.where(is_positive, a.value, 1))
    value = m.let("value", m.call("tgamma", x))
    slope = m.let("slope", m.abs(m.call("log", x)) + 2 / x + 1)  # above |digamma| nearby
    error = value * (1.01 * slope * a.error + _LIBRARY * m.unit * (2 + x * slope))
    return value, _only_if(m, is_positive & (slope * a.error < _SMALL), error)


def _gentle(function: str, steepest: float) -> Callable[..., Bounded]:
    def gentle(m: Machine, a: Bounded) -> Pair:
        is_finite = m.abs(a.value) < math.inf
        value = m.let("value", m.call(function, m.where(is_finite, a.value, 0)))
        return value, _only_if(m, is_finite, steepest * a.error + _LIBRARY * m.unit * m.abs(value) + m.tiny)

    gentle.__name__ = function
    gentle.__doc__ = f"{function}(a), whose slope is at most {steepest}."
    return rule(gentle)


sin, cos, atan, tanh = (_gentle(function, 1) for function in ("sin", "cos", "atan", "tanh"))
erf, erfc = (_gentle(function, 1.13) for function in ("erf", "erfc"))


@rule
def absolute(m: Machine, a: Bounded) -> Pair:
    """|a|."""
    return m.abs(a.value), a.error


@rule
def floor(m: Machine, a: Bounded) -> Pair:
    """The whole part of a, if that is known."""
    value = m.let("value", m.call("floor", a.value))
    is_known = _is_exact(a) | ((a.value - value > 2 * a.error) & (value + 1 - a.value > 2 * a.error))
    return value, _only_if(m, is_known, 0)


@rule
def larger(m: Machine, a: Bounded, b: Bounded) -> Pair:
    """The larger of a and b."""
    return m.where(a.value > b.value, a.value, b.value), a.error + b.error


@rule
def positive(m: Machine, a: Bounded) -> Pair:
    """1 if a > 0, and 0 if not."""
    return m.where(a.value > 0, 1, 0), _only_if(m, _is_exact(a) | (m.abs(a.value) > 2 * a.error), 0)


@rule
def choose(m: Machine, a: Bounded, b: Bounded, c: Bounded) -> Pair:
    """b if a is positive, and otherwise c."""
    return m.where(a.value > 0, b.value, c.value), m.where(a.value > 0, b.error, c.error) + a.error


@rule
def whole(m: Machine, a: Bounded) -> Pair:
    """a, which must be exactly a whole number."""
    return a.value, _only_if(m, _is_whole(m, a), 0)


@rule
def steps(m: Machine, a: Bounded) -> Pair:
    """|a| as the length of a loop: 0 and a failure, unless it is whole and moderate."""
    is_valid = _is_whole(m, a) & (m.abs(a.value) <= MAX_STEPS)
    return m.where(is_valid, m.abs(a.value), 0), _only_if(m, is_valid, 0)


@rule
def provided(m: Machine, a: Bounded, b: Bounded) -> Pair:
    """a, provided that b is known not to be negative."""
    return a.value, _only_if(m, b.value >= 2 * b.error, a.error)
