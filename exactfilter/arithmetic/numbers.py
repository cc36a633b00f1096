"""Exact numbers whose digits, signs and comparisons come from balls, not from SymPy's heuristics."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import sympy
from mpmath.libmp import prec_to_dps

from exactfilter.arithmetic import printing
from exactfilter.arithmetic.balls import compiled
from exactfilter.arithmetic.base import Value
from exactfilter.arithmetic.exact import Exact
from exactfilter.arithmetic.precision import GUARD_BITS, MAX_BITS, accuracy, bits_for, refine, to_float
from exactfilter.errors import ExactFilterError, TooLargeError, shown

_UNPRINTABLE_BITS = 14_000  # about 4,300 digits
_DELICATE_BITS = 32  # with a longer rational, even log(x) or exp(x) may be too near 0 or 1 for SymPy
_SPECIAL_BITS = 1 << 14  # with more precision, one special function can take minutes
_IMPROPER = tuple(map(type, (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo, sympy.I)))
_ELEMENTARY = (sympy.Add, sympy.Mul, sympy.Pow, sympy.exp, sympy.log, sympy.UnevaluatedExpr)


def proven_ball(expression: sympy.Expr, bits: int, most: int = MAX_BITS // 4) -> Value:
    """A ball of relative accuracy `bits` around a numerical expression."""
    program, start = compiled(expression), bits + GUARD_BITS
    most = max(most, 64 * start)
    if not all(node.is_Atom or isinstance(node, _ELEMENTARY) for node in _parts(expression)):
        most = min(most, deepest(start))

    def attempt(precision: int) -> tuple[Value, int]:
        try:
            ball = program({})
        except KeyError as missing:
            raise ExactFilterError(f"a number is needed here; give {shown(missing.args[0])} a value") from None
        if precision == 4 * start and ball.contains(0) and _is_identically_zero(expression):
            ball = type(ball)(0)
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
        value = exact.number(expression)
        # Written out again, powers of roots such as sqrt(2)**2 are reduced.
        return exact.proves_zero(value) or exact.proves_zero(exact.number(exact.to_sympy(value)))
    except (ZeroDivisionError, TooLargeError):
        return False


def proven_digits(expression: sympy.Expr, digits: int) -> sympy.Expr:
    return to_float(proven_ball(expression, bits_for(digits)), digits)


def sign(expression: sympy.Expr) -> int | None:
    """The proven sign of a number; None if it has symbols."""
    if expression.is_Rational:
        return int(expression.p > 0) - int(expression.p < 0)
    if expression.free_symbols:
        return None
    ball = proven_ball(expression, 4, most=1 << 16)
    return int(ball > 0) - int(ball < 0)


def _difference(left: sympy.Expr, right: sympy.Expr) -> sympy.Expr:
    return sympy.Add(left, sympy.Mul(-1, right))


def _quotient(left: sympy.Expr, right: sympy.Expr) -> sympy.Expr:
    return sympy.Mul(left, sympy.Pow(right, -1))


def _closed(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: "ExactNumber", other: Any) -> Any:
        try:
            other = sympy.sympify(other, strict=True)
        except sympy.SympifyError:
            return NotImplemented
        if not isinstance(other, sympy.Expr) or other.is_Matrix:
            return NotImplemented
        ours = self.evalf(max(15, prec_to_dps(other._prec))) if other.is_Float else self.expression
        theirs = other.expression if isinstance(other, ExactNumber) else other
        if other.free_symbols or (other.has(sympy.Float) and not other.is_Float):
            ours = self  # the result cannot be protected as a whole, so this part stays so
        return ExactNumber(operation(theirs, ours) if reflected else operation(ours, theirs))

    return method


class ExactNumber(sympy.UnevaluatedExpr):
    """An exact SymPy number for which `float()` and `N()` are right however much it cancels.

    Arithmetic with other numbers gives another one. `expression` is the plain SymPy form. What needs no
    protection (a rational, a short product, a formula with symbols) is returned unwrapped.

    >>> tiny = ExactNumber(sympy.exp(sympy.Rational(1, 10**200)) - 1)
    >>> float(3 * tiny)
    3e-200
    """

    _op_priority = 10.005  # above SymPy's numbers, below its matrices
    is_number = True
    is_real = True

    def __new__(cls, expression: sympy.Expr) -> Any:
        if isinstance(expression, cls) or not isinstance(expression, sympy.Expr):
            return expression
        if _needs_protection(expression):
            return sympy.Expr.__new__(cls, expression)
        return expression.xreplace({long: cls(long) for long in _unprintable(expression)})

    @property
    def expression(self) -> sympy.Expr:
        return self.args[0]

    __add__, __radd__ = _closed(sympy.Add), _closed(sympy.Add, reflected=True)
    __sub__, __rsub__ = _closed(_difference), _closed(_difference, reflected=True)
    __mul__, __rmul__ = _closed(sympy.Mul), _closed(sympy.Mul, reflected=True)
    __truediv__, __rtruediv__ = _closed(_quotient), _closed(_quotient, reflected=True)
    __pow__, __rpow__ = _closed(sympy.Pow), _closed(sympy.Pow, reflected=True)

    def __neg__(self) -> Any:
        return ExactNumber(-self.expression)

    def __eq__(self, other: object) -> bool:
        return bool(self.expression == (other.expression if isinstance(other, ExactNumber) else other))

    def __hash__(self) -> int:
        return hash(self.expression)

    def doit(self, **hints: Any) -> sympy.Expr:
        return self

    def _eval_evalf(self, bits: int) -> sympy.Expr:
        return proven_digits(self.expression, prec_to_dps(bits) + 2)

    def __format__(self, specification: str) -> str:
        if places := re.search(r"\.(\d+)[eEgG]$", specification):  # SymPy itself knows only "f"
            return format(proven_digits(self.expression, int(places[1]) + 20), specification)
        return str(super().__format__(specification))

    def _eval_is_zero(self) -> bool:
        return sign(self.expression) == 0

    def _eval_is_extended_positive(self) -> bool:
        return sign(self.expression) == 1

    def _eval_is_extended_negative(self) -> bool:
        return sign(self.expression) == -1

    def _eval_simplify(self, **options: Any) -> Any:
        return ExactNumber(sympy.simplify(self.expression, **options))

    def _sympystr(self, printer: Any) -> str:
        written = printing.text(self)
        return written if printer._print_level <= 1 else f"({written})"

    def _latex(self, printer: Any) -> str:
        written = printing.latex(self)
        return written if printer._print_level <= 1 else rf"\left({written}\right)"


def _parts(expression: sympy.Expr, *closed: type) -> Iterator[sympy.Expr]:
    """Every subexpression, without looking inside certified integrals or the `closed` types."""
    waiting = [expression]
    while waiting:
        yield (node := waiting.pop())
        waiting.extend(() if hasattr(node, "enclosure") or isinstance(node, closed) else node.args)


def is_finite_and_real(expression: sympy.Expr) -> bool:
    """False if it mentions an infinity, nan or the imaginary unit."""
    return not any(isinstance(node, _IMPROPER) for node in _parts(expression))


def _needs_protection(expression: sympy.Expr) -> bool:
    needed, longest = False, _UNPRINTABLE_BITS if expression.is_Rational else _DELICATE_BITS
    for node in _parts(expression):
        if node.is_Float or node.is_Symbol or isinstance(node, _IMPROPER):
            return False
        needed = needed or node.is_Add or _length(node) > longest
    return needed and expression.is_number


def _length(node: sympy.Expr) -> int:
    return int(max(abs(node.p), node.q).bit_length()) if node.is_Rational else 0


def _unprintable(formula: sympy.Expr) -> set[sympy.Expr]:
    """The rationals on which plain `str()` would fail, apart from those that are already wrapped."""
    return {node for node in _parts(formula, ExactNumber) if _length(node) > _UNPRINTABLE_BITS}
