"""The arithmetic whose arrays are balls in machine words. Its single values are Arb's."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import cast

import flint
import numpy as np
import sympy
from flint import arb

from exactfilter.arithmetic.arrays import Array, Doubles, Integers, Value
from exactfilter.arithmetic.balls import Balls
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.precision import at_precision
from exactfilter.arithmetic.words import MAX_PRECISION, prices_for, words_for
from exactfilter.arithmetic.words.arrays import WordArray
from exactfilter.arithmetic.words.conversion import to_ball, to_column
from exactfilter.arithmetic.words.loading import kernels_for
from exactfilter.arithmetic.words.vectors import WordVectors, pitch_for

_COLUMNS_AT_ONCE = 4096  # as Python floats they take several times their own memory


class Words(Arithmetic):
    """Arrays as accurate as those of `balls`, up to `MAX_PRECISION`. Use it at their precision."""

    balls: Balls
    zero: arb
    one: arb

    def __init__(self, balls: Balls) -> None:
        if balls.precision > MAX_PRECISION:
            raise ValueError(f"machine words hold at most {MAX_PRECISION} bits, not {balls.precision}")
        super().__init__()
        self.balls, self.zero, self.one = balls, balls.zero, balls.one
        self.precision, self.prices = balls.precision, prices_for(balls.precision)
        self.count = words_for(balls.precision)
        self.kernels = kernels_for(self.count)

    def __str__(self) -> str:
        return f"machine words, {self.precision} bits"

    def number(self, expression: sympy.Expr | int) -> arb:
        return self.balls.number(expression)

    def exp(self, exponent: Value) -> arb:
        return self.balls.exp(exponent)

    def apply(self, function: Callable[..., sympy.Expr], *arguments: Value) -> arb:
        return self.balls.apply(function, *arguments)

    def polynomial(self, coefficients: Iterable[Value]) -> Callable[[Value], Value]:
        return self.balls.polynomial(coefficients)

    def convolve(self, left: Array, right: Array) -> WordArray:
        return self.array(self.balls.convolve(left, right))

    def array(self, values: Iterable[Value]) -> WordArray:
        if isinstance(values, WordArray) and values.arithmetic.count == self.count:
            return WordArray(self, values.planes)
        columns = map(to_column, cast(Iterable[arb], values), itertools.repeat(self.count))
        doubles = np.fromiter(itertools.chain.from_iterable(columns), float)
        return WordArray(self, doubles.reshape(-1, self.count + 2).T.copy())

    def integers(self, values: Integers) -> WordArray:
        fractions, exponents = np.frexp(values.astype(float))
        if exponents.max(initial=0) > 53:
            return self.array(map(arb, values.tolist()))
        planes = np.zeros((self.count + 2, len(values)))
        planes[0] = 2 * fractions
        planes[-1] = np.where(fractions, exponents - 1, -math.inf)
        return WordArray(self, planes)

    def full(self, length: int, value: Value) -> WordArray:
        return WordArray(self, self.planes_of(value).repeat(length, axis=1))

    def concatenate(self, parts: Sequence[Array]) -> WordArray:
        planes = np.concatenate([self.planes_of(part) for part in parts], axis=1)
        return WordArray(self, np.ascontiguousarray(planes))

    def vectors(self, rows: Iterable[Array]) -> WordVectors:
        parts = [self.planes_of(row) for row in rows]
        width = max((part.shape[1] for part in parts), default=0)
        planes = np.zeros((self.count + 2, len(parts) * pitch_for(width)))
        planes[-1] = -math.inf
        for index, part in enumerate(parts):
            planes[:, index * pitch_for(width) :][:, : part.shape[1]] = part
        return WordVectors(self, planes, len(parts), width)

    def planes_of(self, operand: Array | Value | int) -> Doubles:
        """The planes of an array of any kind of balls, or of one value."""
        if type(operand) is WordArray and operand.arithmetic.count == self.count:
            return operand.planes
        if type(operand) is not arb:
            if type(operand) is not int and isinstance(operand, Array):
                return self.array(operand).planes
            operand = arb(operator.index(cast(int, operand)))
        return np.array(to_column(operand, self.count))[:, None]

    def value_of(self, column: Doubles) -> arb:
        """One column of planes as Arb's ball. It may be read at any precision."""
        if flint.ctx.prec >= self.precision:
            return to_ball(column.tolist())
        return self.values_of(column[:, None])[0]

    def values_of(self, planes: Doubles) -> list[arb]:
        """As `value_of`, for every column."""
        batches = (planes[:, start : start + _COLUMNS_AT_ONCE] for start in range(0, planes.shape[1], _COLUMNS_AT_ONCE))
        columns = itertools.chain.from_iterable(batch.T.tolist() for batch in batches)
        return at_precision(max(self.precision, flint.ctx.prec), lambda: list(map(to_ball, columns)))
