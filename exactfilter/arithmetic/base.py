"""What a formula may ask of an arithmetic. Every formula is written once, and runs in any of them."""

import abc
import collections
import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import cast

import numpy as np
import sympy

from exactfilter.arithmetic.arrays import Array, Integers, Value, Vectors, runs_of
from exactfilter.arithmetic.prices import Prices
from exactfilter.arithmetic.shelf import Shelf, Sized, Store
from exactfilter.resources import Cost
lazy from exactfilter.arithmetic.balls import Balls

_SHORT_TABLE = 2000
_ENTRIES_A_RISING = 50  # what one call of Arb's rising factorial costs, in entries of a table


def remembered[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Cache a function or method for as long as the arithmetic lasts that is its first argument, after any `self`."""

    @functools.wraps(function)
    def cached(*arguments: Hashable) -> T:
        owner = arguments[0] if isinstance(arguments[0], Arithmetic) else cast(Arithmetic, arguments[1])
        known = cast(dict[Hashable, T], owner.caches[function])
        if (found := known.get(arguments)) is None:
            found = known[arguments] = cast(Callable[..., T], function)(*arguments)
        return found

    return cast(Callable[P, T], cached)


def shelved[**P, SizedItem: Sized](function: Callable[P, SizedItem]) -> Callable[P, SizedItem]:
    """The same for a function whose results are large. They go when the arithmetic's store is full."""

    @functools.wraps(function)
    def cached(*arguments: Hashable) -> SizedItem:
        owner = arguments[0] if isinstance(arguments[0], Arithmetic) else cast(Arithmetic, arguments[1])
        shelf = cast(Shelf[Hashable, SizedItem], _shelf(owner, function))
        if (found := shelf.get(arguments)) is None:
            found = cast(Callable[..., SizedItem], function)(*arguments)
            shelf.put(arguments, found, found.nbytes)
        return found

    return cast(Callable[P, SizedItem], cached)


@remembered
def _shelf(arithmetic: Arithmetic, function: object) -> Shelf[Hashable, object]:
    return Shelf(arithmetic.store)


class Arithmetic(abc.ABC):
    """Builds values and arrays, prices the work on them, and keeps the tables that were computed with it."""

    zero: Value
    one: Value
    prices: Prices
    balls: Balls | None  # Arb at the working precision, for error bounds and special functions; None if exact

    def __init__(self) -> None:
        self.caches: dict[object, object] = collections.defaultdict(dict)  # by function; see `remembered`
        self.store = Store()
        self._risings: dict[sympy.Expr | int, Array] = {}

    @abc.abstractmethod
    def number(self, expression: sympy.Expr | int) -> Value:
        """The value of a SymPy expression."""

    @abc.abstractmethod
    def exp(self, exponent: Value) -> Value:
        """The exponential of a rational function of the parameters."""

    @abc.abstractmethod
    def apply(self, function: Callable[..., sympy.Expr], *arguments: Value) -> Value:
        """A SymPy function, such as `sympy.log`, at the given values."""

    def sqrt(self, value: Value) -> Value:
        """The square root."""
        return self.apply(sympy.Pow, value, self.number(sympy.S.Half))

    def as_factor(self, value: Value) -> Value:
        """The same value, to be kept as one factor in closed forms and not multiplied out."""
        return value

    def proves_zero(self, value: Value) -> bool:
        """Whether it can be shown to be exactly zero."""
        return value.is_zero()

    def total(self, values: Iterable[Value]) -> Value:
        """The sum of single values. An array has its own `total`."""
        return sum(values, self.zero)

    def dot(self, left: Iterable[Value], right: Iterable[Value | int]) -> Value:
        """The sum of products of single values, as far as the shorter side goes."""
        return self.total(map(operator.mul, left, right, strict=False))

    def rising_factorial(self, start: Value, length: int) -> Value:
        """(start)_length."""
        if self.balls:
            return self.balls.apply(sympy.RisingFactorial, start, self.balls.number(length))
        return self.products(self.progression(start, length))[-1]

    def polynomial(self, coefficients: Iterable[Value]) -> Callable[[Value], Value]:
        """The polynomial with these coefficients, lowest first, as a function."""
        falling = list(coefficients)[::-1]
        return lambda argument: functools.reduce(lambda value, low: value * argument + low, falling, self.zero)

    @abc.abstractmethod
    def array(self, values: Iterable[Value]) -> Array:
        """An array of single values, or of the entries of another arithmetic's array of the same values."""

    @abc.abstractmethod
    def integers(self, values: Integers) -> Array:
        """An array of whole numbers below 2^53."""

    @abc.abstractmethod
    def concatenate(self, parts: Sequence[Array]) -> Array:
        """One or more arrays, end to end."""

    @abc.abstractmethod
    def vectors(self, rows: Iterable[Array]) -> Vectors:
        """An array of vectors, which may differ in length."""

    @abc.abstractmethod
    def convolve(self, left: Array, right: Array) -> Array:
        """The coefficients of the product of two polynomials."""

    def full(self, length: int, value: Value) -> Array:
        """An array that repeats one value."""
        return self.array([value])[np.zeros(length, np.intp)]

    def times_integers(self, values: Array, columns: Integers) -> Array:
        """Each value times its entry in each of some columns of positive integers."""
        block = np.ones(len(values), np.int64)
        for column in columns:
            if int(block.max()) * int(column.max()) >= 2**53:
                values, block = values * self.integers(block), np.ones_like(block)
            block *= column
        return values * self.integers(block) if len(columns) else values

    def scattered(self, length: int, positions: Integers, values: Array) -> Array:
        """An array with `values` at distinct `positions`, and zeros elsewhere."""
        sources = np.full(length, len(values))
        sources[positions] = np.arange(len(values))
        return self.concatenate([values, self.array([self.zero])])[sources]

    def sums_by(self, groups: Integers, values: Array, count: int) -> Array:
        """For each of `count` groups, the sum of the values that are in it."""
        if count == 1 or not len(values):
            return self.full(count, values.total())
        order, starts = runs_of(groups.astype(np.min_scalar_type(count)))
        return self.scattered(count, groups[order[starts]], values[order].sums(starts))

    def progression(self, first: Value, length: int) -> Array:
        """first, first + 1, ..."""
        return self.integers(np.arange(length)) + first

    def products(self, factors: Array) -> Array:
        """One, and then the running products of `factors`."""
        return self.concatenate([self.array([self.one]), factors.running_products()])

    def powers(self, base: Value, largest: int) -> Array:
        """base^0, ..., base^largest."""
        return self.products(self.full(largest, base))

    def rising(self, start: sympy.Expr | int, length: int) -> Array:
        """The rising factorials (start)_0, ..., (start)_length."""
        known = self._risings.get(start) or self.array([self.one])
        if len(known) <= length:
            missing = length + 1 - len(known) + (len(known) // 2 if self.balls else 0)  # look ahead where it is cheap
            factors = self.progression(self.number(start) + (len(known) - 1), missing)
            known = self._risings[start] = self.concatenate([known, factors.running_products() * known[-1]])
        return known[: length + 1]

    def risings(self, start: sympy.Expr | int, lengths: Integers) -> Array:
        """(start)_n for each n of `lengths`. A deep sample needs a few of them, and no table up to its size."""
        longest = int(lengths.max(initial=0))
        if self.balls and longest > _SHORT_TABLE:
            distinct, places = np.unique(lengths, return_inverse=True)
            if longest > _SHORT_TABLE + _ENTRIES_A_RISING * len(distinct):
                first = self.number(start)
                return self.array(self.rising_factorial(first, length) for length in distinct.tolist())[places]
        return self.rising(start, longest)[lengths]

    def factorials(self, largest: int) -> Array:
        """0!, ..., largest!"""
        return self.rising(1, largest)

    def normalized(self, weights: Array) -> Array:
        """Positive `weights` over their total."""
        return weights / weights.total() if len(weights) > 1 else self.array([self.one])

    def cost(self, operations: float, stored: float, terms: float = 1) -> Cost:
        """The cost of so many operations on single values, of which so many are held at once."""
        return self.prices.of(scalars=operations, stored=stored, terms=terms)

    def expect(self, cost: Cost) -> None:  # noqa: B027 - most arithmetics have nothing to do
        """Announce work on arrays. If another arithmetic would repay the change, the formula starts again in that."""

    def require(self, cost: Cost, job: str, way_out: str) -> None:
        """`expect` work on arrays, and refuse it unless it is within the limits."""
        self.expect(cost)
        cost.require(job, way_out)
