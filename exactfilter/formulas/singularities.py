"""Removes a singularity such as 0/0 from a formula, by proof and never by a nearby value."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping

import sympy
from flint import arb, fmpq

from exactfilter.arithmetic import sums, trees
from exactfilter.arithmetic.balls import compiled, enclose
from exactfilter.arithmetic.exact import Exact
from exactfilter.arithmetic.numbers import is_finite_and_real, sign
from exactfilter.arithmetic.precision import at_precision
from exactfilter.errors import ExactFilterError, shown
from exactfilter.formulas.laurent import Expansion, NoExpansion, TooShort
from exactfilter.resources import check_deadline

type Values = Mapping[sympy.Symbol, sympy.Expr]

_PRECISIONS = (128, 2048, 1 << 14)  # a divisor that cancels looks like zero at first
_LENGTHS = (2, 4, 8, 16, 32)
_FEW_FACTORS, _MANY_FACTORS = 100, 10**4  # to multiply out: that is slow, but lets more terms cancel
_FIRST_TERMS = 3  # of an infinite series, which may be singular


class Undefined(ExactFilterError):
    """The formula has no value at the point, and no limit was proven."""


def ball_at(program: sums.Program, point: Values, precision: int) -> arb:
    """The program's enclosure at exact numbers."""

    def run() -> arb:
        return program({x: fmpq(v.p, v.q) if v.is_Rational else enclose(v) for x, v in point.items()})

    return at_precision(precision, run)


def counts_in(expression: sympy.Expr) -> set[sympy.Symbol]:
    """The symbols that count something or choose a case. No limit is taken in them."""
    found = {symbol for symbol in expression.free_symbols if symbol.is_integer}
    for node in trees.parts(expression):
        if isinstance(node, sympy.Sum | sympy.Product):
            found |= sympy.Tuple(*node.limits).free_symbols
        elif isinstance(node, sympy.rf | sympy.ff | sympy.binomial | sympy.factorial):
            found |= node.args[-1].free_symbols
        elif isinstance(node, sympy.KroneckerDelta | sympy.core.relational.Relational):
            found |= node.free_symbols
    return found & set(expression.free_symbols)


def continued(expression: sympy.Expr, point: Values) -> sympy.Expr:
    """An expression that is finite at the point, and there equals `expression` or its limit."""
    counts = {symbol: point[symbol] for symbol in counts_in(expression)}
    written = sums.unrolled(trees.rewritten(expression, _with_first_terms), counts, compiled)
    try:
        if not is_finite_and_real(written):
            raise NoExpansion
        return written if _is_regular(written, point) else _removed(written, point)
    except NoExpansion:
        where = ", ".join(sorted(f"{symbol} = {shown(value)}" for symbol, value in point.items()))
        there = f" at {shown(where)}, and no limit could be proven there" if point else ""
        raise Undefined(f"{shown(expression)} is not a finite real number{there}") from None


def at_infinity(expression: sympy.Expr, point: Values) -> sympy.Expr:
    """The limit as the one symbol that is infinite at `point` grows, where exponentials in it die out."""
    finite = {symbol: value for symbol, value in point.items() if value is not sympy.oo}
    variable, *others = sorted(point.keys() - finite.keys(), key=str)
    if not others:
        with contextlib.suppress(NoExpansion):
            return _limit_in_time(sums.unrolled(expression, finite, compiled), variable)
    raise Undefined(f"no finite limit of {shown(expression)} could be proven at {shown(variable)} = oo")


def _limit_in_time(node: sympy.Expr, time: sympy.Symbol) -> sympy.Expr:
    """Continuous operations on finite limits, and exponentials that outweigh any polynomial beside them."""
    check_deadline()
    if not node.has(time):
        limit = node
    elif _dies_out(node, time):
        limit = sympy.S.Zero
    elif node.is_Add or node.is_Mul or node.func in (sympy.exp, sympy.log) or (node.is_Pow and node.exp.is_number):
        limit = trees.applied(node.func, *(_limit_in_time(part, time) for part in node.args))
    else:
        raise NoExpansion
    if not (is_finite_and_real(limit) and _is_regular(limit, {})):
        raise NoExpansion
    return limit


def _dies_out(node: sympy.Expr, time: sympy.Symbol) -> bool:
    decays, others = sympy.sift(sympy.Mul.make_args(node), lambda part: part.func is sympy.exp, binary=True)
    exponent = sympy.Add(*(decay.args[0] for decay in decays))
    if not decays or not all(part.is_polynomial(time) for part in (exponent, *others)):
        return False
    slope = exponent.diff(time)
    is_regular = is_finite_and_real(node) and _is_regular(node, {time: sympy.S.One})
    return is_regular and slope.is_number and sign(slope) == -1


def _with_first_terms(node: sympy.Expr) -> sympy.Expr | None:
    if not isinstance(node, sympy.Sum) or node.limits[-1][2] is not sympy.oo:
        return None
    term, index, first, last = sums.outermost(node)
    rest = first + _FIRST_TERMS
    return sympy.Sum(term, (index, first, rest - 1)) + sympy.Sum(term, (index, rest, last))


def _is_regular(node: sympy.Expr, point: Values) -> bool:
    program = compiled(node)
    is_finite = (ball_at(program, point, precision).is_finite() for precision in _PRECISIONS)
    if node.is_Add or node.is_Mul:  # only the parts that need it get more precision
        return next(is_finite) or all(_is_regular(part, point) for part in node.args)
    return any(is_finite)


def _removed(node: sympy.Expr, point: Values) -> sympy.Expr:
    """The singular parts are expanded one by one, and together only if that fails."""
    if node.is_Add or node.is_Mul:
        regular, singular = sympy.sift(node.args, lambda part: _is_regular(part, point), binary=True)
        with contextlib.suppress(NoExpansion):
            return node.func(*regular, *(_removed(part, point) for part in singular))
        if node.is_Add and regular:
            return sympy.Add(*regular, _limit(sympy.Add(*singular), point))
    with contextlib.suppress(NoExpansion):
        return _limit(node, point)
    if not node.is_Function and not node.is_Pow:
        raise NoExpansion
    arguments = (part if _is_regular(part, point) else _removed(part, point) for part in node.args)
    result = trees.applied(node.func, *arguments)
    is_continuous = not isinstance(node, sympy.floor | sympy.ceiling | sympy.rf | sympy.ff | sympy.binomial)
    if not (is_continuous and is_finite_and_real(result) and _is_regular(result, point)):
        raise NoExpansion
    return result


def _limit(node: sympy.Expr, point: Values) -> sympy.Expr:
    def sign_at(expression: sympy.Expr) -> int | None:
        if not is_finite_and_real(expression) or not _is_regular(expression, point):
            return None
        return sign(sums.unrolled(expression, point, compiled))

    is_long = any(part.args[1].is_Integer and part.args[1] > _FEW_FACTORS for part in node.atoms(sympy.rf, sympy.ff))
    attempts = (_FEW_FACTORS, _MANY_FACTORS) if is_long else (_MANY_FACTORS,)
    for factors, (variable, centre) in itertools.product(attempts, _centres(node, point)):
        exact = Exact(node.free_symbols - {variable})
        for length in _LENGTHS:
            try:
                value = Expansion(exact, variable, centre, length, factors, sign_at).limit(node)
            except TooShort:
                continue
            except NoExpansion, ZeroDivisionError:
                break
            if is_finite_and_real(value) and _is_regular(value, point):
                return value
            break
    raise NoExpansion


def _centres(node: sympy.Expr, point: Values) -> Iterator[tuple[sympy.Symbol, sympy.Expr]]:
    """Planes through the point on which the singularity may lie: x = 0 first, and last those such as x = y."""
    symbols = sorted(node.free_symbols, key=lambda x: (point[x] != 0, not point[x].is_Integer, x.name))
    yield from ((symbol, point[symbol]) for symbol in symbols)
    for part in sorted(node.atoms(sympy.Add), key=sympy.count_ops):
        slopes = part.as_coefficients_dict()
        if all(x.is_Symbol or x == 1 for x in slopes) and len(part.free_symbols) > 1 and part.xreplace(point) == 0:
            symbol = min(part.free_symbols, key=str)
            yield symbol, symbol - part / slopes[symbol]
