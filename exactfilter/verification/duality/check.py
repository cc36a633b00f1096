"""Proves or refutes a user's duality between a generator and a jump process on counts."""

import dataclasses
import itertools
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NoReturn

import sympy

from exactfilter.arithmetic.parameters import Parameter
from exactfilter.errors import ExactFilterError, TooLargeError, shown
from exactfilter.interrupting import within
from exactfilter.judge import Judge, Verdict
from exactfilter.lattices.lattice import Counts, Lattice
from exactfilter.resources import Cost, current_limits, magnitude, roughly
from exactfilter.verification.duality.all_counts import depths, holds_for_all_counts
from exactfilter.verification.duality.conjecture import Conjecture, States
from exactfilter.verification.duality.formulas import rounded_numbers
from exactfilter.verification.duality.jumps import Jumps
from exactfilter.verification.duality.points import PointChecker, roots
from exactfilter.verification.report import Check, Claim

SECONDS = 8  # without `top`
_PROOF_SHARE = 0.6  # of the time; the search for a counterexample has the rest
_SEARCHED = 60  # about so many points are tried for a counterexample when the general proof fails


def check_duality(
    generator: sympy.Expr,
    h: sympy.Expr,
    jumps: Jumps,
    counts: Sequence[sympy.Symbol] | sympy.Symbol,
    top: Parameter | None = None,
    flow: Mapping[sympy.Symbol, Parameter] | None = None,
    states: States | None = None,
    killing: Parameter = 0,
) -> Check:
    """Check that `generator` acts on h(x, m) in x as the dual does in m: on all of L(top), or for all counts at once.

    `generator` is linear in an unknown function f(x, ...), its derivatives, its shifts and their integrals. `h` is a
    formula in x and in the symbols `counts`. `jumps` maps each step of the counts to its rate; a step below zero does
    not happen. A step may depend on the counts, as in `{-m: rate}`, or on an index, as in `{1 - k: (rate, (k, 2, m))}`.
    The dual is killed at the rate `killing`, of either sign. If it also has coordinates that move deterministically,
    `flow` maps each to its time derivative. If the signal takes finitely many values, `states` lists them, as in
    `{x: range(3)}` or `{(x, y): [(0, 1), (1, 0)]}`.

    >>> x, m = sympy.symbols("x m")
    >>> f = sympy.Function("f")(x)
    >>> check_duality(x * (1 - x) * f.diff(x, 2) / 2, x**m, {-1: m * (m - 1) / 2}, m)
    duality, all counts: proved
    >>> check_duality(x * (1 - x) * f.diff(x, 2) / 2, x**m, {-1: m - 1}, m, top=10).counterexample
    Equation(case='at the counts (3,)', left=3*x**2*(1 - x), right=2*x**2*(1 - x))

    It checks the identity of generators, at the counts where h is finite. That the processes exist is for you to show.
    Without `top` it ends within 10 s, and says how far it came.
    """
    seconds = min(SECONDS, current_limits().seconds) if top is None else current_limits().seconds
    deadline = time.monotonic() + seconds

    def read() -> tuple[Conjecture, bool]:
        conjecture = Conjecture(generator, h, jumps, counts, flow, states, killing)
        return conjecture, bool(conjecture.h_divisors)

    conjecture, has_poles = within(seconds, read) or _out_of_time(seconds)
    check: Check | None
    if top is None:
        claim = Claim("A4", "duality", "all counts at which h is finite" if has_poles else "all counts")
        check = _proved_or_searched(conjecture, claim, Judge(), deadline - time.monotonic())
    else:
        check = within(deadline - time.monotonic(), lambda: _on_lattice(conjecture, top))
    if check is None:
        _out_of_time(seconds)
    if not check.passed and (rounded := list(rounded_numbers([generator, h, jumps, flow, killing]))):
        raise ExactFilterError(
            f"the two sides differ, but {shown(rounded[0])} looks rounded, which may be the only reason; write exact "
            "numbers, as in sympy.Rational(3, 2)"
        )
    return check


def _out_of_time(seconds: float) -> NoReturn:
    raise TooLargeError(
        f"Checking the duality was stopped at the limit of {round(seconds, 1):g} s. Give the parameters numbers, "
        "or give a small top, whose limit is that of ef.limits(seconds=)."
    )


def _on_lattice(conjecture: Conjecture, top: Parameter) -> Check:
    lattice = Lattice(top)
    if len(lattice.top) != len(conjecture.counts):
        raise ExactFilterError(f"top must have one entry for each of {conjecture.counts}, not {shown(top)}")
    checker = PointChecker(conjecture, Judge())
    checker.cost(lattice).require(
        f"Checking {roughly(lattice.size)} points", "Leave out top, to try a proof for all counts at once, or lower it"
    )
    scope = f"the {roughly(lattice.size)} points of L({', '.join(map(str, lattice.top))})"
    if not conjecture.is_finite_at(lattice.top) or not conjecture.is_finite_at([0] * len(lattice.top)):
        scope = f"those of {scope} at which h is finite"
    return checker.check(Claim("A4", "duality", scope), lattice, sum(lattice.top))


def for_all_counts(conjecture: Conjecture, claim: Claim, judge: Judge) -> Check:
    """As `check_duality` without `top`, but with all the time that the limits allow."""
    faces = math.prod(depth + 1 for depth in depths(conjecture))
    cost = Cost(magnitude(faces) * len(conjecture.generator.terms) * 0.005)
    cost.require("A proof for all counts", "Use fewer counts")
    return _proved_or_searched(conjecture, claim, judge, current_limits().seconds)


def _proved_or_searched(conjecture: Conjecture, claim: Claim, judge: Judge, seconds: float) -> Check:
    """A proof with symbolic counts, or at each of finitely many; failing that, a search for a counterexample."""
    deadline = time.monotonic() + seconds
    proved = within(_PROOF_SHARE * seconds, lambda: holds_for_all_counts(conjecture))
    if proved:
        return claim.found(Verdict.PROVED)
    checker = PointChecker(conjecture, judge)
    evidence = dataclasses.replace(claim, necessary=True)

    def search() -> Check:
        if last := conjecture.last_counts():
            return checker.check(claim, Lattice(last), sum(last))
        cells = len(conjecture.counts)
        size = next(size for size in itertools.count(2) if math.comb(size + cells, cells) >= _SEARCHED)
        small = list(itertools.takewhile(lambda point: sum(point) <= size, Lattice([size] * cells)))
        suspects = sorted(set(_at_exceptions(conjecture, small[: 1 + cells])) - set(small))
        return checker.check(evidence, [*small, *suspects], size)

    check = None
    obstacle = "the time ran out; give top to go further"
    try:
        check = within(deadline - time.monotonic(), search)
    except TooLargeError as error:
        if checker.finished_size < 1:
            raise
        obstacle = str(error)
    if check is not None:
        is_unfinished = proved is None and check.verdict is Verdict.NO_COUNTEREXAMPLE
        return dataclasses.replace(check, note="the proof for all counts ran out of time") if is_unfinished else check
    if checker.finished_size < 1:
        _out_of_time(seconds)
    return claim.unrefuted(checker.finished_size, checker.reservation or obstacle)


def _at_exceptions(conjecture: Conjecture, starts: Sequence[Counts]) -> Iterator[Counts]:
    """Counts at which a rate may hide a pole, found by moving one count of each of `starts`."""
    for exception, start, (j, count) in itertools.product(conjecture.exceptions, starts, enumerate(conjecture.counts)):
        others = {m: sympy.Integer(k) for m, k in zip(conjecture.counts, start, strict=True) if m != count}
        yield from ((*start[:j], root, *start[j + 1 :]) for root in roots(exception.xreplace(others), count))
