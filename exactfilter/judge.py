"""Decides whether an identity holds: by proof where terms cancel, and otherwise by balls."""

import contextlib
import enum
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sympy
from flint import arb

from exactfilter.arithmetic import parameters, sums
from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.balls import compiled
from exactfilter.arithmetic.exact import Exact, ExponentialSum
from exactfilter.arithmetic.forms import ExactNumber
from exactfilter.arithmetic.precision import at_precision, bits_for
from exactfilter.arithmetic.ranges import Kind, Ranges, require
from exactfilter.errors import ExactFilterError, PrecisionError, shown
from exactfilter.parametric import Parametric

DIGITS = 30


class Verdict(enum.StrEnum):
    """From the strongest to the weakest."""

    PROVED = "proved"
    CERTIFIED = "certified"
    NO_COUNTEREXAMPLE = "no counterexample"
    REFUTED = "refuted"
    NOT_APPLICABLE = "not applicable"


def weakest(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on several cases together. Without cases, nothing applies."""
    return max(verdicts, key=list(Verdict).index, default=Verdict.NOT_APPLICABLE)


class Equation(NamedTuple):
    """One case of an identity. Its sides are values of one exact arithmetic, or SymPy expressions."""

    case: str
    left: Value | sympy.Expr
    right: Value | sympy.Expr


ZERO_IS_ZERO = Equation("", sympy.S.Zero, sympy.S.Zero)  # stands for the cases that a caller has proved by itself


class Judge:
    """Decides equations: by cancelling terms if it can, and otherwise by balls.

    Balls need numbers. Symbols then get values that the `owners` accept and that lie in the `ranges`, which can refute
    but never certify.
    """

    def __init__(self, owners: Sequence[Parametric] = (), digits: int = DIGITS, ranges: Ranges = frozenset()) -> None:
        self.owners, self.digits, self.ranges = owners, digits, ranges
        self._integrals: dict[tuple[sympy.Expr, int], arb] = {}

    def settle(self, equations: Iterable[Equation]) -> tuple[Verdict, Equation | None]:
        """The weakest verdict, and the first equation that fails."""
        verdicts = set()
        for case, left, right in equations:
            if not (isinstance(left, ExponentialSum) and isinstance(right, ExponentialSum)):
                left, right = lifted(left, right)
            verdict = self._decide(left, right)
            verdicts.add(verdict)
            if verdict is Verdict.REFUTED:
                return verdict, Equation(case, *(ExactNumber(x.arithmetic.to_sympy(x)) for x in (left, right)))
        return weakest(verdicts), None

    def _decide(self, left: ExponentialSum, right: ExponentialSum) -> Verdict:
        exact = left.arithmetic
        difference = left - right
        if exact.proves_zero(difference):
            return Verdict.PROVED
        has_opaque_factors = any(factors for _, factors in difference.terms)
        if not has_opaque_factors and all(variable.is_Symbol for variable in exact.field.variables):
            return Verdict.REFUTED  # such terms are independent, by Lindemann-Weierstrass
        residual, side = exact.to_sympy(difference), exact.to_sympy(left)
        if residual == 0:  # SymPy knows that sqrt(2)**2 is 2
            return Verdict.PROVED
        for unknown in residual.atoms(sympy.Derivative):
            raise ExactFilterError(f"cannot work out {shown(unknown)}; declare the symbols real, or positive")
        sampled = bool(residual.free_symbols or side.free_symbols)
        residual, side = self.sampled(residual, side)
        for precision in (bits_for(self.digits) + 40, 3 * bits_for(self.digits) + 200):
            error, size = self._ball(residual, precision), self._ball(side, precision)
            if not error.contains(0):
                return Verdict.REFUTED
            if abs(error) * 10**self.digits < abs(size):
                return Verdict.NO_COUNTEREXAMPLE if sampled else Verdict.CERTIFIED
        if error.is_finite() and size.contains(0):  # two zeros have no digits to agree in
            return Verdict.NO_COUNTEREXAMPLE
        raise PrecisionError(f"cannot tell whether {shown(residual)} is zero; try other values of the parameters")

    def _ball(self, number: sympy.Expr, precision: int) -> arb:
        """Integrals are slow and recur, so each is enclosed once."""
        names = {node: sympy.Dummy() for node in sympy.preorder_traversal(number) if hasattr(node, "enclosure")}
        for integral in names:
            if (integral, precision) not in self._integrals:
                self._integrals[integral, precision] = at_precision(precision, integral.enclosure)
        values = {name: self._integrals[integral, precision] for integral, name in names.items()}
        return at_precision(precision, lambda: compiled(number.xreplace(names))(values))

    def sampled(self, *expressions: sympy.Expr) -> list[sympy.Expr]:
        """The expressions at one point of the valid range."""
        symbols = parameters.symbols_of(expressions).values()
        values = _generic(symbols, len(self._point)) | self._point
        points = ({x: values[x.name] for x in expression.free_symbols} for expression in expressions)
        return [sums.unrolled(x, point, compiled) for x, point in zip(expressions, points, strict=True)]

    @functools.cached_property
    def _point(self) -> dict[str, sympy.Expr]:
        """Values for the symbols of the owners and the ranges."""
        symbols = {name: symbol for owner in self.owners for name, symbol in owner.symbols.items()}
        symbols |= parameters.symbols_of(bound.quantity for bound in self.ranges)
        for name in parameters.symbols_of(bound.quantity for bound in self.ranges if bound.kind is Kind.COUNT):
            symbols[name] = sympy.Symbol(name, integer=True)
        scales = 1, sympy.Rational(1, len(symbols) + 1), 5, 100, sympy.Rational(1, 100)
        for scale, direction in itertools.product(scales, (1, -1)):
            point = _generic([*symbols.values()][::direction], 0, scale)
            with contextlib.suppress(ExactFilterError):
                require(self.ranges, point)
                for owner in self.owners:
                    owner.subs({name: point[name] for name in owner.symbols})
                return point
        raise ExactFilterError(f"found no valid values of {shown(', '.join(symbols))} to try; give them numbers")


def _generic(symbols: Iterable[sympy.Symbol], skipped: int, scale: sympy.Rational | int = 1) -> dict[str, sympy.Expr]:
    """Values that no simple relation ties together: for each symbol a prime, or a fraction made of one."""
    values = {}
    for index, symbol in enumerate(symbols, 5 + skipped):
        prime = sympy.Integer(sympy.prime(index))
        size = prime if symbol.is_integer else scale * (sympy.S.Half - 1 / prime)
        values[symbol.name] = -size if symbol.is_negative else size
    return values


def lifted(*sides: sympy.Expr) -> list[ExponentialSum]:
    """Expressions as values of one exact arithmetic."""
    return list(map(Exact(sides).number, sides))
