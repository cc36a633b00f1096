"""Checks against the signal's generator, where one is known: Examples 1 and 2."""

import operator
from collections.abc import Iterator

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.data.samples import Sample
from exactfilter.judge import Equation
from exactfilter.lattice import Counts
from exactfilter.models.consistency import ForcedRates, described, histories
from exactfilter.priors.base_measure import BaseMeasure, uniform
from exactfilter.verification.definitions import defined_moment
from exactfilter.verification.duality import Conjecture, for_all_counts
from exactfilter.verification.generators import Polynomial, Semigroup, collected, wright_fisher
from exactfilter.verification.model_under_test import CELLS, ModelUnderTest, fresh_symbols
from exactfilter.verification.report import CONSTANT, NO_MODEL, STILL, Check, Claim


def signal_checks(tested: ModelUnderTest, reversible: bool, cells: int) -> Iterator[Check]:
    """The duality, and the moments of Theorems 1 and 2."""
    duality = Claim("A4", "the generator acts on h as the dual does", tested.points_scope)
    prediction = Claim("Theorem 1", "predicted moments are the generator's", f"two cells, {tested.samples_scope}")
    filtering = Claim("Theorem 2", "filtered moments are the generator's", prediction.scope)
    semigroup = None if tested.degenerate else _known_semigroup(tested)
    if semigroup is None:
        reason = CONSTANT if tested.degenerate else "no generator is known for this pair"
        yield from (claim.skipped(reason) for claim in (duality, prediction, filtering))
        return
    yield tested.judged(duality, _duality(tested, semigroup))
    if forced := tested.forced_rates:
        claim = Claim("A4", "the Wright-Fisher duality", f"{cells} cells, all m")
        if forced.speed == 0:
            yield claim.skipped(STILL)
        else:
            yield for_all_counts(_wright_fisher_duality(tested, forced, cells), claim, tested.judge)
    for claim, gaps in [(prediction, [tested.t]), (filtering, [tested.s, tested.t])]:
        yield tested.judged(claim, _moments(tested, semigroup, gaps)) if reversible else claim.skipped(NO_MODEL)


def _known_semigroup(tested: ModelUnderTest) -> Semigroup | None:
    """The signal on two cells. This is the one place that knows which pairs have a generator."""
    if tested.dual.forgets_at_once:
        rate: Value = tested.exact.number(tested.dual.rates_from(1).get(0, 0))
        return Semigroup(tested.exact, lambda m: [(m, -rate), ((0, 0), rate * _defined_moment(tested, m))])
    if forced := tested.forced_rates:
        x, theta = [sympy.Dummy(), sympy.Dummy()], forced.theta
        diffusion = wright_fisher(x, [theta * mass for mass in tested.masses], theta, forced.speed)
        return Semigroup.of(tested.exact, diffusion, x)
    return None


def _defined_moment(tested: ModelUnderTest, counts: Counts) -> Value:
    return defined_moment(tested.exact, tested.prior, tested.masses, counts)


def _duality(tested: ModelUnderTest, semigroup: Semigroup) -> Iterator[Equation]:
    """With h(x, m) = x^m / M(m) from the prior's own update weights, one equation for each power of x."""
    exact = tested.exact
    moments = {m: tested.moment(m) for m in tested.points}
    for m in tested.points[1:]:
        left = {n: value / moments[m] for n, value in semigroup.image(m).items()}
        rates: list[tuple[Counts, Value]] = [(n, exact.number(rate)) for n, rate in tested.dual.jumps(m).items()]
        right = collected(term for n, r in rates for term in [(n, r / moments[n]), (m, -r / moments[m])])
        for n in sorted({m, *left, *right}):
            case = f"the coefficient of x^{n} for m = {m}, by the generator and by the dual"
            yield Equation(case, left.get(n, exact.zero), right.get(n, exact.zero))


def _moments(tested: ModelUnderTest, semigroup: Semigroup, gaps: list[sympy.Expr]) -> Iterator[Equation]:
    """The last sample's probability is a moment of the law before it. The generator works backwards from there."""
    for first, *later in histories(BaseMeasure(uniform(CELLS)), len(gaps) + 1, tested.size):
        steps = list(zip(gaps, later, strict=True))
        f: Polynomial = {(0, 0): tested.exact.one}
        for gap, sample in reversed(steps):
            f = semigroup.evolved(_times(f, sample), gap)
        expected = tested.exact.total(value * _defined_moment(tested, m) for m, value in _times(f, first).items())
        found = tested.likelihood(tested.projected, first, *later)
        yield Equation(f"{described(first, *later)}, by the filter and by the generator", found, expected)


def _times(f: Polynomial, sample: Sample) -> Polynomial:
    powers = [dict(sample).get(cell, 0) for cell in CELLS]
    return {tuple(map(operator.add, m, powers)): value for m, value in f.items()}


def _wright_fisher_duality(tested: ModelUnderTest, forced: ForcedRates, cells: int) -> Conjecture:
    x, m, masses = (fresh_symbols(tested.model, (f"{name}{j + 1}" for j in range(cells))) for name in "xmp")
    theta = forced.theta
    alphas = [theta * mass for mass in [*masses[:-1], 1 - sum(masses[:-1])]]
    h = sympy.rf(theta, sum(m)) * sympy.Mul(*(x[j] ** m[j] / sympy.rf(alphas[j], m[j]) for j in range(cells)))
    jumps = {tuple(map(operator.sub, target, m)): rate for target, rate in tested.dual.jumps(m).items()}
    return Conjecture(wright_fisher(x, alphas, theta, forced.speed)(sympy.Function("f")(*x)), h, jumps, m)
