"""Whatever a user passes as a parameter, time or count, made exact and checked."""

import decimal
import numbers
from collections.abc import Iterable, Mapping

import gmpy2
import numpy as np
import sympy

from exactfilter.arithmetic.numbers import is_finite_and_real, sign
from exactfilter.arithmetic.parsing import MAX_NUMBER_DIGITS, from_decimal, parse
from exactfilter.arithmetic.trees import plain
from exactfilter.errors import ExactFilterError, shown

# A number of any kind, a SymPy expression, or text such as "1/3" or "2*theta"
type Parameter = str | float | numbers.Real | decimal.Decimal | sympy.Expr

MAX_COUNT = 10**9


def parameter(value: Parameter, name: str) -> sympy.Expr:
    """An exact expression. A float means its shortest decimal.

    >>> parameter(0.1, "time"), parameter("1e-3*theta", "time")
    (1/10, theta/1000)
    """
    if isinstance(value, str):
        return parse(value, name)
    if type(value) is int or isinstance(value, sympy.Rational):
        return sympy.Integer(value) if type(value) is int else getattr(value, "expression", value)
    if isinstance(value, sympy.Expr):
        if not is_finite_and_real(value):
            raise ExactFilterError(f"{name} must be finite and real, not {shown(value)}")
        expression = plain(value)
        return expression.xreplace({number: _decimal(number, name) for number in expression.atoms(sympy.Float)})
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return sympy.Rational(int(value.numerator), int(value.denominator))
    if isinstance(value, float | np.floating | decimal.Decimal | gmpy2.mpfr) or hasattr(value, "_mpf_"):
        return _decimal(value, name)
    raise ExactFilterError(f"{name} must be a number, a SymPy expression or text such as '1/3', not {shown(value)}")


def is_infinite(value: object) -> bool:
    """Whether `value` is plus infinity, as a word or as a number."""
    is_word = isinstance(value, str) and value.strip().lower().removeprefix("+") in ("inf", "infinity", "oo", "∞")
    is_number = value is sympy.oo or (isinstance(value, float | np.floating) and value == np.inf)
    return is_word or is_number


def _decimal(value: float | np.floating | decimal.Decimal | gmpy2.mpfr | sympy.Float, name: str) -> sympy.Rational:
    if hasattr(value, "_mpf_"):
        double = float(value)
        if isinstance(value, gmpy2.mpfr) and value.precision == 53:
            value = double
        elif not isinstance(value, gmpy2.mpfr):  # mpmath's own text depends on the caller's precision
            bits = getattr(value, "_prec", max(53, value._mpf_[3]))
            value = double if bits == 53 and double == value else sympy.Float(value, precision=bits)
    number = from_decimal(str(value))
    if number is None:
        raise ExactFilterError(f"{name} must be finite, with at most {MAX_NUMBER_DIGITS:,} digits, not {shown(value)}")
    return number


def positive(value: Parameter, name: str) -> sympy.Expr:
    """A formula, or a number above 0."""
    expression = parameter(value, name)
    if sign(expression) in (0, -1):
        raise ExactFilterError(f"{name} must be positive, not {shown(expression)}")
    return expression


def nonnegative(value: Parameter, name: str) -> sympy.Expr:
    """A formula, or a number from 0 up."""
    expression = parameter(value, name)
    if sign(expression) == -1:
        raise ExactFilterError(f"{name} must not be negative, and is {shown(expression)}")
    return expression


def proportion(value: Parameter, name: str, strict: bool = False) -> sympy.Expr:
    """A number from 0 to 1; if `strict`, neither of those."""
    expression = parameter(value, name)
    if {sign(expression), sign(1 - expression)} & ({0, -1} if strict else {-1}):
        raise ExactFilterError(f"{name} must lie {'strictly ' * strict}between 0 and 1, not {shown(expression)}")
    return expression


def count(value: Parameter, name: str = "a count") -> int:
    """A whole number from 0 to `MAX_COUNT`."""
    whole = value if type(value) is int else parameter(value, name)
    if not isinstance(whole, int | sympy.Integer) or not 0 <= whole <= MAX_COUNT:
        raise ExactFilterError(f"{name} must be a whole number from 0 to {MAX_COUNT:,}, not {shown(value)}")
    return int(whole)


def count_vector(value: Parameter, name: str) -> tuple[int, ...]:
    """Counts from a sequence, from text such as "3,2", or from a single number."""
    if isinstance(value, Mapping | set | frozenset):
        raise ExactFilterError(f"{name} must be a list of counts, such as [3, 2], not {shown(value)}")
    entries = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    return tuple(count(entry, f"a count in {name}") for entry in entries)


def symbols_of(expressions: Iterable[sympy.Expr]) -> dict[str, sympy.Symbol]:
    """The free symbols, by name in alphabetical order."""
    found = {symbol for expression in expressions for symbol in expression.free_symbols}
    return {symbol.name: symbol for symbol in sorted(found, key=sympy.default_sort_key)}


def substituted(expression: sympy.Expr, values: Mapping[str, sympy.Expr]) -> sympy.Expr:
    """`expression` with symbols replaced by name, whatever assumptions they carry."""
    return expression.xreplace({s: values[s.name] for s in expression.free_symbols if s.name in values})
