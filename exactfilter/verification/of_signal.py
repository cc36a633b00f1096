"""Checks against the signal's generator, where one is known: Examples 1 and 2."""

import operator
from collections.abc import Iterator
from typing import Any

import sympy

from exactfilter.data.samples import Sample
from exactfilter.duals.death import DeathProcess
from exactfilter.duals.redraw import Redraw
from exactfilter.judge import Equation
from exactfilter.models.consistency import described, histories
from exactfilter.priors.base_measure import BaseMeasure, uniform
from exactfilter.priors.dirichlet import Dirichlet
from exactfilter.verification.conjecture import Conjecture
from exactfilter.verification.duality import for_all_counts
from exactfilter.verification.generators import Generator, Polynomial, collected, wright_fisher
from exactfilter.verification.report import CONSTANT, NO_MODEL, STILL, Check, Claim
from exactfilter.verification.subject import CELLS, Subject, fresh_symbols


def signal_checks(subject: Subject, reversible: bool, cells: int) -> Iterator[Check]:
    duality = Claim("A4", "the generator acts on h as the dual does", subject.points_scope)
    prediction = Claim("Theorem 1", "predicted moments are the generator's", f"two cells, {subject.samples_scope}")
    filtering = Claim("Theorem 2", "filtered moments are the generator's", prediction.scope)
    generator = None if subject.degenerate else _generator(subject)
    if generator is None:
        reason = CONSTANT if subject.degenerate else "no generator is known for this pair"
        yield from (claim.skipped(reason) for claim in (duality, prediction, filtering))
        return
    yield subject.judged(duality, _duality(subject, generator))
    if not isinstance(subject.dual, Redraw):
        claim = Claim("A4", "the Wright-Fisher duality", f"{cells} cells, all m")
        if _speed(subject) == 0:
            yield claim.skipped(STILL)
        else:
            yield for_all_counts(_wright_fisher_duality(subject, cells), claim, subject.judge)
    for claim, gaps in [(prediction, [subject.t]), (filtering, [subject.s, subject.t])]:
        yield subject.judged(claim, _moments(subject, generator, gaps)) if reversible else claim.skipped(NO_MODEL)


def _generator(subject: Subject) -> Generator | None:
    if isinstance(subject.dual, Redraw):
        rate = subject.exact.number(subject.dual.rate)
        return Generator(subject.exact, lambda m: [(m, -rate), ((0, 0), rate * subject.moment(m))])
    if isinstance(subject.prior, Dirichlet) and isinstance(subject.dual, DeathProcess):
        x, theta = [sympy.Dummy(), sympy.Dummy()], subject.prior.theta
        diffusion = wright_fisher(x, [theta * mass for mass in subject.masses], theta, _speed(subject))
        return Generator.of(subject.exact, diffusion, x)
    return None


def _speed(subject: Any) -> sympy.Expr:
    """The rate at which one observation is forgotten sets the time scale."""
    return 2 * subject.dual.rate_at(1) / subject.prior.theta


def _duality(subject: Subject, generator: Generator) -> Iterator[Equation]:
    """With h(x, m) = x^m / M(m) from the prior's own update weights, one equation for each power of x."""
    exact = subject.exact
    for m in subject.points[1:]:
        left = {n: value / subject.moment(m) for n, value in generator.image(m).items()}
        rates = [(n, exact.number(rate)) for n, rate in subject.dual.jumps(m).items()]
        right = collected(term for n, r in rates for term in [(n, r / subject.moment(n)), (m, -r / subject.moment(m))])
        for n in sorted({m, *left, *right}):
            case = f"the coefficient of x^{n} for m = {m}, by the generator and by the dual"
            yield Equation(case, left.get(n, exact.zero), right.get(n, exact.zero))


def _moments(subject: Subject, generator: Generator, gaps: list[sympy.Expr]) -> Iterator[Equation]:
    """The last sample's probability is a moment of the law before it. The generator works backwards from there."""
    for first, *later in histories(BaseMeasure(uniform(CELLS)), len(gaps) + 1, subject.size):
        steps = list(zip(gaps, later, strict=True))
        f: Polynomial = {(0, 0): subject.exact.one}
        for gap, sample in reversed(steps):
            f = generator.evolved(_times(f, sample), gap)
        expected = subject.exact.total(value * subject.moment(m) for m, value in _times(f, first).items())
        found = subject.likelihood(subject.projected, first, *(event for step in steps for event in step))
        yield Equation(f"{described(first, *later)}, by the filter and by the generator", found, expected)


def _times(f: Polynomial, sample: Sample) -> Polynomial:
    powers = [dict(sample).get(cell, 0) for cell in CELLS]
    return {tuple(map(operator.add, m, powers)): value for m, value in f.items()}


def _wright_fisher_duality(subject: Any, cells: int) -> Conjecture:
    x, m, masses = (fresh_symbols(subject.model, (f"{name}{j + 1}" for j in range(cells))) for name in "xmp")
    theta = subject.prior.theta
    alphas = [theta * mass for mass in [*masses[:-1], 1 - sum(masses[:-1])]]
    h = sympy.rf(theta, sum(m)) * sympy.Mul(*(x[j] ** m[j] / sympy.rf(alphas[j], m[j]) for j in range(cells)))
    jumps = {tuple(map(operator.sub, target, m)): rate for target, rate in subject.dual.jumps(m).items()}
    return Conjecture(wright_fisher(x, alphas, theta, _speed(subject))(sympy.Function("f")(*x)), h, jumps, m, None)
