"""The running error analysis, written once: NumPy runs these rules, and `ef.code` prints them in each language.

A rule takes values with bounds on their errors, and gives one. A failure makes the bound infinite or NaN, which no test
passes. Overflow is such a failure; underflow adds `tiny` to the bound. Bounds are rounded too, so whatever depends on
one allows a margin. The arithmetic is taken to be IEEE's, and the library's functions to be within four units in the
last place.
"""

import abc
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import sympy

Number: TypeAlias = Any  # a NumPy array or a piece of code, which share only their operators

MAX_STEPS = 10**7  # of one loop
_LIBRARY = 8  # rounding units
_SMALL = 0.01  # below this, exp(x) - 1 < 1.01 x
_VANISHING = -20_000  # exp of this is below `tiny` in any format


class Bounded(NamedTuple):
    """The truth is within `error` of `value`."""

    value: Number
    error: Number


Rule: TypeAlias = Callable[..., Bounded]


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
    def where(self, condition: Number, then: Number, otherwise: Number) -> Number:
        """One of two values. Both may be computed."""

    @abc.abstractmethod
    def constant(self, number: sympy.Expr) -> Bounded:
        """A number, rounded."""

    @abc.abstractmethod
    def loop(self, steps: Bounded, start: Bounded, step: Callable[[Bounded, Bounded], Bounded]) -> Bounded:
        """Replace `start` by `step(start, j)` for j = 0, 1, ... below the whole number `steps.value`."""

    def apply(self, rule: Rule, *arguments: Bounded) -> Bounded:
        """Run a rule."""
        return rule(self, *arguments)

    def let(self, name: str, number: Number) -> Number:
        """The same number, computed once."""
        return number

    def is_constant(self, node: sympy.Expr) -> bool:
        """Whether the expression's value is known beforehand."""
        return bool(node.is_number)


def rule(function: Rule) -> Rule:
    """Lets the machine decide whether to run the function or to print a call of it."""

    @functools.wraps(function)
    def applied(machine: Machine, *arguments: Bounded) -> Bounded:
        return machine.apply(function, *arguments)

    return applied


def _only_if(m: Machine, condition: Number, error: Number) -> Number:
    return m.where(condition, error, math.inf)


def _is_whole(m: Machine, a: Bounded) -> Number:
    return (a.error == 0) & (m.call("floor", a.value) == a.value)


@rule
def given(m: Machine, a: Bounded) -> Bounded:
    """An argument, which must be finite."""
    return Bounded(a.value, _only_if(m, abs(a.value) < math.inf, a.error))


@rule
def add(m: Machine, a: Bounded, b: Bounded) -> Bounded:
    """a + b, with the rounding error found exactly by Knuth's two-sum."""
    value = m.let("value", a.value + b.value)
    share = m.let("share", value - a.value)
    lost = m.let("lost", (a.value - (value - share)) + (b.value - share))
    return Bounded(value, a.error + b.error + abs(lost))


@rule
def negate(m: Machine, a: Bounded) -> Bounded:
    """-a."""
    return Bounded(-a.value, a.error)


@rule
def multiply(m: Machine, a: Bounded, b: Bounded) -> Bounded:
    """a b. Only a product with an exact zero cannot underflow."""
    value = m.let("value", a.value * b.value)
    size_a, size_b = m.let("size_a", abs(a.value)), m.let("size_b", abs(b.value) + b.error)
    underflow = m.where((size_a + a.error > 0) & (size_b > 0), m.tiny, 0)
    return Bounded(value, size_a * b.error + size_b * a.error + m.unit * abs(value) + underflow)


@rule
def multiply_counts(m: Machine, a: Bounded, b: Bounded) -> Bounded:
    """a b, known to be exact if both are whole sixteenths and the product is short."""
    product = multiply(m, a, b)
    sixteenths = _is_whole(m, Bounded(16 * a.value, a.error)) & _is_whole(m, Bounded(16 * b.value, b.error))
    return Bounded(product.value, m.where(sixteenths & (abs(product.value) < 2**44), 0, product.error))


@rule
def divide(m: Machine, a: Bounded, b: Bounded) -> Bounded:
    """a / b, if b is known not to be zero."""
    value = m.let("value", a.value / b.value)
    least = m.let("least", abs(b.value) - 2 * b.error)
    underflow = m.where(abs(a.value) + a.error > 0, m.tiny, 0)
    error = a.error / least + abs(value) * (b.error / least + m.unit) + underflow
    return Bounded(value, _only_if(m, least > 0, error))


@rule
def exp(m: Machine, a: Bounded) -> Bounded:
    """exp(a)."""
    value = m.let("value", m.call("exp", a.value))
    vanishes = _only_if(m, a.value + 2 * a.error < _VANISHING, 0)
    return Bounded(value, m.where(a.error < _SMALL, value * (1.01 * a.error + _LIBRARY * m.unit), vanishes) + m.tiny)


@rule
def log(m: Machine, a: Bounded) -> Bounded:
    """log(a), if a is known to be positive."""
    least = m.let("least", a.value - 2 * a.error)
    value = m.let("value", m.call("log", m.where(least > 0, a.value, 1)))
    return Bounded(value, _only_if(m, least > 0, a.error / least + _LIBRARY * m.unit * abs(value)))


@rule
def power(m: Machine, a: Bounded, b: Bounded) -> Bounded:
    """a^b, for a positive base or a whole exponent. The library may multiply b times."""
    size = m.let("size", abs(a.value))
    least = m.let("least", size - 2 * a.error)
    is_real = (least > 0) & ((a.value > 0) | _is_whole(m, b))
    base = m.let("base", m.where(is_real, a.value, 1))
    value = m.let("value", m.call("pow", base, b.value))
    moved = (abs(b.value) + b.error) * a.error / m.where(is_real, least, 1)
    drift = m.let("drift", moved + abs(m.call("log", abs(base))) * b.error)
    rounded = abs(value) * (1.01 * drift + (_LIBRARY + abs(b.value)) * m.unit) + m.tiny
    is_one = (b.value == 0) & (b.error == 0) & (least < math.inf)
    is_zero = (size + a.error == 0) & (b.value > 2 * b.error)
    error = m.where(is_one | is_zero, 0, _only_if(m, is_real & (drift < _SMALL), rounded))
    return Bounded(m.where(is_zero, 0, value), error)


@rule
def alternate(m: Machine, a: Bounded) -> Bounded:
    """(-1)^a, for a whole number."""
    return Bounded(1 - 2 * (a.value - 2 * m.call("floor", a.value / 2)), _only_if(m, _is_whole(m, a), 0))


@rule
def gamma(m: Machine, a: Bounded) -> Bounded:
    """Gamma(a), for a > 0. Libraries that use Stirling's series lose a log(a) units."""
    is_positive = (a.value > 4 * a.error) & (a.value < 171)
    x = m.let("x", m.where(is_positive, a.value, 1))
    value = m.let("value", m.call("tgamma", x))
    slope = m.let("slope", abs(m.call("log", x)) + 2 / x + 1)  # above |digamma| nearby
    error = value * (1.01 * slope * a.error + _LIBRARY * m.unit * (2 + x * slope))
    return Bounded(value, _only_if(m, is_positive & (slope * a.error < _SMALL), error))


def _gentle(function: str, steepest: float) -> Rule:
    def gentle(m: Machine, a: Bounded) -> Bounded:
        is_finite = abs(a.value) < math.inf
        value = m.let("value", m.call(function, m.where(is_finite, a.value, 0)))
        return Bounded(value, _only_if(m, is_finite, steepest * a.error + _LIBRARY * m.unit * abs(value) + m.tiny))

    gentle.__name__, gentle.__doc__ = function, f"{function}(a), whose slope is at most {steepest}."
    return rule(gentle)


sin, cos, atan, tanh = (_gentle(function, 1) for function in ("sin", "cos", "atan", "tanh"))
erf, erfc = (_gentle(function, 1.13) for function in ("erf", "erfc"))


@rule
def absolute(m: Machine, a: Bounded) -> Bounded:
    """|a|."""
    return Bounded(abs(a.value), a.error)


@rule
def floor(m: Machine, a: Bounded) -> Bounded:
    """The whole part of a, if that is known."""
    value = m.let("value", m.call("floor", a.value))
    is_known = (a.error == 0) | ((a.value - value > 2 * a.error) & (value + 1 - a.value > 2 * a.error))
    return Bounded(value, _only_if(m, is_known, 0))


@rule
def larger(m: Machine, a: Bounded, b: Bounded) -> Bounded:
    """The larger of a and b."""
    return Bounded(m.where(a.value > b.value, a.value, b.value), a.error + b.error)


@rule
def positive(m: Machine, a: Bounded) -> Bounded:
    """1 if a > 0, and 0 if not."""
    return Bounded(m.where(a.value > 0, 1, 0), _only_if(m, (a.error == 0) | (abs(a.value) > 2 * a.error), 0))


@rule
def choose(m: Machine, a: Bounded, b: Bounded, c: Bounded) -> Bounded:
    """b if a is positive, and otherwise c."""
    return Bounded(m.where(a.value > 0, b.value, c.value), m.where(a.value > 0, b.error, c.error) + a.error)


@rule
def whole(m: Machine, a: Bounded) -> Bounded:
    """a, which must be exactly a whole number."""
    return Bounded(a.value, _only_if(m, _is_whole(m, a), 0))


@rule
def steps(m: Machine, a: Bounded) -> Bounded:
    """|a| as the length of a loop: 0 and a failure, unless it is whole and moderate."""
    is_valid = _is_whole(m, a) & (abs(a.value) <= MAX_STEPS)
    return Bounded(m.where(is_valid, abs(a.value), 0), _only_if(m, is_valid, 0))


@rule
def provided(m: Machine, a: Bounded, b: Bounded) -> Bounded:
    """a, provided that b is known not to be negative."""
    return Bounded(a.value, _only_if(m, b.value >= 2 * b.error, a.error))


def is_accurate(m: Machine, result: Bounded, tolerance: float) -> Number:
    """Whether the relative error is proven to be within the tolerance."""
    return (abs(result.value) < math.inf) & (1.01 * result.error <= tolerance * abs(result.value))
