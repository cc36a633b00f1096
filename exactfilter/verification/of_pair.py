"""Checks that need no generator: what A2 to A4 imply for the probabilities of samples at two times."""

import functools
import itertools
import math
from collections.abc import Iterator

import sympy

from exactfilter.arithmetic.numbers import sign
from exactfilter.judge import Equation
from exactfilter.lattices.lattice import Lattice
from exactfilter.laws import consistency
from exactfilter.laws.consistency import described, joined, probability
from exactfilter.verification.of_dual import forward_equations
from exactfilter.verification.report import CONSTANT, NO_MODEL, STILL, Check, Claim
from exactfilter.verification.under_test import CELLS, ModelUnderTest, in_cells


def reversibility_check(tested: ModelUnderTest) -> Check:
    """The rates up to the level `size`, for each prior that the other checks filter with."""

    def equations() -> Iterator[Equation]:
        dual, size = tested.dual, tested.size
        others = [] if tested.degenerate else [tested.projected.prior, tested.merged.prior]
        for prior in [tested.prior, *others]:
            pairs = consistency.telling_pairs(prior.base, range(1, size + 1), size)
            yield from consistency.reversibility(tested.exact, prior, dual, pairs)
            if dual.rate_at(1) is None and not prior.base.degenerate:  # jumps take more than one pair a level
                yield from consistency.conditions(prior, dual, range(2, size + 1))

    return tested.judged(Claim("A3", "reversible, at gap 0", tested.samples_scope, necessary=True), equations())


def pair_checks(tested: ModelUnderTest, reversible: bool) -> Iterator[Check]:
    """Most of them apply only if the pair is `reversible`."""
    dual = tested.dual
    necessary = functools.partial(Claim, scope=tested.samples_scope, necessary=True)
    for claim, equations in [
        (necessary("A2", "merging two cells commutes with time"), _merging(tested)),
        (necessary("A3", "reversible, at every gap"), tested.symmetry(tested.sampled, tested.histories(2))),
        (necessary("A4", "an observation can be summed out"), _summing_out(tested)),
        (necessary("Proposition 1", "the later sample follows the prior"), _invariance(tested)),
        (Claim("Proposition 3", "the correlation is p_11 P(tie)", "every lag"), _correlation(tested)),
        (Claim("Theorem 1", "the predicted weights are p_mn", tested.samples_scope), _predicted_weights(tested)),
    ]:
        if tested.degenerate:
            yield claim.skipped(CONSTANT)
        elif not reversible:
            yield claim.skipped(NO_MODEL)
        else:
            yield tested.judged(claim, equations)
    yield Claim("A3", "a positive transition density").skipped(
        "Example 1 has none: it stays put with positive probability. The results need only reversibility"
        if dual.forgets_at_once or dual.frozen
        else "finitely many moments cannot show it; Proposition 2 checks the positivity that is used"
    )
    claim = necessary("Proposition 2", "every history of cells is possible")
    yield claim.skipped(STILL) if dual.frozen or tested.degenerate else tested.judged(claim, _positivity(tested))


def _summing_out(tested: ModelUnderTest) -> Iterator[Equation]:
    joint = functools.partial(tested.likelihood, tested.sampled)
    for first, second in tested.histories(2, tested.size - 1):
        outcomes = tested.next_values(first, second)
        earlier = tested.exact.total(joint(joined(first, one), second) for one in outcomes)
        later = tested.exact.total(joint(first, joined(second, one)) for one in outcomes)
        yield Equation(f"{described(first, second)}, with one more at first", earlier, joint(first, second))
        yield Equation(f"{described(first, second)}, with one more later", later, joint(first, second))


def _invariance(tested: ModelUnderTest) -> Iterator[Equation]:
    exact = tested.exact
    for (sample,) in tested.histories(1, tested.size - 1):
        total = exact.total(tested.likelihood(tested.sampled, one, sample) for one in tested.next_values(sample))
        yield Equation(f"any observation, then {described(sample)}", total, probability(exact, tested.prior, sample))


def _merging(tested: ModelUnderTest) -> Iterator[Equation]:
    """The split samples go as a panel and the merged ones singly, so those two ways are compared too."""
    tested.prepared(tested.projected, tested.cell_histories(2))
    for now, later in (point for point in tested.points if min(point) > 0):
        split = tested.exact.total(
            math.comb(now, i)
            * math.comb(later, j)
            * tested.likelihood(tested.projected, in_cells((i, now - i)), in_cells((j, later - j)))
            for i, j in Lattice((now, later))
        )
        whole = tested.likelihood(tested.merged, in_cells((now,)), in_cells((later,)))
        yield Equation(f"{now} and then {later} observations in the union of two cells", split, whole)


def _correlation(tested: ModelUnderTest) -> Iterator[Equation]:
    """By bilinearity, the covariances of indicators give that of any real observations."""
    masses = dict(zip(CELLS, map(tested.exact.number, tested.masses), strict=True))
    correlation = tested.exact.number(tested.model.correlation(tested.t))
    for now, later in itertools.product(CELLS, CELLS):
        covariance = tested.likelihood(tested.projected, ((now, 1),), ((later, 1),)) - masses[now] * masses[later]
        at_once = masses[now] * (int(now == later) - masses[later])
        yield Equation(f"the covariance of being in {now} and later in {later}", covariance, correlation * at_once)


def _predicted_weights(tested: ModelUnderTest) -> Iterator[Equation]:
    for (sample,) in tested.histories(1):
        labels, counts = zip(*sample, strict=True)
        law = tested.sampled.start().update(dict(sample)).predict(tested.t)
        weights = {n: law.weight(dict(zip(labels, n, strict=True))) for n in Lattice(counts)}
        yield from forward_equations(tested, counts, weights)


def _positivity(tested: ModelUnderTest) -> Iterator[Equation]:
    """A history is at least as likely as that each sample is drawn from the prior and then forgotten."""
    for m in tested.points[1:]:
        for case, value in [
            (f"the sign of the prior probability of the counts {m}", tested.exact.to_sympy(tested.moment(m))),
            (f"the sign of the probability that {m} dies out", tested.dual.transition(m, (0, 0), tested.t)),
        ]:
            (number,) = tested.judge.sampled(value)
            yield Equation(case, sympy.Integer(sign(number)), sympy.S.One)
