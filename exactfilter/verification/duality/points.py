"""Checks a duality at counts that are numbers, one point after another."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

import sympy

from exactfilter.errors import ExactFilterError, shown
from exactfilter.judge import ZERO_IS_ZERO, Equation, Judge, Verdict
from exactfilter.lattices.lattice import Counts, Lattice
from exactfilter.resources import Cost, magnitude
from exactfilter.verification.duality.conjecture import Conjecture
from exactfilter.verification.duality.formulas import finite
from exactfilter.verification.duality.normal_form import cancels, reduced
from exactfilter.verification.duality.rational_engine import NotRational, RationalEngine
from exactfilter.verification.report import Check, Claim

_LARGEST_ROOT = 10_000
_POINTS_WITH_WHOLE_PARAMETERS = 60
_STATES_HINT = "this takes the signal to be any number; if it has finitely many values, give them as states"


class PointChecker:
    """While it works through points in order of size, all those up to `finished_size` have passed."""

    def __init__(self, conjecture: Conjecture, judge: Judge) -> None:
        self.conjecture, self.judge = conjecture, judge
        self.finished_size = -1
        self.reservation = ""  # why passing at the points would still prove nothing

    @functools.cached_property
    def _engine(self) -> RationalEngine | None:
        with contextlib.suppress(NotRational, ZeroDivisionError):
            engine = RationalEngine(self.conjecture)
            engine.holds_at((1,) * len(self.conjecture.counts))
            return engine if self.conjecture.formulas_suffice else None
        return None

    def cost(self, lattice: Lattice) -> Cost:
        """An estimate for all the points of `lattice`."""
        conjecture = self.conjecture
        size = sum(lattice.top)
        symbols = len(conjecture.h.free_symbols - {*conjecture.counts, *conjecture.variables})
        if self._engine:
            each = 2e-5 * (1 + (size / 500) ** 2) * (1 + size / 5) ** min(symbols, 20)
        else:
            each = 2e-3 * (1 + size / 20)
        if conjecture.discrete:
            each += 1e-4 * len(conjecture.states)
        moves = sum(magnitude((1 + size // 2) ** len(jump.ranges)) for jump in conjecture.jumps)
        return Cost(magnitude(lattice.size) * (len(conjecture.generator.terms) + moves) * each)

    def check(self, claim: Claim, points: Iterable[Counts], size: int) -> Check:
        """The verdict on `points`, which hold all that are claimed up to the total `size`."""
        conjecture = self.conjecture
        exceptions = [exception for exception in conjecture.exceptions if exception.has(*conjecture.parameters)]
        if exceptions:
            pole = shown(exceptions[0])
            self.reservation = f"a rate may hide a pole where {pole} is zero; give the parameters numbers"
        check = claim.judged(self.judge, self._equations(points, size), size)
        if check.verdict is Verdict.NOT_APPLICABLE:
            raise ExactFilterError("h is undefined at all the counts that were tried; cancel its pole")
        open_ended = conjecture.generator.has_shifts and not conjecture.discrete
        if not check.passed:
            may_be_finite = open_ended and _has_fixed_shifts(conjecture)
            return dataclasses.replace(check, note=_STATES_HINT) if may_be_finite else check
        if not exceptions:
            return check
        # The states of a signal that jumps may depend on the parameter, so a value of it refutes nothing.
        cases = () if open_ended else _at_whole_parameters(conjecture, exceptions, points)
        special = claim.judged(self.judge, cases, size)
        return claim.unrefuted(size, self.reservation) if special.passed else special

    def _equations(self, points: Iterable[Counts], size: int) -> Iterator[Equation]:
        """The cases that do not cancel. One equation 0 = 0 stands for all those that do."""
        any_finite = False
        for point in points:
            self.finished_size = max(self.finished_size, min(sum(point) - 1, size))
            with contextlib.suppress(NotRational, ZeroDivisionError):  # SymPy then decides, or names the pole
                if self._engine and self._engine.holds_at(point):
                    any_finite = True
                    continue
            if self.conjecture.is_finite_at(point):
                any_finite = True
                yield from _at_states(self.conjecture, point)
        if any_finite:
            yield ZERO_IS_ZERO


def _has_fixed_shifts(conjecture: Conjecture) -> bool:
    calls = [term for term in conjecture.generator.terms if term.is_Function]
    return all((y - x).is_Rational for call in calls for x, y in zip(conjecture.variables, call.args, strict=True))


def _at_states(conjecture: Conjecture, point: Counts) -> Iterator[Equation]:
    """The equations at these counts that do not cancel."""
    h = conjecture.at(conjecture.h, point)
    dual_side = conjecture.dual_side(point)
    for state in conjecture.states:
        left = conjecture.generator.applied(h, state)
        right = finite(dual_side, state)
        if not cancels(left - right):
            case = "".join([f"at the counts {point}", *(f", {x} = {value}" for x, value in state.items())])
            yield Equation(case, reduced(left), reduced(right))


def roots(formula: sympy.Expr, symbol: sympy.Symbol) -> list[int]:
    """The zeros from 0 to `_LARGEST_ROOT`, if the formula is a polynomial in `symbol` alone."""
    if formula.free_symbols != {symbol} or not formula.is_polynomial(symbol):
        return []
    return [int(root) for root in sympy.roots(formula, symbol, filter="Z") if 0 <= root <= _LARGEST_ROOT]


def _at_whole_parameters(
    conjecture: Conjecture, exceptions: Sequence[sympy.Expr], points: Iterable[Counts]
) -> Iterator[Equation]:
    """The cases in which a parameter that is declared an integer makes one of `exceptions` zero."""
    whole = sorted((symbol for symbol in conjecture.parameters if symbol.is_integer), key=str)
    first_points = itertools.islice(points, _POINTS_WITH_WHOLE_PARAMETERS)
    for point, exception, symbol in itertools.product(first_points, exceptions, whole):
        for root in filter(None, roots(conjecture.at(exception, point), symbol)):
            special = conjecture.with_value(symbol, root)
            if special.is_finite_at(point):
                for case, left, right in _at_states(special, point):
                    yield Equation(f"{case}, {symbol} = {root}", left, right)
