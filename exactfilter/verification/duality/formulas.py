"""Reads a user's SymPy formulas, and evaluates them where they are finite."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import sympy
from sympy.concrete.expr_with_limits import ExprWithLimits

from exactfilter.arithmetic.parameters import Parameter, parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.verification.duality.hypergeometric import Series
from exactfilter.verification.duality.integrals import NoClosedForm, worked_out
from exactfilter.verification.duality.normal_form import reduced

type Place = Mapping[sympy.Symbol, sympy.Expr]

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


def sums_as_series(formula: sympy.Expr, counts: Sequence[sympy.Symbol]) -> sympy.Expr:
    """`formula` with a series for each hypergeometric sum from 0 to a count, if its terms end there by themselves."""
    return formula.replace(lambda node: isinstance(node, sympy.Sum), lambda total: _as_series(total, counts))


def _as_series(total: sympy.Sum, counts: Sequence[sympy.Symbol]) -> sympy.Expr:
    """The parameters are read off the ratio of successive terms."""
    k, first, last = total.limits[0]
    term = total.function
    starts = {x.args[0]: sympy.Dummy() for x in term.atoms(sympy.rf)}  # rf(-5, k) is no quotient of gammas
    if len(total.limits) > 1 or first != 0 or last not in counts or any(start.has(k) for start in starts):
        return total
    general = term.xreplace({x: sympy.rf(starts[x.args[0]], x.args[1]) for x in term.atoms(sympy.rf)})
    ratio = reduced(general.xreplace({k: k + 1}) / general * (k + 1))
    z = sympy.S.One
    upper: list[sympy.Expr] = []
    lower: list[sympy.Expr] = []
    for factor in sympy.Mul.make_args(sympy.factor(ratio.xreplace({new: old for old, new in starts.items()}))):
        base, power = factor.as_base_exp()
        if not factor.has(k):
            z *= factor
        elif power.is_Integer and base.is_polynomial(k) and not (slope := base.diff(k)).has(k):
            z *= slope**power
            (upper if power > 0 else lower).extend([sympy.expand(base.subs(k, 0) / slope)] * abs(power))
        else:
            return total
    ends_early = any(a.is_Integer and a <= 0 for a in upper) or any(b.has(*counts) for b in lower)
    if ends_early or -last not in upper or any((a - b).is_Integer for a in upper for b in lower):
        return total
    return term.xreplace({k: sympy.S.Zero}) * Series.of(upper, lower, z)


def rounded_numbers(given: object) -> Iterator[sympy.Float]:
    """The floats among a user's arguments that are too long to have been typed, such as 1/3 or gamma(0.5)."""
    if isinstance(given, Mapping | list | tuple):
        for item in given.values() if isinstance(given, Mapping) else given:
            yield from rounded_numbers(item)
    elif isinstance(given, float | sympy.Expr):
        floats = sympy.sympify(given).atoms(sympy.Float)
        yield from (number for number in floats if float(f"{float(number):.12g}") != float(number))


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
