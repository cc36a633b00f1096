"""Checks of a dual. Those of its rates are cheap, so they go far beyond the size of the others."""

import functools
import itertools
from collections.abc import Iterator, Mapping

import sympy

from exactfilter.arithmetic import trees
from exactfilter.duals.dual import Dual
from exactfilter.duals.rates import NegativeRateError
from exactfilter.errors import ExactFilterError
from exactfilter.judge import ZERO_IS_ZERO, Equation, Verdict
from exactfilter.lattices.lattice import Counts, Lattice
from exactfilter.laws.consistency import ForcedRates, conditions
from exactfilter.resources import at_most
from exactfilter.verification.report import Check, Claim
from exactfilter.verification.under_test import ModelUnderTest

_FURTHER_TOTALS = (10, 30, 100)
_SECONDS = 2  # for each of those
_REVERSIBLE_UP_TO = 30
_DEATH_RATES_TRIED = 1000


def sign_check(dual: Dual, size: int, note: str = "") -> tuple[Check, int]:
    """That no rate is negative, and the total up to which that holds. Past `size` it goes on while that is quick."""
    valid_up_to = 0
    try:
        dual.inputs_up_to(size)
        for total in range(size + 1):  # the closed forms too, even where a theorem vouches for them
            dual.rates_from(total)
        valid_up_to = size
        for top in (top for top in _FURTHER_TOTALS if top > size):
            with at_most(_SECONDS):
                dual.inputs_up_to(top)
            valid_up_to = top
    except NegativeRateError as error:
        reason = f"{note}: {error}" if note else str(error)
        return Claim("Dual", "no rate is negative", "the first that is").found(
            Verdict.REFUTED, note=reason
        ), valid_up_to
    except ExactFilterError, LookupError:  # a user's rates may end somewhere
        if not valid_up_to:
            raise
    return Claim("Dual", "no rate is negative", f"totals up to {valid_up_to}").unrefuted(valid_up_to, note), valid_up_to


def death_rate_check(tested: ModelUnderTest, forced: ForcedRates) -> Check:
    """For a Dirichlet prior and a death process, that the rates are the only reversible ones."""
    text = "the rates are those of Fleming-Viot"
    if forced.hold_at_every_level():
        return Claim("A4", text, "all totals").found(Verdict.PROVED)
    claim = Claim("A4", text, f"totals up to {_DEATH_RATES_TRIED}", necessary=True)
    return claim.judged(tested.judge, forced.equations(range(2, _DEATH_RATES_TRIED + 1)), _DEATH_RATES_TRIED)


def jump_check(tested: ModelUnderTest, valid_up_to: int) -> Check:
    """For a Dirichlet prior and a dual that is no death process, what the filter checks before it runs."""
    prior, dual = tested.prior, tested.dual
    top = tested.size if dual.is_known_to_suit(prior) else max(tested.size, min(valid_up_to, _REVERSIBLE_UP_TO))
    claim = Claim("A4", "the rates commute with those of Fleming-Viot", f"totals up to {top}", necessary=True)
    equations = conditions(prior, dual if top == tested.size else dual.part_to_check(prior), range(2, top + 1))
    return claim.judged(tested.judge, itertools.chain([ZERO_IS_ZERO], equations), top)


def transition_check(tested: ModelUnderTest) -> Check:
    """The forward equations have one solution, so row sums, Chapman-Kolmogorov and the backward equations follow."""
    rows = ((m, {n: tested.model.transition(m, n, tested.t) for n in Lattice(m)}) for m in tested.points)
    equations = (equation for m, row in rows for equation in forward_equations(tested, m, row))
    return tested.judged(Claim("Dual", "forward equations, from the identity", tested.points_scope), equations)


def forward_equations(tested: ModelUnderTest, start: Counts, row: Mapping[Counts, sympy.Expr]) -> Iterator[Equation]:
    """That `row`, a formula in t for each point below `start`, is the law of a process with the dual's rates."""
    exact, t = tested.exact, tested.t
    net_inflow = dict.fromkeys(row, exact.zero)
    for source, formula in row.items():
        for target, rate in tested.dual.jumps(source).items():
            flux = exact.number(formula) * exact.number(rate)
            net_inflow[source] -= flux
            net_inflow[target] += flux
    for end, formula in row.items():
        at_zero = slope = exact.zero
        for term in sympy.Add.make_args(trees.plain(formula)):  # the same few exponentials recur, and SymPy is slow
            coefficient, decay = term.as_independent(t, as_Add=False)
            at_zero += exact.number(coefficient) * exact.number(decay.xreplace({t: sympy.S.Zero}))
            slope += exact.number(coefficient) * exact.number(_derivative(decay, t))
        yield Equation(f"from {start} to {end} at time 0", at_zero, exact.number(int(start == end)))
        yield Equation(f"the derivative from {start} to {end}, and what the rates give", slope, net_inflow[end])


_derivative = functools.lru_cache(maxsize=256)(sympy.diff)
