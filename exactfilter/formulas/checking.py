"""A user's formula, held against results of ours over a list of cases."""

import functools
from collections.abc import Callable, Iterable, Mapping

import mpmath
import numpy as np
import sympy
from mpmath.libmp import prec_to_dps

from exactfilter.arithmetic import parameters, printing, sums
from exactfilter.arithmetic.balls import compiled
from exactfilter.arithmetic.numbers import is_finite_and_real
from exactfilter.arithmetic.parameters import Parameter
from exactfilter.arithmetic.ranges import Kind, each, known_to, narrowed
from exactfilter.errors import ExactFilterError, shown
from exactfilter.formulas.evaluation import Formula, evaluate
from exactfilter.formulas.singularities import Undefined, continued, counts_in
from exactfilter.judge import DIGITS, Equation, Judge, Verdict, weakest
from exactfilter.resources import timed, track
from exactfilter.verification.report import SAMPLED, Check, Claim

type Case = Mapping[str, Parameter]


def check_formula(formula: Parameter, truth: Callable[..., Parameter], cases: Iterable[Case]) -> Check:
    """Whether `formula`, with the values of each case put in, equals `truth(**case)`.

    Symbols that a case leaves out stay symbolic, and are matched by name. The verdict is the weakest over the cases,
    and says nothing about others. The counterexample is the case whose values have the least total size.

    >>> check_formula("Sum(k, (k, 1, n))", lambda n: n * (n + 1) // 2, [{"n": n} for n in range(9)])
    the formula equals the result, 9 cases: proved
    """
    if not callable(truth):
        raise ExactFilterError("the truth must be a function of a case, as in lambda m, n: model.transition(m, n, 't')")
    mine = Formula(formula)
    listed = _smallest_first(cases)
    scope = "1 case" if len(listed) == 1 else f"{len(listed):,} cases"
    claim = Claim("Formula", "the formula equals the result", scope)
    verdicts = set()
    digits = DIGITS
    for case, values in track(listed, "Checking cases"):
        result = truth(**case)
        verdict, counterexample = timed(functools.partial(_settled, mine, result, values))
        if counterexample:
            return claim.found(verdict, "", _note(mine, result, values, counterexample), counterexample)
        verdicts.add(verdict)
        digits = min(digits, _digits_of(result) or DIGITS)
    verdict = weakest(verdicts)
    if verdict is Verdict.NO_COUNTEREXAMPLE:
        return claim.found(verdict, note=SAMPLED)
    return claim.found(verdict, f"to {digits} digits" if verdict is Verdict.CERTIFIED else "")


def _smallest_first(cases: Iterable[Case]) -> list[tuple[Case, dict[str, sympy.Expr]]]:
    listed = []
    for given in cases if isinstance(cases, Iterable) else [cases]:
        if not isinstance(given, Mapping):
            raise ExactFilterError(f"give a list of cases such as dict(m=2, n=1), not {shown(given)}")
        case = {str(name): value for name, value in given.items()}
        listed.append((case, {name: parameters.parameter(value, name) for name, value in case.items()}))
    if not listed:
        raise ExactFilterError("give at least one case, such as dict(m=2, n=1)")
    return sorted(listed, key=lambda pair: sum(abs(value) for value in pair[1].values() if value.is_number))


def _digits_of(result: Parameter) -> int | None:
    """The digits in which a rounded result can be trusted to agree; None for an exact one."""
    if isinstance(result, float | np.floating):
        bits = np.finfo(type(result)).nmant + 1
    elif isinstance(result, sympy.Float):
        bits = result._prec
    elif isinstance(result, mpmath.mpf):  # it knows only the length of its mantissa
        bits = max(result.bc, min(mpmath.mp.prec, 53))
    else:
        return None
    return max(int(prec_to_dps(bits)) - 1, 1)


def _settled(mine: Formula, truth: Parameter, values: Mapping[str, sympy.Expr]) -> tuple[Verdict, Equation | None]:
    where = ", ".join(f"{name} = {printing.text(value)}" for name, value in values.items())
    right = parameters.parameter(truth, f"the result at {where}")
    try:
        left = _written_out(mine.expression, values)
    except Undefined:
        return Verdict.REFUTED, Equation(where, sympy.nan, right)
    if (digits := _digits_of(truth)) is None:
        if isinstance(truth, sympy.Expr) and truth.has(sympy.Float):
            raise ExactFilterError(f"the result at {where} has rounded coefficients; give the exact one")
        ranges = narrowed(known_to(truth), lambda quantity: _written_out(quantity, values))
        limits = sympy.Tuple(*(limits for loop in left.atoms(sympy.Sum, sympy.Product) for limits in loop.limits))
        ranges |= each(Kind.COUNT, *(limits.free_symbols & left.free_symbols))
        return Judge(ranges=ranges).settle([Equation(where, left, _written_out(right, values))])
    if left.free_symbols:
        missing = ", ".join(parameters.symbols_of([left]))
        raise ExactFilterError(f"the result at {where} is in digits, so each case needs a value for {shown(missing)}")
    value = evaluate(left, digits + 10)
    if abs(value - right) * 10**digits <= 2 * abs(right):
        return Verdict.CERTIFIED, None
    return Verdict.REFUTED, Equation(where, value, sympy.sympify(truth))


def _written_out(expression: sympy.Expr, values: Mapping[str, sympy.Expr]) -> sympy.Expr:
    """In plain symbols, with sums and factorials multiplied out so that like terms can cancel."""
    known = {x: values.get(x.name, sympy.Symbol(x.name)) for x in expression.free_symbols}
    written = sums.unrolled(expression, known, compiled)
    if not is_finite_and_real(written):
        written = sums.unrolled(_continued(expression, known), known, compiled)
    written = written.replace(lambda node: isinstance(node, sympy.rf | sympy.ff), lambda node: node.func(*node.args))
    return written.replace(lambda node: isinstance(node, sympy.gamma | sympy.binomial), _multiplied_out)


def _continued(expression: sympy.Expr, known: Mapping[sympy.Symbol, sympy.Expr]) -> sympy.Expr:
    """A limit is proven for a whole neighbourhood, so any ordinary value will do for a symbol that stays."""
    staying = sorted((x for x in known if not known[x].is_number), key=str)
    if counts := counts_in(expression).intersection(staying):
        raise ExactFilterError(f"the formula is singular in a case; give {shown(min(counts, key=str))} a value too")
    return continued(expression, {**known, **{x: sympy.Rational(37, 101 + 12 * i) for i, x in enumerate(staying)}})


def _multiplied_out(function: sympy.Expr) -> sympy.Expr:
    return function._eval_expand_func() if function.free_symbols else function


def _note(mine: Formula, truth: Parameter, values: Mapping[str, sympy.Expr], counterexample: Equation) -> str:
    if counterexample.left is sympy.nan:
        return "the formula has no value in this case"
    theirs = parameters.symbols_of([parameters.parameter(truth, "the result")])
    strangers = [name for name in mine.names if name not in theirs and name not in values]
    return f"only the formula has {shown(', '.join(strangers))}" if strangers else ""
