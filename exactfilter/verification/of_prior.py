"""Checks of the prior by itself: its probabilities against each other and against its definition."""

from collections.abc import Iterator

from sympy.utilities.iterables import ordered_partitions

from exactfilter.data.samples import Sample
from exactfilter.judge import Equation
from exactfilter.models.consistency import described, new_values, probability
from exactfilter.verification.definitions import defined_eppf
from exactfilter.verification.model_under_test import ModelUnderTest
from exactfilter.verification.report import Check, Claim


def prior_checks(tested: ModelUnderTest) -> Iterator[Check]:
    """The addition rule, and the EPPF against a second way to compute it."""
    scope = tested.samples_scope
    yield tested.judged(Claim("A1", "the next observation's law sums to one", scope, True), _addition_rule(tested))
    eppf = Claim("A1", "the EPPF is that of the exponent or the urn", scope)
    tie = Claim("Proposition 3", "P(tie) is that of the exponent or the urn", "two observations")
    prior = tested.prior
    if defined_eppf(prior, (2,)) is None:
        yield from (claim.skipped("there is no second way to compute it for this prior") for claim in (eppf, tie))
        return
    partitions = (tuple(blocks) for size in range(2, tested.size + 1) for blocks in ordered_partitions(size))
    yield tested.judged(
        eppf, (Equation(f"groups of sizes {b}", prior.eppf(b), defined_eppf(prior, b)) for b in partitions)
    )
    yield tested.judged(tie, [Equation("a tie", prior.tie_probability(), defined_eppf(prior, (2,)))])


def next_values(tested: ModelUnderTest, *samples: Sample) -> list[Sample]:
    """Every outcome of one more observation: an atom, a value in `samples`, or a new one."""
    base = tested.prior.base
    known = dict.fromkeys([*base.atoms, *(label for sample in samples for label, _ in sample)])
    new = [label for label in new_values(base, tested.size + 1) if label not in known]
    return [((label, 1),) for label in [*known, *new[:1]]]


def _addition_rule(tested: ModelUnderTest) -> Iterator[Equation]:
    exact, prior = tested.exact, tested.prior
    for (sample,) in [((),), *tested.histories(1, tested.size - 1)]:
        total = exact.total(probability(exact, prior, sample, one) for one in next_values(tested, sample))
        yield Equation(f"after {described(sample)}", total, probability(exact, prior, sample))
    for blocks in (tuple(blocks) for size in range(1, tested.size) for blocks in ordered_partitions(size)):
        total = exact.total(map(exact.number, prior.predictive_weights(blocks)))
        yield Equation(f"the predictive weights after groups of sizes {blocks}", total, exact.one)
