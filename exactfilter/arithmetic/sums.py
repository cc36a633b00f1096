"""Enclosures of sums, products and expressions with cases.

Limits and conditions are decided in rationals where they can be, since no ball shows that 3 * (1/3) is 1.

An infinite `Sum` needs a bound on its tail. `tails.py` finds one for most terms; any other term is given as a
`WithTail`.
"""

import functools
import operator
from collections.abc import Callable, Mapping

import flint
import sympy
from flint import arb, fmpq

from exactfilter.arithmetic import trees
from exactfilter.arithmetic.precision import floor_of, up_to
from exactfilter.arithmetic.tails import Tail, WithTail
from exactfilter.errors import ExactFilterError, TooLargeError, shown
from exactfilter.resources import check_deadline

type Point = Mapping[sympy.Symbol, arb | fmpq]
type Program = Callable[[Point], arb]
type Compiler = Callable[[sympy.Expr], Program]

MAX_TERMS = 2_000_000
MAX_SERIES_TERMS = 100_000
_PATIENCE = 1000  # terms, after which a series that cannot end in time is refused
_EXACT_POWER = 64
_RELATIONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_RELATIONS |= {">": operator.gt, ">=": operator.ge}


def _rational(node: sympy.Expr, point: Point) -> fmpq | None:
    """The exact value of a rational function at rational values; otherwise None."""
    if node.is_Rational:
        return fmpq(node.p, node.q)
    if node.is_Symbol:
        value = point[node]
        return value if isinstance(value, fmpq) else None
    is_power = node.is_Pow and node.exp.is_Integer and abs(node.exp) <= _EXACT_POWER
    if not (node.is_Add or node.is_Mul or is_power or node.func in (sympy.floor, sympy.ceiling)):
        return None
    parts = [part for argument in node.args if (part := _rational(argument, point)) is not None]
    if len(parts) < len(node.args):
        return None
    if is_power:
        return parts[0] ** int(node.exp) if parts[0] or node.exp > 0 else None
    if node.is_Function:
        return fmpq(parts[0].floor() if node.func is sympy.floor else parts[0].ceil())
    return functools.reduce(operator.add if node.is_Add else operator.mul, parts)


def exactly(node: sympy.Expr, compiled: Compiler) -> Callable[[Point], arb | fmpq]:
    """A program that gives an `fmpq` where it can, and otherwise a ball."""
    enclosed = compiled(node)
    return lambda point: enclosed(point) if (value := _rational(node, point)) is None else value


def decided(condition: sympy.Basic, compiled: Compiler) -> Callable[[Point], bool | None]:
    """A program that gives the condition's truth, or None if the balls are too wide to tell."""
    if condition in (sympy.true, sympy.false):
        return lambda _: bool(condition)
    if isinstance(condition, sympy.ITE | sympy.Not):
        return decided(condition.to_nnf(), compiled) if condition.to_nnf() != condition else _refused(condition)
    if isinstance(condition, sympy.And | sympy.Or):
        parts = [decided(part, compiled) for part in condition.args]
        decisive = isinstance(condition, sympy.Or)  # the truth of a part that settles the whole

        def combined(point: Point) -> bool | None:
            truths = {part(point) for part in parts}
            if decisive in truths:
                return decisive
            return None if None in truths else not decisive

        return combined
    if not condition.is_Relational:
        return _refused(condition)
    difference = exactly(condition.lhs - condition.rhs, compiled)
    relation = _RELATIONS[condition.rel_op]

    def compared(point: Point) -> bool | None:
        value = difference(point)
        return bool(relation(value, 0)) if value > 0 or value < 0 or value == 0 else None

    return compared


def _refused(condition: sympy.Basic) -> Callable[[Point], bool | None]:
    raise ExactFilterError(f"cannot decide {shown(condition)}: write conditions with Eq, Ne, <, <=, & and |")


def by_cases(node: sympy.Piecewise | sympy.KroneckerDelta, compiled: Compiler) -> Program:
    """Only the case that applies is evaluated. If none does, the value is nan."""
    cases = [(compiled(branch), decided(condition, compiled)) for branch, condition in cases_of(node)]

    def run(point: Point) -> arb:
        for branch, holds in cases:
            if (truth := holds(point)) is not False:
                return branch(point) if truth else arb.nan()
        return arb.nan()

    return run


def cases_of(node: sympy.Piecewise | sympy.KroneckerDelta) -> list[tuple[sympy.Expr, sympy.Basic]]:
    """Pairs of a value and its condition, without those whose value is undefined at the end."""
    if isinstance(node, sympy.KroneckerDelta):
        return [(sympy.S.One, sympy.Eq(*node.args[:2], evaluate=False)), (sympy.S.Zero, sympy.true)]
    cases = [(branch, condition) for branch, condition in node.args]
    return cases[:-1] if cases[-1][0] is sympy.nan else cases


def outermost(node: sympy.Sum | sympy.Product) -> tuple[sympy.Expr, sympy.Symbol, sympy.Expr, sympy.Expr]:
    """The term, the index and the limits of the outermost of its loops."""
    *inner, (index, first, last) = node.limits
    if first.is_infinite or (last.is_infinite and (last is not sympy.oo or isinstance(node, sympy.Product))):
        raise ExactFilterError(f"cannot prove digits of {shown(node)}: only a sum may be infinite, and only upwards")
    kind = sympy.Product if isinstance(node, sympy.Product) else sympy.Sum
    return kind(node.function, *inner) if inner else node.function, index, first, last


def limit(node: sympy.Expr, compiled: Compiler) -> Callable[[Point], int | None]:
    """A program for a limit of a sum: a whole number, or None if the balls are too wide to tell."""
    program = exactly(node, compiled)

    def run(point: Point) -> int | None:
        value = program(point)
        if isinstance(value, fmpq) and value.q == 1:
            return int(value.p)
        if isinstance(value, fmpq) or not value.contains_integer():
            raise ExactFilterError(f"the limit {shown(node)} must be a whole number, and is {shown(value)}")
        return floor_of(value) if value.is_exact() and abs(value) < 2**64 else None

    return run


def indices(first: int, last: int) -> range:
    """The indices of a sum. If its limits are reversed, those between them."""
    span = range(first, last + 1) if last >= first else range(last + 1, first)
    if span.stop - span.start > MAX_TERMS:
        raise TooLargeError(f"a sum or a product may have at most {MAX_TERMS:,} terms")
    return span


def reversed_limits(first: int, last: int) -> ExactFilterError:
    """A paper takes such a sum for empty, and SymPy for minus the terms between the limits."""
    return ExactFilterError(
        f"a sum or a product runs from {first} down to {last}, which some read as empty and SymPy does not. "
        "Write that case with Piecewise, or leave it out."
    )


def repeated(node: sympy.Sum | sympy.Product, compiled: Compiler) -> Program:
    """A program for a sum or a product."""
    term, index, first, last = outermost(node)
    if last is sympy.oo:
        return _series(node, compiled)
    body = compiled(term)
    lower, upper = limit(first, compiled), limit(last, compiled)
    combine, empty = (operator.mul, 1) if isinstance(node, sympy.Product) else (operator.add, 0)

    def run(point: Point) -> arb:
        start, end = lower(point), upper(point)
        if start is None or end is None:
            return arb.nan()
        total, inner = arb(empty), dict(point)
        for k in indices(start, end):
            check_deadline()
            inner[index] = fmpq(k)
            total = combine(total, body(inner))
        if end < start and not total == empty:
            raise reversed_limits(start, end)
        return total

    return run


def _series(node: sympy.Sum, compiled: Compiler) -> Program:
    """Terms are added until the tail is below their rounding errors."""
    term, index, first, _ = outermost(node)
    body = compiled(term)
    lower = limit(first, compiled)
    part = functools.cache(compiled)
    own = None
    scale, varying = term.as_independent(index, as_Add=False)
    if isinstance(varying, WithTail) and varying.args[1] == index:
        own = compiled(scale * varying.args[2])

    def tail(point: Point, start: int) -> arb:
        there = {**point, index: fmpq(start)}
        return own(there) if own else Tail(index, lambda expression: part(expression)(there)).bound(term)

    def run(point: Point) -> arb:
        start = lower(point)
        if start is None:
            return arb.nan()
        if not (furthest := tail(point, start + MAX_SERIES_TERMS)).is_finite():
            raise ExactFilterError(
                f"cannot bound the tail of {shown(node)} at these values. An infinite sum must fall geometrically or "
                "faster, and its term must be made of factorials, gammas, polynomials and exp of a quadratic."
            )
        total, largest = arb(0), arb(0)
        inner = dict(point)
        next_test = 4
        for count in range(1, MAX_SERIES_TERMS + 1):
            check_deadline()
            inner[index] = fmpq(start + count - 1)
            value = body(inner)
            total += value
            largest = largest.max(value.abs_upper())
            if not total.is_finite():
                return total
            if count == next_test:
                negligible = largest * arb(2) ** -flint.ctx.prec
                rest = tail(point, start + count)
                if rest.is_finite() and rest.abs_upper() <= negligible.upper():
                    return total + up_to(rest)
                if count > _PATIENCE and furthest > negligible > 0:
                    break
                next_test += 4 + count // 4
        raise TooLargeError(f"the series needs more than {MAX_SERIES_TERMS:,} terms at these values")

    return run


def unrolled(expression: sympy.Expr, values: Mapping[sympy.Symbol, sympy.Expr], compiled: Compiler) -> sympy.Expr:
    """The expression with `values` put in, and each finite sum or product between whole numbers written out."""

    def visit(node: sympy.Expr, known: Mapping[sympy.Symbol, sympy.Expr]) -> sympy.Expr:
        check_deadline()
        if node.is_Symbol:
            return known.get(node, node)
        if isinstance(node, WithTail):
            return visit(node.args[0], known)
        if isinstance(node, sympy.Piecewise | sympy.KroneckerDelta):
            for branch, condition in cases_of(node):
                truth = None
                if all(x in known and known[x].is_Rational for x in condition.free_symbols):
                    point = {x: fmpq(known[x].p, known[x].q) for x in condition.free_symbols}
                    truth = decided(condition, compiled)(point)
                if truth is None:
                    return node.xreplace(known)
                if truth:
                    return visit(branch, known)
            return sympy.nan
        if isinstance(node, sympy.Sum | sympy.Product):
            term, index, *ends = outermost(node)
            first, last = (visit(end, known) for end in ends)
            if not (first.is_Integer and last.is_Integer):
                return node.xreplace({x: value for x, value in known.items() if x in node.free_symbols})
            terms = [visit(term, {**known, index: sympy.Integer(k)}) for k in indices(int(first), int(last))]
            operation = sympy.Mul if isinstance(node, sympy.Product) else sympy.Add
            if last < first and operation(*terms) != operation.identity:
                raise reversed_limits(first, last)
            return operation(*terms)
        if not trees.is_operation(node):
            return node.xreplace(known) if node.args and known else node
        arguments = [visit(argument, known) for argument in node.args]
        is_long = node.func in (sympy.rf, sympy.ff) and arguments[0].free_symbols and arguments[1] not in (0, 1)
        return (trees.unevaluated if is_long else trees.applied)(node.func, *arguments)

    return visit(expression, values)
