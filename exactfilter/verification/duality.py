"""Proves or refutes a user's duality between a generator and a jump process on counts."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import sympy

from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError, shown
from exactfilter.judge import Equation, Judge
from exactfilter.lattice import Counts, Lattice
from exactfilter.resources import Cost, magnitude, roughly
from exactfilter.verification.conjecture import Conjecture
from exactfilter.verification.normal_form import cancels
from exactfilter.verification.rational_engine import NotRational, RationalEngine
from exactfilter.verification.report import Check, Claim

_SEARCHED = 60  # about so many points are tried for a counterexample when the general proof fails


def check_duality(
    generator: sympy.Expr,
    h: sympy.Expr,
    jumps: Mapping[Any, Parameter],
    counts: Sequence[sympy.Symbol] | sympy.Symbol,
    top: Parameter | None = None,
    flow: Mapping[sympy.Symbol, Parameter] | None = None,
) -> Check:
    """Check that `generator` acts on h(x, m) in x as the dual does in m: on all of L(top), or for all counts at once.

    `generator` is linear in an unknown function f(x, ...), its derivatives and its shifts. `h` is a formula in x and in
    the symbols `counts`. `jumps` maps each step of the counts to its rate; a step below zero does not happen. If the
    dual also has coordinates that move deterministically, `flow` maps each to its time derivative.

    >>> x, m = sympy.symbols("x m")
    >>> f = sympy.Function("f")(x)
    >>> check_duality(x * (1 - x) * f.diff(x, 2) / 2, x**m, {-1: m * (m - 1) / 2}, m)
    duality, all counts: proved
    >>> check_duality(x * (1 - x) * f.diff(x, 2) / 2, x**m, {-1: m - 1}, m, top=10).counterexample
    Equation(case='at the counts (3,)', left=3*x**2*(1 - x), right=2*x**2*(1 - x))

    It checks the identity of generators. That the processes exist and h is finite at all counts is for you to show.
    """
    conjecture = Conjecture(generator, h, jumps, counts, flow)
    if top is None:
        return for_all_counts(conjecture, Claim("A4", "duality", "all counts"), Judge())
    lattice = Lattice(top)
    if len(lattice.top) != len(conjecture.counts):
        raise ExactFilterError(f"top must have one entry for each of {conjecture.counts}, not {shown(top)}")
    claim = Claim("A4", "duality", f"the {roughly(lattice.size)} points of L({', '.join(map(str, lattice.top))})")
    return _at_points(conjecture, claim, Judge(), lattice, lattice.size, sum(lattice.top))


def for_all_counts(conjecture: Conjecture, claim: Claim, judge: Judge) -> Check:
    """A proof with symbolic counts; failing that, a search for the smallest counterexample."""
    cells, faces = len(conjecture.counts), math.prod(map(len, conjecture.faces()))
    Cost(magnitude(faces) * len(conjecture.terms) * 0.005).require("A proof for all counts", "Use fewer counts")
    if conjecture.holds_for_all_counts():
        return claim.proved()
    size = next(size for size in itertools.count(2) if math.comb(size + cells, cells) >= _SEARCHED)
    points = itertools.takewhile(lambda point: sum(point) <= size, Lattice([size] * cells))
    search = Claim(claim.statement, claim.text, claim.scope, necessary=True)
    return _at_points(conjecture, search, judge, points, math.comb(size + cells, cells), size)


def _at_points(
    conjecture: Conjecture, claim: Claim, judge: Judge, points: Iterable[Counts], number: int, size: int
) -> Check:
    engine, terms = None, len(conjecture.terms) + len(conjecture.jumps)
    with contextlib.suppress(NotRational, ZeroDivisionError):
        trial = RationalEngine(conjecture)
        trial.holds_at((1,) * len(conjecture.counts))
        engine = trial
    symbols = len(conjecture.h.free_symbols - {*conjecture.counts, *conjecture.variables})
    each = 2e-5 * (1 + (size / 500) ** 2) * (1 + size / 5) ** min(symbols, 20) if engine else 2e-3 * (1 + size / 20)
    Cost(magnitude(number) * terms * each).require(
        f"Checking {roughly(number)} points", "Leave out top, to try a proof for all counts at once, or lower it"
    )

    def equations() -> Iterator[Equation]:
        for point in points:
            with contextlib.suppress(NotRational, ZeroDivisionError):  # SymPy then decides, or names the pole
                if engine and engine.holds_at(point):
                    continue
            left, right = conjecture.sides(point)
            if not cancels(left - right):
                yield Equation(f"at the counts {point}", left, right)

    # The engines pass on only the points that they cannot prove; 0 = 0 stands for all the others.
    return claim.judged(judge, itertools.chain([Equation("", sympy.S.Zero, sympy.S.Zero)], equations()), size)
