"""Digits and signs of numerical expressions, from balls and not from SymPy's heuristics."""

import sympy
from flint import arb

from exactfilter.arithmetic.balls import compiled
from exactfilter.arithmetic.exact import Exact
from exactfilter.arithmetic.precision import GUARD_BITS, MAX_BITS, accuracy, bits_for, refine, to_float
from exactfilter.arithmetic.sums import unrolled
from exactfilter.arithmetic.trees import HeldPower, parts
from exactfilter.errors import ExactFilterError, TooLargeError, shown

_SPECIAL_BITS = 1 << 14  # with more precision, one special function can take minutes
_IMPROPER = tuple(map(type, (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I)))
_ELEMENTARY = (sympy.Add, sympy.Mul, sympy.Pow, sympy.exp, sympy.log, HeldPower, sympy.UnevaluatedExpr)


def proven_ball(expression: sympy.Expr, bits: int, most: int = MAX_BITS // 4) -> arb:
    """A ball of relative accuracy `bits` around a numerical expression."""
    program, start = compiled(expression), bits + GUARD_BITS
    most = max(most, 64 * start)
    if not all(node.is_Atom or isinstance(node, _ELEMENTARY) for node in parts(expression)):
        most = min(most, deepest(start))

    def attempt(precision: int) -> tuple[arb, int]:
        try:
            ball = program({})
        except KeyError as missing:
            raise ExactFilterError(f"a number is needed here; give {shown(missing.args[0])} a value") from None
        if precision == 4 * start and ball.contains(0) and _is_identically_zero(expression):
            ball = arb(0)
        if precision >= min(most, 64 * start) and not ball.is_finite():
            raise ExactFilterError(f"{shown(expression)} is not a finite real number")
        return ball, accuracy([ball])

    return refine(attempt, bits, start, most)


def deepest(start: int) -> int:
    """The most precision that is affordable for any expression."""
    return 4 * start + _SPECIAL_BITS


def _is_identically_zero(expression: sympy.Expr) -> bool:
    exact = Exact()
    if isinstance(expression, sympy.log):
        expression = expression.args[0] - 1
    try:
        if expression.has(sympy.Sum, sympy.Product, sympy.Piecewise):
            expression = unrolled(expression, {}, compiled)
        value = exact.number(expression)
        # Written out again, powers of roots such as sqrt(2)**2 are reduced.
        return exact.proves_zero(value) or exact.proves_zero(exact.number(exact.to_sympy(value)))
    except ZeroDivisionError, TooLargeError:
        return False


def proven_digits(expression: sympy.Expr, digits: int) -> sympy.Expr:
    """A numerical expression as a `Float`, or as an integer if it is exactly 0 or 1."""
    return to_float(proven_ball(expression, bits_for(digits)), digits)


def sign(expression: sympy.Expr) -> int | None:
    """The proven sign of a number; None if it has symbols."""
    if expression.is_Rational:
        return int(expression.p > 0) - int(expression.p < 0)
    if expression.free_symbols:
        return None
    ball = proven_ball(expression, 4, most=1 << 16)
    return int(ball > 0) - int(ball < 0)


def magnitude(number: sympy.Expr) -> int:
    """About the binary logarithm of its size; 0 for zero."""
    mantissa, exponent = proven_ball(number, 4).mid().man_exp()
    return int(mantissa.bit_length() + exponent)


def floor(number: sympy.Expr) -> int:
    """The proven greatest integer that is not above it."""
    size = magnitude(number)
    if size > MAX_BITS // 4:
        raise TooLargeError(f"{shown(number)} is too large to write out; ask for its leading digits")
    nearest = int(proven_digits(number, max(size, 0) // 3 + 10) + sympy.S.Half * (sign(number) or 0))
    return nearest - 1 if sign(number - nearest) == -1 else nearest


def is_finite_and_real(expression: sympy.Expr) -> bool:
    """False if it mentions an infinity, nan or the imaginary unit, other than as the end of a series."""
    for node in parts(expression, sympy.Sum):
        if isinstance(node, sympy.Sum):
            ends = [end for _, first, last in node.limits for end in (first, 0 if last is sympy.oo else last)]
            if not is_finite_and_real(sympy.Tuple(node.function, *ends)):
                return False
        elif isinstance(node, _IMPROPER):
            return False
    return True
