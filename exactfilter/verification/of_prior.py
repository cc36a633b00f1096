"""Checks of the prior by itself: its probabilities against each other and against its Laplace exponent."""

import math
from collections.abc import Iterable, Iterator

import sympy
from sympy.utilities.iterables import ordered_partitions

from exactfilter.arithmetic.base import Value
from exactfilter.data.samples import Sample
from exactfilter.judge import Equation
from exactfilter.models.consistency import described, new_values, probability
from exactfilter.priors.normalized import NormalizedMeasure, U
from exactfilter.priors.nrmi import NRMI
from exactfilter.priors.prior import Blocks
from exactfilter.verification.report import Check, Claim
from exactfilter.verification.subject import Subject


def prior_checks(subject: Subject) -> Iterator[Check]:
    scope = subject.samples_scope
    yield subject.judged(Claim("A1", "the next observation's law sums to one", scope, True), _addition_rule(subject))
    partitions = (tuple(b) for size in range(2, subject.size + 1) for b in ordered_partitions(size))
    yield _against_exponent(subject, Claim("A1", "the EPPF is the integral of the exponent", scope), partitions)
    yield _against_exponent(
        subject, Claim("Proposition 3", "the integral is the probability of a tie", "two observations"), [(2,)]
    )


def next_values(subject: Subject, *samples: Sample) -> list[Sample]:
    """Every outcome of one more observation: an atom, a value in `samples`, or a new one."""
    base = subject.prior.base
    known = dict.fromkeys([*base.atoms, *(label for sample in samples for label, _ in sample)])
    new = [label for label in new_values(base, subject.size + 1) if label not in known]
    return [((label, 1),) for label in [*known, *new[:1]]]


def _addition_rule(subject: Subject) -> Iterator[Equation]:
    exact, prior = subject.exact, subject.prior
    for (sample,) in [((),), *subject.histories(1, subject.size - 1)]:
        total = exact.total(probability(exact, prior, sample, one) for one in next_values(subject, sample))
        yield Equation(f"after {described(sample)}", total, probability(exact, prior, sample))


def _against_exponent(subject: Subject, claim: Claim, partitions: Iterable[Blocks]) -> Check:
    prior, exact = subject.prior.with_base(None), subject.exact
    if not isinstance(prior, NormalizedMeasure):
        return claim.skipped(f"{type(prior).__name__} has no Laplace exponent; the filter does not need one")
    if isinstance(prior, NRMI):
        return claim.skipped("this prior is defined by that integral")
    if U.name in prior.symbols:
        return claim.skipped("a parameter is named u, as the exponent's variable is; rename it")
    return subject.judged(
        claim,
        (
            Equation(f"groups of sizes {b}", prior.partition(exact, b), _integral(subject, prior.laplace_exponent, b))
            for b in partitions
        ),
    )


def _integral(subject: Subject, psi: sympy.Expr, blocks: Blocks) -> Value:
    """The integral of u^(n - 1) exp(-psi) prod |psi^(m)| / Gamma(n), from psi alone.

    It is the mean of `factor` when psi(u) is standard exponential. Two cases are elementary, and the rest go to the
    quadrature for users' exponents.
    """
    size, theta = sum(blocks), psi / sympy.log(1 + U)
    cumulants = sympy.Mul(*((-1) ** (m - 1) * psi.diff(U, m) for m in blocks))
    factor = U ** (size - 1) * cumulants / psi.diff(U) / math.factorial(size - 1)
    if not theta.has(U):  # a polynomial in w = 1 / (1 + u), which is Beta(theta, 1)
        w = sympy.Dummy()
        terms = sympy.Poly(sympy.cancel(factor.xreplace({U: 1 / w - 1})), w).terms()
        return subject.exact.number(sympy.Add(*(coefficient * theta / (theta + j) for (j,), coefficient in terms)))
    if psi.is_Pow and psi.base == U:  # a multiple of psi^(k - 1)
        return subject.exact.number(factor.xreplace({U: sympy.S.One}) * math.factorial(len(blocks) - 1))
    return NRMI(psi, assume_bernstein=True).partition(subject.exact, blocks)
