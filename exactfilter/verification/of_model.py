"""All the checks of a model that is a prior and a dual, with those that concern either one alone."""

from collections.abc import Iterable, Iterator

import sympy
from sympy.utilities.iterables import ordered_partitions

from exactfilter.judge import Equation
from exactfilter.lattices.lattice import Lattice
from exactfilter.laws.consistency import described, probability
from exactfilter.models.model import Model
from exactfilter.resources import track
from exactfilter.verification.definitions import defined_eppf
from exactfilter.verification.model_under_test import ModelUnderTest, require_affordable
from exactfilter.verification.of_pair import PairChecks, forward_equations, next_values
from exactfilter.verification.of_rates import jump_check, sign_check
from exactfilter.verification.of_signal import SignalChecks
from exactfilter.verification.own_generator import OwnGenerator
from exactfilter.verification.report import Check, Claim


def model_checks(model: Model, size: int, cells: int, generator: sympy.Expr | None = None) -> Iterator[Check]:
    """Of the prior, the pair, the signal, the dual and the routes. With a negative rate in range, nothing can run."""
    require_affordable(model, size, cells, len(model.prior.base.atoms), model.prior.elementary)
    own = None if generator is None else OwnGenerator(generator, model)
    signs, reach = sign_check(model.dual, size)
    if reach < size:
        yield signs
        return
    tested = ModelUnderTest(model, size, complementary=own is not None and len(own.variables) == 1)
    if model.dual.symbols and signs:
        signs, reach = sign_check(tested.at_point(model.dual), size, tested.point_note)
    yield signs
    if reach < size:
        return
    pair = PairChecks(tested)
    if model.prior.dirichlet_mass is not None and not (tested.forced_rates or tested.degenerate):
        yield jump_check(tested, reach)
    signal = SignalChecks(tested, own, pair.reversible, cells)
    groups: list[Iterable[Check]] = [prior_checks(tested), pair, signal, dual_checks(tested)]
    for group in track(groups, "Verifying"):
        yield from group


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


def _addition_rule(tested: ModelUnderTest) -> Iterator[Equation]:
    exact, prior = tested.exact, tested.prior
    for (sample,) in [((),), *tested.histories(1, tested.size - 1)]:
        total = exact.total(probability(exact, prior, sample, one) for one in next_values(tested, sample))
        yield Equation(f"after {described(sample)}", total, probability(exact, prior, sample))
    for blocks in (tuple(blocks) for size in range(1, tested.size) for blocks in ordered_partitions(size)):
        total = exact.total(map(exact.number, prior.predictive_weights(blocks)))
        yield Equation(f"the predictive weights after groups of sizes {blocks}", total, exact.one)


def dual_checks(tested: ModelUnderTest) -> Iterator[Check]:
    """The forward equations have one solution, so row sums, Chapman-Kolmogorov and the backward equations follow."""
    rows = ((m, {n: tested.model.transition(m, n, tested.t) for n in Lattice(m)}) for m in tested.points)
    equations = (equation for m, row in rows for equation in forward_equations(tested, m, row))
    yield tested.judged(Claim("Dual", "forward equations, from the identity", tested.points_scope), equations)
