"""Checks of a dual's rates. They are cheap, so they go far beyond the size of the other checks."""

import itertools

import sympy

from exactfilter.duals.dual import Dual
from exactfilter.duals.rates import NegativeRateError
from exactfilter.errors import ExactFilterError
from exactfilter.judge import Equation, Verdict
from exactfilter.laws.consistency import conditions
from exactfilter.resources import at_most
from exactfilter.verification.model_under_test import ModelUnderTest
from exactfilter.verification.report import Check, Claim

_FURTHER_TOTALS = (10, 30, 100)
_SECONDS = 2  # for each of those
_REVERSIBLE_UP_TO = 30


def sign_check(dual: Dual, size: int, note: str = "") -> tuple[Check, int]:
    """That no rate is negative, and the total up to which that holds. Past `size` it goes on while that is quick."""
    reached = 0
    try:
        dual.inputs_up_to(size)
        for total in range(size + 1):  # the closed forms too, even where a theorem vouches for them
            dual.rates_from(total)
        reached = size
        for top in (top for top in _FURTHER_TOTALS if top > size):
            with at_most(_SECONDS):
                dual.inputs_up_to(top)
            reached = top
    except NegativeRateError as error:
        reason = f"{note}: {error}" if note else str(error)
        return Check("Dual", "no rate is negative", "the first that is", Verdict.REFUTED, note=reason), reached
    except (ExactFilterError, LookupError):  # a user's rates may end somewhere
        if not reached:
            raise
    scope, extent = f"totals up to {reached}", f"up to size {reached}"
    return Check("Dual", "no rate is negative", scope, Verdict.NO_COUNTEREXAMPLE, extent, note), reached


def jump_check(tested: ModelUnderTest, reach: int) -> Check:
    """For a Dirichlet prior and a dual that is no death process, what the filter checks before it runs."""
    prior, dual = tested.prior, tested.dual
    top = tested.size if dual.is_known_to_suit(prior) else max(tested.size, min(reach, _REVERSIBLE_UP_TO))
    claim = Claim("A4", "the rates commute with those of Fleming-Viot", f"totals up to {top}", necessary=True)
    equations = conditions(prior, dual if top == tested.size else dual.part_to_check(prior), range(2, top + 1))
    settled = Equation("the equations that `conditions` settles itself", sympy.S.Zero, sympy.S.Zero)
    return claim.judged(tested.judge, itertools.chain([settled], equations), top)
