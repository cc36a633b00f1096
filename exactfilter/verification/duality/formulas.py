"""Reads a user's SymPy formulas, and evaluates them where they are finite."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import sympy
from sympy.concrete.expr_with_limits import ExprWithLimits

from exactfilter.arithmetic.parameters import Parameter, parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.verification.duality.hypergeometric import Series
from exactfilter.verification.duality.integrals import NoClosedForm, worked_out

Place: TypeAlias = Mapping[sympy.Symbol, sympy.Expr]

UNDEFINED = (sympy.nan, sympy.zoo, sympy.oo, -sympy.oo)


def read_formula(value: Parameter, name: str) -> sympy.Expr:
    """An exact formula, with `Series` for `hyper`, and variables of its own in each integral and sum."""
    if isinstance(value, str):
        raise ExactFilterError(f"{name} must be a SymPy expression, not text")
    if not isinstance(value, sympy.Expr) or not value.has(sympy.hyper, ExprWithLimits):
        return parameter(value, name)
    formula = value.xreplace({number: parameter(number, name) for number in value.atoms(sympy.Float)})
    formula = formula.replace(sympy.hyper, Series.of)
    return formula.replace(lambda node: isinstance(node, ExprWithLimits), _with_own_variables)


def _with_own_variables(node: ExprWithLimits) -> sympy.Expr:
    """So x may be both the signal and the variable of an integral."""
    body: sympy.Expr = node.function
    limits: list[sympy.Tuple] = []
    for variable, *ends in node.limits:
        if len(ends) != 2:
            raise ExactFilterError(f"{shown(node)} needs both its limits, as in Integral(..., (r, 0, 1))")
        own = {variable: sympy.Dummy(variable.name)}
        body = body.xreplace(own)
        limits = [*(inner.xreplace(own) for inner in limits), sympy.Tuple(own[variable], *ends)]
    return node.func(body, *limits)


def closed(formula: sympy.Expr, anywhere: Place) -> sympy.Expr:
    """`formula` with its integrals worked out, if that holds at all the counts `anywhere`; otherwise as it is."""
    try:
        worked_out(formula.xreplace(anywhere))
        plain = {symbol: sympy.Dummy() for symbol in anywhere}
        return worked_out(formula.xreplace(plain)).xreplace({new: old for old, new in plain.items()})
    except NoClosedForm:
        return formula


def finite(formula: sympy.Expr, place: Place) -> sympy.Expr:
    """`formula` at `place`, with its integrals and sums worked out. A pole is an error."""
    value = worked_out(formula.xreplace(place))
    if value.has(*UNDEFINED):
        raise ExactFilterError(f"{shown(formula)} is undefined at {shown(place)}; cancel its pole")
    return value


def any_count() -> sympy.Dummy:
    """A fresh symbol: one that the user declared positive would leave out the count zero."""
    return sympy.Dummy(integer=True, nonnegative=True)


def as_tuple(value: object) -> tuple[sympy.Expr, ...]:
    """The entries of a sequence, or one value by itself."""
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def are_symbols(items: Sequence[object]) -> bool:
    """Whether the items are distinct SymPy symbols."""
    return all(isinstance(item, sympy.Symbol) for item in items) and len(set(items)) == len(items)
