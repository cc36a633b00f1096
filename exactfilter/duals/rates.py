"""A dual's rates as its author gives them, made exact and checked."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import NamedTuple

import sympy

from exactfilter.arithmetic import parameters
from exactfilter.arithmetic.coefficients import variables_of
from exactfilter.arithmetic.numbers import sign
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.duals import forward
from exactfilter.errors import ExactFilterError, shown

MAX_USER_TOTAL = 5_000
_TYPED_DIGITS = 12  # a float with more is the result of a calculation


class NegativeRateError(ExactFilterError):
    """A dual has a negative rate at a total that was asked for."""


class Rates(NamedTuple):
    """The jumps from one total without the zeros, their sum, and the expressions that an arithmetic has to know."""

    jumps: dict[int, sympy.Expr]
    leaving: sympy.Expr
    inputs: frozenset[sympy.Expr]

    @classmethod
    def checked(cls, total: int, given: Mapping[int, Parameter]) -> Rates:
        """From what `jump_rates(total)` returned."""
        if not isinstance(given, Mapping):
            raise ExactFilterError(f"jump_rates must map totals to rates, as in {{total - 1: 2}}, not {shown(given)}")
        jumps = {}
        for end, value in sorted(given.items(), key=lambda item: -_checked_end(total, item[0])):
            if value == 0:
                continue
            rate = exact_rate(value, _name(total, end))
            if (its_sign := sign(rate)) == -1:
                raise negative_rate(total, end, rate)
            if its_sign != 0:
                jumps[int(end)] = rate
        leaving = forward.canonical(sympy.Add(*jumps.values()))
        inputs = frozenset(part for rate in (leaving, *jumps.values()) for part in variables_of(rate))
        return cls(jumps, leaving, inputs)


def _checked_end(total: int, end: int) -> int:
    if not hasattr(end, "__index__") or operator.index(end) not in range(total):
        raise ExactFilterError(f"a dual only falls, and cannot jump from the total {total} to {shown(end)}")
    return operator.index(end)


def _name(total: int, end: int) -> str:
    return f"the rate at n = {total}" if end == total - 1 else f"the rate from n = {total} to {end}"


def exact_rate(value: Parameter, name: str) -> sympy.Expr:
    """A float means its shortest decimal, unless it shows that it was rounded."""
    floats = [value] if isinstance(value, float) else []
    if isinstance(value, sympy.Expr):
        floats += value.atoms(sympy.Float)
    if any(float(f"{float(number):.{_TYPED_DIGITS}g}") != float(number) for number in floats):
        raise ExactFilterError(
            f"{name} is {shown(value)}, which has been rounded. Calculate it exactly, with fractions.Fraction or SymPy."
        )
    return parameters.parameter(value, name)


def negative_rate(total: int, end: int, rate: sympy.Expr) -> NegativeRateError:
    """The refusal of the first negative rate."""
    return NegativeRateError(
        f"{_name(total, end)} must not be negative, and is {shown(rate)}. These rates are no dual from that total on."
    )


def require_total(dual: object, top: int) -> None:
    """Refuse a total that is too large for rates that are found one by one."""
    if top > MAX_USER_TOTAL:
        raise ExactFilterError(f"a {type(dual).__name__} takes totals up to {MAX_USER_TOTAL:,}, not {top:,}")


class Total(int):
    """An int for a user's function. Quotients are exact, and a comparison is 1 or 0, since SymPy multiplies no bool.

    >>> Total(2) / 6, sympy.S.Half * (Total(2) - 1 == 1)
    (Fraction(1, 3), 1/2)
    """

    __hash__ = int.__hash__


def _exactly(operation: Callable[[int, int], int | Fraction], reflected: bool = False) -> Callable[[int, int], object]:
    def method(own: int, other: int) -> object:
        if not isinstance(other, int):
            return NotImplemented
        result = operation(int(other), int(own)) if reflected else operation(int(own), int(other))
        if type(result) is bool:
            return int(result)
        return Total(result) if type(result) is int else result

    return method


def _power(base: int, exponent: int) -> int | Fraction:
    return Fraction(base) ** exponent if exponent < 0 else int(base**exponent)


for _comparison in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Total, f"__{_comparison}__", _exactly(getattr(operator, _comparison)))
for _kind, _operation in [
    *((name, getattr(operator, name)) for name in ("add", "sub", "mul", "floordiv", "mod")),
    ("truediv", Fraction),
    ("pow", _power),
]:
    setattr(Total, f"__{_kind}__", _exactly(_operation))
    setattr(Total, f"__r{_kind}__", _exactly(_operation, reflected=True))
