"""What a formula may ask of an arithmetic. Values use the ordinary operators, and mix with `int`."""

import abc
import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt
import sympy

from exactfilter.resources import Cost

Value: TypeAlias = Any  # an `arb`, or an `ExponentialSum`
Values: TypeAlias = npt.NDArray[Any]  # an object array of them
Vector: TypeAlias = Any  # has +, * by a value, and items, as `arb_poly` does
Integers: TypeAlias = npt.NDArray[Any]
T = TypeVar("T")


def array(values: Iterable[Any]) -> Values:
    """An object array, whatever the items look like to NumPy."""
    return np.fromiter(values, dtype=object)


class Arithmetic(abc.ABC):
    """Builds values, and keeps the tables that were computed with them."""

    zero: Value
    one: Value
    precision: int | None = None  # in bits; None if exact

    def __init__(self) -> None:
        self.cache: dict[Hashable, Any] = {}

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self.cache:
            self.cache[key] = make()
        found: T = self.cache[key]
        return found

    @abc.abstractmethod
    def number(self, expression: sympy.Expr | int) -> Value:
        """The value of a SymPy expression."""

    @abc.abstractmethod
    def exp(self, exponent: Value) -> Value:
        """The exponential of a rational function of the parameters."""

    @abc.abstractmethod
    def apply(self, function: Callable[..., sympy.Expr], *arguments: Value) -> Value:
        """A SymPy function, such as `sympy.log`, at the given values."""

    @abc.abstractmethod
    def whole(self, value: Value) -> Value:
        """The same value, to be kept as one factor in closed forms and not multiplied out."""

    @abc.abstractmethod
    def vector(self, values: Iterable[Value]) -> Vector: ...

    @abc.abstractmethod
    def convolve(self, left: Sequence[Value], right: Sequence[Value]) -> list[Value]:
        """The coefficients of the product of two polynomials."""

    @abc.abstractmethod
    def cost(self, operations: float, stored: float, terms: float = 1) -> Cost:
        """The cost of so many operations and stored values; in an exact arithmetic, each has `terms` terms."""

    def total(self, values: Iterable[Value]) -> Value:
        return sum(values, self.zero)

    def normalized(self, weights: Values) -> Values:
        """Positive `weights` over their total."""
        shares: Values = weights / self.total(weights) if len(weights) > 1 else array([self.one])
        return shares

    def dot(self, left: Iterable[Value], right: Iterable[Value]) -> Value:
        return self.total(map(operator.mul, left, right))

    def horner(self, coefficients: Sequence[Value], argument: Value) -> Value:
        return functools.reduce(lambda value, low: value * argument + low, reversed(coefficients), self.zero)

    def rising(self, start: sympy.Expr | int, length: int) -> Values:
        """The rising factorials (start)_0, ..., (start)_length."""
        known: Values = self.cache.get(("rising", start), array([self.one]))
        if len(known) <= length:
            first = self.number(start)
            more = np.multiply.accumulate(array([known[-1], *(first + j for j in range(len(known) - 1, length))]))
            known = self.cache["rising", start] = np.concatenate([known, more[1:]])
        return known[: length + 1]

    def factorials(self, largest: int) -> Values:
        return self.rising(1, largest)

    def powers(self, base: Value, largest: int) -> Values:
        return self.products([base] * largest)

    def products(self, factors: Iterable[Value]) -> Values:
        """One, and then the running products of `factors`."""
        return np.multiply.accumulate(array([self.one, *factors]))
