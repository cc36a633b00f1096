"""Runs a formula in the arithmetic that the user's input calls for, and hands back SymPy results."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

import sympy
from flint import arb

from exactfilter.arithmetic import choice, parameters
from exactfilter.arithmetic.arrays import Array, Value
from exactfilter.arithmetic.balls import Balls, ball
from exactfilter.arithmetic.base import Arithmetic
from exactfilter.arithmetic.doubles import for_numpy
from exactfilter.arithmetic.exact import Exact
from exactfilter.arithmetic.forms import protected
from exactfilter.arithmetic.numbers import proven_digits
from exactfilter.arithmetic.precision import (
    GUARD_BITS,
    MAX_BITS,
    bits_for,
    checked_digits,
    lock,
    refine,
    rounds_one_way,
    to_floats,
)
from exactfilter.arithmetic.ranges import Ranges
from exactfilter.arithmetic.results import Results
from exactfilter.errors import ExactFilterError, shown
from exactfilter.resources import at_most, no_garbage, timed

type Formula = Callable[[Arithmetic], Value]
type Formulas = Callable[[Arithmetic], Sequence[Value] | Array]

_BITS_FOR_MANY = 12
_SETTLING_SECONDS = 2
_FIRST_EXACT_SECONDS, _LAST_EXACT_SECONDS = 0.05, 5  # for the search for exact zeros


class Calculator:
    """Exact if `digits` is None; otherwise balls, with more precision until the digits are proven.

    `inputs` are the expressions that formulas will use. The arithmetic is kept between calls, and with it
    whatever the formulas have cached. A pickled calculator starts afresh. Closed forms carry the `ranges`.
    """

    def __init__(self, inputs: Iterable[sympy.Expr], digits: int | None, ranges: Ranges = frozenset()) -> None:
        self.inputs, self.ranges = frozenset(inputs), ranges
        self.digits = checked_digits(digits)
        self._rounded: Arithmetic | None = None
        self._precision = 0
        if self.digits is not None:
            self.require_numbers("a result in digits")

    def require_numbers(self, purpose: str) -> None:
        """Refuse `purpose` if an input has symbols."""
        if names := parameters.symbols_of(self.inputs):
            raise ExactFilterError(
                f"{purpose} needs numbers, and there is no value for {shown(', '.join(names))}. "
                "Give numbers, or ask for the exact form."
            )

    def __reduce__(self) -> tuple[object, ...]:
        return Calculator, (self.inputs, self.digits, self.ranges)

    @functools.cached_property
    def _exact(self) -> Exact:
        return Exact(self.inputs)

    @functools.cached_property
    def numerical(self) -> Calculator:
        """This one if it has digits; otherwise its twin in balls, to order or draw from exact weights."""
        return self if self.digits else Calculator(self.inputs, 30)

    @functools.cached_property
    def drawing(self) -> Calculator:
        """For random draws alone, so that a seed gives the same ones whatever else was asked before."""
        self.require_numbers("sampling")
        return Calculator(self.inputs, 15)

    def including(self, *inputs: sympy.Expr, ranges: Ranges = frozenset()) -> Calculator:
        """A calculator that knows more inputs. If it need not know them, it is this one, with its caches."""
        known = all(value.is_Rational or value in self.inputs or (self.digits and value.is_number) for value in inputs)
        if known and ranges <= self.ranges:
            return self
        return Calculator([*self.inputs, *inputs], self.digits, self.ranges | ranges)

    def value(self, formula: Formula) -> sympy.Expr:
        """One result."""

        def formulas(arithmetic: Arithmetic) -> list[Value]:
            return [formula(arithmetic)]

        began = time.monotonic()
        result = self.values(formulas)
        if self.digits and not rounds_one_way(ball(result.values[0]), self.digits):
            # Either neighbour is proven. Still, which one is given should not depend on the route or the arithmetic.
            with contextlib.suppress(ExactFilterError), at_most(_SETTLING_SECONDS):
                if time.monotonic() - began < _SETTLING_SECONDS:
                    bits = max(bits_for(self.digits), result.values.accuracy()) + GUARD_BITS // 2
                    return _floats(self.digits, self.balls(formulas, bits))[0]
        return result[0]

    def expression(self, form: sympy.Expr) -> sympy.Expr:
        """A closed form as it stands, or its digits."""
        return protected(form, self.ranges) if self.digits is None else proven_digits(form, self.digits)

    def values(self, formulas: Formulas) -> Results:
        """Many results, which become SymPy objects when they are read."""
        if self.digits is not None:
            return Results(self.balls(formulas, bits_for(self.digits)), functools.partial(_floats, self.digits))
        with lock:
            return Results(timed(lambda: _evaluated(formulas, self._exact)), self._closed_forms)

    def expect_many(self) -> None:
        """Work with more bits from now on: among many values some lose more, and each retry starts all work again."""
        if self.digits:
            self._precision = max(self._precision, bits_for(self.digits) + GUARD_BITS + _BITS_FOR_MANY)

    def consult[T](self, question: Callable[[Arithmetic], T]) -> T:
        """Something that is no number, such as a size or a cost, from the arithmetic in use."""
        answers = []

        def formulas(arithmetic: Arithmetic) -> list[Value]:
            answers.append(question(arithmetic))
            return []

        self.values(formulas)
        return answers[-1]

    def _closed_forms(self, values: Array) -> Iterator[sympy.Expr]:
        return (for_numpy(protected(self._exact.to_sympy(value), self.ranges)) for value in values)

    def balls(self, formulas: Formulas, bits: int) -> Array:
        """Enclosures of relative accuracy `bits`.

        A ball around an exact zero never gains accuracy, and only the exact arithmetic can tell it from a tiny value.
        So after each failure that gets as much time as the balls have just taken, until it has answered.
        """
        start = bits + GUARD_BITS
        most, failures = min(MAX_BITS, 512 * start), 0
        zeros: list[bool] | None = None

        def attempt(precision: int) -> tuple[Array, int]:
            nonlocal failures, zeros
            began = time.monotonic()
            balls = self._enclosed(formulas, precision)
            if (reached := balls.accuracy()) > 2:
                return balls, reached
            failures += 1
            if zeros is None and failures >= 2:
                least = _LAST_EXACT_SECONDS if precision >= most else _FIRST_EXACT_SECONDS
                zeros = self._exact_zeros(formulas, balls, max(least, time.monotonic() - began))
            if zeros:
                balls = Balls(precision).array(arb(0) if zero else one for one, zero in zip(balls, zeros, strict=True))
            return balls, balls.accuracy()

        with lock:
            known = self._precision
            return timed(lambda: refine(attempt, bits, known if start <= known <= 4 * start else start, most))

    def _enclosed(self, formulas: Formulas, precision: int) -> Array:
        if not (self._rounded and self._rounded.balls and self._rounded.balls.precision == precision):
            self._rounded, self._precision = choice.BallsAtFirst(precision), precision
        try:
            return _evaluated(formulas, self._rounded)
        except choice.WordsRepay:
            self._rounded = choice.in_words(precision)
        return _evaluated(formulas, self._rounded)

    def _exact_zeros(self, formulas: Formulas, balls: Array, seconds: float) -> list[bool] | None:
        """Which of the values are proven to be zero; None if the exact arithmetic cannot say in so many seconds."""
        try:
            with at_most(seconds):
                pairs = zip(balls, formulas(self._exact), strict=True)
                return [ball(rough).contains(0) and self._exact.proves_zero(value) for rough, value in pairs]
        except ExactFilterError:
            return None


def _evaluated(formulas: Formulas, arithmetic: Arithmetic) -> Array:
    values = formulas(arithmetic)
    return values if isinstance(values, Array) else (arithmetic.balls or arithmetic).array(values)


def _floats(digits: int, balls: Array) -> list[sympy.Expr]:
    with no_garbage():
        return list(to_floats(balls.dyadics(bits_for(digits) + 8), digits))
