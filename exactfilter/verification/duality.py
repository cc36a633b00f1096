"""Proves or refutes a user's duality between a generator and a jump process on counts."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import sympy

from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.judge import Equation, Judge, Verdict
from exactfilter.lattice import Counts, Lattice
from exactfilter.resources import Cost, magnitude, roughly
from exactfilter.verification.conjecture import Conjecture, Jumps, States, finite
from exactfilter.verification.normal_form import cancels
from exactfilter.verification.rational_engine import NotRational, RationalEngine
from exactfilter.verification.report import Check, Claim

_SEARCHED = 60  # about so many points are tried for a counterexample when the general proof fails
_LARGEST_ROOT = 10_000
_STATES_HINT = "this takes the signal to be any number; if it has finitely many values, give them as states"


def check_duality(
    generator: sympy.Expr,
    h: sympy.Expr,
    jumps: Jumps,
    counts: Sequence[sympy.Symbol] | sympy.Symbol,
    top: Parameter | None = None,
    flow: Mapping[sympy.Symbol, Parameter] | None = None,
    states: States | None = None,
) -> Check:
    """Check that `generator` acts on h(x, m) in x as the dual does in m: on all of L(top), or for all counts at once.

    `generator` is linear in an unknown function f(x, ...), its derivatives and its shifts. `h` is a formula in x and in
    the symbols `counts`. `jumps` maps each step of the counts to its rate; a step below zero does not happen. If the
    dual also has coordinates that move deterministically, `flow` maps each to its time derivative. If the signal
    takes finitely many values, `states` lists them, as in `{x: range(3)}` or `{(x, y): [(0, 1), (1, 0)]}`.

    >>> x, m = sympy.symbols("x m")
    >>> f = sympy.Function("f")(x)
    >>> check_duality(x * (1 - x) * f.diff(x, 2) / 2, x**m, {-1: m * (m - 1) / 2}, m)
    duality, all counts: proved
    >>> check_duality(x * (1 - x) * f.diff(x, 2) / 2, x**m, {-1: m - 1}, m, top=10).counterexample
    Equation(case='at the counts (3,)', left=3*x**2*(1 - x), right=2*x**2*(1 - x))

    It checks the identity of generators, at the counts where h is finite. That the processes exist is for you to show.
    """
    conjecture = Conjecture(generator, h, jumps, counts, flow, states)
    if top is None:
        scope = "all counts at which h is finite" if conjecture.h_divisors else "all counts"
        return for_all_counts(conjecture, Claim("A4", "duality", scope), Judge())
    lattice = Lattice(top)
    if len(lattice.top) != len(conjecture.counts):
        raise ExactFilterError(f"top must have one entry for each of {conjecture.counts}, not {shown(top)}")
    scope = f"the {roughly(lattice.size)} points of L({', '.join(map(str, lattice.top))})"
    if not conjecture.is_finite_at(lattice.top) or not conjecture.is_finite_at([0] * len(lattice.top)):
        scope = f"those of {scope} at which h is finite"
    return _at_points(conjecture, Claim("A4", "duality", scope), Judge(), lattice, lattice.size, sum(lattice.top))


def for_all_counts(conjecture: Conjecture, claim: Claim, judge: Judge) -> Check:
    """A proof with symbolic counts, or at each of finitely many; failing that, a search for a counterexample."""
    cells, faces = len(conjecture.counts), math.prod(map(len, conjecture.faces()))
    Cost(magnitude(faces) * len(conjecture.terms) * 0.005).require("A proof for all counts", "Use fewer counts")
    if not conjecture.exceptions and _formulas_suffice(conjecture) and conjecture.cancels_for_all_counts():
        return claim.proved()
    if last := conjecture.last_counts():
        return _at_points(conjecture, claim, judge, Lattice(last), Lattice(last).size, sum(last))
    size = next(size for size in itertools.count(2) if math.comb(size + cells, cells) >= _SEARCHED)
    small = list(itertools.takewhile(lambda point: sum(point) <= size, Lattice([size] * cells)))
    points = [*small, *sorted(set(_at_exceptions(conjecture, small[: 1 + cells])) - set(small))]
    return _at_points(conjecture, dataclasses.replace(claim, necessary=True), judge, points, len(points), size)


def _formulas_suffice(conjecture: Conjecture) -> bool:
    """Whether an identity of formulas in the signal holds at each of its states: h has no pole to hide there."""
    return not any(divisor.has(*conjecture.discrete) for divisor in conjecture.h_divisors)


def _roots(formula: sympy.Expr, symbol: sympy.Symbol) -> list[int]:
    """The zeros from 0 to `_LARGEST_ROOT`, if the formula is a polynomial in `symbol` alone."""
    if formula.free_symbols != {symbol} or not formula.is_polynomial(symbol):
        return []
    return [int(root) for root in sympy.roots(formula, symbol, filter="Z") if 0 <= root <= _LARGEST_ROOT]


def _at_exceptions(conjecture: Conjecture, starts: Sequence[Counts]) -> Iterator[Counts]:
    """Counts at which a rate may hide a pole, found by moving one count of each of `starts`."""
    for exception, start, (j, count) in itertools.product(conjecture.exceptions, starts, enumerate(conjecture.counts)):
        others = {m: sympy.Integer(k) for m, k in zip(conjecture.counts, start, strict=True) if m != count}
        yield from ((*start[:j], root, *start[j + 1 :]) for root in _roots(exception.xreplace(others), count))


def _at_points(
    conjecture: Conjecture, claim: Claim, judge: Judge, points: Iterable[Counts], number: int, size: int
) -> Check:
    """Check the `number` points in turn, the largest of which has the total `size`."""
    engine = None
    with contextlib.suppress(NotRational, ZeroDivisionError):
        trial = RationalEngine(conjecture)
        trial.holds_at((1,) * len(conjecture.counts))
        engine = trial if _formulas_suffice(conjecture) else None
    symbols = len(conjecture.h.free_symbols - {*conjecture.counts, *conjecture.variables})
    each = 2e-5 * (1 + (size / 500) ** 2) * (1 + size / 5) ** min(symbols, 20) if engine else 2e-3 * (1 + size / 20)
    each += 1e-4 * len(conjecture.states) if conjecture.discrete else 0
    Cost(magnitude(number) * (len(conjecture.terms) + len(conjecture.jumps)) * each).require(
        f"Checking {roughly(number)} points", "Leave out top, to try a proof for all counts at once, or lower it"
    )
    check = claim.judged(judge, _equations(conjecture, engine, points), size)
    if check.verdict is Verdict.NOT_APPLICABLE:
        raise ExactFilterError("h is undefined at all the counts that were tried; cancel its pole")
    shifts = any(not term.is_Derivative and term.args != conjecture.variables for term in conjecture.terms)
    open_ended = shifts and not conjecture.discrete
    if not check.passed:
        return dataclasses.replace(check, note=_STATES_HINT) if open_ended else check
    exceptions = [exception for exception in conjecture.exceptions if exception.has(*conjecture.parameters)]
    if not exceptions:
        return check
    # The states of a signal that jumps may depend on the parameter, so a value of it refutes nothing.
    special = claim.judged(judge, () if open_ended else _at_whole_parameters(conjecture, exceptions, points), size)
    note = f"a rate may hide a pole where {shown(exceptions[0])} is zero; give the parameters numbers"
    undecided = dataclasses.replace(check, verdict=Verdict.NO_COUNTEREXAMPLE, extent=f"up to size {size}", note=note)
    return undecided if special.passed else special


def _equations(conjecture: Conjecture, engine: RationalEngine | None, points: Iterable[Counts]) -> Iterator[Equation]:
    """The cases that do not cancel. One equation 0 = 0 stands for all those that do."""
    any_cancelled = False
    for point in points:
        with contextlib.suppress(NotRational, ZeroDivisionError):  # SymPy then decides, or names the pole
            if engine and engine.holds_at(point):
                any_cancelled = True
                continue
        if conjecture.is_finite_at(point):
            for equation in _at_states(conjecture, point):
                if cancels(equation.left - equation.right):
                    any_cancelled = True
                else:
                    yield equation
    if any_cancelled:
        yield Equation("", sympy.S.Zero, sympy.S.Zero)


def _at_states(conjecture: Conjecture, point: Counts) -> Iterator[Equation]:
    h, right = conjecture.at(conjecture.h, point), conjecture.dual_side(point)
    for state in conjecture.states:
        case = "".join([f"at the counts {point}", *(f", {x} = {value}" for x, value in state.items())])
        yield Equation(case, conjecture.signal_side(h, state), finite(right, state))


def _at_whole_parameters(
    conjecture: Conjecture, exceptions: Sequence[sympy.Expr], points: Iterable[Counts]
) -> Iterator[Equation]:
    """The cases in which a parameter that is declared an integer makes one of `exceptions` zero."""
    whole = sorted((symbol for symbol in conjecture.parameters if symbol.is_integer), key=str)
    for point, exception, symbol in itertools.product(itertools.islice(points, _SEARCHED), exceptions, whole):
        for root in filter(None, _roots(conjecture.at(exception, point), symbol)):
            special = conjecture.with_value(symbol, root)
            for case, left, right in _at_states(special, point) if special.is_finite_at(point) else ():
                yield Equation(f"{case}, {symbol} = {root}", left, right)
