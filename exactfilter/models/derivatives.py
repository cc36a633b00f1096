"""Proven derivatives of a log-likelihood: from its values, with Cauchy's estimate, or else from its exact form.

docs/derivatives.md has the derivation.
"""

import functools
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import sympy
from flint import arb

from exactfilter.arithmetic import parameters, ranges, trees
from exactfilter.arithmetic.balls import enclose
from exactfilter.arithmetic.forms import protected
from exactfilter.arithmetic.numbers import proven_digits
from exactfilter.arithmetic.precision import MAX_DIGITS, accuracy, around, at_precision, bits_for, log2, to_float, up_to
from exactfilter.arithmetic.sensitivity import Sensitivity
from exactfilter.errors import ExactFilterError, PrecisionError, TooLargeError, shown
from exactfilter.interrupting import within
from exactfilter.resources import at_most, current_limits, track

type Point = Mapping[str, sympy.Expr]
type Entry = tuple[str, ...]  # the one or two names by which to differentiate

_SPARE_BITS = 10  # for a derivative that is smaller than its parameter's scale suggests
_ROUNDS = 5  # each after the first doubles the precision, if a ball still holds zero
_EXACT_SECONDS, _ZERO_SECONDS = 20, 3
_KINKED = sympy.Abs, sympy.sign, sympy.Max, sympy.Min, sympy.Piecewise, sympy.Heaviside, sympy.floor, sympy.ceiling
_LARGEST_FORM = 40_000  # nodes


class Likelihood(NamedTuple):
    """A model and its data, as a function of the parameters' names."""

    names: tuple[str, ...]
    logarithm: Callable[[Point, int | None], sympy.Expr]  # from values for some names, and the digits
    sensitivity: Sensitivity | None  # that of each series, if a bound is proven
    series: int
    description: str


class Differences:
    """Central differences around a point, and the bound that makes them enclosures of the derivatives."""

    def __init__(self, likelihood: Likelihood, point: Point, radii: Point) -> None:
        self._likelihood, self._point, self._radii = likelihood, point, radii
        self._whole_digits = 3  # of the log-likelihood, before the decimal point; learnt from its values
        self.height = sympy.S.NaN  # the log-likelihood at the point, once a second derivative has needed it

    @classmethod
    def around(cls, likelihood: Likelihood, point: Point) -> Differences | None:
        """None if no bound is proven at this point."""
        radii = likelihood.sensitivity.radii(point) if likelihood.sensitivity else None
        return None if radii is None else cls(likelihood, point, radii)

    def halvings_for(self, errors: Mapping[Entry, float]) -> int:
        """How often to halve the radii for a step that gives these errors, which are binary logarithms."""
        sizes = {name: math.log2(radius.p) - math.log2(radius.q) for name, radius in self._radii.items()}
        in_discs = (error + sum(sizes[name] for name in entry) for entry, error in errors.items())
        return max(1, math.ceil((math.log2(8 * self._likelihood.series) - min(in_discs)) / 2))

    def enclosures(self, entries: Sequence[Entry], halvings: int) -> dict[Entry, arb]:
        """The derivatives, from steps of 2^-halvings times the radii."""
        order = max(map(len, entries))
        decimals = math.ceil((2 + order) * halvings * math.log10(2) - math.log10(self._likelihood.series)) + 1
        lines = dict.fromkeys(line for entry in entries for line in (*zip(entry), tuple(dict.fromkeys(entry))))
        centre = [((), 1)] if order == 2 else []
        stencil = [*centre, *itertools.product(lines, (1, -1))]
        step = sympy.Rational(1, 2**halvings)
        values = {
            (line, side): self._value(line, side * step, max(decimals, 1))
            for line, side in track(stencil, "Differentiating")
        }
        if centre:
            self.height = values[(), 1][0]
        bits = 4 * max(digits for _, digits in values.values()) + 2 * halvings + 64
        return at_precision(bits, lambda: self._combined(entries, values, enclose(step)))

    def _value(self, line: Entry, step: sympy.Expr, decimals: int) -> tuple[sympy.Expr, int]:
        """The log-likelihood where the names of `line` have moved by `step` times their radii, and its digits."""
        moved = {**self._point, **{name: self._point[name] + step * self._radii[name] for name in line}}
        digits = decimals + self._whole_digits
        if digits > MAX_DIGITS:
            raise TooLargeError(f"this needs the likelihood to more than {MAX_DIGITS:,} digits; ask for fewer")
        value = self._likelihood.logarithm(moved, digits)
        self._whole_digits = max(self._whole_digits, len(str(int(abs(value)))))
        return value, digits

    def _combined(
        self, entries: Sequence[Entry], values: Mapping[tuple[Entry, int], tuple[sympy.Expr, int]], step: arb
    ) -> dict[Entry, arb]:
        heights = {key: around(value, digits) for key, (value, digits) in values.items()}
        remainder = up_to(truncation(self._likelihood.series, step))

        def along(line: Entry, order: int) -> arb:
            ahead, behind = heights[line, 1], heights[line, -1]
            if order == 1:
                return (ahead - behind) / (2 * step) + remainder
            return (ahead + behind - 2 * heights[(), 1]) / step**2 + 2 * remainder

        def in_discs(entry: Entry) -> arb:
            if len(set(entry)) == 1:
                return along(entry[:1], len(entry))
            return (along(entry, 2) - along(entry[:1], 2) - along(entry[1:], 2)) / 2

        return {entry: in_discs(entry) / math.prod(enclose(self._radii[name]) for name in entry) for entry in entries}


def truncation(series: int, step: arb) -> arb:
    """The error of a central difference of a function whose Taylor coefficients are at most `series` in size."""
    return series * step**2 / (1 - step**2)


def derivatives(
    likelihood: Likelihood, entries: Sequence[Entry], point: Point, digits: int | None
) -> dict[Entry, sympy.Expr]:
    """Each of `entries` at `point`: exact, or with proven digits."""
    if digits is None:
        return {entry: _exact_form(likelihood, entry, point) for entry in entries}
    if differences := Differences.around(likelihood, point):
        return _from_values(likelihood, differences, entries, point, digits)
    likelihood.logarithm(point, 1)  # refuses a point at which these data have no likelihood, as with a negative rate
    try:
        return {entry: _from_form(likelihood, entry, point, digits, _EXACT_SECONDS) for entry in entries}
    except ExactFilterError as error:
        where = "" if likelihood.sensitivity is None else " where a parameter is at its limit or is not analytic"
        raise type(error)(
            f"no bound on derivatives is proven for {likelihood.description}{where}, and its exact form fails: {error}"
        ) from error


def _from_values(
    likelihood: Likelihood, differences: Differences, entries: Sequence[Entry], point: Point, digits: int
) -> dict[Entry, sympy.Expr]:
    """Shorten the step until the digits are proven. Only the exact form can tell a zero from a tiny derivative."""
    bits = bits_for(digits)
    found: dict[Entry, sympy.Expr] = {}
    scales = {name: at_precision(64, functools.partial(_scale, value)) for name, value in point.items()}
    halvings = differences.halvings_for({x: -bits - _SPARE_BITS - sum(map(scales.__getitem__, x)) for x in entries})
    for attempt in range(_ROUNDS):
        balls = differences.enclosures([entry for entry in entries if entry not in found], halvings)
        for entry, ball in balls.items():
            if accuracy([ball]) >= bits:
                found[entry] = to_float(ball, digits)
            elif attempt == 1 and ball.contains(0):
                found |= _if_quick(likelihood, entry, point, digits)
        if len(found) == len(entries):
            return {entry: found[entry] for entry in entries}
        reached = accuracy(ball for entry, ball in balls.items() if entry not in found)
        halvings += (bits - reached) // 2 + 4 if reached > 2 else halvings
    entry = next(entry for entry in entries if entry not in found)
    raise PrecisionError(
        f"no digit of the derivative in {shown(' and '.join(entry))} could be proven. It is below "
        f"{to_float(2 * balls[entry].abs_upper(), 1)} in size, and may be exactly zero."
    )


def _scale(value: sympy.Expr) -> float:
    return 0 if value == 0 else log2(enclose(value))


def _if_quick(likelihood: Likelihood, entry: Entry, point: Point, digits: int) -> dict[Entry, sympy.Expr]:
    try:
        return {entry: _from_form(likelihood, entry, point, digits, _ZERO_SECONDS)}
    except ExactFilterError:
        return {}


def _from_form(likelihood: Likelihood, entry: Entry, point: Point, digits: int, seconds: float) -> sympy.Expr:
    with at_most(seconds):
        return proven_digits(trees.plain(_exact_form(likelihood, entry, point)), digits)


def _exact_form(likelihood: Likelihood, entry: Entry, point: Point) -> sympy.Expr:
    """The derivative at `point`, which must be in the range of the likelihood. Names without a value keep theirs."""
    others = {name: value for name, value in point.items() if name not in entry}
    logarithm = likelihood.logarithm(others, None)
    form = trees.plain(logarithm)
    valid = ranges.require(ranges.known_to(logarithm), point)
    if next(itertools.islice(trees.parts(form), _LARGEST_FORM, None), None) is not None:
        raise TooLargeError("the exact log-likelihood is too long to differentiate; use fewer data")
    symbols = parameters.symbols_of([form])
    if not set(entry) <= set(symbols):
        return sympy.S.Zero
    if form.has(*_KINKED):
        raise ExactFilterError("it has a formula with a kink or a jump; write the parameter without Abs, Max or cases")

    def at_point() -> sympy.Expr:
        derivative = trees.plain(protected(form).diff(*(symbols[name] for name in entry)))
        return protected(_substituted(derivative, point), valid)

    seconds = current_limits().seconds
    if (result := within(seconds, at_point)) is None:
        raise TooLargeError(f"differentiating the exact log-likelihood was stopped after {seconds:g} s; use fewer data")
    return result


def _substituted(form: sympy.Expr, point: Point) -> sympy.Expr:
    result = trees.rewritten(form, lambda node: point.get(node.name) if node.is_Symbol else None)
    if result.has(sympy.nan, sympy.zoo):
        raise PrecisionError("the exact derivative is singular at this point; move the parameters a little")
    return result
