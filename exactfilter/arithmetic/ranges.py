"""The values for which a closed form holds. A result carries them, since its symbols are plain and cannot."""

import enum
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import sympy

from exactfilter.arithmetic import trees
from exactfilter.arithmetic.numbers import floor, is_finite_and_real, sign
from exactfilter.errors import ExactFilterError, shown


class Kind(enum.StrEnum):
    """What is asked of a quantity, in the words of the refusal."""

    NONNEGATIVE = "must not be negative"
    POSITIVE = "must be positive"
    COUNT = "must be a whole number from 0"


class Range(NamedTuple):
    """A condition on a formula in the parameters, such as that 1 - sigma is positive."""

    quantity: sympy.Expr
    kind: Kind

    def require(self, value: sympy.Expr) -> None:
        """Refuse a numerical `value` of the quantity that breaks the condition."""
        signum = sign(value) if is_finite_and_real(value) else -1 if value is -sympy.oo else None
        if signum is None:
            return
        is_fraction = self.kind is Kind.COUNT and sign(value - floor(value)) != 0
        if signum < 0 or is_fraction or (signum == 0 and self.kind is Kind.POSITIVE):
            raise ExactFilterError(
                f"outside the range of this form: {shown(self.quantity)} {self.kind}, and is {shown(value)}"
            )


type Ranges = frozenset[Range]


def each(kind: Kind, *quantities: sympy.Expr) -> Ranges:
    """The same condition on each of the quantities that has symbols.

    >>> each(Kind.COUNT, sympy.Symbol("n"), sympy.Integer(3)) == {Range(sympy.Symbol("n"), Kind.COUNT)}
    True
    """
    return frozenset(Range(quantity, kind) for quantity in quantities if quantity.free_symbols)


def known_to(expression: object) -> Ranges:
    """The ranges of all the results of ours in an expression, and those that its symbols' assumptions state."""
    if not isinstance(expression, sympy.Expr):
        return frozenset()
    found = {bound for node in trees.parts(expression) for bound in getattr(node, "ranges", ())}
    for symbol in expression.free_symbols:
        if symbol.is_nonnegative:  # zero is allowed to a positive symbol too, as a limit
            found.add(Range(symbol, Kind.COUNT if symbol.is_integer else Kind.NONNEGATIVE))
    return frozenset(found)


def narrowed(ranges: Iterable[Range], substitute: Callable[[sympy.Expr], sympy.Expr]) -> Ranges:
    """The conditions that are left after a substitution. One that it breaks is refused."""
    left = set()
    for bound in sorted(ranges, key=lambda bound: (len(bound.quantity.args), bound.kind)):
        value = substitute(bound.quantity)
        if value.free_symbols:
            left.add(Range(value, bound.kind))
        else:
            bound.require(value)
    return frozenset(left)


def require(ranges: Iterable[Range], values: Mapping[str, sympy.Expr]) -> Ranges:
    """Refuse values, given by name, that break a condition. The conditions on other symbols are returned."""
    return narrowed(ranges, lambda form: form.xreplace({x: values.get(x.name, x) for x in form.free_symbols}))
