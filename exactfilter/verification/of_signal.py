"""Checks against the signal's generator: the user's, or else a redraw or a function of Wright-Fisher's."""

import dataclasses
import functools
import math
import operator
from collections.abc import Iterator

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.data.samples import Sample
from exactfilter.judge import Equation, Verdict
from exactfilter.lattices.lattice import Counts
from exactfilter.laws.consistency import ForcedRates, described
from exactfilter.verification.definitions import defined_moment
from exactfilter.verification.duality import Conjecture, for_all_counts
from exactfilter.verification.generators import Polynomial, Semigroup, collected, wright_fisher
from exactfilter.verification.model_under_test import CELLS, ModelUnderTest, fresh_symbols, in_cells
from exactfilter.verification.of_routes import route_checks
from exactfilter.verification.own_generator import NoPolynomialError, OwnGenerator
from exactfilter.verification.report import CONSTANT, NO_MODEL, STILL, Check, Claim


class SignalChecks:
    """Iterating gives the duality, the moments of the filter and the smoother, and the routes."""

    def __init__(self, tested: ModelUnderTest, own: OwnGenerator | None, reversible: bool, cells: int) -> None:
        self.tested, self.exact, self.own, self.reversible, self.cells = tested, tested.exact, own, reversible, cells
        self._probability = functools.cache(self._by_generator)

    def __iter__(self) -> Iterator[Check]:
        tested, scope = self.tested, f"two cells, {self.tested.samples_scope}"
        duality = Claim("A4", "the generator acts on h as the dual does", tested.points_scope)
        theorems = [
            (Claim("Theorem 1", "predicted moments are the generator's", scope), self._filtered(2)),
            (Claim("Theorem 2", "filtered moments are the generator's", scope), self._filtered(3)),
            (Claim("Smoothing", "smoothed moments are the generator's", scope), self._smoothed()),
        ]
        if tested.degenerate or self._semigroup is None:
            reason = CONSTANT if tested.degenerate else "no generator is known for this pair; give one as generator="
            yield from (claim.skipped(reason) for claim in (duality, *dict(theorems)))
            return
        yield (acts := self._judged_duality(duality, self._semigroup))
        if forced := tested.forced_rates:
            claim = Claim("A4", "the Wright-Fisher duality", f"{self.cells} cells, all m")
            if forced.speed == 0:
                yield claim.skipped(STILL)
            else:
                yield for_all_counts(_wright_fisher_duality(tested, forced, self.cells), claim, tested.judge)
        reason = (
            NO_MODEL if not self.reversible else "the generator is not this model's" if self.own and not acts else ""
        )
        for claim, equations in theorems:
            yield claim.skipped(reason) if reason else tested.judged(claim, equations)
        if not reason:
            yield from route_checks(tested, self._probability)

    @functools.cached_property
    def _semigroup(self) -> Semigroup | None:
        return self.own.semigroup(self.tested) if self.own else _known_semigroup(self.tested)

    def _judged_duality(self, claim: Claim, semigroup: Semigroup) -> Check:
        try:
            check = self.tested.judged(claim, self._duality(semigroup))
        except NoPolynomialError as error:
            return Check(claim.statement, claim.text, claim.scope, Verdict.REFUTED, note=str(error))
        notes = filter(None, [self.own.reading(self.tested) if self.own else "", check.note])
        return dataclasses.replace(check, note="; ".join(notes))

    def _duality(self, semigroup: Semigroup) -> Iterator[Equation]:
        """With h(x, m) = x^m / M(m) from the prior's own update weights, one equation for each power of x."""
        tested, exact = self.tested, self.exact
        h = {m: self._times({(0, 0): 1 / tested.moment(m)}, in_cells(m)).items() for m in tested.points}
        for m in tested.points[1:]:
            left = collected((n, c * value) for powers, c in h[m] for n, value in semigroup.image(powers).items())
            rates: list[tuple[Counts, Value]] = [(n, exact.number(rate)) for n, rate in tested.dual.jumps(m).items()]
            signed = (term for n, rate in rates for term in [(n, rate), (m, -rate)])
            right = collected((powers, rate * c) for n, rate in signed for powers, c in h[n])
            for n in sorted({m, *left, *right}):
                case = f"the coefficient of x^{n} for m = {m}, by the generator and by the dual"
                yield Equation(case, left.get(n, exact.zero), right.get(n, exact.zero))

    def _filtered(self, count: int) -> Iterator[Equation]:
        """The last sample's probability is a moment of the law before it."""
        for samples in self.tested.cell_histories(count):
            found = self.tested.likelihood(self.tested.projected, *samples)
            yield Equation(
                f"{described(*samples)}, by the filter and by the generator", found, self._probability(*samples)
            )

    def _smoothed(self) -> Iterator[Equation]:
        """A moment between two samples is the probability of one more there, given them."""
        for first, middle, last in self.tested.cell_histories(3):
            case = f"{described(middle)} between {described(first, last)}, by the smoother and by the generator"
            expected = self._probability(first, middle, last) / self._probability(first, (), last)
            yield Equation(case, self.tested.smoothed_moment(first, middle, last), expected)

    def _by_generator(self, first: Sample, *later: Sample) -> Value:
        """The probability of two samples t apart, or of three at gaps of s and t. It works backwards from the last."""
        assert self._semigroup
        tested = self.tested
        f: Polynomial = {(0, 0): self.exact.one}
        for gap, sample in zip([tested.t, tested.s], reversed(later), strict=False):
            f = self._semigroup.evolved(self._times(f, sample), gap)
        return self.exact.total(value * _defined_moment(tested, m) for m, value in self._times(f, first).items())

    def _times(self, f: Polynomial, sample: Sample) -> Polynomial:
        """`f` times the probability of `sample`. A complementary cell has the mass 1 - x."""
        i, j = (dict(sample).get(cell, 0) for cell in CELLS)
        factor = {(i, j): 1}
        if self.tested.complementary:
            factor = {(i + k, 0): (-1) ** k * math.comb(j, k) for k in range(j + 1)}
        return collected(((m[0] + n[0], m[1] + n[1]), value * c) for m, value in f.items() for n, c in factor.items())


def _known_semigroup(tested: ModelUnderTest) -> Semigroup | None:
    """The signal on two cells. This is the one place that knows which pairs have a generator."""
    exact, dual, theta = tested.exact, tested.dual, tested.model.prior.dirichlet_mass
    if dual.forgets_at_once or (
        theta is None and all(dual.rates_from(n).keys() <= {0} for n in range(tested.size + 1))
    ):
        rate: Value = exact.number(dual.leaving_rate(1))
        return Semigroup(exact, lambda m: [(m, -rate), ((0, 0), rate * _defined_moment(tested, m))])
    if theta is None:
        return None
    x, forced = [sympy.Dummy(), sympy.Dummy()], tested.forced_rates
    diffusion = wright_fisher(
        x, [theta * mass for mass in tested.masses], theta, forced.speed if forced else sympy.S.One
    )
    semigroup = Semigroup.of(exact, diffusion, x)
    if forced:
        return semigroup

    def on_the_duals_clock(eigenvalue: Value) -> Value:
        """Polynomials of the degree n decay at the rate at which the dual leaves n."""
        mass = exact.number(theta)
        degree = next(n for n in range(tested.size + 1) if (2 * eigenvalue + n * (mass + n - 1)).is_zero())
        return -exact.number(dual.leaving_rate(degree))

    return semigroup.transformed(on_the_duals_clock)


def _defined_moment(tested: ModelUnderTest, counts: Counts) -> Value:
    return defined_moment(tested.exact, tested.prior, tested.masses, counts)


def _wright_fisher_duality(tested: ModelUnderTest, forced: ForcedRates, cells: int) -> Conjecture:
    x, m, masses = (fresh_symbols(tested.model, (f"{name}{j + 1}" for j in range(cells))) for name in "xmp")
    theta = forced.theta
    alphas = [theta * mass for mass in [*masses[:-1], 1 - sum(masses[:-1])]]
    h = sympy.rf(theta, sum(m)) * sympy.Mul(*(x[j] ** m[j] / sympy.rf(alphas[j], m[j]) for j in range(cells)))
    jumps = {tuple(map(operator.sub, target, m)): rate for target, rate in tested.dual.jumps(m).items()}
    return Conjecture(wright_fisher(x, alphas, theta, forced.speed)(sympy.Function("f")(*x)), h, jumps, m)
