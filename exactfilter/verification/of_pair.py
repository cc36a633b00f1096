"""Checks that need no generator: what A2 to A4 imply for the probabilities of samples at two times."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator

import sympy

from exactfilter.arithmetic.base import Value
from exactfilter.arithmetic.numbers import sign
from exactfilter.data.samples import Sample
from exactfilter.duals.redraw import Redraw
from exactfilter.judge import Equation
from exactfilter.lattice import Lattice
from exactfilter.models import consistency
from exactfilter.models.consistency import described, probability
from exactfilter.verification.of_prior import next_values
from exactfilter.verification.report import CONSTANT, NO_MODEL, STILL, Check, Claim
from exactfilter.verification.subject import CELLS, Subject, in_cells

_RATES_TRIED = 1000


class PairChecks:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.exact, self.t = subject, subject.exact, subject.t
        self.prior, self.dual = subject.prior, subject.dual
        slopes = consistency.reversibility(self.exact, self.prior, self.dual, subject.histories(2))
        self._slopes = subject.judged(Claim("A3", "reversible, at gap 0", subject.samples_scope, True), slopes)
        self.reversible = self._slopes.passed

    def __iter__(self) -> Iterator[Check]:
        subject, samples = self.subject, self.subject.samples_scope
        yield self._slopes
        if consistency.has_forced_rates(self.prior, self.dual):
            yield self._rates()
        for claim, equations in [
            (Claim("A2", "merging two cells commutes with time", samples, True), self._merging()),
            (Claim("A3", "reversible, at every gap", samples, True), self._symmetry()),
            (Claim("A4", "an observation can be summed out", samples, True), self._summing_out()),
            (Claim("Proposition 1", "the later sample follows the prior", samples, True), self._invariance()),
            (Claim("Proposition 3", "the correlation is p_11 P(tie)", "every lag"), self._correlation()),
            (Claim("Theorem 1", "the predicted weights are p_mn", samples), self._predicted_weights()),
        ]:
            reason = CONSTANT if subject.degenerate else "" if self.reversible else NO_MODEL
            yield claim.skipped(reason) if reason else subject.judged(claim, equations)
        yield Claim("A3", "a positive transition density", "").skipped(
            "Example 1 has none: it stays put with positive probability. The results need only reversibility"
            if isinstance(self.dual, Redraw) or self.dual.frozen
            else "finitely many moments cannot show it; Proposition 2 checks the positivity that is used"
        )
        claim = Claim("Proposition 2", "every history of cells is possible", samples, True)
        still = self.dual.frozen or subject.degenerate
        yield claim.skipped(STILL) if still else subject.judged(claim, self._positivity())

    def _rates(self) -> Check:
        claim = Claim("A4", "the rates are those of Fleming-Viot", "all totals")
        if consistency.rates_are_forced_ones(self.prior, self.dual):
            return claim.proved()
        equations = consistency.forced_rates(self.prior, self.dual, range(2, _RATES_TRIED + 1))
        claim = Claim(claim.statement, claim.text, f"totals up to {_RATES_TRIED}", necessary=True)
        return claim.judged(self.subject.judge, equations, _RATES_TRIED)

    def _joint(self, first: Sample, second: Sample) -> Value:
        return self.subject.likelihood(self.prior, first, self.t, second)

    def _symmetry(self) -> Iterator[Equation]:
        for first, second in self.subject.histories(2):
            if first != second:
                case = f"the probability of {described(first, second)}, and of the reverse order"
                yield Equation(case, self._joint(first, second), self._joint(second, first))

    def _summing_out(self) -> Iterator[Equation]:
        for first, second in self.subject.histories(2, self.subject.size - 1):
            outcomes, smaller = next_values(self.subject, first, second), self._joint(first, second)
            earlier = self.exact.total(self._joint(_joined(first, one), second) for one in outcomes)
            later = self.exact.total(self._joint(first, _joined(second, one)) for one in outcomes)
            yield Equation(f"{described(first, second)}, with one more at first", earlier, smaller)
            yield Equation(f"{described(first, second)}, with one more later", later, smaller)

    def _invariance(self) -> Iterator[Equation]:
        for (sample,) in self.subject.histories(1, self.subject.size - 1):
            total = self.exact.total(self._joint(one, sample) for one in next_values(self.subject, sample))
            case = f"any observation, then {described(sample)}"
            yield Equation(case, total, probability(self.exact, self.prior, sample))

    def _merging(self) -> Iterator[Equation]:
        subject = self.subject
        merged = self.prior.with_base({CELLS[0]: sympy.Add(*subject.masses)})
        for now, later in ((now, later) for now, later in subject.points if now and later):
            split = self.exact.total(
                math.comb(now, i)
                * math.comb(later, j)
                * subject.likelihood(subject.projected, in_cells((i, now - i)), self.t, in_cells((j, later - j)))
                for i, j in itertools.product(range(now + 1), range(later + 1))
            )
            whole = subject.likelihood(merged, in_cells((now,)), self.t, in_cells((later,)))
            yield Equation(f"{now} and then {later} observations in the union of two cells", split, whole)

    def _correlation(self) -> Iterator[Equation]:
        """By bilinearity, the covariances of indicators give that of any real observations."""
        subject, exact = self.subject, self.exact
        masses = dict(zip(CELLS, map(exact.number, subject.masses), strict=True))
        formula = self.dual.level_probability(exact, 1, 1, self.t) * self.prior.with_base(None).partition(exact, (2,))
        for now, later in itertools.product(CELLS, CELLS):
            joint = subject.likelihood(subject.projected, ((now, 1),), self.t, ((later, 1),))
            covariance = joint - masses[now] * masses[later]
            at_once = masses[now] * (int(now == later) - masses[later])
            yield Equation(f"the covariance of being in {now} and later in {later}", covariance, formula * at_once)

    def _predicted_weights(self) -> Iterator[Equation]:
        for (sample,) in self.subject.histories(1):
            labels, m = zip(*sample, strict=True)
            law, scale = self.subject.filtered(self.prior, sample, self.t), probability(self.exact, self.prior, sample)
            weights = dict(zip(map(tuple, law.mixture.columns(labels).tolist()), law.weights, strict=True))
            for n in Lattice(m):
                expected = self.dual.probability(self.exact, m, n, self.t)
                yield Equation(f"from {m} to {n}", weights.get(n, self.exact.zero) / scale, expected)

    def _positivity(self) -> Iterator[Equation]:
        """A history is at least as likely as that each sample is drawn from the prior and then forgotten."""
        for m in self.subject.points[1:]:
            for case, value in [
                (f"the sign of the prior probability of the counts {m}", self.subject.moment(m)),
                (
                    f"the sign of the probability that {m} dies out",
                    self.dual.probability(self.exact, m, (0, 0), self.t),
                ),
            ]:
                (number,) = self.subject.judge.sampled(self.exact.to_sympy(value))
                yield Equation(case, sympy.Integer(sign(number)), sympy.S.One)


def _joined(sample: Sample, more: Sample) -> Sample:
    return tuple((Counter(dict(sample)) + Counter(dict(more))).items())
