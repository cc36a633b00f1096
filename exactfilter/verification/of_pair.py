"""Checks that need no generator: what A2 to A4 imply for the probabilities of samples at two times."""

import itertools
import math
from collections.abc import Iterator, Mapping

import sympy

from exactfilter.arithmetic.arrays import Value
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.samples import Sample
from exactfilter.judge import Equation, Verdict
from exactfilter.lattices.lattice import Counts
from exactfilter.laws import consistency
from exactfilter.laws.consistency import described, joined, new_values, probability
from exactfilter.verification.model_under_test import CELLS, ModelUnderTest, in_cells
from exactfilter.verification.report import CONSTANT, NO_MODEL, STILL, Check, Claim

_RATES_TRIED = 1000


class PairChecks:
    """Iterating gives the checks. Most of them apply only if the pair is `reversible`."""

    def __init__(self, tested: ModelUnderTest) -> None:
        self.tested, self.exact, self.t = tested, tested.exact, tested.t
        self.prior, self.dual = tested.prior, tested.dual
        self._slopes = tested.judged(Claim("A3", "reversible, at gap 0", tested.samples_scope, True), self._at_zero())
        self.reversible = self._slopes.passed

    def __iter__(self) -> Iterator[Check]:
        tested, samples = self.tested, self.tested.samples_scope
        yield self._slopes
        if tested.forced_rates:
            yield self._rates(tested.forced_rates)
        for claim, equations in [
            (Claim("A2", "merging two cells commutes with time", samples, True), self._merging()),
            (Claim("A3", "reversible, at every gap", samples, True), self._symmetry()),
            (Claim("A4", "an observation can be summed out", samples, True), self._summing_out()),
            (Claim("Proposition 1", "the later sample follows the prior", samples, True), self._invariance()),
            (Claim("Proposition 3", "the correlation is p_11 P(tie)", "every lag"), self._correlation()),
            (Claim("Theorem 1", "the predicted weights are p_mn", samples), self._predicted_weights()),
        ]:
            if tested.degenerate:
                yield claim.skipped(CONSTANT)
            else:
                yield tested.judged(claim, equations) if self.reversible else claim.skipped(NO_MODEL)
        yield Claim("A3", "a positive transition density", "").skipped(
            "Example 1 has none: it stays put with positive probability. The results need only reversibility"
            if self.dual.forgets_at_once or self.dual.frozen
            else "finitely many moments cannot show it; Proposition 2 checks the positivity that is used"
        )
        claim = Claim("Proposition 2", "every history of cells is possible", samples, True)
        still = self.dual.frozen or tested.degenerate
        yield claim.skipped(STILL) if still else tested.judged(claim, self._positivity())

    def _at_zero(self) -> Iterator[Equation]:
        """The rates up to the level `size`, for each prior that the other checks filter with."""
        tested = self.tested
        for prior in [self.prior] if tested.degenerate else [self.prior, tested.projected, tested.merged]:
            pairs = consistency.telling_pairs(prior.base, range(1, tested.size + 1), tested.size)
            yield from consistency.reversibility(self.exact, prior, self.dual, pairs)
            if self.dual.rate_at(1) is None and not prior.base.degenerate:  # jumps take more than one pair a level
                yield from consistency.conditions(prior, self.dual, range(2, tested.size + 1))

    def _rates(self, forced: consistency.ForcedRates) -> Check:
        claim = Claim("A4", "the rates are those of Fleming-Viot", "all totals")
        if forced.hold_at_every_level():
            return claim.found(Verdict.PROVED)
        equations = forced.equations(range(2, _RATES_TRIED + 1))
        claim = Claim(claim.statement, claim.text, f"totals up to {_RATES_TRIED}", necessary=True)
        return claim.judged(self.tested.judge, equations, _RATES_TRIED)

    def _joint(self, first: Sample, second: Sample) -> Value:
        return self.tested.likelihood(self.prior, first, second)

    def _symmetry(self) -> Iterator[Equation]:
        for first, second in self.tested.histories(2):
            if first != second:
                case = f"the probability of {described(first, second)}, and of the reverse order"
                yield Equation(case, self._joint(first, second), self._joint(second, first))

    def _summing_out(self) -> Iterator[Equation]:
        for first, second in self.tested.histories(2, self.tested.size - 1):
            outcomes, smaller = next_values(self.tested, first, second), self._joint(first, second)
            earlier = self.exact.total(self._joint(joined(first, one), second) for one in outcomes)
            later = self.exact.total(self._joint(first, joined(second, one)) for one in outcomes)
            yield Equation(f"{described(first, second)}, with one more at first", earlier, smaller)
            yield Equation(f"{described(first, second)}, with one more later", later, smaller)

    def _invariance(self) -> Iterator[Equation]:
        for (sample,) in self.tested.histories(1, self.tested.size - 1):
            total = self.exact.total(self._joint(one, sample) for one in next_values(self.tested, sample))
            case = f"any observation, then {described(sample)}"
            yield Equation(case, total, probability(self.exact, self.prior, sample))

    def _merging(self) -> Iterator[Equation]:
        tested = self.tested
        for now, later in ((now, later) for now, later in tested.points if now and later):
            split = self.exact.total(
                math.comb(now, i)
                * math.comb(later, j)
                * tested.likelihood(tested.projected, in_cells((i, now - i)), in_cells((j, later - j)))
                for i, j in itertools.product(range(now + 1), range(later + 1))
            )
            whole = tested.likelihood(tested.merged, in_cells((now,)), in_cells((later,)))
            yield Equation(f"{now} and then {later} observations in the union of two cells", split, whole)

    def _correlation(self) -> Iterator[Equation]:
        """By bilinearity, the covariances of indicators give that of any real observations."""
        tested, exact = self.tested, self.exact
        masses = dict(zip(CELLS, map(exact.number, tested.masses), strict=True))
        correlation = exact.number(tested.model.correlation(self.t))
        for now, later in itertools.product(CELLS, CELLS):
            joint = tested.likelihood(tested.projected, ((now, 1),), ((later, 1),))
            covariance = joint - masses[now] * masses[later]
            at_once = masses[now] * (int(now == later) - masses[later])
            yield Equation(f"the covariance of being in {now} and later in {later}", covariance, correlation * at_once)

    def _predicted_weights(self) -> Iterator[Equation]:
        for (sample,) in self.tested.histories(1):
            counts = tuple(count for _, count in sample)
            yield from forward_equations(self.tested, counts, self.tested.predicted_weights(sample))

    def _positivity(self) -> Iterator[Equation]:
        """A history is at least as likely as that each sample is drawn from the prior and then forgotten."""
        for m in self.tested.points[1:]:
            for case, value in [
                (f"the sign of the prior probability of the counts {m}", self.exact.to_sympy(self.tested.moment(m))),
                (f"the sign of the probability that {m} dies out", self.dual.transition(m, (0, 0), self.t)),
            ]:
                (number,) = self.tested.judge.sampled(value)
                yield Equation(case, sympy.Integer(sign(number)), sympy.S.One)


def next_values(tested: ModelUnderTest, *samples: Sample) -> list[Sample]:
    """Every outcome of one more observation: an atom, a value in `samples`, or a new one."""
    base = tested.prior.base
    known = dict.fromkeys([*base.atoms, *(label for sample in samples for label, _ in sample)])
    new = [label for label in new_values(base, tested.size + 1) if label not in known]
    return [((label, 1),) for label in [*known, *new[:1]]]


def forward_equations(tested: ModelUnderTest, start: Counts, row: Mapping[Counts, sympy.Expr]) -> Iterator[Equation]:
    """That `row`, a formula in t for each point below `start`, is the law of a process with the dual's rates."""
    exact = tested.exact
    net_inflow: dict[Counts, Value] = dict.fromkeys(row, exact.zero)
    for source, formula in row.items():
        for target, rate in tested.dual.jumps(source).items():
            flux = exact.number(formula) * exact.number(rate)
            net_inflow[source] -= flux
            net_inflow[target] += flux
    for end, formula in row.items():
        at_zero = exact.number(formula.xreplace({tested.t: sympy.S.Zero}))
        yield Equation(f"from {start} to {end} at time 0", at_zero, exact.number(int(start == end)))
        slope = exact.number(formula.diff(tested.t))
        yield Equation(f"the derivative from {start} to {end}, and what the rates give", slope, net_inflow[end])
