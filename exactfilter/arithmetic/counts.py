"""Counts that may be symbols, and the pieces of which formulas for all counts are made."""

import itertools
from collections.abc import Iterable, Mapping

import sympy

from exactfilter.arithmetic import parameters, trees
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError, shown

_WRITTEN_OUT = 3  # longer rising factorials stay whole


def symbolic(value: Parameter, name: str) -> tuple[sympy.Expr, ...] | None:
    """One count or several, as in `parameters.count_vector`, if any of them has a symbol; otherwise None."""
    if isinstance(value, Mapping | set | frozenset | range):
        return None
    entries = value.split(",") if isinstance(value, str) else list(value) if isinstance(value, Iterable) else [value]
    if not any(isinstance(entry, str | sympy.Expr) and _has_symbols(entry, name) for entry in entries):
        return None
    return tuple(_checked(entry, f"a count in {name}") for entry in entries)


def vector(value: Parameter, name: str) -> tuple[sympy.Expr, ...]:
    """One count or several, each a whole number or a formula."""
    return symbolic(value, name) or tuple(map(sympy.Integer, parameters.count_vector(value, name)))


def _has_symbols(entry: str | sympy.Expr, name: str) -> bool:
    return bool(parameters.parameter(entry, f"a count in {name}").free_symbols)


def _checked(entry: Parameter, name: str) -> sympy.Expr:
    count = parameters.nonnegative(entry, name)
    return count if count.free_symbols else sympy.Integer(parameters.count(count, name))


def listed(value: Parameter) -> Parameter:
    """The same, but able to be read twice."""
    return list(value) if isinstance(value, Iterable) and iter(value) is value else value


def require_apart(counts: Iterable[sympy.Expr], inputs: Iterable[sympy.Expr]) -> None:
    """Refuse a count that has the name of a parameter or of the time."""
    if shared := parameters.symbols_of(counts).keys() & parameters.symbols_of(inputs).keys():
        raise ExactFilterError(f"{shown(min(shared))} names both a count and a parameter or time; rename one")


def index_beside(*expressions: sympy.Expr, letters: str = "kjil") -> sympy.Symbol:
    """An index of summation whose name is none of those in `expressions`."""
    taken = parameters.symbols_of(expressions)
    names = itertools.chain(letters, (f"{letters[0]}{number}" for number in itertools.count(1)))
    return sympy.Symbol(next(name for name in names if name not in taken), integer=True)


def rising(start: sympy.Expr, length: sympy.Expr) -> sympy.Expr:
    """(start)_length, which SymPy would multiply out however long it is."""
    is_long = length.is_Integer and length > _WRITTEN_OUT
    return trees.unevaluated(sympy.RisingFactorial, start, length) if is_long else sympy.RisingFactorial(start, length)


def is_surely_positive(expression: sympy.Expr) -> bool:
    """Whether SymPy sees that it is, given that its symbols are."""
    return bool(expression.xreplace({x: sympy.Dummy(positive=True) for x in expression.free_symbols}).is_positive)
