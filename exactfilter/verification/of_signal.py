"""Checks against the signal's generator: the duality, the moments of the filter and the smoother, and the routes."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.data.samples import Sample
from exactfilter.judge import Equation, Verdict
from exactfilter.laws.consistency import ForcedRates, described, probability
from exactfilter.verification.cell_signal import CellSignal, NoPolynomialError, OwnGenerator, known_semigroup
from exactfilter.verification.duality.check import for_all_counts
from exactfilter.verification.duality.conjecture import Conjecture
from exactfilter.verification.generators import collected, wright_fisher
from exactfilter.verification.of_routes import route_checks
from exactfilter.verification.report import CONSTANT, NO_MODEL, STILL, Check, Claim
from exactfilter.verification.under_test import ModelUnderTest, fresh_symbols, in_cells

_NO_GENERATOR = "no generator is known for this pair; give one as generator="


def signal_checks(tested: ModelUnderTest, own: OwnGenerator | None, reversible: bool, cells: int) -> Iterator[Check]:
    """The theorems and the routes apply only if the pair is `reversible`, and a user's generator is its own."""
    scope = f"two cells, {tested.samples_scope}"
    duality = Claim("A4", "the generator acts on h as the dual does", tested.points_scope)
    theorems: dict[Claim, Callable[[ModelUnderTest, CellSignal], Iterator[Equation]]] = {
        Claim("Theorem 1", "predicted moments are the generator's", scope): functools.partial(_filtered, count=2),
        Claim("Theorem 2", "filtered moments are the generator's", scope): functools.partial(_filtered, count=3),
        Claim("Smoothing", "smoothed moments are the generator's", scope): _smoothed,
    }
    if tested.degenerate:
        yield from (claim.skipped(CONSTANT) for claim in (duality, *theorems))
        return
    semigroup = own.semigroup(tested) if own else known_semigroup(tested)
    if semigroup is None:
        yield from (claim.skipped(_NO_GENERATOR) for claim in (duality, *theorems))
        return
    signal = CellSignal(tested, semigroup)
    try:
        acts = tested.judged(duality, _duality(tested, signal))
        if own:
            acts = dataclasses.replace(acts, note="; ".join(filter(None, [own.reading(tested), acts.note])))
    except NoPolynomialError as error:
        acts = duality.found(Verdict.REFUTED, note=str(error))
    yield acts
    if forced := tested.forced_rates:
        claim = Claim("A4", "the Wright-Fisher duality", f"{cells} cells, all m")
        if forced.speed == 0:
            yield claim.skipped(STILL)
        else:
            yield for_all_counts(_wright_fisher_duality(tested, forced, cells), claim, tested.judge)
    if not reversible or (own and not acts):
        obstacle = "the generator is not this model's" if reversible else NO_MODEL
        yield from (claim.skipped(obstacle) for claim in theorems)
        return
    yield from (tested.judged(claim, equations(tested, signal)) for claim, equations in theorems.items())
    yield from route_checks(tested, signal)


def _duality(tested: ModelUnderTest, signal: CellSignal) -> Iterator[Equation]:
    """With h(x, m) = x^m / M(m) from the prior's own update weights, one equation for each power of x."""
    exact = tested.exact
    image = signal.semigroup.image
    h = {m: signal.times(signal.chance(in_cells(m)), {(0, 0): 1 / tested.moment(m)}).items() for m in tested.points}
    for m in tested.points[1:]:
        left = collected((n, c * value) for powers, c in h[m] for n, value in image(powers).items())
        rates = {n: exact.number(rate) for n, rate in tested.dual.jumps(m).items()}
        rates[m] = -exact.total(rates.values())
        right = collected((powers, c * rate) for n, rate in rates.items() for powers, c in h[n])
        for n in sorted({m, *left, *right}):
            case = f"the coefficient of x^{n} for m = {m}, by the generator and by the dual"
            yield Equation(case, left.get(n, exact.zero), right.get(n, exact.zero))


def _filtered(tested: ModelUnderTest, signal: CellSignal, count: int) -> Iterator[Equation]:
    """The last sample's probability is a moment of the law before it."""
    for samples in tested.prepared(tested.projected, tested.cell_histories(count)):
        found = tested.likelihood(tested.projected, *samples)
        expected = signal.probability(samples, tested.gaps(samples))
        yield Equation(f"{described(*samples)}, by the filter and by the generator", found, expected)


def _smoothed(tested: ModelUnderTest, signal: CellSignal) -> Iterator[Equation]:
    """A moment between two samples is the probability of one more there, given them. It is read off the weights."""
    exact, s, t = tested.exact, tested.s, tested.t
    chance = functools.partial(probability, exact, tested.projected.prior)

    @functools.cache
    def components(first: Sample, last: Sample) -> list[tuple[Sample, Value]]:
        law = tested.projected.smooth({0: dict(first), s + t: dict(last)}, at=s)
        return [(tuple(dict(counts).items()), exact.number(weight)) for counts, weight in law.items()]

    for first, middle, last in tested.cell_histories(3):
        found = exact.total(chance(m, middle) / chance(m) * weight for m, weight in components(first, last))
        expected = signal.probability([first, middle, last], [s, t]) / signal.probability([first, last], [s + t])
        case = f"{described(middle)} between {described(first, last)}, by the smoother and by the generator"
        yield Equation(case, found, expected)


def _wright_fisher_duality(tested: ModelUnderTest, forced: ForcedRates, cells: int) -> Conjecture:
    x, m, masses = (fresh_symbols(tested.model, (f"{name}{j + 1}" for j in range(cells))) for name in "xmp")
    theta = forced.theta
    alphas = [theta * mass for mass in [*masses[:-1], 1 - sum(masses[:-1])]]
    h = sympy.rf(theta, sum(m)) * sympy.Mul(*(x[j] ** m[j] / sympy.rf(alphas[j], m[j]) for j in range(cells)))
    jumps = {tuple(map(operator.sub, target, m, strict=True)): rate for target, rate in tested.dual.jumps(m).items()}
    return Conjecture(wright_fisher(x, alphas, theta, forced.speed)(sympy.Function("f")(*x)), h, jumps, m)
