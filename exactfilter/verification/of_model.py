"""All the checks of a model that is a prior and a dual, with those of the prior alone."""

from collections.abc import Iterator

import sympy
from sympy.utilities.iterables import ordered_partitions

from exactfilter.judge import Equation
from exactfilter.laws.consistency import described, probability
from exactfilter.models.model import Model
from exactfilter.resources import track
from exactfilter.verification.cell_signal import OwnGenerator
from exactfilter.verification.definitions import defined_eppf
from exactfilter.verification.of_dual import death_rate_check, jump_check, sign_check, transition_check
from exactfilter.verification.of_pair import pair_checks, reversibility_check
from exactfilter.verification.of_signal import signal_checks
from exactfilter.verification.report import Check, Claim
from exactfilter.verification.under_test import ModelUnderTest, require_affordable


def model_checks(model: Model, size: int, cells: int, generator: sympy.Expr | None = None) -> Iterator[Check]:
    """Of the prior, the pair, the signal, the dual and the routes. With a negative rate in range, nothing can run."""
    require_affordable(model, size, cells, len(model.prior.base.atoms), model.prior.elementary)
    own = None if generator is None else OwnGenerator(generator, model)
    signs, valid_up_to = sign_check(model.dual, size)
    if valid_up_to < size:
        yield signs
        return
    tested = ModelUnderTest(model, size, complementary=own is not None and len(own.variables) == 1)
    if model.dual.symbols and signs:
        signs, valid_up_to = sign_check(tested.at_point(model.dual), size, tested.point_note)
    yield signs
    if valid_up_to < size:
        return
    reversibility = reversibility_check(tested)
    yield reversibility
    if tested.forced_rates:
        yield death_rate_check(tested, tested.forced_rates)
    elif model.prior.dirichlet_mass is not None and not tested.degenerate:
        yield jump_check(tested, valid_up_to)
    reversible = reversibility.passed
    groups = [prior_checks(tested), pair_checks(tested, reversible), signal_checks(tested, own, reversible, cells)]
    for group in track(groups, "Verifying"):
        yield from group
    yield transition_check(tested)


def prior_checks(tested: ModelUnderTest) -> Iterator[Check]:
    """The addition rule, and the EPPF against a second way to compute it."""
    scope = tested.samples_scope
    yield tested.judged(
        Claim("A1", "the next observation's law sums to one", scope, necessary=True), _addition_rule(tested)
    )
    eppf = Claim("A1", "the EPPF is that of the exponent or the urn", scope)
    tie = Claim("Proposition 3", "P(tie) is that of the exponent or the urn", "two observations")
    prior = tested.prior
    if defined_eppf(prior, (2,)) is None:
        yield from (claim.skipped("there is no second way to compute it for this prior") for claim in (eppf, tie))
        return
    equations = (
        Equation(f"groups of sizes {b}", prior.eppf(b), defined_eppf(prior, b)) for b in _groups(2, tested.size)
    )
    yield tested.judged(eppf, equations)
    yield tested.judged(tie, [Equation("a tie", prior.tie_probability(), defined_eppf(prior, (2,)))])


def _addition_rule(tested: ModelUnderTest) -> Iterator[Equation]:
    exact, prior = tested.exact, tested.prior
    for (sample,) in [((),), *tested.histories(1, tested.size - 1)]:
        total = exact.total(probability(exact, prior, sample, one) for one in tested.next_values(sample))
        yield Equation(f"after {described(sample)}", total, probability(exact, prior, sample))
    for blocks in _groups(1, tested.size - 1):
        total = exact.total(map(exact.number, prior.predictive_weights(blocks)))
        yield Equation(f"the predictive weights after groups of sizes {blocks}", total, exact.one)


def _groups(least: int, most: int) -> list[tuple[int, ...]]:
    return [tuple(blocks) for size in range(least, most + 1) for blocks in ordered_partitions(size)]
